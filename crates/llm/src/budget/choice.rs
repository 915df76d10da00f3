//! Chooses which units a fold keeps.

use std::collections::HashSet;

use foldback_schema::{NoteKind, Place, RecordBody, RecordId};

use super::clip::{Share, is_huge};
use super::fitter::{Clips, Fitter};
use super::instructions;
use super::model_notes::only_keeps_notes;
use super::moment::Reach;
use super::state::State;
use super::working_set::working_set;
use crate::proportions::{Allowance, QUOTED_OF_ACCOUNT, SAVING_ON_ACCOUNTS};
use crate::timeline::{Body, Instruction, Unit};

/// About what one more marker costs.
const MARKER: usize = 24;
/// The tokens that are left of a large result in a step that is kept for its instructions.
const BESIDE_INSTRUCTIONS: usize = 100;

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
        let essential = essentials(fitter, &units, newest);
        Self { essential, units, old_cut: old.cut, first_live, newest }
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

    /// The choice that also keeps what `allowance` holds. In order of need, that is the recent steps,
    /// the user's words, the running task if the fold does not `reach` it, finished turns' answers, and
    /// the steps that show the files in use.
    pub(super) fn within(
        &self,
        fitter: &Fitter<'_, '_>,
        allowance: &Allowance,
        reach: Reach,
        clips: &mut Clips,
    ) -> Choice<'_, 'a> {
        let mut tokens = allowance.recent;
        let mut first = self.walk_back(self.newest, |index| {
            self.essential[index] || take(fitter, &self.units[index], 0, &mut tokens, clips)
        });
        let mut left = allowance.units.saturating_sub(allowance.recent - tokens);

        let mut keep = self.essential.clone();
        for index in self.instructions(fitter, first, allowance, reach, clips) {
            keep[index] = true;
            left = left.saturating_sub(fitter.weigh(&self.units[index], clips) + MARKER);
        }
        // A client may end with a message that it never stores, so no cut goes among unanswered ones.
        let unanswered = self.units.iter().rev().take_while(|unit| unit.reply().is_none());
        let start = match reach {
            Reach::FinishedTurns(task) => Some(task),
            Reach::Task => unanswered.last().map(|unit| unit.place),
        };
        if let Some(start) = start {
            first = self.walk_back(first, |index| {
                let unit = &self.units[index];
                unit.place >= start && (keep[index] || take(fitter, unit, 0, &mut left, clips))
            });
        }
        for index in self.accounts(fitter, first, allowance.accounts, clips) {
            keep[index] = take(fitter, &self.units[index], MARKER, &mut left, clips);
        }
        let mut tokens = allowance.working_set.min(left);
        for index in working_set(&self.units, first) {
            keep[index] =
                keep[index] || take(fitter, &self.units[index], MARKER, &mut tokens, clips);
        }
        self.choice(first, &keep)
    }

    /// Walks back from `first` for as long as `takes` accepts each index, and returns where a cut can go.
    fn walk_back(&self, mut first: usize, mut takes: impl FnMut(usize) -> bool) -> usize {
        for index in (self.first_live..first).rev().take_while(|&index| takes(index)) {
            // A header shares the place of the step after it, so no cut can part them.
            if index == 0 || self.units[index - 1].place != self.units[index].place {
                first = index;
            }
        }
        first
    }

    /// The indices of the instructions before `end` that are kept. A skill or a plan of a finished turn
    /// may or may not still apply, so those get less room than the running task's.
    fn instructions(
        &self,
        fitter: &Fitter<'_, '_>,
        end: usize,
        allowance: &Allowance,
        reach: Reach,
        clips: &mut Clips,
    ) -> Vec<usize> {
        let last_account = self.units.iter().rfind(|unit| fitter.is_account(unit));
        let mut for_old_guides = allowance.old_guides;
        let weigh = |unit: &Unit<'_>, instructions: &[Instruction<'_>]| {
            let most = allowance.instructions.checked_sub(MARKER)?;
            let stays_whole = matches!(reach, Reach::FinishedTurns(task) if unit.place >= task);
            if !stays_whole && weigh_within(fitter, unit, most, clips).is_none() {
                clip_other_results(fitter, unit, instructions, clips);
            }
            let size = weigh_within(fitter, unit, most, clips)? + MARKER;
            let is_guide = instructions.iter().all(|found| found.key().is_some());
            if is_guide && last_account.is_some_and(|account| unit.place < account.place) {
                for_old_guides = for_old_guides.checked_sub(size)?;
            }
            Some(size)
        };
        instructions::choose(&self.units, &self.essential, end, allowance.instructions, weigh)
    }

    /// The indices of the finished turns' answers before `end` that are kept, newest first.
    ///
    /// The user may be replying to the latest, so it is kept whatever its size. The others are kept if
    /// all fit in `tokens`, and folding them would save little. Otherwise only the newest that stay within
    /// half of both limits are, so that the next few folds need not drop any.
    fn accounts(
        &self,
        fitter: &Fitter<'_, '_>,
        end: usize,
        tokens: usize,
        clips: &mut Clips,
    ) -> Vec<usize> {
        let all =
            (0..self.units.len()).rev().filter(|&index| fitter.is_account(&self.units[index]));
        let (mut chosen, mut used, mut saving, mut within_half) = (Vec::new(), 0, 0, 1);
        for index in all {
            if !chosen.is_empty() {
                let size = fitter.weigh(&self.units[index], clips) + MARKER;
                used += size;
                saving += size.saturating_sub(QUOTED_OF_ACCOUNT);
            }
            if used > tokens || saving > SAVING_ON_ACCOUNTS {
                chosen.truncate(within_half);
                break;
            }
            chosen.push(index);
            if used <= tokens / 2 && saving <= SAVING_ON_ACCOUNTS / 2 {
                within_half = chosen.len();
            }
        }
        chosen.retain(|&index| index < end);
        chosen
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

/// For each of `units`, whether it is always shown. The `newest` step is fitted in by its own rules,
/// even if it holds instructions, since the model has yet to read its other results.
fn essentials(fitter: &Fitter<'_, '_>, units: &[Unit<'_>], newest: usize) -> Vec<bool> {
    let task = first_and_latest(units);
    let mut essential = vec![false; units.len()];
    let (mut keys_seen, mut contexts_seen) = (HashSet::new(), HashSet::new());
    let mut instructions_seen = HashSet::new();
    for (index, unit) in units.iter().enumerate().rev() {
        // A pin replaces the earlier ones of its key. A turn's context is needed only once, however
        // many chains have recorded it.
        let is_replaced = unit.note().is_some_and(|note| match note.key() {
            Some(key) => !keys_seen.insert(key),
            None => {
                note.kind() == NoteKind::Context && !contexts_seen.insert(note.content().text())
            }
        });
        // A tool's instructions give way to a later pin of their key, and never replace a pin.
        let mut instructs = false;
        for key in unit.instruction_keys() {
            instructs |= instructions_seen.insert(key) && !keys_seen.contains(key);
        }
        essential[index] = match unit.body {
            _ if instructs => index < newest,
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

/// Takes the size of `unit`, and `extra` beside it, from `tokens`. Returns whether they were enough.
fn take(
    fitter: &Fitter<'_, '_>,
    unit: &Unit<'_>,
    extra: usize,
    tokens: &mut usize,
    clips: &mut Clips,
) -> bool {
    let size = tokens.checked_sub(extra).and_then(|most| weigh_within(fitter, unit, most, clips));
    *tokens -= size.map_or(0, |size| size + extra);
    size.is_some()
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

/// Cuts down the results that share a step with its `instructions`, which they would crowd out.
fn clip_other_results(
    fitter: &Fitter<'_, '_>,
    unit: &Unit<'_>,
    instructions: &[Instruction<'_>],
    clips: &mut Clips,
) {
    let own: Vec<_> = instructions.iter().filter_map(|it| Some(it.result()?.call_id())).collect();
    for (place, body) in unit.records() {
        if matches!(&body, RecordBody::Result(result) if !own.contains(&result.call_id()))
            && let Some(clip) =
                fitter.clipper().clip(place, &body, Share::strict(BESIDE_INSTRUCTIONS))
        {
            clips.records.insert(place, clip);
            clips.changed = true;
        }
    }
}

fn place_after(place: Place) -> Place {
    Place::new(place.msg_id(), RecordId::new(place.record().get().saturating_add(1)))
}
