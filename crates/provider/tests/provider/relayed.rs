//! Every response that these tests decode also goes through the proxy's relay, with the same result.

use foldback_provider::llm::{LlmError, Policy, Prompt};
use foldback_provider::schema::AssistantMessage;
use foldback_provider::wire::{RawRequest, Relay};
use foldback_provider::{Decoder, Encoder, Protocol, RequestFolder};
use serde_json::{Value, json};

use crate::exchange::{feed, stream};

type Outcome = Result<AssistantMessage, LlmError>;

/// Checks a successful response, as the only round and as the one after a hidden round.
pub(crate) fn check(encoder: &Encoder, prompt: &Prompt, bytes: &[u8], expected: &Outcome) {
    let decode = |bytes: &[u8]| feed(Decoder::new(encoder, prompt), bytes, usize::MAX).outcome;
    let Some(alone) = relay(encoder.protocol(), prompt, &[bytes]) else {
        return assert!(expected.is_err());
    };
    assert_eq!(&decode(&alone), expected);

    let Ok(expected) = expected else { return };
    let is_stream = bytes.iter().find(|byte| byte.is_ascii_graphic()) != Some(&b'{');
    let recall = recall(encoder.protocol(), is_stream);
    let stitched = relay(encoder.protocol(), prompt, &[recall.as_bytes(), bytes]).unwrap();
    let (stitched, shown) = (decode(&stitched), String::from_utf8_lossy(&stitched));
    let account =
        |reply: &AssistantMessage| reply.model_call().map(|it| (it.usage, it.finish_reason));
    let stitched = stitched.unwrap_or_else(|error| panic!("{error}: {shown}"));
    assert_eq!(
        (stitched.parts(), account(&stitched)),
        (expected.parts(), account(expected)),
        "{shown}"
    );
}

/// What the client gets for these rounds, or `None` if the proxy would give an error of its own.
fn relay(protocol: Protocol, prompt: &Prompt, rounds: &[&[u8]]) -> Option<Vec<u8>> {
    let names = prompt.tools().iter().map(|tool| tool.name()).chain(["other"]);
    let tools: Value = names.map(|name| json!({"name": name})).collect();
    let messages = json!([{"role": "user", "content": "Hi"}]);
    let body = json!({"messages": messages, "input": messages, "tools": tools}).to_string();
    let request = RawRequest::parse(protocol, body.as_bytes()).unwrap();
    let folded =
        RequestFolder::new(protocol, Policy::budget(9_000)).fold_request(&request).unwrap();

    let (mut relay, mut sent, mut has_reply) = (Relay::new(protocol), Vec::new(), false);
    for bytes in rounds {
        relay.begin_round(folded.tools());
        for chunk in bytes.chunks(7) {
            relay.push(chunk).ok()?;
            sent.extend(relay.take_events());
        }
        has_reply = match relay.end_round(&request) {
            Err(failure) if failure.is_cut_short() => return None,
            round => round.is_ok(),
        };
    }
    sent.extend(relay.finish(has_reply));
    Some(sent)
}

/// A response that only searches.
fn recall(protocol: Protocol, is_stream: bool) -> String {
    let function = json!({"name": "search_trace", "arguments": "{}"});
    let (whole, events) = match protocol {
        Protocol::OpenAiChat => {
            let message = json!({"tool_calls": [{"id": "s", "function": function}]});
            let body =
                |key: &str| json!({"choices": [{key: message, "finish_reason": "tool_calls"}]});
            (body("message"), vec![body("delta")])
        }
        Protocol::OpenAiResponses => {
            let call = json!({"type": "function_call", "call_id": "s", "name": "search_trace"});
            let whole = json!({"output": [call]});
            (whole.clone(), vec![json!({"type": "response.completed", "response": whole})])
        }
        _ => {
            let call = json!({"type": "tool_use", "id": "s", "name": "search_trace", "input": {}});
            let start = json!({"type": "content_block_start", "index": 0, "content_block": call});
            (json!({"content": [call]}), vec![start, json!({"type": "message_stop"})])
        }
    };
    if is_stream { stream(events) } else { whole.to_string() }
}
