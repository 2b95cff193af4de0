//! The kernel's equation, solved for a pair of paths in each lane.
//!
//! A cell needs every register, so lanes here are as many as one register holds.

/// Runs `$body` with the instructions of `$simd`, in a function of its own.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}

pub(crate) mod cell;
mod grid;
pub(crate) mod lift;
mod tile;

use cell::Series;
use fearless_simd::prelude::*;
use grid::{Grid, Keep};
pub(crate) use tile::Patches;

use super::equation::Equation;
use super::scaled::Scaled;
use crate::control::Control;
use crate::error::Result;
use crate::simd::{SimdLevel, with_simd};

type Vector<S> = <S as Simd>::f64s;

/// Two paths, by their places.
pub(crate) type Pair = [usize; 2];

/// What is wanted of each pair, beside its kernel.
#[derive(Clone, Copy)]
pub(crate) enum Want<'a> {
    Value,
    /// For a path with itself, the kernel of each of its prefixes.
    Prefixes,
    /// The gradient. The function gives the weight of a pair's mantissa from its exponent.
    Gradient(&'a (dyn Fn(Pair, f64) -> f64 + Sync)),
}

#[derive(Default)]
pub(crate) struct Solved {
    pub values: Vec<Scaled>,
    /// For each pair, one before each step.
    pub prefixes: Vec<Vec<Scaled>>,
    pub patches: Patches,
}

/// Scratch space and code for one level of instructions.
pub(crate) trait Solver: Send {
    /// Quickest if each run of [`lanes`] pairs has one first path, and the same second ones.
    fn solve(
        &mut self,
        control: Control,
        of: &Equation,
        pairs: &[Pair],
        want: Want,
    ) -> Result<Solved>;
}

/// How many pairs are solved at once.
pub(crate) fn lanes(level: SimdLevel) -> usize {
    level.registers().width
}

/// About the cycles that one pair spends on a cell.
pub(crate) fn cell_cycles(level: SimdLevel, series: Series, channels: usize) -> f64 {
    series.operations(channels) / (2 * lanes(level)) as f64
}

pub(crate) fn solver(equation: &Equation) -> Box<dyn Solver> {
    let (series, channels, lifted) = (equation.series, equation.nodes.channels, equation.lifted);
    with_simd!(equation.level, simd => {
        Box::new(Grid::new(simd, series, channels, lifted)) as Box<dyn Solver>
    })
}

impl<S: Simd> Solver for Grid<S> {
    fn solve(
        &mut self,
        control: Control,
        of: &Equation,
        pairs: &[Pair],
        want: Want,
    ) -> Result<Solved> {
        let (lanes, mut solved) = (Vector::<S>::LEN, Solved::default());
        let mut paths = vec![0; lanes];
        for group in pairs.chunks(lanes) {
            for (side, tile) in self.tiles.iter_mut().enumerate() {
                for (lane, path) in paths.iter_mut().enumerate() {
                    *path = group[lane.min(group.len() - 1)][side];
                }
                if !tile.holds(&paths) {
                    tile.unload(&of.nodes, &mut solved.patches);
                    tile.load(&of.nodes, &paths, matches!(want, Want::Gradient(_)))?;
                }
            }
            self.rescales = group.iter().any(|&pair| of.may_overflow(pair));
            let mut diagonal = Vec::new();
            let values = match want {
                Want::Value => Grid::solve(self, control, Keep::Nothing),
                Want::Prefixes => Grid::solve(self, control, Keep::Diagonal(&mut diagonal)),
                Want::Gradient(seed) => self.solve_and_reverse(control, &|lane, exponent| {
                    group.get(lane).map_or(0.0, |&pair| seed(pair, exponent))
                }),
            }?;
            solved.values.extend(&values[..group.len()]);
            if let Want::Prefixes = want {
                solved.prefixes.extend(group.iter().enumerate().map(|(lane, &[path, _])| {
                    diagonal[lane..].iter().step_by(lanes).take(of.steps(path)).copied().collect()
                }));
            }
        }
        self.tiles.iter_mut().for_each(|tile| tile.unload(&of.nodes, &mut solved.patches));
        Ok(solved)
    }
}

/// Makes `values` so long. What it gains is zero.
fn resize<S: Simd>(simd: S, values: &mut Vec<Vector<S>>, length: usize) {
    vectorized!(simd, values.resize(length, Vector::<S>::splat(simd, 0.0)));
}
