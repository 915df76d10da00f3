use super::{Messages, cited};
use crate::Protocol;
use crate::decode::{Ending, Failure, Reply};
use crate::item::{Block, Bond, Call, Item, Kind, Output, Role, Thought};
use crate::json::{Json, Object};
use crate::protocol::wire::Reads;
use crate::schema::FinishReason;

const PROTOCOL: Protocol = Protocol::Anthropic;

impl Reads for Messages {
    fn claims(&self, message: &Object<'_>) -> bool {
        let is_of_chat = |key: &str| {
            ["tool_call", "function_call", "reasoning", "refusal", "annotations", "extra_content"]
                .iter()
                .any(|start| key.starts_with(start))
        };
        let has_blocks = message.get("content").and_then(Json::array).is_some();
        let is_item = message.tag() == "message" && !message.has("stop_reason");
        (message.is("role", "user") || message.is("role", "assistant"))
            && has_blocks
            && !is_item
            && !message.keys().any(is_of_chat)
    }

    fn item<'a>(&self, message: &Object<'a>) -> Item<'a> {
        self.message(message, Role::of(message))
    }

    fn block<'a>(&self, block: &Object<'a>) -> Kind<'a> {
        match block.tag().as_str() {
            "tool_use" => Kind::Call(Call {
                id: block.id("id"),
                name: block.text("name"),
                arguments: block.get("input"),
                ..Call::default()
            }),
            "tool_result" => Kind::Result(Output {
                call_id: block.id("tool_use_id"),
                name: None,
                content: block.get("content"),
                is_error: block.is_true("is_error"),
            }),
            "thinking" | "redacted_thinking"
                if block.get("thinking").is_none_or(Json::is_string) =>
            {
                Kind::Thought(Thought {
                    protocol: PROTOCOL,
                    text: block.text("thinking").unwrap_or_default(),
                    seal: block.pick(&["signature", "data"]),
                    bond: Bond::ToWhatCameBefore,
                })
            }
            tag if tag.ends_with("_tool_use") || tag.ends_with("_tool_result") => Kind::Hosted,
            _ => Kind::Unknown,
        }
    }

    fn reply<'a>(&self, body: &Object<'a>) -> Result<Option<Reply<'a>>, Failure> {
        if body.get("content").and_then(Json::array).is_none() && body.tag() != "message" {
            return Ok(None);
        }
        let ending = Ending::read(&body.filled("stop_reason").unwrap_or_else(|| "stop".into()))?;
        let mut item = self.message(body, Role::Assistant);
        for block in &mut item.blocks {
            if let Kind::Call(call) = &mut block.kind {
                // Under any other reason, Anthropic does not vouch for any of the reply's calls.
                call.is_cut_off = !ending.is_finished();
            }
        }
        let mut reply = Reply::new(vec![item], body, ending);
        if matches!(ending, Ending::Reason(FinishReason::Refusal)) {
            reply.refusal = refusal(body);
        }
        Ok(Some(reply))
    }
}

impl Messages {
    fn message<'a>(&self, message: &Object<'a>, role: Role) -> Item<'a> {
        let mut blocks = Block::all(message.get("content"), |block| self.block(block));
        if role == Role::Assistant {
            cited::join(&mut blocks);
        }
        Item::new(PROTOCOL, role, blocks)
    }
}

/// The server's reason for a refusal, from a response or from the delta that ends one.
pub(super) fn refusal(end: &Object<'_>) -> Option<String> {
    let details = end.child("stop_details");
    let category = || details.filled("category").map(|category| format!("Refused: {category}."));
    details.filled("explanation").or_else(category).filter(|_| end.is("stop_reason", "refusal"))
}
