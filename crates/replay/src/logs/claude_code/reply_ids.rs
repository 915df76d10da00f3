//! Which reply each record is part of.
//!
//! A reply's records share a `message.id`, but some gateways give every reply the same one.

use std::collections::HashMap;

use foldback_provider::wire::{Object, read_usage};

pub(super) struct ReplyIds {
    /// For each record whose `message.id` is reused, the `uuid` of its reply's first record.
    by_uuid: HashMap<String, String>,
}

impl ReplyIds {
    pub(super) fn new(records: &[&Object<'_>]) -> Self {
        // The records with each id, and how many user records came before each.
        let (mut by_id, mut inputs) = (HashMap::<_, Vec<_>>::new(), 0_usize);
        for &record in records {
            inputs += usize::from(record.is("type", "user"));
            if let Some(id) = message_id(record) {
                by_id.entry(id).or_default().push((record, inputs));
            }
        }
        let mut by_uuid = HashMap::new();
        for records in by_id.values() {
            let replies = records.chunk_by(|(last, inputs_then), (next, inputs_now)| {
                inputs_then == inputs_now || is_of_one_request(last, next)
            });
            for reply in replies.filter(|reply| reply.len() < records.len()) {
                let uuids = || reply.iter().filter_map(|(record, _)| record.text("uuid"));
                let first = uuids().next().unwrap_or_default();
                by_uuid.extend(uuids().map(|uuid| (uuid, first.clone())));
            }
        }
        Self { by_uuid }
    }

    /// `None` if the record is no part of a reply.
    pub(super) fn of(&self, record: &Object<'_>) -> Option<String> {
        let first = record.text("uuid").and_then(|uuid| self.by_uuid.get(&uuid));
        first.cloned().or_else(|| message_id(record))
    }
}

/// Tools run while a reply streams, so a result may come between two of its records. Those report the
/// same prompt, unless the second ends the reply and corrects the count.
fn is_of_one_request(last: &Object<'_>, next: &Object<'_>) -> bool {
    let (last, next) = (last.child("message"), next.child("message"));
    let prompt = |message: &Object<'_>| read_usage(&message.child("usage")).input_tokens;
    prompt(&last) == prompt(&next) || !last.has("stop_reason") && next.has("stop_reason")
}

/// Claude Code logs its own errors and notices as replies too, and those have none.
fn message_id(record: &Object<'_>) -> Option<String> {
    if !record.is("type", "assistant") {
        return None;
    }
    let message = record.child("message");
    if message.is("model", "<synthetic>") || record.is_true("isApiErrorMessage") {
        return None;
    }
    message.text("id").or_else(|| record.text("uuid"))
}
