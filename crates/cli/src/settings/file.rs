//! The `foldback.toml` files. No error quotes a value, since any may be a secret.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use toml::de::{DeTable, DeValue};

use super::config_folder;
use crate::exit::usage;
use crate::replay::DEFAULT_BUDGET;
use crate::screen::Screen;
use crate::serve::DEFAULT_HISTORY_BUDGET;
use crate::text;

pub(crate) const FILE_NAME: &str = "foldback.toml";
const MAX_BYTES: u64 = 64 << 20;

/// These run nothing, read nothing and send nothing anywhere new, so any folder may set them.
const HARMLESS: &str = "model notes stream max-run-tokens max-run-cost max-run-time \
    max-input-bytes max-reply-bytes max-result-bytes max-retry-after \
    connect-timeout idle-timeout tool-timeout serve.notes serve.idle-timeout";
/// The defaults that bound what a run spends. Any folder may lower them, and none raise them.
const CEILINGS: [(&str, usize); 6] = [
    ("budget", DEFAULT_BUDGET),
    ("history-budget", DEFAULT_BUDGET),
    ("max-steps", 200),
    ("retries", 3),
    ("serve.budget", DEFAULT_HISTORY_BUDGET),
    ("serve.history-budget", DEFAULT_HISTORY_BUDGET),
];

pub(super) struct File {
    pub(super) path: PathBuf,
    /// By the setting's name, which for one in a table is as in `serve.port`.
    pub(super) entries: BTreeMap<String, Entry>,
}

pub(super) struct Entry {
    pub(super) line: usize,
    /// As they would be typed after the flag.
    pub(super) values: Vec<String>,
}

impl File {
    /// Reads the file that the user named, or else their own and, below it, the working folder's.
    pub(super) fn read_all(
        flag: Option<&PathBuf>,
        known: &[String],
        screen: &Screen,
    ) -> Result<Vec<Self>> {
        let read = |path: PathBuf| {
            let entries = read_with(&path, |text| parse(text, known))?;
            anyhow::Ok(Self { path, entries })
        };
        let in_variable = std::env::var_os("FOLDBACK_CONFIG").filter(|path| !path.is_empty());
        if let Some(named) = flag.cloned().or(in_variable.map(PathBuf::from)) {
            return Ok(vec![read(named)?]);
        }
        let own = config_folder().map(|folder| folder.join(FILE_NAME)).filter(|own| own.exists());
        let local = PathBuf::from(FILE_NAME);
        let is_own =
            own.as_ref().and_then(|own| own.canonicalize().ok()) == local.canonicalize().ok();
        let mut files = Vec::from_iter(own.map(read).transpose()?);
        if is_own || !local.is_file() {
            return Ok(files);
        }
        // Anyone may have written the working folder's file.
        let local = read(local)?;
        if let Some(need) = local.entries.iter().find_map(need_for_trust) {
            screen.warning(&format!(
                "./{FILE_NAME} is not used, because it {need}; if you trust it, pass --config {FILE_NAME}"
            ));
            return Ok(files);
        }
        if let Some(own) = files.first()
            && let Some((name, _)) = local.entries.iter().find(|&(name, entry)| {
                own.entries.get(name).is_some_and(|own| own.values != entry.values)
            })
        {
            let own = own.path.display();
            screen.aside(&format!("./{FILE_NAME} sets {name}, but {own} ranks above it"));
        }
        files.push(local);
        Ok(files)
    }

    /// A path in the file starts from the file's folder, or from home if it opens with `~/`.
    pub(super) fn resolve(&self, value: &str) -> PathBuf {
        match (value.strip_prefix("~/").zip(dirs::home_dir()), self.path.parent()) {
            (Some((rest, home)), _) => home.join(rest),
            (None, Some(folder)) if !value.contains("://") => folder.join(value),
            _ => value.into(),
        }
    }
}

/// What the entry does that only a file of the user's choosing may, as in `sets mcp`.
fn need_for_trust((name, entry): (&String, &Entry)) -> Option<String> {
    let Some((_, ceiling)) = CEILINGS.iter().find(|(bounded, _)| bounded == name) else {
        return (!HARMLESS.split(' ').any(|it| it == name)).then(|| format!("sets {name}"));
    };
    let raises = entry.values.iter().any(|value| {
        value.eq_ignore_ascii_case("none") || value.parse().is_ok_and(|it: usize| it > *ceiling)
    });
    raises.then(|| format!("raises {name} above the default of {ceiling}"))
}

/// Parses a file's text. Whatever goes wrong is a usage error that opens with the file's name.
pub(crate) fn read_with<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let read = || {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "it is over 64 MiB, which is a fixed limit");
        parse(&text::decode(&bytes)?)
    };
    read().map_err(|error| usage(format!("{}: {error:#}", path.display())))
}

fn parse(text: &str, known: &[String]) -> Result<BTreeMap<String, Entry>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let line_at = |offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    let root = DeTable::parse(&text).map_err(|error| {
        anyhow!("line {}: {}", line_at(error.span().unwrap_or_default().start), error.message())
    })?;
    let mut written = Vec::new();
    for (key, value) in root.get_ref() {
        match value.get_ref() {
            DeValue::Table(table) => {
                written
                    .extend(table.iter().map(|(inner, value)| (format!("{key}.{inner}"), value)));
            }
            _ => written.push((key.to_string(), value)),
        }
    }
    let mut entries = BTreeMap::new();
    for (key, value) in written {
        let (name, line) = (key.to_lowercase().replace('_', "-"), line_at(value.span().start));
        let place = format!("line {line}: {key}");
        ensure!(
            !name.ends_with("key"),
            "{place}: keys are not read from files; set OPENAI_API_KEY or ANTHROPIC_API_KEY"
        );
        ensure!(known.contains(&name), "{place}: no such setting; there are {}", known.join(", "));
        let values = match value.get_ref() {
            DeValue::Array(items) => items.iter().map(|item| scalar(item.get_ref())).collect(),
            single => scalar(single).map(|value| vec![value]),
        };
        let Some(values) = values else { bail!("{place}: expected text, a number, true or false") };
        ensure!(entries.insert(name, Entry { line, values }).is_none(), "{place}: it is set twice");
    }
    Ok(entries)
}

fn scalar(value: &DeValue<'_>) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.trim().to_owned()),
        DeValue::Integer(number) => Some(number.to_string()),
        DeValue::Float(number) => Some(number.to_string()),
        DeValue::Boolean(value) => Some(value.to_string()),
        _ => None,
    }
}
