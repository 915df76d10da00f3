#[cfg(feature = "bpe")]
mod bpe;
mod estimate;
#[cfg(feature = "bpe")]
mod pieces;
mod scale;

use auto_impl::auto_impl;
#[cfg(feature = "bpe")]
pub use bpe::{Cl100k, O200k};
pub use estimate::Estimate;
pub(crate) use scale::{Preamble, Scale, WRAPPING, attachment, reasoning_origins};

/// Counts the tokens in a text.
#[auto_impl(Arc, Box)]
pub trait TokenCounter: Send + Sync {
    /// Tells this counter from others. Sizes are remembered under it, so two counters with one name
    /// must agree on every text.
    fn name(&self) -> &str;

    /// The tokens in `text`, with no framing. If it cannot be exact, it should err high.
    fn count(&self, text: &str) -> usize;
}
