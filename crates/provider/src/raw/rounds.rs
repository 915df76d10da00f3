//! What a proxy needs in order to know a history again, and to put its own rounds back into it.

use std::collections::HashMap;
use std::ops::Range;

use foldback_llm::PromptItem;

use super::slots::{Source, content_of};
use super::{RawItem, RawRequest};
use crate::Protocol;
use crate::item::{Block, Bond, Kind, Output, Role};
use crate::json::{Object, Splice, array, range_in};
use crate::schema::{AssistantMessage, AssistantPart, Content, ToolCall, ToolResult};

/// What an item says, without what clients change as they send it again: cache marks, item ids, the
/// order of keys, and whether a text is a string or a block.
#[derive(Debug)]
pub enum Gist {
    /// A system or developer message, or a kind that we do not know.
    Fixed(String),
    /// A reply, or one item of a reply.
    Reply(AssistantMessage),
    /// Results, each with the id of its call, and what the user says.
    Input(Vec<(Option<String>, Content)>),
}

impl RawItem<'_> {
    /// The items that give `results` to the model.
    pub(crate) fn of_results(
        protocol: Protocol,
        results: Vec<ToolResult>,
    ) -> Vec<RawItem<'static>> {
        let results: Vec<_> = results.into_iter().map(PromptItem::from).collect();
        protocol.wire().messages(&results).into_iter().map(RawItem::new).collect()
    }

    /// The items of a step in which the model makes one `call` and gets its `result`.
    pub fn of_step(protocol: Protocol, call: ToolCall, result: &str) -> Vec<RawItem<'static>> {
        let result = ToolResult::new(&call, result);
        let step = [AssistantMessage::from(call).into(), PromptItem::from(result)];
        protocol.wire().messages(&step).into_iter().map(RawItem::new).collect()
    }

    /// Its type, and the id by which a client may name it in place of sending it.
    pub fn kind_and_id(&self) -> Option<(String, String)> {
        let item = Object::parse(self.json()).ok()?;
        Some((item.text("type").unwrap_or_default(), item.filled("id")?))
    }

    /// The id that it gives in place of an item that the provider holds, if that is all it is.
    pub fn refers_to(&self) -> Option<String> {
        let item = Object::parse(self.json()).ok()?;
        item.filled("id").filter(|_| item.keys().all(|key| matches!(key, "id" | "type")))
    }

    /// What it says.
    pub fn gist(&self, protocol: Protocol) -> Gist {
        let item = self.read(protocol);
        match item.role {
            Role::System => Gist::Fixed(content_of(&item.blocks).text().into_owned()),
            Role::Unknown => {
                let mut members = Object::parse(self.json()).unwrap_or_default().value();
                members.remove("id");
                let mut value = serde_json::Value::from(members);
                value.sort_all_objects();
                Gist::Fixed(value.to_string())
            }
            Role::Assistant => {
                Gist::Reply(item.blocks.iter().map(|block| block.to_part(protocol, None)).collect())
            }
            Role::User => {
                let input = |block: Block<'_>| match block.kind {
                    Kind::Result(result) => (
                        Some(result.call_id.unwrap_or_default()),
                        content_of(&Block::plain(result.content)),
                    ),
                    _ => (None, content_of(&[block])),
                };
                Gist::Input(item.blocks.into_iter().map(input).collect())
            }
        }
    }

    /// This item of a reply, with the arguments of `calls` in place of those that differ from them.
    /// `None` if none does.
    pub(crate) fn with_arguments(
        &self,
        protocol: Protocol,
        calls: &[ToolCall],
    ) -> Option<RawItem<'static>> {
        let (item, source) =
            (self.read(protocol), Source { protocol, index: 0, json: self.json() });
        let (mut splice, mut calls) = (Splice::default(), calls.iter());
        for (part, slot) in item.blocks.iter().filter_map(|block| source.of_reply(block)) {
            let AssistantPart::Call(own) = part else { continue };
            let is_same_call = |call: &ToolCall| (call.id(), call.name()) == (own.id(), own.name());
            let Some(skipped) = calls.clone().position(is_same_call) else { continue };
            let call = calls.nth(skipped)?;
            let says_the_same = match (Object::parse(own.arguments()), call.parse_arguments()) {
                (Ok(_), Ok(theirs)) => own.parse_arguments().is_ok_and(|ours| ours == theirs),
                _ => call.arguments() == own.arguments(),
            };
            if let Some(json) = slot.form.arguments(call).filter(|_| !says_the_same) {
                splice.replace(slot.value, json);
            }
        }
        (!splice.is_empty()).then(|| RawItem::new(splice.apply(self.json())))
    }
}

impl RawRequest<'_> {
    /// Whether the item at `index` is reasoning that needs what it led to, and has other reasoning
    /// next. A client's copy of a reply has that where a call of ours was taken out.
    pub fn leads_nowhere(&self, index: usize) -> bool {
        let is_reasoning = |item: &RawItem<'_>| match &item.read(self.protocol).blocks[..] {
            [Block { kind: Kind::Thought(thought), .. }] => thought.bond == Bond::ToWhatFollows,
            _ => false,
        };
        self.items.get(index..index + 2).is_some_and(|pair| pair.iter().all(is_reasoning))
    }

    /// What to send in place of the client's copy of a reply, which is the items in `echo`: the range
    /// of items to replace, and the items for it.
    ///
    /// `rounds` are each round's reply and our results for it. They end on results only if the last
    /// reply mixed our calls with the client's, and those results then join the client's own.
    pub fn with_rounds(
        &self,
        mut echo: Range<usize>,
        rounds: &[RawItem<'static>],
    ) -> (Range<usize>, Vec<RawItem<'static>>) {
        let protocol = self.protocol;
        // The client's arguments stand, since it may have changed them before it ran the call.
        let calls = calls_in(protocol, &self.items[echo.clone()]);
        let restore = |item: &RawItem<'static>| {
            item.with_arguments(protocol, &calls).unwrap_or_else(|| item.clone())
        };
        let mut items: Vec<_> = rounds.iter().map(restore).collect();

        let holds_results = |item: &&RawItem<'_>| item.read(protocol).results().next().is_some();
        let ours =
            items.split_off(items.len() - items.iter().rev().take_while(holds_results).count());
        if !ours.is_empty() {
            let later = &self.items[echo.end..];
            let theirs = &later[..later.iter().take_while(holds_results).count()];
            items.extend(merge_results(protocol, &calls_in(protocol, &items), &ours, theirs));
            echo.end += theirs.len();
        }
        (echo, items)
    }
}

fn calls_in(protocol: Protocol, items: &[RawItem<'_>]) -> Vec<ToolCall> {
    let of_item = |item: &RawItem<'_>| -> Vec<_> {
        item.read(protocol).calls().map(|call| call.to_call()).collect()
    };
    items.iter().flat_map(of_item).collect()
}

/// The results for one reply whose `calls` were partly ours and partly the client's, in the order of
/// the calls, since some servers match them by position.
fn merge_results(
    protocol: Protocol,
    calls: &[ToolCall],
    ours: &[RawItem<'_>],
    theirs: &[RawItem<'_>],
) -> Vec<RawItem<'static>> {
    // Of two calls with one id, the earlier is of an earlier round.
    let places: HashMap<_, _> = calls.iter().map(|call| call.id().as_str()).zip(0..).collect();
    // What is not a result, such as the user's text, comes after them all.
    let place = |kind: &Kind<'_>| match kind {
        Kind::Result(Output { call_id: Some(id), .. }) if places.contains_key(&**id) => {
            places[&**id]
        }
        _ => usize::MAX,
    };

    let content = theirs.first().and_then(|first| Object::parse(first.json()).ok()?.get("content"));
    if protocol.wire().facts().results_share_an_item
        && let (Some(content), [first, rest @ ..]) = (content, theirs)
    {
        let mut blocks: Vec<_> =
            ours.iter().chain([first]).flat_map(|item| item.read(protocol).blocks).collect();
        blocks.sort_by_key(|block| place(&block.kind));
        let mut splice = Splice::default();
        splice.replace(
            range_in(first.json(), content.as_str()),
            array(blocks.iter().map(|block| block.json)),
        );
        let first = splice.apply(first.json());
        return [first]
            .into_iter()
            .chain(rest.iter().map(|item| item.json().to_owned()))
            .map(RawItem::new)
            .collect();
    }
    let mut items: Vec<_> =
        ours.iter().chain(theirs).map(|item| RawItem::new(item.json().to_owned())).collect();
    items.sort_by_cached_key(|item| {
        item.read(protocol).blocks.first().map(|block| place(&block.kind))
    });
    items
}
