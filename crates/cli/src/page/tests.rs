use foldback::llm::{Policy, PromptItem};
use foldback::replay::Replay;
use foldback::schema::{
    Answer, AssistantMessage, ChainState, Conversation, FinishReason, ModelCall, Span, Timestamp,
    ToolCall, ToolResult, Usage,
};
use serde_json::{Value, json};

use crate::options::{Allowance, Choice};

/// A greeting, a turn in which a sub-chain runs as a tool, and a turn that waits on a call.
pub(crate) fn nested() -> Conversation {
    let (mut conversation, now) = (Conversation::new(), Timestamp::new(u64::MAX));
    conversation.set_system("Be brief.");
    conversation.push(Answer::new("Hello."));
    conversation.push_user("Where is\norder 7?");
    let ask = ToolCall::new("a", "research", r#"{"task":"order 7"}"#);
    let usage = ModelCall::new("m-1", Usage::new(1_200, 30), FinishReason::ToolCalls);
    let reply = AssistantMessage::from("I'll ask.").with_call(ask.clone()).with_model_call(usage);
    let parent = conversation.push_reply(reply).unwrap().span_id();
    conversation.span_mut(parent).unwrap().count_model_call(Usage::new(1_200, 30));

    let child = Span::new("research").with_parent(parent, Some(ask.id().clone()));
    let child = conversation.open_span(child).unwrap();
    let look = ToolCall::new("b", "look", "{}");
    conversation.append(child, AssistantMessage::from(look.clone()), now).unwrap();
    conversation.append(child, ToolResult::error(&look, "\x1b[2Jno such\ntable"), now).unwrap();
    conversation.append(child, AssistantMessage::from("Unknown."), now).unwrap();
    conversation.set_state(child, ChainState::Succeeded, now).unwrap();

    conversation.push_result(ToolResult::new(&ask, "Unknown.")).unwrap();
    conversation.push_reply("I cannot find it.".into()).unwrap();
    conversation.push_user("Refund it.");
    conversation.push_reply(ToolCall::new("c", "refund", "{}").into()).unwrap();
    conversation
}

#[tokio::test]
async fn each_chain_of_a_stored_conversation_has_its_own_line_of_prompts() {
    let replay = Replay::rebuild(&nested(), &[], &Policy::default()).await.unwrap();
    let (copy, calls) = (replay.conversation(), replay.calls());
    assert_eq!(copy.messages().len(), 4);
    let previous: Vec<_> = calls.iter().map(|call| call.previous).collect();
    assert_eq!(previous, [None, Some(0), None, Some(2), Some(1), Some(4)]);
    let results = calls[4].added.iter().filter_map(|item| match item {
        PromptItem::Result(result) => Some(result.text().into_owned()),
        _ => None,
    });
    assert_eq!(results.collect::<Vec<_>>(), ["Unknown."]);
}

#[tokio::test]
async fn the_page_of_a_stored_conversation_has_its_tree_and_its_reported_usage() {
    let out = tempfile::NamedTempFile::new().unwrap();
    super::of_stored(
        "orders",
        &nested(),
        Choice { given: Some(Allowance::Whole(8_000)), notes: true },
        out.path(),
    )
    .await
    .unwrap();
    let page = std::fs::read_to_string(out.path()).unwrap();
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    let data: Value = serde_json::from_str(data).unwrap();

    let tree =
        data["tree"].as_array().unwrap().iter().map(|node| json!([node["label"], node["depth"]]));
    let expected = json!([
        ["Where is order 7?", null],
        ["agent", 0],
        ["research", 1],
        ["Refund it.", null],
        ["agent", 0]
    ]);
    assert_eq!(tree.collect::<Value>(), expected);
    assert_eq!(data["calls"][1]["reported"]["usage"]["input_tokens"], 1_200);
    assert!(data["entries"].as_array().unwrap().iter().all(|entry| entry["first_call"].is_null()));
    assert!(data["method"].as_str().unwrap().contains("sizes are computed"));
}
