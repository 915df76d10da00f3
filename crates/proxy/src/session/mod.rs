//! What the proxy remembers of a conversation between its requests.
//!
//! A request holds its whole history, so a conversation needs no name: it is known by what its
//! history says. A [`Session`] is only a cache. All that decides what is sent comes from the request
//! and from the store, so any process can serve any request.

mod identity;
mod pool;
mod records;
mod rounds;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use foldback_provider::wire::{RawItem, RawRequest};
use foldback_provider::{Protocol, RequestFolder, RequestState};
use foldback_store::StoreError;

use crate::Policy;
use crate::credential::User;
use identity::{Digest, Identity};
pub(crate) use pool::Pool;
use records::Record;
pub(crate) use records::Records;
use rounds::Rounds;

/// Items to send in place of some of the client's.
pub(crate) type Replacement = (Range<usize>, Arc<[RawItem<'static>]>);

pub(crate) struct Session {
    pub(crate) folder: RequestFolder,
    identity: Identity,
    /// About how much memory it takes.
    bytes: usize,
    /// How many of the history's points the store has been asked about, and since when.
    loaded: (usize, Instant),
    /// The hidden rounds behind the replies that had any, by each reply's whole digest.
    rounds: HashMap<Digest, Rounds>,
    /// The fold state for the end of the history, and the key of the point that it was made at.
    state: Option<(Digest, RequestState)>,
    /// A record that the store failed to take, so that the next request can still have it.
    unsaved: Option<(Digest, Record)>,
}

impl Session {
    fn new(user: User, protocol: Protocol, policy: Policy) -> Self {
        Self {
            folder: RequestFolder::new(protocol, policy),
            identity: Identity::new(user, protocol),
            bytes: 0,
            loaded: (0, Instant::now()),
            rounds: HashMap::new(),
            state: None,
            unsaved: None,
        }
    }

    /// Reads what is new in the client's history.
    pub(crate) fn read(&mut self, request: &RawRequest<'_>) {
        let unchanged = self.identity.update(request);
        self.loaded.0 = self.loaded.0.min(unchanged);
        let points = self.identity.points();
        if self.state.as_ref().is_some_and(|(key, _)| !points.iter().rev().any(|it| it.key == *key))
        {
            // The history was rewound or edited, so an earlier state applies.
            (self.state, self.loaded.0) = (None, 0);
        }
    }

    /// Fetches what is stored for the history that was just [read](Self::read), and gives the folder
    /// its latest state. After an error, it goes on with what it has.
    pub(crate) async fn load(&mut self, records: &Records) -> Result<(), StoreError> {
        if records.need_renewal(self.loaded.1) {
            self.loaded = (0, Instant::now());
        }
        let points = &self.identity.points()[self.loaded.0..];
        let keys: Vec<_> = points.iter().map(|point| point.key).collect();
        let (mut found, outcome) = match records.get(&keys).await {
            Ok(found) => (found, Ok(())),
            Err(error) => (HashMap::new(), Err(error)),
        };
        found.extend(self.unsaved.take());

        let mut has_state = false;
        for point in points.iter().rev() {
            let record = found.remove(&point.key).unwrap_or_default();
            if let Some(state) = (!has_state).then(|| record.state()).flatten() {
                self.state = Some((point.key, state));
            }
            has_state |= self.state.as_ref().is_some_and(|(key, _)| *key == point.key);
            if !record.rounds.is_empty() {
                self.rounds.insert(point.whole, Rounds::new(record.rounds));
            }
        }
        if outcome.is_ok() {
            self.loaded.0 = self.identity.points().len();
        }
        self.folder.set_state(self.state.as_ref().map(|it| it.1.clone()).unwrap_or_default());
        outcome
    }

    /// What to send in place of each of the client's replies that had hidden rounds, in order.
    pub(crate) fn replacements(&mut self, request: &RawRequest<'_>) -> Vec<Replacement> {
        let points = self.identity.points().iter().filter(|point| point.is_reply);
        let replace = |point: &identity::Point| {
            Some(self.rounds.get_mut(&point.whole)?.in_place_of(point.items.clone(), request))
        };
        points.filter_map(replace).collect()
    }

    /// Stores the folder's state as that of the client's request, if it has changed.
    pub(crate) async fn save_state(&mut self, records: &Records) -> Result<(), StoreError> {
        let Some((last, state)) = self.identity.points().last().zip(self.changed_state()) else {
            return Ok(());
        };
        let rounds = self.rounds.get(&last.whole).map(Rounds::to_vec).unwrap_or_default();
        let (key, record) = (last.key, Record::new(rounds, Some(state)));
        self.state = Some((key, state.clone()));
        records.put(&key, &record).await
    }

    /// Stores the `items` that the provider saw in place of the `reply` that the client gets. A
    /// state that those rounds led to goes with them, so a client that retries starts afresh.
    pub(crate) async fn save_rounds(
        &mut self,
        records: &Records,
        reply: &[RawItem<'_>],
        items: Vec<String>,
    ) -> Result<(), StoreError> {
        let (key, record) =
            (self.identity.key_of_next(reply), Record::new(items, self.changed_state()));
        records.put(&key, &record).await.inspect_err(|_| self.unsaved = Some((key, record)))
    }

    fn changed_state(&self) -> Option<&RequestState> {
        Some(self.folder.state()).filter(|&now| match &self.state {
            Some((_, saved)) => now != saved,
            None => *now != RequestState::default(),
        })
    }
}
