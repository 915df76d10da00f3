//! Shorter copies of large records, which keep their start and their end.

use foldback_schema::{
    AssistantMessage, AssistantPart, Content, Note, Part, Place, RecordBody, ToolCall,
};
use serde_json::{Value, json};

use crate::count::{Scale, WRAPPING, attachment};
use crate::locale::Wording;
use crate::proportions::{LARGEST_PAGE, RECORD, WHOLE_RESULT};
use crate::record_text;

/// Text with more bytes than this for each token that it may take is clipped without being counted.
const BYTES_PER_TOKEN: usize = 16;
/// For a first guess at the size of a string in a call's arguments.
const USUAL_BYTES_PER_TOKEN: usize = 3;
/// Below this, counting is cheap and the line that stands for the gap may be longer than the text.
const SHORT_TEXT: usize = 2_048;
/// The tokens of the line that stands for what a clip leaves out.
const GAP_LINE: usize = 36;

/// How much one record may take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub(super) tokens: usize,
    /// A tool's result is shown whole up to this size, since the model asked for it.
    pub(super) whole_result: usize,
    /// Whether pictures, PDFs, the recall tools' pages and a tool's instructions must keep within it too.
    /// They usually need not, since a part of one is of little use.
    pub(super) strict: bool,
    /// Whether a reply loses its reasoning. A provider takes reasoning back whole or not at all.
    pub(super) drops_reasoning: bool,
}

impl Share {
    pub(super) fn usual(room: usize) -> Self {
        let (tokens, whole_result) = (RECORD.of(room), WHOLE_RESULT.of(room));
        Self { tokens, whole_result, strict: false, drops_reasoning: false }
    }

    pub(super) fn strict(tokens: usize) -> Self {
        Self { tokens, whole_result: tokens, strict: true, drops_reasoning: false }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Clipper<'a> {
    pub(super) scale: &'a Scale,
    pub(super) wording: Wording,
}

impl Clipper<'_> {
    /// A copy of `body` that is within `share`, or as near as it can be. Returns `None` if `body` is
    /// within it already, or no copy would be shorter.
    pub(super) fn clip(self, place: Place, body: &RecordBody, share: Share) -> Option<RecordBody> {
        let is_page =
            matches!(body, RecordBody::Result(result) if self.wording.offers(result.name()));
        if is_page && !share.strict && !is_huge(bytes_of(body), LARGEST_PAGE) {
            return None;
        }
        if !share.strict && matches!(body, RecordBody::Result(result) if result.key().is_some()) {
            return None;
        }
        let whole =
            if let RecordBody::Result(_) = body { share.whole_result } else { share.tokens };
        let huge = is_huge(bytes_of(body), whole);
        if !huge && !self.exceeds(body, Share { tokens: whole, ..share }) {
            return None;
        }
        let clipped: RecordBody = match body {
            RecordBody::Assistant(reply) if share.drops_reasoning => {
                self.reply(place, &without_reasoning(reply), share.tokens).into()
            }
            RecordBody::Assistant(reply) => self.reply(place, reply, share.tokens).into(),
            RecordBody::Result(result) => {
                result.showing(self.content(place, result.content(), share)).into()
            }
            RecordBody::Note(note) => {
                Note::new(note.kind(), self.content(place, note.content(), share)).into()
            }
            _ => return None,
        };
        let shorter = || huge || self.scale.record(&clipped) < self.scale.record(body);
        (clipped != *body && shorter()).then_some(clipped)
    }

    /// As [`clip`](Self::clip), for a user's message.
    pub(super) fn clip_message(
        self,
        place: Place,
        content: &Content,
        share: Share,
    ) -> Option<Content> {
        let size = self.scale.content(content);
        let clipped = (size > share.tokens).then(|| self.content(place, content, share))?;
        (self.scale.content(&clipped) < size).then_some(clipped)
    }

    /// A string from the arguments of the reply at `place`, whole if it fits in `tokens`.
    pub(super) fn clip_argument(self, place: Place, text: &str, tokens: usize) -> String {
        if self.scale.head(text, tokens).len() == text.len() {
            return text.to_owned();
        }
        self.around(text, tokens, |_, characters| self.wording.gap_line(place, 0, characters))
    }

    /// A fold's summary, whole if it fits in `tokens`.
    pub(super) fn clip_summary(self, text: &str, tokens: usize) -> String {
        if self.scale.head(text, tokens).len() == text.len() {
            return text.to_owned();
        }
        self.around(text, tokens, |_, _| "[…]".to_owned())
    }

    fn exceeds(self, body: &RecordBody, share: Share) -> bool {
        if let RecordBody::Assistant(reply) = body {
            let said = self.scale.without_reasoning(reply);
            return said > share.tokens || share.drops_reasoning && said < self.scale.reply(reply);
        }
        let parts = content_of(body).map_or(&[][..], Content::parts);
        let exempt: usize =
            if share.strict { 0 } else { parts.iter().filter_map(attachment).sum() };
        self.scale.record(body) > share.tokens + exempt
    }

    /// One clipped text, and then the pictures and PDFs that may stay.
    fn content(self, place: Place, content: &Content, share: Share) -> Content {
        let (mut tokens, mut kept) = (share.tokens, Vec::new());
        let (mut lost_image, mut lost_pdf) = (false, false);
        for (part, size) in content.parts().iter().filter_map(|it| Some((it, attachment(it)?))) {
            if !share.strict {
                kept.push(part.clone());
            } else if size + 2 * GAP_LINE <= tokens {
                kept.push(part.clone());
                tokens -= size;
            } else if matches!(part, Part::Document(_)) {
                lost_pdf = true;
            } else {
                lost_image = true;
            }
        }
        let mut text = self.text(place, 0, &content.text(), tokens);
        for (is_lost, line) in
            [(lost_image, self.wording.image_gap_line()), (lost_pdf, self.wording.pdf_gap_line())]
        {
            if is_lost {
                text.extend(["\n", line]);
            }
        }
        std::iter::once(text.into()).chain(kept).collect()
    }

    /// Shares `tokens` among the texts and the calls. Reasoning is never shortened.
    fn reply(self, place: Place, message: &AssistantMessage, tokens: usize) -> AssistantMessage {
        let size = |part: &AssistantPart| match part {
            _ if is_huge(part_bytes(part), tokens) => usize::MAX,
            AssistantPart::Text(text) => WRAPPING + self.scale.text(text),
            AssistantPart::Call(call) => self.scale.call(call),
            _ => 0,
        };
        let sizes: Vec<_> = message.parts().iter().map(size).collect();
        let level = level(sizes.clone(), tokens);
        let (mut clipped, mut offset) = (message.clone(), 0);
        for (part, size) in clipped.parts_mut().iter_mut().zip(sizes) {
            let length = record_text::characters_of(part).map_or(0, |characters| characters + 1);
            match part {
                _ if size <= level.max(2 * GAP_LINE) => {}
                AssistantPart::Text(text) => *text = self.text(place, offset, text, level),
                AssistantPart::Call(call) => {
                    *call = call.clone().with_arguments(self.arguments(place, offset, call, level));
                }
                _ => {}
            }
            offset += length;
        }
        clipped
    }

    /// Shorter arguments that are still valid JSON: the same object with its long strings clipped, or
    /// if that is too large, an object with one string. Each gap line points to the call's `offset`.
    fn arguments(self, place: Place, offset: usize, call: &ToolCall, tokens: usize) -> String {
        let shorten = |text: &str, tokens: usize| {
            self.around(text, tokens, |_, characters| {
                self.wording.gap_line(place, offset, characters)
            })
        };
        // A quarter is left for the keys, and for the escapes that JSON adds.
        let for_strings = tokens / 4 * 3;
        if let Ok(arguments) = call.parse_arguments() {
            let mut arguments = Value::Object(arguments);
            let strings = strings_in(&mut arguments);
            let cap = level(
                strings.iter().map(|text| text.len() / USUAL_BYTES_PER_TOKEN).collect(),
                for_strings,
            )
            .max(2 * GAP_LINE);
            // A string has no more tokens than bytes, so the shorter ones need no counting.
            for text in strings.into_iter().filter(|text| text.len() > cap) {
                *text = shorten(text, cap);
            }
            let clipped = arguments.to_string();
            let most = tokens.max(4 * GAP_LINE);
            if !is_huge(clipped.len(), most) && self.scale.text(&clipped) <= most {
                return clipped;
            }
        }
        json!({ "clipped_arguments": shorten(call.arguments(), for_strings) }).to_string()
    }

    /// Clips a text that begins at `offset` in its record.
    fn text(self, place: Place, offset: usize, text: &str, tokens: usize) -> String {
        self.around(text, tokens, |start, characters| {
            self.wording.gap_line(place, offset + start, characters)
        })
    }

    /// The two ends of `text`, around a line that says where the gap starts and how long it is.
    fn around(
        self,
        text: &str,
        tokens: usize,
        gap_line: impl Fn(usize, usize) -> String,
    ) -> String {
        let tokens = tokens.saturating_sub(GAP_LINE + WRAPPING);
        let head = self.scale.head(text, tokens - tokens / 3);
        let tail = self.scale.tail(&text[head.len()..], tokens / 3);
        if head.len() + tail.len() == text.len() {
            return text.to_owned();
        }
        // Whole lines read better, if that gives up no more than a quarter.
        let head = head
            .rfind('\n')
            .filter(|&end| end * 4 >= head.len() * 3)
            .map_or(head, |end| &head[..end]);
        let tail = tail
            .find('\n')
            .filter(|&end| end * 4 <= tail.len())
            .map_or(tail, |end| &tail[end + 1..]);
        let left_out = text[head.len()..text.len() - tail.len()].chars().count();
        [head, "\n", &gap_line(head.chars().count(), left_out), "\n", tail].concat()
    }
}

/// The reply without its reasoning and the items of the provider's own tools, and without what ties its calls to that reasoning.
fn without_reasoning(reply: &AssistantMessage) -> AssistantMessage {
    let mut reply = reply.clone().filter_parts(|part| {
        !matches!(part, AssistantPart::Reasoning(_) | AssistantPart::ProviderItem(_))
    });
    for call in reply.calls_mut() {
        *call = call.clone().with_opaque(None);
    }
    reply
}

/// The highest cap on `sizes` that brings their sum within `total`. Capping at one level takes from
/// the largest and leaves the small ones whole.
pub(super) fn level(mut sizes: Vec<usize>, mut total: usize) -> usize {
    sizes.sort_unstable();
    for (index, &size) in sizes.iter().enumerate() {
        let even = total / (sizes.len() - index);
        if size > even {
            return even;
        }
        total -= size;
    }
    sizes.last().copied().unwrap_or_default()
}

/// Whether this many bytes are taken to be over `tokens` without being counted.
pub(super) fn is_huge(bytes: usize, tokens: usize) -> bool {
    bytes > tokens.saturating_mul(BYTES_PER_TOKEN).max(SHORT_TEXT)
}

fn content_of(body: &RecordBody) -> Option<&Content> {
    match body {
        RecordBody::Result(result) => Some(result.content()),
        RecordBody::Note(note) => Some(note.content()),
        _ => None,
    }
}

fn bytes_of(body: &RecordBody) -> usize {
    match body {
        RecordBody::Assistant(message) => message.parts().iter().map(part_bytes).sum(),
        _ => content_of(body).into_iter().flat_map(Content::texts).map(str::len).sum(),
    }
}

fn part_bytes(part: &AssistantPart) -> usize {
    match part {
        AssistantPart::Text(text) => text.len(),
        AssistantPart::Call(call) => call.arguments().len(),
        _ => 0,
    }
}

/// The strings in a JSON value, at any depth.
fn strings_in(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
