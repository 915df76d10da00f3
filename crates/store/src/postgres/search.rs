//! Reading and keeping [word indexes](crate::robot::word_index).

use std::pin::pin;

use futures_util::TryStreamExt;

use super::database::Params;
use super::loan::Loan;
use super::{Postgres, fault};
use crate::StoreError;
use crate::column::id_bytes;
use crate::robot::word_index::Lookup;
use crate::robot::{Candidate, ConversationId, Store, TermQuery};

/// Stores an index, unless the conversation's row has changed since the version in `$3`: it could
/// then hold erased words. Updating the row puts this and any commit in one order, at every level of
/// isolation.
const KEEP: &str = "WITH unchanged AS (
                        UPDATE foldback_conversations SET updated = updated
                        WHERE namespace = $1 AND name = $2 AND xmin::text = $3 RETURNING id
                    )
                    INSERT INTO foldback_word_indexes SELECT id, $4 FROM unchanged
                    ON CONFLICT (conversation) DO UPDATE SET words = excluded.words";

/// A conversation that has no index.
struct Unindexed {
    id: ConversationId,
    row_version: String,
}

pub(super) async fn candidates(
    store: &Postgres,
    query: &TermQuery,
) -> Result<Vec<Candidate>, StoreError> {
    let lookup = Lookup::new(query);
    let (mut candidates, unindexed) =
        store.database.persist(|| in_indexes(store, query, &lookup)).await?;
    let mut may_write = store.check_migrated().is_ok();
    for Unindexed { id, row_version } in unindexed {
        let (candidate, index) = lookup.in_loaded(&id, store.load(&id).await)?;
        candidates.extend(candidate);
        if may_write && let Some(index) = index {
            let (namespace, name) = id_bytes(&id);
            let params: Params<'_> = &[&namespace, &name, &row_version, &index];
            // A standby or a role that only reads can still search.
            may_write = store.database.query_once(KEEP, params).await.is_ok();
        }
    }
    Ok(candidates)
}

/// The candidates among the conversations that have an index, and the conversations that have none.
async fn in_indexes(
    store: &Postgres,
    query: &TermQuery,
    lookup: &Lookup,
) -> Result<(Vec<Candidate>, Vec<Unindexed>), StoreError> {
    let index = match store.version {
        ..3 => "NULL::bytea",
        _ => "(SELECT words FROM foldback_word_indexes WHERE conversation = c.id)",
    };
    let sql = format!(
        "SELECT name, xmin::text, {index} FROM foldback_conversations c
         WHERE namespace = $1 AND revision IS NOT NULL"
    );
    let mut loan = Loan::default();
    let client = loan.start(store.database.client().await?);
    let statement = client.prepare_cached(&sql).await.map_err(fault::explain)?;
    let rows = client.query_raw(&statement, [query.namespace.as_bytes()]).await;
    let mut rows = pin!(rows.map_err(fault::explain)?);
    let (mut candidates, mut unindexed) = (Vec::new(), Vec::new());
    while let Some(row) = rows.try_next().await.map_err(fault::explain)? {
        let name = String::from_utf8_lossy(row.try_get(0).map_err(fault::explain)?);
        let id = ConversationId::new(&query.namespace, name);
        if !query.covers(&id) {
            continue;
        }
        let index: Option<&[u8]> = row.try_get(2).map_err(fault::explain)?;
        let row_version = row.try_get(1).map_err(fault::explain)?;
        match lookup.in_index(&id, index.unwrap_or_default()) {
            Some(candidate) => candidates.push(candidate),
            None => unindexed.push(Unindexed { id, row_version }),
        }
        tokio::task::coop::consume_budget().await;
    }
    loan.end(Ok((candidates, unindexed)))
}
