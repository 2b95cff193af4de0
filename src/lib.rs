//! Path signatures for data streams.
//!
//! A stream is a sequence of points, and its path joins them by straight lines. The signature of
//! that path is a fixed list of features that capture the order of events, however long the stream.
//!
//! Build a [`Transform`] once, borrow your data as [`Streams`], and get one row for each:
//!
//! ```
//! use streamsig::{Embedding, Streams, Transform};
//!
//! // Two one-channel streams, of three points and of two.
//! let streams = Streams::ragged(&[1.0, 3.0, 2.0, 5.0, 9.0], &[0, 3, 5], 1)?;
//! let transform = Transform::builder(1, 2).embed([Embedding::Time { normalize: true }]).build()?;
//! let mut rows = vec![0.0; streams.len() * transform.width()];
//! transform.write(&streams, &mut rows)?;
//! assert_eq!(rows[6..], [1.0, 4.0, 0.5, 2.0, 2.0, 8.0]);
//! # Ok::<(), streamsig::Error>(())
//! ```
//!
//! Letters are channel numbers from 0, level 0 is left out, and columns follow [`words`] or
//! [`lyndon_words`]. See also [`Window`] for rolling features, [`RunningSignature`] and [`LiveBank`]
//! for tick handlers, and [`Algebra`] for products and logarithms.
//!
//! The optional `serde` feature stores transforms and running signatures, and the optional
//! `ndarray` feature reads and returns arrays.

mod algebra;
mod builder;
mod control;
mod embedder;
mod engine;
mod error;
mod interop;
mod kernel;
mod memory;
#[cfg(feature = "python")]
mod python;
mod running;
mod simd;
mod streams;
mod transform;
mod words;

pub use algebra::{Algebra, Basis};
pub use builder::TransformBuilder;
pub use embedder::Embedder;
pub use engine::routes::mean::Moments;
pub use error::{Error, MAX_DEPTH, MAX_FEATURES, MAX_TERMS, Result};
pub use kernel::{Kernel, KernelBuilder, Statistic};
pub use running::{Coverage, History, LiveBank, RunningSignature, Stamp};
pub use simd::{Real, SimdLevel};
pub use streams::{Embedding, Queries, Slice, Streams, Times, Window};
pub use transform::Transform;
pub use words::{Word, lyndon_words, shuffle, standard_cut, words};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Guide;
