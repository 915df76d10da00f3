//! What the parts of a recording hold.
//!
//! A request's body is cut into *pieces*: each item of its history, each of its other members, and
//! the punctuation between those. A piece is stored once, under an odd number that is the hash of its
//! text. Each even number but that of the first line holds an [`Event`] as JSON, which
//! names pieces by their numbers.

use std::collections::HashMap;
use std::ops::Range;

use foldback_provider::schema::{Timestamp, Usage};
use foldback_provider::wire::RawItem;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Event {
    Request(Request),
    Outcome(Outcome),
}

/// A request as it went to the provider.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) time: Timestamp,
    pub(super) protocol: String,
    /// The number of the earlier request that its two lists are changes to.
    pub(super) base: Option<u64>,
    /// The pieces of its body.
    pub(super) body: Vec<Run>,
    /// Where the items stand among those. Every second one is the punctuation between two items.
    pub(super) items: Range<usize>,
    /// The items of the whole history that it was made from, hidden rounds included.
    pub(super) history: Vec<Run>,
}

/// What came back for a request.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) request: u64,
    /// `None` if no response came.
    pub(super) status: Option<u16>,
    /// The items of the reply, if it came whole. An error's text is not kept, since it may quote a key.
    pub(super) reply: Vec<u64>,
    pub(super) model: String,
    pub(super) usage: Option<Usage>,
    pub(super) hour_cache_write_tokens: u64,
}

/// A stretch of a list of pieces.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Run {
    /// Those of the base's list from the first index up to the second.
    Kept(usize, usize),
    Piece(u64),
}

pub(super) fn number_of(piece: &RawItem<'_>) -> u64 {
    piece.hash() | 1
}

pub(super) fn is_piece(number: u64) -> bool {
    number % 2 == 1
}

/// `list` as a change to `base`. What the two share takes one run for each stretch, wherever it stands.
pub(super) fn runs_of(list: &[u64], base: &[u64]) -> Vec<Run> {
    let shared = list.iter().zip(base).take_while(|(new, old)| new == old).count();
    let later = base.iter().copied().enumerate().skip(shared).rev();
    let places: HashMap<_, _> = later.map(|(index, piece)| (piece, index)).collect();
    let mut runs = vec![Run::Kept(0, shared)];
    for piece in &list[shared..] {
        match (runs.last_mut(), places.get(piece)) {
            (Some(Run::Kept(_, end)), _) if base.get(*end) == Some(piece) => *end += 1,
            (_, Some(&start)) => runs.push(Run::Kept(start, start + 1)),
            (_, None) => runs.push(Run::Piece(*piece)),
        }
    }
    runs
}

/// The list that `runs` make of `base`, unless they do not fit it.
pub(super) fn list_of(runs: &[Run], base: &[u64]) -> Option<Vec<u64>> {
    let mut list = Vec::new();
    for run in runs {
        match *run {
            Run::Kept(start, end) => list.extend(base.get(start..end)?),
            Run::Piece(piece) => list.push(piece),
        }
    }
    Some(list)
}
