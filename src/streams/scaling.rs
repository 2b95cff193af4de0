//! The roots that `Scale` divides by, and the gradient of their squares.

use std::ops::Range;

use super::Stream;
use super::pattern::{Part, Pattern};

/// Which moves `Scale` counts beside the raw steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scaling {
    /// One from zero to the first point.
    pub from_zero: bool,
    /// One from the last point to zero.
    pub to_zero: bool,
}

impl Scaling {
    /// The root of a channel's summed squared moves, from the sum for its raw steps and its ends.
    #[inline]
    pub fn root(self, squares: f64, first: f64, last: f64) -> f64 {
        let square = |counts: bool, value: f64| if counts { value * value } else { 0.0 };
        (squares + square(self.from_zero, first) + square(self.to_zero, last)).sqrt()
    }

    /// What a channel with this root is multiplied by.
    #[inline]
    pub fn factor(root: f64) -> f64 {
        if root == 0.0 { 1.0 } else { root.recip() }
    }

    /// Adds `weights` times the gradient of half of each channel's squared moves from and to zero.
    pub fn add_squared_ends(
        self,
        pattern: &Pattern,
        stream: &Stream<f64>,
        weights: &[f64],
        gradient: &mut [f64],
    ) {
        let last = if pattern.summed { 0 } else { stream.points - 1 }..stream.points;
        let ends = [(self.from_zero, Part::Head, 0..1), (self.to_zero, Part::Tail, last)];
        for (_, part, points) in ends.into_iter().filter(|end| end.0) {
            for (column, weight) in weights.iter().enumerate() {
                let slope = weight * pattern.end_value(stream, part, column);
                points
                    .clone()
                    .for_each(|point| gradient[point * pattern.columns + column] += slope);
            }
        }
    }
}

impl Pattern {
    /// Adds `weights` times the gradient of half of each channel's squares of some raw steps.
    pub fn add_squared_steps(
        &self,
        stream: &Stream<f64>,
        steps: Range<usize>,
        weights: &[f64],
        gradient: &mut [f64],
    ) {
        for at in steps.map(|step| step * self.columns) {
            self.increments(&stream.values[at..], 0.0, |column, moved| {
                if let Some(weight) = weights.get(column) {
                    self.add_step(gradient, at + column, weight * moved);
                }
            });
        }
    }

    /// Adds the gradient of one raw channel's step to those of its points. `at` is the position of
    /// that channel in the point before the step.
    #[inline]
    pub fn add_step(&self, gradient: &mut [f64], at: usize, of_step: f64) {
        gradient[at + self.columns] += of_step;
        if !self.summed {
            gradient[at] -= of_step;
        }
    }
}
