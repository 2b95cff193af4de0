//! The formulas on one whole tensor, compiled for each small shape. There the loops of the general
//! ones cost several times their arithmetic.

use std::ops::Range;

use fearless_simd::Fallback;

use crate::algebra::space::Space;
use crate::algebra::tensor::{Side, add_product, attach_segments};
use crate::words::Levels;

/// Enough working values for any shape here.
const SCRATCH: usize = 88;

/// Changes a tensor by one value for each channel.
type InPlace = fn(&mut [f64], &[f64]);

#[derive(Clone, Copy, Debug)]
pub(super) struct Unrolled {
    /// Attaches one embedded step to a tensor, by [`Side`].
    pub attach: [InPlace; 2],
    pub product: fn(&[f64], &[f64], &mut [f64]),
    /// Multiplies each channel of a tensor's path by a factor.
    pub dilate: InPlace,
}

impl Unrolled {
    pub fn of(space: &Space) -> Option<Self> {
        let Space::All(shape) = space else { return None };
        macro_rules! shapes {
            ($($channels:literal: $($depth:literal)*;)*) => {
                match (shape.channels, shape.depth) {
                    $($(($channels, $depth) => Some(Small::<$channels, $depth>::UNROLLED),)*)*
                    _ => None,
                }
            };
        }
        shapes!(1: 1 2 3 4; 2: 1 2 3 4; 3: 1 2 3 4; 4: 1 2 3; 5: 2 3; 6: 2 3; 7: 2; 8: 2;)
    }
}

struct Small<const CHANNELS: usize, const DEPTH: usize>;

impl<const CHANNELS: usize, const DEPTH: usize> Small<CHANNELS, DEPTH> {
    const ENDS: [usize; 5] = {
        let (mut ends, mut length) = ([0; 5], 1);
        while length < ends.len() {
            ends[length] = (ends[length - 1] + 1) * CHANNELS;
            length += 1;
        }
        ends
    };
    const WIDTH: usize = Self::ENDS[DEPTH];
    const UNROLLED: Unrolled = Unrolled {
        attach: [Self::attach::<true>, Self::attach::<false>],
        product: Self::product,
        dilate: Self::dilate,
    };

    fn attach<const FRONT: bool>(tensor: &mut [f64], step: &[f64]) {
        let side = if FRONT { Side::Front } else { Side::Back };
        let (tensor, step) = (&mut tensor[..Self::WIDTH], &step[..CHANNELS]);
        let scratch = &mut [0.0; SCRATCH];
        attach_segments::<_, _, 1>(Fallback::new(), &Self, side, tensor, step, scratch);
    }

    fn product(a: &[f64], b: &[f64], out: &mut [f64]) {
        let (a, b, out) = (&a[..Self::WIDTH], &b[..Self::WIDTH], &mut out[..Self::WIDTH]);
        for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
            *out = a + b;
        }
        add_product(Fallback::new(), &Self, a, b, out);
    }

    fn dilate(tensor: &mut [f64], factors: &[f64]) {
        let (tensor, factors) = (&mut tensor[..Self::WIDTH], &factors[..CHANNELS]);
        // The factors of the words that have children, after that of the empty word.
        let mut stems = [1.0; SCRATCH];
        for (parent, children) in tensor.as_chunks_mut::<CHANNELS>().0.iter_mut().enumerate() {
            for letter in 0..CHANNELS {
                let (word, factor) = (parent * CHANNELS + letter, stems[parent] * factors[letter]);
                children[letter] *= factor;
                if word < Self::ENDS[DEPTH - 1] {
                    stems[word + 1] = factor;
                }
            }
        }
    }
}

impl<const CHANNELS: usize, const DEPTH: usize> Levels for Small<CHANNELS, DEPTH> {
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
}
