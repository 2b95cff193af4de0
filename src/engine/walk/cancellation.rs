//! Which of the words that cancelled in a tile need not be walked again. On a grid of ticks there
//! are many, of two kinds.
//!
//! A term may lose its digits where its own steps cancel. Cut the path into stretches, and give each
//! letter of a word a later stretch than the letter before. The products of how far those letters
//! travel there are all part of the word's term in the path of the steps' magnitudes.
//!
//! And a word whose letters never move in its order is zero.

use fearless_simd::{f64x8, prelude::*};

use super::feed::Feed;
use super::tile::Tile;
use crate::engine::plan::Plan;
use crate::engine::plan::guard::Lost;
use crate::simd::{LANES, Lanes, Real, with_simd};
use crate::streams::pattern::Part;
use crate::words::Shape;

/// The stretches that each letter of a word may take.
const CHOICES: usize = 6;

/// Looks again at the body of a tile that has just been walked.
pub(super) struct Survey<'s, 'a, T> {
    pub shape: &'s Shape,
    pub feed: &'s mut Feed<'a, T>,
    pub plan: &'s Plan,
    pub tile: &'s Tile<'s, T>,
}

impl<T: Real> Survey<'_, '_, T> {
    /// Drops the words whose steps cancel about as much as their rules do.
    pub fn drop_cancelling(&mut self, lost: &mut Vec<Lost>, distances: &mut Vec<Lanes>) {
        let (shape, stretches) = (self.shape, self.shape.depth + CHOICES - 1);
        distances.clear();
        distances.resize(shape.channels * stretches, Lanes::ZERO);
        self.add_distances(stretches, distances);
        with_simd!(self.feed.level, simd => keep(lost, #[inline(always)] |lost| {
            // Sum `i` is over the ways in which the letters so far take choice `i` or a later one.
            let mut sums = [f64x8::splat(simd, 1.0); CHOICES];
            for (later, letter) in shape.letters_backwards(lost.column).enumerate() {
                let own = &distances[(letter + 1) * stretches - later - CHOICES..][..CHOICES];
                let mut sum = Lanes::ZERO.load(simd);
                for choice in (0..CHOICES).rev() {
                    sum = sums[choice].mul_add(own[choice].load(simd), sum);
                    sums[choice] = sum;
                }
            }
            lost.outweighs(simd, sums[0])
        }));
    }

    /// Channel by channel, at least how far it travels in each stretch. A long tile is sampled.
    fn add_distances(&mut self, stretches: usize, distances: &mut [Lanes]) {
        let Self { feed, plan, tile, .. } = self;
        let (level, period) = (feed.level, feed.pattern.steps(Part::Body));
        let (chunks, total) =
            (tile.longest.div_ceil(feed.layout.chunk_steps), tile.longest * period);
        for chunk in feed.chunks(tile, plan).step_by(chunks.div_ceil(3 * stretches / 2).max(1)) {
            let (steps, first, mut start) = (feed.reload(tile, chunk), chunk.first * period, 0);
            with_simd!(level, simd => for stretch in first * stretches / total..stretches {
                let end = ((stretch + 1) * total / stretches - first).clamp(start, steps.count);
                for channel in 0..self.shape.channels {
                    let distance = &mut distances[channel * stretches + stretch];
                    let mut sum = distance.load(simd);
                    for step in &steps.channel(channel)[start..end] {
                        sum += step.load(simd).abs();
                    }
                    *distance = Lanes::of(sum);
                }
                start = end;
                if end == steps.count {
                    break;
                }
            });
        }
    }

    /// Sets words to zero where their letters never move in order, and drops those that this settles.
    pub fn drop_zeros(&mut self, lost: &mut Vec<Lost>, slots: &mut [Lanes]) {
        let (shape, moves) = (self.shape, self.moves());
        with_simd!(self.feed.level, _simd => keep(lost, #[inline(always)] |lost| {
            let mut allowed = [u64::MAX; LANES];
            for letter in shape.letters_backwards(lost.column) {
                for lane in 0..LANES {
                    // The letter takes its latest move, and leaves that and all earlier ones.
                    let own = moves[letter][lane] & allowed[lane];
                    allowed[lane] = own | own.wrapping_neg();
                }
            }
            let (mut values, mut is_left) = (slots[lost.slot as usize], false);
            for lane in 0..LANES {
                values.0[lane] = if allowed[lane] == 0 { 0.0 } else { values.0[lane] };
                is_left |= (allowed[lane] != 0) & (lost.floor.0[lane] != 0.0);
            }
            slots[lost.slot as usize] = values;
            is_left
        }));
    }

    /// For each channel and lane, a bit for each run of steps in which it moves, from the highest on.
    fn moves(&mut self) -> Vec<[u64; LANES]> {
        let Self { shape, feed, plan, tile } = self;
        let (level, period) = (feed.level, feed.pattern.steps(Part::Body));
        let shift = (tile.longest * period).div_ceil(64).next_power_of_two().ilog2();
        let mut moves = vec![[0; LANES]; shape.channels];
        for chunk in feed.chunks(tile, plan) {
            let steps = feed.reload(tile, chunk);
            with_simd!(level, _simd => for (channel, moves) in moves.iter_mut().enumerate() {
                let mut own = *moves;
                for (at, step) in (chunk.first * period..).zip(steps.channel(channel)) {
                    let bit = 1 << (63 - (at >> shift));
                    for lane in 0..LANES {
                        own[lane] |= if step.0[lane] == 0.0 { 0 } else { bit };
                    }
                }
                *moves = own;
            });
        }
        moves
    }
}

/// `Vec::retain_mut` without its branch, which could not be foreseen.
#[inline(always)]
fn keep(lost: &mut Vec<Lost>, mut is_left: impl FnMut(&mut Lost) -> bool) {
    let mut count = 0;
    for at in 0..lost.len() {
        let mut own = lost[at];
        let is_left = is_left(&mut own);
        lost[count] = own;
        count += usize::from(is_left);
    }
    lost.truncate(count);
}
