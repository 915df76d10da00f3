//! The steps that show the files which the model is working on. If a fold took them, the model would
//! read those files again before it could edit them.

use std::collections::HashSet;

use foldback_schema::ToolCall;

use crate::digest::Action;
use crate::text;
use crate::timeline::Unit;

/// A file is in use if one of this many latest steps has read or changed it.
const LATEST_STEPS: usize = 8;

/// The indices of the steps before `end` that read or changed a file in use, the most useful first:
/// the latest read of each file, and then the others from the newest to the oldest. A read that was
/// made again later is left out.
pub(super) fn working_set(units: &[Unit<'_>], end: usize) -> Vec<usize> {
    let steps = units.iter().enumerate().rev().filter(|(_, unit)| unit.results().next().is_some());
    let latest = steps.clone().take(LATEST_STEPS).flat_map(|(_, step)| calls_that_worked(step));
    let in_use: HashSet<_> = latest.flat_map(|call| files_of(&Action::of(call))).collect();

    let (mut latest_reads, mut others) = (Vec::new(), Vec::new());
    let (mut files_read, mut reads) = (HashSet::new(), HashSet::new());
    for (index, step) in steps {
        let (mut is_latest_read, mut is_useful) = (false, false);
        let may_name_one =
            |call: &&ToolCall| in_use.iter().any(|file| call.arguments().contains(file));
        for call in calls_that_worked(step).filter(may_name_one) {
            let action = Action::of(call);
            if action.looks() && !reads.insert(call.arguments()) {
                continue;
            }
            for file in files_of(&action).into_iter().filter(|file| in_use.contains(file)) {
                is_useful = true;
                is_latest_read |= action.looks() && files_read.insert(file);
            }
        }
        if index < end && is_latest_read {
            latest_reads.push(index);
        } else if index < end && is_useful {
            others.push(index);
        }
    }
    latest_reads.extend(others);
    latest_reads
}

fn calls_that_worked<'a>(step: &Unit<'a>) -> impl Iterator<Item = &'a ToolCall> + use<'a> {
    let calls = step.reply().into_iter().flat_map(|reply| reply.calls()).zip(step.results());
    calls.filter(|(_, result)| !result.is_error()).map(|(call, _)| call)
}

/// The files that `action` reads or changes. They are named without their folders, since one call
/// gives a whole path where the next gives a relative one.
fn files_of(action: &Action) -> Vec<String> {
    if !action.looks() && !action.changes() {
        return Vec::new();
    }
    let has_extension = |name: &&str| {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        extension.starts_with(|letter: char| letter.is_ascii_alphabetic())
    };
    let names = text::names(&action.call).filter_map(|path| path.rsplit('/').next());
    names.filter(has_extension).map(str::to_owned).collect()
}
