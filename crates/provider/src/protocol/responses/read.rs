use std::collections::HashSet;

use foldback_llm::{LlmError, LlmErrorKind};
use serde_json::json;

use super::Responses;
use crate::Protocol;
use crate::decode::{Ending, Failure, Reply};
use crate::item::{Block, Bond, Call, Item, Kind, Output, Role, Thought, ToolKind, citation};
use crate::json::{Json, Object};
use crate::protocol::wire::Reads;
use crate::schema::FinishReason;

const PROTOCOL: Protocol = Protocol::OpenAiResponses;
/// The kinds of call whose result may be an error in words.
const REFUSABLE: &[&str] =
    &["function_call", "custom_tool_call", "apply_patch_call", "shell_call", "local_shell_call"];

impl Reads for Responses {
    fn claims(&self, message: &Object<'_>) -> bool {
        !message.has("role") || message.tag() == "message" && !message.has("stop_reason")
    }

    fn item<'a>(&self, item: &Object<'a>) -> Item<'a> {
        // A reference stands for a thought, a text or a call that the provider has stored.
        if item.tag() == "item_reference" || item.keys().eq(["id"]) {
            return Item::new(
                PROTOCOL,
                Role::Assistant,
                vec![Block { json: item.json(), kind: Kind::Hosted }],
            );
        }
        if matches!(item.tag().as_str(), "" | "message") {
            return message(item, Role::of(item));
        }
        let kind = self.block(item);
        let role = match kind {
            Kind::Result(_) => Role::User,
            Kind::Unknown => Role::Unknown,
            _ => Role::Assistant,
        };
        Item::new(PROTOCOL, role, vec![Block { json: item.json(), kind }])
    }

    /// Every item but a message is one block.
    fn block<'a>(&self, item: &Object<'a>) -> Kind<'a> {
        let tag = item.tag();
        let result = |call_id, content: Option<Json<'a>>| {
            Kind::Result(Output { call_id, name: None, content, is_error: false })
        };
        match tag.as_str() {
            "reasoning" => Kind::Thought(reasoning(item)),
            "function_call" if item.filled("namespace").is_none_or(|name| name == "functions") => {
                call(item, ToolKind::Function)
            }
            "custom_tool_call" => call(item, ToolKind::Custom),
            _ if item.is("execution", "server") => Kind::Hosted,
            _ if tag.ends_with("_call") && !item.has("call_id") && item.has("id") => Kind::Hosted,
            _ if tag.ends_with("_call") && item.has("call_id") || tag.ends_with("_request") => {
                call(item, ToolKind::Special)
            }
            _ if tag.ends_with("_output") => result(
                item.id("call_id").or_else(|| item.id("id")),
                item.first(&["output", "tools"]),
            ),
            _ if item.has("approval_request_id") => result(item.id("approval_request_id"), None),
            _ => Kind::Unknown,
        }
    }

    fn reply<'a>(&self, body: &Object<'a>) -> Result<Option<Reply<'a>>, Failure> {
        if let Some(error) = body.get("error") {
            return Err(Failure::read(None, &error.compact()));
        }
        if body.get("output").and_then(Json::array).is_none() {
            return Ok(None);
        }
        let mut ending = ending(body)?;
        let mut items = Vec::new();
        for item in body.children("output") {
            if item.children("content").any(|part| part.has("refusal")) {
                ending = FinishReason::Refusal.into();
            }
            let is_message = item.tag() == "message";
            items.push(if is_message { message(&item, Role::Assistant) } else { self.item(&item) });
        }
        // A call that has its result in the same response is one that the provider ran itself.
        let results = items.iter().flat_map(Item::results);
        let answered: HashSet<_> = results.filter_map(|result| result.call_id.clone()).collect();
        for block in items.iter_mut().flat_map(|item| &mut item.blocks) {
            if let Kind::Call(Call { id: Some(id), .. })
            | Kind::Result(Output { call_id: Some(id), .. }) = &block.kind
                && answered.contains(id)
            {
                block.kind = Kind::Hosted;
            }
        }
        Ok(Some(Reply::new(items, body, ending)))
    }
}

/// The parts of a reply's message are one text, which goes back with the message's id.
fn message<'a>(message: &Object<'a>, role: Role) -> Item<'a> {
    let mut blocks = Block::all(message.get("content"), |_| Kind::Unknown);
    let mut has_text = false;
    for block in blocks.iter_mut().filter(|_| role == Role::Assistant) {
        let (part, Kind::Text(text)) = (block.json.object().unwrap_or_default(), &mut block.kind)
        else {
            continue;
        };
        text.citations = citation::of_annotations(part.children("annotations"), &text.text);
        text.seal = message.pick(&["id", "phase"]);
        // In the joined text, only the first part's annotations still point right.
        if part.children("annotations").next().is_some() {
            text.seal.extend(part.pick(&["annotations"]));
        }
        text.continues = has_text;
        has_text |= !text.text.is_empty();
    }
    Item::new(PROTOCOL, role, blocks)
}

/// The protocol's own tools have no name but their type, and each has its own word for arguments.
fn call<'a>(item: &Object<'a>, tool: ToolKind) -> Kind<'a> {
    let own_name = || (tool == ToolKind::Special).then(|| item.tag().replace("_call", ""));
    Kind::Call(Call {
        id: item.id("call_id").or_else(|| item.id("id")),
        name: item.text("name").or_else(own_name),
        arguments: item.first(&["arguments", "input", "action", "actions", "operation"]),
        tool,
        seal: item.pick(&["id"]),
        is_cut_off: item.is("status", "incomplete"),
        needs_client: !REFUSABLE.iter().any(|tag| item.is("type", tag)),
    })
}

/// A reasoning item is kept whole, but for the members that a request may not have.
fn reasoning(item: &Object<'_>) -> Thought {
    let texts = |key| item.children(key).filter_map(|part| part.filled("text")).collect::<Vec<_>>();
    let full = texts("content");
    let text = if full.is_empty() { texts("summary") } else { full }.join("\n\n");
    let mut seal = item.value();
    seal.retain(|key, value| key != "status" && !value.is_null());
    seal.entry("summary").or_insert_with(|| json!([]));
    Thought { protocol: PROTOCOL, text, seal, bond: Bond::ToWhatFollows }
}

fn ending(response: &Object<'_>) -> Result<Ending, LlmError> {
    match response.text("status").as_deref().unwrap_or("completed") {
        "completed" => Ok(FinishReason::Stop.into()),
        "incomplete" => {
            let reason = response.child("incomplete_details").text("reason").unwrap_or_default();
            Ok(match Ending::read(&reason)? {
                known @ (Ending::WindowFull | Ending::Reason(FinishReason::Refusal)) => known,
                _ => FinishReason::Length.into(),
            })
        }
        status => {
            let message = format!("the response has the status {status:?} and no reply");
            Err(LlmError::new(LlmErrorKind::Server, message))
        }
    }
}
