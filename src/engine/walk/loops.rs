//! Horner's rule down a trie of words, a block of steps at a time, in eight streams.
//!
//! For a word `w` with last letter `x` and parent `p`, let `H[r](w) = S(w) / r! + H[r + 1](p) x`.
//! A step adds `H[1](p) x` to `S(w)`. So a word needs only its parent's sums, which are stored as
//! rows over the block. Each pass keeps a few coefficients in registers while it runs along them.

use fearless_simd::prelude::*;

use super::kernel::{Block, Row};
use crate::algebra::exponential::INVERSE_FACTORIALS;
use crate::engine::plan::pass::{Kind, Outline, Pass, Phase};
use crate::simd::{Lanes, Vector, in_rounds};

/// One step of a block, in the lanes from `lane` on.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<S> {
    pub simd: S,
    pub step: usize,
    /// Cutting each row to this length shows the compiler that no step is out of bounds.
    pub count: usize,
    pub lane: usize,
}

impl<S: Simd> Cursor<S> {
    #[inline(always)]
    pub fn read<V: Vector<S>>(self, row: &[Lanes]) -> V {
        V::read(self.simd, &row[..self.count][self.step], self.lane)
    }

    #[inline(always)]
    pub fn write<V: Vector<S>>(self, vector: V, row: &mut [Lanes]) {
        vector.write(&mut row[..self.count][self.step], self.lane);
    }
}

/// A pass's height, which is `H` unless it is too great to have a loop of its own.
#[inline(always)]
pub(crate) fn height<const H: usize>(pass: &Pass) -> usize {
    if H == Outline::MAX_SIZE { pass.height.into() } else { H }
}

/// The parent of a root is the empty word, whose sums are `1 / r!`.
#[inline(always)]
pub(super) fn roots<S: Simd, const H: usize>(simd: S, block: &mut Block, pass: &Pass) {
    let Block { steps, ref mut sums, ref mut state, .. } = *block;
    let (height, words) = (height::<H>(pass), usize::from(pass.words));
    let sums = &mut sums[pass.row as usize..];
    let states = state[pass.slot as usize..].as_chunks_mut().0;
    for (index, (&letter, state)) in pass.letters[..words].iter().zip(states).enumerate() {
        let x = &steps.increments[steps.place(letter)];
        root(simd, (x, steps.count()), &mut sums[index * height..][..height], state);
    }
}

#[inline(always)]
fn root<S: Simd>(simd: S, (x, count): (&[Lanes], usize), own: &mut [Row], state: &mut [Lanes; 2]) {
    let (height, weights) = (own.len(), &INVERSE_FACTORIALS[1..own.len() + 2]);
    in_rounds!(S, Kind::Root.vectors(1, 0), V, lane => {
        let (mut value, mut reach) = (V::read(simd, &state[0], lane), V::read(simd, &state[1], lane));
        for step in 0..count {
            let here = Cursor { simd, step, count, lane };
            let x = here.read::<V<S>>(x);
            for r in 0..height {
                let before = if r == 0 { value } else { value * weights[r] };
                here.write(x.mul_add(weights[r + 1], before), &mut own[r]);
            }
            value += x;
            reach = reach.max(value.abs());
        }
        value.write(&mut state[0], lane);
        reach.write(&mut state[1], lane);
    });
}

#[inline(always)]
pub(super) fn branches<S: Simd, const K: usize, const H: usize, const PHASED: bool>(
    simd: S,
    block: &mut Block,
    pass: &Pass,
) {
    let height = height::<H>(pass);
    let x = block.steps.rows::<K>(&pass.letters);
    let (above, own) = block.sums.split_at_mut(pass.row as usize);
    let mut parents = [&above[..0]; K];
    for k in 0..K {
        parents[k] = &above[pass.parents[k] as usize..][..height + 1];
    }
    let (own, weights) = (&mut own[..K * height], &INVERSE_FACTORIALS[1..height + 1]);
    let state = &mut block.state[pass.slot as usize..][..K];
    let count = block.steps.count();
    let (first, stride) = if PHASED { block.steps.moving(pass.phase) } else { (0, 1) };
    in_rounds!(S, Kind::Branches.vectors(K, 0), V, lane => {
        let mut values = read_all::<S, V<S>, K>(simd, state, lane);
        // While a word is still, its sums are its value over their factorials.
        for k in 0..if PHASED { K } else { 0 } {
            for r in 0..height {
                (values[k] * weights[r]).write(&mut own[k * height + r][0], lane);
            }
        }
        let mut step = first;
        while step < count {
            let here = Cursor { simd, step, count, lane };
            for k in 0..K {
                let (x, before) = (here.read::<V<S>>(x[k]), values[k]);
                values[k] = here.read::<V<S>>(&parents[k][0]).mul_add(x, before);
                for r in 0..height {
                    let weighted = if r == 0 { before } else { before * weights[r] };
                    let sum = here.read::<V<S>>(&parents[k][r + 1]).mul_add(x, weighted);
                    here.write(sum, &mut own[k * height + r]);
                    if PHASED {
                        let still = if r == 0 { values[k] } else { values[k] * weights[r] };
                        here.write(still, &mut own[k * height + r][1..]);
                    }
                }
            }
            step += stride;
        }
        write_all(&values, state, lane);
    });
}

/// The last `OPPOSITE` of the `L` leaves move only while the twigs are still.
#[inline(always)]
pub(super) fn twigs<
    S: Simd,
    const K: usize,
    const L: usize,
    const OPPOSITE: usize,
    const KEEP: bool,
    const PHASED: bool,
>(
    simd: S,
    block: &mut Block,
    pass: &Pass,
) {
    if PHASED && !KEEP && !block.steps.phased {
        return block.run(&Pass { phase: Phase::Any, opposite: 0, ..*pass }.outlined());
    }
    let (x, y) = (block.steps.rows::<K>(&pass.letters), block.steps.rows::<L>(&pass.leaf_letters));
    let (above, own) = block.sums.split_at_mut(pass.row as usize);
    let (mut parents, own) = ([&above[..0]; K], &mut own[..K]);
    for k in 0..K {
        parents[k] = &above[pass.parents[k] as usize..][..2];
    }
    let (state, leaf_state) = block.state[pass.slot as usize..][..K + K * L].split_at_mut(K);
    let (first, stride) = if PHASED { block.steps.moving(pass.phase) } else { (0, 1) };
    let count = block.steps.count();
    in_rounds!(S, Kind::Twigs.vectors(K, L), V, lane => {
        let mut values = read_all::<S, V<S>, K>(simd, state, lane);
        let mut leaves = [values; L];
        for l in 0..L {
            leaves[l] = read_all::<S, V<S>, K>(simd, &leaf_state[l * K..], lane);
        }
        // While a word is still, its sum is its value.
        for k in 0..if PHASED && KEEP { K } else { 0 } {
            values[k].write(&mut own[k][0], lane);
        }
        if OPPOSITE > 0 && first == 1 {
            let start = Cursor { simd, step: 0, count, lane };
            add_leaves(start, &values, &y[L - OPPOSITE..], &mut leaves[L - OPPOSITE..]);
        }
        let mut step = first;
        while step < count {
            let here = Cursor { simd, step, count, lane };
            let mut sums = values;
            for k in 0..K {
                let x = here.read::<V<S>>(x[k]);
                sums[k] = here.read::<V<S>>(&parents[k][1]).mul_add(x, values[k]);
                values[k] = here.read::<V<S>>(&parents[k][0]).mul_add(x, values[k]);
                if KEEP {
                    here.write(sums[k], &mut own[k]);
                }
                if PHASED && KEEP {
                    here.write(values[k], &mut own[k][1..]);
                }
            }
            add_leaves(here, &sums, &y[..L - OPPOSITE], &mut leaves);
            if OPPOSITE > 0 && step + 1 < count {
                let next = Cursor { step: step + 1, ..here };
                add_leaves(next, &values, &y[L - OPPOSITE..], &mut leaves[L - OPPOSITE..]);
            }
            step += stride;
        }
        write_all(&values, state, lane);
        for l in 0..L {
            write_all(&leaves[l], &mut leaf_state[l * K..], lane);
        }
    });
}

#[inline(always)]
fn add_leaves<S: Simd, V: Vector<S>, const K: usize>(
    here: Cursor<S>,
    sums: &[V; K],
    increments: &[&[Lanes]],
    leaves: &mut [[V; K]],
) {
    for l in 0..increments.len() {
        let y = here.read::<V>(increments[l]);
        for k in 0..K {
            leaves[l][k] = sums[k].mul_add(y, leaves[l][k]);
        }
    }
}

#[inline(always)]
pub(super) fn leaves<S: Simd, const K: usize, const L: usize>(
    simd: S,
    block: &mut Block,
    pass: &Pass,
) {
    let y = block.steps.rows::<L>(&pass.leaf_letters);
    let mut parents = [&block.sums[0]; K];
    for k in 0..K {
        parents[k] = &block.sums[pass.parents[k] as usize];
    }
    let state = &mut block.state[pass.slot as usize..][..K * L];
    let (first, stride) = block.steps.moving(pass.phase);
    let count = block.steps.count();
    in_rounds!(S, Kind::Leaves.vectors(K, L), V, lane => {
        let mut leaves = [read_all::<S, V<S>, K>(simd, state, lane); L];
        for l in 1..L {
            leaves[l] = read_all::<S, V<S>, K>(simd, &state[l * K..], lane);
        }
        let mut step = first;
        while step < count {
            let here = Cursor { simd, step, count, lane };
            // The shorter side is held in registers, while the other goes by.
            for outer in 0..K.max(L) {
                for inner in 0..K.min(L) {
                    let (k, l) = if K > L { (outer, inner) } else { (inner, outer) };
                    let (sum, y) = (here.read::<V<S>>(parents[k]), here.read::<V<S>>(y[l]));
                    leaves[l][k] = sum.mul_add(y, leaves[l][k]);
                }
            }
            step += stride;
        }
        for l in 0..L {
            write_all(&leaves[l], &mut state[l * K..], lane);
        }
    });
}

#[inline(always)]
fn read_all<S: Simd, V: Vector<S>, const N: usize>(
    simd: S,
    lanes: &[Lanes],
    lane: usize,
) -> [V; N] {
    let mut vectors = [V::splat(simd, 0.0); N];
    for i in 0..N {
        vectors[i] = V::read(simd, &lanes[i], lane);
    }
    vectors
}

#[inline(always)]
fn write_all<S: Simd, V: Vector<S>, const N: usize>(
    vectors: &[V; N],
    lanes: &mut [Lanes],
    lane: usize,
) {
    for i in 0..N {
        vectors[i].write(&mut lanes[i], lane);
    }
}
