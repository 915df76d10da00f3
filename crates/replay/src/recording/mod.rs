//! A recorded conversation, whatever file it came from.

mod call;
mod format;
mod reply;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use foldback_llm::{History, O200k, Policy, Prompt, PromptItem};
use foldback_provider::Transcript;

use crate::schema::{AssistantMessage, Conversation, Timestamp, ToolSpec, TraceError, Usage};
use crate::{ReadError, logs};
pub use call::RecordedCall;
pub use format::Format;
pub(crate) use reply::with_usage;

/// The main thread of an agent's log, or a transcript, with whatever usage and times it recorded.
///
/// The main thread leaves out sub-agents, and branches that a rewind abandoned. It includes the
/// history before a compaction.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub(crate) format: Format,
    pub(crate) system: Option<Arc<str>>,
    pub(crate) tools: Vec<Arc<ToolSpec>>,
    /// User messages, and replies with their results.
    pub(crate) items: Vec<PromptItem>,
    /// One for each reply.
    pub(crate) logged: Vec<RecordedCall>,
    pub(crate) side_calls: Vec<RecordedCall>,
    pub(crate) project: Option<String>,
    pub(crate) lineage: Vec<String>,
    pub(crate) compactions: usize,
    pub(crate) skipped: BTreeMap<String, usize>,
}

impl Recording {
    /// Reads a file of any [`Format`], and finds out which it is.
    ///
    /// # Errors
    ///
    /// If the file is of no known format, is damaged, holds no messages, or needs
    /// [another log](Self::with_ancestors).
    pub fn from_slice(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::with_ancestors(bytes, |_| Err(io::Error::other("that log was not given")))
    }

    /// Reads a file that may continue another. The log of a forked Codex session names its parent's
    /// thread in place of the history that it inherits, and `find` gives the log of that thread.
    ///
    /// # Errors
    ///
    /// If `find` fails, and as [`from_slice`](Self::from_slice).
    pub fn with_ancestors(
        bytes: &[u8],
        mut find: impl FnMut(&str) -> io::Result<Vec<u8>>,
    ) -> Result<Self, ReadError> {
        let log = logs::read(bytes, &mut find);
        log.unwrap_or_else(|| Ok(Self::from(&Transcript::from_slice(bytes)?)))
    }

    /// The kind of file that it was read from.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The model that gave most of its replies, if it is a log that names one.
    pub fn model(&self) -> Option<&str> {
        let mut counts = BTreeMap::<&str, usize>::new();
        let replies = self.replies().zip(&self.logged).filter(|(_, logged)| logged.usage.is_some());
        for call in replies.filter_map(|(reply, _)| reply.model_call()) {
            *counts.entry(&call.model).or_default() += 1;
        }
        counts.remove("");
        counts.into_iter().max_by_key(|&(_, count)| count).map(|(model, _)| model)
    }

    /// The reply of each model call, in order and with its reasoning.
    pub fn replies(&self) -> impl Iterator<Item = &Arc<AssistantMessage>> {
        self.items.iter().filter_map(|item| match item {
            PromptItem::Assistant(reply) => Some(reply),
            _ => None,
        })
    }

    /// What the log says about the call of each of the [`replies`](Self::replies).
    pub fn calls(&self) -> &[RecordedCall] {
        &self.logged
    }

    /// The calls that were made outside the main thread: by a sub-agent or an advisor, on a branch
    /// that was abandoned, or to write a summary.
    pub fn side_calls(&self) -> &[RecordedCall] {
        &self.side_calls
    }

    /// The folder that the agent started in, if the log names it.
    pub fn project(&self) -> Option<&str> {
        self.project.as_deref()
    }

    /// The ids that tie a Codex log to its relatives, such as those of its thread and its parent's.
    /// It is empty for other formats.
    ///
    /// Two logs are related if they share one, or are both related to a third. Unrelated sessions can
    /// make calls that are alike, so a Codex call's [`id`](RecordedCall::id) holds only among relatives.
    pub fn lineage(&self) -> &[String] {
        &self.lineage
    }

    /// The sum of the usage of the main thread, if the log recorded any.
    pub fn usage(&self) -> Option<Usage> {
        self.logged.iter().flat_map(RecordedCall::billed).reduce(|sum, usage| sum + usage)
    }

    /// How many times the agent replaced its history with a summary.
    pub fn compactions(&self) -> usize {
        self.compactions
    }

    /// What the reader left out, in words for a person, with how many of each.
    pub fn skipped(&self) -> impl Iterator<Item = (&str, usize)> {
        self.skipped.iter().map(|(kind, &count)| (kind.as_str(), count))
    }

    /// How many tokens of the first prompt are not in the log. Most logs lack the tool definitions,
    /// and many lack the system prompt. It is 0 if the first call has no recorded usage.
    pub fn missing_tokens(&self) -> usize {
        let Some(usage) = self.logged.first().and_then(|logged| logged.usage) else { return 0 };
        let said = self.items.iter().take_while(|item| matches!(item, PromptItem::User(_)));
        let prompt = Prompt::new(self.system.clone(), self.tools.clone(), said.cloned().collect());
        let counted = Policy::default().with_counter(O200k).count(&prompt);
        usize::try_from(usage.input_tokens).unwrap_or(usize::MAX).saturating_sub(counted)
    }

    /// The same messages as a conversation, with their usage and times. A call that has no result
    /// is closed as interrupted.
    ///
    /// # Errors
    ///
    /// None. The signature is that of [`Transcript::to_conversation`].
    pub fn to_conversation(&self) -> Result<Conversation, TraceError> {
        Ok(self.write(Arc::clone))
    }

    /// Whether the agent asked for a cache that lasts an hour. Its usage shows that, by paying for it.
    pub(crate) fn caches_for_an_hour(&self) -> bool {
        self.logged.iter().any(|call| call.hour_cache_write_tokens > 0)
    }

    /// The conversation as a replay sends and counts it.
    pub(crate) fn as_sent(&self) -> Conversation {
        self.write(|reply| reply::as_sent(reply).into())
    }

    /// Writes it as a conversation, with what `rewrite` makes of each reply.
    fn write(
        &self,
        rewrite: impl Fn(&Arc<AssistantMessage>) -> Arc<AssistantMessage>,
    ) -> Conversation {
        let start =
            self.logged.iter().find_map(|logged| logged.time).unwrap_or_else(Timestamp::now);
        let time_of = |call: usize| self.logged.get(call).and_then(|logged| logged.time);
        let mut calls = 0;
        // A user message or a result has the time of the call after it, which shows any pause before that.
        let timed = self.items.iter().map(|item| match item {
            PromptItem::Assistant(reply) => {
                calls += 1;
                (PromptItem::Assistant(rewrite(reply)), time_of(calls - 1).unwrap_or(start))
            }
            _ => (item.clone(), time_of(calls).unwrap_or(start)),
        });
        let mut conversation = History::import_timed("agent", timed);
        conversation.close_turn();
        if let Some(system) = &self.system {
            conversation.set_system(system);
        }
        conversation
    }

    /// A chain ends at an answer, so a reply that follows one, or that opens the recording, gets a
    /// turn of its own. That turn's input is empty, and no prompt shows it.
    pub(crate) fn push_reply(&mut self, reply: Arc<AssistantMessage>, logged: RecordedCall) {
        let is_answer =
            |item: &PromptItem| matches!(item, PromptItem::Assistant(last) if last.is_answer());
        if self.items.last().is_none_or(is_answer) {
            self.items.push(PromptItem::User(Arc::default()));
        }
        self.items.push(PromptItem::Assistant(reply));
        self.logged.push(logged);
    }
}

impl From<&Transcript> for Recording {
    fn from(transcript: &Transcript) -> Self {
        let (system, tools) = (transcript.system().cloned(), transcript.tools().to_vec());
        let mut recording = Self { system, tools, ..Self::default() };
        for item in transcript.items() {
            match item {
                PromptItem::Assistant(reply) => {
                    recording.push_reply(Arc::clone(reply), RecordedCall::default());
                }
                _ => recording.items.push(item.clone()),
            }
        }
        recording
    }
}
