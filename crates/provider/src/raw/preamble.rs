//! What a request has before its history: the system prompt and the tools.

use std::borrow::Cow;
use std::ops::Range;

use foldback_llm::Folder;
use twox_hash::XxHash64;

use super::slots::content_of;
use super::{FoldError, RawItem, RawRequest};
use crate::item::Role;
use crate::json::{Json, Object, Splice, elements, range_in};
use crate::relay::Offered;
use crate::schema::ToolSpec;

/// The members of a tool's definition that a [`ToolSpec`] stands for, or that cost nothing.
const USUAL_MEMBERS: &[&str] =
    &["type", "name", "description", "parameters", "input_schema", "strict", "cache_control"];

/// What is known of the last request's preamble, so that one that repeats it is not read again.
#[derive(Clone, Debug, Default)]
pub(super) struct Preamble {
    /// A hash of its JSON.
    hash: Option<u64>,
    /// How many of the request's first items belong to it.
    pub(super) items: usize,
    /// The names of its tools, and of ours.
    pub(super) tools: Offered,
    /// If an item declares the tools, its index and the place of the array in it.
    tools_item: Option<(usize, Range<usize>)>,
    /// The recall tools' definitions, with commas between them.
    recall_tools: String,
}

impl Preamble {
    /// Tells `folder` of the system prompt and the tools of `request`, if they have changed.
    pub(super) fn update(
        &mut self,
        request: &RawRequest<'_>,
        folder: &mut Folder,
    ) -> Result<(), FoldError> {
        if self.hash == Some(hash_of(request, self.items)) {
            return Ok(());
        }
        let wire = request.protocol.wire();
        let mut system = vec![request.system()];
        let tools: Vec<_> =
            elements(request.members().get("tools")).into_iter().map(spec_of).collect();
        let mut names: Vec<_> = tools.iter().map(|tool| tool.name().to_owned()).collect();
        let mut new = Self::default();
        for item in request.items() {
            let read = item.read(request.protocol);
            match read.role {
                Role::System => system.push(content_of(&read.blocks).text().into_owned()),
                Role::Unknown => system.push(item.json().to_owned()),
                Role::User | Role::Assistant => break,
            }
            let list = wire.tools_in(&Object::parse(item.json()).unwrap_or_default());
            if let Some(list) = list.filter(|list| names.is_empty() && list.array().is_some()) {
                names.extend(elements(Some(list)).into_iter().map(|it| spec_of(it).name().into()));
                new.tools_item = Some((new.items, range_in(item.json(), list.as_str())));
            }
            new.items += 1;
        }
        let ours = folder.recall_tools();
        if let Some(taken) = ours.iter().find(|ours| names.iter().any(|name| name == ours.name())) {
            let reason = format!("it has a tool of its own named `{}`", taken.name());
            return Err(FoldError::Unsupported(reason));
        }
        new.recall_tools = ours.iter().map(|tool| wire.tool(tool)).collect::<Vec<_>>().join(",");
        let ours = ours.iter().map(|tool| tool.name().to_owned()).collect();
        new.tools = Offered { theirs: names.into(), ours, ..Offered::default() };
        new.hash = Some(hash_of(request, new.items));
        system.retain(|text| !text.is_empty());
        folder.set_system(system.join("\n\n"));
        folder.set_tools(tools);
        *self = new;
        Ok(())
    }

    /// Adds the recall tools after the client's own: to `items`, which begin with the preamble's,
    /// or else to the `body`.
    pub(super) fn offer_recall(
        &self,
        request: &RawRequest<'_>,
        items: &mut [Cow<'_, str>],
        body: &mut Splice,
    ) {
        let ours = &self.recall_tools;
        let comma = if self.tools.theirs.is_empty() { "" } else { "," };
        match (&self.tools_item, request.members().get_or_null("tools").map(Json::as_str)) {
            (Some((index, list)), _) => {
                items[*index].to_mut().insert_str(list.end - 1, &format!("{comma}{ours}"));
            }
            (None, Some(list)) if list.starts_with('[') => {
                body.insert(range_in(request.body, list).end - 1, format!("{comma}{ours}"));
            }
            (None, _) => request.set_member("tools", format!("[{ours}]"), body),
        }
    }
}

/// A hash of the preamble, if it has `items` items. The item after those is hashed too, as it is
/// what shows that the preamble ends there.
fn hash_of(request: &RawRequest<'_>, items: usize) -> u64 {
    let members = request.protocol.wire().facts().system_key.into_iter().chain(["tools"]);
    let members = members.map(|key| request.members().get(key).map_or("", Json::as_str));
    let hash = members.fold(0, |hash, json| XxHash64::oneshot(hash, json.as_bytes()));
    let items = request.items().iter().take(items + 1).map(RawItem::hash);
    items.fold(hash, |hash, item| XxHash64::oneshot(hash, &item.to_le_bytes()))
}

/// A spec that weighs as much as the definition. Members that it has no place for, such as a
/// grammar or a namespace's tools, are weighed as part of its description.
fn spec_of(definition: Json<'_>) -> ToolSpec {
    let outer = definition.object().unwrap_or_default();
    let tool =
        ["function", "custom"].iter().find_map(|key| outer.get(key)?.object()).unwrap_or(outer);
    let mut description = tool.text("description").unwrap_or_default();
    for key in tool.keys().filter(|key| !USUAL_MEMBERS.contains(key)) {
        description.extend([key.to_owned(), tool.get(key).map(Json::compact).unwrap_or_default()]);
    }
    let schema = tool.get("parameters").or_else(|| tool.get("input_schema"));
    let name = tool.text("name").unwrap_or_else(|| tool.tag());
    ToolSpec::new(name, description, schema.map(Json::value).unwrap_or_default())
}
