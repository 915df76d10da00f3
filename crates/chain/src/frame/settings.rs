//! The settings of each call to the model.

use foldback_llm::{CallSettings, LlmError, LlmErrorKind, Prompt, ToolChoice};
use foldback_schema::Span;

use super::Frame;
use crate::NextCall;

impl Frame {
    /// The run's settings as the hooks change them, with what the chain itself needs.
    pub(super) async fn call_settings(&self) -> Result<CallSettings, LlmError> {
        let mut settings = CallSettings::new();
        if self.in_front {
            settings = self.session.options.settings.clone();
        }
        let forces =
            matches!(settings.tool_choice(), Some(ToolChoice::Required | ToolChoice::Tool(_)));
        if forces && self.run_has_called_the_model() {
            settings = settings.with_tool_choice(None);
        }
        if let Some(output) = &self.output {
            settings = settings.with_output_schema(output.schema());
        }
        let (step, chain_name) = (self.think_times() + 1, self.name.clone());
        let call = NextCall { step, chain_name, values: self.values.clone(), settings };
        let settings = self.hooks.settings(call).await;
        self.check_forced_tool(&settings)?;
        Ok(settings)
    }

    /// Gives `prompt` its settings. Markers and reminders name the tools that Foldback added, so those
    /// stay active.
    pub(super) fn with_settings(&self, prompt: Prompt, settings: &CallSettings) -> Prompt {
        let Some(active) = settings.active_tools() else {
            return prompt.with_settings(settings.clone());
        };
        let offered = prompt.tools().iter().map(|spec| spec.name());
        let missing =
            offered.filter(|name| self.tools.is_built_in(name) && !settings.is_active(name));
        let active = active.iter().map(String::as_str).chain(missing);
        let settings = settings.clone().with_active_tools(active);
        prompt.with_settings(settings)
    }

    /// Whether the top-level chain, or any chain below it, has had a reply.
    fn run_has_called_the_model(&self) -> bool {
        self.session.turn.with_trace(|trace| {
            let top = trace.spans().iter().rposition(|span| span.parent_span_id().is_none());
            trace.spans()[top.unwrap_or(0)..].iter().map(Span::think_times).any(|times| times > 0)
        })
    }

    fn check_forced_tool(&self, settings: &CallSettings) -> Result<(), LlmError> {
        let Some(ToolChoice::Tool(name)) = settings.tool_choice() else { return Ok(()) };
        let is_active = settings.is_active(name) || self.tools.is_built_in(name);
        if is_active && self.tools.listed.iter().any(|spec| spec.name() == name) {
            return Ok(());
        }
        let message = format!(
            "the tool choice forces {name:?}, but that tool is unknown, deferred or not active"
        );
        Err(LlmError::new(LlmErrorKind::Config, message))
    }
}

/// Whether `settings` let the model call this tool. Not every provider enforces them.
pub(super) fn allows(settings: &CallSettings, name: &str) -> bool {
    settings.is_active(name) && settings.tool_choice() != Some(&ToolChoice::None)
}
