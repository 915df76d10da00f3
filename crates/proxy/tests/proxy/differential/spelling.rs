//! How each protocol writes the things that all three have.

use foldback_provider::Protocol::{self, OpenAiChat, OpenAiResponses};
use serde_json::{Value, json};

/// The start of a PNG file, in base64.
pub(super) const PICTURE: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ";

pub(super) fn history_key(protocol: Protocol) -> &'static str {
    if protocol == OpenAiResponses { "input" } else { "messages" }
}

pub(super) fn tool(protocol: Protocol, name: &str) -> Value {
    match protocol {
        OpenAiChat => json!({"type": "function", "function": {"name": name}}),
        OpenAiResponses => json!({"type": "function", "name": name}),
        _ => json!({"name": name, "input_schema": {"type": "object"}}),
    }
}

/// `choice` is `none`, `required` or the name of a tool.
pub(super) fn tool_choice(protocol: Protocol, choice: &str) -> Value {
    match (protocol, choice) {
        (OpenAiChat | OpenAiResponses, "none" | "required") => choice.into(),
        (OpenAiChat | OpenAiResponses, name) => tool(protocol, name),
        (_, "none") => json!({"type": "none"}),
        (_, "required") => json!({"type": "any"}),
        (_, name) => json!({"type": "tool", "name": name}),
    }
}

/// The member of a request that asks for an answer in JSON.
pub(super) fn answer_format(protocol: Protocol) -> (&'static str, Value) {
    let format = json!({"type": "json_schema", "name": "count", "schema": {"type": "object"}});
    match protocol {
        OpenAiChat => ("response_format", json!({"type": "json_schema", "json_schema": format})),
        OpenAiResponses => ("text", json!({"format": format})),
        _ => ("output_config", json!({"format": format})),
    }
}

pub(super) fn user_text(protocol: Protocol, text: &str) -> Value {
    json!({"type": if protocol == OpenAiResponses { "input_text" } else { "text" }, "text": text})
}

pub(super) fn picture(protocol: Protocol) -> Value {
    let url = format!("data:image/png;base64,{PICTURE}");
    match protocol {
        OpenAiChat => json!({"type": "image_url", "image_url": {"url": url}}),
        OpenAiResponses => json!({"type": "input_image", "image_url": url}),
        _ => {
            json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}})
        }
    }
}

pub(super) fn call(protocol: Protocol, id: &str, name: &str, arguments: &Value) -> Value {
    match protocol {
        OpenAiChat => {
            json!({"type": "function", "id": id, "function": {"name": name, "arguments": arguments.to_string()}})
        }
        OpenAiResponses => {
            json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments.to_string()})
        }
        _ => json!({"type": "tool_use", "id": id, "name": name, "input": arguments}),
    }
}

pub(super) fn result(protocol: Protocol, id: &str, output: Value) -> Value {
    match protocol {
        OpenAiChat => json!({"role": "tool", "tool_call_id": id, "content": output}),
        OpenAiResponses => json!({"type": "function_call_output", "call_id": id, "output": output}),
        _ => json!({"type": "tool_result", "tool_use_id": id, "content": output}),
    }
}
