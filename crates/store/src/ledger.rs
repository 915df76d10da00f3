use foldback_schema::{Timestamp, Usage};
use serde::{Deserialize, Serialize};

/// One request that a proxy made of a provider, with the usage that the provider reported. It holds
/// no text of the conversation, and no key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LedgerEntry {
    /// Tells it from other entries of the same time. It is below 2⁶³.
    pub id: u64,
    /// When the request was sent.
    pub time: Timestamp,
    /// The model that the reply names, or else the request.
    pub model: String,
    /// A hash of the key and of the messages before the first reply. It is empty if the proxy did not
    /// read the history.
    pub conversation: String,
    /// A hash of the first reply, which tells apart the runs of a conversation that began alike. It is 0
    /// before there is one.
    pub run: u32,
    /// A fingerprint of the key or the account that paid.
    pub key: String,
    /// What the provider counted. For a reply that was cut short, it is what had been reported by then.
    pub usage: Usage,
    /// The part of the cache writes that is kept for an hour, which costs more.
    pub hour_cache_write_tokens: u64,
    /// Roughly the size of the system prompt and the tools.
    pub prefix_tokens: u64,
    /// The size of the request by the proxy's own count, or 0 if it was not counted.
    pub sent_tokens: u64,
    /// The size of the client's request before it was folded, by the same count.
    pub unfolded_tokens: u64,
    /// Whether the request was folded anew, and so does not extend the one before.
    pub is_fold: bool,
    /// Whether the provider had already replied once for the same request of the client.
    pub is_follow_up: bool,
    /// Whether the proxy answered the reply itself, and asked again.
    pub is_hidden: bool,
    /// If the proxy only observed the request, what folding would have done with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observation>,
}

/// What folding would have done with a request that was sent as it came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Observation {
    /// The size that it would have had by the proxy's own count, or 0 if it could not have been folded.
    pub folded_tokens: u64,
    /// Whether it would have been folded anew.
    pub is_fold: bool,
    /// Whether it would have ended on a reminder to keep notes.
    pub is_reminded: bool,
}

#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) mod row {
    //! An entry as both databases keep it: its time, its id, and the whole as JSON.

    use super::{LedgerEntry, Timestamp};
    use crate::{StoreError, StoreErrorKind};

    /// How many entries one read gives.
    pub(crate) const PAGE: i64 = 4_096;

    pub(crate) struct Row {
        pub(crate) time: i64,
        pub(crate) id: i64,
        pub(crate) json: String,
    }

    impl Row {
        pub(crate) fn of(entry: &LedgerEntry) -> Self {
            let json = serde_json::to_string(entry).unwrap_or_default();
            Self { time: entry.time.get().cast_signed(), id: entry.id.cast_signed(), json }
        }
    }

    /// The time and the id that a page's entries come after.
    pub(crate) fn start(since: Timestamp, after: Option<&LedgerEntry>) -> (i64, i64) {
        match after {
            Some(entry) => (entry.time.get().cast_signed(), entry.id.cast_signed()),
            None => (since.get().try_into().unwrap_or(i64::MAX), i64::MIN),
        }
    }

    pub(crate) fn decode(json: &str) -> Result<LedgerEntry, StoreError> {
        serde_json::from_str(json).map_err(|error| {
            let message = format!("an entry of the ledger is damaged ({error}); restore a backup");
            StoreError::new(StoreErrorKind::Damaged, message)
        })
    }
}
