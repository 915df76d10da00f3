use crate::count::TokenCounter;

/// A count that needs no tables and errs high, on prose, code, ids and Chinese.
///
/// Tokenisers split text where the kind of character changes, so this prices each run of one kind,
/// where dividing the length by four would come out far too low on ids, numbers and punctuation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate;

impl TokenCounter for Estimate {
    fn name(&self) -> &str {
        "estimate"
    }

    fn count(&self, text: &str) -> usize {
        let mut rest = text.as_bytes();
        let mut quarters = 0;
        while let Some(&first) = rest.first() {
            let kind = Kind::of(first);
            // A capital belongs to the word that it starts.
            let word = kind == Kind::Upper && rest.get(1).is_some_and(u8::is_ascii_lowercase);
            let kind = if word { Kind::Lower } else { kind };
            let length = 1 + rest[1..].iter().take_while(|&&byte| Kind::of(byte) == kind).count();
            let (run, after) = rest.split_at(length);
            quarters += kind.quarter_tokens(run, after.first().copied().map(Kind::of));
            rest = after;
        }
        quarters.div_ceil(4)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Lower,
    Upper,
    Digit,
    Space,
    Break,
    Symbol,
    Control,
    Wide,
}

impl Kind {
    fn of(byte: u8) -> Self {
        static KINDS: [Kind; 256] = {
            let (mut kinds, mut byte) = ([Kind::Wide; 256], 0);
            while byte < 0x80 {
                kinds[byte as usize] = Kind::of_ascii(byte);
                byte += 1;
            }
            kinds
        };
        KINDS[usize::from(byte)]
    }

    const fn of_ascii(byte: u8) -> Self {
        match byte {
            b'a'..=b'z' => Self::Lower,
            b'A'..=b'Z' => Self::Upper,
            b'0'..=b'9' => Self::Digit,
            b' ' => Self::Space,
            b'\n' | b'\r' | b'\t' => Self::Break,
            _ if byte.is_ascii_control() => Self::Control,
            _ => Self::Symbol,
        }
    }

    fn quarter_tokens(self, run: &[u8], next: Option<Self>) -> usize {
        let length = run.len();
        match self {
            // Words have vowels and end soon. What does not is split every second letter or so.
            Self::Lower => {
                let vowels = run.iter().filter(|&&byte| is_vowel(byte)).count();
                let wordlike = length <= 14 && vowels * 5 >= length;
                if wordlike { 4.max(length - length / 5) } else { 2 + length * 5 / 2 }
            }
            Self::Upper => 2 + length * 5 / 2,
            Self::Digit => 4 * length.div_ceil(3),
            // The last space joins the word after it, but never a number.
            Self::Space => {
                let joined = matches!(next, Some(Self::Lower | Self::Upper | Self::Symbol));
                4 * ((length - 1).div_ceil(16) + usize::from(!joined))
            }
            Self::Break => 4 * length.div_ceil(2),
            Self::Symbol if run.iter().all(|&byte| byte == run[0]) => {
                4 * length.div_ceil(2).min(2 + length / 8)
            }
            Self::Symbol => 2 + length * 2 + length / 4,
            Self::Control => 4 * length,
            Self::Wide => run.iter().map(|&byte| wide_quarter_tokens(byte)).sum(),
        }
    }
}

/// Whether a letter is one of `aeiou` in either case, or a small `y`.
fn is_vowel(letter: u8) -> bool {
    matches!(letter, b'a' | b'e' | b'i' | b'o' | b'u' | b'y' | b'A' | b'E' | b'I' | b'O' | b'U')
}

/// The price of the character that starts with `byte`.
fn wide_quarter_tokens(byte: u8) -> usize {
    match byte {
        // Cyrillic.
        0xd0 | 0xd1 => 3,
        // Accented Latin, Greek, Hebrew and Arabic.
        0xc0..=0xdf => 5,
        // Chinese, Japanese and Korean.
        0xe3..=0xed | 0xef => 7,
        0xe0..=0xe2 | 0xee => 9,
        0xf0.. => 13,
        _ => 0,
    }
}
