//! One log's figures as text for a terminal.

use foldback::replay::{Bill, Format, Spending};

use super::report::{Figures, Outcome, Report};
use super::verdict::verdict;
use crate::spending::{aligned, dollars, dollars_or_dash, unpriced, wrapped};
use crate::terminal::{Palette, Style, counted, grouped, one_line};

pub(super) fn of_report(report: &Report, palette: Palette) -> String {
    let mut text = format!("{}: {}\n\n", palette.paint(Style::Bold, &report.source), facts(report));
    for (index, line) in lines(report).into_iter().enumerate() {
        let policy = index.checked_sub(1).and_then(|row| report.policies.get(row));
        text += &match policy {
            Some(policy) if policy.replayed => palette.paint(Style::Bold, format_args!("* {line}")),
            _ if index == 0 => format!("  {}", palette.paint(Style::Dim, line)),
            _ => format!("  {line}"),
        };
        text.push('\n');
    }
    text.push('\n');
    for remark in remarks(report) {
        text += &format!("{}\n", wrapped(&remark));
    }
    let method = palette.paint(Style::Dim, wrapped(&report.method));
    let verdict = palette.paint(Style::Bold, wrapped(&verdict(report.advice, &[report])));
    format!("{text}{method}\n\n{verdict}\n")
}

fn facts(report: &Report) -> String {
    let format = (report.format != Format::Transcript).then(|| report.format.to_string());
    let model = report.model.as_deref().map(|model| one_line(model, 60));
    let counts = [counted(report.turns, "turn"), counted(report.model_calls, "model call")];
    format.into_iter().chain(model).chain(counts).collect::<Vec<_>>().join(", ")
}

/// The headings, a line for each policy, and one for what the log recorded.
fn lines(report: &Report) -> Vec<String> {
    let baseline = &report.comparison.baseline;
    let headings = ["policy", "peak prompt", "total tokens", "cached", "cost", "dollars"];
    let mut rows = vec![headings.map(str::to_owned)];
    rows.extend(report.policies.iter().map(|Figures { label, outcome, .. }| match outcome {
        Outcome::Ran { bill, .. } => cells(label, bill, baseline),
        Outcome::Failed { .. } => [label, "-", "-", "-", "-", "-"].map(str::to_owned),
    }));
    if let Some(recorded) = &report.recorded {
        rows.push(cells("as the log recorded", &recorded.bill, baseline));
    }
    if baseline.cost_usd.is_none() {
        rows.iter_mut().for_each(|[.., dollars]| dollars.clear());
    }
    aligned(&rows, 0)
}

fn cells(label: &str, bill: &Bill, baseline: &Bill) -> [String; 6] {
    let cached = 100.0 * bill.cached_tokens as f64 / bill.total_tokens.max(1) as f64;
    [
        label.to_owned(),
        grouped(bill.peak_tokens),
        grouped(bill.total_tokens),
        format!("{cached:.0}%"),
        format!("{:.2}x", bill.ratio_to(baseline)),
        dollars_or_dash(bill.cost_usd),
    ]
}

/// What the table does not show.
fn remarks(report: &Report) -> Vec<String> {
    let [low, high] = report.replayed.ratio_range(&report.comparison.baseline);
    let mut replayed = match report.folds {
        0 => "* The policy that was replayed. Nothing needed folding.".to_owned(),
        folds => format!("* The policy that was replayed, with {}.", counted(folds, "fold")),
    };
    if low < high {
        replayed += &format!(" With a live model, expect {low:.2}x to {high:.2}x.");
    }
    let mut remarks = vec![replayed];
    for Figures { label, outcome, .. } in &report.policies {
        if let Outcome::Failed { error } = outcome {
            remarks.push(format!("The {label} could not run: {}.", one_line(error, 500)));
        }
    }
    if let Some(side) = &report.side_calls
        && let Some(cost) = side.cost_usd
    {
        let calls = counted(side.calls(), "call");
        remarks.push(format!("Outside the main thread, {calls} cost {} more.", dollars(cost)));
    }
    // A call with no usage has no cost to leave out.
    let mut reported = Spending::default();
    report
        .comparison
        .calls()
        .filter(|call| !call.model.is_empty())
        .for_each(|call| reported.add(&call));
    remarks.extend(unpriced(&reported));
    remarks
}
