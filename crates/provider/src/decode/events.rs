//! Server-sent events, from bytes that are split anywhere.
//!
//! The crates for this format read from an async stream, and drop the bytes that an event came in.
//! The decoder must work without a runtime, and the proxy passes most events on exactly as they came.

use crate::json::Object;

/// The kind of the event with which OpenAI ends a stream.
pub(crate) const DONE: &str = "[DONE]";

#[derive(Clone, Default)]
pub(crate) struct Event {
    /// Its lines, with the blank one that ends it.
    pub(crate) bytes: Vec<u8>,
    pub(crate) name: String,
    pub(crate) data: String,
    /// Whether any of its lines is one of this format.
    pub(super) has_fields: bool,
}

#[derive(Default)]
pub(super) struct Events {
    buffer: Vec<u8>,
    /// Where the next line starts in the buffer.
    line: usize,
    /// How far the buffer has been searched for the end of that line.
    searched: usize,
    event: Event,
    has_ended: bool,
}

impl Events {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.line);
        (self.searched, self.line) = (self.searched - self.line, 0);
        self.buffer.extend_from_slice(bytes);
    }

    /// Ends the stream. Some servers leave out the blank line after their last event, so what is
    /// left counts as one. Returns whether that was cut off in the name of a field.
    pub(super) fn end(&mut self) -> bool {
        self.has_ended = true;
        let rest = &self.buffer[self.line..];
        !rest.is_empty() && ["data", "event"].iter().any(|name| name.as_bytes().starts_with(rest))
    }

    pub(super) fn next(&mut self) -> Option<Event> {
        loop {
            let rest = &self.buffer[self.searched..];
            self.searched += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let ending = match self.buffer[self.searched..] {
                [b'\r', b'\n', ..] => 2,
                // A CR may be the first half of an ending.
                [] | [b'\r'] if !self.has_ended => return None,
                [] if self.line == self.searched && self.event.bytes.is_empty() => return None,
                [] => 0,
                _ => 1,
            };
            let (start, end) = (self.line, self.searched);
            (self.line, self.searched) = (end + ending, end + ending);
            self.event.bytes.extend_from_slice(&self.buffer[start..self.line]);
            if start == end {
                return Some(std::mem::take(&mut self.event));
            }
            self.event.add_field(&String::from_utf8_lossy(&self.buffer[start..end]));
        }
    }
}

impl Event {
    /// Its data, or an empty object if that is not a JSON object.
    pub(crate) fn object(&self) -> Object<'_> {
        Object::parse(&self.data).unwrap_or_default()
    }

    /// The `type` in its `data`, or else its name.
    pub(crate) fn kind(&self, data: &Object<'_>) -> String {
        let name = if self.is_done() { DONE } else { &self.name };
        data.text("type").unwrap_or_else(|| name.to_owned())
    }

    pub(crate) fn is_done(&self) -> bool {
        self.data.trim() == DONE
    }

    fn add_field(&mut self, line: &str) {
        match line.trim_start_matches('\u{feff}').split_once(':') {
            Some(("event", name)) => self.name = name.trim().to_owned(),
            // Between the tokens of JSON a space is as good as a line break, and it keeps to one line.
            Some(("data", data)) => self.data.extend([data, " "]),
            // Older builds of llama.cpp report a failure in a field of their own.
            Some(("error", data)) => (self.name, self.data) = ("error".into(), data.into()),
            Some(("" | "id" | "retry", _)) => {}
            _ => return,
        }
        self.has_fields = true;
    }
}
