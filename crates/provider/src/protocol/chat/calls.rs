//! Puts calls together from the pieces that a stream sends.
//!
//! By the protocol, a piece's `index` names its call. Real servers leave the index out, give every
//! call the same one, count it up for each piece, or send a new id with each piece. So the name, the
//! id and the index are all taken as evidence.

use std::collections::HashMap;

use crate::decode::Arguments;
use crate::json::{Edited, Json, Object, quoted};
use crate::relay::Offered;

#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    /// For each `index` and each id, the place in `calls` of the latest call that had it.
    by_index: HashMap<u64, usize>,
    by_id: HashMap<String, usize>,
}

#[derive(Default)]
struct Call {
    id: String,
    name: String,
    arguments: Arguments,
    /// Its signature, and the type of a call that is not of a function.
    rest: Edited,
}

/// A piece of a call.
struct Fragment<'a> {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    json: &'a Object<'a>,
}

impl<'a> Fragment<'a> {
    fn read(json: &'a Object<'a>) -> Self {
        let call = super::read::call(json);
        Self {
            index: json.count("index"),
            id: call.id.unwrap_or_default(),
            name: call.name.unwrap_or_default(),
            arguments: call.arguments.map(Json::text_or_json).unwrap_or_default(),
            json,
        }
    }

    fn is_empty(&self) -> bool {
        self.id.is_empty() && self.name.is_empty() && self.arguments.is_empty()
    }
}

impl Calls {
    /// Adds a piece to the call that it continues, or starts a call with it. Returns that call's place.
    pub(super) fn push(&mut self, piece: &Object<'_>, tools: &Offered) -> Option<usize> {
        let fragment = Fragment::read(piece);
        let place = match self.likely_call(&fragment) {
            Some(place) if self.calls[place].has_more_name_in(&fragment, tools) => {
                self.calls[place].name.push_str(&fragment.name);
                place
            }
            Some(place) if self.calls[place].goes_on_with(&fragment) => place,
            _ if fragment.is_empty() => return None,
            _ => {
                self.calls.push(Call::default());
                self.calls.len() - 1
            }
        };
        self.extend(place, fragment);
        Some(place)
    }

    /// The name so far of the call at `place`.
    pub(super) fn name(&self, place: usize) -> &str {
        &self.calls[place].name
    }

    /// Each call's name so far.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.calls.iter().map(|call| call.name.as_str())
    }

    /// Whether the last call may yet prove to be one of ours, or prove not to be.
    pub(super) fn is_undecided(&self, tools: &Offered) -> bool {
        self.calls.last().is_some_and(|call| {
            (call.name.is_empty() || call.arguments.is_empty())
                && tools.ours.iter().any(|ours| ours.starts_with(&call.name))
        })
    }

    /// The calls as a whole response has them.
    pub(super) fn finish(self) -> Vec<Edited> {
        let write = |Call { id, name, arguments, rest }| {
            let is_custom = rest.get("type").is_some();
            let (kind, key) =
                if is_custom { ("custom", "input") } else { ("function", "arguments") };
            let (mut call, mut named) = (rest, Edited::default());
            named.set("name", quoted(&name)).set(key, quoted(&Arguments::finish(arguments)));
            call.set("id", quoted(&id)).set("type", quoted(kind)).set(kind, named);
            call
        };
        self.calls.into_iter().map(write).collect()
    }

    fn likely_call(&self, fragment: &Fragment<'_>) -> Option<usize> {
        let by_index = fragment.index.and_then(|index| self.by_index.get(&index).copied());
        let by_id = self.by_id.get(&fragment.id).copied();
        let last = self.calls.len().checked_sub(1);
        match by_index {
            // Where several calls share an id, the index tells them apart, and the reverse.
            Some(place) if self.calls[place].id == fragment.id => Some(place),
            Some(place) => by_id.or(Some(place)),
            None if fragment.index.is_none() => by_id.or(last),
            None if !fragment.name.is_empty() => None,
            // A new index with only a new id may be a call whose name comes next.
            None if by_id.is_none() && !fragment.id.is_empty() && fragment.arguments.is_empty() => {
                None
            }
            None => by_id.or(last),
        }
    }

    fn extend(&mut self, place: usize, fragment: Fragment<'_>) {
        let call = &mut self.calls[place];
        if let Some(index) = fragment.index.filter(|_| call.name.is_empty()) {
            self.by_index.insert(index, place);
        }
        if call.id.is_empty() && !fragment.id.is_empty() {
            self.by_id.insert(fragment.id.clone(), place);
            call.id = fragment.id;
        }
        if call.name.is_empty() {
            call.name = fragment.name;
        }
        call.arguments.push(&fragment.arguments);
        call.rest.copy(fragment.json, &["extra_content"]);
        if fragment.json.has("custom") {
            call.rest.set("type", quoted("custom"));
        }
    }
}

impl Call {
    /// A fragment with no name always continues a call. One with a name starts a new call if its id
    /// or its name is new, or if it starts new arguments when these are complete.
    fn goes_on_with(&self, fragment: &Fragment<'_>) -> bool {
        let differs = |own: &str, new: &str| !own.is_empty() && !new.is_empty() && own != new;
        let starts_over = || {
            // Some servers open a call with `{}`, and then send its real arguments.
            let is_placeholder = !fragment.id.is_empty() && self.arguments.as_str() == "{}";
            fragment.arguments.starts_with('{') && !is_placeholder && self.arguments.is_complete()
        };
        fragment.name.is_empty()
            || !(differs(&self.id, &fragment.id)
                || differs(&self.name, &fragment.name)
                || starts_over())
    }

    /// Whether the name so far is only the start of an offered tool's, and `fragment` has more of it.
    fn has_more_name_in(&self, fragment: &Fragment<'_>, tools: &Offered) -> bool {
        let may_continue = !self.name.is_empty()
            && !fragment.name.is_empty()
            && self.arguments.is_empty()
            && (fragment.id.is_empty() || fragment.id == self.id);
        may_continue && {
            let longer = format!("{}{}", self.name, fragment.name);
            tools.names().any(|name| name.starts_with(&longer))
        }
    }
}
