//! Asks the caller's hook for the summary of a fold.

use foldback_llm::{Built, Folding, Prompter};
use foldback_schema::FinishReason;

use super::Frame;
use crate::hooks::FoldHook;
use crate::session::catch_panic;
use crate::{EventKind, RunErrorKind};

impl Frame {
    /// The next prompt, with the hook's summary if it folds.
    pub(super) async fn prompt_with(
        &self,
        prompter: &Prompter,
        hook: &FoldHook,
    ) -> Result<Built, RunErrorKind> {
        // A copy, since no lock may be held while the hook runs.
        let conversation = self.session.turn.open_state()?.conversation.clone();
        let context = self.prompt_context(&conversation);
        let summarize = |folding| async {
            let summary = self.summarize(hook, folding).await;
            summary.inspect_err(|reason| tracing::warn!(reason, "a fold's summary failed"))
        };
        Ok(prompter.prompt_with(&context, summarize).await?)
    }

    async fn summarize(&self, hook: &FoldHook, folding: Folding) -> Result<Option<String>, String> {
        let replied = catch_panic(async { Ok(hook(folding).await) }).await;
        let Some(mut reply) = replied.map_err(|panic| panic.to_string())?? else { return Ok(None) };
        if let Some(model) = reply.model_call().map(|call| call.model.clone()) {
            reply = self.session.priced(reply, &model);
            let usage = reply.model_call().map(|call| call.usage).unwrap_or_default();
            self.emit(|| EventKind::Usage { model, usage });
            self.update_span(|span| span.add_usage(usage)).map_err(|error| error.to_string())?;
        }
        if reply.finish_reason() == Some(FinishReason::Refusal) {
            return Err("the model refused to write it".to_owned());
        }
        Ok(Some(reply.text().into_owned()))
    }
}
