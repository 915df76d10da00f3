//! Records the pins that the caller and the tools set.

use std::collections::BTreeMap;

use foldback_schema::{Note, Record, UserMessage};

use super::Frame;
use super::notes::shared_records;
use crate::{EventKind, RunErrorKind};

impl Frame {
    /// Records the pins that have waited for their step. Returns whether there were any.
    pub(super) fn record_queued(&self) -> Result<bool, RunErrorKind> {
        let records = self
            .session
            .turn
            .write(|conversation, now| conversation.record_queued(self.span_id, now))?;
        let any = !records.is_empty();
        for record in records {
            self.emit(|| EventKind::Recorded { record });
        }
        Ok(any)
    }

    /// The pins to record before a top-level chain's first call to the model.
    ///
    /// These are the run's own, unless they say what is pinned already. If the model is shown few
    /// earlier traces or none, each turn also repeats the pins so far.
    pub(super) fn opening_pins(&self) -> Vec<Note> {
        if self.depth > 0 || self.think_times() > 0 {
            return Vec::new();
        }
        let state = self.session.turn.state();
        let turns = || state.conversation.users().rev();
        let mut pins = BTreeMap::new();
        if self.policy.last_n().is_some() || !self.llm.inject_trace() {
            // A turn that ran under a budget has repeated none, so the last turn alone may lack some.
            for user in state.conversation.users() {
                for record in shared_records(user.intermediate_trace()) {
                    let Some((key, pin)) = record.key().zip(record.as_note()) else { continue };
                    // A version that a provider refused still replaces the one before.
                    if user.is_withheld(record.number()) {
                        pins.remove(key);
                    } else {
                        pins.insert(key, &**pin);
                    }
                }
            }
            pins.retain(|_, pin| pin.is_pinned());
        }
        for (key, pin) in pins_of(&self.session.options.pins) {
            let current =
                turns().find_map(|user| keyed_in(user).rfind(|record| record.key() == Some(key)));
            let changes = current.map_or(pin.is_pinned(), |current| {
                current.as_note().is_none_or(|current| **current != *pin)
            });
            if changes || pins.contains_key(key) {
                pins.insert(key, pin);
            }
        }
        pins.into_values().cloned().collect()
    }
}

/// The pins and the tools' instructions of one turn, except any that a provider refused.
fn keyed_in(user: &UserMessage) -> impl DoubleEndedIterator<Item = &Record> {
    shared_records(user.intermediate_trace())
        .filter(|record| record.key().is_some() && !user.is_withheld(record.number()))
}

fn pins_of(notes: &[Note]) -> BTreeMap<&str, &Note> {
    notes.iter().filter_map(|note| Some((note.key()?, note))).collect()
}
