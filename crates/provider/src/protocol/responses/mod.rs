//! OpenAI's Responses, used without state: each request carries every item.

mod body;
mod read;
mod relay;
mod request;
mod rules;
mod stream;
mod write;

use std::sync::Arc;

use super::{Facts, Wire, openai};
use crate::decode::Assembler;
use crate::relay::Offered;

const FACTS: Facts = Facts {
    has_provider_tools: true,
    history_key: "input",
    system_key: Some("instructions"),
    continuation_key: Some("previous_response_id"),
    reply_spans_items: true,
    joins_replies: true,
    marks_parts: false,
    ..openai::facts("openai-responses", "/responses")
};

pub(super) struct Responses;

impl Wire for Responses {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        openai::headers(key)
    }

    fn assembler(&self, _: Arc<Offered>) -> Box<dyn Assembler> {
        Box::<stream::Items>::default()
    }
}
