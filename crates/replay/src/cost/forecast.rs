//! What folding would have saved on any number of conversations, and which budget to use.
//!
//! A [`Bill`] is computed from our own rules for the cache, and a log says what really happened. So a
//! forecast takes only the ratio between two bills, and applies it to what the log's calls cost.

use serde::Serialize;

use crate::{Bill, Comparison, Estimate, PricedCall};

/// The history budgets that advice chooses from. Below these, a model must read so much again that
/// live trials saved little or nothing.
pub(super) const CANDIDATES: [usize; 3] = [32_000, 64_000, 128_000];
/// A smaller difference in cost, as a share of the baseline, is not worth showing the model less.
const WORTHWHILE: f64 = 0.05;

/// One call, with its cost on each bill. A side call is on none, and folding leaves it as it is.
#[derive(Clone, Debug)]
pub(super) struct Compared {
    call: PricedCall,
    baseline: f64,
    replayed: Estimate,
    /// `None` for a budget that could not run.
    candidates: [Option<Estimate>; CANDIDATES.len()],
}

impl Compared {
    pub(super) fn all(
        calls: Vec<PricedCall>,
        baseline: &Bill,
        replayed: &Bill,
        candidates: &[Option<Bill>; CANDIDATES.len()],
    ) -> Vec<Self> {
        let compared = calls.into_iter().enumerate().map(|(index, call)| {
            let cost_on = |bill: &Bill| bill.costs.get(index).copied().unwrap_or_default();
            Self {
                call,
                baseline: cost_on(baseline).likely,
                replayed: cost_on(replayed),
                candidates: candidates.each_ref().map(|bill| bill.as_ref().map(cost_on)),
            }
        });
        compared.collect()
    }

    /// `on_bill` in US dollars, if the call has a price.
    fn in_dollars(&self, on_bill: Estimate, rate: f64) -> Option<Estimate> {
        let cost = self.call.cost?.total();
        Some(if self.call.is_side { Estimate::exactly(cost) } else { on_bill * rate })
    }
}

impl Comparison {
    /// Keeps only the calls for which `counts` is true, such as those that no other log has. It affects
    /// [`calls`](Self::calls), [`Forecast`] and [`Advice`], and not the rows.
    pub fn retain(&mut self, mut counts: impl FnMut(&PricedCall) -> bool) {
        self.calls.retain(|compared| counts(&compared.call));
    }

    /// Each call with what it cost, and what it would have cost under the policy that was replayed.
    pub fn calls(&self) -> impl Iterator<Item = PricedCall> {
        let rate = self.dollars_per_unit();
        self.calls.iter().map(move |compared| PricedCall {
            otherwise: compared.in_dollars(compared.replayed, rate),
            ..compared.call.clone()
        })
    }

    /// The rate at which the baseline's bill comes to what the calls really cost.
    fn dollars_per_unit(&self) -> f64 {
        let (mut dollars, mut units) = (0.0, 0.0);
        for Compared { call, baseline, .. } in &self.calls {
            if let Some(cost) = call.cost.filter(|_| !call.is_side) {
                dollars += cost.total();
                units += baseline;
            }
        }
        if units > 0.0 { dollars / units } else { 0.0 }
    }
}

/// What some conversations would have cost under one policy.
///
/// If any call has a price, it covers only those that have, each weighed by its cost in money.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// Their likely cost, as a multiple of the baseline's.
    pub total_cost_ratio: f64,
    /// The least and the most that this multiple is expected to be.
    pub ratio_range: [f64; 2],
    /// The US dollars that would have been saved, which are negative for a loss.
    pub saved_usd: Option<Estimate>,
}

impl Forecast {
    /// The forecast for the policy that each conversation was replayed under.
    pub fn over<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>) -> Self {
        let mut tally = Tally::default();
        for comparison in comparisons {
            tally.add(comparison, |compared| Some(compared.replayed));
        }
        tally.forecast()
    }
}

/// The sums behind a forecast, in money and in the units of the bills.
#[derive(Clone, Copy, Default)]
struct Tally {
    spent_usd: Option<f64>,
    folded_usd: Estimate,
    baseline: f64,
    folded: Estimate,
    could_not_run: bool,
}

impl Tally {
    fn add(&mut self, comparison: &Comparison, cost_of: impl Fn(&Compared) -> Option<Estimate>) {
        let rate = comparison.dollars_per_unit();
        for compared in &comparison.calls {
            let Some(folded) = cost_of(compared) else {
                self.could_not_run = true;
                return;
            };
            self.baseline += compared.baseline;
            self.folded = self.folded + folded;
            if let Some((cost, folded)) = compared.call.cost.zip(compared.in_dollars(folded, rate))
            {
                self.spent_usd = Some(self.spent_usd.unwrap_or_default() + cost.total());
                self.folded_usd = self.folded_usd + folded;
            }
        }
    }

    fn forecast(self) -> Forecast {
        let (whole, folded) = match self.spent_usd {
            Some(spent) => (spent, self.folded_usd),
            None => (self.baseline, self.folded),
        };
        let ratio = if whole > 0.0 { folded * whole.recip() } else { Estimate::exactly(1.0) };
        Forecast {
            total_cost_ratio: ratio.likely,
            ratio_range: [ratio.low, ratio.high],
            saved_usd: self.spent_usd.map(|spent| folded.taken_from(spent)),
        }
    }
}

/// Which budget to use.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The tokens to give `Policy::history_budget`.
    pub history_budget: usize,
    /// What that budget would have cost and saved.
    #[serde(flatten)]
    pub forecast: Forecast,
}

impl Advice {
    /// The one budget to use for all of these conversations, or `None` if none is likely to save 5%.
    ///
    /// It tries history budgets of 32,000, 64,000 and 128,000 tokens. A larger one shows the model
    /// more, so it picks the largest that costs within 0.05 of the cheapest.
    pub fn over<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>) -> Option<Self> {
        let mut tallies = [Tally::default(); CANDIDATES.len()];
        for comparison in comparisons {
            for (index, tally) in tallies.iter_mut().enumerate() {
                tally.add(comparison, |compared| compared.candidates[index]);
            }
        }
        let ratio = |advice: &Self| advice.forecast.total_cost_ratio;
        let paying: Vec<_> = CANDIDATES
            .into_iter()
            .zip(tallies)
            .filter(|(_, tally)| !tally.could_not_run)
            .map(|(history_budget, tally)| Self { history_budget, forecast: tally.forecast() })
            .filter(|advice| ratio(advice) <= 1.0 - WORTHWHILE)
            .collect();
        let cheapest = paying.iter().map(ratio).reduce(f64::min)?;
        paying.into_iter().rfind(|advice| ratio(advice) <= cheapest + WORTHWHILE)
    }
}
