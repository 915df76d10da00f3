//! Asking every server for its tools.

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::HeaderMap;
use bytes::Bytes;
use foldback_drive::callee;
use futures_util::StreamExt;
use serde_json::Value;
use tokio::time::timeout;

use super::RemoteTool;
use crate::connection::{Connection, Topic};
use crate::protocol::decode;
use crate::{NatsError, NatsErrorKind};

/// Nothing says how many servers there are, so discovery ends when replies stop for this long.
const QUIET: Duration = Duration::from_millis(500);

pub(crate) async fn discover(connection: &Connection) -> Result<Vec<RemoteTool>, NatsError> {
    let (first, mut inbox) =
        match connection.ask(Topic::Discover, HeaderMap::new(), Bytes::new()).await {
            Err(error) if error.kind() == NatsErrorKind::NotServed => return Ok(Vec::new()),
            asked => asked?,
        };
    let (mut found, mut next) = (BTreeMap::new(), Some(first));
    while let Some(reply) = next {
        // A reply with no name is not a tool server's. Of a name's descriptions, any usable one wins.
        if let Some(name) = name_in(&reply.payload)
            && !matches!(found.get(&name), Some(Ok(_)))
        {
            found.insert(name, usable_tool(connection, &reply.payload));
        }
        next = timeout(QUIET, inbox.messages.next()).await.ok().flatten();
    }
    let named = |(name, tool): (String, Result<RemoteTool, NatsError>)| {
        tool.map_err(|error| NatsError::new(error.kind(), format!("the tool {name:?}: {error}")))
    };
    found.into_iter().map(named).collect()
}

fn usable_tool(connection: &Connection, reply: &[u8]) -> Result<RemoteTool, NatsError> {
    let tool = RemoteTool::new(connection, decode(reply)?);
    callee(tool.clone()).map_err(NatsError::unreadable)?;
    Ok(tool)
}

fn name_in(reply: &[u8]) -> Option<String> {
    Some(decode::<Value>(reply).ok()?.pointer("/spec/name")?.as_str()?.to_owned())
}
