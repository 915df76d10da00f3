//! A record as plain text. Clips' gap lines, search hits and pages all count offsets in this.

use std::borrow::Cow;

use foldback_schema::{AssistantMessage, AssistantPart, RecordBody, ToolCall};

/// The record's texts and calls, joined by line breaks.
pub(crate) fn of_record(body: &RecordBody) -> Cow<'_, str> {
    match body {
        RecordBody::Assistant(reply) => of_reply(reply, |_| false).into(),
        RecordBody::Result(result) => result.text(),
        RecordBody::Note(note) => note.content().text(),
        _ => Cow::default(),
    }
}

/// A reply's text, with a space for each character of the calls that are `blanked`.
pub(crate) fn of_reply(reply: &AssistantMessage, blanked: impl Fn(&ToolCall) -> bool) -> String {
    let (mut out, mut separator) = (String::new(), "");
    for part in reply.parts() {
        let Some(pieces) = pieces_of(part) else { continue };
        out.push_str(std::mem::replace(&mut separator, "\n"));
        if matches!(part, AssistantPart::Call(call) if blanked(call)) {
            out.extend(pieces.iter().flat_map(|piece| piece.chars()).map(|_| ' '));
        } else {
            out.extend(pieces);
        }
    }
    out
}

/// The characters that a part takes in its reply's text, if it has a place there.
pub(crate) fn characters_of(part: &AssistantPart) -> Option<usize> {
    Some(pieces_of(part)?.iter().map(|piece| piece.chars().count()).sum())
}

/// Reasoning has no text here, since it goes back only to the provider that it came from.
fn pieces_of(part: &AssistantPart) -> Option<[Cow<'_, str>; 3]> {
    match part {
        AssistantPart::Text(text) => Some([text, "", ""].map(Cow::from)),
        AssistantPart::Call(call) => {
            Some([call.name().into(), " ".into(), call.readable_arguments()])
        }
        _ => None,
    }
}
