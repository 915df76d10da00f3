//! One seed's provider: what it holds, what it refuses, and what it has been sent.

use std::collections::HashMap;

use foldback_provider::Protocol::{Anthropic, OpenAiResponses};
use serde_json::Value;

use super::mix::Feature::*;
use super::mix::Mix;
use super::model::Model;
use super::reply::Reply;
use super::request::{Part, Request};
use super::rules;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    /// A published rule.
    Rule,
    /// A published rule on reasoning, which the client's own bytes can break once a reply was hidden.
    Reasoning,
    Window,
    /// A rule that the proxy can learn of only by being refused.
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub(super) cause: Cause,
    pub(super) message: String,
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self { cause: Cause::Rule, message }
    }
}

/// One request to the provider, and what came of it.
pub(super) struct Round {
    pub(super) request: Request,
    pub(super) outcome: Result<Reply, Refusal>,
}

/// The client's current request.
pub(super) struct Asked {
    pub(super) bytes: String,
    /// With all of its history, even if the provider holds that.
    pub(super) request: Request,
}

pub(super) struct World {
    pub(super) mix: Mix,
    pub(super) model: Model,
    pub(super) window: usize,
    pub(super) ties: Vec<[String; 2]>,
    /// Each Responses item, by its id.
    pub(super) items: HashMap<String, Value>,
    /// The history up to the end of each reply that can be continued.
    histories: HashMap<String, Vec<Part>>,
    pub(super) asked: Option<Asked>,
    /// The rounds of the client's current request.
    pub(super) rounds: Vec<Round>,
    pub(super) earlier_rounds: usize,
    pub(super) requests: usize,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let mut mix = Mix::new(seed);
        Self {
            window: if mix.has(SmallWindow) { mix.rng.usize(1_500..4_000) } else { usize::MAX },
            mix,
            model: Model::default(),
            ties: Vec::new(),
            items: HashMap::new(),
            histories: HashMap::new(),
            asked: None,
            rounds: Vec::new(),
            earlier_rounds: 0,
            requests: 0,
        }
    }

    pub(super) fn begin(&mut self, bytes: String, whole: Value) {
        let request = Request::new(self.mix.protocol, whole, &self.items);
        self.asked = Some(Asked { bytes, request });
        self.earlier_rounds += self.rounds.drain(..).count();
        self.requests += 1;
        self.model.begin(&mut self.mix);
    }

    /// A reply from before the client used the proxy.
    pub(super) fn reply_directly(&mut self, whole: Value) -> Reply {
        let request = Request::new(self.mix.protocol, whole, &self.items);
        Reply::new(request.protocol, self.reply(&request, 0, None))
    }

    /// Answers a request from the proxy with a whole reply.
    pub(super) fn receive(&mut self, raw: &str, body: Value) -> Result<Value, Refusal> {
        let mut request = Request::new(self.mix.protocol, body, &self.items);
        let admitted = self.admit(raw, &mut request);
        let whole = admitted.map(|signature| self.reply(&request, raw.len() / 4, signature));
        let outcome = whole.clone().map(|whole| Reply::new(request.protocol, whole));
        if let Ok(reply) = &outcome
            && self.mix.has(HeldHistory)
        {
            if let Some(used) = request.fields["thread"]["previous_message_id"].as_str() {
                self.histories.remove(used);
            }
            self.histories.insert(reply.id.clone(), [&request.parts[..], &reply.parts].concat());
        }
        self.rounds.push(Round { request, outcome });
        whole
    }

    fn reply(&mut self, request: &Request, input: usize, signature: Option<String>) -> Value {
        let whole = self.model.reply(&mut self.mix, request, input, signature, &mut self.ties);
        for item in crate::list(&whole["output"]) {
            self.items.extend(item["id"].as_str().map(|id| (id.to_owned(), item.clone())));
        }
        whole
    }

    /// Puts the held history before the request's own, and applies every rule. Returns the signature
    /// of the reply's thinking.
    fn admit(&mut self, raw: &str, request: &mut Request) -> Result<Option<String>, Refusal> {
        ensure!(self.rounds.len() < 40, "the rounds do not end");
        let previous = request.fields["previous_response_id"].as_str();
        if let Some(id) = previous.or(request.fields["thread"]["previous_message_id"].as_str()) {
            ensure!(self.histories.contains_key(id), "{id} is unknown, or was already continued");
            request.parts.splice(..0, self.histories[id].iter().cloned());
        }
        rules::check(request, &self.mix, &self.ties)?;
        if self.mix.has(CacheMarks) {
            rules::cache_marks(raw)?;
        }
        if let Some(message) = self.unknown_objection(raw, request) {
            return Err(Refusal { cause: Cause::Unknown, message: message.to_owned() });
        }
        if raw.len() / 4 > self.window && self.mix.always(SmallWindow) {
            let message =
                format!("prompt is too long: {} tokens > {} maximum", raw.len() / 4, self.window);
            return Err(Refusal { cause: Cause::Window, message });
        }
        let signature = match request.protocol {
            OpenAiResponses => rules::reasoning_has_its_item(&request.parts).map(|()| None),
            Anthropic if self.mix.always(BoundThinking) => rules::bound_thinking(request).map(Some),
            _ => Ok(Some(self.mix.id("signed"))),
        };
        signature.map_err(|message| Refusal { cause: Cause::Reasoning, message })
    }

    fn unknown_objection(&mut self, raw: &str, request: &Request) -> Option<&'static str> {
        let (mix, asked) = (&mut self.mix, self.asked.as_ref()?);
        if request.fields.get("tools").is_some() && mix.always(ModelWithoutTools) {
            return Some("this model does not support tools");
        }
        let objects = raw != asked.bytes && mix.always(RefusesChanges)
            || mix.has(RefusesFolds)
                && request.is_fold_of(&asked.request)
                && mix.always(RefusesFolds)
            || request.parts.iter().any(Part::is_our_call) && mix.always(RefusesOurResults);
        objects.then_some("Rule 7: this form is not on file.")
    }
}
