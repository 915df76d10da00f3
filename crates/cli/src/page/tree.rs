//! The turns and their chains, and the order that puts each sub-chain under the call that ran it.

use std::borrow::Cow;
use std::collections::HashMap;

use foldback::replay::Replay;
use foldback::schema::{ChainState, MsgId, Part, Span, SpanId};
use serde::Serialize;

use super::entries::{Entries, Entry};
use crate::show::span_tree;
use crate::terminal::one_line;

const LABEL_CHARACTERS: usize = 120;

/// A line of the tree: a turn, or one of its spans.
#[derive(Serialize)]
pub(super) struct Node<'a> {
    msg_id: MsgId,
    label: Cow<'a, str>,
    /// Its first entry.
    entry: usize,
    #[serde(flatten)]
    span: Option<SpanFacts>,
}

impl Node<'_> {
    /// The turn that the entry at `index` begins, if it is a user's message.
    pub(super) fn of_turn(entry: &Entry<'_>, index: usize) -> Option<Self> {
        let msg_id = entry.msg_id.filter(|_| entry.record.is_none())?;
        let typed = entry.parts.iter().rfind(|(label, _)| label.is_empty());
        let label = one_line(typed.map_or("", |(_, text)| text), LABEL_CHARACTERS).into();
        Some(Self { msg_id, label, entry: index, span: None })
    }
}

#[derive(Serialize)]
struct SpanFacts {
    span_id: SpanId,
    state: ChainState,
    depth: usize,
    records: usize,
    /// How many spans of its turn began before it.
    began: usize,
    /// Its records can be shown to the spans of its turn whose `began` is at least this.
    seen_from: usize,
    /// The separate sub-agent that it is part of, which nothing is shown into or out of.
    separate: Option<SpanId>,
}

pub(super) struct Tree<'a> {
    pub(super) nodes: Vec<Node<'a>>,
    /// The indices of the replay's entries in the page's list, in the order of `foldback show`.
    pub(super) order: Vec<usize>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(replay: &'a Replay, entries: &Entries<'_>) -> Self {
        let stored = replay.entries();
        let mut first_of_span = HashMap::new();
        for (index, entry) in stored.iter().enumerate() {
            first_of_span.entry((entry.place.msg_id(), entry.span_id)).or_insert(index);
        }
        // For each span, the entries that it and the sub-chains above it are listed just before.
        let mut anchors = HashMap::<_, Vec<usize>>::new();
        let mut nodes = Vec::new();
        for user in replay.conversation().users() {
            let (msg_id, trace) = (user.msg_id(), user.intermediate_trace());
            let start = stored.partition_point(|entry| entry.place.msg_id() < msg_id);
            // An agent's own context comes before what its user typed.
            let typed = user.content().parts().iter().rev().find_map(|part| match part {
                Part::Text(text) => Some(text.as_str()),
                _ => None,
            });
            let label = one_line(typed.unwrap_or_default(), LABEL_CHARACTERS).into();
            nodes.push(Node { msg_id, label, entry: entries.offset + start, span: None });
            for (depth, span) in span_tree(trace) {
                let (span_id, parent) = (span.span_id(), span.parent_span_id());
                let first = *first_of_span.get(&(msg_id, Some(span_id))).unwrap_or(&start);
                let mut path = anchors.get(&(msg_id, parent)).cloned().unwrap_or_default();
                let result = span.call_id().and_then(|call_id| entries.result_of(call_id));
                path.extend(parent.map(|_| result.unwrap_or(first)));
                anchors.insert((msg_id, Some(span_id)), path);
                let lineage = std::iter::once(span).chain(trace.ancestors(span_id));
                let separate = lineage.take_while(|span| span.is_separate()).last();
                let facts = SpanFacts {
                    span_id,
                    state: span.state(),
                    depth,
                    records: span.record_count(),
                    began: trace.spans().element_offset(span).unwrap_or_default(),
                    seen_from: trace.spans().iter().take_while(|other| !other.sees(span)).count(),
                    separate: separate.map(Span::span_id),
                };
                let (label, entry) = (span.chain_name().into(), entries.offset + first);
                nodes.push(Node { msg_id, label, entry, span: Some(facts) });
            }
        }

        let mut order: Vec<_> = (0..stored.len()).collect();
        // The last element puts an entry after the sub-chains that are anchored to it.
        order.sort_by_cached_key(|&index| {
            let path = anchors.get(&(stored[index].place.msg_id(), stored[index].span_id));
            [path.map_or(&[][..], Vec::as_slice), &[index, usize::MAX]].concat()
        });
        Self { nodes, order: order.into_iter().map(|index| entries.offset + index).collect() }
    }
}
