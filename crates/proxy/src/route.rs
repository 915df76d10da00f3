//! Which provider a request is for, and its address there.

use axum::http::StatusCode;
use axum::http::request::Parts;
use foldback_provider::Protocol;
use reqwest::Url;

use crate::ProxyError;
use crate::credential;
use crate::failure::Failure;

/// OpenAI's API does not take a ChatGPT login. Codex sends those here.
const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";

/// The base URLs that a [`ProxyBuilder`](crate::ProxyBuilder) was given.
#[derive(Default)]
pub(crate) struct BaseUrls {
    pub(crate) any: Option<String>,
    pub(crate) openai: Option<String>,
    pub(crate) anthropic: Option<String>,
}

pub(crate) struct Routes {
    openai: Base,
    anthropic: Base,
    /// Where a ChatGPT login goes, unless OpenAI's protocols were sent to a host other than OpenAI.
    chatgpt: Option<Url>,
}

struct Base {
    url: Url,
    /// Whether it was named for every protocol at once, and so may not be meant for Anthropic's key.
    is_for_any: bool,
    /// Whether nobody named it, so that it is the protocol's maker.
    is_default: bool,
}

/// What a request that holds a history asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Reply,
    /// The size of the request. It is folded in the same way, but nothing is stored.
    Count,
}

impl Routes {
    pub(crate) fn new(given: BaseUrls) -> Result<Self, ProxyError> {
        let base = |own: Option<String>, protocol: Protocol| {
            let url = own.as_deref().or(given.any.as_deref());
            let url = Url::parse(url.unwrap_or(protocol.default_base_url()).trim()).ok();
            let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
            let is_for_any = own.is_none() && given.any.is_some();
            let is_default = own.is_none() && given.any.is_none();
            Ok(Base { url: url.ok_or(ProxyError::BaseUrl)?, is_for_any, is_default })
        };
        let openai = base(given.openai, Protocol::OpenAiChat)?;
        let chatgpt =
            Url::parse(CHATGPT).ok().filter(|_| openai.url.domain() == Some("api.openai.com"));
        Ok(Self { openai, anthropic: base(given.anthropic, Protocol::Anthropic)?, chatgpt })
    }

    pub(crate) fn urls(&self) -> [&Url; 2] {
        [&self.openai.url, &self.anthropic.url]
    }

    /// Only the path and the query come from the request, so it cannot choose another server.
    pub(crate) fn address(&self, head: &Parts) -> Result<Url, Failure> {
        let path = head.uri.path();
        let has_anthropic_key = credential::is_anthropics(&head.headers);
        let is_anthropic = match folded(path) {
            Some((protocol, _)) => protocol == Protocol::Anthropic,
            None => {
                path.starts_with("/v1/messages")
                    || head.headers.contains_key("anthropic-version")
                    || has_anthropic_key
            }
        };
        let base = if is_anthropic { &self.anthropic } else { &self.openai };
        if has_anthropic_key && base.is_for_any && !may_have_anthropics_key(&base.url) {
            let flag = if is_anthropic { "--anthropic-base-url" } else { "--openai-base-url" };
            let reason = format!(
                "Anthropic's own key is not sent to a host that only --base-url names; \
                 say where it should go with {flag}"
            );
            return Err(Failure::new(StatusCode::FORBIDDEN, reason));
        }
        if base.is_default && credential::is_another_clouds(head) {
            let reason = "a key of Google's or Amazon's is not sent to OpenAI or Anthropic; name its host with --base-url";
            return Err(Failure::new(StatusCode::FORBIDDEN, reason));
        }
        if !is_anthropic && credential::is_chatgpt_login(&head.headers) {
            if let Some(chatgpt) = &self.chatgpt {
                return join(chatgpt, head);
            }
            if base.is_for_any
                && !is_loopback(&base.url)
                && base.url.domain() != Some("chatgpt.com")
            {
                let reason = format!(
                    "a ChatGPT login is not sent to a host that only --base-url names; \
                     pass --openai-base-url {CHATGPT}"
                );
                return Err(Failure::new(StatusCode::FORBIDDEN, reason));
            }
        }
        join(&base.url, head)
    }
}

/// The protocol of a path whose requests hold a history. Only its end counts, since hosts such as
/// Azure put the model's name before that.
pub(crate) fn folded(path: &str) -> Option<(Protocol, Purpose)> {
    // OpenAI's threads and stored completions have `messages` too, which are not Anthropic's.
    if path.contains("/threads/") || path.contains("/completions/") && path.ends_with("/messages") {
        return None;
    }
    let path = path.trim_end_matches('/');
    let counted = ["/count_tokens", "/input_tokens"].iter().find_map(|end| path.strip_suffix(end));
    let path = counted.unwrap_or(path);
    let protocol = Protocol::ALL.iter().find(|protocol| path.ends_with(protocol.path()))?;
    Some((*protocol, if counted.is_some() { Purpose::Count } else { Purpose::Reply }))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

fn may_have_anthropics_key(url: &Url) -> bool {
    is_loopback(url) || url.domain().is_some_and(|host| host.ends_with(".anthropic.com"))
}

/// `/v1/X` goes to `BASE/X`. Any other path goes beside the base's version.
fn join(base: &Url, head: &Parts) -> Result<Url, Failure> {
    let (base_path, path) = (base.path().trim_end_matches('/'), head.uri.path());
    // Some SDKs add no version to the base URL that they are given.
    let lacks_version = Protocol::ALL.iter().any(|protocol| path.starts_with(protocol.path()));
    let (root, rest) = match path.strip_prefix("/v1").filter(|rest| rest.starts_with('/')) {
        Some(rest) => (base_path, rest),
        None if lacks_version => (base_path, path),
        None => (base_path.strip_suffix("/v1").unwrap_or(base_path), path),
    };
    let mut url = base.clone();
    url.set_path(&format!("{root}{rest}"));
    if !url.path().starts_with(&format!("{root}/")) {
        return Err(Failure::new(StatusCode::BAD_REQUEST, "the path leads out of the base URL"));
    }
    let queries: Vec<_> = base.query().into_iter().chain(head.uri.query()).collect();
    url.set_query(Some(queries.join("&")).filter(|query| !query.is_empty()).as_deref());
    Ok(url)
}
