//! Fading windows. A row at each point follows from the one before by a dilation and a Horner step
//! (Abi Jaber and Sotnikov, "Exponentially fading memory signature", 2025). Between queries, the
//! weighted steps are walked as *segments*, and only those are dilated and joined.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::rows::Rows;
use super::{Call, Job, Slices};
use crate::algebra::exponential::exp2;
use crate::algebra::space::Space;
use crate::control::TASK_CYCLES;
use crate::engine::summaries::writer::Writer;
use crate::engine::summaries::{Summarizer, Workspace, decay, fade_root};
use crate::engine::{Engine, Output};
use crate::error::{Error, Result, with_capacity, zeros};
use crate::simd::{LANES, Real, SimdLevel, with_simd};
use crate::streams::times::NANOS_PER_SECOND;
use crate::streams::{Slice, Stream, Streams, Times};

/// Short segments fill the lanes, and a batch of them stays in the cache.
const SEGMENT_STEPS: usize = 256;
const BATCH_VALUES: usize = 1 << 15;

/// Within a segment, no weight is so small that its square could underflow.
const SEGMENT_HALF_LIVES: f64 = 256.0;

/// How often a long stream looks whether it should stop.
const WATCHED_ROWS: usize = 64;

impl Engine {
    /// The engine whose streams are raw steps, after a first point that is ignored, and whose rows
    /// are this one's tensors.
    fn of_steps(&self) -> &Self {
        self.of_steps.get_or_init(|| {
            let output = match self.space() {
                Space::All(shape) => Output::Signature(shape.clone()),
                Space::Subwords(subwords) => Output::Words(subwords.words.clone()),
            };
            Box::new(Self::new(self.level, self.chain.of_steps(), output))
        })
    }
}

/// Cuts rows, one at each point of some streams, into runs of whole streams with at least `least`.
pub(crate) fn runs_of_streams<T: Real>(
    streams: &Streams<T>,
    slices: &[Slice],
    least: usize,
) -> Vec<Range<usize>> {
    let (mut runs, mut start, mut end) = (Vec::new(), 0, 0);
    while end < slices.len() {
        end += streams.points(slices[end].stream);
        if end - start >= least || end == slices.len() {
            runs.push(start..end);
            start = end;
        }
    }
    runs
}

/// The segments that lead to each of some sorted rows. Each stream starts with one of no steps.
pub(crate) fn segments<T: Real>(
    streams: &Streams<T>,
    half_life: f64,
    rows: impl Iterator<Item = Slice>,
) -> Vec<Slice> {
    let mut segments: Vec<Slice> = Vec::new();
    for row in rows {
        if segments.last().is_none_or(|latest| latest.stream != row.stream) {
            segments.push(Slice { stop: 1, ..row });
        }
        let (history, mut start) = (streams.get(row), segments[segments.len() - 1].stop - 1);
        while start + 1 < row.stop {
            let fits =
                |end: usize| history.between(start + 1, end) <= SEGMENT_HALF_LIVES * half_life;
            let most = (row.stop - 1).min(start + SEGMENT_STEPS);
            let end = if fits(most) {
                most
            } else {
                (start + 1..most).find(|&end| !fits(end + 1)).unwrap_or(most)
            };
            segments.push(Slice { stream: row.stream, start, stop: end + 1 });
            start = end;
        }
    }
    segments
}

/// Replaces each age, of at most 1,000 half-lives, by its weight.
#[inline(always)]
fn weigh_ages<S: Simd>(simd: S, ages: &mut [f64], half_life: f64) {
    let (vectors, rest) = ages.as_chunks_mut();
    let mut last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
    for ages in vectors.iter_mut().chain([&mut last]) {
        *ages = exp2(f64x8::load_array_ref(simd, ages) / -half_life).to_array();
    }
    rest.iter_mut().zip(last).for_each(|(age, weight)| *age = weight);
}

/// The time from each point of a segment to its last.
fn write_ages<T: Real>(level: SimdLevel, segment: &Stream<T>, ages: &mut [f64]) {
    let last = ages.len() - 1;
    let Some(Times::Nanos(times)) = segment.times else {
        return ages.iter_mut().enumerate().for_each(|(at, age)| *age = segment.between(at, last));
    };
    // Times in order need no check for overflow, and without that the loop fills the vectors.
    let latest = times[last];
    with_simd!(level, _simd => {
        for (age, &time) in ages.iter_mut().zip(times) {
            *age = latest.wrapping_sub(time) as u64 as f64 / NANOS_PER_SECOND;
        }
    });
}

/// The steps between some points, or else those points but the first, each times its weight.
#[inline(always)]
fn write_steps<T: Real>(
    (points, weights, summed): (&[T], &[f64], bool),
    columns: usize,
    steps: &mut [f64],
) {
    let earlier = if summed { 0.0 } else { 1.0 };
    let ends = points.chunks_exact(columns).zip(points[columns..].chunks_exact(columns));
    for ((step, (before, here)), weight) in steps.chunks_exact_mut(columns).zip(ends).zip(weights) {
        for column in 0..columns {
            step[column] = (here[column].widen() - earlier * before[column].widen()) * weight;
        }
    }
}

/// Segments with their steps weighted, and scaled too under `Scale`.
pub(crate) struct Weighted {
    /// For each segment, a point that is ignored and then its steps.
    pub steps: Vec<f64>,
    pub offsets: Vec<usize>,
    /// The weight of each of `steps`, and the weighted clock after it.
    pub weights: Vec<f64>,
    clock: Vec<f64>,
    /// For each segment, what each raw channel and the clock of the path before it are multiplied by.
    pub factors: Vec<f64>,
    /// For each segment, its tensor, and the roots at its end.
    pub tensors: Vec<f64>,
    pub roots: Vec<f64>,
}

impl Weighted {
    /// `roots` are those before the first segment, and become those after the last.
    pub fn new<T: Real>(
        call: &Call<T>,
        half_life: f64,
        segments: &[Slice],
        roots: &mut [f64],
    ) -> Result<Self> {
        let (columns, width) = (call.streams.channels(), call.engine.space().width());
        let points: usize = segments.iter().map(|segment| segment.steps() + 1).sum();
        let mut weighted = Self {
            steps: zeros(points * columns)?,
            offsets: vec![0],
            weights: zeros(points)?,
            clock: zeros(if call.engine.chain.last.clocks.is_empty() { 0 } else { points })?,
            factors: with_capacity(segments.len() * (columns + 1))?,
            tensors: Vec::new(),
            roots: with_capacity(segments.len() * roots.len())?,
        };
        for &segment in segments {
            if segment.stop == 1 {
                roots.fill(0.0);
            }
            weighted.add(call, half_life, call.streams.get(segment), roots);
        }
        let mut tensors = zeros(segments.len() * width)?;
        let walked = weighted.call(call).write(Slices::Streams, &mut tensors);
        walked.map_err(|error| in_segments(segments, error))?;
        Ok(Self { tensors, ..weighted })
    }

    /// The call whose streams are these segments, and whose rows are their tensors.
    pub fn call<'a, T: Real>(&'a self, outer: &'a Call<T>) -> Call<'a, f64> {
        let times = (!self.clock.is_empty()).then_some(Times::Seconds(&self.clock));
        let streams =
            Streams::trusted((&self.steps, &self.offsets), outer.streams.channels(), times);
        Call { engine: outer.engine.of_steps(), ..outer.on(streams) }
    }

    fn add<T: Real>(
        &mut self,
        call: &Call<T>,
        half_life: f64,
        segment: Stream<T>,
        roots: &mut [f64],
    ) {
        let (pattern, columns) = (&call.engine.chain.last, call.streams.channels());
        let (first, last) = (self.offsets[self.offsets.len() - 1], segment.points - 1);
        self.offsets.push(first + segment.points);
        let weights = &mut self.weights[first..][..segment.points];
        write_ages(call.engine.level, &segment, weights);
        weights[0] = decay(weights[0], half_life);
        with_simd!(call.engine.level, simd => weigh_ages(simd, &mut weights[1..], half_life));
        let steps = &mut self.steps[(first + 1) * columns..][..last * columns];
        // A loop over few channels costs more than its body, unless it is unrolled.
        let weighed = (segment.values, &weights[1..], pattern.summed);
        match columns {
            1 => write_steps(weighed, 1, steps),
            2 => write_steps(weighed, 2, steps),
            3 => write_steps(weighed, 3, steps),
            4 => write_steps(weighed, 4, steps),
            _ => write_steps(weighed, columns, steps),
        }
        if let Some(clock) = self.clock.get_mut(first..=first + last) {
            for point in 1..=last {
                clock[point] =
                    clock[point - 1] + weights[point] * segment.between(point - 1, point);
            }
        }
        for (column, root) in roots.iter_mut().enumerate() {
            let squares = steps.iter().skip(column).step_by(columns).map(|step| step * step).sum();
            self.factors.push(fade_root(root, weights[0], squares));
            if squares > 0.0 {
                let factor = root.recip();
                steps.iter_mut().skip(column).step_by(columns).for_each(|step| *step *= factor);
            }
        }
        self.factors.extend(std::iter::repeat_n(weights[0], columns + 1 - roots.len()));
        self.roots.extend(&*roots);
    }

    /// Writes the summary after a segment, from that `before` it, which it dilates.
    pub fn advance(
        &self,
        summarizer: &mut Summarizer,
        index: usize,
        (before, after): (&mut [f64], &mut [f64]),
    ) {
        let (width, roots) = (summarizer.work.width, summarizer.work.squares);
        let (before, factors) = (&mut before[..width], summarizer.pattern.columns + 1);
        if self.offsets[index + 1] == self.offsets[index] + 1 {
            before.fill(0.0);
        }
        summarizer.dilate(&self.factors[index * factors..][..factors], before);
        summarizer.product((before, &self.tensors[index * width..][..width]), &mut after[..width]);
        after[width..].copy_from_slice(&self.roots[index * roots..][..roots]);
    }
}

/// An error of work on weighted segments, as one that names the original stream.
pub(crate) fn in_segments(segments: &[Slice], error: Error) -> Error {
    match error {
        Error::Overflow { stream } => super::overflow(segments[stream]),
        other => other,
    }
}

/// A row, and the time from its last point to its query.
type Asked<'o, O> = Job<(&'o mut [O], f64)>;

impl<T: Real> Call<'_, T> {
    pub(crate) fn write_fading<O: Real>(
        &self,
        rows: Rows,
        half_life: f64,
        mut out: &mut [O],
    ) -> Result<()> {
        let (slices, stride) = (rows.windows().unwrap_or_default(), self.engine.width + rows.roots);
        let least = (TASK_CYCLES / (2 * self.engine.space().width() + 50) as f64) as usize;
        if rows.lags.is_empty() {
            let runs = runs_of_streams(&self.streams, slices, least).into_iter();
            let split = |run: Range<usize>| (out.split_off_mut(..run.len() * stride), &slices[run]);
            return self.control.for_chunks(
                &mut runs.map(split).collect::<Vec<_>>(),
                1,
                |_, task| {
                    let (out, slices) = &mut task[0];
                    self.write_each_point(
                        half_life,
                        slices,
                        out.take().unwrap_or_default().chunks_exact_mut(stride),
                    )
                },
            );
        }
        let mut jobs = with_capacity(slices.len())?;
        for ((&slice, &lag), row) in slices.iter().zip(rows.lags).zip(out.chunks_exact_mut(stride))
        {
            match slice.stop {
                0 => row.fill(O::default()),
                _ => jobs.push(Job { slice, row: (row, lag) }),
            }
        }
        jobs.sort_unstable_by_key(|job| (job.slice.stream, job.slice.stop));
        let (mut tasks, mut rest) = (Vec::new(), &mut jobs[..]);
        while let Some(first) = rest.first() {
            let (mut beyond, mut points) = (first.slice.stream, 0);
            while points < 8 * least.max(1) && beyond < self.streams.len() {
                (beyond, points) = (beyond + 1, points + self.streams.points(beyond));
            }
            let count = rest.partition_point(|job| job.slice.stream < beyond);
            tasks.extend(rest.split_off_mut(..count));
        }
        self.control.for_chunks(&mut tasks, 1, |_, task| self.write_queries(half_life, task[0]))
    }

    fn write_each_point<'o, O: Real>(
        &self,
        half_life: f64,
        slices: &[Slice],
        mut rows: impl Iterator<Item = &'o mut [O]>,
    ) -> Result<()> {
        let mut workspace = Workspace::new(self.engine)?;
        let (mut summary, mut writer) =
            (zeros(workspace.size)?, Writer::new(self.engine, &workspace, self.control)?);
        let (mut summarizer, mut first) = (workspace.on(self.engine), 0);
        while let Some(&Slice { stream, .. }) = slices.get(first) {
            let history = self.streams.get(self.streams.whole(stream));
            summary.fill(0.0);
            for (point, row) in rows.by_ref().take(history.points).enumerate() {
                if point % WATCHED_ROWS == 0 {
                    self.control.check()?;
                }
                if point > 0 {
                    let elapsed = history.between(point - 1, point);
                    let points = &history.values[(point - 1) * self.streams.channels()..];
                    summarizer.fading_step(
                        decay(elapsed, half_life),
                        (summarizer.pattern.step_ends(points), elapsed),
                        None,
                        &mut summary,
                    );
                }
                writer.summary().copy_from_slice(&summary);
                writer.write(stream, row)?;
            }
            first += history.points;
        }
        writer.flush()
    }

    /// Writes the rows of queries that are sorted by slice.
    fn write_queries<O: Real>(&self, half_life: f64, jobs: &mut [Asked<O>]) -> Result<()> {
        let segments = segments(&self.streams, half_life, jobs.iter().map(|job| job.slice));
        let mut workspace = Workspace::new(self.engine)?;
        let (mut roots, mut writer) =
            (vec![0.0; workspace.squares], Writer::new(self.engine, &workspace, self.control)?);
        let (mut before, mut summary) = (zeros(workspace.size)?, zeros(workspace.size)?);
        let batch = (BATCH_VALUES / workspace.width).clamp(LANES, 8 * LANES);
        let (mut summarizer, mut jobs) = (workspace.on(self.engine), jobs.iter_mut().peekable());
        for segments in segments.chunks(batch) {
            let weighted = Weighted::new(self, half_life, segments, &mut roots)?;
            for (index, segment) in segments.iter().enumerate() {
                std::mem::swap(&mut before, &mut summary);
                weighted.advance(&mut summarizer, index, (&mut before, &mut summary));
                while let Some(job) =
                    jobs.next_if(|job| job.slice == Slice { start: 0, ..*segment })
                {
                    writer.summary().copy_from_slice(&summary);
                    summarizer.fade(decay(job.row.1, half_life), writer.summary());
                    writer.write(segment.stream, std::mem::take(&mut job.row.0))?;
                }
            }
        }
        writer.flush()
    }
}
