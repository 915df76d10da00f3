//! Offers the recall tools to a chain's model. [`foldback_llm::recall`] answers their calls.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use foldback_drive::{Drive, Tool, ToolContext, ToolError, ToolOutput, ToolTraits};
use foldback_llm::{Elsewhere, Policy};
use foldback_schema::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use crate::frame::Caller;

/// A drive for each recall tool, so that its schema is compiled once.
static TOOLS: LazyLock<Vec<Drive>> = LazyLock::new(|| {
    let mut specs = Policy::default().recall_specs_after_overflow();
    // Prompts list it before `keep_notes`, the last of those.
    specs.insert(specs.len() - 1, ToolSpec::expand_context().into());
    drives_of(&specs)
});

/// The tools that take the place of those of the same name in a turn that has an archive.
static WITH_AN_ARCHIVE: LazyLock<Vec<Drive>> = LazyLock::new(|| drives_of(Elsewhere::specs()));

fn drives_of(specs: &[Arc<ToolSpec>]) -> Vec<Drive> {
    let drive_of = |spec: &Arc<ToolSpec>| {
        let mut drive = Drive::new();
        drive.add(RecallTool(ToolSpec::clone(spec))).ok().map(|()| drive)
    };
    specs.iter().filter_map(drive_of).collect()
}

/// The drive that holds only the recall tool of this name.
pub(crate) fn drive_of(name: &str) -> Option<&'static Drive> {
    TOOLS.iter().find(|tool| tool.specs()[0].name() == name)
}

/// Adds the recall tools of `policy` to `drive`. Those that reach an archive need no budget.
///
/// If the application has a tool of the same name, its tool wins, and the policy that is returned no
/// longer counts on ours.
pub(crate) fn offer(mut drive: Drive, mut policy: Policy, has_archive: bool) -> (Drive, Policy) {
    let (wanted, switched_on) = (policy.recall_specs(), policy.recall_specs_after_overflow());
    for ours in TOOLS.iter() {
        let (spec, name) = (&ours.specs()[0], ours.specs()[0].name());
        let wider = WITH_AN_ARCHIVE.iter().find(|wider| wider.specs()[0].name() == name);
        let wider = wider.filter(|_| has_archive && switched_on.contains(spec));
        let is_wanted =
            name == ToolSpec::EXPAND_CONTEXT || wanted.contains(spec) || wider.is_some();
        if drive.specs().iter().any(|theirs| theirs.name() == name) {
            if is_wanted {
                tracing::warn!("a tool of yours is named {name}, so Foldback's own is not offered");
            }
            policy = policy.without_tool(name);
        } else if is_wanted {
            drive = drive.merged(wider.unwrap_or(ours));
        }
    }
    (drive, policy)
}

/// The names of the tools in `drive` that are called like a recall tool but defined otherwise.
pub(crate) fn replaced_in(drive: &Drive) -> impl Iterator<Item = &str> {
    let is_ours =
        |spec| TOOLS.iter().chain(&*WITH_AN_ARCHIVE).any(|ours| ours.specs().contains(spec));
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
        let elsewhere = match &frame.session.turn.0.archive {
            Some(archive) => Elsewhere::fetch(archive.as_ref(), &call).await,
            None => Ok(Elsewhere::default()),
        };
        let elsewhere = elsewhere.map_err(|error| ToolError::new(error.to_string()))?;
        // A search reads all that is stored, which is too long to hold up an async thread.
        let answer = tokio::task::spawn_blocking(move || {
            let conversation = frame.session.turn.conversation();
            elsewhere.recall(&frame.prompt_context(&conversation), &frame.policy, &call)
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
