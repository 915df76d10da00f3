//! One chain's run: its span, and the loop that takes it to an answer.
//!
//! The loop keeps no position of its own. Each round reads what to do next from the trace, so a
//! suspended run, a crashed one and a new one all go the same way.

mod act;
mod call;
mod edits;
mod gate;
mod guard;
mod launch;
mod notes;
mod pins;
mod reply;
mod retry;
mod settings;
mod summary;
mod think;
mod tools;

use std::sync::{Arc, Mutex, Weak};

use foldback_drive::Values;
use foldback_llm::{Llm, Policy};
use foldback_schema::{
    AssistantMessage, ChainState, Note, NoteKind, Record, RecordBody, Span, SpanId, Visibility,
};

use crate::session::Session;
use crate::{Chain, EventKind, Hooks, Output, RunErrorKind};
pub(crate) use launch::{Assignment, Role, run};
use tools::Tools;

/// How a chain stops when nothing went wrong.
pub(crate) enum Ending {
    Answered(Arc<AssistantMessage>),
    Suspended,
}

/// Lets this crate's own tools find the frame that called them. The reference is weak, so that a
/// tool which holds on to its context keeps neither the turn nor its journal alive.
pub(crate) struct Caller(pub(crate) Weak<Frame>);

/// A chain while it runs, with the run's options applied.
pub(crate) struct Frame {
    pub(crate) session: Arc<Session>,
    pub(crate) chain: Chain,
    pub(crate) span_id: SpanId,
    pub(crate) hooks: Hooks,
    pub(crate) task: Option<String>,
    pub(crate) tools: Tools,
    /// The name of its span.
    name: String,
    /// Whether it is, or runs below, a separate sub-agent.
    separate: bool,
    /// Whether it works for the user directly, and so takes the run's options and its steering.
    in_front: bool,
    /// Whether a resume could reach it. If not, it finishes its work even when told to stop.
    resumable: bool,
    depth: usize,
    llm: Arc<dyn Llm>,
    pub(crate) policy: Policy,
    system: Option<Arc<str>>,
    output: Option<Output>,
    values: Values,
    /// Which records the last prompt showed. `None` after a resume.
    visibility: Mutex<Option<Visibility>>,
}

impl Frame {
    fn new(
        session: &Arc<Session>,
        chain: &Chain,
        span_id: SpanId,
        assignment: Assignment,
    ) -> Arc<Self> {
        let (in_front, resumable, depth) = match &assignment.role {
            Role::Top => (true, true, 0),
            Role::Part(parent) => (parent.in_front, parent.resumable, parent.depth + 1),
            Role::Tool(parent, call_id) => {
                (false, parent.resumable && call_id.is_some(), parent.depth + 1)
            }
        };
        let (own, options) = (&chain.0, in_front.then_some(&session.options));
        let llm = Arc::clone(options.and_then(|options| options.llm.as_ref()).unwrap_or(&own.llm));
        let policy = options.and_then(|options| options.policy.as_ref()).unwrap_or(&own.policy);
        let separate =
            session.turn.with_trace(|trace| trace.span(span_id).is_some_and(Span::is_separate));

        let mut drive = own.drive.clone();
        if let Some(tools) = options.and_then(|options| options.tools.as_ref()) {
            drive = drive.merged(tools);
        }
        let has_archive = session.turn.0.archive.is_some();
        let (tools, policy) = Tools::new(
            drive,
            own.defer_rule.as_ref(),
            policy.clone(),
            llm.inject_trace(),
            has_archive,
        );

        let system =
            options.and_then(|options| options.system.clone()).or_else(|| own.system.clone());
        let stored = || session.turn.state().conversation.system().filter(|_| !separate).cloned();
        let system = system.or_else(stored);
        let sections: Vec<_> =
            system.as_deref().into_iter().chain(tools.prompt_sections()).collect();
        let system = (!sections.is_empty()).then(|| sections.join("\n\n").into());

        let Assignment { name, hooks, task, output, .. } = assignment;
        Arc::new_cyclic(|frame| {
            let mut values = session.options.values.clone();
            values.insert(Caller(frame.clone()));
            Self {
                session: Arc::clone(session),
                chain: chain.clone(),
                span_id,
                hooks,
                task,
                tools,
                name,
                separate,
                in_front,
                resumable,
                depth,
                llm,
                policy,
                system,
                output,
                values,
                visibility: Mutex::default(),
            }
        })
    }

    async fn work(self: &Arc<Self>, plans: bool) -> Result<Ending, RunErrorKind> {
        for name in crate::recall::replaced_in(&self.tools.drive) {
            self.update_span(|span| span.replace_recall_tool(name))?;
        }
        let mut notes = self.opening_notes();
        notes.extend(self.opening_pins());
        if let Some(planner) = &self.chain.0.planner
            && plans
            && self.think_times() == 0
        {
            let Some(findings) = crate::planner::delegate(self, planner.as_ref()).await? else {
                return Ok(Ending::Suspended);
            };
            notes.push(Note::new(NoteKind::SubTask, findings));
        }
        let mut corrections = 0;
        loop {
            if !self.act().await? {
                self.session.check_halted()?;
                return Ok(Ending::Suspended);
            }
            let mut changed = self.record_queued()?;
            changed |= self.take_steering().await?;
            if let Some(answer) = self.answer() {
                return Ok(Ending::Answered(answer));
            }
            changed |= self.add_missing(std::mem::take(&mut notes))?;
            self.session.check_halted()?;
            if self.resumable && self.session.is_told_to_stop() {
                return Ok(Ending::Suspended);
            }
            self.session.check_tokens()?;
            changed |= self.check_steps()?;

            let Some(reply) = self.think(changed || corrections > 0).await? else {
                return Ok(Ending::Suspended);
            };
            corrections = match self.accept(reply).await? {
                Ok(()) => 0,
                Err(reason) => self.correct(reason, corrections)?,
            };
            tokio::task::coop::consume_budget().await;
        }
    }

    /// The chain's last record, if that is a reply which ends it.
    fn answer(&self) -> Option<Arc<AssistantMessage>> {
        self.session.turn.with_trace(|trace| answer_in(trace.last_step(self.span_id)))
    }

    fn think_times(&self) -> u32 {
        self.session.turn.with_trace(|trace| trace.span(self.span_id).map_or(0, Span::think_times))
    }

    fn record(&self, body: impl Into<RecordBody>) -> Result<(), RunErrorKind> {
        let record = self
            .session
            .turn
            .write(|conversation, now| conversation.append(self.span_id, body, now))?;
        self.emit(|| EventKind::Recorded { record });
        Ok(())
    }

    fn update_span(&self, update: impl FnOnce(&mut Span)) -> Result<(), RunErrorKind> {
        Ok(self
            .session
            .turn
            .write(|conversation, _| conversation.span_mut(self.span_id).map(update))?)
    }

    fn set_state(&self, state: ChainState) -> Result<(), RunErrorKind> {
        self.session.set_state(self.span_id, state)
    }

    fn emit(&self, kind: impl FnOnce() -> EventKind) {
        self.session.emit(self.span_id, kind);
    }
}

/// The reply that a step holds, if it ends its chain.
pub(crate) fn answer_in(step: &[Record]) -> Option<Arc<AssistantMessage>> {
    step.first()?.as_assistant().filter(|reply| reply.is_final()).cloned()
}
