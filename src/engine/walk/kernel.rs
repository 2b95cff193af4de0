//! The kernel: Horner's rule down a trie of words, a block of steps at a time, in eight streams.
//!
//! For a word `w` with last letter `x` and parent `p`, let `H[r](w) = S(w) / r! + H[r + 1](p) x`.
//! A step adds `H[1](p) x` to `S(w)`. So a word needs only its parent's sums, and its coefficient
//! is loaded and stored once a block. The sums of the last two levels never leave the registers.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::feed::{Phase, Steps};
use crate::engine::plan::trie::Trie;
use crate::simd::{Lanes, SimdLevel, Token, with_simd};

/// The most steps in a block.
pub(crate) const BLOCK: usize = 8;

pub(crate) type Sums = [Lanes; BLOCK];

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

/// Whether three blocks of sums fit in the registers.
fn has_wide_registers(level: SimdLevel) -> bool {
    match level.token {
        #[cfg(target_arch = "x86_64")]
        Token::Avx512(_) => true,
        Token::Portable(_) => false,
        #[allow(unreachable_patterns, reason = "other machines have only the portable level")]
        _ => false,
    }
}

/// The Horner sums of the branches above the current one: row `level`, column `r`.
pub(crate) struct Stack<'a> {
    pub sums: &'a mut [Sums],
    pub stride: usize,
}

impl<'a> Stack<'a> {
    pub fn vectors(depth: usize) -> usize {
        (depth + 1) * depth.max(2) * BLOCK
    }

    pub fn new(depth: usize, scratch: &'a mut [Lanes]) -> Self {
        let sums = scratch.as_chunks_mut().0;
        for (r, root) in sums[..=depth].iter_mut().enumerate().skip(1) {
            *root = [Lanes([INVERSE_FACTORIALS[r]; _]); BLOCK];
        }
        Self { sums, stride: depth + 1 }
    }

    #[inline(always)]
    pub fn row(&mut self, level: usize) -> &mut [Sums] {
        &mut self.sums[level * self.stride..][..self.stride]
    }

    /// The rows of a branch's parent and of the branch itself.
    #[inline(always)]
    pub fn rows(&mut self, level: usize) -> (&mut [Sums], &mut [Sums]) {
        self.sums[(level - 1) * self.stride..].split_at_mut(self.stride)
    }
}

/// A block of `T` steps.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a, S, const T: usize, const PHASED: bool> {
    pub simd: S,
    pub increments: &'a [Lanes],
    /// Narrow, so that the compiler sees that indices cannot overflow.
    pub stride: u32,
    pub phases: &'a [Phase],
}

/// Runs `$body` with `$moves`, a constant whose bit `t` says if `$letter` may move at step `t`.
macro_rules! by_phase {
    ($block:expr, $letter:expr, $moves:ident => $body:expr) => {
        match $block.phase($letter) {
            Phase::Any => {
                const $moves: u8 = 0xff;
                $body
            }
            Phase::Even => {
                const $moves: u8 = 0x55;
                $body
            }
            Phase::Odd => {
                const $moves: u8 = 0xaa;
                $body
            }
        }
    };
}

impl<'a, S: Simd, const T: usize, const PHASED: bool> Block<'a, S, T, PHASED> {
    #[inline(always)]
    fn phase(self, letter: u32) -> Phase {
        if PHASED { self.phases[letter as usize] } else { Phase::Any }
    }

    #[inline(always)]
    pub fn row(self, letter: u32) -> &'a [Lanes] {
        let start = letter as usize * self.stride as usize;
        &self.increments[start..start + T]
    }

    #[inline(always)]
    pub fn splat(self, value: f64) -> [f64x8<S>; T] {
        [f64x8::splat(self.simd, value); T]
    }

    #[inline(always)]
    pub fn load(self, values: &[Lanes]) -> [f64x8<S>; T] {
        let mut loaded = self.splat(0.0);
        for t in 0..T {
            loaded[t] = values[t].load(self.simd);
        }
        loaded
    }

    #[inline(always)]
    pub fn store(self, values: &[f64x8<S>; T], out: &mut [Lanes]) {
        for t in 0..T {
            out[t] = Lanes::of(values[t]);
        }
    }

    /// Takes one coefficient through the block, and returns its value before each step.
    #[inline(always)]
    pub fn advance<const MOVES: u8>(
        self,
        coefficient: &mut Lanes,
        first_sums: &[f64x8<S>; T],
        x: &[f64x8<S>; T],
    ) -> [f64x8<S>; T] {
        let mut value = coefficient.load(self.simd);
        let mut before = [value; T];
        for t in 0..T {
            before[t] = value;
            if MOVES >> t & 1 == 1 {
                value = first_sums[t].mul_add(x[t], value);
            }
        }
        *coefficient = Lanes::of(value);
        before
    }

    /// `H[r]` of a word at each step, from `H[r + 1]` of its parent.
    #[inline(always)]
    pub fn sums<const MOVES: u8>(
        self,
        r: usize,
        parent: &[f64x8<S>; T],
        x: &[f64x8<S>; T],
        before: &[f64x8<S>; T],
    ) -> [f64x8<S>; T] {
        let mut sums = *before;
        for t in 0..T {
            if r != 1 {
                sums[t] *= INVERSE_FACTORIALS[r];
            }
            if MOVES >> t & 1 == 1 {
                sums[t] = parent[t].mul_add(x[t], sums[t]);
            }
        }
        sums
    }

    /// Advances a branch, and returns `H[1]` and `H[2]`. All sums are stored if `keep`.
    #[inline(always)]
    pub fn branch<const MOVES: u8>(
        self,
        (parent, own): (&mut [Sums], &mut [Sums]),
        (height, keep): (usize, bool),
        coefficient: &mut Lanes,
        letter: u32,
    ) -> [[f64x8<S>; T]; 2] {
        let (parent, own) = (&parent[..height + 2], &mut own[..height + 1]);
        let x = self.load(self.row(letter));
        let before = self.advance::<MOVES>(coefficient, &self.load(&parent[1]), &x);
        for r in 3..height + 1 {
            self.store(
                &self.sums::<MOVES>(r, &self.load(&parent[r + 1]), &x, &before),
                &mut own[r],
            );
        }
        let second = self.sums::<MOVES>(2, &self.load(&parent[3]), &x, &before);
        let first = self.sums::<MOVES>(1, &self.load(&parent[2]), &x, &before);
        if keep {
            self.store(&first, &mut own[1]);
            self.store(&second, &mut own[2]);
        }
        [first, second]
    }

    #[inline(always)]
    fn leaves(self, coefficients: &mut [Lanes], letters: &[u32], sums: &[f64x8<S>; T]) {
        for (coefficient, &letter) in coefficients.iter_mut().zip(letters) {
            let x = self.row(letter);
            by_phase!(self, letter, M => self.advance::<M>(coefficient, sums, &self.load(x)));
        }
    }

    #[inline(always)]
    fn walk(self, trie: &Trie, stack: &mut Stack, state: &mut [Lanes]) {
        let (mut state, mut letters) = (&mut state[..trie.len()], &trie.letters[..]);
        let (mut twigs, mut stack) = (&trie.twigs[..], Stack { sums: stack.sums, ..*stack });
        macro_rules! take {
            ($count:expr) => {{
                let (coefficients, own_letters);
                (coefficients, state) = state.split_at_mut($count);
                (own_letters, letters) = letters.split_at($count);
                (coefficients, own_letters)
            }};
        }
        for branch in &trie.branches {
            let [first, second] = if branch.level == 0 {
                [self.splat(1.0), self.splat(0.5)]
            } else {
                let (coefficient, letter) = take!(1);
                let (rows, height) = (stack.rows(branch.level as usize), branch.height as usize);
                let (coefficient, letter) = (&mut coefficient[0], letter[0]);
                by_phase!(self, letter, M => {
                    self.branch::<M>(rows, (height, height > 2), coefficient, letter)
                })
            };
            if branch.leaves > 0 {
                let (coefficients, letters) = take!(branch.leaves as usize);
                self.leaves(coefficients, letters, &first);
            }
            let own_twigs;
            (own_twigs, twigs) = twigs.split_at(branch.twigs as usize);
            for &leaves in own_twigs {
                // A twig has a leaf. Knowing that, the compiler keeps the sums in registers.
                let (coefficients, letters) = take!(2 + leaves.wrapping_sub(1) as usize);
                let x = self.row(letters[0]);
                let mut sums = first;
                by_phase!(self, letters[0], M => {
                    let mut value = coefficients[0].load(self.simd);
                    for t in 0..T {
                        sums[t] = value;
                        if M >> t & 1 == 1 {
                            let x = x[t].load(self.simd);
                            sums[t] = second[t].mul_add(x, value);
                            value = first[t].mul_add(x, value);
                        }
                    }
                    coefficients[0] = Lanes::of(value);
                });
                self.leaves(&mut coefficients[1..], &letters[1..], &sums);
            }
        }
    }
}

/// Cuts steps into blocks of nearly equal length: (first step, length).
/// Blocks of phased steps keep even lengths.
#[inline(always)]
pub(crate) fn blocks(
    level: SimdLevel,
    steps: &Steps,
) -> impl DoubleEndedIterator<Item = (usize, usize)> + use<> {
    let (count, unit) = (steps.count, 1 + usize::from(!steps.phases.is_empty()));
    let (longest, blocks) = match has_wide_registers(level) {
        true => (BLOCK, count.div_ceil(BLOCK)),
        false => (BLOCK / 2, count.div_ceil(BLOCK / 2)),
    };
    let mut length = longest;
    // Shorten all blocks, then lengthen as many as it takes. This avoids a slow division.
    while blocks * length > count {
        length -= unit;
    }
    let longer = (count - blocks * length) >> (unit - 1);
    (0..blocks)
        .map(move |i| (i * length + i.min(longer) * unit, length + unit * usize::from(i < longer)))
}

/// Takes the coefficients in `state` through one of the [`blocks`].
#[inline(always)]
pub(crate) fn walk_block(
    level: SimdLevel,
    trie: &Trie,
    (steps, (first, length)): (&Steps, (usize, usize)),
    stack: &mut Stack,
    state: &mut [Lanes],
) {
    #[inline(never)]
    fn block<const T: usize, const PHASED: bool>(
        level: SimdLevel,
        (trie, steps, first): (&Trie, &Steps, usize),
        stack: &mut Stack,
        state: &mut [Lanes],
    ) {
        let (increments, stride, phases) =
            (&steps.rows[first..], steps.stride as u32, steps.phases);
        with_simd!(level, simd => {
            Block::<_, T, PHASED> { simd, increments, stride, phases }.walk(trie, stack, state)
        });
    }
    let kernel = match (length, !steps.phases.is_empty()) {
        (1, false) => block::<1, false>,
        (2, false) => block::<2, false>,
        (3, false) => block::<3, false>,
        (4, false) => block::<4, false>,
        (5, false) => block::<5, false>,
        (6, false) => block::<6, false>,
        (7, false) => block::<7, false>,
        (_, false) => block::<8, false>,
        (2, true) => block::<2, true>,
        (4, true) => block::<4, true>,
        (6, true) => block::<6, true>,
        (_, true) => block::<8, true>,
    };
    kernel(level, (trie, steps, first), stack, state);
}

/// Takes the coefficients in `state` through `steps`.
#[inline]
pub(crate) fn walk(
    level: SimdLevel,
    trie: &Trie,
    steps: &Steps,
    stack: &mut Stack,
    state: &mut [Lanes],
) {
    for block in blocks(level, steps) {
        walk_block(level, trie, (steps, block), stack, state);
    }
}
