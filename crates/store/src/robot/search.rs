use foldback_schema::Timestamp;

use crate::StoreError;
use crate::robot::word_index::Lookup;
use crate::robot::{ConversationId, ListQuery, Store};

/// What [`Store::candidates`] looks for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TermQuery {
    /// The one namespace to look in.
    pub namespace: String,
    /// At most 32 terms. Each is plain text, which matches anywhere in a text, whatever its case. A
    /// space in it matches any white space.
    pub terms: Vec<String>,
    /// The name of a conversation to leave out.
    pub except: Option<String>,
}

impl TermQuery {
    /// Looks for `terms` in all the conversations of `namespace`.
    pub fn new(namespace: impl Into<String>, terms: Vec<String>) -> Self {
        Self { namespace: namespace.into(), terms, except: None }
    }

    /// Whether conversation `id` is one to look in.
    pub fn covers(&self, id: &ConversationId) -> bool {
        id.namespace() == self.namespace && Some(id.name()) != self.except.as_deref()
    }
}

/// Which terms of a [`TermQuery`] one conversation may hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// Which conversation.
    pub id: ConversationId,
    /// How many messages and records were looked at, which tells a rare term from a common one.
    pub texts: usize,
    /// For each of those that may hold a term: when it was created, and its terms, as bit *n* for the
    /// term at index *n*.
    pub matches: Vec<(Timestamp, u32)>,
}

impl Candidate {
    /// Conversation `id`, which has these `matches` among its `texts`.
    pub fn new(id: ConversationId, texts: usize, matches: Vec<(Timestamp, u32)>) -> Self {
        Self { id, texts, matches }
    }
}

/// Finds the candidates in a store that keeps no index.
pub(super) async fn by_loading(
    store: &(impl Store + ?Sized),
    query: &TermQuery,
) -> Result<Vec<Candidate>, StoreError> {
    let (lookup, mut candidates) = (Lookup::new(query), Vec::new());
    let mut next = Some(ListQuery::in_namespace(&query.namespace));
    while let Some(listing) = next {
        let page = store.list(&listing).await?;
        for id in page.conversations.iter().map(|summary| &summary.id) {
            if query.covers(id) {
                let (candidate, _) = lookup.in_loaded(id, store.load(id).await)?;
                candidates.extend(candidate);
            }
        }
        next = page.next.map(|after| listing.with_after(after));
    }
    Ok(candidates)
}
