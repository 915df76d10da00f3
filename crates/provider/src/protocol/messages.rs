use std::borrow::Cow;

use super::Wire;
use crate::json::{Edited, Json, Object, array, elements};

/// Makes one message of each run of `messages` in `role`, which then holds the parts of all.
pub(super) fn join_adjacent(messages: &mut Vec<Cow<'_, str>>, role: &str, wire: &dyn Wire) {
    messages.dedup_by(|later, earlier| {
        let (Ok(first), Ok(second)) = (Object::parse(earlier), Object::parse(later)) else {
            return false;
        };
        if !first.is("role", role) || !second.is("role", role) {
            return false;
        }
        let part = |json: Json<'_>| {
            json.text().map_or_else(|| json.to_string(), |text| wire.text_part(&text))
        };
        let parts =
            [&first, &second].into_iter().flat_map(|message| elements(message.get("content")));
        let joined =
            Edited::from(&first).update(&second).set("content", array(parts.map(part))).to_string();
        *earlier = joined.into();
        true
    });
}
