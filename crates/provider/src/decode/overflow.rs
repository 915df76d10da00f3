//! Tells whether an error says that the prompt is too long.
//!
//! There is no standard for this, and every server words it differently. So besides the wordings
//! that we know, any error counts that names the prompt and says that something is too large,
//! unless it also names some other limit. All text here is in lower case, with `_` as a space.

/// Phrases that leave no doubt.
const CERTAIN: &[&str] = &[
    "context limit reached",
    "request too large",
    "request is too large",
    "entity too large",
    "payload too large",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input tokens exceed",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "maximum context length",
    "maximum prompt length",
    "maximum model length",
    "maximum input length",
    "range of input length should be",
    "reduce the length of the messages",
];

/// Names for the window itself, which outweigh any sign of another limit.
const WINDOW: &[&str] = &["context window", "context length", "context size", "context limit"];

/// Ways to name the prompt, or the room for it.
const PROMPT: &[&str] =
    &["context", "prompt", "input", "conversation", "sequence", "history", "上下文", "输入"];

/// Words that name the prompt only if the error is not about the reply's length.
const PROMPT_OR_REPLY: &[&str] = &["token", "message", "长度"];

const REPLY_LIMIT: &[&str] = &[
    "max tokens",
    "max completion tokens",
    "max output tokens",
    "max new tokens",
    "budget tokens",
];

const TOO_LARGE: &[&str] = &[
    "exceed",
    "too long",
    "too large",
    "too big",
    "too many",
    "longer than",
    "larger than",
    "greater than",
    "less than",
    "must be <",
    "overflow",
    "over the limit",
    "over limit",
    "beyond",
    "not fit",
    "cannot fit",
    "is full",
    "out of context",
    "length of only",
    "shorten",
    "超过",
    "超出",
    "超长",
    "超限",
    "过长",
];

/// Signs of a limit that a shorter history would not help with.
const OTHER_LIMIT: &[&str] = &[
    "rate limit",
    "per min",
    "per day",
    "too many requests",
    "quota",
    "credit",
    "balance",
    "concurren",
    "deadline",
    "timeout",
    "timed out",
    "retries",
    "tools",
    "schema",
    "image",
    "call id",
    ".id",
    ".name",
    "cache control",
    "temperature",
    "top p",
    // This is how Python servers word a bad value of any field.
    "input should",
];

/// The words that the model's limit directly follows.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is",
    "maximum prompt length is",
    "maximum model length of",
    "configured limit of",
    "tokens allowed",
    "context size",
    "token limit",
    "model with",
    "maximum input length",
    "length of only",
    "context window of",
    "context length of",
    "context length",
    "tokens >",
    " >",
];

/// Whether the error with these `words` and this HTTP status is an overflow.
pub(super) fn is_reported(words: &str, status: Option<u16>) -> bool {
    let has_any = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    match status {
        // No wait helps a request that is, by itself, over the limit for a whole minute.
        Some(429) => match number_after(words, "requested").zip(number_after(words, "limit")) {
            Some((requested, limit)) => requested > limit && limit > 0,
            None => words.contains("request too large"),
        },
        _ if has_any(CERTAIN) || (has_any(WINDOW) && has_any(TOO_LARGE)) => true,
        Some(401..=408) => false,
        _ => {
            let names_prompt =
                has_any(PROMPT) || (has_any(PROMPT_OR_REPLY) && !has_any(REPLY_LIMIT));
            names_prompt && has_any(TOO_LARGE) && !has_any(OTHER_LIMIT)
        }
    }
}

/// The most tokens that the model takes, if an overflow error says.
pub(super) fn window(words: &str) -> Option<usize> {
    let for_a_minute = || number_after(words, "requested").and(number_after(words, "limit"));
    BEFORE_WINDOW.iter().find_map(|before| number_after(words, before)).or_else(for_a_minute)
}

/// The first number that directly follows `before`.
pub(super) fn number_after(words: &str, before: &str) -> Option<usize> {
    words.split(before).skip(1).find_map(|rest| {
        let rest = rest.trim_start_matches([' ', '(', ':']);
        let end = rest.find(|it: char| !it.is_ascii_digit() && it != ',').unwrap_or(rest.len());
        let number: usize = rest[..end].replace(',', "").parse().ok()?;
        number.checked_mul(if rest[end..].starts_with('k') { 1_000 } else { 1 })
    })
}
