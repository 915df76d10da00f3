//! The fold over a raw request body: JSON in, JSON out.
//!
//! | file | job |
//! |---|---|
//! | `request.rs` | splits a body into the items of its history, which stay as the client wrote them |
//! | `preamble.rs`, `history.rs`, `step.rs` | read each new item once, and tell a [`Folder`](foldback_llm::Folder) what it says |
//! | `selection.rs` | adds to the folder's plan what the provider needs beside it |
//! | `render.rs`, `arrange.rs` | carry that out, by splicing the items at their `slots.rs` |
//! | `recovery.rs` | decides what to send after a refusal |

mod arrange;
mod error;
mod folder;
mod history;
mod preamble;
mod recovery;
mod render;
mod request;
mod rounds;
mod selection;
mod slots;
mod step;

pub use error::FoldError;
pub use folder::{Folded, RequestFolder, RequestState};
pub use request::{RawItem, RawRequest};
pub use rounds::Gist;
