//! Rows written column by column, as tables hold them. A batch of rows is turned while it is still
//! in the cache.
#![cfg(feature = "python")]

use std::ops::Range;

use fearless_simd::prelude::*;

use super::Call;
use super::fading::runs_of_streams;
use super::finished::batch_rows;
use super::rows::Rows;
use crate::error::{Result, zeros};
use crate::simd::{LANES, Real, prefetch, transpose_square, with_simd};
use crate::streams::window::Reach;

/// How many rows ahead a column's memory is fetched. The processor follows only a few runs itself.
const AHEAD: usize = 24;

impl<T: Real> Call<'_, T> {
    /// As [`Self::write_rows`], but `out` holds all of the first column, then the second, and so on.
    pub fn write_columns<O: Real>(&self, rows: Rows, out: &mut [O]) -> Result<()> {
        let rows = self.settled(rows)?;
        if self.engine.chain.logged.is_empty() {
            return self.write_logged_columns(rows, out);
        }
        let streams = self.whole_streams(0..self.streams.len());
        self.on_copies(streams, |call, _| call.write_logged_columns(rows, out))
    }

    fn write_logged_columns<O: Real>(&self, rows: Rows, out: &mut [O]) -> Result<()> {
        let stride = self.engine.width + rows.roots;
        let count = out.len() / stride;
        let whole: Vec<_> = self.whole_streams(0..rows.windows().map_or(count, |_| 0)).collect();
        let slices = rows.windows().unwrap_or(&whole);
        let mut columns: Vec<_> = out.chunks_exact_mut(count.max(1)).collect();
        let split = |batch: Range<usize>| {
            let own = columns.iter_mut().filter_map(|column| column.split_off_mut(..batch.len()));
            (own.collect::<Vec<_>>(), batch)
        };
        let batches = match rows.reach {
            Reach::Fading(_) if rows.lags.is_empty() => runs_of_streams(
                &self.streams,
                slices,
                batch_rows(super::Slices::Streams.into(), stride),
            ),
            _ => {
                // Queries come in any order, and neighbors share work only within a batch.
                let size = if slices.is_sorted() && rows.lags.is_empty() {
                    4 * batch_rows(rows, 4 * stride)
                } else {
                    count.max(1)
                };
                (0..count).step_by(size).map(|start| start..count.min(start + size)).collect()
            }
        };
        let mut tasks: Vec<_> = batches.into_iter().map(split).collect();
        let per_task = tasks.len().div_ceil(64).max(1);
        self.control.for_chunks(&mut tasks, per_task, |_, tasks| {
            let most = tasks.iter().map(|task| task.1.len()).max().unwrap_or(0);
            let mut buffer = zeros(most * stride)?;
            tasks.iter_mut().try_for_each(|(columns, batch)| {
                let buffer = &mut buffer[..batch.len() * stride];
                self.write_logged(rows.part(slices, batch.clone()), buffer)?;
                with_simd!(self.engine.level, simd => transpose(simd, buffer, columns));
                Ok(())
            })
        })
    }
}

#[inline(always)]
fn transpose<S: Simd, O: Real>(simd: S, rows: &[O], columns: &mut [&mut [O]]) {
    let (stride, side) = (columns.len(), S::f64s::LEN);
    let count = rows.len() / stride;
    let in_squares = if stride < side { 0 } else { count - count % side };
    for row in (0..in_squares / side).map(|square| square * side) {
        for group in 0..stride.div_ceil(side) {
            // The last group overlaps the one before it.
            let first = (group * side).min(stride - side);
            let mut square = [S::f64s::splat(simd, 0.0); LANES];
            for at in 0..side {
                square[at] = O::read(simd, &rows[(row + at) * stride + first..][..side]);
            }
            let square = transpose_square(simd, square);
            for at in 0..side {
                let column = &mut columns[first + at][row..][..side];
                prefetch(column.as_ptr().wrapping_add(AHEAD));
                O::write::<S>(square[at], column);
            }
        }
    }
    for (index, column) in columns.iter_mut().enumerate() {
        for row in in_squares..count {
            column[row] = rows[row * stride + index];
        }
    }
}
