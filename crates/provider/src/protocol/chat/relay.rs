use std::collections::HashSet;

use serde_json::{Value, json};

use super::calls::Calls;
use super::{Chat, read};
use crate::decode::Event;
use crate::item::Kind;
use crate::json::{Edited, Json, Object, array, quoted};
use crate::protocol::wire::Relays;
use crate::relay::{Offered, Outgoing, Part, Stitch};

/// What a server needs back of a message that it wrote, besides its calls.
const ECHOED: &[&str] =
    &["content", "reasoning", "reasoning_content", "reasoning_details", "extra_content"];

/// Goes between the texts of two rounds, which the client sees as one. It is escaped for JSON.
const BETWEEN_TEXTS: &str = r"\n\n";

impl Relays for Chat {
    fn echo(&self, body: &Object<'_>, _: &Object<'_>) -> Vec<String> {
        let message = read::first_choice(body).child("message");
        let with_id = |(index, call): (usize, Object<'_>)| {
            let id = call.id("id").filter(|id| !id.is_empty());
            let mut call = Edited::from(&call);
            call.set("id", quoted(&id.unwrap_or_else(|| format!("recall{index:03}"))));
            call
        };
        // Some servers send a whole call, and then send it again.
        let mut seen = HashSet::new();
        let is_new = |call: &Object<'_>| {
            call.filled("id").is_none() || seen.insert(call.json().as_str().to_owned())
        };
        let calls: Vec<_> =
            message.children("tool_calls").filter(is_new).enumerate().map(with_id).collect();
        let refusal = message.get("refusal").map_or("\"\"", Json::as_str);
        let mut echo = Edited::default();
        echo.set("role", quoted("assistant"))
            .set("content", if calls.is_empty() { refusal } else { "null" })
            .copy(&message, ECHOED)
            .set_list("tool_calls", &calls);
        vec![echo.to_string()]
    }

    fn merge(&self, rounds: &[Part<'_>]) -> Edited {
        let Some(Part { body: last, tools }) = rounds.last() else { return Edited::default() };
        let choice = read::first_choice(last);
        let (own, rounds) = (choice.child("message"), rounds.iter().map(|round| &round.body));
        let mut message = Edited::from(&own);
        let said: Vec<_> =
            rounds.flat_map(|body| texts(&read::first_choice(body).child("message"))).collect();
        if said.len() > texts(&own).len() {
            message.set("content", format_args!("\"{}\"", said.join(BETWEEN_TEXTS)));
        }
        let is_shown = |call: &Object<'_>| !tools.is_our_call(&Kind::Call(read::call(call)));
        let calls: Vec<_> =
            own.children("tool_calls").filter(is_shown).map(|call| call.json()).collect();
        message.set_list("tool_calls", &calls);
        let mut merged = Edited::from(last);
        merged.set("choices", array([Edited::from(&choice).set("message", message)]));
        merged
    }

    fn stitch(&self) -> Box<dyn Stitch> {
        Box::<Stream>::default()
    }
}

/// The escaped texts of a message or a delta.
fn texts<'a>(message: &Object<'a>) -> Vec<&'a str> {
    let parts = message.children("content").filter_map(|part| part.get("text"));
    let texts = message.get("content").into_iter().chain(parts).map(Json::escaped);
    texts.filter(|text| !text.is_empty()).collect()
}

#[derive(Default)]
struct Stream {
    /// The id of the client's stream, and when it began.
    opening: Option<String>,
    has_sent_role: bool,
    /// Whether the client has text from an earlier round, and none yet from this one.
    needs_gap: bool,
    has_sent_text: bool,
    calls: Calls,
    /// The chunks that wait until it is known whose call they are of. Each is with the place among
    /// `calls` of each of its pieces.
    waiting: Vec<(Event, Vec<Option<usize>>)>,
    /// This round's chunks with the finish reason and with the usage.
    end: Vec<Edited>,
    done: Option<Event>,
}

impl Stitch for Stream {
    fn event(&mut self, event: &Event, data: &Object<'_>, out: &mut Outgoing) {
        let choice = read::first_choice(data);
        let pieces = choice.child("delta").children("tool_calls");
        let places = pieces.map(|piece| self.calls.push(&piece, &out.tools)).collect();
        if event.is_done() {
            self.done = Some(event.clone());
        } else {
            self.waiting.push((event.clone(), places));
        }
        if !self.calls.is_undecided(&out.tools)
            || choice.filled("finish_reason").is_some()
            || event.is_done()
        {
            let mut places = self.waiting.iter().flat_map(|(_, places)| places).flatten();
            out.is_changed |= places.any(|&place| out.tools.is_ours(self.calls.name(place)));
            for (event, places) in std::mem::take(&mut self.waiting) {
                self.send(&event, &places, out);
            }
        }
    }

    fn next_round(&mut self) {
        (self.calls, self.waiting, self.end, self.done) = Default::default();
        self.needs_gap = self.has_sent_text;
    }

    fn close(&mut self, merged: Option<&Object<'_>>, out: &mut Outgoing) {
        if let Some((last, merged)) = self.end.last_mut().zip(merged) {
            last.copy(merged, &["usage"]);
        }
        self.end.drain(..).for_each(|chunk| out.data(chunk));
        self.done.iter().for_each(|done| out.pass(done));
    }

    fn error(&mut self, error: &Value, out: &mut Outgoing) {
        out.data(json!({"type": "error", "error": error}));
    }

    fn ping(&self) -> &'static str {
        ": ping\n\n"
    }
}

impl Stream {
    /// Sends what the client should get of a chunk now, and holds back what would end its stream.
    fn send(&mut self, event: &Event, places: &[Option<usize>], out: &mut Outgoing) {
        let data = event.object();
        let (choice, mut chunk) = (read::first_choice(&data), Edited::from(&data));
        let (given, has_choice) = (choice.child("delta"), choice.keys().next().is_some());
        let (had_role, has_text) = (self.has_sent_role, !texts(&given).is_empty());
        self.has_sent_role |= given.has("role");
        self.has_sent_text |= has_text;
        if has_choice && self.opening.is_none() {
            self.opening = Some(Edited::default().copy(&data, &["id", "created"]).to_string());
        }
        if !out.is_changed || !(has_choice || data.has("usage")) {
            return out.pass(event);
        }

        chunk.update(&Object::parse(self.opening.as_deref().unwrap_or("{}")).unwrap_or_default());
        if !has_choice {
            return self.end.push(chunk);
        }
        chunk.remove("usage");
        let (mut delta, mut shown) = (Edited::from(&given), Edited::from(&choice));
        if choice.filled("finish_reason").is_some() {
            let last = array([shown.clone().set("delta", "{}")]);
            self.end.insert(0, chunk.clone().set("choices", last).clone());
            shown.set("finish_reason", "null");
        }
        // OpenAI's SDKs join every string that they are sent, and so would repeat the role.
        if had_role {
            delta.remove("role");
        }
        if has_text && std::mem::take(&mut self.needs_gap) && given.text("content").is_some() {
            delta.set("content", format_args!("\"{BETWEEN_TEXTS}\""));
            delta.append("content", given.get("content"));
        }
        delta.set_list("tool_calls", &self.shown_pieces(&given, places, &out.tools));
        if !delta.is_blank() {
            out.data(chunk.set("choices", array([shown.set("delta", delta)])));
        }
    }

    /// The pieces of the client's calls, numbered as if there were no others.
    fn shown_pieces(
        &self,
        delta: &Object<'_>,
        places: &[Option<usize>],
        tools: &Offered,
    ) -> Vec<Edited> {
        let shown = |(piece, place): (Object<'_>, &Option<usize>)| {
            let is_shown = |name: &&str| !tools.is_ours(name);
            self.calls.names().nth((*place)?).filter(is_shown)?;
            let index = self.calls.names().take((*place)?).filter(is_shown).count();
            Some(Edited::from(&piece).set("index", index).clone())
        };
        delta.children("tool_calls").zip(places).filter_map(shown).collect()
    }
}
