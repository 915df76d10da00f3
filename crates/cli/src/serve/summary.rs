//! What the proxy says as it ends.

use foldback::proxy::Totals;

use super::upstreams::Upstreams;
use crate::screen::Screen;
use crate::terminal::{counted, grouped};

pub(super) fn print(totals: &Totals, upstreams: &Upstreams, screen: &Screen) {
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
        let [received, sent] = [totals.tokens_received, totals.tokens_sent].map(grouped);
        screen.notice(&format!("  tokens by our count:  {received} received, {sent} sent"));
        let [input, cached, output] =
            [totals.input_tokens, totals.cached_tokens, totals.output_tokens].map(grouped);
        screen
            .notice(&format!("  the provider's usage: {input} in ({cached} cached), {output} out"));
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
