//! The crate's one error type, and the limits that it reports.

use std::collections::TryReserveError;

use crate::memory::can_back;

/// A list that is most often short, and then spares a small call an allocation.
pub(crate) type Few<T> = smallvec::SmallVec<[T; 4]>;

/// The longest word, and so the greatest depth.
pub const MAX_DEPTH: usize = 64;

/// The most terms that one signature may have.
pub const MAX_FEATURES: usize = 1 << 24;

/// The most terms that may be spelled out for a logarithm, a change of basis or a shuffle.
pub const MAX_TERMS: usize = 1 << 28;

/// The result of everything here that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call was refused or could not finish.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument has a value that makes no sense, alone or with the others.
    #[error("{name} {problem}")]
    Argument {
        /// The argument.
        name: &'static str,
        /// What is wrong, and the remedy.
        problem: String,
    },
    /// A slice has the wrong length.
    #[error("{name} has length {found}, but must have length {expected}")]
    Length {
        /// The argument.
        name: &'static str,
        /// The length that it needs.
        expected: usize,
        /// The length that it has.
        found: usize,
    },
    /// The streams have another number of channels than the transform was built for.
    #[error("the streams have {found} channels, but {expected} were expected")]
    Channels {
        /// The channels that were expected.
        expected: usize,
        /// The channels that were given.
        found: usize,
    },
    /// A stream has no points.
    #[error("stream {stream} has no points; a stream needs at least one")]
    EmptyStream {
        /// The stream's position in the batch.
        stream: usize,
    },
    /// A value is NaN or infinite.
    #[error(
        "the input is {value} at stream {stream}, point {point}, channel {channel}; \
         drop or fill values that are not finite"
    )]
    NotFinite {
        /// The stream's position in the batch.
        stream: usize,
        /// The point's position in the stream.
        point: usize,
        /// The channel.
        channel: usize,
        /// The value found there.
        value: f64,
    },
    /// A value of which [`Embedding::Log`](crate::Embedding::Log) is taken is zero or negative.
    #[error(
        "the input is {value} at stream {stream}, point {point}, channel {channel}, \
         and Log needs positive values; drop it, or leave that channel out of Log"
    )]
    NotPositive {
        /// The stream's position in the batch.
        stream: usize,
        /// The point's position in the stream.
        point: usize,
        /// The channel.
        channel: usize,
        /// The value found there.
        value: f64,
    },
    /// A time is not finite, or is earlier than the one before it.
    #[error("times must be finite and never go back, but do not at stream {stream}, point {point}")]
    TimeOrder {
        /// The stream's position in the batch.
        stream: usize,
        /// The point's position in the stream.
        point: usize,
    },
    /// A running signature was read at a time that it has passed, or of another kind than its own.
    #[error(
        "the time must be finite, of the same kind as those of stream {stream}, and not before its \
         latest point, since a running signature keeps no earlier rows"
    )]
    Forgotten {
        /// The stream's position among those that were read.
        stream: usize,
    },
    /// The input is finite, but a result is too large for its type.
    #[error("the result for stream {stream} overflows; scale the values down or lower the depth")]
    Overflow {
        /// The stream's position in the batch.
        stream: usize,
    },
    /// The request is past a stated limit. Nothing was allocated for it.
    #[error("{what} would have {} terms, past the limit of {limit}; {remedy}", readable(*.size))]
    TooLarge {
        /// What was asked for.
        what: String,
        /// Its size, which may not fit in an integer.
        size: f64,
        /// The limit that it passes.
        limit: usize,
        /// What to do instead.
        remedy: &'static str,
    },
    /// The machine refused the memory for a result, or for the work on it.
    #[error(
        "there is no memory for {items} more items; work in smaller batches, or lower the depth"
    )]
    OutOfMemory {
        /// How many items were asked for.
        items: usize,
    },
    /// The caller stopped the computation.
    #[error("the computation was interrupted")]
    Interrupted,
}

fn readable(size: f64) -> String {
    match size {
        ..1e15 => format!("{size:.0}"),
        f64::INFINITY => "over 1e308".into(),
        _ => format!("{size:.2e}"),
    }
}

impl Error {
    pub(crate) fn argument(name: &'static str, problem: impl Into<String>) -> Self {
        Self::Argument { name, problem: problem.into() }
    }
}

pub(crate) fn check_length(name: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::Length { name, expected, found }) }
}

pub(crate) fn check_positive(name: &'static str, count: usize) -> Result<()> {
    if count > 0 { Ok(()) } else { Err(Error::argument(name, "must be at least 1, not 0")) }
}

pub(crate) fn check_size(
    size: f64,
    limit: usize,
    remedy: &'static str,
    what: impl FnOnce() -> String,
) -> Result<()> {
    if size <= limit as f64 {
        return Ok(());
    }
    Err(Error::TooLarge { what: what(), size, limit, remedy })
}

/// `len` zeros, or an error where a plain allocation would abort.
pub(crate) fn zeros<T: Clone + Default>(len: usize) -> Result<Vec<T>> {
    let mut values = with_capacity(len)?;
    values.resize(len, T::default());
    Ok(values)
}

/// An empty vector with capacity for `len` items, or an error where a plain allocation would abort.
pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    reserve(&mut values, len)?;
    Ok(values)
}

/// Reserves space for so many more items, or gives an error where a plain allocation would abort.
#[inline]
pub(crate) fn reserve<T>(values: &mut Vec<T>, items: usize) -> Result<()> {
    if values.capacity() - values.len() >= items {
        return Ok(());
    }
    // A vector at least doubles, and what it gains will be filled without another check.
    grow::<T>(items.max(values.len()), || values.try_reserve(items))
}

/// Adds an item, or gives an error where a plain allocation would abort.
#[inline]
pub(crate) fn push<T>(values: &mut Vec<T>, item: T) -> Result<()> {
    reserve(values, 1).map(|()| values.push(item))
}

#[cold]
fn grow<T>(
    items: usize,
    allocate: impl FnOnce() -> std::result::Result<(), TryReserveError>,
) -> Result<()> {
    let granted = can_back(items.saturating_mul(size_of::<T>())) && allocate().is_ok();
    if granted { Ok(()) } else { Err(Error::OutOfMemory { items }) }
}
