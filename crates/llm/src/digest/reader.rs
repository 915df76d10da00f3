//! Cuts a folded unit into excerpts, and says what each is worth.

use std::cmp::Reverse;

use foldback_schema::{NoteKind, Place};

use super::action::{Action, Effect};
use super::excerpt::Excerpt;
use super::outcome::{Detail, Kind, Outcome};
use super::remark::{Stance, remarks, sentences};
use crate::locale::Wording;
use crate::text;
use crate::timeline::{Body, Unit};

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
const REMARK: Value = Value::new(650, 75);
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

/// The most characters of a quote of the user, and the most rules that are quoted of one message.
const USER_QUOTE: usize = 300;
const RULES: usize = 2;

/// Each further sentence of a reply is worth this percentage of the one before it.
const NEXT_SENTENCE: u16 = 92;
/// And each further detail of an action, this percentage.
const NEXT_DETAIL: u16 = 82;
const NEXT_PIECE_OF_DATA: u16 = 92;
/// More of what a change wrote is worth this percentage of the change.
const WRITTEN: u16 = 105;

/// The excerpts of `unit`, which is the `step`-th to be folded.
pub(super) fn read(unit: &Unit<'_>, step: u32, wording: Wording) -> Vec<Excerpt> {
    let mut list = List { place: unit.address(), step, excerpts: Vec::new() };
    if let Body::User(user) = unit.body {
        list.add_user_text(&user.content().text());
    } else if let Some(note) = unit.note().filter(|note| note.kind() == NoteKind::Steering) {
        list.add_user_text(&note.content().text());
    } else if let Some(reply) = unit.reply() {
        let calls = reply.calls().zip(unit.results());
        let calls = calls.filter(|(call, _)| !wording.offers(call.name()));
        let actions: Vec<_> = calls.map(|(call, result)| (Action::of(call), result)).collect();
        let changes = actions.iter().any(|(action, _)| action.changes());
        list.add_remarks(&reply.text(), reply.is_answer(), changes);
        for (action, result) in actions {
            list.add_action(&action, Outcome::of(result, action.effect));
        }
    }
    list.excerpts
}

/// The excerpts of one unit.
struct List {
    place: Place,
    step: u32,
    excerpts: Vec<Excerpt>,
}

impl List {
    fn add_user_text(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let start = text::one_line(text, USER_QUOTE);
        // A rule may stand anywhere in a long message.
        let sentences = text::lines_at_both_ends(text).flat_map(sentences);
        let rules = sentences.filter(|sentence| text::states_a_rule(sentence));
        let rules = rules.map(|rule| text::one_line(rule, USER_QUOTE));
        let rules: Vec<_> = rules.filter(|rule| !start.contains(rule)).take(RULES).collect();
        for quote in [start].into_iter().chain(rules) {
            self.add(format!("(user: {quote})"), USER);
        }
    }

    fn add_remarks(&mut self, text: &str, is_answer: bool, before_change: bool) {
        let mut percent = 100;
        for remark in remarks(text, is_answer) {
            let value = match remark.stance {
                Stance::Intent if before_change || is_answer => INTENT_TO_CHANGE,
                // "Let me look at…" says no more than the call that follows.
                Stance::Intent | Stance::Filler => continue,
                _ if is_answer => ANSWER,
                Stance::Cause => CAUSE,
                Stance::Plain => REMARK,
            };
            let excerpt = self.add(remark.text, value.percent(percent));
            excerpt.ends_with_turn = !is_answer && remark.stance != Stance::Cause;
            percent = percent * NEXT_SENTENCE / 100;
        }
    }

    fn add_action(&mut self, action: &Action, mut outcome: Outcome) {
        let value = match (action.effect, outcome.kind) {
            (Effect::Look | Effect::Read, Kind::Failure) => RUN,
            (_, Kind::Failure) => FAILURE,
            (Effect::Run | Effect::Scratch, Kind::Verdict) => RUN_WITH_VERDICT,
            (Effect::Change, _) | (_, Kind::Diff) => CHANGE,
            (Effect::Look | Effect::Read, Kind::Data) => LOOKUP,
            (Effect::Look | Effect::Read | Effect::Scratch, _) => LOOK,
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
            "" if action.effect == Effect::Read => String::new(),
            "" if action.looks() => " => nothing".to_owned(),
            "" if start.is_empty() => " => ok".to_owned(),
            "" => String::new(),
            main => format!(" => {main}"),
        };
        let is_data = outcome.kind == Kind::Data;
        let excerpt = self.add(format!("-> {}{start}{end}", action.call), value);
        excerpt.is_change = action.changes();
        // What an application's own tool gave may be asked about later, and cannot always be had again.
        let is_routine =
            action.call.starts_with('$') || matches!(action.effect, Effect::Read | Effect::Scratch);
        excerpt.ends_with_turn = (is_routine || !start.is_empty()) && !is_data;
        let order = excerpt.order;

        let written = written.map(|text| Detail { text, percent: WRITTEN });
        let details: Vec<_> = written.chain(outcome.details).collect();
        let next = if is_data { NEXT_PIECE_OF_DATA } else { NEXT_DETAIL };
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
            let excerpt = self.add(format!("| {}", detail.text), value);
            (excerpt.adds_to, excerpt.ends_with_turn) = (Some(order), !is_data);
        }
    }

    fn add(&mut self, text: String, Value { worth, lasting }: Value) -> &mut Excerpt {
        let (place, step, index) = (self.place, self.step, self.excerpts.len());
        let order = u16::try_from(index).unwrap_or(u16::MAX);
        self.excerpts.push(Excerpt {
            place,
            step,
            order,
            worth,
            lasting,
            text,
            ..Excerpt::default()
        });
        &mut self.excerpts[index]
    }
}
