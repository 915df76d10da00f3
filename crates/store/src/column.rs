//! The values that both databases keep in their columns.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use foldback_schema::{Conversation, EntryKey, RunStatus, Timestamp};
use serde::de::DeserializeOwned;

use crate::StoreError;
use crate::robot::{ConversationId, ListFilter, ListQuery, Summary, first_line};

/// Names one open store among all that share a database.
pub(crate) fn new_holder() -> i64 {
    RandomState::new().hash_one(std::process::id()).cast_signed()
}

/// Ids are kept as bytes, which can hold NUL and sort the same in every locale.
pub(crate) fn id_bytes(id: &ConversationId) -> (&[u8], &[u8]) {
    (id.namespace().as_bytes(), id.name().as_bytes())
}

pub(crate) fn key_numbers(key: EntryKey) -> (i64, i64, i64) {
    let (msg_id, kind, number) = key.parts();
    (msg_id.cast_signed(), kind.into(), number.into())
}

/// Sequence numbers are positive, so one too large for a column means all of them.
pub(crate) fn seq_bound(seq: u64) -> i64 {
    seq.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn decode<T: DeserializeOwned>(
    id: &ConversationId,
    json: &str,
) -> Result<T, StoreError> {
    serde_json::from_str(json).map_err(|error| StoreError::damaged(id, error))
}

/// Refuses a conversation that has fewer of `what` than its row says were stored.
pub(crate) fn check_count(
    id: &ConversationId,
    what: &str,
    found: usize,
    stored: i64,
) -> Result<(), StoreError> {
    if i64::try_from(found).is_ok_and(|found| found < stored) {
        return Err(StoreError::damaged(
            id,
            format!("only {found} of its {stored} {what} are there"),
        ));
    }
    Ok(())
}

/// All that can be checked of a conversation that was last written in version 1 of the format.
pub(crate) fn check_messages(
    id: &ConversationId,
    conversation: &Conversation,
    stored: i64,
) -> Result<(), StoreError> {
    check_count(id, "messages", conversation.messages().len(), stored)
}

/// How long an expiring value is kept, in milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Lifetime {
    /// A value with less than this left is renewed when it is read.
    pub(crate) least: i64,
    /// What a write or a renewal gives it. The slack over `least` spares most reads a write.
    pub(crate) granted: i64,
}

impl Lifetime {
    pub(crate) fn of(keep_for: Duration) -> Self {
        let century = Duration::from_hours(24 * 365 * 100);
        let least = keep_for.min(century).as_millis() as i64;
        Self { least, granted: least + least / 8 }
    }
}

/// The most expired values that one transaction removes, so that no other write waits long for it.
pub(crate) const SWEPT_AT_ONCE: usize = 512;

/// The part of the index of ids that a listing reads.
pub(crate) struct Scan {
    /// The lowest namespace and name that can match.
    pub(crate) from: (Vec<u8>, Vec<u8>),
    /// The highest namespace that can.
    pub(crate) last_namespace: Vec<u8>,
    pub(crate) status: Option<String>,
}

impl Scan {
    pub(crate) fn of(query: &ListQuery) -> Self {
        let namespace = query.namespace().map(|namespace| namespace.as_bytes().to_vec());
        let after = query.after().map(id_bytes).map(|(namespace, name)| {
            let next_name = [name, &[0]].concat();
            (namespace.to_vec(), next_name)
        });
        let first = namespace.clone().map(|namespace| (namespace, Vec::new()));
        let status = match query.filter() {
            ListFilter::Suspended => Some(RunStatus::Suspended),
            ListFilter::Orphaned => Some(RunStatus::Running),
            _ => None,
        };
        Self {
            from: first.max(after).unwrap_or_default(),
            // No UTF-8 text starts with this byte, so it is above every namespace.
            last_namespace: namespace.unwrap_or_else(|| vec![u8::MAX]),
            status: status.map(|status| status.to_string()),
        }
    }
}

/// One row of a listing.
pub(crate) struct Listed {
    pub(crate) namespace: Vec<u8>,
    pub(crate) name: Vec<u8>,
    pub(crate) updated: i64,
    pub(crate) status: Option<String>,
    pub(crate) messages: i64,
    pub(crate) metadata: String,
    pub(crate) claimed: bool,
    /// The entry of its first message.
    pub(crate) first: Option<String>,
}

/// What cannot be read is left empty, so that a damaged conversation can still be found and deleted.
impl From<Listed> for Summary {
    fn from(row: Listed) -> Self {
        let text = String::from_utf8_lossy;
        let id = ConversationId::new(text(&row.namespace), text(&row.name));
        let mut summary = Self::new(id, Timestamp::new(row.updated.cast_unsigned()));
        summary.status = row.status.and_then(|status| serde_json::from_value(status.into()).ok());
        summary.messages = row.messages.cast_unsigned();
        summary.metadata = serde_json::from_str(&row.metadata).unwrap_or_default();
        summary.claimed = row.claimed;
        summary.first_line =
            row.first.and_then(|json| first_line(&serde_json::from_str(&json).ok()?));
        summary
    }
}
