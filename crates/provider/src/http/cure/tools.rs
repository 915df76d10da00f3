//! Cures for the tools' definitions.

use foldback_llm::Prompt;

use crate::encode::{Dialect, Tool};
use crate::schema::ToolSpec;

/// Once this many tools had to be simplified, all are, since each would cost a refused request.
const SIMPLIFIED_ONE_BY_ONE: usize = 3;

/// Leaves out the last tools, so that there are at `most` so many.
pub(super) fn limit(most: usize, prompt: &Prompt, dialect: &mut Dialect) -> Option<String> {
    let before = Tool::all(prompt, dialect);
    if most <= 1 || most >= before.len() || dialect.max_tools.replace(most) == Some(most) {
        return None;
    }
    let after = Tool::all(prompt, dialect);
    let gone = before.iter().filter(|tool| after.iter().all(|kept| kept.name != tool.name));
    let names: Vec<_> = gone.map(|tool| tool.spec.name()).collect();
    Some(format!("without the tools {}", names.join(", ")))
}

/// Gives way on the tool that the server pointed at by its `name` or its `place` in the list.
pub(super) fn blame(
    name: Option<&str>,
    place: Option<usize>,
    prompt: &Prompt,
    dialect: &mut Dialect,
) -> Option<String> {
    let sent = Tool::all(prompt, dialect);
    let named = name.and_then(|name| sent.iter().find(|tool| tool.name.eq_ignore_ascii_case(name)));
    let tool = named.or_else(|| sent.get(place?))?.spec;
    // A server that points at one tool after another takes none, and the user must hear of that.
    let is_general = dialect.refused_tools.len() >= 2 && dialect.refused_tools.len() >= sent.len();
    (!is_general).then(|| give_way(tool, prompt, dialect))
}

/// Simplifies `tool`, which the server has refused, or leaves it out if that was already tried.
pub(super) fn give_way(tool: &ToolSpec, prompt: &Prompt, dialect: &mut Dialect) -> String {
    let simplified = &mut dialect.simplified_tools;
    if simplified.contains(tool) {
        dialect.refused_tools.push(tool.clone());
        format!("without the tool {}", tool.name())
    } else if simplified.len() < SIMPLIFIED_ONE_BY_ONE + dialect.refused_tools.len() {
        simplified.push(tool.clone());
        format!("with a simpler definition of the tool {}", tool.name())
    } else {
        let rest: Vec<_> = prompt
            .tools()
            .iter()
            .filter(|other| !simplified.contains(other))
            .map(|other| ToolSpec::clone(other))
            .collect();
        simplified.extend(rest);
        "with a simpler definition of every tool".to_owned()
    }
}
