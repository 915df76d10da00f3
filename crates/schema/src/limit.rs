//! The limits that can be raised, and the error that reaching one gives.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A bound that whoever runs an agent can raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// Calls to the model in one chain.
    Steps,
    /// Tokens in one run.
    RunTokens,
    /// The cost of one run.
    RunCost,
    /// The time of one run.
    RunTime,
    /// Tokens in one request.
    Budget,
    /// The time to connect to a model, or to start an MCP server.
    ConnectTimeout,
    /// The time for which a model may send nothing.
    IdleTimeout,
    /// The wait that a provider may ask for.
    RetryAfter,
    /// The size of a model's reply.
    ReplyBytes,
    /// The size of a tool's result.
    ResultBytes,
}

impl Limit {
    /// The name under which a program sets it.
    pub fn setter(self) -> &'static str {
        match self {
            Self::Steps => "max_steps",
            Self::RunTokens => "max_run_tokens",
            Self::RunCost => "max_run_cost",
            Self::RunTime => "max_time",
            Self::Budget => "the budget",
            Self::ConnectTimeout => "connect_timeout",
            Self::IdleTimeout => "idle_timeout",
            Self::RetryAfter => "max_retry_after",
            Self::ReplyBytes => "max_reply_bytes",
            Self::ResultBytes => "max_result_bytes",
        }
    }
}

/// Work stopped at a [`Limit`].
///
/// Its message names the library's setter. An application that sets the limit by a flag or a
/// setting of its own puts that name in the message with [`naming`](Self::naming).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverLimit {
    limit: Limit,
    cause: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    other_cure: Option<String>,
}

impl OverLimit {
    /// `cause` says what happened, as in `no answer after 3 steps`.
    pub fn new(limit: Limit, cause: impl Into<String>) -> Self {
        Self { limit, cause: cause.into(), other_cure: None }
    }

    /// Adds what else may help, as in `check the base URL`.
    pub fn or(self, other_cure: impl Into<String>) -> Self {
        Self { other_cure: Some(other_cure.into()), ..self }
    }

    /// The limit that was reached.
    pub fn limit(&self) -> Limit {
        self.limit
    }

    /// The message, in which the limit is called `name`.
    pub fn naming(&self, name: &str) -> String {
        let cause = &self.cause;
        match &self.other_cure {
            Some(other_cure) => format!("{cause}; raise {name} to allow more, or {other_cure}"),
            None => format!("{cause}; raise {name} to allow more"),
        }
    }
}

impl fmt::Display for OverLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.naming(self.limit.setter()))
    }
}

impl std::error::Error for OverLimit {}
