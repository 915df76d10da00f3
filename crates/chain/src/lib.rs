#![doc = include_str!("../README.md")]

mod builder;
mod chain;
mod clock;
mod error;
mod event;
mod fallback;
mod frame;
mod hooks;
mod journal;
mod next_call;
mod no_model;
mod options;
mod outcome;
mod output;
mod planner;
mod prices;
mod recall;
mod session;
mod sub_chain;
mod telemetry;
#[cfg(feature = "testing")]
pub mod testing;
mod tool_search;
mod turn;

pub use async_trait::async_trait;
pub use builder::{BuildError, ChainBuilder};
pub use chain::Chain;
pub use clock::{Clock, SystemClock};
pub use error::{RunError, RunErrorKind};
pub use event::{Event, EventKind, Events};
pub use fallback::Fallback;
pub use foldback_drive as drive;
pub use foldback_llm as llm;
pub use foldback_schema as schema;
pub use hooks::{Hooks, Verdict};
pub use journal::{Journal, JournalError};
pub use next_call::NextCall;
pub use options::{Decision, RunOptions};
pub use outcome::Outcome;
pub use output::{Output, OutputError};
pub use planner::{Delegation, Halt, Planner, Task, TaskResult};
pub use prices::{PriceList, Prices};
pub use tokio_util::sync::CancellationToken;
pub use turn::{Turn, TurnBuilder};

/// Locks past poisoning: a hook or a model that panics must not cost the run its trace.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
