//! Tests of the `foldback` binary, run as a user runs it.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(unix)]
mod approval;
#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod chat;
#[cfg(unix)]
mod cost;
#[cfg(unix)]
mod forks;
#[cfg(unix)]
mod habits;
#[cfg(unix)]
mod input;
#[cfg(unix)]
mod instructions;
#[cfg(unix)]
mod keys;
#[cfg(unix)]
mod limits;
#[cfg(unix)]
mod many_tools;
#[cfg(unix)]
mod model;
#[cfg(unix)]
mod outputs;
#[cfg(unix)]
mod page;
mod page_costs;
#[cfg(unix)]
mod page_figures;
#[cfg(unix)]
mod page_navigation;
#[cfg(unix)]
mod prompts;
mod recording;
#[cfg(unix)]
mod recovery;
mod replay;
mod replay_figures;
mod replay_files;
mod replay_logs;
mod replay_team;
#[cfg(unix)]
mod run;
#[cfg(unix)]
mod serve;
mod service;
#[cfg(unix)]
mod settings;
#[cfg(unix)]
mod storage;
mod stored_views;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod usage;
#[cfg(unix)]
mod user;
