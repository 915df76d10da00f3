use std::collections::BTreeMap;

use foldback_schema::{Entry, RunStatus, Timestamp};
use serde::{Deserialize, Serialize};

use crate::robot::ConversationId;

/// The most characters in a [first line](Summary::first_line).
const LONGEST_LINE: usize = 200;

/// Which conversations to list. By default, the first 100 of every namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListQuery {
    namespace: Option<String>,
    filter: ListFilter,
    after: Option<ConversationId>,
    limit: usize,
    first_lines: bool,
}

impl ListQuery {
    /// The conversations of every namespace.
    pub fn all() -> Self {
        Self {
            namespace: None,
            filter: ListFilter::All,
            after: None,
            limit: 100,
            first_lines: false,
        }
    }

    /// The conversations of one namespace.
    pub fn in_namespace(namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..Self::all() }
    }

    /// Keeps only those that pass `filter`.
    #[must_use]
    pub fn with_filter(mut self, filter: ListFilter) -> Self {
        self.filter = filter;
        self
    }

    /// Starts after this id, which is usually the [`next`](Page::next) of the page before.
    #[must_use]
    pub fn with_after(mut self, id: impl Into<ConversationId>) -> Self {
        self.after = Some(id.into());
        self
    }

    /// Sets the size of a page, which is at least 1.
    #[must_use]
    pub fn with_limit(mut self, limit: usize) -> Self {
        self.limit = limit.max(1);
        self
    }

    /// Asks for each conversation's [first line](Summary::first_line), which costs a read of its first
    /// message. A store of your own may ignore this.
    #[must_use]
    pub fn with_first_lines(mut self) -> Self {
        self.first_lines = true;
        self
    }

    /// Whether first lines are asked for.
    pub fn first_lines(&self) -> bool {
        self.first_lines
    }

    /// The one namespace to list, if there is one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// Which conversations to keep.
    pub fn filter(&self) -> ListFilter {
        self.filter
    }

    /// The id that the page starts after.
    pub fn after(&self) -> Option<&ConversationId> {
        self.after.as_ref()
    }

    /// The most that a page holds.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The page that answers this query, out of `candidates` in the order of their ids. It applies
    /// the namespace, the start, the filter and the limit itself, and stops reading the candidates at
    /// the first match beyond the page.
    pub fn page(&self, candidates: impl IntoIterator<Item = Summary>) -> Page {
        let mut matches = candidates.into_iter().filter(|summary| self.matches(summary)).fuse();
        let conversations: Vec<_> = matches.by_ref().take(self.limit).collect();
        let next = matches.next().and(conversations.last()).map(|last| last.id.clone());
        Page { conversations, next }
    }

    fn matches(&self, summary: &Summary) -> bool {
        self.namespace().is_none_or(|namespace| namespace == summary.id.namespace())
            && self.after().is_none_or(|after| *after < summary.id)
            && match self.filter {
                ListFilter::All => true,
                ListFilter::Suspended => summary.status == Some(RunStatus::Suspended),
                ListFilter::Orphaned => summary.is_orphaned(),
            }
    }
}

impl Default for ListQuery {
    fn default() -> Self {
        Self::all()
    }
}

/// Which conversations a listing keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ListFilter {
    /// All of them.
    #[default]
    All,
    /// Those whose run waits to be resumed.
    Suspended,
    /// Those whose run is under way with no live claim: its process has died.
    Orphaned,
}

/// One page of a listing, made by [`ListQuery::page`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// The conversations, in the order of their ids.
    pub conversations: Vec<Summary>,
    /// If there are more, what to give [`ListQuery::with_after`] to get them.
    pub next: Option<ConversationId>,
}

/// A conversation in a listing, as its latest [`Commit`](super::Commit) described it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// Which conversation.
    pub id: ConversationId,
    /// When it was last written to.
    pub updated: Timestamp,
    /// How its latest run stands, if a robot ran its latest turn.
    pub status: Option<RunStatus>,
    /// How many messages it has.
    pub messages: u64,
    /// The application's labels.
    pub metadata: BTreeMap<String, String>,
    /// Whether a live writer holds it.
    pub claimed: bool,
    /// Up to 200 characters of its first message's first line, if the query
    /// [asks for it](ListQuery::with_first_lines). It is read from that message, so no copy outlives
    /// an erasure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_line: Option<String>,
}

impl Summary {
    /// A summary with its other fields empty.
    pub fn new(id: ConversationId, updated: Timestamp) -> Self {
        Self {
            id,
            updated,
            status: None,
            messages: 0,
            metadata: BTreeMap::new(),
            claimed: false,
            first_line: None,
        }
    }

    /// Whether its run is under way with nobody to run it, and so needs resuming.
    pub fn is_orphaned(&self) -> bool {
        self.status == Some(RunStatus::Running) && !self.claimed
    }
}

/// The [first line](Summary::first_line) of a conversation whose first message is `entry`.
pub(crate) fn first_line(entry: &Entry) -> Option<String> {
    let Entry::Message(message) = entry else { return None };
    let text = match message.as_user() {
        Some(user) => user.content().text(),
        None => message.as_answer()?.message().text(),
    };
    let line = text.trim_start().lines().next()?;
    Some(line.trim_end().chars().take(LONGEST_LINE).collect())
}
