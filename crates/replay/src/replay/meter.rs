use std::collections::HashSet;
use std::sync::Arc;

use foldback_llm::{Policy, PromptItem};
use serde::Serialize;

/// The tokens of one prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Size {
    /// All of them.
    pub tokens: usize,
    /// Those at its start that the prompt before had too.
    pub cached: usize,
}

/// One prompt, kept as a change to an earlier one so that a whole run takes linear room.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// Its size as counted, before any calibration or cache expiry.
    pub size: Size,
    /// The index of the call that it follows. A sub-chain's first call follows none.
    pub previous: Option<usize>,
    /// How many of that call's first items it keeps.
    pub kept: usize,
    /// Its items after those.
    pub added: Vec<PromptItem>,
    /// Whether a message, a reply or a result that the previous call showed is now gone or clipped,
    /// unless a provider refused it.
    pub folded: bool,
}

/// Measures the prompts of one chain in turn, against a cache that holds the latest.
pub(super) struct Meter {
    policy: Policy,
    latest: Option<usize>,
    /// The latest prompt's items, each with the tokens up to its end.
    items: Vec<(PromptItem, usize)>,
    /// The addresses of the items that leave the prompt because a provider refused them.
    withheld: HashSet<usize>,
}

impl Meter {
    pub(super) fn new(policy: &Policy) -> Self {
        Self { policy: policy.clone(), latest: None, items: Vec::new(), withheld: HashSet::new() }
    }

    pub(super) fn withhold(&mut self, item: &PromptItem) {
        self.withheld.extend(address_of(item));
    }

    /// How many items the latest prompt has.
    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    /// Measures the call at `index`. Its prompt is a preamble of that many tokens, then the first
    /// `unchanged` items of the latest prompt, and then `rest`.
    pub(super) fn measure(
        &mut self,
        index: usize,
        preamble: usize,
        unchanged: usize,
        rest: &[PromptItem],
    ) -> Call {
        let pairs = self.items[unchanged..].iter().zip(rest);
        let shared = pairs.take_while(|((old, _), new)| is_same(old, new)).count();
        let (kept, added) = (unchanged + shared, &rest[shared..]);
        let dropped = self.items.split_off(kept);
        let folded = !dropped.is_empty() && {
            let shown: HashSet<_> = added.iter().filter_map(address_of).collect();
            let mut addresses = dropped.iter().filter_map(|(item, _)| address_of(item));
            addresses.any(|address| !shown.contains(&address) && !self.withheld.contains(&address))
        };

        let previous = self.latest.replace(index);
        let mut tokens = self.items.last().map_or(preamble, |&(_, end)| end);
        let cached = if previous.is_some() { tokens } else { 0 };
        for item in added {
            tokens += self.policy.count_item(item);
            self.items.push((item.clone(), tokens));
        }
        Call { size: Size { tokens, cached }, previous, kept, added: added.to_vec(), folded }
    }
}

/// Equality, without reading an item that both prompts share.
fn is_same(old: &PromptItem, new: &PromptItem) -> bool {
    address_of(old).is_some_and(|address| address_of(new) == Some(address)) || old == new
}

/// Prompts share messages, replies and results with the conversation, so an address identifies one.
fn address_of(item: &PromptItem) -> Option<usize> {
    match item {
        PromptItem::User(content) => Some(Arc::as_ptr(content).addr()),
        PromptItem::Assistant(reply) => Some(Arc::as_ptr(reply).addr()),
        PromptItem::Result(result) => Some(Arc::as_ptr(result).addr()),
        _ => None,
    }
}
