use foldback_schema::{RunStatus, Timestamp};

use super::{Broken, Checked, Stores, nothing, same, saying};
use crate::robot::{ConversationId, ListFilter, ListQuery, Store, Summary};

/// Every page of a listing, as ids.
async fn pages(
    store: &dyn Store,
    mut query: ListQuery,
) -> Result<Vec<Vec<ConversationId>>, Broken> {
    let mut pages = Vec::new();
    while pages.len() < 100 {
        let page = store.list(&query).await?;
        pages.push(page.conversations.into_iter().map(|summary| summary.id).collect());
        let Some(next) = page.next else { break };
        query = query.with_after(next);
    }
    Ok(pages)
}

fn chunks(ids: &[ConversationId], size: usize) -> Vec<Vec<ConversationId>> {
    ids.chunks(size).map(<[_]>::to_vec).collect()
}

/// This rule comes first, since it lists the whole store.
pub(super) async fn listings_come_in_pages_in_the_order_of_ids(stores: Stores<'_>) -> Checked {
    same("an empty listing", pages(stores.first, ListQuery::all()).await?, vec![vec![]])?;
    let in_namespace = |namespace| ["B", "b", "b\0", "é"].map(|name| (namespace, name).into());
    let ids: Vec<ConversationId> = ["", "t", "t2"].into_iter().flat_map(in_namespace).collect();
    for id in ids.iter().rev() {
        stores.put(id, &saying("listed")).await?;
    }
    for size in [1, 4, 5, usize::MAX] {
        let all = pages(stores.second, ListQuery::all().with_limit(size)).await?;
        same("the pages of all namespaces", all, chunks(&ids, size))?;
        for (namespace, own) in [("", &ids[..4]), ("t", &ids[4..8])] {
            let query = ListQuery::in_namespace(namespace).with_limit(size);
            same("one namespace's pages", pages(stores.second, query).await?, chunks(own, size))?;
        }
    }
    for (after, rest) in [(("", "z"), &ids[4..8]), (("t", "c"), &ids[7..8]), (("t2", ""), &[])] {
        let query = ListQuery::in_namespace("t").with_after(after);
        same("the page after an unused id", pages(stores.second, query).await?, vec![rest.into()])?;
    }
    Ok(())
}

pub(super) async fn a_listing_shows_the_latest_commit(stores: Stores<'_>) -> Checked {
    let (id, query) = (stores.id("described"), ListQuery::in_namespace(stores.rule));
    let claim = stores.first.claim(&id).await?;
    let statuses =
        [RunStatus::Running, RunStatus::Succeeded, RunStatus::Failed, RunStatus::Aborted];
    for (count, status) in (1..).zip(statuses.map(Some).into_iter().chain([None])) {
        let mut commit = nothing();
        commit.updated = Timestamp::new(1_800_000_000_000 + count);
        (commit.status, commit.messages) = (status, count);
        commit.metadata.insert(format!("label {count}"), "value".to_owned());
        claim.commit(&commit).await?;

        let mut expected = Summary::new(id.clone(), commit.updated);
        (expected.status, expected.messages, expected.claimed) = (status, count, true);
        expected.metadata = commit.metadata;
        same("the listing", stores.second.list(&query).await?.conversations, vec![expected])?;
    }
    Ok(())
}

pub(super) async fn a_listing_finds_suspended_and_orphaned_runs(stores: Stores<'_>) -> Checked {
    let mut held = Vec::new();
    for number in 10..22 {
        let claim = stores.first.claim(&stores.id(number.to_string())).await?;
        let mut commit = nothing();
        commit.status = Some(match number % 4 {
            0 => RunStatus::Suspended,
            1 => RunStatus::Succeeded,
            _ => RunStatus::Running,
        });
        claim.commit(&commit).await?;
        if number % 4 == 2 { held.push(claim) } else { claim.release().await }
    }
    let expected =
        [(ListFilter::Suspended, ["12", "16", "20"]), (ListFilter::Orphaned, ["11", "15", "19"])];
    for (filter, names) in expected {
        let query = ListQuery::in_namespace(stores.rule).with_filter(filter).with_limit(2);
        for store in [stores.first, stores.second] {
            let (found, ids) = (pages(store, query.clone()).await?, names.map(|it| stores.id(it)));
            same(&format!("the {filter:?} listing"), found, chunks(&ids, 2))?;
        }
    }
    Ok(())
}
