//! What a search looks for, and where in one text it is best met.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

use crate::text::is_unspaced;

/// A longer query is cut to this many characters, and to this many terms.
const CHARACTERS: usize = 200;
const TERMS: usize = 24;
/// How many bytes are quoted on each side of a hit.
pub(super) const CONTEXT: usize = 240;
/// How many hits in one text are compared.
const HITS_COMPARED: usize = 50_000;

/// Which terms a text holds, as a bit for each.
pub(super) type Matched = u32;

/// A query's terms, which match whatever their case. If there are several, the whole query is one more.
#[derive(Debug)]
pub(super) struct Query {
    written: Vec<String>,
    terms: Vec<Regex>,
    any: Regex,
}

impl Query {
    /// Returns `None` if there is nothing to look for.
    pub(super) fn new(query: &str) -> Option<Self> {
        let query: String = query.trim().chars().take(CHARACTERS).collect();
        let mut written = Vec::new();
        for word in query.split_whitespace().flat_map(terms_of).map(str::to_owned) {
            if written.len() < TERMS && !written.contains(&word) {
                written.push(word);
            }
        }
        let whole = query.split_whitespace().collect::<Vec<_>>().join(" ");
        if whole.is_empty() {
            return None;
        }
        let words = written.len().max(1);
        if written != [whole.as_str()] {
            written.push(whole);
        }
        let patterns: Vec<_> =
            written.iter().map(|term| regex::escape(term).replace(' ', r"\s+")).collect();
        let compile =
            |pattern: &String| RegexBuilder::new(pattern).case_insensitive(true).build().ok();
        let terms: Vec<_> = patterns.iter().map(compile).collect::<Option<_>>()?;
        let any =
            if words == 1 { terms[0].clone() } else { compile(&patterns[..words].join("|"))? };
        Some(Self { written, terms, any })
    }

    pub(super) fn terms(&self) -> &[String] {
        &self.written
    }

    /// The bit of the whole query, if that is a term beside its words.
    pub(super) fn whole(&self) -> Matched {
        let words = self.terms.len() - 1;
        Matched::from(words > 0) << words
    }

    /// Which terms `text` holds. Most texts hold none, which one pass finds out.
    pub(super) fn matched(&self, text: &str) -> Matched {
        let Some(first) = self.any.find(text) else { return 0 };
        let words = self.terms.len() - 1;
        if words == 0 {
            return 1;
        }
        let holds = |&index: &usize| self.terms[index].is_match(&text[first.start()..]);
        let matched = (0..words).filter(holds).fold(0, |matched, index| matched | 1 << index);
        let whole = matched == (1 << words) - 1 && self.terms[words].is_match(text);
        matched | Matched::from(whole) << words
    }

    /// At most `count` hits in `text`, best first, and far enough apart that their quotes do not
    /// overlap. They are the hits of its rarest term, ranked by the `score` of what is near them.
    pub(super) fn best_hits(
        &self,
        text: &str,
        count: usize,
        score: impl Fn(Matched) -> f64,
    ) -> Vec<Range<usize>> {
        let matched = self.matched(text);
        let present = self.terms.iter().enumerate().filter(|(index, _)| matched >> index & 1 == 1);
        // In reverse, so that the whole query wins a tie.
        let rarest =
            present.rev().min_by_key(|(_, term)| term.find_iter(text).take(HITS_COMPARED).count());
        let mut hits: Vec<(f64, Range<usize>)> = Vec::new();
        let mut perfect = 0;
        for hit in rarest.into_iter().flat_map(|(_, term)| term.find_iter(text)).take(HITS_COMPARED)
        {
            if hits.last().is_some_and(|(_, last)| hit.start() < last.end + CONTEXT / 3) {
                continue;
            }
            let near = self.matched(&text[around(text, &hit.range(), CONTEXT)]);
            hits.push((score(near), hit.range()));
            perfect += usize::from(near == matched);
            // No later hit can be better, and up to six of these can lie within one quote.
            if perfect == 6 * count {
                break;
            }
        }
        hits.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        let mut best: Vec<Range<usize>> = Vec::new();
        for (_, hit) in hits {
            let is_apart = |other: &Range<usize>| {
                hit.start.max(other.start) > hit.end.min(other.end) + 2 * CONTEXT
            };
            if best.len() < count && best.iter().all(is_apart) {
                best.push(hit);
            }
        }
        best
    }
}

/// What each term of a query counts for: more, the fewer of the searched texts hold it.
#[derive(Debug)]
pub(super) struct Rarity(Vec<f64>);

impl Rarity {
    pub(super) fn new(
        query: &Query,
        matches: impl IntoIterator<Item = Matched>,
        searched: usize,
    ) -> Self {
        let mut holders = vec![0_usize; query.terms.len()];
        for matched in matches {
            for (term, holders) in holders.iter_mut().enumerate() {
                *holders += (matched >> term & 1) as usize;
            }
        }
        let rarity = |holders: usize| (1.0 + searched as f64 / holders.max(1) as f64).ln();
        Self(holders.into_iter().map(rarity).collect())
    }

    pub(super) fn score(&self, matched: Matched) -> f64 {
        let held = self.0.iter().enumerate().filter(|(term, _)| matched >> term & 1 == 1);
        held.fold(0.0, |score, (_, rarity)| score + rarity)
    }
}

/// `hit` and up to `bytes` on each side of it.
pub(super) fn around(text: &str, hit: &Range<usize>, bytes: usize) -> Range<usize> {
    text.ceil_char_boundary(hit.start.saturating_sub(bytes))
        ..text.floor_char_boundary(hit.end + bytes)
}

/// A word without the punctuation around it. Chinese and Japanese have no spaces, so there each two
/// neighbouring characters are a term.
fn terms_of(word: &str) -> Vec<&str> {
    let characters: Vec<_> = word.char_indices().collect();
    let slice = |run: &[(usize, char)]| {
        let ((start, _), (last, character)) = (run[0], run[run.len() - 1]);
        &word[start..last + character.len_utf8()]
    };
    let mut terms = Vec::new();
    for run in characters.chunk_by(|a, b| is_unspaced(a.1) == is_unspaced(b.1)) {
        if is_unspaced(run[0].1) && run.len() > 2 {
            terms.extend(run.windows(2).map(slice));
        } else {
            terms.push(slice(run).trim_matches(|it: char| !it.is_alphanumeric() && it != '_'));
        }
    }
    terms.retain(|term| !term.is_empty());
    terms
}
