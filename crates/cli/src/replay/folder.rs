//! `foldback replay FOLDER`: a line for each log in it, and a total.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use foldback::replay::{Advice, CostModel, Recording, Replay, Strategy};
use serde::Serialize;
use tokio::runtime::Handle;

use super::files::{LOOKED_FOR, read_all};
use super::report::{RecordedTokens, Report};
use super::{Args, Plan, Source, left_out, table};
use crate::exit::{describe, usage};
use crate::options::Choice;
use crate::screen::Screen;
use crate::terminal::{self, Palette, Style, counted, grouped, one_line};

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

    let runtime = Handle::current();
    let replay = |path: &Path, recording: Recording| {
        let report = runtime.block_on(report_of(path, &recording, args, choice))?;
        let skipped = recording.skipped().map(|(kind, count)| (kind.to_owned(), count));
        Ok((report, skipped.collect::<Vec<_>>()))
    };
    for (path, replayed) in read_all(&[root.to_owned()], args.max_bytes, replay) {
        let name = Source::File(path.strip_prefix(root).unwrap_or(&path)).to_string();
        match replayed {
            Ok((report, skipped)) => {
                folder.logs.push(report);
                for (kind, count) in skipped {
                    *folder.skipped.entry(kind).or_default() += count;
                }
                let mut text = Total::of(&folder.logs[folder.logs.len() - 1..]).line(&name);
                if folder.logs.len() == 1 {
                    let headings =
                        line(["model calls", "peak prompt", "folded peak", "cost"], "log");
                    text = format!("{}\n{text}", palette.paint(Style::Dim, headings));
                }
                print(text)?;
            }
            Err(error) => {
                let source = Source::File(&path).to_string();
                let error = one_line(&describe(&error), 500);
                screen.warning(&format!("{source}: {error}"));
                folder.failed.push(Failure { source, error });
            }
        }
    }

    ensure!(
        !folder.logs.is_empty(),
        "{}: no log here could be replayed; logs are looked for in {LOOKED_FOR}",
        folder.source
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

async fn report_of(
    path: &Path,
    recording: &Recording,
    args: &Args,
    choice: Choice,
) -> Result<Report> {
    let plan = Plan::new(choice, recording)?;
    let replay = Replay::play(recording, &plan.policy).await?;
    let costs = CostModel::new(&replay, args.prices.for_recording(recording, choice.notes));
    Ok(Report::new(Source::File(path).to_string(), recording, &replay, &costs, &plan).await)
}

impl Folder {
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
