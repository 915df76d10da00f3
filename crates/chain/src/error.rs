use std::error::Error;
use std::fmt;
use std::time::Duration;

use foldback_llm::{LlmError, PromptError};
use foldback_schema::{CallId, Cost, Limit, OverLimit, TraceError, Usage};

use crate::JournalError;

/// Why a run ended without an answer. Its steps are in the turn's trace all the same.
#[derive(Debug)]
pub struct RunError {
    kind: Box<RunErrorKind>,
    usage: Usage,
}

impl RunError {
    pub(crate) fn new(kind: RunErrorKind, usage: Usage) -> Self {
        Self { kind: Box::new(kind), usage }
    }

    /// The cause.
    pub fn kind(&self) -> &RunErrorKind {
        &self.kind
    }

    /// The model's error, whether it ended the chain or the last part of a planner that gave up.
    pub fn llm_error(&self) -> Option<&LlmError> {
        let cause = match &*self.kind {
            RunErrorKind::Planner { cause, .. } => cause.as_deref()?,
            kind => kind,
        };
        match cause {
            RunErrorKind::Llm(error) => Some(error),
            _ => None,
        }
    }

    /// The tokens that the run had used, its sub-chains' included.
    pub fn usage(&self) -> Usage {
        self.usage
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}

impl Error for RunError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &*self.kind {
            // Its own message is part of this one.
            RunErrorKind::Journal(error) => error.source(),
            kind => kind.source(),
        }
    }
}

/// The causes of a [`RunError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunErrorKind {
    /// The model gave no reply.
    #[error(transparent)]
    Llm(#[from] LlmError),
    /// No prompt could be built.
    #[error(transparent)]
    Prompt(#[from] PromptError),
    /// A step could not be made durable.
    #[error("the run stopped because a step could not be stored: {0}")]
    Journal(#[from] JournalError),
    /// The turn takes no more writes.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// A tool failed the whole run.
    #[error("the tool {name} failed the run: {message}")]
    #[non_exhaustive]
    Tool {
        /// The tool's name.
        name: String,
        /// What it said.
        message: String,
    },
    /// A hook refused the input.
    #[error("the input was refused: {0}")]
    Refused(String),
    /// A hook stopped the run.
    #[error("the run was stopped: {0}")]
    Stopped(String),
    /// The model's replies were turned down too many times in a row; this is the last reason.
    #[error("the model gave no acceptable reply, though it was corrected: {0}")]
    Uncorrected(String),
    /// The planner could not go on.
    #[error("planning failed: {reason}")]
    #[non_exhaustive]
    Planner {
        /// What the planner said.
        reason: String,
        /// Why its last part failed, if that happened since the run began or was resumed.
        cause: Option<Box<RunErrorKind>>,
    },
    /// The chain called the model as many times as it may.
    #[error("{}", no_answer_after(*.0))]
    StepLimit(u32),
    /// The run used up this many tokens.
    #[error("{}", reached(Limit::RunTokens, &format!("{} tokens", .0)))]
    TokenLimit(u64),
    /// The run used up this much time.
    #[error("{}", reached(Limit::RunTime, &format!("{:?}", .0)))]
    TimeLimit(Duration),
    /// Sub-chains were nested this deep.
    #[error("sub-chains are nested more than {0} deep; raise max_depth to allow more")]
    DepthLimit(usize),
    /// The caller cancelled the run.
    #[error("the run was cancelled")]
    Cancelled,
    /// The model's client or a hook panicked.
    #[error("the run panicked: {0}")]
    Panicked(String),
    /// The turn is in use.
    #[error("another chain is running on this turn; chains on one message run in turn")]
    Busy,
    /// A decision fits no pending call.
    #[error("call \"{0}\" is not waiting for that decision")]
    UnexpectedDecision(CallId),
    /// The model, or its provider's filter, refused and left no usable answer. This is what it said.
    #[error("the model refused to reply{}{}", if .0.is_empty() { "" } else { ": " }, .0)]
    Declined(String),
    /// The run used up this much money.
    #[error("{}", reached(Limit::RunCost, &format!("{} in cost", .0)))]
    CostLimit(Cost),
    /// The run has a limit on its cost, and what a call to this model cost is unknown.
    #[error(
        "the run has a limit on its cost, but {0} reported no cost that could be counted; \
         give its prices, and check that it reports its tokens"
    )]
    UnknownCost(String),
}

impl RunErrorKind {
    /// The limit that was reached, if that is the cause.
    pub fn over_limit(&self) -> Option<OverLimit> {
        match self {
            Self::Llm(error) => error.over_limit().cloned(),
            Self::Prompt(error) => error.over_limit(),
            Self::StepLimit(steps) => Some(no_answer_after(*steps)),
            Self::TokenLimit(tokens) => {
                Some(reached(Limit::RunTokens, &format!("{tokens} tokens")))
            }
            Self::TimeLimit(time) => Some(reached(Limit::RunTime, &format!("{time:?}"))),
            Self::CostLimit(cost) => Some(reached(Limit::RunCost, &format!("{cost} in cost"))),
            _ => None,
        }
    }

    /// Whether a sub-chain that ends this way takes the whole run with it.
    pub(crate) fn ends_run(&self) -> bool {
        match self {
            Self::Llm(error) => error.is_final(),
            Self::Prompt(_)
            | Self::Uncorrected(_)
            | Self::Planner { .. }
            | Self::StepLimit(_)
            | Self::DepthLimit(_)
            | Self::Panicked(_) => false,
            Self::Journal(_)
            | Self::Trace(_)
            | Self::Tool { .. }
            | Self::Refused(_)
            | Self::Stopped(_)
            | Self::TokenLimit(_)
            | Self::CostLimit(_)
            | Self::UnknownCost(_)
            | Self::TimeLimit(_)
            | Self::Cancelled
            | Self::Busy
            | Self::Declined(_)
            | Self::UnexpectedDecision(_) => true,
        }
    }

    /// The message to store with the run. It quotes no record, since erasure does not reach it.
    pub(crate) fn summary(&self) -> String {
        match self {
            Self::Tool { name, .. } => format!("the tool {name} failed the run"),
            Self::Uncorrected(_) => "the model gave no acceptable reply".to_owned(),
            Self::Declined(_) => "the model refused to reply".to_owned(),
            Self::Planner { cause: Some(cause), .. } => {
                format!("planning failed: {}", cause.summary())
            }
            other => other.to_string(),
        }
    }

    /// A name for telemetry's `error.type`.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Llm(_) => "llm",
            Self::Prompt(_) => "prompt",
            Self::Journal(_) => "journal",
            Self::Tool { .. } => "tool",
            Self::Refused(_) | Self::Stopped(_) => "hook",
            Self::Uncorrected(_) => "uncorrected",
            Self::Declined(_) => "declined",
            Self::StepLimit(_)
            | Self::TokenLimit(_)
            | Self::CostLimit(_)
            | Self::UnknownCost(_)
            | Self::TimeLimit(_)
            | Self::DepthLimit(_) => "limit",
            Self::Planner { .. } => "planner",
            Self::Cancelled => "cancelled",
            Self::Panicked(_) => "panic",
            Self::Trace(_) | Self::Busy | Self::UnexpectedDecision(_) => "usage",
        }
    }
}

fn no_answer_after(steps: u32) -> OverLimit {
    OverLimit::new(Limit::Steps, format!("no answer after {steps} steps"))
}

fn reached(limit: Limit, amount: &str) -> OverLimit {
    OverLimit::new(limit, format!("the run reached its limit of {amount}"))
}
