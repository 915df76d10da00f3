//! One conversation under each policy, and which budget to use.

use foldback_llm::Policy;
use serde::Serialize;

use crate::schema::ToolSpec;
use crate::{Bill, CostModel, ReplayError};

/// The history budgets that advice chooses from.
const CANDIDATES: [usize; 5] = [8_000, 16_000, 32_000, 64_000, 128_000];
/// A smaller difference in cost, as a share of the baseline, is not worth showing the model less.
const WORTHWHILE: f64 = 0.05;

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
    /// The total cost under each of the candidate budgets that could run.
    candidates: [Option<f64>; CANDIDATES.len()],
}

impl CostModel<'_> {
    /// Bills every strategy. `budget` is the policy of the budget's row, and sets the size of the
    /// sliding window. If a budget was replayed, pass that one.
    pub async fn compare(&self, budget: &Policy) -> Comparison {
        let (classic, budgeted, limit) = if self.replay.policy.token_budget().is_some() {
            let classic = self.under(&Policy::default()).await.map(|(_, bill)| bill);
            (classic, Ok(self.replayed()), self.replay.limit())
        } else {
            let budgeted = self.under(budget).await;
            let limit = budgeted.as_ref().ok().and_then(|(replay, _)| replay.limit());
            (Ok(self.replayed()), budgeted.map(|(_, bill)| bill), limit)
        };
        let window =
            self.history.sliding_window(limit.or(budget.token_budget()).unwrap_or(usize::MAX));
        let hiding = self.history.hiding_old_results(&self.replay.policy);
        let rows = [
            (Strategy::Everything, Ok(self.everything())),
            (Strategy::SlidingWindow, Ok(self.bill(window))),
            (Strategy::HideOldResults, Ok(self.bill(hiding))),
            (Strategy::Classic, classic),
            (Strategy::Budget, budgeted),
        ];
        let rows = rows.into_iter().chain(self.agent().map(|bill| (Strategy::Agent, Ok(bill))));
        let rows = rows.map(|(strategy, bill)| Row { strategy, bill }).collect();

        let keeps_notes = budget.recall_specs().iter().any(|it| it.name() == ToolSpec::KEEP_NOTES);
        let mut candidates = [None; CANDIDATES.len()];
        for (cost, tokens) in candidates.iter_mut().zip(CANDIDATES) {
            let policy = Policy::history_budget(tokens).with_notes(keeps_notes);
            let replayed = self.under(&policy).await;
            *cost = replayed.ok().map(|(_, bill)| bill.total_cost());
        }
        Comparison { rows, baseline: self.baseline(), candidates }
    }
}

/// Which budget to use.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The tokens to give `Policy::history_budget`.
    pub history_budget: usize,
    /// The total cost under that budget, as a multiple of the baseline.
    pub total_cost_ratio: f64,
}

impl Advice {
    /// The one budget to use for all of these conversations, or `None` if none saves 5%.
    ///
    /// It tries history budgets from 8,000 to 128,000 tokens. A larger one shows the model more, so
    /// it picks the largest that costs within 0.05 of the cheapest.
    pub fn over<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>) -> Option<Self> {
        let (mut baseline, mut costs) = (0.0, [Some(0.0); CANDIDATES.len()]);
        for comparison in comparisons {
            baseline += comparison.baseline.total_cost();
            for (sum, cost) in costs.iter_mut().zip(comparison.candidates) {
                *sum = sum.zip(cost).map(|(sum, cost)| sum + cost);
            }
        }
        let candidates = CANDIDATES.into_iter().zip(costs).filter_map(|(history_budget, cost)| {
            Some(Self { history_budget, total_cost_ratio: cost? / baseline })
        });
        let paying: Vec<_> =
            candidates.filter(|it| it.total_cost_ratio <= 1.0 - WORTHWHILE).collect();
        let cheapest = paying.iter().map(|it| it.total_cost_ratio).reduce(f64::min)?;
        paying.into_iter().rfind(|it| it.total_cost_ratio <= cheapest + WORTHWHILE)
    }
}
