//! The adjoint of the walk, through one block of steps.
//!
//! Going down the trie it finds each word's Horner sums again, from the coefficients at the start
//! of the block. Coming back up it passes their cotangents to the parent and to the increments.

use fearless_simd::prelude::*;

use crate::algebra::exponential::INVERSE_FACTORIALS;
use crate::engine::plan::pass::{Kind, Outline, Pass};
use crate::engine::plan::schedule::{Back, Schedule};
use crate::engine::walk::kernel::{Block, Row, kernel, kernel_table, with_constant};
use crate::engine::walk::loops::{Cursor, height};
use crate::simd::{Lanes, SimdLevel, Vector, in_rounds, with_simd};

pub(super) struct Adjoint<'a> {
    /// Its state is the checkpoint before the block, which is used up.
    pub block: Block<'a>,
    /// Zero on the way in and on the way out.
    pub sum_cotangents: &'a mut [Row],
    /// Of each walked word: after the block on the way in, and before it on the way out.
    pub cotangents: &'a mut [Lanes],
    /// Of the increments, laid out as they are.
    pub step_cotangents: &'a mut [Lanes],
}

type Kernel = fn(&mut Adjoint, &Pass);

static KERNELS: [Kernel; Outline::COUNT] = kernel_table!(Kernel, outline => match outline.kind {
    Kind::Root => with_constant!(outline.size, H in [0 1 2 3] or 7 => kernel!(roots::<H>)),
    Kind::Branches => with_constant!(outline.size, H in [2 3 4] or 7 => kernel!(words::<H>)),
    Kind::Twigs | Kind::KeptTwigs => kernel!(words::<1>),
    Kind::Leaves => with_constant!(outline.words, K in [1 2 3] or 4 => {
        with_constant!(outline.size, L in [1 2 3] or 4 => kernel!(leaves::<K, L>))
    }),
});

impl Adjoint<'_> {
    #[inline(always)]
    fn level(&self) -> SimdLevel {
        self.block.level
    }

    pub fn walk(&mut self, schedule: &Schedule) {
        for back in &schedule.back {
            match back {
                Back::Redo(pass) => self.block.run(pass),
                Back::Undo(pass) => KERNELS[usize::from(pass.outline)](self, pass),
            }
        }
    }
}

#[inline(always)]
fn roots<S: Simd, const H: usize>(simd: S, adjoint: &mut Adjoint, pass: &Pass) {
    for index in 0..pass.words.into() {
        root::<S, H>(simd, adjoint, pass, index);
    }
}

#[inline(always)]
fn words<S: Simd, const H: usize>(simd: S, adjoint: &mut Adjoint, pass: &Pass) {
    for index in 0..pass.words.into() {
        word::<S, H>(simd, adjoint, pass, index);
    }
}

/// No step reads a leaf, so its cotangent is the same at each, and weighs two matrix products.
#[inline(always)]
fn leaves<S: Simd, const K: usize, const L: usize>(simd: S, adjoint: &mut Adjoint, pass: &Pass) {
    let (steps, cotangents) =
        (adjoint.block.steps, &adjoint.cotangents[pass.slot as usize..][..K * L]);
    let (y, count) = (steps.rows::<L>(&pass.leaf_letters), steps.count());
    let (mut sums, mut parents, mut places) = ([y[0]; K], [0; K], [const { 0..0 }; L]);
    for k in 0..K {
        parents[k] = pass.parents[k] as usize;
        sums[k] = &adjoint.block.sums[parents[k]][..count];
    }
    for l in 0..L {
        places[l] = steps.place(pass.leaf_letters[l]);
    }
    let moving = steps.moving(pass.phase);
    let of_sums = adjoint.sum_cotangents.get_disjoint_mut(parents).expect("the words differ");
    add_products::<S, K, L, false>(
        simd,
        cotangents,
        y,
        of_sums.map(|row| &mut row[..]),
        (moving, count),
    );
    let of_steps = adjoint.step_cotangents.get_disjoint_mut(places).expect("the letters differ");
    add_products::<S, L, K, true>(simd, cotangents, sums, of_steps, (moving, count));
}

/// `out[i][t] += sum(weight(i, j) * rows[j][t])`, where the weights go by `i` first if `BY_OUT`.
#[inline(always)]
fn add_products<S: Simd, const I: usize, const J: usize, const BY_OUT: bool>(
    simd: S,
    weights: &[Lanes],
    rows: [&[Lanes]; J],
    out: [&mut [Lanes]; I],
    ((first, stride), count): ((usize, usize), usize),
) {
    in_rounds!(S, Kind::Leaves.vectors(I, J), V, lane => {
        let mut held = [[V::splat(simd, 0.0); J]; I];
        for i in 0..I {
            for j in 0..J {
                held[i][j] = V::read(simd, &weights[if BY_OUT { i * J + j } else { j * I + i }], lane);
            }
        }
        let mut step = first;
        while step < count {
            let here = Cursor { simd, step, count, lane };
            let mut totals = [V::splat(simd, 0.0); I];
            for i in 0..I {
                totals[i] = here.read::<V<S>>(out[i]);
            }
            for j in 0..J {
                let value = here.read::<V<S>>(rows[j]);
                for i in 0..I {
                    totals[i] = held[i][j].mul_add(value, totals[i]);
                }
            }
            for i in 0..I {
                here.write(totals[i], out[i]);
            }
            step += stride;
        }
    });
}

#[inline(always)]
fn root<S: Simd, const H: usize>(simd: S, adjoint: &mut Adjoint, pass: &Pass, index: usize) {
    let height = height::<H>(pass);
    let of_sums = &mut adjoint.sum_cotangents[pass.rows(index).start..][..height];
    let of_x = &mut adjoint.step_cotangents[adjoint.block.steps.place(pass.letters[index])];
    let (cotangent, weights) = (
        &mut adjoint.cotangents[pass.slot as usize + 2 * index],
        &INVERSE_FACTORIALS[1..height + 2],
    );
    let count = adjoint.block.steps.count();
    in_rounds!(S, 4, V, lane => {
        let (mut after, zero) = (V::read(simd, cotangent, lane), V::splat(simd, 0.0));
        for step in (0..count).rev() {
            let here = Cursor { simd, step, count, lane };
            let (mut of_step, mut of_before) = (here.read::<V<S>>(of_x), zero);
            for r in 0..height {
                let of_sum = here.read::<V<S>>(&of_sums[r]);
                here.write(zero, &mut of_sums[r]);
                of_step = of_sum.mul_add(weights[r + 1], of_step);
                of_before = if r == 0 { of_sum } else { of_sum.mul_add(weights[r], of_before) };
            }
            here.write(of_step + after, of_x);
            after += of_before;
        }
        after.write(cotangent, lane);
    });
}

/// Back through `H[r] = before / r! + parent[r + 1] x` and `after = before + parent[1] x`.
#[inline(always)]
fn word<S: Simd, const H: usize>(simd: S, adjoint: &mut Adjoint, pass: &Pass, index: usize) {
    let (height, steps) = (height::<H>(pass), adjoint.block.steps);
    let (place, above) = (steps.place(pass.letters[index]), pass.parents[index] as usize);
    let (x, of_x) = (&steps.increments[place.clone()], &mut adjoint.step_cotangents[place]);
    let (of_above, of_sums) = adjoint.sum_cotangents.split_at_mut(pass.rows(index).start);
    let (of_parent, of_sums) = (&mut of_above[above..][..height + 1], &mut of_sums[..height]);
    let parent = &adjoint.block.sums[above..][..height + 1];
    let (cotangent, weights) =
        (&mut adjoint.cotangents[pass.slot as usize + index], &INVERSE_FACTORIALS[1..height + 1]);
    let count = steps.count();
    in_rounds!(S, 7, V, lane => {
        let (mut after, zero) = (V::read(simd, cotangent, lane), V::splat(simd, 0.0));
        for step in (0..count).rev() {
            let here = Cursor { simd, step, count, lane };
            let (x, mut of_before) = (here.read::<V<S>>(x), zero);
            let mut of_step = here.read::<V<S>>(of_x);
            for r in 0..height {
                let of_sum = here.read::<V<S>>(&of_sums[r]);
                here.write(zero, &mut of_sums[r]);
                of_step = of_sum.mul_add(here.read::<V<S>>(&parent[r + 1]), of_step);
                of_before = if r == 0 { of_sum } else { of_sum.mul_add(weights[r], of_before) };
                here.write(of_sum.mul_add(x, here.read::<V<S>>(&of_parent[r + 1])), &mut of_parent[r + 1]);
            }
            here.write(after.mul_add(here.read::<V<S>>(&parent[0]), of_step), of_x);
            here.write(after.mul_add(x, here.read::<V<S>>(&of_parent[0])), &mut of_parent[0]);
            after += of_before;
        }
        after.write(cotangent, lane);
    });
}
