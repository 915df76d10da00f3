use std::collections::VecDeque;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldback_schema::{
    AssistantMessage, AssistantPart, Content, Opaque, Part, RecordBody, TokenMemo, ToolCall,
    ToolResult, ToolSpec,
};
use serde_json::{Value, json};

use crate::count::TokenCounter;
use crate::fingerprint::Fingerprint;
use crate::prompt::PromptItem;

/// What a provider puts around each text, call and result.
pub(crate) const WRAPPING: usize = 3;
/// Providers scale a picture down until it costs about this much at most.
const IMAGE: usize = 1_600;
/// Providers read each page of a PDF both as a picture and as text.
const PDF_PAGE: usize = IMAGE + 800;
/// What stands around a document's name.
const DOCUMENT_LABEL: usize = 8;
/// What an encoder may add: a flag or a missing type in a tool's definition, or a placeholder in a result.
const ALLOWANCE: usize = 5;
/// Ordinary text has fewer bytes than this in a token.
const MOST_USUAL_BYTES_PER_TOKEN: usize = 6;
/// How many system prompts' sizes are remembered.
const SYSTEM_PROMPTS: usize = 16;

/// Texts with their sizes, the latest first.
type Sizes = VecDeque<(Box<str>, usize)>;

/// The size of what comes before a prompt's messages.
#[derive(Clone, Copy)]
pub(crate) struct Preamble {
    pub(crate) tools: usize,
    pub(crate) system: usize,
}

impl Preamble {
    pub(crate) fn total(self) -> usize {
        self.tools + self.system
    }
}

/// Measures the parts of a request with one counter. Each part is measured once, and at the largest
/// size that any protocol gives it.
#[derive(Clone)]
pub(crate) struct Scale {
    counter: Arc<dyn TokenCounter>,
    id: NonZeroU32,
    /// A system prompt is a bare string, with nowhere to keep its own size.
    system_prompts: Arc<Mutex<Sizes>>,
}

impl Scale {
    pub(crate) fn new(counter: impl TokenCounter + 'static) -> Self {
        let id = Fingerprint::new().bytes(counter.name().as_bytes()).finish();
        let id = NonZeroU32::new(id).unwrap_or(NonZeroU32::MAX);
        Self { counter: Arc::new(counter), id, system_prompts: Arc::default() }
    }

    pub(crate) fn id(&self) -> u32 {
        self.id.get()
    }

    pub(crate) fn text(&self, text: &str) -> usize {
        self.counter.count(text)
    }

    /// The start of `text` that fits in `tokens`, or nearly all of it. The rest is not read.
    pub(crate) fn head<'t>(&self, text: &'t str, tokens: usize) -> &'t str {
        self.fitting(tokens, |bytes| &text[..text.floor_char_boundary(bytes)])
    }

    /// The end of `text` that fits in `tokens`, or nearly all of it. The rest is not read.
    pub(crate) fn tail<'t>(&self, text: &'t str, tokens: usize) -> &'t str {
        self.fitting(tokens, |bytes| {
            &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
        })
    }

    /// Guesses a length, and corrects it by the density that it finds.
    fn fitting<'t>(&self, tokens: usize, piece_of: impl Fn(usize) -> &'t str) -> &'t str {
        let mut piece = piece_of(tokens.saturating_mul(MOST_USUAL_BYTES_PER_TOKEN));
        loop {
            let size = self.text(piece);
            if size <= tokens || piece.is_empty() {
                return piece;
            }
            let bytes = piece.len() as u64 * tokens as u64 / size as u64;
            // A little less, so that the next guess usually fits.
            piece = piece_of((bytes - bytes / 32) as usize);
        }
    }

    /// The size of these tools' definitions, without the list around them.
    pub(crate) fn tools<'t>(&self, tools: impl IntoIterator<Item = &'t Arc<ToolSpec>>) -> usize {
        tools.into_iter().map(|tool| self.tool(tool)).sum()
    }

    pub(crate) fn preamble(&self, system: Option<&str>, tools: usize) -> Preamble {
        // The list has its own wrapping, and two brackets.
        let list = if tools == 0 { 0 } else { WRAPPING + 2 };
        Preamble { tools: list + tools, system: system.map_or(0, |system| self.system(system)) }
    }

    pub(crate) fn item(&self, item: &PromptItem) -> usize {
        match item {
            PromptItem::Assistant(message) => self.reply(message),
            PromptItem::Result(result) => self.result(result),
            _ => item.as_user_content().map_or(0, |content| self.content(content)),
        }
    }

    pub(crate) fn record(&self, body: &RecordBody) -> usize {
        match body {
            RecordBody::Assistant(message) => self.reply(message),
            RecordBody::Result(result) => self.result(result),
            RecordBody::Note(note) => self.content(note.content()),
            _ => 0,
        }
    }

    pub(crate) fn content(&self, content: &Content) -> usize {
        let part = |part: &Part| match part {
            Part::Text(text) => WRAPPING + self.text(text),
            Part::Document(document) => {
                let text =
                    self.text(document.name()) + document.as_text().map_or(0, |it| self.text(it));
                WRAPPING + DOCUMENT_LABEL + text + attachment(part).unwrap_or(0)
            }
            _ => IMAGE,
        };
        content.memo().get_or_measure(self.id, || content.parts().iter().map(part).sum())
    }

    /// The size of `text`, which `memo` remembers.
    pub(crate) fn remembered(&self, text: &str, memo: &TokenMemo) -> usize {
        memo.get_or_measure(self.id, || self.text(text))
    }

    fn result(&self, result: &ToolResult) -> usize {
        let content = result.content();
        let blank = content.texts().all(|text| text.trim_start().is_empty());
        self.content(content).max(WRAPPING) + if blank || result.is_error() { ALLOWANCE } else { 0 }
    }

    pub(crate) fn reply(&self, reply: &AssistantMessage) -> usize {
        reply.memo().get_or_measure(self.id, || self.measure_reply(reply, true))
    }

    /// The size of a reply that is sent to a model which does not take its reasoning.
    pub(crate) fn without_reasoning(&self, reply: &AssistantMessage) -> usize {
        if reasoning_origins(reply).next().is_none() {
            return self.reply(reply);
        }
        let other_id = NonZeroU32::new(!self.id.get()).unwrap_or(NonZeroU32::MIN);
        reply.memo().get_or_measure(other_id, || self.measure_reply(reply, false))
    }

    fn measure_reply(&self, reply: &AssistantMessage, with_reasoning: bool) -> usize {
        let part = |part: &AssistantPart| match part {
            AssistantPart::Text(text) => WRAPPING + self.text(text),
            AssistantPart::Call(call) if with_reasoning => self.call(call) + sealed(call.opaque()),
            AssistantPart::Call(call) => self.call(call),
            AssistantPart::ProviderItem(item) if with_reasoning => WRAPPING + sealed(Some(item)),
            AssistantPart::Reasoning(reasoning) if with_reasoning => {
                WRAPPING + self.text(reasoning.text()).max(sealed(Some(reasoning.opaque())))
            }
            _ => 0,
        };
        reply.parts().iter().map(part).sum::<usize>() + sealed(reply.opaque())
    }

    /// One protocol sends arguments as the model wrote them, and another parses them first.
    pub(crate) fn call(&self, call: &ToolCall) -> usize {
        let written = call.arguments();
        let parsed = match call.parse_arguments() {
            Ok(arguments) => {
                let mut arguments = Value::Object(arguments);
                arguments.sort_all_objects();
                arguments.to_string()
            }
            Err(_) => "{}".into(),
        };
        let as_written = if parsed == written { 0 } else { self.text(written) };
        WRAPPING + self.text(call.name()) + self.text(&parsed).max(as_written)
    }

    pub(crate) fn tool(&self, tool: &ToolSpec) -> usize {
        tool.memo().get_or_measure(self.id, || {
            let (name, description) = (json!(tool.name()), json!(tool.description()));
            let parameters = tool.parameters();
            let function = format!(
                r#"{{"name":{name},"description":{description},"parameters":{parameters}}}"#
            );
            let complete = parameters["type"] == "object" && parameters["properties"].is_object();
            // An encoder completes a schema that lacks its type or its properties.
            let added = if complete { ALLOWANCE } else { 4 * ALLOWANCE };
            added + self.text(&format!(r#"{{"type":"function","function":{function}}}"#))
        })
    }

    fn system(&self, system: &str) -> usize {
        let known = self.known().iter().find(|(text, _)| **text == *system).map(|&(_, size)| size);
        known.unwrap_or_else(|| {
            let size = WRAPPING + self.text(system);
            let mut known = self.known();
            known.truncate(SYSTEM_PROMPTS - 1);
            known.push_front((system.into(), size));
            size
        })
    }

    fn known(&self) -> MutexGuard<'_, Sizes> {
        self.system_prompts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Where a reply's reasoning came from. Some providers seal it in the reply's calls.
pub(crate) fn reasoning_origins(reply: &AssistantMessage) -> impl Iterator<Item = &str> {
    reply.parts().iter().filter_map(|part| match part {
        AssistantPart::Reasoning(reasoning) => Some(reasoning.opaque().origin()),
        AssistantPart::ProviderItem(item) => Some(item.origin()),
        AssistantPart::Call(call) => Some(call.opaque()?.origin()),
        _ => None,
    })
}

/// The tokens of `part` if it is a picture or a PDF, which can only be shown whole or left out.
pub(crate) fn attachment(part: &Part) -> Option<usize> {
    match part {
        Part::Text(_) => None,
        Part::Document(document) => Some(PDF_PAGE.saturating_mul(document.pages()? as usize)),
        _ => Some(IMAGE),
    }
}

/// The tokens of the reasoning that encrypted data may stand for, at about five bytes of Base64 each.
fn sealed(opaque: Option<&Opaque>) -> usize {
    let data = opaque.map(Opaque::data).filter(|data| !data.is_null());
    data.map_or(0, |data| data.to_string().len() / 5)
}

impl fmt::Debug for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.counter.name())
    }
}
