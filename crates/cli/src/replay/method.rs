//! How the figures come about, in words for whoever is shown them.

use foldback::replay::{CostModel, Pricing};

use crate::spending::dollars;
use crate::terminal::{grouped, one_line};

/// The method of one log's figures.
pub(crate) fn method(costs: &CostModel<'_>) -> String {
    let Pricing { name, model, prices, cache_minimum, cache_seconds, notes_tokens, .. } =
        costs.pricing();
    let mut text = match model {
        Some(model) => format!(
            "Cost is computed, not billed, at each call's prices. For a million tokens of {}, \
             those are {} cached, {} fresh and {} of output.",
            one_line(model, 60),
            dollars(prices.cache_read),
            dollars(prices.cache_write),
            dollars(prices.output),
        ),
        None => format!(
            "Cost is computed, not billed, at {name} prices: a cached token costs {}, a fresh one \
             {}, and output {}.",
            short(prices.cache_read / prices.input),
            short(prices.cache_write / prices.input),
            short(prices.output / prices.input),
        ),
    };
    if *cache_minimum > 0 {
        text += &format!(" The cache holds {} tokens or more.", grouped(*cache_minimum));
    }
    if costs.is_forecast() {
        text += " Foldback's two policies also pay for what a live model reads again";
        if *notes_tokens > 0 {
            text +=
                &format!(", and a budget for {} tokens of notes a fold", grouped(*notes_tokens));
        }
        text.push('.');
    }
    text + &match costs.calibration() {
        Some(calibration) => format!(
            " To match the log's usage, tokens are o200k counts times {:.2}, plus {} that the log \
             lacks; a budget is in o200k counts. The cache expires after {} s.",
            calibration.scale,
            grouped(calibration.prefix_tokens),
            grouped(*cache_seconds),
        ),
        None => " Tokens are o200k counts.".to_owned(),
    }
}

/// To four places at most.
fn short(price: f64) -> f64 {
    (price * 1e4).round() / 1e4
}
