//! The outcome of a call whose result is lines of text: a log, a listing or a file.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;

use super::{Detail, Kind, LONGEST, Outcome, PLAIN, TELLING};
use crate::digest::action::Effect;
use crate::text::{self, pattern};

/// The most lines that are kept beside the main one.
const DETAILS: usize = 4;
/// A tool says within this many lines how a call ended, before it prints what the call gave.
const HEADER_LINES: usize = 5;
/// How many lines of a search or a listing are read, apart from a log's errors.
const LINES_OF_A_LOOK: usize = 16;
/// A plain line loses this much for each line between it and the end that matters, up to a limit.
const PER_LINE_AWAY: usize = 2;
const MOST_FOR_DISTANCE: usize = 40;

/// A test runner's or a compiler's summary.
static VERDICT_LINE: LazyLock<Regex> = pattern!(
    r"(?-u)^(Ran \d+ test|OK\b|FAILED \(|test result:|Tests?: +\d)|\b\d+ (passed|failed|passing|failing|errors?)\b",
    r"测试(通过|失败)",
);
static ERROR_LINE: LazyLock<Regex> = pattern!(
    r"(?-u)^(E +)?[\w.]*(Error|Exception|Exist)(: |$)|^((?i:error|fatal|panic)|FAIL|FAILED)\b|: error\b|\w(Error|Exception): |panicked at|command not found|No such file|No module named|Permission denied",
    r"^(错误|失败|异常)",
);
static EXIT_CODE: LazyLock<Regex> = pattern!(
    r"(?i-u)^[[:punct:] ]*(?:process )?(?:exit(?:ed with)?|return) ?_?(?:code|status)[[:punct:] ]{1,3}(\d+)"
);
/// A frame of a stack trace, a bare tag, a warning, or what a shell tool adds to every result.
static NOISE: LazyLock<Regex> = pattern!(
    r#"(?-u)^(File "|at [!-~]+ ?\(|Traceback )|^(</?[a-z_]+>|\[[A-Z]+\]|Output:)$|^WARNING|Warning[:(]"#,
    r"(?-u)^(Chunk ID|Wall time|Original token count|Total output lines): |^This is step \d+ of ",
    r"(?-u)^\[(Current working|Python interpreter|The command|Command finished) ",
);

/// What a line is, from the least telling to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Plain,
    Error,
    Verdict,
}

struct Line<'t> {
    text: &'t str,
    role: Role,
}

pub(super) fn outcome_of(printed: &str, effect: Effect) -> Outcome {
    let looks = matches!(effect, Effect::Look | Effect::Read);
    let (mut lines, exit_code) = read(printed, looks);
    if effect == Effect::Read && lines.len() > 1 {
        // A file's first lines say nothing of why it was read.
        lines.retain(|line| line.role != Role::Plain);
    }
    // A search that finds nothing exits with 1.
    let exit_code = exit_code.filter(|_| !looks);
    let has = |role| lines.iter().any(|line| line.role == role);
    let kind = match exit_code {
        _ if has(Role::Error) => Kind::Failure,
        Some(_) => Kind::Failure,
        None if has(Role::Verdict) => Kind::Verdict,
        None => Kind::Plain,
    };

    // What a run prints last sums it up, and what a look prints first says what was found.
    let distance = |index: usize| if looks { index } else { lines.len() - index };
    let mut ranked: Vec<_> = (0..lines.len()).collect();
    ranked.sort_by_key(|&index| (Reverse(lines[index].role), distance(index)));
    ranked.truncate(1 + DETAILS);

    // Two lines of verdict, such as "Ran 5 tests" and "OK", belong together.
    let verdicts =
        ranked.iter().take(2).filter(|&&index| lines[index].role == Role::Verdict).count();
    let (main, details) = ranked.split_at_mut(verdicts.max(1).min(lines.len()));
    main.sort_unstable();
    details.sort_unstable();
    let quote = |index: usize| text::one_line(lines[index].text, LONGEST);
    let mut main = main.iter().map(|&index| quote(index)).collect::<Vec<_>>().join(", ");
    if let Some(code) = exit_code.filter(|_| !has(Role::Error) && !has(Role::Verdict)) {
        main = format!("exit {code} {main}").trim_end().to_owned();
    }
    let detail = |&index: &usize| {
        let percent = match lines[index].role {
            Role::Plain => PLAIN - (PER_LINE_AWAY * distance(index)).min(MOST_FOR_DISTANCE) as u16,
            Role::Error | Role::Verdict => TELLING,
        };
        Detail { text: quote(index), percent }
    };
    Outcome { main, details: details.iter().map(detail).collect(), kind }
}

/// The lines that say something, and the exit code if it is not 0.
fn read(printed: &str, looks: bool) -> (Vec<Line<'_>>, Option<&str>) {
    let (mut lines, mut exit_code, mut after_frame) = (Vec::new(), None, false);
    for (index, whole_line) in text::lines_at_both_ends(printed).enumerate() {
        // A file that is looked at may mention errors and tests without there being any. A line that
        // opens with "error:" is from a log, though.
        let start = whole_line.trim_start().get(..6);
        let is_logged = start.is_some_and(|start| start.eq_ignore_ascii_case("error:"));
        if looks && index >= LINES_OF_A_LOOK && !is_logged {
            continue;
        }
        let line = without_decoration(whole_line);
        // A frame of a Python trace has its source indented under it.
        let is_frame_source = after_frame && whole_line.starts_with("    ");
        after_frame = line.starts_with("File \"");
        let is_title = index < 2 && line.ends_with(':');
        if is_frame_source || is_title || !line.contains(char::is_alphanumeric) {
            continue;
        }
        let is_at_start = index < HEADER_LINES;
        if is_at_start && let Some(code) = text::capture(&EXIT_CODE, line) {
            exit_code = Some(code).filter(|&code| code != "0");
            continue;
        }
        let may_report = !looks || is_at_start || is_logged;
        let role = if may_report && VERDICT_LINE.is_match(line) {
            Role::Verdict
        } else if may_report && ERROR_LINE.is_match(line) && !line.ends_with(':') {
            Role::Error
        } else if may_report && NOISE.is_match(line) {
            continue;
        } else {
            Role::Plain
        };
        lines.push(Line { text: line, role });
    }
    (lines, exit_code)
}

/// The line without the rules and tags that frame it, as in `=== 3 passed ===` or `<output>done`.
fn without_decoration(line: &str) -> &str {
    let is_tag = |name: &str| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let mut line = line.trim();
    if let Some((text, name)) = line.strip_suffix('>').and_then(|rest| rest.rsplit_once("</"))
        && is_tag(name)
    {
        line = text;
    }
    if let Some((name, text)) = line.strip_prefix('<').and_then(|rest| rest.split_once('>'))
        && is_tag(name)
        && !text.starts_with(|character: char| character.is_ascii_digit())
    {
        line = text;
    }
    if line.starts_with("__") && line.ends_with("__") {
        line.trim_matches(['_', ' '])
    } else {
        line.trim_matches(['=', '!', '*', ' '])
    }
}
