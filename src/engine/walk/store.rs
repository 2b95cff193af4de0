//! Between lanes and rows.

use fearless_simd::{f64x8, prelude::*};

use crate::algebra::narrow_into;
use crate::algebra::program::Slot;
use crate::simd::{LANES, Lanes, Real, SimdLevel, prefetch, transpose, with_simd};

/// How many values ahead of its stores a row is fetched.
const AHEAD: usize = 64;

#[inline(always)]
pub(crate) fn prefetch_start<O>(row: &[O]) {
    for line in 0..row.len().min(2 * AHEAD).div_ceil(LANES) {
        prefetch(row.as_ptr().wrapping_add(line * LANES));
    }
}

/// Writes lane `i` of the `columns` of `slots` to `rows[i]`.
/// Returns the first of those lanes that has a value which is not finite, if one has.
pub(crate) fn store<O: Real>(
    level: SimdLevel,
    slots: &[Lanes],
    columns: &[Slot],
    rows: &mut [&mut [O]],
) -> Option<usize> {
    let width = columns.len();
    if width < LANES {
        return rows.iter_mut().enumerate().position(|(lane, row)| {
            !narrow_into(columns.iter().map(|&slot| slots[slot as usize].0[lane]), row)
        });
    }
    let fits = with_simd!(level, simd => {
           let mut fits = f64x8::splat(simd, 0.0).simd_le(O::LARGEST);
           for group in 0..width.div_ceil(LANES) {
               // The last group overlaps the one before it.
               let first = (group * LANES).min(width - LANES);
               let mut vectors = [f64x8::splat(simd, 0.0); LANES];
               for (vector, &slot) in vectors.iter_mut().zip(&columns[first..first + LANES]) {
                   *vector = slots[slot as usize].load(simd);
                   fits &= vector.abs().simd_le(O::LARGEST);
               }
               let vectors = transpose(vectors);
               for (lane, vector) in vectors.into_iter().enumerate() {
                   if let Some(row) = rows.get_mut(lane) {
                       if width > 2 * AHEAD {
    prefetch(row.as_ptr().wrapping_add(first + AHEAD));
    }
                       O::store(vector, row[first..].first_chunk_mut().expect("rows are wide enough"));
                   }
               }
           }
           fits.to_bitmask()
       });
    Some(fits.trailing_ones() as usize).filter(|&lane| lane < rows.len())
}

/// Reads `rows[i]` into lane `i`, and hands over each column. Spare lanes get zeros.
#[inline(always)]
pub(crate) fn gather<S: Simd, T: Real>(simd: S, rows: &[&[T]], mut take: impl FnMut(usize, Lanes)) {
    let (width, grouped) = (rows[0].len(), rows[0].len() / LANES * LANES);
    for first in (0..grouped).step_by(LANES) {
        let mut vectors = [f64x8::splat(simd, 0.0); LANES];
        for (lane, vector) in vectors.iter_mut().enumerate() {
            if let Some(values) = rows.get(lane).and_then(|row| row[first..].first_chunk()) {
                prefetch(values.as_ptr().wrapping_add(AHEAD));
                *vector = T::load(simd, values);
            }
        }
        for (offset, vector) in transpose(vectors).into_iter().enumerate() {
            take(first + offset, Lanes::of(vector));
        }
    }
    for column in grouped..width {
        let mut lanes = Lanes::ZERO;
        for (lane, row) in lanes.0.iter_mut().zip(rows) {
            *lane = row[column].widen();
        }
        take(column, lanes);
    }
}
