use foldback_schema::{Note, NoteKind};
use futures_util::future::{try_join, try_join_all};

use super::{Broken, Checked, Stores, nothing, same};
use crate::robot::{Claim, Posted};

fn steering(text: impl Into<String>) -> Note {
    Note::new(NoteKind::Steering, text.into())
}

fn notes(inbox: &[Posted]) -> Vec<Note> {
    inbox.iter().map(|posted| posted.note.clone()).collect()
}

async fn take(claim: &dyn Claim, up_to: Option<&Posted>) -> Checked {
    let mut commit = nothing();
    commit.inbox_taken = up_to.map(|posted| posted.seq);
    Ok(claim.commit(&commit).await?)
}

pub(super) async fn notes_wait_in_order_until_a_commit_takes_them(stores: Stores<'_>) -> Checked {
    let (id, other) = (stores.id("steered"), stores.id("other"));
    let sent =
        [steering("before\0it exists").with_pinned(true), steering("same"), steering("same")];
    stores.second.post(&other, &sent[1]).await?;
    stores.second.post(&id, &sent[0]).await?;
    stores.first.claim(&id).await?.release().await;
    let claim = stores.first.claim(&id).await?;
    stores.second.post(&id, &sent[1]).await?;
    stores.first.post(&id, &sent[2]).await?;

    let inbox = claim.inbox().await?;
    same("the inbox", notes(&inbox), sent.to_vec())?;
    same("whether its numbers rise", inbox.is_sorted_by(|a, b| a.seq < b.seq), true)?;
    take(&*claim, None).await?;
    same("the inbox after a commit that took none", &claim.inbox().await?, &inbox)?;
    take(&*claim, inbox.get(1)).await?;
    same("the inbox after two were taken", &claim.inbox().await?[..], &inbox[2..])?;

    take(&*claim, inbox.last()).await?;
    stores.second.post(&id, &steering("late")).await?;
    take(&*claim, inbox.last()).await?;
    same(
        "the inbox after a repeated commit",
        notes(&claim.inbox().await?),
        vec![steering("late")],
    )?;
    same("another conversation's inbox", stores.first.claim(&other).await?.inbox().await?.len(), 1)
}

pub(super) async fn no_note_is_lost_while_others_are_taken(stores: Stores<'_>) -> Checked {
    let id = &stores.id("busy inbox");
    let claim = stores.first.claim(id).await?;
    let sent: Vec<_> = (10..50).map(|number| steering(number.to_string())).collect();
    let post = try_join_all(sent.chunks(10).map(|notes| async move {
        for note in notes {
            stores.second.post(id, note).await?;
        }
        Ok::<_, Broken>(())
    }));
    let drain = async {
        let mut taken = Vec::new();
        for _ in 0..20 {
            let inbox = claim.inbox().await?;
            take(&*claim, inbox.last()).await?;
            taken.extend(notes(&inbox));
        }
        Ok(taken)
    };
    let (_, mut taken) = try_join(post, drain).await?;
    taken.extend(notes(&claim.inbox().await?));
    taken.sort_by_key(|note| note.content().text().into_owned());
    same("the notes that arrived", taken, sent)
}
