use std::borrow::Cow;

use super::Messages;
use crate::item::{Block, Kind};
use crate::json::{Json, Object};
use crate::protocol::wire::Rules;

impl Rules for Messages {
    fn unsupported(&self, _: &Object<'_>) -> Option<String> {
        None
    }

    fn lasts(&self, block: &Block<'_>) -> bool {
        let object = || block.json.object().unwrap_or_default();
        match block.kind {
            // A reference loads a tool, which the model may call at any later step.
            Kind::Result(_) => {
                object().children("content").any(|part| part.tag() == "tool_reference")
            }
            Kind::Hosted => object().tag().starts_with("tool_search"),
            _ => false,
        }
    }

    fn tools_in<'a>(&self, _: &Object<'a>) -> Option<Json<'a>> {
        None
    }

    fn fit_in(&self, _: &str, _: &mut Vec<Cow<'_, str>>, _: usize) {}
}
