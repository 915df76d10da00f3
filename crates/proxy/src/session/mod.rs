//! What the proxy remembers of a conversation between its requests.
//!
//! A request holds its whole history, so a conversation needs no name: it is known by what its
//! history says. A [`Session`] is only a cache. All that decides what is sent comes from the request
//! and from the store, so any process can serve any request.

mod continuation;
mod forecast;
mod identity;
mod opening;
mod pool;
mod quotes;
mod records;
mod rounds;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldback_provider::schema::Timestamp;
use foldback_provider::wire::{RawItem, RawRequest};
use foldback_provider::{Protocol, RequestFolder, RequestState};
use foldback_store::StoreError;

use crate::Policy;
use crate::credential::User;
use crate::record::{Secrets, Trail};
pub(crate) use continuation::Continuation;
pub(crate) use identity::keys_of_reply;
use identity::{Digest, Identity, Point, replies};
pub(crate) use pool::Pool;
use records::{Earlier, Record};
pub(crate) use records::{Records, patiently};
use rounds::{Rounds, Stored};

/// The time of a request is stored no more often than this, so that most requests write nothing.
const TIME_STORED_EVERY: Duration = Duration::from_secs(60);
/// A pause makes no difference to a history with fewer replies than this.
const FEWEST_REPLIES_TO_TIME: usize = 2;

/// Items to send in place of some of the client's.
pub(crate) type Replacement = (Range<usize>, Arc<[RawItem<'static>]>);

pub(crate) struct Session {
    pub(crate) folder: RequestFolder,
    pub(crate) trail: Trail,
    user: User,
    identity: Identity,
    /// About how much memory it takes.
    bytes: usize,
    /// How many of the history's points the store has been asked about, and since when.
    loaded: usize,
    loaded_at: Instant,
    /// The hidden rounds behind the replies that had any, by the index of each reply's point.
    rounds: BTreeMap<usize, Rounds>,
    /// The fold state for the end of the history, and the index of the point that it is stored at.
    state: Option<(usize, RequestState)>,
    /// The latest time that is stored for this history.
    sent_at: Option<Timestamp>,
    /// The record of the latest reply with its keys, in case the store does not have it for the next
    /// request: it may fail, and it refuses what quotes a deleted recording.
    latest: Option<(Vec<Digest>, Record)>,
}

/// A reply that is about to reach the client.
pub(crate) struct Reply<'a> {
    /// Its items as the client gets them.
    pub(crate) shown: &'a [RawItem<'static>],
    /// What the provider saw in their place, if there were hidden rounds.
    pub(crate) rounds: &'a [RawItem<'static>],
    /// Whether the provider keeps its items, so that the client may send only their ids.
    pub(crate) is_kept: bool,
}

impl Session {
    fn new(user: User, protocol: Protocol, policy: Policy) -> Self {
        Self {
            folder: RequestFolder::new(protocol, policy),
            trail: Trail::new(user, &user.0, Vec::new()),
            user,
            identity: Identity::new(user, protocol),
            bytes: 0,
            loaded: 0,
            loaded_at: Instant::now(),
            rounds: BTreeMap::new(),
            state: None,
            sent_at: None,
            latest: None,
        }
    }

    /// Reads what is new in the client's history.
    pub(crate) fn read(&mut self, request: &RawRequest<'_>) {
        let unchanged = self.identity.update(request);
        self.advance_trail(&request.system());
        self.loaded = self.loaded.min(unchanged);
        let same_items =
            self.identity.points()[..unchanged].last().map_or(0, |point| point.items.end);
        if let Some((&index, _)) = self.rounds.iter().find(|(_, rounds)| rounds.end() > same_items)
        {
            self.rounds.split_off(&index);
            self.loaded = self.loaded.min(index);
        }
        if self.state.take_if(|(index, _)| *index >= unchanged).is_some() {
            // If the history was rewound or edited, an earlier state applies.
            self.loaded = 0;
        }
    }

    /// Fetches what is stored for the history that was just [read](Self::read), and gives the folder
    /// its latest state and the pause since the last request. After an error, it goes on with what it has.
    pub(crate) async fn load(
        &mut self,
        records: &Records,
        secrets: &Secrets,
        protocol: Protocol,
    ) -> Result<(), StoreError> {
        if records.need_renewal(self.loaded_at) {
            (self.loaded, self.loaded_at) = (0, Instant::now());
        }
        let points = self.identity.points();
        let keys: Vec<_> = points[self.loaded..].iter().map(|point| point.key).collect();
        let (mut found, outcome) = records.get(&keys, secrets).await;
        if let Some((keys, record)) = self.latest.take() {
            for key in keys {
                found.entry(key).or_insert_with(|| record.clone());
            }
        }

        for (index, point) in points.iter().enumerate().skip(self.loaded).rev() {
            let Some(record) = found.remove(&point.key) else { continue };
            self.sent_at = self.sent_at.max(record.sent_at);
            if self.state.as_ref().is_none_or(|(known, _)| *known < index) {
                self.state =
                    record.state(secrets).map(|state| (index, state)).or(self.state.take());
            }
            for (reply, stored) in record.into_rounds(index, points) {
                let place = || Rounds::new(stored, reply, &self.identity, protocol);
                self.rounds.entry(reply).or_insert_with(place);
            }
        }
        if outcome.is_ok() {
            self.loaded = points.len();
        }
        self.folder
            .set_state(self.state.as_ref().map(|(_, state)| state.clone()).unwrap_or_default());
        // Later requests may have come without their time being stored.
        let pause = self.since_stored_time().unwrap_or_default().saturating_sub(TIME_STORED_EVERY);
        self.folder.set_pause(pause);
        outcome
    }

    /// What to send in place of each of the client's replies that had hidden rounds, in order.
    pub(crate) fn replacements(&mut self, request: &RawRequest<'_>) -> Vec<Replacement> {
        Rounds::check(self.rounds.values_mut(), request);
        let mut all: Vec<_> =
            self.rounds.values_mut().map(|rounds| rounds.replacement(request)).collect();
        // A reply of several points may be found by more than one of them.
        all.dedup_by_key(|(replaced, _)| replaced.start);
        all
    }

    /// Stores the folder's state as that of the client's request if it has changed, and the time if that is due.
    pub(crate) async fn save_state(
        &mut self,
        records: &Arc<Records>,
        secrets: &Secrets,
    ) -> Result<(), StoreError> {
        let points = self.identity.points();
        // A reply at the end is one that the model is to go on with, so it will not come back as it is.
        let last = points.iter().rposition(|point| !point.is_reply);
        let Some(index) = last else { return Ok(()) };
        let is_time_due = self.since_stored_time().is_none_or(|since| since >= TIME_STORED_EVERY)
            && replies(points).nth(FEWEST_REPLIES_TO_TIME - 1).is_some();
        match self.changed_state() {
            Some(state) => self.state = Some((index, state.clone())),
            None if is_time_due => {}
            None => return Ok(()),
        }
        let state = self.state.as_ref().filter(|(stored_at, _)| *stored_at == index);
        let mut record = Record::with_state(state.map(|(_, state)| state), secrets);
        self.sent_at = Some(Timestamp::now());
        record.sent_at = self.sent_at;
        records.put(&[points[index].key], &record, secrets, Some(&self.trail)).await
    }

    /// Stores what goes with the `reply` to the client's `request`: its hidden rounds, and a state that
    /// they led to.
    pub(crate) async fn save_reply(
        &mut self,
        records: &Arc<Records>,
        secrets: &Secrets,
        request: &RawRequest<'_>,
        reply: Reply<'_>,
    ) -> Result<(), StoreError> {
        // Two users of one key may differ in their last block alone, but not this far into a history.
        let is_long = *self.folder.state() != RequestState::default();
        let Some(echo) = self.identity.echo(reply.shown, is_long, reply.is_kept) else {
            return Ok(());
        };
        let points = self.identity.points();
        // An edit of the history loses each record that is found by the history's hash. So a reply with a
        // random id repeats all that was stored since the last such reply. One with none can still
        // outlive a last message that the client drops, and repeats what was stored at that.
        let needs_no_repeat = |point: &Point| point.is_unique || point.is_reply && !echo.is_unique;
        let repeat_from = points.iter().rposition(needs_no_repeat).map_or(0, |index| index + 1);

        let repeats_state = self.state.as_ref().is_some_and(|(index, _)| *index >= repeat_from);
        let has_state = repeats_state || self.changed_state().is_some();
        let mut record = Record::with_state(has_state.then(|| self.folder.state()), secrets);
        let earlier = |(between, (index, point)): (usize, (usize, &Point))| {
            Some(Earlier {
                between: between + echo.earlier_replies,
                own: point.own,
                rounds: self.rounds.get(&index)?.stored.clone(),
            })
        };
        record.earlier = replies(points)
            .take_while(|(index, _)| *index >= repeat_from)
            .enumerate()
            .filter_map(earlier)
            .collect();
        if !reply.rounds.is_empty() {
            record.rounds = Some(Stored::new(reply.rounds, &echo, &self.identity, request));
        }
        if record.is_empty() {
            return Ok(());
        }
        let (keys, record) = self.latest.insert((echo.keys, record));
        records.put(keys, record, secrets, Some(&self.trail)).await
    }

    /// Whether [`save_reply`](Self::save_reply) may have anything to store, even with no hidden round.
    pub(crate) fn has_news(&self) -> bool {
        let last_unique = self.identity.points().iter().rposition(|point| point.is_unique);
        let latest =
            self.state.as_ref().map(|(index, _)| index).max(self.rounds.keys().next_back());
        latest.copied() > last_unique || self.changed_state().is_some()
    }

    fn since_stored_time(&self) -> Option<Duration> {
        Some(Duration::from_millis(Timestamp::now().get().saturating_sub(self.sent_at?.get())))
    }

    fn changed_state(&self) -> Option<&RequestState> {
        Some(self.folder.state()).filter(|&now| match &self.state {
            Some((_, saved)) => now != saved,
            None => *now != RequestState::default(),
        })
    }
}
