use foldback_llm::PromptItem;

use super::body::{Assistant, Call, Content, Message, Part, Tool, thought_text, thoughts};
use super::{Chat, request};
use crate::Protocol;
use crate::encode::{self, Piece, Request, to_json, written_in};
use crate::item::Seal;
use crate::protocol::wire::Writes;
use crate::schema::{AssistantMessage, ToolSpec};

impl Writes for Chat {
    fn request(&self, request: &Request<'_>) -> Vec<u8> {
        request::body(request)
    }

    fn binding(&self, _: &Request<'_>) -> Seal {
        Seal::new()
    }

    fn messages(&self, items: &[PromptItem]) -> Vec<String> {
        let pieces = Piece::of_each(items);
        let messages = items.iter().zip(&pieces).map(|(item, pieces)| {
            let content = Content::unmarked(pieces);
            to_json(&match item {
                PromptItem::Assistant(reply) => Message::Assistant(assistant(reply)),
                PromptItem::Result(result) => {
                    Message::Tool { tool_call_id: result.call_id().as_str(), content }
                }
                _ => Message::User { content },
            })
        });
        messages.collect()
    }

    fn text_part(&self, text: &str) -> String {
        to_json(&Part::Text { text: text.into() })
    }

    fn tool(&self, tool: &ToolSpec) -> String {
        to_json(&Tool::from(&encode::Tool::unchanged(tool)))
    }
}

/// The readable reasoning of any protocol is kept, and signatures only if they are of this one.
fn assistant(reply: &AssistantMessage) -> Assistant<'_> {
    let own = |opaque| written_in(Protocol::OpenAiChat, opaque);
    let thought = thoughts(reply).find_map(|thought| own(Some(thought.opaque())));
    let text = Some(thought_text(reply)).filter(|text| !text.is_empty());
    let (reasoning, reasoning_content) = match thought.is_some_and(|it| it["field"] == "reasoning")
    {
        true => (text, None),
        false => (None, text),
    };
    let has_content = reply.texts().next().is_some() || reply.is_answer();
    let call = |call| Call::new(encode::Call::unchanged(call), own(call.opaque()));
    Assistant {
        content: has_content.then(|| Content::Text(reply.text())),
        reasoning_content,
        reasoning,
        reasoning_details: thought.and_then(|data| data.get("details")),
        extra_content: own(reply.opaque()).and_then(|data| data.get("extra_content")),
        tool_calls: reply.calls().map(call).collect(),
    }
}
