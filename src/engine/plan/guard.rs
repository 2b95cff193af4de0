//! Finding the completed words whose rules have cancelled, so that they can be walked instead.
//!
//! A completed word's error follows the *scale* of its anagrams: the largest walked one, or else
//! the product of how far their letters reach, over the factorials of their counts. A word far
//! below that scale has few right digits, or none if it should be zero. It is lost, unless its own
//! steps cancel about as much.

use fearless_simd::{f64x8, prelude::*};

use crate::algebra::program::Slot;
use crate::error::{Result, push};
use crate::simd::Lanes;

/// A word is kept if it is so many times its likely error: six digits, and some to spare.
const MARGIN: f64 = 5e6;

/// Or if so much of its term in the path of the steps' magnitudes is: twelve digits of that.
const SHARE_OF_MAGNITUDES: f64 = 1e-6;

/// All the words with the same letters.
#[derive(Clone, Copy, Debug)]
pub(super) struct Anagrams {
    /// The slot of the product of reaches for the set that lacks the highest letter.
    pub shorter: Slot,
    /// The slot that holds how far the highest letter reaches.
    pub reach: Slot,
    /// One over how often the highest letter comes.
    pub share: f64,
    /// The most that the rule of one of them amplifies rounding.
    pub amplification: f64,
}

/// A word's slot, its signature column, and how much its rule amplifies rounding, or 0 without one.
pub(super) type Member = (Slot, u32, f32);

/// Sets with as many walked words and as many completed, which keeps the loops predictable.
#[derive(Debug, Default)]
struct Run {
    sets: Vec<Anagrams>,
    /// Set by set: the walked words, and then the completed.
    slots: Vec<Slot>,
    members: Vec<Member>,
}

#[derive(Debug, Default)]
pub(crate) struct Guard {
    /// The slots from here on hold 1, and then the product of reaches for each of `stems`.
    first_product: usize,
    /// The sets that longer ones build on.
    stems: Vec<Anagrams>,
    /// By the numbers of walked and completed words.
    runs: Vec<([usize; 2], Run)>,
}

/// A word that has cancelled.
#[derive(Clone, Copy)]
pub(crate) struct Lost {
    pub slot: Slot,
    pub column: usize,
    /// In the lanes where it has, the least size that would have been kept. In the others, zero.
    pub floor: Lanes,
}

impl Lost {
    /// Clears the lanes in which the word's term in the path of `magnitudes` is large enough.
    /// Says whether any is left.
    #[inline(always)]
    pub fn outweighs<S: Simd>(&mut self, simd: S, magnitudes: f64x8<S>) -> bool {
        let (floor, is_left) =
            floor_over(simd, magnitudes * SHARE_OF_MAGNITUDES, self.floor.load(simd));
        self.floor = floor;
        is_left
    }
}

/// `floor` in the lanes where `size` is under it, and whether there are any.
#[inline(always)]
fn floor_over<S: Simd>(simd: S, size: f64x8<S>, floor: f64x8<S>) -> (Lanes, bool) {
    let is_under = size.simd_lt(floor);
    (Lanes::of(is_under.select(floor, Lanes::ZERO.load(simd))), is_under.any_true())
}

impl Guard {
    pub(super) fn new(first_product: usize) -> Self {
        Self { first_product, ..Self::default() }
    }

    /// One past its last slot.
    pub(super) fn slots(&self) -> usize {
        self.first_product + 1 + self.stems.len()
    }

    /// Gives a set a slot for its product of reaches.
    pub(super) fn add_stem(&mut self, set: Anagrams) -> Result<Slot> {
        push(&mut self.stems, set).map(|()| self.slots() as Slot - 1)
    }

    /// `members` has the walked words first.
    pub(super) fn watch(&mut self, set: Anagrams, members: &[Member]) -> Result<()> {
        let walked = members.partition_point(|member| member.2 == 0.0);
        let form = [walked, members.len() - walked];
        if walked == members.len() {
            return Ok(());
        }
        let at = self.runs.binary_search_by_key(&form, |run| run.0).unwrap_or_else(|at| {
            self.runs.insert(at, (form, Run::default()));
            at
        });
        let run = &mut self.runs[at].1;
        for &member in members {
            push(&mut run.slots, member.0)?;
            push(&mut run.members, member)?;
        }
        push(&mut run.sets, set)
    }

    /// Adds the words that cancelled in any lane to `lost`, and stops once those are over `most`.
    #[inline(always)]
    pub fn search<S: Simd>(
        &self,
        simd: S,
        (values, steps): (&mut [Lanes], usize),
        (lost, most): (&mut Vec<Lost>, usize),
    ) {
        values[self.first_product] = Lanes::ONE;
        for (slot, set) in (self.first_product + 1..).zip(&self.stems) {
            values[slot] = Lanes::of(set.product(simd, values));
        }
        let floor = MARGIN * f64::EPSILON * (1.0 + (steps as f64).sqrt() / 4.0);
        for (form, run) in &self.runs {
            // The sets of two and three letters are spelled out, so that their loops unroll.
            macro_rules! unrolled {
                ($([$walked:literal, $completed:literal])*) => {
                    match form {
                        $([$walked, $completed] => run.search(simd, [$walked, $completed], (values, floor), (lost, most)),)*
                        _ => run.search(simd, *form, (values, floor), (lost, most)),
                    }
                };
            }
            unrolled!([1, 1] [1, 2] [2, 1] [2, 4] [3, 3]);
            if lost.len() > most {
                return;
            }
        }
    }
}

impl Anagrams {
    #[inline(always)]
    fn product<S: Simd>(&self, simd: S, values: &[Lanes]) -> f64x8<S> {
        values[self.shorter as usize].load(simd)
            * (values[self.reach as usize].load(simd) * self.share)
    }
}

impl Run {
    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        [walked, completed]: [usize; 2],
        (values, floor): (&[Lanes], f64),
        (lost, most): (&mut Vec<Lost>, usize),
    ) {
        let mut rest = &self.slots[..];
        for (index, set) in self.sets.iter().enumerate() {
            let slots;
            (slots, rest) = rest.split_at(walked + completed);
            let mut scale = set.product(simd, values);
            for &slot in &slots[..walked] {
                scale = scale.max(values[slot as usize].load(simd).abs());
            }
            let mut least = values[slots[walked] as usize].load(simd).abs();
            for &slot in &slots[walked + 1..] {
                least = least.min(values[slot as usize].load(simd).abs());
            }
            if least.simd_lt(scale * (floor * set.amplification)).any_true() {
                let members = &self.members[index * slots.len()..][walked..slots.len()];
                find_lost(simd, members, values, Lanes::of(scale * floor), lost);
                if lost.len() > most {
                    return;
                }
            }
        }
    }
}

/// `floor` is the least that is kept of a word whose rule amplifies nothing.
#[cold]
#[inline(never)]
fn find_lost<S: Simd>(
    simd: S,
    members: &[Member],
    values: &[Lanes],
    floor: Lanes,
    lost: &mut Vec<Lost>,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            for &(slot, column, amplification) in members {
                let size = values[slot as usize].load(simd).abs();
                let (floor, is_lost) =
                    floor_over(simd, size, floor.load(simd) * f64::from(amplification));
                // No branch here could be foreseen.
                lost.push(Lost { slot, column: column as usize, floor });
                lost.truncate(lost.len() - usize::from(!is_lost));
            }
        },
    );
}
