use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use foldback_drive::ToolTraits;

use crate::error::printable;
use crate::{McpError, McpErrorKind, McpServer};

/// Where an MCP server is, and how to treat its tools.
#[derive(Clone)]
#[must_use]
pub struct McpConfig {
    pub(crate) address: Address,
    pub(crate) name: Option<String>,
    pub(crate) args: Vec<OsString>,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) env_removed: Vec<OsString>,
    pub(crate) env_clear: bool,
    /// The variables that an `mcpServers` file filled in for this server.
    pub(crate) variables_read: Vec<String>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) connect_timeout: Duration,
    pub(crate) ignores_hints: bool,
    /// What all its tools have in common. `needs_approval` is for those that are not read-only.
    pub(crate) traits: ToolTraits,
}

#[derive(Clone, Debug)]
pub(crate) enum Address {
    Program(OsString),
    Url(String),
}

impl McpConfig {
    /// A program to start, with no shell, and talk to over its standard input and output.
    ///
    /// It inherits the environment, less the credentials that Foldback itself reads: the models' keys,
    /// PostgreSQL's password and key, the telemetry's headers, and any of Foldback's addresses that
    /// holds a password. Give it one of those with [`env`](Self::env). What it writes to standard
    /// error goes to `tracing`, and the end of that into the error if it dies.
    pub fn stdio(program: impl Into<OsString>) -> Self {
        Self::at(Address::Program(program.into()))
    }

    /// A server that speaks streamable HTTP at `url`.
    pub fn http(url: impl Into<String>) -> Self {
        Self::at(Address::Url(url.into()))
    }

    fn at(address: Address) -> Self {
        let mut traits = ToolTraits::default();
        traits.timeout = Some(Duration::from_secs(300));
        Self {
            address,
            name: None,
            args: Vec::new(),
            env: Vec::new(),
            env_removed: Vec::new(),
            env_clear: false,
            variables_read: Vec::new(),
            cwd: None,
            headers: Vec::new(),
            connect_timeout: Duration::from_secs(60),
            ignores_hints: false,
            traits,
        }
    }

    /// Sets what its tools' names start with: up to 24 ASCII letters, digits and hyphens. The
    /// default comes from what the server calls itself.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Adds an argument for the program.
    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    /// Adds arguments for the program.
    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable in the program's environment.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Keeps the program from inheriting a variable. One set with [`env`](Self::env) still holds.
    pub fn env_remove(mut self, name: impl Into<OsString>) -> Self {
        self.env_removed.push(name.into());
        self
    }

    /// Gives the program no variables but those set with [`env`](Self::env).
    pub fn env_clear(mut self) -> Self {
        self.env_clear = true;
        self
    }

    /// Sets the program's working directory.
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.cwd = Some(directory.into());
        self
    }

    /// Adds a header to every HTTP request. Its value is never printed.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets how long the server may take to start and list its tools. The default is 60 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Sets how long a call may take. The default is 5 minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.traits.timeout = Some(timeout);
        self
    }

    /// Sets the size of the largest result. The default is 64 MiB.
    pub fn max_result_bytes(mut self, bytes: usize) -> Self {
        self.traits.max_result_bytes = Some(bytes);
        self
    }

    /// Makes every tool need approval unless the server marks it read-only.
    pub fn writes_need_approval(mut self) -> Self {
        self.traits.needs_approval = true;
        self
    }

    /// Takes none of its tools to be read-only or idempotent, whatever the server says of them. Use
    /// this for a server that you do not trust: with
    /// [`writes_need_approval`](Self::writes_need_approval), every call then needs approval.
    pub fn ignore_hints(mut self) -> Self {
        self.ignores_hints = true;
        self
    }

    /// Starts or reaches the server, and lists its tools.
    ///
    /// # Errors
    ///
    /// If it cannot be started or reached, or does not answer as an MCP server in time.
    pub async fn connect(self) -> Result<McpServer, McpError> {
        McpServer::connect(self).await
    }

    /// Names the server in messages. Arguments, and a URL's path and query, may hold secrets.
    pub(crate) fn shown(&self) -> String {
        match (&self.name, &self.address) {
            (Some(name), _) => name.clone(),
            (None, Address::Program(program)) => program.to_string_lossy().into_owned(),
            (None, Address::Url(url)) => reqwest::Url::parse(url)
                .ok()
                .filter(reqwest::Url::has_host)
                .map_or_else(|| "address".to_owned(), |url| url.origin().ascii_serialization()),
        }
    }

    /// The command or URL, with the arguments and the folder: what tells this server from another.
    pub(crate) fn identity(&self) -> String {
        let (mut words, cwd) = (vec![], self.cwd.iter().map(|cwd| cwd.to_string_lossy()));
        match &self.address {
            Address::Program(program) => words.push(program.to_string_lossy()),
            Address::Url(url) => words.push(url.into()),
        }
        words.extend(self.args.iter().map(|arg| arg.to_string_lossy()).chain(cwd));
        words.join("\0")
    }

    pub(crate) fn error(&self, kind: McpErrorKind, message: impl AsRef<str>) -> McpError {
        McpError::new(kind, self.about(message.as_ref()))
    }

    /// `message` as one printable line that names the server and holds none of its secrets.
    pub(crate) fn about(&self, message: &str) -> String {
        format!("MCP server {}: {}", printable(&self.shown()), printable(&self.redact(message)))
    }
}

impl fmt::Debug for McpConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpConfig").field("server", &self.shown()).finish_non_exhaustive()
    }
}
