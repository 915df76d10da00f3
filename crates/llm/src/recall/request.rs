use foldback_schema::{Conversation, Message, MsgId, Place};
use serde_json::{Map, Value};

use super::archive::Elsewhere;
use super::source::{Source, address};
use crate::budget::State;
use crate::context::PromptContext;
use crate::policy::Policy;
use crate::proportions::{LARGEST_PAGE, page_limit};

/// What is wrong with a call, in words that tell the model how to correct it.
pub(super) type Mistake = String;

/// One call of a recall tool, with the prompt that the model was answering.
pub(super) struct Request<'a> {
    pub(super) context: &'a PromptContext<'a>,
    pub(super) policy: &'a Policy,
    pub(super) arguments: Map<String, Value>,
    pub(super) elsewhere: &'a Elsewhere,
}

impl<'a> Request<'a> {
    /// A whole number, which a weak model may write as `"5"` or `5.0`.
    pub(super) fn number(&self, name: &str) -> Result<Option<usize>, Mistake> {
        let number = match self.arguments.get(name) {
            None | Some(Value::Null) => return Ok(None),
            Some(Value::String(text)) => text.trim().parse::<f64>().ok(),
            Some(value) => value.as_f64(),
        };
        match number {
            Some(number) if number >= 0.0 && number.fract() == 0.0 => Ok(Some(number as usize)),
            _ => Err(format!("`{name}` must be a whole number, 0 or more")),
        }
    }

    /// A boolean, which a weak model may write as `"true"`.
    pub(super) fn flag(&self, name: &str) -> bool {
        self.arguments.get(name).is_some_and(|flag| flag == true || flag == "true")
    }

    /// The `msg_id`, where it is optional. A model that fills in every argument writes 0 for "none".
    pub(super) fn msg_id(&self) -> Result<Option<MsgId>, Mistake> {
        Ok(self
            .number("msg_id")?
            .filter(|&number| number > 0)
            .map(|number| MsgId::new(number as u64)))
    }

    /// The name of the other conversation that the call is about, if it is not about the chain's own.
    pub(super) fn named(&self) -> Option<&'a str> {
        self.elsewhere.named.as_ref().map(|(name, _)| name.as_str())
    }

    fn conversation(&self) -> &'a Conversation {
        self.elsewhere.named.as_ref().map_or(self.context.conversation, |(_, other)| other)
    }

    pub(super) fn message(&self, msg_id: MsgId) -> Result<&'a Message, Mistake> {
        let conversation = self.conversation();
        conversation.message(msg_id).ok_or_else(|| {
            let last = conversation.messages().len();
            format!("there is no msg_id={msg_id}; the messages are numbered 1 to {last}")
        })
    }

    /// What a search covers, oldest first: the message that `msg_id` names with its trace, or else all.
    pub(super) fn sources(&self) -> Result<Box<dyn Iterator<Item = Source<'a>> + 'a>, Mistake> {
        Ok(match self.msg_id()? {
            Some(msg_id) => Box::new(Source::all_of(self.message(msg_id)?, self.named())),
            None => Box::new(Source::all_in(self.conversation(), self.named())),
        })
    }

    /// The most tokens of the answer, less those of a conversation's name in its last line.
    pub(super) fn page_size(&self) -> usize {
        let size = match self.policy.budget_in(self.context) {
            Some(budget) => page_limit(budget.nominal(), State::of(self.context.fold_state()).room),
            None => LARGEST_PAGE,
        };
        let name = self.named().map(|name| address(Some(name), Place::default()));
        size.saturating_sub(name.map_or(0, |name| self.policy.scale.text(&name)))
    }
}
