use foldback_llm::PromptItem;

use super::body::{Content, Item, Part, Tool};
use super::{Responses, request};
use crate::Protocol;
use crate::encode::{self, Call, Piece, Request, to_json, written_in};
use crate::item::{Seal, draft};
use crate::protocol::wire::Writes;
use crate::schema::{AssistantMessage, AssistantPart, ToolSpec};

impl Writes for Responses {
    fn request(&self, request: &Request<'_>) -> Vec<u8> {
        request::body(request)
    }

    fn binding(&self, _: &Request<'_>) -> Seal {
        Seal::new()
    }

    fn messages(&self, items: &[PromptItem]) -> Vec<String> {
        let pieces = Piece::of_each(items);
        let written = items.iter().zip(&pieces).flat_map(|(item, pieces)| {
            let content = Content::unmarked(pieces);
            match item {
                PromptItem::Assistant(reply) => items_of(reply),
                PromptItem::Result(result) => {
                    let call_id = result.call_id().as_str();
                    vec![Item::FunctionCallOutput { call_id, output: content }]
                }
                _ => vec![Item::Input { role: "user", content }],
            }
        });
        written.map(|item| to_json(&item)).collect()
    }

    fn text_part(&self, text: &str) -> String {
        to_json(&Part::InputText { text })
    }

    fn tool(&self, tool: &ToolSpec) -> String {
        to_json(&Tool::from(&encode::Tool::unchanged(tool)))
    }
}

fn items_of(reply: &AssistantMessage) -> Vec<Item<'_>> {
    let own = |opaque| written_in(Protocol::OpenAiResponses, opaque);
    let mut labels = draft::text_seals(own(reply.opaque()));
    let items = reply.parts().iter().filter_map(|part| match part {
        AssistantPart::Reasoning(reasoning) => own(Some(reasoning.opaque())).map(Item::Kept),
        AssistantPart::ProviderItem(item) => own(Some(item)).map(Item::Kept),
        AssistantPart::Text(text) => {
            let label = labels.next();
            (!text.is_empty()).then(|| Item::text(text, label, true))
        }
        AssistantPart::Call(call) => {
            let id = own(call.opaque()).and_then(|data| data.get("id"));
            Some(Item::call(Call::unchanged(call), id))
        }
        _ => None,
    });
    let items: Vec<_> = items.collect();
    // An empty reply still keeps its place.
    if items.is_empty() { vec![Item::text("", None, false)] } else { items }
}
