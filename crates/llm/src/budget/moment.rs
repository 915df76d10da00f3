//! When to fold, and how far.
//!
//! A fold in the middle of a task takes what the model is working on, which it then reads again. Any
//! fold also makes the provider write the rest of the prompt to its cache anew. So a prompt that is well
//! filled does not wait until it is full. It folds when a new turn begins, where that does little
//! harm, or after a pause that the cache has not outlasted, where that costs nothing.

use std::time::Duration;

use foldback_schema::{Place, Timestamp};

use super::fitter::{Clips, Draft, Fitter};
use super::report::FoldCause;
use super::state::State;
use crate::proportions::{
    AFTER_PAUSE, AT_NEW_TURN, BEFORE_LARGE_TURN, LEAST_FOR_EARLY_FOLD, Percent, WHOLE_TASK,
};
use crate::timeline::{Body, Unit};

/// What a fold takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// The steps of finished turns. The running task, which begins at this place, stays whole.
    FinishedTurns(Place),
    /// The running task's older steps too.
    Task,
}

/// The units from the cut on, split where the running task begins.
pub(super) struct Turns<'d, 'a> {
    fitter: &'d Fitter<'a, 'd>,
    finished: &'d [Unit<'a>],
    task: &'d [Unit<'a>],
}

impl<'d, 'a> Turns<'d, 'a> {
    pub(super) fn of(fitter: &'d Fitter<'a, 'd>, state: &State, draft: &'d Draft<'a>) -> Self {
        let cut = draft.units.iter().position(|unit| unit.place >= state.cut);
        let live = &draft.units[cut.unwrap_or(draft.units.len())..];
        let last_account = live.iter().rposition(|unit| fitter.is_account(unit));
        let (finished, task) = live.split_at(last_account.map_or(0, |index| index + 1));
        Self { fitter, finished, task }
    }

    /// How far a fold must reach, once the task has grown by `growth` tokens.
    pub(super) fn reach(&self, growth: usize, clips: &mut Clips) -> Reach {
        let most = WHOLE_TASK.of(self.fitter.available());
        match self.task.iter().find(|unit| !matches!(unit.body, Body::Label(_))) {
            Some(first)
                if !self.finished.is_empty()
                    && self.fitter.weigh_all(self.task, clips) + growth <= most =>
            {
                Reach::FinishedTurns(first.place)
            }
            _ => Reach::Task,
        }
    }

    /// The fold that is worth making now, though `free` tokens of the budget are left.
    pub(super) fn early_fold(&self, free: usize, clips: &mut Clips) -> Option<(FoldCause, Reach)> {
        let least = |part| least(self.fitter, part);
        let units = || self.finished.iter().chain(self.task);
        let latest_reply = units().rfind(|unit| unit.reply().is_some())?;
        let is_new_turn = matches!(latest_reply.body, Body::Answer(..));
        let cache_has_expired =
            self.fitter.outlasts_cache(pause_after(latest_reply, units().last()?));
        if !is_new_turn && !cache_has_expired {
            return None;
        }

        let finished = self.weigh_steps(self.finished, clips);
        if cache_has_expired {
            if finished >= least(AFTER_PAUSE) {
                return Some((FoldCause::Pause, self.reach(0, clips)));
            }
            // Every fold keeps the newest step.
            let older = self.task.iter().filter(|unit| unit.place < latest_reply.place);
            if finished + self.weigh_steps(older, clips) >= least(AFTER_PAUSE) {
                return Some((FoldCause::Pause, Reach::Task));
            }
        }
        let last_turn = self.finished.iter().rfind(|unit| is_step(unit))?.place.msg_id();
        let last_turn = self.finished.iter().filter(|unit| unit.place.msg_id() == last_turn);
        let next_may_not_fit = self.weigh_steps(last_turn, clips) > free;
        let part = if next_may_not_fit { BEFORE_LARGE_TURN } else { AT_NEW_TURN };
        let reach = self.reach(0, clips);
        (is_new_turn && finished >= least(part) && reach != Reach::Task)
            .then_some((FoldCause::NewTurn, reach))
    }

    fn weigh_steps(
        &self,
        units: impl IntoIterator<Item = &'d Unit<'a>>,
        clips: &mut Clips,
    ) -> usize {
        let steps = units.into_iter().filter(|unit| is_step(unit));
        steps.map(|step| self.fitter.weigh(step, clips)).sum()
    }
}

/// The fewest tokens of steps for which any moment brings an early fold.
pub(super) fn least_steps(fitter: &Fitter<'_, '_>) -> usize {
    least(fitter, AFTER_PAUSE).min(least(fitter, AT_NEW_TURN)).min(least(fitter, BEFORE_LARGE_TURN))
}

fn least(fitter: &Fitter<'_, '_>, part: Percent) -> usize {
    part.of(fitter.available()).max(LEAST_FOR_EARLY_FOLD)
}

fn is_step(unit: &Unit<'_>) -> bool {
    unit.results().next().is_some()
}

/// The time from `reply` to the end of `newest`, by their stored times.
fn pause_after(reply: &Unit<'_>, newest: &Unit<'_>) -> Duration {
    let replied = times_of(reply).next();
    let pause = replied.zip(times_of(newest).max());
    Duration::from_millis(pause.map_or(0, |(replied, now)| now.get().saturating_sub(replied.get())))
}

fn times_of<'a>(unit: &Unit<'a>) -> impl Iterator<Item = Timestamp> + use<'a> {
    let (message, records) = match unit.body {
        Body::User(user) => (Some(user.create_ts()), &[][..]),
        Body::Answer(answer, _) => (Some(answer.create_ts()), &[][..]),
        Body::Step(step) => (None, step.records()),
        _ => (None, &[][..]),
    };
    message.into_iter().chain(records.iter().map(|record| record.create_ts()))
}
