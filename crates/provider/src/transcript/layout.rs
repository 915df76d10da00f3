//! Finds the messages in a file: in a wrapper, in a bare array, or one to a line.

use std::sync::Arc;

use serde_json::json;

use super::TranscriptErrorKind::{Empty, Encoding, Shape, Syntax};
use super::error::quoted;
use super::{Entry, Transcript, TranscriptBuilder, TranscriptError};
use crate::json::{Json, MAX_DEPTH, Object, too_deep};
use crate::schema::ToolSpec;

/// The keys under which programs keep a list of messages.
const LISTS: &[&str] = &["messages", "input", "history", "traj"];

/// The keys under which logs keep a whole request body.
const BODIES: &[&str] = &["body", "request"];

pub(super) fn read(bytes: &[u8]) -> Result<Transcript, TranscriptError> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        let (line, encoding) =
            (line_at(&text, text.find('\u{fffd}').unwrap_or(0)), encoding.name());
        return Err(Encoding.because(format_args!(
            "line {line} is not valid {encoding}; save the file as UTF-8, or unpack it if it is compressed"
        )));
    }
    let text = unwrapped(&text);
    if let Some(offset) = too_deep(text) {
        let line = line_at(text, offset);
        return Err(Syntax.because(format_args!(
            "line {line} nests JSON more than {MAX_DEPTH} deep, which is a fixed limit; \
             flatten that value or store it as a string"
        )));
    }
    let values = Json::parse_all(text).map_err(|error| malformed(text, &error))?;
    let (wrapper, messages) = match values[..] {
        [] => return Err(Empty.because("the transcript is empty")),
        [only] => unwrap(only)?,
        _ => (Object::default(), values),
    };
    assemble(&wrapper, &messages)
}

/// A file's text without the Ctrl-Z that DOS programs end on, or the code fence that it was pasted in.
/// Its lines keep their numbers.
pub fn unwrapped(text: &str) -> &str {
    let text = text.trim_end_matches('\u{1a}');
    let fenced = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```"));
    fenced.map_or(text, |inside| inside.trim_start_matches(char::is_alphanumeric))
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

/// A syntax error, with a hint if it is one of the usual mistakes.
fn malformed(text: &str, error: &serde_json::Error) -> TranscriptError {
    let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let (before, rest) = text.split_at(text.floor_char_boundary(offset));
    let hint = if error.is_eof() {
        "; the file seems to be cut short"
    } else if rest.starts_with(['/', '#']) {
        "; JSON has no comments"
    } else if rest.starts_with(['}', ']']) && before.trim_end().ends_with(',') {
        "; remove the comma before the closing bracket"
    } else if rest.starts_with(['\'', '“', '”']) {
        "; strings need plain double quotes"
    } else {
        ""
    };
    Syntax.because(format_args!("not valid JSON: {error}{hint}"))
}

/// The messages in `value`, and the object that holds them, if one does.
fn unwrap(value: Json<'_>) -> Result<(Object<'_>, Vec<Json<'_>>), TranscriptError> {
    if let Some(messages) = value.array() {
        return match messages[..] {
            [only] if is_transcript(only) => unwrap(only),
            _ => Ok((Object::default(), messages)),
        };
    }
    let Some(wrapper) = value.object() else {
        let kind = value.kind();
        return Err(Shape.because(format_args!(
            "the top level is {kind}; expected an object with \"messages\", or an array of messages"
        )));
    };
    let lists = LISTS.iter().filter_map(|&key| Some((key, wrapper.get(key)?.array()?)));
    let (filled, empty): (Vec<_>, Vec<_>) = lists.partition(|(_, list)| !list.is_empty());
    let mut filled = filled.into_iter();
    match (filled.next(), filled.next()) {
        (Some((first, _)), Some((second, _))) => Err(Shape.because(format_args!(
            "both {first:?} and {second:?} hold a list, so it is unclear which is the transcript; \
             remove one"
        ))),
        (Some((_, messages)), None) => Ok((wrapper, messages)),
        (None, _) if !empty.is_empty() => Ok((wrapper, Vec::new())),
        (None, _) if wrapper.has("role") => Ok((Object::default(), vec![value])),
        (None, _) if wrapper.text("input").is_some() => Ok((wrapper, Vec::new())),
        (None, _) => match BODIES.iter().find_map(|key| wrapper.get(key)) {
            Some(body) if is_transcript(body) => {
                let (request, mut messages) = unwrap(body)?;
                messages.extend(logged_reply(&wrapper)?);
                Ok((request, messages))
            }
            _ => Err(no_list(&wrapper)),
        },
    }
}

/// The messages of the response that a log keeps beside its request.
fn logged_reply<'a>(log: &Object<'a>) -> Result<Vec<Json<'a>>, TranscriptError> {
    let Some(response) = log.get("response") else { return Ok(Vec::new()) };
    let response = log.child("response").get("body").unwrap_or(response);
    let Some(body) = response.object() else {
        return Err(Shape.because(format_args!(
            "\"response\" is {}; expected the object of a reply that was not streamed, so remove it",
            response.kind()
        )));
    };
    let chat = body.children("choices").next().and_then(|choice| choice.get("message"));
    let message = chat.or(body.has("role").then_some(response));
    Ok(message.map(|it| vec![it]).or_else(|| body.get("output")?.array()).unwrap_or_default())
}

fn no_list(wrapper: &Object<'_>) -> TranscriptError {
    if let Some((key, found)) = LISTS.iter().find_map(|&key| Some((key, wrapper.get(key)?))) {
        let kind = found.kind();
        return Shape.because(format_args!("{key:?} is {kind}; expected an array of messages"));
    }
    let keys: Vec<_> = wrapper.keys().take(8).map(quoted).collect();
    let keys = if keys.is_empty() { "no keys".to_owned() } else { keys.join(", ") };
    Shape.because(format_args!(
        "the top-level object has {keys}; expected \"messages\", \"input\", \"history\" or \"traj\""
    ))
}

fn is_transcript(value: Json<'_>) -> bool {
    let has_list = |object: Object<'_>| {
        !object.has("role")
            && !object.has("type")
            && LISTS.iter().any(|key| object.get(key).and_then(Json::array).is_some())
    };
    value.array().is_some() || value.object().is_some_and(has_list)
}

fn assemble(wrapper: &Object<'_>, messages: &[Json<'_>]) -> Result<Transcript, TranscriptError> {
    let mut builder = TranscriptBuilder::strict();
    for key in ["system", "instructions"] {
        let content = builder.content(wrapper.get(key));
        builder.system(content);
        if let Some(skipped) = builder.take_skipped().first() {
            return Err(Shape.because(format_args!("{key:?} {}", skipped.fault)));
        }
    }
    if let Some(text) = wrapper.text("input").filter(|_| messages.is_empty()) {
        builder.user(text.into());
    }
    for (number, &message) in (1..).zip(messages) {
        builder.push(message);
        let Some(skipped) = builder.take_skipped().into_iter().next() else { continue };
        return Err(Shape.because(match is_transcript(message) {
            true => format!(
                "entry {number} of {} is a whole transcript, not a message; \
                 put each transcript in a file of its own",
                messages.len()
            ),
            false => format!("message {number} {}", skipped.fault),
        }));
    }
    let (system, entries) = builder.finish();
    let system = system.map(Arc::from);
    let items: Vec<_> = entries.into_iter().flat_map(Entry::into_items).collect();
    if items.is_empty() && system.is_none() {
        return Err(Empty.because("the transcript holds no messages"));
    }
    let tools = wrapper
        .children("tools")
        .chain(wrapper.children("functions"))
        .filter_map(|tool| read_tool(&tool).map(Arc::new));
    Ok(Transcript { system, tools: tools.collect(), items })
}

/// Reads a tool's definition in any protocol. One that the provider runs may have no name, and gives
/// `None`.
pub fn read_tool(declared: &Object<'_>) -> Option<ToolSpec> {
    let function = declared.get("function").and_then(Json::object);
    let tool = function.as_ref().unwrap_or(declared);
    let schema = tool.first(&["parameters", "input_schema"]);
    let schema = schema.map_or_else(|| json!({"type": "object", "properties": {}}), Json::value);
    Some(ToolSpec::new(tool.text("name")?, tool.text("description").unwrap_or_default(), schema))
}
