//! Splits what a model said into sentences, and tells conclusions from chatter.
//!
//! The cues are English and Chinese. A sentence in another language counts as plain.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{self, pattern};

/// The most bytes that are read of one reply, and the most sentences that are taken from it.
const BYTES_READ: usize = 6_000;
const SENTENCES: usize = 24;
/// A longer sentence is cut to this many characters.
const LONGEST: usize = 260;
/// A sentence with fewer words than this and no name, such as "Great!", says nothing.
const FEWEST_WORDS: usize = 4;

static INTENT: LazyLock<Regex> = pattern!(
    r"(?i-u)^((now|first|next|then|so|ok|okay|good|great|but|actually|finally),? )*(let me|let's|i'll|i will|i'm going to|i (also )?(need|want) to|i should|we need to)\b",
    r"^(现在|首先|接下来|然后|好的)?，?(让我|我来|我先|我将|我需要|我们来)",
);
static CAUSE: LazyLock<Regex> = pattern!(
    r"(?i-u)\b(because|root cause|caused by|due to|the (real |actual |main )?(issue|problem|bug|cause|reason|culprit) (is|was|lies|occurs|happens|comes)|the fix (is to|should)|that's why|this explains|which means)\b",
    r"因为|由于|原因|根源|问题(在于|出在|是)|导致",
);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stance {
    /// It explains why something happens.
    Cause,
    /// It announces the next step.
    Intent,
    Plain,
    Filler,
}

pub(super) struct Remark {
    pub(super) text: String,
    pub(super) stance: Stance,
}

/// The sentences of `said`. In an answer, even a short one counts.
pub(super) fn remarks(said: &str, is_answer: bool) -> Vec<Remark> {
    let said = said[..said.floor_char_boundary(BYTES_READ)].replace("**", "");
    let mut remarks: Vec<Remark> = Vec::new();
    let mut in_code = false;
    for line in said.lines().map(without_markup) {
        if line.starts_with("```") {
            in_code = !in_code;
            continue;
        }
        for sentence in sentences(line) {
            // Code, and whatever follows a colon, belongs to the sentence that introduces it.
            let open = |last: &&mut Remark| {
                in_code || last.text.ends_with([':', '：']) && last.stance != Stance::Intent
            };
            if let Some(last) = remarks.last_mut().filter(open) {
                if last.text.len() < LONGEST {
                    *last = Remark::of(&format!("{} {sentence}", last.text), is_answer);
                }
            } else if remarks.len() < SENTENCES {
                remarks.push(Remark::of(sentence, is_answer));
            }
        }
    }
    remarks
}

fn stance_of(sentence: &str, is_answer: bool) -> Stance {
    let is_short = text::words(sentence).nth(FEWEST_WORDS - 1).is_none();
    if is_short && !is_answer && !sentence.contains('`') && text::names(sentence).next().is_none() {
        Stance::Filler
    } else if INTENT.is_match(sentence) {
        Stance::Intent
    } else if CAUSE.is_match(sentence) {
        Stance::Cause
    } else {
        Stance::Plain
    }
}

impl Remark {
    fn of(sentence: &str, is_answer: bool) -> Self {
        let text = text::one_line(&sentence.replace('`', ""), LONGEST);
        Self { text, stance: stance_of(sentence, is_answer) }
    }
}

/// The line without a list's bullet or number, a heading's marks, or the tags around thoughts.
fn without_markup(line: &str) -> &str {
    let line = line.trim().trim_start_matches("<think>").trim_end_matches("</think>");
    match line.split_once(' ') {
        Some((mark, rest)) if is_list_mark(mark) => rest,
        _ => line,
    }
}

fn is_list_mark(mark: &str) -> bool {
    let is_number = mark.strip_suffix('.').is_some_and(|number| number.parse::<u8>().is_ok());
    is_number || mark.chars().all(|character| matches!(character, '-' | '*' | '#'))
}

pub(super) fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    let ends_sentence = move |character: char| {
        let after_stop = matches!(std::mem::replace(&mut previous, character), '.' | '!' | '?');
        after_stop && character == ' ' || matches!(character, '。' | '！' | '？')
    };
    line.split_inclusive(ends_sentence).map(str::trim).filter(|sentence| !sentence.is_empty())
}
