//! Finds the *suspects* of a refusal: the messages and steps that no model has answered.

use std::collections::VecDeque;

use foldback_schema::{
    ChainState, Conversation, IntermediateTrace, MsgId, NoteKind, Place, Record, RecordId, Span,
};

use crate::context::PromptContext;

/// How many suspects of each kind are tried one at a time, before all are left out at once.
const MAX_SINGLE_TRIES: usize = 4;

/// What to leave out in each attempt. Likelier and smaller sets come first.
pub(super) fn trials(context: &PromptContext<'_>) -> VecDeque<Vec<Place>> {
    let Suspects { recent, older } = Suspects::of(context);
    let is_separate = context.running_span().is_some_and(Span::is_separate);
    if recent.is_empty() && older.is_empty() && !is_separate {
        return VecDeque::new();
    }
    let singly = |places: &[Place]| -> Vec<_> {
        places.iter().take(MAX_SINGLE_TRIES).map(|&place| vec![place]).collect()
    };
    // The same prompt goes first, which is the cheapest way past a passing fault.
    let mut trials = vec![Vec::new()];
    trials.extend(singly(&recent));
    trials.push(recent.clone());
    trials.extend(singly(&older));
    trials.push([recent, older].concat());
    trials.dedup();
    trials.into_iter().map(|places| with_copies_of_pins(context.conversation, places)).collect()
}

/// The running chain's own steps that its model has not answered.
pub(super) fn of_running_chain(context: &PromptContext<'_>) -> Vec<Place> {
    let (Some(input), Some(span)) = (context.input, context.running_span()) else {
        return Vec::new();
    };
    let records = unanswered(input.intermediate_trace(), span);
    records.into_iter().map(|record| Place::new(input.msg_id(), record)).collect()
}

/// The suspects from before the running chain, among what it is shown.
#[derive(Default)]
struct Suspects {
    /// Those that no reply has come after, oldest first.
    recent: Vec<Place>,
    /// The rest, newest first. The provider has probably accepted these, but a fold may have kept
    /// one out of every prompt until now.
    older: Vec<Place>,
}

impl Suspects {
    fn of(context: &PromptContext<'_>) -> Self {
        let (conversation, running) = (context.conversation, context.running_span());
        let (mut suspects, mut is_recent) = (Self::default(), true);
        for user in conversation.users().rev() {
            let (msg_id, trace) = (user.msg_id(), user.intermediate_trace());
            let is_input = context.input.is_some_and(|input| input.msg_id() == msg_id);
            if !is_input && running.is_some_and(Span::is_separate) {
                break;
            }
            let is_shown = |span: &&Span| match running {
                Some(running) if is_input => running.sees(span),
                _ => span.is_published() && !span.is_separate(),
            };
            let shown = trace.spans().iter().filter(is_shown);
            let unfinished = shown.filter(|span| span.state() != ChainState::Succeeded);
            let mut records: Vec<_> = unfinished.flat_map(|span| unanswered(trace, span)).collect();

            let next = conversation.message(MsgId::new(msg_id.get() + 1));
            let had_reply = next.is_some_and(|next| next.as_answer().is_some())
                || trace.spans().iter().any(|span| span.think_times() > 0);
            if !had_reply && !is_input {
                records.push(RecordId::new(0));
            }
            records.retain(|&record| !user.is_withheld(record));
            let places = if is_recent { &mut suspects.recent } else { &mut suspects.older };
            places.extend(records.into_iter().map(|record| Place::new(msg_id, record)));
            is_recent &= !had_reply;
        }
        suspects.recent.sort();
        suspects.older.sort_by(|one, other| other.cmp(one));
        suspects
    }
}

/// `places`, and every place that repeats a pin among them. Under a `last_n`, each turn does.
fn with_copies_of_pins(conversation: &Conversation, mut places: Vec<Place>) -> Vec<Place> {
    let all_pins = conversation.users().flat_map(|user| {
        user.intermediate_trace().log().iter().filter_map(|record| {
            let pin = record.as_note().filter(|note| note.key().is_some())?;
            Some((Place::new(user.msg_id(), record.number()), pin))
        })
    });
    let (suspects, others): (Vec<_>, Vec<_>) = all_pins.partition(|(at, _)| places.contains(at));
    let copies = others.iter().filter(|(_, pin)| suspects.iter().any(|(_, other)| other == pin));
    places.extend(copies.map(|(place, _)| *place));
    places
}

/// The first records of a span's last reply and of the notes after it, except notes in our own words.
fn unanswered(trace: &IntermediateTrace, span: &Span) -> Vec<RecordId> {
    let mut heads = Vec::new();
    for head in trace.records_of(span.span_id()).rev().filter(|record| record.starts_step()) {
        if !is_boilerplate(head) {
            heads.push(head.number());
        }
        if head.as_assistant().is_some() {
            break;
        }
    }
    heads
}

fn is_boilerplate(record: &Record) -> bool {
    record.as_note().is_some_and(|note| matches!(note.kind(), NoteKind::Lapse | NoteKind::Warning))
}
