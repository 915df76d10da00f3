//! How the figures come about, in words for whoever is shown them.

use foldback::replay::{CostModel, Pricing};

use crate::terminal::grouped;

pub(crate) fn method(costs: &CostModel<'_>) -> String {
    let &Pricing { name, as_of, prices, cache_minimum, cache_seconds, .. } = costs.pricing();
    let [read, write, output] =
        [prices.cache_read, prices.cache_write, prices.output].map(|price| price / prices.input);
    let prices = match name {
        "generic" | "custom" => format!("{name} prices"),
        _ => format!("the {name} prices of {as_of}"),
    };
    let mut text = format!(
        "Cost is computed, not billed, at {prices}: a cached token costs {read}, a fresh one \
         {write}, and output {output}."
    );
    if cache_minimum > 0 {
        text += &format!(" The cache holds {} tokens or more.", grouped(cache_minimum));
    }
    if let notes @ 1.. = costs.pricing().notes_tokens {
        text +=
            &format!(" A budget also pays for {} tokens of notes at each fold.", grouped(notes));
    }
    text + &match costs.calibration() {
        Some(calibration) => format!(
            " To match the log's usage, tokens are o200k counts times {:.2}, plus {} that the log \
             lacks; a budget is in o200k counts. The cache expires after {} s.",
            calibration.scale,
            grouped(calibration.prefix_tokens),
            grouped(cache_seconds),
        ),
        None => " Tokens are o200k counts.".to_owned(),
    }
}
