use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

type ByType = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

/// What a run's caller gives its tools, such as the signed-in user: one value of each type. The
/// model can neither see nor set them. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Values(Option<Arc<ByType>>);

impl Values {
    /// Adds `value`, in place of any other of its type.
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        Arc::make_mut(self.0.get_or_insert_default()).insert(TypeId::of::<T>(), Arc::new(value));
    }

    /// The value of type `T`.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.0.as_ref()?.get(&TypeId::of::<T>())?.downcast_ref()
    }

    /// These values and those of `other`, which win on a type.
    #[must_use]
    pub fn merged(&self, other: &Self) -> Self {
        let mut merged = self.clone();
        for (id, value) in other.0.iter().flat_map(|values| values.iter()) {
            Arc::make_mut(merged.0.get_or_insert_default()).insert(*id, Arc::clone(value));
        }
        merged
    }
}
