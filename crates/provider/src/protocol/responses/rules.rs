use std::borrow::Cow;

use super::Responses;
use crate::item::ties::{Awaited, Ties};
use crate::item::{Block, Kind};
use crate::json::{Json, Object};
use crate::protocol::openai;
use crate::protocol::wire::Rules;

impl Rules for Responses {
    fn unsupported(&self, members: &Object<'_>) -> Option<String> {
        if members.is_true("background") {
            return Some("it runs in the `background`".into());
        }
        let key =
            ["previous_response_id", "conversation"].into_iter().find(|key| members.has(key))?;
        Some(format!("the provider holds its history, under `{key}`"))
    }

    fn lets_the_model_choose(&self, members: &Object<'_>) -> bool {
        openai::lets_the_model_choose(members)
    }

    fn wants_typed_answer(&self, members: &Object<'_>) -> bool {
        members.child("text").child("format").tag().starts_with("json")
    }

    fn carried_over(&self, _: &Object<'_>, _: &Object<'_>) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn ties(&self, block: &Block<'_>) -> Ties {
        let mut ties = Ties::of(block);
        if matches!(block.kind, Kind::Text(_) | Kind::Attachment | Kind::Thought(_)) {
            return ties;
        }
        let item = block.json.object().unwrap_or_default();
        let tag = item.tag();
        if item.is_true("async") || tag == "program" {
            ties.awaits =
                item.filled("call_id").map(|id| Awaited { id, bars_text: tag == "program" });
        }
        let is_of_call = |id: &String| id.starts_with("fc_") || id.starts_with("ctc_");
        ties.is_held_call = tag == "item_reference" && ties.ids.iter().any(is_of_call);
        ties.compacts = tag.contains("compaction") && !tag.ends_with("trigger");
        // These declare tools or change a setting.
        ties.lasts =
            item.has("tools") || tag.starts_with("tool_search") || tag.starts_with("configuration");
        ties
    }

    /// Codex declares its tools in an item, where those that need no prefix are under `functions`.
    fn tools_in<'a>(&self, item: &Object<'a>) -> Option<Json<'a>> {
        let tools = item.get("tools").filter(|_| item.tag() == "additional_tools")?;
        let default = item.children("tools").find(|namespace| namespace.is("name", "functions"));
        default.and_then(|namespace| namespace.get("tools")).or(Some(tools))
    }

    fn arrange(&self, _: &str, _: &mut Vec<Cow<'_, str>>) {}
}
