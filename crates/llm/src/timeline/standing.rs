//! Finds the steps whose [instructions](foldback_schema::ToolResult::instructions) still stand, which
//! no view and no `last_n` hides. A chain repeats a pin that would be hidden, but it cannot repeat a
//! tool's result without its call.

use std::collections::HashSet;

use foldback_schema::{MsgId, Place, Record};

use super::{Timeline, Unit};

#[derive(Default)]
pub(super) struct Standing<'a> {
    newer_keys: HashSet<&'a str>,
}

impl<'a> Standing<'a> {
    /// Those steps in the trace of `msg_id`. Pass it every message, newest first.
    pub(super) fn steps_in(&mut self, timeline: &Timeline<'a>, msg_id: MsgId) -> Vec<Unit<'a>> {
        let Some(user) = timeline.user(msg_id) else { return Vec::new() };
        let trace = user.intermediate_trace();
        let mut steps = Vec::new();
        for record in trace.keyed_records().into_iter().rev() {
            // What a chain loads once it is under way must not change the start of its prompt.
            let Some(key) = record.key().filter(|_| !timeline.wrote(msg_id, record)) else {
                continue;
            };
            if record.as_note().is_some() {
                self.newer_keys.insert(key);
                continue;
            }
            let before = trace.log().len() - trace.log_from(record.number()).len();
            let head = trace.log()[..before].iter().rfind(|record| record.starts_step());
            let place = head.map(Record::number).map(|number| Place::new(msg_id, number));
            let step = place.and_then(|place| timeline.unit_at(place));
            if let Some(step) = step.filter(Unit::holds_instructions)
                && self.newer_keys.insert(key)
            {
                steps.push(step);
            }
        }
        steps
    }
}
