//! One conversation under each policy.

use foldback_llm::Policy;
use serde::Serialize;

use super::forecast::{CANDIDATES, Compared};
use crate::schema::ToolSpec;
use crate::{Bill, CostModel, ReplayError};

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
        let (classic, budgeted, limit) = if self.replay.policy.token_budget().is_some() {
            let classic = self.under(&Policy::default()).await.map(|(_, bill)| bill);
            (classic, Ok(replayed.clone()), self.replay.limit())
        } else {
            let budgeted = self.under(budget).await;
            let limit = budgeted.as_ref().ok().and_then(|(replay, _)| replay.limit());
            (Ok(replayed.clone()), budgeted.map(|(_, bill)| bill), limit)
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

        let keeps_notes =
            budget.recall_specs().iter().any(|tool| tool.name() == ToolSpec::KEEP_NOTES);
        let preamble = self.replay.policy.count_preamble(self.replay.preamble());
        let mut candidates = [const { None }; CANDIDATES.len()];
        for (bill, tokens) in candidates.iter_mut().zip(CANDIDATES) {
            let policy = Policy::history_budget(tokens).with_notes(keeps_notes);
            *bill = if policy.request_limit(preamble) == self.replay.limit() {
                Some(replayed.clone())
            } else {
                self.under(&policy).await.ok().map(|(_, bill)| bill)
            };
        }
        let calls = Compared::all(self.priced_calls(), &baseline, &replayed, &candidates);
        Comparison { rows, baseline, calls }
    }
}
