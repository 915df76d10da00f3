//! Sends what the [`Prompter`] asks for after a refusal.
//!
//! Nothing is stored until the model has accepted a prompt. So a run that fails, is cancelled or dies
//! on the way lowers no budget and hides no text.

use foldback_llm::{Built, CallSettings, LlmError, Prompt, PromptContext, Prompter};
use foldback_schema::Place;

use super::Frame;
use super::think::{Listeners, Reply};
use crate::{EventKind, RunErrorKind};

impl Frame {
    /// Asks again until the model replies. Fails with the last error once no other prompt can help.
    pub(super) async fn retry(
        &self,
        mut prompter: Prompter,
        mut sent: Prompt,
        mut error: LlmError,
        settings: &CallSettings,
    ) -> Result<Reply, RunErrorKind> {
        let conversation = self.session.turn.conversation();
        let context = self.prompt_context(&conversation);
        while let Some(built) = prompter.retry(&context, &sent, &error) {
            self.announce(&built);
            sent = self.with_settings(built.prompt.clone(), settings);
            match self.ask(&sent, Listeners::Hear).await {
                Ok(reply) => {
                    return self.confirm(&prompter, &context, built, reply, settings).await;
                }
                Err(again) => error = again,
            }
        }
        self.withhold(&prompter.culprits(&context, &error), &error)?;
        Err(error.into())
    }

    /// Keeps the retry that got `reply`. If it left text out, that must first prove to be the cause.
    async fn confirm(
        &self,
        prompter: &Prompter,
        context: &PromptContext<'_>,
        retry: Built,
        reply: Reply,
        settings: &CallSettings,
    ) -> Result<Reply, RunErrorKind> {
        let Some(control) = prompter.control(context) else {
            self.keep(retry)?;
            return Ok(reply);
        };
        let prompt = self.with_settings(control.prompt.clone(), settings);
        match self.ask(&prompt, Listeners::Wait).await {
            Ok(informed) => {
                self.account(&reply.message)?;
                let reason = "the provider took the whole conversation after all".to_owned();
                self.emit(|| EventKind::Discard { reason });
                self.keep(control)?;
                Ok(informed)
            }
            Err(error) => {
                let culprits = prompter.culprits(context, &error);
                if !culprits.is_empty() {
                    self.withhold(&culprits, &error)?;
                    self.keep(retry)?;
                }
                Ok(reply)
            }
        }
    }

    fn withhold(&self, places: &[Place], refusal: &LlmError) -> Result<(), RunErrorKind> {
        let mut state = self.session.turn.open_state()?;
        for &place in places {
            tracing::warn!(?place, %refusal, "prompts now leave out what the provider refused");
            state.conversation.set_withheld(place, true);
        }
        Ok(())
    }
}
