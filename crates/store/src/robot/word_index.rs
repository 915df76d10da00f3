//! The words of one conversation, so that a search need not load it.
//!
//! A database keeps each index as one value beside its conversation. A commit drops it, and the next
//! search makes it again. So a step does no work for searches, and erased words go as erased text does.
//!
//! An index is these, one after the other:
//!
//! 1. [`LAYOUT`], and the number of texts as 8 bytes;
//! 2. each text's time as 8 bytes;
//! 3. each word in upper case between two spaces, and then the texts that hold it. Those are written
//!    in bytes below the space, which no word has, so one pass finds any part of any word.

use std::borrow::Cow;
use std::collections::HashMap;

use foldback_schema::{Conversation, Message, Record, RecordBody, Timestamp, ToolCall, ToolSpec};
use memchr::memmem::Finder;

use crate::robot::{Candidate, ConversationId, TermQuery};
use crate::{StoreError, StoreErrorKind};

/// Raise this when an index would be made differently. One with another number is made again.
const LAYOUT: u8 = 1;
/// The distance from one text to the next is written four bits at a time. This bit says that more follow.
const MORE: u8 = 0x10;

fn index_of(conversation: &Conversation) -> Vec<u8> {
    let texts: Vec<_> = conversation.messages().iter().flat_map(texts_of).collect();
    let mut index = vec![LAYOUT];
    index.extend((texts.len() as u64).to_le_bytes());
    let mut holders: HashMap<&str, Holders> = HashMap::new();
    for (number, (time, text)) in (1..).zip(&texts) {
        index.extend(time.get().to_le_bytes());
        for word in text.split(is_separator).filter(|word| !word.is_empty()) {
            holders.entry(word).or_default().add(number);
        }
    }
    for (word, holders) in holders {
        index.extend([b" ", upper_case(word).as_bytes(), b" ", &holders.written].concat());
    }
    index
}

/// A message and the records that a search may quote from its trace, each with its time.
fn texts_of(message: &Message) -> Vec<(Timestamp, Cow<'_, str>)> {
    let Some(user) = message.as_user() else {
        let answer = message.as_answer();
        return Vec::from_iter(answer.map(|answer| (answer.create_ts(), answer.message().text())));
    };
    let trace = user.intermediate_trace();
    let records = trace.records().filter(|record| Some(record.number()) != trace.promoted());
    let records = records.map(|record| (record.create_ts(), text_of(record)));
    std::iter::once((user.create_ts(), user.content().text())).chain(records).collect()
}

/// Leaves out the model's own searches and what they found, which no search quotes.
fn text_of(record: &Record) -> Cow<'_, str> {
    match record.body() {
        RecordBody::Assistant(reply) => {
            let is_searched = |call: &&ToolCall| {
                !ToolSpec::is_recall(call.name()) || call.name() == ToolSpec::KEEP_NOTES
            };
            let mut text = reply.text();
            for call in reply.calls().filter(is_searched) {
                text.to_mut().extend([" ", call.name(), " ", &call.readable_arguments()]);
            }
            text
        }
        RecordBody::Result(result) if !ToolSpec::is_recall(result.name()) => result.text(),
        RecordBody::Note(note) => note.content().text(),
        _ => Cow::default(),
    }
}

fn is_separator(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

/// By way of lower case, so that letters with two capitals, such as `K` and the Kelvin sign, meet.
fn upper_case(word: &str) -> String {
    word.to_lowercase().to_uppercase()
}

/// The texts that hold one word, which are numbered from 1.
#[derive(Default)]
struct Holders {
    last: usize,
    written: Vec<u8>,
}

impl Holders {
    fn add(&mut self, text: usize) {
        let mut distance = text - std::mem::replace(&mut self.last, text);
        while distance > 0 {
            let bits = (distance % 16) as u8;
            distance /= 16;
            self.written.push(if distance > 0 { bits | MORE } else { bits });
        }
    }

    /// Calls `visit` with each text in the list that `bytes` start with. Returns the list's length.
    fn read(bytes: &[u8], mut visit: impl FnMut(usize)) -> usize {
        let (mut text, mut shift, mut length) = (0_usize, 0_u32, 0);
        for byte in bytes.iter().take_while(|&&byte| byte < b' ') {
            text = text.wrapping_add(usize::from(byte & !MORE).wrapping_shl(shift));
            shift = shift.wrapping_add(4);
            length += 1;
            if byte & MORE == 0 {
                visit(text);
                shift = 0;
            }
        }
        length
    }
}

/// A query's terms, each as what an index must hold for a text to have it.
#[derive(Clone)]
pub(crate) struct Lookup {
    terms: Vec<Vec<Finder<'static>>>,
}

impl Lookup {
    pub(crate) fn new(query: &TermQuery) -> Self {
        Self {
            terms: query.terms.iter().take(u32::BITS as usize).map(|term| words_of(term)).collect(),
        }
    }

    /// What a stored index says of conversation `id`. `None` if it cannot be read.
    pub(crate) fn in_index(&self, id: &ConversationId, index: &[u8]) -> Option<Candidate> {
        let (count, rest) = index.strip_prefix(&[LAYOUT])?.split_first_chunk()?;
        let count = usize::try_from(u64::from_le_bytes(*count)).ok()?;
        let (times, words) = rest.split_at_checked(count.checked_mul(8)?)?;
        let mut held = vec![0_u32; count];
        for (bit, term) in self.terms.iter().enumerate() {
            for (held, found) in held.iter_mut().zip(words_found(term, words, count)) {
                *held |= u32::from(found == term.len()) << bit;
            }
        }
        let times =
            times.as_chunks().0.iter().map(|time| Timestamp::new(u64::from_le_bytes(*time)));
        let matches = times.zip(held).filter(|&(_, held)| held != 0).collect();
        Some(Candidate::new(id.clone(), count, matches))
    }

    /// The same from an attempt to load the conversation, with the index to keep for the next search.
    ///
    /// One that is damaged may hold anything, and so does not keep the others from being searched.
    pub(crate) fn in_loaded(
        &self,
        id: &ConversationId,
        loaded: Result<Option<Conversation>, StoreError>,
    ) -> Result<(Option<Candidate>, Option<Vec<u8>>), StoreError> {
        match loaded {
            Err(error) if error.kind() == StoreErrorKind::Damaged => {
                let anything = vec![(Timestamp::new(u64::MAX), u32::MAX)];
                Ok((Some(Candidate::new(id.clone(), 1, anything)), None))
            }
            loaded => {
                let index = loaded?.as_ref().map(index_of);
                Ok((index.as_ref().and_then(|index| self.in_index(id, index)), index))
            }
        }
    }
}

/// The words of `term`. Its first may be the end of a longer word, and its last the start of one.
fn words_of(term: &str) -> Vec<Finder<'static>> {
    let words: Vec<_> = term.split(is_separator).collect();
    let finder = |(position, word): (usize, &&str)| {
        let before = if position == 0 { "" } else { " " };
        let after = if position + 1 == words.len() { "" } else { " " };
        Finder::new(&format!("{before}{}{after}", upper_case(word))).into_owned()
    };
    words.iter().enumerate().filter(|(_, word)| !word.is_empty()).map(finder).collect()
}

/// For each of `count` texts, how many of the words of `term` it holds before the first that it lacks.
fn words_found(term: &[Finder<'_>], words: &[u8], count: usize) -> Vec<usize> {
    let mut found = vec![0; count];
    for (earlier, word) in term.iter().enumerate() {
        let mut rest = words;
        while let Some(start) = word.find(rest) {
            rest = &rest[start..];
            rest = &rest[rest.iter().take_while(|&&byte| byte >= b' ').count()..];
            let length = Holders::read(rest, |text| {
                if let Some(found) = found.get_mut(text.wrapping_sub(1)) {
                    *found += usize::from(*found == earlier);
                }
            });
            rest = &rest[length..];
        }
    }
    found
}
