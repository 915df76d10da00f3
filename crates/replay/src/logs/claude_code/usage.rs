//! The usage of a reply, which may have taken several requests.

use foldback_provider::wire::{Object, read_usage};

use crate::cost::names::FAST;
use crate::logs::call::{LoggedCall, is_report};
use crate::logs::records::time_in;

/// Takes in one of a reply's records. Each repeats the usage, and the last has it in full.
///
/// Where the provider made several requests, the usage is their sum, and lists each as an iteration.
pub(super) fn update(call: &mut LoggedCall, id: &str, record: &Object<'_>, message: &Object<'_>) {
    let usage = message.child("usage");
    let own = usage.children("iterations").filter(is_of_the_reply);
    let mut requests = own.map(|iteration| read_usage(&iteration)).filter(is_report);
    call.report(requests.next().unwrap_or_else(|| read_usage(&usage)));
    id.clone_into(&mut call.key);
    call.is_key_enough = true;
    let call = &mut call.recorded;
    call.further = requests.collect();
    call.model = model_of(message);
    call.time = call.time.or_else(|| time_in(record, &["timestamp"]));
    call.hour_cache_write_tokens = hour_cache_writes(&usage);
}

/// The requests that the provider made beside the reply's own, such as to an advisor or for a
/// summary. The reply's usage leaves them out.
pub(super) fn beside(id: &str, record: &Object<'_>) -> impl Iterator<Item = LoggedCall> {
    let message = record.child("message");
    let iterations = message.child("usage").children("iterations").enumerate();
    iterations.filter(|(_, iteration)| !is_of_the_reply(iteration)).map(move |(index, other)| {
        let mut call = LoggedCall::default();
        call.report(read_usage(&other));
        call.key = format!("{id} {index}");
        call.recorded.model = other.text("model").unwrap_or_else(|| model_of(&message));
        call.recorded.time = time_in(record, &["timestamp"]);
        call.recorded.hour_cache_write_tokens = hour_cache_writes(&other);
        call
    })
}

fn model_of(message: &Object<'_>) -> String {
    let speed = if message.child("usage").is("speed", "fast") { FAST } else { "" };
    message.text("model").map(|model| model + speed).unwrap_or_default()
}

fn is_of_the_reply(iteration: &Object<'_>) -> bool {
    matches!(iteration.tag().as_str(), "" | "message" | "fallback_message")
}

fn hour_cache_writes(usage: &Object<'_>) -> u64 {
    usage.child("cache_creation").count("ephemeral_1h_input_tokens").unwrap_or_default()
}
