//! `search_trace` with `regex: true`: every line that matches, with their number, a page at a time.

use regex::Regex;
use regex_syntax::hir::{Hir, HirKind};

use super::query::around;
use super::request::{Mistake, Request};
use super::source::Source;

/// The most bytes of a pattern, both as it is written and with its repetitions written out. A search
/// takes time in proportion to the latter.
const LONGEST_PATTERN: usize = 1_000;
/// How many bytes of a long line are quoted on each side of where its match starts.
const CONTEXT: usize = 160;
/// Room for the line that sums up.
const FOOTER: usize = 40;

/// Answers a call of `search_trace(query, regex: true, msg_id?, skip = 0)` with the matching lines
/// after the first `skip`, oldest first.
///
/// Case counts unless the pattern opens with `(?i)`. Lines that the prompt still shows count too, so
/// the total does not depend on what has been folded. A blank line never matches.
pub(super) fn matching_lines(request: &Request<'_>, pattern: &str) -> Result<String, Mistake> {
    let (regex, skip) = (compile(pattern)?, request.number("skip")?.unwrap_or(0));
    let scale = &request.policy.scale;
    let (mut page, mut free) = (String::new(), request.page_size().saturating_sub(FOOTER));
    let (mut total, mut end, mut named) = (0, skip, None);
    for source in request.sources()? {
        let text = source.searchable(request.policy);
        let mut matching = lines_at(&text)
            .filter(|(_, line)| regex.is_match(line) && !line.trim().is_empty())
            .peekable();
        if matching.peek().is_none() || source.is_withheld() {
            continue;
        }
        for (start, line) in matching {
            // Once a line has not fitted, the rest are only counted.
            if total == end {
                let is_named = named.replace(source.place()) == Some(source.place());
                let heading = if is_named { String::new() } else { heading(source) };
                let quote = heading + &quote(&regex, &text[..start], line);
                let fitted = scale.head(&quote, free);
                // However small the page, each call gets further.
                if fitted.len() == quote.len() || page.is_empty() {
                    // Padding has few tokens, but a long page of it would still be clipped.
                    free = free.saturating_sub(scale.text(fitted).max(fitted.len() / 8));
                    page.extend([fitted.trim_end(), "\n"]);
                    end += 1;
                }
            }
            total += 1;
        }
    }
    Ok(page + &footer(skip, end, total))
}

fn heading(source: Source<'_>) -> String {
    format!("[{}: {}]\n", source.address(), source.origin())
}

/// `line`, or its part around the match, after the offset at which `read_trace` finds that.
fn quote(regex: &Regex, before: &str, line: &str) -> String {
    let hit = regex.find(line).map_or(0, |hit| hit.start());
    let range =
        if line.len() > 2 * CONTEXT { around(line, &(hit..hit), CONTEXT) } else { 0..line.len() };
    let offset = before.chars().count() + line[..range.start].chars().count();
    let opening = if range.start > 0 { "…" } else { "" };
    let ending = if range.end < line.len() { "…" } else { "" };
    format!("offset={offset}: {opening}{}{ending}\n", &line[range])
}

fn footer(skip: usize, end: usize, total: usize) -> String {
    let count = match total {
        1 => "1 line matches".to_owned(),
        _ => format!("{total} lines match"),
    };
    if total == 0 {
        format!("[{count}. Case counts, unless the pattern opens with (?i).]")
    } else if skip >= total {
        format!("[{count} in all, so skip={skip} leaves none.]")
    } else if end < total {
        format!("[{count} in all. These are {}-{end}. For more, add skip={end}.]", skip + 1)
    } else {
        format!("[{count} in all. These are {}-{end}.]", skip + 1)
    }
}

/// Each line of `text`, after the byte at which it starts.
fn lines_at(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |end, line| {
        let start = std::mem::replace(end, *end + line.len());
        Some((start, line.trim_end_matches(['\r', '\n'])))
    })
}

fn compile(pattern: &str) -> Result<Regex, Mistake> {
    let too_long = || {
        format!(
            "the pattern is over {LONGEST_PATTERN} bytes with its repetitions written out; shorten it, or use + or *"
        )
    };
    if pattern.len() > LONGEST_PATTERN {
        return Err(too_long());
    }
    // An error's last line is its cause. The others repeat the pattern.
    let invalid = |error: String| {
        let cause = error.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
        format!("`query` cannot be used as a regex: {cause}")
    };
    let parsed = regex_syntax::parse(pattern).map_err(|error| invalid(error.to_string()))?;
    if written_out(&parsed) > LONGEST_PATTERN {
        return Err(too_long());
    }
    Regex::new(pattern).map_err(|error| invalid(error.to_string()))
}

/// The length of `pattern` if `a{3}` were written `aaa`, with each class as one byte.
fn written_out(pattern: &Hir) -> usize {
    let parts = pattern.kind().subs().iter().map(written_out).fold(0, usize::saturating_add);
    match pattern.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repetition) => {
            parts.saturating_mul(repetition.max.unwrap_or(repetition.min).max(1) as usize)
        }
        _ => parts.max(1),
    }
}
