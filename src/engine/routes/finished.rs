//! Rows under `Scale`, and exact windows. The bodies of their slices share work as any windows do,
//! and each is then given its own ends and factors.

use std::ops::Range;

use super::overlap::{core, group_size};
use super::rows::Rows;
use super::{Call, Job, Slices};
use crate::engine::summaries::writer::Writer;
use crate::engine::summaries::{Summarizer, Workspace};
use crate::engine::walk::tile::Extent;
use crate::error::{Result, zeros};
use crate::simd::Real;
use crate::streams::Slice;
use crate::streams::window::{ExactTimes, Reach};

/// The summaries of a batch should stay in the second cache.
const BATCH_VALUES: usize = 1 << 16;
const MIN_BATCH_ROWS: usize = 64;

/// How many rows of `size` values to work on at once. Each batch walks its first window afresh.
pub(crate) fn batch_rows(rows: Rows, size: usize) -> usize {
    let longest = rows.windows().into_iter().flatten().map(|slice| slice.steps()).max();
    (BATCH_VALUES / size).max(MIN_BATCH_ROWS).max(longest.unwrap_or(0))
}

/// Visits slices that are sorted, in groups that all hold one point, the *anchor*. A sum over a
/// slice is one from its start to the anchor, plus one from there to its end, so nothing is ever
/// subtracted and each step is visited about twice.
pub(crate) fn anchored<R>(mut jobs: &mut [Job<R>], mut visit: impl FnMut(usize, &mut [Job<R>])) {
    while !jobs.is_empty() {
        let group;
        (group, jobs) = jobs.split_at_mut(group_size(jobs, usize::MAX));
        visit(core(group).stop - 1, group);
    }
}

impl<T: Real> Call<'_, T> {
    pub(crate) fn write_finished<O: Real>(&self, rows: Rows, out: &mut [O]) -> Result<()> {
        let (workspace, stride) = (Workspace::new(self.engine)?, self.engine.width + rows.roots);
        // The first step of an exact window may be cut short, so it is not shared.
        let skipped = usize::from(matches!(rows.reach, Reach::Exact(Some(_))));
        self.control.for_chunks(out, batch_rows(rows, workspace.size) * stride, |start, out| {
            let (mut workspace, own) =
                (workspace.clone(), start / stride..(start + out.len()) / stride);
            let (size, mut writer) =
                (workspace.size, Writer::new(self.engine, &workspace, self.control)?);
            let mut summarizer = workspace.on(self.engine);
            let bodies = self.bodies(&summarizer, rows.slices, own.clone(), skipped)?;
            for ((row, out), body) in
                own.zip(out.chunks_exact_mut(stride)).zip(bodies.chunks_exact(size))
            {
                let slice = self.slice(rows.slices, row);
                if slice.stop == slice.start {
                    out.fill(O::default());
                    continue;
                }
                let (stream, last, summary) =
                    (self.streams.get(slice), slice.steps(), writer.summary());
                summary.copy_from_slice(body);
                let mut duration = stream.duration();
                if let Reach::Exact(exactly) = rows.reach {
                    let second = skipped.min(last);
                    let (first, later) = (stream.between(0, second), stream.between(second, last));
                    let times = ExactTimes::new(exactly, first, later, rows.lag(row));
                    summarizer.cut_and_hold((second > 0).then_some(stream.values), times, summary);
                    duration = times.whole;
                }
                let ends = [stream.values, &stream.values[last * self.streams.channels()..]];
                summarizer.finish(ends, duration, summary);
                self.check_lone_point(slice.stream)?;
                writer.write(slice.stream, out)?;
            }
            writer.flush()
        })
    }

    /// The summaries of some rows' slices, less so many steps at the start.
    fn bodies(
        &self,
        summarizer: &Summarizer,
        slices: Slices,
        rows: Range<usize>,
        skipped: usize,
    ) -> Result<Vec<f64>> {
        let (size, width) = (summarizer.work.size, summarizer.work.width);
        let mut summaries = zeros(rows.len() * size)?;
        let mut jobs = Vec::with_capacity(rows.len());
        for (row, summary) in rows.zip(summaries.chunks_exact_mut(size)) {
            let slice = self.slice(slices, row);
            if slice.steps() > skipped {
                jobs.push(Job {
                    slice: Slice { start: slice.start + skipped, ..slice },
                    row: summary,
                });
            }
        }
        jobs.sort_unstable_by_key(|job| job.slice);
        if size > width {
            self.tally(summarizer, &mut jobs);
            jobs.iter_mut().for_each(|job| job.row = &mut std::mem::take(&mut job.row)[..width]);
        }
        match slices {
            Slices::Windows(_) => self.write_windows(Extent::Body, &mut jobs)?,
            _ => self.write_apart(Extent::Body, &mut jobs)?,
        }
        Ok(summaries)
    }

    /// Fills the tallies of summaries that are sorted by slice.
    fn tally(&self, summarizer: &Summarizer, jobs: &mut [Job<&mut [f64]>]) {
        let (width, columns) = (summarizer.work.width, self.streams.channels());
        let mut sums = vec![0.0; summarizer.work.size - width];
        anchored(jobs, |anchor, group| {
            let values = self.streams.get(self.streams.whole(group[0].slice.stream)).values;
            let ends = |step| summarizer.pattern.step_ends(&values[step * columns..]);
            let mut extend = |restart: bool, steps: Range<usize>, job: &mut Job<&mut [f64]>| {
                if restart {
                    sums.fill(0.0);
                }
                steps.for_each(|step| summarizer.tally(ends(step), &mut sums));
                job.row[width..].iter_mut().zip(&sums).for_each(|(total, sum)| *total += sum);
            };
            let (mut start, mut end) = (anchor, anchor);
            for job in group.iter_mut().rev() {
                extend(start == anchor, job.slice.start..start, job);
                start = job.slice.start;
            }
            for job in group {
                extend(end == anchor, end..job.slice.stop - 1, job);
                end = job.slice.stop - 1;
            }
        });
    }
}
