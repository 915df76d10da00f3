//! Transcripts as people save them.

use std::io::Read;

use foldback_provider::TranscriptErrorKind::{Empty, Encoding, Shape, Syntax, TooLarge};
use foldback_provider::{Protocol, Transcript};
use serde_json::{Value, json};

use crate::transcripts::{outline, read};

const CLEAN: &str = include_str!("fixtures/transcript.json");

fn messages() -> Vec<Value> {
    serde_json::from_str::<Value>(CLEAN).unwrap()["messages"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_reads_clean(bytes: impl AsRef<[u8]>) {
    assert_eq!(Transcript::from_slice(bytes.as_ref()), Transcript::from_slice(CLEAN.as_bytes()));
}

#[track_caller]
fn assert_reads_clean_after(change: impl FnMut(&mut Value)) {
    let mut messages = messages();
    messages.iter_mut().for_each(change);
    assert_reads_clean(json!(messages).to_string());
}

fn json_lines(separator: &str) -> String {
    messages().iter().map(|message| format!("{message}{separator}")).collect()
}

#[test]
fn the_clean_form_reads_as_it_says() {
    assert_eq!(
        outline(&Transcript::from_slice(CLEAN.as_bytes()).unwrap()),
        [
            "system Be brief.",
            "user Weather in Zürich and 東京?\nOne line, please.",
            "reply Checking Zürich and 東京 ☔",
            r#"call call_a weather({"city":"Zürich"})"#,
            r#"call call_b weather({"city":"東京"})"#,
            "result call_a 4 °C",
            "result call_b \"rain\" 🌧",
            "reply Cold, and wet.",
            "user Thanks",
        ]
    );
}

#[test]
fn a_bare_array_a_request_body_and_a_wrapper_read_alike() {
    let messages = messages();
    for form in [
        json!(messages),
        json!({"model": "m", "temperature": 0, "stream": true, "messages": messages}),
        json!({"history": messages, "trajectory": [{"action": "ls"}], "info": {}}),
        json!([{"task_id": 7, "traj": messages}]),
        json!({"custom_id": "1", "body": {"messages": messages}}),
        json!({"system": "Be brief.", "messages": messages}),
    ] {
        assert_reads_clean(form.to_string());
    }
}

#[test]
fn a_response_that_is_logged_beside_its_request_is_the_last_reply() {
    let text = |tag| json!([{"type": tag, "text": "Hello"}]);
    let chat = json!({"choices": [{"message": {"role": "assistant", "content": "Hello"}}]});
    for response in [
        json!({"status_code": 200, "body": chat}),
        chat,
        json!({"output": [{"type": "message", "role": "assistant", "content": text("output_text")}]}),
        json!({"type": "message", "role": "assistant", "content": text("text"), "stop_reason": "end_turn"}),
    ] {
        let request = json!({"messages": [{"role": "user", "content": "Hi"}]});
        let log = read(&json!({"request": request, "response": response}));
        assert_eq!(outline(&log), ["user Hi", "reply Hello"]);
    }
}

#[test]
fn the_fields_of_a_message_may_be_in_camel_case() {
    let camel = CLEAN.replace("tool_calls", "toolCalls").replace("tool_call_id", "toolCallId");
    assert_reads_clean(camel.replace("\"role\"", "\"Role\""));
}

#[test]
fn json_lines_read_alike_with_crlf_and_blank_lines() {
    for separator in ["\n", "\r\n", "\r", "\n\n", " \r\n\t\r\n"] {
        assert_reads_clean(json_lines(separator));
    }
    assert_reads_clean(format!("\r\n{}\r\n", CLEAN.replace('\n', "\r\n")));
}

#[test]
fn a_pasted_code_fence_is_ignored() {
    assert_reads_clean(format!("```json\r\n{CLEAN}```\r\n"));
}

#[test]
fn utf_16_and_a_byte_order_mark_change_nothing() {
    for text in [CLEAN.to_owned(), json_lines("\r\n")] {
        let marked = format!("\u{feff}{text}");
        assert_reads_clean(&marked);
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_reads_clean(marked.encode_utf16().flat_map(unit).collect::<Vec<_>>());
        }
    }
}

#[test]
fn roles_may_be_in_another_case_and_system_may_be_developer() {
    assert_reads_clean_after(|it| it["role"] = json!(it["role"].as_str().unwrap().to_uppercase()));
    assert_reads_clean(CLEAN.replace("\"system\"", "\"Developer\""));
}

#[test]
fn content_may_be_parts() {
    for tag in ["text", "input_text", "output_text"] {
        assert_reads_clean_after(|it| {
            it["content"] = json!([{"type": tag, "text": it["content"]}])
        });
    }
}

#[test]
fn unknown_and_null_fields_are_ignored() {
    assert_reads_clean_after(|message| {
        message["extra"] = json!({"role": "bot", "content": [1, 2]});
        (message["function_call"], message["refusal"]) = (Value::Null, Value::Null);
    });
}

#[test]
fn results_may_be_out_of_order_or_list_their_id() {
    let mut swapped = messages();
    swapped.swap(3, 4);
    assert_reads_clean(json!(swapped).to_string());
    assert_reads_clean_after(|message| {
        if let Some(id) = message.as_object_mut().unwrap().remove("tool_call_id") {
            message["tool_call_ids"] = json!([id]);
        }
    });
}

#[test]
fn the_other_protocols_read_alike_however_their_json_is_printed() {
    for &protocol in Protocol::ALL {
        let written = Transcript::from_slice(CLEAN.as_bytes()).unwrap().to_vec(protocol);
        let pretty =
            serde_json::to_string_pretty(&serde_json::from_slice::<Value>(&written).unwrap())
                .unwrap();
        assert_reads_clean(pretty.replace('ü', "\\u00fc").replace('\n', "\r\n"));
    }
}

#[test]
fn the_old_function_call_form_gets_ids() {
    let transcript = read(&json!([
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": null, "function_call": {"name": "f", "arguments": "{}"}},
        {"role": "function", "name": "f", "content": {"rows": [1]}},
    ]));
    assert_eq!(
        outline(&transcript)[2..],
        ["call call_1_0 f({})", r#"result call_1_0 {"rows":[1]}"#]
    );
}

#[test]
fn arguments_keep_their_key_order_and_their_digits() {
    let file = r#"[{"role": "assistant", "content": [
        {"type": "tool_use", "id": "a", "name": "f", "input": {"z": 12345678901234567890123, "a": 1.10}}]}]"#;
    let lines = outline(&Transcript::from_slice(file.as_bytes()).unwrap());
    assert_eq!(lines[1], r#"call a f({"z":12345678901234567890123,"a":1.10})"#);
}

#[test]
fn half_a_surrogate_pair_costs_only_that_character() {
    let transcript = Transcript::from_slice(br#"[{"role": "user", "content": "a\ud83d b"}]"#);
    assert_eq!(outline(&transcript.unwrap()), ["user a\u{fffd} b"]);
}

#[test]
fn opening_system_messages_are_joined_and_a_later_one_keeps_its_place() {
    let said = [("system", "A"), ("developer", "B"), ("user", "Go"), ("system", "C")];
    let transcript =
        read(&said.iter().map(|(role, text)| json!({"role": role, "content": text})).collect());
    assert_eq!(outline(&transcript), ["system A\n\nB", "user Go", "user C"]);
}

#[test]
fn what_cannot_be_read_gets_its_place_and_its_cause() {
    let two_calls =
        r#"{"role":"assistant","tool_calls":[{"id":"a","name":"f"},{"id":"b","name":"g"}]}"#;
    let unlabelled = format!(r#"[{two_calls}, {{"role":"tool","content":"x"}}]"#);
    let deep = format!("{{\n\"messages\": {}", "[".repeat(100_000));
    let cases: &[(&[u8], _, &str)] = &[
        (b" \r\n", Empty, "the transcript is empty"),
        (br#"{"messages": []}"#, Empty, "holds no messages"),
        (b"[\n\"caf\xe9\"]", Encoding, "line 2 is not valid UTF-8"),
        (b"\xff\xfe[\0]", Encoding, "line 1 is not valid UTF-16"),
        (b"\x1f\x8b\x08", Encoding, "compressed"),
        (b"[\n{\"role\": }]", Syntax, "line 2 column 10"),
        (&CLEAN.as_bytes()[..40], Syntax, "cut short"),
        (deep.as_bytes(), Syntax, "line 2 nests JSON more than 128 deep"),
        (b"// mine\n[]", Syntax, "line 1 column 1; JSON has no comments"),
        (b"[{\"a\": 1,\n}]", Syntax, "remove the comma"),
        (b"[{'role': 'user'}]", Syntax, "double quotes"),
        (b"7", Shape, "the top level is a number"),
        (br#"{"turns": []}"#, Shape, r#"has "turns"; expected "messages""#),
        (br#"{"messages": "hi"}"#, Shape, r#""messages" is a string"#),
        (br#"{"messages": [1], "history": [2]}"#, Shape, r#"both "messages" and "history""#),
        (b"{\"messages\": []}\n{\"messages\": []}", Shape, "entry 1 of 2 is a whole transcript"),
        (
            br#"[{"role": "bot\n"}]"#,
            Shape,
            r#"message 1 has role "bot\n"; expected system, user, assistant or tool"#,
        ),
        (br#"[{"type": "human", "data": {}}]"#, Shape, "convert a program's own log"),
        (
            br#"[{"role": "assistant", "content": "", "toolInvocations": [{}]}]"#,
            Shape,
            r#"message 1 keeps its calls under "tool_invocations""#,
        ),
        (
            br#"[{"role": "assistant", "content": "", "kwargs": {"tool_calls": [{}]}}]"#,
            Shape,
            r#"message 1 keeps its calls under "kwargs""#,
        ),
        (br#"{"request": [], "response": "data: {}"}"#, Shape, r#""response" is a string"#),
        (br#"[{"from": "human"}]"#, Shape, r#"message 1 has no "role""#),
        (br#"[{"role": "user", "parts": ["hi"]}]"#, Shape, r#"message 1 has no "content""#),
        (br#"[{"role": "user", "content": 7}]"#, Shape, "message 1 has a number as content"),
        (
            br#"[{"role": "user", "content": [{"type": "input_audio"}]}]"#,
            Shape,
            r#"of type "input_audio""#,
        ),
        (
            br#"[{"role": "tool", "tool_call_id": "z", "content": ""}]"#,
            Shape,
            r#"result of call "z""#,
        ),
        (
            unlabelled.as_bytes(),
            Shape,
            "message 2 is a result with no \"tool_call_id\", and several",
        ),
    ];
    for &(bytes, kind, words) in cases {
        let error = Transcript::from_slice(bytes).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{words}: {error:?}");
        assert_eq!(error.to_string().lines().count(), 1);
    }
}

#[test]
fn a_reader_is_read_up_to_the_limit_and_no_further() {
    let exact = Transcript::from_reader(CLEAN.as_bytes(), CLEAN.len() as u64);
    assert_eq!(exact, Transcript::from_slice(CLEAN.as_bytes()));
    let endless = CLEAN.as_bytes().chain(std::io::repeat(b' '));
    let error = Transcript::from_reader(endless, 1 << 20).unwrap_err();
    let message = "the transcript is over the limit of 1 MiB; raise it with `max_bytes`";
    assert_eq!((error.kind(), error.to_string().as_str()), (TooLarge, message));
}
