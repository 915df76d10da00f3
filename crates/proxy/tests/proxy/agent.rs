//! A client with the habits of real ones: it drops item ids and some reasoning, and writes each
//! call's arguments anew. It checks that every reply is well formed.

use foldback_provider::Protocol;
use serde_json::{Value, json};

use crate::{http, list};

#[derive(Clone)]
pub(crate) struct Agent {
    pub(crate) protocol: Protocol,
    pub(crate) streams: bool,
    pub(crate) items: Vec<Value>,
    pub(crate) key: String,
    /// The account of its ChatGPT login.
    pub(crate) account: Option<&'static str>,
    /// Members of each request, in place of the usual ones.
    pub(crate) fields: Value,
}

#[derive(Debug, Default)]
pub(crate) struct Reply {
    /// All that came, for finding what must not be in it.
    pub(crate) raw: String,
    pub(crate) text: String,
    /// The id of each call.
    pub(crate) calls: Vec<Value>,
    pub(crate) usage: Value,
}

/// An agent for each protocol, with and without streaming, that has been given a task.
pub(crate) fn agents() -> impl Iterator<Item = Agent> {
    Protocol::ALL
        .iter()
        .flat_map(|&protocol| [true, false].map(|streams| Agent::new(protocol, streams)))
}

/// The data of each event in a stream.
pub(crate) fn data(stream: &str) -> Vec<Value> {
    let lines =
        stream.lines().filter_map(|line| line.strip_prefix("data: ")).filter(|it| *it != "[DONE]");
    lines.map(|json| serde_json::from_str(json).unwrap()).collect()
}

fn append(text: &mut Value, piece: &Value) {
    *text = [text.as_str().unwrap_or_default(), piece.as_str().unwrap_or_default()].concat().into();
}

fn rewrite(arguments: &mut Value) {
    *arguments =
        format!("{:#}", serde_json::from_str::<Value>(arguments.as_str().unwrap()).unwrap()).into();
}

impl Agent {
    pub(crate) fn new(protocol: Protocol, streams: bool) -> Self {
        Self {
            protocol,
            streams,
            items: vec![json!({"role": "user", "content": "Read the book."})],
            key: "sk-secret".into(),
            account: None,
            fields: json!({}),
        }
    }

    pub(crate) fn say(&mut self, text: &str) {
        self.items.push(json!({"role": "user", "content": text}));
    }

    pub(crate) fn body(&self) -> Value {
        let (key, tool) = match self.protocol {
            Protocol::OpenAiChat => {
                ("messages", json!({"type": "function", "function": {"name": "read"}}))
            }
            Protocol::OpenAiResponses => ("input", json!({"type": "function", "name": "read"})),
            _ => ("messages", json!({"name": "read", "input_schema": {"type": "object"}})),
        };
        let mut body = json!({"model": "claude-opus-5-5", "stream": self.streams, "tools": [tool], key: self.items});
        body.as_object_mut().unwrap().extend(self.fields.as_object().unwrap().clone());
        body
    }

    pub(crate) async fn post(&self, url: &str) -> reqwest::Response {
        let mut request = http().post(format!("{url}{}", self.protocol.path()));
        if let Some(account) = self.account {
            request = request.header("chatgpt-account-id", account);
        }
        request.bearer_auth(&self.key).body(self.body().to_string()).send().await.unwrap()
    }

    /// Gets the next reply and adds it to the history, with `output` as the result of each call.
    pub(crate) async fn step(&mut self, url: &str, output: &str) -> Reply {
        let response = self.post(url).await;
        let (status, raw) = (response.status(), response.text().await.unwrap());
        assert!(status.is_success() && !raw.contains(r#""error""#), "{}: {raw}", self.protocol);
        let whole = match (self.streams, self.protocol) {
            (false, _) => serde_json::from_str(&raw).unwrap(),
            (true, Protocol::OpenAiChat) => gather_chat(&raw),
            (true, Protocol::OpenAiResponses) => gather_responses(&raw),
            (true, _) => gather_anthropic(&raw),
        };
        let mut reply = Reply { raw, usage: whole["usage"].clone(), ..Reply::default() };
        match self.protocol {
            Protocol::OpenAiChat => self.echo_chat(&whole["choices"][0], &mut reply, output),
            Protocol::OpenAiResponses => self.echo_responses(&whole, &mut reply, output),
            _ => self.echo_anthropic(&whole, &mut reply, output),
        }
        reply
    }

    fn echo_chat(&mut self, choice: &Value, reply: &mut Reply, output: &str) {
        let mut message = choice["message"].clone();
        message.as_object_mut().unwrap().remove("reasoning_content");
        reply.text = message["content"].as_str().unwrap_or_default().replace('\n', "");
        for call in
            message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten()
        {
            rewrite(&mut call["function"]["arguments"]);
            reply.calls.push(call["id"].clone());
        }
        assert_eq!(choice["finish_reason"] == "tool_calls", !reply.calls.is_empty());
        self.items.push(message);
        let result = |id| json!({"role": "tool", "tool_call_id": id, "content": output});
        self.items.extend(reply.calls.iter().map(result));
    }

    fn echo_responses(&mut self, response: &Value, reply: &mut Reply, output: &str) {
        for mut item in list(&response["output"]).iter().cloned() {
            item.as_object_mut().unwrap().remove("id");
            reply.text += item["content"][0]["text"].as_str().unwrap_or_default();
            if item["type"] == "function_call" {
                rewrite(&mut item["arguments"]);
                reply.calls.push(item["call_id"].clone());
            }
            self.items.push(item);
        }
        let result = |id| json!({"type": "function_call_output", "call_id": id, "output": output});
        self.items.extend(reply.calls.iter().map(result));
    }

    fn echo_anthropic(&mut self, message: &Value, reply: &mut Reply, output: &str) {
        let blocks = list(&message["content"]);
        reply.text = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
        reply.calls = blocks.iter().filter_map(|block| block.get("id").cloned()).collect();
        assert_eq!(message["stop_reason"] == "tool_use", !reply.calls.is_empty());
        self.items.push(json!({"role": "assistant", "content": blocks}));
        let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": output});
        if !reply.calls.is_empty() {
            self.items.push(json!({"role": "user", "content": reply.calls.iter().map(result).collect::<Value>()}));
        }
    }
}

fn gather_chat(stream: &str) -> Value {
    assert!(stream.trim_end().ends_with("data: [DONE]") && stream.matches("[DONE]").count() == 1);
    let (chunks, mut calls) = (data(stream), Vec::new());
    let (mut message, mut ends) = (json!({}), Vec::new());
    for chunk in &chunks {
        assert_eq!(chunk["id"], chunks[0]["id"]);
        let choice = &chunk["choices"][0];
        ends.extend(choice["finish_reason"].as_str());
        ["role", "content"].iter().for_each(|key| append(&mut message[key], &choice["delta"][key]));
        for piece in list(&choice["delta"]["tool_calls"]) {
            match calls.get_mut(piece["index"].as_u64().unwrap() as usize) {
                None => calls.push(piece.clone()),
                Some(call) => {
                    append(&mut call["function"]["arguments"], &piece["function"]["arguments"])
                }
            }
            assert_eq!(piece["index"], calls.len() - 1);
        }
    }
    assert_eq!((&message["role"], ends.len()), (&json!("assistant"), 1));
    message["tool_calls"] = calls.into();
    json!({"choices": [{"message": message, "finish_reason": ends[0]}], "usage": chunks.last().unwrap()["usage"]})
}

fn gather_responses(stream: &str) -> Value {
    let (events, mut output) = (data(stream), Vec::new());
    for (number, event) in events.iter().enumerate() {
        assert_eq!(event["sequence_number"], number);
        assert_eq!(event.get("response").is_some(), number == 0 || number == events.len() - 1);
        assert!(event.get("output_index").is_none_or(|index| *index == output.len()));
        if event["type"] == "response.output_item.done" {
            output.push(event["item"].clone());
        }
    }
    let response = &events.last().unwrap()["response"];
    assert_eq!(list(&response["output"]), output);
    response.clone()
}

fn gather_anthropic(stream: &str) -> Value {
    let (events, mut blocks) = (data(stream), Vec::new());
    let [start, middle @ .., end, stop] = &events[..] else { panic!("{stream}") };
    assert_eq!(
        [start, end, stop].map(|it| &it["type"]),
        ["message_start", "message_delta", "message_stop"]
    );
    for event in middle {
        blocks.extend(event.get("content_block").cloned());
        assert_eq!(event["index"], blocks.len() - 1);
        let block = blocks.last_mut().unwrap();
        for key in ["text", "signature", "partial_json"]
            .into_iter()
            .filter(|key| event["delta"][key].is_string())
        {
            append(&mut block[key], &event["delta"][key]);
        }
        if event["type"] == "content_block_stop"
            && let Some(json) = block.as_object_mut().unwrap().remove("partial_json")
        {
            block["input"] = serde_json::from_str(json.as_str().unwrap()).unwrap();
        }
    }
    let mut usage = start["message"]["usage"].clone();
    usage.as_object_mut().unwrap().extend(end["usage"].as_object().unwrap().clone());
    json!({"content": blocks, "stop_reason": end["delta"]["stop_reason"], "usage": usage})
}
