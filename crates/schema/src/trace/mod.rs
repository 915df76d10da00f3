mod error;
mod format;
mod record;
mod span;
mod step;
mod view;
mod write;

use std::sync::Arc;

pub use error::TraceError;
pub use format::TraceMeta;
pub(crate) use record::ERASED;
pub use record::{Record, RecordBody};
pub use span::{ChainState, Span};
pub use step::Step;
pub use view::{ExpandOp, Expansion, TraceView, ViewMode};

use crate::{AssistantPart, PendingCall, RecordId, SpanId, ToolCall, Usage};

/// Everything that one user message caused.
///
/// All its chains write to one log, in the order of the records' numbers. A reply keeps the numbers
/// after its own for its results, one for each call. So a *step*, a reply with all its results in
/// call order, is never split, however calls overlap; and a sub-chain's steps follow the step that
/// ran it. Only the latest step of a chain that has not ended can lack results.
///
/// A chain's records join [`records`](Self::records) in one batch, when its span ends. Traces are
/// written through their [`Conversation`](crate::Conversation).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IntermediateTrace {
    log: Arc<Vec<Record>>,
    spans: Arc<Vec<Span>>,
    pub(crate) view: Option<TraceView>,
    pub(crate) promoted: Option<RecordId>,
}

impl IntermediateTrace {
    /// The captured records of the chains that have ended.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.log.iter().filter(|record| self.span(record.span_id).is_some_and(Span::is_published))
    }

    /// Every record in order of number, those of running chains included.
    pub fn log(&self) -> &[Record] {
        &self.log
    }

    /// The part of the [`log`](Self::log) from `number` on.
    pub fn log_from(&self, number: RecordId) -> &[Record] {
        &self.log[self.position(number)..]
    }

    /// The steps of the whole [`log`](Self::log), oldest first.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = Step<'_>> {
        Step::split(&self.log)
    }

    /// The record with this number.
    pub fn record(&self, number: RecordId) -> Option<&Record> {
        self.log_from(number).first().filter(|record| record.number == number)
    }

    /// The records of one span, without those of its sub-chains.
    pub fn records_of(&self, span_id: SpanId) -> impl DoubleEndedIterator<Item = &Record> {
        let first = self.span(span_id).and_then(|span| span.tally.first);
        let log = first.map_or(&[][..], |first| self.log_from(first));
        log.iter().filter(move |record| record.span_id == span_id)
    }

    /// The records that have a [key](Record::key), oldest first. No others are read.
    pub fn keyed_records(&self) -> Vec<&Record> {
        let numbers = self.spans.iter().flat_map(|span| &span.tally.keyed);
        let mut records: Vec<_> = numbers.filter_map(|&number| self.record(number)).collect();
        records.sort_by_key(|record| record.number);
        records
    }

    /// The latest step of one span: a note, or a reply with the results that it has so far.
    pub fn last_step(&self, span_id: SpanId) -> &[Record] {
        let Some((start, end)) = self.span(span_id).and_then(|span| span.tally.last_step) else {
            return &[];
        };
        let log = self.log_from(start);
        &log[..log.partition_point(|record| record.number < end)]
    }

    /// The calls of one span that have no result yet, in call order.
    pub fn open_calls(&self, span_id: SpanId) -> impl Iterator<Item = &ToolCall> {
        self.open_slots(span_id).map(|(_, call)| call)
    }

    /// The calls, in any of its chains, that wait for someone outside the run.
    pub fn pending_calls(&self) -> Vec<PendingCall> {
        let of_span = |span: &Span| {
            let pending = self.open_calls(span.span_id).filter_map(|call| {
                let reason = span.pending_reason(call.id())?;
                Some(PendingCall { call: call.clone(), reason, span_id: span.span_id })
            });
            pending.collect::<Vec<_>>()
        };
        self.spans.iter().filter(|span| !span.pending.is_empty()).flat_map(of_span).collect()
    }

    /// Its spans, in the order that they began.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// The span with this id.
    pub fn span(&self, span_id: SpanId) -> Option<&Span> {
        self.span_index(span_id).map(|index| &self.spans[index])
    }

    /// The latest top-level span that has not ended.
    pub fn running(&self) -> Option<&Span> {
        self.spans.iter().rfind(|span| span.parent_span_id().is_none() && !span.state.is_final())
    }

    /// The spans above this one, nearest first. Their number is its depth.
    pub fn ancestors(&self, span_id: SpanId) -> impl Iterator<Item = &Span> {
        let parent = |span: &Span| self.span(span.parent_span_id()?);
        std::iter::successors(self.span(span_id).and_then(parent), move |span| parent(span))
    }

    /// Where a record comes from.
    pub fn meta(&self, record: &Record) -> Option<TraceMeta<'_>> {
        self.span(record.span_id).map(TraceMeta::of)
    }

    /// The view that the caller or a tool set. Without one, the prompt's policy decides.
    pub fn view(&self) -> Option<&TraceView> {
        self.view.as_ref()
    }

    /// The record that became the conversation's answer. Views neither count nor repeat it.
    pub fn promoted(&self) -> Option<RecordId> {
        self.promoted
    }

    /// The tokens of all its chains' calls to models.
    pub fn usage(&self) -> Usage {
        self.spans.iter().map(Span::usage).sum()
    }

    fn position(&self, number: RecordId) -> usize {
        // Numbers count from 1 and seldom skip, so a long log rarely needs to be searched.
        let usual = (number.get() as usize).saturating_sub(1);
        match self.log.get(usual) {
            Some(record) if record.number == number => usual,
            _ => self.log.partition_point(|record| record.number < number),
        }
    }

    pub(crate) fn span_index(&self, span_id: SpanId) -> Option<usize> {
        self.spans.iter().rposition(|span| span.span_id == span_id)
    }

    /// Each open call, with the number that is kept for its result.
    fn open_slots(&self, span_id: SpanId) -> impl Iterator<Item = (RecordId, &ToolCall)> {
        let step = self.last_step(span_id);
        let numbers = self.span(span_id).and_then(|span| span.tally.last_step);
        let slots = step.first().zip(numbers).into_iter().flat_map(move |(head, (start, end))| {
            // Results mostly come in call order. Jumping over those keeps a step of many calls linear.
            let answered = step[1..].partition_point(|result| {
                let index = (result.number.get() - start.get()) as usize;
                step.get(index).is_some_and(|record| record.number == result.number)
            });
            let calls = calls_from(head, answered, (end.get() - start.get() - 1) as usize);
            (answered..).zip(calls).map(move |(index, call)| (head.result_number(index), call))
        });
        slots.filter(move |(number, _)| step.binary_search_by_key(number, Record::number).is_err())
    }
}

/// The calls of `head`, which makes `count` in all, from the one at `index` on.
fn calls_from(head: &Record, index: usize, count: usize) -> impl Iterator<Item = &ToolCall> {
    let parts = head.as_assistant().map_or(&[][..], |reply| reply.parts());
    let is_call = |part: &AssistantPart| matches!(part, AssistantPart::Call(_));
    let other_parts = parts.len() - count;
    // Calls mostly come last in a reply, and can then be indexed.
    let (parts, to_skip) = match parts[..other_parts].iter().any(is_call) {
        true => (parts, index),
        false => (&parts[other_parts + index..], 0),
    };
    let calls = parts.iter().filter_map(|part| match part {
        AssistantPart::Call(call) => Some(call),
        _ => None,
    });
    calls.skip(to_skip)
}
