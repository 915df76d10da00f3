//! Claude Code's sessions: JSON Lines whose records form a tree.
//!
//! The main thread is the last message and its ancestors. One reply spans several records, which
//! share a `message.id` and each repeat its usage.

use std::collections::{HashMap, HashSet};

use foldback_provider::wire::{Json, Object, read_usage};

use super::Thread;
use super::records::time_in;

/// Kinds of record that hold nothing that a model is sent.
const BOOKKEEPING: [&str; 9] = [
    "summary",
    "system",
    "progress",
    "file-history-snapshot",
    "queue-operation",
    "custom-title",
    "ai-title",
    "last-prompt",
    "result",
];

pub(super) fn detect(record: &Object<'_>) -> bool {
    let has = |key| record.keys().any(|own| own == key);
    has("type") && (has("parentUuid") || has("leafUuid") || has("message") && has("uuid"))
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    let mut seen = HashSet::new();
    let is_new = |record: &&Object<'_>| record.text("uuid").is_none_or(|uuid| seen.insert(uuid));
    let all: Vec<_> = records.iter().filter(is_new).collect();
    // A sub-agent's own file has nothing else, and is then read as the main thread.
    let has_main = all.iter().any(|record| is_message(record) && !is_side(record));
    let own: Vec<_> = all.iter().copied().filter(|record| !has_main || !is_side(record)).collect();
    let on_thread = ancestors_of_last(&own);
    let kept = own.iter().zip(&on_thread).filter(|&(_, &on_thread)| on_thread);
    let reply_ids: HashSet<_> = kept.filter_map(|(record, _)| reply_id(record)).collect();

    let mut replies = HashMap::new();
    for (record, on_thread) in own.into_iter().zip(on_thread) {
        let message = record.child("message");
        match record.tag().as_str() {
            // Parallel calls branch the tree, so a reply's parts and results can lie off the thread.
            "assistant" => {
                let Some(id) = reply_id(record).filter(|id| reply_ids.contains(id)) else {
                    continue;
                };
                let reply = *replies.entry(id).or_insert_with(|| thread.messages.begin_reply());
                if let Ok(blocks) = Json::parse(&content_of("assistant", &message)) {
                    thread.messages.extend_reply(reply, blocks);
                }
                let (call, usage) = (thread.call(reply), message.child("usage"));
                call.model = message.text("model").unwrap_or_default();
                call.time = call.time.or_else(|| time_in(record, &["timestamp"]));
                call.report(read_usage(&usage));
                let for_an_hour = usage.child("cache_creation").count("ephemeral_1h_input_tokens");
                thread.recording.caches_for_an_hour |= for_an_hour.is_some_and(|tokens| tokens > 0);
            }
            "user" => {
                let answers = |block: Object<'_>| {
                    block.id("tool_use_id").is_some_and(|id| thread.messages.awaits(&id))
                };
                if (on_thread || message.children("content").any(answers))
                    && let Ok(blocks) = Json::parse(&content_of("user", &message))
                {
                    thread.messages.push(blocks);
                }
            }
            "system" if on_thread && record.is("subtype", "compact_boundary") => {
                thread.compaction()
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => thread.skip_unknown("record", kind),
        }
    }
    let every_reply: HashSet<_> = all.into_iter().filter_map(reply_id).collect();
    thread.skip_side_calls(every_reply.len() - replies.len());
    Ok(())
}

/// A message with only its content. Without its `stop_reason`, which is often `null` here, the rest of
/// a reply would pass for an item of Responses.
fn content_of(role: &str, message: &Object<'_>) -> String {
    let content = message.get("content").map_or("[]", Json::as_str);
    format!(r#"{{"role":"{role}","content":{content}}}"#)
}

/// Says of each record whether it is the last message or one of its ancestors.
fn ancestors_of_last(records: &[&Object<'_>]) -> Vec<bool> {
    let uuids = records.iter().enumerate();
    let by_uuid: HashMap<_, _> =
        uuids.filter_map(|(index, record)| Some((record.text("uuid")?, index))).collect();
    let message_before = |end: usize| records[..end].iter().rposition(|record| is_message(record));

    let mut on_thread = vec![false; records.len()];
    let mut next = message_before(records.len());
    while let Some(index) = next.filter(|&index| !on_thread[index]) {
        on_thread[index] = true;
        let record = records[index];
        let parent = record.first(&["parentUuid", "logicalParentUuid"]).and_then(Json::text);
        let is_root = parent.is_none()
            && record.keys().any(|key| key == "parentUuid")
            && !record.is("subtype", "compact_boundary");
        // If the parent is lost, or the log has no tree, the order of the file is all there is.
        let parent = parent.and_then(|uuid| by_uuid.get(&uuid).copied());
        next = match parent.filter(|&parent| !on_thread[parent]) {
            None if !is_root => message_before(index),
            parent => parent,
        };
    }
    on_thread
}

fn is_message(record: &Object<'_>) -> bool {
    record.is("type", "user") || record.is("type", "assistant")
}

/// Whether it belongs to a sub-agent.
fn is_side(record: &Object<'_>) -> bool {
    record.is_true("isSidechain") || record.has("parent_tool_use_id")
}

fn reply_id(record: &Object<'_>) -> Option<String> {
    if !record.is("type", "assistant") {
        return None;
    }
    record.child("message").text("id").or_else(|| record.text("uuid"))
}
