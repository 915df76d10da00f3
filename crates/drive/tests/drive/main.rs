//! The drive, through its public API.
#![allow(clippy::unwrap_used)]

mod blocking;
mod context;
mod failures;
#[cfg(feature = "files")]
mod files;
mod fixtures;
mod neural;
mod registration;
mod returns;
