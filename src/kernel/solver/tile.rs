//! The nodes of one path in each lane, and their gradient.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Vector, resize};
use crate::error::{Result, reserve};
use crate::kernel::paths::Paths;

/// Gradients of some paths' nodes, end to end. A path may come more than once.
#[derive(Default)]
pub(crate) struct Patches {
    pub paths: Vec<usize>,
    pub values: Vec<f64>,
}

/// Shorter paths are padded with steps of no length.
pub(super) struct Tile<S: Simd> {
    simd: S,
    channels: usize,
    lifted: bool,
    paths: Vec<usize>,
    pub steps: usize,
    nodes: Vec<Vector<S>>,
    /// Empty unless it is wanted.
    gradient: Vec<Vector<S>>,
}

impl<S: Simd> Tile<S> {
    pub fn new(simd: S, channels: usize, lifted: bool) -> Self {
        Self { simd, channels, lifted, paths: vec![], steps: 0, nodes: vec![], gradient: vec![] }
    }

    pub fn holds(&self, paths: &[usize]) -> bool {
        self.paths == paths
    }

    fn holds_one_path(&self) -> bool {
        self.paths.iter().all(|&path| path == self.paths[0])
    }

    /// Takes a path for each lane.
    pub fn load(&mut self, all: &Paths, paths: &[usize], with_gradient: bool) -> Result<()> {
        let (simd, channels, ends) = (self.simd, self.channels, usize::from(self.lifted));
        self.paths.clear();
        self.paths.extend(paths);
        self.steps = paths.iter().map(|&path| all.nodes(path) - ends).fold(1, usize::max);
        let length = (self.steps + ends) * channels;
        let more = length.saturating_sub(self.nodes.len());
        reserve(&mut self.nodes, more)?;
        resize(simd, &mut self.nodes, length);
        if with_gradient {
            reserve(&mut self.gradient, length)?;
            resize(simd, &mut self.gradient, length);
        }
        let first = all.get(paths[0]);
        if self.holds_one_path() && first.len() == length {
            vectorized!(simd, {
                for (node, &value) in self.nodes.iter_mut().zip(first) {
                    *node = Vector::<S>::splat(simd, value);
                }
            });
            return Ok(());
        }
        for (lane, &path) in paths.iter().enumerate() {
            let values = all.get(path);
            self.nodes.iter_mut().zip(values).for_each(|(node, &value)| node[lane] = value);
            for at in values.len()..length {
                self.nodes[at][lane] =
                    if self.lifted { self.nodes[at - channels][lane] } else { 0.0 };
            }
        }
        Ok(())
    }

    /// The nodes of some steps, and their gradient if it is wanted.
    pub fn nodes(&mut self, steps: Range<usize>) -> (&[Vector<S>], &mut [Vector<S>]) {
        let own =
            steps.start * self.channels..(steps.end + usize::from(self.lifted)) * self.channels;
        (&self.nodes[own.clone()], self.gradient.get_mut(own).unwrap_or_default())
    }

    /// Gives up the paths, and hands over their gradient.
    pub fn unload(&mut self, all: &Paths, out: &mut Patches) {
        if !self.gradient.is_empty() {
            let is_one = self.holds_one_path();
            if is_one {
                vectorized!(self.simd, {
                    for node in &mut self.gradient {
                        node[0] = node.reduce_sum();
                    }
                });
                self.paths.truncate(1);
            }
            for (lane, &path) in self.paths.iter().enumerate() {
                let (own, padding) = self.gradient.split_at(all.get(path).len());
                out.paths.push(path);
                out.values.extend(own.iter().map(|node| node[lane]));
                if self.lifted {
                    // The padding is copies of the last point.
                    let last = out.values.len() - self.channels;
                    for (at, node) in padding.iter().enumerate() {
                        out.values[last + at % self.channels] += node[lane];
                    }
                }
            }
        }
        self.gradient.clear();
        self.paths.clear();
    }
}
