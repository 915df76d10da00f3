use foldback_llm::{ReasoningEffort, ToolChoice};
use serde_json::{Value, json};

use super::binding::Prefix;
use super::body::{Arguments, Block, Body, Content, EMPTY, Message, Tool};
use super::cited;
use crate::encode::{
    self, Input, Marked, Options, Output, Piece, Reply, Request, is_blank, schema, tool_name,
};
use crate::item::draft;
use crate::schema::AssistantPart;

/// The protocol requires a limit on the reply's length, and every current Claude allows this one.
const MAX_TOKENS: u32 = 16_384;

pub(super) fn body(request: &Request<'_>) -> Vec<u8> {
    let has_thinking = request.messages.iter().any(|message| {
        matches!(message, encode::Message::Reply(reply)
            if reply.parts().iter().any(|part| matches!(part, AssistantPart::Reasoning(_))))
    });
    let is_bound = has_thinking && request.dialect.binds_thinking;
    let body = build(request, &mut if is_bound { Prefix::START } else { Prefix::IGNORED });
    let mut defaults = Options::default();
    defaults.set("max_tokens", request.dialect.max_output_tokens.unwrap_or(MAX_TOKENS));
    request.body(&body, defaults, settings(request))
}

/// The hash that binds the thinking in the reply to `request`.
pub(super) fn prefix(request: &Request<'_>) -> Prefix {
    let mut prefix = Prefix::START;
    build(request, &mut prefix);
    prefix
}

fn build<'a>(request: &'a Request<'a>, prefix: &mut Prefix) -> Body<'a> {
    let mut body = Body::default();
    // The tools come first in the cache, so the system prompt's mark covers them if there is one.
    let tools_mark = request.mark.filter(|_| request.system.is_none());
    let provided = request.provider_tools().iter().map(Tool::Provider);
    Marked::extend(
        &mut body.tools,
        request.tools.iter().map(Tool::from).chain(provided),
        tools_mark,
    );
    prefix.add(&body.tools);
    if let Some(system) = &request.system {
        let mut blocks = Vec::new();
        Marked::extend(&mut blocks, system.pieces.iter().map(Block::from), system.mark);
        prefix.add(&blocks);
        body.system = Some(Content::Parts(blocks));
    }
    for message in &request.messages {
        let (role, content) = match message {
            encode::Message::Reply(reply) => ("assistant", reply_blocks(reply, *prefix, request)),
            encode::Message::Input(input) => ("user", input_blocks(input)),
        };
        match body.messages.last_mut() {
            // A paused reply and the one that carries it on are one message.
            Some(last) if last.role == role => {
                prefix.add(&content);
                last.content.extend(content);
            }
            _ => {
                prefix.add_role(role);
                prefix.add(&content);
                body.messages.push(Message { role, content });
            }
        }
    }
    body
}

fn reply_blocks<'a>(
    reply: &Reply<'a>,
    prefix: Prefix,
    request: &Request<'_>,
) -> Vec<Marked<Block<'a>>> {
    let dialect = request.dialect;
    let mut labels = draft::text_seals(reply.own(reply.message.opaque()));
    let mut blocks = Vec::with_capacity(reply.parts().len());
    for part in reply.parts() {
        match part {
            AssistantPart::Text(text) => match labels.next() {
                _ if is_blank(text) => {}
                None => blocks.push(Block::text(text)),
                label => blocks.extend(cited::blocks(text, label)),
            },
            AssistantPart::Reasoning(reasoning) => {
                let seal = reply.own(Some(reasoning.opaque()));
                let seal = seal.filter(|seal| !dialect.binds_thinking || prefix.admits(seal));
                blocks.extend(seal.map(|seal| Block::thinking(reasoning, seal)));
            }
            AssistantPart::Call(call) => {
                let encode::Call { id, name, arguments } = reply.call(call);
                blocks.push(Block::ToolUse { id, name, input: Arguments::object(arguments) });
            }
            AssistantPart::ProviderItem(item) => {
                blocks.extend(reply.own(Some(item)).map(Block::Kept))
            }
            _ => {}
        }
    }
    let mut blocks: Vec<_> = blocks.into_iter().map(Marked::from).collect();
    if dialect.needs_reasoning && !blocks.iter().any(|it| matches!(it.part, Block::Thinking { .. }))
    {
        blocks.insert(0, Block::Thinking { thinking: "", signature: "" }.into());
    }
    blocks
}

fn input_blocks<'a>(input: &'a Input<'a>) -> Vec<Marked<Block<'a>>> {
    let result =
        |result: &'a Output<'a>| Marked { part: result_block(result), mark: result.content.mark };
    let mut blocks: Vec<_> = input.results.iter().map(result).collect();
    // A failed result may hold only text, so its images and files follow the results.
    let failed = input.results.iter().filter(|result| result.is_error);
    let images = failed.flat_map(|it| &it.content.pieces).filter(|piece| piece.as_text().is_none());
    blocks.extend(images.map(|piece| Marked::from(Block::from(piece))));
    for said in &input.said {
        let mut kept = said.pieces.iter().filter(|piece| !is_blank_text(piece)).peekable();
        let stand_in = kept.peek().is_none().then_some(Block::text(EMPTY));
        Marked::extend(&mut blocks, kept.map(Block::from).chain(stand_in), said.mark);
    }
    blocks
}

fn result_block<'a>(result: &'a Output<'a>) -> Block<'a> {
    let (pieces, is_error) = (&result.content.pieces, result.is_error);
    let is_kept =
        |piece: &&Piece<'_>| !is_blank_text(piece) && (!is_error || piece.as_text().is_some());
    let kept = pieces.iter().filter(is_kept);
    let content = match kept.clone().next() {
        Some(_) => Content::of(kept.map(|piece| (std::slice::from_ref(piece), None))),
        None if is_error => Content::Text(EMPTY.into()),
        None => Content::Text(encode::joined(pieces.iter().filter_map(Piece::as_text))),
    };
    Block::ToolResult { tool_use_id: &result.call_id, is_error, content }
}

fn is_blank_text(piece: &Piece<'_>) -> bool {
    piece.as_text().is_some_and(is_blank)
}

fn settings(request: &Request<'_>) -> Options {
    let (settings, mut options) = (request.prompt.settings(), Options::default());
    options
        .set("temperature", settings.temperature())
        .set("max_tokens", settings.max_output_tokens())
        .set(
            "tool_choice",
            settings
                .tool_choice()
                .filter(|_| !request.tools.is_empty() || !request.provider_tools().is_empty())
                .map(tool_choice),
        );
    if let Some(effort) = settings.reasoning_effort() {
        let (thinking, level) = match effort {
            ReasoningEffort::None => ("disabled", None),
            ReasoningEffort::Low => ("adaptive", Some("low")),
            ReasoningEffort::High => ("adaptive", Some("high")),
            ReasoningEffort::Max => ("adaptive", Some("max")),
            _ => ("adaptive", Some("medium")),
        };
        // The user's own way of thinking stays, unless this call is to have none.
        if level.is_none() || !request.has_field("thinking") {
            options.set("thinking", json!({"type": thinking}));
        }
        options.set("output_config", level.map(|level| json!({"effort": level})));
    }
    if let Some(schema) = request.answer_schema().and_then(schema::closed) {
        options.set("output_config", json!({"format": {"type": "json_schema", "schema": schema}}));
    }
    options
}

fn tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::None => json!({"type": "none"}),
        ToolChoice::Required => json!({"type": "any"}),
        ToolChoice::Tool(name) => json!({"type": "tool", "name": tool_name(name)}),
        _ => json!({"type": "auto"}),
    }
}
