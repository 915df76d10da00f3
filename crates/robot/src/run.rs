//! One run, from the claim on its conversation to the release.

use std::sync::Arc;

use foldback_chain::{Outcome, RunOptions, Turn, TurnBuilder};
use foldback_schema::{ChainState, Conversation, PendingCall, RunStatus};

use crate::conversations::Writer;
use crate::repeat::{self, Earlier};
use crate::{ConversationId, Request, Robot, RobotError};

/// A conversation that a robot has claimed for a run.
pub(crate) struct Held<'a> {
    robot: &'a Robot,
    id: ConversationId,
    writer: Arc<Writer>,
}

/// A run's outcome, and the conversation as it was last stored.
type Ran = Result<(Outcome, Conversation), RobotError>;

impl<'a> Held<'a> {
    pub(crate) fn new(
        robot: &'a Robot,
        id: ConversationId,
        writer: impl Into<Arc<Writer>>,
    ) -> Self {
        Self { robot, id, writer: writer.into() }
    }

    pub(crate) async fn run(
        self,
        conversation: Conversation,
        request: Request,
        options: RunOptions,
    ) -> Result<Outcome, RobotError> {
        let ran = match request.key.as_deref().and_then(|key| repeat::earlier(&conversation, key)) {
            Some(Earlier::Settled(result)) => result.map(|outcome| (outcome, conversation)),
            Some(Earlier::Unfinished) => self.go_on(conversation, options).await,
            None => self.begin(conversation, request, options).await,
        };
        self.release(ran).await
    }

    pub(crate) async fn resume(
        self,
        conversation: Conversation,
        options: RunOptions,
    ) -> Result<Outcome, RobotError> {
        let ran = self.go_on(conversation, options).await;
        self.release(ran).await
    }

    async fn begin(
        &self,
        mut conversation: Conversation,
        request: Request,
        options: RunOptions,
    ) -> Ran {
        let pending = waiting_calls(&conversation);
        if !pending.is_empty() {
            return Err(RobotError::Waiting { id: self.id.clone(), pending });
        }
        self.writer.deliver(&mut conversation).await?;
        let Request { mut message, dated, key, system, metadata } = request;
        if let Some(system) = system {
            conversation.set_system(system);
        }
        for (key, value) in metadata {
            conversation.set_metadata(key, value);
        }
        if !dated {
            message = message.with_create_ts(self.robot.conversations().clock.now());
        }
        let mut turn = self.turn(conversation);
        if let Some(key) = key {
            turn = turn.request_key(key);
        }
        self.drive(turn.start(message), options).await
    }

    async fn go_on(&self, conversation: Conversation, options: RunOptions) -> Ran {
        if conversation.messages().is_empty() {
            return Err(RobotError::NotFound(self.id.clone()));
        }
        let answered = || RobotError::NothingToResume(self.id.clone());
        let turn = self.turn(conversation).resume().map_err(|_| answered())?;
        let last = turn
            .trace()
            .spans()
            .iter()
            .rfind(|span| span.parent_span_id().is_none())
            .map(|span| span.state());
        if last != Some(ChainState::Succeeded) {
            return self.drive(turn, options).await;
        }
        // The process died between the chain's answer and the end of the turn.
        let mut closed = turn.conversation();
        closed.close_turn();
        close(&turn, Outcome::stored(&closed, turn.msg_id()).ok_or_else(answered)?).await
    }

    fn turn(&self, conversation: Conversation) -> TurnBuilder {
        let mut turn = Turn::builder(conversation);
        if self.robot.recalls_across_conversations {
            turn = turn.archive(self.robot.conversations().archive(&self.id));
        }
        turn.journal(Arc::clone(&self.writer))
            .clock(Arc::clone(&self.robot.conversations().clock))
            .conversation_name(self.id.to_string())
    }

    async fn drive(&self, turn: Turn, options: RunOptions) -> Ran {
        let outcome = self.robot.chain.run_with(&turn, options).await?;
        if outcome.is_suspended() {
            Ok((outcome, turn.conversation()))
        } else {
            close(&turn, outcome).await
        }
    }

    async fn release(self, ran: Ran) -> Result<Outcome, RobotError> {
        let (result, stored) = match ran {
            Ok((outcome, stored)) => (Ok(outcome), Some(stored)),
            Err(error) => (Err(error), None),
        };
        self.robot.conversations().close(&self.id, &self.writer, stored).await;
        result
    }
}

async fn close(turn: &Turn, outcome: Outcome) -> Ran {
    match turn.close().await {
        Ok(conversation) => Ok((outcome, conversation)),
        Err(error) => Err(RobotError::unclosed(outcome, &error)),
    }
}

/// The calls that a new turn would leave undecided.
fn waiting_calls(conversation: &Conversation) -> Vec<PendingCall> {
    let input = conversation.current();
    let suspended =
        input.filter(|input| input.run().is_some_and(|run| run.status() == RunStatus::Suspended));
    suspended.map(|input| input.intermediate_trace().pending_calls()).unwrap_or_default()
}
