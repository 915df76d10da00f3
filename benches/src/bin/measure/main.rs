//! Foldback's side of the comparison that `peers/compare.py` runs. Each command prints one JSON object.

mod chain;
mod data;
mod load;
mod memory;
mod namespace;
mod prompts;
mod proxy;
mod search;
mod server;

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use foldback::provider::Protocol;
use foldback_benches::Result;

#[derive(Parser)]
enum Command {
    /// Write the transcript of a running chain with this many records
    History { records: usize, out: PathBuf },
    /// Write the transcript of the steps that `chain` runs
    Script { steps: usize, out: PathBuf },
    /// Write this many megabytes of the text that `search` searches
    Text { megabytes: usize, out: PathBuf },
    /// Time appending a step, building the prompt and encoding the request
    Step { shape: prompts::Shape, records: usize },
    /// Time building and encoding with nothing new, and serde_json on the same body
    Rebuild { protocol: Protocol, records: usize },
    /// Time the first request from records that were never counted
    First { records: usize },
    /// Time a step of a chain, over this many steps in runs of this length
    Chain { rules: chain::Rules, steps: usize, length: usize },
    /// Time `search_trace` for each query
    Search { megabytes: usize, queries: Vec<String> },
    /// Time `Conversations::search` for each query, in this many conversations of a file or a database
    Namespace { conversations: u64, store: String, queries: Vec<String> },
    /// Store a conversation of this many records
    Store { records: usize, database: PathBuf },
    /// Load that conversation, and report the memory that it takes
    Memory { database: PathBuf },
    /// Be a model on the loopback interface, for this many runs
    Serve { runs: usize, steps: usize },
    /// Make that many runs at once
    Load { runs: usize, steps: usize, base_url: String, database: PathBuf },
    /// Be the model behind a proxy, for this many conversations at once
    ProxyModel { conversations: usize },
    /// Be a proxy that only copies bytes
    ProxyCopy { base_url: String },
    /// Time requests of 1 MB that extend each other, at each of these addresses
    ProxyLatency { transcript: PathBuf, base_urls: Vec<String> },
    /// Hold that many conversations at once through a proxy
    ProxyLoad { transcript: PathBuf, conversations: usize, requests: usize, base_url: String },
}

fn main() -> Result<()> {
    let figures = match Command::parse() {
        Command::History { records, out } => data::history(records, &out),
        Command::Script { steps, out } => data::script(steps, &out),
        Command::Text { megabytes, out } => search::write_text(megabytes, &out),
        Command::Step { shape, records } => prompts::step(shape, records),
        Command::Rebuild { protocol, records } => prompts::rebuild(protocol, records),
        Command::First { records } => prompts::first(records),
        Command::Chain { rules, steps, length } => chain::step(rules, steps, length),
        Command::Search { megabytes, queries } => search::time(megabytes, &queries),
        Command::Namespace { conversations, store, queries } => {
            namespace::time(conversations, &store, &queries)
        }
        Command::Store { records, database } => memory::store(records, &database),
        Command::Memory { database } => memory::load(&database),
        Command::Serve { runs, steps } => server::serve(runs, steps),
        Command::Load { runs, steps, base_url, database } => {
            load::run(runs, steps, &base_url, &database)
        }
        Command::ProxyModel { conversations } => proxy::servers::model(conversations),
        Command::ProxyCopy { base_url } => proxy::servers::copy(&base_url),
        Command::ProxyLatency { transcript, base_urls } => {
            proxy::clients::latency(&transcript, &base_urls)
        }
        Command::ProxyLoad { transcript, conversations, requests, base_url } => {
            proxy::clients::load(&transcript, conversations, requests, &base_url)
        }
    }?;
    println!("{figures}");
    Ok(())
}

/// How long `work` takes. Dropping what it returns is part of that.
fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    std::hint::black_box(work()?);
    Ok(start.elapsed().as_secs_f64())
}

fn median(times: impl Iterator<Item = Result<f64>>) -> Result<f64> {
    let mut times = times.collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
