//! Eight streams side by side: a `tile` goes through the `feed`, the `kernel` and the `store`,
//! and a `worker` holds one thread's buffers for that.

mod cancellation;
pub(crate) mod feed;
pub(crate) mod kernel;
pub(crate) mod lookahead;
pub(crate) mod loops;
mod repair;
pub(crate) mod store;
pub(crate) mod tile;
pub(crate) mod worker;
