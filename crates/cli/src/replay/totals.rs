//! The figures of many logs together.

use std::collections::BTreeSet;

use anyhow::Result;
use foldback::replay::{Advice, Forecast, Grouping, Recording, Spending, Sums};
use foldback::schema::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::Args;
use super::report::Report;
use super::team::Failure;
use super::verdict::verdict;
use crate::spending::{Otherwise, Statement, dollars_or_dash};
use crate::terminal::{Palette, counted, grouped};

/// One log among many.
#[derive(Serialize)]
pub(super) struct Log {
    #[serde(skip)]
    name: String,
    /// The figures of the whole log. Only its comparison loses the calls that are not counted.
    #[serde(flatten)]
    pub(super) report: Report,
    project: Option<String>,
    /// The sums of the calls that count towards the total.
    counted: Sums,
    /// When its first call and its last were made.
    #[serde(skip)]
    pub(super) times: [Option<Timestamp>; 2],
    #[serde(skip)]
    pub(super) lineage: Vec<String>,
    #[serde(skip)]
    pub(super) skipped: Vec<(String, usize)>,
}

impl Log {
    pub(super) fn new(name: String, report: Report, recording: &Recording) -> Self {
        let times = || recording.calls().iter().filter_map(|call| call.time);
        Self {
            name,
            report,
            project: recording.project().map(str::to_owned),
            counted: Sums::default(),
            times: [times().min(), times().max()],
            lineage: recording.lineage().to_vec(),
            skipped: recording.skipped().map(|(kind, count)| (kind.to_owned(), count)).collect(),
        }
    }

    fn cost_ratio(&self) -> f64 {
        Forecast::over([&self.report.comparison]).total_cost_ratio
    }
}

pub(super) struct Totals {
    source: String,
    logs: Vec<Log>,
    failed: Vec<Failure>,
    by: Option<Grouping>,
    spending: Spending,
    /// The calls on the logs' main threads whose usage is the provider's own.
    recorded: Sums,
    forecast: Forecast,
    advice: Option<Advice>,
    method: String,
    closing: String,
}

impl Totals {
    pub(super) fn new(
        source: String,
        mut logs: Vec<Log>,
        failed: Vec<Failure>,
        args: &Args,
    ) -> Self {
        let (mut spending, mut recorded) = (Spending::default(), Sums::default());
        for log in &mut logs {
            for mut call in log.report.comparison.calls() {
                call.conversation.clone_from(&log.name);
                call.project = log.project.clone().unwrap_or_default();
                spending.add(&call);
                log.counted.add(&call);
                if log.report.recorded.is_some() && !call.is_side {
                    recorded.add(&call);
                }
            }
        }
        let reports: Vec<_> = counted_in(&logs).map(|log| &log.report).collect();
        let comparisons = || reports.iter().map(|report| &report.comparison);
        let (forecast, advice) = (Forecast::over(comparisons()), Advice::over(comparisons()));
        let method = method(&logs, &forecast, args);
        let closing = match advice {
            _ if reports.is_empty() => "No call was made in that time.".to_owned(),
            Some(advised) if advised.forecast != forecast => {
                format!(
                    "Those figures are for the {}. {}",
                    policies(&logs),
                    verdict(advice, &reports)
                )
            }
            _ => verdict(advice, &reports),
        };
        let by = args.scope.by;
        Self { source, logs, failed, by, spending, recorded, forecast, advice, method, closing }
    }

    pub(super) fn statement(&self) -> Statement<'_> {
        Statement {
            source: &self.source,
            spending: &self.spending,
            by: self.by.unwrap_or(Grouping::Conversation),
            otherwise: Otherwise::WithFolding,
            method: &self.method,
            closing: &self.closing,
        }
    }

    /// The table that `--by` asks for, or else a line for each log.
    pub(super) fn text(&self, palette: Palette) -> String {
        if self.by.is_some() {
            return self.statement().text(palette);
        }
        let cells = |sums: &Sums, [peak, folded_peak]: [usize; 2], ratio: f64, name: String| {
            [
                grouped(sums.calls()),
                grouped(peak),
                grouped(folded_peak),
                dollars_or_dash(sums.cost_usd),
                dollars_or_dash(sums.otherwise_usd.map(|folded| folded.likely)),
                format!("{ratio:.2}x"),
                name,
            ]
        };
        let headings =
            ["calls", "peak prompt", "folded peak", "spent", "with folding", "cost", "log"];
        let mut rows = vec![headings.map(str::to_owned)];
        for log in counted_in(&self.logs) {
            rows.push(cells(&log.counted, peaks([log]), log.cost_ratio(), log.name.clone()));
        }
        let mut name = format!("total of {}", counted(rows.len() - 1, "log"));
        if !self.failed.is_empty() {
            name += &format!(", without {}", counted(self.failed.len(), "other file"));
        }
        let (peaks, ratio) = (peaks(counted_in(&self.logs)), self.forecast.total_cost_ratio);
        rows.push(cells(self.spending.total(), peaks, ratio, name));
        self.statement().text_around(&rows, palette)
    }

    /// The statement's JSON, with what only logs have.
    pub(super) fn json(&self) -> Result<Value> {
        let mut json = serde_json::to_value(self.statement())?;
        json["logs"] = serde_json::to_value(&self.logs)?;
        json["failed"] = serde_json::to_value(&self.failed)?;
        json["advice"] = serde_json::to_value(self.advice)?;
        let (total, [baseline_peak, peak]) = (&mut json["total"], peaks(counted_in(&self.logs)));
        total["baseline_peak_tokens"] = json!(baseline_peak);
        total["peak_tokens"] = json!(peak);
        total["total_cost_ratio"] = json!(self.forecast.total_cost_ratio);
        total["ratio_range"] = json!(self.forecast.ratio_range);
        total["saved_usd"] = json!(self.forecast.saved_usd);
        total["median_cost_ratio"] = json!(median_ratio(&self.logs));
        total["recorded"] = json!(self.recorded);
        Ok(json)
    }
}

/// The logs that add something to the total.
fn counted_in(logs: &[Log]) -> impl Iterator<Item = &Log> {
    logs.iter().filter(|log| log.counted.calls() > 0)
}

/// The largest prompt of the baseline, and that of the policy that was replayed.
fn peaks<'a>(logs: impl IntoIterator<Item = &'a Log>) -> [usize; 2] {
    logs.into_iter().fold([0, 0], |[baseline, replayed], Log { report, .. }| {
        [
            baseline.max(report.comparison.baseline.peak_tokens),
            replayed.max(report.replayed.peak_tokens),
        ]
    })
}

/// The logs that the total's ratio covers: those with a price, if any has one.
fn weighed_in(logs: &[Log]) -> impl Iterator<Item = &Log> {
    let has_price = |log: &Log| log.counted.cost_usd.is_some();
    let any_has_price = logs.iter().any(has_price);
    counted_in(logs).filter(move |log| has_price(log) == any_has_price)
}

fn median_ratio(logs: &[Log]) -> Option<f64> {
    let mut ratios: Vec<_> = weighed_in(logs).map(Log::cost_ratio).collect();
    ratios.sort_by(f64::total_cmp);
    let last = ratios.len().checked_sub(1)?;
    Some(ratios[last / 2].midpoint(ratios[last.div_ceil(2)]))
}

fn method(logs: &[Log], forecast: &Forecast, args: &Args) -> String {
    let mut text = format!(
        "Money is computed, not billed, from the usage in the logs, at {}. A call that several logs \
         repeat counts once.",
        args.prices.describe()
    );
    if counted_in(logs).any(|log| log.report.recorded.is_none()) {
        text += " Where a log has no usage, its tokens are our own counts.";
    }
    let Some(median) = median_ratio(logs) else { return text };
    let (total, [low, high]) = (forecast.total_cost_ratio, forecast.ratio_range);
    let range = if low < high { format!(" ({low:.2}x to {high:.2}x)") } else { String::new() };
    text + &format!(
        " The cost with folding is a forecast for the {}. It pays for a live model's notes and for \
         what that model reads again. The median log would cost {median:.2}x, and the total \
         {total:.2}x{range}.",
        policies(logs)
    )
}

/// The policies that the logs in the total were replayed under.
fn policies(logs: &[Log]) -> String {
    let rows = weighed_in(logs).flat_map(|log| &log.report.policies).filter(|row| row.replayed);
    let labels: BTreeSet<_> = rows.map(|row| row.label.as_str()).collect();
    Vec::from_iter(labels).join(" or the ")
}
