//! One conversation under each policy.

use foldback_llm::Policy;
use serde::Serialize;

use super::forecast::{CANDIDATES, Compared};
use crate::schema::ToolSpec;
use crate::{Bill, CostModel, Replay, ReplayError};

/// A way to choose what each prompt holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Strategy {
    /// The whole history.
    Everything,
    /// The first user message, and the newest steps that fit the budget.
    SlidingWindow,
    /// The whole history, with a few words in place of all but the newest results.
    HideOldResults,
    /// Foldback's classic rules.
    Classic,
    /// Foldback's budget.
    Budget,
    /// What the recorded agent sent, which shortened its history in its own way.
    Agent,
}

impl Strategy {
    /// How many results [`HideOldResults`](Self::HideOldResults) leaves as they are.
    pub const KEPT_RESULTS: usize = 10;
}

/// One strategy's figures.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// The strategy.
    pub strategy: Strategy,
    /// Its bill, or why it could not run.
    pub bill: Result<Bill, ReplayError>,
}

/// One conversation under each [`Strategy`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// In the order of the strategies. [`Agent`](Strategy::Agent) has one only if it applies.
    pub rows: Vec<Row>,
    /// See [`CostModel::baseline`].
    pub baseline: Bill,
    /// The calls that count in a [`Forecast`](crate::Forecast).
    pub(super) calls: Vec<Compared>,
}

impl CostModel<'_> {
    /// Bills every strategy. `budget` is the policy of the budget's row, and sets the size of the
    /// sliding window. If a budget was replayed, pass that one.
    pub async fn compare(&self, budget: &Policy) -> Comparison {
        let replayed = self.replayed();
        let keeps_notes =
            budget.recall_specs().iter().any(|tool| tool.name() == ToolSpec::KEEP_NOTES);
        let candidates =
            CANDIDATES.map(|tokens| Policy::history_budget(tokens).with_notes(keeps_notes));
        let preamble = self.replay.policy.count_preamble(self.replay.preamble());
        let is_replayed = |policy: &Policy| policy.request_limit(preamble) == self.replay.limit();
        let has_budget = self.replay.policy.token_budget().is_some();

        // The candidates that have not been replayed, and then the other of Foldback's two rows.
        let mut policies: Vec<_> =
            candidates.iter().filter(|policy| !is_replayed(policy)).cloned().collect();
        policies.push(if has_budget { Policy::default() } else { budget.clone() });
        let figures = |replay: Replay| (self.bill_of(&replay), replay.limit());
        let mut others = self.replay.under_each(&policies, figures).await;
        let other = others.remove(policies.len() - 1);
        let mut others = others.into_iter().map(|other| other.ok().map(|(bill, _)| bill));
        let candidates = candidates.map(|policy| {
            if is_replayed(&policy) { Some(replayed.clone()) } else { others.next()? }
        });

        let other_limit = other.as_ref().ok().and_then(|&(_, limit)| limit);
        let other = other.map(|(bill, _)| bill);
        let (classic, budgeted, limit) = if has_budget {
            (other, Ok(replayed.clone()), self.replay.limit())
        } else {
            (Ok(replayed.clone()), other, other_limit)
        };
        let window =
            self.history.sliding_window(limit.or(budget.token_budget()).unwrap_or(usize::MAX));
        let hiding = self.history.hiding_old_results(&self.replay.policy);
        let (everything, agent) = (self.everything(), self.agent());
        let baseline = agent.clone().unwrap_or_else(|| everything.clone());
        let rows = [
            (Strategy::Everything, Ok(everything)),
            (Strategy::SlidingWindow, Ok(self.bill(window))),
            (Strategy::HideOldResults, Ok(self.bill(hiding))),
            (Strategy::Classic, classic),
            (Strategy::Budget, budgeted),
        ];
        let rows = rows.into_iter().chain(agent.map(|bill| (Strategy::Agent, Ok(bill))));
        let rows = rows.map(|(strategy, bill)| Row { strategy, bill }).collect();

        let calls = Compared::all(self.priced_calls(), &baseline, &replayed, &candidates);
        Comparison { rows, baseline, calls }
    }
}
