use std::error::Error;

use foldback_drive::schema::OverLimit;

/// Why a server's tools could not be had. Its text is one line, and safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct McpError {
    kind: McpErrorKind,
    message: String,
    over_limit: Option<OverLimit>,
}

/// The kinds of [`McpError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum McpErrorKind {
    /// A name, an address, a header or an `mcpServers` file is not usable.
    Config,
    /// The program could not be started.
    Spawn,
    /// The server could not be reached, exited, or did not follow the protocol.
    Connect,
    /// The server did not list its tools in time.
    Timeout,
}

impl McpError {
    pub(crate) fn new(kind: McpErrorKind, message: String) -> Self {
        Self { kind, message, over_limit: None }
    }

    pub(crate) fn at_limit(kind: McpErrorKind, over: OverLimit) -> Self {
        Self { kind, message: over.to_string(), over_limit: Some(over) }
    }

    /// A mistake in an `mcpServers` file.
    pub(crate) fn in_file(message: &str) -> Self {
        Self::new(McpErrorKind::Config, printable(message))
    }

    /// The limit that was reached, if raising one would help.
    pub fn over_limit(&self) -> Option<&OverLimit> {
        self.over_limit.as_ref()
    }

    /// Which kind it is.
    pub fn kind(&self) -> McpErrorKind {
        self.kind
    }
}

/// One bounded line with no control characters, from text that a server wrote.
pub(crate) fn printable(text: &str) -> String {
    const MAX_BYTES: usize = 2000;
    let mut line = String::new();
    for c in text[..text.floor_char_boundary(MAX_BYTES)].trim().chars() {
        match c {
            c if c.is_whitespace() => line.push(' '),
            c if c.is_control() => line.extend(c.escape_default()),
            c => line.push(c),
        }
    }
    line
}

/// The innermost cause, which says "connection refused" where the outer ones name Rust types.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    match (error.downcast_ref::<StreamableHttpError<reqwest::Error>>(), error.source()) {
        (Some(StreamableHttpError::Client(inner)), _) => root_cause(inner),
        (Some(StreamableHttpError::AuthRequired(_)), _) => {
            "it asks for credentials (HTTP 401); set an Authorization header".to_owned()
        }
        (_, Some(source)) => root_cause(source),
        (_, None) => error.to_string(),
    }
}
