use super::Chat;
use super::body::IN_CONTENT;
use crate::Protocol;
use crate::decode::{Ending, Failure, Reply};
use crate::item::{Block, Bond, Call, Item, Kind, Output, Role, Seal, Thought, ToolKind, citation};
use crate::json::{Json, Object, elements};
use crate::protocol::wire::Reads;
use crate::schema::FinishReason;

const PROTOCOL: Protocol = Protocol::OpenAiChat;

/// The names that servers give to the field with the reasoning's text.
pub(super) const REASONING: [&str; 2] = ["reasoning_content", "reasoning"];

impl Reads for Chat {
    fn claims(&self, message: &Object<'_>) -> bool {
        message.has("role")
    }

    fn item<'a>(&self, message: &Object<'a>) -> Item<'a> {
        let (role, content) = (Role::of(message), message.get("content"));
        if role == Role::Assistant {
            return self.assistant(message);
        }
        let named = message.text("role").unwrap_or_default();
        if !["tool", "function"].iter().any(|role| named.trim().eq_ignore_ascii_case(role)) {
            return Item::new(PROTOCOL, role, Block::plain(content));
        }
        let listed = || elements(message.get("tool_call_ids")).first().map(|id| id.text_or_json());
        let result = Output {
            call_id: message.id("tool_call_id").or_else(listed),
            name: message.filled("name").or_else(|| message.filled("tool_name")),
            content,
            is_error: message.is_true("is_error") || message.is("status", "error"),
        };
        Item::new(PROTOCOL, role, vec![Block { json: message.json(), kind: Kind::Result(result) }])
    }

    /// Mistral sends its thinking as parts within a part.
    fn block<'a>(&self, block: &Object<'a>) -> Kind<'a> {
        if !block.has("thinking") {
            return Kind::Unknown;
        }
        let parts = block.children("thinking").filter_map(|part| part.text("text"));
        let text = block.text("thinking").into_iter().chain(parts).collect();
        thought(text, Seal::from_iter([("field".to_owned(), IN_CONTENT.into())]))
    }

    fn reply<'a>(&self, body: &Object<'a>) -> Result<Option<Reply<'a>>, Failure> {
        let choice = first_choice(body);
        if let Some(error) = choice.get("error") {
            return Err(Failure::read(None, &error.compact()));
        }
        if !choice.has("message") && !choice.has("finish_reason") {
            return Ok(None);
        }
        let (message, reason) = (choice.child("message"), choice.filled("finish_reason"));
        // OpenRouter reports `stop` for some failures, and gives the provider's own word too.
        let native = choice.filled("native_finish_reason").map(|reason| Ending::read(&reason));
        let ending = match (native.transpose()?, Ending::read(reason.as_deref().unwrap_or("stop"))?)
        {
            _ if message.filled("refusal").is_some() => FinishReason::Refusal.into(),
            (Some(Ending::WindowFull), _) => Ending::WindowFull,
            (_, ending) => ending,
        };
        let mut item = self.assistant(&message);
        // An id that nothing followed is no call.
        let is_empty = |call: &Call<'_>| {
            let call = call.to_call();
            call.name().is_empty() && call.arguments().is_empty()
        };
        item.blocks.retain(|block| !matches!(&block.kind, Kind::Call(call) if is_empty(call)));
        let mut reply = Reply::new(vec![item], body, ending);
        reply.usage = usage(body, &choice).unwrap_or_default();
        Ok(Some(reply))
    }
}

impl Chat {
    fn assistant<'a>(&self, message: &Object<'a>) -> Item<'a> {
        let mut blocks = Vec::from_iter(reasoning(message));
        blocks.extend(Block::all(message.get("content"), |block| self.block(block)));
        if let Some(Kind::Text(text)) = blocks.last_mut().map(|block| &mut block.kind) {
            text.citations = citation::of_annotations(message.children("annotations"), &text.text);
        }
        blocks.extend(message.get("refusal").map(Block::text));
        blocks.extend(calls(message).into_iter().map(|json| Block {
            json,
            kind: json.object().map_or(Kind::Unknown, |object| Kind::Call(call(&object))),
        }));
        // `extra_content` is Gemini's signature, here and on a call.
        Item {
            protocol: PROTOCOL,
            role: Role::Assistant,
            blocks,
            seal: message.pick(&["extra_content"]),
        }
    }
}

pub(super) fn first_choice<'a>(body: &Object<'a>) -> Object<'a> {
    let is_first = |choice: &Object<'_>| choice.count("index").unwrap_or(0) == 0;
    body.children("choices").find(is_first).unwrap_or_default()
}

/// The usage in a response or a chunk. Groq and Moonshot each have a place of their own for it.
pub(super) fn usage<'a>(body: &Object<'a>, choice: &Object<'a>) -> Option<Object<'a>> {
    let places = [body.get("usage"), body.child("x_groq").get("usage"), choice.get("usage")];
    places.into_iter().flatten().filter_map(Json::object).find(|usage| usage.has("prompt_tokens"))
}

/// The calls in a message or a delta, in the old form too.
pub(super) fn calls<'a>(message: &Object<'a>) -> Vec<Json<'a>> {
    elements(message.get("tool_calls")).into_iter().chain(message.get("function_call")).collect()
}

/// Reads a call, or a streamed piece of one.
pub(super) fn call<'a>(call: &Object<'a>) -> Call<'a> {
    let named = call.first(&["custom", "function"]).and_then(Json::object);
    let named = named.as_ref().unwrap_or(call);
    Call {
        id: call.id("id"),
        name: named.text("name"),
        arguments: named.first(&["arguments", "args", "input"]),
        tool: if call.has("custom") { ToolKind::Custom } else { ToolKind::Function },
        needs_client: false,
        seal: call.pick(&["extra_content"]),
        is_cut_off: false,
    }
}

/// The reasoning that goes back in the field that it came in, with OpenRouter's signed form of it.
fn reasoning<'a>(message: &Object<'a>) -> Option<Block<'a>> {
    let (mut text, mut seal) = (String::new(), Seal::new());
    if let Some(&field) = REASONING.iter().find(|field| message.filled(field).is_some()) {
        seal.insert("field".into(), field.into());
        text.extend(message.text(field));
    }
    if let Some(details) =
        message.get("reasoning_details").filter(|list| !elements(Some(*list)).is_empty())
    {
        seal.insert("details".into(), details.value());
    }
    (!seal.is_empty()).then(|| Block { json: message.json(), kind: thought(text, seal) })
}

fn thought<'a>(text: String, seal: Seal) -> Kind<'a> {
    Kind::Thought(Thought { protocol: PROTOCOL, text, seal, bond: Bond::None })
}
