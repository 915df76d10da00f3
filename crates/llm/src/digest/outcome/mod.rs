//! Picks the parts of a result that tell how an action ended.

mod data;
mod printed;

use foldback_schema::ToolResult;
use serde_json::Value;

use super::action::Effect;
use super::written::{Written, files_of_patch};
use crate::text;

/// The most characters of one line or piece.
const LONGEST: usize = 170;
/// A larger result is not parsed as JSON.
const LARGEST_JSON: usize = 64 * 1024;

/// The [`Detail::percent`] of an error or a changed line, and of anything else.
const TELLING: u16 = 100;
const PLAIN: u16 = 75;

pub(super) struct Outcome {
    /// The most telling line. It is empty if the result says nothing.
    pub(super) main: String,
    /// Further lines, in their own order.
    pub(super) details: Vec<Detail>,
    pub(super) kind: Kind,
}

pub(super) struct Detail {
    pub(super) text: String,
    /// What it is worth, as a percentage of its action.
    pub(super) percent: u16,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Failure,
    /// It has the summary of a test runner or a compiler.
    Verdict,
    Diff,
    /// It is JSON.
    Data,
    Plain,
}

/// How a call ended, in one line.
pub(crate) fn main_outcome(result: &ToolResult) -> String {
    let main = Outcome::of(result, Effect::Run).main;
    if main.is_empty() { "no output".to_owned() } else { main }
}

impl Outcome {
    pub(super) fn of(result: &ToolResult, effect: Effect) -> Self {
        let whole = result.text();
        let json = parse(&whole);
        let printed = json.as_ref().map_or(Some(&*whole), wrapped_text);
        let mut outcome = match (printed, &json) {
            (None, Some(value)) => data::outcome_of(value),
            (Some(diff), _) if text::head(diff).contains("\n@@ ") => of_diff(diff),
            (printed, _) => printed::outcome_of(printed.unwrap_or_default(), effect),
        };
        if result.is_error() && outcome.kind != Kind::Failure {
            outcome.kind = Kind::Failure;
            outcome.main.insert_str(0, "error: ");
        }
        outcome
    }
}

fn parse(text: &str) -> Option<Value> {
    let may_be_json = text.len() <= LARGEST_JSON && text.trim_start().starts_with(['{', '[']);
    may_be_json.then(|| serde_json::from_str(text).ok()).flatten()
}

/// The output of a command, which some tools wrap in JSON.
fn wrapped_text(value: &Value) -> Option<&str> {
    value
        .as_object()?
        .values()
        .filter_map(Value::as_str)
        .filter(|text| text.contains('\n'))
        .max_by_key(|text| text.len())
}

fn of_diff(diff: &str) -> Outcome {
    let lines: Vec<_> = text::head(diff).lines().collect();
    let mut pieces = Written::by_patch(&lines).pieces().into_iter();
    let files = text::one_line(&files_of_patch(&lines).unwrap_or_default(), LONGEST);
    let main = format!("{files} {}", pieces.next().unwrap_or_default());
    Outcome {
        main,
        details: pieces.map(|text| Detail { text, percent: TELLING }).collect(),
        kind: Kind::Diff,
    }
}
