use foldback_replay::llm::Policy;
use foldback_replay::schema::{Content, Document, Image, Usage};
use foldback_replay::{CostModel, Format, Pricing, Replay, Strategy};
use serde_json::{Value, json};

use crate::fixtures::{error, lines, outline, read, skipped, usage};

/// A record whose parent is none if `parent` is empty.
pub(crate) fn user(uuid: &str, parent: &str, content: impl Into<Value>) -> Value {
    let message = json!({ "role": "user", "content": content.into() });
    let parent = (!parent.is_empty()).then_some(parent);
    json!({ "type": "user", "uuid": uuid, "parentUuid": parent, "message": message })
}

pub(crate) fn reply(uuid: &str, parent: &str, id: &str, block: Value) -> Value {
    let usage = json!({
        "input_tokens": 5, "cache_creation_input_tokens": 95, "cache_read_input_tokens": 900,
        "output_tokens": uuid.len(),
    });
    let message =
        json!({ "id": id, "model": "claude-opus-5-5", "content": [block], "usage": usage });
    json!({ "type": "assistant", "uuid": uuid, "parentUuid": parent, "message": message })
}

pub(crate) fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn call(id: &str) -> Value {
    json!({ "type": "tool_use", "id": id, "name": "Read", "input": { "file": id } })
}

fn result(id: &str, content: Value) -> Value {
    json!([{ "type": "tool_result", "tool_use_id": id, "content": content }])
}

fn side(mut record: Value) -> Value {
    record["isSidechain"] = true.into();
    record
}

#[test]
fn a_reply_spans_several_records_and_has_the_usage_of_the_last() {
    let recording = read(lines(&[
        json!({ "type": "summary", "summary": "A title", "leafUuid": "elsewhere" }),
        user("1", "", "Open it."),
        reply("2", "1", "m1", json!({ "type": "thinking", "thinking": "Hm.", "signature": "s" })),
        reply("3", "2", "m1", text("Opening.")),
        reply("four", "3", "m1", call("a")),
        user("5", "four", result("a", json!([text("It says hello.")]))),
        json!({ "type": "progress", "uuid": "6", "parentUuid": "5" }),
        reply("7", "6", "m2", text("Hello.")),
    ]));
    let expected = [
        "user: Open it.",
        r#"model: Opening. Read({"file":"a"})"#,
        "result: It says hello.",
        "model: Hello.",
    ];
    assert_eq!(outline(&recording), expected);
    assert_eq!(
        (recording.format(), recording.model()),
        (Format::ClaudeCode, Some("claude-opus-5-5"))
    );
    assert_eq!(usage(&recording), [2_000, 1_800, 5]);
    assert_eq!(skipped(&recording), []);
}

#[test]
fn parallel_calls_keep_the_results_that_branch_off_the_thread() {
    let recording = read(lines(&[
        user("1", "", "Both."),
        reply("2", "1", "m1", call("a")),
        reply("3", "2", "m1", call("b")),
        user("4", "3", result("b", json!("B"))),
        user("5", "2", result("a", json!("A"))),
        reply("6", "5", "m2", text("Done.")),
    ]));
    assert_eq!(outline(&recording)[2..], ["result: A", "result: B", "model: Done."]);
}

#[test]
fn a_rewound_branch_and_a_sub_agent_are_left_out_and_counted() {
    let recording = read(lines(&[
        user("1", "", "One."),
        reply("2", "1", "m1", text("First.")),
        user("3", "2", "A mistake."),
        reply("4", "3", "m2", text("Abandoned.")),
        user("5", "2", "Two."),
        reply("6", "5", "m3", text("Second.")),
        side(user("7", "", "A task.")),
        side(reply("8", "7", "m4", text("Findings."))),
    ]));
    assert_eq!(
        outline(&recording),
        ["user: One.", "model: First.", "user: Two.", "model: Second."]
    );
    assert_eq!(skipped(&recording), [("model call outside the main thread", 2)]);
}

#[test]
fn the_file_of_a_sub_agent_is_read_as_a_thread_of_its_own() {
    let log = lines(&[side(user("1", "", "A task.")), side(reply("2", "1", "m", text("Done.")))]);
    assert_eq!(outline(&read(log)), ["user: A task.", "model: Done."]);
}

#[test]
fn the_thread_goes_back_through_a_compaction() {
    let recording = read(lines(&[
        user("1", "", "One."),
        reply("2", "1", "m1", text("First.")),
        json!({ "type": "system", "subtype": "compact_boundary", "uuid": "3", "parentUuid": null, "logicalParentUuid": "2" }),
        user("4", "3", "A summary."),
        reply("5", "4", "m2", text("Second.")),
    ]));
    let expected = ["user: One.", "model: First.", "user: A summary.", "model: Second."];
    assert_eq!(
        (outline(&recording), recording.compactions()),
        (expected.map(String::from).into(), 1)
    );
}

#[test]
fn a_lost_parent_or_a_cycle_does_not_cut_the_thread_short() {
    for parent in ["gone", "4"] {
        let recording = read(lines(&[
            user("1", "", "One."),
            reply("2", "1", "m1", text("First.")),
            user("3", parent, "Two."),
            reply("4", "3", "m2", text("Second.")),
        ]));
        assert_eq!(recording.replies().count(), 2, "{parent}");
    }
}

#[test]
fn unknown_records_and_parts_and_stray_results_are_counted() {
    let recording = read(lines(&[
        user("1", "", "One."),
        json!({ "type": "novelty", "uuid": "2", "parentUuid": "1" }),
        json!({ "type": "novelty" }),
        user("3", "2", result("nobody", json!("?"))),
        reply("4", "3", "m1", json!({ "type": "hologram" })),
        reply("5", "4", "m1", text("First.")),
    ]));
    assert_eq!(outline(&recording), ["user: One.", "model: First."]);
    let expected = [
        (r#"part of kind "hologram""#, 1),
        (r#"record of kind "novelty""#, 2),
        ("result with no call", 1),
    ];
    assert_eq!(skipped(&recording), expected);
}

#[test]
fn a_log_that_paid_for_the_one_hour_cache_is_priced_with_it() {
    let mut answer = reply("2", "1", "m1", text("First."));
    answer["message"]["usage"]["cache_creation"] = json!({ "ephemeral_1h_input_tokens": 95 });
    let pricing = Pricing::of(&read(lines(&[user("1", "", "One."), answer])));
    let prices = pricing.prices;
    let multiples = [prices.cache_read, prices.cache_write].map(|price| price / prices.input);
    assert_eq!((multiples, pricing.cache_seconds), ([0.05, 2.0], 3_600));
}

#[tokio::test]
async fn a_pause_brings_a_fold_only_if_it_outlasts_the_cache_that_the_log_paid_for() {
    for (hour_tokens, pause, folds) in [(0, "10:30", 1), (95, "10:30", 0), (95, "11:30", 1)] {
        let mut records = vec![user("r0", "", "Read them.")];
        for step in 1..=12 {
            let (id, before) = (format!("c{step}"), format!("r{}", step - 1));
            let mut reply = reply(&id, &before, &id, call(&id));
            let time = if step < 12 { "10:00" } else { pause };
            reply["timestamp"] = format!("2026-11-01T{time}:00Z").into();
            reply["message"]["usage"]["cache_creation"] =
                json!({ "ephemeral_1h_input_tokens": hour_tokens });
            let page = result(&id, format!("{id}{}", " word".repeat(900)).into());
            records.extend([reply, user(&format!("r{step}"), &id, page)]);
        }
        let (recording, budget) = (read(lines(&records)), Policy::history_budget(32_000));
        // The budget is replayed itself, and then as another row of the comparison.
        for replayed in [&budget, &Policy::default()] {
            let replay = Replay::play(&recording, replayed).await.unwrap();
            let rows = CostModel::new(&replay, Pricing::of(&recording)).compare(&budget).await.rows;
            let row = rows.into_iter().find(|row| row.strategy == Strategy::Budget).unwrap();
            assert_eq!(row.bill.unwrap().folds, folds, "{hour_tokens} tokens, {pause}");
        }
    }
}

#[test]
fn a_log_of_titles_alone_is_refused() {
    let log = json!({ "type": "summary", "summary": "A title", "leafUuid": "elsewhere" });
    assert_eq!(error(log), "this Claude Code log holds no messages");
}

#[test]
fn a_picture_and_a_pdf_are_kept() {
    let source =
        |media_type| json!({ "type": "base64", "media_type": media_type, "data": "JVBERi0=" });
    let blocks = json!([
        { "type": "image", "source": source("image/png") },
        { "type": "document", "source": source("application/pdf") },
        { "type": "document", "source": source("application/zip") },
        { "type": "document", "source": { "type": "file", "file_id": "elsewhere" } },
    ]);
    let recording = read(user("1", "", blocks));
    let conversation = recording.to_conversation().unwrap();
    let image = Image::Base64 { media_type: "image/png".into(), data: "JVBERi0=".into() };
    let expected = Content::from(image).with(Document::pdf("document", b"%PDF-"));
    assert_eq!(**conversation.current().unwrap().content(), expected);
    assert_eq!(skipped(&recording), [(r#"part of kind "document""#, 2)]);
}

#[test]
fn an_unknown_value_from_the_user_and_a_call_with_no_name_are_kept() {
    let recording = read(lines(&[
        user("1", "", json!([{ "type": "selection", "line": 7 }])),
        reply("2", "1", "m1", json!({ "type": "tool_use", "id": "a", "input": {} })),
        user("3", "2", result("a", json!("No such tool."))),
    ]));
    let said = format!("user: {}", json!({ "type": "selection", "line": 7 }));
    assert_eq!(outline(&recording), [&said, "model: ({})", "result: No such tool."]);
    assert_eq!(skipped(&recording), []);
}

#[test]
fn what_the_user_typed_in_mid_turn_is_a_message_unless_it_was_rewound() {
    let queued = |uuid: &str, prompt: Value| {
        let attachment = json!({ "type": "queued_command", "prompt": prompt });
        json!({ "type": "attachment", "uuid": uuid, "parentUuid": "3", "attachment": attachment })
    };
    for prompt in [json!("Skip the tests."), json!([text("Skip the tests.")])] {
        let recording = read(lines(&[
            user("1", "", "Fix it."),
            reply("2", "1", "m1", call("a")),
            user("3", "2", result("a", json!("A"))),
            queued("4", json!("A mistake.")),
            queued("5", prompt),
            reply("6", "5", "m2", text("Done.")),
        ]));
        assert_eq!(
            outline(&recording)[2..],
            ["result: A", "user: Skip the tests.", "model: Done."]
        );
    }
}

#[test]
fn the_agents_own_error_lines_are_no_model_calls() {
    let mut notice = reply("2", "1", "m1", text("No response requested."));
    notice["message"]["model"] = "<synthetic>".into();
    let mut failure = reply("3", "2", "m2", text("API Error"));
    failure["isApiErrorMessage"] = true.into();
    let answer = reply("4", "3", "m3", text("Hello."));
    let recording = read(lines(&[user("1", "", "Hi."), notice, failure, answer]));
    assert_eq!(outline(&recording), ["user: Hi.", "model: Hello."]);
    assert_eq!(skipped(&recording), []);
}

#[test]
fn a_reply_of_several_requests_has_the_prompt_of_one_and_pays_for_all() {
    let mut answer = reply("2", "1", "m1", text("Hello."));
    answer["message"]["usage"] = json!({ "input_tokens": 210, "output_tokens": 3, "iterations": [
        { "type": "message", "input_tokens": 100, "output_tokens": 1 },
        { "type": "advisor_message", "model": "claude-fable-5", "input_tokens": 105, "output_tokens": 50 },
        { "type": "message", "input_tokens": 110, "output_tokens": 2 },
    ] });
    let recording = read(lines(&[user("1", "", "Hi."), answer]));
    assert_eq!(recording.calls()[0].usage, Some(Usage::new(100, 1)));
    assert_eq!(usage(&recording), [210, 0, 3]);
    let [advice] = recording.side_calls() else { panic!("{:?}", recording.side_calls()) };
    assert_eq!((&*advice.model, advice.usage), ("claude-fable-5", Some(Usage::new(105, 50))));
}

#[test]
fn a_call_keeps_its_id_in_a_resumed_log_and_on_an_abandoned_branch() {
    let mut records = vec![user("1", "", "One."), reply("2", "1", "m1", text("First."))];
    records[0]["cwd"] = "/srv/depot".into();
    let original = read(lines(&records));
    records.extend([user("3", "", "Again."), reply("4", "3", "m2", text("First."))]);
    let rewound = read(lines(&records));
    assert_eq!(rewound.side_calls()[0].id, original.calls()[0].id);
    assert_ne!(rewound.calls()[0].id, original.calls()[0].id);
    assert_eq!(original.project(), Some("/srv/depot"));
}

/// A reply to a prompt of `tokens`, from a gateway that has one id for all.
fn relayed(uuid: &str, parent: &str, block: Value, tokens: u64) -> Value {
    let mut record = reply(uuid, parent, "same", block);
    record["message"]["usage"] = json!({ "input_tokens": tokens, "output_tokens": 1 });
    record
}

#[test]
fn replies_that_share_an_id_are_told_apart_by_their_prompts() {
    let session = |first: &str| {
        read(lines(&[
            user("1", "", "Both."),
            relayed(first, "1", call("a"), 100),
            user("3", first, result("a", json!("A"))),
            relayed("4", "3", call("b"), 100),
            user("5", "4", result("b", json!("B"))),
            relayed("6", "5", text("All"), 0),
            relayed("7", "6", text("done."), 150),
        ]))
    };
    let recording = session("2");
    assert_eq!(outline(&recording)[2..], ["result: A", "result: B", "model: All done."]);
    assert_eq!(usage(&recording), [250, 0, 2]);
    assert_ne!(recording.calls()[0].id, session("other").calls()[0].id);
}

#[test]
fn a_reply_whose_end_corrects_its_prompt_after_a_result_is_one_call() {
    let mut records = [
        user("1", "", "Both."),
        relayed("2", "1", call("a"), 90),
        user("3", "2", result("a", json!("A"))),
        relayed("4", "3", call("b"), 100),
    ];
    records[1]["message"]["stop_reason"] = Value::Null;
    records[3]["message"]["stop_reason"] = "tool_use".into();
    assert_eq!(usage(&read(lines(&records))), [100, 0, 1]);
}
