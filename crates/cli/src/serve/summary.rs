//! What the proxy says as it ends.

use foldback::proxy::{LedgerEntry, Totals};
use foldback::replay::{PriceBook, Spending};

use super::upstreams::Upstreams;
use crate::screen::Screen;
use crate::spending::dollars;
use crate::terminal::{counted, grouped, one_line};
use crate::usage::{Pricer, verdict};

/// `entries` are those to price, which may be none.
pub(super) fn print(
    totals: &Totals,
    entries: impl Iterator<Item = LedgerEntry>,
    upstreams: &Upstreams,
    screen: &Screen,
) {
    let count = |number: u64, noun| counted(number as usize, noun);
    screen.notice(&format!(
        "foldback: {}, {}, {}, notes kept {}",
        count(totals.requests, "request"),
        count(totals.folds, "fold"),
        count(totals.recalls, "recall"),
        count(totals.notes, "time"),
    ));
    screen.notice(&upstreams.describe());
    if totals.requests > 0 {
        let [input, cached, output] =
            [totals.input_tokens, totals.cached_tokens, totals.output_tokens].map(grouped);
        screen
            .notice(&format!("  the provider's usage: {input} in ({cached} cached), {output} out"));
        print_cost(entries, screen);
    }
    if totals.replies_without_usage > 0 {
        screen.notice(&format!(
            "  not counted: {} with no usage; a chat stream has it only with stream_options.include_usage",
            count(totals.replies_without_usage, "response")
        ));
    }
    if totals.folds == 0 && totals.problems.is_empty() {
        screen.notice(match totals.requests {
            0 => "  no request came for a reply; check that the agent's base URL is this proxy",
            _ => "  no history outgrew the budget; a lower --history-budget folds sooner",
        });
    }
    for (problem, &times) in &totals.problems {
        screen.warning(&format!("{problem} ({})", count(times, "time")));
    }
}

fn print_cost(entries: impl Iterator<Item = LedgerEntry>, screen: &Screen) {
    let (mut pricer, mut spending) = (Pricer::new(PriceBook::default()), Spending::default());
    for entry in entries {
        spending.add(&pricer.price(&entry));
    }
    let total = spending.total();
    if let (Some(spent), Some(unfolded), Some(verdict)) =
        (total.cost_usd, total.otherwise_usd, verdict(total))
    {
        let [spent, unfolded] = [spent, unfolded.likely].map(dollars);
        screen.notice(&format!(
            "  spent:                {spent} at list prices, hidden rounds included"
        ));
        screen.notice(&format!("  sending everything:   {unfolded}, computed, and an upper bound"));
        screen.notice(&format!("  {verdict}"));
    }
    for model in spending.unpriced() {
        let (name, calls) = (one_line(model.name, 60), counted(model.sums.calls(), "call"));
        screen.notice(&format!(
            "  no price is known for {name} ({calls}); `foldback usage` takes --price"
        ));
    }
    if total.calls() == 0 {
        screen.notice("  `foldback usage` shows what that cost");
    }
}
