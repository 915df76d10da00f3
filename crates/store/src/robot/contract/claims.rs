use std::time::Duration;

use futures_util::future::join_all;

use super::{Checked, Stores, nothing, refused, same, saying, whole};
use crate::StoreErrorKind::{Busy, ClaimLost};

pub(super) async fn a_second_writer_is_refused_while_others_go_on(stores: Stores<'_>) -> Checked {
    let (id, conversation) = (stores.id("held"), saying("mine"));
    let claim = stores.first.claim(&id).await?;
    for store in [stores.first, stores.second, stores.first] {
        refused("a second claim", store.claim(&id).await, Busy)?;
    }
    claim.commit(&whole(&conversation)).await?;
    stores.expect_stored(&id, Some(&conversation)).await?;
    stores.second.claim(&stores.id("free")).await?.commit(&nothing()).await?;
    stores.second.claim(&("elsewhere", id.name()).into()).await?;

    claim.delete().await?;
    refused("a claim after the holder's delete", stores.second.claim(&id).await, Busy)?;
    claim.release().await;
    stores.second.claim(&id).await?;
    Ok(())
}

pub(super) async fn one_of_many_claimants_wins(stores: Stores<'_>) -> Checked {
    let id = stores.id("contested");
    for _ in 0..5 {
        let claimants = [stores.first, stores.second].into_iter().cycle().take(16);
        let outcomes = join_all(claimants.map(|store| store.claim(&id))).await;
        let (won, lost): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
        same("the number of winners", won.len(), 1)?;
        lost.into_iter().try_for_each(|outcome| refused("a losing claim", outcome, Busy))?;
        for claim in won {
            claim?.release().await;
        }
    }
    Ok(())
}

pub(super) async fn a_claim_reports_the_last_revision(stores: Stores<'_>) -> Checked {
    let (id, mut last) = (stores.id("stamped"), None);
    let writers = [stores.first, stores.second].into_iter().cycle();
    for (revision, store) in [7, 0, u64::MAX, 1 << 63, 3].into_iter().zip(writers) {
        let claim = store.claim(&id).await?;
        same("the revision", claim.revision(), last)?;
        let mut commit = nothing();
        commit.revision = revision;
        claim.commit(&commit).await?;
        claim.release().await;
        last = Some(revision);
    }
    Ok(())
}

pub(super) async fn a_released_claim_can_write_nothing_more(stores: Stores<'_>) -> Checked {
    for (name, successor) in [("same", stores.first), ("other", stores.second)] {
        let (id, kept) = (stores.id(name), saying("the successor's"));
        let stale = stores.first.claim(&id).await?;
        stale.release().await;
        refused("a commit after release", stale.commit(&nothing()).await, ClaimLost)?;

        let claim = successor.claim(&id).await?;
        claim.commit(&whole(&kept)).await?;
        refused("a stale commit", stale.commit(&whole(&saying("stale"))).await, ClaimLost)?;
        refused("a stale delete", stale.delete().await, ClaimLost)?;
        stale.release().await;
        drop(stale);
        refused("a claim after a stale release", stores.first.claim(&id).await, Busy)?;
        claim.commit(&nothing()).await?;
        stores.expect_stored(&id, Some(&kept)).await?;
    }
    Ok(())
}

pub(super) async fn dropping_a_claim_frees_the_conversation(stores: Stores<'_>) -> Checked {
    let id = stores.id("dropped");
    drop(stores.first.claim(&id).await?);
    for _ in 0..1_000 {
        match stores.second.claim(&id).await {
            Err(error) if error.kind() == Busy => {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            outcome => return Ok(outcome.map(drop)?),
        }
    }
    Ok(stores.second.claim(&id).await.map(drop)?)
}
