//! Keeps credentials out of a recording.

use axum::http::request::Parts;
use foldback_provider::wire::{Object, RawItem};
use foldback_store::recording::Part;

use super::format::number_of;
use crate::credential;

/// A shorter one is a stand-in such as `dummy` or `ollama`, which a conversation may well say.
const SHORTEST_SECRET: usize = 12;

/// The credentials of one request.
#[derive(Clone)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    /// The client's key. It reaches a conversation when an agent prints its environment.
    pub(super) fn in_head(head: &Parts) -> Self {
        // A project's name may be a word of the conversation too, and opens nothing.
        let is_key = |name: &str| !name.ends_with("project") && !name.ends_with("organization");
        let keys = credential::credentials(head).filter(|(name, _)| is_key(name));
        Self(keys.map(|(_, key)| String::from_utf8_lossy(key).into_owned()).collect())
    }

    /// These, and the ones that a body holds for a gateway or for the provider's calls to an MCP server.
    pub(super) fn and_in_body(&self, body: &Object<'_>) -> Self {
        let mut secrets = self.0.clone();
        secrets.extend(body.text("api_key"));
        for server in body.children("mcp_servers").chain(body.children("tools")) {
            let tokens = ["authorization", "authorization_token"].map(|key| server.text(key));
            secrets.extend(tokens.into_iter().flatten());
            secrets.extend(server.child("headers").members().filter_map(|(_, value)| value.text()));
        }
        Self(secrets)
    }

    /// `piece` as it is stored.
    pub(super) fn part(&self, piece: &RawItem<'_>) -> Part {
        Part { number: number_of(piece), bytes: self.hide(piece.json()).into() }
    }

    pub(super) fn hide(&self, text: &str) -> String {
        // A header's value may have a scheme such as `Bearer` before its secret.
        let secrets = self.0.iter().filter_map(|secret| secret.split_whitespace().last());
        let mut text = text.to_owned();
        for secret in secrets.filter(|secret| secret.len() >= SHORTEST_SECRET) {
            text = text.replace(secret, "[redacted]");
        }
        text
    }
}
