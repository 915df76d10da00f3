use std::sync::Arc;

use crate::item::{Call, Kind, ToolKind};
use crate::json::{Edited, Json, Object, array};
use crate::raw::RawRequest;

/// What the client may see of one round. The request decides most of it, by what it offered the model,
/// and what follows decides the last three fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offered {
    /// The names of the client's tools.
    pub(crate) theirs: Arc<[String]>,
    /// Those of the recall tools that a fold added, whose calls the client must not see.
    pub(crate) ours: Vec<String>,
    /// Whether the client would take the texts of two rounds as two JSON values.
    pub(crate) wants_typed_answer: bool,
    /// The start of the line that stands for the gap in each clip that the request shows.
    pub(crate) gap_lines: Vec<String>,
    /// Whether we answer the client's calls too, since one of them copies a clip.
    pub(crate) hides_all_calls: bool,
    /// Whether the client gets the round without its text, which would spoil a typed answer.
    pub(crate) hides_text: bool,
    /// Whether the round was given up before the client had any of it.
    pub(crate) is_void: bool,
}

impl Offered {
    /// For a `request` whose history the provider holds, with the clips that had these
    /// [`gap_lines`](super::Relay::gap_lines).
    pub fn after_clips(request: &RawRequest<'_>, gap_lines: Vec<String>) -> Self {
        let wants_typed_answer = request.protocol().wire().wants_typed_answer(request.members());
        Self { wants_typed_answer, gap_lines, ..Self::default() }
    }

    /// Whether another round may follow this one.
    pub(crate) fn may_hide(&self) -> bool {
        !self.ours.is_empty() || !self.gap_lines.is_empty()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.theirs.iter().chain(&self.ours)
    }

    pub(crate) fn is_ours(&self, name: &str) -> bool {
        self.hides_all_calls || self.ours.iter().any(|ours| ours == name)
    }

    pub(crate) fn is_our_call(&self, kind: &Kind<'_>) -> bool {
        match kind {
            Kind::Call(Call { name: Some(name), tool: ToolKind::Function, .. }) => {
                self.is_ours(name)
            }
            Kind::Call(call @ Call { tool: ToolKind::Custom | ToolKind::Special, .. }) => {
                self.hides_all_calls && !call.needs_client
            }
            _ => false,
        }
    }

    /// Whether the client gets nothing of the round, if another follows it.
    pub(crate) fn hides_round(&self) -> bool {
        self.is_void || self.wants_typed_answer && !self.hides_text
    }

    /// Whether `kind` is a call that would hand the client a clip as if it were the whole.
    pub(crate) fn copies_a_clip(&self, kind: &Kind<'_>) -> bool {
        let Kind::Call(call) = kind else { return false };
        !self.gap_lines.is_empty() && !self.is_our_call(kind) && {
            let call = call.to_call();
            // Escapes are undone, since the line may be in Chinese.
            let arguments = Json::parse(call.arguments())
                .map_or_else(|_| call.arguments().into(), Json::compact);
            self.gap_lines.iter().any(|line| arguments.contains(line))
        }
    }

    /// `response` without our tools, if it repeats them among its request's.
    pub(crate) fn unlisted(&self, response: &Object<'_>) -> Option<Edited> {
        let is_ours =
            |tool: &Object<'_>| tool.text("name").is_some_and(|name| self.ours.contains(&name));
        let (ours, theirs): (Vec<_>, Vec<_>) = response.children("tools").partition(is_ours);
        let tools = array(theirs.iter().map(Object::json));
        (!ours.is_empty()).then(|| Edited::from(response).set("tools", tools).clone())
    }
}
