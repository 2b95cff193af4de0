//! From the signature of a path's body to that of the whole embedded path.

use fearless_simd::Simd;

use crate::algebra::space::Space;
use crate::algebra::tensor::Side;
use crate::engine::scratch::carve;
use crate::simd::Lane;
use crate::streams::pattern::{Part, Pattern};

/// Attaches parts of a pattern to whole tensors, for one stream or eight.
#[derive(Clone, Copy)]
pub(crate) struct Assembler<'a> {
    pub pattern: &'a Pattern,
    pub space: &'a Space,
}

impl Assembler<'_> {
    /// The scratch that the methods need.
    pub fn scratch(self) -> usize {
        let scaling = if self.pattern.normalizes() { self.space.width() } else { 0 };
        self.pattern.channels() + self.space.segment_scratch(1).max(scaling)
    }

    /// Whether [`Self::finish`] changes anything.
    pub fn finishes(self) -> bool {
        let pattern = self.pattern;
        pattern.steps(Part::Head) + pattern.steps(Part::Tail) + pattern.clocks.len() > 0
    }

    /// Attaches the steps of a part. See [`Pattern::step`] for `columns`.
    #[inline(always)]
    pub fn attach<S: Simd, L: Lane>(
        self,
        simd: S,
        (side, part): (Side, Part),
        columns: &[L],
        tensor: &mut [L],
        scratch: &mut [L],
    ) {
        let (step, scratch) = scratch.split_at_mut(self.pattern.channels());
        let mut indices = 0..self.pattern.steps(part);
        while let Some(index) = side.next(&mut indices) {
            self.pattern.step(simd, (part, index), columns, step);
            self.space.attach_segments::<S, L, 1>(simd, side, tensor, step, scratch);
        }
    }

    /// Attaches the head and the tail, and normalizes the clocks. `first` and `last` hold the
    /// columns at the stream's ends; the last of `last` is its duration.
    #[inline(always)]
    pub fn finish<S: Simd, L: Lane>(
        self,
        simd: S,
        [first, last]: [&[L]; 2],
        tensor: &mut [L],
        scratch: &mut [L],
    ) {
        let (pattern, duration) = (self.pattern, last[self.pattern.columns]);
        for (end, columns) in [((Side::Front, Part::Head), first), ((Side::Back, Part::Tail), last)]
        {
            self.attach(simd, end, columns, tensor, scratch);
        }
        if pattern.normalizes() {
            let [scales, factors] = carve(scratch, [pattern.channels(), tensor.len()]);
            self.clock_factors(simd, duration, scales, factors);
            for (value, &factor) in tensor.iter_mut().zip(&*factors) {
                *value = value.mul(simd, factor);
            }
        }
        self.settle_clocks(simd, duration, tensor);
    }

    /// What normalizing the clocks multiplies each channel and each word by.
    #[inline(always)]
    pub fn clock_factors<S: Simd, L: Lane>(
        self,
        simd: S,
        duration: L,
        channels: &mut [L],
        words: &mut [L],
    ) {
        for (channel, scale) in channels.iter_mut().enumerate() {
            *scale = self.pattern.scaled(simd, channel, L::splat(1.0), duration);
        }
        self.space.monomials(simd, channels, false, words);
    }

    /// Gives each clock its exact total.
    #[inline(always)]
    pub fn settle_clocks<S: Simd, L: Lane>(self, simd: S, duration: L, tensor: &mut [L]) {
        for &channel in &self.pattern.clocks {
            if let Some(column) = self.space.letter(channel) {
                tensor[column] = self.pattern.clock_total(simd, channel, duration);
            }
        }
    }
}
