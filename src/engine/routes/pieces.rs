//! One long stream, cut into pieces that fill the lanes and threads, and joined by Chen's identity.

use super::Call;
use crate::engine::Goal;
use crate::engine::scratch::carve;
use crate::engine::walk::tile::{Extent, Leg, Tile};
use crate::engine::walk::worker::Worker;
use crate::error::{Result, zeros};
use crate::simd::{LANES, Real};
use crate::streams::Stream;

/// Tile `index` of the `tiles` that a stream is cut into.
pub(crate) fn pieces<'a, T: Copy>(
    stream: Stream<'a, T>,
    extent: Extent,
    (index, tiles): (usize, usize),
) -> Tile<'a, T> {
    let bound = |piece: usize| piece * (stream.points - 1) / (tiles * LANES);
    Tile::new(LANES, extent, |lane| {
        let piece = index * LANES + lane;
        Leg { stream, first: bound(piece), steps: bound(piece + 1) - bound(piece) }
    })
}

impl<T: Real> Call<'_, T> {
    /// The tensors of a tile's legs, end to end. Faults show in the row that they end up in.
    pub(crate) fn tensors(&self, tile: &Tile<T>, out: &mut [f64]) -> Result<()> {
        let mut rows = carve(out, [self.engine.space().width(); LANES]);
        Worker::new(self.engine, self.control)?.write(Goal::Tensors, tile, &mut rows).map(drop)
    }

    pub(super) fn joined(
        &self,
        extent: Extent,
        stream: Stream<T>,
        tiles: usize,
    ) -> Result<Vec<f64>> {
        let (engine, width) = (self.engine, self.engine.space().width());
        let join_tile = |index| {
            let mut tensors = zeros(LANES * width)?;
            self.tensors(&pieces(stream, extent, (index, tiles)), &mut tensors)?;
            let (mut joined, mut next) = (zeros(width)?, zeros(width)?);
            joined.copy_from_slice(&tensors[..width]);
            for piece in tensors.chunks_exact(width).skip(1) {
                engine.product((&joined, piece), &mut next);
                std::mem::swap(&mut joined, &mut next);
            }
            Ok([joined, next])
        };
        // Each result brings a spare buffer, so that a join cannot fail.
        let join = |[early, mut joined]: [Vec<f64>; 2], [late, spare]: [Vec<f64>; 2]| {
            engine.product((&early, &late), &mut joined);
            [joined, spare]
        };
        let [mut tensor, _] = self.control.reduce(0..tiles, &join_tile, &join)?;
        if extent == Extent::Whole {
            let simd = fearless_simd::Fallback::new();
            engine.assembler().settle_clocks(simd, stream.duration(), &mut tensor);
        }
        Ok(tensor)
    }
}
