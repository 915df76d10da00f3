//! Texts with citations.
//!
//! The server breaks a text into a block for each cited claim, even in the middle of a sentence. A
//! reply holds such a run of blocks as one text, so that it reads as it should. The blocks' lengths and
//! citations are kept in the reply's opaque data, so that they go back as they came.

use serde_json::{Value, json};

use super::body::Block;
use crate::item::{self, Kind, citation};
use crate::json::Object;

/// Makes one text of each run of text blocks that has a citation.
pub(super) fn join(blocks: &mut [item::Block<'_>]) {
    let is_text = |block: &item::Block<'_>| matches!(block.kind, Kind::Text(_));
    let cited = |block: &item::Block<'_>| -> Vec<Value> {
        let citations = block.json.object().unwrap_or_default().children("citations");
        citations.map(|citation| citation.json().value()).collect()
    };
    for run in blocks.chunk_by_mut(|one, next| is_text(one) && is_text(next)) {
        if !is_text(&run[0]) || run.iter().all(|block| cited(block).is_empty()) {
            continue;
        }
        let mut layout = Vec::new();
        for (index, block) in run.iter_mut().enumerate() {
            let (given, object) = (cited(block), block.json.object().unwrap_or_default());
            let Kind::Text(text) = &mut block.kind else { continue };
            let read = |given: Object<'_>| citation::read(&given, Some(0..text.text.len()));
            text.citations = object.children("citations").map(read).collect();
            text.continues = index > 0;
            layout.push(json!({"bytes": text.text.len(), "citations": given}));
        }
        if let Kind::Text(first) = &mut run[0].kind {
            first.seal.insert("blocks".to_owned(), layout.into());
        }
    }
}

/// The blocks that `text` came in, by its `label`. It is one block if it has been rewritten since.
pub(super) fn blocks<'a>(text: &'a str, label: Option<&'a Value>) -> Vec<Block<'a>> {
    let split = || {
        let (mut blocks, mut rest) = (Vec::new(), text);
        for block in label?.get("blocks")?.as_array()? {
            let text;
            (text, rest) = rest.split_at_checked(block["bytes"].as_u64()?.try_into().ok()?)?;
            let citations = block.get("citations").filter(|list| list.get(0).is_some());
            blocks.push(Block::Text { text, citations });
        }
        rest.is_empty().then_some(blocks)
    };
    split().unwrap_or_else(|| vec![Block::text(text)])
}
