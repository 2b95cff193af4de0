//! Where each word stands in a signature.

use std::ops::Range;

use super::Word;
use crate::error::{Error, MAX_DEPTH, MAX_FEATURES, Result, check_positive, check_size};

/// All words up to a depth, by length and then alphabetically, without the empty word.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub channels: usize,
    pub depth: usize,
    /// `ends[k]` counts the words of length up to `k`.
    ends: Vec<usize>,
}

impl Shape {
    pub fn new(channels: usize, depth: usize) -> Result<Self> {
        check_positive("channels", channels)?;
        // Deeper levels are past every limit anyway.
        let size = (1..=depth.min(1024)).map(|level| (channels as f64).powi(level as i32)).sum();
        check_size(size, MAX_FEATURES, "lower the depth, or ask for chosen words", || {
            format!("a signature of {channels} channels at depth {depth}")
        })?;
        Self::check_depth(depth)?;
        let mut ends = vec![0];
        for level in 1..=depth {
            ends.push(ends[level - 1] + channels.pow(level as u32));
        }
        Ok(Self { channels, depth, ends })
    }

    pub fn check_depth(depth: usize) -> Result<()> {
        if (1..=MAX_DEPTH).contains(&depth) {
            return Ok(());
        }
        Err(Error::argument("depth", format!("must be from 1 to {MAX_DEPTH}, not {depth}")))
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.ends[self.depth]
    }

    /// The columns of the words of this length.
    #[inline(always)]
    pub fn level(&self, length: usize) -> Range<usize> {
        self.ends[length - 1]..self.ends[length]
    }

    pub fn index(&self, word: &[usize]) -> usize {
        let rank = word.iter().fold(0, |rank, letter| rank * self.channels + letter);
        self.ends[word.len() - 1] + rank
    }

    /// The length of the word in column `index`.
    #[inline]
    pub fn length(&self, index: usize) -> usize {
        self.ends.partition_point(|&end| end <= index)
    }

    pub fn word(&self, index: usize) -> Word {
        let mut word: Word = self.letters_backwards(index).collect();
        word.reverse();
        word
    }

    /// The letters of the word in column `index`, from the last to the first.
    #[inline(always)]
    pub fn letters_backwards(&self, index: usize) -> impl Iterator<Item = usize> {
        // Columns fit, and narrow numbers divide faster.
        let (mut rest, channels) = (index as u32 + 1, self.channels as u32);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let index = rest.checked_sub(1)?;
                rest = index / channels;
                Some((index % channels) as usize)
            },
        )
    }

    pub fn words(&self) -> Vec<Word> {
        (0..self.width()).map(|index| self.word(index)).collect()
    }

    /// The columns of the words that are one letter longer than the word in column `index`.
    #[inline(always)]
    pub fn children(&self, index: usize) -> Range<usize> {
        (index + 1) * self.channels..(index + 2) * self.channels
    }

    /// The column of the word in column `index` less its last letter, unless that is empty.
    pub fn parent(&self, index: usize) -> Option<usize> {
        (index / self.channels).checked_sub(1)
    }
}

/// What the formulas on whole tensors ask of a shape, which may be known when compiling.
pub(crate) trait Levels {
    fn channels(&self) -> usize;
    fn depth(&self) -> usize;
    /// The columns of the words of this length.
    fn level(&self, length: usize) -> Range<usize>;

    /// A loop over fewer lengths than the depth, which a constant shape can spell out.
    #[inline(always)]
    fn each(&self, lengths: impl Iterator<Item = usize>, mut visit: impl FnMut(usize)) {
        for length in lengths {
            visit(length);
        }
    }
}

impl Levels for Shape {
    #[inline(always)]
    fn channels(&self) -> usize {
        self.channels
    }

    #[inline(always)]
    fn depth(&self) -> usize {
        self.depth
    }

    #[inline(always)]
    fn level(&self, length: usize) -> Range<usize> {
        Shape::level(self, length)
    }
}
