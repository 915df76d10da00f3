//! What OpenAI's two protocols have in common.

use std::borrow::Cow;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use foldback_llm::ReasoningEffort;
use serde_json::{Value, json};

use super::Facts;
use crate::encode::{Request, schema};
use crate::json::Object;
use crate::schema::{Document, Image};

pub(super) const fn facts(name: &'static str, path: &'static str) -> Facts {
    Facts {
        name,
        maker: "openai",
        base_url: "https://api.openai.com/v1",
        path,
        key_variable: "OPENAI_API_KEY",
        base_url_variable: "OPENAI_BASE_URL",
        implied_version: "",
        has_provider_tools: false,
        history_key: "messages",
        system_key: None,
        continuation_key: None,
        reply_spans_items: false,
        joins_replies: false,
        results_share_an_item: false,
        marks_parts: true,
    }
}

/// Whether `host` is OpenAI's own, or one of its regional ones.
pub(crate) fn is_own_host(host: &str) -> bool {
    host == "api.openai.com" || host.ends_with(".api.openai.com")
}

pub(super) fn headers(key: Option<&str>) -> Vec<(&'static str, String)> {
    key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
}

/// Whether a request's `tool_choice` names no tool, and forbids none.
pub(super) fn lets_the_model_choose(members: &Object<'_>) -> bool {
    !members.has("tool_choice")
        || ["auto", "required", "any"].iter().any(|mode| members.is("tool_choice", mode))
}

/// An image's address, or a `data:` URL that holds it.
pub(super) fn image_url(image: &Image) -> Cow<'_, str> {
    match image {
        Image::Url(url) => url.into(),
        Image::Base64 { media_type, data } => format!("data:{media_type};base64,{data}").into(),
        _ => "".into(),
    }
}

/// A `data:` URL that holds a document.
pub(super) fn file_data(document: &Document) -> String {
    match document.as_text() {
        Some(text) => format!("data:text/plain;base64,{}", BASE64_STANDARD.encode(text)),
        None => {
            format!("data:application/pdf;base64,{}", document.as_pdf_base64().unwrap_or_default())
        }
    }
}

pub(super) fn effort(effort: ReasoningEffort) -> &'static str {
    match effort {
        ReasoningEffort::None => "none",
        ReasoningEffort::Low => "low",
        ReasoningEffort::High => "high",
        ReasoningEffort::Max => "max",
        _ => "medium",
    }
}

/// The members that describe a typed answer. Strict mode takes only a schema whose objects are
/// closed and require all their properties, so any other schema goes as guidance.
pub(super) fn answer_format(request: &Request<'_>) -> Option<Value> {
    let wanted = request.answer_schema()?;
    Some(match schema::closed(wanted).filter(schema::requires_every_property) {
        Some(strict) => json!({"name": "answer", "schema": strict, "strict": true}),
        None => json!({"name": "answer", "schema": wanted, "strict": false}),
    })
}
