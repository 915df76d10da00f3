//! The page of a conversation that the proxy recorded. Each prompt is read from the request that was
//! sent, and none is built again.

mod lines;
mod texts;

use std::collections::{HashMap, HashSet};

use foldback::provider::wire::RawRequest;
use foldback::proxy::{RecordedConversation, SentCall};
use foldback::replay::{Bill, Pricing, RecordedCall, Size};
use foldback::schema::{FinishReason, ModelCall, MsgId, RecordId, Usage};

use super::charges::{Charges, Shown};
use super::data::{Call, Change, Data};
use super::entries::Entry;
use super::tree::Node;
use lines::{Line, Lines};
use texts::Texts;

/// All the calls of a recording, as lines of the page.
pub(super) struct Sent {
    texts: Texts,
    lines: Lines,
    /// Without their charges, which depend on each other.
    calls: Vec<Call>,
    recorded: Vec<RecordedCall>,
    /// The latest call that gave the reply in each line.
    authors: HashMap<usize, usize>,
}

impl Sent {
    pub(super) fn read(recording: &RecordedConversation) -> Self {
        let (lines, calls, recorded, authors) = Default::default();
        let mut sent = Self { texts: Texts::new(), lines, calls, recorded, authors };
        for call in recording.calls() {
            if call.and_then(|call| sent.add(&call)).is_none() {
                let remark = Some("The store lost what this call sent.".to_owned());
                let history = Some(Change::default());
                sent.calls.push(Call { history, remark, ..Call::default() });
                sent.recorded.push(RecordedCall::default());
            }
        }
        sent
    }

    fn add(&mut self, call: &SentCall<'_>) -> Option<()> {
        let (index, protocol, texts) = (self.calls.len(), call.protocol, &mut self.texts);
        let (preamble, settings) =
            texts.of_frame(&RawRequest::parse(protocol, call.frame.as_bytes()).ok()?);
        let history = [preamble.clone(), texts.of_items(protocol, &call.history)].concat();
        let prompt = [preamble, texts.of_items(protocol, &call.prompt), vec![settings]].concat();
        let reply = texts.of_items(protocol, &call.reply).into_iter();
        let reply = reply.rev().find(|&id| texts.get(id).kind == "reply");

        let mut history = self.lines.of_history(texts, index, &history, reply);
        let reply = reply.and_then(|_| history.pop()).map(|line| self.lines.whole_of(line));
        let prompt = self.lines.of_prompt(texts, index, &prompt, &history);
        let previous = self.previous(&history);
        let earlier_prompt = self.lines_of(previous, |call| Some(&call.prompt));
        let earlier_history = self.lines_of(previous, |call| call.history.as_ref());
        let shown: HashSet<_> = prompt.iter().collect();
        let folded: HashSet<_> = history.iter().filter(|line| !shown.contains(line)).collect();

        let change = Change::between(&earlier_prompt, &prompt);
        let mut size = Size::default();
        (size.tokens, size.cached) = (self.tokens(&prompt), self.tokens(&prompt[..change.kept]));
        self.calls.push(Call {
            size,
            everything: self.tokens(&history),
            previous,
            prompt: change,
            history: Some(Change::between(&earlier_history, &history)),
            fold: earlier_prompt.iter().any(|line| folded.contains(line)),
            reply,
            reported: call.usage.map(|usage| ModelCall::new(call.model, usage, FinishReason::Stop)),
            remark: remark_on(call),
            ..Call::default()
        });
        let mut recorded = RecordedCall::default();
        (recorded.model, recorded.time) = (call.model.to_owned(), Some(call.time));
        (recorded.usage, recorded.hour_cache_write_tokens) =
            (call.usage, call.hour_cache_write_tokens);
        self.recorded.push(recorded);
        self.authors.extend(reply.map(|reply| (reply, index)));
        Some(())
    }

    /// The call that one with this history follows: the one that gave its last reply, or else the latest.
    fn previous(&self, history: &[usize]) -> Option<usize> {
        let author = |line: &usize| self.authors.get(&self.lines.whole_of(*line)).copied();
        history.iter().rev().find_map(author).or(self.calls.len().checked_sub(1))
    }

    /// One of the lists of a call, from the changes that lead to it.
    fn lines_of(&self, call: Option<usize>, list: impl Fn(&Call) -> Option<&Change>) -> Vec<usize> {
        let lineage = std::iter::successors(call, |&call| self.calls[call].previous);
        let changes: Vec<_> = lineage.filter_map(|call| list(&self.calls[call])).collect();
        let mut lines = Vec::new();
        for change in changes.into_iter().rev() {
            lines.truncate(change.kept);
            lines.extend(&change.added);
        }
        lines
    }

    fn tokens(&self, lines: &[usize]) -> usize {
        lines.iter().map(|&line| self.texts.all[self.lines.all[line].text].1).sum()
    }

    pub(super) fn data<'a>(&'a mut self, title: &'a str, method: &'a str) -> Data<'a> {
        let mut calls = std::mem::take(&mut self.calls);
        let pricing = Pricing::default();
        let shown = calls.iter().zip(&self.recorded).map(|(call, recorded)| {
            let output = self.tokens(call.reply.as_slice());
            let mut usage = Usage::new(call.size.tokens as u64, output as u64);
            usage.cache_read_tokens = call.size.cached as u64;
            let prices = pricing.book().prices(&recorded.model, recorded.time, &usage, 0);
            Shown { previous: call.previous, folded: call.fold, usage, prices }
        });
        let charges = Charges::new(&shown.collect::<Vec<_>>(), &self.recorded, &pricing, true);
        for (call, charges) in calls.iter_mut().zip(charges.calls) {
            call.charges = charges;
        }
        let entries: Vec<_> = self.lines.all.iter().map(|line| self.entry(line)).collect();
        let order = (0..entries.len()).filter(|&index| entries[index].first_call.is_none());
        let order: Vec<_> = order.collect();
        let usages = self.recorded.iter().filter_map(|call| call.usage);
        Data {
            title,
            method,
            policy: "as sent by the proxy".to_owned(),
            totals: sums(calls.iter().map(|call| call.size.tokens)),
            everything: sums(calls.iter().map(|call| call.everything)),
            recorded: usages.reduce(|sum, usage| sum + usage),
            is_money: charges.is_money,
            tree: order.iter().filter_map(|&index| Node::of_turn(&entries[index], index)).collect(),
            order,
            entries,
            calls,
            ..Data::default()
        }
    }

    fn entry(&self, line: &Line) -> Entry<'_> {
        let (text, tokens) = &self.texts.all[line.text];
        let record = line.place.map(|place| place.record).filter(|&record| record > 0);
        Entry {
            kind: line.kind.unwrap_or(text.kind),
            parts: text.parts.iter().map(|(label, text)| (label.as_str(), text.into())).collect(),
            tokens: *tokens,
            msg_id: line.place.map(|place| MsgId::new(place.msg_id)),
            record: record.map(RecordId::new),
            name: text.name.as_deref(),
            is_error: text.is_error,
            is_rewritten: line.is_rewritten,
            original: line.original,
            first_call: line.first_call,
            ..Entry::default()
        }
    }
}

fn sums(sizes: impl Iterator<Item = usize> + Clone) -> Bill {
    let mut bill = Bill::default();
    (bill.peak_tokens, bill.total_tokens) = (sizes.clone().max().unwrap_or(0), sizes.sum());
    bill
}

/// Why a call has no reply, if it has none.
fn remark_on(call: &SentCall<'_>) -> Option<String> {
    match call.status {
        _ if !call.reply.is_empty() => None,
        Some(status @ 300..) => Some(format!("The provider refused it with status {status}.")),
        Some(_) => Some("Its response held no whole reply.".to_owned()),
        None => Some("No response was recorded.".to_owned()),
    }
}
