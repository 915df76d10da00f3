//! What the calls in a log cost, by the usage that it recorded.

use super::bill::Line;
use crate::schema::Usage;
use crate::{Bill, Charges, CostModel, PricedCall, RecordedCall};

impl CostModel<'_> {
    /// The bill for the usage that the log recorded on its main thread, if it recorded any.
    pub fn recorded(&self) -> Option<Bill> {
        let line_of = |call: &RecordedCall| {
            let mut requests = self.requests_of(call);
            let mut line = requests.next()?;
            for further in requests {
                line.input += further.input;
                line.output += further.output;
            }
            Some(line)
        };
        let lines: Vec<_> = self.replay.logged.iter().filter_map(line_of).collect();
        (!lines.is_empty()).then(|| Bill::new(&lines, &self.pricing))
    }

    /// One call for each reply, and then the log's side calls, each with the cost of its recorded
    /// usage. If the log recorded none at all, the calls have that of sending everything.
    pub fn priced_calls(&self) -> Vec<PricedCall> {
        let computed = self.calibration.is_none().then(|| self.everything().usages);
        let (prefix, mut last_prompt) = (self.prefix_tokens() as u64, 0);
        let mut priced = Vec::new();
        for (index, (call, logged)) in self.calls.iter().zip(&self.replay.logged).enumerate() {
            let mut logged = logged.clone();
            if let Some(computed) = &computed {
                logged.usage = computed.get(index).copied();
            }
            let expired = if call.has_expired { last_prompt } else { 0 };
            priced.push(self.priced(&logged, prefix, expired));
            last_prompt = logged.usage.map_or(last_prompt, |usage| usage.input_tokens);
        }
        // The log does not say what a side call's prompt held, so all of it counts as history.
        let side = self.replay.side_calls.iter().map(|call| self.priced(call, 0, 0));
        priced.extend(side.map(|call| PricedCall { is_side: true, ..call }));
        priced
    }

    fn priced(&self, call: &RecordedCall, prefix: u64, mut expired: u64) -> PricedCall {
        let (mut usage, mut cost) = (Usage::default(), None::<Charges>);
        for request in self.requests_of(call) {
            usage += request.usage;
            // Only a reply's first request follows the pause.
            let expired = std::mem::take(&mut expired);
            if request.is_money {
                let charges = Charges::new(&request.prices, &request.usage, prefix, expired);
                cost = Some(cost.unwrap_or_default() + charges);
            }
        }
        let RecordedCall { id, time, ref model, .. } = *call;
        PricedCall { id, time, model: model.clone(), usage, cost, ..PricedCall::default() }
    }

    /// A line for each request that one reply took.
    fn requests_of(&self, call: &RecordedCall) -> impl Iterator<Item = Line> {
        let written: u64 = call.billed().map(|usage| usage.cache_write_tokens).sum();
        let hour_share = call.hour_cache_write_tokens as f64 / written.max(1) as f64;
        call.billed().map(move |usage| {
            let hour_tokens = (usage.cache_write_tokens as f64 * hour_share).round() as u64;
            let prices = self.pricing.book.prices(&call.model, call.time, &usage, hour_tokens);
            Line::new(usage, prices, &self.pricing)
        })
    }
}
