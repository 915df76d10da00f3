//! What a protocol needs in order to join the streams of several rounds.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;

use super::Offered;
use crate::decode::Event;
use crate::json::{Edited, Json, Object};

/// Turns the events of each round into those of the client's one stream.
pub(crate) trait Stitch: Send + Sync {
    /// Sends on what the client should get of one event, and holds back what would end its stream.
    fn event(&mut self, event: &Event, data: &Object<'_>, out: &mut Outgoing);

    /// Forgets what it held back, since another round follows.
    fn next_round(&mut self);

    /// Sends what it held back. `merged` is the client's whole response, if that differs from the
    /// provider's.
    fn close(&mut self, merged: Option<&Object<'_>>, out: &mut Outgoing);

    /// Ends the stream with an error.
    fn error(&mut self, error: &Value, out: &mut Outgoing);

    /// The event that keeps a silent stream open.
    fn ping(&self) -> &'static str;
}

/// The client's stream.
#[derive(Default)]
pub(crate) struct Outgoing {
    pub(crate) tools: Arc<Offered>,
    /// Whether it differs from the provider's, since a call or a round has been hidden.
    pub(crate) is_changed: bool,
    pub(super) bytes: Vec<u8>,
}

impl Outgoing {
    /// Sends an event as it came.
    pub(crate) fn pass(&mut self, event: &Event) {
        self.bytes.extend_from_slice(&event.bytes);
    }

    /// Sends an event that has no name.
    pub(crate) fn data(&mut self, data: impl Display) {
        self.bytes.extend_from_slice(format!("data: {data}\n\n").as_bytes());
    }

    pub(crate) fn named(&mut self, name: &str, data: impl Display) {
        self.bytes.extend_from_slice(format!("event: {name}\n").as_bytes());
        self.data(data);
    }

    /// Sends an event that is named after the `type` in its data.
    pub(crate) fn typed(&mut self, data: &Edited) {
        self.named(data.get("type").map_or("", Json::escaped), data);
    }
}

/// The indexes by which the client knows a reply's blocks, which run on through the rounds and skip ours.
#[derive(Default)]
pub(crate) struct Numbering {
    next: u64,
    /// By the provider's index in this round. `None` is a block of ours.
    shown_as: HashMap<Option<u64>, Option<u64>>,
}

impl Numbering {
    /// The client's index for the provider's, or `None` if the block is ours. `opens` says that the
    /// event starts a block, even under an index that was used before.
    pub(crate) fn shown_as(
        &mut self,
        index: Option<u64>,
        opens: bool,
        is_ours: bool,
    ) -> Option<u64> {
        if opens || !self.shown_as.contains_key(&index) {
            self.shown_as.insert(index, (!is_ours).then_some(self.next));
            self.next += u64::from(!is_ours);
        }
        self.shown_as.get(&index).copied().flatten()
    }

    /// Whether an event goes on with a block of ours.
    pub(crate) fn is_hidden(&self, index: Option<u64>, opens: bool) -> bool {
        !opens && self.shown_as.get(&index) == Some(&None)
    }

    pub(crate) fn next_round(&mut self) {
        self.shown_as.clear();
    }
}
