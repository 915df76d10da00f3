//! Writing to the open turn, which is the conversation's last message if that is the user's.

use std::collections::HashSet;
use std::sync::Arc;

use crate::{
    Answer, AssistantMessage, ChainState, Conversation, EntryKey, FoldState, IntermediateTrace,
    Message, MsgId, Note, Record, RecordBody, Run, RunStatus, Span, SpanId, Timestamp, ToolResult,
    TraceError,
};

/// For a caller with an agent loop of its own: these write to the running top-level span, and open
/// one if there is none.
impl Conversation {
    /// Records a reply of the model. The returned record's [`calls`](Record::calls) have
    /// unique ids: a blank or repeated one has been replaced.
    ///
    /// # Errors
    ///
    /// If no turn is open, or a call of the reply before has no result.
    pub fn push_reply(&mut self, reply: AssistantMessage) -> Result<Record, TraceError> {
        self.push_record(reply.into())
    }

    /// Records the result of a call of the latest reply. Results may come in any order.
    ///
    /// # Errors
    ///
    /// If that reply has no such call, or the call has a result already.
    pub fn push_result(&mut self, result: ToolResult) -> Result<Record, TraceError> {
        let record = self.push_record(result.into())?;
        self.record_queued(record.span_id(), record.create_ts())?;
        Ok(record)
    }

    /// Records a note between two steps.
    ///
    /// # Errors
    ///
    /// If no turn is open, or a call of the latest reply has no result.
    pub fn push_note(&mut self, note: Note) -> Result<Record, TraceError> {
        self.push_record(note.into())
    }

    fn push_record(&mut self, body: RecordBody) -> Result<Record, TraceError> {
        let (msg_id, trace) = self.open_turn()?;
        let span_id = match trace.running() {
            Some(span) => span.span_id(),
            None => self.open_span(Span::new("agent"))?,
        };
        let asked = self.user(msg_id).map(|message| message.create_ts()).unwrap_or_default();
        self.append(span_id, body, Timestamp::now().max(asked))
    }

    /// Ends the spans that are still open, and promotes the last top-level chain's answer, if it
    /// gave one, to the conversation's next message. Returns that message's id. A run that was
    /// under way has then succeeded, or else is aborted.
    pub fn close_turn(&mut self) -> Option<MsgId> {
        let (msg_id, _) = self.open_turn().ok()?;
        while let Some(span_id) = self.open_turn().ok()?.1.running().map(Span::span_id) {
            let answered = answer_of(self.open_turn().ok()?.1, span_id).is_some();
            let state = if answered { ChainState::Succeeded } else { ChainState::Aborted };
            self.set_state(span_id, state, Timestamp::now()).ok()?;
        }
        let trace = self.open_turn().ok()?.1;
        let last = trace.spans().iter().rfind(|span| span.parent_span_id().is_none());
        let last = last.filter(|span| span.state() == ChainState::Succeeded);
        let answer = last.and_then(|span| answer_of(trace, span.span_id())).cloned();
        self.discard_uncaptured(None);

        let input = self.user(msg_id)?;
        let promoted = answer
            .as_ref()
            .map(Record::number)
            .filter(|&n| input.intermediate_trace.record(n).is_some());
        let unsettled =
            |run: &&Run| matches!(run.status(), RunStatus::Running | RunStatus::Suspended);
        let run = input.run().filter(unsettled).cloned();
        if promoted.is_some() || run.is_some() || !input.expansions.is_empty() {
            let mut input = self.user_mut(msg_id)?;
            if let Some(mut run) = run {
                run.set_status(
                    if answer.is_some() { RunStatus::Succeeded } else { RunStatus::Aborted },
                    None,
                );
                input.set_run(run);
            }
            input.0.expansions.clear();
            input.0.intermediate_trace.promoted = promoted;
        }
        let answer = answer?;
        let message = Arc::clone(answer.as_assistant()?);
        let answer_id = self.adopt(
            Answer { msg_id: MsgId::default(), create_ts: answer.create_ts(), message }.into(),
        );
        self.mark(EntryKey::message(answer_id));
        Some(answer_id)
    }
}

/// For a runtime with several chains on one message: these name the span.
///
/// Each fails if no turn is open, or if the span is unknown or has ended.
impl Conversation {
    /// Begins a span in the open turn's trace. It gets an id of our own unless it has a free one.
    pub fn open_span(&mut self, span: Span) -> Result<SpanId, TraceError> {
        let (msg_id, trace) = self.open_turn_mut()?;
        let (index, span_id) = (trace.spans().len(), trace.open_span(msg_id, span)?);
        self.mark(EntryKey::span(msg_id, index));
        Ok(span_id)
    }

    /// A span that has not ended, to note its calls' progress and its usage.
    pub fn span_mut(&mut self, span_id: SpanId) -> Result<&mut Span, TraceError> {
        let (msg_id, trace) = self.open_turn()?;
        let index = trace.live_span(span_id)?;
        self.mark(EntryKey::span(msg_id, index));
        Ok(&mut self.open_turn_mut()?.1.spans_mut()[index])
    }

    /// Adds a record to a span, replacing any call id that is blank or in use.
    ///
    /// A result must answer an open call, and anything else must wait until there is none.
    pub fn append(
        &mut self,
        span_id: SpanId,
        body: impl Into<RecordBody>,
        now: Timestamp,
    ) -> Result<Record, TraceError> {
        let mut body = body.into();
        let (msg_id, trace) = self.open_turn()?;
        let index = trace.live_span(span_id)?;
        match &mut body {
            RecordBody::Assistant(message) => {
                let number = trace.next_step(span_id)?;
                self.call_ids.admit(message, msg_id, number);
            }
            RecordBody::Result(_) => self.mark(EntryKey::span(msg_id, index)),
            RecordBody::Note(_) => {}
        }
        let record = self.open_turn_mut()?.1.append(span_id, body, now)?;
        self.mark(EntryKey::record(msg_id, record.number()));
        Ok(record)
    }

    /// Records the span's queued notes, unless it still has an open call.
    pub fn record_queued(
        &mut self,
        span_id: SpanId,
        now: Timestamp,
    ) -> Result<Vec<Record>, TraceError> {
        let (_, trace) = self.open_turn()?;
        let none_queued = trace.span(span_id).is_none_or(|span| span.queued.is_empty());
        if none_queued || trace.open_calls(span_id).next().is_some() {
            return Ok(Vec::new());
        }
        let queued = std::mem::take(&mut self.span_mut(span_id)?.queued);
        queued.into_iter().map(|note| self.append(span_id, note, now)).collect()
    }

    /// Moves a span to `state`.
    ///
    /// A final state aborts its sub-chains, gives each open call its fixed error result, and then
    /// publishes the span's records, or drops them if it does not capture. Returns those results.
    pub fn set_state(
        &mut self,
        span_id: SpanId,
        state: ChainState,
        now: Timestamp,
    ) -> Result<Vec<Record>, TraceError> {
        if !state.is_final() {
            self.span_mut(span_id)?.state = state;
            return Ok(Vec::new());
        }
        let (msg_id, trace) = self.open_turn_mut()?;
        let own = trace.live_span(span_id)?;
        let family = family_of(trace, own);
        // Parents come first, so each span sees its parent's final setting.
        for &index in &family[1..] {
            let parent = trace.spans()[index].parent_span_id().and_then(|id| trace.span(id));
            let inherited = parent.is_some_and(|parent| parent.uncaptured);
            let span = &mut trace.spans_mut()[index];
            span.uncaptured |= inherited && !span.captures_alone;
        }
        let mut closed = Vec::new();
        for &index in family.iter().rev() {
            if !trace.spans()[index].state().is_final() {
                closed.extend(trace.end_span(
                    index,
                    if index == own { state } else { ChainState::Aborted },
                    now,
                ));
            }
        }
        family.into_iter().for_each(|index| self.mark(EntryKey::span(msg_id, index)));
        closed.iter().for_each(|record| self.mark(EntryKey::record(msg_id, record.number())));
        self.discard_uncaptured(Some(span_id));
        Ok(closed)
    }

    /// The fold state of a chain: a sub-chain's own once it has one, and else the conversation's.
    pub fn fold_of(&self, span_id: SpanId) -> &Arc<FoldState> {
        let span = self.current().and_then(|input| input.intermediate_trace.span(span_id));
        span.and_then(|span| span.fold.as_ref()).unwrap_or(&self.fold)
    }

    /// Keeps the state that building a chain's prompt returned.
    pub fn set_fold_of(
        &mut self,
        span_id: SpanId,
        fold: impl Into<Arc<FoldState>>,
    ) -> Result<(), TraceError> {
        let span = self.span_mut(span_id)?;
        match span.parent_span_id() {
            Some(_) => span.fold = Some(fold.into()),
            None => self.set_fold(fold),
        }
        Ok(())
    }
}

impl Conversation {
    fn open_turn(&self) -> Result<(MsgId, &IntermediateTrace), TraceError> {
        let input =
            self.messages.last().and_then(Message::as_user).ok_or(TraceError::NoOpenTurn)?;
        Ok((input.msg_id, &input.intermediate_trace))
    }

    fn open_turn_mut(&mut self) -> Result<(MsgId, &mut IntermediateTrace), TraceError> {
        let (msg_id, _) = self.open_turn()?;
        let input = self.user_unmarked(msg_id).ok_or(TraceError::NoOpenTurn)?;
        Ok((msg_id, &mut input.intermediate_trace))
    }

    /// Drops the records of ended spans that do not capture. The answer of `just_ended` stays for
    /// now, since the turn or the parent that asked for it has yet to take it.
    fn discard_uncaptured(&mut self, just_ended: Option<SpanId>) {
        let Ok((msg_id, trace)) = self.open_turn() else { return };
        let unwanted =
            |span: &&Span| span.uncaptured && span.state().is_final() && span.record_count() > 0;
        let unwanted: HashSet<_> =
            trace.spans().iter().filter(unwanted).map(Span::span_id).collect();
        if unwanted.is_empty() {
            return;
        }
        let kept = just_ended.and_then(|span_id| answer_of(trace, span_id)).map(Record::number);
        let top_level =
            |span: &Span| span.parent_span_id().is_none() && unwanted.contains(&span.span_id());
        let in_markers = trace.spans().iter().any(top_level);
        let Ok((_, trace)) = self.open_turn_mut() else { return };
        for record in trace
            .discard(|record| unwanted.contains(&record.span_id()) && Some(record.number()) != kept)
        {
            self.call_ids.release(&record);
            self.mark(EntryKey::record(msg_id, record.number()));
        }
        if in_markers {
            self.set_fold(self.fold.without_text());
        }
    }
}

fn answer_of(trace: &IntermediateTrace, span_id: SpanId) -> Option<&Record> {
    trace
        .last_step(span_id)
        .first()
        .filter(|record| record.as_assistant().is_some_and(|reply| reply.is_final()))
}

/// The index of a span and those of all the spans below it, parents first.
fn family_of(trace: &IntermediateTrace, root: usize) -> Vec<usize> {
    let mut ids = HashSet::new();
    let mut family = Vec::new();
    for (index, span) in trace.spans().iter().enumerate().skip(root) {
        if index == root || span.parent_span_id().is_some_and(|parent| ids.contains(&parent)) {
            ids.insert(span.span_id());
            family.push(index);
        }
    }
    family
}
