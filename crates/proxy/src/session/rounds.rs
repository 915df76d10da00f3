//! Puts hidden rounds back where they were.

use std::ops::Range;
use std::sync::Arc;

use foldback_provider::wire::{RawItem, RawRequest};

use super::Replacement;

/// The items that the provider saw where the client has one reply: each round's reply and our
/// results for it. They end on results only if the last reply mixed our calls with the client's.
pub(super) struct Rounds {
    items: Vec<RawItem<'static>>,
    last: Option<Placement>,
}

/// How the rounds went into the last request, which is nearly always how they go into the next.
struct Placement {
    replacement: Replacement,
    /// The hashes of the items that were replaced, and of the one after them.
    hashes: Vec<u64>,
}

impl Rounds {
    pub(super) fn new(items: Vec<String>) -> Self {
        Self { items: items.into_iter().map(RawItem::new).collect(), last: None }
    }

    pub(super) fn to_vec(&self) -> Vec<String> {
        self.items.iter().map(|item| item.json().to_owned()).collect()
    }

    /// What to send in place of the client's copy of the reply, which is the items in `echo`.
    pub(super) fn in_place_of(
        &mut self,
        echo: Range<usize>,
        request: &RawRequest<'_>,
    ) -> Replacement {
        let hashes_of = |replaced: &Range<usize>| {
            request.items()[echo.start..]
                .iter()
                .take(replaced.len() + 1)
                .map(RawItem::hash)
                .collect()
        };
        if let Some(Placement { replacement, hashes }) = &self.last
            && replacement.0.start == echo.start
            && *hashes == hashes_of(&replacement.0)
        {
            return replacement.clone();
        }
        let (replaced, items) = request.with_rounds(echo.clone(), &self.items);
        let replacement = (replaced, Arc::from(items));
        let hashes: Vec<_> = hashes_of(&replacement.0);
        self.last.insert(Placement { replacement, hashes }).replacement.clone()
    }
}
