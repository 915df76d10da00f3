use std::ops::ControlFlow;
use std::path::Path;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use walkdir::DirEntry;

use super::folder::{Folder, Refusal, walk};
use super::page::Page;
use super::text::{Lines, MAX_LINE_BYTES, excerpt};

const MAX_MATCHES: usize = 50;
const LINE_BYTES: usize = 300;
/// A larger file is searched only when it is named. So in a folder, every line is searched whole.
const MAX_FILE_BYTES: u64 = MAX_LINE_BYTES;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Grep {
    /// Text or regular expression
    pattern: String,
    /// Relative path of a file or folder. Default "."
    path: Option<String>,
    /// Matches to skip
    offset: Option<usize>,
}

pub(super) fn grep(folder: &Folder, arguments: Grep) -> Result<String, Refusal> {
    let Grep { pattern, path, offset } = arguments;
    let (path, offset) = (path.unwrap_or_default(), offset.unwrap_or(0));
    let regex = RegexBuilder::new(&pattern).case_insensitive(true).build();
    let regex = regex.map_err(Refusal::Pattern)?;
    let page = Page::new(MAX_MATCHES);
    let mut search = Search { regex, to_skip: offset, page, too_large: 0, unreadable: 0 };

    let real = folder.resolve(&path)?;
    let flow = match real.is_dir() {
        true => search.tree(folder, &real),
        false => search.file(Lines::open(&real, &path)?, &folder.name_of(&real)),
    };
    let Search { page, too_large, unreadable, .. } = search;
    if flow.is_break() {
        let next = offset + page.lines();
        return Ok(page.continued("offset", next));
    }
    let mut text = page.finished("[No matches]");
    if too_large > 0 {
        let size = MAX_FILE_BYTES >> 20;
        text += &format!(
            "\n[Files over {size} MiB not searched: {too_large}. Give one as the path to search it]"
        );
    }
    if unreadable > 0 {
        text += &format!("\n[Folders, files or lines that could not be read whole: {unreadable}]");
    }
    Ok(text)
}

/// A search under way. It breaks off when its page is full.
struct Search {
    regex: Regex,
    to_skip: usize,
    page: Page,
    too_large: usize,
    unreadable: usize,
}

impl Search {
    fn tree(&mut self, folder: &Folder, top: &Path) -> ControlFlow<()> {
        for entry in walk(top).into_iter().filter_entry(|entry| !is_clutter(entry)) {
            let Ok(entry) = entry else {
                self.unreadable += 1;
                continue;
            };
            if !entry.file_type().is_file() {
                continue;
            }
            if entry.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
                self.too_large += 1;
                continue;
            }
            let name = folder.name_of(entry.path());
            match Lines::open(entry.path(), &name) {
                Ok(lines) => self.file(lines, &name)?,
                Err(Refusal::Binary(_)) => {}
                Err(_) => self.unreadable += 1,
            }
        }
        ControlFlow::Continue(())
    }

    fn file(&mut self, mut lines: Lines, name: &str) -> ControlFlow<()> {
        let read = std::iter::from_fn(|| lines.next_line().transpose());
        for (line, number) in read.zip(1_u64..) {
            let Ok(line) = line else {
                self.unreadable += 1;
                break;
            };
            if line.len() as u64 >= MAX_LINE_BYTES {
                self.unreadable += 1;
            }
            let Some(found) = self.regex.find(&line) else { continue };
            if self.to_skip > 0 {
                self.to_skip -= 1;
                continue;
            }
            let start = if found.end() > LINE_BYTES { found.start() } else { 0 };
            let shown = excerpt(&line, start.saturating_sub(LINE_BYTES / 3), LINE_BYTES);
            if !self.page.push(&format!("{name}:{number}: {}", shown.trim())) {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }
}

/// Hidden entries, installed packages and build caches, which are searched only when named.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    name.as_encoded_bytes().starts_with(b".")
        || name == "node_modules"
        || (entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").is_file())
}
