//! `foldback replay` on many logs: what they cost together, with each call counted once.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldback::replay::{CostModel, Recording, Replay};
use serde::Serialize;
use tokio::runtime::Handle;

use super::files::{LOOKED_FOR, read_all};
use super::repeats::{EarlierLog, count_each_call_once};
use super::report::Report;
use super::totals::{Log, Totals};
use super::{Args, Plan, Source, left_out, outputs};
use crate::exit::{describe, usage};
use crate::options::Choice;
use crate::screen::Screen;
use crate::spending::write_page;
use crate::terminal::{self, Palette, counted, one_line};

/// What came of reading one file.
enum Read {
    Log(Box<Log>),
    Earlier(EarlierLog),
}

#[derive(Serialize)]
pub(super) struct Failure {
    source: String,
    error: String,
}

pub(super) fn run(args: &Args, choice: Choice, screen: &Screen) -> Result<()> {
    if args.requests.is_some() {
        return Err(usage("--requests takes one log, without --since or --by; name one file"));
    }
    outputs::check_page(args)?;
    for path in args.paths.iter().filter(|&path| path != Path::new("-")) {
        path.metadata().with_context(|| Source::File(path).to_string())?;
    }
    let runtime = Handle::current();
    let mut files = read_all(&args.paths, args.max_bytes, |path, recording| {
        runtime.block_on(read(path, &recording, args, choice))
    });
    // Several of the paths may lead to one file.
    let mut seen = HashSet::new();
    files.retain(|(path, _)| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));

    let (mut logs, mut failed, mut earlier) = (Vec::new(), Vec::new(), Vec::new());
    for (path, file) in files {
        match file {
            Ok(Read::Log(log)) => logs.push(*log),
            Ok(Read::Earlier(log)) => earlier.push(log),
            Err(error) => {
                let (source, error) =
                    (Source::at(&path).to_string(), one_line(&describe(&error), 500));
                screen.warning(&format!("{source}: {error}"));
                failed.push(Failure { source, error });
            }
        }
    }
    let sources: Vec<_> = args.paths.iter().map(|path| Source::at(path).to_string()).collect();
    let source =
        if sources.len() > 3 { counted(sources.len(), "path") } else { sources.join(", ") };
    ensure!(
        !logs.is_empty() || !earlier.is_empty(),
        "{source}: no log here could be replayed; logs are looked for in {LOOKED_FOR}"
    );
    if let Some(left_out) = left_out(skipped_in(&logs).into_iter()) {
        screen.notice(&format!("{source}: {left_out}"));
    }

    count_each_call_once(&mut logs, &earlier, args.scope.since);
    let totals = Totals::new(source, logs, failed, args);
    if let Some(out) = &args.html {
        write_page(&[totals.statement()], out)?;
    }
    let text = match args.json {
        true => terminal::json(&totals.json()?)? + "\n",
        false => totals.text(Palette::stdout()),
    };
    Ok(terminal::print(&text)?)
}

async fn read(path: &Path, recording: &Recording, args: &Args, choice: Choice) -> Result<Read> {
    let calls = || recording.calls().iter().chain(recording.side_calls());
    if args.scope.since.is_some() && calls().all(|call| call.time < args.scope.since) {
        let ids = calls().filter_map(|call| call.id).collect();
        return Ok(Read::Earlier(EarlierLog { lineage: recording.lineage().to_vec(), ids }));
    }
    let plan = Plan::new(choice, recording)?;
    let replay = Replay::play(recording, &plan.policy).await?;
    let costs = CostModel::new(&replay, args.pricing(recording, choice));
    let report = Report::new(Source::at(path).to_string(), recording, &replay, &costs, &plan).await;
    let name = match &args.paths[..] {
        [folder] if folder != path => path.strip_prefix(folder).unwrap_or(path),
        _ => path,
    };
    Ok(Read::Log(Box::new(Log::new(Source::at(name).to_string(), report, recording))))
}

fn skipped_in(logs: &[Log]) -> BTreeMap<&str, usize> {
    let mut skipped = BTreeMap::new();
    for (kind, count) in logs.iter().flat_map(|log| &log.skipped) {
        *skipped.entry(kind.as_str()).or_default() += count;
    }
    skipped
}
