use foldback_schema::{Message, MsgId};
use serde_json::{Map, Value};

use super::source::Source;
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

    pub(super) fn message(&self, msg_id: MsgId) -> Result<&'a Message, Mistake> {
        let conversation = self.context.conversation;
        conversation.message(msg_id).ok_or_else(|| {
            let last = conversation.messages().len();
            format!("there is no msg_id={msg_id}; the messages are numbered 1 to {last}")
        })
    }

    /// What a search covers, oldest first: the message that `msg_id` names with its trace, or else all.
    pub(super) fn sources(&self) -> Result<impl Iterator<Item = Source<'a>>, Mistake> {
        let only = self.msg_id()?.map(|msg_id| self.message(msg_id)).transpose()?;
        let conversation = self.context.conversation;
        // Such an answer is also the last record of the message before it.
        let is_promoted = move |message: &Message| {
            let asked = conversation.user(MsgId::new(message.msg_id().get() - 1));
            message.as_answer().is_some()
                && asked.is_some_and(|user| user.intermediate_trace().promoted().is_some())
        };
        let messages = only.map_or(conversation.messages(), std::slice::from_ref).iter();
        Ok(messages
            .filter(move |message| only.is_some() || !is_promoted(message))
            .flat_map(Source::all_of))
    }

    /// The most tokens of the answer.
    pub(super) fn page_size(&self) -> usize {
        match self.policy.budget_in(self.context) {
            Some(budget) => page_limit(budget.nominal(), State::of(self.context.fold_state()).room),
            None => LARGEST_PAGE,
        }
    }
}
