//! Prompts, budgets and recall, through the public API.
#![allow(clippy::unwrap_used)]

mod budget;
mod chains;
mod clipping;
mod cost;
mod counters;
mod digest;
mod expand;
mod fixtures;
mod folder;
mod hidden;
mod history;
mod import;
mod injection;
mod instructions;
mod moments;
mod never_stuck;
mod notes;
mod overflow;
mod pins;
mod properties;
mod read;
mod regex;
mod script;
mod search;
mod standing;
mod summary;
mod views;
