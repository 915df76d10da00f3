//! Tests a [`Store`] against the contract in its documentation. The built-in stores pass the same.
//!
//! ```
//! use foldback_store::{MemoryStore, robot::contract};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), contract::Violation> {
//! let store = MemoryStore::new();
//! contract::check(&store, &store.clone()).await
//! # }
//! ```
//!
//! What needs a crash or a look at the store's files is left to you: that a commit is durable, that
//! a dead process's claim does not count, and that a scrub leaves no copy.

mod claims;
mod entries;
mod inbox;
mod listing;
mod search;

use std::fmt::Debug;

use foldback_schema::{Conversation, Timestamp, TraceError};

use crate::robot::{Commit, ConversationId, Store};
use crate::{StoreError, StoreErrorKind};

/// Checks every rule, and stops at the first that is broken.
///
/// `first` and `second` are two handles on one store, opened apart as two processes would open it.
/// The store must be empty, and is left with test conversations in it. This needs a tokio runtime
/// with its timer enabled.
///
/// # Errors
///
/// With the rule that was broken, and how.
pub async fn check(first: &dyn Store, second: &dyn Store) -> Result<(), Violation> {
    macro_rules! rules {
        ($($module:ident::$rule:ident),* $(,)?) => {$(
            let rule = stringify!($rule);
            Box::pin($module::$rule(Stores { first, second, rule }))
                .await
                .map_err(|Broken(how)| Violation { rule, how })?;
        )*};
    }
    rules![
        listing::listings_come_in_pages_in_the_order_of_ids,
        listing::a_listing_shows_the_latest_commit,
        listing::a_listing_finds_suspended_and_orphaned_runs,
        entries::a_conversation_exists_from_its_first_commit,
        entries::commits_put_replace_and_remove_entries,
        entries::entries_are_read_in_the_order_of_their_keys,
        entries::ids_and_entries_hold_any_text,
        entries::a_reader_never_sees_half_a_commit,
        entries::deleting_removes_one_conversation_and_its_inbox,
        claims::a_second_writer_is_refused_while_others_go_on,
        claims::one_of_many_claimants_wins,
        claims::a_claim_reports_the_last_revision,
        claims::a_released_claim_can_write_nothing_more,
        claims::dropping_a_claim_frees_the_conversation,
        inbox::notes_wait_in_order_until_a_commit_takes_them,
        inbox::no_note_is_lost_while_others_are_taken,
        search::a_term_is_found_in_any_message_or_record,
        search::candidates_give_times_and_terms_in_one_namespace,
        search::candidates_follow_every_commit_and_deletion,
        search::a_search_during_a_commit_keeps_nothing_stale,
    ];
    Ok(())
}

/// A rule of the contract that a store broke.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the store broke the rule `{rule}`: {how}")]
pub struct Violation {
    rule: &'static str,
    how: String,
}

impl Violation {
    /// The rule's name.
    pub fn rule(&self) -> &str {
        self.rule
    }
}

#[derive(Clone, Copy)]
struct Stores<'a> {
    first: &'a dyn Store,
    second: &'a dyn Store,
    rule: &'static str,
}

impl Stores<'_> {
    /// An id in a namespace that this rule has to itself.
    fn id(self, name: impl AsRef<str>) -> ConversationId {
        ConversationId::new(self.rule, name)
    }

    /// Stores a whole conversation through the first handle.
    async fn put(self, id: &ConversationId, conversation: &Conversation) -> Checked {
        let claim = self.first.claim(id).await?;
        claim.commit(&whole(conversation)).await?;
        claim.release().await;
        Ok(())
    }

    async fn expect_stored(self, id: &ConversationId, expected: Option<&Conversation>) -> Checked {
        same(&format!("conversation {id}"), self.second.load(id).await?.as_ref(), expected)
    }
}

struct Broken(String);

type Checked = Result<(), Broken>;

impl From<StoreError> for Broken {
    fn from(error: StoreError) -> Self {
        Self(format!("it failed with {:?}: {error}", error.kind()))
    }
}

impl From<TraceError> for Broken {
    fn from(error: TraceError) -> Self {
        Self(error.to_string())
    }
}

fn same<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Checked {
    if found == expected {
        return Ok(());
    }
    let shown = |value: T| format!("{value:?}").chars().take(2_000).collect::<String>();
    Err(Broken(format!("{what} was {}, and should be {}", shown(found), shown(expected))))
}

fn refused<T>(what: &str, outcome: Result<T, StoreError>, kind: StoreErrorKind) -> Checked {
    same(what, outcome.map(drop).map_err(|error| error.kind()), Err(kind))
}

fn saying(text: &str) -> Conversation {
    let mut conversation = Conversation::new();
    conversation.push_user(text);
    conversation
}

fn whole(conversation: &Conversation) -> Commit {
    Commit::new(conversation.to_changes(), 1, Timestamp::new(1)).describing(conversation)
}

fn news(conversation: &mut Conversation) -> Commit {
    Commit::new(conversation.take_changes(), 1, Timestamp::new(1)).describing(conversation)
}

fn nothing() -> Commit {
    Commit::new(Vec::new(), 1, Timestamp::new(1))
}
