//! A reply as a strict client reads it, whole or from a stream.

use foldback_provider::Protocol::{self, OpenAiChat, OpenAiResponses};
use serde_json::{Value, json};

use super::request::{Kind, Part, parts};
use crate::agent::data;
use crate::list;

pub(super) struct Reply {
    pub(super) id: String,
    /// What it adds to a history.
    pub(super) items: Vec<Value>,
    pub(super) parts: Vec<Part>,
    pub(super) ending: Value,
    pub(super) usage: Value,
}

impl Reply {
    pub(super) fn new(protocol: Protocol, mut whole: Value) -> Self {
        let (items, ending) = match protocol {
            OpenAiChat => (
                vec![whole["choices"][0]["message"].clone()],
                &whole["choices"][0]["finish_reason"],
            ),
            OpenAiResponses => (list(&whole["output"]).to_vec(), &whole["status"]),
            _ => (
                vec![json!({"role": "assistant", "content": whole["content"]})],
                &whole["stop_reason"],
            ),
        };
        let (id, ending) = (whole["id"].as_str().unwrap_or_default().to_owned(), ending.clone());
        Self { id, parts: parts(items.clone()), items, ending, usage: whole["usage"].take() }
    }

    pub(super) fn read(protocol: Protocol, is_stream: bool, raw: &str) -> Result<Self, String> {
        ensure!(
            !raw.contains("\"error\""),
            "the reply ends in an error: {:?}",
            raw.trim().lines().last()
        );
        let whole = match (is_stream, protocol) {
            (false, _) => serde_json::from_str(raw).map_err(|error| error.to_string()),
            (true, OpenAiChat) => chat(raw),
            (true, OpenAiResponses) => responses(data(raw)),
            (true, _) => anthropic(data(raw)),
        };
        Ok(Self::new(protocol, whole.map_err(|fault| format!("a malformed reply: {fault}"))?))
    }

    pub(super) fn text(&self) -> String {
        self.parts.iter().map(Part::text).collect()
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.kind == Kind::Call)
    }
}

fn append(text: &mut Value, piece: &Value) {
    if let Some(piece) = piece.as_str() {
        *text = format!("{}{piece}", text.as_str().unwrap_or_default()).into();
    }
}

fn chat(stream: &str) -> Result<Value, String> {
    let end = stream.split_once("data: [DONE]");
    ensure!(end.is_some_and(|(_, rest)| rest.trim().is_empty()), "[DONE] is not its end");
    let (chunks, mut calls) = (data(stream), Vec::<Value>::new());
    let (mut message, mut ending) = (json!({}), &Value::Null);
    for chunk in &chunks {
        ensure!(chunk["id"] == chunks[0]["id"], "its id changes");
        let Some(choice) = chunk["choices"].get(0) else { continue };
        ensure!(ending.is_null(), "it goes on after its finish reason");
        ending = &choice["finish_reason"];
        for key in ["role", "content", "reasoning_content"] {
            append(&mut message[key], &choice["delta"][key]);
        }
        for piece in list(&choice["delta"]["tool_calls"]) {
            if piece["index"] == calls.len() {
                calls.push(json!({"type": "function", "id": piece["id"], "function": {"name": piece["function"]["name"]}}));
            }
            let call = piece["index"].as_u64().and_then(|index| calls.get_mut(index as usize));
            let call = call.ok_or("a call's index leaves a gap")?;
            append(&mut call["function"]["arguments"], &piece["function"]["arguments"]);
        }
    }
    ensure!(message["role"] == "assistant", "its role is {}", message["role"]);
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let usage = &chunks[chunks.len() - 1]["usage"];
    Ok(
        json!({"id": chunks[0]["id"], "choices": [{"message": message, "finish_reason": ending}], "usage": usage}),
    )
}

fn responses(events: Vec<Value>) -> Result<Value, String> {
    let [first, middle @ .., last] = &events[..] else { return Err("it is too short".into()) };
    ensure!(first["type"] == "response.created", "it starts with {}", first["type"]);
    ensure!(last["type"] == "response.completed", "it ends with {}", last["type"]);
    ensure!(first["response"]["id"] == last["response"]["id"], "its id changes");
    let is_counted =
        events.iter().zip(0..).all(|(event, number)| event["sequence_number"] == number);
    ensure!(is_counted, "its events are out of sequence");
    let (mut output, mut streamed) = (Vec::new(), None);
    for event in middle {
        ensure!(event["output_index"] == output.len(), "{} has the wrong index", event["type"]);
        if event["type"] == "response.output_item.added" {
            ensure!(streamed.replace(Value::Null).is_none(), "an item is not closed");
        }
        let text = streamed.as_mut().ok_or("an item is not opened")?;
        append(text, &event["delta"]);
        if event["type"] == "response.output_item.done" {
            let item = &event["item"];
            let whole = item.get("arguments").unwrap_or(&item["content"][0]["text"]);
            ensure!(streamed.take().as_ref() == Some(whole), "an item differs from its deltas");
            output.push(item.clone());
        }
    }
    ensure!(list(&last["response"]["output"]) == output, "its output differs from its items");
    Ok(last["response"].clone())
}

fn anthropic(mut events: Vec<Value>) -> Result<Value, String> {
    events.retain(|event| event["type"] != "ping");
    let [start, middle @ .., end, stop] = &events[..] else { return Err("it is too short".into()) };
    let frame = [start, end, stop].map(|event| &event["type"]);
    ensure!(frame == ["message_start", "message_delta", "message_stop"], "its frame is {frame:?}");
    let (mut blocks, mut open) = (Vec::new(), None);
    for event in middle {
        ensure!(event["index"] == blocks.len(), "{} has the wrong index", event["type"]);
        if let Some(block) = event.get("content_block") {
            ensure!(open.replace((block.clone(), Value::Null)).is_none(), "a block is not closed");
        }
        let (block, input) = open.as_mut().ok_or("a block is not opened")?;
        append(input, &event["delta"]["partial_json"]);
        for key in ["text", "thinking", "signature"] {
            if let Some(piece) = event["delta"].get(key) {
                append(&mut block[key], piece);
            }
        }
        if event["type"] == "content_block_stop" {
            if let Some(json) = input.as_str() {
                block["input"] = serde_json::from_str(json).map_err(|error| error.to_string())?;
            }
            blocks.push(block.take());
            open = None;
        }
    }
    let mut usage = start["message"]["usage"].clone();
    for (key, count) in end["usage"].as_object().ok_or("it has no usage")? {
        usage[key] = count.clone();
    }
    Ok(
        json!({"id": start["message"]["id"], "content": blocks, "stop_reason": end["delta"]["stop_reason"], "usage": usage}),
    )
}
