//! `foldback usage`, and the money in the summary of `serve`.

use foldback::schema::{Timestamp, Usage};
use foldback::store::{LedgerEntry, Sqlite, StateStore};

use crate::browser::Browser;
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
async fn runs_that_overlap_cost_the_same_whether_or_not_they_began_alike() {
    let entries = |second_conversation: &str| {
        let mut entries = [
            entry(0, 4_000, 0, 90_000),
            entry(1, 10_000, 0, 10_000),
            entry(2, 5_000, 4_000, 91_000),
            entry(3, 11_000, 10_000, 11_000),
        ];
        for [first, second] in entries.as_chunks_mut().0 {
            (first.run, second.run, second.conversation) = (1, 2, second_conversation.into());
        }
        entries
    };
    assert_eq!(costs(&entries("c"), &[]).await, costs(&entries("other"), &[]).await);
}

#[tokio::test]
async fn a_hidden_round_is_spent_and_sending_everything_would_have_none() {
    let mut entries = [entry(0, 10_000, 0, 10_000), entry(1, 11_000, 10_000, 10_000)];
    (entries[0].is_hidden, entries[1].is_follow_up) = (true, true);
    assert_eq!(costs(&entries, &[]).await, [13_000.0, 10_500.0]);
}

/// An observed request of `input` tokens, which would have had `folded`.
fn observed(second: u64, input: u64, cached: u64, folded: u64) -> LedgerEntry {
    let mut entry = entry(second, input, cached, input);
    (entry.conversation, entry.prefix_tokens) = ("o".into(), 1_000);
    entry.observed.get_or_insert_default().folded_tokens = folded / 2;
    entry
}

/// An observed conversation with a reminder, a fold and a pause, and a folded one of two requests.
async fn observed_and_then_folded() -> User {
    let mut entries = [
        observed(0, 100_000, 1_000, 100_000),
        observed(1, 120_000, 100_000, 40_000),
        observed(2, 130_000, 120_000, 50_000),
        observed(90_000, 140_000, 0, 60_000),
        entry(86_400, 100_000, 0, 200_000),
        entry(86_401, 110_000, 100_000, 210_000),
    ];
    entries[0].observed.as_mut().unwrap().is_reminded = true;
    entries[1].observed.as_mut().unwrap().is_fold = true;
    entries[4].key = "<b>key</b>".repeat(20);
    let user = User::new().with("FOLDBACK_SERVE_STORE", "proxy.db");
    Sqlite::open(user.path("proxy.db")).unwrap().append_ledger(&entries).await.unwrap();
    user
}

const USAGE: [&str; 3] = ["usage", "--price", "m=1,5,0.1,1"];

#[tokio::test]
async fn observed_requests_get_a_forecast_with_a_range_and_never_join_the_folded_ones() {
    let user = observed_and_then_folded().await;
    let report = user.json(&[&USAGE[..], &["--json"]].concat());
    let tokens = |usd: &serde_json::Value| (usd.as_f64().unwrap() * 1e6).round();
    assert_eq!(
        (&report["otherwise"], tokens(&report["total"]["cost_usd"])),
        (&"sending_everything".into(), 121_000.0)
    );
    assert_eq!(report["observed"]["otherwise"], "with_folding");

    // The fold keeps only the prefix in the cache, and the pause loses it as it really did.
    let calls = 99_100.0 + 39_100.0 + 14_000.0 + 60_000.0 + 2_000.0;
    // One call reads the prompt and writes 600 tokens, which the four calls are then shown.
    let notes = 13_000.0 + 600.0 + 600.0 + 60.0 + 600.0;
    let before_the_fold = 99_600.0 + 13_600.0;
    let total = &report["observed"]["total"];
    assert_eq!(tokens(&total["cost_usd"]), 99_100.0 + 30_000.0 + 22_000.0 + 140_000.0 + 2_000.0);
    assert_eq!(
        ["low", "likely", "high"].map(|end| tokens(&total["otherwise_usd"][end])),
        [0.0, 0.3, 0.67].map(|again: f64| (calls + notes + again * before_the_fold).round())
    );

    let text = user.run(&USAGE).quiet().replace('\n', " ");
    let (folded, observed) = text.split_once("Observed by the proxy").unwrap();
    assert_has(folded, &["unfolded, at most", "Folding saved at most $0.11."]);
    assert_has(
        observed,
        &[
            "with folding",
            "not a bill",
            "would have saved about $0.0301 (10%)",
            "from -$0.0118 to $0.0640",
        ],
    );
}

#[test]
fn the_summary_of_an_observed_command_says_that_it_is_a_forecast() {
    let (model, user) = (Model::echoing(), User::new().with("AGENT", BINARY));
    user.write(&User::config("foldback.toml"), "[serve]\nobserve = true");
    let agent = r#""$AGENT" run Hi --no-budget --files . --model claude-opus-4-1 --base-url "$OPENAI_BASE_URL" 2>&1"#;
    let summary = user.run(&["serve", "--base-url", &model.url, "--", "sh", "-c", agent]).stderr;
    assert!(!model.last().text.contains("search_trace"));
    assert_has(
        &summary,
        &[
            "1 request observed, and sent unchanged",
            "$0.49 at list prices",
            "computed, not billed",
            "would have saved nothing",
        ],
    );
    let text = user.run(&["usage"]).quiet();
    assert!(text.starts_with("Observed by the proxy") && !text.contains("unfolded"), "{text}");
}

#[tokio::test]
#[ignore = "needs chromium"]
async fn the_page_keeps_the_two_apart_and_fits_a_phone_in_both_schemes() {
    let user = observed_and_then_folded().await;
    user.run(&[&USAGE[..], &["--html", "page.html"]].concat()).quiet();
    let mut browser = Browser::open(&user.path("page.html"));
    assert_eq!(
        browser.texts(".headline dt"),
        [
            "Spent",
            "Unfolded, at most",
            "Folding saved at most",
            "Spent",
            "With folding",
            "Folding would save"
        ]
    );
    assert_eq!(browser.texts(".figure"), ["$0.12", "$0.23", "$0.11", "$0.29", "$0.26", "$0.0301"]);
    assert!(browser.texts(".headline .muted").contains(&"a forecast: $0.23 to $0.30".to_owned()));
    assert_eq!(browser.texts("nav a"), browser.texts("header h2"));
    assert_eq!(browser.texts(".closing"), [""; 0]);
    // The folded requests are all of one day, which needs no chart.
    assert_eq!(
        [".forecast .range", ".folded .days"].map(|parts| browser.texts(parts).len()),
        [1, 0]
    );
    let colour = |bar| format!("getComputedStyle(document.querySelector('{bar}')).backgroundColor");
    assert_eq!(browser.eval(&colour(".folded .spent")), browser.eval(&colour(".forecast .other")));
    assert!(browser.texts(".by-key th span")[0].starts_with("<b>key</b>"));
    browser.resize(360);
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= innerWidth"), true);
    assert_ne!(browser.screenshot("light"), browser.screenshot("dark"));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn the_page_of_an_empty_ledger_says_so() {
    let user = User::new();
    user.run(&["usage", "--html", "page.html"]).quiet();
    let mut browser = Browser::open(&user.path("page.html"));
    assert_has(&browser.texts(".closing")[0], &["no requests yet"]);
    assert_eq!(browser.texts(".figure"), [""; 0]);
    browser.assert_quiet();
}
