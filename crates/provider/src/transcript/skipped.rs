//! What a recording holds that a conversation cannot. A transcript is refused for it, and a log,
//! whose user did not write it and cannot mend it, is read without it.

use super::error::quoted;
use crate::item::{Block, Item, Kind, Role};
use crate::json::{Json, Object};

/// The fields that can hold what a message says.
const SAYINGS: &[&str] =
    &["content", "tool_calls", "function_call", "refusal", "reasoning", "reasoning_content"];

/// Something that a [`TranscriptBuilder`](super::TranscriptBuilder) could not keep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    kind: String,
    /// What is wrong with the message, worded to follow its place: `has no role`.
    pub(super) fault: String,
}

impl Skipped {
    /// What to count it as, such as `part of kind "audio"`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    fn new(noun: &str, kind: &str, fault: impl Into<String>) -> Self {
        Self { kind: format!("{noun} of kind {:?}", format!("{kind:.40}")), fault: fault.into() }
    }

    pub(super) fn result(fault: String) -> Self {
        Self { kind: "result with no call".to_owned(), fault }
    }

    pub(super) fn part(json: Json<'_>) -> Self {
        let Some(tag) = json.object().map(|part| part.tag()) else {
            let fault =
                format!("has {} as content; expected a string or an array of parts", json.kind());
            return Self::new("part", json.kind(), fault);
        };
        let fault = match tag.as_str() {
            "" | "text" => "has a content part with no string under \"text\"".to_owned(),
            "image" | "image_url" | "input_image" => {
                "has an image with neither an address nor its data".to_owned()
            }
            "document" | "file" | "input_file" => {
                "has a file that is not a PDF or a text given in \
                                                   full; remove it or turn it into text"
                    .to_owned()
            }
            _ => format!(
                "has a part of type {}, which cannot be kept there; remove it or turn it into text",
                quoted(&tag)
            ),
        };
        Self::new("part", &tag, fault)
    }

    pub(super) fn in_reply(block: &Block<'_>) -> Option<Self> {
        match &block.kind {
            Kind::Call(call) if call.name.is_none() => {
                Some(Self::new("part", "call", "has a call with no \"name\""))
            }
            Kind::Text(text) if text.value.is_string() => None,
            Kind::Call(_) | Kind::Thought(_) | Kind::Hosted => None,
            _ => Some(Self::part(block.json)),
        }
    }

    /// What `item` has lost of the `message` that it was read from.
    pub(super) fn of_message(
        json: Json<'_>,
        message: Option<&Object<'_>>,
        item: &Item<'_>,
    ) -> Option<Self> {
        let Some(message) = message else {
            let fault = format!("is {}; expected an object with a role", json.kind());
            return Some(Self::new("message", json.kind(), fault));
        };
        let (role, tag) = (message.id("role"), message.tag());
        let fault = match (&role, item.role) {
            (None, Role::Unknown) if matches!(tag.as_str(), "" | "message") => {
                "has no \"role\"".to_owned()
            }
            (None, Role::Unknown) => format!(
                "has no \"role\", and its type is {}; expected a message of OpenAI chat, \
                 OpenAI Responses or Anthropic Messages, so convert a program's own log first",
                quoted(&tag)
            ),
            (None, _) => return None,
            (Some(role), Role::Unknown) => {
                format!("has role {}; expected system, user, assistant or tool", quoted(role))
            }
            _ if !message.keys().any(|key| SAYINGS.contains(&key)) => {
                "has no \"content\"".to_owned()
            }
            _ if message
                .get("tool_call_ids")
                .and_then(Json::array)
                .is_some_and(|ids| ids.len() > 1) =>
            {
                "answers several calls at once; give each call a message of its own".to_owned()
            }
            (_, Role::Assistant) if item.calls().next().is_none() => {
                let key = quoted(calls_elsewhere(message)?);
                format!("keeps its calls under {key}; expected \"tool_calls\"")
            }
            _ => return None,
        };
        Some(match role {
            Some(role) => Self::new("message", &role, fault),
            None => Self::new("record", &tag, fault),
        })
    }
}

/// An unknown field that holds calls, which would be lost if it were ignored like any other.
fn calls_elsewhere<'m>(message: &'m Object<'_>) -> Option<&'m str> {
    const NAMES: &[&str] = &["tool_call", "tool_use", "tool_invocation", "function_call"];
    message.keys().find(|key| {
        let is_named = NAMES.iter().any(|name| key.starts_with(name));
        is_named && message.children(key).next().is_some()
            || message.child(key).children("tool_calls").next().is_some()
    })
}
