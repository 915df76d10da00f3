//! Files that are attached to a message.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use foldback::llm::PromptItem;
use foldback::schema::{Content, Document, Image, Part};

use super::Args;
use crate::input::InputLimit;
use crate::text;

#[derive(Debug, clap::Args)]
pub(crate) struct Attach {
    /// Add a PDF, an image or a text file to the first message; may repeat
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
}

impl Attach {
    /// The files, as parts of a message.
    ///
    /// A text that is too long for the budget is clipped, and the model can read the rest. It could
    /// not do so with a PDF or an image, so those must leave a quarter of the budget free.
    pub(crate) fn files(&self, agent: &Args) -> Result<Vec<Part>> {
        let limit = agent.input_limit();
        let read = |path: &PathBuf| read(path, limit).with_context(|| path.display().to_string());
        let files = self.attach.iter().map(read).collect::<Result<Vec<_>>>()?;
        let is_text =
            |part: &Part| matches!(part, Part::Document(file) if file.as_text().is_some());
        let whole: Content = files.iter().filter(|part| !is_text(part)).cloned().collect();
        let policy = agent.setup.budget.policy()?;
        if !whole.is_empty()
            && let Some(budget) = policy.request_limit(0)
        {
            let tokens = policy.count_item(&PromptItem::User(whole.into()));
            ensure!(
                tokens <= budget / 4 * 3,
                "the attached PDFs and images take about {tokens} tokens; raise --budget to {} or more",
                (tokens.div_ceil(3) * 4).next_multiple_of(1_000)
            );
        }
        Ok(files)
    }
}

/// The file at `path`, as a PDF, an image or a text. Its content decides which, and not its name.
fn read(path: &Path, limit: InputLimit) -> Result<Part> {
    let bytes = &limit.read(File::open(path)?)?[..];
    // The folders on the way to it are nothing that the model needs to know.
    let name = &*path.file_name().unwrap_or_default().to_string_lossy();
    ensure!(!bytes.is_empty(), "the file is empty");
    if bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start().starts_with(b"%PDF-")
    {
        return Ok(Document::pdf(name, bytes).into());
    }
    if let Some(media_type) = image_type(bytes) {
        let data = BASE64_STANDARD.encode(bytes);
        return Ok(Image::Base64 { media_type: media_type.to_owned(), data }.into());
    }
    let text = text::decode(bytes).ok().context(
        "this is not a PDF, a PNG, JPEG, GIF or WebP image, or a text in UTF-8; save it as one of those",
    )?;
    Ok(Document::text(name, text).into())
}

/// The image formats that every provider takes.
fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
