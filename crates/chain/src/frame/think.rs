//! From the trace to a prompt, and from the prompt to a reply.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldback_llm::{Built, CallSettings, Delta, LlmError, Prompt, PromptContext, Prompter};
use foldback_schema::{
    AssistantMessage, ChainState, Conversation, ToolResult, UserMessage, Visibility,
};
use tracing::Instrument;

use super::Frame;
use crate::{EventKind, RunErrorKind, lock, telemetry};

/// Whether listeners get a reply's text as it arrives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listeners {
    Hear,
    Wait,
}

/// A reply that no hook has seen.
pub(super) struct Reply {
    pub(super) message: AssistantMessage,
    /// Whether listeners have had its text already.
    pub(super) streamed: bool,
    /// The settings that it was asked for with.
    pub(super) settings: CallSettings,
    pub(super) traced: tracing::Span,
}

impl Frame {
    /// Asks the model. `changed` says that the prompt will hold something that the journal lacks.
    ///
    /// Returns `None` in a preview, which keeps the prompt in place of sending it.
    pub(super) async fn think(&self, changed: bool) -> Result<Option<Reply>, RunErrorKind> {
        self.set_state(ChainState::Thinking)?;
        let settings = self.call_settings().await?;
        let prompter = Prompter::new(self.policy.clone());
        let hook = self.hooks.fold.as_ref().filter(|_| self.session.preview.is_none());
        let built = if let Some(hook) = hook {
            Box::pin(self.prompt_with(&prompter, hook)).await?
        } else {
            let state = self.session.turn.open_state()?;
            prompter.prompt(&self.prompt_context(&state.conversation))?
        };
        self.announce(&built);
        let must_store = changed || built.fold.is_some() || self.think_times() == 0;
        let prompt = self.with_settings(self.keep(built)?, &settings);
        if must_store {
            self.session.turn.commit().await?;
        }
        if let Some(preview) = &self.session.preview {
            preview.get_or_init(|| prompt);
            return Ok(None);
        }
        if hook.is_some() {
            // A summary may have used up what the run had left.
            self.session.check_tokens()?;
        }
        let reply = match self.ask(&prompt, Listeners::Hear).await {
            Ok(reply) => reply,
            Err(error) => Box::pin(self.retry(prompter, prompt, error, &settings)).await?,
        };
        self.account(&reply.message)?;
        Ok(Some(reply))
    }

    /// Tells the listeners what a prompt has folded and clipped.
    pub(super) fn announce(&self, built: &Built) {
        if let Some(report) = &built.report {
            self.emit(|| EventKind::Folded { report: report.clone() });
        }
        for clip in &built.clipped {
            self.emit(|| EventKind::Clipped {
                place: clip.place,
                key: clip.key.clone(),
                tokens: clip.tokens,
                shown: clip.shown,
            });
        }
    }

    /// Puts a prompt's fold state in the conversation, and remembers what the prompt shows.
    pub(super) fn keep(&self, built: Built) -> Result<Prompt, RunErrorKind> {
        if let Some(fold) = built.fold {
            self.session
                .turn
                .write(|conversation, _| conversation.set_fold_of(self.span_id, fold))?;
        }
        *lock(&self.visibility) = Some(built.visibility);
        Ok(built.prompt)
    }

    pub(crate) fn prompt_context<'a>(
        &'a self,
        conversation: &'a Conversation,
    ) -> PromptContext<'a> {
        PromptContext::new(conversation)
            .system(self.system.clone())
            .tools(&self.tools.listed)
            .tools_after_overflow(&self.tools.after_overflow)
            .running(self.span_id)
            .llm(self.llm.as_ref())
    }

    /// What the last prompt showed. It is not stored, so after a resume it is that of a prompt
    /// built as if the open calls had returned nothing.
    pub(super) fn visibility(&self) -> Visibility {
        if let Some(known) = lock(&self.visibility).clone() {
            return known;
        }
        let mut copy = self.session.turn.conversation();
        let empty_results: Vec<_> = self.session.turn.with_trace(|trace| {
            trace.open_calls(self.span_id).map(|call| ToolResult::new(call, "")).collect()
        });
        let asked = copy.current().map(UserMessage::create_ts).unwrap_or_default();
        empty_results.into_iter().for_each(|result| drop(copy.append(self.span_id, result, asked)));
        let built = Prompter::new(self.policy.clone()).prompt(&self.prompt_context(&copy));
        built.map(|built| built.visibility).unwrap_or_default()
    }

    pub(super) async fn ask(
        &self,
        prompt: &Prompt,
        listeners: Listeners,
    ) -> Result<Reply, LlmError> {
        let streamed = AtomicBool::new(false);
        let on_delta = |delta: Delta<'_>| match delta {
            _ if listeners == Listeners::Wait || self.hooks.holds_text_back() => {}
            Delta::Text(text) => {
                streamed.store(true, Relaxed);
                self.emit(|| EventKind::Text { text: text.to_owned() });
            }
            Delta::Reasoning(text) => self.emit(|| EventKind::Reasoning { text: text.to_owned() }),
            Delta::Discard(reason) => {
                streamed.store(false, Relaxed);
                self.emit(|| EventKind::Discard { reason: reason.to_owned() });
            }
            _ => {}
        };
        let traced =
            telemetry::chat(self.llm.as_ref(), prompt, self.session.turn.0.name.as_deref());
        let replied = self.llm.complete(prompt, &on_delta).instrument(traced.clone()).await;
        telemetry::chat_ended(&traced, replied.as_ref());
        if let (Err(error), true) = (&replied, streamed.load(Relaxed)) {
            self.emit(|| EventKind::Discard { reason: error.to_string() });
        }
        let message = self.session.priced(replied?, self.llm.model());
        Ok(Reply {
            message,
            streamed: streamed.into_inner(),
            settings: prompt.settings().clone(),
            traced,
        })
    }

    pub(super) fn account(&self, reply: &AssistantMessage) -> Result<(), RunErrorKind> {
        let usage = reply.model_call().map(|call| call.usage).unwrap_or_default();
        let model = reply.model_call().map_or(self.llm.model(), |call| &call.model);
        self.emit(|| EventKind::Usage { model: model.to_owned(), usage });
        self.update_span(|span| span.count_model_call(usage))
    }

    /// The tokens that the budget leaves beside the tools and the system prompt, if there is a budget.
    pub(crate) fn room(&self) -> Option<usize> {
        let preamble = Prompt::new(self.system.clone(), self.tools.listed.clone(), Vec::new());
        let preamble = self.policy.count_preamble(&preamble);
        Some(self.policy.request_limit(preamble)?.saturating_sub(preamble))
    }
}
