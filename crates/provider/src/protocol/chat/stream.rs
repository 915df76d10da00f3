//! Chunks that each add a little to one message.

use std::sync::Arc;

use foldback_llm::Delta;

use super::calls::Calls;
use super::read::{self, REASONING};
use crate::decode::{Assembler, DONE, Failure, OnDelta, Progress};
use crate::json::{Edited, Json, Object, array, elements};
use crate::relay::Offered;

#[derive(Default)]
pub(super) struct Chunks {
    tools: Arc<Offered>,
    body: Edited,
    choice: Edited,
    message: Edited,
    /// Mistral's reasoning, under `text`.
    thinking: Edited,
    annotations: Vec<String>,
    /// OpenRouter's signed form of the reasoning.
    details: Vec<Edited>,
    calls: Calls,
    progress: Progress,
}

impl Assembler for Chunks {
    fn event(
        &mut self,
        kind: &str,
        data: &Object<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<(), Failure> {
        let choice = read::first_choice(data);
        if let Some(error) = choice.get("error") {
            return Err(Failure::read(None, &error.compact()));
        }
        for key in ["id", "model"] {
            if self.body.get(key).is_none() && data.filled(key).is_some() {
                self.body.copy(data, &[key]);
            }
        }
        if let Some(usage) = read::usage(data, &choice) {
            self.body.set("usage", usage.json());
        }
        if choice.filled("finish_reason").is_some() {
            self.choice.copy(&choice, &["finish_reason", "native_finish_reason"]);
        }

        let delta = choice.child("delta");
        self.prose(&delta, on_delta);
        self.message.copy(&delta, &["extra_content"]);
        self.annotations.extend(elements(delta.get("annotations")).iter().map(Json::to_string));
        delta.children("reasoning_details").for_each(|piece| self.detail(&piece));
        for piece in read::calls(&delta).into_iter().filter_map(Json::object) {
            self.calls.push(&piece, &self.tools);
            self.progress = Progress::Calls;
        }
        if kind == DONE {
            self.progress = Progress::Done;
        } else if !self.message.is_blank() || !self.thinking.is_blank() {
            self.progress = self.progress.max(Progress::Prose);
        }
        Ok(())
    }

    fn progress(&self) -> Progress {
        self.progress
    }

    fn finish(self: Box<Self>) -> Option<Edited> {
        let Self { mut body, mut choice, mut message, .. } = *self;
        if !self.thinking.is_blank() {
            let part = |text: Json<'_>| format!(r#"{{"type":"text","text":{text}}}"#);
            let thinking = array(self.thinking.get("text").map(part));
            let thinking = format!(r#"{{"type":"thinking","thinking":{thinking}}}"#);
            let parts = array([thinking].into_iter().chain(message.get("content").map(part)));
            message.set("content", parts);
        }
        message.set_list("annotations", &self.annotations);
        message.set_list("reasoning_details", &self.details);
        message.set_list("tool_calls", &self.calls.finish());
        // Some servers leave out the finish reason and some `[DONE]`, but none both.
        if choice.is_blank() && (self.progress != Progress::Done || message.is_blank()) {
            return None;
        }
        body.set("choices", array([choice.set("message", message)]));
        Some(body)
    }
}

impl Chunks {
    pub(super) fn new(tools: Arc<Offered>) -> Self {
        Self { tools, ..Self::default() }
    }

    /// Takes the text and the reasoning of a delta.
    fn prose(&mut self, delta: &Object<'_>, on_delta: OnDelta<'_>) {
        let mut add = |to: &mut Edited, key, piece: Option<Json<'_>>| {
            to.append(key, piece);
            match piece.and_then(Json::text).filter(|text| !text.is_empty()) {
                Some(text) if matches!(key, "content" | "refusal") => on_delta(Delta::Text(&text)),
                Some(text) => on_delta(Delta::Reasoning(&text)),
                None => {}
            }
        };
        if let Some(field) = REASONING.into_iter().find(|field| delta.filled(field).is_some()) {
            add(&mut self.message, field, delta.get(field));
        }
        add(&mut self.message, "content", delta.get("content"));
        for part in delta.children("content") {
            add(&mut self.thinking, "text", part.get("thinking"));
            for inner in part.children("thinking") {
                add(&mut self.thinking, "text", inner.get("text"));
            }
            add(&mut self.message, "content", part.get("text"));
        }
        add(&mut self.message, "refusal", delta.get("refusal"));
    }

    /// Joins the streamed pieces of a reasoning detail, whose signature comes with the last.
    fn detail(&mut self, piece: &Object<'_>) {
        let continues = |last: &&mut Edited| {
            let is_same = |key| last.get(key).map(Json::as_str) == piece.get(key).map(Json::as_str);
            !piece.has("data")
                && is_same("type")
                && is_same("index")
                && last.get("signature").is_none_or(|signature| signature.escaped().is_empty())
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(piece.into());
        };
        for key in piece.keys() {
            match key {
                "text" | "summary" => last.append(key, piece.get(key)),
                _ => _ = last.copy(piece, &[key]),
            }
        }
    }
}
