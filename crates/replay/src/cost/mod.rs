//! What a run's prompts would cost, as Foldback sends them and as simpler policies would.

mod bill;
mod book;
mod calibration;
mod call;
mod comparison;
mod corrections;
mod forecast;
mod list;
mod live;
pub(crate) mod names;
mod pricing;
mod recorded;
mod simple;
mod spending;

use foldback_chain::Prices;
use foldback_llm::{Prompt, PromptItem};

use crate::schema::{Timestamp, Usage};
use crate::{Replay, Size};
pub use bill::Bill;
use bill::{Line, prompt_usage};
pub use book::{Multiples, PriceBook};
pub use calibration::Calibration;
pub use call::{Charges, Estimate, PricedCall};
pub use comparison::{Comparison, Row, Strategy};
pub use forecast::{Advice, Forecast};
pub use live::{FoldedCall, LiveCosts, LiveModel};
pub use pricing::Pricing;
use simple::History;
pub use spending::{Group, Grouping, Spending, Sums};

/// Turns the prompts of one conversation into [`Bill`]s.
///
/// If the conversation came from a log, the counts are calibrated by its usage and the cache expires
/// by its times. Every figure is computed, not billed.
#[derive(Debug)]
pub struct CostModel<'a> {
    replay: &'a Replay,
    pricing: Pricing,
    history: History<'a>,
    calibration: Option<Calibration>,
    calls: Vec<Circumstances<'a>>,
}

/// What is the same about a call under every policy.
#[derive(Debug)]
struct Circumstances<'a> {
    /// Empty if the log does not say.
    model: &'a str,
    time: Option<Timestamp>,
    /// Whether the cache had expired since the call before.
    has_expired: bool,
    output_tokens: u64,
}

impl<'a> CostModel<'a> {
    /// The model for the conversation of `replay`.
    pub fn new(replay: &'a Replay, pricing: Pricing) -> Self {
        let system = replay.conversation.system().cloned();
        let preamble = Prompt::new(system, replay.declared.clone(), Vec::new());
        let history = History::new(replay.policy.count_preamble(&preamble), replay.entries());
        let calibration = Calibration::fit(&history.everything(), &replay.logged);

        let (mut calls, mut last_use) = (Vec::new(), None::<Timestamp>);
        for entry in replay.entries() {
            let PromptItem::Assistant(reply) = &entry.item else { continue };
            let logged = replay.logged.get(calls.len());
            let time = logged.and_then(|logged| logged.time);
            let pause = time.zip(last_use).map(|(now, last)| now.get().saturating_sub(last.get()));
            last_use = time;
            // Some logs record the output as it stood at the start of the stream, which is far too low.
            let counted = calibration.unwrap_or_default().scaled(entry.tokens) as u64;
            let reported = logged.and_then(|logged| logged.usage).unwrap_or_default().output_tokens;
            calls.push(Circumstances {
                model: reply.model_call().map_or("", |call| &call.model),
                time,
                has_expired: pause.is_some_and(|millis| millis / 1000 > pricing.cache_seconds),
                output_tokens: counted.max(reported),
            });
        }
        Self { replay, pricing, history, calibration, calls }
    }

    /// The prices that it applies.
    pub fn pricing(&self) -> &Pricing {
        &self.pricing
    }

    /// The prices, in US dollars for a million tokens, of the call at `index` if it had this usage.
    /// It is `None` if its model has no price.
    pub fn prices_of(&self, index: usize, usage: &Usage) -> Option<Prices> {
        let Circumstances { model, time, .. } = *self.calls.get(index)?;
        let model = if model.is_empty() { self.pricing.model.as_deref()? } else { model };
        let hour_tokens =
            if self.pricing.writes_for_an_hour { usage.cache_write_tokens } else { 0 };
        self.pricing.book.prices(model, time, usage, hour_tokens)
    }

    /// How the provider's counts relate to ours, if the log recorded its usage.
    pub fn calibration(&self) -> Option<Calibration> {
        self.calibration
    }

    /// Whether the bills of Foldback's policies allow for a live model's notes and for what it reads again. They do
    /// for a recording, and not for a stored conversation, which holds what its live model did.
    pub fn is_forecast(&self) -> bool {
        !self.replay.logged.is_empty()
    }

    /// The bill of the policy that was replayed.
    pub fn replayed(&self) -> Bill {
        self.bill_of(self.replay)
    }

    /// The bill for sending the whole history with each call.
    pub fn everything(&self) -> Bill {
        self.bill(self.history.everything())
    }

    /// The bill for what the agent really sent, if it ever shortened its history. Its prompts are
    /// cached by the same rules as the others. The calls that wrote its summaries are left out.
    pub fn agent(&self) -> Option<Bill> {
        let logged = &self.replay.logged;
        let shortened = calibration::shortened(logged);
        if !shortened.contains(&true) {
            return None;
        }
        let calibration = self.calibration.unwrap_or_default();
        let whole =
            self.history.everything().into_iter().map(|size| calibration.prompt(size.tokens));
        let opening = self.prefix_tokens();
        let (mut last_whole, mut last_sent) = (0, 0);
        let sizes = whole.zip(logged).zip(shortened).map(|((whole, call), shortened)| {
            let kept = if shortened { opening } else { last_sent };
            let tokens =
                call.usage.map_or(kept + whole - last_whole, |usage| usage.input_tokens as usize);
            (last_whole, last_sent) = (whole, tokens);
            Size { tokens, cached: kept.min(tokens) }
        });
        Some(Bill::new(&self.lines(sizes), &self.pricing))
    }

    /// What the others are compared with: the [`agent`](Self::agent)'s bill, or else that of
    /// [`everything`](Self::everything).
    pub fn baseline(&self) -> Bill {
        self.agent().unwrap_or_else(|| self.everything())
    }

    fn bill_of(&self, replay: &Replay) -> Bill {
        let sizes = || replay.calls().iter().map(|call| self.calibrated(call.size));
        let mut lines = self.lines(sizes());
        if self.is_forecast() {
            let mut pricing = self.pricing.clone();
            pricing.notes_tokens =
                self.calibration.unwrap_or_default().scaled(pricing.notes_tokens);
            let warm = sizes().map(|Size { tokens, cached }| {
                prompt_usage(tokens, cached.max(self.prefix_tokens()).min(tokens), &self.pricing)
            });
            live::allow_for(&mut lines, replay.calls(), warm, &pricing);
        }
        let mut bill = Bill::new(&lines, &self.pricing);
        bill.folds = replay.calls().iter().filter(|call| call.folded).count();
        bill
    }

    fn bill(&self, counted: Vec<Size>) -> Bill {
        let sizes = counted.into_iter().map(|size| self.calibrated(size));
        Bill::new(&self.lines(sizes), &self.pricing)
    }

    /// A line for each prompt, without the cache reads that the provider would not give.
    fn lines(&self, sizes: impl Iterator<Item = Size>) -> Vec<Line> {
        let lines = sizes.zip(&self.calls).enumerate().map(|(index, (size, call))| {
            let cached = if index == 0 || call.has_expired { 0 } else { size.cached };
            let mut usage = prompt_usage(size.tokens, cached, &self.pricing);
            usage.output_tokens = call.output_tokens;
            Line::new(usage, self.prices_of(index, &usage), &self.pricing)
        });
        lines.collect()
    }

    fn calibrated(&self, Size { tokens, cached }: Size) -> Size {
        let calibration = self.calibration.unwrap_or_default();
        Size { tokens: calibration.prompt(tokens), cached: calibration.prompt(cached) }
    }

    /// The provider's count of the system prompt and the tools.
    fn prefix_tokens(&self) -> usize {
        self.calibration.unwrap_or_default().prompt(self.history.preamble)
    }
}
