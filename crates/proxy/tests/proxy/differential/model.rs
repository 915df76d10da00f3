//! A model that works with the client's tools, and with ours where it may.

use foldback_provider::Protocol::{Anthropic, OpenAiChat, OpenAiResponses};
use serde_json::{Value, json};

use super::mix::Feature::*;
use super::mix::Mix;
use super::request::{Request, Role, open_server_call};
use super::spelling;
use super::tags::{MODEL, TOOL, USER, tagged, tags};
use crate::speech::OUTPUT_TOKENS;

pub(super) const REASONING_TOKENS: u64 = 4;
pub(super) const COST: f64 = 0.25;
pub(super) const NOTES: &str = "NOTED: the missing crates are behind the hoist.";

#[derive(Default)]
pub(super) struct Model {
    /// The whole content of each file that it has written.
    pub(super) files: Vec<Value>,
    /// What it means to do before it answers the client's current request.
    recalls_for_ever: bool,
    copies: bool,
}

/// One reply, in the order in which it is sent.
#[derive(Default)]
struct Draft {
    /// The result of the provider's own tool, which the last reply called.
    opening: Option<Value>,
    signature: Option<String>,
    text: String,
    /// Items that are neither text nor calls for the client to run.
    others: Vec<Value>,
    calls: Vec<Value>,
}

impl Draft {
    fn call(&mut self, mix: &mut Mix, name: &str, arguments: Value) -> String {
        let id = mix.id("call");
        self.calls.push(spelling::call(mix.protocol, &id, name, &arguments));
        id
    }

    fn shell(&mut self, mix: &mut Mix) -> String {
        let command = tagged(mix, MODEL, 0);
        self.call(mix, "shell", json!({"command": format!("cat {command}")}))
    }

    fn recall(&mut self, mix: &mut Mix) {
        mix.reach("recall");
        if mix.chance(50) {
            self.call(mix, "search_trace", json!({"query": "pears"}));
        } else {
            self.call(mix, "read_trace", json!({"msg_id": 1, "record": 2}));
        }
    }

    fn last_call(&mut self) -> &mut Value {
        self.calls.last_mut().unwrap()
    }

    fn call_server_tool(&mut self, mix: &mut Mix, name: &str) -> String {
        let id = mix.id("srvtoolu");
        self.others.push(json!({"type": "server_tool_use", "id": id, "name": name, "input": {}}));
        id
    }

    fn call_from_program(&mut self, mix: &mut Mix, program: &str) {
        self.shell(mix);
        self.last_call()["caller"] = json!({"type": "code_execution_20260120", "tool_id": program});
    }

    fn whole(self, mix: &mut Mix, request: &Request, input: usize) -> Value {
        let (id, has_calls) = (mix.id("reply"), !self.calls.is_empty());
        let text = Some(self.text).filter(|text| !text.is_empty());
        let details = json!({"reasoning_tokens": REASONING_TOKENS});
        let rest = self.others.into_iter();
        match mix.protocol {
            OpenAiChat => {
                let mut message =
                    json!({"role": "assistant", "content": text, "reasoning_content": "Hm."});
                if has_calls {
                    message["tool_calls"] = self.calls.into();
                }
                let reason = if has_calls { "tool_calls" } else { "stop" };
                let usage = json!({"prompt_tokens": input, "completion_tokens": OUTPUT_TOKENS, "completion_tokens_details": details, "cost": COST});
                json!({"id": id, "choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage})
            }
            OpenAiResponses => {
                let thought = json!({"type": "reasoning", "id": mix.id("rs"), "summary": [], "encrypted_content": mix.id("sealed")});
                let text = text.map(|text| json!({"type": "message", "id": mix.id("msg"), "role": "assistant", "content": [{"type": "output_text", "text": text}]}));
                let output: Value =
                    [thought].into_iter().chain(text).chain(rest).chain(self.calls).collect();
                let usage = json!({"input_tokens": input, "output_tokens": OUTPUT_TOKENS, "output_tokens_details": details, "cost": COST});
                json!({"id": id, "status": "completed", "output": output, "usage": usage, "tools": request.fields["tools"]})
            }
            _ => {
                let thought = self.signature.map(|signature| json!({"type": "thinking", "thinking": "Hm.", "signature": signature}));
                let text = text.map(|text| json!({"type": "text", "text": text}));
                let content: Value = self
                    .opening
                    .into_iter()
                    .chain(thought)
                    .chain(text)
                    .chain(rest)
                    .chain(self.calls)
                    .collect();
                let reason = if has_calls { "tool_use" } else { "end_turn" };
                let usage = json!({"input_tokens": input, "output_tokens": OUTPUT_TOKENS});
                json!({"id": id, "role": "assistant", "content": content, "stop_reason": reason, "usage": usage})
            }
        }
    }
}

impl Model {
    /// Prepares for a new request of the client's.
    pub(super) fn begin(&mut self, mix: &mut Mix) {
        self.recalls_for_ever = mix.sometimes(RecallsForEver, 20);
        self.copies = mix.sometimes(HugeArguments, 50);
    }

    /// The whole reply to a request of `input` tokens. What belongs together in it is added to `ties`.
    pub(super) fn reply(
        &mut self,
        mix: &mut Mix,
        request: &Request,
        input: usize,
        signature: Option<String>,
        ties: &mut Vec<[String; 2]>,
    ) -> Value {
        let mut draft = Draft::default();
        if let Some(open) = open_server_call(&request.parts) {
            if open.name() == "code_execution" && request.may_call("shell") && mix.chance(60) {
                draft.call_from_program(mix, &open.id);
                return draft.whole(mix, request, input);
            }
            let (kind, output) = (format!("{}_tool_result", open.name()), tagged(mix, TOOL, 20));
            draft.opening =
                Some(json!({"type": kind, "tool_use_id": open.id, "content": {"stdout": output}}));
        }
        draft.signature = signature;
        if !self.use_our_tools(mix, request, &mut draft) && !self.copy(mix, request, &mut draft) {
            self.work(mix, request, &mut draft, ties);
        }
        let runs_program = draft.calls.iter().any(|call| call.get("caller").is_some());
        if !draft.calls.is_empty() && !runs_program && mix.sometimes(ServerTools, 35) {
            if mix.protocol == Anthropic {
                draft.call_server_tool(mix, "web_search");
            } else {
                let (id, place) = (
                    mix.id("hosted"),
                    json!({"type": "container_reference", "container_id": "c1"}),
                );
                draft.others.push(json!({"type": "shell_call", "id": mix.id("sh"), "call_id": id, "status": "completed", "action": {"commands": ["ls"]}, "environment": place}));
                draft.others.push(json!({"type": "shell_call_output", "id": mix.id("sho"), "call_id": id, "status": "completed", "output": []}));
            }
        }
        draft.whole(mix, request, input)
    }

    /// Keeps notes or recalls, if it does so now.
    fn use_our_tools(&self, mix: &mut Mix, request: &Request, draft: &mut Draft) -> bool {
        if request.may_call("keep_notes") && request.is_reminded() && mix.chance(90) {
            mix.reach("notes");
            let said = request.parts.iter().filter(|part| part.role == Role::User);
            let said = tags(said.map(|part| &part.value));
            let quoted = said.iter().find(|tag| tag.starts_with(USER)).unwrap_or(&"");
            draft.call(mix, "keep_notes", json!({"text": format!("{NOTES} See ^{quoted}^.")}));
            if request.may_call("shell") && mix.chance(30) {
                draft.shell(mix);
            }
            return true;
        }
        if !request.may_call("search_trace") {
            return false;
        }
        if self.recalls_for_ever || mix.sometimes(Recalls, 20) {
            draft.recall(mix);
        } else if mix.sometimes(RecallsWithText, 20) {
            draft.text =
                if request.is_typed() { r#"{"count":null}"# } else { "Let me look. " }.into();
            draft.recall(mix);
        } else if request.may_call("shell") && mix.sometimes(RecallsBesideCall, 20) {
            draft.recall(mix);
            draft.shell(mix);
            mix.rng.shuffle(&mut draft.calls);
        }
        !draft.calls.is_empty()
    }

    /// Writes a file again from what it is shown of an earlier call, if it does so now.
    fn copy(&mut self, mix: &mut Mix, request: &Request, draft: &mut Draft) -> bool {
        let mut writes = request.parts.iter().filter(|part| part.name() == "write");
        let Some(shown) = writes.rfind(|part| part.arguments()["content"].is_string()) else {
            return false;
        };
        if !request.may_call("write") || !std::mem::take(&mut self.copies) {
            return false;
        }
        let content = &shown.arguments()["content"];
        if !self.files.contains(content) {
            mix.reach("copied clip");
        }
        draft.call(mix, "write", json!({"path": "copy.txt", "content": content}));
        true
    }

    /// Answers, or calls the client's tools.
    fn work(
        &mut self,
        mix: &mut Mix,
        request: &Request,
        draft: &mut Draft,
        ties: &mut Vec<[String; 2]>,
    ) {
        let answers = !request.may_call("shell") || !request.must_call() && mix.chance(20);
        if answers || mix.chance(30) {
            let tokens = if answers { mix.rng.usize(20..300) } else { 10 };
            let words = tagged(mix, MODEL, tokens);
            draft.text =
                if request.is_typed() { json!({"count": words}).to_string() } else { words };
        }
        if answers {
            return;
        }
        if mix.sometimes(Programs, 35) {
            let program = draft.call_server_tool(mix, "code_execution");
            return draft.call_from_program(mix, &program);
        }
        let id = draft.shell(mix);
        if mix.protocol != OpenAiChat && mix.sometimes(UnknownItems, 40) {
            let (serial, outlook) = (mix.id("forecast"), tagged(mix, TOOL, 10));
            draft
                .others
                .push(json!({"type": "forecast", "serial": serial, "input": {"outlook": outlook}}));
            ties.push([serial, id]);
        }
        if request.may_call("write") && mix.sometimes(HugeArguments, 25) {
            self.files.push(tagged(mix, MODEL, 1_100).into());
            draft.call(mix, "write", json!({"path": "stock.txt", "content": self.files.last()}));
        } else if request.may_call("survey") && mix.sometimes(AsyncResults, 30) {
            draft.call(mix, "survey", json!({}));
            if mix.protocol == OpenAiResponses {
                draft.last_call()["async"] = true.into();
            }
        } else if mix.chance(15) {
            draft.shell(mix);
        }
    }
}
