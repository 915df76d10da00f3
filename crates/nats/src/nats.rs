use foldback_drive::Drive;
use foldback_drive::neural::Neural;

use crate::client::{self, RemoteTool};
use crate::connection::Connection;
use crate::{NatsError, Server};

/// A connection to NATS, from [`NatsConfig::connect`](crate::NatsConfig::connect). Clones share it.
#[derive(Clone, Debug)]
pub struct Nats {
    connection: Connection,
    neural: Neural,
}

impl Nats {
    pub(crate) async fn start(connection: Connection) -> Result<Self, NatsError> {
        let neural = client::neural(connection.clone()).await?;
        connection.round_trip().await?;
        Ok(Self { connection, neural })
    }

    /// A Neural that turns to other processes for the tools and responders that it lacks, and whose
    /// broadcasts reach them all. It keeps the connection open.
    pub fn neural(&self) -> &Neural {
        &self.neural
    }

    /// Every tool that is served now, in order of name, to add to a drive so that a model sees it.
    ///
    /// It takes about half a second, and misses a server that is slower than the others by more.
    /// Use [`tool`](Self::tool) for those that you cannot do without.
    ///
    /// # Errors
    ///
    /// If NATS does not answer, or no server of some tool describes it in a form that this build can
    /// use. Finding no tool is fine.
    pub async fn tools(&self) -> Result<Vec<RemoteTool>, NatsError> {
        client::discover(&self.connection).await
    }

    /// The tool of this name.
    ///
    /// # Errors
    ///
    /// [`NotServed`](crate::NatsErrorKind::NotServed) if no process serves it, and
    /// [`Protocol`](crate::NatsErrorKind::Protocol) if its description cannot be read.
    pub async fn tool(&self, name: &str) -> Result<RemoteTool, NatsError> {
        RemoteTool::find(&self.connection, name).await
    }

    /// Serves the tools of `drive`, and the requests that its Neural responds to by now. A drive
    /// with no Neural is given this connection's. Once this returns, others can call them.
    ///
    /// # Errors
    ///
    /// If NATS does not answer.
    pub async fn serve(&self, drive: Drive) -> Result<Server, NatsError> {
        let neural = drive.neural().unwrap_or(&self.neural).clone();
        Server::start(self.connection.clone(), drive, neural).await
    }
}
