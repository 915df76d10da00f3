//! Where the proxy listens, and the names by which clients may call it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use foldback::proxy::ProxyBuilder;
use tokio::net::TcpListener;

use crate::exit::usage;

const DEFAULT_PORT: u16 = 8787;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The port on 127.0.0.1 [default: 8787, or any free one with a command]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Listen here, as in 0.0.0.0:8787; an address beyond loopback needs --allow-host
    #[arg(long, value_name = "ADDRESS", conflicts_with = "port", value_parser = socket_address)]
    listen: Option<SocketAddr>,
    /// A name or an IP address by which clients call the proxy; may repeat
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
}

/// An address that is being listened on.
pub(super) struct Address {
    pub(super) socket: SocketAddr,
    /// The host by which the command, or else any client, should call it.
    host: String,
    allowed: Vec<String>,
}

impl Args {
    pub(super) async fn bind(&self, has_command: bool) -> Result<(TcpListener, Address)> {
        let port = self.port.unwrap_or(if has_command { 0 } else { DEFAULT_PORT });
        let wanted = self.listen.unwrap_or((Ipv4Addr::LOCALHOST, port).into());
        let mut allowed: Vec<_> =
            self.allow_host.iter().map(|host| host.trim().to_owned()).collect();
        let is_loopback = wanted.ip().is_loopback();
        if !is_loopback && allowed.is_empty() {
            return Err(usage(format!(
                "--listen {wanted} opens the proxy to other machines, and it has no login; \
                 name each host by which clients will call it with --allow-host"
            )));
        }
        let flag = if self.listen.is_some() { "--listen" } else { "--port" };
        let listener = TcpListener::bind(wanted)
            .await
            .with_context(|| format!("cannot listen on {wanted}; choose another with {flag}"))?;
        if is_loopback || has_command {
            allowed.insert(0, on_this_machine(wanted.ip()).to_string());
        }
        let address = Address { socket: listener.local_addr()?, host: allowed[0].clone(), allowed };
        Ok((listener, address))
    }
}

impl Address {
    pub(super) fn on_proxy(&self, proxy: ProxyBuilder) -> ProxyBuilder {
        self.allowed.iter().fold(proxy, ProxyBuilder::allow_host)
    }

    /// The variables that point an agent at the proxy.
    pub(super) fn variables(&self) -> [(&'static str, String); 2] {
        let (host, port) = (&self.host, self.socket.port());
        let url = match host.parse::<IpAddr>() {
            Ok(address) => format!("http://{}", SocketAddr::new(address, port)),
            // The name was given with a port, which may be one that is forwarded to ours.
            Err(_) if host.contains(':') && !host.ends_with(']') => format!("http://{host}"),
            Err(_) => format!("http://{host}:{port}"),
        };
        [("OPENAI_BASE_URL", format!("{url}/v1")), ("ANTHROPIC_BASE_URL", url)]
    }
}

/// The address by which a program on this machine reaches a listener on `address`.
fn on_this_machine(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        _ => address,
    }
}

fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "expected an IP address and a port, as in 0.0.0.0:8787 or [::]:8787")
}
