//! `foldback usage`: what the proxy's traffic cost, from its ledger.

mod pricer;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use foldback::replay::{Grouping, Spending, Sums};

use crate::options::{check_location, is_address};
use crate::serve::STORE_NAME;
use crate::settings::data_folder;
use crate::spending::{Otherwise, PriceFlags, Scope, Statement, dollars};
use crate::terminal::{self, Palette};
pub(crate) use pricer::Pricer;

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

pub(crate) async fn execute(args: &Args) -> Result<()> {
    let spending = read(args).await?;
    let method = format!(
        "The tokens are the provider's own figures for each request that the proxy made, hidden \
         rounds included. The money is computed from them, at {}, and is not a bill. The unfolded \
         cost is computed for the same calls with their whole history, the same caching and no hidden \
         rounds. It is an upper bound: an agent that sees everything may take fewer steps, and \
         compacts when its window is full.",
        args.prices.describe()
    );
    let statement = Statement {
        source: "the proxy's ledger",
        spending: &spending,
        by: args.scope.by.unwrap_or(Grouping::Day),
        otherwise: Otherwise::SendingEverything,
        method: &method,
        closing: &verdict(spending.total()).unwrap_or_default(),
    };
    if let Some(out) = &args.html {
        statement.write_page(out)?;
    }
    let text = if args.json {
        terminal::json(&statement)? + "\n"
    } else if spending.total().calls() == 0 {
        let when = if args.scope.since.is_some() { "since that date" } else { "yet" };
        format!("The ledger has no requests {when}. `foldback serve` adds them.\n")
    } else {
        statement.text(Palette::stdout())
    };
    Ok(terminal::print(&text)?)
}

async fn read(args: &Args) -> Result<Spending> {
    let mut spending = Spending::default();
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
        return Ok(spending);
    }
    let store = foldback::store::open_state(&location).await.context("cannot open the store")?;
    let (mut pricer, since) = (Pricer::new(args.prices.book()), args.scope.since);
    let mut page = Vec::new();
    loop {
        let next = store.read_ledger(since.unwrap_or_default(), page.last()).await;
        page = next.context("cannot read the ledger")?;
        if page.is_empty() {
            return Ok(spending);
        }
        for entry in &page {
            spending.add(&pricer.price(entry));
        }
    }
}

/// What folding did to the cost, if any call has a price.
pub(crate) fn verdict(total: &Sums) -> Option<String> {
    let (spent, unfolded) = (total.cost_usd?, total.otherwise_usd?.likely);
    Some(if dollars(spent) == dollars(unfolded) {
        "Folding saved nothing.".to_owned()
    } else if spent < unfolded {
        format!("Folding saved at most {}.", dollars(unfolded - spent))
    } else {
        format!("Folding saved nothing, and added at least {}.", dollars(spent - unfolded))
    })
}
