//! The published rules on a history, under which the proxy must never be refused.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use foldback_provider::Protocol::{Anthropic, OpenAiResponses};
use serde_json::Value;

use super::mix::{Feature, Mix};
use super::request::{Kind, Part, Request, Role, open_server_call, unmark};
use crate::list;

/// The rules on everything but reasoning. Both ids of a tie must be sent, or neither.
pub(super) fn check(request: &Request, mix: &Mix, ties: &[[String; 2]]) -> Result<(), String> {
    let ids: HashSet<&str> = request.parts.iter().map(|part| part.id.as_str()).collect();
    for [one, other] in ties {
        ensure!(ids.contains(&**one) == ids.contains(&**other), "{one} is parted from {other}");
    }
    let tools = list(&request.fields["tools"]).len();
    ensure!(tools > 0 || request.fields.get("tool_choice").is_none(), "a choice of no tools");
    ensure!(!request.newest().is_empty(), "the history ends with a reply");
    pairing(request)?;
    let starts = request.parts.iter().filter(|part| part.starts_message);
    let roles: Vec<Role> = starts.map(|part| part.role).collect();
    if request.protocol == Anthropic {
        anthropic_messages(&request.parts, &roles)?;
        return server_calls(request);
    }
    ensure!(tools <= 128, "there are {tools} tools");
    if mix.has(Feature::AlternatingRoles) {
        ensure!(!roles[1..].contains(&Role::System), "a system message is not the first");
        let repeats = roles.windows(2).any(|pair| pair[0] == pair[1] && pair[0] != Role::Other);
        ensure!(!repeats, "roles must alternate");
    }
    Ok(())
}

fn pairing(request: &Request) -> Result<(), String> {
    let (mut called, mut waiting) = (HashSet::new(), Vec::new());
    let mut previous = Role::System;
    for part in &request.parts {
        let is_same_reply = (previous, part.role) == (Role::Model, Role::Model)
            && (request.protocol == OpenAiResponses || !part.starts_message);
        previous = part.role;
        if part.kind == Kind::Result {
            let is_awaited = waiting.contains(&&part.id);
            let is_late =
                request.protocol == OpenAiResponses || part.value["status"] == "completed";
            let has_call = is_awaited || is_late && called.contains(&part.id);
            ensure!(has_call, "the result of {} has no call", part.id);
            waiting.retain(|id| **id != part.id);
            continue;
        }
        ensure!(is_same_reply || waiting.is_empty(), "no result directly follows {waiting:?}");
        if part.kind == Kind::Call {
            ensure!(called.insert(&part.id), "{} is called twice", part.id);
            if part.value["async"] != true {
                waiting.push(&part.id);
            }
        }
    }
    ensure!(waiting.is_empty(), "no result follows {waiting:?}");
    Ok(())
}

fn anthropic_messages(parts: &[Part], roles: &[Role]) -> Result<(), String> {
    ensure!(roles[0] == Role::User, "the first message is not the user's");
    for at in (1..roles.len()).filter(|at| roles[*at] == Role::System) {
        let around = (roles[at - 1], *roles.get(at + 1).unwrap_or(&Role::Model));
        ensure!(around == (Role::User, Role::Model), "a system message stands between {around:?}");
    }
    for (before, part) in parts.iter().zip(&parts[1..]) {
        ensure!(part.kind != Kind::Text || !part.text().trim().is_empty(), "a text is empty");
        let is_first = before.kind == Kind::Result || before.role == Role::Model;
        ensure!(part.kind != Kind::Result || is_first, "a result is not first in its message");
    }
    Ok(())
}

fn server_calls(request: &Request) -> Result<(), String> {
    let mut open = None;
    for part in &request.parts {
        if part.value["type"] == "server_tool_use" {
            ensure!(open.replace(&*part.id).is_none(), "a server tool's call has no result");
        } else if part.id.starts_with("srvtoolu") {
            ensure!(open.take() == Some(&*part.id), "a server tool's result has no call");
        } else if let Some(program) = part.value["caller"]["tool_id"].as_str() {
            ensure!(open == Some(program), "a call names a program that is not running");
        } else if open.is_some() && part.role != Role::Model {
            ensure!(part.kind == Kind::Result, "only results may follow an open server call");
        }
    }
    if open_server_call(&request.parts).is_some_and(|call| call.name() == "code_execution") {
        ensure!(request.fields["container"].is_string(), "the program's container is missing");
    }
    Ok(())
}

pub(super) fn cache_marks(raw: &str) -> Result<(), String> {
    let (marks, lasting) =
        (raw.matches("\"cache_control\"").count(), raw.matches("\"1h\"").count());
    ensure!(marks <= 4, "there are {marks} cache marks");
    ensure!(lasting == 0 || lasting == marks, "the cache marks differ in their lifetimes");
    Ok(())
}

/// On Responses, reasoning needs the item after it, and a call that has its item id needs its reasoning.
pub(super) fn reasoning_has_its_item(parts: &[Part]) -> Result<(), String> {
    let mut has_reasoning = false;
    for (part, next) in parts.iter().zip(&parts[1..]) {
        has_reasoning = part.role == Role::Model && (has_reasoning || part.kind == Kind::Reasoning);
        let id = &part.value["id"];
        ensure!(
            part.kind != Kind::Reasoning
                || next.role == Role::Model && next.kind != Kind::Reasoning,
            "Item {id} of type 'reasoning' was provided without its required following item."
        );
        ensure!(
            part.kind != Kind::Call || id.is_null() || has_reasoning,
            "Item {id} of type 'function_call' was provided without its required 'reasoning' item."
        );
    }
    Ok(())
}

/// Checks that each thinking block follows what it was written after, and returns the next one's
/// signature. Earlier thinking is left out of that, since it may be dropped.
pub(super) fn bound_thinking(request: &Request) -> Result<String, String> {
    let mut hasher = DefaultHasher::new();
    for mut entry in ["tools", "system"].iter().flat_map(|key| list(&request.fields[key])).cloned()
    {
        unmark(&mut entry);
        Value::hash(&entry, &mut hasher);
    }
    let mut before_message = String::new();
    for part in &request.parts {
        if part.starts_message {
            before_message = hasher.finish().to_string();
        }
        if part.kind != Kind::Reasoning {
            (part.role, &part.value).hash(&mut hasher);
            continue;
        }
        ensure!(
            part.value["signature"] == before_message,
            "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
        );
    }
    Ok(hasher.finish().to_string())
}
