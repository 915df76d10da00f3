use foldback_llm::ToolChoice;
use serde::Serialize;
use serde_json::{Value, json};

use super::body::{Content, Item, Tool};
use crate::encode::marks::Mark;
use crate::encode::{Input, Message, Options, Reply, Request, Said, tool_name};
use crate::item::draft;
use crate::protocol::openai;
use crate::schema::AssistantPart;

#[derive(Serialize)]
struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

pub(super) fn body(request: &Request<'_>) -> Vec<u8> {
    let mut body = Body {
        instructions: None,
        input: Vec::with_capacity(request.prompt.items().len() * 2),
        tools: request
            .tools
            .iter()
            .map(Tool::from)
            .chain(request.provider_tools().iter().map(Tool::Provider))
            .collect(),
    };
    if let Some(system) = &request.system {
        match system.mark.filter(fits_on_a_part) {
            // `instructions` is a string, and cannot carry a mark.
            Some(_) => {
                let content = content([system].into_iter());
                body.input.push(Item::Input { role: "developer", content });
            }
            None => body.instructions = request.prompt.system(),
        }
    }
    for message in &request.messages {
        match message {
            Message::Reply(reply) => push_reply(&mut body.input, reply),
            Message::Input(input) => push_input(&mut body.input, input),
        }
    }
    let mut defaults = Options::default();
    defaults.set("store", false).set("include", json!(["reasoning.encrypted_content"]));
    if let Some(Mark::CacheControl(control)) = request.mark {
        defaults.set("cache_control", json!(control));
    }
    request.body(&body, defaults, settings(request))
}

/// In this protocol, gateways take Claude's mark only at the top of the body.
fn fits_on_a_part(mark: &Mark) -> bool {
    matches!(mark, Mark::PromptCacheBreakpoint(_))
}

fn content<'a>(said: impl Iterator<Item = &'a Said<'a>> + Clone) -> Content<'a> {
    Content::of(said.map(|said| (&said.pieces[..], said.mark.filter(fits_on_a_part))))
}

fn push_input<'a>(items: &mut Vec<Item<'a>>, input: &'a Input<'a>) {
    items.extend(input.results.iter().map(|result| Item::FunctionCallOutput {
        call_id: &result.call_id,
        output: content([&result.content].into_iter()),
    }));
    if !input.said.is_empty() {
        items.push(Item::Input { role: "user", content: content(input.said.iter()) });
    }
}

/// The server refuses an item's id without the reasoning that led to the item, so ids are sent only
/// after reasoning.
fn push_reply<'a>(items: &mut Vec<Item<'a>>, reply: &Reply<'a>) {
    let mut labels = draft::text_seals(reply.own(reply.message.opaque()));
    let (mut with_ids, mut lost_reasoning) = (false, false);
    for part in reply.parts() {
        match part {
            AssistantPart::Reasoning(reasoning) => {
                let item = reply.own(Some(reasoning.opaque())).filter(|item| stands_alone(item));
                items.extend(item.map(Item::Kept));
                with_ids |= item.is_some();
                lost_reasoning |= item.is_none();
            }
            AssistantPart::ProviderItem(item) => {
                let item = reply.own(Some(item)).filter(|_| !lost_reasoning);
                items.extend(item.map(Item::Kept));
                with_ids |= item.is_some();
            }
            AssistantPart::Text(text) => {
                let label = labels.next();
                if !text.is_empty() {
                    items.push(Item::text(text, label, with_ids));
                }
            }
            AssistantPart::Call(call) => {
                let id = reply.own(call.opaque()).and_then(|data| data.get("id"));
                items.push(Item::call(reply.call(call), id.filter(|_| with_ids)));
            }
            _ => {}
        }
    }
}

/// Whether a reasoning item holds its reasoning. Any other only names an item on the server, which
/// has stored none and refuses the request.
fn stands_alone(item: &Value) -> bool {
    item["encrypted_content"].is_string() || item["content"].get(0).is_some()
}

fn settings(request: &Request<'_>) -> Options {
    let settings = request.prompt.settings();
    let text = openai::answer_format(request).map(|mut format| {
        format["type"] = "json_schema".into();
        json!({"format": format})
    });
    let mut options = Options::default();
    options
        .set("temperature", settings.temperature())
        .set(
            "reasoning",
            settings.reasoning_effort().map(|it| json!({"effort": openai::effort(it)})),
        )
        .set("max_output_tokens", settings.max_output_tokens())
        .set("tool_choice", tool_choice(request))
        .set("text", text);
    options
}

fn tool_choice(request: &Request<'_>) -> Option<Value> {
    let named = |name: &str| json!({"type": "function", "name": name});
    let provided = request.provider_tools();
    let choice = request.prompt.settings().tool_choice();
    let mode = if choice == Some(&ToolChoice::Required) { "required" } else { "auto" };
    match (choice, request.allowed_tools()) {
        _ if request.tools.is_empty() && provided.is_empty() => None,
        (Some(ToolChoice::Tool(name)), _) if provided.iter().any(|it| it["type"] == **name) => {
            Some(json!({"type": name}))
        }
        (Some(ToolChoice::Tool(name)), _) => Some(named(&tool_name(name))),
        (Some(ToolChoice::None), _) => Some("none".into()),
        (_, Some(names)) if names.is_empty() && provided.is_empty() => Some("none".into()),
        (_, Some(names)) => {
            let provided = provided.iter().map(|tool| json!({"type": tool["type"]}));
            let tools: Value = names.into_iter().map(named).chain(provided).collect();
            Some(json!({"type": "allowed_tools", "mode": mode, "tools": tools}))
        }
        (choice, None) => choice.map(|_| mode.into()),
    }
}
