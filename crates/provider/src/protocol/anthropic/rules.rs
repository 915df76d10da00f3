use std::borrow::Cow;

use super::Messages;
use crate::item::ties::{Awaited, Ties};
use crate::item::{Block, Kind};
use crate::json::{Edited, Json, Object};
use crate::protocol::join_adjacent;
use crate::protocol::wire::Rules;

impl Rules for Messages {
    fn unsupported(&self, members: &Object<'_>) -> Option<String> {
        members.has("thread").then(|| "the provider holds its history, under `thread`".into())
    }

    fn lets_the_model_choose(&self, members: &Object<'_>) -> bool {
        matches!(members.child("tool_choice").tag().as_str(), "" | "auto" | "any")
    }

    fn wants_typed_answer(&self, members: &Object<'_>) -> bool {
        members.has("output_format") || members.child("output_config").has("format")
    }

    /// Code that the provider runs lives in a container, which each later request must name.
    fn carried_over(
        &self,
        response: &Object<'_>,
        members: &Object<'_>,
    ) -> Vec<(&'static str, String)> {
        let Some(id) = response.child("container").get("id") else { return Vec::new() };
        // The client's own may list the skills to load.
        let named = |own: Object<'_>| Edited::from(&own).set("id", id).to_string();
        let own = members.get("container").and_then(Json::object);
        vec![("container", own.map_or_else(|| id.to_string(), named))]
    }

    fn ties(&self, block: &Block<'_>) -> Ties {
        let mut ties = Ties::of(block);
        if matches!(block.kind, Kind::Text(_) | Kind::Attachment | Kind::Thought(_) | Kind::Call(_))
        {
            return ties;
        }
        let object = block.json.object().unwrap_or_default();
        let (tag, awaited) =
            (object.tag(), |key, bars_text| Some(Awaited { id: object.filled(key)?, bars_text }));
        if tag.ends_with("_tool_use") {
            // Beside a client's tool, its result opens a later reply.
            ties.awaits = awaited("id", true);
        } else if ["running", "pending", "in_progress"]
            .iter()
            .any(|status| object.is("status", status))
        {
            ties.awaits = awaited("tool_use_id", false);
            ties.ids.extend(object.filled("tool_use_id"));
        }
        ties.compacts = tag == "compaction";
        // A reference loads a tool, which the model may call at any later step.
        ties.lasts = tag.starts_with("tool_search")
            || object.children("content").any(|part| part.tag() == "tool_reference");
        ties
    }

    fn tools_in<'a>(&self, _: &Object<'a>) -> Option<Json<'a>> {
        None
    }

    /// A system message must follow the user's turn, and precede the model's or end the history.
    fn arrange(&self, _: &str, messages: &mut Vec<Cow<'_, str>>) {
        messages.sort_by_cached_key(|message| {
            Object::parse(message).is_ok_and(|message| message.is("role", "system"))
        });
        join_adjacent(messages, "system", self);
    }
}
