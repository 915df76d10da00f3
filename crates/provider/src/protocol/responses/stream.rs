//! A stream tells each item up to three times: in deltas, when the item is done, and in the closing
//! event. Servers leave out any of the three, so each item is taken from the fullest telling.

use std::collections::{HashMap, HashSet};

use foldback_llm::Delta;

use crate::decode::{Arguments, Assembler, Failure, OnDelta, Progress};
use crate::json::{Edited, Json, Object, array, quoted};

#[derive(Default)]
pub(super) struct Items {
    /// The JSON of each item that the stream has called done.
    done: Vec<String>,
    /// The text of the deltas, under `text`.
    said: Edited,
    /// The calls that the stream has opened, with the arguments of their deltas.
    opened: Vec<(Edited, Arguments)>,
    /// The place in `opened` of the call with each `output_index`.
    by_index: HashMap<Option<u64>, usize>,
    response: Option<Edited>,
    progress: Progress,
}

impl Assembler for Items {
    fn event(
        &mut self,
        kind: &str,
        data: &Object<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<(), Failure> {
        if data.has("item") || data.has("delta") {
            let begun =
                if data.child("item").has("call_id") { Progress::Calls } else { Progress::Prose };
            self.progress = self.progress.max(begun);
        }
        match kind.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" | "refusal.delta" => {
                data.filled("delta").inspect(|text| on_delta(Delta::Text(text)));
                self.said.append("text", data.get("delta"));
            }
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                data.filled("delta").inspect(|text| on_delta(Delta::Reasoning(text)));
            }
            "output_item.added" if is_call(&data.child("item")) => {
                self.by_index.insert(data.count("output_index"), self.opened.len());
                self.opened.push((Edited::from(&data.child("item")), Arguments::default()));
            }
            "function_call_arguments.delta" | "function_call_arguments.done" => {
                let place = self.by_index.get(&data.count("output_index")).copied();
                if let Some(place) = place.or(self.opened.len().checked_sub(1)) {
                    let (_, arguments) = &mut self.opened[place];
                    if data.has("arguments") {
                        *arguments = Arguments::default();
                    }
                    arguments
                        .push(&data.text("arguments").or(data.text("delta")).unwrap_or_default());
                }
            }
            "output_item.done" => self.done.extend(data.get("item").map(Json::compact)),
            status @ ("completed" | "incomplete" | "failed") => {
                let given = data.child("response");
                let mut response = Edited::from(&given);
                response.set("status", quoted(status)).copy(&given, &["status"]);
                response.set("output", array(self.output(&given)));
                (self.response, self.progress) = (Some(response), Progress::Done);
            }
            _ => {}
        }
        Ok(())
    }

    fn progress(&self) -> Progress {
        self.progress
    }

    fn finish(self: Box<Self>) -> Option<Edited> {
        self.response
    }
}

impl Items {
    /// The response's items, with what only the deltas told.
    fn output(&mut self, response: &Object<'_>) -> Vec<Edited> {
        let opened = self.opened.drain(..).map(|(mut call, arguments)| {
            if !arguments.is_empty() {
                call.set("arguments", quoted(&arguments.finish()));
            }
            call
        });
        let opened: Vec<_> = opened.collect();
        let id_of = |call: &Edited| call.get("call_id").and_then(Json::text);
        let by_id: HashMap<_, _> = opened.iter().map(|call| (id_of(call), call)).collect();

        let items = self.whole_items(response);
        let mut output: Vec<_> = items.iter().map(Edited::from).collect();
        for (item, written) in items.iter().zip(&mut output).filter(|(item, _)| is_call(item)) {
            let is_empty = item.get("arguments").is_none_or(|json| json.as_str() == "\"\"");
            let streamed = by_id.get(&id_of(written)).and_then(|call| call.get("arguments"));
            if let Some(streamed) = streamed.filter(|_| is_empty) {
                written.set("arguments", streamed);
            }
        }
        let first_call = items.iter().position(is_call);
        if !self.said.is_blank() && !items.iter().any(has_text) {
            let (mut part, mut message) = (self.said.clone(), Edited::default());
            message.set("type", quoted("message")).set("role", quoted("assistant"));
            message.set("content", array([part.set("type", quoted("output_text"))]));
            // The text goes before the calls, so that a call that was cut is still the last part.
            output.insert(first_call.unwrap_or(items.len()), message);
        }
        if first_call.is_none() {
            output.extend(opened);
        }
        output
    }

    /// Only a done item has the encrypted reasoning that is to be sent back, and some servers list
    /// no items in the closing event.
    fn whole_items<'a>(&'a self, response: &Object<'a>) -> Vec<Object<'a>> {
        let mut seen = HashSet::new();
        let distinct = self.done.iter().filter(|item| seen.insert(*item));
        let done: Vec<_> = distinct.filter_map(|item| Object::parse(item).ok()).collect();
        let listed: Vec<_> = response.children("output").collect();
        if listed.len() < done.len() {
            return done;
        }
        let mut reasoning: HashMap<_, _> = done
            .into_iter()
            .filter(|item| item.has("encrypted_content"))
            .filter_map(|item| Some((item.text("id")?, item)))
            .collect();
        let as_done =
            |item: Object<'a>| item.text("id").and_then(|id| reasoning.remove(&id)).unwrap_or(item);
        listed.into_iter().map(as_done).collect()
    }
}

fn is_call(item: &Object<'_>) -> bool {
    item.is("type", "function_call")
}

fn has_text(item: &Object<'_>) -> bool {
    let is_filled = |part: Object<'_>| part.filled("text").or(part.filled("refusal")).is_some();
    item.is("type", "message")
        && (item.filled("content").is_some() || item.children("content").any(is_filled))
}
