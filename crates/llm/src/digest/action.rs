//! Says in a few words what a call did.
//!
//! Tools are the application's, so nothing is known of them but their names and arguments. The verbs
//! below are those that most agents' tools share. Any other call counts as a run.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldback_schema::ToolCall;
use regex::Regex;
use serde_json::{Map, Value};

use super::shell;
use super::written::{Written, files_of_patch};
use crate::text::{self, pattern};

/// The most characters of a call.
const LONGEST: usize = 170;

const CHANGE_VERBS: &[&str] = &[
    "add", "apply", "book", "cancel", "commit", "create", "delete", "edit", "exchange", "insert",
    "modify", "move", "patch", "post", "refund", "remove", "rename", "replace", "return", "save",
    "send", "set", "transfer", "undo", "update", "write",
];
const LOOK_VERBS: &[&str] = &[
    "describe", "fetch", "find", "get", "glob", "grep", "list", "look", "lookup", "ls", "search",
    "show",
];
const READ_VERBS: &[&str] = &["cat", "open", "read", "view"];

static LONG_PATH: LazyLock<Regex> =
    pattern!(r"(?-u)(?<start>^|[ (])(/[\w.-]+){3,}(?<end>(/[\w.-]+){3})");
/// A temporary file, a backup, or a script at the top of a project that is named for an experiment.
/// A name proves little, so an edit in place always counts as a change.
static SCRATCH_FILE: LazyLock<Regex> = pattern!(
    r"(?-u)^/tmp/|\.(bak|backup|orig)$",
    r"(?-u)^(\./|/\w+/)?(repro(duce)?(_\w+)?|(\w+_)?(analyze|check|debug|demo|test|verify)_\w+|\w+_(demo|test))\.\w+$",
);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// It alters a file or a record.
    Change,
    /// It writes a file for the agent's own use.
    Scratch,
    /// It searches, lists or looks something up.
    Look,
    /// It prints a file.
    Read,
    Run,
}

pub(crate) struct Action {
    /// Such as `$ cargo test` or `edit_file(src/lib.rs)`.
    pub(crate) call: String,
    pub(super) effect: Effect,
    /// For a change, the lines that it added or removed.
    pub(super) written: Written,
}

impl Action {
    pub(crate) fn of(call: &ToolCall) -> Self {
        let as_text = |_| Map::from_iter([("input".to_owned(), call.arguments().into())]);
        let arguments = call.parse_arguments().unwrap_or_else(as_text);
        let action = match shell::command_in(&arguments) {
            Some(script) => shell::action_of(&script),
            None => of_arguments(call.name(), &arguments),
        };
        Self { call: text::both_ends(&with_short_paths(&action.call), LONGEST), ..action }
    }

    pub(crate) fn looks(&self) -> bool {
        matches!(self.effect, Effect::Look | Effect::Read)
    }

    pub(crate) fn changes(&self) -> bool {
        self.effect == Effect::Change
    }

    /// The action of a patch, if `lines` are one.
    pub(super) fn of_patch(lines: &[&str]) -> Option<Self> {
        let call = format!("patch({})", files_of_patch(lines)?);
        Some(Self { call, effect: Effect::Change, written: Written::by_patch(lines) })
    }
}

/// `call` with only the last parts of each long absolute path.
fn with_short_paths(call: &str) -> Cow<'_, str> {
    LONG_PATH.replace_all(call, "$start…$end")
}

pub(super) fn is_scratch_file(path: &str) -> bool {
    SCRATCH_FILE.is_match(path)
}

fn of_arguments(tool: &str, arguments: &Map<String, Value>) -> Action {
    // An editor's `command`, such as `view`, says more than the editor's name.
    let subcommand = arguments
        .get("command")
        .and_then(Value::as_str)
        .filter(|name| effect_of_name(name).is_some());
    let name = subcommand.unwrap_or(tool);
    // A tool that makes several edits at once takes a list of them.
    let edits = arguments.get("edits").and_then(Value::as_array).into_iter().flatten();
    let fields = arguments.iter().filter(|(key, _)| *key != "edits");
    let fields: Vec<_> = fields.chain(edits.filter_map(Value::as_object).flatten()).collect();
    let replaces = fields.iter().any(|(key, _)| key.contains("old"));

    // Short arguments name the thing that is acted on, and long ones are its content.
    let (mut short, mut old, mut new) = (Vec::new(), Vec::new(), Vec::new());
    for (key, value) in fields {
        match value {
            _ if key == "command" && subcommand.is_some() => {}
            Value::String(content) if key.contains("old") => {
                old.extend(text::head(content).lines())
            }
            Value::String(content) if replaces && key.contains("new") || content.contains('\n') => {
                new.extend(text::head(content).lines());
            }
            Value::String(name) => short.push(name.clone()),
            value => short.push(format!("{key}={}", text::unquoted(value))),
        }
    }
    if let Some(patch) = Action::of_patch(&new) {
        return patch;
    }
    let names_file = short.iter().any(|value| value.contains(['.', '/']))
        || arguments.keys().any(|key| key.contains("path") || key.contains("file"));
    let is_whole = !replaces && !new.is_empty();
    let effect = match effect_of_name(name).unwrap_or(Effect::Run) {
        Effect::Change if is_whole && short.iter().any(|path| is_scratch_file(path)) => {
            Effect::Scratch
        }
        // `view_order(7)` looks something up, where `view(src/lib.rs)` prints a file.
        Effect::Read if !names_file => Effect::Look,
        effect => effect,
    };
    let shown = if short.is_empty() { new.join(" ") } else { short.join(" ") };
    let written = if effect == Effect::Change {
        Written::in_place_of(&old, &new)
    } else {
        Written::default()
    };
    Action { call: format!("{name:.64}({shown})"), effect, written }
}

/// The effect of the first known verb in a tool's name.
fn effect_of_name(name: &str) -> Option<Effect> {
    let verbs =
        [(CHANGE_VERBS, Effect::Change), (LOOK_VERBS, Effect::Look), (READ_VERBS, Effect::Read)];
    text::words_of_name(name).iter().find_map(|word| {
        verbs.iter().find(|(verbs, _)| verbs.contains(&word.as_str())).map(|&(_, effect)| effect)
    })
}
