//! A recorded conversation, whatever file it came from.

mod format;
mod step;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldback_llm::{O200k, Policy, Prompt, PromptItem};
use foldback_provider::Transcript;

use crate::schema::{
    AssistantMessage, Content, Conversation, Span, Timestamp, ToolSpec, TraceError, Usage,
    UserMessage,
};
use crate::{ReadError, logs};
pub use format::Format;
pub(crate) use step::{Logged, RecordedStep, Results, with_usage};

/// The main thread of an agent's log, or a transcript, with whatever usage and times it recorded.
///
/// The main thread leaves out sub-agents, and branches that a rewind abandoned. It includes the
/// history before a compaction.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub(crate) format: Format,
    pub(crate) system: Option<Arc<str>>,
    pub(crate) tools: Vec<Arc<ToolSpec>>,
    pub(crate) turns: Vec<RecordedTurn>,
    pub(crate) compactions: usize,
    /// Whether the agent paid for Anthropic's one-hour cache.
    pub(crate) caches_for_an_hour: bool,
    pub(crate) skipped: BTreeMap<String, usize>,
}

/// A user message and the steps after it, of which only the last can be an answer.
#[derive(Clone, Debug, Default)]
pub(crate) struct RecordedTurn {
    /// Empty for a reply that opens the recording or follows an answer. No prompt shows that.
    pub(crate) input: Content,
    pub(crate) steps: Vec<RecordedStep>,
}

impl Recording {
    /// Reads a file of any [`Format`], and finds out which it is. A log must be in UTF-8.
    ///
    /// # Errors
    ///
    /// If the file is of no known format, is damaged, or holds no messages.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, ReadError> {
        logs::read(bytes).unwrap_or_else(|| Ok(Self::from(&Transcript::from_slice(bytes)?)))
    }

    /// The kind of file that it was read from.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The model that gave most of its replies, if it is a log that names one.
    pub fn model(&self) -> Option<&str> {
        let mut counts = BTreeMap::<&str, usize>::new();
        let logged = self.steps().filter(|step| step.logged.usage.is_some());
        for call in logged.filter_map(|step| step.reply.model_call()) {
            *counts.entry(&call.model).or_default() += 1;
        }
        counts.remove("");
        counts.into_iter().max_by_key(|&(_, count)| count).map(|(model, _)| model)
    }

    /// The reply of each model call, in order and with its reasoning.
    pub fn replies(&self) -> impl Iterator<Item = &Arc<AssistantMessage>> {
        self.steps().map(|step| &step.reply)
    }

    /// The sum of the usage that the log recorded, if it recorded any.
    pub fn usage(&self) -> Option<Usage> {
        self.steps().filter_map(|step| step.logged.usage).reduce(|sum, usage| sum + usage)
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
        let Some(usage) = self.steps().next().and_then(|step| step.logged.usage) else { return 0 };
        let opening = self.turns.iter().take_while(|turn| turn.steps.is_empty()).count() + 1;
        let said = self.turns[..opening].iter().map(|it| PromptItem::User(it.input.clone().into()));
        let prompt = Prompt::new(self.system.clone(), self.tools.clone(), said.collect());
        let counted = Policy::default().with_counter(O200k).count(&prompt);
        usize::try_from(usage.input_tokens).unwrap_or(usize::MAX).saturating_sub(counted)
    }

    /// The same messages as a conversation, with their usage and times. A call that has no result
    /// is closed as interrupted.
    ///
    /// # Errors
    ///
    /// If the conversation refuses a record, which the order of a recording rules out.
    pub fn to_conversation(&self) -> Result<Conversation, TraceError> {
        self.write(|step| AssistantMessage::clone(&step.reply))
    }

    /// The conversation as a replay sends and counts it.
    pub(crate) fn as_sent(&self) -> Result<Conversation, TraceError> {
        self.write(RecordedStep::sent_reply)
    }

    /// Writes it as a conversation, with the replies that `reply_of` makes of its steps.
    fn write(
        &self,
        reply_of: impl Fn(&RecordedStep) -> AssistantMessage,
    ) -> Result<Conversation, TraceError> {
        let mut conversation = self.empty_conversation();
        // Time must never go back, since a step older than its user message is shown before it.
        let mut now = self.steps().find_map(|step| step.logged.time).unwrap_or_else(Timestamp::now);
        let mut time_of = |step: Option<&RecordedStep>| {
            now = step.and_then(|step| step.logged.time).map_or(now, |time| time.max(now));
            now
        };
        for RecordedTurn { input, steps } in &self.turns {
            let asked = time_of(steps.first());
            conversation.push_user(UserMessage::new(input.clone()).with_create_ts(asked));
            if steps.is_empty() {
                continue;
            }
            let span = conversation.open_span(Span::new("agent"))?;
            for step in steps {
                let (time, mut results) = (time_of(Some(step)), step.results.clone());
                conversation
                    .span_mut(span)?
                    .count_model_call(step.logged.usage.unwrap_or_default());
                let record = conversation.append(span, reply_of(step), time)?;
                for call in record.calls() {
                    conversation.append(span, results.take(call), time)?;
                }
            }
        }
        conversation.close_turn();
        Ok(conversation)
    }

    /// A conversation that has only the system prompt.
    fn empty_conversation(&self) -> Conversation {
        let mut conversation = Conversation::new();
        if let Some(system) = &self.system {
            conversation.set_system(system);
        }
        conversation
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &RecordedStep> {
        self.turns.iter().flat_map(|turn| &turn.steps)
    }

    pub(crate) fn push_user(&mut self, input: Content) {
        self.turns.push(RecordedTurn { input, steps: Vec::new() });
    }

    pub(crate) fn push_step(&mut self, step: RecordedStep) {
        match self.turns.last_mut() {
            Some(turn) if turn.steps.last().is_none_or(|last| !last.reply.is_answer()) => {
                turn.steps.push(step);
            }
            _ => self.turns.push(RecordedTurn { input: Content::default(), steps: vec![step] }),
        }
    }
}

impl From<&Transcript> for Recording {
    fn from(transcript: &Transcript) -> Self {
        let (system, tools) = (transcript.system().cloned(), transcript.tools().to_vec());
        let mut recording = Self { system, tools, ..Self::default() };
        for item in transcript.items() {
            match item {
                PromptItem::Assistant(reply) => recording.push_step(RecordedStep {
                    reply: Arc::clone(reply),
                    results: Results::default(),
                    logged: Logged::default(),
                }),
                PromptItem::Result(result) => {
                    let turn = recording.turns.last_mut();
                    if let Some(step) = turn.and_then(|turn| turn.steps.last_mut()) {
                        step.results.0.push_back(Arc::clone(result));
                    }
                }
                _ => recording.push_user(item.as_user_content().cloned().unwrap_or_default()),
            }
        }
        recording
    }
}
