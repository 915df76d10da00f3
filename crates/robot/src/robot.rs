use foldback_chain::llm::Llm;
use foldback_chain::{Chain, Outcome, RunOptions};
use foldback_schema::{Note, NoteKind, UserMessage};

use crate::repeat::{self, Claimed};
use crate::run::Held;
use crate::{ConversationId, Conversations, Request, RobotBuilder, RobotError, RunHandle};

/// Runs turns on named conversations, and stores each step as it happens. Clones share.
///
/// A conversation has one run at a time, and a second is refused; different conversations run at
/// once. No claim is held between calls, so any robot on the same store can take the next.
#[derive(Clone, Debug)]
pub struct Robot {
    pub(crate) chain: Chain,
    conversations: Conversations,
    pub(crate) recalls_across_conversations: bool,
}

impl Robot {
    /// Starts to set up a robot on this model.
    pub fn builder(llm: impl Llm + 'static) -> RobotBuilder {
        RobotBuilder::new(Chain::builder(llm))
    }

    /// A robot that runs `chain` on `conversations`.
    pub fn new(chain: Chain, conversations: Conversations) -> Self {
        Self { chain, conversations, recalls_across_conversations: false }
    }

    /// Sets whether the model's `search_trace` and `read_trace` also reach the other conversations of a
    /// run's namespace. They do not by default.
    ///
    /// Turn it on only where each namespace is one person's, or one team's that shares everything:
    /// whoever talks to the robot can then have it read any conversation there.
    #[must_use]
    pub fn with_recall_across_conversations(self, is_on: bool) -> Self {
        Self { recalls_across_conversations: is_on, ..self }
    }

    /// Its conversations, to read, list, erase and delete.
    pub fn conversations(&self) -> &Conversations {
        &self.conversations
    }

    /// [`run_with`](Self::run_with) no options.
    ///
    /// # Errors
    ///
    /// As for [`run_with`](Self::run_with).
    pub async fn run(
        &self,
        id: impl Into<ConversationId>,
        request: impl Into<Request>,
    ) -> Result<Outcome, RobotError> {
        self.run_with(id, request, RunOptions::new()).await
    }

    /// Runs one turn, creating the conversation if need be. An earlier run that did not end is
    /// aborted, and its steps are kept.
    ///
    /// Dropping this future is like a crash: the run can be [resumed](Self::resume).
    ///
    /// # Errors
    ///
    /// If another run holds the conversation, its last run waits for a decision, the store fails,
    /// or this run ends with neither an answer nor a suspension.
    pub async fn run_with(
        &self,
        id: impl Into<ConversationId>,
        request: impl Into<Request>,
        options: RunOptions,
    ) -> Result<Outcome, RobotError> {
        let (id, request) = (id.into(), request.into());
        let key = request.key.as_deref();
        match repeat::claim(&self.conversations, &id, key, options.cancellation()).await? {
            Claimed::Open(writer, conversation) => {
                Held::new(self, id, writer).run(conversation, request, options).await
            }
            Claimed::Answered(outcome) => Ok(outcome),
        }
    }

    /// Continues a conversation's last run: one that is suspended, with the decisions in `options`,
    /// or one that failed, was cancelled or lost its process.
    ///
    /// A call that has a result is never run again. One that had started gets "interrupted, effects
    /// unknown", unless its tool is idempotent.
    ///
    /// # Errors
    ///
    /// If the last turn has its answer, or as for [`run_with`](Self::run_with).
    pub async fn resume(
        &self,
        id: impl Into<ConversationId>,
        options: RunOptions,
    ) -> Result<Outcome, RobotError> {
        let id = id.into();
        let (writer, conversation) = self.conversations.open(&id).await?;
        Held::new(self, id, writer).resume(conversation, options).await
    }

    /// [`run_with`](Self::run_with) on a task of its own, which outlives its handle and its listeners.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn spawn(
        &self,
        id: impl Into<ConversationId>,
        request: impl Into<Request>,
        options: RunOptions,
    ) -> RunHandle {
        let (robot, id, request) = (self.clone(), id.into(), request.into());
        RunHandle::spawn(
            options,
            |options| async move { robot.run_with(id, request, options).await },
        )
    }

    /// [`resume`](Self::resume) on a task of its own, which outlives its handle and its listeners.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn spawn_resume(&self, id: impl Into<ConversationId>, options: RunOptions) -> RunHandle {
        let (robot, id) = (self.clone(), id.into());
        RunHandle::spawn(options, |options| async move { robot.resume(id, options).await })
    }

    /// Adds a message without starting a run. A chain that is running, in any process, reads it
    /// before its next call to the model. Otherwise it waits in the conversation for the next.
    ///
    /// It passes the input hooks of the robot and of `options` before it is stored.
    ///
    /// # Errors
    ///
    /// If a hook refuses it, or the store fails.
    pub async fn steer(
        &self,
        id: impl Into<ConversationId>,
        message: impl Into<UserMessage>,
        options: &RunOptions,
    ) -> Result<(), RobotError> {
        let (id, message) = (id.into(), message.into());
        let content = self.chain.check_input((**message.content()).clone(), options).await?;
        let note = Note::new(NoteKind::Steering, content).with_pinned(message.is_pinned());
        Ok(self.conversations.post(&id, &note).await?)
    }
}
