//! What the items of recorded requests say. Each is read once, however many requests hold it.

use std::collections::HashMap;

use foldback::llm::{O200k, Policy, PromptItem};
use foldback::provider::Protocol;
use foldback::provider::wire::{Gist, Json, Object, RawItem, RawRequest};
use foldback::schema::{AssistantMessage, Content, ToolCall, ToolResult};

use crate::show::{kind_of, parts_of};

/// A message, a reply, a result, or a part of a request outside its history. Two items have the same
/// text if they differ only in what the page does not display, such as a cache mark.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Text {
    pub(super) kind: &'static str,
    pub(super) parts: Vec<(String, String)>,
    /// The tool that gave a result, the role of a note, or the type of an item that is no message.
    pub(super) name: Option<String>,
    /// The id of a result's call, or of a reply's first.
    pub(super) call_id: Option<String>,
    pub(super) is_error: bool,
}

/// The index of a [`Text`].
pub(super) type TextId = usize;

pub(super) struct Texts {
    policy: Policy,
    /// Each with its size in tokens.
    pub(super) all: Vec<(Text, usize)>,
    ids: HashMap<Text, TextId>,
    /// By the hash of an item, or a mix of those of the items of one reply.
    by_hash: HashMap<u64, Vec<TextId>>,
    /// Whether the item with each hash is the model's.
    is_reply: HashMap<u64, bool>,
    /// The tool of the latest call with each id.
    tools: HashMap<String, String>,
}

impl Texts {
    pub(super) fn new() -> Self {
        let (all, ids, by_hash, is_reply, tools) = Default::default();
        Self { policy: Policy::default().with_counter(O200k), all, ids, by_hash, is_reply, tools }
    }

    pub(super) fn get(&self, id: TextId) -> &Text {
        &self.all[id].0
    }

    pub(super) fn of_items(&mut self, protocol: Protocol, items: &[RawItem<'_>]) -> Vec<TextId> {
        let (mut ids, mut rest) = (Vec::new(), items);
        while !rest.is_empty() {
            // In Responses, a reply's reasoning, its text and each of its calls are items of their own.
            let is_of_reply = |item: &&RawItem<'_>| {
                let read = || matches!(item.gist(protocol), Gist::Reply(_));
                protocol == Protocol::OpenAiResponses
                    && *self.is_reply.entry(item.hash()).or_insert_with(read)
            };
            let (group, later) = rest.split_at(rest.iter().take_while(is_of_reply).count().max(1));
            let hash = group.iter().fold(0_u64, |mix, item| mix.rotate_left(1) ^ item.hash());
            if !self.by_hash.contains_key(&hash) {
                let read = self.read(protocol, group);
                self.by_hash.insert(hash, read);
            }
            ids.extend(&self.by_hash[&hash]);
            rest = later;
        }
        ids
    }

    /// The tools and the system prompt of a request, and then the rest of its members.
    pub(super) fn of_frame(&mut self, request: &RawRequest<'_>) -> (Vec<TextId>, TextId) {
        let tools = request.members().get("tools").and_then(Json::array).unwrap_or_default();
        let named = |tool: Json<'_>| {
            let object = tool.object().unwrap_or_default();
            let name = object.text("name").or_else(|| object.child("function").text("name"));
            (name.unwrap_or_else(|| object.tag()), tool.as_str().to_owned())
        };
        let system = Some(request.system()).filter(|system| !system.is_empty());
        let preamble = [
            ("tools", tools.into_iter().map(named).collect::<Vec<_>>()),
            ("system", system.into_iter().map(|system| (String::new(), system)).collect()),
        ];
        let preamble = preamble.into_iter().filter(|(_, parts)| !parts.is_empty());
        let preamble =
            preamble.map(|(kind, parts)| self.add_plain(Text { kind, parts, ..Text::default() }));
        let preamble = preamble.collect();

        let shown_apart = ["tools", "system", "instructions", "input", "messages"];
        let others = request.members().members().filter(|(key, _)| !shown_apart.contains(key));
        let parts = others.map(|(key, value)| (key.to_owned(), value.as_str().to_owned()));
        let settings = Text { kind: "settings", parts: parts.collect(), ..Text::default() };
        (preamble, self.add(settings, |_| 0))
    }

    /// Reads one item, or the items of one reply.
    fn read(&mut self, protocol: Protocol, group: &[RawItem<'_>]) -> Vec<TextId> {
        let (mut ids, mut reply) = (Vec::new(), None::<Vec<_>>);
        for item in group {
            let object = Object::parse(item.json()).unwrap_or_default();
            match item.gist(protocol) {
                Gist::Reply(more) => reply.get_or_insert_default().extend_from_slice(more.parts()),
                Gist::Fixed(text) => {
                    let name = Some(object.tag()).filter(|tag| !["", "message"].contains(&&**tag));
                    let kind = if name.is_some() { "other" } else { "note" };
                    let (name, parts) = (name.or(object.text("role")), vec![(String::new(), text)]);
                    ids.push(self.add_plain(Text { kind, parts, name, ..Text::default() }));
                }
                Gist::Input(inputs) => ids.extend(self.read_inputs(&object, inputs)),
            }
        }
        if let Some(reply) = reply.map(AssistantMessage::from_iter) {
            let calls = reply.calls().map(|call| (call.id().to_string(), call.name().to_owned()));
            self.tools.extend(calls);
            let call_id = reply.calls().next().map(|call| call.id().to_string());
            ids.push(self.add_item(&reply.into(), Text { call_id, ..Text::default() }));
        }
        ids
    }

    /// Each result, and then all that the user says as one message.
    fn read_inputs(
        &mut self,
        item: &Object<'_>,
        inputs: Vec<(Option<String>, Content)>,
    ) -> Vec<TextId> {
        let (mut ids, mut said) = (Vec::new(), Vec::new());
        for (call_id, content) in inputs {
            let Some(id) = &call_id else {
                said.extend_from_slice(content.parts());
                continue;
            };
            let has_failed =
                |block: Object<'_>| block.is("tool_use_id", id) && block.is_true("is_error");
            let (name, is_error) =
                (self.tools.get(id).cloned(), item.children("content").any(has_failed));
            let result = ToolResult::new(&ToolCall::new(id.as_str(), "", ""), content);
            let facts = Text { name, call_id, is_error, ..Text::default() };
            ids.push(self.add_item(&result.into(), facts));
        }
        if ids.is_empty() || !said.is_empty() {
            ids.push(self.add_item(&PromptItem::user(Content::from_iter(said)), Text::default()));
        }
        ids
    }

    fn add_item(&mut self, item: &PromptItem, facts: Text) -> TextId {
        let parts = parts_of(item).into_iter();
        // Reasoning that the provider encrypted has no text, and some clients drop it.
        let parts =
            parts.filter(|(label, text)| *label != "(reasoning)" || !text.trim().is_empty());
        let parts = parts.map(|(label, text)| (label.to_owned(), text.into_owned())).collect();
        self.add(Text { kind: kind_of(item), parts, ..facts }, |policy| policy.count_item(item))
    }

    fn add_plain(&mut self, text: Text) -> TextId {
        let whole: String = text.parts.iter().map(|(_, text)| text.as_str()).collect();
        self.add(text, |policy| policy.count_item(&PromptItem::user(whole)))
    }

    fn add(&mut self, text: Text, count: impl FnOnce(&Policy) -> usize) -> TextId {
        *self.ids.entry(text).or_insert_with_key(|text| {
            self.all.push((text.clone(), count(&self.policy)));
            self.all.len() - 1
        })
    }
}
