//! Says what a shell command did, from the commands that agents commonly use. It is no parser: a wrong
//! guess only makes a line of the digest worth more or less than it should be.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::action::{Action, Effect, is_scratch_file};
use super::written::Written;
use crate::text::{self, pattern};

static CHANGE: LazyLock<Regex> = pattern!(
    r"(?-u)(^|[;&|] *)(sed +(-\w+ +)*-i|perl +-\w*i|mv |cp |rm |patch |apply_patch|git +(apply|checkout|commit|merge|rebase|reset|restore|revert|stash)( |$))",
);
static LOOK: LazyLock<Regex> =
    pattern!(r"(?-u)^(find|grep|ls|pwd|rg|tail|tree|wc|which|git +(blame|grep|log|show))\b");
static READ: LazyLock<Regex> = pattern!(r"(?-u)^(cat|head|nl|sed) ");
/// The file that output is redirected to.
static OUTPUT_FILE: LazyLock<Regex> = pattern!(r"(?-u)(?:^| )(?:>>?|tee) *([\w./-]*\.\w+)");
/// The word that ends a here-document.
static HEREDOC_END: LazyLock<Regex> = pattern!(r#"(?-u)<<-? *['"]?([A-Za-z_]\w*)['"]?"#);
/// What only tidies a command's output.
static TIDYING: LazyLock<Regex> =
    pattern!(r"(?-u)^cd [\w./-]+ && | 2>(&1|/dev/null)| \| (head|tail)( -n)? -?\d+");
/// A script that reads a file and then writes one is editing it.
static SCRIPT_EDIT: LazyLock<Regex> =
    pattern!(r"(?s)\.read(lines|_text|FileSync)?\(.*\.write(lines|_text|FileSync)?\(");
static QUOTED_PATH: LazyLock<Regex> = pattern!(r#"(?-u)['"]([\w.-]*/[\w./-]+\.\w+)['"]"#);

/// The script in a shell tool's arguments. An editor's one-word `command` is not one.
pub(super) fn command_in(arguments: &Map<String, Value>) -> Option<String> {
    let command = match arguments.get("command").or(arguments.get("cmd"))? {
        Value::String(command) => command.clone(),
        Value::Array(words) => match &words[..] {
            [_shell, flag, script] if flag == "-c" || flag == "-lc" => script.as_str()?.to_owned(),
            words => words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "),
        },
        _ => return None,
    };
    (command.contains(' ') || arguments.len() == 1).then_some(command)
}

pub(super) fn action_of(script: &str) -> Action {
    let (command, document) = split_heredocs(script);
    if SCRIPT_EDIT.is_match(script) {
        let file = text::capture(&QUOTED_PATH, script).unwrap_or("a file");
        let lines = if document.is_empty() { script.lines().skip(1).collect() } else { document };
        return Action {
            call: format!("script edits {file}"),
            effect: Effect::Change,
            written: Written::by_script(&lines),
        };
    }
    if let Some(patch) = Action::of_patch(&document) {
        return patch;
    }

    let mut command = TIDYING.replace_all(&command, "").into_owned();
    let output = text::capture(&OUTPUT_FILE, &command).map(str::to_owned);
    let effect = match output.as_deref() {
        _ if CHANGE.is_match(&command) => {
            let last_file = command.split_whitespace().next_back().unwrap_or_default();
            let tidies = command.starts_with("rm ") || command.starts_with("cp ");
            if tidies && is_scratch_file(last_file) { Effect::Scratch } else { Effect::Change }
        }
        // A script that is named again has been run as well as written, and the run is what matters.
        Some(file) if !document.is_empty() && command.matches(file).count() > 1 => {
            command = command.replace(&format!("cat > {file}; "), "");
            Effect::Run
        }
        Some(file) if !is_scratch_file(file) => Effect::Change,
        Some(_) if !document.is_empty() => Effect::Scratch,
        None if is_read(&command) => Effect::Read,
        None if LOOK.is_match(&command) || READ.is_match(&command) => Effect::Look,
        _ => Effect::Run,
    };
    let written = if effect == Effect::Change {
        Written::in_place_of(&[], &document)
    } else {
        Written::default()
    };
    Action { call: format!("$ {command}"), effect, written }
}

/// Whether all that `command` does is to print files, perhaps beside other looks.
fn is_read(command: &str) -> bool {
    let mut parts = command.split("; ").flat_map(|part| part.split(" && "));
    parts.clone().any(|part| READ.is_match(part) && !part.contains("| grep"))
        && parts.all(|part| READ.is_match(part) || LOOK.is_match(part) || part.starts_with("echo"))
}

/// Returns a script's commands on one line, and the lines of its here-documents.
fn split_heredocs(script: &str) -> (String, Vec<&str>) {
    let (mut commands, mut document) = (Vec::new(), Vec::new());
    let mut lines = text::lines_at_both_ends(script).map(str::trim_end);
    while let Some(line) = lines.next() {
        if let Some(end) = text::capture(&HEREDOC_END, line) {
            document.extend(lines.by_ref().take_while(|line| line.trim_start() != end));
            let start = line.find("<<").unwrap_or(line.len());
            let after = line[start..].split_once(end).map_or("", |(_, after)| after);
            commands
                .push([line[..start].trim_end(), after.trim_start_matches(['\'', '"'])].concat());
        } else if !line.is_empty() && !line.trim_start().starts_with('#') {
            commands.push(line.trim_start().to_owned());
        }
    }
    (commands.join("; "), document)
}
