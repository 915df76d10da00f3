//! The viewer says what each call cost, and why.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::page::open;
use crate::recording::{Recording, turns};

/// Costs $15 for a million tokens of input, $1.50 from the cache, and $75 for output.
const MODEL: &str = "claude-opus-4-1";

/// A log with a call for each of these: its model, the seconds since the call before, and its
/// tokens of input, of that from the cache, and of output.
fn log(calls: &[(&str, u64, [u64; 3])]) -> Recording {
    let mut messages = turns(&[calls.len() - 1]);
    let replies = messages.iter_mut().filter(|message| message["role"] == "assistant");
    let mut created = 1_767_225_600;
    for (reply, &(model, pause, [input, cached, output])) in replies.zip(calls) {
        created += pause;
        let usage =
            json!({ "prompt_tokens": input, "cached_tokens": cached, "completion_tokens": output });
        reply["extra"] =
            json!({ "response": { "model": model, "created": created, "usage": usage } });
    }
    let log = json!({ "trajectory_format": "mini-swe-agent-1.1", "messages": messages });
    Recording::of_bytes(log.to_string())
}

fn page_of(recording: &Recording) -> Browser {
    recording.replay(&["chat.json", "--html", "page.html"]);
    Browser::open(&recording.path("page.html"))
}

fn with_each_kind_of_miss() -> Recording {
    log(&[
        (MODEL, 0, [20_000, 0, 100]),
        (MODEL, 10, [40_000, 20_000, 200]),
        (MODEL, 3_600, [50_000, 10_000, 400]),
        (MODEL, 10, [50_100, 50_000, 6_000]),
        (MODEL, 20, [60_000, 0, 100]),
        (MODEL, 10, [60_100, 60_000, 20]),
        ("claude-sonnet-4-5", 10, [61_000, 0, 10]),
    ])
}

#[test]
#[ignore = "needs chromium"]
fn the_dearest_calls_are_listed_with_their_reasons_and_lead_to_their_costs() {
    let recording = with_each_kind_of_miss();
    let mut browser = page_of(&recording);
    let [numbers, reasons, amounts] =
        ["number", "reason", "amount"].map(|cell| browser.texts(&format!("#dearest .{cell}")));
    assert_eq!(numbers, [5, 3, 4, 2, 1, 7, 6].map(|call| format!("Call {call}")));
    let expected = [
        "cache missed",
        "cache expired",
        "long reply",
        "new input",
        "first call",
        "other model",
        "long prompt",
    ];
    assert_eq!(reasons, expected);
    assert_eq!([&amounts[0], &amounts[6]], ["$0.91", "$0.0930"]);
    let total = recording.report(&[])["recorded"]["cost_usd"].as_f64().unwrap();
    assert_eq!(browser.texts("#dearest-share"), [format!("100% of ${total:.2}")]);

    browser.click("#dearest li:nth-child(2) button", 0.5);
    assert_eq!(browser.texts("#dearest [aria-current=true] .number"), ["Call 3"]);
    assert_eq!(browser.texts("#call-time"), ["2026-01-01 01:00:10 UTC, 60 min after call 2"]);
    let expected = [
        "$0.0150 for 10,000 cached",
        "$0.60 for 40,000 fresh",
        "$0.0300 for 400 output",
        "The cache missed 30,000 tokens: it had expired in a pause of 60 min.",
    ];
    assert_eq!(browser.texts("#call-cost dd:first-of-type > span"), expected);
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_dear_call_has_a_tall_bar_and_the_page_fits_a_phone() {
    let recording = with_each_kind_of_miss();
    let mut browser = page_of(&recording);
    let is_tall = "[1, 2, 3, 4, 5, 6, 7].map(call => {
        const [fresh, all] = ['#costs .fresh', '#costs .output'].map(path => document.querySelector(path));
        const box = all.getBBox();
        return fresh.isPointInFill(new DOMPoint(box.x + (box.width * (call - 0.5)) / 7, box.y + box.height / 2));
    })";
    assert_eq!(browser.eval(is_tall), json!([false, false, true, false, true, false, false]));
    browser.resize(420);
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= 420"), Value::Bool(true));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_call_whose_model_has_no_price_is_in_no_sum_of_money() {
    let recording = log(&[(MODEL, 0, [20_000, 0, 0]), ("my-own-model", 1, [30_000, 0, 0])]);
    let mut browser = page_of(&recording);
    assert_eq!(browser.texts("#call-cost b"), ["no price", "no price"]);
    assert_eq!(browser.texts("#dearest .amount"), ["$0.30"]);
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_transcript_has_computed_costs_in_tokens_and_a_fold_is_the_cause_of_its_miss() {
    let (mut browser, _recording) = open(&turns(&[40]), "3500");
    browser.click("#next-fold", 0.5);
    assert_eq!(browser.texts("#call-cost dt"), ["As shown here"]);
    assert!(browser.texts("#call-cost b")[0].ends_with(" input tokens"));
    assert!(
        browser.texts("#call-cost .miss")[0].ends_with("the fold changed the start of the prompt.")
    );
    assert_eq!(browser.texts("#call-time"), [""]);
    browser.assert_quiet();
}
