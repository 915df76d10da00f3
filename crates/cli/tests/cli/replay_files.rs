//! How `replay` finds logs: packed, among an agent's other files, and behind a fork.

use std::fs;

use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

use crate::recording::Recording;

/// A Codex log of one answered question. A fork inherits the three records of the thread `parent`.
fn codex(question: &str, is_fork: bool) -> String {
    let base = is_fork.then(|| json!({ "thread_id": "parent", "end_ordinal_exclusive": 3 }));
    let said = |role, text| json!({ "type": "message", "role": role, "content": text });
    let records = [
        ("session_meta", json!({ "history_base": base })),
        ("response_item", said("user", question)),
        ("response_item", said("assistant", "Done.")),
    ];
    records
        .map(|(kind, payload)| format!("{}\n", json!({ "type": kind, "payload": payload })))
        .concat()
}

fn packed(text: &str) -> Vec<u8> {
    compress_to_vec(text.as_bytes(), CompressionLevel::Fastest)
}

fn folder(files: &[(&str, &[u8])]) -> Recording {
    let folder = Recording::of_bytes("");
    for (name, bytes) in files {
        fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        fs::write(folder.path(name), bytes).unwrap();
    }
    folder
}

fn figures(folder: &Recording, path: &str) -> Value {
    serde_json::from_str(&folder.replay(&[path, "--json"])).unwrap()
}

#[test]
fn a_packed_log_is_read_whole_and_within_the_limit() {
    let frames = [packed(&codex("One?", false)), packed(&codex(&"Two? ".repeat(2_000), false))];
    let cut = &frames[0][..frames[0].len() / 2];
    let folder = folder(&[("log.jsonl.zst", &frames.concat()), ("cut.jsonl.zst", cut)]);
    assert_eq!(figures(&folder, "log.jsonl.zst")["model_calls"], 2);
    assert!(folder.failure(&["log.jsonl.zst", "--max-bytes", "5000"]).contains("over the limit"));
    assert!(folder.failure(&["cut.jsonl.zst"]).contains("damaged or cut short"));
}

#[test]
fn a_forks_parent_is_found_on_another_day_and_packed_in_the_archive() {
    const FORK: &str = "sessions/2026/11/04/rollout-fork.jsonl";
    let (parent, fork) = (codex("One?", false), codex("Two?", true));
    for (name, bytes) in [
        ("sessions/2025/01/02/rollout-parent.jsonl", parent.as_bytes()),
        ("archived_sessions/rollout-parent.jsonl.zst", &packed(&parent)),
    ] {
        let folder = folder(&[(name, bytes), (FORK, fork.as_bytes())]);
        assert_eq!(figures(&folder, FORK)["model_calls"], 2, "{name}");
    }
    let error = folder(&[(FORK, fork.as_bytes())]).failure(&[FORK]);
    assert!(error.contains(r#"thread "parent", and no file near it is named for"#), "{error}");
}

#[test]
fn an_agents_side_files_are_no_failures_and_a_damaged_log_among_them_is_one() {
    let folder = folder(&[
        ("logs/a.jsonl.zst", &packed(&codex("One?", false))),
        ("logs/titles.jsonl", br#"{"type":"summary","leafUuid":"1"}"#),
        ("logs/sessions-index.json", br#"{"entries":[]}"#),
        ("logs/s/tool-results/1.json", b"[1]"),
        ("logs/s/subagents/agent-1.meta.json", b"{}"),
        ("logs/s/subagents/agent-1.jsonl", b"damaged"),
    ]);
    let figures = figures(&folder, "logs");
    assert_eq!(figures["logs"].as_array().unwrap().len(), 1);
    let failed: Vec<_> =
        figures["failed"].as_array().unwrap().iter().map(|file| &file["source"]).collect();
    assert_eq!(failed, ["logs/s/subagents/agent-1.jsonl"]);
}
