//! `foldback replay`: the prompts that a chain would send for a log, beside simpler policies.

mod files;
mod method;
mod outputs;
mod repeats;
mod report;
mod source;
mod table;
mod team;
mod totals;
mod verdict;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use foldback::llm::Policy;
use foldback::provider::Encoder;
use foldback::replay::{CostModel, Format, Grouping, Pricing, Recording, Replay};
use indicatif::{ProgressBar, ProgressFinish};

pub(crate) use method::method;
pub(crate) use source::Source;

use crate::exit::usage;
use crate::options::{Allowance, Choice};
use crate::out_file::OutFile;
use crate::page::Page;
use crate::screen::Screen;
use crate::serve::DEFAULT_HISTORY_BUDGET;
use crate::spending::{PriceFlags, Scope};
use crate::terminal::{self, Palette, grouped};
use report::Report;
use source::left_out;

/// The budget of a command that names none.
pub(crate) const DEFAULT_BUDGET: usize = 32_000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Agents' logs, transcripts, native exports, folders of these, or - for standard input [default: a built-in sample]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    /// Write the body of each request to this file, one to a line
    #[arg(long, value_name = "OUT.jsonl")]
    requests: Option<PathBuf>,
    /// Write a page for a browser: one log's run, or what many logs cost
    #[arg(long, value_name = "PAGE.html")]
    html: Option<PathBuf>,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
    /// The largest file to read
    #[arg(long, value_name = "N", default_value_t = foldback::provider::Transcript::MAX_BYTES)]
    max_bytes: u64,
    #[command(flatten)]
    prices: PriceFlags,
    /// The fewest tokens that the provider caches
    #[arg(long, value_name = "N")]
    cache_minimum: Option<usize>,
    /// How long the cache lasts after its last use
    #[arg(long, value_name = "N")]
    cache_seconds: Option<u64>,
    /// The size of the notes that a model keeps before each fold; see also --no-notes [default: 600]
    #[arg(long, value_name = "N")]
    notes_tokens: Option<u32>,
}

impl Args {
    fn pricing(&self, recording: &Recording, choice: Choice) -> Pricing {
        let mut pricing = Pricing::with_book(recording, self.prices.book());
        pricing.cache_minimum = self.cache_minimum.unwrap_or(pricing.cache_minimum);
        pricing.cache_seconds = self.cache_seconds.unwrap_or(pricing.cache_seconds);
        let notes = self.notes_tokens.map_or(pricing.notes_tokens, |tokens| tokens as usize);
        pricing.notes_tokens = if choice.notes { notes } else { 0 };
        pricing
    }
}

/// Replays under the policy of `choice`. `encoder` writes the requests.
pub(crate) async fn run(
    args: &Args,
    encoder: Encoder,
    choice: Choice,
    screen: &Screen,
) -> Result<()> {
    let has_scope = args.scope.since.is_some() || args.scope.by.is_some();
    if args.scope.by == Some(Grouping::Key) {
        return Err(usage("a log does not say which key paid; --by key is for `foldback usage`"));
    }
    let source = match &args.paths[..] {
        [] if has_scope => {
            return Err(usage("--since and --by need logs; name a file or a folder"));
        }
        [] => Source::Sample,
        [path] if !has_scope && !path.is_dir() => Source::at(path),
        _ => return team::run(args, choice, screen),
    };
    let recording = {
        let bytes = source.bytes(args.max_bytes).with_context(|| source.to_string())?;
        outputs::check(args, &bytes)?;
        source.recording_in(&bytes, args.max_bytes).with_context(|| source.to_string())?
    };
    if let Some(left_out) = left_out(recording.skipped()) {
        screen.notice(&format!("{source}: {left_out}"));
    }
    let plan = Plan::new(choice, &recording)?;
    if let Some(Allowance::Whole(tokens)) = choice.given.filter(|&given| given != plan.allowance) {
        let (missing, tokens) = (grouped(recording.missing_tokens()), grouped(tokens));
        screen.notice(&format!(
            "{source}: each prompt has {missing} tokens that are not in the log, which is most of \
             a budget of {tokens}, so that budget is applied to the history alone"
        ));
    }

    let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    progress.enable_steady_tick(Duration::from_millis(100));
    let replay = Replay::play(&recording, &plan.policy).await;
    let replay = replay.with_context(|| source.to_string())?;
    if let Some(out) = &args.requests {
        let mut file = OutFile::create(out)?;
        for prompt in replay.prompts() {
            let mut line = encoder.encode(&prompt);
            line.push(b'\n');
            file.write(&line)?;
        }
    }
    let costs = CostModel::new(&replay, args.pricing(&recording, choice));
    if let Some(out) = &args.html {
        Page::of_recording(&source.title(), &recording, &replay, &costs, plan.allowance)
            .write(out)?;
    }
    let report = Report::new(source.to_string(), &recording, &replay, &costs, &plan).await;
    drop(progress);
    let text = match args.json {
        true => terminal::json(&report)? + "\n",
        false => table::of_report(&report, Palette::stdout()),
    };
    Ok(terminal::print(&text)?)
}

/// The policies for one recording.
struct Plan {
    /// What is replayed, as the user would name it.
    allowance: Allowance,
    policy: Policy,
    /// The budget's row, which is the default budget if the classic rules are replayed.
    budget: Allowance,
    budget_policy: Policy,
}

impl Plan {
    /// What a log lacks of each prompt takes its share of a whole request's budget. With no budget
    /// given, another agent's log gets that of `serve`, and a transcript that of `run`.
    fn new(choice: Choice, recording: &Recording) -> Result<Self> {
        let missing = recording.missing_tokens();
        let budget = match choice.given {
            Some(Allowance::Whole(tokens)) if missing > tokens / 4 * 3 => {
                Allowance::History(tokens)
            }
            Some(Allowance::Classic) | None if recording.format() != Format::Transcript => {
                Allowance::History(DEFAULT_HISTORY_BUDGET)
            }
            Some(Allowance::Classic) | None => Allowance::Whole(DEFAULT_BUDGET),
            Some(budget) => budget,
        };
        let budget_policy = match budget {
            Allowance::Whole(tokens) => choice.policy(Allowance::Whole(tokens - missing))?,
            other => choice.policy(other)?,
        };
        Ok(match choice.given {
            Some(allowance @ Allowance::Classic) => {
                Self { allowance, policy: choice.policy(allowance)?, budget, budget_policy }
            }
            _ => Self { allowance: budget, policy: budget_policy.clone(), budget, budget_policy },
        })
    }
}
