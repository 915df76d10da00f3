use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

type Entries<T> = BTreeMap<String, Vec<Weak<T>>>;

/// Finds things by name without keeping them alive.
pub(crate) struct Directory<T: ?Sized>(Mutex<Entries<T>>);

impl<T: ?Sized> Directory<T> {
    pub(crate) fn insert(&self, name: &str, entry: Weak<T>) {
        let mut entries = self.0.lock();
        entries.retain(|_, named| {
            named.retain(|old| old.strong_count() > 0);
            !named.is_empty()
        });
        let named = entries.entry(name.to_owned()).or_default();
        named.retain(|old| !old.ptr_eq(&entry));
        named.push(entry);
    }

    pub(crate) fn newest(&self, name: &str) -> Option<Arc<T>> {
        self.0.lock().get(name)?.iter().rev().find_map(Weak::upgrade)
    }

    pub(crate) fn all(&self, name: &str) -> Vec<Arc<T>> {
        self.0.lock().get(name).into_iter().flatten().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let entries = self.0.lock();
        let live = entries.iter().filter(|(_, named)| named.iter().any(|e| e.strong_count() > 0));
        live.map(|(name, _)| name.clone()).collect()
    }
}

impl<T: ?Sized> Default for Directory<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
