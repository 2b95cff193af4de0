//! Products and Horner steps on whole truncated tensors, for one stream or eight.
//!
//! Level 0 is not stored. It is 1 in a signature, so the slice of zeros is the identity.

use fearless_simd::Simd;

use crate::simd::Lane;
use crate::words::Shape;

/// The end of a path at which something is attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Front,
    Back,
}

impl Side {
    /// `path` and what is `attached` to it, in the order in which they are run.
    #[inline(always)]
    pub fn order<T>(self, path: T, attached: T) -> (T, T) {
        match self {
            Self::Front => (attached, path),
            Self::Back => (path, attached),
        }
    }

    /// The next of some steps to attach: at the front, the last comes first.
    #[inline(always)]
    pub fn next<I: DoubleEndedIterator>(self, steps: &mut I) -> Option<I::Item> {
        if self == Self::Front { steps.next_back() } else { steps.next() }
    }
}

/// `out[u v] += a[u] b[v]`
#[inline(always)]
fn add_outer<S: Simd, L: Lane>(simd: S, out: &mut [L], (a, b): (&[L], &[L])) {
    for (i, &left) in a.iter().enumerate() {
        for (sum, &right) in out[i * b.len()..][..b.len()].iter_mut().zip(b) {
            *sum = left.mul_add(simd, right, *sum);
        }
    }
}

/// `out[u v] = base[u v] + a[u] b[v]`
#[inline(always)]
fn set_outer<S: Simd, L: Lane>(simd: S, out: &mut [L], base: &[L], (a, b): (&[L], &[L])) {
    for (i, &left) in a.iter().enumerate() {
        let run = i * b.len()..(i + 1) * b.len();
        for ((sum, &base), &right) in out[run.clone()].iter_mut().zip(&base[run]).zip(b) {
            *sum = left.mul_add(simd, right, base);
        }
    }
}

/// Adds the product of `a` and `b`, both taken with a zero level 0, to `out`.
#[inline(always)]
pub(crate) fn add_product<S: Simd, L: Lane>(
    simd: S,
    shape: &Shape,
    a: &[L],
    b: &[L],
    out: &mut [L],
) {
    for level in 2..=shape.depth {
        for cut in 1..level {
            let factors = (&a[shape.level(cut)], &b[shape.level(level - cut)]);
            add_outer(simd, &mut out[shape.level(level)], factors);
        }
    }
}

/// The room that [`attach_segment`] needs.
pub(crate) fn segment_scratch(shape: &Shape) -> usize {
    shape.channels + 2 * shape.level((shape.depth - 1).max(1)).len()
}

/// Attaches a straight segment to a signature, by Horner's rule.
///
/// On one stream the front is the fast side: its inner loops run over whole levels.
#[inline(always)]
pub(crate) fn attach_segment<S: Simd, L: Lane>(
    simd: S,
    shape: &Shape,
    side: Side,
    signature: &mut [L],
    step: &[L],
    scratch: &mut [L],
) {
    let (scaled, sums) = scratch.split_at_mut(shape.channels);
    let (mut sum, mut next) = sums.split_at_mut(sums.len() / 2);
    for level in (2..=shape.depth).rev() {
        let share = L::splat(RECIPROCALS[level]);
        for ((sum, &step), &first) in sum.iter_mut().zip(step).zip(&*signature) {
            *sum = step.mul_add(simd, share, first);
        }
        let mut length = shape.channels;
        for inner in 2..level {
            let share = L::splat(RECIPROCALS[level - inner + 1]);
            for (scaled, &step) in scaled.iter_mut().zip(step) {
                *scaled = step.mul(simd, share);
            }
            let factors = side.order(&sum[..length], scaled);
            set_outer(simd, next, &signature[shape.level(inner)], factors);
            std::mem::swap(&mut sum, &mut next);
            length *= shape.channels;
        }
        add_outer(simd, &mut signature[shape.level(level)], side.order(&sum[..length], step));
    }
    for (first, &step) in signature.iter_mut().zip(step) {
        *first = first.add(simd, step);
    }
}

/// `1 / k`, to keep divisions out of the kernels.
pub(crate) static RECIPROCALS: [f64; crate::MAX_DEPTH + 2] = {
    let mut table = [1.0; crate::MAX_DEPTH + 2];
    let mut k = 2;
    while k < table.len() {
        table[k] = 1.0 / k as f64;
        k += 1;
    }
    table
};
