//! Where each protocol's requests go.

use std::net::SocketAddr;

use anyhow::Result;
use foldback::provider::Protocol;
use foldback::proxy::ProxyBuilder;
use url::Url;

use crate::exit::usage;
use crate::options::{address, set};
use crate::settings::{Typed, variable};

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    typed: Typed,
    /// Where OpenAI's protocols go, with the version [default: OPENAI_BASE_URL, --base-url, or OpenAI]
    #[arg(long, value_name = "URL")]
    openai_base_url: Option<String>,
    /// Where Anthropic's protocol goes, with /v1 or without [default: ANTHROPIC_BASE_URL, --base-url, or Anthropic]
    #[arg(long, value_name = "URL")]
    anthropic_base_url: Option<String>,
    /// Where a protocol goes that has no URL of its own, with the version
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

/// The addresses that were named, each with its version.
#[derive(Debug)]
pub(super) struct Upstreams {
    openai: Option<Url>,
    anthropic: Option<Url>,
    others: Option<Url>,
}

impl Upstreams {
    /// `own` is where the proxy listens.
    pub(super) fn new(args: &Args, own: SocketAddr) -> Result<Self> {
        let takes_loopback = own.ip().is_loopback() || own.ip().is_unspecified();
        let is_own = |url: &Url| {
            takes_loopback
                && address::is_on_this_machine(url)
                && url.port_or_known_default() == Some(own.port())
        };
        let named = |flag: &Option<String>, name: &str| {
            let Some(text) = flag else { return Ok(None) };
            let url = address::parse(text, &format!("--{name}"))?;
            if is_own(&url) {
                let problem = "is this proxy's own address; give it the provider's";
                return Err(usage(format!("--{name} {problem}")));
            }
            Ok(Some(url))
        };
        let of_protocol = |flag: &Option<String>, name: &str, protocol| {
            // Like any variable, the agent's own ranks above a file.
            let source = address::url_variable(protocol);
            if !args.typed.has(&name.replace('-', "_"))
                && variable(&format!("FOLDBACK_SERVE_{source}")).is_none()
                && let Some(text) = variable(&source)
            {
                let url = address::parse(&text, &source)?;
                if !is_own(&url) {
                    return Ok(Some(url));
                }
            }
            named(flag, name)
        };
        let anthropic =
            of_protocol(&args.anthropic_base_url, "anthropic-base-url", Protocol::Anthropic)?;
        Ok(Self {
            openai: of_protocol(&args.openai_base_url, "openai-base-url", Protocol::OpenAiChat)?,
            anthropic: anthropic.map(with_version),
            others: named(&args.base_url, "base-url")?,
        })
    }

    pub(super) fn on_proxy(&self, proxy: ProxyBuilder) -> ProxyBuilder {
        let proxy = set(proxy, self.openai.clone(), ProxyBuilder::openai_base_url);
        let proxy = set(proxy, self.anthropic.clone(), ProxyBuilder::anthropic_base_url);
        set(proxy, self.others.clone(), ProxyBuilder::base_url)
    }

    /// A line for each maker's protocols.
    pub(super) fn describe(&self) -> String {
        let place = |own: &Option<Url>, protocol: Protocol| {
            let url = own.as_ref().or(self.others.as_ref());
            url.map_or_else(|| protocol.default_base_url().to_owned(), address::shown)
        };
        let openai = place(&self.openai, Protocol::OpenAiChat);
        let anthropic = place(&self.anthropic, Protocol::Anthropic);
        format!("  OpenAI's protocols:   {openai}\n  Anthropic's protocol: {anthropic}")
    }
}

/// Anthropic's own SDK takes its base URL without the version, and some others take it with.
fn with_version(mut url: Url) -> Url {
    let path = url.path().trim_end_matches('/').trim_end_matches("/v1");
    url.set_path(&format!("{path}/v1"));
    url
}
