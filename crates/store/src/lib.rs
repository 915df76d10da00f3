#![doc = include_str!("../README.md")]

#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod column;
mod error;
mod json;
mod ledger;
mod location;
mod memory;
pub mod native;
#[cfg(feature = "postgres")]
mod postgres;
pub mod recording;
pub mod robot;
#[cfg(feature = "sqlite")]
mod sqlite;
mod state;

#[cfg(feature = "deadpool-0_15")]
pub use deadpool_postgres;
pub use error::{StoreError, StoreErrorKind};
pub use foldback_schema as schema;
pub use ledger::{LedgerEntry, Observation};
pub use location::{open, open_state};
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::{Postgres, PostgresBuilder};
#[cfg(feature = "sqlite")]
pub use sqlite::Sqlite;
pub use state::StateStore;
