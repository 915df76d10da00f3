use std::error::Error;
use std::fmt;
use std::sync::Arc;

use foldback_provider::TranscriptError;

use crate::Format;

/// Why a file could not be read as a [`Recording`](crate::Recording). The message is one line, to
/// follow the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// It is no log of a known format, and no transcript either.
    #[error(transparent)]
    Transcript(#[from] TranscriptError),
    /// It is a log with no conversation in it.
    #[error("this {0} log holds no messages{hint}", hint = .0.hint_when_empty())]
    Empty(Format),
    /// It is a log, and something that the conversation needs is missing or damaged.
    #[error("this {format} log cannot be read: {cause}")]
    #[non_exhaustive]
    Damaged {
        /// The format that the file has.
        format: Format,
        /// The place and the fault.
        cause: String,
    },
}

/// Why some JSON could not be read as a [`PriceBook`](crate::PriceBook)'s list.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is not a price list of genai-prices: {0}")]
pub struct PriceListError(pub(crate) String);

pub(crate) type Cause = Box<dyn Error + Send + Sync>;

/// The model call at which a replay stopped. Its [source](Error::source) says why, which is usually a
/// budget too small for what must be shown.
#[derive(Clone, Debug)]
pub struct ReplayError {
    call: usize,
    cause: Arc<dyn Error + Send + Sync>,
}

impl ReplayError {
    pub(crate) fn after(calls: usize, cause: impl Into<Cause>) -> Self {
        Self { call: calls + 1, cause: cause.into().into() }
    }
}

impl fmt::Display for ReplayError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "model call {}", self.call)
    }
}

impl Error for ReplayError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.cause)
    }
}
