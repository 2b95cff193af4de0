//! From the points of a few streams to their embedded steps, one at a time, and back to gradients.

use fearless_simd::Simd;

use super::scatter::Patch;
use super::stepper::Streamwise;
use crate::error::Few;
use crate::simd::Real;
use crate::streams::Stream;
use crate::streams::pattern::{Part, Pattern};

/// An embedded step: its part, its raw step if that is the body, and its number within either.
pub(super) type Place = (Part, usize, usize);

/// Moves steps between lanes and the streams' points and gradients.
pub(super) struct Legs<'a, T, L> {
    pub pattern: &'a Pattern,
    /// Each lane's stream, and where that starts in the gradient.
    pub streams: Few<(Stream<'a, T>, usize)>,
    pub columns: Vec<L>,
}

impl<T: Real, L: Streamwise> Legs<'_, T, L> {
    #[inline(always)]
    pub fn load(&mut self, simd: impl Simd, (part, raw, index): Place, step: &mut [L]) {
        let Self { pattern, streams, columns } = self;
        if let ([(stream, _)], Part::Body, true) = (&streams[..], part, pattern.is_plain()) {
            return pattern.increments_at(stream, raw, |column, value| {
                if let Some(step) = step.get_mut(column) {
                    *step.lane(0) = value;
                }
            });
        }
        columns.fill(L::default());
        for (lane, (stream, _)) in streams.iter().enumerate() {
            let mut set = |column: usize, value| *columns[column].lane(lane) = value;
            match part {
                Part::Body if raw + 1 < stream.points => pattern.increments_at(stream, raw, set),
                Part::Body => {}
                _ => (0..=pattern.columns).for_each(|c| set(c, pattern.end_value(stream, part, c))),
            }
        }
        pattern.step(simd, (part, index), columns, step);
    }

    /// The adjoint of [`Self::load`]. Clocks have no gradient.
    #[inline(always)]
    pub fn scatter(&self, (part, raw, index): Place, of_step: &mut [L], patch: &mut Patch) {
        let (pattern, columns) = (self.pattern, self.pattern.columns);
        if let ([(_, start)], Part::Body, true) = (&self.streams[..], part, pattern.is_plain()) {
            let (before, here) =
                patch.run(start + raw * columns, 2 * columns).split_at_mut(columns);
            for ((before, here), value) in before.iter_mut().zip(here).zip(of_step) {
                *here += *value.lane(0);
                *before -= if pattern.summed { 0.0 } else { *value.lane(0) };
            }
            return;
        }
        let moves = pattern.tracks.iter().zip(pattern.moves(part, index)).zip(of_step);
        for ((track, form), cotangent) in moves {
            if track.column == columns || form.here == 0.0 {
                continue;
            }
            for (lane, &(stream, position)) in self.streams.iter().enumerate() {
                let (value, at) = (form.here * *cotangent.lane(lane), position + track.column);
                match part {
                    Part::Body if raw + 1 >= stream.points => {}
                    Part::Body => {
                        *patch.at(at + (raw + 1) * columns) += value;
                        *patch.at(at + raw * columns) -= if pattern.summed { 0.0 } else { value };
                    }
                    _ => patch.add_to_end(pattern, (part, stream.points), at, value),
                }
            }
        }
    }
}
