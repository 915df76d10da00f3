//! Claude Code's sessions: JSON Lines whose records form a tree.
//!
//! The main thread is the last message and its ancestors. One reply spans several records, which
//! share a `message.id` and each repeat its usage.

mod reply_ids;
mod usage;

use std::collections::{BTreeMap, HashMap, HashSet};

use foldback_provider::wire::{Json, Object};

use super::Thread;
use super::call::LoggedCall;
use reply_ids::ReplyIds;

/// Kinds of record that hold nothing that a model is sent.
const BOOKKEEPING: [&str; 15] = [
    "summary",
    "system",
    "progress",
    "file-history-snapshot",
    "queue-operation",
    "custom-title",
    "ai-title",
    "last-prompt",
    "result",
    "agent-name",
    "mode",
    "permission-mode",
    "pr-link",
    "tag",
    "worktree-state",
];

pub(super) fn detect(record: &Object<'_>) -> bool {
    let has = |key| record.keys().any(|own| own == key);
    has("type") && (has("parentUuid") || has("leafUuid") || has("message") && has("uuid"))
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    records.iter().filter(|record| is_message(record)).try_for_each(check_protocol)?;
    let mut seen = HashSet::new();
    let is_new = |record: &&Object<'_>| record.text("uuid").is_none_or(|uuid| seen.insert(uuid));
    let all: Vec<_> = records.iter().filter(is_new).collect();
    // A sub-agent's own file has nothing else, and is then read as the main thread.
    let has_main = all.iter().any(|record| is_message(record) && !is_side(record));
    let own: Vec<_> = all.iter().copied().filter(|record| !has_main || !is_side(record)).collect();
    let on_thread = ancestors_of_last(&own);
    let kept = own.iter().zip(&on_thread).filter(|&(_, &on_thread)| on_thread);
    let ids = ReplyIds::new(&all);
    let kept_ids: HashSet<_> = kept.filter_map(|(record, _)| ids.of(record)).collect();

    thread.works_in(own.iter().find_map(|record| record.text("cwd")));

    let mut replies = HashMap::new();
    for (record, on_thread) in own.into_iter().zip(on_thread) {
        match record.tag().as_str() {
            // Parallel calls branch the tree, so a reply's parts and results can lie off the thread.
            "assistant" => {
                let Some(id) = ids.of(record).filter(|id| kept_ids.contains(id)) else {
                    continue;
                };
                let reply =
                    *replies.entry(id.clone()).or_insert_with(|| thread.messages.begin_reply());
                let message = record.child("message");
                if let Ok(blocks) = Json::parse(&bare("assistant", &message, "content")) {
                    thread.messages.extend_reply(reply, blocks);
                }
                usage::update(thread.call(reply), &id, record, &message);
            }
            "user" => {
                let message = record.child("message");
                let answers = |block: Object<'_>| {
                    block.id("tool_use_id").is_some_and(|id| thread.messages.awaits(&id))
                };
                if (on_thread || message.children("content").any(answers))
                    && let Ok(blocks) = Json::parse(&bare("user", &message, "content"))
                {
                    thread.messages.push(blocks);
                }
            }
            "attachment" if is_queued(record) => {
                let said = bare("user", &record.child("attachment"), "prompt");
                if on_thread && let Ok(said) = Json::parse(&said) {
                    thread.messages.push(said);
                }
            }
            "system" if on_thread && record.is("subtype", "compact_boundary") => {
                thread.compaction()
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => thread.skip_unknown("record", kind),
        }
    }
    add_side_calls(&all, &ids, &kept_ids, thread);
    Ok(())
}

/// Other agents have copied these records, and put messages of another protocol in them.
fn check_protocol(record: &Object<'_>) -> Result<(), String> {
    let message = record.child("message");
    let is_own = |key: &&str| message.children(key).next().is_some();
    match ["parts", "tool_calls", "toolCalls"].into_iter().find(is_own) {
        Some(key) => Err(format!(
            "a message has {key:?}, so it seems to be another program's log that only looks like one"
        )),
        None => Ok(()),
    }
}

/// Adds the replies that are not on the main thread, and what any reply asked of another model.
fn add_side_calls(
    records: &[&Object<'_>],
    ids: &ReplyIds,
    on_thread: &HashSet<String>,
    thread: &mut Thread,
) {
    let (mut calls, mut last_records) = (BTreeMap::<_, LoggedCall>::new(), BTreeMap::new());
    for &record in records {
        let Some(id) = ids.of(record) else { continue };
        if !on_thread.contains(&id) {
            let call = calls.entry(id.clone()).or_default();
            usage::update(call, &id, record, &record.child("message"));
        }
        last_records.insert(id, record);
    }
    let beside = last_records.iter().flat_map(|(id, record)| usage::beside(id, record));
    for call in calls.into_values().chain(beside) {
        thread.side_call(call);
    }
}

/// A message with only the content that `holder` has under `key`. Without its `stop_reason`, which is
/// often `null` here, the rest of a reply would pass for an item of Responses.
fn bare(role: &str, holder: &Object<'_>, key: &str) -> String {
    let content = holder.get(key).map_or("[]", Json::as_str);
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
    record.is("type", "user") || record.is("type", "assistant") || is_queued(record)
}

/// Whether it is a message that came in while a turn ran, and was given to the model at its next step.
fn is_queued(record: &Object<'_>) -> bool {
    record.is("type", "attachment") && record.child("attachment").is("type", "queued_command")
}

/// Whether it belongs to a sub-agent.
fn is_side(record: &Object<'_>) -> bool {
    record.is_true("isSidechain") || record.has("parent_tool_use_id")
}
