//! opencode's exports: messages of `info` and `parts`, where one part holds a call and its result.

use foldback_provider::wire::{Object, image_at};
use serde_json::Value;

use super::Thread;
use super::call::LoggedCall;
use super::records::time;
use super::values::{list, parse, string, text, tokens, usage};
use crate::cost::names::served_by;
use crate::schema::{AssistantPart, Content, Part, ToolCall, Usage};

/// Kinds of part that hold nothing that a model is sent.
const BOOKKEEPING: [&str; 7] =
    ["step-start", "step-finish", "snapshot", "patch", "agent", "retry", "subtask"];

pub(super) fn detect(record: &Object<'_>) -> bool {
    let first_has_parts =
        || record.children("messages").next().is_some_and(|first| first.has("parts"));
    record.has("info") && (record.has("parts") || first_has_parts())
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    for record in records {
        let record = parse(record)?;
        let messages = list(record.get("messages").unwrap_or(&record));
        thread.works_in(record["info"]["directory"].as_str().map(str::to_owned));
        let version = string(&record["info"]["version"]);
        // After an undo, the session keeps the undone messages until the next prompt.
        let first_undone = record["info"]["revert"]["messageID"].as_str();
        let is_first_undone = |it: &Value| first_undone.is_some_and(|id| it["info"]["id"] == id);
        let end = messages.iter().position(is_first_undone).unwrap_or(messages.len());
        let (kept, undone) = messages.split_at(end);
        for message in kept {
            let (info, mut parts) = (&message["info"], Vec::from_iter(list(&message["parts"])));
            parts.sort_by_key(|part| string(&part["id"]));
            match string(&info["role"]) {
                "user" => user(&parts, thread),
                // The summary of a compaction comes back to the model as context, not as its reply.
                "assistant" if info["summary"] == true => {
                    parts.retain(|part| part["type"] != "reasoning");
                    user(&parts, thread);
                    thread.side_call(logged(info, &info["tokens"], version));
                }
                "assistant" => replies(info, &parts, version, thread),
                role => thread.skip_unknown("message", role),
            }
        }
        for info in undone.iter().map(|message| &message["info"]) {
            if info["role"] == "assistant" {
                thread.side_call(logged(info, &info["tokens"], version));
            }
        }
    }
    Ok(())
}

fn user(parts: &[&Value], thread: &mut Thread) {
    let mut said = Vec::<Part>::new();
    for &part in parts {
        match string(&part["type"]) {
            "text" if part["ignored"] == true => {}
            "text" => said.push(text(&part["text"]).into()),
            "file" if is_image(part) => said.push(image_at(string(&part["url"])).into()),
            // The text of an attached file or folder follows in a part of its own.
            "file" if matches!(string(&part["mime"]), "text/plain" | "application/x-directory") => {
            }
            "compaction" => thread.compaction(),
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => thread.skip_unknown("part", kind),
        }
    }
    thread.messages.user(Content::from_iter(said));
}

/// Some versions keep all the steps of a turn in one message. Each step's end then has its usage.
fn replies(info: &Value, parts: &[&Value], version: &str, thread: &mut Thread) {
    let is_end = |part: &&Value| part["type"] == "step-finish";
    let has_steps = parts.iter().filter(|part| is_end(part)).count() > 1;
    if !has_steps {
        return reply(logged(info, &info["tokens"], version), parts, thread);
    }
    for step in parts.split_inclusive(is_end) {
        let counts = step.last().map_or(&Value::Null, |end| &end["tokens"]);
        reply(logged(info, counts, version), step, thread);
    }
}

fn logged(info: &Value, counts: &Value, version: &str) -> LoggedCall {
    // A fork gives each message a new id, and keeps its time.
    let key = text(&info["time"]["created"]);
    let mut call = LoggedCall { is_key_enough: !key.is_empty(), key, ..LoggedCall::default() };
    call.recorded.model = served_by(string(&info["providerID"]), string(&info["modelID"]));
    call.recorded.time = time(&call.key);
    call.report(usage_of(counts, counts_cache_twice(info, version)));
    call
}

/// Whether this version's `input` includes the cache for this message's provider, though its total
/// does not show it.
fn counts_cache_twice(info: &Value, version: &str) -> bool {
    let is_claude_or_bedrock = string(&info["modelID"]).contains("claude")
        || string(&info["providerID"]).contains("bedrock");
    if is_claude_or_bedrock {
        matches!(version, "1.3.4" | "1.3.5")
    } else {
        version.starts_with("0.")
    }
}

/// Early versions count the reasoning in `output`, and later ones beside it. The total tells which.
/// A total that is no more than `input` and the output shows that `input` includes the cache.
fn usage_of(counts: &Value, counts_cache_twice: bool) -> Usage {
    let (read, written) = (tokens(&counts["cache"]["read"]), tokens(&counts["cache"]["write"]));
    let (input, total) = (tokens(&counts["input"]), tokens(&counts["total"]));
    let (output, reasoning) = (tokens(&counts["output"]), tokens(&counts["reasoning"]));
    let total_shows_it = [input + output, input + output + reasoning].contains(&total);
    let includes_cache = input >= read + written && (counts_cache_twice || total_shows_it);
    let in_total = if includes_cache && total_shows_it { input } else { input + read + written };
    let is_apart = reasoning > output || total >= in_total + output + reasoning;
    let input = if includes_cache { input } else { input + read + written };
    let mut usage = usage(input, read, written, if is_apart { output + reasoning } else { output });
    usage.reasoning_tokens = reasoning;
    usage
}

fn reply(call: LoggedCall, parts: &[&Value], thread: &mut Thread) {
    // A request that failed or was interrupted leaves a message with nothing in it.
    if !call.has_usage() && parts.iter().all(|part| BOOKKEEPING.contains(&string(&part["type"]))) {
        return;
    }
    let reply = thread.messages.begin_reply();
    *thread.call(reply) = call;
    for &part in parts {
        match string(&part["type"]) {
            "text" => thread.messages.push_part(reply, AssistantPart::Text(text(&part["text"]))),
            "reasoning" => thread.push_thought(reply, string(&part["text"])),
            "tool" => {
                let (id, state) = (string(&part["callID"]), &part["state"]);
                let call = ToolCall::new(id, string(&part["tool"]), text(&state["input"]));
                thread.messages.push_part(reply, AssistantPart::Call(call));
                if let Some(error) = state.get("error").filter(|error| !error.is_null()) {
                    thread.messages.result(id, text(error).into(), true);
                } else if let Some(output) = state.get("output") {
                    let images = list(&state["attachments"]).iter().filter(|it| is_image(it));
                    let images = images.map(|file| image_at(string(&file["url"])));
                    thread.messages.result(
                        id,
                        images.fold(text(output).into(), Content::with),
                        false,
                    );
                }
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => thread.skip_unknown("part", kind),
        }
    }
}

fn is_image(file: &Value) -> bool {
    string(&file["mime"]).starts_with("image/")
}
