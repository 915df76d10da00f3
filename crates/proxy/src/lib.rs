#![doc = include_str!("../README.md")]

mod body;
mod builder;
mod credential;
mod exchange;
mod failure;
mod guard;
mod ledger;
mod metrics;
mod observe;
mod outlet;
mod proxy;
mod record;
mod route;
mod session;
mod telemetry;
mod totals;
mod upstream;

pub use axum;
pub use builder::{ProxyBuilder, ProxyError};
pub use foldback_provider::llm::Policy;
pub use foldback_store::{LedgerEntry, Observation, StateStore};
pub use proxy::Proxy;
pub use record::{RecordedConversation, SentCall};
pub use totals::Totals;
