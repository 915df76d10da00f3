//! The fold over a raw request body: JSON in, JSON out.
//!
//! A request is split into the items of its history, which stay as the client wrote them. Each new
//! item is read once, for what it says and for where in its JSON it says it. What it says goes to a
//! [`Folder`](foldback_llm::Folder), and the folder's plan is carried out by splicing those places.

mod error;
mod folder;
mod history;
mod preamble;
mod render;
mod request;
mod rounds;
mod slots;

pub use error::FoldError;
pub use folder::{Folded, RequestFolder, RequestState};
pub use request::{RawItem, RawRequest};
pub use rounds::Gist;
