//! The logs in a folder, and the ones that a log refers to.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldback::replay::{Format, ReadError, Recording};
use indicatif::{ProgressBar, ProgressFinish};
use rayon::prelude::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};
use walkdir::WalkDir;

use super::Source;

const EXTENSIONS: [&str; 4] = ["json", "jsonl", "ndjson", "traj"];

/// Which files of a folder [`read_all`] reads, for an error's message.
pub(super) const LOOKED_FOR: &str =
    "files that end in .json, .jsonl, .ndjson or .traj, with or without .zst";

/// The folders in which Claude Code keeps what belongs to a session.
const SIDE_FOLDERS: [&str; 4] = ["subagents", "tool-results", "workflows", "remote-agents"];

/// The indexes that Claude Code and Codex keep of their sessions.
const INDEXES: [&str; 3] = ["sessions-index.json", "session_index.jsonl", "history.jsonl"];

/// The two folders between which Codex moves its logs.
const CODEX_FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];

/// Gives `each` every log at or under `paths`, on all cores. The outcomes are in the order of the
/// paths, and within a folder in that of the names. An agent's side files have none.
pub(super) fn read_all<T: Send>(
    paths: &[PathBuf],
    max_bytes: u64,
    each: impl Fn(&Path, Recording) -> Result<T> + Sync,
) -> Vec<(PathBuf, Result<T>)> {
    let files: Vec<_> = paths.iter().flat_map(|path| files_in(path)).collect();
    let progress = ProgressBar::new(files.len() as u64).with_finish(ProgressFinish::AndClear);
    let outcomes = files.into_par_iter().with_max_len(1).filter_map(|(path, listed)| {
        let recording = listed.and_then(|()| read_listed(&path, max_bytes)).transpose();
        let outcome = recording.map(|recording| each(&path, recording?));
        progress.inc(1);
        Some((path, outcome?))
    });
    // In a scope even a single file is read on the pool, so `each` may block on a future.
    rayon::scope(|_| outcomes.collect())
}

/// The files that may be logs, in order of name, and any place that could not be listed.
fn files_in(root: &Path) -> Vec<(PathBuf, Result<()>)> {
    if !root.is_dir() {
        return vec![(root.to_owned(), Ok(()))];
    }
    // A link that leads nowhere is kept, so that it is reported.
    let is_log = |path: &Path| log_name(path).is_some() && (path.is_file() || !path.exists());
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    let files = entries.filter_map(|entry| match entry {
        Ok(entry) => is_log(entry.path()).then(|| (entry.into_path(), Ok(()))),
        Err(error) => Some((error.path().unwrap_or(root).to_owned(), Err(error.into()))),
    });
    files.collect()
}

/// Reads one of the [`files_in`] a folder. It is `None` for a file that an agent keeps beside its
/// logs, and for the log of a session in which nothing was said.
fn read_listed(path: &Path, max_bytes: u64) -> Result<Option<Recording>> {
    let source = Source::at(path);
    let error = match source.recording_in(&source.bytes(max_bytes)?, max_bytes) {
        Ok(recording) => return Ok(Some(recording)),
        Err(error) => error,
    };
    match error.downcast_ref() {
        Some(ReadError::Empty(Format::ClaudeCode | Format::Codex)) => Ok(None),
        Some(ReadError::Transcript(_)) if is_side_file(path) => Ok(None),
        _ => Err(error),
    }
}

fn is_side_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_of_a_sub_agent = name.starts_with("agent-") && name.ends_with(".jsonl");
    let in_side_folder = path.iter().any(|folder| is_among(folder, &SIDE_FOLDERS));
    name.ends_with(".meta.json")
        || INDEXES.contains(&&*name)
        || in_side_folder && !is_of_a_sub_agent
}

/// The log of a Codex thread, whose name ends in the thread's id. It may be of another day than the
/// log at `fork`, or be archived.
pub(super) fn codex_log_near(fork: &Path, thread_id: &str) -> Option<PathBuf> {
    let fork = fork.canonicalize().ok()?;
    let is_part_of_a_date = |folder: &&Path| {
        folder.file_name().and_then(OsStr::to_str).is_some_and(|name| name.parse::<u16>().is_ok())
    };
    let top = fork.ancestors().skip(1).find(|folder| !is_part_of_a_date(folder))?;
    let mut roots = vec![top.to_owned()];
    if is_among(top.file_name().unwrap_or_default(), &CODEX_FOLDERS) {
        roots = CODEX_FOLDERS.map(|name| top.with_file_name(name)).into();
    }
    // The depth is that of YEAR/MONTH/DAY/FILE.
    let entries = roots.into_iter().flat_map(|root| WalkDir::new(root).max_depth(4)).flatten();
    let mut paths = entries.map(walkdir::DirEntry::into_path);
    paths.find(|path| *path != fork && log_name(path).is_some_and(|name| name.ends_with(thread_id)))
}

/// A file's name without its extensions, if they are those of a log.
fn log_name(path: &Path) -> Option<String> {
    let is_packed = is_among(path.extension()?, &["zst"]);
    let unpacked = if is_packed { Path::new(path.file_stem()?) } else { path };
    let name = unpacked.file_stem()?.to_string_lossy();
    is_among(unpacked.extension()?, &EXTENSIONS).then(|| name.into_owned())
}

fn is_among(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|known| name.eq_ignore_ascii_case(known))
}
