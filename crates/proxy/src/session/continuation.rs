//! What a client needs in order to go on by `previous_response_id` from a response that we changed.
//!
//! The provider holds each round as a response of its own, and the last may wait for our results.

use std::sync::Arc;

use foldback_provider::wire::RawItem;
use foldback_store::StoreError;
use serde::{Deserialize, Serialize};

use super::identity::key_of_response;
use super::records::{Record, Records};
use crate::credential::User;
use crate::record::{Secrets, Trail};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Continuation {
    /// The id of the response's last round.
    pub(crate) id: String,
    /// Our results, which that round still waits for.
    pub(crate) results: Vec<String>,
    /// How to know a copy of each clip in the history that the provider holds.
    pub(crate) gap_lines: Vec<String>,
}

impl Continuation {
    /// Remembers a response that the client may know by any of `ids`, and the provider by the last.
    pub(crate) async fn save(
        records: &Arc<Records>,
        secrets: &Secrets,
        user: User,
        owner: Option<&Trail>,
        ids: &[String],
        results: &[RawItem<'_>],
        gap_lines: &[String],
    ) -> Result<(), StoreError> {
        let needs_us = ids.len() > 1 || !results.is_empty() || !gap_lines.is_empty();
        let Some(last) = ids.last().filter(|_| needs_us) else { return Ok(()) };
        let results = results.iter().map(|item| item.json().to_owned()).collect();
        let mut record = Record::default();
        record.continuation = Some(Self { id: last.clone(), results, gap_lines: gap_lines.into() });
        let keys: Vec<_> = ids.iter().map(|id| key_of_response(user, id)).collect();
        records.put(&keys, &record, secrets, owner).await
    }

    /// What was saved for the response `id`, and whether the store could be asked.
    pub(crate) async fn load(
        records: &Records,
        secrets: &Secrets,
        user: User,
        id: &str,
    ) -> (Option<Self>, Result<(), StoreError>) {
        let (found, outcome) = records.get(&[key_of_response(user, id)], secrets).await;
        (found.into_values().find_map(|record| record.continuation), outcome)
    }
}
