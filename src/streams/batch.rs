//! Batches of streams, borrowed from the caller.

use super::Times;
use crate::error::{Error, Result, check_length, check_positive};
use crate::simd::Real;

/// A batch of borrowed streams. A stream is its points, one after another, each with one value
/// for every channel.
///
/// ```
/// use streamsig::Streams;
///
/// let values = [0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 5.0, 5.0];
/// assert_eq!(Streams::single(&values, 2)?.len(), 1);
/// assert_eq!(Streams::equal(&values, 2, 2)?.len(), 2);
/// assert_eq!(Streams::ragged(&values, &[0, 3, 4], 2)?.points(0), 3);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Streams<'a, T> {
    layout: Layout<'a, T>,
    channels: usize,
    count: usize,
    times: Option<Times<'a>>,
}

#[derive(Clone, Copy, Debug)]
enum Layout<'a, T> {
    Equal { values: &'a [T], points: usize },
    Ragged { values: &'a [T], offsets: &'a [usize] },
    Separate(&'a [&'a [T]]),
}

/// The points `start..stop` of one stream of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slice {
    /// The stream's position in the batch.
    pub stream: usize,
    /// The first point.
    pub start: usize,
    /// One past the last point.
    pub stop: usize,
}

impl Slice {
    #[inline]
    pub(crate) fn steps(self) -> usize {
        (self.stop - self.start).saturating_sub(1)
    }
}

/// One stream, or one slice of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream<'a, T> {
    /// These run on to the end of the buffer, so that vector loads may pass the last point.
    pub values: &'a [T],
    pub times: Option<Times<'a>>,
    pub points: usize,
}

impl<T> Stream<'_, T> {
    /// The time between two points: real if there are times, and else counted in points.
    #[inline(always)]
    pub fn between(&self, earlier: usize, later: usize) -> f64 {
        match self.times {
            Some(times) => times.between(earlier, later),
            None => (later - earlier) as f64,
        }
    }

    #[inline(always)]
    pub fn duration(&self) -> f64 {
        self.between(0, self.points - 1)
    }
}

fn whole_points<T>(values: &[T], channels: usize) -> Result<usize> {
    check_positive("channels", channels)?;
    check_length("values", values.len(), values.len().div_ceil(channels).saturating_mul(channels))?;
    Ok(values.len() / channels)
}

impl<'a, T: Real> Streams<'a, T> {
    /// One stream.
    ///
    /// # Errors
    /// Unless `values` holds whole points, and at least one.
    pub fn single(values: &'a [T], channels: usize) -> Result<Self> {
        Self::equal(values, whole_points(values, channels)?, channels)
    }

    /// Streams of `points` points each, laid end to end.
    ///
    /// # Errors
    /// Unless `values` holds whole streams of at least one point.
    pub fn equal(values: &'a [T], points: usize, channels: usize) -> Result<Self> {
        let total = whole_points(values, channels)?;
        if points == 0 {
            return Err(Error::EmptyStream { stream: 0 });
        }
        let count = total.div_ceil(points);
        check_length("values", values.len(), (count * points).saturating_mul(channels))?;
        Ok(Self { layout: Layout::Equal { values, points }, channels, count, times: None })
    }

    /// Streams of any lengths in one buffer: stream `i` has the points `offsets[i]..offsets[i + 1]`.
    ///
    /// # Errors
    /// Unless `values` holds whole points, and `offsets` increases and stays within them.
    pub fn ragged(values: &'a [T], offsets: &'a [usize], channels: usize) -> Result<Self> {
        let total = whole_points(values, channels)?;
        let bad = |problem: String| Err(Error::argument("offsets", problem));
        match offsets.last() {
            None => return bad("needs one entry more than there are streams".into()),
            Some(&end) if end > total => {
                return bad(format!("ends at {end}, but there are only {total} points"));
            }
            Some(_) => {}
        }
        if let Some(stream) = offsets.windows(2).position(|pair| pair[1] <= pair[0]) {
            let (start, stop) = (offsets[stream], offsets[stream + 1]);
            if start == stop {
                return Err(Error::EmptyStream { stream });
            }
            return bad(format!("must increase, but stream {stream} runs from {start} to {stop}"));
        }
        let layout = Layout::Ragged { values, offsets };
        Ok(Self { layout, channels, count: offsets.len() - 1, times: None })
    }

    /// Streams that each have their own buffer.
    ///
    /// # Errors
    /// Unless each buffer holds whole points, and at least one.
    pub fn separate(streams: &'a [&'a [T]], channels: usize) -> Result<Self> {
        check_positive("channels", channels)?;
        for (stream, values) in streams.iter().enumerate() {
            if whole_points(values, channels)? == 0 {
                return Err(Error::EmptyStream { stream });
            }
        }
        Ok(Self { layout: Layout::Separate(streams), channels, count: streams.len(), times: None })
    }

    /// Gives every point of the buffer a time. Within a stream, times must never go back.
    ///
    /// # Errors
    /// If the streams are [`Self::separate`], or `times` has the wrong length, goes back or is not
    /// finite.
    pub fn with_times(mut self, times: Times<'a>) -> Result<Self> {
        let (Layout::Equal { values, .. } | Layout::Ragged { values, .. }) = self.layout else {
            return Err(Error::argument("times", "need streams that share one buffer"));
        };
        check_length("times", times.len(), values.len() / self.channels)?;
        self.times = Some(times);
        for stream in 0..self.count {
            let Stream { times, points, .. } = self.get(self.whole(stream));
            if let Some(point) = times.and_then(|times| times.first_fault(points)) {
                return Err(Error::TimeOrder { stream, point });
            }
        }
        Ok(self)
    }

    /// Ragged streams that the crate itself has laid out, and need no checks.
    pub(crate) fn trusted(
        (values, offsets): (&'a [T], &'a [usize]),
        channels: usize,
        times: Option<Times<'a>>,
    ) -> Self {
        Self {
            layout: Layout::Ragged { values, offsets },
            channels,
            count: offsets.len() - 1,
            times,
        }
    }

    /// The number of streams.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no streams.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The number of values in a point.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The number of points in one stream.
    ///
    /// # Panics
    /// If there is no such stream.
    #[inline]
    pub fn points(&self, stream: usize) -> usize {
        assert!(stream < self.count, "there is no stream {stream}");
        match self.layout {
            Layout::Equal { points, .. } => points,
            Layout::Ragged { offsets, .. } => offsets[stream + 1] - offsets[stream],
            Layout::Separate(streams) => streams[stream].len() / self.channels,
        }
    }

    /// The number of points in all streams.
    pub fn total_points(&self) -> usize {
        match self.layout {
            Layout::Equal { points, .. } => points * self.count,
            Layout::Ragged { offsets, .. } => offsets[self.count] - offsets[0],
            Layout::Separate(_) => (0..self.count).map(|stream| self.points(stream)).sum(),
        }
    }

    pub(crate) fn is_array(&self) -> bool {
        matches!(self.layout, Layout::Equal { .. })
    }

    pub(crate) fn times(&self) -> Option<Times<'a>> {
        self.times
    }

    #[inline]
    pub(crate) fn whole(&self, stream: usize) -> Slice {
        Slice { stream, start: 0, stop: self.points(stream) }
    }

    #[inline(always)]
    pub(crate) fn get(&self, Slice { stream, start, stop }: Slice) -> Stream<'a, T> {
        let (values, first) = match self.layout {
            Layout::Equal { values, points } => (values, stream * points + start),
            Layout::Ragged { values, offsets } => (values, offsets[stream] + start),
            Layout::Separate(streams) => (streams[stream], start),
        };
        let times = self.times.map(|times| times.skip(first));
        Stream { values: &values[first * self.channels..], times, points: stop - start }
    }

    /// Finds the first value of a stream that is NaN or infinite.
    pub(crate) fn check_stream(&self, stream: usize) -> Result<()> {
        let Stream { values, points, .. } = self.get(self.whole(stream));
        let values = &values[..points * self.channels];
        // A pass without branches vectorizes; the search runs only on failure.
        if values.iter().fold(true, |finite, value| finite & value.widen().is_finite()) {
            return Ok(());
        }
        let at = values.iter().position(|value| !value.widen().is_finite()).unwrap_or(0);
        let (point, channel) = (at / self.channels, at % self.channels);
        Err(Error::NotFinite { stream, point, channel, value: values[at].widen() })
    }

    pub(crate) fn check_finite(&self) -> Result<()> {
        (0..self.count).try_for_each(|stream| self.check_stream(stream))
    }
}
