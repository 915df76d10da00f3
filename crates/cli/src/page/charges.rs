//! What each call cost, and why the cache did not serve it.

use foldback::llm::PromptItem;
use foldback::replay::{Bill, CostModel, Prices, Pricing, RecordedCall, Recording, Replay};
use foldback::schema::{Timestamp, Usage};
use serde::Serialize;

/// Providers cache in blocks, so a few tokens at the end of a prompt are always read again.
const SMALLEST_MISS: u64 = 1_024;

/// The costs of a run's calls.
pub(super) struct Charges {
    /// Whether amounts are US dollars. If no model has a price, they are uncached input tokens.
    pub(super) is_money: bool,
    pub(super) calls: Vec<CallCharges>,
}

#[derive(Default, Serialize)]
pub(super) struct CallCharges {
    time: Option<Timestamp>,
    /// The seconds since the call whose prompt this one's follows.
    pause: Option<u64>,
    /// By the usage that the provider reported.
    spent: Option<Charge>,
    /// By the prompt that the page shows.
    computed: Charge,
}

#[derive(Default, Serialize)]
struct Charge {
    tokens: Parts<u64>,
    /// `None` if its model has no price, where others have.
    amounts: Option<Parts<f64>>,
    miss: Option<Miss>,
}

#[derive(Default, Serialize)]
struct Parts<T> {
    cached: T,
    fresh: T,
    output: T,
}

/// The part of the previous prompt that was paid for in full again.
#[derive(Serialize)]
struct Miss {
    tokens: u64,
    cause: Cause,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Cause {
    OtherModel,
    Compaction,
    Expired,
    Fold,
    TooShort,
    Shortened,
    NeverCached,
    Rewritten,
    Unknown,
}

/// A call's prompt as the page shows it.
pub(super) struct Shown {
    pub(super) previous: Option<usize>,
    pub(super) folded: bool,
    pub(super) usage: Usage,
    /// `None` if its model has no price.
    pub(super) prices: Option<Prices>,
}

struct Run<'a> {
    shown: &'a [Shown],
    pricing: &'a Pricing,
    recorded: &'a [RecordedCall],
    is_money: bool,
    /// Whether the provider reported a read from its cache for any call.
    reads_cache: bool,
    /// Whether the recorded calls were sent as the page shows them, and not by another agent.
    is_own: bool,
}

impl Charges {
    /// `bill` is that of the policy that was replayed.
    pub(super) fn of(
        replay: &Replay,
        costs: &CostModel<'_>,
        bill: &Bill,
        recording: Option<&Recording>,
    ) -> Self {
        let recorded = &recording.map_or_else(|| stored_calls(replay), |log| log.calls().to_vec());
        let calls = replay.calls().iter().zip(&bill.usages).enumerate();
        let shown = calls.map(|(index, (call, &usage))| {
            let prices = costs.prices_of(index, &usage);
            Shown { previous: call.previous, folded: call.folded, usage, prices }
        });
        Self::new(&shown.collect::<Vec<_>>(), recorded, costs.pricing(), recording.is_none())
    }

    /// `is_own` says whether the `recorded` calls were sent as they are `shown`.
    pub(super) fn new(
        shown: &[Shown],
        recorded: &[RecordedCall],
        pricing: &Pricing,
        is_own: bool,
    ) -> Self {
        let is_money = shown.iter().any(|call| call.prices.is_some());
        let reads_cache =
            recorded.iter().filter_map(|call| call.usage).any(|usage| usage.cache_read_tokens > 0);
        let run = Run { shown, pricing, recorded, is_money, reads_cache, is_own };
        let calls = recorded.iter().enumerate().map(|(index, call)| CallCharges {
            time: call.time,
            pause: run.pause_before(index),
            spent: run.spent(index),
            computed: run.computed(index),
        });
        Self { is_money, calls: calls.collect() }
    }
}

impl Run<'_> {
    fn spent(&self, index: usize) -> Option<Charge> {
        let (call, book) = (&self.recorded[index], self.pricing.book());
        let before = self.previous(index).and_then(|previous| self.recorded[previous].usage);
        let usage = call.usage?;
        let miss = before.and_then(|before| {
            let tokens = missed(before, usage);
            let is_miss = tokens > SMALLEST_MISS.max(before.input_tokens / 20);
            is_miss.then(|| Miss { tokens, cause: self.recorded_cause(index, before, usage) })
        });
        let requests = call.billed().map(|usage| {
            let hour_tokens = call.hour_cache_write_tokens.min(usage.cache_write_tokens);
            (usage, book.prices(&call.model, call.time, &usage, hour_tokens))
        });
        Some(self.charge(requests, miss))
    }

    fn recorded_cause(&self, index: usize, before: Usage, usage: Usage) -> Cause {
        let call = &self.recorded[index];
        if !self.reads_cache {
            Cause::NeverCached
        } else if self.previous(index).is_some_and(|last| self.recorded[last].model != call.model) {
            Cause::OtherModel
        } else if call.after_compaction {
            Cause::Compaction
        } else if self.has_expired(index) {
            Cause::Expired
        } else if self.is_own && self.shown[index].folded {
            Cause::Fold
        } else if before.input_tokens < self.pricing.cache_minimum as u64 {
            Cause::TooShort
        } else if usage.input_tokens < before.input_tokens {
            Cause::Shortened
        } else {
            Cause::Unknown
        }
    }

    fn computed(&self, index: usize) -> Charge {
        let (call, usage) = (&self.shown[index], self.shown[index].usage);
        let cause = if usage.cache_read_tokens == 0 && !self.is_own && self.has_expired(index) {
            Cause::Expired
        } else if call.folded {
            Cause::Fold
        } else if usage.cache_read_tokens == 0 {
            Cause::TooShort
        } else {
            Cause::Rewritten
        };
        let tokens = call.previous.map_or(0, |previous| missed(self.shown[previous].usage, usage));
        let miss = (tokens > 0).then_some(Miss { tokens, cause });
        self.charge([(usage, call.prices)], miss)
    }

    /// Adds up requests, each with its model's prices if it has any.
    fn charge(
        &self,
        requests: impl IntoIterator<Item = (Usage, Option<Prices>)>,
        miss: Option<Miss>,
    ) -> Charge {
        let stand_in = self.pricing.prices;
        let unit = if self.is_money { 1.0 } else { stand_in.input / 1e6 };
        let (mut tokens, mut amounts) = (Parts::<u64>::default(), Some(Parts::<f64>::default()));
        for (usage, prices) in requests {
            let read = usage.cache_read_tokens.min(usage.input_tokens);
            tokens.cached += read;
            tokens.fresh += usage.input_tokens - read;
            tokens.output += usage.output_tokens;
            let prices = if self.is_money { prices } else { Some(stand_in) };
            amounts = amounts.zip(prices).map(|(sum, prices)| {
                let cached = read as f64 * prices.cache_read / 1e6;
                let output = usage.output_tokens as f64 * prices.output / 1e6;
                let fresh = (prices.cost_of(&usage).amount() - cached - output).max(0.0);
                Parts {
                    cached: sum.cached + cached / unit,
                    fresh: sum.fresh + fresh / unit,
                    output: sum.output + output / unit,
                }
            });
        }
        Charge { tokens, amounts, miss }
    }

    fn previous(&self, index: usize) -> Option<usize> {
        self.shown[index].previous
    }

    fn pause_before(&self, index: usize) -> Option<u64> {
        let (now, last) = (self.recorded[index].time?, self.recorded[self.previous(index)?].time?);
        Some(now.get().saturating_sub(last.get()) / 1_000)
    }

    fn has_expired(&self, index: usize) -> bool {
        self.pause_before(index).is_some_and(|pause| pause > self.pricing.cache_seconds)
    }
}

/// The tokens that the cache would have served, had it held all of the prompt `before`.
fn missed(before: Usage, usage: Usage) -> u64 {
    before.input_tokens.min(usage.input_tokens).saturating_sub(usage.cache_read_tokens)
}

/// What a stored conversation knows of each call. One with no usage was imported, and its time is
/// that of the import.
fn stored_calls(replay: &Replay) -> Vec<RecordedCall> {
    let mut calls = Vec::new();
    for entry in replay.entries() {
        let PromptItem::Assistant(reply) = &entry.item else { continue };
        let mut call = RecordedCall::default();
        if let Some(reported) = reply.model_call().filter(|call| call.usage.total_tokens() > 0) {
            let turn = replay.conversation().user(entry.place.msg_id());
            let record =
                turn.and_then(|user| user.intermediate_trace().record(entry.place.record()));
            call.time = record.map(|record| record.create_ts());
            (call.model, call.usage) = (reported.model.to_string(), Some(reported.usage));
        }
        calls.push(call);
    }
    calls
}
