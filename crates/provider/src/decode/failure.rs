//! The errors that servers report, in all the shapes that they come in.

use foldback_llm::{LlmError, LlmErrorKind, Refusal};

use super::{Complaint, overflow};
use crate::json::{Json, Object};
use crate::secrets::Secrets;

/// The most characters of an error that are shown.
const MAX_SHOWN: usize = 1_000;

/// How much of an error is looked at. A server may repeat the whole request in one.
const MAX_READ: usize = 16 << 10;

/// Signs in an error's code of a policy or an account's limit, which no second attempt gets past.
const FINAL: &[&str] =
    &["policy", "content_filter", "safety", "moderation", "insufficient_quota", "billing"];

/// Signs that the server could not parse the model's own call. The next attempt may well work.
const BAD_CALL: &[&str] = &[
    "tool use failed",
    "output parse failed",
    "malformed function call",
    "failed to call a function",
    "error parsing tool call",
];

/// Signs that the server is only busy.
const OF_LOAD: &[&str] = &["rate limit", "overload", "busy", "timeout", "timed out", "again later"];

/// The kind that an error's code implies when the error arrives inside a successful response.
const CODES: &[(&str, LlmErrorKind)] = &[
    ("rate_limit", LlmErrorKind::RateLimit),
    ("authentication", LlmErrorKind::Auth),
    ("permission", LlmErrorKind::Auth),
    ("invalid_api_key", LlmErrorKind::Auth),
    ("invalid", LlmErrorKind::InvalidRequest),
    ("not_found", LlmErrorKind::InvalidRequest),
];

/// Why a response holds no reply, with all that was made of the server's words.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) error: LlmError,
    pub(crate) complaints: Vec<Complaint>,
    /// Whether nothing says whose fault it is: no status, code or type, and no sign that the server is busy.
    pub(crate) is_unclassed: bool,
}

impl Failure {
    /// The error in `body`, which came with an HTTP error `status` or else inside a success.
    pub fn read(status: Option<u16>, body: &str) -> Self {
        read(status, body)
    }

    /// Whether the response ended before its reply did.
    pub fn is_cut_short(&self) -> bool {
        self.error.kind() == LlmErrorKind::Connection
    }
}

impl From<LlmError> for Failure {
    fn from(error: LlmError) -> Self {
        Self { error, complaints: Vec::new(), is_unclassed: false }
    }
}

/// Whether a body or an event of a successful response is an error.
pub(super) fn is_reported(json: Json<'_>) -> bool {
    let object = first_object(json).unwrap_or_default();
    let says_error = |key| object.text(key).is_some_and(|word| word == "error");
    let is_empty = |error: Json<'_>| matches!(error.compact().as_str(), "\"\"" | "{}" | "false");
    object.get("error").is_some_and(|error| !is_empty(error))
        || says_error("type")
        || says_error("object")
}

fn read(status: Option<u16>, body: &str) -> Failure {
    let json = Json::parse(body).ok();
    let outer = json.and_then(first_object).unwrap_or_default();
    let inner = outer.get("error").and_then(Json::object);
    let error = inner.as_ref().unwrap_or(&outer);
    let said = ["message", "error", "detail"].iter().find_map(|key| error.get(key));
    let mut said = said.map_or_else(|| without_markup(body), Json::text_or_json);
    // OpenRouter's own message says only that the provider behind it failed.
    if let Some(upstream) = error.child("metadata").get("raw") {
        said = format!("{said}: {}", upstream.text_or_json());
    }

    said.truncate(said.floor_char_boundary(MAX_READ));

    let codes = ["code", "type", "status"].map(|key| error.text(key).unwrap_or_default());
    let final_code = codes.iter().find(|code| {
        let code = code.to_ascii_lowercase();
        FINAL.iter().any(|sign| code.contains(sign))
    });
    let codes = codes.join(" ");
    let words = format!("{codes} {said}").to_ascii_lowercase().replace('_', " ");
    let given = ["code", "status_code", "status"].iter().find_map(|key| error.count(key));
    let implied = status
        .or(given.and_then(|code| code.try_into().ok()).filter(|code| (400..600).contains(code)));
    let by_code = || CODES.iter().find(|(code, _)| codes.contains(code)).map(|&(_, kind)| kind);
    let kind = match implied.map(kind_of).or_else(by_code).unwrap_or(LlmErrorKind::Server) {
        LlmErrorKind::Auth => LlmErrorKind::Auth,
        _ if final_code.is_some() => LlmErrorKind::InvalidRequest,
        _ if BAD_CALL.iter().any(|sign| words.contains(sign)) => LlmErrorKind::Server,
        LlmErrorKind::RateLimit if !overflow::is_reported(&words, Some(429)) => {
            LlmErrorKind::RateLimit
        }
        LlmErrorKind::RateLimit => LlmErrorKind::Overflow,
        _ if overflow::is_reported(&words, implied) => LlmErrorKind::Overflow,
        kind => kind,
    };

    let complaints = match (kind, implied) {
        _ if final_code.is_some() => Vec::new(),
        // A 413 counts bytes and not tokens, so images are its likeliest cause.
        (LlmErrorKind::Overflow, Some(413)) if overflow::window(&words).is_none() => {
            vec![Complaint::Attachments { are_too_many: true }]
        }
        // llama.cpp reports what it cannot take as a failure of its own.
        (LlmErrorKind::InvalidRequest, _) | (LlmErrorKind::Server, Some(500)) => {
            Complaint::all_in(&said)
        }
        _ => Vec::new(),
    };
    let said = if said.trim().is_empty() { "no reason was given" } else { &said };
    let code = final_code.map(|code| format!(" ({code:.64}, which is final)")).unwrap_or_default();
    let message = match status {
        Some(status) => format!("the server answered {status}{code}: {said}"),
        None => format!("the server reported an error{code}: {said}"),
    };
    let window = error.count("n_ctx").and_then(|tokens| tokens.try_into().ok());
    let window =
        window.or_else(|| overflow::window(&words)).filter(|_| kind == LlmErrorKind::Overflow);
    let mut error = described(kind, message, implied, window).with_final(final_code.is_some());
    if final_code.is_some_and(|code| code.contains("quota") || code.contains("billing")) {
        error = error.with_refusal(Refusal::Account);
    } else if kind == LlmErrorKind::InvalidRequest
        && complaints.iter().any(Complaint::is_of_the_settings)
    {
        error = error.with_refusal(Refusal::Request);
    }
    let is_of_load = OF_LOAD.iter().any(|sign| words.contains(sign));
    let is_unclassed = implied.is_none() && codes.trim().is_empty() && !is_of_load;
    Failure { error, complaints, is_unclassed }
}

/// The error for a successful response that is not in the protocol's format.
pub(super) fn unexpected(body: &str) -> Failure {
    super::invalid(format_args!(
        "the response is not a reply in this protocol (check the base URL and the protocol): {}",
        without_markup(body)
    ))
}

/// `error` on one short line, with no control characters and none of `secrets`.
pub(crate) fn printable(error: &LlmError, secrets: Option<&Secrets>) -> LlmError {
    if error.over_limit().is_some() {
        // These are our own words.
        return error.clone();
    }
    let mut message = error.to_string();
    message.truncate(message.floor_char_boundary(MAX_READ));
    if let Some(secrets) = secrets {
        message = secrets.hide(&message);
    }
    let words = message.split(|c: char| c.is_whitespace() || c.is_control());
    let mut line = words
        .filter(|word| !word.is_empty())
        .flat_map(|word| " ".chars().chain(word.chars()))
        .skip(1);
    let mut message: String = line.by_ref().take(MAX_SHOWN).collect();
    message.extend(line.next().map(|_| '…'));
    reworded(error, message)
}

/// The same error with another message.
pub(crate) fn reworded(error: &LlmError, message: String) -> LlmError {
    let copy = described(error.kind(), message, error.status(), error.context_window());
    error.refusal().into_iter().fold(copy, LlmError::with_refusal).with_final(error.is_final())
}

fn described(
    kind: LlmErrorKind,
    message: String,
    status: Option<u16>,
    window: Option<usize>,
) -> LlmError {
    let mut error = LlmError::new(kind, message);
    if let Some(status) = status {
        error = error.with_status(status);
    }
    match window {
        Some(window) => error.with_context_window(window),
        None => error,
    }
}

fn kind_of(status: u16) -> LlmErrorKind {
    match status {
        401 | 403 => LlmErrorKind::Auth,
        408 => LlmErrorKind::Timeout,
        413 => LlmErrorKind::Overflow,
        429 => LlmErrorKind::RateLimit,
        409 | 500.. => LlmErrorKind::Server,
        400..500 => LlmErrorKind::InvalidRequest,
        _ => LlmErrorKind::Other,
    }
}

/// Gemini wraps its error in an array.
fn first_object(json: Json<'_>) -> Option<Object<'_>> {
    json.object().or_else(|| json.array()?.first()?.object())
}

/// Strips the tags from an HTML page, such as a proxy's. Any other body is returned as it is.
fn without_markup(body: &str) -> String {
    if !body.starts_with('<') {
        return body.to_owned();
    }
    let is_code = |tag: &str| ["script", "style"].iter().any(|name| tag.starts_with(name));
    let runs = body.split('<').filter_map(|element| element.split_once('>'));
    runs.filter(|(tag, _)| !is_code(tag)).flat_map(|(_, text)| [text, " "]).collect()
}
