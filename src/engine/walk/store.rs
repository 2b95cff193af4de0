//! Between lanes and rows.

use fearless_simd::prelude::*;

use crate::algebra::narrow_into;
use crate::algebra::program::{Slot, read_ahead};
use crate::simd::{
    LANES, Lane, Lanes, Real, SimdLevel, Vector, prefetch, transpose_square, with_simd,
};

/// So much of each row is fetched during the walk. More would push the slots out of the second cache.
pub(crate) const FETCHED_COLUMNS: usize = 1 << 12;

/// The processor fetches the rest of a long run by itself.
const START: usize = 128;

#[inline(always)]
pub(crate) fn prefetch_start<O>(row: &[O]) {
    for line in 0..row.len().min(START).div_ceil(LANES) {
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
    if width < level.registers().width {
        return rows.iter_mut().enumerate().position(|(lane, row)| {
            !narrow_into(columns.iter().map(|&slot| slots[slot as usize].0[lane]), row)
        });
    }
    let fits = with_simd!(level, simd => match rows.first_chunk_mut::<LANES>() {
        Some(rows) => store_squares(simd, slots, columns, rows),
        None => store_squares(simd, slots, columns, rows),
    });
    let overflows = |row: &&mut [O]| row.iter().any(|value| !value.widen().is_finite());
    if fits { None } else { rows.iter().position(overflows) }
}

/// Transposes a square of columns and lanes at a time. Returns `false` if any value may overflow.
#[inline(always)]
fn store_squares<S: Simd, O: Real>(
    simd: S,
    slots: &[Lanes],
    columns: &[Slot],
    rows: &mut [&mut [O]],
) -> bool {
    let (count, side) = (columns.len(), S::f64s::LEN);
    let mut sizes = [S::f64s::splat(simd, 0.0); LANES];
    let mut own: [&mut [O]; LANES] = Default::default();
    let lanes = rows.len().min(LANES);
    for lane in 0..LANES {
        if let Some(row) = rows.get_mut(lane) {
            own[lane] = &mut std::mem::take(row)[..count];
        }
    }
    for group in 0..count.div_ceil(side) {
        // The last group overlaps the one before it.
        let first = (group * side).min(count - side);
        if count > FETCHED_COLUMNS && first.is_multiple_of(LANES) {
            for row in &own {
                prefetch(row.as_ptr().wrapping_add(first + START / 2));
            }
        }
        let mut values = [&Lanes::ZERO; LANES];
        for at in 0..side {
            values[at] = &slots[columns[first..first + side][at] as usize];
        }
        for first_lane in (0..LANES).step_by(side) {
            let mut vectors = [sizes[0]; LANES];
            for at in 0..side {
                vectors[at] = S::f64s::read(simd, values[at], first_lane);
                // A NaN or an infinity stays in the sum.
                sizes[at] = vectors[at].mul_add(vectors[at], sizes[at]);
            }
            let vectors = transpose_square(simd, vectors);
            for at in 0..side {
                if first_lane + at < lanes {
                    O::write::<S>(
                        vectors[at],
                        &mut own[first_lane + at][..count][first..first + side],
                    );
                }
            }
        }
    }
    for lane in 0..LANES {
        if let Some(row) = rows.get_mut(lane) {
            *row = std::mem::take(&mut own[lane]);
        }
    }
    let mut fits = true;
    for size in &sizes[..side] {
        fits &= size.simd_lt(O::LARGEST).all_true();
    }
    fits
}

/// Adds `rows[i]` to lane `i` of the `columns` of `slots`.
pub(crate) fn gather<T: Real>(
    level: SimdLevel,
    rows: &[&[T]],
    columns: &[Slot],
    slots: &mut [Lanes],
) {
    with_simd!(level, simd => gather_squares(simd, rows, columns, slots));
}

#[inline(always)]
fn gather_squares<S: Simd, T: Real>(simd: S, rows: &[&[T]], columns: &[Slot], slots: &mut [Lanes]) {
    let side = S::f64s::LEN;
    let grouped = columns.len() - columns.len() % side;
    let mut own = [rows[0]; LANES];
    own[..rows.len()].copy_from_slice(rows);
    let wanted = Lanes(std::array::from_fn(|lane| f64::from(lane < rows.len())));
    for (group, places) in columns.chunks_exact(side).enumerate() {
        let places = read_ahead(places, slots);
        for first_lane in (0..LANES / side).map(|round| round * side) {
            let wanted = S::f64s::read(simd, &wanted, first_lane);
            let mut vectors = [wanted; LANES];
            for lane in 0..side {
                vectors[lane] =
                    T::read(simd, &own[first_lane + lane][..grouped][group * side..][..side]);
            }
            let vectors = transpose_square(simd, vectors);
            for at in 0..side {
                let slot = &mut slots[places[at] as usize];
                vectors[at]
                    .mul_add(wanted, S::f64s::read(simd, slot, first_lane))
                    .write(slot, first_lane);
            }
        }
    }
    for (column, &slot) in columns.iter().enumerate().skip(grouped) {
        let mut values = Lanes::ZERO;
        for lane in 0..LANES {
            values.0[lane] = own[lane][column].widen();
        }
        slots[slot as usize] = values.mul_add(simd, wanted, slots[slot as usize]);
    }
}
