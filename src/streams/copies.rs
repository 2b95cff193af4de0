//! Slices of a batch as streams of their own, in `f64` and with their logarithms taken.

use super::window::ExactTimes;
use super::{Chain, Slice, Streams, Times};
use crate::control::Control;
use crate::error::{Error, Result, reserve, with_capacity};
use crate::simd::Real;

const POINTS_PER_TASK: usize = 1 << 13;

#[derive(Default)]
pub(crate) struct Copies {
    values: Vec<f64>,
    offsets: Vec<usize>,
    channels: usize,
    /// The times are in at most one of these.
    seconds: Vec<f64>,
    nanos: Vec<i64>,
    /// The stream that each came from.
    origins: Vec<usize>,
}

impl Copies {
    pub fn new<T: Real>(
        control: Control,
        chain: &Chain,
        streams: &Streams<T>,
        slices: impl IntoIterator<Item = Slice, IntoIter: Clone>,
    ) -> Result<Self> {
        let (slices, channels) = (slices.into_iter(), streams.channels());
        let points = slices.clone().map(|slice| slice.stop - slice.start).sum();
        let mut copies = Self::with_capacity(points, channels)?;
        for slice in slices {
            let stream = streams.get(slice);
            copies.add(slice, &stream.values[..stream.points * channels], &[]);
            match stream.times {
                Some(Times::Seconds(times)) => {
                    append(&mut copies.seconds, times, stream.points, points)?
                }
                Some(Times::Nanos(times)) => {
                    append(&mut copies.nanos, times, stream.points, points)?
                }
                None => {}
            }
        }
        if chain.logged.is_empty() {
            return Ok(copies);
        }
        let logs =
            control.for_chunks(&mut copies.values, POINTS_PER_TASK * channels, |_, values| {
                if chain.take_logs(values) { Ok(()) } else { Err(Error::Overflow { stream: 0 }) }
            });
        if let Err(Error::Overflow { .. }) = logs {
            for &stream in &copies.origins {
                streams.check_stream(stream)?;
                let whole = streams.get(streams.whole(stream));
                chain.check_logs(stream, &whole.values[..whole.points * channels])?;
            }
        }
        logs.map(|()| copies)
    }

    /// The paths of exact windows, each from its slice and the time from there to its row.
    pub fn exact(
        streams: &Streams<f64>,
        duration: Option<f64>,
        windows: impl Iterator<Item = (Slice, f64)> + Clone,
    ) -> Result<Self> {
        let channels = streams.channels();
        let points = windows.clone().map(|(slice, _)| slice.steps() + 2).sum();
        let mut copies = Self::with_capacity(points, channels)?;
        reserve(&mut copies.seconds, points)?;
        for (slice, lag) in windows {
            let (stream, last) = (streams.get(slice), slice.steps());
            let second = last.min(1);
            let (first, later) = (stream.between(0, second), stream.between(second, last));
            let times = ExactTimes::new(duration, first, later, lag);
            let values = &stream.values[..stream.points * channels];
            copies.add(slice, values, &values[last * channels..]);
            copies.seconds.push(0.0);
            copies.seconds.extend((1..=last).map(|point| times.first + stream.between(1, point)));
            copies.seconds.push(times.first + later + times.hold);
        }
        Ok(copies)
    }

    fn with_capacity(points: usize, channels: usize) -> Result<Self> {
        let values = with_capacity(points.saturating_mul(channels))?;
        Ok(Self { values, offsets: vec![0], channels, ..Self::default() })
    }

    fn add<T: Real>(&mut self, slice: Slice, values: &[T], more: &[f64]) {
        self.values.extend(values.iter().map(|value| value.widen()));
        self.values.extend(more);
        self.offsets.push(self.values.len() / self.channels);
        self.origins.push(slice.stream);
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn streams(&self) -> Streams<'_, f64> {
        let seconds = (!self.seconds.is_empty()).then_some(Times::Seconds(&self.seconds));
        let nanos = (!self.nanos.is_empty()).then_some(Times::Nanos(&self.nanos));
        Streams::trusted((&self.values, &self.offsets), self.channels, seconds.or(nanos))
    }

    /// An error of work on the copies, as one that names the original stream.
    pub fn original(&self, error: Error) -> Error {
        match error {
            Error::Overflow { stream } => Error::Overflow { stream: self.origins[stream] },
            other => other,
        }
    }
}

/// Appends the first `count` of `times` to a vector that will hold `total`.
fn append<T: Copy>(to: &mut Vec<T>, times: &[T], count: usize, total: usize) -> Result<()> {
    reserve(to, total - to.len()).map(|()| to.extend(&times[..count]))
}
