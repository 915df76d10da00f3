//! The tools that the model is offered.

use std::path::PathBuf;

use anyhow::{Context, Result};
use foldback::mcp::{McpConfig, McpServer};
use foldback::{Tool, file_tools};
use wildmatch::WildMatch;

use super::{Limits, Toolbox};
use crate::exit::{Exit, usage};
use crate::screen::Screen;
use crate::settings::{config_folder, read_with};
use crate::signals::Signals;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Tools")]
pub(crate) struct Tools {
    /// Let the model list, read and search this folder, and nothing outside it
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
    /// Offer an MCP server's tools; may repeat
    #[arg(long, value_name = "'COMMAND ARGS'|URL")]
    mcp: Vec<String>,
    /// Offer the servers in an mcpServers file; may repeat [default: mcp.json in your config folder]
    #[arg(long, value_name = "FILE", default_values_os_t = own_servers(), hide_default_value = true)]
    mcp_config: Vec<PathBuf>,
    /// Leave out the tools whose names match, with * for any text; may repeat
    #[arg(long, value_name = "PATTERN")]
    exclude_tool: Vec<String>,
    /// Take no MCP tool to be read-only or idempotent, whatever its server says
    #[arg(long, hide_short_help = true)]
    ignore_mcp_hints: bool,
}

impl Tools {
    /// Starts the servers. Their tools need approval unless they are marked read-only.
    pub(crate) async fn start(
        &self,
        limits: &Limits,
        screen: &Screen,
        signals: &mut Signals,
    ) -> Result<Toolbox> {
        let mut own = Vec::new();
        if let Some(folder) = &self.files {
            own = file_tools(folder).with_context(|| {
                format!("--files needs a folder, and cannot open {}", folder.display())
            })?;
        }
        let mut configs = Vec::new();
        for server in self.servers()? {
            let server = if self.ignore_mcp_hints { server.ignore_hints() } else { server };
            configs.push(limits.on_server(server.writes_need_approval()));
        }
        if !configs.is_empty() {
            screen.busy("starting MCP servers");
        }
        let connected = signals.unless(McpServer::connect_all(configs)).await;
        screen.settle();
        let servers = connected.ok_or_else(|| Exit::Interrupted("Interrupted.".into()))??;

        let served = servers.iter().flat_map(McpServer::tools);
        let mut tools: Vec<Box<dyn Tool>> = Vec::new();
        tools.extend(own.into_iter().map(|tool| Box::new(tool) as _));
        tools.extend(served.map(|tool| Box::new(tool) as _));
        exclude(&mut tools, &self.exclude_tool, screen);
        Toolbox::new(tools, servers)
    }

    fn servers(&self) -> Result<Vec<McpConfig>> {
        let mut servers = Vec::new();
        for file in &self.mcp_config {
            servers.extend(read_with(file, |json| Ok(McpConfig::from_json(json)?))?);
        }
        for server in &self.mcp {
            servers.push(parse_server(server.trim())?);
        }
        Ok(servers)
    }
}

fn own_servers() -> Option<PathBuf> {
    config_folder().map(|folder| folder.join("mcp.json")).filter(|file| file.exists())
}

/// A command is split as a shell would split it, but no shell runs it.
fn parse_server(server: &str) -> Result<McpConfig> {
    if server.starts_with("http://") || server.starts_with("https://") {
        return Ok(McpConfig::http(server));
    }
    match shlex::split(server).as_deref() {
        Some([program, args @ ..]) => Ok(McpConfig::stdio(program).args(args)),
        Some([]) => Err(usage("--mcp needs a command or a URL")),
        None => Err(usage("an --mcp command has a quote that is not closed")),
    }
}

/// Warns of a pattern that matches nothing, since a typo would leave in a tool that was meant to go.
fn exclude(tools: &mut Vec<Box<dyn Tool>>, patterns: &[String], screen: &Screen) {
    let patterns: Vec<_> = patterns.iter().map(|pattern| WildMatch::new(pattern.trim())).collect();
    let names: Vec<_> = tools.iter().map(|tool| tool.spec().name().to_owned()).collect();
    for pattern in &patterns {
        if !names.is_empty() && !names.iter().any(|name| pattern.matches(name)) {
            screen.warning(&format!(
                "--exclude-tool {:?} matches no tool; names look like {}",
                pattern.pattern(),
                names[names.len() - 1]
            ));
        }
    }
    tools.retain(|tool| !patterns.iter().any(|pattern| pattern.matches(tool.spec().name())));
}
