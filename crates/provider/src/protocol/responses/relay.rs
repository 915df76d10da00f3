use serde_json::{Value, json};

use super::Responses;
use crate::decode::Event;
use crate::json::{Edited, Object, array, quoted};
use crate::protocol::wire::{Reads, Relays};
use crate::relay::{Numbering, Outgoing, Part, Stitch};
use crate::schema::ToolResult;

impl Relays for Responses {
    /// If the provider stores nothing, reasoning that is only an id is useless, and the other items'
    /// ids would make it look for that.
    fn echo(&self, body: &Object<'_>, request: &Object<'_>) -> Vec<String> {
        let is_reasoning = |item: &Object<'_>| item.is("type", "reasoning");
        let mut items: Vec<_> = body.children("output").collect();
        while items.pop_if(|last| is_reasoning(last)).is_some() {}
        let is_only_an_id = |item: &mut Object<'_>| {
            is_reasoning(item)
                && !item.has("encrypted_content")
                && item.children("content").count() == 0
        };
        let is_stored = !request.has("store") || request.is_true("store");
        let has_lost_reasoning = !is_stored && items.extract_if(.., is_only_an_id).count() > 0;
        let echo = |item: &Object<'_>| {
            let mut echo = Edited::default();
            echo.update(item);
            if is_reasoning(item) {
                echo.remove("status");
            } else if has_lost_reasoning {
                echo.remove("id");
            }
            echo.to_string()
        };
        items.iter().map(echo).collect()
    }

    fn special_result(&self, call: &Object<'_>, result: &ToolResult) -> Option<String> {
        let (tag, text) = (call.tag(), result.text());
        let mut item = match tag.as_str() {
            "function_call" => return None,
            "apply_patch_call" => json!({"status": "failed", "output": text}),
            "local_shell_call" => json!({"id": result.call_id(), "output": text}),
            "shell_call" => {
                let outcome = json!({"type": "exit", "exit_code": 1});
                json!({"output": [{"stdout": "", "stderr": text, "outcome": outcome}]})
            }
            _ => json!({"output": text}),
        };
        item["type"] = format!("{tag}_output").into();
        item["call_id"] = result.call_id().as_str().into();
        Some(item.to_string())
    }

    fn merge(&self, rounds: &[Part<'_>]) -> Edited {
        let mut shown = Vec::new();
        for Part { body, tools } in rounds {
            // Reasoning that led only to our calls would make the client's history invalid.
            while shown.pop_if(|last| is_silent_reasoning(last)).is_some() {}
            shown.extend(
                body.children("output").filter(|item| !tools.is_our_call(&self.block(item))),
            );
        }
        let mut merged = rounds.last().map(|last| Edited::from(&last.body)).unwrap_or_default();
        merged.set("output", array(shown.iter().map(Object::json)));
        merged
    }

    fn stitch(&self) -> Box<dyn Stitch> {
        Box::<Stream>::default()
    }
}

/// Whether `item` is reasoning with nothing in it for a person to read.
fn is_silent_reasoning(item: &Object<'_>) -> bool {
    item.is("type", "reasoning")
        && item.children("summary").chain(item.children("content")).next().is_none()
}

#[derive(Default)]
struct Stream {
    /// The response that the client's stream began with.
    opening: String,
    is_later_round: bool,
    next_sequence_number: u64,
    items: Numbering,
    /// The events of silent reasoning, until it has led to something that the client sees.
    held: Vec<Event>,
    /// This round's last event.
    end: Option<Event>,
}

impl Stitch for Stream {
    fn event(&mut self, event: &Event, data: &Object<'_>, out: &mut Outgoing) {
        match event.kind(data).strip_prefix("response.").unwrap_or_default() {
            "created" | "queued" | "in_progress" if self.is_later_round => {}
            "created" | "queued" | "in_progress" => {
                self.opening = data.child("response").json().to_string();
                self.send(event, data.into(), out);
            }
            "completed" | "incomplete" | "failed" => self.end = Some(event.clone()),
            _ if event.is_done() => {}
            _ if is_silent_reasoning(&data.child("item")) => self.held.push(event.clone()),
            _ => {
                let is_ours = out.tools.is_our_call(&Responses.block(&data.child("item")));
                if !is_ours
                    && !self.items.is_hidden(data.count("output_index"), opens_an_item(event, data))
                {
                    self.release(out);
                }
                self.send_numbered(event, data, is_ours, out);
            }
        }
    }

    fn next_round(&mut self) {
        (self.is_later_round, self.end) = (!self.opening.is_empty(), None);
        self.items.next_round();
        self.held.clear();
    }

    fn close(&mut self, merged: Option<&Object<'_>>, out: &mut Outgoing) {
        self.release(out);
        if let Some(end) = self.end.take() {
            let mut shown = Edited::from(&end.object());
            if let Some(merged) = merged {
                shown.set("response", merged.json());
            }
            self.send(&end, shown, out);
        }
    }

    /// Codex reads the error in the response, and OpenAI's SDKs raise for one at the top.
    fn error(&mut self, error: &Value, out: &mut Outgoing) {
        let opening = Object::parse(&self.opening).unwrap_or_default();
        let mut response = out.tools.unlisted(&opening).unwrap_or_else(|| Edited::from(&opening));
        response.set("status", quoted("failed")).set("error", error);
        let mut data = Edited::default();
        data.set("type", quoted("response.failed"))
            .set("sequence_number", self.next_sequence_number);
        out.typed(data.set("response", response).set("error", error));
    }

    fn ping(&self) -> &'static str {
        ": ping\n\n"
    }
}

fn opens_an_item(event: &Event, data: &Object<'_>) -> bool {
    event.kind(data) == "response.output_item.added"
}

impl Stream {
    fn release(&mut self, out: &mut Outgoing) {
        for event in std::mem::take(&mut self.held) {
            self.send_numbered(&event, &event.object(), false, out);
        }
    }

    /// Sends an event of an item under the client's index for that item, unless the item is ours.
    fn send_numbered(
        &mut self,
        event: &Event,
        data: &Object<'_>,
        is_ours: bool,
        out: &mut Outgoing,
    ) {
        out.is_changed |= is_ours;
        let (index, mut shown) = (data.count("output_index"), Edited::from(data));
        if index.is_some() {
            let Some(index) = self.items.shown_as(index, opens_an_item(event, data), is_ours)
            else {
                return;
            };
            shown.set("output_index", index);
        }
        if !is_ours {
            self.send(event, shown, out);
        }
    }

    /// Sends `shown` in place of `event`, or the event's own bytes if nothing in it needs to change.
    fn send(&mut self, event: &Event, mut shown: Edited, out: &mut Outgoing) {
        let mut is_changed = out.is_changed;
        if let Some(given) = shown.get("response").and_then(|response| response.object()) {
            let unlisted = out.tools.unlisted(&given);
            is_changed |= unlisted.is_some();
            let mut response = unlisted.unwrap_or_else(|| Edited::from(&given));
            // OpenAI's SDK raises if a stream's id changes.
            response.copy(&Object::parse(&self.opening).unwrap_or_default(), &["id", "created_at"]);
            shown.set("response", response);
        }
        if let Some(own) = shown.get("sequence_number").and_then(|number| number.value().as_u64()) {
            let number = if out.is_changed { self.next_sequence_number } else { own };
            shown.set("sequence_number", number);
            self.next_sequence_number = number.saturating_add(1);
        }
        if is_changed && !shown.is_blank() { out.typed(&shown) } else { out.pass(event) }
    }
}
