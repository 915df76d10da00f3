//! For programs that handle other programs' messages, as a proxy and a reader of logs do.
//!
//! | To | Use |
//! |---|---|
//! | look into JSON without building its tree | [`Json`], [`Object`] |
//! | read recorded messages of any protocol | [`TranscriptBuilder`], [`read_usage`], [`read_tool`] |
//! | know a request's history again, and add to it | [`RawRequest`], [`RawItem`], [`Gist`] |
//! | answer the recall tools unseen by the client | [`Relay`] |

pub use crate::decode::Failure;
pub use crate::encode::marks::usual_cache_lifetime;
pub use crate::item::content::image_at;
pub use crate::item::usage::read_usage;
pub use crate::json::{Json, Object, too_deep};
pub use crate::raw::{Gist, RawItem, RawRequest};
pub use crate::relay::{Next, Offered, Relay, Round};
pub use crate::transcript::{Entry, Skipped, TranscriptBuilder, read_tool, unwrapped};
