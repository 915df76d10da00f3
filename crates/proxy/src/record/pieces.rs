//! Cuts a request's body into pieces, so that what stays the same from call to call is stored once.

use std::ops::Range;

use foldback_provider::wire::{RawItem, RawRequest};

/// The pieces of a body, which give its exact bytes when they are joined.
pub(super) struct Pieces<'a> {
    pub(super) all: Vec<RawItem<'a>>,
    /// As in [`Request`](super::format::Request). It is empty if the history is a bare string.
    pub(super) items: Range<usize>,
}

impl<'a> Pieces<'a> {
    /// `request` must be as it was parsed.
    pub(super) fn of(request: &'a RawRequest<'a>) -> Self {
        let body = request.body();
        let members = request.members().members();
        let members = members.map(|(_, value)| (RawItem::new(value.as_str()), false));
        let items = request.items().iter().map(|item| (item.borrowed(), true));
        let placed = |(piece, is_item): (RawItem<'a>, bool)| {
            let start = body.as_bytes().element_offset(piece.json().as_bytes().first()?)?;
            Some((start, piece, is_item))
        };
        let mut placed: Vec<_> = members.chain(items).filter_map(placed).collect();
        placed.sort_by_key(|&(start, ..)| start);

        let (mut all, mut items, mut end) = (Vec::new(), 0..0, 0);
        for (start, piece, is_item) in placed {
            all.push(RawItem::new(&body[end..start]));
            end = start + piece.json().len();
            if is_item {
                items = if items.is_empty() { all.len() } else { items.start }..all.len() + 1;
            }
            all.push(piece);
        }
        all.push(RawItem::new(&body[end..]));
        Self { all, items }
    }

    /// The body with one empty item in place of its history, so that it is quick to parse.
    pub(super) fn frame(&self) -> String {
        let (before, after) = (&self.all[..self.items.start], &self.all[self.items.end..]);
        let stand_in = if self.items.is_empty() { "" } else { "{}" };
        let before = before.iter().map(RawItem::json);
        before.chain([stand_in]).chain(after.iter().map(RawItem::json)).collect()
    }
}
