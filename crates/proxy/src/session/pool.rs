//! The sessions in memory.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldback_provider::wire::RawRequest;

use super::Session;
use crate::Policy;
use crate::credential::User;

/// Past either limit, the session that has waited longest is dropped. Its next request is then read
/// whole, which costs time and changes nothing.
const MAX_SESSIONS: usize = 2_048;
const MAX_BYTES: usize = 512 << 20;
/// What an item of a history takes in memory, besides its text.
const BYTES_PER_ITEM: usize = 1_024;

pub(crate) struct Pool {
    policy: Policy,
    /// The sessions that no request is using, the latest last.
    idle: Mutex<VecDeque<Session>>,
}

impl Pool {
    pub(crate) fn new(policy: Policy) -> Self {
        Self { policy, idle: Mutex::default() }
    }

    /// The session that has read the most of this history, or a new one. Returns it with the size
    /// of the items that are new to it.
    pub(crate) fn take(&self, user: User, request: &RawRequest<'_>) -> (Session, usize) {
        let (protocol, items) = (request.protocol(), request.items());
        let mut idle = self.idle();
        let candidates = idle.iter().enumerate().filter_map(|(index, session)| {
            let shared = session.identity.shared_with(items);
            let is_same =
                session.identity.is_of(user, protocol) && session.identity.leads_to(items, shared);
            is_same.then_some((shared, index))
        });
        let found =
            candidates.max().and_then(|(shared, index)| Some((idle.remove(index)?, shared)));
        drop(idle);
        let (mut session, shared) =
            found.unwrap_or_else(|| (Session::new(user, protocol, self.policy.clone()), 0));
        session.bytes = request.body().len() + items.len() * BYTES_PER_ITEM;
        (session, items[shared..].iter().map(|item| item.json().len()).sum())
    }

    pub(crate) fn put_back(&self, session: Session) {
        let mut idle = self.idle();
        idle.push_back(session);
        let mut bytes = 0;
        let fits = |session: &&Session| {
            bytes += session.bytes;
            bytes <= MAX_BYTES
        };
        let excess = idle.len() - idle.iter().rev().take(MAX_SESSIONS).take_while(fits).count();
        let dropped: Vec<_> = idle.drain(..excess).collect();
        // Freeing them takes a while, so others need not wait for it.
        drop(idle);
        drop(dropped);
    }

    fn idle(&self) -> MutexGuard<'_, VecDeque<Session>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
