//! The message and the exit code with which the program ends when it has no result.

use std::error::Error;
use std::process::ExitCode;

use foldback::llm::PromptError;
use foldback::mcp::McpError;
use foldback::schema::{Limit, OverLimit};
use foldback::{RunError, RunErrorKind};

use crate::screen::Screen;
use crate::terminal::safe;

/// The endings that are not plain failures.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Exit {
    /// The flags or the settings are wrong.
    #[error("{0}")]
    Usage(String),
    /// The run waits for a decision.
    #[error("{0}")]
    Suspended(String),
    /// A signal stopped the work.
    #[error("{0}")]
    Interrupted(String),
    /// A command of the user's ended with this code, and has said why itself.
    #[error("the command ended with code {0}")]
    Code(u8),
}

pub(crate) fn usage(message: impl Into<String>) -> anyhow::Error {
    Exit::Usage(message.into()).into()
}

/// Tells the user, and gives the exit code.
pub(crate) fn report(error: &anyhow::Error, screen: &Screen) -> ExitCode {
    let (message, ending) = (describe(error), error.downcast_ref());
    match ending {
        Some(Exit::Code(code)) => return ExitCode::from(*code),
        Some(Exit::Suspended(_) | Exit::Interrupted(_)) => screen.notice(&message),
        _ => screen.error(&message),
    }
    ExitCode::from(match ending {
        Some(Exit::Usage(_)) => 2,
        Some(Exit::Interrupted(_)) => 130,
        _ => 1,
    })
}

/// Prints the help, the version, or what is wrong with the arguments, and gives the exit code.
pub(crate) fn unparsed(error: &clap::Error, screen: &Screen) -> ExitCode {
    // Clap quotes an argument as it came, and a script may have had that from a model.
    let is_plain = |text: &str| safe(text) == text;
    if error.use_stderr() && !std::env::args_os().all(|it| is_plain(&it.to_string_lossy())) {
        screen.notice(error.render().to_string().trim_end());
    } else {
        let _ = error.print();
    }
    ExitCode::from(if error.use_stderr() { 2 } else { 0 })
}

/// The error and its causes, with each cure in the command line's terms.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    error.chain().map(describe_one).collect::<Vec<_>>().join(": ")
}

/// The error without its causes.
pub(crate) fn describe_one(error: &(dyn Error + 'static)) -> String {
    let of_run = error.downcast_ref().map(RunError::kind);
    let over_limit = of_run
        .and_then(RunErrorKind::over_limit)
        .or_else(|| error.downcast_ref::<PromptError>()?.over_limit())
        .or_else(|| error.downcast_ref::<McpError>()?.over_limit().cloned());
    match (over_limit, of_run) {
        (Some(over_limit), _) => naming_flag(&over_limit),
        (_, Some(RunErrorKind::UnknownCost(_))) => {
            format!("{error} (prices are given with --price)")
        }
        // serde_json has no kind for this error, and no flag sets its limit.
        _ => error
            .to_string()
            .replace("recursion limit exceeded", "JSON nested 128 deep, which is a fixed limit,"),
    }
}

pub(crate) fn naming_flag(over_limit: &OverLimit) -> String {
    over_limit.naming(match over_limit.limit() {
        Limit::Steps => "--max-steps",
        Limit::RunTokens => "--max-run-tokens",
        Limit::RunCost => "--max-run-cost",
        Limit::RunTime => "--max-run-time",
        Limit::Budget => "--budget",
        Limit::ConnectTimeout => "--connect-timeout",
        Limit::IdleTimeout => "--idle-timeout",
        Limit::RetryAfter => "--max-retry-after",
        Limit::ReplyBytes => "--max-reply-bytes",
        Limit::ResultBytes => "--max-result-bytes",
        other => other.setter(),
    })
}
