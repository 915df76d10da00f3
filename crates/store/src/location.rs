use std::ffi::OsStr;
use std::sync::Arc;

use crate::robot::Store;
use crate::{StateStore, StoreError, StoreErrorKind};

/// Opens the store that a setting names, with its defaults: PostgreSQL for an address that starts
/// with `postgres://` or `postgresql://`, and SQLite for a path.
///
/// # Errors
///
/// If the store cannot be opened, its feature is off, or the address has another scheme.
pub async fn open(location: impl AsRef<OsStr>) -> Result<Arc<dyn Store>, StoreError> {
    Ok(open_either(location.as_ref()).await?)
}

/// As [`open`], for the store's expiring values and its ledger in place of its conversations.
///
/// # Errors
///
/// As for [`open`].
pub async fn open_state(location: impl AsRef<OsStr>) -> Result<Arc<dyn StateStore>, StoreError> {
    Ok(open_either(location.as_ref()).await?)
}

trait BuiltIn: Store + StateStore {}

impl<T: Store + StateStore> BuiltIn for T {}

async fn open_either(location: &OsStr) -> Result<Arc<dyn BuiltIn>, StoreError> {
    let text = location.to_string_lossy();
    let is_scheme = |scheme: &&str| {
        scheme.chars().all(|character| character.is_ascii_alphanumeric() || character == '+')
    };
    let refusal = match text.split_once("://").map(|(scheme, _)| scheme).filter(is_scheme) {
        // As a path, a mistyped address would put its password in a file's name.
        None if ["password=", "postgres:", "postgresql:"].iter().any(|it| text.contains(it)) => {
            "write a PostgreSQL store as postgres://USER@HOST/DATABASE".to_owned()
        }
        #[cfg(feature = "sqlite")]
        None => return Ok(Arc::new(crate::Sqlite::open(location)?)),
        #[cfg(not(feature = "sqlite"))]
        None => "this build has no SQLite store; turn on the `sqlite` feature".to_owned(),
        #[cfg(feature = "postgres")]
        Some("postgres" | "postgresql") => {
            return Ok(Arc::new(crate::Postgres::connect(&text).await?));
        }
        #[cfg(not(feature = "postgres"))]
        Some("postgres" | "postgresql") => {
            "this build has no PostgreSQL store; turn on the `postgres` feature".to_owned()
        }
        Some(scheme) => {
            format!(
                "there is no store for {scheme}://; give a file's path or a postgres:// address"
            )
        }
    };
    Err(StoreError::new(StoreErrorKind::Config, refusal))
}
