//! The tools of a request, in the form that its server takes.

use std::borrow::Cow;

use foldback_llm::Prompt;
use serde_json::Value;

use super::{Dialect, Request, schema, tool_name};
use crate::schema::ToolSpec;

/// The shortest limit on a description that any server is known to have, in characters.
const SHORT_DESCRIPTION: usize = 1_024;

/// A tool as it is written.
pub(crate) struct Tool<'a> {
    pub(crate) spec: &'a ToolSpec,
    pub(crate) name: Cow<'a, str>,
    pub(crate) description: &'a str,
    pub(crate) schema: Cow<'a, Value>,
}

impl<'a> Tool<'a> {
    pub(crate) fn unchanged(spec: &'a ToolSpec) -> Self {
        let schema = Cow::Borrowed(spec.parameters());
        Self { spec, name: spec.name().into(), description: spec.description(), schema }
    }

    /// The tools that are sent. OpenAI can be told which of them are active, which keeps its cache;
    /// any other server gets only the active ones.
    pub(crate) fn all(prompt: &'a Prompt, dialect: &Dialect) -> Vec<Self> {
        let is_sent = |spec: &&ToolSpec| {
            !dialect.refused_tools.contains(spec)
                && (dialect.openai || prompt.settings().is_active(spec.name()))
        };
        let mut specs: Vec<_> = prompt.tools().iter().map(|spec| &**spec).filter(is_sent).collect();
        if let Some(most) = dialect.max_tools {
            // The last go first, but never those without which a fold would lose something.
            while specs.len() > most
                && let Some(last) = specs.iter().rposition(|it| !ToolSpec::is_recall(it.name()))
            {
                specs.remove(last);
            }
        }
        specs.into_iter().map(|spec| Self::fitted(spec, dialect)).collect()
    }

    fn fitted(spec: &'a ToolSpec, dialect: &Dialect) -> Self {
        let (mut schema, mut most) = (schema::mended(spec.parameters()), dialect.max_description);
        if dialect.simplified_tools.contains(spec) {
            schema = Cow::Owned(schema::simplified(&schema));
            most = most.or(Some(SHORT_DESCRIPTION));
        }
        let whole = spec.description();
        let end = most.and_then(|most| whole.char_indices().nth(most));
        let description = end.map_or(whole, |(offset, _)| &whole[..offset]);
        Self { spec, name: tool_name(spec.name()), description, schema }
    }
}

impl Request<'_> {
    /// The names of the active tools, if the request also holds some that are not.
    pub(crate) fn allowed_tools(&self) -> Option<Vec<&str>> {
        let settings = self.prompt.settings();
        settings.active_tools()?;
        let active = self.tools.iter().filter(|tool| settings.is_active(tool.spec.name()));
        let names: Vec<_> = active.map(|tool| &*tool.name).collect();
        (names.len() < self.tools.len()).then_some(names)
    }
}
