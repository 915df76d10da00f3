//! The closing words: what folding would have saved, and the command that turns it on.

use foldback::replay::{Advice, Format};

use super::report::Report;
use crate::spending::dollars;
use crate::terminal::grouped;

/// One sentence about these logs, and on a second line the command, if folding would pay.
pub(super) fn verdict(advice: Option<Advice>, logs: &[&Report]) -> String {
    let Some(Advice { history_budget, forecast, .. }) = advice else {
        return "Folding would not pay: no history budget of 32,000 or more is likely to save 5%."
            .to_owned();
    };
    let percent = |ratio: f64| format!("{:.0}%", 100.0 * (1.0 - ratio));
    let (likely, [low, high]) = (percent(forecast.total_cost_ratio), forecast.ratio_range);
    let saved = match forecast.saved_usd {
        Some(saved) => {
            let (least, most) = (dollars(saved.low), dollars(saved.high));
            format!("{} ({likely}), in a range of {least} to {most}", dollars(saved.likely))
        }
        None => format!("{likely}, in a range of {} to {}", percent(high), percent(low)),
    };
    let serve = format!("foldback serve --history-budget {history_budget}");
    let all_are = |format: Format| logs.iter().all(|log| log.format == format);
    let command = if all_are(Format::ClaudeCode) {
        // Another base URL would otherwise turn its tool search off, and its prompts would grow.
        format!("ENABLE_TOOL_SEARCH=true {serve} -- claude")
    } else if all_are(Format::MiniSweAgent) {
        format!("{serve} -- mini")
    } else {
        serve
    };
    let budget = grouped(history_budget);
    format!("A history budget of {budget} would have saved about {saved}. To fold, run:\n{command}")
}
