//! The order of these fields is part of a stored hash: see `binding`.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::encode::{self, Marked, Piece, TextOr};
use crate::item::content::data_url;
use crate::schema::{Image, Reasoning};

/// Stands for content that is blank, which the server refuses.
pub(super) const EMPTY: &str = "(empty)";

#[derive(Default, Serialize)]
pub(super) struct Body<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) tools: Vec<Marked<Tool<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) system: Option<Content<'a>>,
    pub(super) messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
pub(super) struct Message<'a> {
    pub(super) role: &'static str,
    pub(super) content: Vec<Marked<Block<'a>>>,
}

pub(super) type Content<'a> = TextOr<'a, Block<'a>>;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        citations: Option<&'a Value>,
    },
    Document {
        title: &'a str,
        source: Source<'a>,
    },
    Image {
        source: Source<'a>,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    RedactedThinking {
        data: &'a str,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: Arguments<'a>,
    },
    ToolResult {
        tool_use_id: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
        content: Content<'a>,
    },
    /// A block that goes back exactly as it came.
    #[serde(untagged)]
    Kept(&'a Value),
}

impl<'a> Block<'a> {
    pub(super) fn text(text: &'a str) -> Self {
        Self::Text { text, citations: None }
    }

    /// A thinking block, from its text and the `seal` that came with it.
    pub(super) fn thinking(reasoning: &'a Reasoning, seal: &'a Value) -> Self {
        match seal["data"].as_str() {
            Some(data) => Self::RedactedThinking { data },
            None => Self::Thinking {
                thinking: reasoning.text(),
                signature: seal["signature"].as_str().unwrap_or_default(),
            },
        }
    }
}

impl<'a> From<&'a Piece<'a>> for Block<'a> {
    fn from(piece: &'a Piece<'a>) -> Self {
        match piece {
            Piece::Text(text) => Self::text(text),
            // The server fetches addresses only, where the other protocols take a `data:` URL too.
            Piece::Image(Image::Url(url)) => Self::Image {
                source: match data_url(url) {
                    Some((media_type, data)) => Source::Base64 { media_type, data },
                    None => Source::Url { url },
                },
            },
            Piece::Image(Image::Base64 { media_type, data }) => {
                Self::Image { source: Source::Base64 { media_type, data } }
            }
            Piece::Image(_) => Self::text(EMPTY),
            Piece::Document(document) => Self::Document {
                title: document.name(),
                source: match document.as_text() {
                    Some(data) => Source::Text { media_type: "text/plain", data },
                    None => Source::Base64 {
                        media_type: "application/pdf",
                        data: document.as_pdf_base64().unwrap_or_default(),
                    },
                },
            },
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Text { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
}

/// A call's arguments, which this protocol holds as JSON and not in a string.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Arguments<'a> {
    /// The model's own text, so that keys keep their order and numbers their digits.
    Object(Cow<'a, RawValue>),
    /// Text that is no JSON object. Only a transcript has this.
    Invalid(&'a str),
}

impl<'a> Arguments<'a> {
    /// `json` on one line. In valid JSON, a line break can only stand between tokens.
    pub(super) fn object(json: &'a str) -> Self {
        let raw = match memchr::memchr2(b'\n', b'\r', json.as_bytes()) {
            Some(_) => RawValue::from_string(json.replace(['\n', '\r'], "")).map(Cow::Owned),
            None => serde_json::from_str(json).map(Cow::Borrowed),
        };
        raw.map_or(Self::Invalid(json), Self::Object)
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Tool<'a> {
    Custom {
        name: &'a str,
        #[serde(skip_serializing_if = "str::is_empty")]
        description: &'a str,
        input_schema: &'a Value,
    },
    /// One that the provider runs itself.
    Provider(&'a Value),
}

impl<'a> From<&'a encode::Tool<'a>> for Tool<'a> {
    fn from(tool: &'a encode::Tool<'a>) -> Self {
        Self::Custom { name: &tool.name, description: tool.description, input_schema: &tool.schema }
    }
}
