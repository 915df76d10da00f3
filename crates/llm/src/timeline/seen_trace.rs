use foldback_schema::{
    IntermediateTrace, MsgId, Place, Record, RecordId, Span, SpanId, Step, UserMessage,
};

use super::{Body, Timeline, Unit, withheld};
use crate::locale::Wording;

/// One user message's trace, as the running chain sees it.
#[derive(Clone)]
pub(crate) struct SeenTrace<'a> {
    pub(crate) msg_id: MsgId,
    user: &'a UserMessage,
    /// The published spans that the chain is shown, in order of id.
    spans: Vec<&'a Span>,
    /// The running chain, if it writes to this trace.
    own: Option<SpanId>,
    /// How many chains have ended here but are not shown.
    pub(super) omitted: usize,
    wording: Wording,
}

pub(super) struct Tally {
    pub(super) records: usize,
    pub(super) characters: usize,
}

impl<'a> SeenTrace<'a> {
    pub(super) fn new(timeline: &Timeline<'a>, msg_id: MsgId, user: &'a UserMessage) -> Self {
        let running = timeline.running.filter(|_| msg_id == timeline.input_id);
        let seen = |span: &Span| {
            let seen_later = span.is_published() && !span.is_separate();
            timeline.inject_trace && running.map_or(seen_later, |it| it.sees(span))
        };
        let all = user.intermediate_trace().spans();
        let mut spans: Vec<_> = all.iter().filter(|span| seen(span)).collect();
        spans.sort_unstable_by_key(|span| span.span_id());
        let own = running.map(Span::span_id);
        let mut trace = Self { msg_id, user, spans, own, omitted: 0, wording: timeline.wording };
        if !timeline.is_separate() {
            let ended = |span: &&Span| span.parent_span_id().is_none() && span.state().is_final();
            // A chain that only answered leaves nothing out, since its answer is shown as a message.
            let had_steps = |span: &Span| !span.is_published() || trace.tally(span).records > 0;
            let omitted = all.iter().filter(ended).filter(|span| !seen(span) && had_steps(span));
            trace.omitted = omitted.count();
        }
        trace
    }

    /// The same trace with only the running chain's records.
    pub(super) fn left_out(self) -> Self {
        self.only(|_| false)
    }

    /// The same trace with only the spans that `chosen` picks.
    pub(super) fn only(mut self, chosen: impl Fn(SpanId) -> bool) -> Self {
        let (spans, total) = (self.spans.len(), self.total());
        self.spans.retain(|span| chosen(span.span_id()));
        if self.total() < total {
            self.omitted += spans - self.spans.len();
        }
        self
    }

    pub(crate) fn trace(&self) -> &'a IntermediateTrace {
        self.user.intermediate_trace()
    }

    /// Splits the log at the running chain's first record. A chain is shown only those other chains
    /// that ended before it began, so all their records are in the first part.
    pub(super) fn split_log(&self) -> (&'a [Record], &'a [Record]) {
        let log = self.trace().log();
        let first = self.own.and_then(|own| self.trace().records_of(own).next());
        let own = first.map_or(0, |first| self.trace().log_from(first.number()).len());
        log.split_at(log.len() - own)
    }

    /// How many published records a view chooses from.
    pub(super) fn total(&self) -> usize {
        self.spans.iter().map(|span| self.tally(span).records).sum()
    }

    /// The size of a span, without the promoted answer.
    pub(super) fn tally(&self, span: &Span) -> Tally {
        let (records, characters) = (span.record_count(), span.characters());
        let promoted = self.trace().promoted().and_then(|number| self.trace().record(number));
        match promoted.filter(|record| record.span_id() == span.span_id()) {
            Some(answer) => {
                Tally { records: records - 1, characters: characters - answer.characters() }
            }
            None => Tally { records, characters },
        }
    }

    /// The published span with this id, if the chain is shown it.
    pub(super) fn span(&self, span_id: SpanId) -> Option<&'a Span> {
        let index = self.spans.binary_search_by_key(&span_id, |span| span.span_id()).ok()?;
        Some(self.spans[index])
    }

    /// The steps in a stretch of the log that the chain may see, oldest first.
    pub(crate) fn steps(
        &self,
        log: &'a [Record],
    ) -> impl DoubleEndedIterator<Item = Unit<'a>> + use<'a> {
        let seen = self.clone();
        let log = if self.spans.is_empty() && self.own.is_none() { &[] } else { log };
        Step::split(log).filter_map(move |step| seen.unit(step))
    }

    pub(super) fn step_at(&self, number: RecordId) -> Option<Unit<'a>> {
        let step = Step::split(self.trace().log_from(number)).next()?;
        self.unit(step).filter(|_| step.head().number() == number && step.head().starts_step())
    }

    fn unit(&self, step: Step<'a>) -> Option<Unit<'a>> {
        let head = step.head();
        if Some(head.number()) == self.trace().promoted() {
            return None;
        }
        let unit = Unit::new(Place::new(self.msg_id, head.number()), Body::Step(step));
        let is_withheld = self.user.is_withheld(head.number());
        let marker = || Unit::new(unit.place, withheld(unit.place, self.wording));
        if Some(head.span_id()) == self.own {
            // A chain must see its own calls, but a pin that it repeats may have been refused.
            return Some(if is_withheld && head.as_note().is_some() { marker() } else { unit });
        }
        let nested = self.span(head.span_id())?.parent_span_id().is_some();
        if is_withheld {
            return Some(marker());
        }
        let predates_message = head.create_ts() < self.user.create_ts();
        Some(Unit { predates_message, nested, ..unit })
    }
}
