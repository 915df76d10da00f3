//! What the page's script is given.

use foldback::llm::PromptItem;
use foldback::replay::{Bill, Recording, Size};
use foldback::schema::{ModelCall, Usage};
use serde::Serialize;

use super::Page;
use super::charges::{CallCharges, Charges};
use super::entries::{Entries, Entry};
use super::tree::{Node, Tree};

#[derive(Default, Serialize)]
pub(super) struct Data<'a> {
    pub(super) title: &'a str,
    pub(super) method: &'a str,
    pub(super) policy: String,
    /// The most that a prompt may take, in the tokens of the chart.
    pub(super) budget: Option<usize>,
    pub(super) totals: Bill,
    pub(super) everything: Bill,
    /// What the agent sent, if it shortened its history. It is then the baseline.
    pub(super) agent: Option<Bill>,
    /// The total cost, as a multiple of the baseline's.
    pub(super) cost_ratio: Option<f64>,
    /// The sum of the usage that a log recorded.
    pub(super) recorded: Option<Usage>,
    /// Whether the calls' amounts are US dollars.
    pub(super) is_money: bool,
    pub(super) tree: Vec<Node<'a>>,
    /// How many of the first entries are the tool definitions and the system prompt.
    pub(super) preamble: usize,
    /// The conversation's own entries, in the order in which they are listed.
    pub(super) order: Vec<usize>,
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) calls: Vec<Call>,
}

/// A [`foldback::replay::Call`], with entries by their indices and the size that it is billed for.
#[derive(Default, Serialize)]
pub(super) struct Call {
    #[serde(flatten)]
    pub(super) size: Size,
    pub(super) everything: usize,
    pub(super) previous: Option<usize>,
    #[serde(flatten)]
    pub(super) prompt: Change,
    /// For a call that the proxy recorded, all that its client's history held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) history: Option<Change>,
    pub(super) fold: bool,
    pub(super) reply: Option<usize>,
    /// Why it has no reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) remark: Option<String>,
    pub(super) reported: Option<ModelCall>,
    #[serde(flatten)]
    pub(super) charges: CallCharges,
}

/// A list of entries, as a change to that of the previous call.
#[derive(Default, Serialize)]
pub(super) struct Change {
    /// How many of that list's first entries it keeps.
    pub(super) kept: usize,
    pub(super) added: Vec<usize>,
}

impl Change {
    pub(super) fn between(earlier: &[usize], later: &[usize]) -> Self {
        let kept = earlier.iter().zip(later).take_while(|(old, new)| old == new).count();
        Self { kept, added: later[kept..].to_vec() }
    }
}

impl<'a> Data<'a> {
    pub(super) fn of(page: &'a Page<'a>) -> Self {
        let Page { replay, costs, recording, .. } = *page;
        let mut entries = Entries::new(replay, recording);
        let tree = Tree::new(replay, &entries);
        let (totals, everything) = (costs.replayed(), costs.everything());
        let replies = replay.entries().iter().enumerate().filter(|(_, entry)| entry.is_reply());
        let Charges { is_money, calls: charges } = Charges::of(replay, costs, &totals, recording);
        let calls = replay.calls().iter().zip(replies).zip(charges).enumerate();
        let calls = calls.map(|(index, ((call, (reply, entry)), charges))| Call {
            size: totals.sizes[index],
            everything: everything.sizes[index].tokens,
            previous: call.previous,
            prompt: Change {
                kept: call.kept,
                added: call.added.iter().map(|item| entries.index_of(item, index, reply)).collect(),
            },
            history: None,
            fold: call.folded,
            reply: Some(entries.offset + reply),
            remark: None,
            reported: reported(&entry.item).cloned(),
            charges,
        });
        let calibration = costs.calibration().unwrap_or_default();
        Self {
            title: page.title,
            method: &page.method,
            policy: page.allowance.to_string(),
            budget: replay.limit().map(|limit| calibration.prompt(limit)),
            calls: calls.collect(),
            cost_ratio: Some(totals.ratio_to(&costs.baseline())),
            totals,
            everything,
            agent: costs.agent(),
            recorded: recording.and_then(Recording::usage),
            is_money,
            tree: tree.nodes,
            preamble: entries.offset,
            order: tree.order,
            entries: entries.list,
        }
    }
}

fn reported(reply: &PromptItem) -> Option<&ModelCall> {
    let PromptItem::Assistant(reply) = reply else { return None };
    reply.model_call().filter(|call| call.usage.total_tokens() > 0)
}
