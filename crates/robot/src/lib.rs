#![doc = include_str!("../README.md")]

mod builder;
mod conversations;
mod error;
mod handle;
#[cfg(feature = "planner")]
mod planner;
mod repeat;
mod request;
mod robot;
mod run;

pub use builder::RobotBuilder;
pub use conversations::{Conversations, Hit};
pub use error::RobotError;
pub use foldback_chain as chain;
pub use foldback_schema as schema;
pub use foldback_store::robot as store;
pub use foldback_store::robot::{
    Claim, Commit, ConversationId, ListFilter, ListQuery, Page, Posted, Store, Summary,
};
pub use foldback_store::{MemoryStore, StoreError, StoreErrorKind};
pub use handle::RunHandle;
#[cfg(feature = "planner")]
pub use planner::{DcBrain, TemplateError};
pub use request::Request;
pub use robot::Robot;
