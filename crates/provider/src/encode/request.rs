//! A prompt, mended to suit one server and grouped by who speaks, but not yet in any protocol.

use std::borrow::Cow;

use foldback_llm::{Prompt, PromptItem};
use serde_json::Value;

use super::marks::{Caching, Mark};
use super::{Call, Dialect, Encoder, Omitted, Piece, Tool, is_blank};
use crate::schema::{AssistantMessage, AssistantPart, Content, FinishReason, Opaque, ToolCall};

/// What the user's side says where a server demands that it say something.
const FILLER: &str = "(continue)";

const NO_IMAGE: &str = "[image left out: the model's server refused it]";

pub(crate) struct Request<'a> {
    pub(super) encoder: &'a Encoder,
    pub(crate) prompt: &'a Prompt,
    pub(crate) dialect: &'a Dialect,
    /// The cache mark of this model, if it takes any.
    pub(crate) mark: Option<Mark>,
    /// The system prompt, unless it is blank. It always carries the mark.
    pub(crate) system: Option<Said<'a>>,
    pub(crate) tools: Vec<Tool<'a>>,
    pub(crate) messages: Vec<Message<'a>>,
}

pub(crate) enum Message<'a> {
    Reply(Reply<'a>),
    Input(Input<'a>),
}

/// A reply that has text or calls. One with neither is not sent, since providers refuse it.
pub(crate) struct Reply<'a> {
    pub(crate) message: &'a AssistantMessage,
    dialect: &'a Dialect,
    with_reasoning: bool,
}

/// Results, and then everything else that came from the user's side before the next reply.
#[derive(Default)]
pub(crate) struct Input<'a> {
    pub(crate) results: Vec<Output<'a>>,
    pub(crate) said: Vec<Said<'a>>,
}

/// A tool's result.
pub(crate) struct Output<'a> {
    pub(crate) call_id: Cow<'a, str>,
    pub(crate) tool: &'a str,
    pub(crate) is_error: bool,
    pub(crate) content: Said<'a>,
}

/// The content of one item of the prompt, and the cache mark that belongs at its end.
pub(crate) struct Said<'a> {
    pub(crate) pieces: Vec<Piece<'a>>,
    pub(crate) mark: Option<Mark>,
}

impl<'a> Said<'a> {
    pub(crate) fn text(text: impl Into<Cow<'a, str>>, mark: Option<Mark>) -> Self {
        Self { pieces: vec![Piece::text(text)], mark }
    }

    pub(crate) fn run(&self) -> (&[Piece<'a>], Option<Mark>) {
        (&self.pieces, self.mark)
    }
}

impl<'a> Request<'a> {
    pub(crate) fn new(encoder: &'a Encoder, prompt: &'a Prompt) -> Self {
        let dialect = &encoder.dialect;
        let mark = dialect.caching.mark(encoder.cache_lifetime);
        let system = prompt.system().filter(|text| !is_blank(text));
        let mut request = Self {
            encoder,
            prompt,
            dialect,
            mark,
            system: system.map(|text| Said::text(text, mark)),
            tools: Tool::all(prompt, dialect),
            messages: Vec::with_capacity(prompt.items().len()),
        };
        request.group_items();
        request
    }

    /// The schema that the server is asked to hold the answer to. Servers take only an object.
    pub(crate) fn answer_schema(&self) -> Option<&'a Value> {
        let schema = self.prompt.settings().output_schema()?;
        (schema["type"] == "object" && !self.dialect.refused_answer_schemas.contains(schema))
            .then_some(schema)
    }

    fn group_items(&mut self) {
        let (items, dialect, mark) = (self.prompt.items(), self.dialect, self.mark);
        let (marked, omitted) =
            (dialect.caching.places(self.prompt), Omitted::of(self.prompt, dialect));
        let question = items.iter().rposition(|item| matches!(item, PromptItem::User(_)));
        let mut input = Input::default();
        // The latest reply's calls that no result has answered yet.
        let mut open_calls = None;
        for (index, item) in items.iter().enumerate() {
            let said = |content, with_images| Said {
                pieces: pieces(content, with_images, dialect),
                mark: mark.filter(|_| marked.contains(&index)),
            };
            let with_images = index >= omitted.images_before;
            let with_reasoning = index >= omitted.reasoning_before;
            match item {
                PromptItem::Assistant(message)
                    if says_something(message, dialect, with_reasoning) =>
                {
                    self.push_input(std::mem::take(&mut input));
                    self.messages.push(Message::Reply(Reply { message, dialect, with_reasoning }));
                    open_calls = Some(message.calls().map(move |call| (&**message, call)));
                }
                PromptItem::Result(result) => {
                    let id = result.call_id();
                    let call = open_calls.iter_mut().flatten().find(|(_, call)| call.id() == id);
                    input.results.push(Output {
                        call_id: match call {
                            Some((reply, call)) => dialect.call_id(reply, call),
                            None => dialect.fit_id(id),
                        },
                        tool: result.name(),
                        is_error: result.is_error(),
                        content: said(result.content(), with_images),
                    });
                }
                _ => {
                    let Some(content) = item.as_user_content() else { continue };
                    // OpenAI finds a cached message only if it still ends where it did.
                    if dialect.caching == Caching::OpenAi
                        && !dialect.alternates
                        && !input.said.is_empty()
                    {
                        self.push_input(std::mem::take(&mut input));
                    }
                    // An answer that ignored an image of the current question would mislead.
                    let is_current = question.is_none_or(|question| index >= question);
                    input.said.push(said(content, with_images || is_current));
                }
            }
        }
        self.push_input(input);
    }

    /// Adds `input`, or the filler if it is empty and the server wants roles to alternate. A reply
    /// that this server paused needs neither, since the model carries on from its end.
    fn push_input(&mut self, mut input: Input<'a>) {
        if input.results.is_empty() && input.said.is_empty() {
            let follows_pause = matches!(self.messages.last(), Some(Message::Reply(last)) if last.was_paused_here());
            if !self.dialect.alternates || follows_pause {
                return;
            }
            input.said.push(Said::text(FILLER, None));
        }
        self.messages.push(Message::Input(input));
    }
}

impl<'a> Reply<'a> {
    /// Its parts, without any reasoning at the end. Servers refuse reasoning that leads to nothing.
    pub(crate) fn parts(&self) -> &'a [AssistantPart] {
        let parts = self.message.parts();
        let can_end = |part: &AssistantPart| match part {
            AssistantPart::Text(text) => !is_blank(text),
            AssistantPart::Reasoning(_) => false,
            // At the end of an answer, this is a call that was cut off from its result.
            AssistantPart::ProviderItem(_) => is_paused(self.message) || !self.message.is_answer(),
            _ => true,
        };
        &parts[..parts.iter().rposition(can_end).map_or(0, |last| last + 1)]
    }

    /// Whether it was paused, and nothing in it came from another server. Only the server that paused a
    /// reply can carry it on.
    fn was_paused_here(&self) -> bool {
        let is_foreign = |part: &AssistantPart| match part {
            AssistantPart::Reasoning(thought) => thought.opaque().origin() != self.dialect.origin,
            AssistantPart::ProviderItem(item) => item.origin() != self.dialect.origin,
            _ => false,
        };
        is_paused(self.message) && !self.message.parts().iter().any(is_foreign)
    }

    /// The data of `opaque`, if this server issued it and has not refused it.
    pub(crate) fn own(&self, opaque: Option<&'a Opaque>) -> Option<&'a Value> {
        let is_own =
            |opaque: &&Opaque| self.with_reasoning && opaque.origin() == self.dialect.origin;
        opaque.filter(is_own).map(Opaque::data)
    }

    pub(crate) fn call(&self, call: &'a ToolCall) -> Call<'a> {
        self.dialect.call(self.message, call)
    }
}

/// A paused reply may have only the provider's own items so far.
fn says_something(reply: &AssistantMessage, dialect: &Dialect, with_reasoning: bool) -> bool {
    let is_own_item = |part: &AssistantPart| matches!(part, AssistantPart::ProviderItem(item) if item.origin() == dialect.origin);
    !reply.is_answer()
        || !reply.texts().all(is_blank)
        || (is_paused(reply) && with_reasoning && reply.parts().iter().any(is_own_item))
}

fn is_paused(reply: &AssistantMessage) -> bool {
    reply.finish_reason() == Some(FinishReason::Paused)
}

/// Without `with_images`, a note stands for each image and each PDF.
fn pieces<'a>(content: &'a Content, with_images: bool, dialect: &Dialect) -> Vec<Piece<'a>> {
    let fitted = |piece| match piece {
        Piece::Image(_) if !with_images => Piece::text(NO_IMAGE),
        Piece::Document(document) => match (document.name(), document.as_text()) {
            (name, None) if !with_images => {
                Piece::text(format!("[{name} left out: the model's server refused it]"))
            }
            (name, Some(text)) if !dialect.text_documents || is_blank(text) => {
                Piece::text(format!("[File: {name}]\n{text}"))
            }
            _ => piece,
        },
        _ => piece,
    };
    Piece::all(content).into_iter().map(fitted).collect()
}
