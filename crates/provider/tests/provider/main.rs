//! The provider crate, through its public API.
#![allow(clippy::unwrap_used)]

mod caching;
mod calls;
mod corpus;
mod documents;
mod endings;
mod exchange;
mod failures;
mod forms;
#[cfg(feature = "http")]
mod http;
mod mutation;
mod provider_tools;
mod raw;
mod reasoning;
mod recordings;
mod relayed;
mod replies;
mod requests;
mod schemas;
mod settings;
mod transcripts;
