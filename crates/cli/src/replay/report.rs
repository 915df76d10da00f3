//! The figures of one replay. As JSON, this is what `--json` prints.

use foldback::replay::{
    Advice, Bill, Calibration, Comparison, CostModel, Format, Pricing, Recording, Replay, Row,
    Strategy, Sums,
};
use foldback::schema::Usage;
use serde::Serialize;

use super::{Plan, method};
use crate::options::Allowance;
use crate::terminal::grouped;

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) source: String,
    pub(super) format: Format,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) model: Option<String>,
    pub(super) turns: usize,
    pub(super) model_calls: usize,
    tool_calls: usize,
    compactions: usize,
    pub(super) folds: usize,
    pub(super) method: String,
    prices: Pricing,
    #[serde(skip_serializing_if = "Option::is_none")]
    calibration: Option<Calibration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) recorded: Option<Recorded>,
    /// The calls outside the main thread, which are in none of the other figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) side_calls: Option<Sums>,
    /// The strategy that each ratio is a multiple of.
    pub(super) baseline: Strategy,
    pub(super) policies: Vec<Figures>,
    pub(super) advice: Option<Advice>,
    #[serde(skip)]
    pub(super) replayed: Bill,
    #[serde(skip)]
    pub(super) comparison: Comparison,
}

/// What the log says that the provider counted.
#[derive(Serialize)]
pub(super) struct Recorded {
    input_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    output_tokens: u64,
    model_calls: usize,
    peak_tokens: usize,
    total_cost_ratio: f64,
    cost_usd: Option<f64>,
    #[serde(skip)]
    pub(super) bill: Bill,
}

#[derive(Serialize)]
pub(super) struct Figures {
    policy: Strategy,
    #[serde(skip)]
    pub(super) label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    history_only: bool,
    pub(super) replayed: bool,
    #[serde(flatten)]
    pub(super) outcome: Outcome,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Outcome {
    Ran {
        #[serde(flatten)]
        bill: Bill,
        /// Of the prompts alone.
        cost_ratio: f64,
        total_cost: f64,
        total_cost_ratio: f64,
        ratio_range: [f64; 2],
    },
    Failed {
        error: String,
    },
}

impl Report {
    pub(super) async fn new(
        source: String,
        recording: &Recording,
        replay: &Replay,
        costs: &CostModel<'_>,
        plan: &Plan,
    ) -> Self {
        let (comparison, replayed) = (costs.compare(&plan.budget_policy).await, costs.replayed());
        let baseline = &comparison.baseline;
        let has_agent = comparison.rows.iter().any(|row| row.strategy == Strategy::Agent);
        let recorded = recording.usage().zip(costs.recorded());
        let mut side_calls = None::<Sums>;
        for call in comparison.calls().filter(|call| call.is_side) {
            side_calls.get_or_insert_default().add(&call);
        }
        Self {
            source,
            format: recording.format(),
            model: recording.model().map(str::to_owned),
            turns: replay.conversation().users().filter(|user| !user.content().is_empty()).count(),
            model_calls: replayed.model_calls,
            tool_calls: recording.replies().map(|reply| reply.calls().count()).sum(),
            compactions: recording.compactions(),
            folds: replayed.folds,
            method: method(costs),
            prices: costs.pricing().clone(),
            calibration: costs.calibration(),
            recorded: recorded.map(|(usage, bill)| Recorded::new(usage, bill, baseline)),
            side_calls,
            baseline: if has_agent { Strategy::Agent } else { Strategy::Everything },
            policies: comparison.rows.iter().map(|row| Figures::new(row, baseline, plan)).collect(),
            advice: Advice::over([&comparison]),
            replayed,
            comparison,
        }
    }
}

impl Recorded {
    fn new(usage: Usage, bill: Bill, baseline: &Bill) -> Self {
        Self {
            input_tokens: usage.input_tokens,
            cache_read_tokens: usage.cache_read_tokens,
            cache_write_tokens: usage.cache_write_tokens,
            output_tokens: usage.output_tokens,
            cost_usd: bill.cost_usd,
            model_calls: bill.model_calls,
            peak_tokens: bill.peak_tokens,
            total_cost_ratio: bill.ratio_to(baseline),
            bill,
        }
    }
}

impl Figures {
    fn new(row: &Row, baseline: &Bill, plan: &Plan) -> Self {
        let has_budget = matches!(row.strategy, Strategy::SlidingWindow | Strategy::Budget);
        let budget = plan.budget.tokens().filter(|_| has_budget);
        let label = match row.strategy {
            Strategy::Everything => "send everything".to_owned(),
            Strategy::SlidingWindow => {
                format!("sliding window of {}", grouped(budget.unwrap_or(0)))
            }
            Strategy::HideOldResults => format!("hide all but {} results", Strategy::KEPT_RESULTS),
            Strategy::Classic => Allowance::Classic.to_string(),
            Strategy::Budget => plan.budget.to_string(),
            _ => "as the agent compacted".to_owned(),
        };
        let replayed = match plan.allowance {
            Allowance::Classic => Strategy::Classic,
            _ => Strategy::Budget,
        };
        let outcome = match &row.bill {
            Ok(bill) => Outcome::Ran {
                cost_ratio: match baseline.input_cost > 0.0 {
                    true => bill.input_cost / baseline.input_cost,
                    false => 1.0,
                },
                total_cost: bill.total_cost(),
                total_cost_ratio: bill.ratio_to(baseline),
                ratio_range: bill.ratio_range(baseline),
                bill: bill.clone(),
            },
            Err(error) => {
                Outcome::Failed { error: format!("{:#}", anyhow::Error::new(error.clone())) }
            }
        };
        Self {
            policy: row.strategy,
            label,
            budget,
            history_only: has_budget && matches!(plan.budget, Allowance::History(_)),
            replayed: row.strategy == replayed,
            outcome,
        }
    }
}
