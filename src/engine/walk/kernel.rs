//! The kernel: the passes of a schedule over a block of steps, each by the loop of its outline.

use super::feed::Steps;
use super::loops::{branches, leaves, roots, twigs};
use crate::engine::plan::pass::{BLOCK, FUSED_LEAVES, Kind, Outline, Pass};
use crate::engine::plan::schedule::Schedule;
use crate::simd::{Lanes, SimdLevel, with_simd};

/// This length spreads the starts of rows evenly over the sets of the first cache.
pub(crate) const ROW: usize = BLOCK + 25;

/// One sum of one word, at each step of a block.
pub(crate) type Row = [Lanes; ROW];

/// At most [`BLOCK`] steps, and what the passes over them read and write.
pub(crate) struct Block<'a> {
    pub level: SimdLevel,
    pub steps: Steps<'a>,
    pub sums: &'a mut [Row],
    pub state: &'a mut [Lanes],
}

impl Schedule {
    /// The vectors that its sums need.
    pub fn sum_vectors(&self) -> usize {
        self.rows * ROW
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

/// A table of `$kernel`, as a function of type `$type`, for each `$outline`.
macro_rules! kernel_table {
    ($type:ty, $outline:ident => $kernel:expr) => {{
        let mut table: [$type; Outline::COUNT] = [|_, _| (); Outline::COUNT];
        let mut number = 0;
        while number < Outline::COUNT {
            let $outline = Outline::numbered(number);
            table[number] = $kernel;
            number += 1;
        }
        table
    }};
}
pub(crate) use kernel_table;

/// A function that runs `$body` at its block's level.
macro_rules! kernel {
    ($body:ident::<$($constant:tt),*>) => {
        |own, pass| with_simd!(own.level(), simd => $body::<_, $($constant),*>(simd, own, pass))
    };
}
pub(crate) use kernel;

type Kernel = fn(&mut Block, &Pass);

static KERNELS: [Kernel; Outline::COUNT] = kernel_table!(Kernel, outline => {
    let Outline { kind, phased, words, size, opposite } = outline;
    match (kind, phased) {
        (Kind::Root, _) => with_constant!(size, H in [0 1 2 3 4 5] or 7 => kernel!(roots::<H>)),
        (Kind::Branches, false) => with_constant!(words, K in [1] or 2 => {
            with_constant!(size, H in [2 3 4 5] or 7 => kernel!(branches::<K, H, false>))
        }),
        (Kind::Branches, true) => with_constant!(words, K in [1] or 2 => {
            with_constant!(size, H in [2 3] or 7 => kernel!(branches::<K, H, true>))
        }),
        _ => with_constant!(words, K in [1 2 3] or 4 => match (kind, phased) {
            (Kind::Twigs, false) => {
                with_constant!(size, L in [1 2 3 4] or 5 => kernel!(twigs::<K, L, 0, false, false>))
            }
            (Kind::Twigs, true) => with_constant!(opposite, OPPOSITE in [0 1 2] or 3 => {
                with_constant!(size.saturating_sub(opposite), ALIKE in [0 1 2] or 3 => {
                    const L: usize = ALIKE + OPPOSITE;
                    if const { !matches!(L, 1..=FUSED_LEAVES) } {
                        |_, _| ()
                    } else {
                        kernel!(twigs::<K, L, OPPOSITE, false, true>)
                    }
                })
            }),
            (Kind::KeptTwigs, false) => {
                with_constant!(size, L in [0 1] or 2 => kernel!(twigs::<K, L, 0, true, false>))
            }
            (Kind::KeptTwigs, true) => {
                with_constant!(size, L in [0 1] or 2 => kernel!(twigs::<K, L, 0, true, true>))
            }
            _ => with_constant!(size, L in [1 2 3] or 4 => kernel!(leaves::<K, L>)),
        }),
    }
});

impl Block<'_> {
    #[inline(always)]
    pub fn level(&self) -> SimdLevel {
        self.level
    }

    #[inline(always)]
    pub fn run(&mut self, pass: &Pass) {
        KERNELS[usize::from(pass.outline)](self, pass);
    }
}
