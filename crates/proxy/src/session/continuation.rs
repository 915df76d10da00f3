//! Lets a client go on by `previous_response_id` from a response that had hidden rounds.
//!
//! The provider holds each round as a response of its own, and the last may wait for our results.

use std::sync::Arc;

use foldback_provider::wire::{RawItem, RawRequest};
use foldback_store::StoreError;

use super::identity::key_of_response;
use super::records::{Continuation, Record, Records};
use crate::credential::User;

/// Remembers a response that the client may know by any of `ids`, and the provider by the last.
pub(crate) async fn save(
    records: &Arc<Records>,
    user: User,
    ids: &[String],
    results: &[RawItem<'_>],
) -> Result<(), StoreError> {
    let Some(last) = ids.last().filter(|_| ids.len() > 1 || !results.is_empty()) else {
        return Ok(());
    };
    let results = results.iter().map(|item| item.json().to_owned()).collect();
    let mut record = Record::default();
    record.continuation = Some(Continuation { id: last.clone(), results });
    let keys: Vec<_> = ids.iter().map(|id| key_of_response(user, id)).collect();
    records.put(&keys, &record).await
}

/// The body to send for a `request` that goes on from the response `id`, unless its own will do.
pub(crate) async fn body(
    records: &Records,
    user: User,
    id: &str,
    request: RawRequest<'_>,
) -> (Option<String>, Result<(), StoreError>) {
    let (found, outcome) = records.get(&[key_of_response(user, id)]).await;
    let found = found.into_values().find_map(|record| record.continuation);
    let go_on = |Continuation { id, results }| {
        request.continuing(&id, results.into_iter().map(RawItem::new))
    };
    (found.map(go_on), outcome)
}
