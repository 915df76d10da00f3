//! The robot and the planner, through the public API.
#![allow(clippy::unwrap_used)]

mod cache;
mod erasure;
mod flaky;
mod forks;
mod planner;
mod recovery;
mod request_keys;
mod search;
mod sqlite;
mod stage;
mod standing;
mod steering;
mod turns;
mod users;
