//! Copying a conversation, and taking its turns back.

use foldback_schema::{Conversation, MsgId, Run, UserMessage};

use crate::{ConversationId, Conversations, RobotError};

impl Conversations {
    /// Copies a conversation under a new name: all of it, or what came `before` a user message.
    /// The original is only read, so it may be running.
    ///
    /// The fork's runs get new ids and no request keys. So a request that is sent to both runs in
    /// both, and no call in the fork has the `call_key` of one in the original.
    ///
    /// A run that is under way or suspended is aborted in the fork, where its open calls get error
    /// results. So a call that waits for approval or for a result belongs to the original alone.
    ///
    /// # Errors
    ///
    /// If there is no such conversation or user message, the new name is taken, or the store fails.
    pub async fn fork(
        &self,
        id: impl Into<ConversationId>,
        new_id: impl Into<ConversationId>,
        before: Option<MsgId>,
    ) -> Result<(), RobotError> {
        let mut fork = self.load(id).await?;
        if let Some(before) = before {
            fork.rewind(before)?;
        }
        fork.close_turn();
        renew_runs(&mut fork);
        self.import(new_id, &fork).await
    }

    /// Goes back to just before a user message, as [`Conversation::rewind`] describes, and returns
    /// that message. The removed turns are gone for good, and their request keys are free again. To
    /// keep them, [`fork`](Self::fork) instead.
    ///
    /// # Errors
    ///
    /// If there is no such conversation or user message, or the store fails.
    pub async fn rewind(
        &self,
        id: impl Into<ConversationId>,
        before: MsgId,
    ) -> Result<UserMessage, RobotError> {
        self.update(id, |conversation| Ok(conversation.rewind(before)?)).await
    }

    /// [Rewinds](Self::rewind) to before the latest user message, and returns that message. Returns
    /// `None` if there is none, or no such conversation.
    ///
    /// # Errors
    ///
    /// If a run holds the conversation, or the store fails.
    pub async fn undo(
        &self,
        id: impl Into<ConversationId>,
    ) -> Result<Option<UserMessage>, RobotError> {
        let undo = |conversation: &mut Conversation| {
            let latest = conversation.current().map(UserMessage::msg_id);
            Ok(latest.map(|latest| conversation.rewind(latest)).transpose()?)
        };
        match self.update(id, undo).await {
            Err(RobotError::NotFound(_)) => Ok(None),
            undone => undone,
        }
    }
}

/// Gives each run a new id and no request key. Call keys are made from the run's id.
fn renew_runs(conversation: &mut Conversation) {
    let users: Vec<_> = conversation.users().map(UserMessage::msg_id).collect();
    for msg_id in users {
        if let Some(mut user) = conversation.user_mut(msg_id)
            && let Some(old) = user.run()
        {
            let mut run = Run::new(uuid::Uuid::new_v4().simple().to_string(), None);
            run.set_status(old.status(), old.error().map(str::to_owned));
            user.set_run(run);
        }
    }
}
