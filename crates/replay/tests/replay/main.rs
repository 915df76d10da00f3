//! Tests of `foldback-replay`. Every log here is invented.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod claude_code;
mod codex;
mod costs;
mod fixtures;
mod frameworks;
mod lines;
mod look_alikes;
mod money;
mod opencode;
mod otel;
mod prompts;
mod sdks;
