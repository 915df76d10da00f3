//! Searching a namespace. The store says how well each conversation could match at best, and they are
//! loaded in that order until no other could improve the hits.

use std::collections::HashSet;

use async_trait::async_trait;
use foldback_chain::llm::{Archive, ArchiveError, Passage, Ranking};
use foldback_schema::{Conversation, Place, Timestamp};
use foldback_store::robot::{Candidate, TermQuery};

use super::Conversations;
use crate::{ConversationId, RobotError, StoreErrorKind};

/// A store cannot tell whether words stand side by side. After this many conversations, none is loaded
/// only to find that out.
const LOADS_FOR_A_PHRASE: usize = 24;

/// A message or a record that [`Conversations::search`] found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// Its conversation.
    pub conversation: ConversationId,
    /// Where it is in that. An answer is found as the last record of the message that it answers.
    pub place: Place,
    /// When it was created.
    pub time: Timestamp,
    /// How well it matches, compared with the other hits of this search. Higher is better.
    pub score: f64,
    /// Who wrote it: `user`, `assistant`, `note`, or `result of` and a tool's name.
    pub author: String,
    /// The text around the match.
    pub quote: String,
}

impl Conversations {
    /// The `limit` messages and records of one namespace that best match `query`, best first. The default
    /// namespace is `""`.
    ///
    /// The query is plain text in any language, and case is ignored. A text ranks by how many of the
    /// words it holds, rare words counting for more, and then newest first. The words in the query's own
    /// order count as one more; where very many texts hold them all, that is looked for in the newest.
    ///
    /// A chain's records are found once it has ended. What is withheld from prompts is never found, and
    /// a damaged conversation is left out with a warning in the log.
    ///
    /// Notes with the same quote count as one hit. Each conversation that has a matching pin may be loaded
    /// to find that out.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn search(
        &self,
        namespace: &str,
        query: &str,
        limit: usize,
    ) -> Result<Vec<Hit>, RobotError> {
        let hit = |(conversation, passage)| {
            let Passage { place, time, score, author, quote, .. } = passage;
            Hit { conversation, place, time, score, author, quote }
        };
        Ok(self.passages(namespace, None, query, limit).await?.into_iter().map(hit).collect())
    }

    /// The other conversations in the namespace of `id`, for a [turn](foldback_chain::TurnBuilder::archive)
    /// on that conversation.
    pub fn archive(&self, id: impl Into<ConversationId>) -> impl Archive + 'static {
        Neighbours { conversations: self.clone(), id: id.into() }
    }

    async fn passages(
        &self,
        namespace: &str,
        except: Option<&str>,
        query: &str,
        limit: usize,
    ) -> Result<Vec<(ConversationId, Passage)>, RobotError> {
        let Some(mut ranking) = Ranking::new(query).filter(|_| limit > 0) else {
            return Ok(Vec::new());
        };
        let mut query = TermQuery::new(namespace, ranking.terms().to_vec());
        query.except = except.map(str::to_owned);
        let candidates = self.store.candidates(&query).await?;
        let matches = candidates.iter().flat_map(|candidate| &candidate.matches);
        let texts = candidates.iter().map(|candidate| candidate.texts).sum();
        ranking.weigh(matches.map(|&(_, terms)| terms), texts);

        let mut prospects: Vec<_> =
            candidates.iter().filter_map(|candidate| Prospect::of(candidate, &ranking)).collect();
        prospects.sort_by(|one, other| other.best.cmp(&one.best).then(one.id.cmp(other.id)));
        let (mut found, mut loads): (Vec<(ConversationId, Passage)>, _) = (Vec::new(), 0);
        for Prospect { id, best, best_apart } in prospects {
            let hoped = if loads < LOADS_FOR_A_PHRASE { best } else { best_apart };
            if found.get(limit - 1).is_some_and(|(_, worst)| Rank::of(worst) >= hoped) {
                continue;
            }
            loads += 1;
            let Some(conversation) = self.load_unless_damaged(id).await? else { continue };
            let passages = ranking.passages(&conversation, limit);
            found.extend(passages.into_iter().map(|passage| (id.clone(), passage)));
            found.sort_by_key(|(_, passage)| std::cmp::Reverse(Rank::of(passage)));
            // Every conversation may have the same pin, and a model gains nothing by any copy.
            let mut seen = HashSet::new();
            found.retain(|(_, passage)| {
                except.is_none() && passage.author != "note" || seen.insert(passage.quote.clone())
            });
            found.truncate(limit);
        }
        Ok(found)
    }

    async fn load_unless_damaged(
        &self,
        id: &ConversationId,
    ) -> Result<Option<Conversation>, RobotError> {
        match self.store.load(id).await {
            Err(error) if error.kind() == StoreErrorKind::Damaged => {
                tracing::warn!("a search left out a conversation: {error}");
                Ok(None)
            }
            loaded => Ok(loaded?),
        }
    }
}

/// A score and a time, of which the greater is the better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// No score is negative, so their bits sort as they do.
    score_bits: u64,
    time: Timestamp,
}

impl Rank {
    fn new(score: f64, time: Timestamp) -> Self {
        Self { score_bits: score.to_bits(), time }
    }

    fn of(passage: &Passage) -> Self {
        Self::new(passage.score, passage.time)
    }
}

/// The best hit that a conversation could give.
struct Prospect<'a> {
    id: &'a ConversationId,
    best: Rank,
    /// The same, if the query's words are nowhere side by side.
    best_apart: Rank,
}

impl<'a> Prospect<'a> {
    fn of(candidate: &'a Candidate, ranking: &Ranking) -> Option<Self> {
        let best_by = |score: fn(&Ranking, u32) -> f64| {
            let matches = candidate.matches.iter();
            matches.map(|&(time, terms)| Rank::new(score(ranking, terms), time)).max()
        };
        let (best, best_apart) = (best_by(Ranking::score)?, best_by(Ranking::score_apart)?);
        Some(Self { id: &candidate.id, best, best_apart })
    }
}

/// The conversations that share a namespace with conversation `id`.
struct Neighbours {
    conversations: Conversations,
    id: ConversationId,
}

#[async_trait]
impl Archive for Neighbours {
    async fn search(
        &self,
        query: &str,
        limit: usize,
    ) -> Result<Vec<(String, Passage)>, ArchiveError> {
        let Self { conversations, id } = self;
        let found = conversations.passages(id.namespace(), Some(id.name()), query, limit).await?;
        Ok(found.into_iter().map(|(id, passage)| (id.name().to_owned(), passage)).collect())
    }

    async fn load(&self, name: &str) -> Result<Option<Conversation>, ArchiveError> {
        Ok(self.conversations.store.load(&ConversationId::new(self.id.namespace(), name)).await?)
    }
}
