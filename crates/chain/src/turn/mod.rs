mod builder;
mod commit;

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use foldback_llm::Archive;
use foldback_schema::{
    Answer, Conversation, IntermediateTrace, Message, MsgId, Note, NoteKind, RunId, RunStatus,
    Timestamp, TraceError, UserMessage,
};

pub use builder::TurnBuilder;

use crate::{Clock, Hooks, Journal, JournalError, SystemClock, lock};

/// A conversation while one input is being answered.
///
/// Clones are handles on the same turn. Keep one to steer the chain that runs on it, or to reach its
/// trace after the run, however that ended.
#[derive(Clone)]
pub struct Turn(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    state: Mutex<State>,
    msg_id: MsgId,
    run_id: RunId,
    /// Whether the input is not the user's. An empty user message then holds the steps until the
    /// turn closes.
    pub(crate) stand_in: bool,
    pub(crate) name: Option<String>,
    pub(crate) journal: Option<Box<dyn Journal>>,
    pub(crate) archive: Option<Arc<dyn Archive>>,
    clock: Box<dyn Clock>,
    /// Held through a write to the journal, so that writes arrive in order.
    writing: tokio::sync::Mutex<()>,
    /// Held while a chain runs, so that a second one is refused.
    pub(crate) running: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
pub(crate) struct State {
    pub(crate) conversation: Conversation,
    pub(crate) steering: VecDeque<Note>,
    /// The latest run's hooks. Closing the turn passes any unread steering through them.
    pub(crate) hooks: Hooks,
    /// Whether neither a model nor the journal has seen the input, so that it can still be taken back.
    pub(crate) new: bool,
    /// Whether the input hooks have started on the input and not yet passed it.
    pub(crate) unchecked: bool,
    closed: bool,
}

impl Turn {
    /// Begins a turn on `input`, in memory alone.
    pub fn new(conversation: Conversation, input: impl Into<Message>) -> Self {
        Self::builder(conversation).start(input)
    }

    /// Starts to set up a turn that has a journal, or that takes up an earlier one.
    pub fn builder(conversation: Conversation) -> TurnBuilder {
        TurnBuilder::new(conversation)
    }

    /// The input's id.
    pub fn msg_id(&self) -> MsgId {
        self.0.msg_id
    }

    /// The run's id.
    pub fn run_id(&self) -> &RunId {
        &self.0.run_id
    }

    /// A snapshot of the conversation.
    pub fn conversation(&self) -> Conversation {
        self.state().conversation.clone()
    }

    /// A snapshot of the input's trace.
    pub fn trace(&self) -> IntermediateTrace {
        self.with_trace(IntermediateTrace::clone)
    }

    /// Adds a message for the running chain to read before its next call to the model. If no chain
    /// gets to it, it joins the conversation when the turn closes.
    ///
    /// # Errors
    ///
    /// If the turn is closed.
    pub fn steer(&self, message: impl Into<UserMessage>) -> Result<(), TraceError> {
        let message = message.into();
        let note = Note::new(NoteKind::Steering, (**message.content()).clone())
            .with_pinned(message.is_pinned());
        self.open_state()?.steering.push_back(note);
        Ok(())
    }

    /// Ends the turn: aborts any chain that has not ended, promotes the last answer to the
    /// conversation's next message, and returns the conversation. Later writes are refused.
    ///
    /// # Errors
    ///
    /// If the journal fails. The turn is closed in memory even so, and this can be called again.
    pub async fn close(&self) -> Result<Conversation, JournalError> {
        let (steering, hooks) = self.close_in_memory();
        for note in steering {
            if let Ok(Ok(content)) = hooks.input(note.content().clone()).await {
                let message = UserMessage::new(content).with_create_ts(self.0.clock.now());
                self.state().conversation.push(if note.is_pinned() {
                    message.pinned()
                } else {
                    message
                });
            }
        }
        self.commit().await?;
        Ok(self.conversation())
    }

    fn close_in_memory(&self) -> (VecDeque<Note>, Hooks) {
        let mut state = self.state();
        if !std::mem::replace(&mut state.closed, true) {
            let conversation = &mut state.conversation;
            if self.0.stand_in {
                let mut scratch = conversation.clone();
                let answer = scratch.close_turn().and_then(|id| scratch.message(id)?.as_answer());
                conversation.retract();
                if let Some(answer) = answer {
                    conversation.push(Answer::new(answer.message().text()));
                }
            } else if state.unchecked {
                state.conversation.retract();
            } else {
                state.conversation.close_turn();
            }
        }
        (std::mem::take(&mut state.steering), state.hooks.clone())
    }

    /// Takes the input out of the conversation and closes the turn, if nothing has seen the input yet.
    pub(crate) fn retract(&self) {
        let mut state = self.state();
        if state.new && !std::mem::replace(&mut state.closed, true) {
            state.conversation.retract();
        }
    }

    /// An independent copy of the turn, with no journal.
    pub(crate) fn scratch_copy(&self) -> Self {
        Self(Arc::new(Shared {
            state: Mutex::new(self.state().clone()),
            msg_id: self.0.msg_id,
            run_id: self.0.run_id.clone(),
            stand_in: self.0.stand_in,
            name: None,
            journal: None,
            archive: self.0.archive.clone(),
            clock: Box::new(SystemClock),
            writing: tokio::sync::Mutex::default(),
            running: tokio::sync::Mutex::default(),
        }))
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }

    pub(crate) fn open_state(&self) -> Result<MutexGuard<'_, State>, TraceError> {
        let state = self.state();
        if state.closed { Err(TraceError::NoOpenTurn) } else { Ok(state) }
    }

    /// Changes the conversation. `write` is given the time, which is never before the input's.
    pub(crate) fn write<T>(
        &self,
        write: impl FnOnce(&mut Conversation, Timestamp) -> Result<T, TraceError>,
    ) -> Result<T, TraceError> {
        let now = self.0.clock.now();
        let conversation = &mut self.open_state()?.conversation;
        let asked =
            conversation.user(self.0.msg_id).map(UserMessage::create_ts).unwrap_or_default();
        write(conversation, now.max(asked))
    }

    pub(crate) fn with_trace<T>(&self, read: impl FnOnce(&IntermediateTrace) -> T) -> T {
        match self.state().conversation.user(self.0.msg_id) {
            Some(input) => read(input.intermediate_trace()),
            None => read(&IntermediateTrace::default()),
        }
    }

    pub(crate) fn set_status(&self, status: RunStatus, error: Option<String>) {
        if let Ok(mut state) = self.open_state()
            && let Some(mut input) = state.conversation.user_mut(self.0.msg_id)
            && let Some(mut run) = input.run().cloned()
        {
            run.set_status(status, error);
            input.set_run(run);
        }
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn")
            .field("msg_id", &self.0.msg_id)
            .field("run_id", &self.0.run_id)
            .finish_non_exhaustive()
    }
}
