use std::collections::HashSet;

use serde_json::{Value, json};

use super::Messages;
use crate::decode::Event;
use crate::json::{Edited, Object, array};
use crate::protocol::wire::{Reads, Relays};
use crate::relay::{Numbering, Offered, Outgoing, Part, Stitch};

impl Relays for Messages {
    fn echo(&self, body: &Object<'_>, _: &Object<'_>) -> Vec<String> {
        // The provider sends empty texts, but refuses them.
        let is_empty = |block: &Object<'_>| block.tag() == "text" && block.filled("text").is_none();
        let blocks: Vec<_> = body.children("content").filter(|block| !is_empty(block)).collect();
        let content = array(blocks.iter().map(Object::json));
        let message = format!(r#"{{"role":"assistant","content":{content}}}"#);
        if blocks.is_empty() { Vec::new() } else { vec![message] }
    }

    fn merge(&self, rounds: &[Part<'_>]) -> Edited {
        let shown = rounds.iter().flat_map(|Part { body, tools }| {
            body.children("content").filter(|block| !is_hidden(block, tools))
        });
        let mut answered = HashSet::new();
        let shown = shown.filter(|block| !is_repeated(block, &mut answered));
        let mut merged = rounds.last().map(|last| Edited::from(&last.body)).unwrap_or_default();
        merged.set("content", array(shown.map(|block| block.json())));
        if let Some(container) = rounds.iter().rev().find_map(|round| round.body.get("container")) {
            merged.set("container", container);
        }
        merged
    }

    fn stitch(&self) -> Box<dyn Stitch> {
        Box::<Stream>::default()
    }
}

fn is_hidden(block: &Object<'_>, tools: &Offered) -> bool {
    tools.is_our_call(&Messages.block(block)) || tools.hides_text && block.tag() == "text"
}

/// Whether `block` is a second result for one call of the provider's own tool. It runs the tool again
/// when the client's own request takes the place of a hidden round.
fn is_repeated(block: &Object<'_>, answered: &mut HashSet<String>) -> bool {
    block.filled("tool_use_id").is_some_and(|id| !answered.insert(id))
}

#[derive(Default)]
struct Stream {
    has_started: bool,
    blocks: Numbering,
    answered: HashSet<String>,
    /// This round's closing events.
    end: Vec<Event>,
}

impl Stitch for Stream {
    fn event(&mut self, event: &Event, data: &Object<'_>, out: &mut Outgoing) {
        match event.kind(data).as_str() {
            "message_start" if self.has_started => {}
            "message_start" => {
                self.has_started = true;
                out.pass(event);
            }
            "content_block_start" | "content_block_delta" | "content_block_stop" => {
                let block = data.child("content_block");
                let is_ours =
                    is_hidden(&block, &out.tools) || is_repeated(&block, &mut self.answered);
                out.is_changed |= is_ours;
                let opens = data.has("content_block");
                match self.blocks.shown_as(data.count("index"), opens, is_ours) {
                    Some(index) if out.is_changed => {
                        out.typed(Edited::from(data).set("index", index))
                    }
                    Some(_) => out.pass(event),
                    None => {}
                }
            }
            "message_delta" | "message_stop" => self.end.push(event.clone()),
            _ => out.pass(event),
        }
    }

    fn next_round(&mut self) {
        self.blocks.next_round();
        self.end.clear();
    }

    fn close(&mut self, merged: Option<&Object<'_>>, out: &mut Outgoing) {
        for event in self.end.drain(..) {
            let data = event.object();
            match merged.and_then(|merged| merged.get("usage")).filter(|_| data.has("delta")) {
                // The client has the first round's input tokens from `message_start`. These replace them.
                Some(usage) => out.typed(Edited::from(&data).set("usage", usage)),
                None => out.pass(&event),
            }
        }
    }

    fn error(&mut self, error: &Value, out: &mut Outgoing) {
        out.named("error", json!({"type": "error", "error": error}));
    }

    fn ping(&self) -> &'static str {
        "event: ping\ndata: {\"type\":\"ping\"}\n\n"
    }
}
