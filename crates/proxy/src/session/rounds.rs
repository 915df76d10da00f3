//! Puts hidden rounds back where they were.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use foldback_provider::Protocol;
use foldback_provider::schema::{AssistantPart, ToolCall, ToolSpec};
use foldback_provider::wire::{Gist, RawItem, RawRequest};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Replacement;
use super::identity::{Digest, Echo, Identity, Point};
use super::quotes::{self, Phrase, Sources};

/// The hidden rounds behind one reply, as they are stored.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    /// What the provider saw where the client has that reply: each round's reply and our results for
    /// it. They end on results only if the last reply mixed our calls with the client's.
    items: Vec<String>,
    /// A hash of the history that they followed.
    history: Digest,
    /// Their phrases that were not in that history. The others are quotes.
    own_phrases: Vec<Phrase>,
    /// As in [`Echo`].
    points: Vec<u64>,
}

/// Hidden rounds that have been given their place in a history.
pub(super) struct Rounds {
    pub(super) stored: Stored,
    items: Vec<RawItem<'static>>,
    /// The client's copy of the reply.
    echo: Range<usize>,
    /// What they quote, if the history before them has changed and is yet to be searched for that.
    unchecked: HashSet<Phrase>,
    /// What is sent before the client's copy, if the rounds cannot be sent in its place.
    notes_alone: Option<Vec<RawItem<'static>>>,
    last: Option<Placement>,
}

/// How the rounds went into the last request, which is nearly always how they go into the next.
struct Placement {
    replacement: Replacement,
    /// The hashes of the items that were replaced, and of the one after them.
    hashes: Vec<u64>,
}

impl Stored {
    /// The rounds that answered the client's `request`, whose history `identity` has read.
    pub(super) fn new(
        items: &[RawItem<'_>],
        echo: &Echo,
        identity: &Identity,
        request: &RawRequest<'_>,
    ) -> Self {
        Self {
            items: items.iter().map(|item| item.json().to_owned()).collect(),
            history: identity.history_before(identity.points().len()),
            own_phrases: quotes::own_in(items, request),
            points: echo.points.clone(),
        }
    }
}

impl Rounds {
    /// The rounds behind the reply whose point is at `index`.
    pub(super) fn new(
        stored: Stored,
        index: usize,
        identity: &Identity,
        protocol: Protocol,
    ) -> Self {
        let points = identity.points();
        let is_of_reply = |point: &&Point| point.is_named || stored.points.contains(&point.own);
        let first = index - points[..index].iter().rev().take_while(is_of_reply).count();
        let last = index + points[index + 1..].iter().take_while(is_of_reply).count();
        let items: Vec<_> = stored.items.iter().cloned().map(RawItem::new).collect();
        let mut unchecked = HashSet::new();
        if identity.history_before(first) != stored.history {
            unchecked =
                &quotes::in_items(&items, protocol) - &stored.own_phrases.iter().copied().collect();
        }
        let echo = points[first].items.start..points[last].items.end;
        Self { stored, items, echo, unchecked, notes_alone: None, last: None }
    }

    /// Holds back those of `all` that quote what `request` no longer has. Their notes stay, without
    /// the sentences that do so.
    pub(super) fn check<'r>(all: impl Iterator<Item = &'r mut Self>, request: &RawRequest<'_>) {
        let all: Vec<_> = all.filter(|rounds| !rounds.unchecked.is_empty()).collect();
        if all.is_empty() {
            return;
        }
        let sources =
            Sources::of(all.iter().flat_map(|rounds| &rounds.unchecked).copied(), request);
        for rounds in all {
            let mut gone = std::mem::take(&mut rounds.unchecked);
            gone.retain(|phrase| !sources.has(*phrase, rounds.echo.start));
            if !gone.is_empty() {
                rounds.notes_alone =
                    Some(rounds.notes_without(&gone, request.protocol()).unwrap_or_default());
            }
        }
    }

    /// What to send in place of the client's copy of the reply.
    pub(super) fn replacement(&mut self, request: &RawRequest<'_>) -> Replacement {
        let start = self.echo.start;
        if let Some(notes) = &self.notes_alone {
            let ours = self.reasoning_for_our_calls(request.protocol());
            let is_ours =
                |item: &RawItem<'_>| item.kind_and_id().is_some_and(|(_, id)| ours.contains(&id));
            let echo = self.echo.clone().filter(|&index| {
                !request.leads_nowhere(index) && !is_ours(&request.items()[index])
            });
            let echo = echo.map(|index| RawItem::new(request.items()[index].json().to_owned()));
            return (self.echo.clone(), notes.iter().cloned().chain(echo).collect());
        }
        let hashes_of = |replaced: &Range<usize>| {
            request.items()[start..].iter().take(replaced.len() + 1).map(RawItem::hash).collect()
        };
        if let Some(Placement { replacement, hashes }) = &self.last
            && *hashes == hashes_of(&replacement.0)
        {
            return replacement.clone();
        }
        let (replaced, items) = request.with_rounds(self.echo.clone(), &self.items);
        let hashes: Vec<_> = hashes_of(&replaced);
        let replacement = (replaced, Arc::from(items));
        self.last.insert(Placement { replacement, hashes }).replacement.clone()
    }

    /// The index of the item after the client's copy of the reply.
    pub(super) fn end(&self) -> usize {
        self.echo.end
    }

    /// The ids of the reasoning items that led only to calls of ours, and are invalid without those.
    fn reasoning_for_our_calls(&self, protocol: Protocol) -> Vec<String> {
        let is_ours = |part: &AssistantPart| match part {
            AssistantPart::Call(call) => ToolSpec::is_recall(call.name()),
            part => matches!(part, AssistantPart::Reasoning(_)),
        };
        let is_all_ours = |item: &RawItem<'_>| matches!(item.gist(protocol), Gist::Reply(reply) if reply.parts().iter().all(is_ours));
        let rounds = self.items.split(|item| matches!(item.gist(protocol), Gist::Input(_)));
        let items = rounds.filter(|round| round.iter().all(is_all_ours)).flatten();
        items.filter_map(|item| Some(item.kind_and_id()?.1)).collect()
    }

    /// A step that keeps the latest notes of these rounds, if anything is left of them.
    fn notes_without(
        &self,
        gone: &HashSet<Phrase>,
        protocol: Protocol,
    ) -> Option<Vec<RawItem<'static>>> {
        let call = self.items.iter().rev().find_map(|item| match item.gist(protocol) {
            Gist::Reply(reply) => {
                reply.calls().filter(|call| call.name() == ToolSpec::KEEP_NOTES).last().cloned()
            }
            _ => None,
        })?;
        let text = quotes::without(call.parse_arguments().ok()?.get("text")?.as_str()?, gone);
        let call = ToolCall::new(call.id().clone(), call.name(), json!({"text": text}).to_string());
        (!text.trim().is_empty()).then(|| RawItem::of_step(protocol, call, "Notes kept."))
    }
}
