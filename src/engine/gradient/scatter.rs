//! From the cotangents of steps in lanes to the gradient of points: the adjoint of the feed.

use fearless_simd::prelude::*;

use crate::engine::walk::feed::{Chunk, Feed};
use crate::engine::walk::tile::Tile;
use crate::error::{Result, reserve, zeros};
use crate::simd::{LANES, Lane, Lanes, Real, Vector, transpose_square, with_simd};
use crate::streams::pattern::{Part, Pattern};

/// A run of a gradient. Positions count values from some origin that the caller chooses.
pub(crate) struct Patch {
    pub start: usize,
    pub values: Vec<f64>,
}

impl Patch {
    pub fn zeros(range: std::ops::Range<usize>) -> Result<Self> {
        Ok(Self { start: range.start, values: zeros(range.len())? })
    }

    #[inline(always)]
    pub fn add(&mut self, position: usize, sign: f64, values: &[f64]) {
        let own = self.run(position, values.len());
        own.iter_mut().zip(values).for_each(|(sum, value)| *sum += sign * value);
    }

    #[inline(always)]
    pub fn run(&mut self, position: usize, length: usize) -> &mut [f64] {
        &mut self.values[position - self.start..][..length]
    }

    #[inline(always)]
    pub fn at(&mut self, position: usize) -> &mut f64 {
        &mut self.values[position - self.start]
    }

    /// The adjoint of [`Pattern::end_value`], for a column that starts at `position`.
    #[inline(always)]
    pub fn add_to_end(
        &mut self,
        pattern: &Pattern,
        (part, points): (Part, usize),
        position: usize,
        value: f64,
    ) {
        let own = match part {
            Part::Tail if pattern.summed => 0..points,
            Part::Tail => points - 1..points,
            _ => 0..1,
        };
        own.for_each(|point| *self.at(position + point * pattern.columns) += value);
    }

    /// The sum with a patch that starts no earlier.
    pub fn merged(mut self, later: Self) -> Result<Self> {
        let length = self.values.len().max(later.start + later.values.len() - self.start);
        let more = length - self.values.len();
        reserve(&mut self.values, more)?;
        self.values.resize(length, 0.0);
        self.add(later.start, 1.0, &later.values);
        Ok(self)
    }
}

/// Where each leg's stream starts in a gradient, and the run of it to add to.
pub(super) type Destination<'p> = (&'p [usize], &'p mut Patch);

/// The adjoint of loading a chunk of the body. Clocks have no gradient.
pub(super) fn scatter_body<T: Real>(
    feed: &Feed<T>,
    (tile, chunk): (&Tile<T>, Chunk),
    rows: &mut [Lanes],
    flat: &mut Vec<f64>,
    (positions, patch): Destination,
) {
    let (layout, pattern, columns) = (feed.layout, feed.pattern, feed.pattern.columns);
    let (period, count) =
        (pattern.steps(Part::Body), (chunk.raw_steps * columns).next_multiple_of(LANES));
    flat.resize(flat.len().max(LANES * count), 0.0);
    with_simd!(feed.level, simd => {
        for &(place, source) in &layout.copies {
            for at in (0..chunk.raw_steps).map(|step| step * period) {
                rows[source + at] = rows[source + at].add(simd, rows[place + at]);
            }
        }
        flatten(simd, rows, &layout.places[..count], flat);
        let sign = if pattern.summed { 0.0 } else { -1.0 };
        for (lane, (leg, position)) in tile.legs.iter().zip(positions).enumerate() {
            let steps = leg.steps.saturating_sub(chunk.first).min(chunk.raw_steps);
            if steps == 0 {
                continue;
            }
            // A point ends one step and starts the next.
            let own = &flat[lane * count..][..steps * columns];
            let first = position + (leg.first + chunk.first) * columns;
            patch.add(first, sign, &own[..columns]);
            patch.add(first + own.len(), 1.0, &own[own.len() - columns..]);
            let between = &mut patch.values[first + columns - patch.start..];
            for ((sum, ended), started) in between.iter_mut().zip(own).zip(&own[columns..]) {
                *sum += ended + sign * started;
            }
        }
    });
}

/// Writes each lane of these `places` as one run of `flat`.
#[inline(always)]
fn flatten<S: Simd>(simd: S, rows: &[Lanes], places: &[u32], flat: &mut [f64]) {
    let (side, count) = (S::f64s::LEN, places.len());
    let flat = &mut flat[..LANES * count];
    for (group, places) in places.chunks_exact(side).enumerate() {
        for first_lane in (0..LANES / side).map(|round| round * side) {
            let mut vectors = [S::f64s::splat(simd, 0.0); LANES];
            for at in 0..side {
                vectors[at] = S::f64s::read(simd, &rows[places[at] as usize], first_lane);
            }
            let vectors = transpose_square(simd, vectors);
            for at in 0..side {
                vectors[at]
                    .store_slice(&mut flat[(first_lane + at) * count + group * side..][..side]);
            }
        }
    }
}

/// The adjoint of [`Feed::end_increment`].
pub(super) fn scatter_end<T: Real>(
    feed: &Feed<T>,
    tile: &Tile<T>,
    (part, step, channel): (Part, usize, usize),
    cotangent: &Lanes,
    (positions, patch): Destination,
) {
    let pattern = feed.pattern;
    let (column, weight) =
        (pattern.tracks[channel].column, pattern.moves(part, step)[channel].here);
    if column == pattern.columns || weight == 0.0 {
        return;
    }
    for ((leg, position), cotangent) in tile.legs.iter().zip(positions).zip(cotangent.0) {
        if leg.reaches(part) {
            patch.add_to_end(
                pattern,
                (part, leg.stream.points),
                position + column,
                weight * cotangent,
            );
        }
    }
}
