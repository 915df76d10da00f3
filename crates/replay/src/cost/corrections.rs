//! Changes of price that the list in version 0.2.1 of `genai-prices` lacks.
//!
//! These are the models of Anthropic, OpenAI, Google and DeepSeek to which version 0.4.2 of its Python
//! package gives another price. Delete this file when the crate has caught up.

use foldback_chain::Prices;

use super::spending::day_of;
use crate::schema::Timestamp;

const DEEPSEEK: &[&str] = &["deepseek-chat", "deepseek-reasoner"];

/// The models, the first day, the size of prompt above which it holds, and the prices of input, a
/// cache read, a cache write and output. A later row ranks above an earlier one.
const CHANGES: [(&[&str], &str, u64, [f64; 4]); 8] = [
    (DEEPSEEK, "2025-09-05", 0, [0.56, 0.07, 0.56, 1.68]),
    (DEEPSEEK, "2025-09-29", 0, [0.28, 0.028, 0.28, 0.42]),
    (DEEPSEEK, "2026-04-24", 0, [0.14, 0.028, 0.14, 0.28]),
    (DEEPSEEK, "2026-04-26", 0, [0.14, 0.0028, 0.14, 0.28]),
    (&["gemini-2.5-pro"], "2026-12-01", 0, [0.75, 0.075, 0.75, 3.75]),
    (&["gemini-2.5-pro"], "2027-01-01", 0, [1.5, 0.15, 1.5, 7.5]),
    (&["gpt-5.6-sol"], "2026-12-01", 0, [5.0, 0.5, 6.25, 30.0]),
    (&["gpt-5.6-sol"], "2026-12-01", 272_000, [10.0, 1.0, 12.5, 45.0]),
];

/// The right prices, where the list's are wrong. `model` is the list's name for it.
pub(super) fn corrected(model: &str, time: Timestamp, prompt_tokens: u64) -> Option<Prices> {
    let (.., [input, read, write, output]) =
        CHANGES.into_iter().rfind(|(models, day, above, _)| {
            models.contains(&model)
                && prompt_tokens > *above
                && day_of(time).is_some_and(|today| today.as_str() >= *day)
        })?;
    Some(Prices::per_million(input, output).with_cache_read(read).with_cache_write(write))
}
