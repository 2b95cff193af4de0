//! The inner products of the steps in a block of cells, and their adjoint.
//!
//! The nodes of a linear path are its steps. Those of a lifted path are its points, scaled so that
//! their kernel is `2^-|a - b|^2`, and its `rho` is the double difference of that kernel.

use std::f64::consts::LN_2;

use fearless_simd::prelude::*;

use super::{Vector, resize};
use crate::algebra::exponential::exp2;

/// Sums of products are made so many by so many at a time, which fits in sixteen registers.
const TILE: usize = 3;

/// The kernel of two points is held above this power of two, so that no `rho` turns subnormal.
const LEAST_EXPONENT: f64 = -64.0;

/// What points are multiplied by for this bandwidth.
pub(crate) fn point_scale(bandwidth: f64) -> f64 {
    (0.5 / LN_2).sqrt() / bandwidth
}

/// The length of a lifted step, from the squared distance of its scaled points.
pub(crate) fn lifted_length(squared: f64) -> f64 {
    (-2.0 * (-LN_2 * squared).exp_m1()).sqrt()
}

pub(super) struct Lift<S: Simd> {
    simd: S,
    channels: usize,
    lifted: bool,
    /// The distance between rows of `rhos` and `points`.
    pub stride: usize,
    pub rhos: Vec<Vector<S>>,
    /// The kernel of each two points.
    points: Vec<Vector<S>>,
    scratch: [Vec<Vector<S>>; 3],
}

impl<S: Simd> Lift<S> {
    pub fn new(simd: S, channels: usize, lifted: bool) -> Self {
        let (rhos, points, scratch) = Default::default();
        Self { simd, channels, lifted, stride: 0, rhos, points, scratch }
    }

    /// Makes room for blocks of so many steps each way.
    pub fn prepare(&mut self, steps: usize) {
        self.stride = (steps + usize::from(self.lifted)).next_multiple_of(TILE);
        resize(self.simd, &mut self.rhos, self.stride * self.stride);
        resize(self.simd, &mut self.points, usize::from(self.lifted) * self.stride * self.stride);
    }

    /// Fills `rhos` for these nodes.
    pub fn forward(&mut self, x: &[Vector<S>], y: &[Vector<S>]) {
        let (simd, channels, stride) = (self.simd, self.channels, self.stride);
        if !self.lifted {
            return products::<S, false>(simd, [x, y], channels, &mut self.rhos, stride);
        }
        products::<S, true>(simd, [x, y], channels, &mut self.points, stride);
        let (height, width) = (x.len() / channels, y.len() / channels);
        vectorized!(simd, {
            for row in self.points.chunks_exact_mut(stride).take(height) {
                for value in &mut row[..width] {
                    *value = exp2((-*value).max(LEAST_EXPONENT));
                }
            }
            for (i, rhos) in self.rhos.chunks_exact_mut(stride).take(height - 1).enumerate() {
                let [low, high] = [i, i + 1].map(|row| &self.points[row * stride..][..width]);
                let mut before = high[0] - low[0];
                for ((rho, &low), &high) in rhos.iter_mut().zip(&low[1..]).zip(&high[1..]) {
                    *rho = (high - low) - std::mem::replace(&mut before, high - low);
                }
            }
        });
    }

    /// Adds to the gradients of these nodes. `rhos` holds adjoints.
    pub fn backward(&mut self, nodes: [&[Vector<S>]; 2], gradients: [&mut [Vector<S>]; 2]) {
        let (simd, channels, stride) = (self.simd, self.channels, self.stride);
        let counts = nodes.map(|nodes| nodes.len() / channels);
        if self.lifted {
            self.weigh_points(counts);
        }
        let (lifted, weights) = (self.lifted, if self.lifted { &self.points } else { &self.rhos });
        let [own_weights, others, sums] = &mut self.scratch;
        for (side, gradient) in gradients.into_iter().enumerate() {
            let (own, other) = (counts[side], counts[1 - side]);
            let steps = if side == 0 { [stride, 1] } else { [1, stride] };
            gather(simd, weights, [own, other], steps, own_weights);
            gather(simd, nodes[1 - side], [channels, other], [1, channels], others);
            let padded = channels.next_multiple_of(TILE);
            resize(simd, sums, stride * padded);
            products::<S, false>(simd, [own_weights, others], other, sums, padded);
            let rows = gradient.chunks_exact_mut(channels).zip(nodes[side].chunks_exact(channels));
            let parts = sums.chunks_exact(padded).zip(own_weights.chunks_exact(other));
            vectorized!(simd, {
                for ((gradient, node), (sums, weights)) in rows.zip(parts) {
                    let mut total = Vector::<S>::splat(simd, 0.0);
                    for &weight in if lifted { weights } else { &[] } {
                        total -= weight;
                    }
                    for ((gradient, &node), &sum) in gradient.iter_mut().zip(node).zip(sums) {
                        *gradient += node.mul_add(total, sum);
                    }
                }
            });
        }
    }

    /// Turns the kernel of each two points into the factor of `b - a` in the gradient of `a`.
    fn weigh_points(&mut self, [height, width]: [usize; 2]) {
        let (simd, stride) = (self.simd, self.stride);
        let none = &mut self.scratch[0];
        none.clear();
        resize(simd, none, width);
        vectorized!(simd, {
            for (i, points) in self.points.chunks_exact_mut(stride).take(height).enumerate() {
                let [low, high] = [i.wrapping_sub(1), i].map(|row| {
                    let line =
                        if row < height - 1 { &self.rhos[row * stride..] } else { &none[..] };
                    &line[..width - 1]
                });
                let mut before = none[0];
                for ((point, &low), &high) in points.iter_mut().zip(low).zip(high) {
                    let change = (high - low) - std::mem::replace(&mut before, high - low);
                    *point *= change * (2.0 * LN_2);
                }
                points[width - 1] *= before * (-2.0 * LN_2);
            }
        });
    }
}

/// Copies a matrix with these steps between its rows and its columns into plain rows.
fn gather<S: Simd>(
    simd: S,
    matrix: &[Vector<S>],
    [rows, columns]: [usize; 2],
    [down, along]: [usize; 2],
    out: &mut Vec<Vector<S>>,
) {
    resize(simd, out, rows * columns);
    vectorized!(simd, {
        for (i, row) in out.chunks_exact_mut(columns).enumerate() {
            for (j, value) in row.iter_mut().enumerate() {
                *value = matrix[i * down + j * along];
            }
        }
    });
}

/// The inner product, or the squared distance, of each row of `a` and each of `b`. `out` must have
/// room for whole tiles.
fn products<S: Simd, const DISTANCE: bool>(
    simd: S,
    [a, b]: [&[Vector<S>]; 2],
    length: usize,
    out: &mut [Vector<S>],
    stride: usize,
) {
    /// The last row stands in for those that a tile lacks.
    #[inline(always)]
    fn rows<V>(tile: &[V], length: usize) -> [&[V]; TILE] {
        let last = tile.len() - length;
        [&tile[..length], &tile[length.min(last)..][..length], &tile[last..][..length]]
    }
    vectorized!(simd, {
        for (a, out) in a.chunks(TILE * length).zip(out.chunks_exact_mut(TILE * stride)) {
            let a = rows(a, length);
            for (tile, b) in b.chunks(TILE * length).enumerate() {
                let (b, mut sums) =
                    (rows(b, length), [[Vector::<S>::splat(simd, 0.0); TILE]; TILE]);
                for k in 0..length {
                    for (sums, a) in sums.iter_mut().zip(a) {
                        for (sum, b) in sums.iter_mut().zip(b) {
                            let gap = a[k] - b[k];
                            *sum = if DISTANCE {
                                gap.mul_add(gap, *sum)
                            } else {
                                a[k].mul_add(b[k], *sum)
                            };
                        }
                    }
                }
                for (i, sums) in sums.iter().enumerate() {
                    out[i * stride + tile * TILE..][..TILE].copy_from_slice(sums);
                }
            }
        }
    });
}
