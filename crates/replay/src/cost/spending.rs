//! Sums of priced calls: in all, and by day, model, project, conversation and key.

use std::collections::BTreeMap;
use std::ops::Add;

use serde::Serialize;

use crate::schema::Timestamp;
use crate::{Charges, Estimate, PricedCall};

/// What the calls in one [`Group`] have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grouping {
    /// The date, in UTC.
    Day,
    /// [`PricedCall::model`].
    Model,
    /// [`PricedCall::project`].
    Project,
    /// [`PricedCall::conversation`].
    Conversation,
    /// [`PricedCall::key`].
    Key,
}

impl Grouping {
    /// Every grouping.
    pub const ALL: &[Self] =
        &[Self::Day, Self::Model, Self::Project, Self::Conversation, Self::Key];

    /// Its name in lower case, such as `day`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Model => "model",
            Self::Project => "project",
            Self::Conversation => "conversation",
            Self::Key => "key",
        }
    }

    /// The name of the group that a call is in.
    pub fn group_of(self, call: &PricedCall) -> String {
        match self {
            Self::Day => call.time.and_then(day_of).unwrap_or_default(),
            Self::Model => call.model.clone(),
            Self::Project => call.project.clone(),
            Self::Conversation => call.conversation.clone(),
            Self::Key => call.key.clone(),
        }
    }
}

/// As in `2026-11-01`, in UTC.
pub(super) fn day_of(time: Timestamp) -> Option<String> {
    let time = jiff::Timestamp::from_millisecond(time.get().try_into().ok()?).ok()?;
    Some(time.strftime("%F").to_string())
}

/// The sums of some calls. A call with no price counts in all but the sums of money, which are
/// `None` if no call has one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sums {
    /// The calls, but for the side calls.
    pub model_calls: usize,
    /// The calls [outside a log's main thread](PricedCall::is_side). They count in each sum below.
    pub side_calls: usize,
    /// The prompts, cached tokens included.
    pub input_tokens: u64,
    /// The part of the prompts that was read from the cache.
    pub cache_read_tokens: u64,
    /// The part of the prompts that was written to the cache.
    pub cache_write_tokens: u64,
    /// The replies.
    pub output_tokens: u64,
    /// What the calls cost.
    pub cost_usd: Option<f64>,
    /// That cost, by what it paid for.
    pub parts_usd: Option<Charges>,
    /// What they would have cost [the other way](PricedCall::otherwise).
    pub otherwise_usd: Option<Estimate>,
}

impl Sums {
    /// Counts one more call.
    pub fn add(&mut self, call: &PricedCall) {
        self.model_calls += usize::from(!call.is_side);
        self.side_calls += usize::from(call.is_side);
        for (sum, tokens) in [
            (&mut self.input_tokens, call.usage.input_tokens),
            (&mut self.cache_read_tokens, call.usage.cache_read_tokens),
            (&mut self.cache_write_tokens, call.usage.cache_write_tokens),
            (&mut self.output_tokens, call.usage.output_tokens),
        ] {
            *sum = sum.saturating_add(tokens);
        }
        if let Some(cost) = call.cost {
            let parts = self.parts_usd.unwrap_or_default().add(cost);
            let otherwise = call.otherwise.unwrap_or(Estimate::exactly(cost.total()));
            (self.parts_usd, self.cost_usd) = (Some(parts), Some(parts.total()));
            self.otherwise_usd = Some(self.otherwise_usd.unwrap_or_default() + otherwise);
        }
    }

    /// How many calls there are, of both kinds.
    pub fn calls(&self) -> usize {
        self.model_calls + self.side_calls
    }
}

/// The calls of one day, model, project, conversation or key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group<'a> {
    /// What they have in common. It is empty for the calls of which that is not known.
    pub name: &'a str,
    /// Their sums.
    #[serde(flatten)]
    pub sums: Sums,
}

/// Where the money went. It keeps the sums of each group, and not every call.
#[derive(Clone, Debug, Default)]
pub struct Spending {
    total: Sums,
    groups: BTreeMap<Grouping, BTreeMap<String, Sums>>,
    unpriced: BTreeMap<String, Sums>,
    first_calls: BTreeMap<String, PricedCall>,
}

impl Spending {
    /// Counts one more call.
    pub fn add(&mut self, call: &PricedCall) {
        self.total.add(call);
        for &grouping in Grouping::ALL {
            let groups = self.groups.entry(grouping).or_default();
            groups.entry(grouping.group_of(call)).or_default().add(call);
        }
        if !self.first_calls.contains_key(&call.conversation) {
            self.first_calls.insert(call.conversation.clone(), call.clone());
        }
        if call.cost.is_none() {
            self.unpriced.entry(call.model.clone()).or_default().add(call);
        }
    }

    /// The sums of all the calls.
    pub fn total(&self) -> &Sums {
        &self.total
    }

    /// Days in order, and other groups with the dearest first.
    pub fn by(&self, grouping: Grouping) -> Vec<Group<'_>> {
        let mut groups = self.groups.get(&grouping).map(listed).unwrap_or_default();
        if grouping != Grouping::Day {
            let cost = |group: &Group<'_>| group.sums.cost_usd.unwrap_or(-1.0);
            groups.sort_by(|one, other| cost(other).total_cmp(&cost(one)));
        }
        groups
    }

    /// The first call that was counted for a conversation, which says more of it than its name does.
    pub fn first_call(&self, conversation: &str) -> Option<&PricedCall> {
        self.first_calls.get(conversation)
    }

    /// The calls that have no price, by model.
    pub fn unpriced(&self) -> Vec<Group<'_>> {
        listed(&self.unpriced)
    }
}

fn listed(groups: &BTreeMap<String, Sums>) -> Vec<Group<'_>> {
    groups.iter().map(|(name, &sums)| Group { name, sums }).collect()
}
