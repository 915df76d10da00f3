//! The chain's rules, one test for each.
#![allow(clippy::unwrap_used)]

mod call_settings;
mod calls;
mod cost;
mod deferred_tools;
mod erasure;
mod events;
mod fallback;
mod fixture;
mod folding;
mod guard;
mod hooks;
mod journal;
mod lapse;
mod limits;
mod next_prompt;
mod non_answers;
mod output;
mod overflow;
mod parallel_edits;
mod prompts;
mod refused_content;
mod separate;
mod sub_chains;
mod summary;
mod suspension;
mod tool_context;
