//! What many logs cost together: the sums, the tables and the page.

use std::fs;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::recording::Recording;

/// Records of a Claude Code session. Each call reads a million tokens from the cache and writes no
/// more, so one to `claude-opus-5` costs $0.50, and 25 cents for its output.
fn session(name: &str, model: &str, project: &str, times: &[&str]) -> Vec<Value> {
    let mut records = Vec::new();
    for (call, time) in times.iter().enumerate() {
        let usage = json!({ "input_tokens": 0, "cache_read_input_tokens": 1_000_000, "output_tokens": 10_000 });
        let content = json!([{ "type": "text", "text": format!("Answer {call} of {name}") }]);
        let reply = json!({ "id": format!("msg_{name}_{call}"), "model": model, "content": content, "usage": usage });
        for (kind, message) in [("user", json!({ "content": "Go on." })), ("assistant", reply)] {
            let (uuid, time) = (format!("{name}-{kind}-{call}"), format!("2026-{time}:00Z"));
            records.push(json!({ "type": kind, "uuid": uuid, "timestamp": time, "cwd": project, "message": message }));
        }
    }
    records
}

fn write(recording: &Recording, name: &str, records: &[Value]) {
    let path = recording.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, records.iter().map(|record| format!("{record}\n")).collect::<String>())
        .unwrap();
}

/// Three calls, a fork that repeats them and adds one, two calls to Haiku, and one with no price.
fn team() -> Recording {
    let recording = Recording::of(&[]);
    let parent =
        session("p", "claude-opus-5", "/shop", &["03-01T10:00", "03-01T23:59", "03-02T00:01"]);
    let more = session("f", "claude-opus-5", "/shop", &["03-03T09:00"]);
    write(&recording, "ann/parent.jsonl", &parent);
    write(&recording, "ann/fork.jsonl", &[parent, more].concat());
    let haiku = session("h", "claude-haiku-4-5", "/site", &["03-02T08:00", "03-02T08:01"]);
    write(&recording, "bob/haiku.jsonl", &haiku);
    write(
        &recording,
        "bob/local.jsonl",
        &session("l", "<b>local</b>", "/<i>lab", &["03-03T08:00"]),
    );
    recording
}

fn report(recording: &Recording, options: &[&str]) -> Value {
    serde_json::from_str(&recording.replay(&[&["ann", "bob", "--json"], options].concat())).unwrap()
}

fn cents(amount: &Value) -> Option<u64> {
    Some((amount.as_f64()? * 100.0).round() as u64)
}

fn groups(report: &Value) -> Value {
    let groups = report["groups"].as_array().unwrap().iter();
    groups
        .map(|group| json!([group["name"], group["model_calls"], cents(&group["cost_usd"])]))
        .collect()
}

#[test]
fn each_call_counts_once_and_for_the_log_that_had_it_first() {
    let recording = team();
    let report = report(&recording, &["ann/parent.jsonl"]);
    let expected = json!([
        ["ann/parent.jsonl", 3, 225],
        ["ann/fork.jsonl", 1, 75],
        ["bob/haiku.jsonl", 2, 30],
        ["bob/local.jsonl", 1, null]
    ]);
    assert_eq!(groups(&report), expected);
    let total = &report["total"];
    assert_eq!((&total["model_calls"], &total["input_tokens"]), (&json!(7), &json!(7_000_000)));
    assert_eq!([cents(&total["cost_usd"]), cents(&total["recorded"]["cost_usd"])], [Some(330); 2]);
    // A log's own figures are still those of all its calls.
    assert_eq!(cents(&report["logs"][0]["recorded"]["cost_usd"]), Some(300));
}

/// Records of a Codex session, in which each question gets one answer to a prompt of 100 tokens.
fn codex_session(meta: Value, questions: &[&str]) -> Vec<Value> {
    let mut records = vec![("session_meta", meta)];
    for (nth, question) in (1..).zip(questions) {
        let said = |role, text| json!({ "type": "message", "role": role, "content": [{ "type": "text", "text": text }] });
        let info = json!({ "total_token_usage": { "input_tokens": 100 * nth }, "last_token_usage": { "input_tokens": 100 } });
        records.extend([
            ("response_item", said("user", *question)),
            ("response_item", said("assistant", "Done.")),
            ("event_msg", json!({ "type": "token_count", "info": info })),
        ]);
    }
    let timed = records.into_iter().enumerate().map(|(second, (kind, payload))| {
        json!({ "timestamp": format!("2026-03-01T10:00:{second:02}Z"), "type": kind, "payload": payload })
    });
    timed.collect()
}

/// The calls, input and output of these logs together.
fn total_of(logs: &[&[Value]]) -> Value {
    let recording = Recording::of(&[]);
    for (number, log) in logs.iter().enumerate() {
        write(&recording, &format!("logs/{number}.jsonl"), log);
    }
    let report: Value = serde_json::from_str(&recording.replay(&["logs", "--json"])).unwrap();
    json!(["model_calls", "input_tokens", "output_tokens"].map(|sum| &report["total"][sum]))
}

#[test]
fn like_calls_of_codex_count_once_within_a_family_and_again_outside_it() {
    let parent = codex_session(json!({ "id": "p" }), &["One."]);
    let fork = codex_session(json!({ "id": "f", "forked_from_id": "p" }), &["One.", "Two."]);
    let source = json!({ "subagent": { "thread_spawn": { "parent_thread_id": "f" } } });
    let child = codex_session(json!({ "id": "c", "source": source }), &["One.", "Two.", "Three."]);
    assert_eq!(total_of(&[&child, &parent, &fork]), json!([3, 300, 0]));
    let stranger = codex_session(json!({ "id": "s" }), &["One."]);
    assert_eq!(total_of(&[&parent, &stranger]), json!([2, 200, 0]));

    let [one, other] = ["a", "b"].map(|id| {
        let task = format!("{}Begin with {id}.", "Read it with care. ".repeat(20));
        codex_session(json!({ "id": id, "source": source }), &[&task])
    });
    assert_eq!(total_of(&[&one, &other]), json!([2, 200, 0]));
}

#[test]
fn a_copy_that_ends_in_mid_reply_leaves_that_call_to_the_whole_log() {
    let codex = codex_session(json!({ "id": "p" }), &["One.", "Two."]);
    assert_eq!(total_of(&[&codex[..codex.len() - 1], &codex]), json!([2, 200, 0]));

    let whole = session("p", "claude-opus-5", "/shop", &["03-01T10:00"]);
    let mut start = whole.clone();
    start[1]["message"]["usage"]["output_tokens"] = 1.into();
    assert_eq!(total_of(&[&start, &whole]), json!([1, 1_000_000, 10_000]));
}

#[test]
fn calls_are_grouped_by_day_model_or_project_and_chosen_by_date() {
    let recording = team();
    let by = |options: &str| groups(&report(&recording, &options.split(' ').collect::<Vec<_>>()));
    let days = json!([["2026-03-01", 2, 150], ["2026-03-02", 3, 105], ["2026-03-03", 2, 75]]);
    assert_eq!(by("--by day"), days);
    let models =
        json!([["claude-opus-5", 4, 300], ["claude-haiku-4-5", 2, 30], ["<b>local</b>", 1, null]]);
    assert_eq!(by("--by model"), models);
    let projects = json!([["/shop", 2, 150], ["/site", 2, 30], ["/<i>lab", 1, null]]);
    assert_eq!(by("--by project --since 2026-03-02"), projects);
    assert_eq!(
        by("--since 2026-03-03"),
        json!([["ann/fork.jsonl", 1, 75], ["bob/local.jsonl", 1, null]])
    );
    assert_eq!(by("--since 2027-01-01"), json!([]));
}

#[test]
fn a_model_with_no_price_is_named_until_it_is_given_one() {
    let recording = team();
    let table = recording.replay(&["ann", "bob", "--by", "model"]).replace('\n', " ");
    assert!(table.contains("for <b>local</b> (1 call)") && table.contains("$3.30"), "{table}");
    assert_eq!(report(&recording, &[])["unpriced"][0]["name"], "<b>local</b>");

    let priced = report(&recording, &["--price", "<b>local</b>=1,100,2"]);
    assert_eq!((cents(&priced["total"]["cost_usd"]), &priced["unpriced"]), (Some(630), &json!([])));
    let as_haiku = report(&recording, &["--prices", "claude-haiku-4.5"]);
    assert_eq!(cents(&as_haiku["total"]["cost_usd"]), Some(105));
}

#[test]
fn a_price_list_takes_the_place_of_the_one_that_is_built_in() {
    let recording = team();
    let prices = json!({ "input_mtok": 4, "cache_read_mtok": 1, "output_mtok": 100 });
    let models = json!([{ "id": "local", "match": { "contains": "local" }, "prices": prices }]);
    let list = json!([{ "id": "lab", "name": "Lab", "api_pattern": "lab", "model_match": { "contains": "local" }, "models": models }]);
    fs::write(recording.path("list.json"), format!("\u{feff}{list}")).unwrap();
    let report = report(&recording, &["--price-list", "list.json"]);
    assert_eq!(cents(&report["total"]["cost_usd"]), Some(200));
}

#[test]
fn what_cannot_be_reported_is_refused_with_its_cause() {
    let recording = team();
    for (arguments, code, cause) in [
        ("ann --since yesterday", 2, "such as 2026-11-01"),
        ("ann --since 2026-02-30", 2, "such as 2026-11-01"),
        ("ann --by colour", 2, "day, model, project"),
        ("ann --by key", 2, "foldback usage"),
        ("ann --price m=1", 2, "MODEL=IN,OUT"),
        ("ann --price-list chat.json", 2, "not a price list"),
        ("ann --price-list none.json", 2, "none.json"),
        ("ann --requests out.jsonl", 2, "one log"),
        ("--by day", 2, "name a file or a folder"),
        ("ann bobb", 1, "bobb"),
        ("--html ann/fork.jsonl ann/parent.jsonl", 2, "holds a transcript"),
        ("ann --html ann/fork.jsonl", 2, "holds a transcript"),
    ] {
        let arguments: Vec<_> = arguments.split(' ').collect();
        let output = recording.command("replay", &arguments).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(code) && error.contains(cause),
            "{arguments:?}: {error}"
        );
    }
    assert_eq!(report(&recording, &[])["total"]["model_calls"], 7);
}

fn open(recording: &Recording, arguments: &[&str]) -> Browser {
    recording.replay(&[arguments, &["--html", "page.html"]].concat());
    Browser::open(&recording.path("page.html"))
}

#[test]
#[ignore = "needs chromium"]
fn the_page_shows_the_days_where_the_money_goes_and_the_dearest_conversations() {
    let recording = team();
    let mut browser = open(&recording, &["ann", "bob"]);
    let folded = report(&recording, &[])["total"]["otherwise_usd"]["likely"].as_f64().unwrap();
    assert_eq!(browser.texts(".figure")[..2], ["$3.30".to_owned(), format!("${folded:.2}")]);
    assert_eq!(browser.texts(".scope"), ["ann, bob · 7 calls · 2026-03-01 to 2026-03-03"]);

    assert_eq!(browser.texts(".days td:nth-child(3)"), ["$1.50", "$1.05", "$0.75"]);
    let heights = "[...document.querySelectorAll('.plot .spent')].map(bar => \
        Math.round(100 * bar.offsetHeight / bar.parentNode.offsetHeight))";
    let top: f64 = browser.texts(".axis li")[0][1..].parse().unwrap();
    let heights: Vec<f64> = serde_json::from_value(browser.eval(heights)).unwrap();
    for (height, spent) in heights.into_iter().zip([1.5, 1.05, 0.75]) {
        assert!((height - 100.0 * spent / top).abs() <= 1.0, "{height}% for {spent} of {top}");
    }

    assert_eq!(browser.texts(".parts dt"), ["Prefix", "History", "Expired caches", "Output"]);
    assert_eq!(browser.texts(".parts b")[2..], ["$0.00", "$1.10"]);
    let dearest = ["ann/parent.jsonl", "ann/fork.jsonl", "bob/haiku.jsonl", "bob/local.jsonl"];
    assert_eq!(browser.texts(".by-conversation th span"), dearest);
    assert_eq!(browser.texts(".by-conversation small")[1], "2026-03-03 · claude-opus-5 · /shop");
    assert_eq!(
        browser.texts(".by-conversation td:nth-child(3)"),
        ["$2.25", "$0.75", "$0.30", "no price"]
    );
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn names_on_the_page_stay_text_and_it_fits_a_phone_in_both_schemes() {
    let recording = team();
    let long = format!("/{}", "deep".repeat(60));
    write(&recording, "bob/long.jsonl", &session("d", "claude-opus-5", &long, &["03-04T08:00"]));
    let mut browser = open(&recording, &["ann", "bob"]);
    assert!(browser.texts(".unpriced")[0].contains("<b>local</b> (1 call)"));
    assert_eq!(browser.texts(".by-project tbody th"), ["/shop", &long, "/site", "/<i>lab"]);
    assert!(browser.texts(".by-conversation small").concat().contains("<b>local</b> · /<i>lab"));
    browser.resize(360);
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= innerWidth"), true);
    assert_ne!(browser.screenshot("light"), browser.screenshot("dark"));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_page_of_logs_with_no_price_shows_no_money() {
    let recording = team();
    let mut browser = open(&recording, &["bob/local.jsonl", "--by", "day"]);
    assert!(!browser.texts("body")[0].contains('$'));
    assert_eq!(browser.texts(".by-model tbody td"), ["1", "no price", ""]);
    browser.assert_quiet();
}
