//! Names a conversation for the ledger and for its recording.

use foldback_store::robot::ConversationId;
use sha2::{Digest as _, Sha256};

use super::Session;
use super::identity::Digest;
use crate::credential::User;
use crate::ledger::fingerprint;

impl Session {
    /// A hash of what `user` said before the first reply. It is the same in every request of the
    /// conversation, whichever process reads it.
    pub(crate) fn opening(&self, user: User) -> Digest {
        let mut hash = Sha256::new_with_prefix(user.0);
        for point in self.identity.points().iter().take_while(|point| !point.is_reply) {
            hash.update(point.own.to_le_bytes());
        }
        hash.finalize().into()
    }

    pub(super) fn recording(&self) -> ConversationId {
        ConversationId::new(fingerprint(&self.user.0), fingerprint(&self.opening(self.user)))
    }
}
