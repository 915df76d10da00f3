use foldback_llm::PromptItem;

use super::binding::PREFIX;
use super::body::{Arguments, Block, Content, Message, Tool};
use super::{Messages, request};
use crate::Protocol;
use crate::encode::{self, Call, Marked, Piece, Request, object_of, to_json, written_in};
use crate::item::Seal;
use crate::protocol::wire::Writes;
use crate::schema::{AssistantMessage, AssistantPart, ToolSpec};

impl Writes for Messages {
    fn request(&self, request: &Request<'_>) -> Vec<u8> {
        request::body(request)
    }

    fn binding(&self, request: &Request<'_>) -> Seal {
        Seal::from_iter([(PREFIX.to_owned(), request::prefix(request).to_hex().into())])
    }

    fn messages(&self, items: &[PromptItem]) -> Vec<String> {
        messages(items, &Piece::of_each(items)).iter().map(to_json).collect()
    }

    fn text_part(&self, text: &str) -> String {
        to_json(&Block::text(text))
    }

    fn tool(&self, tool: &ToolSpec) -> String {
        to_json(&Tool::from(&encode::Tool::unchanged(tool)))
    }
}

fn messages<'a>(items: &'a [PromptItem], pieces: &'a [Vec<Piece<'a>>]) -> Vec<Message<'a>> {
    let mut messages: Vec<Message<'_>> = Vec::new();
    let mut after_result = false;
    for (item, pieces) in items.iter().zip(pieces) {
        match item {
            PromptItem::Assistant(reply) => {
                messages.push(Message { role: "assistant", content: blocks_of(reply) });
            }
            PromptItem::Result(result) => {
                let block = Block::ToolResult {
                    tool_use_id: result.call_id().as_str(),
                    is_error: result.is_error(),
                    content: Content::unmarked(pieces),
                };
                // The results of one reply share a message.
                match messages.last_mut().filter(|_| after_result) {
                    Some(last) => last.content.push(block.into()),
                    None => messages.push(Message { role: "user", content: vec![block.into()] }),
                }
            }
            _ => {
                let content = pieces.iter().map(|piece| Block::from(piece).into()).collect();
                messages.push(Message { role: "user", content });
            }
        }
        after_result = matches!(item, PromptItem::Result(_));
    }
    messages
}

fn blocks_of(reply: &AssistantMessage) -> Vec<Marked<Block<'_>>> {
    let blocks = reply.parts().iter().filter_map(|part| match part {
        AssistantPart::Text(text) => Some(Block::text(text)),
        AssistantPart::ProviderItem(item) => {
            written_in(Protocol::Anthropic, Some(item)).map(Block::Kept)
        }
        AssistantPart::Reasoning(reasoning) => {
            let seal = written_in(Protocol::Anthropic, Some(reasoning.opaque()))?;
            Some(Block::thinking(reasoning, seal))
        }
        AssistantPart::Call(call) => {
            let Call { id, name, arguments } = Call::unchanged(call);
            let input =
                object_of(reply, call).map_or(Arguments::Invalid(arguments), Arguments::object);
            Some(Block::ToolUse { id, name, input })
        }
        _ => None,
    });
    blocks.map(Marked::from).collect()
}
