//! What is computed from the kernels of pairs, as weighted sums over sets of pairs.

use std::ops::Range;

use super::equation::Pairs;
use super::solver::Pair;
use crate::error::{Error, Result};

/// What [`Kernel::vjp`](super::Kernel::vjp) takes the gradient of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Statistic {
    /// [`Kernel::gram`](super::Kernel::gram).
    Gram,
    /// [`Kernel::paired`](super::Kernel::paired).
    Paired,
    /// [`Kernel::mmd`](super::Kernel::mmd).
    Mmd,
    /// [`Kernel::score`](super::Kernel::score).
    Score,
}

/// The results that a pair's kernel is a part of.
pub(crate) enum Place {
    One(usize),
    Two(usize, usize),
    All,
}

/// A statistic of two sets of paths. In a symmetric Gram matrix, they are the same.
#[derive(Clone)]
pub(crate) struct Layout {
    pub statistic: Statistic,
    pub x: Range<usize>,
    pub y: Range<usize>,
}

impl Layout {
    /// For so many streams in `x` and in `y`.
    pub fn new(statistic: Statistic, n: usize, m: Option<usize>) -> Result<Self> {
        let too_few = |name, count: usize| {
            let problem = format!("needs at least 2 streams for an unbiased estimate, not {count}");
            Err(Error::argument(name, problem))
        };
        match (statistic, m) {
            (Statistic::Gram, None) => Ok(Self { statistic, x: 0..n, y: 0..n }),
            (_, None) => Err(Error::argument("y", "is needed for all but a Gram matrix")),
            (Statistic::Paired, Some(m)) if m != n => {
                Err(Error::argument("y", format!("has {m} streams to pair with the {n} of x")))
            }
            (Statistic::Mmd | Statistic::Score, _) if n < 2 => too_few("x", n),
            (Statistic::Mmd, Some(m @ ..2)) => too_few("y", m),
            (_, Some(m)) => Ok(Self { statistic, x: 0..n, y: n..n + m }),
        }
    }

    pub fn is_symmetric(&self) -> bool {
        self.x == self.y
    }

    pub fn results(&self) -> usize {
        match self.statistic {
            Statistic::Gram => self.x.len().saturating_mul(self.y.len()),
            Statistic::Paired | Statistic::Score => self.y.len(),
            Statistic::Mmd => 1,
        }
    }

    /// Whether a result is a sum over many pairs.
    pub fn is_summed(&self) -> bool {
        matches!(self.statistic, Statistic::Mmd | Statistic::Score)
    }

    /// Sets of pairs, each with the factor of their kernels.
    pub fn terms(&self) -> Vec<(Pairs, f64)> {
        let (sides, n, m) =
            ([self.x.clone(), self.y.clone()], self.x.len() as f64, self.y.len() as f64);
        let mean_within = |paths: &Range<usize>, count: f64| {
            (Pairs::Within { paths: paths.clone(), diagonal: false }, 2.0 / (count * (count - 1.0)))
        };
        match self.statistic {
            Statistic::Gram if self.is_symmetric() => {
                vec![(Pairs::Within { paths: self.x.clone(), diagonal: true }, 1.0)]
            }
            Statistic::Gram => vec![(Pairs::Across(sides), 1.0)],
            Statistic::Paired => vec![(Pairs::Matched(sides), 1.0)],
            Statistic::Score => vec![mean_within(&self.x, n), (Pairs::Across(sides), -2.0 / n)],
            Statistic::Mmd => vec![
                mean_within(&self.x, n),
                mean_within(&self.y, m),
                (Pairs::Across(sides), -2.0 / (n * m)),
            ],
        }
    }

    /// The sum over all pairs of the product of their paths' sizes.
    pub fn total(&self, size: impl Fn(usize) -> f64) -> f64 {
        self.terms().iter().map(|(pairs, _)| pairs.total(&size)).sum()
    }

    /// The sum of the entries of `cotangent` for a pair's results. All of them add up to `total`.
    #[inline]
    pub fn weight(&self, pair: Pair, cotangent: &[f64], total: f64) -> f64 {
        match self.place(pair) {
            Place::One(at) => cotangent[at],
            Place::Two(at, mirrored) => cotangent[at] + cotangent[mirrored],
            Place::All => total,
        }
    }

    #[inline]
    pub fn place(&self, [first, second]: Pair) -> Place {
        let (i, j, columns) = (first.min(second), first.max(second), self.y.len());
        match self.statistic {
            Statistic::Gram if self.is_symmetric() && i != j => {
                Place::Two(i * columns + j, j * columns + i)
            }
            Statistic::Gram => Place::One(i * columns + j - self.y.start),
            Statistic::Paired | Statistic::Score if j >= self.y.start => {
                Place::One(j - self.y.start)
            }
            _ => Place::All,
        }
    }
}
