use std::borrow::Cow;

use foldback_llm::ToolChoice;
use serde_json::{Value, json};

use super::body::{
    Assistant, Body, Call, Content, IN_CONTENT, Message, Part, Tool, thought_text, thoughts,
};
use crate::encode::{
    self, Input, Marked, Options, Output, Piece, Reply, Request, Said, is_blank, joined, tool_name,
};
use crate::protocol::openai;

/// What Gemini takes in place of a signature, for a call that it did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) fn body(request: &Request<'_>) -> Vec<u8> {
    let mut messages = Vec::with_capacity(request.prompt.items().len() + 1);
    if let Some(system) = &request.system {
        messages.push(Message::System { content: Content::of([system.run()].into_iter()) });
    }
    for message in &request.messages {
        match message {
            encode::Message::Reply(reply) => {
                messages.push(Message::Assistant(assistant(reply, request)));
            }
            encode::Message::Input(input) => push_input(&mut messages, input, request),
        }
    }
    let body = Body { messages, tools: request.tools.iter().map(Tool::from).collect() };
    let mut defaults = Options::default();
    defaults.set("stream_options", request.streams().then(|| json!({"include_usage": true})));
    request.body(&body, defaults, settings(request))
}

/// Adds the results, and then one user message with all else. A tool message holds only text, so the
/// results' images and files open that message.
fn push_input<'a>(messages: &mut Vec<Message<'a>>, input: &'a Input<'a>, request: &Request<'_>) {
    let mut moved = Vec::new();
    for result in &input.results {
        messages.push(Message::Tool { tool_call_id: &result.call_id, content: text_of(result) });
        for piece in result.content.pieces.iter().filter(|piece| piece.as_text().is_none()) {
            let label = Part::Text {
                text: format!(
                    "{} from {}:",
                    if is_file(piece) { "A file" } else { "An image" },
                    result.tool
                )
                .into(),
            };
            moved.extend([label, Part::from(piece)].map(Marked::from));
        }
    }
    if moved.is_empty() && input.said.is_empty() {
        return;
    }
    if request.dialect.mistral && !input.results.is_empty() {
        let content = Some(Content::Text("(noted)".into()));
        messages.push(Message::Assistant(Assistant { content, ..Assistant::default() }));
    }
    let content = if moved.is_empty() {
        Content::of(input.said.iter().map(Said::run))
    } else {
        for said in &input.said {
            Marked::extend(&mut moved, said.pieces.iter().map(Part::from), said.mark);
        }
        Content::Parts(moved)
    };
    messages.push(Message::User { content });
}

fn text_of<'a>(result: &'a Output<'a>) -> Content<'a> {
    let line = |piece: &'a Piece<'a>| match piece.as_text() {
        Some(text) => text,
        None if is_file(piece) => "(a file, which follows)",
        None => "(an image, which follows)",
    };
    let text = joined(result.content.pieces.iter().map(line));
    match result.content.mark {
        // Claude refuses a mark on a blank text.
        mark @ Some(_) if !is_blank(&text) => {
            Content::Parts(vec![Marked { part: Part::Text { text }, mark }])
        }
        _ => Content::Text(text),
    }
}

fn is_file(piece: &Piece<'_>) -> bool {
    matches!(piece, Piece::Document(_))
}

fn assistant<'a>(reply: &Reply<'a>, request: &Request<'_>) -> Assistant<'a> {
    let message = reply.message;
    let own = thoughts(message).find_map(|thought| reply.own(Some(thought.opaque())));
    let text = message.texts().next().map(|_| message.text());
    let mut assistant = Assistant {
        reasoning_details: own.and_then(|data| data.get("details")),
        extra_content: reply.own(message.opaque()).and_then(|data| data.get("extra_content")),
        tool_calls: message
            .calls()
            .map(|it| Call::new(reply.call(it), reply.own(it.opaque())))
            .collect(),
        ..Assistant::default()
    };
    let field = own.and_then(|data| data["field"].as_str());
    match field {
        Some(IN_CONTENT) => {}
        Some("reasoning") => assistant.reasoning = Some(thought_text(message)),
        Some(_) => assistant.reasoning_content = Some(thought_text(message)),
        None => assistant.reasoning_content = request.dialect.needs_reasoning.then(Cow::default),
    }
    assistant.content = if field == Some(IN_CONTENT) {
        let thinking = vec![Part::Text { text: thought_text(message) }];
        let parts =
            [Part::Thinking { thinking }].into_iter().chain(text.map(|text| Part::Text { text }));
        Some(Content::Parts(parts.map(Marked::from).collect()))
    } else {
        text.map(Content::Text)
    };
    if request.dialect.gemini
        && assistant.extra_content.is_none()
        && let Some(first) = assistant.tool_calls.first_mut()
    {
        let unsigned = || Cow::Owned(json!({"google": {"thought_signature": UNSIGNED}}));
        first.extra_content.get_or_insert_with(unsigned);
    }
    assistant
}

fn settings(request: &Request<'_>) -> Options {
    let (settings, dialect) = (request.prompt.settings(), request.dialect);
    // OpenAI's current models refuse the older name, which is the only one that many others know.
    let is_newer = request.has_field("max_completion_tokens")
        || (dialect.openai && !request.has_field("max_tokens"));
    // Other servers apply a schema to every reply, so that the model can no longer call a tool.
    let format =
        openai::answer_format(request).filter(|_| dialect.openai || request.tools.is_empty());
    let mut options = Options::default();
    options
        .set("temperature", settings.temperature())
        .set("reasoning_effort", settings.reasoning_effort().map(openai::effort))
        .set(
            if is_newer { "max_completion_tokens" } else { "max_tokens" },
            settings.max_output_tokens(),
        )
        .set("tool_choice", tool_choice(request))
        .set("response_format", format.map(|it| json!({"type": "json_schema", "json_schema": it})));
    options
}

fn tool_choice(request: &Request<'_>) -> Option<Value> {
    let named = |name: &str| json!({"type": "function", "function": {"name": name}});
    let choice = request.prompt.settings().tool_choice();
    let mode = if choice == Some(&ToolChoice::Required) { "required" } else { "auto" };
    match (choice, request.allowed_tools()) {
        _ if request.tools.is_empty() => None,
        (Some(ToolChoice::Tool(name)), _) => Some(named(&tool_name(name))),
        (Some(ToolChoice::None), _) => Some("none".into()),
        (_, Some(names)) if names.is_empty() => Some("none".into()),
        (_, Some(names)) => {
            let tools: Value = names.into_iter().map(named).collect();
            Some(json!({"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}}))
        }
        (choice, None) => choice.map(|_| mode.into()),
    }
}
