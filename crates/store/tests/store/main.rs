//! The stores, through their public API.
#![allow(clippy::unwrap_used)]

mod location;
mod memory;
mod native;
#[cfg(all(feature = "postgres", unix))]
mod postgres;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod recording;
mod sample;
#[cfg(feature = "sqlite")]
mod sqlite;
mod state;
