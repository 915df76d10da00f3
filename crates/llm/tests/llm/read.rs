use foldback_llm::Policy;
use foldback_llm::schema::{AssistantMessage, Conversation, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::fixtures::*;

fn read(conversation: &Conversation, call: &Value, policy: &Policy) -> String {
    ask("read_trace", conversation, call, policy).unwrap_or_else(|error| error.to_string())
}

/// Reads one record as a model would, following each page's last line. Returns its text and the pages.
pub(crate) fn page_through(
    conversation: &Conversation,
    msg_id: u64,
    record: u32,
    policy: &Policy,
) -> (String, Vec<String>) {
    let (mut text, mut pages) = (String::new(), Vec::new());
    loop {
        let offset = text.chars().count();
        let page = read(
            conversation,
            &json!({ "msg_id": msg_id, "record": record, "offset": offset }),
            policy,
        );
        let (heading, rest) = page.split_once('\n').unwrap();
        let (end, total) = heading.rsplit_once('-').unwrap().1.split_once(" of ").unwrap();
        text.extend(rest.chars().take(end.parse::<usize>().unwrap() - offset));
        let done = total == format!("{end}]");
        assert!(
            done || page.ends_with(&format!(
                "\n[More: read_trace(msg_id={msg_id}, record={record}, offset={end})]"
            ))
        );
        pages.push(page);
        if done {
            return (text, pages);
        }
    }
}

#[test]
fn records_are_read_with_a_line_that_names_each() {
    let mut conversation = asked("Where is order 7?");
    let span = running(&mut conversation);
    let said =
        AssistantMessage::from("Looking.").with_call(ToolCall::new("c", "find", r#"{"id":7}"#));
    let call = &reply(&mut conversation, span, said, LATER)[0];
    conversation.push_result(ToolResult::new(call, "In Oslo.")).unwrap();
    let call = json!({ "msg_id": "1", "record": 0.0, "count": 9, "offset": null });
    insta::assert_snapshot!(read(&conversation, &call, &Policy::default()));
}

#[test]
fn a_page_of_several_records_says_how_many_are_left() {
    let policy = Policy::budget(2_000);
    let page =
        read(&long_run(10, &policy), &json!({ "msg_id": 1, "record": 1, "count": 20 }), &policy);
    let more = page.rsplit_once("\n[More: read_trace(msg_id=1, record=4, count=17, offset=");
    assert!(more.is_some() && page.contains("src/file_1.rs"), "{page}");
}

#[test]
fn pages_are_never_clipped() {
    let policy = Policy::budget(2_000);
    let mut conversation = asked(&prose(600));
    step(&mut conversation, &["汉字".repeat(900), " ".repeat(9_000), prose(2_000)].concat());
    advance(&mut conversation, &policy);
    for page in page_through(&conversation, 1, 2, &policy).1 {
        let span = running(&mut conversation);
        let call =
            &reply(&mut conversation, span, ToolCall::new("", "read_trace", "{}").into(), LATER)[0];
        conversation.push_result(ToolResult::new(call, page.as_str())).unwrap();
        assert_eq!(texts(&advance(&mut conversation, &policy).prompt).pop(), Some(page));
    }
}

#[test]
fn a_bad_call_is_told_how_to_correct_itself() {
    let mut conversation = asked("q");
    step(&mut conversation, "short");
    for (call, expected) in [
        (json!({ "record": 1 }), "`msg_id` must be given, as a whole number"),
        (json!({ "msg_id": 1, "record": -1 }), "`record` must be a whole number, 0 or more"),
        (
            json!({ "msg_id": 9, "record": 1 }),
            "there is no msg_id=9; the messages are numbered 1 to 1",
        ),
        (
            json!({ "msg_id": 1, "record": 5_000_000_000_u64 }),
            "msg_id=1 has no record 5000000000; its last is 2, and record 0 is the message itself",
        ),
        (
            json!({ "msg_id": 1, "record": 2, "offset": 6 }),
            "offset 6 is past the end of that record, which has 5 characters",
        ),
    ] {
        assert_eq!(read(&conversation, &call, &Policy::default()), expected);
    }
}

#[test]
fn a_first_page_that_stops_early_shows_how_the_record_ends() {
    let mut conversation = asked("q");
    step(&mut conversation, &format!("{}ValueError: no port", prose(5_000)));
    let page = read(&conversation, &json!({ "msg_id": 1, "record": 2 }), &Policy::budget(8_000));
    assert!(
        page.contains("ValueError: no port\n[More: read_trace(msg_id=1, record=2, offset="),
        "{page}"
    );
}

#[test]
fn a_script_is_read_without_its_escapes_and_with_how_it_ended() {
    let mut conversation = asked("q");
    act(
        &mut conversation,
        "",
        "bash",
        &json!({ "command": "echo \"a\"\ncargo test" }),
        "a\ntest result: ok. 3 passed\n",
    );
    assert_eq!(
        read(&conversation, &json!({ "msg_id": 1, "record": 1 }), &Policy::default()),
        "[msg_id=1, record=1: assistant, characters 0-33 of 33]\nbash command: echo \"a\"\ncargo test\n[=> record=2: test result: ok. 3 passed]"
    );
}

#[test]
fn a_digest_of_many_records_shows_the_order_of_edits_and_reverts() {
    let mut conversation = asked("q");
    for command in ["sed -i s/a/b/ lib.rs", "git checkout lib.rs", "sed -i s/a/c/ lib.rs"] {
        act(&mut conversation, "", "bash", &json!({ "command": command }), "");
    }
    let page = read(
        &conversation,
        &json!({ "msg_id": 1, "record": 1, "digest": true }),
        &Policy::default(),
    );
    assert_eq!(
        page.lines().skip(1).collect::<Vec<_>>(),
        [
            "msg_id=1 #1 -> $ sed -i s/a/b/ lib.rs => ok",
            "#3 -> $ git checkout lib.rs => ok",
            "#5 -> $ sed -i s/a/c/ lib.rs => ok"
        ]
    );
}
