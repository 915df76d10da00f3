//! A request in any protocol, as a flat list of parts.

use std::collections::{BTreeSet, HashMap};

use foldback_provider::Protocol::{self, OpenAiResponses};
use serde_json::{Value, json};

use super::spelling::{answer_format, history_key};
use super::tags::tags;
use crate::list;

pub(super) const OUR_TOOLS: [&str; 3] = ["search_trace", "read_trace", "keep_notes"];

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(super) enum Role {
    System,
    User,
    Model,
    /// A result that is an item of its own, or an unknown item of the client's.
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Reasoning,
    Call,
    Result,
    Other,
}

/// A block of a message, a call, or an item that has no blocks. It has no cache mark.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) role: Role,
    pub(super) kind: Kind,
    pub(super) starts_message: bool,
    /// The id of the call that it makes or answers, or else its own.
    pub(super) id: String,
    pub(super) value: Value,
}

impl Part {
    fn new(role: Role, mut value: Value) -> Self {
        unmark(&mut value);
        let kind = match value["type"].as_str().or(value["role"].as_str()).unwrap_or_default() {
            "text" | "input_text" | "output_text" => Kind::Text,
            "thinking" | "reasoning" => Kind::Reasoning,
            "function" | "function_call" | "tool_use" => Kind::Call,
            "tool" | "function_call_output" | "tool_result" => Kind::Result,
            _ => Kind::Other,
        };
        let keys = ["call_id", "tool_use_id", "tool_call_id", "serial", "id"];
        let id = keys.iter().find_map(|key| value[key].as_str()).unwrap_or_default().to_owned();
        Self { role, kind, starts_message: false, id, value }
    }

    pub(super) fn text(&self) -> &str {
        self.value["text"].as_str().unwrap_or_default()
    }

    pub(super) fn name(&self) -> &str {
        name(&self.value)
    }

    pub(super) fn is_our_call(&self) -> bool {
        self.kind == Kind::Call && OUR_TOOLS.contains(&self.name())
    }

    pub(super) fn arguments(&self) -> Value {
        match self.value.get("function").unwrap_or(&self.value)["arguments"].as_str() {
            Some(json) => serde_json::from_str(json).unwrap_or_default(),
            None => self.value["input"].clone(),
        }
    }
}

fn name(value: &Value) -> &str {
    value.get("function").unwrap_or(value)["name"].as_str().unwrap_or_default()
}

pub(super) fn unmark(value: &mut Value) {
    if let Some(members) = value.as_object_mut() {
        members.remove("cache_control");
    }
}

fn take_list(value: &mut Value, key: &str) -> Vec<Value> {
    match value.get_mut(key).map(Value::take) {
        Some(Value::Array(values)) => values,
        Some(Value::String(text)) if !text.is_empty() => {
            vec![json!({"type": "text", "text": text})]
        }
        _ => Vec::new(),
    }
}

pub(super) fn parts(items: impl IntoIterator<Item = Value>) -> Vec<Part> {
    let mut parts = Vec::new();
    for mut item in items {
        let role = match item["role"].as_str().or(item["type"].as_str()).unwrap_or_default() {
            "system" | "developer" => Role::System,
            "user" => Role::User,
            "tool" | "function_call_output" | "audit" => Role::Other,
            _ => Role::Model,
        };
        let mut values = Vec::new();
        if role != Role::Other && item.get("role").is_some() {
            values = take_list(&mut item, "content");
            values.extend(take_list(&mut item, "tool_calls"));
            if values.is_empty() {
                values.push(json!({"type": "text", "text": ""}));
            }
        } else {
            values.push(item);
        }
        let start = parts.len();
        parts.extend(values.into_iter().map(|value| Part::new(role, value)));
        parts[start].starts_message = true;
    }
    parts
}

pub(super) struct Request {
    pub(super) protocol: Protocol,
    /// All but the history.
    pub(super) fields: Value,
    pub(super) parts: Vec<Part>,
}

impl Request {
    /// `stored` has the items that an `item_reference` may stand for.
    pub(super) fn new(
        protocol: Protocol,
        mut body: Value,
        stored: &HashMap<String, Value>,
    ) -> Self {
        let mut items = take_list(&mut body, history_key(protocol));
        if protocol == OpenAiResponses {
            for item in items.iter_mut().filter(|item| item["type"] == "item_reference") {
                *item = stored[item["id"].as_str().unwrap()].clone();
            }
        }
        Self { protocol, fields: body, parts: parts(items) }
    }

    pub(super) fn is_typed(&self) -> bool {
        self.fields.get(answer_format(self.protocol).0).is_some()
    }

    fn choice(&self) -> &str {
        let choice = &self.fields["tool_choice"];
        choice.as_str().or(choice["type"].as_str()).unwrap_or("auto")
    }

    pub(super) fn must_call(&self) -> bool {
        match self.choice() {
            "auto" | "none" => false,
            "allowed_tools" => self.fields["tool_choice"].to_string().contains("required"),
            _ => true,
        }
    }

    pub(super) fn may_call(&self, tool: &str) -> bool {
        let is_allowed = matches!(self.choice(), "auto" | "any" | "required")
            || self.fields["tool_choice"].to_string().contains(tool);
        is_allowed && list(&self.fields["tools"]).iter().any(|offered| name(offered) == tool)
    }

    /// What follows the model's last reply.
    pub(super) fn newest(&self) -> &[Part] {
        self.parts.rsplit(|part| part.role == Role::Model).next().unwrap_or_default()
    }

    pub(super) fn is_reminded(&self) -> bool {
        let asks = |part: &Part| part.value.to_string().contains("keep_notes");
        let last_reply = self.parts.iter().rev().skip(self.newest().len());
        let mut last_reply = last_reply.take_while(|part| part.role == Role::Model);
        !last_reply.any(|part| part.name() == "keep_notes") && self.newest().iter().any(asks)
    }

    pub(super) fn tags(&self) -> BTreeSet<&str> {
        tags(self.parts.iter().map(|part| &part.value))
    }

    /// Whether it lacks one of the replies in `whole`.
    pub(super) fn is_fold_of(&self, whole: &Self) -> bool {
        fn replies(request: &Request) -> BTreeSet<&str> {
            let parts = request.parts.iter().filter(|part| part.role == Role::Model);
            tags(parts.map(|part| &part.value))
        }
        !replies(self).is_superset(&replies(whole))
    }
}

/// The last call of one of Anthropic's own tools, if it has no result yet.
pub(super) fn open_server_call(parts: &[Part]) -> Option<&Part> {
    let at = parts.iter().rposition(|part| part.id.starts_with("srvtoolu"))?;
    Some(&parts[at]).filter(|part| part.value["type"] == "server_tool_use")
}
