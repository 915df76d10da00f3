//! An item's blocks as the parts that a folder weighs, each with its place in the item's JSON.

use std::ops::Range;

use twox_hash::XxHash64;

use crate::Protocol;
use crate::item::{Block, Bond, FREE_TEXT, Kind, Text, Thought, ToolKind};
use crate::json::{Json, quoted, range_in};
use crate::schema::{AssistantPart, Content, Image, Part, ToolCall};

/// Where one part stands in a request.
#[derive(Clone, Debug)]
pub(super) struct Slot {
    /// The index of its item.
    pub(super) item: usize,
    pub(super) form: Form,
    /// The value that a clip replaces.
    pub(super) value: Range<usize>,
    /// The array element around that value, which goes if the part is left out.
    pub(super) element: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// A JSON string.
    Text,
    /// JSON that is the part itself, such as arguments given as an object.
    Json,
    /// A JSON string that stands for the arguments `{"input": …}`.
    FreeText,
    /// A part of a result that is neither text nor a file. It is weighed, and clipped, as its JSON.
    Foreign,
    /// A picture or a file.
    Attachment,
    Thought(Bond),
    /// Something that is never changed.
    Sealed,
}

/// One item of a request.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) protocol: Protocol,
    pub(super) index: usize,
    pub(super) json: &'a str,
}

impl Source<'_> {
    pub(super) fn range(self, json: Json<'_>) -> Range<usize> {
        range_in(self.json, json.as_str())
    }

    /// A block of a reply, unless it is an empty text.
    pub(super) fn of_reply(self, block: &Block<'_>) -> Option<(AssistantPart, Slot)> {
        let (form, value) = match &block.kind {
            Kind::Text(text) if text.text.is_empty() => return None,
            Kind::Text(text) => (Form::Text, text.value),
            Kind::Thought(Thought { bond, .. }) => (Form::Thought(*bond), block.json),
            // A provider runs an approved call with the arguments that the request has for it.
            Kind::Call(call) => match call.arguments.filter(|_| !call.needs_client) {
                Some(value) if call.tool == ToolKind::Custom => (Form::FreeText, value),
                Some(value) if value.is_string() => (Form::Text, value),
                Some(value) => (Form::Json, value),
                None => (Form::Sealed, block.json),
            },
            _ => (Form::Sealed, block.json),
        };
        Some((block.to_part(self.protocol, None), self.slot(form, value, block)))
    }

    /// A block of a user's message, or one that is `in_result`.
    pub(super) fn of_input(self, block: &Block<'_>, in_result: bool) -> (Part, Slot) {
        let has_type = || block.json.object().is_some_and(|part| part.has("type"));
        let slot = match &block.kind {
            Kind::Text(text) => self.slot(Form::Text, text.value, block),
            // One that is the whole content cannot give way to a text.
            Kind::Attachment
                if self.json[..self.range(block.json).start].trim_end().ends_with(':') =>
            {
                self.slot(Form::Sealed, block.json, block)
            }
            Kind::Attachment => self.slot(Form::Attachment, block.json, block),
            _ if in_result && has_type() => self.slot(Form::Foreign, block.json, block),
            // A clip is a text part. It would give this one the user's voice, or be invalid in its place.
            _ => self.slot(Form::Sealed, block.json, block),
        };
        (part_of(block), slot)
    }

    fn slot(self, form: Form, value: Json<'_>, block: &Block<'_>) -> Slot {
        Slot { item: self.index, form, value: self.range(value), element: self.range(block.json) }
    }
}

impl Form {
    /// The JSON that gives the arguments of `call` in a slot of this form.
    pub(super) fn arguments(self, call: &ToolCall) -> Option<String> {
        let mut parsed = call.parse_arguments().ok();
        match self {
            Self::Text => Some(quoted(call.arguments())),
            Self::Json => Some(serde_json::Value::from(parsed?).to_string()),
            Self::FreeText => {
                let text = parsed.as_mut().and_then(|arguments| arguments.remove(FREE_TEXT));
                Some(text.map_or_else(|| quoted(call.arguments()), |text| text.to_string()))
            }
            _ => None,
        }
    }
}

/// What the blocks of a message or a result weigh.
pub(super) fn content_of(blocks: &[Block<'_>]) -> Content {
    blocks.iter().map(part_of).collect()
}

fn part_of(block: &Block<'_>) -> Part {
    match &block.kind {
        Kind::Text(Text { text, .. }) => text.as_str().into(),
        // It is weighed by a fixed figure, and so need not be copied. A hash tells it from any other.
        Kind::Attachment => {
            let part = block.json.object().unwrap_or_default();
            let is_mark = |key: &str| matches!(key, "cache_control" | "prompt_cache_breakpoint");
            let values = part.members().filter(|(key, _)| !is_mark(key));
            let hashes = values.map(|(_, value)| XxHash64::oneshot(0, value.as_str().as_bytes()));
            Image::Url(format!("#{:016x}", hashes.fold(0, u64::wrapping_add))).into()
        }
        _ => block.json.compact().into(),
    }
}
