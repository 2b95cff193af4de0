//! The route that solves the equation for every pair. It keeps nothing for a pair.

use super::equation::{Equation, Pairs};
use super::paths::{Paths, add_scaled};
use super::request::{Job, Sink};
use super::scaled::Scaled;
use super::solver::{Pair, Want};
use super::statistic::Place;
use crate::error::{Result, zeros};

pub(crate) struct Pairwise<'a> {
    job: Job<'a>,
    equation: Equation,
    /// What each path's signature is multiplied by, if it is normalized.
    factors: Option<Vec<Scaled>>,
}

impl<'a> Pairwise<'a> {
    pub fn new(job: Job<'a>, equation: Equation) -> Result<Self> {
        let factor = |(path, square): (usize, Scaled)| match square.mantissa.is_finite() {
            true => Ok(square.norm().inverse()),
            false => Err(job.sample.too_deep(path)),
        };
        let factors =
            || equation.squared_norms(job.control)?.into_iter().enumerate().map(factor).collect();
        Ok(Self { job, factors: job.normalize.then(factors).transpose()?, equation })
    }

    #[inline]
    fn finish(&self, [x, y]: Pair, value: Scaled) -> f64 {
        self.factors.as_ref().map_or(value, |factors| value * factors[x] * factors[y]).value()
    }

    pub fn write(&self, sink: Sink) -> Result<()> {
        let (job, layout) = (self.job, self.job.layout);
        // What each result has of its own, if it is a sum, and what they all share.
        let mut sums: Vec<f64> = zeros(if layout.is_summed() { layout.results() } else { 0 })?;
        let mut shared = 0.0;
        for (pairs, share) in layout.terms() {
            self.equation.run(job.control, &pairs, Want::Value, &mut |pairs, solved| {
                for (&pair, value) in pairs.iter().zip(solved.values) {
                    let value = share * self.finish(pair, value);
                    match layout.is_summed().then(|| layout.place(pair)) {
                        None => job.put_pair(sink, pair, value)?,
                        Some(Place::One(at)) => sums[at] += value,
                        Some(_) => shared += value,
                    }
                }
                job.count(pairs.len());
                Ok(())
            })?;
        }
        sums.iter().enumerate().try_for_each(|(at, sum)| job.put(sink, at, sum + shared))
    }

    /// The gradient of the equation's nodes.
    pub fn gradient(&self, cotangent: &[f64]) -> Result<Paths> {
        let (job, total) = (self.job, cotangent.iter().sum());
        let mut gradient = self.equation.nodes.zeros_like()?;
        // Normalizing gives a weight to each path's kernel with itself.
        let mut own_weights: Vec<f64> = zeros(gradient.len())?;
        for (pairs, share) in job.layout.terms() {
            let weight = |pair| share * job.layout.weight(pair, cotangent, total);
            self.add_gradient(&pairs, &weight, &mut gradient, &mut |pairs, values| {
                for (&pair, value) in pairs.iter().zip(values).filter(|_| job.normalize) {
                    let half = 0.5 * weight(pair) * self.finish(pair, value);
                    pair.iter().for_each(|&path| own_weights[path] -= half);
                }
                job.count(pairs.len());
            })?;
        }
        if job.normalize {
            let (pairs, weight) =
                (Pairs::diagonal(0..gradient.len()), |[path, _]: Pair| own_weights[path]);
            self.add_gradient(&pairs, &weight, &mut gradient, &mut |_, _| ())?;
        }
        Ok(gradient)
    }

    /// Adds that of the weighted kernels of `pairs`, with their norms held still.
    fn add_gradient(
        &self,
        pairs: &Pairs,
        weight: &(dyn Fn(Pair) -> f64 + Sync),
        gradient: &mut Paths,
        visit: &mut dyn FnMut(&[Pair], Vec<Scaled>),
    ) -> Result<()> {
        let seed = |pair, exponent| self.finish(pair, Scaled { mantissa: weight(pair), exponent });
        self.equation.run(self.job.control, pairs, Want::Gradient(&seed), &mut |pairs, solved| {
            let mut rest = &solved.patches.values[..];
            for &path in &solved.patches.paths {
                let own = gradient.get_mut(path);
                add_scaled(own, 1.0, rest);
                rest = &rest[own.len()..];
            }
            visit(pairs, solved.values);
            Ok(())
        })
    }
}
