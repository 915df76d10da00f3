use foldback_schema::Note;

use super::{Timeline, Unit};

/// Finds the pins that a prompt would show twice. A `last_n` shows few earlier traces, so under one
/// each chain opens by repeating the pins so far.
pub(crate) struct RepeatedPins<'t, 'a> {
    timeline: &'t Timeline<'a>,
    newer: Vec<&'a Note>,
}

impl<'t, 'a> RepeatedPins<'t, 'a> {
    pub(crate) fn new(timeline: &'t Timeline<'a>) -> Self {
        Self { timeline, newer: Vec::new() }
    }

    /// Whether `unit` is a pin that a newer one repeats. Pass it every unit, newest first.
    pub(crate) fn is_repeated(&mut self, unit: &Unit<'a>) -> bool {
        if self.timeline.last_n.is_none() {
            return false;
        }
        let is_own = self.timeline.is_own(unit);
        if is_own && unit.reply().is_some() {
            // What a chain pins once it is under way must not change the start of its prompt.
            self.newer.clear();
        }
        let Some(pin) = unit.note().filter(|note| note.key().is_some()) else { return false };
        if !is_own && self.newer.contains(&pin) {
            return true;
        }
        self.newer.push(pin);
        false
    }
}
