//! `foldback serve`: the proxy, by itself or around one command.

mod address;
mod child;
mod connections;
mod summary;
mod upstreams;

use std::ffi::OsString;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use foldback::llm::{O200k, Policy, TokenCounter};
use foldback::proxy::{Proxy, ProxyBuilder, ProxyError};
use foldback::store::StoreError;

use crate::exit::usage;
use crate::options::amount::{count, seconds};
use crate::options::{check_location, quoted_location, set};
use crate::screen::{LogFormat, Screen};
use crate::settings::make_data_folder;
use crate::signals::Signals;
use crate::terminal;
use address::Address;
use upstreams::Upstreams;

pub(crate) const DEFAULT_HISTORY_BUDGET: usize = 64_000;
/// Apart from the conversations, so that deleting it loses none of them.
pub(crate) const STORE_NAME: &str = "proxy.db";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    upstreams: upstreams::Args,
    #[command(flatten)]
    address: address::Args,
    /// Keep each request within this many tokens beyond its system prompt and tools [default: 64000]
    #[arg(long, value_name = "N", value_parser = count::<usize>)]
    history_budget: Option<usize>,
    /// Keep each whole request within this many tokens
    #[arg(long, value_name = "N", conflicts_with = "history_budget", value_parser = count::<usize>)]
    budget: Option<usize>,
    /// Do not ask the model to keep notes before each fold
    #[arg(long = "no-notes", action = clap::ArgAction::SetFalse)]
    notes: bool,
    /// Change nothing, and put what folding would have saved in the ledger
    #[arg(long)]
    observe: bool,
    /// Keep each conversation for a week, with the prompts that were sent, for `foldback view`
    #[arg(long)]
    record: bool,
    /// An SQLite file, or a postgres:// address [default: a file in your data folder]
    #[arg(long, value_name = "PATH|URL")]
    store: Option<PathBuf>,
    /// Fail a request when the provider sends nothing for this long [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    idle_timeout: Option<Duration>,
    /// Refuse a request of more bytes than this [default: 128 MiB]
    #[arg(long, value_name = "N", value_parser = count::<usize>)]
    max_request_bytes: Option<usize>,
    /// How each line on standard error is written
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(crate) log_format: LogFormat,
    /// Run this with OPENAI_BASE_URL and ANTHROPIC_BASE_URL set, and end when it does
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Args {
    pub(crate) fn has_command(&self) -> bool {
        !self.command.is_empty()
    }

    fn location(&self) -> Result<PathBuf> {
        match &self.store {
            Some(location) => Ok(location.clone()),
            None => Ok(make_data_folder()?.join(STORE_NAME)),
        }
    }

    /// The command that prices this proxy's ledger.
    fn usage_command(&self) -> String {
        let store = self.store.as_ref().map(|store| format!(" --store {}", quoted_location(store)));
        format!("`foldback usage{}`", store.unwrap_or_default())
    }

    /// How to find the recordings, if there are any.
    fn where_recorded(&self) -> Option<String> {
        let store = quoted_location(&self.location().ok().filter(|_| self.record)?);
        Some(format!("`foldback list --store {store}` finds what is recorded."))
    }
}

pub(crate) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let (listener, address) = args.address.bind(args.has_command()).await?;
    let upstreams = Upstreams::new(&args.upstreams, address.socket)?;
    let mut proxy = address.on_proxy(configure(args, &upstreams).await?);
    // A proxy by itself may run for months, so it leaves the pricing of its requests to `usage`.
    let (sender, entries) = mpsc::channel();
    if args.has_command() {
        proxy = proxy.on_usage(move |entry| drop(sender.send(entry.clone())));
    }
    let proxy = proxy.build().map_err(|error| match error {
        ProxyError::Host(_) => usage(format!("--allow-host: {error}")),
        error => error.into(),
    })?;
    let mut signals = Signals::catch()?;

    let work = async {
        match args.command.split_first() {
            Some((program, arguments)) => {
                child::run(program, arguments, address.variables(), &mut signals).await
            }
            None => {
                announce(args, &address, &upstreams, screen)?;
                signals.next().await;
                Ok(())
            }
        }
    };
    let (ended, mut open) = connections::serve_during(listener, proxy.router(), work).await;
    // Replies in flight finish, unless their command has ended, or a person or a second signal says stop.
    if signals.is_terminated() && !args.has_command() {
        signals.unless(open.graceful.shutdown()).await;
    }
    // A reply that is cut off here still enters the ledger, with the usage that it has reported.
    open.tasks.shutdown().await;
    let flushed = flush(&proxy, &mut signals, screen).await;
    summary::print(&proxy.totals(), args, entries.try_iter(), &upstreams, screen);
    if let Some(line) = args.where_recorded().filter(|_| args.has_command()) {
        screen.notice(&format!("foldback: {line}"));
    }
    match flushed {
        Some(Ok(())) => {}
        Some(Err(error)) => screen.warning(&format!("the store lacks the last requests: {error}")),
        None => screen.warning("the store may lack the last requests: its write was interrupted"),
    }
    ended
}

/// Says that the proxy is ready, and how to use it.
fn announce(args: &Args, address: &Address, upstreams: &Upstreams, screen: &Screen) -> Result<()> {
    let exports =
        address.variables().map(|(name, url)| format!("  export {name}={url}\n")).concat();
    let mut text = format!(
        "Listening on http://{}. Point an agent at it with:\n{exports}Requests go to:\n{}\n",
        address.socket,
        upstreams.describe()
    );
    if args.observe {
        let usage = args.usage_command();
        text += &format!(
            "It only observes, and changes nothing. {usage} shows what folding would save.\n"
        );
    }
    text.extend(args.where_recorded().map(|line| line + "\n"));
    match args.log_format {
        LogFormat::Text => terminal::print(&text)?,
        // A collector reads both streams, and takes each line for JSON.
        LogFormat::Json => screen.notice(&text),
    }
    Ok(())
}

/// Stores the rest of the ledger and the recordings. The signal that ended the command may arrive only
/// now, so a signal stops the wait only once the store has proved slow.
async fn flush(
    proxy: &Proxy,
    signals: &mut Signals,
    screen: &Screen,
) -> Option<Result<(), StoreError>> {
    // There is only one flush, since one that was left unfinished would keep a second from its turn.
    let mut flush = pin!(proxy.flush());
    let mut at_first = pin!(tokio::time::timeout(Duration::from_secs(2), &mut flush));
    loop {
        match signals.unless(&mut at_first).await {
            Some(Ok(outcome)) => return Some(outcome),
            Some(Err(_)) => break,
            None => {}
        }
    }
    screen.notice("foldback: waiting for the store to take the last requests; Ctrl-C gives up");
    signals.unless(flush).await
}

async fn configure(args: &Args, upstreams: &Upstreams) -> Result<ProxyBuilder> {
    // Only settings can give both budgets, since the flags exclude each other.
    let policy = match (args.history_budget, args.budget) {
        (None, Some(tokens)) => Policy::budget(tokens),
        (tokens, _) => Policy::history_budget(tokens.unwrap_or(DEFAULT_HISTORY_BUDGET)),
    };
    let proxy =
        upstreams.on_proxy(Proxy::builder(policy.with_notes(args.notes).with_counter(O200k)));
    let proxy = proxy.observe(args.observe).record(args.record);
    let proxy = set(proxy, args.idle_timeout, ProxyBuilder::idle_timeout);
    let proxy = set(proxy, args.max_request_bytes, ProxyBuilder::max_request_bytes);
    let location = args.location()?;
    check_location(&location)?;
    let store = foldback::store::open_state(&location).await.context("cannot open the store")?;
    // The first count loads the tokeniser's tables, which the first request should not wait for.
    O200k.count("a");
    Ok(proxy.store(store))
}
