//! Path signatures for data streams.

#[cfg(feature = "python")]
mod python;
