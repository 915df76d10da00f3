//! The pieces that every protocol's body is made of, and the fields around its prompt.

use std::borrow::Cow;

use foldback_llm::PromptItem;
use serde::Serialize;
use serde_json::{Map, Value};

use super::marks::Mark;
use super::{Request, content_of, text_len};
use crate::Protocol;
use crate::schema::{Content, Document, Image, Opaque, Part};

/// A part of a user's message or of a result, as it is sent.
#[derive(Clone)]
pub(crate) enum Piece<'a> {
    Text(Cow<'a, str>),
    Image(&'a Image),
    Document(&'a Document),
}

impl<'a> Piece<'a> {
    pub(crate) fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    /// The parts of `content`, unchanged.
    pub(crate) fn all(content: &'a Content) -> Vec<Self> {
        let piece = |part: &'a Part| match part {
            Part::Text(text) => Some(Self::text(text)),
            Part::Image(image) => Some(Self::Image(image)),
            Part::Document(document) => Some(Self::Document(document)),
            _ => None,
        };
        content.parts().iter().filter_map(piece).collect()
    }

    /// The content of each item, unchanged. That of a reply is empty.
    pub(crate) fn of_each(items: &'a [PromptItem]) -> Vec<Vec<Self>> {
        items.iter().map(|item| content_of(item).map(Self::all).unwrap_or_default()).collect()
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// A part or a block, with the cache mark that it may carry.
#[derive(Serialize)]
pub(crate) struct Marked<T> {
    #[serde(flatten)]
    pub(crate) part: T,
    #[serde(flatten)]
    pub(crate) mark: Option<Mark>,
}

impl<T> From<T> for Marked<T> {
    fn from(part: T) -> Self {
        Self { part, mark: None }
    }
}

impl<T> Marked<T> {
    /// Appends `parts` to `list`, with `mark` on the last of them.
    pub(crate) fn extend(list: &mut Vec<Self>, parts: impl Iterator<Item = T>, mark: Option<Mark>) {
        let start = list.len();
        list.extend(parts.map(Self::from));
        if let Some(last) = list[start..].last_mut() {
            last.mark = mark;
        }
    }
}

/// Content, which every protocol takes as a string or as an array of parts.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum TextOr<'a, T> {
    Text(Cow<'a, str>),
    Parts(Vec<Marked<T>>),
}

impl<'a, T: From<&'a Piece<'a>>> TextOr<'a, T> {
    /// A string for a lone text, and otherwise an array. Each run of pieces ends on its cache mark.
    pub(crate) fn of(runs: impl Iterator<Item = (&'a [Piece<'a>], Option<Mark>)> + Clone) -> Self {
        let mut pieces = runs.clone().flat_map(|(run, mark)| run.iter().map(move |it| (it, mark)));
        match (pieces.next(), pieces.next()) {
            (None, _) => Self::Text("".into()),
            (Some((Piece::Text(text), None)), None) => Self::Text(Cow::Borrowed(text)),
            _ => {
                let mut parts = Vec::new();
                for (run, mark) in runs {
                    Marked::extend(&mut parts, run.iter().map(T::from), mark);
                }
                Self::Parts(parts)
            }
        }
    }

    pub(crate) fn unmarked(pieces: &'a [Piece<'a>]) -> Self {
        Self::of([(pieces, None)].into_iter())
    }
}

/// The fields whose members are independent settings.
const SHARED: &[&str] = &["reasoning", "text", "output_config"];

/// Fields of a body other than its prompt.
#[derive(Default)]
pub(crate) struct Options(Map<String, Value>);

impl Options {
    /// Sets the field `name`, unless `value` is `None`.
    pub(crate) fn set(&mut self, name: &str, value: impl Into<Value>) -> &mut Self {
        match value.into() {
            Value::Null => {}
            value => self.merge(name.to_owned(), value),
        }
        self
    }

    /// Sets a field. In one that holds several settings, the other settings stay.
    fn merge(&mut self, name: String, value: Value) {
        match (self.0.get_mut(&name), value) {
            (Some(Value::Object(own)), Value::Object(more)) if SHARED.contains(&name.as_str()) => {
                own.extend(more);
            }
            (_, value) => _ = self.0.insert(name, value),
        }
    }
}

impl Request<'_> {
    /// The whole body. The encoder's fields override the protocol's `defaults`, and this call's
    /// `settings` override both.
    pub(crate) fn body(
        &self,
        prompt: &impl Serialize,
        mut defaults: Options,
        settings: Options,
    ) -> Vec<u8> {
        #[derive(Serialize)]
        struct Body<'a, P> {
            model: &'a str,
            #[serde(flatten)]
            prompt: &'a P,
            stream: bool,
            #[serde(flatten)]
            options: Map<String, Value>,
        }

        defaults.0.retain(|name, _| !self.dialect.refused_defaults.contains(&name.as_str()));
        let mut options = defaults;
        options.0.extend(self.encoder.fields.clone());
        options.0.retain(|_, value| !value.is_null());
        settings.0.into_iter().for_each(|(name, value)| options.merge(name, value));

        let (model, stream) = (self.encoder.model(), self.encoder.stream);
        // Enough for most bodies, with their escapes and their framing, to be written in one go.
        let framing = self.prompt.items().len() * 128 + (self.tools.len() + 1) * 512;
        let mut out = Vec::with_capacity(text_len(self.prompt) / 8 * 9 + framing);
        // A `Vec` takes every write.
        let _ =
            serde_json::to_writer(&mut out, &Body { model, prompt, stream, options: options.0 });
        out
    }

    /// The definitions of the tools that the provider runs itself.
    pub(crate) fn provider_tools(&self) -> &[Value] {
        &self.encoder.provider_tools
    }

    pub(crate) fn streams(&self) -> bool {
        self.encoder.stream
    }

    /// Whether the user gave the encoder a field of this name.
    pub(crate) fn has_field(&self, name: &str) -> bool {
        self.encoder.fields.get(name).is_some_and(|value| !value.is_null())
    }
}

/// This cannot fail, since our types have only string keys.
pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// The data of `opaque`, if any server of `protocol` issued it.
pub(crate) fn written_in(protocol: Protocol, opaque: Option<&Opaque>) -> Option<&Value> {
    let is_of_it = |opaque: &&Opaque| opaque.origin().split(' ').next() == Some(protocol.as_str());
    opaque.filter(is_of_it).map(Opaque::data)
}

/// The texts with line breaks between them. One alone is not copied.
pub(crate) fn joined<'a>(texts: impl Iterator<Item = &'a str>) -> Cow<'a, str> {
    let join = |all: Cow<'a, str>, next: Cow<'a, str>| Cow::Owned(all.into_owned() + "\n" + &next);
    texts.map(Cow::Borrowed).reduce(join).unwrap_or_default()
}

/// Providers refuse a text part that is blank.
pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}
