//! Collects a log's main thread, with what the log says about each model call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldback_llm::PromptItem;
use foldback_provider::wire::{Entry, Json, TranscriptBuilder};
use serde_json::{Value, json};

use super::call::LoggedCall;
use super::look_alike;
use crate::recording::with_usage;
use crate::schema::Content;
use crate::{Format, ReadError, Recording};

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
    pub(super) fn push_value(&mut self, message: Value) -> Option<usize> {
        self.messages.push(Json::parse(&message.to_string()).ok()?)
    }

    /// Adds reasoning that is only text to the reply at this position.
    pub(super) fn push_thought(&mut self, reply: usize, thought: &str) {
        let message = json!({ "role": "assistant", "reasoning_content": thought });
        if let Ok(message) = Json::parse(&message.to_string()) {
            self.messages.extend_reply(reply, message);
        }
    }

    /// What the log says about the call whose reply is at this position.
    pub(super) fn call(&mut self, reply: usize) -> &mut LoggedCall {
        self.calls.entry(reply).or_default()
    }

    pub(super) fn compaction(&mut self) {
        self.compactions.push(self.messages.position());
    }

    /// Takes back every message from `position` on. The calls there were still paid for.
    pub(super) fn rewind(&mut self, position: usize) {
        for (reply, call) in self.calls.split_off(&position) {
            if call.has_usage() {
                self.recording.side_calls.push(call.finish(self.messages.parts(reply)));
            }
        }
        self.messages.truncate(position);
        self.compactions.retain(|&next| next <= position);
    }

    /// Adds a call that is not on the main thread. Its key alone tells it from others.
    pub(super) fn side_call(&mut self, call: LoggedCall) {
        self.recording.side_calls.push(call.finish(&[]));
    }

    /// Names the folder that the agent works in, unless it has one.
    pub(super) fn works_in(&mut self, folder: Option<String>) {
        self.recording.project = self.recording.project.take().or(folder);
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

    /// User messages in a row become one. Agents put context of their own before what the user
    /// typed, and a budget would otherwise keep that in view as the first message, and not the task.
    pub(super) fn finish(mut self) -> Result<Recording, ReadError> {
        self.skip("model call outside the main thread", self.recording.side_calls.len());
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
                    let call = self.calls.remove(&position).unwrap_or_default();
                    let mut call = call.finish(reply.parts());
                    call.after_compaction = after_compaction;
                    if let Some(usage) = call.usage {
                        reply = with_usage(reply, &call.model, usage);
                    }
                    recording.push_reply(reply.into(), call);
                    recording
                        .items
                        .extend(results.into_iter().map(Arc::new).map(PromptItem::Result));
                    after_compaction = false;
                }
            }
        }
        if recording.items.is_empty() {
            return Err(ReadError::Empty(recording.format));
        }
        look_alike::check(&recording)?;
        Ok(recording)
    }
}
