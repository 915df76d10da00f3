//! OpenAI's Chat Completions, as the many servers that speak it do.

mod body;
mod calls;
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

const FACTS: Facts = openai::facts("openai-chat", "/chat/completions");

pub(super) struct Chat;

impl Wire for Chat {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        openai::headers(key)
    }

    fn assembler(&self, tools: Arc<Offered>) -> Box<dyn Assembler> {
        Box::new(stream::Chunks::new(tools))
    }
}
