//! Codex's sessions: JSON Lines of Responses items, mixed with events for display.
//!
//! A reply has no id. Its items are those up to the report of its usage, which is a `token_count`
//! event, a `token_usage_record`, or both.
//!
//! A sub-agent's log may begin with its parent's messages and `token_count` events, without the tool
//! calls. So a call is known by its usage and the session's total, and not by its reply.

mod ancestors;

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use foldback_provider::wire::{Json, Object, TranscriptBuilder, read_usage};
use serde_json::Value;

use super::Thread;
use super::records::time_in;
use crate::cost::names::served_by;
use crate::schema::{AssistantPart, Part, Timestamp, Usage};
pub(super) use ancestors::inherited;

/// How the messages begin that Codex itself writes in the user's role. They start no turn.
const CONTEXT_OPENINGS: [&str; 6] = [
    "# AGENTS.md instructions",
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    "<turn_aborted>",
    "<skill>",
];

/// Some servers count their calls, as in `call_0`, so a shorter id may be in any session.
const SHORTEST_RANDOM_ID: usize = 20;

pub(super) fn detect(record: &Object<'_>) -> bool {
    let kinds = ["session_meta", "response_item", "event_msg", "turn_context"];
    record.has("payload") && kinds.iter().any(|kind| record.is("type", kind))
        || record.is("record_type", "state")
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    let has_usage = |record: &Object<'_>| {
        record.is("type", "token_usage_record")
            || record.json().as_str().contains("\"total_token_usage\"")
    };
    let mut session = Session {
        thread,
        reports_usage: records.iter().any(has_usage),
        instructions: String::new(),
        has_parent: false,
        has_called: false,
        last_typed: 0,
        provider: String::new(),
        model: String::new(),
        total: Value::Null,
        responses: HashSet::new(),
        unpaired: None,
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
    /// The system prompt. A resumed or forked session repeats it.
    instructions: String,
    /// Whether it is a fork or a sub-agent.
    has_parent: bool,
    /// Whether a reply has called a tool yet.
    has_called: bool,
    /// A hash of the latest message that the user typed.
    last_typed: u64,
    provider: String,
    model: String,
    /// The latest cumulative usage. An event that repeats it reports no new call.
    total: Value,
    /// The ids of the responses whose usage has come as a record.
    responses: HashSet<String>,
    /// The latest report, with the position of its reply, until the other kind has repeated it.
    unpaired: Option<(Report, Usage, usize)>,
    /// The position of the reply that the next item joins.
    open: Option<usize>,
    /// The thread's position before each message that the user typed.
    turn_starts: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Report {
    Event,
    Record,
}

impl Session<'_> {
    fn record(&mut self, record: &Object<'_>) {
        let (payload, time) = (record.child("payload"), time_in(record, &["timestamp"]));
        match record.tag().as_str() {
            "response_item" => self.item(&payload, time),
            "event_msg" => self.event(&payload, time),
            "session_meta" => self.meta(&payload),
            "turn_context" => {
                self.model = served_by(&self.provider, &payload.text("model").unwrap_or_default());
                self.thread.works_in(payload.text("cwd"));
            }
            "token_usage_record" => {
                let id = payload.text("response_id");
                if id.clone().is_none_or(|id| self.responses.insert(id)) {
                    let id = id.unwrap_or_default();
                    self.report(Report::Record, &id, &payload.child("usage"), time);
                }
            }
            "world_state" | "inter_agent_communication_metadata" => {}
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

    fn meta(&mut self, meta: &Object<'_>) {
        let spawn = meta.child("source").child("subagent").child("thread_spawn");
        let parent = meta.text("forked_from_id").or_else(|| spawn.text("parent_thread_id"));
        self.provider = meta.text("model_provider").unwrap_or_default();
        self.has_parent |= parent.is_some();
        self.thread.recording.lineage.extend(meta.text("id").into_iter().chain(parent));
        self.thread.works_in(meta.text("cwd"));
        if self.instructions.is_empty() {
            let nested = || meta.child("base_instructions").text("text");
            let instructions = meta.text("base_instructions").or_else(nested).unwrap_or_default();
            if self.thread.messages.position() == 0 {
                self.thread.messages.system(instructions.as_str().into());
            }
            self.instructions = instructions;
        }
    }

    fn input(&mut self, message: &Object<'_>) {
        self.end_reply();
        if message.is("role", "developer") || message.is("role", "system") {
            // Some versions log the system prompt again as a message.
            let instructions = self.instructions.trim();
            let is_new =
                |part: &&Part| !matches!(part, Part::Text(text) if text.trim() == instructions);
            let content = self.thread.messages.content(message.get("content"));
            return self
                .thread
                .messages
                .system(content.parts().iter().filter(is_new).cloned().collect());
        }
        let opening = message.children("content").next().and_then(|part| part.text("text"));
        let opening = opening.unwrap_or_default();
        let is_context = CONTEXT_OPENINGS.iter().any(|known| opening.starts_with(known));
        if message.is("role", "user") && !is_context {
            self.turn_starts.push(self.thread.messages.position());
            self.last_typed = BuildHasherDefault::<DefaultHasher>::new().hash_one(&opening);
        }
        self.thread.messages.push(message.json());
    }

    fn item(&mut self, item: &Object<'_>, time: Option<Timestamp>) {
        match item.tag().as_str() {
            "message" if !item.is("role", "assistant") => self.input(item),
            kind if matches!(kind, "message" | "reasoning") || kind.ends_with("_call") => {
                let reply = self.open_reply(time);
                self.thread.messages.extend_reply(reply, item.json());
                // Early forks name no parent, but they repeat its first tool call.
                if !self.has_called
                    && let Some(id) = item.text("call_id")
                {
                    self.has_called = true;
                    self.thread
                        .recording
                        .lineage
                        .extend(Some(id).filter(|id| id.len() >= SHORTEST_RANDOM_ID));
                }
            }
            // Some versions wrap the output in an object, which says whether the call succeeded.
            kind if kind.ends_with("_output") => {
                let (wrapper, call_id) =
                    (item.child("output"), item.id("call_id").unwrap_or_default());
                let content = TranscriptBuilder::output(
                    wrapper.get("content").or(item.first(&["output", "tools"])),
                );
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
            "task_started" => self.end_reply(),
            "thread_rolled_back" => {
                self.end_reply();
                let turns = event.count("num_turns").unwrap_or_default() as usize;
                let kept = self.turn_starts.len().saturating_sub(turns);
                if let Some(&position) = self.turn_starts.split_off(kept).first() {
                    self.thread.rewind(position);
                }
            }
            _ => {}
        }
    }

    fn token_count(&mut self, info: &Object<'_>, time: Option<Timestamp>) {
        let Some(total) = info.get("total_token_usage").map(Json::value) else { return };
        if std::mem::replace(&mut self.total, total) != self.total {
            let place = format!("{} {}", self.total["input_tokens"], self.total["output_tokens"]);
            self.report(Report::Event, &place, &info.child("last_token_usage"), time);
        }
    }

    /// Some versions write a reply's usage before its items. It then opens the reply.
    ///
    /// `place` tells the call from the session's others. Where an event and a record both report a
    /// call, the event's is used, since a sub-agent inherits only events.
    fn report(&mut self, kind: Report, place: &str, counts: &Object<'_>, time: Option<Timestamp>) {
        let mut usage = read_usage(counts);
        if usage.input_tokens == 0 {
            return;
        }
        usage.cache_write_tokens = counts.count("cache_write_input_tokens").unwrap_or_default();
        usage.reasoning_tokens = counts.count("reasoning_output_tokens").unwrap_or_default();
        let key = format!("{place} {} {}", usage.output_tokens, self.last_typed);
        if let Some((earlier_kind, earlier, reply)) = self.unpaired.take()
            && earlier_kind != kind
            && earlier.input_tokens == usage.input_tokens
        {
            if kind == Report::Event {
                self.thread.call(reply).key = key;
            }
            return;
        }
        if self.open.is_some_and(|reply| self.thread.call(reply).has_usage()) {
            self.end_reply();
        }
        let reply = self.open.take().unwrap_or_else(|| self.open_reply(time));
        self.unpaired = Some((kind, usage, reply));
        let call = self.thread.call(reply);
        (call.key, call.is_key_enough) = (key, true);
        call.report(usage);
    }

    fn open_reply(&mut self, time: Option<Timestamp>) -> usize {
        let reply = *self.open.get_or_insert_with(|| self.thread.messages.begin_reply());
        let call = self.thread.call(reply);
        call.recorded.model.clone_from(&self.model);
        call.recorded.time = call.recorded.time.or(time);
        reply
    }

    /// A reply that was interrupted while the model was still thinking is no model call. Usage that
    /// was inherited without its reply is that of a call outside this thread.
    fn end_reply(&mut self) {
        let Some(reply) = self.open.take() else { return };
        let is_thought = |part| matches!(part, &AssistantPart::Reasoning(_));
        let parts = self.thread.messages.parts(reply);
        let is_inherited = self.has_parent && parts.is_empty();
        let only_thought = parts.iter().all(is_thought);
        if is_inherited || only_thought && !self.thread.call(reply).has_usage() {
            self.thread.rewind(reply);
        }
    }
}
