//! Rows that depend only on how far each channel moves in all: at depth 1, or with one channel.
//! The points between the ends are read just to see that they are finite.

use std::ops::Range;

use fearless_simd::{Fallback, f64x8, prelude::*};

use super::{Call, Slices, overflow};
use crate::algebra::tensor::RECIPROCALS;
use crate::engine::{Engine, Output};
use crate::error::Result;
use crate::simd::{LANES, Real, SimdLevel, prefetch, with_simd};
use crate::streams::pattern::{Form, Part, Pattern};

/// A task reads and writes about this many values.
const TASK_VALUES: usize = 1 << 17;

/// It does so in batches that stay in the first cache.
const BATCHES: usize = 32;
const BATCH_ROWS: usize = 128;

/// Some rows of a call.
type Batch<'a> = (Slices<'a>, Range<usize>);

/// How a channel's whole move follows from its column at the two ends.
#[derive(Clone, Copy)]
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

    /// The move of a raw channel, in a stream that has just these values.
    #[inline(always)]
    fn of<T: Real>(self, values: &[T], columns: usize) -> f64 {
        let Some(last) = values.len().checked_sub(columns) else { return 0.0 };
        let (first, last) = (values[self.column].widen(), values[last + self.column].widen());
        let simd = Fallback::new();
        self.body * (last - first) + self.head.at(simd, first) + self.tail.at(simd, last)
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
        let per_batch = (per_task / BATCHES).clamp(1, BATCH_ROWS);
        self.control.for_chunks(out, per_task * width, |start, out| {
            let mut first = start / width;
            for out in out.chunks_mut(per_batch * width) {
                let rows = first..first + per_batch.min(out.len() / width);
                first = rows.end;
                if !self.write_batch(&totals, (slices, rows.clone()), out) {
                    self.find_fault((slices, rows), out)?;
                }
            }
            Ok(())
        })
    }

    /// Says whether the points and the rows are all finite.
    fn write_batch<O: Real>(&self, totals: &[Total], (slices, rows): Batch, out: &mut [O]) -> bool {
        let (level, columns) = (self.engine.level, self.streams.channels());
        let points = |row| {
            let stream = self.streams.get(self.slice(slices, row));
            &stream.values[..stream.points * columns]
        };
        let clean;
        if matches!(slices, Slices::Streams) && self.streams.is_array() {
            let (first, size) = (self.streams.get(self.streams.whole(rows.start)), points(0).len());
            let values = &first.values[..rows.len() * size];
            clean = all_finite(level, values);
            self.write_moves(totals, (slices, rows), values.chunks_exact(size), out);
        } else {
            // The points of windows were checked before.
            let streams = rows.clone().map(points);
            clean = matches!(slices, Slices::Windows(_))
                || streams.clone().all(|own| all_finite(level, own));
            self.write_moves(totals, (slices, rows), streams, out);
        }
        clean && all_finite(level, out)
    }

    /// A column at a time, since a loop over few channels would cost more than its body.
    #[inline(always)]
    fn write_moves<'s, O: Real>(
        &self,
        totals: &[Total],
        (slices, rows): Batch,
        streams: impl Iterator<Item = &'s [T]> + Clone,
        out: &mut [O],
    ) {
        let (pattern, width) = (&self.engine.chain.last, self.engine.width);
        let (columns, mut moves) = (pattern.columns, [0.0; BATCH_ROWS]);
        let size = streams.clone().next().map_or(0, <[T]>::len);
        for (channel, &total) in totals.iter().enumerate() {
            if total.column == columns {
                for (moved, row) in moves.iter_mut().zip(rows.clone()) {
                    let stream = self.streams.get(self.slice(slices, row));
                    let clock = || pattern.clock_total(Fallback::new(), channel, stream.duration());
                    *moved = if stream.points == 0 { 0.0 } else { clock() };
                }
            } else {
                // The bus would else be idle, while it could fetch the next batch.
                let ahead = rows.len() * size + total.column * size / columns;
                for (moved, values) in moves.iter_mut().zip(streams.clone()) {
                    prefetch(values.as_ptr().wrapping_add(ahead));
                    *moved = total.of(values, columns);
                }
            }
            write_column(&moves[..rows.len()], &mut out[channel..], width);
        }
        // The higher terms of a logarithm are zero.
        let has_powers = matches!(self.engine.output, Output::Signature(_));
        let mut powers = if has_powers { moves } else { [0.0; BATCH_ROWS] };
        for (column, share) in (totals.len()..width).zip(&RECIPROCALS[2..]) {
            let powers = &mut powers[..rows.len()];
            powers.iter_mut().zip(&moves).for_each(|(power, moved)| *power *= moved * share);
            write_column(powers, &mut out[column..], width);
        }
    }

    #[cold]
    fn find_fault<O: Real>(&self, (slices, rows): Batch, out: &[O]) -> Result<()> {
        for (index, row) in rows.zip(out.chunks_exact(self.engine.width)) {
            let slice = self.slice(slices, index);
            if !all_finite(self.engine.level, row)
                || self.streams.check_stream(slice.stream).is_err()
            {
                return Err(overflow(slice));
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn write_column<O: Real>(values: &[f64], out: &mut [O], width: usize) {
    for (row, &value) in values.iter().enumerate() {
        out[row * width] = O::narrow(value);
    }
}

fn all_finite<T: Real>(level: SimdLevel, values: &[T]) -> bool {
    let (vectors, rest) = values.as_chunks::<LANES>();
    with_simd!(level, simd => {
        // Zeros, or NaN once any value is not finite.
        let mut sums = [f64x8::splat(simd, 0.0); 4];
        let (fours, others) = vectors.as_chunks::<4>();
        for four in fours {
            for at in 0..4 {
                sums[at] = T::load(simd, &four[at]).mul_add(0.0, sums[at]);
            }
        }
        for vector in others {
            sums[0] = T::load(simd, vector).mul_add(0.0, sums[0]);
        }
        let mut finite = ((sums[0] + sums[1]) + (sums[2] + sums[3])).simd_eq(0.0).all_true();
        match values.last_chunk() {
            Some(last) => finite &= (T::load(simd, last) * 0.0).simd_eq(0.0).all_true(),
            None => rest.iter().for_each(|value| finite &= value.widen().is_finite()),
        }
        finite
    })
}
