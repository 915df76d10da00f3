use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Names a conversation. Two tenants can use the same name, each in a namespace of its own.
///
/// Both parts are any text. Ids sort by namespace and then by name, byte by byte.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ConversationId {
    namespace: Arc<str>,
    name: Arc<str>,
}

impl ConversationId {
    /// The conversation `name` in `namespace`.
    pub fn new(namespace: impl AsRef<str>, name: impl AsRef<str>) -> Self {
        Self { namespace: namespace.as_ref().into(), name: name.as_ref().into() }
    }

    /// Its namespace. The default one is empty.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Its name within the namespace.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Writes `namespace/name`, or the name alone in the default namespace, with control characters
/// escaped. This is for people: two ids can look the same.
impl fmt::Display for ConversationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        let mut shown = String::new();
        for character in [self.namespace(), slash, self.name()].into_iter().flat_map(str::chars) {
            if character.is_control() {
                shown.extend(character.escape_default());
            } else {
                shown.push(character);
            }
        }
        f.pad(&shown)
    }
}

impl From<&str> for ConversationId {
    fn from(name: &str) -> Self {
        Self::new("", name)
    }
}

impl From<String> for ConversationId {
    fn from(name: String) -> Self {
        Self::new("", name)
    }
}

impl From<&String> for ConversationId {
    fn from(name: &String) -> Self {
        Self::new("", name)
    }
}

impl<N: AsRef<str>, M: AsRef<str>> From<(N, M)> for ConversationId {
    fn from((namespace, name): (N, M)) -> Self {
        Self::new(namespace, name)
    }
}

impl From<&Self> for ConversationId {
    fn from(id: &Self) -> Self {
        id.clone()
    }
}
