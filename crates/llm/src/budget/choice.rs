//! Chooses which units a fold keeps.

use std::collections::HashSet;

use foldback_schema::{NoteKind, Place, RecordId};

use super::clip::is_huge;
use super::fitter::{Clips, Fitter};
use super::instructions;
use super::model_notes::only_keeps_notes;
use super::state::State;
use crate::proportions::Allowance;
use crate::timeline::{Body, Unit};

/// About what one more marker costs.
const MARKER: usize = 24;

/// The units that a fold chooses from: those that the old state shows, without its markers.
pub(super) struct Candidates<'a> {
    /// Oldest first.
    units: Vec<Unit<'a>>,
    /// For each unit, whether it is one of the essentials.
    essential: Vec<bool>,
    /// A fold never moves the cut back.
    old_cut: Place,
    /// The index of the first unit from the old cut on.
    first_live: usize,
    /// The index where the newest step starts.
    newest: usize,
}

/// What a fold keeps and what it folds, each oldest first.
pub(super) struct Choice<'c, 'a> {
    /// What stays before the cut.
    pub(super) kept: Vec<&'c Unit<'a>>,
    pub(super) cut: Place,
    /// What stays from the cut on.
    pub(super) recent: &'c [Unit<'a>],
    pub(super) folded: Vec<&'c Unit<'a>>,
}

impl<'a> Candidates<'a> {
    pub(super) fn new(fitter: &Fitter<'a, '_>, old: &State) -> Self {
        let live = fitter.timeline.newest_first().take_while(|unit| unit.place >= old.cut);
        let units =
            live.chain(old.kept_places().rev().filter_map(|place| fitter.timeline.unit_at(place)));
        let mut units: Vec<_> =
            units.filter(|unit| !matches!(unit.body, Body::HiddenRecords(_))).collect();
        units.reverse();

        let first_live = units.partition_point(|unit| unit.place < old.cut);
        let newest = first_live + newest_step(fitter, &units[first_live..]);
        Self { essential: essentials(fitter, &units), units, old_cut: old.cut, first_live, newest }
    }

    pub(super) fn all(&self) -> &[Unit<'a>] {
        &self.units
    }

    pub(super) fn essentials(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.indices(0, true).map(|index| &self.units[index])
    }

    /// The newest step and what follows it, apart from any essentials among that.
    pub(super) fn newest(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.indices(self.newest, false).map(|index| &self.units[index])
    }

    /// Lets the older half of the pinned units be folded, counting only those `before` a place if one
    /// is given. Returns `false` if none is left. The first and latest user messages stay.
    pub(super) fn unpin_older_half(&mut self, before: Option<Place>) -> bool {
        let task = first_and_latest(&self.units);
        let may_go = |&index: &usize| {
            !task.contains(&Some(index)) && before.is_none_or(|end| self.units[index].place < end)
        };
        let pinned: Vec<_> = self.indices(0, true).filter(may_go).collect();
        for &index in &pinned[..pinned.len().div_ceil(2)] {
            self.essential[index] = false;
        }
        !pinned.is_empty()
    }

    /// Lets the newest step be folded too. Returns `false` if it has been given up already.
    pub(super) fn give_up_newest(&mut self) -> bool {
        let had_one = self.newest().next().is_some();
        self.newest = self.units.len();
        had_one
    }

    /// The choice that keeps only the essentials and the newest step.
    pub(super) fn least(&self) -> Choice<'_, 'a> {
        self.choice(self.newest, &self.essential)
    }

    /// The choice that also keeps as many recent steps and instructions as `allowance` holds.
    pub(super) fn within(
        &self,
        fitter: &Fitter<'_, '_>,
        allowance: &Allowance,
        clips: &mut Clips,
    ) -> Choice<'_, 'a> {
        let first_recent = self.first_recent(fitter, allowance.recent, clips);
        let mut keep = self.essential.clone();
        let tokens = allowance.instructions;
        let weigh = |unit: &Unit<'_>| {
            Some(weigh_within(fitter, unit, tokens.checked_sub(MARKER)?, clips)? + MARKER)
        };
        for index in instructions::choose(&self.units, &self.essential, first_recent, tokens, weigh)
        {
            keep[index] = true;
        }
        self.choice(first_recent, &keep)
    }

    /// Walks back from the newest step until `tokens` are spent, and returns the index that it reached.
    fn first_recent(&self, fitter: &Fitter<'_, '_>, mut tokens: usize, clips: &mut Clips) -> usize {
        let mut first = self.newest;
        for index in (self.first_live..self.newest).rev() {
            if !self.essential[index] {
                let Some(size) = weigh_within(fitter, &self.units[index], tokens, clips) else {
                    break;
                };
                tokens -= size;
            }
            // A header shares the place of the step after it, so no cut can part them.
            if index == 0 || self.units[index - 1].place != self.units[index].place {
                first = index;
            }
        }
        first
    }

    /// The choice that cuts before `first_recent`, and keeps the earlier units that `keep` marks.
    fn choice(&self, first_recent: usize, keep: &[bool]) -> Choice<'_, 'a> {
        let (earlier, recent) = self.units.split_at(first_recent);
        let (mut kept, mut folded) = (Vec::new(), Vec::new());
        for (unit, &keep) in earlier.iter().zip(keep) {
            if keep { kept.push(unit) } else { folded.push(unit) }
        }
        let cut = match (recent.first(), earlier.last()) {
            (Some(first), _) => first.place,
            (None, Some(last)) => place_after(last.end()).max(self.old_cut),
            (None, None) => self.old_cut,
        };
        Choice { kept, cut, recent, folded }
    }

    /// The indices from `start` on of the units that are, or are not, essential.
    fn indices(&self, start: usize, essential: bool) -> impl Iterator<Item = usize> {
        (start..self.units.len()).filter(move |&index| self.essential[index] == essential)
    }
}

/// For each of `units`, whether it is always shown.
fn essentials(fitter: &Fitter<'_, '_>, units: &[Unit<'_>]) -> Vec<bool> {
    let task = first_and_latest(units);
    let mut essential = vec![false; units.len()];
    let (mut keys_seen, mut contexts_seen) = (HashSet::new(), HashSet::new());
    for (index, unit) in units.iter().enumerate().rev() {
        // A pin replaces the earlier ones of its key. A turn's context is needed only once, however
        // many chains have recorded it.
        let is_replaced = unit.note().is_some_and(|note| match note.key() {
            Some(key) => !keys_seen.insert(key),
            None => {
                note.kind() == NoteKind::Context && !contexts_seen.insert(note.content().text())
            }
        });
        essential[index] = match unit.body {
            Body::User(user) => user.is_pinned() || task.contains(&Some(index)),
            _ => fitter.is_pinned_note(unit) && !is_replaced,
        };
    }
    essential
}

/// The indices of the first and the latest user message.
fn first_and_latest(units: &[Unit<'_>]) -> [Option<usize>; 2] {
    [units.iter().position(is_user_text), units.iter().rposition(is_user_text)]
}

fn is_user_text(unit: &Unit<'_>) -> bool {
    matches!(unit.body, Body::User(user) if !user.content().is_empty())
}

/// The index where the newest step starts.
///
/// That step is the latest reply, if it has results or is the running chain's, whatever notes and messages
/// follow it. A reply that only keeps notes does not count, since it acted on nothing.
fn newest_step(fitter: &Fitter<'_, '_>, units: &[Unit<'_>]) -> usize {
    let mut replies = units.iter().rev().filter(|unit| unit.reply().is_some());
    let mut latest = replies.next();
    if latest.is_some_and(only_keeps_notes) {
        latest = replies.next().or(latest);
    }
    let is_pending =
        |unit: &&Unit<'_>| unit.results().next().is_some() || fitter.timeline.is_own(unit);
    let newest = latest.filter(is_pending).or(units.last());
    newest.map_or(0, |newest| units.partition_point(|unit| unit.place < newest.place))
}

/// The size of `unit`, if it is at most `most`. A huge user message is turned away without counting it.
fn weigh_within(
    fitter: &Fitter<'_, '_>,
    unit: &Unit<'_>,
    most: usize,
    clips: &mut Clips,
) -> Option<usize> {
    if let Body::User(user) = unit.body
        && is_huge(user.content().texts().map(str::len).sum(), most)
    {
        return None;
    }
    Some(fitter.weigh(unit, clips)).filter(|&size| size <= most)
}

fn place_after(place: Place) -> Place {
    Place::new(place.msg_id(), RecordId::new(place.record().get().saturating_add(1)))
}
