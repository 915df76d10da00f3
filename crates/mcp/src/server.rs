use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use foldback_drive::Drive;
use foldback_drive::schema::{Limit, OverLimit};
use futures_util::future::try_join_all;

use crate::connection::Connection;
use crate::error::printable;
use crate::{McpConfig, McpError, McpErrorKind, McpTool, alias, secrets};

/// A connected server, with the tools that it listed then.
///
/// The session lasts until [`close`](Self::close), or until this and all of its tools are dropped.
/// Dropping kills a child process at once, where `close` first lets it finish.
#[derive(Clone)]
pub struct McpServer {
    name: String,
    connection: Arc<Connection>,
    tools: Vec<McpTool>,
    skipped: Vec<String>,
}

/// A server whose tools have no aliases yet.
struct Listed {
    label: String,
    connection: Connection,
    tools: Vec<rmcp::model::Tool>,
}

impl McpServer {
    /// Connects to several servers at once, and returns them in order.
    ///
    /// No two of their tools have the same name. Unnamed servers that call themselves the same get
    /// a suffix made from their command or URL. A credential that [`McpConfig::from_json`] took from
    /// a variable for one server is not inherited by the others.
    ///
    /// # Errors
    ///
    /// The first failure, which ends the other servers too; or two servers that cannot be told
    /// apart.
    pub async fn connect_all(
        configs: impl IntoIterator<Item = McpConfig>,
    ) -> Result<Vec<Self>, McpError> {
        let mut configs: Vec<_> = configs.into_iter().collect();
        secrets::keep_apart(&mut configs);
        let listed = try_join_all(configs.into_iter().map(Listed::connect)).await?;
        let labels: Vec<_> = listed.iter().map(|server| server.label.clone()).collect();
        let mut taken = HashSet::new();
        let name = |mut server: Listed| {
            let config = &server.connection.config;
            let shared = labels.iter().filter(|label| **label == server.label).count() > 1;
            if shared && config.name.is_none() {
                server.label = alias::distinct_label(&server.label, &config.identity());
            }
            if !taken.insert(server.label.clone()) {
                let message = "is given twice; remove one, or give each a name of its own";
                return Err(config.error(McpErrorKind::Config, message));
            }
            Ok(server.finish())
        };
        listed.into_iter().map(name).collect()
    }

    pub(crate) async fn connect(config: McpConfig) -> Result<Self, McpError> {
        Ok(Listed::connect(config).await?.finish())
    }

    /// What its tools' names start with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its tools, ready for a drive. They are in order of name, so that a server which shuffles its
    /// list does not spoil the prompt cache.
    pub fn tools(&self) -> Vec<McpTool> {
        self.tools.clone()
    }

    /// A printable line for each tool that was left out, saying why.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// What the server suggests for the system prompt. Nothing puts it there unasked.
    pub fn instructions(&self) -> Option<String> {
        self.connection.peer.peer_info()?.instructions.clone()
    }

    /// Ends the session, and waits until a child process has gone: a second for it to notice that
    /// its input has closed, and another after `SIGTERM`. Later calls give error results.
    pub async fn close(&self) {
        self.connection.close().await;
    }
}

impl Listed {
    async fn connect(config: McpConfig) -> Result<Self, McpError> {
        if config.name.as_deref().is_some_and(|name| !alias::is_label(name)) {
            let message = "its name must be 1 to 24 ASCII letters, digits and hyphens";
            return Err(config.error(McpErrorKind::Config, message));
        }
        let connect = async {
            let connection = Connection::open(config.clone()).await?;
            let tools = connection.list_tools().await?;
            let own = connection.peer.peer_info().and_then(|info| info.server_info.clone());
            let own = own.map(|own| own.name).unwrap_or_default();
            let label = config.name.clone().unwrap_or_else(|| alias::label(&own));
            Ok(Self { label, connection, tools })
        };
        let limit = config.connect_timeout;
        tokio::time::timeout(limit, Box::pin(connect)).await.unwrap_or_else(|_| {
            let cause = config.about(&format!("did not list its tools within {limit:?}"));
            let over =
                OverLimit::new(Limit::ConnectTimeout, cause).or("check that it is an MCP server");
            Err(McpError::at_limit(McpErrorKind::Timeout, over))
        })
    }

    fn finish(self) -> McpServer {
        let connection = Arc::new(self.connection);
        let by_name: BTreeMap<_, _> = self.tools.iter().map(|tool| (&tool.name, tool)).collect();
        let (mut tools, mut skipped, mut trial) = (Vec::new(), Vec::new(), Drive::new());
        for (name, listed) in by_name {
            let tool = McpTool::new(&self.label, listed, Arc::clone(&connection));
            match trial.add(tool.clone()) {
                Ok(()) => tools.push(tool),
                Err(error) => {
                    let line = printable(&format!("{name}: {error}"));
                    tracing::warn!(server = self.label, "MCP tool left out: {line}");
                    skipped.push(line);
                }
            }
        }
        McpServer { name: self.label, connection, tools, skipped }
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer")
            .field("name", &self.name)
            .field("tools", &self.tools)
            .finish_non_exhaustive()
    }
}
