//! What the proxy says as it ends.

use foldback::proxy::{LedgerEntry, Totals};
use foldback::replay::PriceBook;

use super::Args;
use super::upstreams::Upstreams;
use crate::screen::Screen;
use crate::spending::dollars;
use crate::terminal::{counted, grouped, one_line};
use crate::usage::{Accounts, forecast, verdict};

/// `entries` are those to price, which may be none.
pub(super) fn print(
    totals: &Totals,
    args: &Args,
    entries: impl Iterator<Item = LedgerEntry>,
    upstreams: &Upstreams,
    screen: &Screen,
) {
    let count = |number: u64, noun| counted(number as usize, noun);
    let requests = count(totals.requests, "request");
    screen.notice(&if args.observe {
        let folds = count(totals.forecast_folds, "fold");
        format!(
            "foldback: {requests} observed, and sent unchanged; folding would have made {folds}"
        )
    } else {
        format!(
            "foldback: {requests}, {}, {}, notes kept {}",
            count(totals.folds, "fold"),
            count(totals.recalls, "recall"),
            count(totals.notes, "time"),
        )
    });
    screen.notice(&upstreams.describe());
    if totals.requests > 0 {
        let [input, cached, output] =
            [totals.input_tokens, totals.cached_tokens, totals.output_tokens].map(grouped);
        screen
            .notice(&format!("  the provider's usage: {input} in ({cached} cached), {output} out"));
        print_cost(args, entries, screen);
    }
    if totals.replies_without_usage > 0 {
        screen.notice(&format!(
            "  not counted: {} with no usage; a chat stream has it only with stream_options.include_usage",
            count(totals.replies_without_usage, "response")
        ));
    }
    if totals.folds + totals.forecast_folds == 0 && totals.problems.is_empty() {
        screen.notice(match totals.requests {
            0 => "  no request came for a reply; check that the agent's base URL is this proxy",
            _ => "  no history outgrew the budget; a lower --history-budget folds sooner",
        });
    }
    for (problem, &times) in &totals.problems {
        screen.warning(&format!("{problem} ({})", count(times, "time")));
    }
}

fn print_cost(args: &Args, entries: impl Iterator<Item = LedgerEntry>, screen: &Screen) {
    let mut accounts = Accounts::new(PriceBook::default());
    entries.for_each(|entry| accounts.add(&entry));
    let spending = if args.observe { &accounts.observed } else { &accounts.folded };
    let total = spending.total();
    if let Some((spent, otherwise)) = total.cost_usd.zip(total.otherwise_usd) {
        let [spent, otherwise] = [spent, otherwise.likely].map(dollars);
        let lines = if args.observe {
            [
                format!("spent:                {spent} at list prices"),
                format!("with folding:         {otherwise}, a forecast: computed, not billed"),
                forecast(total).unwrap_or_default(),
            ]
        } else {
            [
                format!("spent:                {spent} at list prices, hidden rounds included"),
                format!("sending everything:   {otherwise}, computed, and an upper bound"),
                verdict(total).unwrap_or_default(),
            ]
        };
        for line in lines {
            screen.notice(&format!("  {line}"));
        }
    }
    for model in spending.unpriced() {
        let (name, calls) = (one_line(model.name, 60), counted(model.sums.calls(), "call"));
        screen.notice(&format!(
            "  no price is known for {name} ({calls}); `foldback usage` takes --price"
        ));
    }
    if total.calls() == 0 {
        screen.notice(&format!("  {} shows what that cost", args.usage_command()));
    }
}
