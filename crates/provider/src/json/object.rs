use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer as _};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Json;

/// The members of a JSON object, each still unparsed. One that is `null` counts as absent.
#[derive(Clone, Debug, Default)]
pub struct Object<'a> {
    text: &'a str,
    members: Vec<(Cow<'a, str>, Json<'a>)>,
}

impl<'a> Object<'a> {
    /// Checks that `text` is one JSON object.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        Self::split(text, None).map(|(object, _)| object)
    }

    /// The object without the member `list`, and the elements of that array. It takes one pass, where
    /// asking the object for the array would take two.
    pub(crate) fn split(
        text: &'a str,
        list: Option<&'static str>,
    ) -> serde_json::Result<(Self, Vec<Json<'a>>)> {
        let mut reader = serde_json::Deserializer::from_str(text);
        let parts = reader.deserialize_map(Splitter { text, list })?;
        reader.end().map(|()| parts)
    }

    /// The value that it was read from.
    pub fn json(&self) -> Json<'a> {
        Json(if self.text.is_empty() { "{}" } else { self.text })
    }

    /// Its members in order, those that are `null` too.
    pub fn members(&self) -> impl DoubleEndedIterator<Item = (&str, Json<'a>)> {
        self.members.iter().map(|(key, json)| (&**key, *json))
    }

    /// The keys of its [`members`](Self::members).
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.members().map(|(key, _)| key)
    }

    pub(crate) fn get_or_null(&self, key: &str) -> Option<Json<'a>> {
        self.members().rfind(|(own, _)| *own == key).map(|(_, json)| json)
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<Json<'a>> {
        self.get_or_null(key).filter(|json| json.0 != "null")
    }

    /// The value under the first of `keys` that has one.
    pub fn first(&self, keys: &[&str]) -> Option<Json<'a>> {
        keys.iter().find_map(|key| self.get(key))
    }

    /// Whether there is a value under `key`.
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Whether the value under `key` is `true`.
    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|json| json.0 == "true")
    }

    /// Whether the value under `key` is the string `word`, written without escapes.
    pub fn is(&self, key: &str, word: &str) -> bool {
        self.get(key).is_some_and(|json| json.is_string() && json.escaped() == word)
    }

    /// The string under `key`.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key)?.text()
    }

    /// The string under `key`, unless it is empty.
    pub fn filled(&self, key: &str) -> Option<String> {
        self.text(key).filter(|text| !text.is_empty())
    }

    /// The id under `key`, which some programs write as a number.
    pub fn id(&self, key: &str) -> Option<String> {
        self.get(key).map(Json::text_or_json)
    }

    /// Its `type`, or an empty string if it has none.
    pub fn tag(&self) -> String {
        self.text("type").unwrap_or_default()
    }

    /// The whole number under `key`, quoted or not.
    pub fn count(&self, key: &str) -> Option<u64> {
        self.get(key)?.0.trim_matches('"').trim_end_matches(".0").parse().ok()
    }

    /// The object under `key`, or an empty one.
    pub fn child(&self, key: &str) -> Self {
        self.get(key).and_then(Json::object).unwrap_or_default()
    }

    /// The objects in the array under `key`.
    pub fn children(&self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.get(key).and_then(Json::array).into_iter().flatten().filter_map(Json::object)
    }

    /// Renames keys such as `toolCalls` to `tool_calls`. A key that is already in snake case wins.
    pub(crate) fn in_snake_case(mut self) -> Self {
        let is_camel = |key: &str| key.bytes().any(|byte| byte.is_ascii_uppercase());
        let camel: Vec<_> = self.members.extract_if(.., |(key, _)| is_camel(key)).collect();
        let renamed = camel.into_iter().map(|(key, json)| {
            let mut snake = String::new();
            for letter in key.chars() {
                snake.extend((letter.is_ascii_uppercase() && !snake.is_empty()).then_some('_'));
                snake.push(letter.to_ascii_lowercase());
            }
            (snake.into(), json)
        });
        // Of two members with one key, the later counts.
        self.members.splice(0..0, renamed);
        self
    }

    /// The members with these keys, as values.
    pub(crate) fn pick(&self, keys: &[&str]) -> Map<String, Value> {
        keys.iter().filter_map(|&key| Some((key.to_owned(), self.get(key)?.value()))).collect()
    }

    /// The whole object as a value.
    pub(crate) fn value(&self) -> Map<String, Value> {
        self.members().map(|(key, json)| (key.to_owned(), json.value())).collect()
    }
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Splitter<'a> {
    text: &'a str,
    list: Option<&'static str>,
}

impl<'a> de::Visitor<'a> for Splitter<'a> {
    type Value = (Object<'a>, Vec<Json<'a>>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: de::MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let (mut members, mut list) = (Vec::new(), Vec::<&RawValue>::new());
        while let Some(Key(key)) = map.next_key()? {
            if Some(&*key) == self.list {
                list = map.next_value()?;
            } else {
                members.push((key, Json::of(map.next_value()?)));
            }
        }
        let object = Object { text: self.text.trim(), members };
        Ok((object, list.into_iter().map(Json::of).collect()))
    }
}
