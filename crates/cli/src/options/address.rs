//! Providers' addresses, and which of them a key is meant for.

use anyhow::Result;
use foldback::provider::Protocol;
use url::{Host, Url};

use crate::exit::usage;
use crate::settings::variable;

/// How the keys that OpenAI and Anthropic issue begin.
const MAKERS_KEYS: [(&str, Protocol); 4] = [
    ("sk-ant-", Protocol::Anthropic),
    ("sk-proj-", Protocol::OpenAiChat),
    ("sk-svcacct-", Protocol::OpenAiChat),
    ("sk-admin-", Protocol::OpenAiChat),
];

/// The variable from which the maker's own SDK takes its base URL.
pub(crate) fn url_variable(protocol: Protocol) -> String {
    protocol.key_variable().replace("API_KEY", "BASE_URL")
}

/// The error names `source` and not the text, which may hold a password.
pub(crate) fn parse(text: &str, source: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(usage(format!("{source} must be an http:// or https:// address"))),
    }
}

/// The address without its password and its query, either of which may be a key.
pub(crate) fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path().trim_end_matches('/')
}

pub(crate) fn is_on_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => false,
    }
}

/// Whether the key in the protocol's variable is known to be meant for another host than `server`.
///
/// A key is meant for the host in the base URL's variable beside it, and a key that OpenAI or
/// Anthropic issued is meant for them as well. Nothing is known of any other key.
pub(super) fn is_key_for_another_host(protocol: Protocol, server: &Url) -> bool {
    let Some(key) = variable(protocol.key_variable()) else { return false };
    let maker = MAKERS_KEYS.iter().find(|(start, _)| key.starts_with(start));
    let maker = maker.map(|(_, maker)| maker.default_base_url().to_owned());
    let homes: Vec<_> = variable(&url_variable(protocol)).into_iter().chain(maker).collect();
    // OpenAI's regional hosts, such as eu.api.openai.com, are below its main one.
    let is_at = |home: &String| match (Url::parse(home), server.domain()) {
        (Ok(home), Some(name)) if home.scheme() == server.scheme() => {
            home.domain().is_some_and(|home| name == home || name.ends_with(&format!(".{home}")))
        }
        (Ok(home), _) => home.origin() == server.origin(),
        (Err(_), _) => false,
    };
    !homes.is_empty() && !homes.iter().any(is_at) && !is_on_this_machine(server)
}
