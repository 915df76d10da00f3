//! mini-swe-agent's trajectories: chat messages, with the provider's response under `extra`.

use foldback_provider::wire::{Object, read_usage};

use super::Thread;
use super::records::time_in;

pub(super) fn detect(record: &Object<'_>) -> bool {
    record.text("trajectory_format").is_some_and(|format| format.starts_with("mini-swe-agent"))
        || record.children("messages").last().is_some_and(|last| last.is("role", "exit"))
}

pub(super) fn read(records: &[Object<'_>], thread: &mut Thread) -> Result<(), String> {
    let [trajectory] = records else {
        return Err("it holds several trajectories; put each in a file of its own".to_owned());
    };
    // The role `exit` holds the submission, which no model is sent.
    for message in trajectory.children("messages").filter(|message| !message.is("role", "exit")) {
        let Some(reply) = add(&message, thread) else { continue };
        let extra = message.child("extra");
        let response = if extra.has("response") { extra.child("response") } else { message };
        let call = thread.call(reply);
        call.key = response.text("id").unwrap_or_default();
        call.recorded.model = response.text("model").unwrap_or_default();
        call.recorded.time = time_in(&response, &["created", "created_at"]);
        call.report(read_usage(&response.child("usage")));
    }
    Ok(())
}

/// Adds one message, and returns its position if it is a reply. With the Responses protocol, a reply
/// is the whole response.
fn add(message: &Object<'_>, thread: &mut Thread) -> Option<usize> {
    if !message.is("object", "response") {
        return thread.messages.push(message.json());
    }
    let reply = thread.messages.begin_reply();
    for item in message.children("output") {
        thread.messages.extend_reply(reply, item.json());
    }
    Some(reply)
}
