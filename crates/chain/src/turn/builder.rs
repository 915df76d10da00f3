use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use foldback_llm::Archive;
use foldback_schema::{
    Conversation, Message, MsgId, Run, RunId, RunStatus, TraceError, UserMessage,
};

use super::{Shared, State};
use crate::{Clock, Hooks, Journal, SystemClock, Turn};

/// Sets up a [`Turn`].
#[must_use]
pub struct TurnBuilder {
    conversation: Conversation,
    journal: Option<Box<dyn Journal>>,
    archive: Option<Arc<dyn Archive>>,
    clock: Box<dyn Clock>,
    name: Option<String>,
    request_key: Option<String>,
}

impl TurnBuilder {
    pub(super) fn new(conversation: Conversation) -> Self {
        Self {
            conversation,
            journal: None,
            archive: None,
            clock: Box::new(SystemClock),
            name: None,
            request_key: None,
        }
    }

    /// Writes each change to the conversation to this journal, which has all that came before.
    pub fn journal(mut self, journal: impl Journal + 'static) -> Self {
        self.conversation.track_changes();
        self.journal = Some(Box::new(journal));
        self
    }

    /// Lets `search_trace` and `read_trace` reach these other conversations, in every chain of the turn.
    /// The two tools are then offered under any policy.
    pub fn archive(mut self, archive: impl Archive + 'static) -> Self {
        self.archive = Some(Arc::new(archive));
        self
    }

    /// Takes records' times from this clock.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.clock = Box::new(clock);
        self
    }

    /// Names the conversation in telemetry.
    pub fn conversation_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Stores the caller's key for the request with a new run.
    pub fn request_key(mut self, key: impl Into<String>) -> Self {
        self.request_key = Some(key.into());
        self
    }

    /// Begins a turn on a new input, after closing any that is still open.
    ///
    /// Chains can run on an input that is not the user's, but it has no trace to capture their steps.
    pub fn start(mut self, input: impl Into<Message>) -> Turn {
        let input = input.into();
        let stand_in = input.as_user().is_none();
        let mut msg_id = self.conversation.push(input);
        if stand_in {
            msg_id = self.conversation.push(UserMessage::new("").with_create_ts(self.clock.now()));
        }
        let run = self.new_run();
        self.finish(msg_id, run, stand_in, true)
    }

    /// Takes up the conversation's last turn, which has no answer yet.
    ///
    /// # Errors
    ///
    /// If the conversation does not end with a user message.
    pub fn resume(mut self) -> Result<Turn, TraceError> {
        let input = self
            .conversation
            .messages()
            .last()
            .and_then(Message::as_user)
            .ok_or(TraceError::NoOpenTurn)?;
        let (msg_id, run) = (input.msg_id(), input.run().cloned());
        let run = run.unwrap_or_else(|| self.new_run());
        Ok(self.finish(msg_id, run, false, false))
    }

    fn new_run(&mut self) -> Run {
        Run::new(RunId::from(uuid::Uuid::new_v4().simple().to_string()), self.request_key.take())
    }

    fn finish(self, msg_id: MsgId, mut run: Run, stand_in: bool, new: bool) -> Turn {
        let Self { mut conversation, journal, archive, clock, name, .. } = self;
        let run_id = run.id().clone();
        if let Some(mut input) = conversation.user_mut(msg_id) {
            run.set_status(RunStatus::Running, None);
            input.set_run(run);
        }
        let state = State {
            conversation,
            steering: VecDeque::new(),
            hooks: Hooks::new(),
            new,
            unchecked: false,
            closed: false,
        };
        let (writing, running) = Default::default();
        let state = Mutex::new(state);
        Turn(Arc::new(Shared {
            state,
            msg_id,
            run_id,
            stand_in,
            name,
            journal,
            archive,
            clock,
            writing,
            running,
        }))
    }
}

impl fmt::Debug for TurnBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TurnBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
