//! Transforms of an array in which the shorter streams are padded. Shapes never depend on lengths.

use crate::error::{Error, Result, check_length, with_capacity, zeros};
use crate::streams::window::{Cuts, Reach};
use crate::{Real, Slice, Streams, Window};

/// Streams that each have room for `points` points.
pub(super) struct Padded<'a, T> {
    whole: Streams<'a, T>,
    points: usize,
    /// Each stream's real points, if there are lengths.
    parts: Option<Vec<&'a [T]>>,
}

impl<'a, T: Real> Padded<'a, T> {
    pub fn new(
        values: &'a [T],
        (points, channels): (usize, usize),
        lengths: Option<&[i64]>,
    ) -> Result<Self> {
        // A batch of no streams may have no points.
        let whole = Streams::equal(values, points.max(1), channels)?;
        let Some(lengths) = lengths else { return Ok(Self { whole, points, parts: None }) };
        check_length("lengths", lengths.len(), whole.len())?;
        let part = |(stream, &length): (usize, &i64)| match usize::try_from(length) {
            Ok(length) if (1..=points).contains(&length) => {
                Ok(&values[stream * points * channels..][..length * channels])
            }
            _ => Err(Error::argument(
                "lengths",
                format!("must be from 1 to {points}, but stream {stream} has length {length}"),
            )),
        };
        let parts = lengths.iter().enumerate().map(part).collect::<Result<_>>()?;
        Ok(Self { whole, points, parts: Some(parts) })
    }

    /// The streams without their padding.
    pub fn streams(&self) -> Result<Streams<'_, T>> {
        match &self.parts {
            Some(parts) => Streams::separate(parts, self.whole.channels()),
            None => Ok(self.whole),
        }
    }

    /// The rows of [`Self::slices`]. With empty ones among them, they are queries at their last points.
    pub fn cuts(&self, window: &Window) -> Result<Cuts> {
        let (slices, reach) = (self.slices(window)?, window.reach());
        let has_gaps = reach != Reach::Points && slices.iter().any(|slice| slice.stop == 0);
        Ok(Cuts { lags: zeros(if has_gaps { slices.len() } else { 0 })?, slices, reach })
    }

    /// As many slices for each stream as the longest could have. Those that it lacks are empty.
    pub fn slices(&self, window: &Window) -> Result<Vec<Slice>> {
        let streams = self.streams()?;
        let empty = |stream| Slice { stream, start: 0, stop: 0 };
        if self.parts.is_none() || matches!(window, Window::Intervals(_)) {
            let mut slices = window.slices(&self.whole)?;
            for slice in slices.iter_mut().filter(|s| s.stop > streams.points(s.stream)) {
                *slice = empty(slice.stream);
            }
            return Ok(slices);
        }
        let mut slices = with_capacity(window.count(&self.whole)?)?;
        let (mut own, most) = (window.slices(&streams)?.into_iter(), window.count_in(self.points));
        for stream in 0..streams.len() {
            slices.extend(own.by_ref().take(window.count_in(streams.points(stream))));
            slices.resize((stream + 1) * most, empty(stream));
        }
        Ok(slices)
    }

    /// Has `work` write the streams' gradients end to end, and then moves each to its own room.
    pub fn write_gradient(
        &self,
        gradient: &mut [T],
        work: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<()> {
        let Some(parts) = &self.parts else { return work(gradient) };
        let room = self.points * self.whole.channels();
        check_length("gradient", gradient.len(), parts.len() * room)?;
        let mut end = parts.iter().map(|part| part.len()).sum();
        work(&mut gradient[..end])?;
        for (stream, part) in parts.iter().enumerate().rev() {
            gradient.copy_within(end - part.len()..end, stream * room);
            gradient[stream * room..][part.len()..room].fill(T::default());
            end -= part.len();
        }
        Ok(())
    }
}
