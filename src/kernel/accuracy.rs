//! The order, and the cutting of steps, that keep the error within a tolerance.
//!
//! The solver cuts each `exp(step)` off at the order `N`. For a step of length `a`, that moves the
//! signature `S` by about `|P| |R| a^(N+1) / (N+1)!`, where `P` and `R` are the signatures before
//! and after it. If these add up to at most `tolerance |S| / 2` in every path, the Cauchy-Schwarz
//! inequality holds each pair within `tolerance |S(x)| |S(y)|`.
//!
//! The *gain* `|P| |R| / |S|` is near 1 unless a path goes far and comes back. A coarse solution for
//! each path with itself, and one for the path reversed, measure it.

use std::collections::BinaryHeap;

use super::equation::{Equation, Pairs};
use super::paths::{Paths, add_scaled, squared_distance};
use super::sample::Sample;
use super::scaled::Scaled;
use super::solver::Want;
use super::solver::cell::{ORDERS, Series};
use super::solver::lift::lifted_length;
use crate::algebra::exponential::INVERSE_FACTORIALS;
use crate::control::Control;
use crate::error::{Error, MAX_DEPTH, Result};
use crate::simd::SimdLevel;

/// Longer steps are always cut, which bounds the growth within a block and the rounding in a cell.
const LONGEST_STEP: f64 = 4.0;

/// A path may be so much longer than its steps could be uncut. The work grows as the square.
const MOST_EXCESS: f64 = 20_000.0;

/// A path that gets so far from its start overflows, or else is lost to rounding on its way back.
const FARTHEST: f64 = 400.0;

/// Twice the most rounding that was seen on paths that retrace large steps, over their squared gain.
const ROUNDING: f64 = 10.0 * f64::EPSILON;

/// The relative errors at which gains are sought, in turn, until they can be trusted.
const PROBES: [f64; 4] = [0.03, 1e-3, 1e-6, 1e-9];
const TRUSTED: f64 = 0.25;

/// Paths are probed so many at a time, and the order is chosen on so many of them.
const PROBED_AT_ONCE: usize = 512;
const SAMPLED: usize = 24;

#[derive(Clone, Copy)]
struct Step {
    length: f64,
    gain: f64,
    pieces: usize,
}

impl Step {
    fn error(self, order: usize) -> f64 {
        let pieces = self.pieces as f64;
        let each = (self.length / pieces).powi(order as i32 + 1) * INVERSE_FACTORIALS[order + 1];
        self.gain * pieces * each
    }

    /// What one more piece would take off the error, as a key. Positive floats sort as their bits.
    fn saving(self, order: usize) -> u64 {
        (self.error(order) - Self { pieces: self.pieces + 1, ..self }.error(order)).to_bits()
    }
}

fn error(steps: &[Step], order: usize) -> f64 {
    steps.iter().map(|step| step.error(order)).sum()
}

/// Cuts the steps into few pieces whose error is within `budget`. Returns how many.
fn cut(steps: &mut [Step], order: usize, budget: f64) -> usize {
    let mut total = 0.0;
    for step in steps.iter_mut() {
        step.pieces = if step.length > LONGEST_STEP {
            (step.length / LONGEST_STEP).ceil() as usize
        } else {
            1
        };
        let mut own = step.error(order);
        if own > budget {
            let finer = (own / budget).powf(1.0 / order as f64);
            step.pieces = (step.pieces as f64 * finer).ceil() as usize;
            own = step.error(order);
        }
        total += own;
    }
    if total > budget {
        let mut savings: BinaryHeap<_> =
            steps.iter().map(|step| step.saving(order)).zip(0..).collect();
        while let (true, Some((saving, at))) = (total > budget, savings.pop()) {
            steps[at].pieces += 1;
            total -= f64::from_bits(saving);
            savings.push((steps[at].saving(order), at));
        }
    }
    steps.iter().map(|step| step.pieces).sum()
}

/// The steps of a sample's paths, and how finely each is cut.
pub(crate) struct Cutting<'a> {
    sample: &'a Sample,
    level: SimdLevel,
    steps: Vec<Vec<Step>>,
    /// About the largest kernel of a path with itself, once they are probed.
    largest: f64,
}

impl<'a> Cutting<'a> {
    /// With every step whole.
    pub fn new(sample: &'a Sample, level: SimdLevel) -> Self {
        let step = |(from, to)| {
            let squared = squared_distance(from, to);
            let length = if sample.is_lifted() { lifted_length(squared) } else { squared.sqrt() };
            Step { length, gain: 1.0, pieces: 1 }
        };
        let points = &sample.points;
        let steps = (0..points.len()).map(|path| points.steps(path).map(step).collect()).collect();
        Self { sample, level, steps, largest: 1.0 }
    }

    /// Finds the gains, and refuses a path that `tolerance` is out of reach for.
    pub fn probe(&mut self, control: Control, tolerance: f64, normalize: bool) -> Result<()> {
        let count = self.steps.len();
        (0..count).try_for_each(|path| self.check_size(path, normalize))?;
        for first in (0..count).step_by(PROBED_AT_ONCE) {
            let mut pending: Vec<_> = (first..count.min(first + PROBED_AT_ONCE)).collect();
            for budget in PROBES {
                let order = self.fit(&pending, budget);
                let norms = self.find_gains(control, &pending, order)?;
                for (&path, norm) in pending.iter().zip(norms) {
                    let gain = self.steps[path].iter().map(|step| step.gain).fold(1.0, f64::max);
                    // Each cell's rounding is amplified by the gains of both its steps.
                    if gain * gain * ROUNDING > tolerance {
                        return Err(self.lost_to_rounding(path));
                    }
                    self.largest = self.largest.max((norm * norm).value());
                    if !normalize && !self.largest.is_finite() {
                        return Err(self.sample.overflow(path));
                    }
                }
                pending.retain(|&path| error(&self.steps[path], order) > TRUSTED);
                if pending.is_empty() {
                    break;
                }
            }
            if let Some(&path) = pending.first() {
                return Err(self.lost_to_rounding(path));
            }
        }
        Ok(())
    }

    fn lost_to_rounding(&self, path: usize) -> Error {
        self.sample.refuse(
            path,
            "goes so far out and back that rounding errors would pass the tolerance; \
             scale the values down, or pass a bandwidth on their scale",
        )
    }

    /// Refuses at once what would take long to fail.
    fn check_size(&self, path: usize, normalize: bool) -> Result<()> {
        if self.sample.is_lifted() {
            return Ok(());
        }
        let (points, start) = (&self.sample.points, self.sample.points.get(path));
        let is_far = |(_, to)| squared_distance(start, to) > FARTHEST * FARTHEST;
        if !normalize && points.steps(path).any(is_far) {
            return Err(self.sample.overflow(path));
        }
        let excess = self.steps[path].iter().map(|step| (step.length - LONGEST_STEP).max(0.0));
        if excess.sum::<f64>() > MOST_EXCESS {
            let problem = format!(
                "has large steps whose lengths add up to more than the limit of {MOST_EXCESS}; \
                 scale the values down, or pass a bandwidth on their scale"
            );
            return Err(self.sample.refuse(path, &problem));
        }
        Ok(())
    }

    /// Measures the gains of these paths, and returns the norms of their signatures.
    fn find_gains(
        &mut self,
        control: Control,
        paths: &[usize],
        order: usize,
    ) -> Result<Vec<Scaled>> {
        let mut equation = self.equation(paths, Series { order, graded: false })?;
        let channels = equation.nodes.channels;
        for path in 0..paths.len() {
            let nodes = equation.nodes.get(path).to_vec();
            let reversed = equation.nodes.push(nodes.len() / channels)?.rchunks_exact_mut(channels);
            reversed
                .zip(nodes.chunks_exact(channels))
                .for_each(|(to, from)| to.copy_from_slice(from));
            equation.lengths.push(equation.lengths[path]);
        }
        let mut norms = vec![Vec::new(); 2 * paths.len()];
        equation.run(
            control,
            &Pairs::diagonal(0..norms.len()),
            Want::Prefixes,
            &mut |pairs, solved| {
                for ((pair, prefixes), whole) in
                    pairs.iter().zip(solved.prefixes).zip(solved.values)
                {
                    norms[pair[0]] =
                        prefixes.into_iter().chain([whole]).map(Scaled::norm).collect();
                }
                Ok(())
            },
        )?;
        let (before, after) = norms.split_at(paths.len());
        for ((&path, before), after) in paths.iter().zip(before).zip(after) {
            let (last, mut at) = (before.len() - 1, 0);
            let inverse = before[last].inverse();
            let gain = |at: usize| (before[at] * inverse * after[last - at]).value();
            for step in &mut self.steps[path] {
                step.gain = (at..=at + step.pieces).map(gain).fold(1.0, f64::max);
                at += step.pieces;
            }
        }
        Ok(before.iter().map(|norms| norms[norms.len() - 1]).collect())
    }

    /// A guess at the least depth that leaves out a share of `tolerance` of every squared norm. It
    /// is that for a straight line with the largest norm, whose levels fall off fastest.
    pub fn least_depth(&self, tolerance: f64) -> usize {
        let length = self.largest.ln() / 2.0;
        let share = |depth: usize| {
            (length.powi(depth as i32) * INVERSE_FACTORIALS[depth]).powi(2) / self.largest
        };
        let is_enough = |&depth: &usize| depth as f64 > length && share(depth + 1) < tolerance;
        (2..MAX_DEPTH).find(is_enough).unwrap_or(MAX_DEPTH + 1)
    }

    /// The cheapest equation whose error is within `tolerance`.
    pub fn within(&mut self, tolerance: f64) -> Result<Equation> {
        let paths: Vec<_> = (0..self.steps.len()).collect();
        let order = self.fit(&paths, tolerance / 2.0);
        self.equation(&paths, Series { order, graded: false })
    }

    /// The equation of the kernel to `depth`, which has no error to control.
    pub fn truncated(&self, depth: usize) -> Result<Equation> {
        let paths: Vec<_> = (0..self.steps.len()).collect();
        self.equation(&paths, Series { order: depth, graded: true })
    }

    /// Chooses an order for these paths, and cuts each to be within `budget` at it.
    fn fit(&mut self, paths: &[usize], budget: f64) -> usize {
        paths.iter().for_each(|&path| self.steps[path].iter_mut().for_each(|step| step.pieces = 1));
        // A lifted step is never longer than the root of 2, so it needs no cutting.
        if self.sample.is_lifted() {
            return ORDERS[self.enough_uncut(paths, budget)];
        }
        let sampled: Vec<_> = paths.iter().step_by(paths.len() / SAMPLED + 1).copied().collect();
        let (channels, mut best) = (self.sample.points.channels, (f64::INFINITY, ORDERS[0]));
        for &order in ORDERS[..=self.enough_uncut(&sampled, budget)].iter().rev() {
            let pieces: usize =
                sampled.iter().map(|&path| cut(&mut self.steps[path], order, budget)).sum();
            let cost =
                (pieces as f64).powi(2) * Series { order, graded: false }.operations(channels);
            if cost >= 1.3 * best.0 {
                break;
            }
            if cost < best.0 {
                best = (cost, order);
            }
        }
        paths.iter().for_each(|&path| _ = cut(&mut self.steps[path], best.1, budget));
        best.1
    }

    /// The place of the lowest order that needs no cuts, or else of the highest.
    fn enough_uncut(&self, paths: &[usize], budget: f64) -> usize {
        paths.iter().fold(0, |least, &path| {
            let is_enough = |&at: &usize| error(&self.steps[path], ORDERS[at]) <= budget;
            (least..ORDERS.len()).find(is_enough).unwrap_or(ORDERS.len() - 1)
        })
    }

    fn equation(&self, paths: &[usize], series: Series) -> Result<Equation> {
        let (points, lifted) = (&self.sample.points, self.sample.is_lifted());
        let pieces = |path: usize| self.steps[path].iter().map(|step| step.pieces).sum::<usize>();
        let counts = paths.iter().map(|&path| pieces(path) + usize::from(lifted));
        let mut nodes = Paths::zeros(points.channels, counts)?;
        for (own, &path) in paths.iter().enumerate() {
            if lifted {
                nodes.get_mut(own).copy_from_slice(points.get(path));
                continue;
            }
            let mut pieces = nodes.get_mut(own).chunks_exact_mut(points.channels);
            for ((from, to), step) in points.steps(path).zip(&self.steps[path]) {
                let share = 1.0 / step.pieces as f64;
                for piece in (&mut pieces).take(step.pieces) {
                    piece
                        .iter_mut()
                        .zip(from)
                        .zip(to)
                        .for_each(|((piece, from), to)| *piece = (to - from) * share);
                }
            }
        }
        let length = |&path: &usize| self.steps[path].iter().map(|step| step.length).sum();
        Ok(Equation {
            level: self.level,
            series,
            lifted,
            nodes,
            lengths: paths.iter().map(length).collect(),
        })
    }

    /// The gradient of the points, from that of the latest equation's nodes.
    pub fn back(&self, of_nodes: Paths) -> Result<Paths> {
        if self.sample.is_lifted() {
            return Ok(of_nodes);
        }
        let (channels, mut gradient) = (of_nodes.channels, self.sample.points.zeros_like()?);
        for path in 0..self.steps.len() {
            let (mut pieces, own) =
                (of_nodes.get(path).chunks_exact(channels), gradient.get_mut(path));
            for (at, step) in self.steps[path].iter().enumerate() {
                let (from, to) = own[at * channels..].split_at_mut(channels);
                for piece in (&mut pieces).take(step.pieces) {
                    add_scaled(from, -1.0 / step.pieces as f64, piece);
                    add_scaled(to, 1.0 / step.pieces as f64, piece);
                }
            }
        }
        Ok(gradient)
    }
}
