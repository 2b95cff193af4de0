//! Paths that a call owns: embedded points, the solver's nodes, or gradients of either.

use std::ops::Range;

use crate::error::{Result, reserve, zeros};
use crate::streams::Streams;

/// Runs of *nodes*, each with a value for every channel.
#[derive(Debug)]
pub(crate) struct Paths {
    pub values: Vec<f64>,
    offsets: Vec<usize>,
    pub channels: usize,
}

impl Paths {
    pub fn new(channels: usize) -> Self {
        Self { values: Vec::new(), offsets: vec![0], channels }
    }

    /// Paths of zeros with so many nodes each.
    pub fn zeros(channels: usize, nodes: impl Iterator<Item = usize>) -> Result<Self> {
        let mut offsets = vec![0usize];
        nodes.for_each(|nodes| offsets.push(offsets[offsets.len() - 1].saturating_add(nodes)));
        let values = zeros(offsets[offsets.len() - 1].saturating_mul(channels))?;
        Ok(Self { values, offsets, channels })
    }

    pub fn zeros_like(&self) -> Result<Self> {
        Self::zeros(self.channels, (0..self.len()).map(|path| self.nodes(path)))
    }

    /// Adds a path of so many nodes, all zero.
    pub fn push(&mut self, nodes: usize) -> Result<&mut [f64]> {
        let start = self.values.len();
        reserve(&mut self.values, nodes * self.channels)?;
        self.values.resize(start + nodes * self.channels, 0.0);
        self.offsets.push(self.offsets[self.len()] + nodes);
        Ok(&mut self.values[start..])
    }

    pub fn truncate(&mut self, paths: usize) {
        self.values.truncate(self.span(0..paths).end);
        self.offsets.truncate(paths + 1);
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn nodes(&self, path: usize) -> usize {
        self.offsets[path + 1] - self.offsets[path]
    }

    /// Where some paths are in `values`.
    pub fn span(&self, paths: Range<usize>) -> Range<usize> {
        self.offsets[paths.start] * self.channels..self.offsets[paths.end] * self.channels
    }

    pub fn get(&self, path: usize) -> &[f64] {
        &self.values[self.span(path..path + 1)]
    }

    pub fn get_mut(&mut self, path: usize) -> &mut [f64] {
        let span = self.span(path..path + 1);
        &mut self.values[span]
    }

    /// The two ends of each step of a path of points.
    pub fn steps(&self, path: usize) -> impl Iterator<Item = (&[f64], &[f64])> {
        let points = self.get(path).chunks_exact(self.channels);
        points.clone().zip(points.skip(1))
    }

    pub fn streams(&self, paths: Range<usize>) -> Result<Streams<'_, f64>> {
        Streams::ragged(&self.values, &self.offsets[paths.start..=paths.end], self.channels)
    }
}

pub(crate) fn squared_distance(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).map(|(from, to)| (to - from) * (to - from)).sum()
}

pub(crate) fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
