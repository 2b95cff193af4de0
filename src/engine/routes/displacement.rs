//! Rows that depend only on how far each channel moves in all: at depth 1, or with one channel.
//! The points between the ends are read just to see that they are finite.

use fearless_simd::{f64x8, prelude::*};

use super::{Call, Slices, overflow};
use crate::algebra::tensor::RECIPROCALS;
use crate::engine::{Engine, Output};
use crate::error::Result;
use crate::simd::{LANES, Real, with_simd};
use crate::streams::Stream;
use crate::streams::pattern::{Form, Part, Pattern};

/// A task reads and writes about this many values.
const TASK_VALUES: usize = 1 << 17;

/// How a channel's whole move follows from its column at the two ends.
struct Total {
    column: usize,
    head: Form,
    body: f64,
    tail: Form,
}

impl Total {
    fn new(pattern: &Pattern, channel: usize) -> Self {
        let [head, body, tail] = [Part::Head, Part::Body, Part::Tail].map(|part| {
            let moves = (0..pattern.steps(part)).map(|step| pattern.moves(part, step)[channel]);
            moves.fold(Form::ZERO, |sum, form| sum.minus(Form::ZERO.minus(form)))
        });
        Self { column: pattern.tracks[channel].column, head, body: body.here, tail }
    }
}

impl Engine {
    pub(crate) fn needs_only_displacement(&self) -> bool {
        let (Output::Signature(shape) | Output::Log(shape, _)) = &self.output else { return false };
        (shape.depth == 1 || shape.channels == 1) && !self.chain.last.summed
    }
}

impl<T: Real> Call<'_, T> {
    pub(super) fn write_displacements<O: Real>(&self, slices: Slices, out: &mut [O]) -> Result<()> {
        let (pattern, width) = (&self.engine.chain.last, self.engine.width);
        let totals: Vec<_> = (0..pattern.channels()).map(|c| Total::new(pattern, c)).collect();
        let mean_points = self.streams.total_points() / self.streams.len().max(1);
        let per_task = TASK_VALUES / (width + mean_points * pattern.columns) + 1;
        // The points of windows were checked before, and the higher terms of a logarithm are zero.
        let scans = !matches!(slices, Slices::Windows(_));
        let has_powers = matches!(self.engine.output, Output::Signature(_));
        self.control.for_chunks(out, per_task * width, |start, out| {
            let rows = start / width..(start + out.len()) / width;
            let clean = with_simd!(self.engine.level, simd => {
                let mut poison = f64x8::splat(simd, 0.0);
                for (index, row) in rows.clone().zip(out.chunks_exact_mut(width)) {
                    let slice = self.slice(slices, index);
                    if slice.stop == slice.start {
                        row.fill(O::default());
                        continue;
                    }
                    let stream = self.streams.get(slice);
                    if scans {
                        poison += poison_of(simd, stream.values, stream.points * pattern.columns);
                    }
                    if !write_row(simd, (pattern, &totals, has_powers), &stream, row) {
                        return Err(overflow(slice));
                    }
                }
                Ok(poison.simd_eq(0.0).all_true())
            })?;
            let mut suspects = rows.filter(|_| !clean).map(|index| self.slice(slices, index));
            suspects.try_for_each(|slice| {
                self.streams.check_stream(slice.stream).or(Err(overflow(slice)))
            })
        })
    }
}

/// Zeros, or some NaN if any of the first `count` values is not finite. It may see a few more.
#[inline(always)]
fn poison_of<S: Simd, T: Real>(simd: S, values: &[T], count: usize) -> f64x8<S> {
    let (vectors, rest) =
        values[..count.next_multiple_of(LANES).min(values.len())].as_chunks::<LANES>();
    let (pairs, odd) = vectors.as_chunks::<2>();
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for pair in pairs {
        sums = [sums[0] + T::load(simd, &pair[0]) * 0.0, sums[1] + T::load(simd, &pair[1]) * 0.0];
    }
    for vector in odd {
        sums[0] += T::load(simd, vector) * 0.0;
    }
    for value in rest {
        sums[1] += value.widen() * 0.0;
    }
    sums[0] + sums[1]
}

/// Says whether the row is finite.
#[inline(always)]
fn write_row<S: Simd, T: Real, O: Real>(
    simd: S,
    (pattern, totals, has_powers): (&Pattern, &[Total], bool),
    stream: &Stream<T>,
    row: &mut [O],
) -> bool {
    let (first, last) = (stream.values, &stream.values[(stream.points - 1) * pattern.columns..]);
    let (mut moved, mut fits) = (0.0, true);
    for (channel, (out, total)) in row.iter_mut().zip(totals).enumerate() {
        moved = if total.column == pattern.columns {
            pattern.clock_total(simd, channel, stream.duration())
        } else {
            let (first, last) = (first[total.column].widen(), last[total.column].widen());
            total.body * (last - first) + total.head.at(simd, first) + total.tail.at(simd, last)
        };
        (*out, fits) = (O::narrow(moved), fits & (moved.abs() <= O::LARGEST));
    }
    let mut power = if has_powers { moved } else { 0.0 };
    for (out, share) in row[totals.len()..].iter_mut().zip(&RECIPROCALS[2..]) {
        power *= moved * share;
        (*out, fits) = (O::narrow(power), fits & (power.abs() <= O::LARGEST));
    }
    fits
}
