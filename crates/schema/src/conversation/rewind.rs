//! Taking turns back.

use std::sync::Arc;

use super::entry::keys_of;
use crate::{Conversation, Message, MsgId, TraceError, UserMessage};

impl Conversation {
    /// Goes back to just before a user message: removes it, its trace and every later message, and
    /// returns it. What the removed turns' tools did is not undone.
    ///
    /// A fold of the earlier turns alone stays, and with it the provider's cached prefix.
    ///
    /// # Errors
    ///
    /// If there is no such user message.
    pub fn rewind(&mut self, before: MsgId) -> Result<UserMessage, TraceError> {
        let message = self.user(before).ok_or(TraceError::UnknownMessage(before))?.clone();
        let removed = Arc::make_mut(&mut self.messages).split_off(before.get() as usize - 1);
        removed.iter().flat_map(keys_of).for_each(|key| self.mark(key));
        for user in removed.iter().filter_map(Message::as_user) {
            user.intermediate_trace.log().iter().for_each(|record| self.call_ids.release(record));
        }
        self.set_fold(self.fold.before(before));
        Ok(message)
    }

    /// Takes back the open turn's user message with its trace, as when a request is refused.
    pub fn retract(&mut self) -> Option<UserMessage> {
        self.rewind(self.messages.last()?.msg_id()).ok()
    }
}
