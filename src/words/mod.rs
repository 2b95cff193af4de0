//! Words, Lyndon words and shuffles: combinatorics only.
//!
//! A word is a sequence of letters, and a letter is a channel's number, counted from 0.

mod lyndon;
mod shape;
mod shuffle;

pub(crate) use lyndon::{for_each_lyndon_word, lyndon_count, lyndon_cuts, try_each_lyndon_word};
pub use lyndon::{lyndon_words, standard_cut};
pub(crate) use shape::{Levels, Shape};
pub use shuffle::shuffle;
pub(crate) use shuffle::{binomial, for_each_shuffle};

use crate::error::Result;

/// A sequence of channel numbers.
pub type Word = Vec<usize>;

/// The words of a signature's columns: by length, then alphabetically.
///
/// ```
/// let words = streamsig::words(2, 2)?;
/// assert_eq!(words, [&[0][..], &[1], &[0, 0], &[0, 1], &[1, 0], &[1, 1]]);
/// # Ok::<(), streamsig::Error>(())
/// ```
///
/// # Errors
/// If `channels` or `depth` is zero, or the signature would be past a size limit.
pub fn words(channels: usize, depth: usize) -> Result<Vec<Word>> {
    Ok(Shape::new(channels, depth)?.words())
}
