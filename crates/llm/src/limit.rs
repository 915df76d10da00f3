//! How many tokens a request may take, and how a provider's overflow lowers that.

use crate::proportions::LEAST_FOR_CLIPPING;

/// Below this, a lower budget leaves no room for a useful step.
const LEAST_FOR_RETRY: usize = 256;

/// A policy's budget, and the lower one that an overflow led to. It has at least one of them.
///
/// For example, take a history budget of 32,000 and a preamble of 10,000. The [`Limit`] is 42,000, and
/// the nominal budget is 32,000. If an overflow has lowered it to 24,000, both are 24,000.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// `None` under the classic rules.
    pub(crate) set: Option<usize>,
    /// Whether `set` leaves out the tools and the system prompt.
    pub(crate) history_only: bool,
    /// What [`lower`] made of a request that the model refused.
    pub(crate) lowered: Option<usize>,
}

/// A [`Budget`] for one request.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    /// The most that the whole request may take.
    pub(crate) tokens: usize,
    /// What `tokens` would be, if an overflow has lowered a budget that was set.
    pub(crate) lowered_from: Option<usize>,
    /// See [`Budget::nominal`].
    pub(crate) nominal: usize,
}

impl Budget {
    /// The number that was set, or the lowered one. Unlike a history budget's limit, it stays the same
    /// when the tools or the system prompt change.
    pub(crate) fn nominal(self) -> usize {
        least_of(self.set, self.lowered)
    }

    /// The limit on a request whose tools and system prompt take `preamble` tokens.
    pub(crate) fn limit(self, preamble: usize) -> Limit {
        let on_top = if self.history_only { preamble } else { 0 };
        let set = self.set.map(|set| set.saturating_add(on_top));
        let tokens = least_of(set, self.lowered.map(|lowered| with_floor(lowered, preamble)));
        Limit { tokens, lowered_from: set.filter(|&set| tokens < set), nominal: self.nominal() }
    }
}

/// The budget to try after a request of `refused` tokens was too long, unless next to none is left.
///
/// A quarter less leaves room for the reply, and for a tokeniser that differs from ours.
pub(crate) fn lower(refused: usize) -> Option<usize> {
    Some(refused / 4 * 3).filter(|&lowered| lowered >= LEAST_FOR_RETRY)
}

/// The size of the request that [`lower`] made `lowered` of.
pub(crate) fn refused_size(lowered: usize) -> usize {
    (lowered / 3).saturating_mul(4)
}

/// If `lowered` leaves too little beside the preamble, this halves the history's part of the refused
/// request instead, but not below the least that clips can be made to fit in.
fn with_floor(lowered: usize, preamble: usize) -> usize {
    let (refused, least) = (refused_size(lowered), preamble + LEAST_FOR_CLIPPING);
    if preamble > 0 && lowered < least && least < refused {
        return preamble.midpoint(refused).max(least);
    }
    lowered
}

fn least_of(one: Option<usize>, other: Option<usize>) -> usize {
    one.unwrap_or(usize::MAX).min(other.unwrap_or(usize::MAX))
}
