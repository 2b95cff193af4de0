//! Products and Horner steps on whole truncated tensors, for one stream or eight.
//!
//! Level 0 is not stored. It is 1 in a signature, so the slice of zeros is the identity.

use fearless_simd::Simd;

use crate::simd::Lane;
use crate::words::Levels;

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

/// `out[u v] = base[u v] + the sum of a[u] b[v]` over `K` pairs. Without a `base`, it is `out`.
#[inline(always)]
fn add_outer<S: Simd, L: Lane, const K: usize>(
    simd: S,
    out: &mut [L],
    base: Option<&[L]>,
    (a, b): ([&[L]; K], [&[L]; K]),
) {
    #[inline(always)]
    fn rows<S: Simd, L: Lane, const K: usize>(
        simd: S,
        out: &mut [L],
        base: Option<&[L]>,
        (a, b): ([&[L]; K], [&[L]; K]),
        length: usize,
    ) {
        let mut right = b;
        for k in 0..K {
            right[k] = &b[k][..length];
        }
        for i in 0..a[0].len() {
            let out = &mut out[i * length..][..length];
            let base = base.map(|base| &base[i * length..][..length]);
            let mut left = [L::default(); K];
            for k in 0..K {
                left[k] = a[k][i];
            }
            for j in 0..length {
                let mut sum = base.map_or(out[j], |base| base[j]);
                for k in 0..K {
                    sum = left[k].mul_add(simd, right[k][j], sum);
                }
                out[j] = sum;
            }
        }
    }
    // A loop over few channels costs more than its body, unless it is unrolled.
    match b[0].len() {
        2 => rows(simd, out, base, (a, b), 2),
        3 => rows(simd, out, base, (a, b), 3),
        4 => rows(simd, out, base, (a, b), 4),
        length => rows(simd, out, base, (a, b), length),
    }
}

/// Adds the product of `a` and `b`, both taken with a zero level 0, to `out`.
#[inline(always)]
pub(crate) fn add_product<S: Simd, L: Lane>(
    simd: S,
    shape: &impl Levels,
    a: &[L],
    b: &[L],
    out: &mut [L],
) {
    for level in 2..=shape.depth() {
        for cut in 1..level {
            let factors = ([&a[shape.level(cut)]], [&b[shape.level(level - cut)]]);
            add_outer(simd, &mut out[shape.level(level)], None, factors);
        }
    }
}

/// The scratch that [`attach_segments`] needs.
pub(crate) fn segment_scratch(shape: &impl Levels, segments: usize) -> usize {
    shape.channels() + 1 + (segments + 1) * shape.level((shape.depth() - 1).max(1)).len()
}

/// Attaches `K` straight segments, laid end to end in `steps`, one after another by Horner's rule.
///
/// No step reads the top level, so one pass over it serves them all. On one stream the front is
/// the fast side: its inner loops run over whole levels.
#[inline(always)]
pub(crate) fn attach_segments<S: Simd, L: Lane, const K: usize>(
    simd: S,
    shape: &impl Levels,
    side: Side,
    signature: &mut [L],
    steps: &[L],
    scratch: &mut [L],
) {
    let (channels, depth) = (shape.channels(), shape.depth());
    let widest = shape.level((depth - 1).max(1)).len();
    let (scaled, sums) = scratch.split_at_mut(channels);
    let (spare, tops) = sums.split_at_mut(widest + 1);
    for k in 0..K {
        let (step, top) = (&steps[k * channels..][..channels], &mut tops[k * widest..][..widest]);
        // Each level's sums alternate between two buffers. The top level's must end in `top`,
        // so the lower ones make do with the two halves of `spare`.
        for level in (2..depth + 1).rev() {
            let (mut sum, mut next) = match (level == depth, depth % 2) {
                (true, 0) => (&mut *top, &mut *spare),
                (true, _) => (&mut *spare, &mut *top),
                (false, _) => spare.split_at_mut(widest.div_ceil(2)),
            };
            let share = L::splat(RECIPROCALS[level]);
            for ((sum, &step), &first) in sum.iter_mut().zip(step).zip(&*signature) {
                *sum = step.mul_add(simd, share, first);
            }
            let mut length = channels;
            for inner in 2..level {
                let share = L::splat(RECIPROCALS[level - inner + 1]);
                for (scaled, &step) in scaled.iter_mut().zip(step) {
                    *scaled = step.mul(simd, share);
                }
                let factors = side.order([&sum[..length]], [scaled]);
                add_outer(simd, next, Some(&signature[shape.level(inner)]), factors);
                std::mem::swap(&mut sum, &mut next);
                length *= channels;
            }
            if level < depth {
                let factors = side.order([&sum[..length]], [step]);
                add_outer(simd, &mut signature[shape.level(level)], None, factors);
            }
        }
        for (first, &step) in signature.iter_mut().zip(step) {
            *first = first.add(simd, step);
        }
    }
    if depth > 1 {
        let (mut sums, mut letters) = ([&tops[..0]; K], [&steps[..0]; K]);
        for k in 0..K {
            (sums[k], letters[k]) =
                (&tops[k * widest..][..widest], &steps[k * channels..][..channels]);
        }
        add_outer(simd, &mut signature[shape.level(depth)], None, side.order(sums, letters));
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
