use std::io;

use foldback_replay::{Format, Recording};
use serde_json::{Value, json};

use crate::fixtures::{error, outline, read, skipped, usage};

/// Gives each record a time of its own.
fn log(records: &[(&str, Value)]) -> String {
    let line = |(second, (kind, payload)): (usize, &(&str, Value))| {
        let time = format!("2026-03-01T10:00:{second:02}.000Z");
        json!({ "timestamp": time, "type": kind, "payload": payload }).to_string() + "\n"
    };
    records.iter().enumerate().map(line).collect()
}

fn meta() -> (&'static str, Value) {
    ("session_meta", json!({ "base_instructions": { "text": "You are an agent." } }))
}

fn said(role: &str, text: &str) -> (&'static str, Value) {
    let kind = if role == "assistant" { "output_text" } else { "input_text" };
    let content = json!([{ "type": kind, "text": text }]);
    ("response_item", json!({ "type": "message", "role": role, "content": content }))
}

fn call(id: &str) -> (&'static str, Value) {
    (
        "response_item",
        json!({ "type": "function_call", "call_id": id, "name": "sh", "arguments": "{}" }),
    )
}

fn output(id: &str) -> (&'static str, Value) {
    ("response_item", json!({ "type": "function_call_output", "call_id": id, "output": id }))
}

fn thought() -> (&'static str, Value) {
    ("response_item", json!({ "type": "reasoning", "summary": [], "encrypted_content": "x" }))
}

/// The usage of the `nth` call.
fn count(nth: u64) -> (&'static str, Value) {
    let last = json!({ "input_tokens": 100, "cached_input_tokens": 60, "output_tokens": nth });
    let info =
        json!({ "total_token_usage": { "input_tokens": 100 * nth }, "last_token_usage": last });
    ("event_msg", json!({ "type": "token_count", "info": info }))
}

#[test]
fn a_new_token_count_ends_a_reply() {
    let recording = read(log(&[
        meta(),
        said("developer", "No network."),
        said("user", "Fix it."),
        ("event_msg", json!({ "type": "user_message", "message": "Fix it." })),
        ("turn_context", json!({ "model": "gpt-6-sol" })),
        ("event_msg", json!({ "type": "token_count", "info": null })),
        thought(),
        (
            "response_item",
            json!({ "type": "custom_tool_call", "call_id": "p", "name": "patch", "input": "+a" }),
        ),
        count(1),
        (
            "response_item",
            json!({ "type": "custom_tool_call_output", "call_id": "p", "output": "ok" }),
        ),
        count(1),
        meta(),
        ("response_item", json!({ "type": "web_search_call" })),
        said("assistant", "Fixed."),
        count(2),
    ]));
    let expected = [
        "system: You are an agent.\n\nNo network.",
        "user: Fix it.",
        r#"model: patch({"input":"+a"})"#,
        "result: ok",
        "model: Fixed.",
    ];
    assert_eq!(outline(&recording), expected);
    assert_eq!((recording.format(), recording.model()), (Format::Codex, Some("gpt-6-sol")));
    assert_eq!(usage(&recording), [200, 120, 3]);
    assert_eq!(skipped(&recording), [(r#"record of kind "web_search_call""#, 1)]);
}

#[test]
fn the_usage_may_come_before_a_reply_or_after_its_results() {
    let (ask, answer) = (said("user", "Go."), said("assistant", "Done."));
    let step = [call("a"), output("a"), call("b"), output("b")];
    let early = [&[ask.clone(), count(1)][..], &step, &[count(2), answer.clone()]].concat();
    let late = [&[ask][..], &step, &[count(1), answer, count(2)]].concat();
    for records in [early, late] {
        let recording = read(log(&records));
        let expected =
            ["user: Go.", "model: sh({}) sh({})", "result: a", "result: b", "model: Done."];
        assert_eq!(outline(&recording), expected);
        assert_eq!(usage(&recording), [200, 120, 3]);
    }
}

#[test]
fn a_record_that_is_written_twice_counts_once() {
    let once = log(&[said("user", "Go."), call("a"), count(1), output("a")]);
    let twice: String = once.lines().map(|line| format!("{line}{line}\n")).collect();
    assert_eq!(outline(&read(twice)), ["user: Go.", "model: sh({})", "result: a"]);
}

#[test]
fn a_compaction_keeps_the_history_before_it_and_not_the_call_that_wrote_it() {
    let history =
        json!([said("user", "One.").1, { "type": "compaction", "encrypted_content": "x" }]);
    let recording = read(log(&[
        said("user", "One."),
        said("assistant", "First."),
        count(1),
        count(2),
        ("compacted", json!({ "message": "", "replacement_history": history })),
        said("user", "Two."),
        said("assistant", "Second."),
        count(3),
    ]));
    assert_eq!(
        outline(&recording),
        ["user: One.", "model: First.", "user: Two.", "model: Second."]
    );
    assert_eq!((recording.compactions(), usage(&recording)), (1, [200, 120, 4]));
}

#[test]
fn rolled_back_turns_and_an_interrupted_thought_are_left_out() {
    let recording = read(log(&[
        said("user", "One."),
        thought(),
        said("user", "A mistake."),
        said("assistant", "Abandoned."),
        count(1),
        said("user", "<turn_aborted>"),
        ("event_msg", json!({ "type": "thread_rolled_back", "num_turns": 1 })),
        said("user", "Two."),
        said("assistant", "Second."),
        count(2),
    ]));
    assert_eq!(outline(&recording), ["user: One.\nTwo.", "model: Second."]);
    assert_eq!(skipped(&recording), [("model call outside the main thread", 1)]);
}

#[test]
fn an_early_log_of_bare_items_has_a_reply_for_each_round_of_results() {
    let items = [said("user", "Go."), call("a"), output("a"), said("assistant", "Done.")];
    let header = [json!({ "id": "s", "instructions": null }), json!({ "record_type": "state" })];
    let records: Vec<_> = header.into_iter().chain(items.map(|(_, item)| item)).collect();
    let recording = read(crate::fixtures::lines(&records));
    assert_eq!(outline(&recording), ["user: Go.", "model: sh({})", "result: a", "model: Done."]);
    assert_eq!((recording.usage(), skipped(&recording)), (None, vec![]));
}

#[test]
fn the_system_prompt_stands_once_wherever_it_is_repeated() {
    let repeat = said("developer", "You are an agent.\n");
    let opening = [meta(), said("developer", "No network."), repeat.clone(), said("user", "Go.")];
    let recording = read(log(&[&opening[..], &[said("assistant", "Done."), repeat]].concat()));
    let expected = ["system: You are an agent.\n\nNo network.", "user: Go.", "model: Done."];
    assert_eq!(outline(&recording), expected);
}

#[test]
fn usage_counts_once_as_an_event_as_a_record_or_as_both() {
    let record = |nth: u64| {
        let usage = count(nth).1["info"]["last_token_usage"].clone();
        ("token_usage_record", json!({ "response_id": nth.to_string(), "usage": usage }))
    };
    let reports: [&dyn Fn(u64) -> Vec<_>; 3] = [
        &|nth| vec![record(nth), record(nth)],
        &|nth| vec![record(nth), count(nth), count(nth)],
        &|nth| vec![count(nth), record(nth)],
    ];
    for report in reports {
        let (ask, answer) = (vec![said("user", "Go."), call("a")], said("assistant", "Done."));
        let recording = read(log(&[ask, report(1), vec![output("a"), answer], report(2)].concat()));
        assert_eq!((recording.calls().len(), usage(&recording)), (2, [200, 120, 3]));
        assert_eq!(skipped(&recording), []);
    }
}

fn turn(nth: u64, question: &str) -> [(&'static str, Value); 3] {
    [said("user", question), said("assistant", "Done."), count(nth)]
}

fn ids(recording: &Recording) -> Vec<u64> {
    recording.calls().iter().map(|call| call.id.unwrap()).collect()
}

#[test]
fn a_copy_of_a_call_in_a_fork_has_its_id_and_a_like_call_in_another_turn_has_another() {
    let session = |meta: Value, last: &str| {
        let start = [("session_meta", meta), said("user", "Go."), call("a"), count(1), output("a")];
        ids(&read(log(&[&start[..], &turn(2, "One."), &turn(3, last)].concat())))
    };
    let parent = session(json!({ "id": "p" }), "North.");
    let fork = session(json!({ "id": "f", "forked_from_id": "p" }), "South.");
    assert_eq!(fork[..2], parent[..2]);
    assert_ne!(fork[2], parent[2]);
}

#[test]
fn usage_that_a_sub_agent_inherits_without_its_calls_is_the_parents() {
    let steps = (1..=4).flat_map(|nth| {
        let (id, usage) = (nth.to_string(), count(nth).1["info"]["last_token_usage"].clone());
        let record = ("token_usage_record", json!({ "response_id": id, "usage": usage }));
        [call(&id), record, count(nth), output(&id)]
    });
    let parent = read(log(&Vec::from_iter([said("user", "Go.")].into_iter().chain(steps))));

    let source = json!({ "subagent": { "thread_spawn": { "parent_thread_id": "p" } } });
    let start = [("session_meta", json!({ "id": "c", "source": source })), said("user", "Go.")];
    let own = [("event_msg", json!({ "type": "task_started" })), call("a"), count(5), output("a")];
    let child = read(log(&[&start[..], &[1, 2, 3, 4].map(count), &own].concat()));
    assert_eq!(outline(&child), ["user: Go.", "model: sh({})", "result: a"]);
    assert_eq!(usage(&child), [100, 60, 5]);
    assert_eq!(Vec::from_iter(child.side_calls().iter().filter_map(|call| call.id)), ids(&parent));
    assert_eq!(child.lineage(), ["c", "p"]);
}

/// The log of a thread that inherits the first `end` records of `parent`.
fn fork(id: &str, parent: &str, end: usize, turns: &[(u64, &str)]) -> String {
    let base = (end > 0).then(|| json!({ "thread_id": parent, "end_ordinal_exclusive": end }));
    let meta = ("session_meta", json!({ "id": id, "history_base": base }));
    let turns = turns.iter().flat_map(|&(nth, question)| turn(nth, question));
    let records = (end..).zip([meta].into_iter().chain(turns));
    let line = |(ordinal, (kind, payload))| json!({ "ordinal": ordinal, "type": kind, "payload": payload });
    crate::fixtures::lines(&records.map(line).collect::<Vec<_>>())
}

#[test]
fn a_fork_inherits_each_ancestors_history_up_to_its_place() {
    let root = fork("root", "", 0, &[(1, "One."), (2, "Two."), (3, "Later.")]);
    let child = fork("child", "root", 7, &[(3, "Three."), (4, "Later.")]);
    let find = |id: &str| Ok(if id == "root" { &root } else { &child }.clone().into_bytes());
    for (end, inherited) in [(11, &["One.", "Two.", "Three."][..]), (4, &["One."])] {
        let leaf = fork("leaf", "child", end, &[(9, "Last.")]);
        let recording = Recording::with_ancestors(leaf.as_bytes(), find).unwrap();
        let lines = outline(&recording);
        let asked: Vec<_> = lines.iter().filter_map(|line| line.strip_prefix("user: ")).collect();
        assert_eq!(asked, [inherited, &["Last."]].concat());
        assert_eq!(ids(&recording)[0], ids(&read(&root))[0]);
    }
}

#[test]
fn a_fork_whose_parent_is_missing_short_or_itself_is_refused() {
    let leaf = fork("leaf", "root", 7, &[(3, "Last.")]);
    assert!(error(&leaf).ends_with(r#"the log of thread "root", and that log was not given"#));
    for (parent, fault) in [
        (fork("root", "", 0, &[(1, "One.")]), "ends before the place of the fork"),
        (leaf.clone(), "leads back to itself"),
    ] {
        let find = |_: &str| io::Result::Ok(parent.clone().into_bytes());
        let error = Recording::with_ancestors(leaf.as_bytes(), find).unwrap_err().to_string();
        assert!(error.ends_with(fault), "{error}");
    }
}
