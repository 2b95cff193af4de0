//! Signature kernels.
//!
//! A [`request`] embeds its streams into a [`sample`], and takes one of two routes. [`pairwise`]
//! has the [`solver`] solve the [`equation`] for each pair, as finely as [`accuracy`] says.
//! [`features`] multiplies signatures, where that is cheaper.

mod accuracy;
mod equation;
mod features;
mod pairwise;
mod paths;
pub(crate) mod request;
mod sample;
mod scaled;
mod solver;
mod statistic;

use std::sync::{Arc, OnceLock};

use request::Request;
pub use statistic::Statistic;

use crate::control::Control;
use crate::embedder::Embedder;
use crate::engine::gradient;
use crate::error::{Error, MAX_DEPTH, Result, zeros};
use crate::simd::{Real, SimdLevel};
use crate::streams::{Embedding, Streams};
use crate::transform::Transform;
use crate::words::Shape;

/// The tolerances that may be asked for. Rounding alone would pass a lower one.
const TOLERANCES: std::ops::RangeInclusive<f64> = 1e-13..=0.1;

/// The settings of a [`Kernel`].
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelBuilder {
    channels: usize,
    embeddings: Vec<Embedding>,
    bandwidth: Option<f64>,
    depth: Option<usize>,
    normalize: bool,
    tolerance: f64,
    level: Option<SimdLevel>,
}

impl KernelBuilder {
    /// Applies these embeddings first, from left to right.
    pub fn embed(mut self, embeddings: impl IntoIterator<Item = Embedding>) -> Self {
        self.embeddings.extend(embeddings);
        self
    }

    /// Lifts the embedded points by the Gaussian kernel `exp(-|a - b|² / (2 bandwidth²))`.
    pub fn bandwidth(self, bandwidth: f64) -> Self {
        Self { bandwidth: Some(bandwidth), ..self }
    }

    /// Leaves out the levels past `depth`. The kernel is then exact but for rounding.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth: Some(depth), ..self }
    }

    /// Whether to divide by `sqrt(k(x, x) k(y, y))`.
    pub fn normalize(self, normalize: bool) -> Self {
        Self { normalize, ..self }
    }

    /// The error allowed in `k(x, y)`, as a share of `sqrt(k(x, x) k(y, y))`. By default, `1e-6`.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Uses these instructions in place of [`SimdLevel::chosen`].
    pub fn simd(self, level: SimdLevel) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn build(self) -> Result<Kernel> {
        self.depth.map_or(Ok(()), Shape::check_depth)?;
        if let Some(bandwidth) = self.bandwidth.filter(|width| !(width.is_finite() && *width > 0.0))
        {
            return Err(Error::argument(
                "bandwidth",
                format!("must be positive and finite, not {bandwidth}"),
            ));
        }
        if !TOLERANCES.contains(&self.tolerance) {
            let (least, most) = TOLERANCES.into_inner();
            let problem = format!("must be from {least:e} to {most}, not {:e}", self.tolerance);
            return Err(Error::argument("tolerance", problem));
        }
        Ok(Kernel {
            embedder: Embedder::new(self.channels, &self.embeddings)?,
            level: self.level.map_or_else(SimdLevel::chosen, Ok)?,
            transforms: (0..=MAX_DEPTH).map(|_| OnceLock::new()).collect(),
            settings: self,
        })
    }
}

/// The signature kernel: 1 plus the inner product of two streams' whole signatures.
///
/// Streams may have any lengths. Large calls run in the current Rayon pool, and give the same bits
/// on any number of threads. Memory beyond the result does not grow with the number of pairs.
///
/// ```
/// use streamsig::{Kernel, Streams};
///
/// // For two straight lines it is a Bessel function of their inner product: here I0(2).
/// let lines = Streams::equal(&[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0], 2, 2)?;
/// let gram = Kernel::builder(2).build()?.gram(&lines, None)?;
/// assert!((gram[1] - 2.279585).abs() < 1e-5);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Kernel {
    settings: KernelBuilder,
    embedder: Embedder,
    level: SimdLevel,
    /// The signatures of the embedded points, by depth. They keep their plans between calls.
    transforms: Arc<[OnceLock<Option<Transform>>]>,
}

impl Kernel {
    /// Starts the settings for streams of `channels` channels.
    pub fn builder(channels: usize) -> KernelBuilder {
        KernelBuilder {
            channels,
            embeddings: Vec::new(),
            bandwidth: None,
            depth: None,
            normalize: false,
            tolerance: 1e-6,
            level: None,
        }
    }

    /// The kernel of each stream of `x` with each of `y`, row by row. With no `y`, it is `x`.
    ///
    /// # Errors
    /// If the streams have other channels or a value that is not finite, or one is so large that its
    /// kernel overflows or is lost to rounding, or there is no memory.
    pub fn gram<T: Real>(&self, x: &Streams<T>, y: Option<&Streams<T>>) -> Result<Vec<f64>> {
        self.compute(Statistic::Gram, x, y)
    }

    /// The kernel of each stream of `x` with the one at the same place in `y`.
    ///
    /// # Errors
    /// Those of [`Self::gram`], or if there are not as many of each.
    pub fn paired<T: Real>(&self, x: &Streams<T>, y: &Streams<T>) -> Result<Vec<f64>> {
        self.compute(Statistic::Paired, x, Some(y))
    }

    /// The unbiased estimate of the squared maximum mean discrepancy between two samples.
    ///
    /// # Errors
    /// Those of [`Self::gram`], or if either has under two streams.
    pub fn mmd<T: Real>(&self, x: &Streams<T>, y: &Streams<T>) -> Result<f64> {
        Ok(self.compute(Statistic::Mmd, x, Some(y))?[0])
    }

    /// The score of the sample `x` as a forecast of each stream of `y`: the mean kernel of two
    /// different streams of `x`, less twice the mean kernel of one of them with that of `y`.
    ///
    /// # Errors
    /// Those of [`Self::gram`], or if `x` has under two streams.
    pub fn score<T: Real>(&self, x: &Streams<T>, y: &Streams<T>) -> Result<Vec<f64>> {
        self.compute(Statistic::Score, x, Some(y))
    }

    /// The gradients of `cotangent · statistic` with respect to the points of `x` and of `y`, each
    /// with its streams end to end. With no `y`, the second is empty.
    ///
    /// ```
    /// use streamsig::{Kernel, Statistic, Streams};
    ///
    /// // To depth 1, the kernel is 1 plus the product of the total steps.
    /// let (x, y) = (Streams::single(&[0.0, 2.0], 1)?, Streams::single(&[1.0, 9.0, 4.0], 1)?);
    /// let kernel = Kernel::builder(1).depth(1).build()?;
    /// let [of_x, of_y] = kernel.vjp(Statistic::Paired, &x, Some(&y), &[1.0])?;
    /// assert_eq!((of_x, of_y), (vec![-3.0, 3.0], vec![-2.0, 0.0, 2.0]));
    /// # Ok::<(), streamsig::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of the statistic, or if `cotangent` is not finite or has another length than its result.
    pub fn vjp<T: Real>(
        &self,
        statistic: Statistic,
        x: &Streams<T>,
        y: Option<&Streams<T>>,
        cotangent: &[f64],
    ) -> Result<[Vec<f64>; 2]> {
        let request = Request::new(self, Control::INLINE, statistic, x, y)?;
        let control = Control::for_cycles(gradient::COST * request.cycles());
        request.gradients(control, (x, y), cotangent)
    }

    fn compute<T: Real>(
        &self,
        statistic: Statistic,
        x: &Streams<T>,
        y: Option<&Streams<T>>,
    ) -> Result<Vec<f64>> {
        let mut request = Request::new(self, Control::INLINE, statistic, x, y)?;
        request.use_symmetry();
        let mut out = zeros(request.results())?;
        request.write(Control::for_cycles(request.cycles()), &mut out)?;
        Ok(out)
    }

    /// The signature of the embedded points, unless that is past a limit.
    fn transform(&self, depth: usize) -> Option<&Transform> {
        let build =
            || Transform::builder(self.embedder.channels(), depth).simd(self.level).build().ok();
        self.transforms.get(depth)?.get_or_init(build).as_ref()
    }
}
