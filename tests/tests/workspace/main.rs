//! Tests that cross crates, in one binary to keep linking short.
#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod assistant;
#[cfg(unix)]
mod coding_agent;
mod layers;
mod manual;
mod nats;
mod recall;
mod service;
mod simulation;
mod stored_format;
mod strict;
mod telemetry;
#[cfg(unix)]
mod workers;
