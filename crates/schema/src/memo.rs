use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Remembers the size of an immutable value, so that it is measured once.
///
/// It has room for two counters, as a conversation may move between two models. It is not stored,
/// takes no part in equality, and a clone starts empty because a clone is made to be changed.
#[derive(Debug, Default)]
pub struct TokenMemo {
    /// Each holds a counter's id in its high half, and that counter's size in its low half.
    sizes: [AtomicU64; 2],
    /// 0 until it is known.
    hash: AtomicU32,
}

impl TokenMemo {
    /// The size that `counter` found before, or else `measure`'s, which is kept.
    pub fn get_or_measure(&self, counter: NonZeroU32, measure: impl FnOnce() -> usize) -> usize {
        let tag = u64::from(counter.get());
        let [first, second] = self.sizes.each_ref().map(|slot| slot.load(Relaxed));
        if let Some(known) = [first, second].into_iter().find(|slot| slot >> 32 == tag) {
            return (known & u64::from(u32::MAX)) as usize;
        }
        let tokens = measure();
        if let Ok(small) = u32::try_from(tokens) {
            self.sizes[usize::from(first != 0)].store(tag << 32 | u64::from(small), Relaxed);
        }
        tokens
    }

    /// The hash of the value, which is computed once too.
    pub fn get_or_hash(&self, hash: impl FnOnce() -> u32) -> u32 {
        if self.hash.load(Relaxed) == 0 {
            self.hash.store(hash(), Relaxed);
        }
        self.hash.load(Relaxed)
    }
}

impl Clone for TokenMemo {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for TokenMemo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for TokenMemo {}
