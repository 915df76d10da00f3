//! A client that keeps its own history, with the habits that its seed gave it.

use foldback_provider::Protocol::{Anthropic, OpenAiChat, OpenAiResponses};
use serde_json::{Value, json};

use super::mix::Feature::*;
use super::mix::Mix;
use super::reply::Reply;
use super::request::open_server_call;
use super::spelling::{self, history_key, user_text};
use super::tags::{CLIENT, TOOL, USER, tagged, tags};

#[derive(Clone)]
pub(super) struct Client {
    /// The members that all of its requests have.
    fields: Value,
    items: Vec<Value>,
    /// The id of the last reply that the provider holds, and how many of the items end with it.
    held: Option<(String, usize)>,
    /// The calls whose results will come late.
    running: Vec<String>,
    /// While a call of the provider's own tool is open, only results may be sent.
    awaits_server: bool,
    cache_mark: Value,
}

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

impl Client {
    pub(super) fn new(mix: &mut Mix) -> Self {
        let protocol = mix.protocol;
        let model = match protocol {
            Anthropic if mix.has(BoundThinking) => "claude-opus-5-5",
            Anthropic => "claude-haiku-4-5",
            _ if mix.always(AlternatingRoles) => "gemma-4",
            _ => "gpt-6.1-terra",
        };
        let (mut fields, mut items) =
            (json!({"model": model, "stream": mix.always(Streams)}), Vec::new());
        match mix.protocol {
            OpenAiChat => items.push(json!({"role": "system", "content": "You are a clerk."})),
            OpenAiResponses => fields["instructions"] = "You are a clerk.".into(),
            _ => fields["system"] = json!([{"type": "text", "text": "You are a clerk."}]),
        }
        if !mix.has(ModelWithoutTools) && !mix.always(NoTools) {
            let mut names = ["shell", "write", "survey"].map(String::from).to_vec();
            if mix.always(ManyTools) {
                names.extend((names.len()..128).map(|number| format!("t{number}")));
            }
            fields["tools"] = names.iter().map(|name| spelling::tool(mix.protocol, name)).collect();
        }
        if mix.has(Programs) {
            fields["container"] = mix.id("container").into();
        }
        let mut cache_mark = json!({"type": "ephemeral"});
        if mix.chance(50) {
            cache_mark["ttl"] = "1h".into();
        }
        let mut client = Self {
            fields,
            items,
            held: None,
            running: Vec::new(),
            awaits_server: false,
            cache_mark,
        };
        client.ask(mix);
        client
    }

    /// The next request, with the whole history.
    pub(super) fn whole_body(&self, mix: &mut Mix) -> Value {
        let (mut body, mut items) = (self.fields.clone(), self.items.clone());
        for (feature, choice) in
            [(ChoiceForced, "shell"), (ChoiceNone, "none"), (ChoiceRequired, "required")]
        {
            if body.get("tools").is_some() && mix.sometimes(feature, 50) {
                body["tool_choice"] = spelling::tool_choice(mix.protocol, choice);
            }
        }
        if mix.sometimes(TypedAnswers, 80) {
            let (key, format) = spelling::answer_format(mix.protocol);
            body[key] = format;
        }
        if mix.always(BlankedResults) {
            blank_old_results(&mut items);
        }
        if mix.always(CacheMarks) {
            body["system"][0]["cache_control"] = self.cache_mark.clone();
            let messages = items.iter_mut().rev().filter(|item| item["role"] == "user");
            for message in messages.take(mix.rng.usize(1..=3)) {
                message["content"][0]["cache_control"] = self.cache_mark.clone();
            }
        }
        if !self.awaits_server && mix.always(PassingMessage) {
            items.push(user(format!("<status>{}</status>", tagged(mix, CLIENT, 0))));
        }
        body[history_key(mix.protocol)] = items.into();
        body
    }

    /// What is sent of `whole`: all but the history that the provider holds.
    pub(super) fn bytes(&self, mix: &mut Mix, whole: &Value) -> String {
        if !mix.has(HeldHistory) {
            return whole.to_string();
        }
        let mut body = whole.clone();
        if let Some((id, count)) = &self.held
            && mix.always(HeldHistory)
        {
            body[history_key(mix.protocol)].as_array_mut().unwrap().drain(..count);
            match mix.protocol {
                Anthropic => {
                    body["thread"] = json!({"type": "continue", "previous_message_id": id})
                }
                _ => body["previous_response_id"] = id.as_str().into(),
            }
        } else if mix.protocol == Anthropic {
            body["thread"] = json!({"type": "create"});
        }
        body.to_string()
    }

    /// Adds a reply to the history, and then the results of its calls or the user's next message.
    pub(super) fn take(
        &mut self,
        mix: &mut Mix,
        reply: &Reply,
        is_held: bool,
        ties: &mut Vec<[String; 2]>,
    ) {
        self.items.extend(reply.items.iter().map(|item| echo(mix, item.clone())));
        self.held = is_held.then(|| (reply.id.clone(), self.items.len()));
        self.awaits_server = open_server_call(&reply.parts).is_some()
            || reply.calls().any(|call| call.value.get("caller").is_some());
        let Some(first_call) = reply.calls().next() else { return self.ask(mix) };

        let (mut results, mut beside) = (self.results(mix, reply), Vec::new());
        if !self.awaits_server {
            if mix.sometimes(TextBesideResults, 40) {
                let text = format!("<system-reminder>{}</system-reminder>", tagged(mix, USER, 10));
                beside.push(user_text(mix.protocol, &text));
            }
            if mix.sometimes(Pictures, 15) {
                beside.push(spelling::picture(mix.protocol));
            }
            if mix.sometimes(UnknownItems, 40) {
                let key = if mix.protocol == OpenAiChat { "role" } else { "type" };
                let serial = mix.id("audit");
                let entry = tagged(mix, TOOL, 10);
                let mut audit = json!({key: "audit", "serial": serial, "entry": entry});
                // An item between two steps could belong to either, unless it says which.
                if mix.protocol != Anthropic {
                    audit["audited_call_id"] = first_call.id.as_str().into();
                }
                results.push(audit);
                ties.push([serial, first_call.id.clone()]);
            }
        }
        if mix.protocol == Anthropic {
            self.items.push(user([results, beside].concat()));
        } else {
            self.items.extend(results);
            if !beside.is_empty() {
                self.items.push(user(beside));
            }
        }
        self.add_counter(mix);
    }

    fn results(&mut self, mix: &mut Mix, reply: &Reply) -> Vec<Value> {
        let protocol = mix.protocol;
        let late = if mix.chance(25) { self.running.pop() } else { None };
        let mut results = Vec::new();
        for call in reply.calls() {
            if call.name() == "survey" {
                self.running.push(call.id.clone());
                if protocol == Anthropic {
                    results.push(json!({"type": "tool_result", "tool_use_id": call.id, "status": "running", "content": "Started."}));
                }
                continue;
            }
            let tokens = if mix.sometimes(HugeInput, 15) { 2_600 } else { mix.rng.usize(80..380) };
            let mut output = Value::from(tagged(mix, TOOL, tokens));
            if protocol != OpenAiChat && mix.sometimes(Pictures, 15) {
                output = json!([
                    user_text(protocol, output.as_str().unwrap()),
                    spelling::picture(protocol)
                ]);
            }
            results.push(spelling::result(protocol, &call.id, output));
        }
        if let Some(id) = late {
            let mut result = spelling::result(protocol, &id, tagged(mix, TOOL, 40).into());
            result["status"] = "completed".into();
            results.push(result);
        }
        results
    }

    fn ask(&mut self, mix: &mut Mix) {
        let tokens = if mix.sometimes(HugeInput, 15) { 2_600 } else { mix.rng.usize(10..80) };
        let text = tagged(mix, USER, tokens);
        self.items.push(user(vec![user_text(mix.protocol, &text)]));
        self.add_counter(mix);
    }

    fn add_counter(&mut self, mix: &mut Mix) {
        if !self.awaits_server && mix.sometimes(SystemMessages, 80) {
            let role = if mix.protocol == OpenAiResponses { "developer" } else { "system" };
            let left = 900_000 - 2_913 * self.items.len();
            self.items.push(json!({"role": role, "content": format!("<total_tokens>{left} tokens left</total_tokens>")}));
        }
    }

    /// The user removes a word from one of their messages, and leaves the rest of the history.
    pub(super) fn edit(&mut self, mix: &mut Mix) {
        let said: Vec<_> =
            tags(&self.items).into_iter().filter(|tag| tag.starts_with(USER)).collect();
        let Some(tag) = mix.rng.choice(said) else { return };
        let edited = json!(self.items).to_string().replace(&format!("^{tag}^"), "[removed]");
        self.items = serde_json::from_str(&edited).unwrap();
    }
}

/// An item of a reply, as the client stores it.
fn echo(mix: &mut Mix, mut item: Value) -> Value {
    let is_referenced = match item["type"].as_str() {
        Some("reasoning" | "message") => mix.always(References),
        Some("function_call") => mix.always(CallReferences),
        _ => false,
    };
    if is_referenced {
        return json!({"type": "item_reference", "id": item["id"]});
    }
    if mix.always(RewrittenCalls) {
        item.as_object_mut().unwrap().retain(|key, _| key != "id" && key != "reasoning_content");
        for path in ["/arguments", "/tool_calls/0/function/arguments"] {
            if let Some(Value::String(json)) = item.pointer_mut(path) {
                *json = format!("{:#}", serde_json::from_str::<Value>(json).unwrap());
            }
        }
    }
    item
}

fn blank_old_results(items: &mut [Value]) {
    let mut outputs = Vec::new();
    for item in items {
        if item["role"] == "tool" {
            outputs.push(&mut item["content"]);
        } else if item["type"] == "function_call_output" {
            outputs.push(&mut item["output"]);
        } else if let Some(Value::Array(blocks)) = item.get_mut("content") {
            let results = blocks.iter_mut().filter(|block| block["type"] == "tool_result");
            outputs.extend(results.map(|result| &mut result["content"]));
        }
    }
    for output in outputs.into_iter().rev().skip(7) {
        *output = "[cleared]".into();
    }
}
