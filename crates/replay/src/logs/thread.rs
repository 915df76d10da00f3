//! Collects a log's main thread, with what the log says about each model call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldback_llm::PromptItem;
use foldback_provider::wire::{Entry, Json, TranscriptBuilder};
use serde_json::Value;

use super::values::keep_odd_values;
use crate::recording::{Logged, with_usage};
use crate::schema::{Content, Timestamp, Usage};
use crate::{Format, Recording};

/// More kinds than this are counted together, so that the notice stays short.
const MAX_SKIPPED_KINDS: usize = 12;

pub(super) struct Thread {
    /// Everything but the messages, which `finish` adds.
    pub(super) recording: Recording,
    pub(super) messages: TranscriptBuilder,
    /// By the position of each reply among the messages.
    calls: BTreeMap<usize, LoggedCall>,
    /// The position of the message after each compaction.
    compactions: Vec<usize>,
}

#[derive(Default)]
pub(super) struct LoggedCall {
    pub(super) model: String,
    pub(super) time: Option<Timestamp>,
    usage: Option<Usage>,
}

impl LoggedCall {
    /// Takes `usage` if it is a report: a call with no prompt reported nothing, and counts past
    /// 32 bits are damage.
    pub(super) fn report(&mut self, usage: Usage) {
        if usage.input_tokens > 0 && u32::try_from(usage.total_tokens()).is_ok() {
            self.usage = Some(usage);
        }
    }

    pub(super) fn has_usage(&self) -> bool {
        self.usage.is_some()
    }
}

impl Thread {
    pub(super) fn new(format: Format) -> Self {
        Self {
            recording: Recording { format, ..Recording::default() },
            messages: TranscriptBuilder::default(),
            calls: BTreeMap::new(),
            compactions: Vec::new(),
        }
    }

    /// Adds a message in the style of OpenAI chat, and returns its position if it is a reply.
    pub(super) fn push_value(&mut self, mut message: Value) -> Option<usize> {
        if matches!(message["role"].as_str(), Some("user" | "system" | "developer")) {
            keep_odd_values(&mut message["content"]);
        }
        self.messages.push(Json::parse(&message.to_string()).ok()?)
    }

    /// What the log says about the call whose reply is at this position.
    pub(super) fn call(&mut self, reply: usize) -> &mut LoggedCall {
        self.calls.entry(reply).or_default()
    }

    pub(super) fn compaction(&mut self) {
        self.compactions.push(self.messages.position());
    }

    /// Takes back every message from `position` on, and returns how many calls were logged there.
    pub(super) fn rewind(&mut self, position: usize) -> usize {
        self.messages.truncate(position);
        self.compactions.retain(|&next| next <= position);
        self.calls.split_off(&position).len()
    }

    /// Counts what is left out, for the notice.
    pub(super) fn skip(&mut self, kind: impl Into<String>, count: usize) {
        let (skipped, mut kind) = (&mut self.recording.skipped, kind.into());
        if skipped.len() >= MAX_SKIPPED_KINDS && !skipped.contains_key(&kind) {
            kind = "other kinds".to_owned();
        }
        if count > 0 {
            *skipped.entry(kind).or_default() += count;
        }
    }

    /// Counts one `noun`, such as a record or a part, whose `kind` the reader does not know.
    pub(super) fn skip_unknown(&mut self, noun: &str, kind: &str) {
        self.skip(format!("{noun} of kind {:?}", format!("{kind:.40}")), 1);
    }

    pub(super) fn skip_side_calls(&mut self, count: usize) {
        self.skip("model call outside the main thread", count);
    }

    /// Returns `None` if the log held no message.
    ///
    /// User messages in a row become one. Agents put context of their own before what the user
    /// typed, and a budget would otherwise keep that in view as the first message, and not the task.
    pub(super) fn finish(mut self) -> Option<Recording> {
        for skipped in self.messages.take_skipped() {
            self.skip(skipped.kind(), 1);
        }
        let (system, entries) = self.messages.finish();
        let mut recording = self.recording;
        (recording.system, recording.compactions) = (system.map(Arc::from), self.compactions.len());
        let (compactions, mut after_compaction) = (BTreeSet::from_iter(self.compactions), false);
        let mut entries = entries.into_iter().enumerate().peekable();
        while let Some((position, entry)) = entries.next() {
            after_compaction |= compactions.contains(&position);
            match entry {
                Entry::User(content) => {
                    let mut said = vec![content];
                    while let Some((_, Entry::User(more))) = entries.next_if(|(position, next)| {
                        matches!(next, Entry::User(_)) && !compactions.contains(position)
                    }) {
                        said.push(more);
                    }
                    said.retain(|content| !content.is_empty());
                    if !said.is_empty() {
                        let parts = said.iter().flat_map(Content::parts).cloned();
                        recording.items.push(PromptItem::User(Arc::new(parts.collect())));
                    }
                }
                Entry::Step(mut reply, results) => {
                    let LoggedCall { model, time, usage } =
                        self.calls.remove(&position).unwrap_or_default();
                    if let Some(usage) = usage {
                        reply = with_usage(reply, &model, usage);
                    }
                    recording.push_reply(reply.into(), Logged { usage, time, after_compaction });
                    recording
                        .items
                        .extend(results.into_iter().map(Arc::new).map(PromptItem::Result));
                    after_compaction = false;
                }
            }
        }
        (!recording.items.is_empty()).then_some(recording)
    }
}
