//! Current Claude models accept a thinking block only while all that came before it is unchanged.
//!
//! So each block is stored with a hash of the request that produced it. It is sent again only where
//! the blocks before it, without their cache marks, have that same hash.

use serde::Serialize;
use serde_json::Value;
use twox_hash::XxHash64;

use crate::encode::{Marked, to_json};

/// The key of the hash in a thinking block's opaque data.
pub(super) const PREFIX: &str = "prefix";

/// The hash of a request's blocks so far.
#[derive(Clone, Copy)]
pub(super) struct Prefix(Option<u64>);

impl Prefix {
    pub(super) const START: Self = Self(Some(0));

    /// Hashes nothing and admits every block, for a request in which nothing is bound.
    pub(super) const IGNORED: Self = Self(None);

    pub(super) fn add_role(&mut self, role: &str) {
        self.0 = self.0.map(|hash| XxHash64::oneshot(hash, role.as_bytes()));
    }

    pub(super) fn add(&mut self, blocks: &[Marked<impl Serialize>]) {
        let Some(hash) = &mut self.0 else { return };
        for block in blocks {
            let json = to_json(&block.part);
            if let [b'{', members @ .., b'}'] = json.as_bytes() {
                *hash = XxHash64::oneshot(*hash, members);
            }
        }
    }

    /// Whether the thinking block that has `seal` as its data may follow this prefix.
    pub(super) fn admits(self, seal: &Value) -> bool {
        let bound_to = seal[PREFIX].as_str().and_then(|hex| u64::from_str_radix(hex, 16).ok());
        self.0.is_none() || self.0 == bound_to
    }

    pub(super) fn to_hex(self) -> String {
        format!("{:016x}", self.0.unwrap_or_default())
    }
}
