//! The viewer: one HTML file that holds a run, and needs nothing else.

mod charges;
mod data;
mod entries;
mod sent;
#[cfg(test)]
pub(crate) mod tests;
mod tree;

use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use foldback::ConversationId;
use foldback::proxy::RecordedConversation;
use foldback::replay::{CostModel, Pricing, Recording, Replay};
use foldback::schema::Conversation;
use sha2::{Digest, Sha256};

use crate::options::{Allowance, Choice};
use crate::out_file::OutFile;
use crate::replay::method;
use crate::terminal::escape_in_json;
use data::Data;

const BODY: &str = include_str!("assets/page.html");
const STYLE: &str = concat!(include_str!("assets/colours.css"), include_str!("assets/page.css"));
const SCRIPT: &str = concat!(
    include_str!("assets/dom.js"),
    include_str!("assets/prompt.js"),
    include_str!("assets/search.js"),
    include_str!("assets/address.js"),
    include_str!("assets/cost.js"),
    include_str!("assets/chart.js"),
    include_str!("assets/records.js"),
    include_str!("assets/reading.js"),
    include_str!("assets/detail.js"),
    include_str!("assets/spans.js"),
    include_str!("assets/summary.js"),
    include_str!("assets/main.js"),
);

/// A run to display.
pub(crate) struct Page<'a> {
    title: &'a str,
    /// Where the sizes come from.
    method: String,
    replay: &'a Replay,
    costs: &'a CostModel<'a>,
    allowance: Allowance,
    /// What was replayed, unless that was a stored conversation.
    recording: Option<&'a Recording>,
}

/// Writes the page of a stored conversation, with each prompt built as `choice` says.
pub(crate) async fn of_stored(
    name: &str,
    conversation: &Conversation,
    choice: Choice,
    out: &Path,
) -> Result<()> {
    let allowance = choice.allowance();
    let replay = &Replay::rebuild(conversation, &[], &choice.policy(allowance)?).await?;
    // A live model's calls to keep notes are in the conversation already.
    let mut pricing = Pricing::default();
    pricing.notes_tokens = 0;
    let costs = &CostModel::new(replay, pricing);
    let method = format!(
        "Prompts are not stored: these were built again with the settings given to `foldback view`, \
         so their sizes are computed, and leave out your own tools' definitions. {}",
        method(costs)
    );
    Page { title: name, method, replay, costs, allowance, recording: None }.write(out)
}

/// Writes the page of a conversation that the proxy recorded, with each prompt as it was sent.
pub(crate) fn of_sent(
    id: &ConversationId,
    recording: &RecordedConversation,
    out: &Path,
) -> Result<()> {
    let method = format!(
        "Each prompt is read from the request that the proxy sent, whose exact body \
         `foldback export {} --sent --call N` prints. Sizes are counted with o200k, and costs are \
         computed at list prices, not billed.",
        id.name()
    );
    write(&sent::Sent::read(recording).data(&id.to_string(), &method), out)
}

impl<'a> Page<'a> {
    pub(crate) fn of_recording(
        title: &'a str,
        recording: &'a Recording,
        replay: &'a Replay,
        costs: &'a CostModel<'a>,
        allowance: Allowance,
    ) -> Self {
        let method = format!("Replayed from a recording. {}", method(costs));
        Self { title, method, replay, costs, allowance, recording: Some(recording) }
    }

    pub(crate) fn write(&self, out: &Path) -> Result<()> {
        write(&Data::of(self), out)
    }
}

fn write(data: &Data<'_>, out: &Path) -> Result<()> {
    // Without a `<`, no text can close the element that holds the data.
    let data = escape_in_json(&serde_json::to_string(data)?, |it| it == '<');
    let (style, script) = (hash_source(STYLE), hash_source(SCRIPT));
    let html = format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src {style}; script-src {script}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Foldback</title>
<style>{STYLE}</style>
</head>
<body>
{BODY}
<script type="application/json" id="data">{data}</script>
<script type="module">{SCRIPT}</script>
</body>
</html>
"#
    );
    OutFile::create(out)?.write(html.as_bytes())
}

/// What lets a browser run `code` and nothing else. It hashes the text after normalising line ends.
fn hash_source(code: &str) -> String {
    format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(code.replace("\r\n", "\n"))))
}
