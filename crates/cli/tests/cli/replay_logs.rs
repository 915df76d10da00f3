//! `replay` and `import` on agents' own logs, on folders of them, and at other prices.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::recording::{Recording, turns};

/// A log of one turn, whose prompts start at 5,000 tokens and grow by 100.
pub(crate) fn trajectory(steps: usize) -> Value {
    let mut messages = turns(&[steps]);
    for (call, reply) in messages.iter_mut().filter(|it| it["role"] == "assistant").enumerate() {
        let cached = json!({ "cached_tokens": 4_000 });
        let usage = json!({ "prompt_tokens": 5_000 + 100 * call, "completion_tokens": 20, "prompt_tokens_details": cached });
        reply["extra"] = json!({ "response": { "model": "claude-opus-5", "usage": usage } });
    }
    json!({ "trajectory_format": "mini-swe-agent-1.1", "messages": messages })
}

/// The exit code, standard output and standard error of a subcommand.
fn run(recording: &Recording, subcommand: &str, arguments: &[&str]) -> (i32, String, String) {
    let output = recording.command(subcommand, arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn a_log_has_its_recorded_usage_beside_the_rows_and_the_prices_of_its_model() {
    let recording = Recording::of_bytes(trajectory(2).to_string());
    let report = recording.report(&[]);
    let recorded =
        ["input_tokens", "cache_read_tokens", "output_tokens"].map(|it| &report["recorded"][it]);
    assert_eq!(json!(recorded), json!([15_300, 12_000, 60]));
    assert_eq!([&report["format"], &report["prices"]["name"]], ["mini-swe-agent", "claude"]);

    let table = recording.replay(&["chat.json"]);
    assert!(
        table.starts_with("chat.json: mini-swe-agent, claude-opus-5, 1 turn, 3 model calls\n"),
        "{table}"
    );
    let row = table.lines().find(|line| line.contains("as the log recorded")).unwrap();
    assert!(row.contains("5,200") && row.contains("15,300") && row.ends_with("$0.0240"), "{row}");
    assert!(table.contains("* history budget of 64,000"), "{table}");
    assert!(table.lines().last().unwrap().starts_with("Folding would not pay"), "{table}");
}

#[test]
fn the_table_ends_with_a_budget_that_gives_the_saving_that_it_names() {
    let recording = Recording::of(&[]);
    let table = recording.replay(&["--prices", "claude"]);
    let command: Vec<_> = table.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(command[..3], ["foldback", "serve", "--history-budget"], "{table}");
    let report = recording.replay(&[command[2], command[3], "--prices", "claude", "--json"]);
    let policies = serde_json::from_str::<Value>(&report).unwrap()["policies"].take();
    let [whole, folded] = [0, 4].map(|row| policies[row]["cost_usd"].as_f64().unwrap());
    let saved =
        format!("saved about ${:.2} ({:.0}%)", whole - folded, 100.0 * (1.0 - folded / whole));
    assert!(table.replace('\n', " ").contains(&saved), "{saved} in {table}");
}

#[test]
fn what_a_log_lacks_takes_its_share_of_a_budget_unless_that_leaves_too_little() {
    let recording = Recording::of_bytes(trajectory(60).to_string());
    let peak =
        recording.report(&["--budget", "8000"])["policies"][4]["peak_tokens"].as_u64().unwrap();
    assert!((7_000..8_400).contains(&peak), "{peak}");
    let (code, table, notice) = run(&recording, "replay", &["chat.json", "--budget", "4000"]);
    assert!(code == 0 && table.contains("* history budget of 4,000"), "{table}");
    assert!(notice.contains("applied to the history alone"), "{notice}");
}

#[test]
fn flags_replace_the_prices_of_a_preset() {
    let recording = Recording::of(&turns(&[3]));
    let flags =
        "--prices gpt-6-sol --read-price 0.5 --write-price 2 --output-price 0 --cache-minimum 0";
    let report = recording.report(&flags.split(' ').collect::<Vec<_>>());
    let [total, cached, cost] = ["total_tokens", "cached_tokens", "total_cost"]
        .map(|it| report["policies"][0][it].as_f64().unwrap());
    assert_eq!(cost, 0.5 * cached + 2.0 * (total - cached));
    assert_eq!(report["prices"]["cache_seconds"], 1_800);
    for (flag, hint) in
        [("--prices=acme", "claude, "), ("--read-price=-1", "0.1"), ("--write-price=NaN", "0.1")]
    {
        let (code, _, error) = run(&recording, "replay", &["chat.json", flag]);
        assert!(code == 2 && error.contains(hint), "{error}");
    }
}

#[test]
fn what_is_skipped_gets_one_notice_and_a_log_may_be_in_utf_16() {
    let mut log = trajectory(1);
    let strange = json!({ "role": "\u{1b}[2Jcritic", "content": "Hm." });
    log["messages"].as_array_mut().unwrap().extend([strange.clone(), strange]);
    let utf16: Vec<_> =
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let recording = Recording::of_bytes(utf16);
    for (subcommand, arguments) in
        [("replay", &["chat.json"][..]), ("import", &["chat.json", "-c", "a"])]
    {
        let (code, _, notice) = run(&recording, subcommand, arguments);
        assert_eq!(
            (code, &*notice),
            (0, "chat.json: skipped 2 × message of kind \"\\u{1b}[2Jcritic\"\n")
        );
    }
    assert!(recording.output("export", &["a"]).contains("finding_0_0"));
}

#[test]
fn a_folder_gets_a_line_for_each_log_and_a_total_and_names_what_it_cannot_read() {
    let recording = Recording::of(&[]);
    fs::create_dir_all(recording.path("logs/deeper")).unwrap();
    let (code, _, error) = run(&recording, "replay", &["logs"]);
    assert!(code == 1 && error.contains("no log here"), "{error}");
    for (name, text) in [
        ("a.json", trajectory(2).to_string()),
        ("b.jsonl", "{".to_owned()),
        ("deeper/c.traj", trajectory(4).to_string().replace("call_0", "call_c")),
        ("notes.txt", "Not a log.".to_owned()),
    ] {
        fs::write(recording.path("logs").join(name), text).unwrap();
    }

    let (code, table, warning) = run(&recording, "replay", &["logs"]);
    assert!(
        code == 0 && warning.lines().count() == 1 && warning.contains("b.jsonl: not valid JSON"),
        "{warning}"
    );
    let lines: Vec<_> = table.lines().map(str::trim).collect();
    for (line, (calls, name)) in
        lines[1..].iter().zip([("3 ", "a.json"), ("5 ", "c.traj"), ("8 ", "without 1 other file")])
    {
        assert!(line.starts_with(calls) && line.ends_with(name), "{table}");
    }
    let report: Value = serde_json::from_str(&recording.replay(&["logs", "--json"])).unwrap();
    assert_eq!(report["total"]["recorded"]["input_tokens"], 15_300 + 26_000);
    assert_eq!([&report["logs"], &report["failed"]].map(|it| it.as_array().unwrap().len()), [2, 1]);
}

#[test]
#[ignore = "needs ../shared"]
fn every_real_log_replays_with_its_figures_and_imports_with_its_text() {
    let logs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/logs");
    let index: Value = serde_json::from_slice(&fs::read(logs.join("index.json")).unwrap()).unwrap();
    let recording = Recording::of(&[]);
    for (name, expected) in index.as_object().unwrap() {
        let file = logs.join(name);
        let file = file.to_str().unwrap();
        let report: Value = serde_json::from_str(&recording.replay(&[file, "--json"])).unwrap();
        for key in ["model_calls", "tool_calls", "compactions"] {
            assert_eq!(report[key], expected[key], "{name}: {key}");
        }
        for key in ["input_tokens", "cache_read_tokens", "output_tokens"] {
            assert_eq!(report["recorded"][key], expected[key], "{name}: {key}");
        }
        if expected["model_calls"].as_u64() >= Some(50) && expected["compactions"] == 0 {
            let ours = report["policies"][0]["peak_tokens"].as_f64().unwrap();
            let ratio = ours / expected["peak_prompt_tokens"].as_f64().unwrap();
            assert!((0.85..=1.15).contains(&ratio), "{name}: {ratio}");
        }

        recording.output("import", &[file, "-c", name]);
        let export: Value = serde_json::from_str(&recording.output("export", &[name])).unwrap();
        let results =
            export["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
        if let Some(probe) = expected["probe"].as_str() {
            let probe = json!(probe).to_string();
            let holders =
                results.filter(|it| it["content"].to_string().contains(probe.trim_matches('"')));
            assert_eq!(holders.count(), 1, "{name}");
        }
    }
}
