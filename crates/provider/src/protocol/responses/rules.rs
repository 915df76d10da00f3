use std::borrow::Cow;

use super::Responses;
use crate::item::{Block, Kind};
use crate::json::{Json, Object};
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

    fn lasts(&self, block: &Block<'_>) -> bool {
        let tag = || block.json.object().unwrap_or_default().tag();
        matches!(block.kind, Kind::Result(_) | Kind::Hosted) && tag().starts_with("tool_search")
    }

    /// Codex declares its tools in an item, where those that need no prefix are under `functions`.
    fn tools_in<'a>(&self, item: &Object<'a>) -> Option<Json<'a>> {
        let tools = item.get("tools").filter(|_| item.tag() == "additional_tools")?;
        let default = item.children("tools").find(|namespace| namespace.is("name", "functions"));
        default.and_then(|namespace| namespace.get("tools")).or(Some(tools))
    }

    /// Nothing may follow a request to compact.
    fn fit_in(&self, _: &str, items: &mut Vec<Cow<'_, str>>, index: usize) {
        let Some(before) = index.checked_sub(1) else { return };
        if Object::parse(&items[before]).is_ok_and(|item| item.tag() == "compaction_trigger") {
            items.swap(before, index);
        }
    }
}
