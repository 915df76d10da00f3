use std::fmt::Display;

/// Why a transcript could not be read. Its message is one line with the place and the cause, to
/// follow the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TranscriptError {
    kind: TranscriptErrorKind,
    message: String,
}

impl TranscriptError {
    /// What kind of failure it is.
    pub fn kind(&self) -> TranscriptErrorKind {
        self.kind
    }
}

/// The kinds of [`TranscriptError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TranscriptErrorKind {
    /// The reader failed.
    Io,
    /// It is over the limit on size.
    TooLarge,
    /// It holds no messages.
    Empty,
    /// It is not Unicode text.
    Encoding,
    /// It is not JSON, or is nested too deeply.
    Syntax,
    /// It is JSON, but not one transcript beyond doubt.
    Shape,
}

impl TranscriptErrorKind {
    pub(super) fn because(self, message: impl Display) -> TranscriptError {
        TranscriptError { kind: self, message: message.to_string() }
    }
}

/// Text from the file, made short and safe to print.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
