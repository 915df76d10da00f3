use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use crate::encode::{self, Piece, TextOr, joined};
use crate::protocol::openai;
use crate::schema::{AssistantMessage, AssistantPart, Reasoning};

/// Stands for the field of reasoning that came as a part of the content, as Mistral's does.
pub(super) const IN_CONTENT: &str = "content";

#[derive(Serialize)]
pub(super) struct Body<'a> {
    pub(super) messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub(super) enum Message<'a> {
    System { content: Content<'a> },
    User { content: Content<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: Content<'a> },
}

pub(super) type Content<'a> = TextOr<'a, Part<'a>>;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Part<'a> {
    Text {
        text: Cow<'a, str>,
    },
    ImageUrl {
        image_url: ImageUrl<'a>,
    },
    File {
        file: File<'a>,
    },
    /// Mistral's form of reasoning.
    Thinking {
        thinking: Vec<Part<'a>>,
    },
}

impl<'a> From<&'a Piece<'a>> for Part<'a> {
    fn from(piece: &'a Piece<'a>) -> Self {
        match piece {
            Piece::Text(text) => Self::Text { text: Cow::Borrowed(text) },
            Piece::Image(image) => {
                Self::ImageUrl { image_url: ImageUrl { url: openai::image_url(image) } }
            }
            Piece::Document(document) => Self::File {
                file: File { filename: document.name(), file_data: openai::file_data(document) },
            },
        }
    }
}

#[derive(Serialize)]
pub(super) struct ImageUrl<'a> {
    url: Cow<'a, str>,
}

#[derive(Serialize)]
pub(super) struct File<'a> {
    filename: &'a str,
    file_data: String,
}

#[derive(Default, Serialize)]
pub(super) struct Assistant<'a> {
    pub(super) content: Option<Content<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reasoning_content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reasoning: Option<Cow<'a, str>>,
    /// OpenRouter's signed form of the reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reasoning_details: Option<&'a Value>,
    /// Gemini's signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) extra_content: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
pub(super) struct Call<'a> {
    id: Cow<'a, str>,
    r#type: &'static str,
    function: Called<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Called<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

impl<'a> Call<'a> {
    /// `opaque` is the data that came with the call, if it is to go back.
    pub(super) fn new(call: encode::Call<'a>, opaque: Option<&'a Value>) -> Self {
        Self {
            id: call.id,
            r#type: "function",
            function: Called { name: call.name, arguments: call.arguments },
            extra_content: opaque.and_then(|data| data.get("extra_content")).map(Cow::Borrowed),
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
pub(super) enum Tool<'a> {
    Function {
        name: &'a str,
        #[serde(skip_serializing_if = "str::is_empty")]
        description: &'a str,
        parameters: &'a Value,
    },
}

impl<'a> From<&'a encode::Tool<'a>> for Tool<'a> {
    fn from(tool: &'a encode::Tool<'a>) -> Self {
        Self::Function { name: &tool.name, description: tool.description, parameters: &tool.schema }
    }
}

pub(super) fn thoughts(message: &AssistantMessage) -> impl Iterator<Item = &Reasoning> {
    message.parts().iter().filter_map(|part| match part {
        AssistantPart::Reasoning(reasoning) => Some(reasoning),
        _ => None,
    })
}

/// All the readable reasoning of `message`, since this protocol has one field for it.
pub(super) fn thought_text(message: &AssistantMessage) -> Cow<'_, str> {
    joined(thoughts(message).map(Reasoning::text).filter(|text| !text.is_empty()))
}
