//! The limits of a run. One that is not set keeps the default of the library that enforces it.

use std::time::Duration;

use anyhow::Result;
use foldback::chain::ChainBuilder;
use foldback::mcp::McpConfig;
use foldback::provider::ClientBuilder;
use foldback::{Prices, RunOptions};

use super::amount::{count, money, seconds, seconds_or_zero};
use crate::exit::usage;
use crate::input::InputLimit;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct Limits {
    /// Calls to the model in one run [default: 200]
    #[arg(long, value_name = "N", value_parser = count::<u32>)]
    max_steps: Option<u32>,
    /// Tokens in one run, as the provider reports them [default: no limit]
    #[arg(long, value_name = "N", hide_short_help = true, value_parser = count::<u64>)]
    max_run_tokens: Option<u64>,
    /// The cost of one run, by --price or the gateway's own figure [default: no limit]
    #[arg(long, value_name = "AMOUNT", hide_short_help = true, value_parser = money)]
    max_run_cost: Option<f64>,
    /// A model's prices for a million tokens, the last two for its cache; may repeat
    #[arg(long, value_name = "MODEL=IN,OUT[,READ[,WRITE]]", hide_short_help = true)]
    price: Vec<String>,
    /// The size of a message, and of each attached file [default: 64 MiB]
    #[arg(long, value_name = "N", hide_short_help = true, value_parser = count::<u64>)]
    max_input_bytes: Option<u64>,
    /// Time for a run to answer or to ask for approval [default: no limit]
    #[arg(long, value_name = "SECONDS", hide_short_help = true, value_parser = seconds)]
    max_run_time: Option<Duration>,
    /// The size of a model's reply [default: 64 MiB]
    #[arg(long, value_name = "N", hide_short_help = true, value_parser = count::<u64>)]
    max_reply_bytes: Option<u64>,
    /// The size of an MCP tool's result [default: 64 MiB]
    #[arg(long, value_name = "N", hide_short_help = true, value_parser = count::<usize>)]
    max_result_bytes: Option<usize>,
    /// The wait that a model's server may ask for [default: 120]
    #[arg(long, value_name = "SECONDS", hide_short_help = true, value_parser = seconds_or_zero)]
    max_retry_after: Option<Duration>,
    /// How often a failed request to the model is sent again [default: 3]
    #[arg(long, value_name = "N", hide_short_help = true)]
    retries: Option<usize>,
    /// Time to connect to a server [default: 10 for a model, 60 for MCP]
    #[arg(long, value_name = "SECONDS", hide_short_help = true, value_parser = seconds)]
    connect_timeout: Option<Duration>,
    /// Time for which a model may send nothing [default: 600]
    #[arg(long, value_name = "SECONDS", hide_short_help = true, value_parser = seconds)]
    idle_timeout: Option<Duration>,
    /// Time for one call to an MCP tool [default: 300]
    #[arg(long, value_name = "SECONDS", hide_short_help = true, value_parser = seconds)]
    tool_timeout: Option<Duration>,
}

impl Limits {
    pub(crate) fn on_chain(&self, chain: ChainBuilder) -> ChainBuilder {
        set(chain, self.max_steps, ChainBuilder::max_steps)
    }

    pub(crate) fn on_run(&self, mut run: RunOptions) -> Result<RunOptions> {
        for price in &self.price {
            let unfit = || usage("write a price as MODEL=IN,OUT[,READ[,WRITE]], as in m=3,15,0.3");
            let (model, prices) = parse_price(price).ok_or_else(unfit)?;
            run = run.prices(model, prices);
        }
        let run = set(run, self.max_run_tokens, RunOptions::max_run_tokens);
        let run = set(run, self.max_run_cost, RunOptions::max_run_cost);
        Ok(set(run, self.max_run_time, RunOptions::max_time))
    }

    pub(crate) fn on_input(&self) -> InputLimit {
        InputLimit(self.max_input_bytes.unwrap_or(64 << 20))
    }

    pub(super) fn on_client(&self, client: ClientBuilder) -> ClientBuilder {
        let client = set(client, self.max_reply_bytes, ClientBuilder::max_reply_bytes);
        let client = set(client, self.max_retry_after, ClientBuilder::max_retry_after);
        let client = set(client, self.retries, ClientBuilder::retries);
        let client = set(client, self.connect_timeout, ClientBuilder::connect_timeout);
        set(client, self.idle_timeout, ClientBuilder::idle_timeout)
    }

    pub(super) fn on_server(&self, server: McpConfig) -> McpConfig {
        let server = set(server, self.max_result_bytes, McpConfig::max_result_bytes);
        let server = set(server, self.connect_timeout, McpConfig::connect_timeout);
        set(server, self.tool_timeout, McpConfig::timeout)
    }
}

pub(crate) fn parse_price(price: &str) -> Option<(&str, Prices)> {
    let (model, amounts) = price.rsplit_once('=')?;
    let amount =
        |text: &str| text.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    let amounts: Vec<_> = amounts.split(',').map(amount).collect::<Option<_>>()?;
    let prices = match amounts[..] {
        [input, output] => Prices::per_million(input, output),
        [input, output, read] => Prices::per_million(input, output).with_cache_read(read),
        [input, output, read, write] => {
            Prices::per_million(input, output).with_cache_read(read).with_cache_write(write)
        }
        _ => return None,
    };
    Some((model.trim(), prices))
}

/// Calls a builder's `setter` if there is a value for it.
pub(crate) fn set<B, T>(builder: B, value: Option<T>, setter: fn(B, T) -> B) -> B {
    match value {
        Some(value) => setter(builder, value),
        None => builder,
    }
}
