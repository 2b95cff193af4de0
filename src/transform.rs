//! The crate's main value: settings in, rows out.

use std::sync::Arc;

use crate::algebra::Basis;
use crate::builder::TransformBuilder;
use crate::control::Control;
use crate::engine::Engine;
use crate::engine::gradient::{self, Cotangent};
use crate::engine::routes::Call;
use crate::engine::routes::mean::Moments;
use crate::error::{Result, check_length, zeros};
use crate::simd::Real;
use crate::streams::window::Cuts;
use crate::streams::{Streams, Window};
use crate::words::Word;

/// Turns streams into rows of signature or log-signature features.
///
/// Build it once and share it: it holds the plans, which its clones share, and is `Send + Sync`.
/// Large calls run in the current Rayon pool and small ones inline. The same call gives the same
/// bits on any number of threads. After an error, the contents of `out` are unspecified.
///
/// ```
/// use streamsig::{Streams, Transform};
///
/// let transform = Transform::signature(2, 2)?;
/// let path = [1.0, 1.0, 3.0, 4.0, 5.0, 2.0, 8.0, 6.0];
/// let row = transform.compute(&Streams::single(&path, 2)?)?;
/// assert_eq!(row, [7.0, 5.0, 24.5, 19.0, 16.0, 12.5]);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Transform {
    pub(crate) engine: Arc<Engine>,
    pub(crate) settings: Arc<TransformBuilder>,
}

impl Transform {
    /// Starts the settings for streams of `channels` channels, and words up to length `depth`.
    pub fn builder(channels: usize, depth: usize) -> TransformBuilder {
        TransformBuilder::new(channels, depth)
    }

    /// The plain signature.
    ///
    /// # Errors
    /// Those of [`TransformBuilder::build`].
    pub fn signature(channels: usize, depth: usize) -> Result<Self> {
        Self::builder(channels, depth).build()
    }

    /// The plain log-signature.
    ///
    /// # Errors
    /// Those of [`TransformBuilder::build`].
    pub fn logsignature(channels: usize, depth: usize, basis: Basis) -> Result<Self> {
        Self::builder(channels, depth).log(basis).build()
    }

    /// The length of a row.
    pub fn width(&self) -> usize {
        self.engine.width
    }

    /// The number of values in a point of the streams, before any embedding.
    pub fn channels(&self) -> usize {
        self.settings.channels
    }

    /// The number of channels after embedding, which the letters of words count.
    pub fn embedded_channels(&self) -> usize {
        self.engine.chain.last.channels()
    }

    /// The greatest length of a word.
    pub fn depth(&self) -> usize {
        self.settings.depth
    }

    /// The basis, if the rows are log-signatures.
    pub fn basis(&self) -> Option<Basis> {
        self.settings.basis
    }

    /// The word of each column. In [`Basis::Lyndon`], a column belongs to that word's bracketing.
    ///
    /// ```
    /// use streamsig::{Basis, Transform};
    ///
    /// let transform = Transform::logsignature(2, 2, Basis::Lyndon)?;
    /// assert_eq!(transform.column_words(), [&[0][..], &[1], &[0, 1]]);
    /// # Ok::<(), streamsig::Error>(())
    /// ```
    pub fn column_words(&self) -> Vec<Word> {
        self.engine.column_words()
    }

    /// One row for each stream, end to end.
    ///
    /// # Errors
    /// Those of [`Self::write`], or if there is no memory for the rows.
    pub fn compute<T: Real>(&self, streams: &Streams<T>) -> Result<Vec<T>> {
        let mut out = zeros(streams.len().saturating_mul(self.width()))?;
        self.write(streams, &mut out)?;
        Ok(out)
    }

    /// Writes one row for each stream.
    ///
    /// # Errors
    /// If `out` has the wrong length, the streams have other channels or a value that is not
    /// finite, a row overflows, or there is no memory for the work.
    pub fn write<T: Real>(&self, streams: &Streams<T>, out: &mut [T]) -> Result<()> {
        self.write_under(self.control(streams, None), streams, None, out)
    }

    /// One row for each window, end to end.
    ///
    /// # Errors
    /// Those of [`Self::compute`] and [`Window::slices`].
    pub fn compute_windows<T: Real>(
        &self,
        streams: &Streams<T>,
        window: &Window,
    ) -> Result<Vec<T>> {
        let mut out = zeros(window.count(streams)?.saturating_mul(self.width()))?;
        self.write_windows(streams, window, &mut out)?;
        Ok(out)
    }

    /// Writes one row for each window: [`Window::count`] rows, for [`Window::slices`].
    /// Each equals, within rounding, the row of that slice alone.
    ///
    /// ```
    /// use streamsig::{Streams, Transform, Window};
    ///
    /// let streams = Streams::single(&[0.0, 1.0, 3.0, 6.0], 1)?;
    /// let (transform, window) = (Transform::signature(1, 1)?, Window::Sliding { length: 3, step: 1 });
    /// let mut rows = vec![0.0; window.count(&streams)? * transform.width()];
    /// transform.write_windows(&streams, &window, &mut rows)?;
    /// assert_eq!(rows, [3.0, 5.0]);
    /// # Ok::<(), streamsig::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Self::write`] and [`Window::slices`].
    pub fn write_windows<T: Real>(
        &self,
        streams: &Streams<T>,
        window: &Window,
        out: &mut [T],
    ) -> Result<()> {
        self.check_rows("out", out, window.count(streams)?)?;
        let cuts = window.cuts(streams)?;
        self.write_under(self.control(streams, Some(&cuts)), streams, Some(&cuts), out)
    }

    /// The mean and spread of the streams' rows, without holding them all.
    /// For a signature, the mean is the expected signature.
    ///
    /// # Errors
    /// Those of [`Self::write`], or unless `weights` has a finite weight, not negative, for each
    /// stream.
    pub fn moments<T: Real>(
        &self,
        streams: &Streams<T>,
        weights: Option<&[f64]>,
    ) -> Result<Moments> {
        self.moments_under(self.control(streams, None), streams, weights)
    }

    /// The vector-Jacobian product: the gradient of `cotangent · rows` with respect to the points.
    ///
    /// `cotangent` is laid out as the rows are, and `gradient` holds the streams end to end. It
    /// serves signatures, log-signatures and chosen words alike. Times have no gradient.
    ///
    /// ```
    /// use streamsig::{Streams, Transform};
    ///
    /// // The second term of a one-channel signature is (last - first)² / 2.
    /// let (streams, mut gradient) = (Streams::single(&[1.0, 9.0, 4.0], 1)?, [0.0; 3]);
    /// Transform::signature(1, 2)?.vjp(&streams, &[0.0, 1.0], &mut gradient)?;
    /// assert_eq!(gradient, [-3.0, 0.0, 3.0]);
    /// # Ok::<(), streamsig::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Self::write`], or if `cotangent` is not finite, or it or `gradient` has the wrong
    /// length.
    #[doc(alias = "signature_vjp", alias = "logsignature_vjp")]
    pub fn vjp<T: Real>(
        &self,
        streams: &Streams<T>,
        cotangent: &[T],
        gradient: &mut [T],
    ) -> Result<()> {
        let control = Control::for_cycles(gradient::COST * self.cycles(streams, None));
        self.vjp_under(control, streams, None, Cotangent::Rows(cotangent), gradient)
    }

    /// [`Self::vjp`] for the rows of [`Self::write_windows`].
    ///
    /// # Errors
    /// Those of [`Self::vjp`] and [`Window::slices`].
    pub fn vjp_windows<T: Real>(
        &self,
        streams: &Streams<T>,
        window: &Window,
        cotangent: &[T],
        gradient: &mut [T],
    ) -> Result<()> {
        self.check_rows("cotangent", cotangent, window.count(streams)?)?;
        let cuts = window.cuts(streams)?;
        let control = Control::for_cycles(gradient::COST * self.cycles(streams, Some(&cuts)));
        self.vjp_under(control, streams, Some(&cuts), Cotangent::Rows(cotangent), gradient)
    }

    /// The gradient of `cotangent · mean`, for the mean of [`Self::moments`].
    ///
    /// # Errors
    /// Those of [`Self::vjp`] and [`Self::moments`], or if no stream has any weight.
    pub fn mean_vjp<T: Real>(
        &self,
        streams: &Streams<T>,
        weights: Option<&[f64]>,
        cotangent: &[T],
        gradient: &mut [T],
    ) -> Result<()> {
        let control = Control::for_cycles(gradient::COST * self.cycles(streams, None));
        self.vjp_under(control, streams, None, Cotangent::Mean(cotangent, weights), gradient)
    }

    pub(crate) fn vjp_under<T: Real>(
        &self,
        control: Control,
        streams: &Streams<T>,
        cuts: Option<&Cuts>,
        cotangent: Cotangent<T>,
        gradient: &mut [T],
    ) -> Result<()> {
        check_length("gradient", gradient.len(), streams.total_points() * streams.channels())?;
        let call = Call { engine: &self.engine, streams: *streams, control };
        // With two channels to multiply, a fault in one shows in the gradient of the other.
        let multiplies = self.depth() > 1 && self.channels() > 1;
        let sees_all = multiplies && cuts.is_none() && self.engine.chain.scaling.is_none();
        call.checked(sees_all, || call.rows_gradient(cuts.into(), cotangent, gradient))
    }

    /// About how many cycles a call takes, at most.
    pub(crate) fn cycles<T: Real>(&self, streams: &Streams<T>, cuts: Option<&Cuts>) -> f64 {
        let (rows, steps) = match cuts {
            Some(Cuts { slices, .. }) => {
                (slices.len(), slices.iter().map(|slice| slice.steps()).sum())
            }
            None => (streams.len(), streams.total_points() - streams.len()),
        };
        self.engine.cycles(rows, steps)
    }

    pub(crate) fn control<T: Real>(
        &self,
        streams: &Streams<T>,
        cuts: Option<&Cuts>,
    ) -> Control<'static> {
        Control::for_cycles(self.cycles(streams, cuts))
    }

    pub(crate) fn check_rows<T>(
        &self,
        name: &'static str,
        values: &[T],
        rows: usize,
    ) -> Result<()> {
        check_length(name, values.len(), rows.saturating_mul(self.width()))
    }

    pub(crate) fn write_under<T: Real>(
        &self,
        control: Control,
        streams: &Streams<T>,
        cuts: Option<&Cuts>,
        out: &mut [T],
    ) -> Result<()> {
        self.check_rows("out", out, cuts.map_or(streams.len(), |cuts| cuts.slices.len()))?;
        let call = Call { engine: &self.engine, streams: *streams, control };
        call.checked(cuts.is_none(), || call.write_rows(cuts.into(), out))
    }

    pub(crate) fn moments_under<T: Real>(
        &self,
        control: Control,
        streams: &Streams<T>,
        weights: Option<&[f64]>,
    ) -> Result<Moments> {
        let call = Call { engine: &self.engine, streams: *streams, control };
        call.checked(true, || call.moments(weights))
    }
}
