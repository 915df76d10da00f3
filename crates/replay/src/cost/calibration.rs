use serde::Serialize;

use crate::RecordedCall;
use crate::Size;

/// A log must grow by this many tokens before its growth says anything about the scale.
const LEAST_GROWTH: f64 = 200.0;
/// No tokeniser differs from ours by more. Beyond this, the log lacks something other than a prefix.
const SCALES: (f64, f64) = (0.7, 2.5);

/// How a provider's count of a prompt relates to ours: `prefix_tokens + scale × ours`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// What every prompt has and the log lacks, such as the tool definitions.
    pub prefix_tokens: usize,
    /// The provider's tokens for each of ours. It takes in whatever else grows with the history and
    /// is not in the log, such as reasoning that the agent sent back.
    pub scale: f64,
}

impl Default for Calibration {
    fn default() -> Self {
        Self { prefix_tokens: 0, scale: 1.0 }
    }
}

impl Calibration {
    /// Fits our counts of the whole history to the prompts that were reported.
    ///
    /// The scale is the reported growth over the counted growth, each measured from the first call
    /// since the history was last shortened. The prefix is what that leaves of the first prompt.
    pub(super) fn fit(counted: &[Size], logged: &[RecordedCall]) -> Option<Self> {
        let (mut first, mut start) = (None, None);
        let (mut counted_growth, mut reported_growth, mut most_growth) = (0.0, 0.0, 0.0_f64);
        for ((size, call), shortened) in counted.iter().zip(logged).zip(shortened(logged)) {
            if shortened {
                start = None;
            }
            let Some(usage) = call.usage else { continue };
            let (counted, reported) = (size.tokens as f64, usage.input_tokens as f64);
            first.get_or_insert((counted, reported));
            let (counted_start, reported_start) = *start.get_or_insert((counted, reported));
            counted_growth += counted - counted_start;
            reported_growth += reported - reported_start;
            most_growth = most_growth.max(counted - counted_start);
        }
        let scale = if most_growth < LEAST_GROWTH { 1.0 } else { reported_growth / counted_growth };
        let (counted, reported) = first?;
        // A log that lacks nothing may count higher here than at its provider, from the first call on.
        let scale = if reported < counted { scale.min(reported / counted) } else { scale };
        let scale = scale.clamp(SCALES.0, SCALES.1);
        Some(Self { prefix_tokens: (reported - scale * counted).round() as usize, scale })
    }

    pub(super) fn scaled(self, counted: usize) -> usize {
        (self.scale * counted as f64).round() as usize
    }

    /// The provider's count of a prompt that we count as `counted` tokens.
    pub fn prompt(self, counted: usize) -> usize {
        self.prefix_tokens + self.scaled(counted)
    }
}

/// For each call, whether the agent had shortened its history just before.
///
/// Agents also clear old results without logging it. That shows as a prompt that falls by more than
/// a fifth and stays down. One that is back up at the next call was only reported wrongly.
pub(super) fn shortened(logged: &[RecordedCall]) -> Vec<bool> {
    let reported = |index: usize| Some(logged.get(index)?.usage?.input_tokens);
    let mut last = 0;
    let shortened = logged.iter().enumerate().map(|(index, call)| {
        let tokens = reported(index).unwrap_or(last);
        let before = std::mem::replace(&mut last, tokens);
        let fell = tokens < before / 5 * 4 && reported(index + 1).is_none_or(|next| next < before);
        index > 0 && (call.after_compaction || fell)
    });
    shortened.collect()
}
