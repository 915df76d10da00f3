use std::fmt;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "deadpool-0_15")]
use deadpool_postgres::Pool;

use super::{Database, Holder, Loan, Postgres, address, migrate, state};
use crate::StoreError;

/// The settings of a [`Postgres`] store.
#[derive(Clone)]
#[must_use]
pub struct PostgresBuilder {
    source: Source,
    pool_size: usize,
    lease: Duration,
    patience: Duration,
    migrate: bool,
}

#[derive(Clone)]
enum Source {
    Address(String),
    #[cfg(feature = "deadpool-0_15")]
    Pool(Pool),
}

impl PostgresBuilder {
    pub(super) fn with_address(address: String) -> Self {
        Self {
            source: Source::Address(address),
            pool_size: 10,
            lease: Duration::from_secs(30),
            patience: Duration::from_secs(60),
            migrate: true,
        }
    }

    #[cfg(feature = "deadpool-0_15")]
    pub(super) fn with_pool(pool: Pool) -> Self {
        Self { source: Source::Pool(pool), ..Self::with_address(String::new()) }
    }

    /// The most connections in the store's own pool: 10 by default. One more keeps its claims.
    pub fn pool_size(mut self, connections: usize) -> Self {
        self.pool_size = connections.max(1);
        self
    }

    /// How long a claim outlasts a worker that has stalled or been cut off: 30 seconds by default,
    /// and between a tenth of a second and a day. A live worker renews its claims three times in
    /// each lease, however long its tools take.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease.clamp(Duration::from_millis(100), Duration::from_hours(24));
        self
    }

    /// How long one operation may take, its retries included: 60 seconds by default. A restart of
    /// the server that is shorter than this fails no run, and a longer one stops a run after about
    /// this long. A migration is one operation, with its wait for any other.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Whether [`connect`](Self::connect) creates and migrates the tables, as it does by default.
    /// Turn this off for a role that may not, and run [`migrate`](Self::migrate) apart.
    pub fn migrate_on_connect(mut self, migrate: bool) -> Self {
        self.migrate = migrate;
        self
    }

    /// Creates the tables, or brings them to this build's version. Any number of processes can do
    /// so at once.
    ///
    /// # Errors
    ///
    /// As for [`connect`](Self::connect).
    pub async fn migrate(self) -> Result<(), StoreError> {
        self.migrate_on_connect(true).connect().await?.check_migrated()
    }

    /// Connects, and checks the version of the tables. Older ones that the role may not migrate, or
    /// that are on a standby, can be read and not written.
    ///
    /// # Errors
    ///
    /// At once, if the address or the credentials are wrong or the server is down. Tables of a newer
    /// Foldback are left untouched and refused as
    /// [`Incompatible`](crate::StoreErrorKind::Incompatible), as are missing or older ones
    /// when migration is off. A migration that outlasts the [`patience`](Self::patience) gives
    /// [`Unavailable`](crate::StoreErrorKind::Unavailable).
    pub async fn connect(self) -> Result<Postgres, StoreError> {
        let pool = match self.source {
            Source::Address(address) => address::pool(&address, self.pool_size)?,
            #[cfg(feature = "deadpool-0_15")]
            Source::Pool(pool) => pool,
        };
        let database = Database::new(pool, self.patience);
        let mut loan = Loan::default();
        let client = loan.start(database.first_client().await?);
        let version = migrate::prepare(client, self.migrate, self.patience).await?;
        loan.end(Ok(()))?;
        let holder = Arc::new(Holder::new(database.clone(), self.lease));
        let _sweeping = state::start_sweeping(database.clone()).await;
        Ok(Postgres { database, holder, version, _sweeping })
    }
}

/// Leaves out the address, which may hold a password.
impl fmt::Debug for PostgresBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresBuilder")
            .field("pool_size", &self.pool_size)
            .field("lease", &self.lease)
            .field("patience", &self.patience)
            .field("migrate", &self.migrate)
            .finish_non_exhaustive()
    }
}
