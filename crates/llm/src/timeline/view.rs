//! A trace through its view, with its header and its marker.

use std::sync::Arc;

use foldback_schema::{ExpandOp, Place, Record, RecordId, TraceView, ViewMode};

use super::seen_trace::Tally;
use super::{Body, SeenTrace, Timeline, Unit};
use crate::fingerprint::Fingerprint;
use crate::locale::{Wording, span_line};
use crate::prompt::PromptItem;

/// The running chain's steps and then what the view shows of the trace, newest first. The `standing` steps
/// are among them, whatever the view.
pub(super) fn newest_first<'a>(
    timeline: &Timeline<'a>,
    seen: SeenTrace<'a>,
    standing: Vec<Unit<'a>>,
) -> impl Iterator<Item = Unit<'a>> + use<'a> {
    let (_, own) = seen.split_log();
    let (whole, mut viewed) = split_published(timeline, &seen);
    for step in standing.into_iter().filter(|_| whole.is_empty()) {
        let index = viewed.partition_point(|unit| unit.place <= step.place);
        if viewed[..index].last().is_none_or(|shown| shown.end() != step.end()) {
            viewed.insert(index, step);
        }
    }
    let steps = seen.steps(own).rev().chain(seen.steps(whole).rev());
    hidden_records(&seen, &viewed).into_iter().chain(steps).chain(viewed.into_iter().rev())
}

/// What the view shows of the other chains' steps, oldest first.
pub(super) fn published<'a>(
    timeline: &Timeline<'a>,
    seen: &SeenTrace<'a>,
) -> impl Iterator<Item = Unit<'a>> + use<'a> {
    let (whole, viewed) = split_published(timeline, seen);
    seen.steps(whole).chain(viewed)
}

/// The other chains' records if no view applies, or else the units that the view chooses from them.
fn split_published<'a>(
    timeline: &Timeline<'a>,
    seen: &SeenTrace<'a>,
) -> (&'a [Record], Vec<Unit<'a>>) {
    let (published, _) = seen.split_log();
    match view_of(timeline, seen) {
        _ if seen.total() == 0 => (&[], Vec::new()),
        Some(view) => (&[], through(&view, seen, published, timeline.wording)),
        None => (published, Vec::new()),
    }
}

/// A [`Body::HiddenRecords`] for this trace, if a view or `last_n` shows it otherwise than its chains saw it.
fn hidden_records<'a>(seen: &SeenTrace<'a>, viewed: &[Unit<'a>]) -> Option<Unit<'a>> {
    let labelled = viewed.iter().any(|unit| unit.record_count() == 0);
    (labelled || seen.omitted > 0).then(|| {
        let hash = Fingerprint::new().number(seen.omitted as u64);
        let hash = if labelled { hash.number(seen.total() as u64) } else { hash };
        let viewed = viewed.iter().filter(|_| labelled);
        let hash = viewed.fold(hash, |hash, unit| hash.place(unit.place));
        Unit::new(
            Place::new(seen.msg_id, RecordId::new(u32::MAX)),
            Body::HiddenRecords(hash.finish()),
        )
    })
}

/// The view that applies, widened by this turn's expansions.
fn view_of(timeline: &Timeline<'_>, seen: &SeenTrace<'_>) -> Option<TraceView> {
    let view =
        seen.trace().view().cloned().or_else(|| timeline.classic.then(TraceView::default))?;
    Some(match timeline.expansions().iter().find(|it| it.msg_id == seen.msg_id) {
        Some(more) => view.expanded(ExpandOp::Head, more.head).expanded(ExpandOp::Tail, more.tail),
        None => view,
    })
}

/// What `view` shows of `log`, oldest first.
fn through<'a>(
    view: &TraceView,
    seen: &SeenTrace<'a>,
    log: &'a [Record],
    wording: Wording,
) -> Vec<Unit<'a>> {
    let mut units = match view.mode {
        ViewMode::HeadTail => head_and_tail(view, seen, log, wording),
        ViewMode::Span => seen.clone().only(|id| view.span_ids.contains(&id)).steps(log).collect(),
        _ => seen.steps(log).collect(),
    };
    if let Some(text) = header(seen, units.iter().map(|unit| unit.record_count()).sum(), wording) {
        let place = Place::new(seen.msg_id, log.first().map_or(RecordId::new(1), Record::number));
        let header = Unit::new(place, Body::Label(PromptItem::Header(Arc::new(text.into()))));
        units.insert(
            0,
            Unit { predates_message: units.iter().any(|unit| unit.predates_message), ..header },
        );
    }
    units
}

fn head_and_tail<'a>(
    view: &TraceView,
    seen: &SeenTrace<'a>,
    log: &'a [Record],
    wording: Wording,
) -> Vec<Unit<'a>> {
    let mut steps = seen.steps(log);
    let mut units = take_records(steps.by_ref(), view.head_records);
    let tail = take_records(steps.by_ref().rev(), view.tail_records);
    if let Some(first_folded) = steps.next() {
        let shown: usize = units.iter().chain(&tail).map(|unit| unit.record_count()).sum();
        let text = wording.view_marker(seen.msg_id, seen.total() - shown);
        let body = Body::Label(PromptItem::Marker(Arc::new(text.into())));
        units.push(Unit { body, ..first_folded });
    }
    units.extend(tail.into_iter().rev());
    units
}

/// Rounds outward, because providers reject a result that is parted from its call.
fn take_records<'a>(mut steps: impl Iterator<Item = Unit<'a>>, records: usize) -> Vec<Unit<'a>> {
    let (mut taken, mut count) = (Vec::new(), 0);
    while count < records
        && let Some(step) = steps.next()
    {
        count += step.record_count();
        taken.push(step);
    }
    taken
}

/// The header, unless the trace is one span shown whole.
fn header(seen: &SeenTrace<'_>, shown: usize, wording: Wording) -> Option<String> {
    let (trace, total) = (seen.trace(), seen.total());
    let mut spans: Vec<_> =
        trace.spans().iter().filter(|it| seen.span(it.span_id()).is_some()).collect();
    if spans.len() == 1 && shown == total {
        return None;
    }
    // Sorting by the path from the root puts each sub-chain under its parent.
    spans.sort_by_cached_key(|span| {
        let lineage = std::iter::once(*span).chain(trace.ancestors(span.span_id()));
        let mut path: Vec<_> = lineage.map(|span| trace.spans().element_offset(span)).collect();
        path.reverse();
        path
    });
    let characters = spans.iter().map(|span| seen.tally(span).characters).sum();
    let mut text = wording.header(seen.msg_id, shown, total, characters);
    for span in spans {
        let Tally { records, characters } = seen.tally(span);
        let depth = trace.ancestors(span.span_id()).count();
        text.extend(["\n", &span_line(span, depth, records, characters)]);
    }
    Some(text)
}
