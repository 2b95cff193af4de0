//! The adjoint of the walk, through one block of steps.
//!
//! Going down the trie it finds each word's Horner sums again, from the coefficients at the start
//! of the block. Coming back up it passes their cotangents to the parent and to the increments.

use fearless_simd::{Simd, f64x8, prelude::*};

use crate::MAX_DEPTH;
use crate::engine::plan::trie::Trie;
use crate::engine::walk::feed::Steps;
use crate::engine::walk::kernel::{Block, INVERSE_FACTORIALS, Stack, Sums};
use crate::simd::{Lanes, SimdLevel, with_simd};

/// What the adjoint works on, besides the steps.
pub(crate) struct Adjoint<'a> {
    pub trie: &'a Trie,
    pub sums: Stack<'a>,
    pub sum_cotangents: Stack<'a>,
    /// Of each walked word: after the block on the way in, and before it on the way out.
    pub cotangents: &'a mut [Lanes],
    /// Of the increments, laid out as they are.
    pub step_cotangents: &'a mut [Lanes],
}

/// One word's cotangents at each step: of its letter's increment, and of its value before the step.
struct Pending<S: Simd, const T: usize> {
    x: [f64x8<S>; T],
    before: [f64x8<S>; T],
}

struct Back<'a, S, const T: usize> {
    block: Block<'a, S, T, false>,
    step_cotangents: &'a mut [Lanes],
}

impl<S: Simd, const T: usize> Back<'_, S, T> {
    #[inline(always)]
    fn step_row(&mut self, letter: u32) -> &mut [Lanes] {
        let start = letter as usize * self.block.stride as usize;
        &mut self.step_cotangents[start..start + T]
    }

    /// Returns the cotangent of the sums that fed these leaves.
    #[inline(always)]
    fn leaves(
        &mut self,
        cotangents: &[Lanes],
        letters: &[u32],
        sums: &[f64x8<S>; T],
    ) -> [f64x8<S>; T] {
        let (block, simd) = (self.block, self.block.simd);
        let mut total = block.splat(0.0);
        for (cotangent, &letter) in cotangents.iter().zip(letters) {
            let (cotangent, x, out) =
                (cotangent.load(simd), block.row(letter), self.step_row(letter));
            for t in 0..T {
                total[t] = cotangent.mul_add(x[t].load(simd), total[t]);
                out[t] = Lanes::of(cotangent.mul_add(sums[t], out[t].load(simd)));
            }
        }
        total
    }

    /// Back through `H[r] = before / r! + parent * x`.
    #[inline(always)]
    fn sums(
        &self,
        (r, cotangent): (usize, &[f64x8<S>; T]),
        (parent, parent_cotangent): (&Sums, &mut Sums),
        letter: u32,
        pending: &mut Pending<S, T>,
    ) {
        let (simd, x) = (self.block.simd, self.block.row(letter));
        for t in 0..T {
            pending.x[t] = cotangent[t].mul_add(parent[t].load(simd), pending.x[t]);
            pending.before[t] = cotangent[t].mul_add(INVERSE_FACTORIALS[r], pending.before[t]);
            let sum = cotangent[t].mul_add(x[t].load(simd), parent_cotangent[t].load(simd));
            parent_cotangent[t] = Lanes::of(sum);
        }
    }

    /// Back through `value += parent * x`, from the last step to the first.
    #[inline(always)]
    fn advance(
        &mut self,
        cotangent: &mut Lanes,
        (parent, parent_cotangent): (&Sums, &mut Sums),
        letter: u32,
        pending: &Pending<S, T>,
    ) {
        let (simd, x) = (self.block.simd, self.block.row(letter));
        let (mut after, out) = (cotangent.load(simd), self.step_row(letter));
        for t in (0..T).rev() {
            out[t] =
                Lanes::of(after.mul_add(parent[t].load(simd), pending.x[t]) + out[t].load(simd));
            let sum = after.mul_add(x[t].load(simd), parent_cotangent[t].load(simd));
            parent_cotangent[t] = Lanes::of(sum);
            after += pending.before[t];
        }
        *cotangent = Lanes::of(after);
    }

    #[inline(always)]
    fn walk(
        &mut self,
        trie: &Trie,
        start: &[Lanes],
        [sums, sum_cotangents]: [&mut Stack; 2],
        cotangents: &mut [Lanes],
    ) {
        let (block, zero) = (self.block, self.block.splat(0.0));
        let (mut start, mut twigs) = (start.iter().copied(), trie.twigs.iter());
        // The slot and height of the branch at each level above the current one.
        let (mut open, mut depth, mut slot) = ([(0u32, 0u32); MAX_DEPTH], 0, 0);
        for branch in trie.branches.iter().map(Some).chain([None]) {
            let level = branch.map_or(0, |branch| branch.level as usize);
            while depth >= level.max(1) {
                let (own_slot, height) = (open[depth].0 as usize, open[depth].1 as usize);
                let (parent, (parent_bar, own_bar)) =
                    (sums.rows(depth).0, sum_cotangents.rows(depth));
                let (letter, mut pending) =
                    (trie.letters[own_slot], Pending { x: zero, before: zero });
                for r in 1..height + 1 {
                    let above = (&parent[r + 1], &mut parent_bar[r + 1]);
                    self.sums((r, &block.load(&own_bar[r])), above, letter, &mut pending);
                }
                self.advance(
                    &mut cotangents[own_slot],
                    (&parent[1], &mut parent_bar[1]),
                    letter,
                    &pending,
                );
                depth -= 1;
            }
            let Some(branch) = branch else { break };
            let height = branch.height as usize;
            if level > 0 {
                let mut value = start.next().unwrap_or_default();
                block.branch::<0xff>(
                    sums.rows(level),
                    (height, true),
                    &mut value,
                    trie.letters[slot],
                );
                (open[level], depth, slot) = ((slot as u32, branch.height), level, slot + 1);
            }
            let (own, own_bar) = (sums.row(level), sum_cotangents.row(level));
            for row in &mut own_bar[2..=height] {
                block.store(&zero, row);
            }
            let leaves = slot..slot + branch.leaves as usize;
            slot = leaves.end;
            let total = self.leaves(
                &cotangents[leaves.clone()],
                &trie.letters[leaves],
                &block.load(&own[1]),
            );
            block.store(&total, &mut own_bar[1]);
            for &count in twigs.by_ref().take(branch.twigs as usize) {
                let (letter, leaves) = (trie.letters[slot], slot + 1..slot + 1 + count as usize);
                let (x, mut value) =
                    (block.load(block.row(letter)), start.next().unwrap_or_default());
                let before = block.advance::<0xff>(&mut value, &block.load(&own[1]), &x);
                let first = block.sums::<0xff>(1, &block.load(&own[2]), &x, &before);
                let total =
                    self.leaves(&cotangents[leaves.clone()], &trie.letters[leaves.clone()], &first);
                let mut pending = Pending { x: zero, before: zero };
                self.sums((1, &total), (&own[2], &mut own_bar[2]), letter, &mut pending);
                self.advance(&mut cotangents[slot], (&own[1], &mut own_bar[1]), letter, &pending);
                slot = leaves.end;
            }
        }
    }
}

impl Adjoint<'_> {
    /// Goes back through a block. `start` holds [`Trie::inner`] as it was before the block.
    pub fn walk(
        &mut self,
        level: SimdLevel,
        steps: &Steps,
        (first, length): (usize, usize),
        start: &[Lanes],
    ) {
        #[inline(never)]
        fn block<const T: usize>(
            own: &mut Adjoint,
            level: SimdLevel,
            steps: &Steps,
            first: usize,
            start: &[Lanes],
        ) {
            let (increments, stride) = (&steps.rows[first..], steps.stride as u32);
            with_simd!(level, simd => {
                let block = Block::<_, T, false> { simd, increments, stride, phases: &[] };
                let mut back = Back { block, step_cotangents: &mut own.step_cotangents[first..] };
                back.walk(own.trie, start, [&mut own.sums, &mut own.sum_cotangents], own.cotangents)
            });
        }
        let kernels = [
            block::<1>, block::<2>, block::<3>, block::<4>, block::<5>, block::<6>, block::<7>,
            block::<8>,
        ];
        kernels[length - 1](self, level, steps, first, start);
    }
}
