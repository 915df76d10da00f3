//! Keeps our credentials from servers, and a server's credentials out of errors, which are stored.

use std::ffi::OsString;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use reqwest::Url;

use crate::McpConfig;
use crate::config::Address;

/// The variables from which Foldback's crates read a credential.
const CREDENTIALS: [&str; 15] = [
    "ANTHROPIC_API_KEY",
    "FOLDBACK_BASE_URL",
    "FOLDBACK_FIELD",
    "FOLDBACK_HEADER",
    "FOLDBACK_MCP",
    "FOLDBACK_SERVE_ANTHROPIC_BASE_URL",
    "FOLDBACK_SERVE_BASE_URL",
    "FOLDBACK_SERVE_OPENAI_BASE_URL",
    "FOLDBACK_SERVE_STORE",
    "FOLDBACK_STORE",
    "OPENAI_API_KEY",
    "OTEL_EXPORTER_OTLP_HEADERS",
    "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
    "PGPASSWORD",
    "PGSSLKEY",
];

/// The variables from which they read an address. A server may need the same address, so
/// one is withheld only if it has a user or a query, where a credential would be.
const ADDRESSES: [&str; 7] = [
    "ALL_PROXY",
    "ANTHROPIC_BASE_URL",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "OPENAI_BASE_URL",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
];

/// Shorter texts stand in too many messages by chance to be taken for secrets.
const MIN_SECRET_BYTES: usize = 8;

/// The variables of this process that no server inherits.
pub(crate) fn withheld_variables() -> impl Iterator<Item = OsString> {
    std::env::vars_os().filter_map(|(name, value)| {
        let known = name.to_string_lossy().to_ascii_uppercase();
        let withheld = CREDENTIALS.contains(&known.as_str())
            || (ADDRESSES.contains(&known.as_str()) && may_hold_login(&value.to_string_lossy()));
        withheld.then_some(name)
    })
}

/// Keeps each server from inheriting a credential that was read for another.
pub(crate) fn keep_apart(configs: &mut [McpConfig]) {
    let credentials: Vec<_> =
        configs.iter().flat_map(McpConfig::credentials_read).map(|(name, _)| name).collect();
    for config in configs {
        let foreign = credentials.iter().filter(|name| !config.variables_read.contains(name));
        config.env_removed.extend(foreign.map(OsString::from));
    }
}

impl McpConfig {
    /// `text` without any secret of this server's, as it was given or as it was sent.
    pub(crate) fn redact(&self, text: &str) -> String {
        let mut secrets = self.secrets();
        // The longest first, so that hiding a part of one does not leave the rest of it.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }

    fn secrets(&self) -> Vec<String> {
        let mut secrets: Vec<_> = self.credentials_read().map(|(_, value)| value).collect();
        for (_, value) in &self.headers {
            secrets.push(value.clone());
            secrets.extend(value.rsplit(' ').next().map(str::to_owned));
        }
        for (name, value) in &self.env {
            let value = value.to_string_lossy();
            secrets.extend(login_forms(&value));
            if names_a_secret(&name.to_string_lossy()) {
                secrets.push(value.into_owned());
            }
        }
        secrets.extend(self.args.iter().flat_map(|arg| login_forms(&arg.to_string_lossy())));
        if let Address::Url(url) = &self.address {
            secrets.push(url.clone());
            secrets.extend(login_forms(url));
            if let Some((_, query)) = url.split_once('?') {
                let values = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
                secrets.extend(values.flat_map(|value| [value.to_owned(), decoded(value)]));
                secrets.push(query.to_owned());
            }
        }
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets
    }

    /// The names and values of the variables that were filled in for it and look like credentials.
    /// The others, such as `HOME`, are every program's.
    fn credentials_read(&self) -> impl Iterator<Item = (String, String)> {
        self.variables_read.iter().filter_map(|name| {
            let value = std::env::var(name).ok()?.trim().to_owned();
            let is_secret = names_a_secret(name)
                || !login_forms(&value).is_empty()
                || self.headers.iter().any(|(header, sent)| {
                    names_a_secret(header) && !value.is_empty() && sent.contains(&value)
                });
            is_secret.then(|| (name.clone(), value))
        })
    }
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = ["AUTH", "COOKIE", "CREDENTIAL", "KEY", "PASS", "SECRET", "TOKEN"];
    words.iter().any(|word| name.contains(word)) || name.ends_with("_PAT")
}

fn may_hold_login(address: &str) -> bool {
    address.contains(['@', '?'])
}

/// The login of a URL in each form that it takes: as written, decoded, and in a Basic header.
fn login_forms(address: &str) -> Vec<String> {
    let Ok(url) = Url::parse(address) else { return Vec::new() };
    let secret = url.password().unwrap_or(url.username());
    if secret.is_empty() {
        return Vec::new();
    }
    let login = format!("{}:{}", decoded(url.username()), decoded(url.password().unwrap_or("")));
    vec![secret.to_owned(), decoded(secret), BASE64_STANDARD_NO_PAD.encode(&login), login]
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
