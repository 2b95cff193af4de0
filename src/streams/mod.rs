//! Borrowed batches, embeddings and windows: points in, increments out.

mod batch;
pub(crate) mod copies;
mod embedding;
pub(crate) mod pattern;
mod points;
mod scaling;
pub(crate) mod times;
pub(crate) mod window;

pub(crate) use batch::Stream;
pub use batch::{Slice, Streams};
pub(crate) use embedding::Chain;
pub use embedding::Embedding;
pub(crate) use scaling::Scaling;
pub use times::Times;
pub use window::{Queries, Window};
