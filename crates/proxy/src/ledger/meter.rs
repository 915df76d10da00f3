//! Finds the usage in a response as it passes, in any protocol.
//!
//! The relay gives the usage only of a whole and valid reply to a request that we folded. A provider
//! also charges for the others, and for a reply that fails or that the client walks away from.

use foldback_provider::Decoder;
use foldback_provider::wire::{Object, read_usage};
use foldback_store::LedgerEntry;
use serde_json::{Map, Value};

#[derive(Default)]
pub(crate) struct Meter {
    /// Known from the first byte.
    is_stream: Option<bool>,
    /// A whole body, or the line of a stream that has not ended yet.
    bytes: Vec<u8>,
    /// The data of the event that has not ended yet.
    data: String,
    model: Option<String>,
    /// The latest value of each figure. Anthropic gives some at a stream's start, and some at its end.
    usage: Map<String, Value>,
}

impl Meter {
    pub(crate) fn push(&mut self, chunk: &[u8]) {
        if (self.bytes.len() + self.data.len()) as u64 > Decoder::MAX_BYTES {
            return;
        }
        if self.is_stream.is_none() {
            let first = chunk.iter().find(|byte| byte.is_ascii_graphic());
            self.is_stream = first.map(|&first| first != b'{');
        }
        if self.is_stream != Some(true) {
            return self.bytes.extend_from_slice(chunk);
        }
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.bytes.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    /// Fills in what the response has reported so far. Returns false if that is no usage at all.
    pub(crate) fn read_into(mut self, entry: &mut LedgerEntry) -> bool {
        if self.is_stream == Some(true) {
            self.end_line();
            self.end_event();
        } else {
            let body = std::mem::take(&mut self.bytes);
            self.read(String::from_utf8_lossy(&body).trim_start_matches('\u{feff}'));
        }
        if self.usage.is_empty() {
            return false;
        }
        let usage = Value::Object(self.usage).to_string();
        let usage = Object::parse(&usage).unwrap_or_default();
        entry.usage = read_usage(&usage);
        entry.hour_cache_write_tokens =
            usage.child("cache_creation").count("ephemeral_1h_input_tokens").unwrap_or(0);
        if let Some(model) = self.model {
            entry.model = model;
        }
        true
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.bytes);
        let line = String::from_utf8_lossy(&bytes);
        if let Some(data) = line.trim_start_matches('\u{feff}').strip_prefix("data:") {
            self.data.push_str(data);
        } else if line.trim().is_empty() {
            self.end_event();
        }
    }

    fn end_event(&mut self) {
        let data = std::mem::take(&mut self.data);
        if data.contains(r#""usage""#) {
            self.read(&data);
        }
    }

    /// Takes the usage from a body, or from the data of an event.
    fn read(&mut self, json: &str) {
        let Ok(outer) = Object::parse(json) else { return };
        // Anthropic's events and those of Responses wrap the reply. Groq and Moonshot each have a
        // place of their own for its usage.
        let inner = ["message", "response", "x_groq"].map(|key| outer.child(key));
        let choice = outer.children("choices").next();
        for holder in choice.iter().chain(&inner).chain([&outer]) {
            let usage = holder.child("usage");
            for key in usage.keys() {
                if let Some(figure) = usage.get(key) {
                    self.usage.insert(key.to_owned(), figure.value());
                }
            }
            if self.model.is_none() {
                self.model = holder.filled("model");
            }
        }
    }
}
