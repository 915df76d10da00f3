//! Whose request this is. The proxy keeps only a hash of the answer.

use std::collections::BTreeSet;

use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

/// How the names of the headers and query parameters end that hold a key, or say whose it is.
const NAME_ENDINGS: &[&str] = &[
    "authorization",
    "api-key",
    "api_key",
    "apikey",
    "subscription-key",
    "virtual-key",
    "-auth",
    "auth-token",
    "access-token",
    "access_token",
    "account-id",
    "organization",
    "project",
];

/// Stands for one key or one account. All that the proxy stores is found through one of these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct User(pub(crate) [u8; 32]);

impl User {
    pub(crate) fn of(head: &Parts) -> Self {
        let account = account_of(&head.headers);
        // A key is the same user as OpenAI's bearer token and in Anthropic's header.
        let alike = |(name, value): (_, _)| match (name, &account) {
            ("authorization", Some(account)) => (name, account.as_bytes()),
            ("authorization", None) => {
                ("x-api-key", <[u8]>::strip_prefix(value, b"Bearer ").unwrap_or(value))
            }
            _ => (name, value),
        };
        let given: BTreeSet<_> = credentials(head).map(alike).collect();

        let mut hash = Sha256::new_with_prefix("foldback user");
        for (name, value) in given {
            // No header or parameter can hold a line break, so no two lists hash alike.
            [name.as_bytes(), b"\n", value, b"\n"].iter().for_each(|bytes| hash.update(bytes));
        }
        Self(hash.finalize().into())
    }
}

/// The name and the value of each header and query parameter that holds a key, or says whose it is.
pub(crate) fn credentials(head: &Parts) -> impl Iterator<Item = (&str, &[u8])> {
    let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    let query = head.uri.query().unwrap_or_default().split('&');
    let query = query.filter_map(|pair| pair.split_once('='));
    headers
        .chain(query.map(|(name, value)| (name, value.as_bytes())))
        .filter(|(name, _)| *name == "key" || NAME_ENDINGS.iter().any(|end| name.ends_with(end)))
}

/// Whether the request carries a key or a token that Anthropic issued.
pub(crate) fn is_anthropics(headers: &HeaderMap) -> bool {
    let key = headers.get("x-api-key").and_then(|key| key.to_str().ok());
    key.into_iter().chain(bearer(headers)).any(|key| key.starts_with("sk-ant-"))
}

/// Whether the request carries a credential of Google's or of Amazon's.
pub(crate) fn is_another_clouds(head: &Parts) -> bool {
    let mut keys = head
        .uri
        .query()
        .unwrap_or_default()
        .split('&')
        .filter_map(|pair| pair.strip_prefix("key="));
    let is_theirs = |key: &str| {
        ["AIza", "ya29.", "ABSK", "Signature="].iter().any(|start| key.starts_with(start))
    };
    head.headers.contains_key("x-goog-api-key")
        || keys.any(is_theirs)
        || bearer(&head.headers).is_some_and(is_theirs)
}

/// Whether the request carries a ChatGPT login in place of a key.
pub(crate) fn is_chatgpt_login(headers: &HeaderMap) -> bool {
    headers.contains_key("chatgpt-account-id")
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_whitespace().last()
}

/// What stands for the token of a ChatGPT login, which is replaced every few hours. The account's
/// header counts too, but a whole team shares that. The provider refuses a token that names a
/// person falsely.
fn account_of(headers: &HeaderMap) -> Option<String> {
    if !is_chatgpt_login(headers) {
        return None;
    }
    let claims = bearer(headers).and_then(|token| token.split('.').nth(1));
    let claims = claims.and_then(|claims| BASE64_URL_SAFE_NO_PAD.decode(claims).ok());
    let claims: Option<Value> = claims.and_then(|claims| serde_json::from_slice(&claims).ok());
    Some(claims.unwrap_or_default()["sub"].to_string())
}
