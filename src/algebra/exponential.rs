//! The exponential series of a number: its coefficients, and its sum in vectors.

use std::f64::consts::LN_2;

use fearless_simd::prelude::*;

use crate::error::MAX_DEPTH;

/// `1 / r!`
pub(crate) static INVERSE_FACTORIALS: [f64; MAX_DEPTH + 2] = coefficients(1.0);

/// `rate^r / r!`
const fn coefficients<const N: usize>(rate: f64) -> [f64; N] {
    let mut table = [1.0; N];
    let (mut r, mut power, mut factorial) = (1, 1.0, 1.0);
    while r < N {
        (power, factorial) = (power * rate, factorial * r as f64);
        table[r] = power / factorial;
        r += 1;
    }
    table
}

/// `2^exponent`, to the last digit or so, for an exponent from -1,000 to 1,000.
#[inline(always)]
pub(crate) fn exp2<S: Simd, V: SimdFloat<S, Element = f64>>(exponent: V) -> V {
    /// Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
    const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;
    const TAYLOR: [f64; 13] = coefficients(LN_2);
    let rounded = exponent + ROUNDER;
    let fraction = exponent - (rounded - ROUNDER);
    let mut sum = fraction.mul_add(TAYLOR[12], TAYLOR[11]);
    for &term in TAYLOR[..11].iter().rev() {
        sum = sum.mul_add(fraction, term);
    }
    sum * V::from_bits(rounded.to_bits() << 52)
}
