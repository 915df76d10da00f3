//! Writing to a terminal: text from models and tools stays text, and colour is optional.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write as _};

use indicatif::HumanCount;
use serde::Serialize;

/// `text` with each character that a terminal would obey spelt out, but for line feeds and tabs.
///
/// No sequence works without its introducer, so each character is judged alone, and a sequence
/// that is split between two streamed pieces is as harmless as a whole one.
pub(crate) fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            // Dropped, so that text with CRLF line ends reads as any other.
            '\r' => {}
            '\x1b' => shown.push('␛'),
            _ if is_obeyed(character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown.into()
}

/// The start of `text`, [`safe`] and on one line, in at most `max_characters`.
pub(crate) fn one_line(text: &str, max_characters: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    let start: String = words.skip(1).take(max_characters.saturating_add(1)).collect();
    let line = safe(&start);
    if line.chars().count() <= max_characters {
        return line.into_owned();
    }
    line.chars().take(max_characters.saturating_sub(1)).chain(['…']).collect()
}

/// One line of JSON that decodes to `value` exactly, and holds nothing that a terminal would obey.
pub(crate) fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string(value)?;
    Ok(escape_in_json(&json, is_obeyed))
}

/// Writes the `chosen` characters as `\u` escapes. They must be ones that JSON has only in strings.
pub(crate) fn escape_in_json(json: &str, chosen: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if chosen(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// C0 and C1 controls, and the embeddings, overrides and isolates that reorder a line.
fn is_obeyed(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// A number with commas between its thousands.
pub(crate) fn grouped(number: impl TryInto<u64>) -> String {
    HumanCount(number.try_into().unwrap_or(u64::MAX)).to_string()
}

/// A number with its noun, such as `1 turn` or `1,200 turns`.
pub(crate) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Writes to standard output. A reader that has left, as `head` does, is no failure.
pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(io::Error::other(format!("cannot write to standard output: {error}"))),
        Ok(()) => Ok(()),
    }
}

/// Colours text for one stream, if that is a terminal and `NO_COLOR` is not set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Palette {
    colour: bool,
}

impl Palette {
    #[cfg(test)]
    pub(crate) const PLAIN: Self = Self { colour: false };

    pub(crate) fn stdout() -> Self {
        Self::of(&io::stdout())
    }

    pub(crate) fn stderr() -> Self {
        Self::of(&io::stderr())
    }

    fn of(stream: &impl IsTerminal) -> Self {
        let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { colour: stream.is_terminal() && !declined && !dumb }
    }

    pub(crate) fn paint(self, style: Style, text: impl Display) -> String {
        match self.colour {
            true => format!("\x1b[{}m{text}\x1b[0m", style as u8),
            false => text.to_string(),
        }
    }
}

/// A look for text, numbered as terminals know it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Style {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\x1b]0;title\x07b\u{9b}2Jc\u{202e}d\x7f\r\n\t中";

    #[test]
    fn controls_are_spelt_out_and_other_text_is_kept() {
        assert_eq!(safe(HOSTILE), "a␛]0;title\\u{7}b\\u{9b}2Jc\\u{202e}d\\u{7f}\n\t中");
    }

    #[test]
    fn a_sequence_split_between_deltas_is_as_safe_as_a_whole_one() {
        for (at, _) in HOSTILE.char_indices() {
            let (first, second) = HOSTILE.split_at(at);
            assert_eq!(format!("{}{}", safe(first), safe(second)), safe(HOSTILE));
        }
    }

    #[test]
    fn one_line_joins_lines_and_keeps_to_its_width() {
        assert_eq!(one_line(" a\n\n b\x1b ", 4), "a b␛");
        assert_eq!(one_line("一二三四五", 4), "一二三…");
    }

    #[test]
    fn json_decodes_unchanged_and_holds_no_control() {
        let line = json(&HOSTILE).unwrap();
        assert_eq!(safe(&line), line);
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), HOSTILE);
    }

    #[test]
    fn numbers_are_grouped_in_thousands() {
        assert_eq!([0, 999, 1000, 1_234_567].map(grouped), ["0", "999", "1,000", "1,234,567"]);
    }
}
