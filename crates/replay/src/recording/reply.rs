use foldback_provider::Protocol;

use crate::schema::{AssistantMessage, AssistantPart, FinishReason, ModelCall, Opaque, Usage};

/// A reply as a replay sends and counts it.
///
/// Reasoning goes back only to the server that wrote it, and a log does not name that server. Such
/// reasoning is never sent, so it is dropped here and takes none of the budget. The finish reason
/// becomes an ordinary one, so that the turn carries on as the recorded agent's did.
pub(super) fn as_sent(reply: &AssistantMessage) -> AssistantMessage {
    let parts = reply.parts().iter().filter_map(|part| match part {
        AssistantPart::Reasoning(reasoning) if !has_server(reasoning.opaque()) => None,
        AssistantPart::ProviderItem(item) if !has_server(item) => None,
        _ => Some(part.clone()),
    });
    let mut sent = AssistantMessage::from_iter(parts);
    if let Some(opaque) = reply.opaque().filter(|opaque| has_server(opaque)) {
        sent = sent.with_opaque(opaque.clone());
    }
    match reply.model_call() {
        Some(call) => with_usage(sent, &call.model, call.usage),
        None => sent,
    }
}

pub(crate) fn with_usage(reply: AssistantMessage, model: &str, usage: Usage) -> AssistantMessage {
    let reason = if reply.is_answer() { FinishReason::Stop } else { FinishReason::ToolCalls };
    reply.with_model_call(ModelCall::new(model, usage, reason))
}

/// An origin that is only the name of a protocol names no server.
fn has_server(opaque: &Opaque) -> bool {
    opaque.origin().parse::<Protocol>().is_err()
}
