//! Any item of a prompt as labelled texts, which the terminal and the page both display.

use std::borrow::Cow;

use foldback::llm::PromptItem;
use foldback::schema::{AssistantMessage, AssistantPart, Content, Document, Image, Part};

use crate::terminal::counted;

/// A label, which is empty for plain text, and a text.
pub(crate) type Labelled<'a> = (&'a str, Cow<'a, str>);

/// One word for what `item` is.
pub(crate) fn kind_of(item: &PromptItem) -> &'static str {
    match item {
        PromptItem::User(_) => "user",
        PromptItem::Assistant(_) => "reply",
        PromptItem::Result(_) => "result",
        PromptItem::Header(_) => "header",
        PromptItem::Marker(_) => "marker",
        _ => "note",
    }
}

pub(crate) fn parts_of(item: &PromptItem) -> Vec<Labelled<'_>> {
    match item {
        PromptItem::Assistant(reply) => parts_of_reply(reply),
        PromptItem::Result(result) => of_content(result.content()),
        _ => item.as_user_content().map(of_content).unwrap_or_default(),
    }
}

pub(crate) fn parts_of_reply(reply: &AssistantMessage) -> Vec<Labelled<'_>> {
    reply.parts().iter().filter_map(of_reply).collect()
}

fn of_reply(part: &AssistantPart) -> Option<Labelled<'_>> {
    match part {
        AssistantPart::Text(text) => Some(("", text.into())),
        AssistantPart::Reasoning(reasoning) => Some(("(reasoning)", reasoning.text().into())),
        AssistantPart::ProviderItem(item) => {
            Some(("(provider's tool)", item.data().to_string().into()))
        }
        AssistantPart::Call(call) => Some((call.name(), call.arguments().into())),
        _ => None,
    }
}

fn of_content(content: &Content) -> Vec<Labelled<'_>> {
    let parts = content.parts().iter().filter_map(|part| match part {
        Part::Text(text) => Some(("", text.into())),
        Part::Image(image) => Some(("(image)", describe(image))),
        Part::Document(document) => Some(("(file)", describe_file(document).into())),
        _ => None,
    });
    parts.collect()
}

fn describe_file(document: &Document) -> String {
    let (name, pages) = (document.name(), document.pages().unwrap_or(0) as usize);
    match document.as_text() {
        Some(text) => format!("{name}\n{text}"),
        None => format!("{name}, {}", counted(pages, "page")),
    }
}

fn describe(image: &Image) -> Cow<'_, str> {
    match image {
        Image::Url(address) => address.into(),
        Image::Base64 { media_type, data } => {
            format!("{media_type}, about {} bytes", data.len() / 4 * 3).into()
        }
        _ => "".into(),
    }
}
