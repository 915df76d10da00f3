//! The [`StateStore`] of a [`MemoryStore`].

use std::collections::HashMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;

use crate::{MemoryStore, StateStore, StoreError};

#[derive(Default)]
pub(super) struct Values {
    by_key: HashMap<Vec<u8>, Kept>,
    /// How many values the last sweep left. The next comes once there are twice as many.
    after_sweep: usize,
}

struct Kept {
    value: Vec<u8>,
    used: Instant,
    keep_for: Duration,
}

impl Kept {
    fn is_live(&self) -> bool {
        self.used.elapsed() < self.keep_for
    }
}

impl Values {
    fn get(&mut self, key: &[u8], keep_for: Duration) -> Option<Vec<u8>> {
        let kept = self.by_key.get_mut(key).filter(|kept| kept.is_live())?;
        kept.keep_for = keep_for.max(kept.keep_for.saturating_sub(kept.used.elapsed()));
        kept.used = Instant::now();
        Some(kept.value.clone())
    }

    fn put(&mut self, key: &[u8], value: &[u8], keep_for: Duration) {
        if self.by_key.len() > 2 * self.after_sweep {
            self.by_key.retain(|_, kept| kept.is_live());
            self.after_sweep = self.by_key.len();
        }
        self.by_key
            .insert(key.into(), Kept { value: value.into(), used: Instant::now(), keep_for });
    }
}

#[async_trait]
impl StateStore for MemoryStore {
    async fn get(
        &self,
        keys: &[&[u8]],
        keep_for: Duration,
    ) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let values = &mut self.0.lock().values;
        Ok(keys.iter().map(|key| values.get(key, keep_for)).collect())
    }

    async fn put(&self, key: &[u8], value: &[u8], keep_for: Duration) -> Result<(), StoreError> {
        self.0.lock().values.put(key, value, keep_for);
        Ok(())
    }
}
