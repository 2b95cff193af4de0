//! The matrix product that turns signatures into kernels, and cotangents into those of signatures.

use fearless_simd::{f64x8, prelude::*};

use crate::control::Control;
use crate::error::{Result, zeros};
use crate::simd::{LANES, Lanes, SimdLevel, with_simd};

/// So many rows of eight sums fill the registers of AVX2.
const ROWS: usize = 6;

/// The terms of a sum are taken so many at a time, so that their panels stay in the cache.
const TERMS: usize = 256;
const COLUMNS: usize = 32 * LANES;

/// Adds `left · right` to `out`. `left` has rows of `terms` values, and `out` rows of `columns`.
/// `right` has the distances `steps` between its rows and between its columns.
pub(crate) fn add_product(
    (level, control): (SimdLevel, Control),
    (left, terms): (&[f64], usize),
    (right, [down, along]): (&[f64], [usize; 2]),
    (out, columns): (&mut [f64], usize),
) -> Result<()> {
    let rows_at_once =
        (out.len() / columns).div_ceil(4).clamp(8 * ROWS, 32 * ROWS).next_multiple_of(ROWS);
    control.for_chunks(out, rows_at_once * columns, |start, out| {
        let left = &left[start / columns * terms..][..out.len() / columns * terms];
        let mut panels: Vec<Lanes> = zeros(TERMS.min(terms) * COLUMNS.min(columns).div_ceil(LANES))?;
        for first_column in (0..columns).step_by(COLUMNS) {
            let width = COLUMNS.min(columns - first_column);
            for first in (0..terms).step_by(TERMS) {
                control.check()?;
                let count = TERMS.min(terms - first);
                for column in 0..width {
                    let values = right[first * down + (first_column + column) * along..].iter().step_by(down);
                    let panel = &mut panels[column / LANES * count..][..count];
                    panel.iter_mut().zip(values).for_each(|(lanes, &value)| lanes.0[column % LANES] = value);
                }
                for (left, out) in left.chunks(ROWS * terms).zip(out.chunks_mut(ROWS * columns)) {
                    // The last row stands in for those that the group lacks.
                    let rows = std::array::from_fn(|row| &left[(row * terms).min(left.len() - terms) + first..][..count]);
                    with_simd!(level, simd => {
                        for (at, panel) in (0..width).step_by(LANES).zip(panels.chunks_exact(count)) {
                            for (out, sums) in out.chunks_exact_mut(columns).zip(tile(simd, rows, panel)) {
                                let own = &mut out[first_column + at..first_column + width.min(at + LANES)];
                                own.iter_mut().zip(sums.to_array()).for_each(|(value, sum)| *value += sum);
                            }
                        }
                    });
                }
            }
        }
        Ok(())
    })
}

#[inline(always)]
fn tile<S: Simd>(simd: S, rows: [&[f64]; ROWS], panel: &[Lanes]) -> [f64x8<S>; ROWS] {
    assert!(rows.iter().all(|row| row.len() == panel.len()));
    let mut sums = [f64x8::splat(simd, 0.0); ROWS];
    for (term, lanes) in panel.iter().enumerate() {
        for row in 0..ROWS {
            sums[row] = lanes.load(simd).mul_add(rows[row][term], sums[row]);
        }
    }
    sums
}
