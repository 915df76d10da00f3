//! Ranking the messages and records of many conversations by one query.

use foldback_schema::{Conversation, Place, Timestamp};

use super::query::{CONTEXT, Matched, Query, Rarity, around};
use super::source::Source;
use crate::policy::Policy;

/// A query that ranks and quotes as `search_trace` does, in conversations other than a chain's own.
///
/// A set of its [terms](Self::terms) is written as bits, with bit *n* for the term at index *n*.
#[derive(Debug)]
pub struct Ranking {
    query: Query,
    rarity: Rarity,
}

/// The part of a message or a record that best meets a query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Passage {
    /// Where the message or the record is.
    pub place: Place,
    /// When it was created.
    pub time: Timestamp,
    /// How well it matches. Higher is better.
    pub score: f64,
    /// Who wrote it: `user`, `assistant`, `note`, or `result of` and a tool's name.
    pub author: String,
    /// How many of its characters come before the quote.
    pub offset: usize,
    /// The text around the match.
    pub quote: String,
}

impl Ranking {
    /// Looks for the words of `query`, which has no syntax. Returns `None` if it is blank.
    pub fn new(query: &str) -> Option<Self> {
        let query = Query::new(query)?;
        Some(Self { rarity: Rarity::new(&query, [], 1), query })
    }

    /// The query's words, and then the whole query if that is more than one of them.
    pub fn terms(&self) -> &[String] {
        self.query.terms()
    }

    /// Makes rare terms count for more. Of the `texts` that are searched, each that holds a term has
    /// its set of terms in `matches`.
    pub fn weigh(&mut self, matches: impl IntoIterator<Item = u32>, texts: usize) {
        self.rarity = Rarity::new(&self.query, matches, texts);
    }

    /// The score of a text that holds this set of terms.
    pub fn score(&self, terms: u32) -> f64 {
        self.rarity.score(terms)
    }

    /// The score of the same text, if it does not have the words side by side as the query has them.
    pub fn score_apart(&self, terms: u32) -> f64 {
        self.rarity.score(terms & !self.query.whole())
    }

    /// The `limit` best passages of `conversation`, best first and then newest first.
    ///
    /// It leaves out what is withheld, the records of chains that have not ended, and the recall tools'
    /// own calls and results.
    pub fn passages(&self, conversation: &Conversation, limit: usize) -> Vec<Passage> {
        let (policy, score) = (Policy::default(), |terms: Matched| self.score(terms));
        let mut found = Vec::new();
        for source in Source::all_in(conversation, Some("")) {
            let matched = self.query.matched(&source.searchable(&policy));
            if matched != 0 && !source.is_withheld() {
                found.push((score(matched), source));
            }
        }
        found.sort_by(|(one, first), (other, second)| {
            one.total_cmp(other).then(first.time().cmp(&second.time()))
        });
        let passage = |&(total, source): &(f64, Source<'_>)| {
            let text = source.searchable(&policy);
            let range = around(&text, self.query.best_hits(&text, 1, score).first()?, CONTEXT);
            Some(Passage {
                place: source.place(),
                time: source.time(),
                score: total,
                author: source.author(),
                offset: text[..range.start].chars().count(),
                quote: text[range].trim_end().to_owned(),
            })
        };
        found.iter().rev().filter_map(passage).take(limit).collect()
    }
}
