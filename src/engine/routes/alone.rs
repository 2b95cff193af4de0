//! Streams that would waste a tile: long ones are cut into pieces, which fill the lanes and
//! threads, and short ones take Horner's rule on their whole tensor.

use super::{Call, overflow};
use crate::algebra::convert;
use crate::engine::walk::tile::Extent;
use crate::engine::{Engine, Goal, Output};
use crate::error::{Result, reserve};
use crate::simd::{LANES, Real};
use crate::streams::Slice;

/// A stream of more steps is cut even at a small extra cost, so that threads can share it.
const LONG_STEPS: usize = 1 << 14;

/// Enough tasks for the threads; more would only add joins.
const MAX_TILES: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Route {
    Horner,
    /// This many tiles of pieces.
    Pieces(usize),
}

impl Engine {
    /// The route for the first of a tile's streams, longest first, if it should go alone.
    pub(crate) fn route_alone(
        &self,
        goal: Goal,
        horner_allowed: bool,
        steps: impl Iterator<Item = usize>,
    ) -> Option<Route> {
        let mut routes = steps.map(|steps| (steps, self.cheapest_alone(steps, horner_allowed)));
        let (longest, (route, cost)) = routes.next()?;
        if horner_allowed && !self.costs.lanes_fit {
            return Some(Route::Horner);
        }
        let apart = routes.fold(cost, |sum, (_, (_, cost))| sum + cost);
        let together = self.tile_cost(goal).of(longest);
        let allowance = if longest > LONG_STEPS { 1.25 } else { 1.0 };
        (apart < allowance * together).then_some(route)
    }

    fn cheapest_alone(&self, steps: usize, horner_allowed: bool) -> (Route, f64) {
        let tiles = (steps / (LONG_STEPS / 2)).clamp(1, MAX_TILES).next_power_of_two();
        let each = self.costs.tensors.of(steps / (tiles * LANES) + 1);
        let joined = tiles as f64 * (each + LANES as f64 * self.costs.product) + 500.0;
        let pieces = if steps >= LANES { joined } else { f64::INFINITY };
        let horner = if horner_allowed { self.costs.horner.of(steps) } else { f64::INFINITY };
        if horner < pieces { (Route::Horner, horner) } else { (Route::Pieces(tiles), pieces) }
    }
}

impl<T: Real> Call<'_, T> {
    pub(crate) fn write_alone<O: Real>(
        &self,
        extent: Extent,
        route: Route,
        slice: Slice,
        row: &mut [O],
    ) -> Result<()> {
        let (engine, stream) = (self.engine, self.streams.get(slice));
        let mut tensor = match route {
            Route::Horner => self.horner(extent, stream)?,
            Route::Pieces(tiles) => self.joined(extent, stream, tiles)?,
        };
        let finite = if extent == Extent::Body || matches!(engine.output, Output::Signature(_)) {
            convert(engine.level, &tensor, row)
        } else {
            let readout = engine.readout(self.control)?;
            reserve(&mut tensor, readout.slots - readout.inputs)?;
            tensor.resize(readout.slots, 0.0);
            engine.read(readout, &mut tensor, row)
        };
        if finite { Ok(()) } else { Err(overflow(slice)) }
    }
}
