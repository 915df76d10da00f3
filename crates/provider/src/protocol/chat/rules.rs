use std::borrow::Cow;

use super::Chat;
use crate::encode::model::Model;
use crate::item::Block;
use crate::item::ties::Ties;
use crate::json::{Json, Object};
use crate::protocol::wire::Rules;
use crate::protocol::{join_adjacent, openai};

impl Rules for Chat {
    fn unsupported(&self, members: &Object<'_>) -> Option<String> {
        if members.has("n") && members.count("n") != Some(1) {
            return Some("it asks for several choices with `n`".into());
        }
        members.has("functions").then(|| "it declares `functions` in place of `tools`".into())
    }

    fn lets_the_model_choose(&self, members: &Object<'_>) -> bool {
        openai::lets_the_model_choose(members)
    }

    fn wants_typed_answer(&self, members: &Object<'_>) -> bool {
        // vLLM and llama.cpp have fields of their own for it.
        let own = [
            "structured_outputs",
            "guided_json",
            "guided_regex",
            "guided_choice",
            "guided_grammar",
            "grammar",
            "json_schema",
        ];
        members.child("response_format").tag().starts_with("json")
            || own.iter().filter_map(|key| members.get(key)).any(|value| value.as_str() != r#""""#)
    }

    fn carried_over(&self, _: &Object<'_>, _: &Object<'_>) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn ties(&self, block: &Block<'_>) -> Ties {
        Ties::of(block)
    }

    fn tools_in<'a>(&self, _: &Object<'a>) -> Option<Json<'a>> {
        None
    }

    /// Gemma and Mistral want roles to alternate, and Mistral takes no user message after a result.
    fn arrange(&self, model: &str, messages: &mut Vec<Cow<'_, str>>) {
        let model = Model::new(model);
        if !model.is_mistral() && !model.is("gemma") {
            return;
        }
        join_adjacent(messages, "user", self);
        let is_of = |role, message: &str| {
            Object::parse(message).is_ok_and(|message| message.is("role", role))
        };
        let follows_result =
            |pair: &[Cow<'_, str>]| is_of("tool", &pair[0]) && is_of("user", &pair[1]);
        if let Some(result) =
            messages.windows(2).position(follows_result).filter(|_| model.is_mistral())
        {
            messages.insert(result + 1, r#"{"role":"assistant","content":"(noted)"}"#.into());
        }
    }
}
