//! TLS, with the meanings that libpq gives to its options.

use std::fmt::Display;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{StoreError, StoreErrorKind};

pub(super) struct Tls {
    mode: Option<String>,
    root: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl Tls {
    /// The options that libpq's variables set, which those of an address then replace.
    pub(super) fn from_env() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            mode: variable("PGSSLMODE"),
            root: variable("PGSSLROOTCERT"),
            certificate: variable("PGSSLCERT"),
            key: variable("PGSSLKEY"),
        }
    }

    /// Where the value of an address's option goes, if it is one of ours.
    pub(super) fn option(&mut self, key: &str) -> Option<&mut Option<String>> {
        match key {
            "sslmode" => Some(&mut self.mode),
            "sslrootcert" => Some(&mut self.root),
            "sslcert" => Some(&mut self.certificate),
            "sslkey" => Some(&mut self.key),
            _ => None,
        }
    }

    pub(super) fn mode(&self) -> Result<SslMode, StoreError> {
        match self.mode_name() {
            "disable" => Ok(SslMode::Disable),
            "allow" | "prefer" => Ok(SslMode::Prefer),
            "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
            _ => Err(invalid("sslmode", "use disable, prefer, require, verify-ca or verify-full")),
        }
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, StoreError> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| invalid("sslmode", error))?
            .dangerous()
            .with_custom_certificate_verifier(self.verifier(provider)?);
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|it| invalid("sslkey", it))?;
                builder
                    .with_client_auth_cert(certificates("sslcert", certificate)?, key)
                    .map_err(|error| invalid("sslcert", error))?
            }
            _ => return Err(invalid("sslcert", "give both sslcert and sslkey, or neither")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn mode_name(&self) -> &str {
        let default = if self.root.as_deref() == Some("system") { "verify-full" } else { "prefer" };
        self.mode.as_deref().unwrap_or(default)
    }

    fn verifier(
        &self,
        provider: Arc<CryptoProvider>,
    ) -> Result<Arc<dyn ServerCertVerifier>, StoreError> {
        let issuer: Option<Arc<dyn ServerCertVerifier>> =
            match (self.mode_name(), self.root.as_deref()) {
                ("disable", _) | ("allow" | "prefer" | "require", None) => None,
                ("verify-full", None | Some("system")) => {
                    let platform = rustls_platform_verifier::Verifier::new(provider);
                    return Ok(Arc::new(platform.map_err(|it| invalid("sslrootcert", it))?));
                }
                // Anyone can get a certificate from a public issuer, so only its name proves much.
                (_, None | Some("system")) => {
                    return Err(invalid("sslrootcert", "name a file, or use sslmode=verify-full"));
                }
                (_, Some(path)) => {
                    let mut roots = RootCertStore::empty();
                    roots.add_parsable_certificates(certificates("sslrootcert", path)?);
                    let builder =
                        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
                    Some(builder.build().map_err(|error| invalid("sslrootcert", error))?)
                }
            };
        Ok(match issuer {
            Some(full) if self.mode_name() == "verify-full" => full,
            issuer => Arc::new(AnyName { issuer, provider }),
        })
    }
}

fn certificates(option: &str, path: &str) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| invalid(option, format!("{path}: {error}")))
}

fn invalid(option: &str, cause: impl Display) -> StoreError {
    let message = format!("the PostgreSQL address's {option} cannot be used: {cause}");
    StoreError::new(StoreErrorKind::Config, message)
}

/// The modes below `verify-full`: any host's certificate passes, from `issuer` if there is one.
#[derive(Debug)]
struct AnyName {
    issuer: Option<Arc<dyn ServerCertVerifier>>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(issuer) = &self.issuer else { return Ok(ServerCertVerified::assertion()) };
        // rustls checks the name last, once the chain has passed.
        match issuer.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
