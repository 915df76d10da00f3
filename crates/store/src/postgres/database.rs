//! Running statements through a pool, with a limit on time and with retries.

use std::time::Duration;

use deadpool_postgres::{Client, ClientWrapper, Pool};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::fault;
use super::loan::Loan;
use crate::{StoreError, StoreErrorKind};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub(super) struct Database {
    pool: Pool,
    patience: Duration,
}

impl Database {
    pub(super) fn new(pool: Pool, patience: Duration) -> Self {
        Self { pool, patience }
    }

    /// A tenth of the patience, for what follows an operation that has used all of it.
    pub(super) fn short_patience(&self) -> Duration {
        self.patience / 10
    }

    /// The same pool, with the [short patience](Self::short_patience).
    pub(super) fn impatient(&self) -> Self {
        Self::new(self.pool.clone(), self.short_patience())
    }

    pub(super) async fn first_client(&self) -> Result<Client, StoreError> {
        self.in_time(async { self.pool.get().await.map_err(fault::explain_first_connection) }).await
    }

    pub(super) async fn client(&self) -> Result<Client, StoreError> {
        self.pool.get().await.map_err(fault::explain_connecting)
    }

    /// Runs a statement that does no harm if it runs twice.
    pub(super) async fn query(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Vec<Row>, StoreError> {
        self.persist(|| self.attempt(sql, params)).await
    }

    /// Tries a statement once, within the [short patience](Self::short_patience).
    pub(super) async fn query_once(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Vec<Row>, StoreError> {
        self.impatient().in_time(self.attempt(sql, params)).await
    }

    async fn attempt(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>, StoreError> {
        let mut loan = Loan::default();
        let rows = query(loan.start(self.client().await?), sql, params).await;
        loan.end(rows)
    }

    /// Runs a statement that must not run twice. It is sent again only if the server has said that
    /// it rolled the first one back.
    pub(super) async fn execute_once(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<(), StoreError> {
        let attempt = || async {
            let mut loan = Loan::default();
            let client = loan.start(self.client().await?);
            let statement = client.prepare_cached(sql).await.map_err(fault::explain)?;
            match client.execute(&statement, params).await {
                Err(error) if error.code().is_some_and(fault::is_rolled_back) => {
                    loan.end(Err(fault::explain(error)))
                }
                last => Ok(loan.end(last.map_err(fault::explain))),
            }
        };
        self.persist(attempt).await?.map(drop)
    }

    /// Repeats `attempt` while the server is unavailable, until patience runs out.
    pub(super) async fn persist<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, StoreError> {
        let mut last = None;
        let attempts = async {
            let mut pause = FIRST_PAUSE;
            loop {
                match attempt().await {
                    Err(error) if error.kind() == StoreErrorKind::Unavailable => last = Some(error),
                    outcome => return outcome,
                }
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        };
        let outcome = tokio::time::timeout(self.patience, attempts).await;
        outcome.unwrap_or_else(|_| Err(last.unwrap_or_else(|| self.too_slow())))
    }

    pub(super) async fn in_time<T>(
        &self,
        attempt: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        tokio::time::timeout(self.patience, attempt).await.unwrap_or_else(|_| Err(self.too_slow()))
    }

    fn too_slow(&self) -> StoreError {
        let cause = format!("no answer within the store's patience of {:?}", self.patience);
        fault::with_cure(StoreErrorKind::Unavailable, &cause)
    }
}

pub(super) async fn query(
    client: &ClientWrapper,
    sql: &str,
    params: Params<'_>,
) -> Result<Vec<Row>, StoreError> {
    let statement = client.prepare_cached(sql).await.map_err(fault::explain)?;
    client.query(&statement, params).await.map_err(fault::explain)
}
