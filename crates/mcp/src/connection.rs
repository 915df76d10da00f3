use std::collections::HashSet;
use std::time::Duration;

use foldback_drive::schema::{Limit, OverLimit};
use foldback_drive::{ToolError, ToolOutput};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientConfig, Implementation, PaginatedRequestParams,
    ProtocolVersion, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, RunningService,
    ServiceError,
};
use serde_json::{Map, Value};

use crate::config::Address;
use crate::error::{printable, root_cause};
use crate::incoming::{TOO_LARGE, UNUSABLE};
use crate::process::Process;
use crate::stdio::Stdio;
use crate::{McpConfig, McpError, McpErrorKind, http, output};

type Service = RunningService<RoleClient, ClientConfig>;

/// A session with one server.
pub(crate) struct Connection {
    pub(crate) config: McpConfig,
    pub(crate) peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
    process: Option<Process>,
}

impl Connection {
    /// Tries `initialize` first: some servers that need it exit or stall on any other first
    /// request, while the specification has those that have dropped it refuse it.
    pub(crate) async fn open(config: McpConfig) -> Result<Self, McpError> {
        let (mut started, mut process) = start(&config, ClientLifecycleMode::Initialize).await?;
        if started.as_ref().is_err_and(may_be_modern) {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            let second =
                start(&config, ClientLifecycleMode::Discover { preferred_versions }).await?;
            if second.0.is_ok() {
                (started, process) = second;
            }
        }
        match started {
            Ok(service) => {
                let peer = service.peer().clone();
                Ok(Self { config, peer, service: Mutex::new(Some(service)), process })
            }
            Err(error) => {
                let cause = match &error {
                    ClientInitializeError::TransportError { error, .. } => {
                        root_cause(&*error.error)
                    }
                    error => error.to_string(),
                };
                let words = last_words(process.as_ref()).await;
                let message = format!("could not start a session: {cause}.{words}");
                Err(config.error(McpErrorKind::Connect, message))
            }
        }
    }

    pub(crate) async fn list_tools(&self) -> Result<Vec<Tool>, McpError> {
        let (mut tools, mut seen, mut cursor) = (Vec::new(), HashSet::new(), None);
        if self.peer.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
            return Ok(tools);
        }
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let page = match self.peer.list_tools(Some(params)).await {
                Ok(page) => page,
                Err(error) if is_too_large(&error) => {
                    let cause = format!("could not list tools: {}", self.too_large());
                    let over = OverLimit::new(Limit::ResultBytes, self.config.about(&cause));
                    return Err(McpError::at_limit(McpErrorKind::Connect, over));
                }
                Err(error) => {
                    let message = format!("could not list tools: {}", self.explain(error).await);
                    return Err(self.config.error(McpErrorKind::Connect, message));
                }
            };
            tools.extend(page.tools);
            // An empty string is a cursor like any other.
            cursor = page.next_cursor.filter(|next| seen.insert(next.clone()));
            if cursor.is_none() {
                return Ok(tools);
            }
        }
    }

    /// Calls a tool. Dropping the future tells the server to stop. Only an `idempotent` call is ever
    /// sent twice.
    pub(crate) async fn call(
        &self,
        name: &str,
        arguments: Map<String, Value>,
        idempotent: bool,
    ) -> Result<ToolOutput, ToolError> {
        let params = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        let spare = idempotent.then(|| params.clone());
        let mut reply = self.peer.call_tool_once(params).await;
        if let Some(params) = spare
            && reply.as_ref().is_err_and(|error| self.asks_for_repeat(error))
        {
            reply = self.peer.call_tool_once(params).await;
        }
        match reply {
            Ok(CallToolResponse::Complete(carrier)) => match carrier.structured_content {
                Some(Value::String(result)) => output::convert(&result, &self.config),
                _ => output::convert("{}", &self.config),
            },
            Ok(_) => Err(ToolError::new(
                "this tool asked for more input or became a background task, and neither is \
                 supported. Use another tool.",
            )),
            Err(error) if is_too_large(&error) => Ok(ToolOutput::too_large(&self.too_large())),
            Err(error) => Err(ToolError::new(self.config.redact(&self.explain(error).await))),
        }
    }

    pub(crate) async fn close(&self) {
        let service = self.service.lock().take();
        if let Some(mut service) = service {
            // However the session ends, the process is ended next.
            let _ = service.close_with_timeout(Duration::from_secs(2)).await;
        }
        if let Some(process) = &self.process {
            process.end().await;
        }
    }

    async fn explain(&self, error: ServiceError) -> String {
        let cause = match error {
            ServiceError::McpError(error) if error.code == UNUSABLE => {
                return format!(
                    "the MCP server's reply is unusable, so any effects are unknown: {}",
                    printable(&error.message)
                );
            }
            ServiceError::McpError(error) => {
                return format!("the MCP server said: {} (code {})", error.message, error.code.0);
            }
            ServiceError::TransportSend(error) => root_cause(&*error.error),
            ServiceError::TransportClosed => "the connection is closed".to_owned(),
            error => return format!("the MCP server's reply is unusable: {error}"),
        };
        let words = last_words(self.process.as_ref()).await;
        format!("the MCP server gave no reply, so any effects are unknown: {cause}.{words}")
    }

    fn too_large(&self) -> String {
        let limit = self.config.traits.result_limit();
        format!("the MCP server's reply is over the limit of {limit} bytes")
    }

    /// Whether a request lost its stream under a revision that cannot resume one, and that has the
    /// client send the request again.
    fn asks_for_repeat(&self, error: &ServiceError) -> bool {
        let revision = self.peer.peer_info().map(|info| info.protocol_version.clone());
        self.process.is_none()
            && revision.is_some_and(|it| it > ProtocolVersion::LATEST_WITH_INITIALIZE)
            && matches!(error, ServiceError::TransportSend(_) | ServiceError::TransportClosed)
    }
}

fn is_too_large(error: &ServiceError) -> bool {
    match error {
        ServiceError::McpError(error) => error.code == TOO_LARGE,
        other => matches!(other, ServiceError::ResponseTooLarge { .. }),
    }
}

fn may_be_modern(error: &ClientInitializeError) -> bool {
    use ClientInitializeError::{JsonRpcError, TransportError};
    matches!(error, JsonRpcError(_) | TransportError { .. })
}

async fn last_words(process: Option<&Process>) -> String {
    match process {
        Some(process) => process.last_words().await,
        None => String::new(),
    }
}

async fn start(
    config: &McpConfig,
    lifecycle: ClientLifecycleMode,
) -> Result<(Result<Service, ClientInitializeError>, Option<Process>), McpError> {
    let mut client = ClientConfig::default();
    client.client_info = Implementation::new("foldback", env!("CARGO_PKG_VERSION"));
    client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    // A result may come twice, as text and as structure. The drive applies the exact limit.
    let max_message = config.traits.result_limit().saturating_mul(3).max(16 << 20);
    match &config.address {
        Address::Program(program) => {
            let (process, stdout, stdin) = Process::spawn(program, config).map_err(|error| {
                let advice =
                    "check that it is installed and on PATH, and that its directory exists";
                config
                    .error(McpErrorKind::Spawn, format!("could not be started: {error}; {advice}"))
            })?;
            let transport = Stdio::new(stdout, stdin, max_message);
            Ok((client.serve_with_lifecycle(transport, lifecycle).await, Some(process)))
        }
        Address::Url(url) => {
            let transport = http::transport(config, url, max_message)?;
            Ok((client.serve_with_lifecycle(transport, lifecycle).await, None))
        }
    }
}
