//! Short ways to build a prompt, see its request and read a response.

use std::path::PathBuf;
use std::sync::Arc;

use foldback_provider::llm::{Delta, LlmError, Prompt, PromptItem};
use foldback_provider::schema::{AssistantMessage, Content, ToolCall, ToolResult};
use foldback_provider::{Decoder, Encoder, Protocol};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

pub(crate) fn user(content: impl Into<Content>) -> PromptItem {
    PromptItem::User(Arc::new(content.into()))
}

pub(crate) fn reply(message: impl Into<AssistantMessage>) -> PromptItem {
    PromptItem::Assistant(Arc::new(message.into()))
}

pub(crate) fn result(call: &ToolCall, content: impl Into<Content>) -> PromptItem {
    PromptItem::Result(Arc::new(ToolResult::new(call, content)))
}

/// A reply with a result for each of its calls.
pub(crate) fn step(message: impl Into<AssistantMessage>) -> Vec<PromptItem> {
    let message = message.into();
    let results: Vec<_> = message.calls().map(|call| result(call, "done")).collect();
    [vec![reply(message)], results].concat()
}

pub(crate) fn prompt(items: impl Into<Vec<PromptItem>>) -> Prompt {
    Prompt::new(None, Vec::new(), items.into())
}

pub(crate) fn body(encoder: &Encoder, prompt: &Prompt) -> Value {
    serde_json::from_slice(&encoder.encode(prompt)).unwrap()
}

/// Every value under `key`, at any depth.
pub(crate) fn all<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| all(item, key)).collect(),
        Value::Object(map) => {
            map.get(key).into_iter().chain(map.values().flat_map(|it| all(it, key))).collect()
        }
        _ => Vec::new(),
    }
}

/// A response's outcome, with the text and the reasoning that were streamed on the way.
#[derive(Debug, PartialEq)]
pub(crate) struct Decoded {
    pub(crate) outcome: Result<AssistantMessage, LlmError>,
    pub(crate) text: String,
    pub(crate) reasoning: String,
}

pub(crate) fn feed(mut decoder: Decoder<'_>, bytes: &[u8], size: usize) -> Decoded {
    let (mut text, mut reasoning) = (String::new(), String::new());
    let pushed = bytes.chunks(size).try_for_each(|chunk| {
        decoder.push(chunk, |delta| match delta {
            Delta::Text(more) => text.push_str(more),
            Delta::Reasoning(more) => reasoning.push_str(more),
            other => panic!("a decoder gave {other:?}"),
        })
    });
    Decoded { outcome: pushed.and_then(|()| decoder.finish()), text, reasoning }
}

/// Decodes a response whole and one byte at a time, and checks that both give the same, and that a
/// proxy would not change it.
pub(crate) fn decode_with(
    encoder: &Encoder,
    prompt: &Prompt,
    status: u16,
    bytes: &[u8],
) -> Decoded {
    let [whole, split] =
        [usize::MAX, 1].map(|size| feed(Decoder::new(encoder, prompt).status(status), bytes, size));
    assert_eq!(whole, split);
    if status == 200 {
        crate::relayed::check(encoder, prompt, bytes, &whole.outcome);
    }
    whole
}

pub(crate) fn decode(protocol: Protocol, status: u16, bytes: impl AsRef<[u8]>) -> Decoded {
    decode_with(&Encoder::new(protocol, "m"), &prompt([user("Hi")]), status, bytes.as_ref())
}

/// A stream of unnamed events.
pub(crate) fn stream(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// Each protocol's fixture, whole and streamed: reasoning, a text and two calls.
pub(crate) const FIXTURES: [(Protocol, &str, &str); 3] = [
    (Protocol::OpenAiChat, include_str!("fixtures/chat.json"), include_str!("fixtures/chat.sse")),
    (
        Protocol::OpenAiResponses,
        include_str!("fixtures/responses.json"),
        include_str!("fixtures/responses.sse"),
    ),
    (
        Protocol::Anthropic,
        include_str!("fixtures/anthropic.json"),
        include_str!("fixtures/anthropic.sse"),
    ),
];

/// The files of a folder under `../shared`.
pub(crate) fn shared(folder: &str) -> Vec<PathBuf> {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(folder);
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}
