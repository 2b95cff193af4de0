//! Finding the completed words whose rules have cancelled, so that they can be walked instead.
//!
//! A completed word's error follows the *scale* of its anagrams: the largest walked one, or else
//! the product of how far their letters reach, over the factorials of their counts. A word far
//! below that scale has few right digits, or none if it should be zero.

use fearless_simd::{f64x8, prelude::*};

use crate::algebra::program::Slot;
use crate::error::{Result, push};
use crate::simd::Lanes;

/// A word is kept if it is so many times its likely error: six digits, and some to spare.
const MARGIN: f64 = 5e6;

/// All the words with the same letters.
#[derive(Clone, Copy, Debug)]
pub(super) struct Anagrams {
    pub length: u8,
    /// One over how often the highest letter comes.
    pub share: f64,
    /// The slot that holds how far the highest letter reaches.
    pub reach: Slot,
    pub walked: u32,
    pub completed: u32,
    /// The most that the rule of one of them amplifies rounding.
    pub amplification: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Guard {
    /// In the dictionary order of their sorted words, so each comes soon after the one that lacks
    /// its highest letter.
    sets: Vec<Anagrams>,
    /// Set by set: the walked words, and then the completed.
    slots: Vec<Slot>,
    /// The signature column of each of `slots`, and how much its rule amplifies rounding.
    details: Vec<(u32, f32)>,
    /// The slots from here on hold the latest scale of each length, from 0.
    first_scale: usize,
    depth: usize,
}

/// A word that has cancelled.
#[derive(Clone, Copy)]
pub(crate) struct Lost {
    pub slot: Slot,
    pub column: usize,
}

impl Guard {
    pub(super) fn new(depth: usize, first_scale: usize) -> Self {
        Self { depth, first_scale, ..Self::default() }
    }

    pub(super) fn add(
        &mut self,
        set: Anagrams,
        words: impl Iterator<Item = (Slot, u32, f32)>,
    ) -> Result<()> {
        for (slot, column, amplification) in words {
            push(&mut self.slots, slot)?;
            push(&mut self.details, (column, amplification))?;
        }
        let is_idle = set.walked + set.completed == 0 && usize::from(set.length) == self.depth;
        if is_idle { Ok(()) } else { push(&mut self.sets, set) }
    }

    /// Adds the words that cancelled in any lane to `lost`, and stops once those are over `most`.
    #[inline(always)]
    pub fn search<S: Simd>(
        &self,
        simd: S,
        (values, steps): (&mut [Lanes], usize),
        (lost, most): (&mut Vec<Lost>, usize),
    ) {
        let floor = MARGIN * f64::EPSILON * (1.0 + (steps as f64).sqrt() / 4.0);
        let (values, scales) = values.split_at_mut(self.first_scale);
        scales[0] = Lanes::ONE;
        let mut rest = &self.slots[..];
        for set in &self.sets {
            let length = usize::from(set.length);
            let (walked, completed);
            (walked, rest) = rest.split_at(set.walked as usize);
            (completed, rest) = rest.split_at(set.completed as usize);
            let reach = values[set.reach as usize].load(simd) * set.share;
            let mut scale = scales[length - 1].load(simd) * reach;
            if length < self.depth {
                scales[length] = Lanes::of(scale);
            }
            for &slot in walked {
                scale = scale.max(values[slot as usize].load(simd).abs());
            }
            let least_kept = scale * (floor * set.amplification);
            let mut least = f64x8::splat(simd, f64::INFINITY);
            for &slot in completed {
                least = least.min(values[slot as usize].load(simd).abs());
            }
            if least.simd_lt(least_kept).any_true() {
                let details = &self.details[self.slots.len() - rest.len() - completed.len()..];
                for (&slot, &(column, amplification)) in completed.iter().zip(details) {
                    let least_kept = scale * (floor * f64::from(amplification));
                    if values[slot as usize].load(simd).abs().simd_lt(least_kept).any_true() {
                        lost.push(Lost { slot, column: column as usize });
                    }
                }
                if lost.len() > most {
                    return;
                }
            }
        }
    }
}
