//! Lyndon words: those that come strictly before all of their rotations.

use std::convert::Infallible;

use super::{Shape, Word};
use crate::error::Result;

/// The words of a log-signature's columns: by length, then alphabetically.
///
/// ```
/// let words = streamsig::lyndon_words(2, 3)?;
/// assert_eq!(words, [&[0][..], &[1], &[0, 1], &[0, 0, 1], &[0, 1, 1]]);
/// # Ok::<(), streamsig::Error>(())
/// ```
///
/// # Errors
/// If `channels` or `depth` is zero, or the signature would be past a size limit.
pub fn lyndon_words(channels: usize, depth: usize) -> Result<Vec<Word>> {
    Ok(Shape::new(channels, depth)?.lyndon_words())
}

impl Shape {
    pub fn lyndon_words(&self) -> Vec<Word> {
        let mut words = Vec::new();
        for_each_lyndon_word(self, |word| words.push(word.to_vec()));
        words
    }
}

/// Visits the Lyndon words in column order.
pub(crate) fn for_each_lyndon_word(shape: &Shape, mut visit: impl FnMut(&[usize])) {
    let Ok(()) = try_each_lyndon_word(shape, |word| {
        visit(word);
        Ok::<(), Infallible>(())
    });
}

/// Visits the Lyndon words in column order, until a visit fails.
pub(crate) fn try_each_lyndon_word<E>(
    shape: &Shape,
    mut visit: impl FnMut(&[usize]) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    for length in 1..=shape.depth {
        // Duval's successor: repeat the word to full length, then count up by one.
        let mut word = vec![0];
        while !word.is_empty() {
            if word.len() == length {
                visit(&word)?;
            }
            let period = word.len();
            for i in period..length {
                word.push(word[i - period]);
            }
            while word.pop_if(|last| *last == shape.channels - 1).is_some() {}
            if let Some(last) = word.last_mut() {
                *last += 1;
            }
        }
    }
    Ok(())
}

/// How many Lyndon words have exactly this length.
pub(crate) fn lyndon_count(channels: usize, length: usize) -> usize {
    // Every word is a rotation of a repeated Lyndon word.
    let periods = (1..length).filter(|&period| length.is_multiple_of(period));
    let repeats: usize = periods.map(|period| period * lyndon_count(channels, period)).sum();
    (channels.pow(length as u32) - repeats) / length
}

/// The positions between the factors of `word`, written as Lyndon words that never increase.
pub(crate) fn lyndon_cuts(word: &[usize]) -> impl Iterator<Item = usize> {
    let mut start = 0;
    let factor_ends = std::iter::from_fn(move || {
        let rest = &word[start..];
        let mut period = 1;
        for i in 1..rest.len() {
            match rest[i].cmp(&rest[i - period]) {
                std::cmp::Ordering::Less => break,
                std::cmp::Ordering::Equal => {}
                std::cmp::Ordering::Greater => period = i + 1,
            }
        }
        start += period;
        Some(start)
    });
    factor_ends.take_while(|&end| end < word.len())
}

/// Where the standard bracketing splits a Lyndon word: before its longest proper Lyndon suffix.
/// A single letter has no split.
///
/// ```
/// assert_eq!(streamsig::standard_cut(&[0, 0, 1]), Some(1)); // [0,[0,1]]
/// assert_eq!(streamsig::standard_cut(&[0, 1, 1]), Some(2)); // [[0,1],1]
/// ```
pub fn standard_cut(word: &[usize]) -> Option<usize> {
    (1..word.len()).min_by_key(|&cut| &word[cut..])
}
