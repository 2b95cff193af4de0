//! Chains with a running sum after another embedding. The points before that sum are spelled out
//! for a few slices at a time, and the rest of the chain is fused as usual.

use super::{Call, Job, Slices};
use crate::control::Control;
use crate::engine::walk::tile::Extent;
use crate::error::{Error, Result, reserve};
use crate::simd::{LANES, Real};
use crate::streams::pattern::Pattern;
use crate::streams::{Slice, Stream, Streams, Times};

/// Slices after the earlier patterns of a chain.
pub(crate) struct Staged {
    values: Vec<f64>,
    offsets: Vec<usize>,
    /// Kept only if no points were added. Otherwise no later pattern has a clock.
    times: Vec<f64>,
    origins: Vec<usize>,
}

/// The points of a stream after each of `patterns`, of which there is at least one.
pub(crate) fn embed<'p, T: Real>(
    control: Control,
    patterns: impl IntoIterator<Item = &'p Pattern>,
    stream: Stream<T>,
) -> Result<Vec<f64>> {
    let (mut values, mut points) = (Vec::new(), stream.points);
    for pattern in patterns {
        let next = if values.is_empty() {
            pattern.embed(control, &stream)?
        } else {
            let times = stream.times.filter(|_| points == stream.points);
            pattern.embed(control, &Stream { values: &values, times, points })?
        };
        (values, points) = (next, pattern.points(points));
    }
    Ok(values)
}

/// The adjoint of [`embed`], for a stream of so many raw points.
pub(crate) fn embed_back<'p>(
    patterns: impl IntoIterator<Item = &'p Pattern>,
    points: usize,
    mut gradient: Vec<f64>,
) -> Vec<f64> {
    let patterns: Vec<_> = patterns.into_iter().collect();
    for (stage, pattern) in patterns.iter().enumerate().rev() {
        let points = patterns[..stage].iter().fold(points, |n, p| p.points(n));
        gradient = pattern.embed_back(points, &gradient);
    }
    gradient
}

impl Staged {
    pub const SLICES_AT_ONCE: usize = 4 * LANES;

    pub fn new<T: Real>(call: &Call<T>, slices: impl Iterator<Item = Slice>) -> Result<Self> {
        let chain = &call.engine.chain;
        let mut staged = Self { values: vec![], offsets: vec![0], times: vec![], origins: vec![] };
        for slice in slices {
            let stream = call.streams.get(slice);
            let values = embed(call.control, &chain.earlier, stream)?;
            reserve(&mut staged.values, values.len())?;
            staged.values.extend(values);
            staged.offsets.push(staged.values.len() / chain.last.columns);
            if stream.times.is_some() {
                staged.times.extend((0..stream.points).map(|point| stream.between(0, point)));
            }
            staged.origins.push(slice.stream);
        }
        Ok(staged)
    }

    /// Runs `work` on these slices as whole streams. Its errors name the original streams.
    pub fn run<T>(
        &self,
        outer: &Call<T>,
        work: impl FnOnce(Call<f64>) -> Result<()>,
    ) -> Result<()> {
        let (engine, control) = (outer.engine, outer.control);
        let mut streams = Streams::ragged(&self.values, &self.offsets, engine.chain.last.columns)?;
        let result = (|| {
            if !self.times.is_empty() && self.times.len() == streams.total_points() {
                streams = streams.with_times(Times::Seconds(&self.times))?;
            }
            work(Call { engine, streams, control })
        })();
        result.map_err(|error| match error {
            Error::Overflow { stream } | Error::TimeOrder { stream, .. } => {
                Error::Overflow { stream: self.origins[stream] }
            }
            other => other,
        })
    }
}

impl<T: Real> Call<'_, T> {
    pub(crate) fn write_staged<O: Real>(&self, slices: Slices, out: &mut [O]) -> Result<()> {
        let width = self.engine.width;
        self.control.for_chunks(out, Staged::SLICES_AT_ONCE * width, |start, out| {
            let mut jobs = self.jobs(slices, start / width, out)?;
            Staged::new(self, jobs.iter().map(|job| job.slice))?.run(self, |call| {
                for (stream, Job { slice, .. }) in jobs.iter_mut().enumerate() {
                    *slice = call.streams.whole(stream);
                }
                call.write_apart(Extent::Whole, &mut jobs)
            })
        })
    }
}
