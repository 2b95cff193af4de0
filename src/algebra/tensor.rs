//! Products and Horner steps on whole truncated tensors, for one stream or eight.
//!
//! Level 0 is not stored. It is 1 in a signature, so the slice of zeros is the identity.

use fearless_simd::Simd;

use crate::simd::Lane;
use crate::words::Levels;

/// [`Levels::each`], in the form of the loop that it is.
macro_rules! levels {
    ($shape:ident, for $length:ident in $lengths:expr => $body:block) => {
        $shape.each(
            $lengths,
            #[inline(always)]
            |$length| $body,
        )
    };
}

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

/// `out[u v]` is the sum of `base[u v]` over `B` bases, and of `a[u] b[v]` over `K` pairs.
/// Without a base, it adds to `out`.
#[inline(always)]
fn add_outer<S: Simd, L: Lane, const B: usize, const K: usize>(
    simd: S,
    out: &mut [L],
    bases: [&[L]; B],
    (a, b): ([&[L]; K], [&[L]; K]),
) {
    #[inline(always)]
    fn rows<S: Simd, L: Lane, const B: usize, const K: usize>(
        simd: S,
        out: &mut [L],
        bases: [&[L]; B],
        (a, b): ([&[L]; K], [&[L]; K]),
        length: usize,
    ) {
        let mut right = b;
        for k in 0..K {
            right[k] = &b[k][..length];
        }
        for i in 0..a[0].len() {
            let out = &mut out[i * length..][..length];
            let mut own = bases;
            for base in 0..B {
                own[base] = &bases[base][i * length..][..length];
            }
            let mut left = [L::default(); K];
            for k in 0..K {
                left[k] = a[k][i];
            }
            for j in 0..length {
                let mut sum = if B == 0 { out[j] } else { own[0][j] };
                for base in 1..B {
                    sum = sum.add(simd, own[base][j]);
                }
                for k in 0..K {
                    sum = left[k].mul_add(simd, right[k][j], sum);
                }
                out[j] = sum;
            }
        }
    }
    // A loop over few channels costs more than its body, unless it is unrolled.
    match b[0].len() {
        2 => rows(simd, out, bases, (a, b), 2),
        3 => rows(simd, out, bases, (a, b), 3),
        4 => rows(simd, out, bases, (a, b), 4),
        length => rows(simd, out, bases, (a, b), length),
    }
}

/// Chen's identity: the signature of the path of `a` and then that of `b`.
#[inline(always)]
pub(crate) fn multiply<S: Simd, L: Lane>(
    simd: S,
    shape: &impl Levels,
    a: &[L],
    b: &[L],
    out: &mut [L],
) {
    for ((out, &a), &b) in out[shape.level(1)].iter_mut().zip(a).zip(b) {
        *out = a.add(simd, b);
    }
    levels!(shape, for level in 2..shape.depth() + 1 => {
        // The first cut also takes in the two that leave a side empty, which saves a pass.
        let (own, factors) =
            (shape.level(level), ([&a[shape.level(1)]], [&b[shape.level(level - 1)]]));
        add_outer(simd, &mut out[own.clone()], [&a[own.clone()], &b[own]], factors);
    });
    add_cuts(simd, shape, (a, b), 2, out);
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
    add_cuts(simd, shape, (a, b), 1, out);
}

/// Adds the terms of a product that take at least `least` letters from `a`, and one from `b`.
#[inline(always)]
fn add_cuts<S: Simd, L: Lane>(
    simd: S,
    shape: &impl Levels,
    (a, b): (&[L], &[L]),
    least: usize,
    out: &mut [L],
) {
    levels!(shape, for level in 2..shape.depth() + 1 => {
        levels!(shape, for cut in least..level => {
            let factors = ([&a[shape.level(cut)]], [&b[shape.level(level - cut)]]);
            add_outer(simd, &mut out[shape.level(level)], [], factors);
        });
    });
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
        levels!(shape, for level in (2..depth + 1).rev() => {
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
            levels!(shape, for inner in 2..level => {
                let share = L::splat(RECIPROCALS[level - inner + 1]);
                for (scaled, &step) in scaled.iter_mut().zip(step) {
                    *scaled = step.mul(simd, share);
                }
                let factors = side.order([&sum[..length]], [scaled]);
                add_outer(simd, next, [&signature[shape.level(inner)]], factors);
                std::mem::swap(&mut sum, &mut next);
                length *= channels;
            });
            if level < depth {
                let factors = side.order([&sum[..length]], [step]);
                add_outer(simd, &mut signature[shape.level(level)], [], factors);
            }
        });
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
        add_outer(simd, &mut signature[shape.level(depth)], [], side.order(sums, letters));
    }
}

/// The adjoint of [`add_outer`] for one pair: adds to the cotangents of `a` and `b`.
#[inline(always)]
pub(crate) fn outer_back<S: Simd, L: Lane>(
    simd: S,
    cotangent: &[L],
    (a, b): (&[L], &[L]),
    (of_a, of_b): (&mut [L], &mut [L]),
) {
    /// A few channels, whose cotangents stay in registers.
    #[inline(always)]
    fn few<S: Simd, L: Lane, const N: usize>(
        simd: S,
        cotangent: &[L],
        (a, b): (&[L], &[L]),
        (of_a, of_b): (&mut [L], &mut [L]),
    ) {
        let (mut right, mut sums) = ([L::default(); N], [L::default(); N]);
        right.copy_from_slice(b);
        for ((row, &a), of_a) in cotangent.as_chunks::<N>().0.iter().zip(a).zip(of_a) {
            for j in 0..N {
                *of_a = row[j].mul_add(simd, right[j], *of_a);
                sums[j] = row[j].mul_add(simd, a, sums[j]);
            }
        }
        for j in 0..N {
            of_b[j] = of_b[j].add(simd, sums[j]);
        }
    }
    /// Sums side by side let one stream's products fill a vector.
    #[inline(always)]
    fn many<S: Simd, L: Lane, const ABREAST: usize>(
        simd: S,
        cotangent: &[L],
        (a, b): (&[L], &[L]),
        (of_a, of_b): (&mut [L], &mut [L]),
    ) {
        let length = b.len();
        let (of_b, grouped) = (&mut of_b[..length], length - length % ABREAST);
        for (i, (&a, of_a)) in a.iter().zip(of_a).enumerate() {
            let (row, mut sums) = (&cotangent[i * length..][..length], [L::default(); 8]);
            for (row, b) in row.chunks_exact(ABREAST).zip(b.chunks_exact(ABREAST)) {
                for j in 0..ABREAST {
                    sums[j] = row[j].mul_add(simd, b[j], sums[j]);
                }
            }
            for j in grouped..length {
                *of_a = row[j].mul_add(simd, b[j], *of_a);
            }
            for half in [4, 2, 1] {
                for j in 0..if half < ABREAST { half } else { 0 } {
                    sums[j] = sums[j].add(simd, sums[j + half]);
                }
            }
            *of_a = of_a.add(simd, sums[0]);
            for j in 0..length {
                of_b[j] = row[j].mul_add(simd, a, of_b[j]);
            }
        }
    }
    let (factors, of_factors) = ((a, b), (of_a, of_b));
    match b.len() {
        2 => few::<S, L, 2>(simd, cotangent, factors, of_factors),
        3 => few::<S, L, 3>(simd, cotangent, factors, of_factors),
        4 => few::<S, L, 4>(simd, cotangent, factors, of_factors),
        16.. if size_of::<L>() == size_of::<f64>() => {
            many::<S, L, 8>(simd, cotangent, factors, of_factors)
        }
        _ => many::<S, L, 1>(simd, cotangent, factors, of_factors),
    }
}

/// The adjoint of attaching one segment to a signature whose levels below the top were `before`.
/// It takes `cotangent` back to that signature, and replaces `step` by its own cotangent.
/// `scratch` needs twice the lengths of `before` and `step`.
#[inline(always)]
pub(crate) fn segment_back<S: Simd, L: Lane>(
    simd: S,
    (shape, side): (&impl Levels, Side),
    before: &[L],
    step: &mut [L],
    cotangent: &mut [L],
    scratch: &mut [L],
) {
    let (own, scratch) = scratch.split_at_mut(2 * shape.channels());
    let (scaled, of_step) = own.split_at_mut(shape.channels());
    let (sums, of_sums) = scratch[..2 * before.len()].split_at_mut(before.len());
    of_step.copy_from_slice(&cotangent[..shape.channels()]);
    // Each level adds only to the cotangents of those below it, which have had their turn.
    levels!(shape, for level in 2..shape.depth() + 1 => {
        // Sum `i` is `before + (sum i - 1) step / (level - i + 1)`, from a sum 0 of 1.
        let (one, share) = ([L::splat(1.0)], |i: usize| L::splat(RECIPROCALS[level - i + 1]));
        levels!(shape, for i in 1..level => {
            for (scaled, &step) in scaled.iter_mut().zip(&*step) {
                *scaled = step.mul(simd, share(i));
            }
            let (lower, sum) = sums.split_at_mut(shape.level(i).start);
            let previous = if i == 1 { &one } else { &lower[shape.level(i - 1)] };
            add_outer(simd, sum, [&before[shape.level(i)]], side.order([previous], [scaled]));
        });
        // Here `of_sums[i]` is the cotangent of the product in sum `i`, before its division.
        let (of_lower, of_level) = cotangent.split_at_mut(shape.level(level).start);
        of_sums[..of_lower.len()].fill(L::default());
        levels!(shape, for i in (1..level).rev() => {
            let (of_sum, above) = of_sums.split_at_mut(shape.level(i).end);
            let of_sum = &mut of_sum[shape.level(i)];
            let of_product = if i + 1 == level { &*of_level } else { &*above };
            let factors = side.order(&sums[shape.level(i)], &*step);
            outer_back(simd, of_product, factors, side.order(&mut *of_sum, &mut *of_step));
            for (of_before, of_sum) in of_lower[shape.level(i)].iter_mut().zip(of_sum) {
                (*of_before, *of_sum) = (of_before.add(simd, *of_sum), of_sum.mul(simd, share(i)));
            }
        });
        for (of_step, &of_sum) in of_step.iter_mut().zip(&*of_sums) {
            *of_step = of_step.add(simd, of_sum);
        }
    });
    step.copy_from_slice(of_step);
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
