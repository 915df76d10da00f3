//! The manual's examples are all compiled, and its links all lead somewhere.

mod json_store;
mod tutorial;

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

const DOC_TESTS: &str = include_str!("../../src/lib.rs");

/// What the checks need of a Markdown file.
#[derive(Default)]
struct Page {
    anchors: Vec<String>,
    links: Vec<String>,
    /// The info strings of the blocks that rustdoc takes for Rust, as it does one that names nothing.
    examples: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let (mut page, mut heading) = (Self::default(), String::new());
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading.push_str(&text),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&heading),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info)))
                    if info.is_empty() || info.starts_with("rust") =>
                {
                    page.examples.push(info.into_string());
                }
                _ => {}
            }
        }
        page
    }

    /// Names a heading as GitHub does, which numbers those that repeat.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let mut names = std::iter::once(name.clone()).chain((1..).map(|n| format!("{name}-{n}")));
        let free = names.find(|name| !self.anchors.contains(name));
        self.anchors.extend(free);
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn is_page(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|extension| extension == "md")
}

fn manual() -> impl Iterator<Item = PathBuf> {
    entries("docs").filter(|path| is_page(path)).chain([root().join("README.md")])
}

fn broken_links(path: &Path) -> Vec<String> {
    let resolves = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { path.into() } else { path.with_file_name(file) };
        match anchor {
            "" => target.exists(),
            _ => is_page(&target) && Page::read(&target).anchors.iter().any(|it| it == anchor),
        }
    };
    let links = Page::read(path).links.into_iter();
    links.filter(|link| !link.contains("://") && !resolves(link)).collect()
}

fn is_untested(path: &Path) -> bool {
    let name = path.strip_prefix(root()).unwrap().to_str().unwrap().replace('\\', "/");
    let attribute = format!(r#"#[doc = include_str!("../../{name}")]"#);
    let included = DOC_TESTS.lines().any(|line| line == attribute);
    Page::read(path).examples.iter().any(|info| !included || info.contains("ignore"))
}

#[test]
fn every_rust_example_is_a_doc_test() {
    assert_eq!(Page::read(&root().join("README.md")).examples[0], "rust,no_run");
    let untested: Vec<_> = manual().filter(|path| is_untested(path)).collect();
    assert!(untested.is_empty(), "include in tests/src/lib.rs, with no `ignore`: {untested:?}");
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let readmes = entries("crates").map(|folder| folder.join("README.md"));
    let pages = manual().chain(readmes.filter(|path| is_page(path)));
    let mut broken: Vec<_> = pages.map(|path| (broken_links(&path), path)).collect();
    broken.retain(|(links, _)| !links.is_empty());
    assert_eq!(broken, []);
}

#[test]
fn a_missing_file_or_anchor_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    let text = "# The `first`, part\n\n## Again\n\n## Again\n\n```sh\n# comment [a](quoted.md)\n```\n\n\
                [a](#the-first-part) [b](page.md#again-1) [c](https://example.com/#d)\n\
                [e](#again-2) [f](#comment) ![g](gone.png) [h](gone.md#again)";
    fs::write(&page, text).unwrap();
    assert_eq!(broken_links(&page), ["#again-2", "#comment", "gone.png", "gone.md#again"]);
}
