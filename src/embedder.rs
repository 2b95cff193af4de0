//! Embedded points, for looking at. Transforms never spell them out.

use crate::algebra::narrow_into;
use crate::control::Control;
use crate::engine::routes::staged;
use crate::error::{Error, Result, check_length};
use crate::simd::Real;
use crate::streams::{Chain, Embedding, Streams};

/// Spells out the points that a transform sees after its embeddings.
///
/// ```
/// use streamsig::{Embedder, Embedding, Streams};
///
/// let embedder = Embedder::new(1, &[Embedding::LeadLag { lag: None }])?;
/// let mut points = vec![0.0; embedder.points(2) * embedder.channels()];
/// embedder.write(&Streams::single(&[1.0, 4.0], 1)?, &mut points)?;
/// assert_eq!(points, [1.0, 1.0, 4.0, 1.0, 4.0, 4.0]);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Embedder {
    chain: Chain,
}

impl Embedder {
    /// For streams of `channels` channels.
    ///
    /// # Errors
    /// If there are no channels, a lag names one that is not there, or a step would be past a size
    /// limit.
    pub fn new(channels: usize, embeddings: &[Embedding]) -> Result<Self> {
        Ok(Self { chain: Chain::new(channels, embeddings)? })
    }

    /// The number of channels after embedding.
    pub fn channels(&self) -> usize {
        self.chain.last.channels()
    }

    /// How many points a stream of `points` becomes.
    pub fn points(&self, points: usize) -> usize {
        if points == 0 { 0 } else { self.chain.points(points) }
    }

    /// The gradient of one stream's raw points, from that of its embedded ones.
    pub(crate) fn back<T: Real>(
        &self,
        control: Control,
        streams: &Streams<T>,
        stream: usize,
        mut gradient: Vec<f64>,
    ) -> Result<Vec<f64>> {
        control.check()?;
        let patterns: Vec<_> = self.chain.patterns().collect();
        for (stage, pattern) in patterns.iter().enumerate().rev() {
            let points = patterns[..stage].iter().fold(streams.points(stream), |n, p| p.points(n));
            gradient = pattern.embed_back(points, &gradient);
        }
        Ok(gradient)
    }

    /// Writes the embedded streams end to end.
    ///
    /// # Errors
    /// If `out` has the wrong length, the streams have other channels or a value that is not
    /// finite, or a point overflows.
    pub fn write<T: Real>(&self, streams: &Streams<T>, out: &mut [T]) -> Result<()> {
        self.write_under(Control::INLINE, streams, out)
    }

    pub(crate) fn write_under<T: Real, O: Real>(
        &self,
        control: Control,
        streams: &Streams<T>,
        mut out: &mut [O],
    ) -> Result<()> {
        self.chain.check(streams.channels(), streams.times().is_some())?;
        let sizes = (0..streams.len()).map(|stream| self.points(streams.points(stream)));
        let points = sizes.fold(0, usize::saturating_add);
        check_length("out", out.len(), points.saturating_mul(self.channels()))?;
        streams.check_finite()?;
        for stream in 0..streams.len() {
            let values =
                staged::embed(control, self.chain.patterns(), streams.get(streams.whole(stream)))?;
            let own;
            (own, out) = out.split_at_mut(values.len());
            if !narrow_into(values.into_iter(), own) {
                return Err(Error::Overflow { stream });
            }
        }
        Ok(())
    }
}
