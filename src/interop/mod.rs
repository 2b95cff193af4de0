//! The public values in the terms of other crates, each behind the feature of that name.

#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "serde")]
mod serde;
