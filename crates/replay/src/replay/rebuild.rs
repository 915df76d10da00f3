//! Writes a stored conversation again, record by record, and takes the prompt before each reply.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use foldback_llm::{Policy, Prompt, PromptItem};

use super::meter::Call;
use super::prompts::Prompts;
use crate::ReplayError;
use crate::error::Cause;
use crate::schema::{
    Content, Conversation, IntermediateTrace, Message, Place, RecordId, Span, SpanId, UserMessage,
};

/// Fills `copy` with the messages of `stored`, and returns it with a call for each of its replies.
pub(super) fn calls_of(
    stored: &Conversation,
    copy: Conversation,
    preamble: &Prompt,
    policy: &Policy,
) -> Result<(Conversation, Vec<Call>), ReplayError> {
    let mut rebuild = Rebuild {
        policy,
        preamble,
        copy,
        top_level: Prompts::new(policy, preamble),
        sub_chains: HashMap::new(),
        calls: Vec::new(),
    };
    for message in stored.messages() {
        let copied = rebuild.message(message);
        copied.map_err(|error| ReplayError::after(rebuild.calls.len(), error))?;
    }
    Ok((rebuild.copy, rebuild.calls))
}

struct Rebuild<'a> {
    policy: &'a Policy,
    preamble: &'a Prompt,
    copy: Conversation,
    /// The prompts of all top-level chains follow on from each other.
    top_level: Prompts<'a>,
    sub_chains: HashMap<SpanId, Prompts<'a>>,
    calls: Vec<Call>,
}

impl Rebuild<'_> {
    fn message(&mut self, message: &Message) -> Result<(), Cause> {
        let promoted = self.copy.close_turn();
        if let Some(ended) = self.copy.current() {
            self.top_level.end_turn(ended);
        }
        self.sub_chains.clear();
        match message {
            Message::User(user) => self.turn(user)?,
            // A greeting, or the answer of a chain that captured nothing, has no record to promote.
            Message::Assistant(answer) if promoted.is_none() => {
                self.calls.push(self.top_level.next(self.calls.len(), &mut self.copy, None)?);
                self.top_level.add(
                    PromptItem::Assistant(Arc::clone(answer.message())),
                    answer.create_ts(),
                    false,
                );
                self.copy.push(message.clone());
            }
            _ => {}
        }
        Ok(())
    }

    fn turn(&mut self, stored: &UserMessage) -> Result<(), Cause> {
        let trace = stored.intermediate_trace();
        let mut user = UserMessage::new(Content::clone(stored.content()));
        if let Some(view) = trace.view() {
            user.set_view(view.clone());
        }
        if !user.content().is_empty() {
            let is_withheld = stored.is_withheld(RecordId::default());
            self.top_level.add(
                PromptItem::User(Arc::clone(user.content())),
                stored.create_ts(),
                is_withheld,
            );
        }
        let user = if stored.is_pinned() { user.pinned() } else { user };
        let msg_id = self.copy.push_user(user.with_create_ts(stored.create_ts()));

        let (last_records, mut opened) = (last_records(trace), HashSet::new());
        let mut is_withheld = false;
        for record in trace.log() {
            if record.starts_step() {
                is_withheld = stored.is_withheld(record.number());
            }
            let span_id = record.span_id();
            let lineage: Vec<_> = lineage_of(trace, span_id).collect();
            for span in lineage.iter().rev() {
                if opened.insert(span.span_id()) {
                    self.open(trace, span, opened.len() == 1)?;
                }
            }
            let prompts = self.sub_chains.get_mut(&span_id).unwrap_or(&mut self.top_level);
            if record.as_assistant().is_some() {
                self.calls.push(prompts.next(self.calls.len(), &mut self.copy, Some(span_id))?);
            }
            let copied = self.copy.append(span_id, record.body().clone(), record.create_ts())?;
            if let Some(item) = PromptItem::of_record(copied.body()) {
                prompts.add(item, record.create_ts(), is_withheld);
            }
            if stored.is_withheld(record.number()) {
                prompts.invalidate();
                self.copy.set_withheld(Place::new(msg_id, copied.number()), true);
            }
            for span in lineage {
                if last_records.get(&span.span_id()) == Some(&record.number()) {
                    self.copy.set_state(span.span_id(), span.state(), record.create_ts())?;
                }
            }
        }
        // Any reply in this turn was given before the provider refused its message.
        let message = Place::message(msg_id);
        if stored.is_withheld(message.record()) {
            self.top_level.invalidate();
            self.copy.set_withheld(message, true);
        }
        Ok(())
    }

    fn open(
        &mut self,
        trace: &IntermediateTrace,
        stored: &Span,
        is_first_of_turn: bool,
    ) -> Result<(), Cause> {
        let mut span = Span::new(stored.chain_name()).with_id(stored.span_id());
        if let Some(parent) = stored.parent_span_id() {
            span = span.with_parent(parent, stored.call_id().cloned());
            if stored.is_separate() && !trace.span(parent).is_some_and(Span::is_separate) {
                span = span.separate();
            }
            self.sub_chains.insert(stored.span_id(), Prompts::new(self.policy, self.preamble));
        }
        if !is_first_of_turn {
            // Chains share a fold state, which this one may change.
            self.top_level.invalidate();
            self.sub_chains.values_mut().for_each(Prompts::invalidate);
        }
        self.copy.open_span(span)?;
        Ok(())
    }
}

/// The last record of each span and its sub-chains, after which the span can end.
fn last_records(trace: &IntermediateTrace) -> HashMap<SpanId, RecordId> {
    let owners = trace.log().iter().flat_map(|record| {
        lineage_of(trace, record.span_id()).map(|span| (span.span_id(), record.number()))
    });
    owners.collect()
}

/// A span, and then those above it.
fn lineage_of(trace: &IntermediateTrace, span_id: SpanId) -> impl Iterator<Item = &Span> {
    trace.span(span_id).into_iter().chain(trace.ancestors(span_id))
}
