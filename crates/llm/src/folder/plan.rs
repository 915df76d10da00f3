//! A layout, told in terms of the caller's own items.

use std::sync::Arc;

use foldback_schema::{AssistantMessage, Content};
use serde::{Deserialize, Serialize};

use crate::budget::FoldReport;
use crate::history::History;
use crate::layout::{Layout, Slot};
use crate::prompt::PromptItem;

/// What to send in place of a whole history. See [`Folder`](crate::Folder).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pieces: Vec<Piece>,
    last_marker: Option<usize>,
    tokens: usize,
    report: Option<FoldReport>,
}

/// One message of a [`Plan`]. An item of the history that no piece names is folded: leave it out.
///
/// No request can be built without handling each kind, so there will be no others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// Send the item at this index as it is.
    Keep(usize),
    /// Send the result, user message or note at this index with this shorter content.
    Clip(usize, Content),
    /// Send the reply at this index with these shorter texts and arguments. It has the same parts
    /// in the same order.
    ClipReply(usize, Arc<AssistantMessage>),
    /// Send this text in the user's role. It stands for what was folded, or asks the model for notes.
    Text(String),
}

impl Plan {
    /// The messages to send, in order.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// The index of the last piece that stands for folded items. Most folds change nothing up to
    /// there, so it is a good place for a cache mark.
    pub fn last_marker(&self) -> Option<usize> {
        self.last_marker
    }

    /// The size of the request, with the system prompt and the tools.
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// Why this plan does not extend the one before, if it does not.
    pub fn report(&self) -> Option<&FoldReport> {
        self.report.as_ref()
    }

    pub(super) fn of(layout: Layout, history: &History, tokens: usize) -> Self {
        let is_shown = |place| layout.slots.iter().any(|slot| slot.place() == Some(place));
        let mut order = Order::default();
        for slot in &layout.slots {
            let index = slot.place().and_then(|place| history.index_at(place));
            let late_for = index.and_then(|index| history.call_of_late(index));
            match (slot, index) {
                (Slot::Label(item), _) => order.push_text(item),
                // The caller has no item for a result that was made up to close a step.
                (_, None) => {}
                // A provider would refuse a result whose call is folded.
                (Slot::Whole(_, item) | Slot::Clipped(_, item), _)
                    if late_for.is_some_and(|call| !is_shown(call)) =>
                {
                    order.push_text(item);
                }
                (Slot::Clipped(_, item), Some(index)) => order.push_item(index, clip(index, item)),
                (_, Some(index)) => order.push_item(index, Piece::Keep(index)),
            }
        }
        let (pieces, last_marker) = order.finish();
        Self { pieces, last_marker, tokens, report: layout.report }
    }
}

fn clip(index: usize, shown: &PromptItem) -> Piece {
    match shown {
        PromptItem::Assistant(reply) => Piece::ClipReply(index, Arc::clone(reply)),
        PromptItem::Result(result) => Piece::Clip(index, result.content().clone()),
        _ => Piece::Clip(index, shown.as_user_content().cloned().unwrap_or_default()),
    }
}

/// Puts pieces in the caller's order, where a prompt has results in call order.
#[derive(Default)]
struct Order {
    pieces: Vec<Placed>,
    /// The highest index so far. A text goes after that item.
    reached: Option<usize>,
}

struct Placed {
    position: Option<usize>,
    piece: Piece,
    is_marker: bool,
}

impl Order {
    fn push_item(&mut self, index: usize, piece: Piece) {
        self.reached = self.reached.max(Some(index));
        self.pieces.push(Placed { position: Some(index), piece, is_marker: false });
    }

    fn push_text(&mut self, item: &PromptItem) {
        let text = item.as_user_content().map(Content::text).unwrap_or_default();
        let (piece, is_marker) = (Piece::Text(text.into()), matches!(item, PromptItem::Marker(_)));
        self.pieces.push(Placed { position: self.reached, piece, is_marker });
    }

    /// The pieces, and the index of the last marker among them.
    fn finish(mut self) -> (Vec<Piece>, Option<usize>) {
        self.pieces.sort_by_key(|placed| placed.position);
        let last_marker = self.pieces.iter().rposition(|placed| placed.is_marker);
        (self.pieces.into_iter().map(|placed| placed.piece).collect(), last_marker)
    }
}
