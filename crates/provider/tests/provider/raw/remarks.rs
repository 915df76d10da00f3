//! What comes in the user's role in the middle of a turn.

use foldback_provider::llm::Policy;
use foldback_provider::schema::{Part, ToolCall};
use foldback_provider::{Protocol, RequestFolder};
use serde_json::{Value, json};

use super::history::body;
use super::{fold, run};

const RULE: &str = "Leave bay 9 as it is.";

/// Which of `remarks` are still there after a fold, each having followed the result of an early step.
fn outlasting(remarks: &[Value]) -> Vec<bool> {
    let protocol = Protocol::OpenAiChat;
    let messages: Vec<_> =
        remarks.iter().map(|said| json!({"role": "user", "content": said})).collect();
    let mut items = run(protocol, 200);
    for (index, message) in messages.iter().enumerate().rev() {
        items.insert(3 + 2 * index, message.to_string());
    }
    let mut folder = RequestFolder::new(protocol, Policy::budget(16_000));
    let folded = fold(&mut folder, &body(protocol, "any", &items));
    messages
        .iter()
        .map(|message| folded["messages"].as_array().unwrap().contains(message))
        .collect()
}

fn reminder(text: &str) -> String {
    format!("<system-reminder>\n{text}\n</system-reminder>")
}

#[test]
fn the_users_words_outlast_a_fold_and_the_agents_reminders_do_not() {
    let remarks = [
        RULE.to_owned(),
        reminder(&format!("The user sent a new message:\n{RULE}")),
        reminder(&format!("The user broke in with this message:\n{RULE}")),
        format!("{}\n{RULE}", reminder("The list of jobs is empty.")),
        reminder("The list of jobs is empty."),
        reminder("A file has changed:\nthe user sent nothing"),
    ];
    assert_eq!(outlasting(&remarks.map(Value::from)), [true, true, true, true, false, false]);
}

#[test]
fn a_users_picture_with_a_few_words_is_told_from_a_tools() {
    let picture = |text| {
        let image =
            json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
        json!([{"type": "text", "text": text}, image])
    };
    let remarks =
        ["The tool's picture:", RULE, "Screenshot 1", "Screenshot 2", "Use no other tool."]
            .map(picture);
    let kept = outlasting(&remarks);
    assert_eq!([kept[0], kept[1], kept[3], kept[4]], [false, true, false, true]);
}

#[test]
fn rules_that_the_user_typed_are_no_counters_though_they_differ_only_in_a_number() {
    let (protocol, rules) = (Protocol::OpenAiChat, [RULE.to_owned(), RULE.replace('9', "12")]);
    let mut items = run(protocol, 200);
    for (index, rule) in [5, 3].into_iter().zip(&rules) {
        let typed = reminder(&format!("The user sent this:\n{rule}"));
        items.insert(index, json!({"role": "system", "content": typed}).to_string());
    }
    let mut folder = RequestFolder::new(protocol, Policy::budget(16_000));
    let sent = fold(&mut folder, &body(protocol, "any", &items))["messages"].take();
    let roles =
        sent.as_array().unwrap().iter().filter(|item| item.to_string().contains("Leave bay"));
    assert_eq!(roles.map(|item| &item["role"]).collect::<Vec<_>>(), ["system"; 2]);
}

#[test]
fn reading_a_picture_back_says_that_there_was_one_and_sends_no_stand_in() {
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    let request = json!({"messages": [{"role": "user", "content": [image]}]});
    let mut folder = RequestFolder::new(Protocol::OpenAiChat, Policy::budget(16_000));
    fold(&mut folder, &request.to_string());
    let page =
        folder.recall(&ToolCall::new("a", "read_trace", r#"{"msg_id":1,"record":0}"#)).unwrap();
    assert!(page.content().parts().iter().all(|part| matches!(part, Part::Text(_))));
    assert!(page.text().contains("A picture or a PDF"));
}
