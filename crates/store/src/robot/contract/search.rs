//! Finding the conversations that may hold a term.

use foldback_schema::{
    AssistantMessage, Conversation, MsgId, Timestamp, ToolCall, ToolResult, UserMessage,
};
use futures_util::future::join;

use super::{Broken, Checked, Stores, same, saying, whole};
use crate::robot::{ConversationId, TermQuery};

/// The names of the conversations in which the second handle finds `term`.
async fn holders(stores: Stores<'_>, term: &str) -> Result<Vec<String>, Broken> {
    let query = TermQuery::new(stores.rule, vec![term.to_owned()]);
    let mut candidates = stores.second.candidates(&query).await?;
    candidates.retain(|candidate| !candidate.matches.is_empty());
    candidates.sort_by(|one, other| one.id.cmp(&other.id));
    Ok(candidates.iter().map(|candidate| candidate.id.name().to_owned()).collect())
}

pub(super) async fn a_term_is_found_in_any_message_or_record(stores: Stores<'_>) -> Checked {
    let mut conversation = saying("Refunds for ΟΔΌΣ, 请更新订单状态\0\"50%\" OR *");
    let call = ToolCall::new("1", "look_up", r#"{"city": "\u4e0a\u6d77"}"#);
    conversation.push_reply(AssistantMessage::new().with_call(call.clone()))?;
    conversation.push_result(ToolResult::new(&call, "src/ledger.rs:\n\tline 7"))?;
    conversation.push_reply("It is settled.".into())?;
    conversation.close_turn();
    stores.put(&stores.id("chat"), &conversation).await?;
    let terms = ["FUND", "οδός", "订单", "\"50%\" or *", "*", "上海", "ger.rs: li", "settled."];
    for term in terms {
        same(&format!("where {term:?} is"), holders(stores, term).await?, vec!["chat".into()])?;
    }
    Ok(())
}

pub(super) async fn candidates_give_times_and_terms_in_one_namespace(
    stores: Stores<'_>,
) -> Checked {
    let mut conversation = Conversation::new();
    for (time, text) in [(1, "apple"), (2, "pear"), (3, "plum and apple")] {
        conversation.push_user(UserMessage::new(text).with_create_ts(Timestamp::new(time)));
    }
    let neighbour = ConversationId::new(format!("{}\0", stores.rule), "chat");
    for id in [stores.id("chat"), stores.id("left out"), neighbour] {
        stores.put(&id, &conversation).await?;
    }
    let mut query = TermQuery::new(stores.rule, vec!["apple".into(), "plum".into()]);
    query.except = Some("left out".into());
    let candidates = stores.second.candidates(&query).await?;
    let ids = candidates.iter().map(|candidate| candidate.id.clone()).collect();
    same("the candidates", ids, vec![stores.id("chat")])?;
    for (time, terms) in [(Timestamp::new(1), 0b01), (Timestamp::new(3), 0b11)] {
        let covers = |&(at, held): &(Timestamp, u32)| at == time && held & terms == terms;
        let is_found = candidates[0].matches.iter().any(covers);
        same(&format!("whether the message of time {time} has its terms"), is_found, true)?;
    }
    Ok(())
}

pub(super) async fn candidates_follow_every_commit_and_deletion(stores: Stores<'_>) -> Checked {
    let (id, mut conversation) = (stores.id("chat"), saying("walrus"));
    stores.put(&id, &conversation).await?;
    same("where a word is", holders(stores, "walrus").await?, vec!["chat".into()])?;

    conversation.erase_message(MsgId::new(1))?;
    conversation.push_user("narwhal");
    let (claim, mut commit) = (stores.first.claim(&id).await?, whole(&conversation));
    commit.scrub = true;
    claim.commit(&commit).await?;
    same("where an erased word is", holders(stores, "walrus").await?, vec![])?;
    same("where a new word is", holders(stores, "narwhal").await?, vec!["chat".into()])?;

    claim.delete().await?;
    claim.release().await;
    same("where a deleted word is", holders(stores, "narwhal").await?, vec![])
}

pub(super) async fn a_search_during_a_commit_keeps_nothing_stale(stores: Stores<'_>) -> Checked {
    let claim = stores.first.claim(&stores.id("chat")).await?;
    for round in 0..20 {
        let (old, new) = (format!("old{round}."), format!("new{round}."));
        claim.commit(&whole(&saying(&old.repeat(round * 200 + 1)))).await?;
        let commit = whole(&saying(&new));
        let (searched, committed) = join(holders(stores, &old), claim.commit(&commit)).await;
        searched?;
        committed?;
        same("where a replaced word is", holders(stores, &old).await?, vec![])?;
        same("where a new word is", holders(stores, &new).await?, vec!["chat".into()])?;
    }
    claim.release().await;
    Ok(())
}
