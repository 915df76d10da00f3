use std::collections::HashSet;
use std::sync::Arc;

use foldback_llm::schema::{
    AssistantMessage, ChainState, Conversation, MsgId, Place, RecordId, Span, SpanId, Timestamp,
    ToolCall, ToolResult, ToolSpec, UserMessage,
};
use foldback_llm::{
    Built, Policy, Prompt, PromptContext, PromptItem, construct_prompt_context, recall,
};
use serde_json::{Value, json};

/// When users speak, and when records are made unless a test wants them older.
pub(crate) const ASKED: Timestamp = Timestamp::new(1_000);
pub(crate) const LATER: Timestamp = Timestamp::new(2_000);
pub(crate) const EARLIER: Timestamp = Timestamp::new(500);

pub(crate) fn user(text: &str) -> UserMessage {
    UserMessage::new(text).with_create_ts(ASKED)
}

pub(crate) fn asked(text: &str) -> Conversation {
    let mut conversation = Conversation::new();
    conversation.push_user(user(text));
    conversation
}

pub(crate) fn place(msg_id: u64, record: u32) -> Place {
    Place::new(MsgId::new(msg_id), RecordId::new(record))
}

/// Adds a reply with these calls, and returns them with their ids.
pub(crate) fn reply(
    conversation: &mut Conversation,
    span: SpanId,
    reply: AssistantMessage,
    now: Timestamp,
) -> Vec<ToolCall> {
    let record = conversation.append(span, reply, now).unwrap();
    record.as_assistant().unwrap().calls().cloned().collect()
}

pub(crate) fn calls(count: usize) -> AssistantMessage {
    (0..count).fold(AssistantMessage::new(), |it, _| it.with_call(ToolCall::new("", "look", "{}")))
}

/// Adds a step with one call for each of `results`.
pub(crate) fn step_at(
    conversation: &mut Conversation,
    span: SpanId,
    results: &[&str],
    now: Timestamp,
) {
    for (call, text) in reply(conversation, span, calls(results.len()), now).iter().zip(results) {
        conversation.append(span, ToolResult::new(call, *text), now).unwrap();
    }
}

/// The running top-level span, opened if there is none.
pub(crate) fn running(conversation: &mut Conversation) -> SpanId {
    let span = conversation.current().unwrap().intermediate_trace().running().map(Span::span_id);
    span.unwrap_or_else(|| conversation.open_span(Span::new("agent")).unwrap())
}

pub(crate) fn step(conversation: &mut Conversation, result: &str) {
    let span = running(conversation);
    step_at(conversation, span, &[result], LATER);
}

/// Adds a step in which the model says something and calls a tool.
pub(crate) fn act(
    conversation: &mut Conversation,
    said: &str,
    tool: &str,
    arguments: &Value,
    result: &str,
) {
    let call = ToolCall::new("", tool, arguments.to_string());
    let said =
        if said.is_empty() { call.into() } else { AssistantMessage::from(said).with_call(call) };
    let span = running(conversation);
    let call = &reply(conversation, span, said, LATER)[0];
    conversation.append(span, ToolResult::new(call, result), LATER).unwrap();
}

/// Adds steps whose results are `{label}1`, `{label}2` and so on.
pub(crate) fn steps(conversation: &mut Conversation, label: &str, count: usize) {
    (1..=count).for_each(|number| step(conversation, &format!("{label}{number}")));
}

pub(crate) fn end(conversation: &mut Conversation, span: SpanId) {
    conversation.set_state(span, ChainState::Succeeded, LATER).unwrap();
}

/// Answers the open turn, and starts the next with `next`.
pub(crate) fn answer_and_ask(
    conversation: &mut Conversation,
    answer: &str,
    next: impl Into<UserMessage>,
) {
    let span = running(conversation);
    conversation.append(span, AssistantMessage::from(answer), LATER).unwrap();
    conversation.push_user(next.into().with_create_ts(ASKED));
}

/// About `tokens` tokens of prose, in lines.
pub(crate) fn prose(tokens: usize) -> String {
    "the cat sat on a mat and had a nap\n".repeat(tokens / 11)
}

pub(crate) fn recall_tools() -> Vec<Arc<ToolSpec>> {
    let expand = ToolSpec::new(ToolSpec::EXPAND_CONTEXT, "Show more.", json!({ "type": "object" }));
    [Policy::budget(1).with_notes(false).recall_specs(), vec![expand.into()]].concat()
}

/// What a recall tool answers, or its error.
pub(crate) fn ask(
    tool: &str,
    conversation: &Conversation,
    arguments: &Value,
    policy: &Policy,
) -> Result<String, String> {
    let call = ToolCall::new("", tool, arguments.to_string());
    let result = recall(&PromptContext::new(conversation), policy, &call).unwrap().result;
    match result.text().strip_prefix("Error: ") {
        Some(error) if result.is_error() => Err(error.to_owned()),
        _ => Ok(result.text().into_owned()),
    }
}

pub(crate) fn build(conversation: &Conversation, policy: &Policy) -> Built {
    construct_prompt_context(&PromptContext::new(conversation).tools(&recall_tools()), policy)
        .unwrap()
}

/// Builds the next prompt and stores its fold state, as a chain does.
pub(crate) fn advance(conversation: &mut Conversation, policy: &Policy) -> Built {
    let built = build(conversation, policy);
    built.fold.iter().for_each(|fold| conversation.set_fold(fold.clone()));
    built
}

/// One running chain of `count` steps with a prompt before each. Step *n* mentions `src/file_n.rs`.
pub(crate) fn long_run(count: usize, policy: &Policy) -> Conversation {
    let mut conversation = asked("Fix the bug.");
    for number in 1..=count {
        advance(&mut conversation, policy);
        step(&mut conversation, &format!("src/file_{number}.rs\n{}", prose(150)));
    }
    conversation
}

pub(crate) fn text_of(item: &PromptItem) -> String {
    match item {
        PromptItem::Assistant(reply) => {
            let calls = reply.calls().map(|call| format!("{}({})", call.name(), call.arguments()));
            reply.texts().map(String::from).chain(calls).collect::<Vec<_>>().join(" ")
        }
        PromptItem::Result(result) => result.text().into_owned(),
        _ => item.as_user_content().unwrap().text().into_owned(),
    }
}

/// Each item's text, without the replies that make calls.
pub(crate) fn texts(prompt: &Prompt) -> Vec<String> {
    let makes_calls =
        |item: &&PromptItem| matches!(item, PromptItem::Assistant(it) if !it.is_answer());
    prompt.items().iter().filter(|item| !makes_calls(item)).map(text_of).collect()
}

/// A prompt for a person to read.
pub(crate) fn render(prompt: &Prompt) -> String {
    let line = |item: &PromptItem| {
        let kind = match item {
            PromptItem::User(_) => "user",
            PromptItem::Assistant(_) => "assistant",
            PromptItem::Result(_) => "result",
            PromptItem::Header(_) => "header",
            PromptItem::Marker(_) => "marker",
            _ => "note",
        };
        format!("{kind}: {}\n", text_of(item).trim_end().replace('\n', "\n  "))
    };
    prompt.items().iter().map(line).collect()
}

pub(crate) fn markers(prompt: &Prompt) -> Vec<String> {
    prompt
        .items()
        .iter()
        .filter(|item| matches!(item, PromptItem::Marker(_)))
        .map(text_of)
        .collect()
}

/// Checks that each call is followed directly by its result, in order, and that ids are unique.
pub(crate) fn assert_paired(prompt: &Prompt) {
    let (mut items, mut ids) = (prompt.items().iter(), HashSet::new());
    while let Some(item) = items.next() {
        assert!(
            !matches!(item, PromptItem::Result(_)),
            "a result without its call:\n{}",
            render(prompt)
        );
        let PromptItem::Assistant(reply) = item else { continue };
        for call in reply.calls() {
            assert!(ids.insert(call.id()), "{} is repeated", call.id());
            let answered =
                matches!(items.next(), Some(PromptItem::Result(it)) if it.call_id() == call.id());
            assert!(answered, "a call without its result:\n{}", render(prompt));
        }
    }
}
