//! Counts a call once, however many logs repeat it.

use std::collections::{HashMap, HashSet};

use foldback::replay::PricedCall;
use foldback::schema::Timestamp;

use super::totals::Log;

/// A log from before `--since`. It is not replayed, but later logs may repeat its calls.
pub(super) struct EarlierLog {
    pub(super) lineage: Vec<String>,
    pub(super) ids: Vec<u64>,
}

/// A forked or resumed log repeats its parent's calls, sometimes under new times. Each call is left to
/// the first log that has its best copy.
pub(super) fn count_each_call_once(
    logs: &mut [Log],
    earlier: &[EarlierLog],
    since: Option<Timestamp>,
) {
    let lineages = logs.iter().map(|log| &log.lineage);
    let families = Families::of(lineages.chain(earlier.iter().map(|log| &log.lineage)));
    let mut seen = HashSet::new();
    for log in earlier {
        let family = families.number_of(&log.lineage);
        seen.extend(log.ids.iter().map(|&id| (family, id)));
    }

    let (mut best_ranks, mut reported_times) = (HashMap::new(), HashSet::new());
    for log in &*logs {
        let family = families.number_of(&log.lineage);
        for call in log.report.comparison.calls() {
            let Some(id) = call.id else { continue };
            let best = best_ranks.entry((family, id)).or_default();
            *best = rank(&call).max(*best);
            reported_times.extend(family.zip(call.time));
        }
    }

    let mut oldest_first: Vec<_> = logs.iter_mut().collect();
    oldest_first.sort_by_key(|log| log.times);
    for log in oldest_first {
        let family = families.number_of(&log.lineage);
        log.report.comparison.retain(|call| {
            let is_first = match call.id {
                Some(id) => best_ranks[&(family, id)] == rank(call) && seen.insert((family, id)),
                // A copy that ends in mid-reply lacks that call's usage, but has its time.
                None => family.zip(call.time).is_none_or(|time| !reported_times.contains(&time)),
            };
            is_first && call.time >= since
        });
    }
}

/// A copy on a main thread is better than a side call, and a whole reply than the start of one.
fn rank(call: &PricedCall) -> (bool, u64) {
    (!call.is_side, call.usage.output_tokens)
}

/// The groups of logs that their [lineages](foldback::replay::Recording::lineage) tie together.
#[derive(Default)]
struct Families {
    /// The first log that has each id.
    holders: HashMap<String, usize>,
    /// For each log, a later one of its family, or itself if it is the last.
    next: Vec<usize>,
}

impl Families {
    fn of<'a>(lineages: impl Iterator<Item = &'a Vec<String>>) -> Self {
        let mut families = Self::default();
        for (log, lineage) in lineages.enumerate() {
            families.next.push(log);
            for id in lineage {
                let holder = *families.holders.entry(id.clone()).or_insert(log);
                let last = families.last_of(holder);
                families.next[last] = log;
            }
        }
        families
    }

    /// `None` for a log with no lineage.
    fn number_of(&self, lineage: &[String]) -> Option<usize> {
        Some(self.last_of(*self.holders.get(lineage.first()?)?))
    }

    fn last_of(&self, mut log: usize) -> usize {
        while self.next[log] != log {
            log = self.next[log];
        }
        log
    }
}
