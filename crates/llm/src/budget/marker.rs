//! The markers that stand in the gaps between what a fold keeps.

use std::sync::Arc;

use foldback_schema::{MsgId, Place, RecordId};

use super::state::Kept;
use crate::locale::Line;
use crate::timeline::{Timeline, Unit};

/// What the markers tell the model, so that it can carry on without the folded steps.
#[derive(Default)]
pub(super) struct Handover {
    /// Oldest first.
    pub(super) digest: Vec<Line>,
    pub(super) summary: Option<String>,
    pub(super) notes: Option<String>,
}

/// The part of a prompt before `cut`: the `kept` units, oldest first, with a marker in each gap.
///
/// A marker says what its gap holds, and shows the digest's lines for that gap. The last one also has
/// the summary and the notes, and says how to get things back.
pub(super) fn markers(
    timeline: &Timeline<'_>,
    kept: &[&Unit<'_>],
    cut: Place,
    handover: &Handover,
) -> Vec<Kept> {
    let starts = std::iter::once(timeline.start()).chain(kept.iter().map(|unit| unit.end()));
    let ends = kept.iter().map(|unit| unit.place).chain([cut]);
    let (mut gaps, mut titled) = (Vec::new(), false);
    for (after, before) in starts.zip(ends) {
        let mut lines = range_lines(timeline, after, before);
        let digest: Vec<_> = handover
            .digest
            .iter()
            .filter(|line| after < line.place && line.place < before)
            .collect();
        if !lines.is_empty() && !digest.is_empty() {
            let wording = timeline.wording;
            let title = if titled { wording.short_digest_title() } else { wording.digest_title() };
            lines.push(title.to_owned());
            titled = true;
            // A gap within one trace has named that trace already.
            let named = (after.msg_id() == before.msg_id()).then(|| after.msg_id());
            lines.extend(timeline.wording.digest_lines(digest, named));
        }
        gaps.push(lines);
    }
    if let Some(last) = gaps.iter_mut().rfind(|lines| !lines.is_empty()) {
        last.extend(handover.summary.clone());
        last.extend(handover.notes.clone());
        last.extend(timeline.wording.recall_hint());
    }

    let mut pieces = Vec::new();
    for (index, lines) in gaps.into_iter().enumerate() {
        if !lines.is_empty() {
            pieces.push(Kept::Marker(Arc::new(lines.join("\n").into())));
        }
        pieces.extend(kept.get(index).map(|unit| Kept::Shown(unit.place)));
    }
    pieces
}

/// Says what lies strictly between two places, in at most three lines: one for the rest of the first
/// place's trace, one for the whole messages between, and one for the start of the second place's trace.
fn range_lines(timeline: &Timeline<'_>, after: Place, before: Place) -> Vec<String> {
    let (from, to) = (after.msg_id(), before.msg_id());
    if before <= after {
        return Vec::new();
    }
    if from == to {
        return records(timeline, after, before.record(), false).into_iter().collect();
    }
    let ends_at_message = before == Place::message(to);
    // The ids of the messages that lie wholly in the gap.
    let (mut first, last) = (from.get() + 1, if ends_at_message { to.get() - 1 } else { to.get() });
    // A trace's last reply is also the next message, its answer. It is counted with the trace.
    let promoted = timeline.user(from).and_then(|user| user.intermediate_trace().promoted());
    let with_answer = first <= last && promoted.is_some() && timeline.inject_trace;
    if with_answer {
        first += 1;
    }
    let messages = (first <= last)
        .then(|| timeline.wording.folded_messages(MsgId::new(first), MsgId::new(last)));
    let rest = records(timeline, after, RecordId::new(u32::MAX), with_answer);
    let start = records(timeline, Place::message(to), before.record(), false);
    [rest, messages, start].into_iter().flatten().collect()
}

/// The line for the records of one trace between `after` and `before`, if the chain would see any.
fn records(
    timeline: &Timeline<'_>,
    after: Place,
    before: RecordId,
    with_answer: bool,
) -> Option<String> {
    let seen = timeline.trace(after.msg_id())?;
    let trace = seen.trace();
    let log = trace.log_from(RecordId::new(after.record().get().saturating_add(1)));
    let log = &log[..log.partition_point(|record| record.number() < before)];
    let answer = trace.promoted().filter(|_| with_answer);
    let first = seen.steps(log).next().map(|step| step.place.record()).or(answer)?;
    let last = answer.or_else(|| Some(seen.steps(log).next_back()?.end().record()))?;
    let count = trace.log_from(first).partition_point(|record| record.number() <= last);
    Some(timeline.wording.folded_records(after.msg_id(), count, first..=last))
}
