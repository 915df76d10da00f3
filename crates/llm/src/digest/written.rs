//! Picks the lines that tell what a change wrote.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{self, pattern};

/// The most lines that are considered, and the most characters of one.
const LINES: usize = 60;
const LONGEST: usize = 140;
/// Lines are joined into pieces of about this many bytes, and this many pieces are kept.
const PIECE: usize = 110;
const PIECES: usize = 4;
const TRIPLE_QUOTES: [&str; 2] = ["\"\"\"", "'''"];

/// A line of code that a script holds in a string of its own.
static QUOTED_LINE: LazyLock<Regex> = pattern!(r#"["'] +(.+)\\n["']"#);
/// The start of a function or a type.
static DEFINITION: LazyLock<Regex> = pattern!(r"(?-u)\b(?:def|fn|func|function|class|impl) +(\w+)");

/// Lines that a change added or removed, each after `+` or `-`.
#[derive(Default)]
pub(super) struct Written(Vec<String>);

impl Written {
    /// What putting the `new` lines in place of the `old` ones changes, and where.
    pub(super) fn in_place_of(old: &[&str], new: &[&str]) -> Self {
        let differ = |lines: &[&str], other: &[&str], sign: char| -> Vec<String> {
            let differing = lines.iter().filter(|line| !other.contains(line));
            differing
                .map(|line| line.trim())
                .filter(|line| is_code(line))
                .take(LINES)
                .map(|line| format!("{sign}{line}"))
                .collect()
        };
        // A whole file opens with its imports, which say the least about it.
        let is_import = |line: &&str| {
            line.is_empty()
                || ["import ", "from ", "use "].iter().any(|start| line.starts_with(start))
        };
        let imports = new.iter().take_while(|line| is_import(line)).count();
        let new = if old.is_empty() && imports < new.len() { &new[imports..] } else { new };
        let unchanged = new.iter().take_while(|line| old.contains(line));
        let within = unchanged.filter_map(|line| text::capture(&DEFINITION, line)).last();
        let within = within.map(|name| format!("in {name}"));
        Self(within.into_iter().chain(differ(new, old, '+')).chain(differ(old, new, '-')).collect())
    }

    pub(super) fn by_patch(lines: &[&str]) -> Self {
        let changed =
            lines.iter().filter(|line| text::is_changed_line(line) && is_code(line[1..].trim()));
        Self(changed.take(LINES).map(|line| [&line[..1], line[1..].trim()].concat()).collect())
    }

    /// What a script seems to write: the lines in its string literals. It holds the old text as well as
    /// the new, so a line that it has twice is unchanged.
    pub(super) fn by_script(script: &[&str]) -> Self {
        let lines = literal_lines(script);
        let is_once = |line: &str| lines.iter().filter(|other| **other == line).count() == 1;
        let new = lines.iter().filter(|line| is_code(line) && is_once(line));
        Self(new.take(LINES).map(|line| format!("+{line}")).collect())
    }

    /// The first lines, joined into a few short pieces.
    pub(super) fn pieces(&self) -> Vec<String> {
        let mut pieces: Vec<String> = Vec::new();
        for line in self.0.iter().map(|line| text::one_line(line, LONGEST)) {
            let is_full = pieces.len() == PIECES;
            match pieces.last_mut() {
                Some(last) if last.len() + line.len() / 2 < PIECE => last.extend([" ", &line]),
                _ if is_full => break,
                _ => pieces.push(line),
            }
        }
        pieces
    }
}

/// The files that a patch names, if `lines` are one.
pub(super) fn files_of_patch(lines: &[&str]) -> Option<String> {
    let file = |&line: &&'_ str| {
        let named = line.strip_prefix("*** ").and_then(|line| line.split_once(" File: "));
        let named = named.map(|(_, file)| file);
        line.strip_prefix("+++ ").or(named).map(str::to_owned)
    };
    let files: Vec<_> = lines.iter().filter_map(file).collect();
    (!files.is_empty()).then(|| files.join(", "))
}

/// The lines of a Python script that are in triple quotes, or are quoted with a line break at their end.
/// A docstring is no such literal.
fn literal_lines<'s>(script: &[&'s str]) -> Vec<&'s str> {
    let (mut lines, mut closing, mut is_docstring) = (Vec::new(), None, false);
    for line in script.iter().map(|line| line.trim()) {
        let mut rest = line;
        if closing.is_none() {
            let opening = TRIPLE_QUOTES
                .into_iter()
                .filter_map(|quotes| Some((line.find(quotes)?, quotes)))
                .min();
            let Some((start, quotes)) = opening else {
                lines.extend(text::capture(&QUOTED_LINE, line));
                continue;
            };
            (closing, is_docstring, rest) =
                (Some(quotes), start == 0, &line[start + quotes.len()..]);
        }
        if let Some((inside, _)) = closing.and_then(|quotes| rest.split_once(quotes)) {
            (closing, rest) = (None, inside);
        }
        if !is_docstring {
            lines.push(rest.trim());
        }
    }
    lines
}

/// Whether a trimmed line is more than a comment or punctuation.
fn is_code(line: &str) -> bool {
    let is_comment =
        ["# ", "#!", "//", "\"\"\"", "'''"].iter().any(|start| line.starts_with(start));
    line.contains(char::is_alphanumeric) && !is_comment
}
