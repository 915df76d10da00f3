//! One `foldback.toml`. No error quotes a value, since any may be a secret.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use crate::exit::usage;
use crate::replay::DEFAULT_BUDGET;
use crate::serve::DEFAULT_HISTORY_BUDGET;
use crate::text;

const MAX_BYTES: u64 = 64 << 20;

/// These run nothing, read nothing and send nothing anywhere new, so any folder may set them.
const HARMLESS: &[&str] = &[
    "model",
    "budget",
    "history-budget",
    "notes",
    "stream",
    "max-steps",
    "max-run-tokens",
    "max-run-cost",
    "max-run-time",
    "max-input-bytes",
    "max-reply-bytes",
    "max-result-bytes",
    "max-retry-after",
    "retries",
    "connect-timeout",
    "idle-timeout",
    "tool-timeout",
    "serve.budget",
    "serve.history-budget",
    "serve.notes",
    "serve.idle-timeout",
];
/// The defaults that bound what a run spends. Any folder may lower them, and none raise them.
const CEILINGS: [(&str, usize); 6] = [
    ("budget", DEFAULT_BUDGET),
    ("history-budget", DEFAULT_BUDGET),
    ("max-steps", 200),
    ("retries", 3),
    ("serve.budget", DEFAULT_HISTORY_BUDGET),
    ("serve.history-budget", DEFAULT_HISTORY_BUDGET),
];
const TRUSTED: &[&str] = &[
    "protocol",
    "base-url",
    "cache-lifetime",
    "system",
    "files",
    "store",
    "namespace",
    "fallback-model",
    "ignore-mcp-hints",
    "serve.port",
    "serve.base-url",
    "serve.openai-base-url",
    "serve.anthropic-base-url",
    "serve.store",
    "serve.max-request-bytes",
];
const TRUSTED_LISTS: &[&str] = &["mcp", "mcp-config", "exclude-tool", "price", "header", "field"];

/// Its values are kept as they would be typed after their flags.
pub(super) struct File {
    path: PathBuf,
    values: BTreeMap<String, Vec<String>>,
}

impl File {
    pub(super) fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), values: read_with(path, parse)? })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn get(&self, name: &str) -> Option<&[String]> {
        self.values.get(name).map(Vec::as_slice)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    /// Something that it does and that only a file of the user's choosing may, as in `sets mcp`.
    pub(super) fn need_for_trust(&self) -> Option<String> {
        let raises = |&(name, ceiling): &(&str, usize)| {
            self.get(name).into_iter().flatten().map(|value| value.trim()).any(|value| {
                value.eq_ignore_ascii_case("none")
                    || value.parse().is_ok_and(|number: usize| number > ceiling)
            })
        };
        let raised = || CEILINGS.into_iter().find(raises);
        match self.names().find(|name| !HARMLESS.contains(name)) {
            Some(name) => Some(format!("sets {name}")),
            None => raised().map(|(name, it)| format!("raises {name} above the default of {it}")),
        }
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

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("File").field("path", &self.path).finish_non_exhaustive()
    }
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

/// A string, a number or a boolean, as it would be typed.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn parse(text: &str) -> Result<BTreeMap<String, Vec<String>>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut table: Map<String, Value> = toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    if let Some(serve) = table.remove("serve") {
        let Value::Object(serve) = serve else { bail!("\"serve\": expected a table") };
        table.extend(serve.into_iter().map(|(name, value)| (format!("serve.{name}"), value)));
    }
    let mut values = BTreeMap::new();
    for (written, value) in &table {
        let name = written.to_lowercase().replace('_', "-");
        let items = items(&name, value).with_context(|| format!("{written:?}"))?;
        ensure!(values.insert(name.clone(), items).is_none(), "{name} is set twice");
    }
    Ok(values)
}

fn items(name: &str, value: &Value) -> Result<Vec<String>> {
    if TRUSTED_LISTS.contains(&name) {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        return items
            .iter()
            .map(scalar)
            .collect::<Option<_>>()
            .context("expected a list of strings");
    }
    if HARMLESS.contains(&name) || TRUSTED.contains(&name) {
        return Ok(vec![scalar(value).context("expected one value")?]);
    }
    if name.ends_with("key") {
        bail!("keys are not read from files; set OPENAI_API_KEY or ANTHROPIC_API_KEY");
    }
    bail!("no such setting; there are {}", [HARMLESS, TRUSTED, TRUSTED_LISTS].concat().join(", "))
}
