//! The formulas on one whole tensor, compiled for each small shape. There the loops of the general
//! ones cost several times their arithmetic.

use std::ops::Range;

use fearless_simd::{Fallback, Simd};

use super::space::Space;
use super::tensor::{Side, attach_segments, multiply, segment_back};
use crate::simd::{SimdLevel, with_simd};
use crate::words::{Levels, Shape};

/// The widest tensor that is better held in registers while it changes.
const HELD: usize = 64;

/// The origin, in as many channels as any shape here has.
pub(crate) const ORIGIN: &[f64] = &[0.0; 8];

/// Attaches the step from one point to another. It writes the last tensor, and starts from the
/// one before it if that is given.
type Attach = fn(&[f64], &[f64], Option<&[f64]>, &mut [f64]);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Unrolled {
    /// By [`Side`].
    pub attach: [Attach; 2],
    /// Attaches some steps at the front of a tensor, which stays in registers meanwhile.
    pub prepend: fn(&[f64], &mut [f64]),
    /// [`segment_back`] at the front: of the tensor before, the step and the cotangent.
    pub back: fn(&[f64], &mut [f64], &mut [f64]),
    product: fn(&[f64], &[f64], &mut [f64]),
    /// Multiplies each channel of a tensor's path by a factor.
    pub dilate: fn(&[f64], Option<&[f64]>, &mut [f64]),
}

/// Closures are compiled for the instructions of the function that they stand in.
macro_rules! unrolled {
    ($shape:expr) => {
        unrolled!($shape; 1: 1 2 3 4; 2: 1 2 3 4; 3: 1 2 3 4; 4: 1 2 3 4; 5: 2 3 4; 6: 2 3 4; 7: 2 3; 8: 2 3;)
    };
    ($shape:expr; $($channels:literal: $($depth:literal)*;)*) => {
        match $shape {
            $($(($channels, $depth) => {
                const SCRATCH: usize = 2 * usize::pow($channels, $depth - 1) + 3 * $channels + 1;
                const SHAPE: Small<$channels, $depth, SCRATCH> = Small;
                Some(Unrolled {
                    attach: [
                        |a, b, from, to| SHAPE.attach(Side::Front, [a, b], from, to),
                        |a, b, from, to| SHAPE.attach(Side::Back, [a, b], from, to),
                    ],
                    prepend: |steps, tensor| SHAPE.prepend(steps, tensor),
                    back: |before, step, cotangent| SHAPE.back(before, step, cotangent),
                    product: |a, b, out| SHAPE.product(a, b, out),
                    dilate: |factors, from, to| SHAPE.dilate(factors, from, to),
                })
            })*)*
            _ => None,
        }
    };
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    fn with_avx2(_avx2: Avx2, shape: (usize, usize)) -> Option<Unrolled> {
        unrolled!(shape)
    }
);

impl Unrolled {
    pub fn of(level: SimdLevel, space: &Space) -> Option<Self> {
        let Space::All(shape) = space else { return None };
        Self::of_shape(level, shape)
    }

    /// Whether to take a whole stream this way. A wider tensor gains more from several steps a pass.
    pub fn suits_streams(shape: &Shape) -> bool {
        shape.width() <= 128 && shape.depth <= 4 && shape.channels <= ORIGIN.len()
    }

    pub fn of_shape(level: SimdLevel, shape: &Shape) -> Option<Self> {
        let shape = (shape.channels, shape.depth);
        match with_simd!(level, simd => simd.level()) {
            // So few values gain nothing from AVX-512.
            #[cfg(target_arch = "x86_64")]
            level if level.as_avx2().is_some() => with_avx2(level.as_avx2()?, shape),
            _ => unrolled!(shape),
        }
    }
}

impl Space {
    /// The product of the tensors that these slices start with, by `unrolled` if the space has that.
    #[inline(always)]
    pub fn product_by(
        &self,
        (level, unrolled): (SimdLevel, Option<&Unrolled>),
        (a, b): (&[f64], &[f64]),
        out: &mut [f64],
    ) {
        if let Some(unrolled) = unrolled {
            return (unrolled.product)(a, b, out);
        }
        let width = self.width();
        self.product(level, (&a[..width], &b[..width]), &mut out[..width]);
    }
}

/// A constant shape, with enough working values for it.
struct Small<const CHANNELS: usize, const DEPTH: usize, const SCRATCH: usize>;

impl<const CHANNELS: usize, const DEPTH: usize, const SCRATCH: usize>
    Small<CHANNELS, DEPTH, SCRATCH>
{
    const ENDS: [usize; 5] = {
        let (mut ends, mut length) = ([0; 5], 1);
        while length < ends.len() {
            ends[length] = (ends[length - 1] + 1) * CHANNELS;
            length += 1;
        }
        ends
    };
    const WIDTH: usize = Self::ENDS[DEPTH];

    /// Leaves in `to` what `change` makes of `from`, or else of `to` itself.
    #[inline(always)]
    fn changed(from: Option<&[f64]>, to: &mut [f64], change: impl FnOnce(&mut [f64])) {
        let to = &mut to[..Self::WIDTH];
        if const { Self::WIDTH <= HELD } {
            let held = &mut [0.0; HELD][..Self::WIDTH];
            held.copy_from_slice(&from.unwrap_or(to)[..Self::WIDTH]);
            change(held);
            to.copy_from_slice(held);
        } else {
            if let Some(from) = from {
                to.copy_from_slice(&from[..Self::WIDTH]);
            }
            change(to);
        }
    }

    #[inline(always)]
    fn attach(&self, side: Side, [start, end]: [&[f64]; 2], from: Option<&[f64]>, to: &mut [f64]) {
        let (start, end) = (&start[..CHANNELS], &end[..CHANNELS]);
        let step: [_; CHANNELS] = std::array::from_fn(|channel| end[channel] - start[channel]);
        Self::changed(
            from,
            to,
            #[inline(always)]
            |tensor| {
                let scratch = &mut [0.0; SCRATCH];
                attach_segments::<_, _, 1>(Fallback::new(), self, side, tensor, &step, scratch);
            },
        );
    }

    #[inline(always)]
    fn prepend(&self, steps: &[f64], tensor: &mut [f64]) {
        Self::changed(
            None,
            tensor,
            #[inline(always)]
            |tensor| {
                for step in steps.as_chunks::<CHANNELS>().0 {
                    let (simd, scratch) = (Fallback::new(), &mut [0.0; SCRATCH]);
                    attach_segments::<_, _, 1>(simd, self, Side::Front, tensor, step, scratch);
                }
            },
        );
    }

    #[inline(always)]
    fn back(&self, before: &[f64], step: &mut [f64], cotangent: &mut [f64]) {
        let (before, step) = (&before[..Self::ENDS[DEPTH - 1]], &mut step[..CHANNELS]);
        let (cotangent, scratch) = (&mut cotangent[..Self::WIDTH], &mut [[0.0; SCRATCH]; 2]);
        let scratch = scratch.as_flattened_mut();
        segment_back(Fallback::new(), (self, Side::Front), before, step, cotangent, scratch);
    }

    #[inline(always)]
    fn product(&self, a: &[f64], b: &[f64], out: &mut [f64]) {
        let (a, b) = (&a[..Self::WIDTH], &b[..Self::WIDTH]);
        Self::changed(
            None,
            out,
            #[inline(always)]
            |out| multiply(Fallback::new(), self, a, b, out),
        );
    }

    #[inline(always)]
    fn dilate(&self, factors: &[f64], from: Option<&[f64]>, to: &mut [f64]) {
        let factors = &factors[..CHANNELS];
        Self::changed(
            from,
            to,
            #[inline(always)]
            |tensor| {
                // The factors of the words that have children, after that of the empty word.
                let mut stems = [1.0; SCRATCH];
                for (parent, children) in
                    tensor.as_chunks_mut::<CHANNELS>().0.iter_mut().enumerate()
                {
                    for letter in 0..CHANNELS {
                        let (word, factor) =
                            (parent * CHANNELS + letter, stems[parent] * factors[letter]);
                        children[letter] *= factor;
                        if word < Self::ENDS[DEPTH - 1] {
                            stems[word + 1] = factor;
                        }
                    }
                }
            },
        );
    }
}

impl<const CHANNELS: usize, const DEPTH: usize, const SCRATCH: usize> Levels
    for Small<CHANNELS, DEPTH, SCRATCH>
{
    #[inline(always)]
    fn channels(&self) -> usize {
        CHANNELS
    }

    #[inline(always)]
    fn depth(&self) -> usize {
        DEPTH
    }

    #[inline(always)]
    fn level(&self, length: usize) -> Range<usize> {
        Self::ENDS[length - 1]..Self::ENDS[length]
    }

    /// The compiler would not unroll these loops by itself.
    #[inline(always)]
    fn each(&self, mut lengths: impl Iterator<Item = usize>, mut visit: impl FnMut(usize)) {
        macro_rules! rounds {
            ($($round:literal)*) => {$(
                if const { $round < DEPTH } && let Some(length) = lengths.next() {
                    visit(length);
                }
            )*};
        }
        rounds!(1 2 3);
    }
}
