//! Walking single words, with no plan: the way for a few that completion has lost.

use fearless_simd::{f64x8, prelude::*};

use super::feed::Steps;
use super::kernel::with_constant;
use crate::algebra::exponential::INVERSE_FACTORIALS;
use crate::error::MAX_DEPTH;
use crate::simd::{Lanes, SimdLevel, with_simd};
use crate::words::Shape;

/// Takes the word in a signature's column through `steps`. `prefixes` starts with the values of
/// its prefixes, from the shortest to the word itself.
pub(super) fn walk_word(
    level: SimdLevel,
    (shape, column): (&Shape, usize),
    steps: Steps,
    prefixes: &mut [Lanes],
) {
    with_simd!(level, simd => with_constant!(shape.length(column), N in [2 3 4 5] or 64 => {
        horner::<_, N>(simd, (shape, column), steps, prefixes)
    }));
}

/// The word has `N` letters, unless it is too long to have a loop of its own.
#[inline(always)]
fn horner<S: Simd, const N: usize>(
    simd: S,
    (shape, column): (&Shape, usize),
    steps: Steps,
    prefixes: &mut [Lanes],
) {
    let length = if N == MAX_DEPTH { shape.length(column) } else { N };
    let (mut rows, mut values) = ([steps.increments; N], [f64x8::splat(simd, 0.0); N]);
    let mut letters = shape.letters_backwards(column);
    for at in (0..length).rev() {
        (rows[at], values[at]) =
            (steps.channel(letters.next().unwrap_or(0)), prefixes[at].load(simd));
    }
    for step in 0..steps.count {
        for last in (0..length).rev() {
            let mut sum = f64x8::splat(simd, INVERSE_FACTORIALS[last + 1]);
            for at in 0..last + 1 {
                let before = if last - at < 2 {
                    values[at]
                } else {
                    values[at] * INVERSE_FACTORIALS[last - at]
                };
                sum = sum.mul_add(rows[at][step].load(simd), before);
            }
            values[last] = sum;
        }
    }
    for at in 0..length {
        prefixes[at] = Lanes::of(values[at]);
    }
}
