//! Words, names and short quotes of plain text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// How many bytes are read at each end of a long text.
const BYTES_READ: usize = 6_000;

/// A lazily compiled regex that matches any of these literal patterns.
macro_rules! pattern {
    ($($alternative:literal),+ $(,)?) => {
        LazyLock::new(|| $crate::text::compile(&[$(concat!("(?:", $alternative, ")")),+].join("|")))
    };
}
pub(crate) use pattern;

#[expect(clippy::expect_used, reason = "every pattern is a literal that the digest's tests use")]
pub(crate) fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// What the first group of `pattern` matches in `text`.
pub(crate) fn capture<'t>(pattern: &Regex, text: &'t str) -> Option<&'t str> {
    // Most texts do not match, and finding that out needs no groups.
    if !pattern.is_match(text) {
        return None;
    }
    Some(pattern.captures(text)?.get(1)?.as_str())
}

/// As much of the start of `text` as is worth reading.
pub(crate) fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(BYTES_READ)]
}

/// The lines of `text`, without the middle of a long one.
pub(crate) fn lines_at_both_ends(text: &str) -> impl Iterator<Item = &str> {
    let (start, end) = if text.len() > 2 * BYTES_READ {
        (head(text), &text[text.ceil_char_boundary(text.len() - BYTES_READ)..])
    } else {
        (text, "")
    };
    // The first line of the end has lost its own start.
    start.lines().chain(end.split_once('\n').map_or(end, |(_, rest)| rest).lines())
}

/// The first `characters` of `text` on one line, with single spaces.
pub(crate) fn one_line(text: &str, characters: usize) -> String {
    let mut line = String::with_capacity(text.len().min(characters));
    for word in text.split_whitespace() {
        if line.len() > 4 * characters {
            break;
        }
        line.extend([
            if line.is_empty() { "" } else { " " },
            &word[..word.floor_char_boundary(4 * characters + 4)],
        ]);
    }
    if let Some((end, _)) = line.char_indices().nth(characters) {
        line.truncate(end);
        line.push('…');
    }
    line
}

/// As [`one_line`], but it is the middle that is left out.
pub(crate) fn both_ends(text: &str, characters: usize) -> String {
    let line = one_line(text, BYTES_READ);
    let Some(excess) = line.chars().count().checked_sub(characters).filter(|&excess| excess > 0)
    else {
        return line;
    };
    let start = characters * 2 / 3;
    line.chars().take(start).chain(['…']).chain(line.chars().skip(start + excess)).collect()
}

/// The words of `text`. Where a script has no spaces, each character is one.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    runs.flat_map(|run| run.split_inclusive(is_unspaced))
}

/// The words of a name such as `get_order`, `docs.createPage` or `Edit`, in lower case.
pub(crate) fn words_of_name(name: &str) -> Vec<String> {
    let same_word = |one: &u8, next: &u8| one.is_ascii_uppercase() || !next.is_ascii_uppercase();
    let runs = name.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let words = runs.flat_map(|run| run.chunk_by(same_word));
    words.map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

/// Whether `text` has the English or Chinese words with which people give a standing rule.
pub(crate) fn states_a_rule(text: &str) -> bool {
    static RULE: LazyLock<Regex> = pattern!(
        r"(?i-u)\b(always|never|must|do not|don't|avoid|only|from now on|whatever|whenever|remember|make sure|rule)\b",
        r"不要|不得|不能|禁止|必须|务必|始终|一律|永远|以后|记住|规则",
    );
    RULE.is_match(head(text))
}

/// Whether `character` is Chinese or Japanese, which are written without spaces.
pub(crate) fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// The paths, ids, symbols and numbers in `text`: words with a digit, a separator or a capital inside.
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|character: char| {
        !character.is_ascii_alphanumeric() && !matches!(character, '_' | '.' | '/')
    });
    words.map(|word| word.trim_matches('.')).filter(|word| {
        let bytes = word.as_bytes();
        let marked = || bytes.iter().any(|byte| !byte.is_ascii_alphabetic());
        let camel = || {
            bytes
                .windows(2)
                .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        bytes.len() >= 3 && (marked() || camel())
    })
}

/// Whether a line of a diff is one that was added or removed.
pub(crate) fn is_changed_line(line: &str) -> bool {
    line.starts_with(['+', '-'])
        && !line.starts_with("+++")
        && !line.starts_with("---")
        && !line[1..].trim().is_empty()
}

/// JSON without its quotes, which cost tokens and tell a reader nothing.
pub(crate) fn unquoted(value: &Value) -> String {
    value.to_string().replace('"', "")
}
