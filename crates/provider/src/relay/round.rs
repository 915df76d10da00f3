//! What one response means for the exchange that it is part of.

use std::collections::HashMap;

use crate::Protocol;
use crate::decode::{Ending, Failure, Reply};
use crate::item::usage::read_usage;
use crate::item::{Kind, ToolKind};
use crate::json::Object;
use crate::raw::{RawItem, RawRequest};
use crate::schema::{FinishReason, ToolCall, ToolResult, ToolSpec, Usage};

use super::Offered;

/// One complete reply of the provider.
#[derive(Debug)]
#[non_exhaustive]
pub struct Round {
    /// The reply, as items of a history.
    pub items: Vec<RawItem<'static>>,
    /// The calls that the client does not see, with the arguments as the model wrote them.
    pub our_calls: Vec<ToolCall>,
    /// What is to happen next.
    pub next: Next,
    /// What the provider counted.
    pub usage: Usage,
    pub(crate) carried_over: Vec<(&'static str, String)>,
    protocol: Protocol,
    pub(super) text: Text,
}

/// What the text of a reply is worth to the client, the least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Text {
    #[default]
    None,
    /// It stands beside a recall, so it most likely only leads up to the answer.
    Preamble,
    Answer,
}

/// What follows a [`Round`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// The client has its reply.
    Finish,
    /// The model waits for our results, and for nothing else.
    Answer,
    /// A call copied a clip as if it were the whole, so none of the reply's calls reaches the client.
    RefuseCalls,
    /// The client would have no answer: the model said nothing after a hidden round, or spent its
    /// output on a call of ours.
    AskAgain,
}

impl Round {
    /// The items that give the model these `results` for [our calls](Self::our_calls).
    pub fn answer(&self, results: Vec<ToolResult>) -> Vec<RawItem<'static>> {
        let protocol = self.protocol;
        let mut calls = HashMap::new();
        for item in self.items.iter().filter_map(|item| Object::parse(item.json()).ok()) {
            if let Some(id) = item.get("call_id").filter(|id| id.is_string()) {
                calls.entry(id.escaped()).or_insert(item);
            }
        }
        let special = |result: &ToolResult| {
            let call = calls.get(result.call_id().as_str())?;
            protocol.wire().special_result(call, result).map(RawItem::new)
        };
        let (mut plain, mut items) = (Vec::new(), Vec::new());
        for result in results {
            match special(&result) {
                Some(item) => items.push(item),
                None => plain.push(result),
            }
        }
        items.extend(RawItem::of_results(protocol, plain));
        items
    }

    /// Reads the response to `request`. If a call copies a clip, `tools` is changed to hide them all.
    pub(super) fn read(
        body: &Object<'_>,
        request: &RawRequest<'_>,
        tools: &mut Offered,
    ) -> Result<Self, Failure> {
        let (protocol, wire) = (request.protocol(), request.protocol().wire());
        let reply = Reply::read(protocol, body)?;
        let kinds = || reply.items.iter().flat_map(|item| &item.blocks).map(|block| &block.kind);
        tools.hides_all_calls = kinds().any(|kind| tools.copies_a_clip(kind));
        let waits_for_client =
            kinds().any(|kind| matches!(kind, Kind::Call(_)) && !tools.is_our_call(kind));
        let has_text =
            kinds().any(|kind| matches!(kind, Kind::Text(text) if !text.text.trim().is_empty()));

        let mut items: Vec<_> =
            wire.echo(body, request.members()).into_iter().map(RawItem::new).collect();
        let our_calls: Vec<_> =
            items.iter_mut().flat_map(|item| take_our_calls(protocol, item, tools)).collect();
        let next = if waits_for_client {
            Next::Finish
        } else if tools.hides_all_calls {
            Next::RefuseCalls
        } else if !our_calls.is_empty()
            && matches!(reply.ending, Ending::Reason(FinishReason::Length))
        {
            Next::AskAgain
        } else if !reply.ending.is_finished() {
            Next::Finish
        } else if !our_calls.is_empty() {
            Next::Answer
        } else if has_text {
            Next::Finish
        } else {
            Next::AskAgain
        };
        // A hosted call whose result opens the next round must reach the client, or its history is invalid.
        let has_hosted =
            !wire.facts().reply_spans_items && kinds().any(|kind| matches!(kind, Kind::Hosted));
        tools.hides_text = tools.wants_typed_answer && next != Next::Finish && has_hosted;
        let (usage, carried_over) =
            (read_usage(&reply.usage), wire.carried_over(body, request.members()));
        let text = match our_calls.iter().all(|call| call.name() == ToolSpec::KEEP_NOTES) {
            _ if !has_text => Text::None,
            true => Text::Answer,
            false => Text::Preamble,
        };
        Ok(Self { items, our_calls, next, usage, carried_over, protocol, text })
    }
}

/// Our calls in `item`. There they get `{}` for arguments that are not an object, since a provider
/// would refuse those in every later request. So do the calls that we refuse, whose clip the model
/// would otherwise copy again, unless the protocol lays their arguments down.
fn take_our_calls(
    protocol: Protocol,
    item: &mut RawItem<'static>,
    tools: &Offered,
) -> Vec<ToolCall> {
    let ours = item.read(protocol).blocks.into_iter().filter_map(|block| match &block.kind {
        Kind::Call(call) if tools.is_our_call(&block.kind) => Some((call.to_call(), call.tool)),
        _ => None,
    });
    let ours: Vec<_> = ours.collect();
    let is_refused = |call: &ToolCall| !tools.ours.iter().any(|name| name == call.name());
    let broken = ours.iter().filter(|(call, tool)| {
        *tool != ToolKind::Special && (is_refused(call) || Object::parse(call.arguments()).is_err())
    });
    let mended: Vec<_> = broken.map(|(call, _)| call.clone().with_arguments("{}")).collect();
    if let Some(mended) = item.with_arguments(protocol, &mended) {
        *item = mended;
    }
    ours.into_iter().map(|(call, _)| call).collect()
}
