//! Streams that would waste a tile: long ones are cut into pieces, which fill the lanes and
//! threads, and short ones take Horner's rule on their whole tensor.

use super::rows::{Call, overflow};
use super::scratch::carve;
use super::tile::{Extent, Leg, Tile};
use super::worker::Worker;
use super::{Engine, Goal};
use crate::algebra::narrow_into;
use crate::algebra::tensor::Side;
use crate::error::Result;
use crate::simd::{LANES, Real, with_simd};
use crate::streams::pattern::Part;
use crate::streams::{Slice, Stream};

/// A stream of more steps is cut even at a small extra cost, so that threads can share it.
const LONG_STEPS: usize = 1 << 14;

/// Enough tasks for the threads; more would only add joins.
const MAX_TILES: usize = 64;

/// The steps that share one pass over a whole tensor's top level.
const DENSE_BLOCK: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) enum Route {
    Dense,
    /// This many tiles of pieces.
    Pieces(usize),
}

impl Engine {
    /// The route for the first of a tile's streams, longest first, if it should go alone.
    pub(super) fn lone_route(
        &self,
        goal: Goal,
        dense_allowed: bool,
        steps: impl Iterator<Item = usize>,
    ) -> Option<Route> {
        let mut routes = steps.map(|steps| (steps, self.cheapest_alone(steps, dense_allowed)));
        let (longest, (route, cost)) = routes.next()?;
        if dense_allowed && !self.costs.lanes_fit {
            return Some(Route::Dense);
        }
        let apart = routes.fold(cost, |sum, (_, (_, cost))| sum + cost);
        let together = self.tile_cost(goal).of(longest);
        let allowance = if longest > LONG_STEPS { 1.25 } else { 1.0 };
        (apart < allowance * together).then_some(route)
    }

    fn cheapest_alone(&self, steps: usize, dense_allowed: bool) -> (Route, f64) {
        let tiles = (steps / (LONG_STEPS / 2)).clamp(1, MAX_TILES).next_power_of_two();
        let each = self.costs.tensors.of(steps / (tiles * LANES) + 1);
        let joined = tiles as f64 * (each + LANES as f64 * self.costs.product) + 500.0;
        let pieces = if steps >= LANES { joined } else { f64::INFINITY };
        let dense = if dense_allowed { self.costs.dense.of(steps) } else { f64::INFINITY };
        if dense < pieces { (Route::Dense, dense) } else { (Route::Pieces(tiles), pieces) }
    }
}

/// Tile `index` of the `tiles` that a stream is cut into.
pub(super) fn pieces<'a, T: Copy>(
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
    pub(super) fn write_lone<O: Real>(
        &self,
        extent: Extent,
        route: Route,
        slice: Slice,
        row: &mut [O],
    ) -> Result<()> {
        let (engine, stream) = (self.engine, self.streams.get(slice));
        let mut tensor = match route {
            Route::Dense => self.dense(extent, stream)?,
            Route::Pieces(tiles) => self.joined(extent, stream, tiles)?,
        };
        let finite =
            if extent == Extent::Body || matches!(engine.output, super::Output::Signature(_)) {
                with_simd!(engine.level, _simd => narrow_into(tensor.iter().copied(), row))
            } else {
                tensor.resize(engine.readout().slots, 0.0);
                engine.read(&mut tensor, row)
            };
        if finite { Ok(()) } else { Err(overflow(slice)) }
    }

    /// Runs backwards through the stream, because attaching at the front vectorizes best.
    fn dense(&self, extent: Extent, stream: Stream<T>) -> Result<Vec<f64>> {
        let (engine, pattern) = (self.engine, &self.engine.chain.last);
        let (space, columns, channels) = (engine.space(), pattern.columns, pattern.channels());
        let room = engine.assembler().scratch().max(space.segment_scratch(DENSE_BLOCK));
        let lengths = [columns + 1, columns + 1, DENSE_BLOCK * channels, room];
        // The scratch follows the tensor, so that a small call allocates once.
        let mut buffer = vec![0.0; space.width() + lengths.iter().sum::<usize>()];
        let (tensor, scratch) = buffer.split_at_mut(space.width());
        let [first, last, block, room] = carve(scratch, lengths);
        with_simd!(engine.level, simd => {
            let mut waiting = 0;
            for step in (0..stream.points - 1).rev() {
                pattern.increments_at(&stream, step, |column, value| first[column] = value);
                for index in (0..pattern.steps(Part::Body)).rev() {
                    pattern.step(simd, (Part::Body, index), first, &mut block[waiting * channels..]);
                    waiting = (waiting + 1) % DENSE_BLOCK;
                    if waiting == 0 {
                        self.control.check()?;
                        space.attach_segments::<_, _, DENSE_BLOCK>(simd, Side::Front, tensor, block, room);
                    }
                }
            }
            for step in block.chunks_exact(channels).take(waiting) {
                space.attach_segments::<_, _, 1>(simd, Side::Front, tensor, step, room);
            }
            Ok(())
        })?;
        if extent == Extent::Whole && engine.assembler().finishes() {
            for column in 0..=columns {
                first[column] = pattern.end_value(&stream, Part::Head, column);
                last[column] = pattern.end_value(&stream, Part::Tail, column);
            }
            engine.finish([first, last], tensor, room);
        }
        buffer.truncate(space.width());
        Ok(buffer)
    }

    /// The tensors of a tile's legs, end to end. Faults show in the row that they end up in.
    pub(super) fn tensors(&self, tile: &Tile<T>, out: &mut [f64]) -> Result<()> {
        let mut rows = carve(out, [self.engine.space().width(); LANES]);
        Worker::new(self.engine, self.control).write(Goal::Tensors, tile, &mut rows).map(drop)
    }

    fn joined(&self, extent: Extent, stream: Stream<T>, tiles: usize) -> Result<Vec<f64>> {
        let (engine, width) = (self.engine, self.engine.space().width());
        let join_tile = |index| {
            let mut tensors = vec![0.0; LANES * width];
            self.tensors(&pieces(stream, extent, (index, tiles)), &mut tensors)?;
            let (mut joined, mut next) = (tensors[..width].to_vec(), vec![0.0; width]);
            for piece in tensors.chunks_exact(width).skip(1) {
                engine.product((&joined, piece), &mut next);
                std::mem::swap(&mut joined, &mut next);
            }
            Ok(joined)
        };
        let join = |early: Vec<f64>, late: Vec<f64>| {
            let mut joined = vec![0.0; width];
            engine.product((&early, &late), &mut joined);
            joined
        };
        let mut tensor = self.control.reduce(0..tiles, &join_tile, &join)?;
        if extent == Extent::Whole {
            let simd = fearless_simd::Fallback::new();
            engine.assembler().settle_clocks(simd, stream.duration(), &mut tensor);
        }
        Ok(tensor)
    }
}
