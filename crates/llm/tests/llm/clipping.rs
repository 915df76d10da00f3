//! Large results, arguments, answers and pictures.

use foldback_llm::schema::{
    AssistantMessage, AssistantPart, Content, Document, Image, Opaque, Part, Reasoning, ToolCall,
    ToolResult,
};
use foldback_llm::{Policy, Prompt, PromptItem};
use serde_json::{Value, json};

use crate::fixtures::*;

fn last_reply(prompt: &Prompt) -> &AssistantMessage {
    let mut replies = prompt
        .items()
        .iter()
        .filter_map(|it| if let PromptItem::Assistant(reply) = it { Some(reply) } else { None });
    replies.next_back().unwrap()
}

/// The prompt after one step that starts with `said`.
fn after(said: AssistantMessage, result: impl Into<Content> + Clone, budget: usize) -> Prompt {
    let mut conversation = asked("q");
    let span = running(&mut conversation);
    for call in reply(&mut conversation, span, said, LATER) {
        conversation.push_result(ToolResult::new(&call, result.clone())).unwrap();
    }
    let policy = Policy::budget(budget);
    let prompt = build(&conversation, &policy).prompt;
    assert!(policy.count(&prompt) <= budget);
    prompt
}

#[test]
fn a_large_result_keeps_its_ends_and_says_how_to_read_the_rest() {
    let lines: String = (1..=500).map(|number| format!("第 {number} 行\n")).collect();
    let (mut conversation, policy) = (asked("q"), Policy::budget(400));
    step(&mut conversation, &lines);
    let tools = [recall_tools().remove(1)];
    let context = foldback_llm::PromptContext::new(&conversation).tools(&tools);
    let built = foldback_llm::construct_prompt_context(&context, &policy).unwrap();
    let shown = &texts(&built.prompt)[1];
    insta::assert_snapshot!(shown);
    assert_eq!((built.visibility.clipped(), built.report), (&[place(1, 2)][..], None));

    let head = shown.split("\n[").next().unwrap();
    let call = json!({ "msg_id": 1, "record": 2, "offset": head.chars().count() });
    assert!(shown.contains(&format!("offset={})", call["offset"])));
    let page = ask("read_trace", &conversation, &call, &policy).unwrap();
    assert!(
        page.split_once('\n')
            .unwrap()
            .1
            .starts_with(&lines[head.len()..][..lines[head.len()..].ceil_char_boundary(20)])
    );
}

#[test]
fn a_clip_is_made_once_and_the_trace_keeps_the_whole() {
    let (mut conversation, policy) = (asked("q"), Policy::budget(8_000));
    step(&mut conversation, &prose(9_000));
    let first = advance(&mut conversation, &policy).prompt;
    step(&mut conversation, "more");
    let second = advance(&mut conversation, &policy);
    assert!(second.fold.is_none() && second.prompt.items().starts_with(first.items()));
    let trace = conversation.current().unwrap().intermediate_trace();
    assert_eq!(trace.log()[1].as_result().unwrap().text(), prose(9_000));
}

#[test]
fn huge_arguments_stay_valid_json_with_their_small_fields() {
    let written =
        json!({ "path": "a.txt", "mode": 644, "text": "a \"quoted\" 行\n".repeat(20_000) });
    let prompt = after(ToolCall::new("c", "write", written.to_string()).into(), "ok", 4_000);
    let shown = last_reply(&prompt).calls().next().unwrap().parse_arguments().unwrap();
    assert_eq!((&shown["path"], &shown["mode"]), (&json!("a.txt"), &json!(644)));
    assert!(
        shown["text"]
            .as_str()
            .unwrap()
            .contains("characters clipped: read_trace(msg_id=1, record=1, offset=0)]")
    );
}

#[test]
fn huge_arguments_of_any_shape_become_valid_json() {
    let numbers = json!({ "rows": vec![12_345; 50_000] }).to_string();
    for written in [&numbers, &numbers[..numbers.len() - 9]] {
        let prompt = after(ToolCall::new("c", "plot", written).into(), "ok", 4_000);
        let shown: Value =
            serde_json::from_str(last_reply(&prompt).calls().next().unwrap().arguments()).unwrap();
        assert!(shown["clipped_arguments"].as_str().unwrap().starts_with(r#"{"rows":[12345,"#));
    }
}

#[test]
fn reasoning_takes_room_and_is_never_shortened() {
    let thought =
        AssistantPart::Reasoning(Reasoning::new(prose(2_000), Opaque::new("here", json!({}))));
    let said = AssistantMessage::new().with_part(thought.clone()).with_text(prose(9_000));
    let prompt = after(said, "", 4_000);
    assert_eq!(last_reply(&prompt).parts()[0], thought);
    assert!(
        last_reply(&prompt).text().contains("characters clipped")
            && prompt.tokens().unwrap() > 3_000
    );
}

#[test]
fn many_large_results_in_the_newest_step_share_the_room() {
    let shown = texts(&after(calls(40), format!("START {}", prose(3_000)), 8_000));
    assert_eq!(
        shown.iter().filter(|text| text.starts_with("START") && text.len() > 300).count(),
        40
    );
}

#[test]
fn pictures_count_and_go_only_when_nothing_else_can() {
    let picture = Content::from("a page").with(Image::Url("https://example.com/a.png".into()));
    let pictures = |prompt: &Prompt| {
        let PromptItem::Result(result) = prompt.items().last().unwrap() else {
            panic!("no result")
        };
        result.content().parts().iter().filter(|part| matches!(part, Part::Image(_))).count()
    };
    let roomy = after(calls(1), picture.clone(), 3_000);
    assert!(pictures(&roomy) == 1 && roomy.tokens().unwrap() > 1_600);
    let tight = after(calls(1), picture, 1_000);
    assert_eq!(
        (pictures(&tight), texts(&tight).pop().unwrap()),
        (0, "a page\n[image left out]".into())
    );
}

#[test]
fn a_huge_earlier_answer_is_clipped_under_its_records_number() {
    let mut conversation = asked("q");
    answer_and_ask(&mut conversation, &prose(20_000), "next");
    let built = build(&conversation, &Policy::budget(8_000));
    assert!(texts(&built.prompt)[1].contains("read_trace(msg_id=1, record=1, offset="));
    assert!(built.visibility.is_clipped(place(1, 1)));
}

fn result_with(document: Document, budget: usize) -> Content {
    let prompt = after(ToolCall::new("a", "fetch", "{}").into(), document, budget);
    let result = prompt.items().iter().find_map(|item| match item {
        PromptItem::Result(result) => Some(result.content().clone()),
        _ => None,
    });
    result.unwrap()
}

#[test]
fn a_pdf_counts_by_its_pages_and_is_shown_whole_or_not_at_all() {
    let pdf = Document::pdf("terms.pdf", &b"<</Type /Page>>".repeat(3));
    assert_eq!(result_with(pdf.clone(), 12_000), pdf.clone().into());
    assert_eq!(result_with(pdf, 6_000), "terms.pdf\n[PDF left out: no room for it]".into());
}

#[test]
fn a_text_file_is_clipped_like_any_text() {
    let shown = result_with(Document::text("log.txt", "a line\n".repeat(9_000)), 4_000);
    let [Part::Text(text)] = shown.parts() else { panic!("{shown:?}") };
    assert!(
        text.starts_with("log.txt\na line\n") && text.contains("characters clipped: read_trace(")
    );
}
