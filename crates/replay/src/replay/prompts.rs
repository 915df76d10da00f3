//! One chain's prompts, in time linear in the conversation.
//!
//! Building a prompt costs as much as it shows. But most are the one before with the new records at its
//! end, so a prompt is built only where something else can happen. Under a budget, that is once the last
//! prompt's headroom is used up. Under the classic rules it is where a view changes, and since nothing
//! bounds such a prompt, only the part that can still change is built.
//! What a prompt shows is never decided here.

use std::sync::Arc;
use std::time::Duration;

use foldback_llm::{
    Built, Headroom, Policy, Prompt, PromptContext, PromptItem, construct_prompt_context,
};

use super::meter::{Call, Meter};
use crate::error::Cause;
use crate::schema::{
    Conversation, Message, MsgId, Place, SpanId, Timestamp, UserMessage, Visibility,
};

pub(super) struct Prompts<'a> {
    policy: &'a Policy,
    preamble: &'a Prompt,
    preamble_tokens: usize,
    meter: Meter,
    /// The items that have been recorded since the latest prompt.
    added: Vec<PromptItem>,
    /// Whether the next prompt is the latest one with `added` at its end.
    only_grows: bool,
    /// Under a budget, what more can be added while it only grows.
    headroom: Option<Headroom>,
    /// When the latest reply was recorded.
    replied: Option<Timestamp>,
    /// The oldest message whose place in a classic prompt can still change.
    since: MsgId,
    /// How many of the latest prompt's items come before that message.
    settled: usize,
}

impl<'a> Prompts<'a> {
    pub(super) fn new(policy: &'a Policy, preamble: &'a Prompt) -> Self {
        Self {
            policy,
            preamble,
            preamble_tokens: policy.count_preamble(preamble),
            meter: Meter::new(policy),
            added: Vec::new(),
            only_grows: false,
            headroom: None,
            replied: None,
            since: MsgId::new(1),
            settled: 0,
        }
    }

    pub(super) fn add(&mut self, item: PromptItem, time: Timestamp, is_withheld: bool) {
        if is_withheld {
            self.meter.withhold(&item);
        }
        if matches!(item, PromptItem::Note(_)) {
            self.invalidate();
        }
        if let Some(headroom) = self.headroom {
            let pause = self.replied.map_or(0, |replied| time.get().saturating_sub(replied.get()));
            let tokens = self.policy.count_item(&item);
            self.headroom = headroom.after(&item, tokens, Duration::from_millis(pause));
            if self.headroom.is_none() {
                self.invalidate();
            }
        }
        if matches!(item, PromptItem::Assistant(_)) {
            self.replied = Some(time);
        }
        self.added.push(item);
    }

    /// Has the next prompt built, since it may not extend the latest.
    pub(super) fn invalidate(&mut self) {
        self.only_grows = false;
    }

    /// A turn that has ended is shown through its view from then on, unless there is nothing to view.
    pub(super) fn end_turn(&mut self, ended: &UserMessage) {
        let trace = ended.intermediate_trace();
        if trace.log().len() != usize::from(trace.promoted().is_some()) {
            self.invalidate();
        }
    }

    /// The next prompt of the chain `running`, as the call at `index`. Stores any new fold.
    pub(super) fn next(
        &mut self,
        index: usize,
        conversation: &mut Conversation,
        running: Option<SpanId>,
    ) -> Result<Call, Cause> {
        let added = std::mem::take(&mut self.added);
        if self.only_grows {
            return Ok(self.meter.measure(index, self.preamble_tokens, self.meter.len(), &added));
        }
        let Built { prompt, fold, visibility, headroom, .. } = self.build(conversation, running)?;
        let call = self.meter.measure(index, self.preamble_tokens, self.settled, prompt.items());
        (self.only_grows, self.headroom) = (true, headroom);
        if self.policy.token_budget().is_none()
            && let Some(since) = oldest_unsettled(conversation, self.since, &visibility)
        {
            self.since = since;
            let rest = self.build(conversation, running)?.prompt;
            self.settled = self.meter.len() - rest.items().len();
        }
        match (fold, running) {
            (Some(fold), Some(span_id)) => conversation.set_fold_of(span_id, fold)?,
            (Some(fold), None) => conversation.set_fold(fold),
            (None, _) => {}
        }
        Ok(call)
    }

    fn build(&self, conversation: &Conversation, running: Option<SpanId>) -> Result<Built, Cause> {
        let mut context = PromptContext::new(conversation)
            .system(self.preamble.system().map(Arc::from))
            .tools(self.preamble.tools())
            .since(self.since);
        if let Some(span_id) = running {
            context = context.running(span_id);
        }
        Ok(construct_prompt_context(&context, self.policy)?)
    }
}

/// The first user message from `since` on whose trace the prompt shows, or else the current one.
/// A trace that has left a classic prompt does not come back, so what lies before is settled.
fn oldest_unsettled(
    conversation: &Conversation,
    since: MsgId,
    shown: &Visibility,
) -> Option<MsgId> {
    let shows_trace = |user: &&UserMessage| {
        let trace = user.intermediate_trace();
        let mut steps = trace.log().iter().filter(|it| Some(it.number()) != trace.promoted());
        // A view of the caller's own, or a withheld step, may show as a marker and no record.
        let is_shown =
            |number| user.is_withheld(number) || shown.is_shown(Place::new(user.msg_id(), number));
        trace.view().is_some() || steps.any(|record| is_shown(record.number()))
    };
    let later = conversation.messages().get(since.get() as usize - 1..)?;
    let oldest = later.iter().filter_map(Message::as_user).find(shows_trace);
    Some(oldest.or(conversation.current())?.msg_id())
}
