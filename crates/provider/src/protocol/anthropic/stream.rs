//! Numbered blocks between a start and a stop.

use std::collections::HashMap;

use foldback_llm::Delta;

use super::read::refusal;
use crate::decode::{Arguments, Assembler, Failure, OnDelta, Progress, invalid};
use crate::json::{Edited, Json, Object, array, elements, quoted};

#[derive(Default)]
pub(super) struct Blocks {
    message: Edited,
    usage: Edited,
    blocks: Vec<Block>,
    /// For each `index`, the place in `blocks` of the latest block that had it.
    by_index: HashMap<Option<u64>, usize>,
    progress: Progress,
}

struct Block {
    members: Edited,
    citations: Vec<String>,
    input: Arguments,
}

impl Assembler for Blocks {
    fn event(
        &mut self,
        kind: &str,
        data: &Object<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<(), Failure> {
        match kind {
            "message_start" => {
                let message = data.child("message");
                self.blocks = message.children("content").map(|block| Block::new(&block)).collect();
                self.by_index.clear();
                self.usage.update(&message.child("usage"));
                self.message = Edited::from(&message);
            }
            "content_block_start" => {
                let block = data.child("content_block");
                block.filled("text").inspect(|text| on_delta(Delta::Text(text)));
                let begun =
                    if block.is("type", "tool_use") { Progress::Calls } else { Progress::Prose };
                self.progress = self.progress.max(begun);
                // Some gateways open a call twice.
                self.blocks.pop_if(|open| open.is_empty_copy_of(&block));
                self.by_index.insert(data.count("index"), self.blocks.len());
                self.blocks.push(Block::new(&block));
            }
            "content_block_delta" => {
                let Some(&place) = self.by_index.get(&data.count("index")) else {
                    return Err(invalid("the stream continues a block that it never began"));
                };
                self.blocks[place].extend(&data.child("delta"), on_delta);
            }
            "message_delta" => {
                let end = data.child("delta");
                if let Some(reason) = refusal(&end) {
                    let has_text =
                        self.blocks.iter().any(|block| block.members.get("text").is_some());
                    on_delta(Delta::Text(&format!("{}{reason}", if has_text { "\n" } else { "" })));
                }
                self.message.update(&end);
                self.usage.update(&data.child("usage"));
            }
            "message_stop" => self.progress = Progress::Done,
            _ => {}
        }
        Ok(())
    }

    fn progress(&self) -> Progress {
        self.progress
    }

    fn finish(mut self: Box<Self>) -> Option<Edited> {
        let content = array(self.blocks.into_iter().map(Block::finish));
        self.message.set("content", content).set("usage", self.usage);
        (self.progress == Progress::Done).then_some(self.message)
    }
}

impl Block {
    fn new(block: &Object<'_>) -> Self {
        let citations = elements(block.get("citations")).iter().map(Json::to_string).collect();
        Self { members: block.into(), citations, input: Arguments::default() }
    }

    /// Whether it is the call that `other` opens, and has had no arguments.
    fn is_empty_copy_of(&self, other: &Object<'_>) -> bool {
        let own = |key| self.members.get(key).and_then(Json::text);
        other.filled("id").is_some()
            && ["type", "id", "name"].iter().all(|key| own(key) == other.text(key))
            && self.input.is_empty()
            && self.members.get("input").is_none_or(|input| input.compact() == "{}")
    }

    fn extend(&mut self, delta: &Object<'_>, on_delta: OnDelta<'_>) {
        delta.filled("text").inspect(|text| on_delta(Delta::Text(text)));
        delta.filled("thinking").inspect(|text| on_delta(Delta::Reasoning(text)));
        for (key, piece) in delta.members() {
            match key {
                "type" => {}
                "citation" => self.citations.push(piece.to_string()),
                "partial_json" => self.input.push(&piece.text().unwrap_or_default()),
                _ => self.members.append(key, Some(piece)),
            }
        }
    }

    fn finish(mut self) -> Edited {
        if !self.input.is_empty() {
            // Arguments that were cut are not JSON, and are kept as a string.
            let input = self.input.finish();
            let is_object = Object::parse(&input).is_ok();
            self.members.set("input", if is_object { input } else { quoted(&input) });
        }
        if !self.citations.is_empty() {
            self.members.set_list("citations", &self.citations);
        }
        self.members
    }
}
