//! `foldback replay FOLDER`: a line for each log in it, and a total.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use foldback::replay::{Advice, CostModel, Replay, Strategy};
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use walkdir::WalkDir;

use super::report::{RecordedTokens, Report};
use super::{Args, Plan, Source, left_out, recording_in, table};
use crate::exit::{describe, usage};
use crate::options::Choice;
use crate::screen::Screen;
use crate::terminal::{self, Palette, Style, counted, grouped, one_line};

const EXTENSIONS: [&str; 4] = ["json", "jsonl", "ndjson", "traj"];

const METHOD: &str = "Cost is computed, not billed, with output and notes, as a multiple of sending \
    everything or of what the agent sent if it compacted. Replay one log to see its prices.";

/// What `--json` prints.
#[derive(Default, Serialize)]
struct Folder {
    source: String,
    logs: Vec<Report>,
    failed: Vec<Failure>,
    total: Total,
    advice: Option<Advice>,
    #[serde(skip)]
    skipped: BTreeMap<String, usize>,
}

#[derive(Serialize)]
struct Failure {
    source: String,
    error: String,
}

#[derive(Default, Serialize)]
struct Total {
    model_calls: usize,
    baseline_peak_tokens: usize,
    peak_tokens: usize,
    baseline_cost: f64,
    total_cost: f64,
    total_cost_ratio: f64,
    recorded: RecordedTokens,
}

pub(super) async fn run(root: &Path, args: &Args, choice: Choice, screen: &Screen) -> Result<()> {
    if args.requests.is_some() || args.html.is_some() {
        return Err(usage("--requests and --html take one log; name a file in the folder"));
    }
    let (palette, source) = (Palette::stdout(), Source::File(root).to_string());
    let mut folder = Folder { source, ..Folder::default() };
    let print = |line: String| if args.json { Ok(()) } else { terminal::print(&(line + "\n")) };

    let files = files_in(root);
    let progress = ProgressBar::new(files.len() as u64).with_finish(ProgressFinish::AndClear);
    for (path, listed) in files {
        let name = Source::File(path.strip_prefix(root).unwrap_or(&path)).to_string();
        let replayed = async {
            listed?;
            folder.add(&path, args, choice).await
        }
        .await;
        progress.inc(1);
        match replayed {
            Ok(()) => {
                let mut text = Total::of(&folder.logs[folder.logs.len() - 1..]).line(&name);
                if folder.logs.len() == 1 {
                    let headings =
                        line(["model calls", "peak prompt", "folded peak", "cost"], "log");
                    text = format!("{}\n{text}", palette.paint(Style::Dim, headings));
                }
                progress.suspend(|| print(text))?;
            }
            Err(error) => {
                let source = Source::File(&path).to_string();
                let error = one_line(&describe(&error), 500);
                progress.suspend(|| screen.warning(&format!("{source}: {error}")));
                folder.failed.push(Failure { source, error });
            }
        }
    }
    drop(progress);

    ensure!(
        !folder.logs.is_empty(),
        "{}: no log here could be replayed; logs are looked for in files that end in .{}",
        folder.source,
        EXTENSIONS.join(", .")
    );
    let skipped = folder.skipped.iter().map(|(kind, &count)| (kind.as_str(), count));
    if let Some(left_out) = left_out(skipped) {
        screen.notice(&format!("{}: {left_out}", folder.source));
    }
    folder.total = Total::of(&folder.logs);
    folder.advice = Advice::over(folder.logs.iter().map(|log| &log.comparison));
    let text = if args.json { terminal::json(&folder)? } else { folder.ending(palette) };
    Ok(terminal::print(&(text + "\n"))?)
}

/// The files that may be logs, in order of name, and any place that could not be listed.
fn files_in(root: &Path) -> Vec<(PathBuf, Result<()>)> {
    let is_log = |path: &Path| {
        let extension = path.extension().unwrap_or_default();
        // A link that leads nowhere is kept, so that it is reported.
        EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it))
            && (path.is_file() || !path.exists())
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    let files = entries.filter_map(|entry| match entry {
        Ok(entry) => is_log(entry.path()).then(|| (entry.into_path(), Ok(()))),
        Err(error) => Some((error.path().unwrap_or(root).to_owned(), Err(error.into()))),
    });
    files.collect()
}

impl Folder {
    async fn add(&mut self, path: &Path, args: &Args, choice: Choice) -> Result<()> {
        let source = Source::File(path);
        let recording = recording_in(&source.bytes(args.max_bytes)?)?;
        let plan = Plan::new(choice, &recording)?;
        let replay = Replay::play(&recording, &plan.policy).await?;
        let costs = CostModel::new(&replay, args.prices.for_recording(&recording, choice.notes));
        self.logs.push(Report::new(source.to_string(), &recording, &replay, &costs, &plan).await);
        for (kind, count) in recording.skipped() {
            *self.skipped.entry(kind.to_owned()).or_default() += count;
        }
        Ok(())
    }

    /// The total, the method and the closing sentence.
    fn ending(&self, palette: Palette) -> String {
        let mut name = format!("total of {}", counted(self.logs.len(), "log"));
        if !self.failed.is_empty() {
            name += &format!(", without {}", counted(self.failed.len(), "other file"));
        }
        let rows = self.logs.iter().flat_map(|log| &log.policies);
        let mut policies: Vec<_> = rows.filter(|it| it.replayed).map(|it| &*it.label).collect();
        policies.sort_unstable();
        policies.dedup();
        let method = format!("Replayed under the {}. {METHOD}", policies.join(" or the "));
        let compacted = self.logs.iter().any(|log| log.baseline == Strategy::Agent);
        format!(
            "{}\n\n{}\n\n{}",
            palette.paint(Style::Bold, self.total.line(&name)),
            palette.paint(Style::Dim, table::wrapped(&method)),
            palette.paint(Style::Bold, table::verdict(self.advice, compacted)),
        )
    }
}

impl Total {
    fn of(logs: &[Report]) -> Self {
        let mut total = Self::default();
        for Report { replayed, comparison, recorded, .. } in logs {
            let baseline = &comparison.baseline;
            total.model_calls += replayed.model_calls;
            total.baseline_peak_tokens = total.baseline_peak_tokens.max(baseline.peak_tokens);
            total.peak_tokens = total.peak_tokens.max(replayed.peak_tokens);
            total.baseline_cost += baseline.total_cost();
            total.total_cost += replayed.total_cost();
            let tokens = recorded.as_ref().map(|recorded| recorded.tokens).unwrap_or_default();
            total.recorded.input_tokens += tokens.input_tokens;
            total.recorded.cache_read_tokens += tokens.cache_read_tokens;
            total.recorded.output_tokens += tokens.output_tokens;
        }
        let has_cost = total.baseline_cost > 0.0;
        total.total_cost_ratio =
            if has_cost { total.total_cost / total.baseline_cost } else { 1.0 };
        total
    }

    fn line(&self, name: &str) -> String {
        let [calls, before, after] =
            [self.model_calls, self.baseline_peak_tokens, self.peak_tokens].map(grouped);
        line([&calls, &before, &after, &format!("{:.2}x", self.total_cost_ratio)], name)
    }
}

/// The name comes last, so that each line can be printed before the longest name is known.
fn line([calls, before, after, cost]: [&str; 4], name: &str) -> String {
    format!("{calls:>11}  {before:>11}  {after:>11}  {cost:>5}  {name}")
}
