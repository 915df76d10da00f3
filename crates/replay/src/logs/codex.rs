//! Codex's sessions: JSON Lines of Responses items, mixed with events for display.
//!
//! A reply has no id. Its items are those up to the `token_count` event that reports its usage.

use std::collections::HashSet;

use foldback_provider::wire::{Json, Object, TranscriptBuilder, read_usage};
use serde_json::Value;

use super::Thread;
use super::records::time_in;
use crate::schema::{AssistantPart, Timestamp};

/// How the messages begin that Codex itself writes in the user's role. They start no turn.
const CONTEXT_OPENINGS: [&str; 6] = [
    "# AGENTS.md instructions",
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    "<turn_aborted>",
    "<skill>",
];

pub(super) fn detect(record: &Object<'_>) -> bool {
    let kinds = ["session_meta", "response_item", "event_msg", "turn_context"];
    record.has("payload") && kinds.iter().any(|kind| record.is("type", kind))
        || record.is("record_type", "state")
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    let has_usage = |record: &Object<'_>| record.json().as_str().contains("\"total_token_usage\"");
    let mut session = Session {
        thread,
        reports_usage: records.iter().any(has_usage),
        began: false,
        model: String::new(),
        total: Value::Null,
        open: None,
        turn_starts: Vec::new(),
    };
    let mut seen = HashSet::new();
    for record in records {
        // The same text with the same timestamp is a record that was written twice.
        if !record.has("timestamp") || seen.insert(record.json().as_str()) {
            session.record(record);
        }
    }
    session.end_reply();
    Ok(())
}

struct Session<'t> {
    thread: &'t mut Thread,
    /// If not, a tool's result is what ends a reply.
    reports_usage: bool,
    /// Whether a `session_meta` has come. A resumed session repeats it.
    began: bool,
    model: String,
    /// The latest cumulative usage. An event that repeats it reports no new call.
    total: Value,
    /// The position of the reply that the next item joins.
    open: Option<usize>,
    /// The thread's position before each message that the user typed.
    turn_starts: Vec<usize>,
}

impl Session<'_> {
    fn record(&mut self, record: &Object<'_>) {
        let (payload, time) = (record.child("payload"), time_in(record, &["timestamp"]));
        match record.tag().as_str() {
            "response_item" => self.item(&payload, time),
            "event_msg" => self.event(&payload, time),
            "session_meta" if std::mem::replace(&mut self.began, true) => {}
            "session_meta" => {
                let nested = || payload.child("base_instructions").text("text");
                let instructions = payload.text("base_instructions").or_else(nested);
                self.thread.messages.system(instructions.unwrap_or_default().into());
            }
            "turn_context" => self.model = payload.text("model").unwrap_or_default(),
            "compacted" => {
                // Usage with no items after it is that of the call that wrote the summary.
                if let Some(reply) =
                    self.open.take_if(|reply| self.thread.messages.parts(*reply).is_empty())
                {
                    self.thread.rewind(reply);
                }
                self.end_reply();
                self.thread.compaction();
                self.thread.messages.user(payload.text("message").unwrap_or_default().into());
            }
            // The earliest versions wrote bare items, after a header and between marks of state.
            "" if record.has("record_type") || record.has("id") => {}
            _ if !record.has("payload") => self.item(record, time),
            kind => self.thread.skip_unknown("record", kind),
        }
    }

    fn item(&mut self, item: &Object<'_>, time: Option<Timestamp>) {
        match item.tag().as_str() {
            "message" if !item.is("role", "assistant") => {
                self.end_reply();
                let opening = item.children("content").next().and_then(|part| part.text("text"));
                let opening = opening.unwrap_or_default();
                let is_context = CONTEXT_OPENINGS.iter().any(|known| opening.starts_with(known));
                if item.is("role", "user") && !is_context {
                    self.turn_starts.push(self.thread.messages.position());
                }
                self.thread.messages.push(item.json());
            }
            "message" | "reasoning" | "function_call" | "custom_tool_call" | "local_shell_call"
            | "web_search_call" => {
                let reply = self.open_reply(time);
                self.thread.messages.extend_reply(reply, item.json());
            }
            // Some versions wrap the output in an object, which says whether the call succeeded.
            "function_call_output" | "custom_tool_call_output" => {
                let (wrapper, call_id) =
                    (item.child("output"), item.id("call_id").unwrap_or_default());
                let content =
                    TranscriptBuilder::output(wrapper.get("content").or(item.get("output")));
                let is_error = wrapper.get("success").map(Json::as_str) == Some("false");
                self.thread.messages.result(&call_id, content, is_error);
                if !self.reports_usage {
                    self.end_reply();
                }
            }
            "ghost_snapshot" => {}
            kind => self.thread.skip_unknown("record", kind),
        }
    }

    fn event(&mut self, event: &Object<'_>, time: Option<Timestamp>) {
        match event.tag().as_str() {
            "token_count" => self.token_count(&event.child("info"), time),
            "thread_rolled_back" => {
                self.end_reply();
                let turns = event.count("num_turns").unwrap_or_default() as usize;
                let kept = self.turn_starts.len().saturating_sub(turns);
                if let Some(&position) = self.turn_starts.split_off(kept).first() {
                    let abandoned = self.thread.rewind(position);
                    self.thread.skip_side_calls(abandoned);
                }
            }
            _ => {}
        }
    }

    /// Some versions write a reply's usage before its items. It then opens the reply.
    fn token_count(&mut self, info: &Object<'_>, time: Option<Timestamp>) {
        let Some(total) = info.get("total_token_usage").map(Json::value) else { return };
        let is_repeated = std::mem::replace(&mut self.total, total) == self.total;
        let usage = read_usage(&info.child("last_token_usage"));
        if is_repeated || usage.input_tokens == 0 {
            return;
        }
        let reply = match self.open.take() {
            Some(reply) if !self.thread.call(reply).has_usage() => reply,
            _ => self.open_reply(time),
        };
        self.thread.call(reply).report(usage);
    }

    fn open_reply(&mut self, time: Option<Timestamp>) -> usize {
        let reply = *self.open.get_or_insert_with(|| self.thread.messages.begin_reply());
        let call = self.thread.call(reply);
        call.model.clone_from(&self.model);
        call.time = call.time.or(time);
        reply
    }

    /// A reply that was interrupted while the model was still thinking is no model call.
    fn end_reply(&mut self) {
        let Some(reply) = self.open.take() else { return };
        let is_thought = |part| matches!(part, &AssistantPart::Reasoning(_));
        let only_thought = self.thread.messages.parts(reply).iter().all(is_thought);
        if only_thought && !self.thread.call(reply).has_usage() {
            self.thread.rewind(reply);
        }
    }
}
