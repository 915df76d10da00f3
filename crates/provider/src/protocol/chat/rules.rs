use std::borrow::Cow;

use super::Chat;
use crate::encode::model::Model;
use crate::item::Block;
use crate::json::{Json, Object, elements, range_in};
use crate::protocol::wire::Rules;

impl Rules for Chat {
    fn unsupported(&self, members: &Object<'_>) -> Option<String> {
        if members.has("n") && members.count("n") != Some(1) {
            return Some("it asks for several choices with `n`".into());
        }
        members.has("functions").then(|| "it declares `functions` in place of `tools`".into())
    }

    fn lasts(&self, _: &Block<'_>) -> bool {
        false
    }

    fn tools_in<'a>(&self, _: &Object<'a>) -> Option<Json<'a>> {
        None
    }

    /// Gemma and Mistral want roles to alternate, and Mistral takes no user message after a result.
    fn fit_in(&self, model: &str, items: &mut Vec<Cow<'_, str>>, index: usize) {
        let model = Model::new(model);
        if !model.is_mistral() && !model.is("gemma") {
            return;
        }
        join_users(items, index);
        let Some(before) = index.checked_sub(1) else { return };
        join_users(items, before);
        if model.is_mistral() && content_from("tool", &items[before]).is_some() {
            items.insert(index, r#"{"role":"assistant","content":"(noted)"}"#.into());
        }
    }
}

/// Makes the message at `index` and the next into one, if both are the user's.
fn join_users(items: &mut Vec<Cow<'_, str>>, index: usize) {
    let Some([first, second]) = items.get(index..index + 2) else { return };
    let Some((content, more)) = content_from("user", first).zip(content_from("user", second))
    else {
        return;
    };
    let part = |json: Json<'_>| match json.as_str() {
        text if text.starts_with('"') => format!(r#"{{"type":"text","text":{text}}}"#),
        part => part.to_owned(),
    };
    let parts = [content, more].into_iter().flat_map(|content| elements(Some(content))).map(part);
    let mut joined = first.to_string();
    let parts = format!("[{}]", parts.collect::<Vec<_>>().join(","));
    joined.replace_range(range_in(first, content.as_str()), &parts);
    items.splice(index..index + 2, [joined.into()]);
}

fn content_from<'a>(role: &str, message: &'a str) -> Option<Json<'a>> {
    let message = Object::parse(message).ok()?;
    message.get("content").filter(|_| message.is("role", role))
}
