//! All cells of a pair in each lane, block by block, forward and back.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::cell::{Block, Pass, Series, sweep};
use super::lift::Lift;
use super::tile::Tile;
use super::{Vector, resize};
use crate::control::Control;
use crate::error::{Result, reserve};
use crate::kernel::scaled::Scaled;

/// The most steps along a block. Its tape then fits in the second-level cache.
const BLOCK: usize = 24;

/// Past this many bytes of checkpoints, the way back is halved and each half walked again.
const CHECKPOINT_BYTES: usize = 1 << 25;

/// An *edge* of a block is the edges of its cells along that side, and last their binary exponent.
pub(super) struct Grid<S: Simd> {
    simd: S,
    series: Series,
    pub tiles: [Tile<S>; 2],
    /// Whether values might overflow, so that each block starts by scaling its edges.
    pub rescales: bool,
    lift: Lift<S>,
    /// The steps along a block.
    side: usize,
    /// The edge on its way along a row of blocks, and those on their way down.
    row: Vec<Vector<S>>,
    columns: Vec<Vector<S>>,
    /// What the latest block's edges were scaled by.
    factors: [Vector<S>; 2],
    tape: Vec<Vector<S>>,
    checkpoints: Vec<Vector<S>>,
    adjoint_row: Vec<Vector<S>>,
    adjoint_columns: Vec<Vector<S>>,
}

/// What to keep of a walk, beside the edges at its end.
pub(super) enum Keep<'a> {
    Nothing,
    /// The kernel before each cell of the diagonal, lane after lane.
    Diagonal(&'a mut Vec<Scaled>),
    /// Each block's near edges, and the tape of the last.
    Checkpoints,
}

impl<S: Simd> Grid<S> {
    pub fn new(simd: S, series: Series, channels: usize, lifted: bool) -> Self {
        let [row, columns, tape, checkpoints, adjoint_row, adjoint_columns] = Default::default();
        Self {
            simd,
            series,
            tiles: [(); 2].map(|()| Tile::new(simd, channels, lifted)),
            rescales: false,
            lift: Lift::new(simd, channels, lifted),
            side: 0,
            row,
            columns,
            factors: [Vector::<S>::splat(simd, 1.0); 2],
            tape,
            checkpoints,
            adjoint_row,
            adjoint_columns,
        }
    }

    fn edge(&self) -> usize {
        self.side * self.series.entries() + 1
    }

    fn blocks(&self, tile: usize) -> usize {
        self.tiles[tile].steps.div_ceil(self.side)
    }

    fn steps(&self, tile: usize, block: usize) -> Range<usize> {
        block * self.side..self.tiles[tile].steps.min((block + 1) * self.side)
    }

    fn start(&mut self) -> Result<()> {
        let longest = self.tiles[0].steps.max(self.tiles[1].steps);
        let most =
            if self.series.graded { (BLOCK * 4 / self.series.order).min(BLOCK) } else { BLOCK };
        self.side = longest.div_ceil(longest.div_ceil(most));
        self.lift.prepare(self.side);
        let length = self.blocks(1) * self.edge();
        self.columns.clear();
        reserve(&mut self.columns, length)?;
        resize(self.simd, &mut self.columns, length);
        Ok(())
    }

    /// The kernel of each lane's pair.
    pub fn solve(&mut self, control: Control, keep: Keep) -> Result<Vec<Scaled>> {
        self.start()?;
        self.advance(control, 0..self.blocks(0), keep)?;
        Ok(self.values())
    }

    /// As [`Self::solve`], and adds to the tiles' gradients. `seed` gives the weight of a lane's
    /// mantissa from its exponent.
    pub fn solve_and_reverse(
        &mut self,
        control: Control,
        seed: &dyn Fn(usize, f64) -> f64,
    ) -> Result<Vec<Scaled>> {
        self.start()?;
        let cells = self.side * self.side;
        resize(self.simd, &mut self.tape, cells * 2 * self.series.entries());
        self.adjoint_columns.clone_from(&self.columns);
        let mut values = Vec::new();
        self.reverse(control, 0..self.blocks(0), seed, &mut values)?;
        Ok(values)
    }

    /// Where the last row of cells is in the edge of the last row of blocks.
    fn last_row(&self) -> usize {
        (self.tiles[0].steps - 1) % self.side * self.series.entries()
    }

    fn values(&self) -> Vec<Scaled> {
        let mut sum = Vector::<S>::splat(self.simd, 0.0);
        vectorized!(self.simd, {
            for (weight, entry) in self.series.readout().zip(&self.row[self.last_row()..]) {
                sum = entry.mul_add(weight, sum);
            }
        });
        self.with_exponents(sum).collect()
    }

    fn with_exponents(&self, mantissas: Vector<S>) -> impl Iterator<Item = Scaled> {
        let exponents = self.row[self.edge() - 1];
        let lanes = 0..Vector::<S>::LEN;
        lanes.map(move |lane| Scaled { mantissa: mantissas[lane], exponent: exponents[lane] })
    }

    /// Takes `columns` down through a band of rows of blocks.
    fn advance(&mut self, control: Control, band: Range<usize>, mut keep: Keep) -> Result<()> {
        let (edge, across) = (self.edge(), self.blocks(1));
        self.checkpoints.clear();
        for i in band.clone() {
            self.row.clear();
            resize(self.simd, &mut self.row, edge);
            let corners = self.row[..edge - 1].iter_mut().step_by(self.series.entries());
            corners.for_each(|corner| corner.as_mut_slice().fill(1.0));
            for j in 0..across {
                control.check()?;
                let mut pass = Pass::Forward;
                if let Keep::Checkpoints = keep {
                    if (i + 1, j + 1) == (band.end, across) {
                        pass = Pass::Taped;
                    } else {
                        self.checkpoints.extend_from_slice(&self.row);
                        self.checkpoints.extend_from_slice(&self.columns[j * edge..][..edge]);
                    }
                }
                self.cross([i, j], pass);
                if let (Keep::Diagonal(diagonal), true) = (&mut keep, i == j) {
                    let corners = self.lift.rhos.iter().step_by(self.lift.stride + 1);
                    for &corner in corners.take(self.steps(0, i).len()) {
                        diagonal.extend(self.with_exponents(corner));
                    }
                }
            }
        }
        Ok(())
    }

    /// Crosses one block, either way.
    fn cross(&mut self, [i, j]: [usize; 2], pass: Pass) {
        let (simd, edge, size) = (self.simd, self.edge(), self.series.entries());
        let steps = [self.steps(0, i), self.steps(1, j)];
        let (row, columns) = match pass {
            Pass::Backward => (&mut self.adjoint_row, &mut self.adjoint_columns),
            _ => (&mut self.row, &mut self.columns),
        };
        let (row, column) = (&mut row[..], &mut columns[j * edge..][..edge]);
        let [x, y] = &mut self.tiles;
        let ((x, of_x), (y, of_y)) = (x.nodes(steps[0].clone()), y.nodes(steps[1].clone()));
        if pass != Pass::Backward {
            self.lift.forward(x, y);
            if self.rescales {
                self.factors = share_exponent(simd, [row, column]);
                multiply(simd, [row, column], self.factors);
            }
        }
        let block = Block {
            rows: &mut row[..steps[0].len() * size],
            columns: &mut column[..steps[1].len() * size],
            rhos: &mut self.lift.rhos,
            stride: self.lift.stride,
            tape: &mut self.tape,
        };
        sweep(simd, self.series, pass, block);
        if pass == Pass::Backward {
            self.lift.backward([x, y], [of_x, of_y]);
            if self.rescales {
                multiply(simd, [row, column], self.factors);
            }
        }
    }

    /// Goes back through a band, with `columns` at its top and `adjoint_columns` at its bottom.
    fn reverse(
        &mut self,
        control: Control,
        band: Range<usize>,
        seed: &dyn Fn(usize, f64) -> f64,
        values: &mut Vec<Scaled>,
    ) -> Result<()> {
        let (edge, across) = (self.edge(), self.blocks(1));
        if band.len() > 1 && band.len() * 2 * size_of_val(&self.columns[..]) > CHECKPOINT_BYTES {
            let (top, middle) = (self.columns.clone(), band.start.midpoint(band.end));
            self.advance(control, band.start..middle, Keep::Nothing)?;
            self.reverse(control, middle..band.end, seed, values)?;
            self.columns = top;
            return self.reverse(control, band.start..middle, seed, values);
        }
        self.advance(control, band.clone(), Keep::Checkpoints)?;
        for i in band.clone().rev() {
            self.adjoint_row.clear();
            resize(self.simd, &mut self.adjoint_row, edge);
            if i + 1 == self.blocks(0) {
                *values = self.values();
                self.plant(values, seed);
            }
            for j in (0..across).rev() {
                control.check()?;
                if (i + 1, j + 1) != (band.end, across) {
                    let rest = self.checkpoints.len() - 2 * edge;
                    let (row, column) = self.checkpoints[rest..].split_at(edge);
                    self.row.copy_from_slice(row);
                    self.columns[j * edge..][..edge].copy_from_slice(column);
                    self.checkpoints.truncate(rest);
                    self.cross([i, j], Pass::Taped);
                }
                self.cross([i, j], Pass::Backward);
            }
        }
        Ok(())
    }

    /// The adjoint of [`Self::values`].
    fn plant(&mut self, values: &[Scaled], seed: &dyn Fn(usize, f64) -> f64) {
        let last_row = self.last_row();
        for (lane, value) in values.iter().enumerate() {
            let seed = seed(lane, value.exponent);
            for (weight, entry) in self.series.readout().zip(&mut self.adjoint_row[last_row..]) {
                entry[lane] = weight * seed;
            }
        }
    }
}

/// Gives two edges the exponent that brings their largest entry near 1. Returns the powers of two
/// that their entries then need.
fn share_exponent<S: Simd>(simd: S, edges: [&mut [Vector<S>]; 2]) -> [Vector<S>; 2] {
    let last = edges[0].len() - 1;
    let mut largest = [Vector::<S>::splat(simd, 0.0); 2];
    vectorized!(simd, {
        for (largest, edge) in largest.iter_mut().zip(&edges) {
            for entry in &edge[..last] {
                *largest = largest.max(entry.abs());
            }
        }
    });
    let mut factors = largest;
    for lane in 0..Vector::<S>::LEN {
        let [row, column] = [0, 1].map(|i| edges[i][last][lane] + largest[i][lane].log2());
        let exponent = row.max(column).floor().max(0.0);
        for i in 0..2 {
            factors[i][lane] = (edges[i][last][lane] - exponent).exp2();
            edges[i][last][lane] = exponent;
        }
    }
    factors
}

fn multiply<S: Simd>(simd: S, edges: [&mut [Vector<S>]; 2], factors: [Vector<S>; 2]) {
    vectorized!(simd, {
        for (edge, factor) in edges.into_iter().zip(factors) {
            let last = edge.len() - 1;
            for entry in &mut edge[..last] {
                *entry *= factor;
            }
        }
    });
}
