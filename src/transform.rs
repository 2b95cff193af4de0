//! The crate's main value: settings in, rows out.

use crate::algebra::Basis;
use crate::control::Control;
use crate::engine::gradient::{self, Cotangent};
use crate::engine::mean::Moments;
use crate::engine::rows::{Call, Slices};
use crate::engine::{Engine, Output};
use crate::error::{Error, Result, check_length, check_positive, zeros};
use crate::simd::{Real, SimdLevel};
use crate::streams::{Chain, Embedding, Slice, Streams, Window};
use crate::words::{Shape, Word};

/// Turns streams into rows of signature or log-signature features.
///
/// Build it once and share it: it holds the plans, and is `Send + Sync`. Large calls run in the
/// current Rayon pool and small ones inline. The same call gives the same bits on any number of
/// threads. After an error, the contents of `out` are unspecified.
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
#[derive(Debug)]
pub struct Transform {
    pub(crate) engine: Engine,
}

/// The settings of a [`Transform`].
///
/// ```
/// use streamsig::{Basis, Embedding, Transform};
///
/// let transform = Transform::builder(1, 2)
///     .embed([Embedding::LeadLag { lag: None }])
///     .log(Basis::Lyndon)
///     .build()?;
/// assert_eq!(transform.width(), 3);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TransformBuilder {
    channels: usize,
    depth: usize,
    embeddings: Vec<Embedding>,
    basis: Option<Basis>,
    words: Option<Vec<Word>>,
    level: Option<SimdLevel>,
}

impl TransformBuilder {
    /// Applies these embeddings first, from left to right.
    pub fn embed(mut self, embeddings: impl IntoIterator<Item = Embedding>) -> Self {
        self.embeddings.extend(embeddings);
        self
    }

    /// Gives the log-signature in this basis.
    pub fn log(self, basis: Basis) -> Self {
        Self { basis: Some(basis), ..self }
    }

    /// Gives only these columns of the signature, at a cost that follows the words.
    /// Their letters count the channels after embedding.
    pub fn words(self, words: impl IntoIterator<Item = Word>) -> Self {
        Self { words: Some(words.into_iter().collect()), ..self }
    }

    /// Uses these instructions in place of [`SimdLevel::chosen`].
    pub fn simd(self, level: SimdLevel) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Checks the settings. Plans are made when they are first needed.
    pub fn build(self) -> Result<Transform> {
        let chain = Chain::new(self.channels, &self.embeddings)?;
        let channels = chain.last.channels();
        let output = match (self.words, self.basis) {
            (None, None) => Output::Signature(Shape::new(channels, self.depth)?),
            (None, Some(basis)) => {
                let shape = Shape::new(channels, self.depth)?;
                basis.check(&shape)?;
                Output::Log(shape, basis)
            }
            (Some(words), None) => {
                check_words(&words, channels, self.depth)?;
                Output::Words(words)
            }
            (Some(_), Some(_)) => {
                return Err(Error::argument("words", "cannot be chosen from a log-signature"));
            }
        };
        let level = self.level.map_or_else(SimdLevel::chosen, Ok)?;
        Ok(Transform { engine: Engine::new(level, chain, output) })
    }
}

fn check_words(words: &[Word], channels: usize, depth: usize) -> Result<()> {
    Shape::check_depth(depth)?;
    check_positive("the number of words", words.len())?;
    for (i, word) in words.iter().enumerate() {
        let problem = match word.iter().max() {
            None => "is empty; level 0 is always 1, and is left out".into(),
            Some(_) if word.len() > depth => format!("is longer than the depth, {depth}"),
            Some(&letter) if letter >= channels => {
                format!("has the letter {letter}, but the channels are 0 to {}", channels - 1)
            }
            Some(_) => continue,
        };
        return Err(Error::argument("words", format!("has {word:?} at {i}, which {problem}")));
    }
    Ok(())
}

impl Transform {
    /// Starts the settings for streams of `channels` channels, and words up to length `depth`.
    pub fn builder(channels: usize, depth: usize) -> TransformBuilder {
        let embeddings = Vec::new();
        TransformBuilder { channels, depth, embeddings, basis: None, words: None, level: None }
    }

    /// The plain signature.
    pub fn signature(channels: usize, depth: usize) -> Result<Self> {
        Self::builder(channels, depth).build()
    }

    /// The plain log-signature.
    pub fn logsignature(channels: usize, depth: usize, basis: Basis) -> Result<Self> {
        Self::builder(channels, depth).log(basis).build()
    }

    /// The length of a row.
    pub fn width(&self) -> usize {
        self.engine.width
    }

    /// One row for each stream, end to end.
    pub fn compute<T: Real>(&self, streams: &Streams<T>) -> Result<Vec<T>> {
        let mut out = zeros(streams.len().saturating_mul(self.width()))?;
        self.write(streams, &mut out)?;
        Ok(out)
    }

    /// Writes one row for each stream.
    pub fn write<T: Real>(&self, streams: &Streams<T>, out: &mut [T]) -> Result<()> {
        self.write_under(self.control(streams, None), streams, None, out)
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
    pub fn write_windows<T: Real>(
        &self,
        streams: &Streams<T>,
        window: &Window,
        out: &mut [T],
    ) -> Result<()> {
        self.check_rows("out", out, window.count(streams)?)?;
        let slices = window.slices(streams)?;
        self.write_under(self.control(streams, Some(&slices)), streams, Some(&slices), out)
    }

    /// The mean and spread of the streams' rows, without holding them all.
    /// For a signature, the mean is the expected signature.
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
    /// Transform::signature(1, 2)?.vjp(&streams, None, &[0.0, 1.0], &mut gradient)?;
    /// assert_eq!(gradient, [-3.0, 0.0, 3.0]);
    /// # Ok::<(), streamsig::Error>(())
    /// ```
    #[doc(alias = "signature_vjp", alias = "logsignature_vjp")]
    pub fn vjp<T: Real>(
        &self,
        streams: &Streams<T>,
        window: Option<&Window>,
        cotangent: &[T],
        gradient: &mut [T],
    ) -> Result<()> {
        let rows = window.map_or(Ok(streams.len()), |window| window.count(streams))?;
        self.check_rows("cotangent", cotangent, rows)?;
        let slices = window.map(|window| window.slices(streams)).transpose()?;
        let control = Control::for_cycles(gradient::COST * self.cycles(streams, slices.as_deref()));
        self.vjp_under(control, streams, slices.as_deref(), Cotangent::Rows(cotangent), gradient)
    }

    /// The gradient of `cotangent · mean`, for the mean of [`Self::moments`].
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
        slices: Option<&[Slice]>,
        cotangent: Cotangent<T>,
        gradient: &mut [T],
    ) -> Result<()> {
        check_length("gradient", gradient.len(), streams.total_points() * streams.channels())?;
        let call = Call { engine: &self.engine, streams: *streams, control };
        call.checked(false, || call.gradient(slices, cotangent, gradient))
    }

    /// About how many cycles a call takes, at most.
    pub(crate) fn cycles<T: Real>(&self, streams: &Streams<T>, slices: Option<&[Slice]>) -> f64 {
        let (rows, steps) = match slices {
            Some(slices) => (slices.len(), slices.iter().map(|slice| slice.steps()).sum()),
            None => (streams.len(), streams.total_points() - streams.len()),
        };
        self.engine.cycles(rows, steps)
    }

    pub(crate) fn control<T: Real>(
        &self,
        streams: &Streams<T>,
        slices: Option<&[Slice]>,
    ) -> Control<'static> {
        Control::for_cycles(self.cycles(streams, slices))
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
        slices: Option<&[Slice]>,
        out: &mut [T],
    ) -> Result<()> {
        self.check_rows("out", out, slices.map_or(streams.len(), <[_]>::len))?;
        let call = Call { engine: &self.engine, streams: *streams, control };
        call.checked(slices.is_none(), || {
            call.write(slices.map_or(Slices::Streams, Slices::Windows), out)
        })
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
