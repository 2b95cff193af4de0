//! The kernel: Horner's rule down a trie of words, a block of steps at a time, in eight streams.
//!
//! For a word `w` with last letter `x` and parent `p`, let `H[r](w) = S(w) / r! + H[r + 1](p) x`.
//! A step adds `H[1](p) x` to `S(w)`. So a word needs only its parent's sums, which are stored as
//! rows over the block. Each pass keeps a few coefficients in registers while it runs along them.

use fearless_simd::prelude::*;

use super::feed::Steps;
use crate::engine::plan::pass::{BLOCK, Kind, Pass, Phase};
use crate::engine::plan::schedule::Schedule;
use crate::simd::{Lanes, SimdLevel, Vector, in_rounds, with_simd};

/// One sum of one word, at each step of a block. The odd length spreads rows over the cache.
pub(crate) type Row = [Lanes; BLOCK + 1];

/// `1 / r!`
pub(crate) static INVERSE_FACTORIALS: [f64; crate::MAX_DEPTH + 2] = {
    let mut table = [1.0; crate::MAX_DEPTH + 2];
    let (mut r, mut factorial) = (2, 1.0);
    while r < table.len() {
        factorial *= r as f64;
        table[r] = 1.0 / factorial;
        r += 1;
    }
    table
};

/// At most [`BLOCK`] steps, and what the passes over them read and write.
pub(crate) struct Block<'a> {
    pub level: SimdLevel,
    pub steps: Steps<'a>,
    pub sums: &'a mut [Row],
    pub state: &'a mut [Lanes],
}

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

impl Schedule {
    /// The vectors that its sums need.
    pub fn sum_vectors(&self) -> usize {
        self.rows * (BLOCK + 1)
    }
}

/// Takes the coefficients in `state` through `steps`.
#[inline(always)]
pub(crate) fn walk(
    level: SimdLevel,
    schedule: &Schedule,
    steps: Steps,
    (sums, state): (&mut [Lanes], &mut [Lanes]),
    mut after_pass: impl FnMut(),
) {
    let mut block = Block { level, steps, sums: sums.as_chunks_mut().0, state };
    for steps in steps.blocks(schedule.block) {
        block.steps = steps;
        for pass in &schedule.passes {
            block.run(pass);
            after_pass();
        }
    }
}

/// Evaluates `$body` with the number `$value` as the constant `$name`.
macro_rules! with_constant {
    ($value:expr, $name:ident in [$($each:literal)*] or $other:literal => $body:expr) => {
        match $value {
            $($each => {
                const $name: usize = $each;
                $body
            })*
            _ => {
                const $name: usize = $other;
                $body
            }
        }
    };
}
pub(crate) use with_constant;

/// Evaluates `$body` with the numbers of a pass's words and leaves as constants.
macro_rules! with_shape {
    ($pass:expr, $words:ident, $leaves:ident in [$($each:literal)*] or $most:literal => $body:expr) => {
        with_constant!($pass.words, $words in [1 2 3] or 4 => {
            with_constant!($pass.leaves, $leaves in [$($each)*] or $most => $body)
        })
    };
}
pub(crate) use with_shape;

impl Block<'_> {
    pub fn run(&mut self, pass: &Pass) {
        match (pass.kind, pass.phase) {
            (Kind::Root, _) => {
                with_constant!(pass.height, H in [1 2 3] or 0 => self.root::<H>(pass))
            }
            (Kind::Branches, _) => with_constant!(pass.words, K in [1] or 2 => {
                with_constant!(pass.height, H in [2 3 4 5] or 0 => self.branches::<K, H>(pass))
            }),
            (Kind::Twigs, _) => {
                with_shape!(pass, K, L in [1 2 3] or 4 => self.twigs::<K, L, false, false>(pass))
            }
            (Kind::KeptTwigs, Phase::Any) => {
                with_shape!(pass, K, L in [0 1] or 2 => self.twigs::<K, L, true, false>(pass))
            }
            (Kind::KeptTwigs, _) => {
                with_shape!(pass, K, L in [0 1] or 2 => self.twigs::<K, L, true, true>(pass))
            }
            (Kind::Leaves, _) => {
                with_shape!(pass, K, L in [1 2 3] or 4 => self.leaves::<K, L>(pass))
            }
        }
    }

    /// `H` is the height, or 0 if that is only known at run time.
    #[inline(never)]
    fn root<const H: usize>(&mut self, pass: &Pass) {
        with_simd!(self.level, simd => root::<_, H>(simd, self, pass));
    }

    #[inline(never)]
    fn branches<const K: usize, const H: usize>(&mut self, pass: &Pass) {
        with_simd!(self.level, simd => branches::<_, K, H>(simd, self, pass));
    }

    #[inline(never)]
    fn twigs<const K: usize, const L: usize, const KEEP: bool, const PHASED: bool>(
        &mut self,
        pass: &Pass,
    ) {
        with_simd!(self.level, simd => twigs::<_, K, L, KEEP, PHASED>(simd, self, pass));
    }

    #[inline(never)]
    fn leaves<const K: usize, const L: usize>(&mut self, pass: &Pass) {
        with_simd!(self.level, simd => leaves::<_, K, L>(simd, self, pass));
    }
}

/// The parent of a root is the empty word, whose sums are `1 / r!`.
#[inline(always)]
fn root<S: Simd, const H: usize>(simd: S, block: &mut Block, pass: &Pass) {
    let height = if H == 0 { pass.height.into() } else { H };
    let [x] = block.steps.rows(&pass.letters);
    let own = &mut block.sums[pass.row as usize..][..height];
    let weights = &INVERSE_FACTORIALS[1..height + 2];
    let state = &mut block.state[pass.slot as usize..][..2];
    let count = block.steps.count();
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
fn branches<S: Simd, const K: usize, const H: usize>(simd: S, block: &mut Block, pass: &Pass) {
    let height = if H == 0 { pass.height.into() } else { H };
    let x = block.steps.rows::<K>(&pass.letters);
    let (above, own) = block.sums.split_at_mut(pass.row as usize);
    let mut parents = [&above[..0]; K];
    for k in 0..K {
        parents[k] = &above[pass.parents[k] as usize..][..height + 1];
    }
    let (own, weights) = (&mut own[..K * height], &INVERSE_FACTORIALS[1..height + 1]);
    let state = &mut block.state[pass.slot as usize..][..K];
    let count = block.steps.count();
    in_rounds!(S, Kind::Branches.vectors(K, 0), V, lane => {
        let mut values = read_all::<S, V<S>, K>(simd, state, lane);
        for step in 0..count {
            let here = Cursor { simd, step, count, lane };
            for k in 0..K {
                let (x, value) = (here.read::<V<S>>(x[k]), values[k]);
                values[k] = here.read::<V<S>>(&parents[k][0]).mul_add(x, value);
                for r in 0..height {
                    let before = if r == 0 { value } else { value * weights[r] };
                    let sum = here.read::<V<S>>(&parents[k][r + 1]).mul_add(x, before);
                    here.write(sum, &mut own[k * height + r]);
                }
            }
        }
        write_all(&values, state, lane);
    });
}

#[inline(always)]
fn twigs<S: Simd, const K: usize, const L: usize, const KEEP: bool, const PHASED: bool>(
    simd: S,
    block: &mut Block,
    pass: &Pass,
) {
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
        for k in 0..if PHASED { K } else { 0 } {
            values[k].write(&mut own[k][0], lane);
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
                if PHASED {
                    here.write(values[k], &mut own[k][1..]);
                }
            }
            for l in 0..L {
                let y = here.read::<V<S>>(y[l]);
                for k in 0..K {
                    leaves[l][k] = sums[k].mul_add(y, leaves[l][k]);
                }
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
fn leaves<S: Simd, const K: usize, const L: usize>(simd: S, block: &mut Block, pass: &Pass) {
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
pub(crate) fn read_all<S: Simd, V: Vector<S>, const N: usize>(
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
