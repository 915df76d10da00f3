//! Keeps credentials out of the store.

use aho_corasick::{AhoCorasick, MatchKind};
use axum::http::request::Parts;
use foldback_provider::wire::{Object, RawItem};
use foldback_store::recording::Part;
use sha2::{Digest as _, Sha256};

use super::format::number_of;
use crate::credential;
use crate::ledger::fingerprint;

/// A shorter one is a stand-in such as `dummy` or `ollama`, which a conversation may well say.
const SHORTEST_SECRET: usize = 12;
/// The headers for an MCP server whose values are common words, and open nothing.
const PLAIN_HEADERS: [&str; 3] = ["accept", "content-type", "user-agent"];
/// A clip or an excerpt may cut a key in two, so a key is masked in stretches of this many bytes.
const STRETCH: usize = 8;
const REDACTED: &str = "[redacted]";
const PLACEHOLDER_START: &str = "[key ";

/// The credentials of one request.
#[derive(Clone)]
pub(crate) struct Secrets(Vec<String>);

/// Takes credentials out of text for good. If they are too many to search for, it takes out all the text.
pub(super) struct Redactor(Option<AhoCorasick>);

impl Secrets {
    /// The client's key. It reaches a conversation when an agent prints its environment.
    pub(crate) fn in_head(head: &Parts) -> Self {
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
            for (name, value) in server.child("headers").members() {
                if !PLAIN_HEADERS.iter().any(|plain| name.eq_ignore_ascii_case(plain)) {
                    secrets.extend(value.text());
                }
            }
        }
        Self(secrets)
    }

    pub(super) fn redactor(&self) -> Redactor {
        // A stand-in such as `sk-no-key-required` is made of words or numbers that any text may have.
        let is_random = |stretch: &&str| {
            stretch.contains(char::is_alphabetic)
                && stretch.contains(|it: char| it.is_numeric() || it.is_uppercase())
        };
        let stretches = self.each().flat_map(stretches).filter(is_random);
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(self.each().chain(stretches));
        Redactor(finder.ok())
    }

    /// `text` with placeholders, which only the holder of these credentials can [undo](Self::unmask).
    pub(crate) fn mask(&self, mut text: String) -> String {
        for (stretch, placeholder) in self.placeholders() {
            if text.contains(stretch) {
                text = text.replace(stretch, &placeholder);
            }
        }
        text
    }

    pub(crate) fn unmask(&self, mut text: String) -> String {
        if text.contains(PLACEHOLDER_START) {
            for (stretch, placeholder) in self.placeholders().into_iter().rev() {
                text = text.replace(&placeholder, stretch);
            }
        }
        text
    }

    /// Each stretch of each secret, and what stands for it.
    fn placeholders(&self) -> Vec<(&str, String)> {
        let mut all = Vec::new();
        for secret in self.each() {
            let name = fingerprint(&Sha256::digest(secret).into());
            for (index, stretch) in stretches(secret).enumerate() {
                all.push((stretch, format!("{PLACEHOLDER_START}{name} {index}]")));
            }
        }
        all
    }

    fn each(&self) -> impl Iterator<Item = &str> {
        // A header's value may have a scheme such as `Bearer` before its secret.
        let secrets = self.0.iter().filter_map(|secret| secret.split_whitespace().last());
        secrets.filter(|secret| secret.len() >= SHORTEST_SECRET)
    }
}

impl Redactor {
    /// `piece` as it is stored.
    pub(super) fn part(&self, piece: &RawItem<'_>) -> Part {
        Part { number: number_of(piece), bytes: self.hide(piece.json()).into() }
    }

    /// `text` without the credentials, whole or cut short.
    pub(super) fn hide(&self, text: &str) -> String {
        let Some(finder) = &self.0 else { return REDACTED.into() };
        finder.replace_all(text, &vec![REDACTED; finder.patterns_len()])
    }
}

/// The stretches of `secret`, counted from its end. What is left over only says who issued it.
fn stretches(secret: &str) -> impl Iterator<Item = &str> {
    secret.as_bytes().rchunks_exact(STRETCH).filter_map(|stretch| str::from_utf8(stretch).ok())
}
