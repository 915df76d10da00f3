//! The tools with which a model works on its own history: they give folded and clipped text back, and
//! keep notes across a fold. [`recall`] answers them all.

mod archive;
mod expand;
mod lines;
mod notes;
mod query;
mod ranking;
mod read;
mod request;
mod search;
mod source;

pub use archive::{Archive, ArchiveError, Elsewhere};
use foldback_schema::{Edit, ToolCall, ToolResult, ToolSpec};
pub use ranking::{Passage, Ranking};
use request::{Mistake, Request};

use crate::context::PromptContext;
use crate::policy::Policy;

/// The answer to a call of a recall tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recalled {
    /// What to tell the model. If the call was malformed, this is an error that says how to correct it.
    pub result: ToolResult,
    /// For `expand_context`, the change to pass to [`Policy::apply_edit`] before the next prompt.
    pub edit: Option<Edit>,
}

/// Answers `call` if it is one of `search_trace`, `read_trace`, `keep_notes` or `expand_context`.
///
/// Give it the context and the policy of the prompt that the model was answering, once that reply is in
/// the conversation. Returns `None` for any other tool, which is yours to run.
pub fn recall(context: &PromptContext<'_>, policy: &Policy, call: &ToolCall) -> Option<Recalled> {
    Elsewhere::default().recall(context, policy, call)
}

fn recall_with(
    context: &PromptContext<'_>,
    policy: &Policy,
    call: &ToolCall,
    elsewhere: &Elsewhere,
) -> Option<Recalled> {
    if !policy.owns(call.name()) {
        return None;
    }
    Some(answer(context, policy, call, elsewhere).unwrap_or_else(|mistake| Recalled {
        result: ToolResult::error(call, format!("Error: {mistake}")),
        edit: None,
    }))
}

fn answer(
    context: &PromptContext<'_>,
    policy: &Policy,
    call: &ToolCall,
    elsewhere: &Elsewhere,
) -> Result<Recalled, Mistake> {
    let arguments = call.parse_arguments().map_err(|_| "`arguments` must be a JSON object")?;
    let request = Request { context, policy, arguments, elsewhere };
    let (content, edit) = match call.name() {
        ToolSpec::SEARCH_TRACE => (search::search_trace(&request)?.into(), None),
        ToolSpec::READ_TRACE => (read::read_trace(&request)?, None),
        ToolSpec::KEEP_NOTES => (notes::keep_notes(&request)?.into(), None),
        _ => expand::expand_context(&request).map(|(text, edit)| (text.into(), edit))?,
    };
    Ok(Recalled { result: ToolResult::new(call, content), edit })
}
