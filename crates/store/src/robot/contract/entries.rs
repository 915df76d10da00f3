use foldback_schema::{
    AssistantMessage, Conversation, MsgId, Note, NoteKind, RecordId, Span, ToolCall, ToolResult,
};
use futures_util::future::try_join;

use super::{Broken, Checked, Stores, news, nothing, same, saying, whole};
use crate::robot::{ConversationId, ListQuery};

pub(super) async fn a_conversation_exists_from_its_first_commit(stores: Stores<'_>) -> Checked {
    let (id, query) = (stores.id("new"), ListQuery::in_namespace(stores.rule));
    let claim = stores.first.claim(&id).await?;
    stores.first.post(&id, &Note::new(NoteKind::Steering, "early")).await?;
    stores.expect_stored(&id, None).await?;
    same("the number listed", stores.second.list(&query).await?.conversations.len(), 0)?;

    claim.commit(&nothing()).await?;
    stores.expect_stored(&id, Some(&Conversation::new())).await?;
    same("the number listed", stores.second.list(&query).await?.conversations.len(), 1)
}

pub(super) async fn commits_put_replace_and_remove_entries(stores: Stores<'_>) -> Checked {
    let id = stores.id("changing");
    let claim = stores.first.claim(&id).await?;
    let mut conversation = Conversation::new();
    conversation.track_changes();
    let call = ToolCall::new("call", "lookup", "{}");
    for step in 0..8 {
        match step {
            0 => drop(conversation.push_user("kept")),
            1 => drop(conversation.push_reply(call.clone().into())?),
            2 => drop(conversation.push_result(ToolResult::new(&call, "secret ".repeat(900)))?),
            3 => conversation.erase(MsgId::new(1), RecordId::new(2))?,
            4 => conversation.set_system("Be brief. ".repeat(50)),
            5 => {
                conversation.push_user("not captured");
                conversation.open_span(Span::new("quiet").with_capture(false))?;
                conversation.push_note(Note::new(NoteKind::Context, "dropped later"))?;
            }
            6 => drop(conversation.push_reply("answer".into())?),
            _ => drop(conversation.close_turn()),
        }
        let mut commit = news(&mut conversation);
        commit.scrub = matches!(step, 3 | 7);
        claim.commit(&commit).await?;
        stores.expect_stored(&id, Some(&conversation)).await?;
        claim.commit(&commit).await?;
        stores.expect_stored(&id, Some(&conversation)).await?;
    }
    Ok(())
}

pub(super) async fn entries_are_read_in_the_order_of_their_keys(stores: Stores<'_>) -> Checked {
    // Past 9 and 255, numbers sort wrongly as text and as little-endian bytes.
    let mut conversation = Conversation::new();
    for turn in 0..260 {
        conversation.push_user(turn.to_string());
    }
    for note in 0..260 {
        conversation.push_note(Note::new(NoteKind::Context, note.to_string()))?;
    }
    let (id, mut commit) = (stores.id("long"), whole(&conversation));
    commit.changes.reverse();
    stores.first.claim(&id).await?.commit(&commit).await?;
    stores.expect_stored(&id, Some(&conversation)).await
}

pub(super) async fn ids_and_entries_hold_any_text(stores: Stores<'_>) -> Checked {
    let long = "é".repeat(500);
    let texts = [
        "",
        "a",
        "A",
        "a ",
        "a\0",
        "a\0b",
        "a/b",
        "../a",
        "%",
        "_",
        "'; --",
        "\"\\",
        "\\u0000",
        "\n",
        "é",
        "e\u{301}",
        "会话🦀",
        &long,
    ];
    let ids = texts.iter().map(|text| stores.id(text));
    let ids = ids.chain(texts.iter().map(|text| ConversationId::new(text, text)));
    let ids = ids.chain([("x/y", "z"), ("x", "y/z"), ("x\0y", "z"), ("x", "y\0z")].map(Into::into));
    let mut stored = Vec::new();
    for id in ids {
        let mut conversation = saying(id.name());
        conversation.set_metadata(id.name(), id.namespace());
        conversation.push_reply(AssistantMessage::from(id.namespace()))?;
        stores.put(&id, &conversation).await?;
        stored.push((id, conversation));
    }
    for (id, conversation) in &stored {
        stores.expect_stored(id, Some(conversation)).await?;
        let page = stores.second.list(&ListQuery::in_namespace(id.namespace())).await?;
        let listed = page.conversations.iter().find(|summary| summary.id == *id);
        same("the listed metadata", listed.map(|it| &it.metadata), Some(conversation.metadata()))?;
    }
    Ok(())
}

pub(super) async fn a_reader_never_sees_half_a_commit(stores: Stores<'_>) -> Checked {
    const COMMITS: usize = 30;
    let id = stores.id("read while written");
    let claim = stores.first.claim(&id).await?;
    let write = async {
        let mut conversation = Conversation::new();
        conversation.track_changes();
        for count in 1..=COMMITS {
            conversation.set_system(count.to_string());
            conversation.push_user("one more");
            claim.commit(&news(&mut conversation)).await?;
        }
        Ok::<_, Broken>(())
    };
    let read = async {
        for _ in 0..COMMITS * 2 {
            if let Some(seen) = stores.second.load(&id).await? {
                let count = seen.messages().len().to_string();
                same("the count in the head", seen.system().map(|it| &**it), Some(&count))?;
            }
        }
        Ok(())
    };
    try_join(write, read).await.map(drop)
}

pub(super) async fn deleting_removes_one_conversation_and_its_inbox(stores: Stores<'_>) -> Checked {
    let (id, other, mut old) = (stores.id("doomed"), stores.id("doomed too"), saying("old"));
    old.push_user("older");
    for id in [&id, &other] {
        stores.put(id, &old).await?;
        stores.first.post(id, &Note::new(NoteKind::Steering, "waiting")).await?;
    }
    let claim = stores.first.claim(&id).await?;
    claim.delete().await?;
    claim.delete().await?;
    stores.expect_stored(&id, None).await?;
    stores.expect_stored(&other, Some(&old)).await?;
    same("its inbox", claim.inbox().await?, Vec::new())?;
    same("the other's inbox", stores.first.claim(&other).await?.inbox().await?.len(), 1)?;
    let listed = stores.second.list(&ListQuery::in_namespace(stores.rule)).await?.conversations;
    same("the listing", listed.into_iter().map(|summary| summary.id).collect(), vec![other])?;

    let new = saying("new");
    claim.commit(&whole(&new)).await?;
    stores.expect_stored(&id, Some(&new)).await?;
    claim.delete().await?;
    claim.release().await;
    same("its revision", stores.second.claim(&id).await?.revision(), None)
}
