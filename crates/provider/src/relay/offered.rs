use crate::item::{Call, Kind, ToolKind};
use crate::json::{Edited, Object, array};

/// The names of the tools that a request offers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offered {
    pub(crate) theirs: Vec<String>,
    /// The recall tools that a fold added, whose calls the client must not see.
    pub(crate) ours: Vec<String>,
}

impl Offered {
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.theirs.iter().chain(&self.ours)
    }

    pub(crate) fn is_ours(&self, name: &str) -> bool {
        self.ours.iter().any(|ours| ours == name)
    }

    pub(crate) fn is_our_call(&self, kind: &Kind<'_>) -> bool {
        matches!(kind, Kind::Call(Call { name: Some(name), tool: ToolKind::Function, .. }) if self.is_ours(name))
    }

    /// `response` without our tools, if it repeats them among its request's.
    pub(crate) fn unlisted(&self, response: &Object<'_>) -> Option<Edited> {
        let is_ours = |tool: &Object<'_>| tool.text("name").is_some_and(|name| self.is_ours(&name));
        let (ours, theirs): (Vec<_>, Vec<_>) = response.children("tools").partition(is_ours);
        let tools = array(theirs.iter().map(Object::json));
        (!ours.is_empty()).then(|| Edited::from(response).set("tools", tools).clone())
    }
}
