//! Anthropic's Messages.

mod binding;
mod body;
mod cited;
mod read;
mod relay;
mod request;
mod rules;
mod stream;
mod write;

use std::sync::Arc;

use super::{Facts, Wire};
use crate::decode::Assembler;
use crate::relay::Offered;

const FACTS: Facts = Facts {
    name: "anthropic",
    maker: "anthropic",
    base_url: "https://api.anthropic.com/v1",
    path: "/messages",
    key_variable: "ANTHROPIC_API_KEY",
    base_url_variable: "ANTHROPIC_BASE_URL",
    implied_version: "/v1",
    has_provider_tools: true,
    history_key: "messages",
    system_key: Some("system"),
    continuation_key: None,
    reply_spans_items: false,
    joins_replies: true,
    results_share_an_item: true,
    marks_parts: true,
};

pub(super) struct Messages;

impl Wire for Messages {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| ("x-api-key", key.to_owned()));
        [("anthropic-version", "2023-06-01".to_owned())].into_iter().chain(key).collect()
    }

    fn assembler(&self, _: Arc<Offered>) -> Box<dyn Assembler> {
        Box::<stream::Blocks>::default()
    }
}
