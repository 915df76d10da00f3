//! `foldback run`, and what it prints.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::model::{Model, Reply, say};
use crate::user::{Ran, User, assert_has};

const KEY: &str = "sk-test-0123456789";

#[test]
fn a_pipe_gets_the_answer_alone_after_a_tool_reads_a_file() {
    let model = Model::calling(vec![("read_file", json!({ "path": "door.txt" }))]);
    let user = User::of(&model);
    user.write("papers/door.txt", "The code is 4711.");
    for stream in [&[][..], &["--no-stream"]] {
        let answer = user.run(&[&["run", "Code?", "--files", "papers"], stream].concat()).quiet();
        assert_eq!(answer.trim_end(), model.last().new_results()[0].trim_end());
        assert_has(&answer, &["The code is 4711."]);
        assert_eq!(model.last().body["stream"], stream.is_empty());
    }
}

#[test]
fn json_holds_the_outcome_of_a_success_and_of_a_failure() {
    let model = Model::calling(vec![("list_files", json!({}))]);
    let user = User::of(&model);
    let ran = user.run(&["run", "Hi", "-c", "a", "--json", "--files", ".", "--max-steps", "1"]);
    let error = "no answer after 1 steps; raise --max-steps to allow more";
    assert_eq!((ran.code, ran.stderr), (Some(1), format!("error: {error}\n")));
    let failed: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!([&failed["status"], &failed["error"]], ["failed", error]);

    let echo = Model::echoing();
    assert_eq!(
        user.json(&["run", "Hi", "-c", "b", "--json", "--base-url", &echo.url]),
        json!({
            "conversation": "b", "status": "succeeded", "answer": "You said: Hi", "pending": [],
            "finish_reason": "stop", "error": null, "folds": 0,
            "usage": {
                "input_tokens": 100_000, "output_tokens": 10, "cache_read_tokens": 75_000,
                "cache_write_tokens": 0, "reasoning_tokens": 0,
            },
        })
    );
}

#[test]
fn a_conversation_keeps_its_turns_and_its_system_prompt() {
    let model = Model::echoing();
    let user = User::of(&model).with("FOLDBACK_SYSTEM", "A default.");
    user.run(&["run", "One", "-c", "a", "--system", "Be brief."]).quiet();
    user.pipe("Two\r\n", &["run", "-", "-c", "a"]);
    assert_eq!(model.last().texts_of("system"), ["Be brief."]);
    assert_eq!(model.last().texts_of("user"), ["One", "Two"]);
    user.run(&["run", "Three"]).quiet();
    assert_eq!(model.last().texts_of("system"), ["A default."]);
    assert_eq!(model.last().texts_of("user"), ["Three"]);
}

#[test]
fn a_request_key_makes_one_run_in_turn_or_at_once() {
    let model = Model::echoing();
    let user = User::of(&model);
    let command = ["run", "Pay", "--request-key", "order-7"];
    let at_once = [user.spawn(&command), user.spawn(&command)].map(|it| Ran::of(it).quiet());
    assert_eq!(at_once, ["You said: Pay\n"; 2]);
    assert_eq!(user.run(&command).quiet(), "You said: Pay\n");
    assert_eq!(model.count(), 1);
}

#[test]
fn the_text_of_a_failed_attempt_is_not_in_the_answer() {
    let broken = AtomicBool::new(false);
    let model = Model::new(move |_| match broken.swap(true, Ordering::Relaxed) {
        false => Reply::BreakOff("Half an "),
        true => say("Whole."),
    });
    assert_eq!(User::of(&model).run(&["run", "Hi"]).quiet(), "Whole.\n");
    assert_eq!(model.count(), 2);
}

#[test]
fn each_protocol_goes_to_its_path_with_its_key_and_no_key_is_printed_or_stored() {
    let model = Model::new(|_| {
        let refusal = json!({ "error": { "message": format!("{KEY} is wrong") } });
        Reply::Raw((StatusCode::UNAUTHORIZED, axum::Json(refusal)).into_response())
    });
    for (protocol, variable, path, header) in [
        ("openai-chat", "OPENAI_API_KEY", "/v1/chat/completions", "authorization"),
        ("openai-responses", "OPENAI_API_KEY", "/v1/responses", "authorization"),
        ("anthropic", "ANTHROPIC_API_KEY", "/v1/messages", "x-api-key"),
    ] {
        let user = User::of(&model).with(variable, KEY).with("FOLDBACK_LOG", "debug");
        let said = user.run(&["run", "Hi", "-c", "a", "--protocol", protocol]).failed(1);
        assert_eq!(model.last().path, path);
        assert!(model.last().headers[header].to_str().unwrap().ends_with(KEY));
        let stored = user.run(&["export", "a", "--native"]).quiet();
        for text in [said, stored] {
            assert!(text.contains("is wrong") && !text.contains(KEY), "{text}");
        }
    }
}

#[test]
fn extra_fields_and_headers_reach_the_server() {
    let model = Model::echoing();
    let extras = ["--field", "temperature=0", "--field", "effort=low", "--header", "X-Team: a:b"];
    User::of(&model).run(&[&["run", "Hi"], &extras[..]].concat()).quiet();
    let request = model.last();
    assert_eq!((&request.body["temperature"], &request.body["effort"]), (&json!(0), &json!("low")));
    assert_eq!(request.headers["x-team"], "a:b");
}

#[test]
fn a_server_that_cannot_be_reached_is_one_line_and_the_turn_can_be_resumed() {
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/v1", not_listening.local_addr().unwrap());
    let user = User::new().with("FOLDBACK_MODEL", "test").with("FOLDBACK_BASE_URL", &url);
    let line = user.run(&["run", "Hi", "-c", "a", "--retries", "0"]).failed(1);
    assert!(line.starts_with("error: cannot reach http://127.0.0.1:") && line.lines().count() == 1);
    let model = Model::echoing();
    assert_eq!(user.run(&["resume", "a", "--base-url", &model.url]).quiet(), "You said: Hi\n");
}

#[test]
fn control_sequences_are_spelt_out_and_json_keeps_them_exactly() {
    const HOSTILE: &str = "\x1b]0;title\x07 \u{9b}2J";
    let model = Model::new(|_| say(HOSTILE));
    let user = User::of(&model);
    assert_eq!(user.json(&["run", "Hi", "--json"])["answer"], HOSTILE);
    for command in [
        &["run", HOSTILE, "-c", HOSTILE][..],
        &["list"],
        &["list", "--json"],
        &["show", HOSTILE, "--full"],
        &["show", HOSTILE, "--prompt"],
        &["show", HOSTILE, "--prompt", "--json"],
        &["export", HOSTILE],
        &["export", HOSTILE, "--native"],
    ] {
        let printed = user.run(command).quiet();
        assert!(
            printed.contains("title") && !printed.contains(['\x1b', '\x07', '\u{9b}']),
            "{printed:?}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let model = Model::echoing();
    let user = User::of(&model);
    for command in
        [&["run", "Hi", "-c", "a"][..], &["show", "a"], &["export", "a"], &["completions", "zsh"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let child = user.program(crate::user::BINARY).args(command).stdout(writer).spawn();
        assert_eq!(Ran::of(child.unwrap()).quiet(), "");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_behind_standard_output_is_named() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let user = User::new();
    let child = user.program(crate::user::BINARY).args(["list", "--json"]).stdout(full).spawn();
    assert_has(&Ran::of(child.unwrap()).failed(1), &["cannot write to standard output: "]);
}

#[test]
fn a_prompt_or_an_answer_that_the_server_cut_is_warned_of() {
    let model = Model::new(|_| {
        let message = json!({ "role": "assistant", "content": "Ok" });
        let choice = json!({ "message": message, "finish_reason": "length" });
        let usage = json!({ "prompt_tokens": 2048, "completion_tokens": 1 });
        Reply::Raw(axum::Json(json!({ "choices": [choice], "usage": usage })).into_response())
    });
    let ran = User::of(&model).pipe("a long text ".repeat(5000), &["run", "-", "--no-stream"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(0), "Ok\n"));
    assert_has(&ran.stderr, &["warning: ", "OLLAMA_CONTEXT_LENGTH", "the answer was cut off"]);
}

#[test]
fn spans_are_exported_before_the_exit_and_hold_no_text() {
    let (model, receiver) = (Model::echoing(), Model::new(|_| Reply::Raw(().into_response())));
    let endpoint = format!("{}/traces", receiver.url);
    let user = User::of(&model).with("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &endpoint);
    user.run(&["run", "Private words"]).quiet();
    let exported: String = receiver.requests().into_iter().map(|request| request.text).collect();
    assert_has(&exported, &["invoke_agent", "gen_ai.request.model"]);
    assert!(!exported.contains("Private words"));
}

#[test]
fn chat_in_a_pipe_takes_a_turn_for_each_line() {
    let model = Model::echoing();
    let answers = User::of(&model).pipe("One\n\nTwo\\\nlines\n/exit\nThree\n", &["chat"]).quiet();
    assert_eq!(answers, "You said: One\nYou said: Two\nlines\n");
    assert_eq!(model.last().texts_of("user"), ["One", "Two\nlines"]);
}

#[test]
fn chat_in_a_pipe_does_not_go_on_past_a_line_that_it_did_not_send() {
    let model = Model::echoing();
    let said = User::of(&model).pipe("/etc\nWhat is that folder for?\n", &["chat"]).failed(2);
    assert_has(&said, &["/etc is not a command", "/undo"]);
    assert_eq!(model.count(), 0);
}

#[test]
fn chat_in_a_pipe_drops_a_byte_order_mark_and_refuses_other_encodings() {
    let model = Model::echoing();
    let user = User::of(&model);
    assert_eq!(user.pipe("\u{feff}One\r\n", &["chat"]).quiet(), "You said: One\n");
    for bytes in [&b"caf\xe9\n"[..], b"\xff\xfeH\0i\0\n\0", b"\xfe\xff\0H\0i\0\n", b"H\0i\0\n\0"] {
        assert_eq!(
            user.pipe(bytes, &["chat"]).failed(1),
            "error: cannot read standard input: this is not UTF-8 text; save it as UTF-8\n"
        );
    }
    assert_eq!(model.count(), 1);
}

#[test]
fn attached_files_are_known_by_their_content_and_stay_in_the_conversation() {
    let model = Model::new(|_| say("Seen."));
    let user = User::of(&model);
    user.write("scan.dat", "%PDF-1.7 <</Type /Page>>");
    user.write("photo.jpg", b"\x89PNG\r\n\x1a\n");
    user.write("notes.txt", b"\xff\xfeH\0i\0");
    let flags = ["scan.dat", "photo.jpg", "./notes.txt"].map(|name| ["--attach", name]);
    user.run(&[&["run", "Look", "-c", "k"], flags.as_flattened()].concat()).quiet();
    user.run(&["run", "And now?", "-c", "k"]).quiet();

    let request = model.last();
    let parts = &request.messages().iter().find(|it| it["role"] == "user").unwrap()["content"];
    assert_eq!(parts[1]["file"]["filename"], "scan.dat");
    assert_eq!(parts[2]["image_url"]["url"], "data:image/png;base64,iVBORw0KGgo=");
    assert_eq!(parts[3]["text"], "[File: notes.txt]\nHi");
    assert_has(&user.run(&["show", "k", "--full"]).quiet(), &["scan.dat, 1 page"]);

    user.pipe("One\nTwo\n", &["chat", "--attach", "notes.txt"]);
    assert_eq!(
        (model.last().last_text(), model.last().text.matches("[File: ").count()),
        ("Two", 1)
    );
}

#[test]
fn a_file_that_cannot_be_attached_is_named_before_anything_is_sent() {
    let model = Model::echoing();
    let user = User::of(&model);
    user.write("archive.zip", b"PK\x03\x04\0\0");
    user.write("empty.txt", "");
    user.write("book.pdf", format!("%PDF-1.7{}", "<</Type /Page>>".repeat(20)));
    for (name, words) in [
        ("missing.txt", "missing.txt: "),
        ("archive.zip", "archive.zip: this is not a PDF"),
        ("empty.txt", "empty.txt: the file is empty"),
        ("book.pdf", "raise --budget to 65000 or more"),
    ] {
        assert_has(&user.run(&["run", "Look", "--attach", name]).failed(1), &[words]);
    }
    assert_eq!(model.count(), 0);
    user.run(&["run", "Look", "--attach", "book.pdf", "--budget", "65000"]).quiet();
    assert_has(&model.last().text, &["application/pdf"]);
}
