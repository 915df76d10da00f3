//! Cuts a folded unit into excerpts, and says what each is worth.

use std::cmp::Reverse;

use foldback_schema::{NoteKind, Place, ToolCall};

use super::action::{Action, Effect};
use super::excerpt::Excerpt;
use super::outcome::{Boilerplate, Detail, Kind, Outcome};
use super::remark::{Stance, remarks};
use crate::locale::Wording;
use crate::text;
use crate::timeline::{Body, Timeline, Unit};

/// What an excerpt is worth while it is new, and the percentage of that which it keeps for good.
#[derive(Clone, Copy)]
struct Value {
    worth: u16,
    lasting: u8,
}

impl Value {
    const fn new(worth: u16, lasting: u8) -> Self {
        Self { worth, lasting }
    }

    fn percent(self, percent: u16) -> Self {
        Self { worth: (u32::from(self.worth) * u32::from(percent) / 100) as u16, ..self }
    }
}

const USER: Value = Value::new(1_000, 70);
/// The user remembers an answer, and may refer to it at any time.
const ANSWER: Value = Value::new(900, 70);
const CAUSE: Value = Value::new(850, 90);
const FINDING: Value = Value::new(650, 75);
const PLAIN_REMARK: Value = Value::new(400, 55);
/// "Let me look at…" says no more than the call that follows.
const INTENT: Value = Value::new(200, 40);
/// "I'll move the check into…" explains the change that follows.
const INTENT_TO_CHANGE: Value = Value::new(600, 75);
const CHANGE: Value = Value::new(950, 75);
/// A failure is a dead end that the model must not walk into again.
const FAILURE: Value = Value::new(850, 65);
const RUN_WITH_VERDICT: Value = Value::new(850, 50);
const RUN: Value = Value::new(700, 45);
/// Structured data, such as an order, holds the ids that later calls need.
const LOOKUP: Value = Value::new(650, 70);
const LOOK: Value = Value::new(400, 40);

/// A sentence that names nothing, such as "That did not work", keeps this percentage of its worth.
const NAMELESS: u16 = 75;
/// Each further sentence of a reply is worth this percentage of the one before it.
const NEXT_SENTENCE: u16 = 92;
/// And each further detail of an action, this percentage.
const NEXT_DETAIL: u16 = 82;
const NEXT_PIECE_OF_DATA: u16 = 92;
/// More of what a change wrote is worth this percentage of the change.
const WRITTEN: u16 = 105;

/// Reads the units of one fold, oldest first.
pub(super) struct Reader {
    wording: Wording,
    boilerplate: Boilerplate,
}

impl Reader {
    pub(super) fn new(timeline: &Timeline<'_>) -> Self {
        Self { wording: timeline.wording, boilerplate: Boilerplate::of(timeline) }
    }

    /// The excerpts of `unit`, which is the `step`-th to be folded.
    pub(super) fn read(&self, unit: &Unit<'_>, following: &[&Unit<'_>], step: u32) -> Vec<Excerpt> {
        let mut list = List { place: unit.address(), step, excerpts: Vec::new() };
        if let Body::User(user) = unit.body {
            list.add_user_text(&user.content().text());
        } else if let Some(note) = unit.note().filter(|note| note.kind() == NoteKind::Steering) {
            list.add_user_text(&note.content().text());
        } else if let Some(reply) = unit.reply() {
            let calls = reply.calls().zip(unit.results());
            let calls: Vec<_> =
                calls.filter(|(call, _)| !self.wording.offers(call.name())).collect();
            let actions: Vec<_> =
                calls.iter().map(|(call, _): &(&ToolCall, _)| Action::of(call)).collect();
            let changes = actions.iter().any(Action::changes);
            list.add_remarks(&reply.text(), reply.is_answer(), changes);

            let next_reply = following.first().and_then(|next| next.reply());
            let said_next = next_reply.map(|reply| reply.text()).unwrap_or_default();
            for (mut action, (_, result)) in actions.into_iter().zip(calls) {
                let shown_after = following.iter().flat_map(|unit| unit.results());
                action.written.prefer_seen_in(shown_after);
                let outcome = Outcome::of(result, action.effect, &said_next, &self.boilerplate);
                list.add_action(action, outcome);
            }
        }
        list.excerpts
    }
}

/// The excerpts of one unit.
struct List {
    place: Place,
    step: u32,
    excerpts: Vec<Excerpt>,
}

impl List {
    fn add_user_text(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.add(format!("(user: {})", text::one_line(text, 300)), USER, None);
        }
    }

    fn add_remarks(&mut self, text: &str, is_answer: bool, before_change: bool) {
        let mut percent = 100;
        for remark in remarks(text, is_answer) {
            let value = match remark.stance {
                Stance::Filler => continue,
                Stance::Intent if before_change => INTENT_TO_CHANGE,
                Stance::Intent => INTENT,
                _ if is_answer => ANSWER,
                Stance::Cause => CAUSE,
                Stance::Finding => FINDING,
                Stance::Plain => PLAIN_REMARK,
            };
            let vagueness = if remark.has_name { 100 } else { NAMELESS };
            self.add(remark.text, value.percent(percent).percent(vagueness), None);
            percent = percent * NEXT_SENTENCE / 100;
        }
    }

    fn add_action(&mut self, action: Action, mut outcome: Outcome) {
        let value = match (action.effect, outcome.kind) {
            (Effect::Look, Kind::Failure) => RUN,
            (_, Kind::Failure) => FAILURE,
            (Effect::Run | Effect::Scratch, Kind::Verdict) => RUN_WITH_VERDICT,
            (Effect::Change, _) | (_, Kind::Diff) => CHANGE,
            (Effect::Look, Kind::Data) => LOOKUP,
            (Effect::Look | Effect::Scratch, _) => LOOK,
            (Effect::Run, _) => RUN,
        };
        // A change that worked is told by what it wrote. Its result only echoes that.
        let mut written =
            action.written.pieces().into_iter().filter(|_| outcome.kind != Kind::Failure);
        let start = written.next().map(|piece| format!(": {piece}")).unwrap_or_default();
        if outcome.kind == Kind::Plain && (!start.is_empty() || action.effect == Effect::Scratch) {
            outcome.main.clear();
            outcome.details.clear();
        }
        let end = match outcome.main.as_str() {
            "" if action.looks() => " => nothing".to_owned(),
            "" if start.is_empty() => " => ok".to_owned(),
            "" => String::new(),
            main => format!(" => {main}"),
        };
        let order = self.add(format!("-> {}{start}{end}", action.call), value, None);
        self.excerpts[usize::from(order)].is_change = action.changes();

        let written = written.map(|text| Detail { text, percent: WRITTEN });
        let details: Vec<_> = written.chain(outcome.details).collect();
        let next = if outcome.kind == Kind::Data { NEXT_PIECE_OF_DATA } else { NEXT_DETAIL };
        // The details keep their order, but each is worth less than the more telling ones.
        let mut ranked: Vec<_> = (0..details.len()).collect();
        ranked.sort_by_key(|&index| Reverse(details[index].percent));
        let mut values: Vec<_> =
            details.iter().map(|detail| value.percent(detail.percent)).collect();
        for (better, index) in ranked.into_iter().enumerate() {
            // The action's own line is ahead of them all.
            for _ in 0..better + 1 {
                values[index] = values[index].percent(next);
            }
        }
        for (detail, value) in details.iter().zip(values) {
            self.add(format!("| {}", detail.text), value, Some(order));
        }
    }

    /// Adds an excerpt and returns its order.
    fn add(&mut self, text: String, value: Value, adds_to: Option<u16>) -> u16 {
        let (place, step, Value { worth, lasting }) = (self.place, self.step, value);
        let order = u16::try_from(self.excerpts.len()).unwrap_or(u16::MAX);
        self.excerpts.push(Excerpt {
            place,
            step,
            order,
            adds_to,
            worth,
            lasting,
            text,
            ..Excerpt::default()
        });
        order
    }
}
