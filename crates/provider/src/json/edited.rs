use std::fmt::{self, Display};

use super::{Json, Object};

/// An object that is being written. Members that are not set stay as their writer spelt them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Edited(Vec<(String, String)>);

impl Edited {
    pub(crate) fn get(&self, key: &str) -> Option<Json<'_>> {
        let (_, json) = self.0.iter().find(|(own, _)| own == key)?;
        (json != "null").then_some(Json(json))
    }

    /// Sets a member. `json` must display as valid JSON.
    pub(crate) fn set(&mut self, key: &str, json: impl Display) -> &mut Self {
        *self.entry(key) = json.to_string();
        self
    }

    /// Adds to the string under `key`, if `piece` is a string that is not empty.
    pub(crate) fn append(&mut self, key: &str, piece: Option<Json<'_>>) {
        let Some(piece) = piece.filter(|piece| !piece.escaped().is_empty()) else { return };
        let json = self.entry(key);
        if json.pop() == Some('"') {
            json.extend([piece.escaped(), "\""]);
        } else {
            piece.as_str().clone_into(json);
        }
    }

    /// Takes over those of `keys` that `other` has.
    pub(crate) fn copy(&mut self, other: &Object<'_>, keys: &[&str]) -> &mut Self {
        for key in keys {
            if let Some(json) = other.get(key) {
                self.set(key, json);
            }
        }
        self
    }

    /// Takes over each member of `other` that is not `null`.
    pub(crate) fn update(&mut self, other: &Object<'_>) -> &mut Self {
        self.copy(other, &other.keys().collect::<Vec<_>>())
    }

    pub(crate) fn remove(&mut self, key: &str) -> &mut Self {
        self.0.retain(|(own, _)| own != key);
        self
    }

    /// Sets a member to an array, or removes it if there are no `elements`.
    pub(crate) fn set_list(&mut self, key: &str, elements: &[impl Display]) -> &mut Self {
        if elements.is_empty() { self.remove(key) } else { self.set(key, array(elements)) }
    }

    /// Whether every member is `null` or an empty string.
    pub(crate) fn is_blank(&self) -> bool {
        self.0.iter().all(|(_, json)| json == "null" || json == "\"\"")
    }

    fn entry(&mut self, key: &str) -> &mut String {
        let index = self.0.iter().position(|(own, _)| own == key).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push((key.to_owned(), String::new()));
        }
        &mut self.0[index].1
    }
}

impl From<&Object<'_>> for Edited {
    fn from(object: &Object<'_>) -> Self {
        Self(object.members().map(|(key, json)| (key.to_owned(), json.to_string())).collect())
    }
}

impl Display for Edited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (index, (key, json)) in self.0.iter().enumerate() {
            write!(f, "{}{}:{json}", if index == 0 { "" } else { "," }, quoted(key))?;
        }
        f.write_str("}")
    }
}

/// The array of `elements`, each of which displays as JSON.
pub(crate) fn array(elements: impl IntoIterator<Item: Display>) -> String {
    let elements: Vec<_> = elements.into_iter().map(|element| element.to_string()).collect();
    format!("[{}]", elements.join(","))
}

/// `text` as a JSON string.
pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
