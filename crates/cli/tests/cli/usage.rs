//! `foldback usage`, and the money in the summary of `serve`.

use foldback::schema::{Timestamp, Usage};
use foldback::store::{LedgerEntry, Sqlite, StateStore};

use crate::model::Model;
use crate::user::{BINARY, User, assert_has};

/// 2026-11-02, at midnight.
const START: u64 = 1_793_577_600_000;

#[test]
fn a_commands_summary_and_the_ledger_give_the_same_money() {
    let (model, user) = (Model::echoing(), User::new().with("AGENT", BINARY));
    assert_has(&user.run(&["usage"]).quiet(), &["no requests yet"]);
    let user = user.with("FOLDBACK_SERVE_STORE", "team.db");
    assert_has(&user.run(&["usage"]).failed(1), &["there is no store at team.db"]);

    let agent = r#""$AGENT" run Hi --model claude-opus-4-1 --base-url "$OPENAI_BASE_URL" 2>&1"#;
    let summary = user.run(&["serve", "--base-url", &model.url, "--", "sh", "-c", agent]).stderr;
    // 25,000 tokens at $15 a million, 75,000 at $1.50, and 10 at $75.
    assert_has(
        &summary,
        &[
            "100,000 in (75,000 cached), 10 out",
            "$0.49 at list prices",
            "$0.49, computed, and an upper bound",
            "Folding saved nothing.",
        ],
    );
    let total = &user.json(&["usage", "--json"])["total"];
    let tokens = ["input_tokens", "cache_read_tokens", "output_tokens"].map(|name| &total[name]);
    assert_eq!(tokens, [100_000, 75_000, 10]);
    assert!((total["cost_usd"].as_f64().unwrap() - 0.488_25).abs() < 1e-9, "{total}");

    let table = user.run(&["usage", "--by", "key", "--html", "page.html"]).stdout;
    assert_has(&table, &["unfolded, at most  key", "$0.49", "upper bound"]);
    assert_has(&user.lines("page.html").concat(), &["$0.49", "computed, and an upper bound"]);
}

/// A request at this `second` of which the provider counted twice as many tokens as the proxy.
fn entry(second: u64, input: u64, cached: u64, unfolded: u64) -> LedgerEntry {
    let mut entry = LedgerEntry::default();
    (entry.model, entry.conversation) = ("m".into(), "c".into());
    (entry.time, entry.usage) = (Timestamp::new(START + second * 1_000), Usage::new(input, 100));
    entry.usage.cache_read_tokens = cached;
    (entry.sent_tokens, entry.unfolded_tokens) = (input / 2, unfolded / 2);
    entry
}

/// What was spent and what sending everything would have cost, in fresh input tokens. A cached token
/// costs a tenth of one, and an output token five.
async fn costs(entries: &[LedgerEntry], flags: &[&str]) -> [f64; 2] {
    let user = User::new();
    Sqlite::open(user.path("proxy.db")).unwrap().append_ledger(entries).await.unwrap();
    let usage = ["usage", "--json", "--store", "proxy.db", "--price", "m=1,5,0.1"];
    let total = &user.json(&[&usage, flags].concat())["total"];
    [&total["cost_usd"], &total["otherwise_usd"]["likely"]]
        .map(|usd| (usd.as_f64().unwrap() * 1e6).round())
}

#[tokio::test]
async fn sending_everything_keeps_its_cache_over_a_fold_and_loses_it_in_a_pause() {
    let mut entries = [
        entry(0, 10_000, 5_000, 10_000),
        entry(1, 4_000, 0, 12_000),
        entry(2, 5_000, 4_000, 13_000),
        entry(86_400, 6_000, 0, 14_000),
    ];
    entries[1].is_fold = true;
    let spent = 5_500.0 + 4_000.0 + 1_400.0 + 6_000.0;
    let unfolded = 5_500.0 + 3_000.0 + 2_200.0 + 14_000.0;
    assert_eq!(costs(&entries, &[]).await, [spent + 2_000.0, unfolded + 2_000.0]);
    assert_eq!(costs(&entries, &["--since", "2026-11-03"]).await, [6_500.0, 14_500.0]);
}

#[tokio::test]
async fn a_hidden_round_is_spent_and_sending_everything_would_have_none() {
    let mut entries = [entry(0, 10_000, 0, 10_000), entry(1, 11_000, 10_000, 10_000)];
    (entries[0].is_hidden, entries[1].is_follow_up) = (true, true);
    assert_eq!(costs(&entries, &[]).await, [13_000.0, 10_500.0]);
}
