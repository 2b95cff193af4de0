//! One step of Horner's rule on a whole tensor, and its adjoint, for one stream or eight.

use crate::algebra::program::{Program, Slot};
use crate::algebra::tensor::{Side, attach_segments, segment_back, segment_scratch};
use crate::algebra::unrolled::{ORIGIN, Unrolled};
use crate::engine::walk::store::gather;
use crate::error::{Result, zeros};
use crate::simd::{Lane, Lanes, Real, SimdLevel, with_simd};
use crate::words::Shape;

/// One stream's number, or those of eight.
pub(super) trait Streamwise: Lane {
    fn lane(&mut self, lane: usize) -> &mut f64;
    /// The values as plain numbers, if they are one stream's.
    fn plain<'a, const N: usize>(
        _read: &'a [Self],
        _written: [&'a mut [Self]; N],
    ) -> Option<(&'a [f64], [&'a mut [f64]; N])> {
        None
    }
    /// Adds each row to its lane of the `columns` of `slots`, or of all slots in order.
    fn gather<C: Real>(level: SimdLevel, rows: &[&[C]], readout: &Program, slots: &mut [Self]);
}

impl Streamwise for f64 {
    #[inline(always)]
    fn lane(&mut self, _: usize) -> &mut f64 {
        self
    }

    #[inline(always)]
    fn plain<'a, const N: usize>(
        read: &'a [f64],
        written: [&'a mut [f64]; N],
    ) -> Option<(&'a [f64], [&'a mut [f64]; N])> {
        Some((read, written))
    }

    #[inline(always)]
    fn gather<C: Real>(_: SimdLevel, rows: &[&[C]], readout: &Program, slots: &mut [Self]) {
        if readout.slots == readout.inputs && readout.columns.len() == readout.inputs {
            slots.iter_mut().zip(rows[0]).for_each(|(slot, value)| *slot += value.widen());
        } else {
            let add = |(&slot, value): (&Slot, &C)| slots[slot as usize] += value.widen();
            readout.columns.iter().zip(rows[0]).for_each(add);
        }
    }
}

impl Streamwise for Lanes {
    #[inline(always)]
    fn lane(&mut self, lane: usize) -> &mut f64 {
        &mut self.0[lane]
    }

    fn gather<C: Real>(level: SimdLevel, rows: &[&[C]], readout: &Program, slots: &mut [Self]) {
        gather(level, rows, &readout.columns, slots);
    }
}

/// Horner's rule and its adjoint.
pub(super) struct Stepper<'a, L> {
    pub level: SimdLevel,
    shape: &'a Shape,
    /// All levels but the top, if there are any.
    lower: Option<Shape>,
    /// The formulas for `shape` and `lower`, if they are small.
    unrolled: [Option<Unrolled>; 2],
    scratch: Vec<L>,
}

impl<'a, L: Streamwise> Stepper<'a, L> {
    pub fn new(level: SimdLevel, shape: &'a Shape, side: Side) -> Result<Self> {
        let lower = Shape::new(shape.channels, shape.depth - 1).ok();
        let forward = lower.as_ref().map_or(0, |lower| segment_scratch(lower, 1));
        let unrolled = [Some(shape), lower.as_ref()].map(|own| Unrolled::of_shape(level, own?));
        let is_unrolled = matches!((side, &unrolled), (Side::Front, [Some(_), Some(_)]));
        let scratch = match is_unrolled && L::plain(&[], []).is_some() {
            true => Vec::new(),
            false => zeros(forward.max(2 * (shape.level(shape.depth).start + shape.channels)))?,
        };
        Ok(Self { level, shape, lower, unrolled, scratch })
    }

    /// The values in a state.
    pub fn width(&self) -> usize {
        self.shape.level(self.shape.depth).start
    }

    /// Takes the first of `states` through `steps`, and puts each next one after it.
    #[inline(always)]
    pub fn forward(&mut self, side: Side, steps: &[L], states: &mut [L]) {
        let (Some(unrolled), Some((steps, [states]))) =
            (&self.unrolled[1], L::plain(steps, [states]))
        else {
            return self.forward_in_loops(side, steps, states);
        };
        let width = self.width();
        for (index, step) in steps.chunks_exact(self.shape.channels).enumerate() {
            let (state, next) = states[index * width..].split_at_mut(width);
            unrolled.attach[side as usize](ORIGIN, step, Some(state), next);
        }
    }

    #[inline(never)]
    fn forward_in_loops(&mut self, side: Side, steps: &[L], states: &mut [L]) {
        let (width, Some(lower)) = (self.width(), &self.lower) else { return };
        with_simd!(self.level, simd => {
            for (index, step) in steps.chunks_exact(lower.channels).enumerate() {
                states.copy_within(index * width..(index + 1) * width, (index + 1) * width);
                let state = &mut states[(index + 1) * width..][..width];
                attach_segments::<_, L, 1>(simd, lower, side, state, step, &mut self.scratch);
            }
        });
    }

    /// Takes `cotangent` back to before a step, and replaces the step by its own cotangent.
    #[inline(always)]
    pub fn back(&mut self, side: Side, before: &[L], step: &mut [L], cotangent: &mut [L]) {
        match (side, &self.unrolled[0], L::plain(before, [step, cotangent])) {
            (Side::Front, Some(unrolled), Some((before, [step, cotangent]))) => {
                (unrolled.back)(before, step, cotangent);
            }
            _ => self.back_in_loops(side, before, step, cotangent),
        }
    }

    #[inline(never)]
    fn back_in_loops(&mut self, side: Side, before: &[L], step: &mut [L], cotangent: &mut [L]) {
        let Self { shape, scratch, .. } = self;
        with_simd!(self.level, simd => segment_back(simd, (*shape, side), before, step, cotangent, scratch));
    }
}
