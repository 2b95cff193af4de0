//! Embedded points, for looking at. Transforms never spell them out.

use crate::algebra::narrow_into;
use crate::control::Control;
use crate::engine::routes::staged;
use crate::error::{Error, Result, check_length};
use crate::simd::Real;
use crate::streams::copies::Copies;
use crate::streams::pattern::Part;
use crate::streams::{Chain, Embedding, Scaling, Stream, Streams};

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
        let (chain, whole) = (&self.chain, streams.whole(stream));
        let mut of_roots = Vec::new();
        if let Some(scaling) = chain.scaling {
            let copies = Copies::new(control, chain, streams, [whole])?;
            of_roots =
                self.back_through_scale(control, scaling, &copies.streams(), &mut gradient)?;
        }
        gradient = staged::embed_back(chain.patterns(), whole.stop, gradient);
        gradient.iter_mut().zip(of_roots).for_each(|(sum, more)| *sum += more);
        chain.back_through_logs(streams.get(whole).values, &mut gradient);
        Ok(gradient)
    }

    /// Turns the gradient of one stream's scaled points into that of its unscaled ones, and returns
    /// what the raw points get through the roots.
    fn back_through_scale(
        &self,
        control: Control,
        scaling: Scaling,
        streams: &Streams<f64>,
        gradient: &mut [f64],
    ) -> Result<Vec<f64>> {
        let (pattern, stream) = (&self.chain.last, streams.get(streams.whole(0)));
        let (roots, points) = (self.roots(scaling, &stream), self.embed(control, stream)?);
        let mut of_squares = vec![0.0; pattern.columns];
        for ((slope, value), track) in
            gradient.iter_mut().zip(points).zip(pattern.tracks.iter().cycle())
        {
            if let Some(&root) = roots.get(track.column).filter(|&&root| root > 0.0) {
                *slope /= root;
                of_squares[track.column] -= *slope * value / root;
            }
        }
        let mut raw = vec![0.0; stream.points * pattern.columns];
        pattern.add_squared_steps(&stream, 0..stream.points - 1, &of_squares, &mut raw);
        scaling.add_squared_ends(pattern, &stream, &of_squares, &mut raw);
        Ok(raw)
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
            let (whole, own);
            whole = streams.whole(stream);
            (own, out) = out.split_at_mut(self.points(whole.stop) * self.channels());
            let fits = if self.chain.logged.is_empty() {
                self.write_stream(control, streams.get(whole), own)?
            } else {
                let copies = Copies::new(control, &self.chain, streams, [whole])?;
                let logged = copies.streams();
                self.write_stream(control, logged.get(logged.whole(0)), own)?
            };
            if !fits {
                return Err(Error::Overflow { stream });
            }
        }
        Ok(())
    }

    /// Writes what [`Self::embed`] gives, and says whether it fits in `O`.
    fn write_stream<T: Real, O: Real>(
        &self,
        control: Control,
        stream: Stream<T>,
        out: &mut [O],
    ) -> Result<bool> {
        if self.chain.scaling.is_none() && self.chain.patterns().nth(1).is_none() {
            return self.chain.last.write_points(control, &stream, out);
        }
        Ok(narrow_into(self.embed(control, stream)?.into_iter(), out))
    }

    /// The embedded points of a stream whose logarithms are taken.
    fn embed<T: Real>(&self, control: Control, stream: Stream<T>) -> Result<Vec<f64>> {
        let mut points = staged::embed(control, self.chain.patterns(), stream)?;
        let (Some(scaling), pattern) = (self.chain.scaling, &self.chain.last) else {
            return Ok(points);
        };
        // An infinite root is an overflow, not a reason for zeros.
        let factor = |&root: &f64| if root.is_finite() { Scaling::factor(root) } else { root };
        let roots = self.roots(scaling, &stream);
        let factors =
            pattern.tracks.iter().map(|track| roots.get(track.column).map_or(1.0, factor));
        points.iter_mut().zip(factors.cycle()).for_each(|(value, factor)| *value *= factor);
        Ok(points)
    }

    /// What `Scale` divides each raw channel by.
    fn roots<T: Real>(&self, scaling: Scaling, stream: &Stream<T>) -> Vec<f64> {
        let pattern = &self.chain.last;
        let mut squares = vec![0.0; pattern.columns + 1];
        for step in 0..stream.points - 1 {
            pattern.increments_at(stream, step, |column, moved| squares[column] += moved * moved);
        }
        let root = |column: usize| {
            let end = |part| pattern.end_value(stream, part, column);
            scaling.root(squares[column], end(Part::Head), end(Part::Tail))
        };
        (0..pattern.columns).map(root).collect()
    }
}
