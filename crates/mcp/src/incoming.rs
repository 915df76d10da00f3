//! Reads each message of a server before rmcp does, on either transport.
//!
//! Left to itself, rmcp drops a reply that it cannot parse, so that the call waits for its time-out.
//! It also builds several trees of each message, and starts a task for each request and notification.
//! So here a broken reply becomes an error reply, a tool's result stays text, notifications are
//! dropped, and only a few of the server's requests are let through at a time.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    CallToolResult, ClientJsonRpcMessage, ErrorCode, ErrorData, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage, ServerResult,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::json;

/// The codes of the error replies that stand in for a server's own. JSON-RPC reserves neither.
pub(crate) const UNUSABLE: ErrorCode = ErrorCode(-1_000_001);
pub(crate) const TOO_LARGE: ErrorCode = ErrorCode(-1_000_002);

/// How much of each end of a broken message is searched for its id.
pub(crate) const END_BYTES: usize = 512;

/// A server that asks more than this at once, or reads no answers, gets none to the rest.
const MAX_UNANSWERED: usize = 64;

/// The most values in a result that is not a tool's, such as a page of thousands of tools.
const MAX_RESULT_VALUES: usize = 500_000;

/// The filter of one connection. Clones share.
#[derive(Clone, Default)]
pub(crate) struct Incoming {
    /// The server's requests that were let through, and whose answers are not written yet.
    unanswered: Arc<Mutex<HashSet<RequestId>>>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    jsonrpc: Option<IgnoredAny>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl Incoming {
    /// What rmcp is given in place of `bytes`, if anything. A reply whose id cannot be read is taken
    /// for that to `sole_request`.
    pub(crate) fn read(
        &self,
        bytes: &[u8],
        sole_request: Option<&RequestId>,
    ) -> Option<ServerJsonRpcMessage> {
        let text = json::mend_surrogates(String::from_utf8_lossy(bytes));
        // Whatever a server printed without a line break comes before its message.
        let start = text.find('{').unwrap_or_default();
        let mut parser = serde_json::Deserializer::from_str(&text[start..]);
        let envelope = match Envelope::deserialize(&mut parser) {
            Ok(envelope) => envelope,
            Err(error) => {
                let head = &bytes[..bytes.len().min(END_BYTES)];
                let tail = &bytes[bytes.len().saturating_sub(END_BYTES)..];
                let id = id_of_broken_reply(head, tail, sole_request)?;
                return Some(unusable(id, &format!("it is not JSON ({error})")));
            }
        };
        let id = envelope.id.map(RawValue::get).filter(|id| id.len() <= END_BYTES);
        let id = id.and_then(|id| serde_json::from_str(id).ok());
        if let Some(method) = envelope.method {
            // After other text, this is a log's copy of one of our own requests.
            let is_logged = text[..start].contains(char::is_alphanumeric);
            return self.request(id.filter(|_| !is_logged)?, &method);
        }
        let is_rpc = envelope.jsonrpc.is_some();
        let id = id.or_else(|| sole_request.filter(|_| is_rpc).cloned())?;
        match (envelope.error, envelope.result) {
            (Some(error), _) => Some(JsonRpcMessage::error(error_data(error.get()), Some(id))),
            (None, Some(result)) => Some(match server_result(result.get()) {
                Ok(result) => JsonRpcMessage::response(result, id),
                Err(cause) => unusable(id, &cause),
            }),
            (None, None) => is_rpc.then(|| unusable(id, "it has neither a result nor an error")),
        }
    }

    /// What to call once `message` has been written, or has failed to be.
    pub(crate) fn when_sent(&self, message: &ClientJsonRpcMessage) -> impl FnOnce() + use<> {
        let answered = match message {
            JsonRpcMessage::Response(response) => Some(response.id.clone()),
            JsonRpcMessage::Error(error) => error.id.clone(),
            _ => None,
        };
        let unanswered = Arc::clone(&self.unanswered);
        move || {
            if let Some(id) = answered {
                unanswered.lock().remove(&id);
            }
        }
    }

    /// Leaves out the parameters, since a ping has none and every other request is refused.
    fn request(&self, id: RequestId, method: &str) -> Option<ServerJsonRpcMessage> {
        let mut unanswered = self.unanswered.lock();
        if unanswered.len() >= MAX_UNANSWERED || unanswered.contains(&id) {
            return None;
        }
        let method = &method[..method.floor_char_boundary(END_BYTES)];
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method});
        let request = serde_json::from_value(request).ok()?;
        unanswered.insert(id);
        Some(request)
    }
}

/// The reply that ends request `id`, because the server's own could not be used.
pub(crate) fn unusable(id: RequestId, cause: &str) -> ServerJsonRpcMessage {
    JsonRpcMessage::error(ErrorData::new(UNUSABLE, cause.to_owned(), None), Some(id))
}

/// The reply that ends request `id`, because the server's own was over the limit.
pub(crate) fn too_large(id: RequestId) -> ServerJsonRpcMessage {
    JsonRpcMessage::error(ErrorData::new(TOO_LARGE, "the reply is too large", None), Some(id))
}

/// The request that a message answers, judged by its first and last bytes alone. Returns `None` if
/// it does not look like a reply.
///
/// Only the outermost fields count: those before the first nested value, and those after the last.
pub(crate) fn id_of_broken_reply(
    head: &[u8],
    tail: &[u8],
    sole_request: Option<&RequestId>,
) -> Option<RequestId> {
    let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
    let first = head.split(['{', '[']).nth(1).unwrap_or_default();
    let last = tail.trim_end().strip_suffix('}').unwrap_or_default();
    let last = last.rsplit(['}', ']', '{', '[']).next().unwrap_or_default();
    let has = |key: &str| first.contains(key) || last.contains(key);
    if has("\"method\"") || !(has("\"jsonrpc\"") || head.starts_with("{\"result\"")) {
        return None;
    }
    let id_in = |fields: &str| {
        let value = fields.split_once("\"id\"")?.1.trim_start().strip_prefix(':')?;
        serde_json::from_str(value.split([',', '}']).next()?).ok()
    };
    // In a reply that is cut short, the last fields are those of some nested object.
    let last_id = id_in(last).filter(|_| has("\"jsonrpc\""));
    id_in(first).or(last_id).or_else(|| sole_request.cloned())
}

/// A tool's result is passed on as text, in place of its structured content, for `output` to read.
fn server_result(result: &str) -> Result<ServerResult, String> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Shape {
        content: Option<IgnoredAny>,
        structured_content: Option<IgnoredAny>,
        is_error: Option<IgnoredAny>,
        result_type: Option<String>,
    }
    let shape: Shape = serde_json::from_str(result).unwrap_or_default();
    if shape.content.or(shape.structured_content).or(shape.is_error).is_some()
        && shape.result_type.is_none_or(|kind| kind == "complete")
    {
        let mut carrier = CallToolResult::success(Vec::new());
        carrier.structured_content = Some(Value::String(result.to_owned()));
        return Ok(ServerResult::CallToolResult(carrier));
    }
    if json::count_values(result) > MAX_RESULT_VALUES {
        return Err(format!("it holds more than {MAX_RESULT_VALUES} values"));
    }
    serde_json::from_str(result).map_err(|error| error.to_string())
}

/// Takes an error in any shape, since it must end its request.
fn error_data(error: &str) -> ErrorData {
    let standard = json::small_tree(error).and_then(|error| serde_json::from_value(error).ok());
    standard.unwrap_or_else(|| {
        ErrorData::internal_error(
            error[..error.floor_char_boundary(4 * END_BYTES)].to_owned(),
            None,
        )
    })
}
