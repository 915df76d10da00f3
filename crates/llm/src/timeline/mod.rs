//! What a chain may be shown, before any budget: which turns' traces are included, and which records
//! of each its *view* chooses. The [`budget`](crate::budget) module defines the other terms.

mod instruction;
mod pins;
mod seen_trace;
mod standing;
mod unit;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldback_schema::{
    AssistantMessage, Expansion, Message, MsgId, Place, Record, Span, UserMessage,
};

pub(crate) use instruction::Instruction;
pub(crate) use pins::RepeatedPins;
pub(crate) use seen_trace::SeenTrace;
use standing::Standing;
pub(crate) use unit::{Body, Unit};

use crate::context::PromptContext;
use crate::count::reasoning_origins;
use crate::llm::Llm;
use crate::locale::Wording;
use crate::policy::Policy;
use crate::prompt::PromptItem;

/// A conversation as one chain sees it. It is walked from its end, so that whoever has seen enough
/// can stop without touching the rest.
#[derive(Clone, Copy)]
pub(crate) struct Timeline<'a> {
    /// The conversation up to the current input's answers.
    messages: &'a [Message],
    /// The id of the oldest message to show.
    first: u64,
    input: Option<&'a UserMessage>,
    pub(crate) input_id: MsgId,
    pub(crate) running: Option<&'a Span>,
    pub(crate) wording: Wording,
    pub(crate) inject_trace: bool,
    llm: Option<&'a dyn Llm>,
    last_n: Option<usize>,
    /// Whether a trace with no view of its own gets the default one.
    classic: bool,
    has_budget: bool,
}

impl<'a> Timeline<'a> {
    pub(crate) fn new(context: &PromptContext<'a>, policy: &Policy) -> Self {
        let mut messages = context.conversation.messages();
        let own = context.input.filter(|input| {
            let stored = context.conversation.user(input.msg_id());
            stored.is_some_and(|stored| stored.create_ts() == input.create_ts())
        });
        let input_id = own.map_or(MsgId::new(messages.len() as u64 + 1), UserMessage::msg_id);
        let after = messages.get(input_id.get() as usize..).unwrap_or_default();
        if let Some(answers) = after.iter().position(|message| message.as_user().is_some()) {
            messages = &messages[..input_id.get() as usize + answers];
        }
        let running = context.running_span();
        let has_budget = policy.budget_in(context).is_some();
        let first = match running {
            Some(span) if span.is_separate() => input_id,
            _ if has_budget => MsgId::new(1),
            _ => context.since,
        };
        Self {
            messages,
            first: first.get(),
            input: context.input,
            input_id,
            running,
            wording: policy.wording(context),
            llm: context.llm,
            inject_trace: context.inject_trace,
            last_n: policy.last_n(),
            classic: policy.token_budget().is_none(),
            has_budget,
        }
    }

    /// The ids of its messages, oldest first.
    fn ids(&self) -> impl DoubleEndedIterator<Item = MsgId> + use<> {
        let last = (self.messages.len() as u64).max(self.input.map_or(0, |_| self.input_id.get()));
        (self.first..=last).map(MsgId::new)
    }

    /// The place just before everything that the chain may be shown.
    pub(crate) fn start(&self) -> Place {
        if self.is_separate() { Place::message(self.input_id) } else { Place::default() }
    }

    /// Whether the running chain is a separate sub-agent, which is shown none of the messages.
    fn is_separate(&self) -> bool {
        self.running.is_some_and(Span::is_separate)
    }

    pub(crate) fn user(&self, msg_id: MsgId) -> Option<&'a UserMessage> {
        if msg_id == self.input_id { self.input } else { self.stored(msg_id)?.as_user() }
    }

    /// What the model has asked to see more of during this turn.
    pub(crate) fn expansions(&self) -> &'a [Expansion] {
        self.input.filter(|_| self.inject_trace).map_or(&[], UserMessage::expansions)
    }

    pub(crate) fn trace(&self, msg_id: MsgId) -> Option<SeenTrace<'a>> {
        Some(SeenTrace::new(self, msg_id, self.user(msg_id)?))
    }

    /// The message at `place`, or the step that starts there, if the chain may see it.
    pub(crate) fn unit_at(&self, place: Place) -> Option<Unit<'a>> {
        match place.record().get() {
            0 => self.message(place.msg_id()),
            _ => self.trace(place.msg_id())?.step_at(place.record()),
        }
    }

    /// Everything that the chain may be shown, from the newest to the oldest.
    pub(crate) fn newest_first(self) -> impl Iterator<Item = Unit<'a>> {
        let mut standing = Standing::default();
        self.traces().flat_map(move |(msg_id, mut trace)| {
            let steps = standing.steps_in(&self, msg_id);
            if trace.is_none() && !steps.is_empty() {
                trace = self.trace(msg_id).map(SeenTrace::left_out);
            }
            let trace = trace.map(|seen| view::newest_first(&self, seen, steps));
            trace.into_iter().flatten().chain(self.message(msg_id))
        })
    }

    /// Whether a view, `last_n` or `inject_trace` hides the step at any of `places`.
    pub(crate) fn hides_any(self, places: impl Iterator<Item = Place>) -> bool {
        let shows_all_traces = self.inject_trace && self.last_n.is_none();
        let may_be_hidden = |place: &Place| {
            let Some(user) = self.user(place.msg_id()) else { return false };
            let trace = user.intermediate_trace();
            (!shows_all_traces || trace.view().is_some())
                && trace.promoted() != Some(place.record())
                && trace
                    .record(place.record())
                    .is_some_and(|head| !self.wrote(place.msg_id(), head))
                && !self.unit_at(*place).is_some_and(|step| step.holds_instructions())
        };
        let mut unseen: BTreeSet<_> = places.filter(may_be_hidden).collect();
        let mut traces = self.traces();
        while let Some(newest) = unseen.last().map(|place| place.msg_id()) {
            let Some((_, Some(seen))) = traces.find(|&(msg_id, _)| msg_id == newest) else {
                return true;
            };
            for step in view::published(&self, &seen).filter(|unit| unit.record_count() > 0) {
                unseen.remove(&step.place);
            }
            if unseen.last().is_some_and(|place| place.msg_id() == newest) {
                return true;
            }
        }
        false
    }

    /// The id of each message, newest first, with what `last_n` leaves of its trace.
    fn traces(self) -> impl Iterator<Item = (MsgId, Option<SeenTrace<'a>>)> {
        let mut traces_left = self.last_n.unwrap_or(usize::MAX);
        self.ids().rev().map(move |msg_id| {
            let asked_for = self.expansions().iter().any(|asked| asked.msg_id == msg_id);
            let wanted = msg_id == self.input_id || asked_for || traces_left > 0;
            // A budget reports when a trace leaves the prompt, so it looks at unwanted ones too.
            let seen = if wanted || self.has_budget { self.trace(msg_id) } else { None };
            if msg_id != self.input_id && seen.as_ref().is_some_and(|seen| seen.total() > 0) {
                traces_left = traces_left.saturating_sub(1);
            }
            (msg_id, seen.map(|seen| if wanted { seen } else { seen.left_out() }))
        })
    }

    /// Whether a view chooses what is shown of the trace of `user`.
    pub(crate) fn has_view(&self, user: &UserMessage) -> bool {
        self.classic || user.intermediate_trace().view().is_some()
    }

    /// Whether the running chain wrote `unit`.
    pub(crate) fn is_own(&self, unit: &Unit<'_>) -> bool {
        matches!(unit.body, Body::Step(step) if self.wrote(unit.place.msg_id(), step.head()))
    }

    fn wrote(&self, msg_id: MsgId, record: &Record) -> bool {
        msg_id == self.input_id && self.running.is_some_and(|own| own.span_id() == record.span_id())
    }

    /// Whether the model will be sent this reply's reasoning, which then takes room.
    pub(crate) fn sends_reasoning_of(&self, reply: &AssistantMessage) -> bool {
        self.llm
            .is_none_or(|llm| reasoning_origins(reply).any(|origin| llm.takes_reasoning(origin)))
    }

    pub(crate) fn stored(&self, msg_id: MsgId) -> Option<&'a Message> {
        self.messages.get(usize::try_from(msg_id.get()).ok()?.checked_sub(1)?)
    }

    fn message(&self, msg_id: MsgId) -> Option<Unit<'a>> {
        let place = Place::message(msg_id);
        let body = match self.user(msg_id) {
            _ if self.is_separate() => return None,
            Some(user) if user.is_withheld(place.record()) => withheld(place, self.wording),
            Some(user) => Body::User(user),
            None => {
                let asked = MsgId::new(msg_id.get().checked_sub(1)?);
                let promoted = self.user(asked).and_then(|it| it.intermediate_trace().promoted());
                let promoted = promoted.map(|number| Place::new(asked, number));
                Body::Answer(self.stored(msg_id)?.as_answer()?, promoted)
            }
        };
        Some(Unit::new(place, body))
    }
}

/// The marker that stands in for a message or a step that a provider refused.
fn withheld<'a>(place: Place, wording: Wording) -> Body<'a> {
    Body::Label(PromptItem::Marker(Arc::new(wording.withheld(place).into())))
}
