//! Which tools a running chain has, and which of them its prompts list.

use std::sync::Arc;

use foldback_drive::Drive;
use foldback_llm::Policy;
use foldback_schema::{ToolCall, ToolSpec};

use crate::recall;
use crate::tool_search::{DeferRule, ToolSearch};

pub(crate) struct Tools {
    /// Everything that the model may call.
    pub(crate) drive: Drive,
    /// The definitions that prompts hold: all but those of deferred tools.
    pub(super) listed: Vec<Arc<ToolSpec>>,
    /// The recall tools that the classic rules gain once an overflow makes them fold.
    pub(super) after_overflow: Vec<Arc<ToolSpec>>,
    /// The index in `listed` of the first tool that Foldback added to the application's.
    first_built_in: usize,
    search: Option<ToolSearch>,
}

impl Tools {
    /// The application's tools, then the search for those that are deferred, then the recall tools if
    /// the model is shown traces. The policy that is returned knows which recall tools are offered.
    pub(super) fn new(
        mut drive: Drive,
        defer_rule: Option<&DeferRule>,
        mut policy: Policy,
        inject_trace: bool,
        has_archive: bool,
    ) -> (Self, Policy) {
        let applications = drive.specs().len();
        let search = defer_rule.and_then(|rule| ToolSearch::new(&drive, rule));
        // Their names and schemas are always valid.
        if let Some(Ok(tools)) = search.as_ref().map(|search| search.tools(&drive)) {
            drive = drive.merged(&tools);
        }
        let mut after_overflow = Vec::new();
        if inject_trace {
            (drive, policy) = recall::offer(drive, policy, has_archive);
            if policy.token_budget().is_none() {
                after_overflow = policy.recall_specs_after_overflow();
                after_overflow
                    .retain(|late| drive.specs().iter().all(|spec| spec.name() != late.name()));
            }
        }
        let built_in = drive.specs().len() - applications;
        let mut listed = drive.specs().to_vec();
        if let Some(search) = &search {
            listed.retain(|spec| !search.defers(spec.name()));
        }
        let first_built_in = listed.len() - built_in;
        (Self { drive, listed, after_overflow, first_built_in, search }, policy)
    }

    /// The listed tools' sections for the system prompt.
    pub(super) fn prompt_sections(&self) -> impl Iterator<Item = &str> {
        self.listed.iter().filter_map(|spec| self.drive.prompt_section(spec.name()))
    }

    /// Whether Foldback added the tool of this name.
    pub(super) fn is_built_in(&self, name: &str) -> bool {
        let mut built_in = self.listed[self.first_built_in..].iter().chain(&self.after_overflow);
        built_in.any(|spec| spec.name() == name)
    }

    /// If `call` runs a deferred tool through `call_tool`, makes it a direct call of that tool.
    pub(super) fn make_direct(&self, call: &mut ToolCall) {
        if let Some(direct) = self.search.as_ref().and_then(|it| it.direct(call, &self.drive)) {
            *call = direct;
        }
    }
}
