//! Legs whose tensors are multiplied, and so get their cotangents from those products.

use super::reverse::Reverser;
use super::scatter::Patch;
use crate::engine::Goal;
use crate::engine::routes::Call;
use crate::engine::walk::tile::{Extent, Leg, Tile};
use crate::error::{Result, zeros};
use crate::simd::{LANES, Real};

/// Legs with their tensors, which the way back replaces by their cotangents.
pub(super) struct Factors<'a, T> {
    extent: Extent,
    /// Each with the position of its stream in the gradient.
    legs: Vec<(Leg<'a, T>, usize)>,
    pub tensors: Vec<f64>,
}

impl<'a, T: Real> Factors<'a, T> {
    pub fn new(call: &Call<'a, T>, extent: Extent, legs: Vec<(Leg<'a, T>, usize)>) -> Result<Self> {
        let size = LANES * call.engine.space().width();
        let mut tensors = zeros(legs.len().div_ceil(LANES) * size)?;
        for (legs, out) in legs.chunks(LANES).zip(tensors.chunks_exact_mut(size)) {
            call.tensors(&Tile::new(legs.len(), extent, |lane| legs[lane].0), out)?;
        }
        Ok(Self { extent, legs, tensors })
    }

    pub fn reverse(&self, call: &Call<'a, T>, patch: &mut Patch) -> Result<()> {
        let mut reverser = Reverser::new(call.engine, call.control)?;
        let mut cotangents = self.tensors.chunks_exact(call.engine.space().width());
        self.legs.chunks(LANES).try_for_each(|legs| {
            let tile = Tile::new(legs.len(), self.extent, |lane| legs[lane].0);
            let positions: Vec<_> = legs.iter().map(|leg| leg.1).collect();
            let own: Vec<_> = cotangents.by_ref().take(legs.len()).collect();
            reverser.run((Goal::Tensors, &tile), &own, (&positions, patch))
        })
    }
}
