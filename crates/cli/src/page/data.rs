//! What the page's script is given.

use foldback::llm::PromptItem;
use foldback::replay::{Bill, Recording, Size};
use foldback::schema::{ModelCall, Usage};
use serde::Serialize;

use super::Page;
use super::charges::{CallCharges, Charges};
use super::entries::{Entries, Entry};
use super::tree::{Node, Tree};

#[derive(Serialize)]
pub(super) struct Data<'a> {
    title: &'a str,
    method: &'a str,
    policy: String,
    /// The most that a prompt may take, in the tokens of the chart.
    budget: Option<usize>,
    totals: Bill,
    everything: Bill,
    /// What the agent sent, if it shortened its history. It is then the baseline.
    agent: Option<Bill>,
    /// The total cost, as a multiple of the baseline's.
    cost_ratio: f64,
    /// The sum of the usage that a log recorded.
    recorded: Option<Usage>,
    /// Whether the calls' amounts are US dollars.
    is_money: bool,
    tree: Vec<Node<'a>>,
    /// How many of the first entries are the tool definitions and the system prompt.
    preamble: usize,
    /// How many of the first entries are those and the conversation's own.
    stored: usize,
    /// The conversation's own entries, in the order in which they are listed.
    order: Vec<usize>,
    entries: Vec<Entry<'a>>,
    calls: Vec<Call<'a>>,
}

/// A [`foldback::replay::Call`], with entries by their indices and the size that it is billed for.
#[derive(Serialize)]
struct Call<'a> {
    #[serde(flatten)]
    size: Size,
    everything: usize,
    previous: Option<usize>,
    kept: usize,
    added: Vec<usize>,
    fold: bool,
    reply: usize,
    reported: Option<&'a ModelCall>,
    #[serde(flatten)]
    charges: CallCharges,
}

impl<'a> Data<'a> {
    pub(super) fn of(page: &'a Page<'a>) -> Self {
        let Page { replay, costs, recording, .. } = *page;
        let mut entries = Entries::new(replay, recording);
        let (stored, tree) = (entries.list.len(), Tree::new(replay, &entries));
        let (totals, everything) = (costs.replayed(), costs.everything());
        let replies = replay.entries().iter().enumerate().filter(|(_, entry)| entry.is_reply());
        let Charges { is_money, calls: charges } = Charges::of(replay, costs, &totals, recording);
        let calls = replay.calls().iter().zip(replies).zip(charges).enumerate();
        let calls = calls.map(|(index, ((call, (reply, entry)), charges))| Call {
            size: totals.sizes[index],
            everything: everything.sizes[index].tokens,
            previous: call.previous,
            kept: call.kept,
            added: call.added.iter().map(|item| entries.index_of(item, index, reply)).collect(),
            fold: call.folded,
            reply: entries.offset + reply,
            reported: reported(&entry.item),
            charges,
        });
        let calibration = costs.calibration().unwrap_or_default();
        Self {
            title: page.title,
            method: &page.method,
            policy: page.allowance.to_string(),
            budget: replay.limit().map(|limit| calibration.prompt(limit)),
            calls: calls.collect(),
            cost_ratio: totals.ratio_to(&costs.baseline()),
            totals,
            everything,
            agent: costs.agent(),
            recorded: recording.and_then(Recording::usage),
            is_money,
            tree: tree.nodes,
            preamble: entries.offset,
            stored,
            order: tree.order,
            entries: entries.list,
        }
    }
}

fn reported(reply: &PromptItem) -> Option<&ModelCall> {
    let PromptItem::Assistant(reply) = reply else { return None };
    reply.model_call().filter(|call| call.usage.total_tokens() > 0)
}
