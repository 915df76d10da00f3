//! `foldback usage`: what the proxy's traffic cost, from its ledger.

mod accounts;
mod forecast;
mod pricer;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use foldback::replay::Grouping;
use serde::Serialize;

use crate::options::{check_location, is_address};
use crate::serve::STORE_NAME;
use crate::settings::data_folder;
use crate::spending::{Otherwise, PriceFlags, Scope, Statement, write_page};
use crate::terminal::{self, Palette};
pub(crate) use accounts::{Accounts, forecast, verdict};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The proxy's SQLite file, or a postgres:// address [default: that of serve]
    #[arg(long, value_name = "PATH|URL")]
    store: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    /// Write the report as one page for a browser
    #[arg(long, value_name = "PAGE.html")]
    html: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    prices: PriceFlags,
}

/// The folded requests are at the top, so that a figure there means the same whatever the ledger holds.
#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    folded: Statement<'a>,
    observed: Statement<'a>,
}

pub(crate) async fn execute(args: &Args) -> Result<()> {
    let accounts = read(args).await?;
    let (by, prices) = (args.scope.by.unwrap_or(Grouping::Day), args.prices.describe());
    let folded = Statement {
        source: "Folded by the proxy",
        spending: &accounts.folded,
        by,
        otherwise: Otherwise::SendingEverything,
        method: &format!(
            "The tokens are the provider's own figures for each request that the proxy made, hidden \
             rounds included. The money is computed from them, at {prices}, and is not a bill. The unfolded \
             cost is computed for the same calls with their whole history, the same caching and no hidden \
             rounds. It is an upper bound: an agent that sees everything may take fewer steps, and \
             compacts when its window is full."
        ),
        closing: &verdict(accounts.folded.total()).unwrap_or_default(),
    };
    let observed = Statement {
        source: "Observed by the proxy, and sent unchanged",
        spending: &accounts.observed,
        by,
        otherwise: Otherwise::WithFolding,
        method: &format!(
            "The tokens are the provider's own figures. The money is computed from them, at {prices}, \
             and is not a bill. The cost with folding is a forecast for the same calls, at the budget \
             that the proxy had. It includes the cache misses that folds cause, the model's notes, and \
             what a live model reads again after a fold, which gives it a range."
        ),
        closing: &forecast(accounts.observed.total()).unwrap_or_default(),
    };
    let mut shown = vec![folded, observed];
    shown.retain(|statement| statement.spending.total().calls() > 0);
    let when = if args.scope.since.is_some() { "since that date" } else { "yet" };
    let nothing = format!("The ledger has no requests {when}. `foldback serve` adds them.\n");
    if let Some(out) = &args.html {
        // The page's headline gives the verdict.
        let mut sections: Vec<_> =
            shown.iter().map(|&section| Statement { closing: "", ..section }).collect();
        if sections.is_empty() {
            sections.push(Statement { source: "The proxy's ledger", closing: &nothing, ..folded });
        }
        write_page(&sections, out)?;
    }
    let text = if args.json {
        terminal::json(&Json { folded, observed })? + "\n"
    } else if shown.is_empty() {
        nothing
    } else {
        let table = |statement: &Statement<'_>| {
            format!("{}:\n{}", statement.source, statement.text(Palette::stdout()))
        };
        shown.iter().map(table).collect::<Vec<_>>().join("\n")
    };
    Ok(terminal::print(&text)?)
}

async fn read(args: &Args) -> Result<Accounts> {
    let mut accounts = Accounts::new(args.prices.book());
    let location = match &args.store {
        Some(location) => location.clone(),
        None => data_folder()?.join(STORE_NAME),
    };
    check_location(&location)?;
    // Opening a file that is not there would make it.
    if !is_address(&location) && matches!(location.try_exists(), Ok(false)) {
        if args.store.is_some() {
            bail!("there is no store at {}; give the --store of serve", location.display());
        }
        return Ok(accounts);
    }
    let store = foldback::store::open_state(&location).await.context("cannot open the store")?;
    let mut page = Vec::new();
    loop {
        let next = store.read_ledger(args.scope.since.unwrap_or_default(), page.last()).await;
        page = next.context("cannot read the ledger")?;
        if page.is_empty() {
            return Ok(accounts);
        }
        for entry in &page {
            accounts.add(entry);
        }
    }
}
