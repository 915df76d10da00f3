//! From a `postgres://` address to a pool. No error here quotes the address.

use std::time::Duration;

use deadpool_postgres::{Manager, Pool, Runtime};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::fault;
use super::tls::Tls;
use crate::{StoreError, StoreErrorKind};

const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn pool(address: &str, size: usize) -> Result<Pool, StoreError> {
    let (mut config, tls) = parse(address)?;
    if config.get_password().is_none()
        && let Ok(password) = std::env::var("PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("foldback");
    }
    // Without these, a server that vanishes is noticed only after hours.
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(2 * TIMEOUT);
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(TIMEOUT);
    }
    // tokio-postgres starts no TLS without a host's name, where libpq makes do with the address.
    if config.get_hosts().is_empty() {
        for address in config.get_hostaddrs().to_owned() {
            config.host(address.to_string());
        }
    }
    let mode = tls.mode()?;
    config.ssl_mode(if is_on_sockets(&config) { SslMode::Disable } else { mode });
    let connect_timeout = config.get_connect_timeout().copied().unwrap_or(TIMEOUT);
    config.connect_timeout(connect_timeout);
    // That limit covers the socket alone, and this one the handshake too, for each host in turn.
    let hosts = u32::try_from(config.get_hosts().len().max(1)).unwrap_or(u32::MAX);
    Pool::builder(Manager::new(config, tls.connector()?))
        .max_size(size)
        .runtime(Runtime::Tokio1)
        .create_timeout(Some(connect_timeout.saturating_mul(hosts)))
        .build()
        .map_err(|error| StoreError::new(StoreErrorKind::Config, error.to_string()))
}

/// The server has no TLS on a Unix socket, so libpq ignores `sslmode` there.
fn is_on_sockets(config: &Config) -> bool {
    config.get_hostaddrs().is_empty()
        && !config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)))
}

/// Takes out the TLS options, most of which tokio-postgres does not know, and has it parse the rest.
fn parse(address: &str) -> Result<(Config, Tls), StoreError> {
    // A password with a raw `@`, `/` or `?` in it would be read in part as a host or an option,
    // and then show up in errors under that name.
    let (_, rest) = address.split_once("://").ok_or_else(malformed)?;
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    if rest.matches('@').count() != usize::from(authority.contains('@')) {
        return Err(malformed());
    }

    let (base, options) = address.split_once('?').unwrap_or((address, ""));
    let (mut tls, mut others) = (Tls::from_env(), Vec::new());
    for option in options.split('&').filter(|option| !option.is_empty()) {
        let (key, value) = option.split_once('=').ok_or_else(malformed)?;
        match tls.option(key) {
            Some(field) => *field = Some(percent_decode_str(value).decode_utf8_lossy().into()),
            None => others.push(option),
        }
    }
    let config = format!("{base}?{}", others.join("&")).parse().map_err(|error| {
        StoreError::new(
            StoreErrorKind::Config,
            format!("{}: {}", malformed(), fault::causes(&error)),
        )
    })?;
    Ok((config, tls))
}

fn malformed() -> StoreError {
    StoreError::new(
        StoreErrorKind::Config,
        "the PostgreSQL address must be postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS, with \
         any @, / or ? inside a part written as %40, %2F or %3F",
    )
}
