//! How `search_trace` and `read_trace` reach conversations other than a chain's own.

use std::error::Error;
use std::sync::Arc;

use async_trait::async_trait;
use foldback_schema::{Conversation, ToolCall, ToolSpec};
use serde_json::Value;

use super::ranking::Passage;
use super::search::RECORDS;
use super::{Recalled, recall_with};
use crate::context::PromptContext;
use crate::policy::Policy;
use crate::recall_specs;

/// Why an [`Archive`] could not be read. The model is told its message.
pub type ArchiveError = Box<dyn Error + Send + Sync>;

/// The other conversations that a model may search and read, by name.
#[async_trait]
pub trait Archive: Send + Sync {
    /// The `limit` best passages for `query`, best first, each after its conversation's name. None is
    /// from the model's own conversation, and no two have the same quote.
    /// A [`Ranking`](crate::Ranking) finds them.
    async fn search(
        &self,
        query: &str,
        limit: usize,
    ) -> Result<Vec<(String, Passage)>, ArchiveError>;

    /// The conversation of this name, if there is one.
    async fn load(&self, name: &str) -> Result<Option<Conversation>, ArchiveError>;
}

/// What one call of a recall tool needs from an [`Archive`]. The default is nothing.
#[derive(Debug, Default)]
pub struct Elsewhere {
    /// The conversation that the call names, after its name.
    pub(super) named: Option<(String, Conversation)>,
    /// The best passages of the other conversations, if the call searches them all.
    pub(super) passages: Vec<(String, Passage)>,
}

impl Elsewhere {
    /// `search_trace` and `read_trace` as a model with an archive is told of them.
    pub fn specs() -> &'static [Arc<ToolSpec>] {
        &*recall_specs::WITH_AN_ARCHIVE
    }

    /// Fetches what `call` needs.
    ///
    /// # Errors
    ///
    /// If the archive fails, or has no conversation of the name that the call gives.
    pub async fn fetch(archive: &dyn Archive, call: &ToolCall) -> Result<Self, ArchiveError> {
        let (mut fetched, arguments) =
            (Self::default(), call.parse_arguments().unwrap_or_default());
        // A model that fills in every argument writes "", 0 and false for "none".
        let text = |key| arguments.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        let is_set = |key| {
            arguments.get(key).is_some_and(|value| value == true || value.as_f64() > Some(0.0))
        };
        let is_search = call.name() == ToolSpec::SEARCH_TRACE;
        if (is_search || call.name() == ToolSpec::READ_TRACE)
            && let Some(name) = text("conversation")
        {
            let conversation = archive.load(name).await?.ok_or(
                "there is no such conversation; take a name from search_trace, or leave it out for this chat",
            )?;
            fetched.named = Some((name.to_owned(), conversation));
        } else if is_search
            && !is_set("msg_id")
            && !is_set("regex")
            && let Some(query) = text("query")
        {
            fetched.passages = archive.search(query, RECORDS).await?;
        }
        Ok(fetched)
    }

    /// As [`recall`](crate::recall()), for the call that this was fetched for.
    pub fn recall(
        &self,
        context: &PromptContext<'_>,
        policy: &Policy,
        call: &ToolCall,
    ) -> Option<Recalled> {
        recall_with(context, policy, call, self)
    }
}
