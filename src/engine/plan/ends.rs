//! Heads and tails, attached to a body's signature after completion.
//!
//! A basepoint's step can be millions of times the rest of a price path. Completion would cancel
//! its powers and lose the body's digits, while Horner's rule only ever adds them.

use fearless_simd::Simd;

use crate::algebra::program::{Slot, read_ahead};
use crate::algebra::tensor::{RECIPROCALS, Side};
use crate::control::Control;
use crate::error::{Result, push, zeros};
use crate::simd::{Lane, Lanes};
use crate::streams::pattern::{Form, Part, Pattern};
use crate::words::Shape;

/// The increment of a channel at a step of the head or the tail.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub part: Part,
    pub step: usize,
    pub channel: usize,
    /// The increment over 1, 2, ... up to the depth stands in the slots from here on.
    slot: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Ends {
    pub moves: Vec<Move>,
    depth: usize,
    /// `[target, base, a, b]` for `target = base + a b`. Nothing multiplies by a word of the top
    /// level, so those are changed in place.
    sums: Vec<[Slot; 4]>,
}

impl Ends {
    /// `columns` has the slot of each column of the body, or `Slot::MAX` for one of the top level
    /// that is not wanted, and gets that of the whole path. New slots are counted on from `slots`.
    pub(super) fn new(
        (shape, pattern): (&Shape, &Pattern),
        columns: &mut Vec<Slot>,
        slots: &mut usize,
        control: Control,
    ) -> Result<Self> {
        let mut ends = Self { depth: shape.depth, ..Self::default() };
        for (side, part) in [(Side::Front, Part::Head), (Side::Back, Part::Tail)] {
            let mut steps = 0..pattern.steps(part);
            while let Some(step) = side.next(&mut steps) {
                let mut increments = vec![None; shape.channels];
                for (channel, &form) in pattern.moves(part, step).iter().enumerate() {
                    if form != Form::ZERO {
                        ends.moves.push(Move { part, step, channel, slot: *slots });
                        increments[channel] = Some(*slots as Slot);
                        *slots += shape.depth;
                    }
                }
                if increments.iter().any(Option::is_some) {
                    *columns = ends.attach((shape, side), &increments, columns, slots, control)?;
                }
            }
        }
        Ok(ends)
    }

    /// Horner's rule. At the front, `G[r](x w) = S(x w) + G[r + 1](w) x / r`, and `G[1]` is wanted.
    fn attach(
        &mut self,
        (shape, side): (&Shape, Side),
        increments: &[Option<Slot>],
        columns: &[Slot],
        slots: &mut usize,
        control: Control,
    ) -> Result<Vec<Slot>> {
        let mut later = Vec::new();
        for r in (1..=shape.depth).rev() {
            control.check()?;
            let longest = shape.depth + 1 - r;
            let mut own: Vec<Slot> = zeros(shape.level(longest).end)?;
            for length in 1..=longest {
                let (level, rests) =
                    (shape.level(length), shape.level(length).len() / shape.channels);
                for (rank, column) in level.clone().enumerate() {
                    let (letter, rest) = match side {
                        Side::Front => (rank / rests, rank % rests),
                        Side::Back => (rank % shape.channels, rank / shape.channels),
                    };
                    let base = columns[column];
                    own[column] = base;
                    let Some(increment) = increments[letter].filter(|_| base != Slot::MAX) else {
                        continue;
                    };
                    if length < shape.depth {
                        (own[column], *slots) = (*slots as Slot, *slots + 1);
                    }
                    let rest =
                        if length == 1 { Slot::MAX } else { later[level.start - rests + rest] };
                    push(&mut self.sums, [own[column], base, increment + r as Slot - 1, rest])?;
                }
            }
            later = own;
        }
        Ok(later)
    }

    /// Gives a move its increment, before [`Self::run`].
    #[inline(always)]
    pub fn set<S: Simd>(&self, simd: S, own: &Move, increment: Lanes, values: &mut [Lanes]) {
        for (value, &share) in values[own.slot..][..self.depth].iter_mut().zip(&RECIPROCALS[1..]) {
            *value = increment.mul(simd, Lanes::splat(share));
        }
    }

    /// The cotangent of a move's increment, after [`Self::run_back`].
    #[inline(always)]
    pub fn cotangent<S: Simd>(&self, simd: S, own: &Move, cotangents: &[Lanes]) -> Lanes {
        let mut total = Lanes::ZERO;
        for (cotangent, &share) in
            cotangents[own.slot..][..self.depth].iter().zip(&RECIPROCALS[1..])
        {
            total = cotangent.mul_add(simd, Lanes::splat(share), total);
        }
        total
    }

    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, values: &mut [Lanes]) {
        let (fours, rest) = self.sums.as_chunks::<4>();
        for four in fours {
            let targets = read_ahead(&four.map(|sum| sum[0]), values);
            for (&[_, base, a, b], target) in four.iter().zip(targets) {
                add(simd, [target, base, a, b], values);
            }
        }
        for &sum in rest {
            add(simd, sum, values);
        }
    }

    #[inline(always)]
    pub fn run_back<S: Simd>(&self, simd: S, values: &[Lanes], cotangents: &mut [Lanes]) {
        for sum in self.sums.iter().rev() {
            let [target, base, a, b] = sum.map(|slot| slot as usize);
            let cotangent = cotangents[target];
            if target != base {
                cotangents[base] = cotangents[base].add(simd, cotangent);
            }
            cotangents[a] =
                cotangent.mul_add(simd, *values.get(b).unwrap_or(&Lanes::ONE), cotangents[a]);
            if let Some(of_b) = cotangents.get_mut(b) {
                *of_b = cotangent.mul_add(simd, values[a], *of_b);
            }
        }
    }
}

#[inline(always)]
fn add<S: Simd>(simd: S, sum: [Slot; 4], values: &mut [Lanes]) {
    let [target, base, a, b] = sum.map(|slot| slot as usize);
    // The empty word has no slot, and is 1.
    let b = values.get(b).unwrap_or(&Lanes::ONE);
    values[target] = values[a].mul_add(simd, *b, values[base]);
}
