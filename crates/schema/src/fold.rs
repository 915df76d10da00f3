use std::any::Any;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{MsgId, is_default};

/// What a budget has folded so far. It is stored, so that a new process builds the same bytes.
///
/// The state describes only what is in the prompt, so its size follows the budget and not the
/// length of the conversation. It is safe to replace it with the default, or to use it with a history
/// that has changed: the next prompt then folds afresh.
///
/// The cut, the markers and the clips are its *contents*. They belong to the code that folds, and a
/// conversation only keeps them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FoldState {
    /// The lower budget that a provider's overflow error led to.
    #[serde(skip_serializing_if = "is_default")]
    pub tightened_budget: Option<usize>,
    /// The budget that was lowered. Under any other budget, the lower one does not apply.
    #[serde(skip_serializing_if = "is_default")]
    pub tightened_from: Option<usize>,
    /// If set, the lower budget applies to this model alone.
    #[serde(skip_serializing_if = "is_default")]
    pub tightened_for: Option<String>,
    /// If set, the lower budget applies only while this message is being answered.
    #[serde(skip_serializing_if = "is_default")]
    pub tightened_during: Option<MsgId>,
    /// The newest message that the contents refer to. Formats 1 and 2 did not store it.
    #[serde(skip_serializing_if = "is_default")]
    reach: Option<MsgId>,
    #[serde(skip_serializing_if = "is_default")]
    was_emptied: bool,
    #[serde(flatten)]
    contents: Contents,
}

impl FoldState {
    /// Its contents, which are parsed once. `None` if it has none, or they are not a `T`.
    pub fn contents<T>(&self) -> Option<&T>
    where
        T: Serialize + DeserializeOwned + Send + Sync + RefUnwindSafe + 'static,
    {
        let Shared { json, parsed } = &**self.contents.0.as_ref()?;
        let parse = || Some(Box::new(serde_json::from_str::<T>(json.as_ref()?).ok()?) as _);
        let parsed: &dyn Any = parsed.get_or_init(parse).as_deref()?;
        parsed.downcast_ref()
    }

    /// A state with the same tightened budget and these contents, which must serialise as an object.
    /// They refer to no message after `reach`.
    #[must_use]
    pub fn with_contents<T>(&self, contents: T, reach: MsgId) -> Self
    where
        T: Serialize + Send + Sync + RefUnwindSafe + 'static,
    {
        let shared = Shared { json: None, parsed: OnceLock::from(Some(Box::new(contents) as _)) };
        Self { reach: Some(reach), contents: Contents(Some(Arc::new(shared))), ..self.cleared() }
    }

    /// A state with nothing folded or clipped, and the same tightened budget.
    #[must_use]
    pub fn cleared(&self) -> Self {
        Self { reach: None, was_emptied: false, contents: Contents::default(), ..self.clone() }
    }

    /// Whether it lost its contents because records were erased or removed. The next prompt then does
    /// not extend the last one.
    pub fn was_emptied(&self) -> bool {
        self.was_emptied
    }

    /// This state without any text that came from records, for when records are erased or removed.
    pub(crate) fn without_text(&self) -> Self {
        Self { was_emptied: self.was_emptied || self.contents.0.is_some(), ..self.cleared() }
    }

    /// What remains once the messages from `removed` on are gone, and their ids are free again.
    pub(crate) fn before(&self, removed: MsgId) -> Self {
        let is_earlier = self.reach.is_some_and(|reach| reach < removed);
        let mut fold = if is_earlier { self.clone() } else { self.without_text() };
        if fold.tightened_during.take_if(|during| *during >= removed).is_some() {
            (fold.tightened_budget, fold.tightened_from, fold.tightened_for) = (None, None, None);
        }
        fold
    }
}

/// A value of a type that this crate does not know. It is stored, compared and shown as JSON.
#[derive(Clone, Default)]
struct Contents(Option<Arc<Shared>>);

struct Shared {
    /// Present if it was read from a store.
    json: Option<String>,
    parsed: OnceLock<Option<Box<dyn Parsed>>>,
}

trait Parsed: Any + Send + Sync + RefUnwindSafe {
    fn to_json(&self) -> Option<Value>;
}

impl<T: Serialize + Send + Sync + RefUnwindSafe + 'static> Parsed for T {
    fn to_json(&self) -> Option<Value> {
        serde_json::to_value(self).ok()
    }
}

impl Contents {
    fn to_json(&self) -> Value {
        let json = self.0.as_ref().and_then(|shared| match &shared.json {
            Some(json) => serde_json::from_str(json).ok(),
            None => shared.parsed.get()?.as_deref()?.to_json(),
        });
        json.unwrap_or_else(|| Map::new().into())
    }
}

impl Serialize for Contents {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Contents {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = Map::deserialize(deserializer)?;
        if fields.is_empty() {
            return Ok(Self(None));
        }
        let json = Some(Value::Object(fields).to_string());
        Ok(Self(Some(Arc::new(Shared { json, parsed: OnceLock::new() }))))
    }
}

impl PartialEq for Contents {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Some(one), Some(another)) => {
                Arc::ptr_eq(one, another) || self.to_json() == other.to_json()
            }
            (one, another) => one.is_none() && another.is_none(),
        }
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_json(), f)
    }
}
