use std::collections::BTreeSet;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{CallId, FoldState, Note, PendingReason, Record, RecordId, SpanId, Usage, is_default};

/// One run of one chain on a user message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub(crate) span_id: SpanId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parent_span_id: Option<SpanId>,
    chain_name: Arc<str>,
    pub(crate) state: ChainState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    call_id: Option<CallId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) uncaptured: bool,
    /// Whether it keeps its records even though a chain above it does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) captures_alone: bool,
    /// The nearest [separate](Self::separate) span at or above this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) separate_root: Option<SpanId>,
    /// The names of recall tools that, in this chain, were the application's own tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) replaced_tools: Vec<String>,
    /// How many spans of the trace had ended when this one began.
    pub(crate) began_after: u32,
    /// How many spans of the trace had ended when this one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ended_after: Option<u32>,
    think_times: u32,
    usage: Usage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) started: Vec<CallId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) pending: Vec<(CallId, PendingReason)>,
    /// Notes that wait for the open calls' results, since nothing may come between those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) queued: Vec<Note>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fold: Option<Arc<FoldState>>,
    #[serde(skip)]
    pub(crate) tally: Tally,
}

/// Running totals over a span's records, so that no prompt has to read them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    records: usize,
    characters: usize,
    pub(crate) first: Option<RecordId>,
    /// The number of its latest step, and the first number after those kept for that step's results.
    pub(crate) last_step: Option<(RecordId, RecordId)>,
    /// The records that have a [key](Record::key).
    pub(crate) keyed: BTreeSet<RecordId>,
}

impl Tally {
    pub(crate) fn add(&mut self, record: &Record) {
        self.records += 1;
        self.characters += record.characters();
        self.first.get_or_insert(record.number);
        if record.key().is_some() {
            self.keyed.insert(record.number);
        }
        if record.starts_step() {
            self.last_step = Some((record.number, record.number_after_step()));
        }
    }
}

impl Span {
    /// A top-level span. It gets its id when a conversation opens it.
    pub fn new(chain_name: impl AsRef<str>) -> Self {
        Self {
            span_id: SpanId::new(0),
            parent_span_id: None,
            chain_name: chain_name.as_ref().into(),
            state: ChainState::Thinking,
            call_id: None,
            uncaptured: false,
            captures_alone: false,
            separate_root: None,
            replaced_tools: Vec::new(),
            began_after: 0,
            ended_after: None,
            think_times: 0,
            usage: Usage::default(),
            started: Vec::new(),
            pending: Vec::new(),
            queued: Vec::new(),
            fold: None,
            tally: Tally::default(),
        }
    }

    /// Gives it an exporter's id in place of our own.
    #[must_use]
    pub fn with_id(mut self, span_id: SpanId) -> Self {
        self.span_id = span_id;
        self
    }

    /// Makes it a sub-chain of `parent`, run by the parent's call `call_id` if it is run as a tool.
    #[must_use]
    pub fn with_parent(mut self, parent: SpanId, call_id: Option<CallId>) -> Self {
        self.parent_span_id = Some(parent);
        self.call_id = call_id;
        self
    }

    /// Sets whether its records stay in the trace once it ends, whatever its parent does.
    ///
    /// By default they stay, unless the parent ends without capturing its own.
    #[must_use]
    pub fn with_capture(mut self, capture: bool) -> Self {
        (self.uncaptured, self.captures_alone) = (!capture, capture);
        self
    }

    /// Makes a sub-chain separate. It and the chains below it are shown nothing of the conversation but
    /// their own records, and no other chain is shown those. The recall tools still reach everything.
    #[must_use]
    pub fn separate(mut self) -> Self {
        // Opening the span puts its final id here.
        self.separate_root = Some(self.span_id);
        self
    }

    /// Whether it is [separate](Self::separate), or runs below a span that is.
    pub fn is_separate(&self) -> bool {
        self.separate_root.is_some()
    }

    /// Its id.
    pub fn span_id(&self) -> SpanId {
        self.span_id
    }

    /// The chain that ran it, unless it is top-level.
    pub fn parent_span_id(&self) -> Option<SpanId> {
        self.parent_span_id
    }

    /// The parent's call that ran it.
    pub fn call_id(&self) -> Option<&CallId> {
        self.call_id.as_ref()
    }

    /// The name of its chain.
    pub fn chain_name(&self) -> &str {
        &self.chain_name
    }

    /// What its chain is doing, or how it ended.
    pub fn state(&self) -> ChainState {
        self.state
    }

    /// Whether it has ended with its records captured, which makes them part of the trace.
    pub fn is_published(&self) -> bool {
        self.state.is_final() && !self.uncaptured
    }

    /// Whether its chain is shown the records of `other` through the trace: only if they were
    /// published before it began. So a chain never sees its own sub-chains' steps, and its prompt
    /// does not shift when a chain beside it ends. Nothing is seen into or out of a
    /// [separate](Self::separate) span.
    pub fn sees(&self, other: &Self) -> bool {
        other.is_published()
            && other.ended_after.is_some_and(|order| order < self.began_after)
            && other.separate_root == self.separate_root
    }

    /// How many records it has.
    pub fn record_count(&self) -> usize {
        self.tally.records
    }

    /// The sum of its records' [`characters`](Record::characters).
    pub fn characters(&self) -> usize {
        self.tally.characters
    }

    /// How many times its chain has called the model.
    pub fn think_times(&self) -> u32 {
        self.think_times
    }

    /// The tokens of those calls, without its sub-chains'.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Counts one call to the model, whether or not its reply is kept.
    pub fn count_model_call(&mut self, usage: Usage) {
        self.think_times = self.think_times.saturating_add(1);
        self.usage += usage;
    }

    /// Counts the tokens of a call that is no step of this chain, such as one for a fold's summary.
    pub fn add_usage(&mut self, usage: Usage) {
        self.usage += usage;
    }

    /// Notes that in this chain `name` is a tool of the application's, and not Foldback's recall tool.
    /// [Erasure](crate::Conversation::erase) then does not take its calls and results for copies.
    pub fn replace_recall_tool(&mut self, name: &str) {
        if !self.replaced_tools.iter().any(|known| known == name) {
            self.replaced_tools.push(name.to_owned());
        }
    }

    /// Notes that the tool of an open call is about to start.
    pub fn start_call(&mut self, call_id: &CallId) {
        self.pending.retain(|(id, _)| id != call_id);
        if !self.has_started(call_id) {
            self.started.push(call_id.clone());
        }
    }

    /// Makes an open call ready to run: it has not started, and waits for nothing.
    pub fn reset_call(&mut self, call_id: &CallId) {
        self.pending.retain(|(id, _)| id != call_id);
        self.started.retain(|id| id != call_id);
    }

    /// Whether the tool of an open call may have started.
    pub fn has_started(&self, call_id: &CallId) -> bool {
        self.started.contains(call_id)
    }

    /// Notes that an open call waits for someone outside the run.
    pub fn hold_call(&mut self, call_id: &CallId, reason: PendingReason) {
        self.pending.retain(|(id, _)| id != call_id);
        self.pending.push((call_id.clone(), reason));
    }

    /// What an open call waits for, if anything.
    pub fn pending_reason(&self, call_id: &CallId) -> Option<PendingReason> {
        self.pending.iter().find(|(id, _)| id == call_id).map(|&(_, reason)| reason)
    }

    /// The notes that wait for the open calls' results, since nothing may come between those. They are
    /// [recorded](crate::Conversation::record_queued) after the step, or when the span ends.
    pub fn queued_notes_mut(&mut self) -> &mut Vec<Note> {
        &mut self.queued
    }

    /// Updates the call ids that it holds, after those calls were given new ones.
    pub(crate) fn rename_calls(&mut self, renamed: &HashMap<CallId, CallId>) {
        let pending = self.pending.iter_mut().map(|(id, _)| id);
        for id in self.call_id.iter_mut().chain(&mut self.started).chain(pending) {
            if let Some(new) = renamed.get(id) {
                id.clone_from(new);
            }
        }
    }
}

/// What a chain is doing, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChainState {
    /// Waiting for the model.
    Thinking,
    /// Running tools.
    Doing,
    /// Waiting to be resumed.
    Suspended,
    /// Ended with an answer.
    Succeeded,
    /// Ended by an error or a limit.
    Failed,
    /// Ended by cancellation, or because its future was dropped.
    Aborted,
}

impl ChainState {
    /// Whether the chain has ended.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Aborted)
    }
}

impl fmt::Display for ChainState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Thinking => "thinking",
            Self::Doing => "doing",
            Self::Suspended => "suspended",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Aborted => "aborted",
        })
    }
}
