//! Offers the recall tools to a chain's model. [`foldback_llm::recall`] answers their calls.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use foldback_drive::{Drive, Tool, ToolContext, ToolError, ToolOutput, ToolTraits};
use foldback_llm::{Policy, recall};
use foldback_schema::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use crate::frame::Caller;

/// A drive for each recall tool, so that its schema is compiled once.
static TOOLS: LazyLock<Vec<Drive>> = LazyLock::new(|| {
    let mut specs = Policy::default().recall_specs_after_overflow();
    // Prompts list it before `keep_notes`, the last of those.
    specs.insert(specs.len() - 1, ToolSpec::expand_context().into());
    let drive_of = |spec| {
        let mut drive = Drive::new();
        drive.add(RecallTool(Arc::unwrap_or_clone(spec))).ok().map(|()| drive)
    };
    specs.into_iter().filter_map(drive_of).collect()
});

/// The drive that holds only the recall tool of this name.
pub(crate) fn drive_of(name: &str) -> Option<&'static Drive> {
    TOOLS.iter().find(|tool| tool.specs()[0].name() == name)
}

/// Adds the recall tools of `policy` to `drive`.
///
/// If the application has a tool of the same name, its tool wins, and the policy that is returned no
/// longer counts on ours.
pub(crate) fn offer(mut drive: Drive, mut policy: Policy) -> (Drive, Policy) {
    let wanted = policy.recall_specs();
    for ours in TOOLS.iter() {
        let (spec, name) = (&ours.specs()[0], ours.specs()[0].name());
        let is_wanted = name == ToolSpec::EXPAND_CONTEXT || wanted.contains(spec);
        if drive.specs().iter().any(|theirs| theirs.name() == name) {
            if is_wanted {
                tracing::warn!("a tool of yours is named {name}, so Foldback's own is not offered");
            }
            policy = policy.without_tool(name);
        } else if is_wanted {
            drive = drive.merged(ours);
        }
    }
    (drive, policy)
}

/// The names of the tools in `drive` that are called like a recall tool but defined otherwise.
pub(crate) fn replaced_in(drive: &Drive) -> impl Iterator<Item = &str> {
    let is_ours = |spec| TOOLS.iter().any(|ours| ours.specs().contains(spec));
    let named_alike = drive.specs().iter().filter(|spec| ToolSpec::is_recall(spec.name()));
    named_alike.filter(move |&spec| !is_ours(spec)).map(|spec| spec.name())
}

struct RecallTool(ToolSpec);

#[async_trait]
impl Tool for RecallTool {
    fn spec(&self) -> ToolSpec {
        self.0.clone()
    }

    fn traits(&self) -> ToolTraits {
        let mut traits = ToolTraits::default();
        (traits.merge_context, traits.idempotent, traits.read_only) = (true, true, true);
        traits
    }

    async fn call(
        &self,
        arguments: Map<String, Value>,
        context: Option<ToolContext>,
    ) -> Result<ToolOutput, ToolError> {
        let no_chain = || ToolError::new("no chain is running");
        let context = context.ok_or_else(no_chain)?;
        let frame =
            context.value::<Caller>().and_then(|caller| caller.0.upgrade()).ok_or_else(no_chain)?;
        let call = ToolCall::new("", self.0.name(), Value::Object(arguments).to_string());
        // A search reads all that is stored, which is too long to hold up an async thread.
        let answer = tokio::task::spawn_blocking(move || {
            let conversation = frame.session.turn.conversation();
            recall(&frame.prompt_context(&conversation), &frame.policy, &call)
        });
        let recalled = answer.await?.ok_or_else(no_chain)?;
        let text = recalled.result.text();
        if recalled.result.is_error() {
            return Err(ToolError::new(text.trim_start_matches("Error: ")));
        }
        if let Some(edit) = recalled.edit {
            context.edit(edit);
        }
        Ok(recalled.result.content().clone().into())
    }
}
