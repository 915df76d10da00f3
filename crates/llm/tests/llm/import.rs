//! From a flat history to a conversation, and back.

use foldback_llm::schema::{
    AssistantMessage, FinishReason, ModelCall, Timestamp, ToolCall, ToolResult, Usage,
};
use foldback_llm::{History, PromptItem};

use crate::fixtures::*;

#[test]
fn a_tidy_history_comes_back_as_it_went_in() {
    let call = ToolCall::new("a", "look", "{}");
    let items: Vec<PromptItem> = vec![
        AssistantMessage::from("Hello.").into(),
        PromptItem::user("Look."),
        AssistantMessage::from(call.clone()).into(),
        ToolResult::new(&call, "seen").into(),
        AssistantMessage::from("Done.").into(),
    ];
    let conversation = History::import(items.clone());
    assert_eq!(conversation.messages().len(), 3);
    let (places, flat): (Vec<_>, Vec<_>) =
        History::flatten(&conversation).into_iter().map(|flat| (flat.place, flat.item)).unzip();
    assert_eq!(flat, items);
    assert_eq!(places, [place(1, 0), place(2, 0), place(2, 1), place(2, 2), place(2, 3)]);
}

#[test]
fn an_import_keeps_times_and_usage_and_never_lets_an_open_call_run_again() {
    let call = ToolCall::new("a", "pay", "{}");
    let reply = AssistantMessage::from(call.clone()).with_model_call(ModelCall::new(
        "m",
        Usage::new(7, 2),
        FinishReason::Stop,
    ));
    let conversation =
        History::import_timed("log", [(PromptItem::user("Pay."), ASKED), (reply.into(), LATER)]);
    let user = conversation.current().unwrap();
    let trace = user.intermediate_trace();
    let times: [Timestamp; 2] = [user.create_ts(), trace.log()[0].create_ts()];
    assert_eq!((times, trace.usage()), ([ASKED, LATER], Usage::new(7, 2)));
    let span = trace.running().unwrap();
    assert_eq!((span.chain_name(), span.has_started(call.id())), ("log", true));
}
