//! OpenTelemetry spans with GenAI attributes.
//!
//! Each model call's span repeats the whole prompt, so a call continues the earlier one whose reply
//! is the last in that prompt. This makes the calls into trees. The main thread leads to the latest
//! call of the largest tree.

mod messages;
mod spans;

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use foldback_provider::wire::Object;
use serde_json::Value;

use super::Thread;
use super::call::LoggedCall;
use super::values::{first, list, parse, string, text, tokens, usage};
use crate::cost::names::served_by;
use crate::schema::Usage;
use spans::{Span, Spans};

pub(super) fn detect(record: &Object<'_>) -> bool {
    let has = |key: &str| record.has(key);
    let is_span = has("attributes") && ["spanId", "span_id", "context"].into_iter().any(has);
    let holds_messages = has("messages") || has("role");
    is_span
        || !holds_messages
            && spans::HOLDERS.into_iter().any(has)
            && record.json().as_str().contains("\"attributes\"")
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    let mut spans = Vec::new();
    for record in records {
        spans::collect(&parse(record)?, &mut spans);
    }
    let spans = Spans::new(spans);
    let calls = model_calls(&spans)?;
    // A call that is made inside a tool belongs to a sub-agent.
    let is_tool = |index: usize| spans.list[index].operation() == "execute_tool";
    let is_in_tool = |call: &ModelSpan<'_>| spans.ancestors(call.index).any(is_tool);
    let has_main = !calls.iter().all(is_in_tool);
    let (in_tools, calls): (Vec<_>, Vec<_>) =
        calls.into_iter().partition(|call| has_main && is_in_tool(call));
    let main = main_thread(&calls);
    let on_thread: HashSet<_> = main.iter().map(|call| call.index).collect();
    for call in in_tools.iter().chain(&calls).filter(|call| !on_thread.contains(&call.index)) {
        thread.side_call(logged(call.span));
    }

    let mut previous: Option<&ModelSpan<'_>> = None;
    for &call in &main {
        add(call, previous, thread);
        previous = Some(call);
    }
    // No later prompt holds the results of the last reply, but the tools' own spans may.
    for span in spans.list.iter().filter(|span| span.operation() == "execute_tool") {
        let call_id = string(&span.attributes["gen_ai.tool.call.id"]);
        if let Some(result) = span.attributes.get("gen_ai.tool.call.result")
            && thread.messages.awaits(call_id)
        {
            thread.messages.result(call_id, text(result).into(), false);
        }
    }
    Ok(())
}

/// The span of a model call that got a reply.
struct ModelSpan<'a> {
    index: usize,
    span: &'a Span,
    prompt: Vec<Value>,
    reply: Value,
}

impl ModelSpan<'_> {
    fn last_reply_in_prompt(&self) -> Option<usize> {
        self.prompt.iter().rposition(|message| message["role"] == "assistant")
    }

    /// The conversation and the agent that it belongs to, if the span names the conversation.
    fn owner(&self) -> Option<(&str, &str, String)> {
        let attributes = &self.span.attributes;
        let system = self.prompt.first().filter(|message| message["role"] == "system");
        let system = system.map(gist).unwrap_or_default();
        let conversation = attributes["gen_ai.conversation.id"].as_str()?;
        Some((conversation, string(&attributes["gen_ai.agent.name"]), system))
    }
}

/// Where several layers of instrumentation report one call, the innermost span stands for it.
fn model_calls(spans: &Spans) -> Result<Vec<ModelSpan<'_>>, String> {
    let mut calls = Vec::new();
    for (index, span) in spans.list.iter().enumerate() {
        if matches!(span.operation(), "" | "chat" | "generate_content" | "text_completion")
            && let Some(reply) = messages::reply_of(&span.attributes)?
        {
            let prompt = messages::prompt_of(&span.attributes)?;
            calls.push(ModelSpan { index, span, prompt, reply });
        }
    }
    let outer: HashSet<_> = calls.iter().flat_map(|call| spans.ancestors(call.index)).collect();
    calls.retain(|call| !outer.contains(&call.index));
    Ok(calls)
}

fn main_thread<'c, 's>(calls: &'c [ModelSpan<'s>]) -> Vec<&'c ModelSpan<'s>> {
    let (mut by_prompt, mut by_reply, mut by_owner) =
        (HashMap::new(), HashMap::new(), HashMap::new());
    let (mut parents, mut roots) = (Vec::new(), Vec::<usize>::new());
    for (index, call) in calls.iter().enumerate() {
        let continued = call.last_reply_in_prompt().and_then(|last| {
            let by_prompt = by_prompt.get(&hash_of(&call.prompt[..last]));
            by_prompt.or_else(|| by_reply.get(&gist(&call.prompt[last])))
        });
        // After a summary, nothing in the prompt leads back, but the conversation's id does.
        let parent = continued.or_else(|| by_owner.get(&call.owner()?)).copied();
        roots.push(parent.map_or(index, |parent: usize| roots[parent]));
        parents.push(parent);
        by_prompt.insert(hash_of(&call.prompt), index);
        by_reply.insert(gist(&call.reply), index);
        by_owner.extend(call.owner().map(|owner| (owner, index)));
    }
    let mut sizes = vec![0; calls.len()];
    roots.iter().for_each(|&root| sizes[root] += 1);
    let last = (0..calls.len()).max_by_key(|&index| sizes[roots[index]]);
    let backwards = std::iter::successors(last, |&index| parents[index]);
    let mut main: Vec<_> = backwards.map(|index| &calls[index]).collect();
    main.reverse();
    main
}

/// What identifies a message both as a reply and in a later prompt: its text and its calls' ids.
fn gist(message: &Value) -> String {
    let blocks = list(&message["content"]).iter();
    let texts = blocks.map(|it| it.as_str().unwrap_or_else(|| string(first(it, &["text", "id"]))));
    let calls = list(&message["tool_calls"]).iter().map(|it| string(first(it, &["id", "name"])));
    texts.chain(calls).map(str::trim).collect()
}

/// The system prompt is left out, since it may hold the time.
fn hash_of(prompt: &[Value]) -> u64 {
    let mut hasher = DefaultHasher::new();
    prompt.iter().filter(|it| it["role"] != "system").for_each(|it| gist(it).hash(&mut hasher));
    hasher.finish()
}

/// Adds what is new in a call's prompt, and then its reply.
fn add(call: &ModelSpan<'_>, previous: Option<&ModelSpan<'_>>, thread: &mut Thread) {
    let attributes = &call.span.attributes;
    let mut known = 0;
    if let Some(previous) = previous {
        let opening = call.prompt.iter().take_while(|it| it["role"] == "system").count();
        known = call.last_reply_in_prompt().map_or(opening, |last| last + 1);
        if known <= previous.prompt.len() {
            thread.compaction();
        }
    } else {
        thread.recording.tools = messages::tools_of(attributes);
    }
    for message in &call.prompt[known..] {
        thread.push_value(in_role(message, message["role"].as_str().unwrap_or("user")));
    }
    if let Some(reply) = thread.push_value(in_role(&call.reply, "assistant")) {
        *thread.call(reply) = logged(call.span);
    }
}

fn logged(span: &Span) -> LoggedCall {
    let (attributes, mut call) = (&span.attributes, LoggedCall::default());
    call.key = format!("{} {:?}", attributes["gen_ai.response.id"], span.start);
    call.recorded.model = served_by(
        string(first(attributes, &["gen_ai.provider.name", "gen_ai.system"])),
        string(first(attributes, &["gen_ai.response.model", "gen_ai.request.model"])),
    );
    call.recorded.time = span.start;
    call.report(usage_of(attributes));
    call
}

fn in_role(message: &Value, role: &str) -> Value {
    let mut message = message.clone();
    message["role"] = role.into();
    message
}

fn usage_of(attributes: &Value) -> Usage {
    let count = |names: &[&str]| {
        let values = names.iter().map(|name| tokens(&attributes[format!("gen_ai.usage.{name}")]));
        values.max().unwrap_or_default()
    };
    let read = count(&["cache_read.input_tokens", "cache_read_input_tokens"]);
    let written = count(&[
        "cache_write.input_tokens",
        "cache_creation.input_tokens",
        "cache_creation_input_tokens",
    ]);
    // The convention includes the cache in the input, but some instrumentation does not.
    let input = count(&["input_tokens", "prompt_tokens"]);
    let input = if input < read + written { input + read + written } else { input };
    usage(input, read, written, count(&["output_tokens", "completion_tokens"]))
}
