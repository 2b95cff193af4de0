//! Scheduling: from the slices of a call to tiles and streams that go alone, across threads.

pub(crate) mod alone;
mod columns;
mod displacement;
pub(crate) mod fading;
pub(crate) mod finished;
mod horner;
pub(crate) mod mean;
pub(crate) mod overlap;
pub(crate) mod pieces;
pub(crate) mod rows;
pub(crate) mod staged;

use crate::control::{Control, TASK_CYCLES};
use crate::engine::scratch::carve;
use crate::engine::walk::store::prefetch_start;
use crate::engine::walk::tile::{Extent, Leg, Tile};
use crate::engine::walk::worker::Worker;
use crate::engine::{Engine, Goal, Output};
use crate::error::{Error, Few, Result};
use crate::simd::{LANES, Real};
use crate::streams::{Slice, Stream, Streams};
use alone::Route;

/// Rows are sorted by length among this many neighbors.
const NEIGHBORS: usize = 1024;

/// Windows share work among this many neighbors or, since each batch walks its first window
/// afresh, as many as the longest has steps.
const WINDOW_NEIGHBORS: usize = 1 << 14;

/// A slice, and where its row goes or comes from.
#[derive(Clone, Copy)]
pub(crate) struct Job<R> {
    pub slice: Slice,
    pub row: R,
}

/// Jobs that run together: a tile, or one job by another route.
pub(crate) struct Unit<'j, R> {
    pub jobs: &'j mut [Job<R>],
    pub route: Option<Route>,
}

/// The slices that get a row.
#[derive(Clone, Copy)]
pub(crate) enum Slices<'a> {
    /// Every stream, whole.
    Streams,
    /// These, which seldom overlap.
    Apart(&'a [Slice]),
    /// These, which may share much of their work.
    Windows(&'a [Slice]),
}

/// One call on one batch.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a, T> {
    pub engine: &'a Engine,
    pub streams: Streams<'a, T>,
    pub control: Control<'a>,
}

impl Extent {
    /// A body alone is of use only as a factor.
    pub(crate) fn goal(self) -> Goal {
        if self == Self::Whole { Goal::Rows } else { Goal::Tensors }
    }
}

impl<'a, T: Real> Call<'a, T> {
    /// Checks the input as far as `work` would not notice faults itself, and runs it.
    ///
    /// A NaN or infinity in a step reaches the result, so most calls search for one only then.
    pub fn checked<R>(&self, sees_all: bool, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let chain = &self.engine.chain;
        chain.check(self.streams.channels(), self.streams.times().is_some())?;
        if !sees_all || chain.last.summed || matches!(self.engine.output, Output::Words(_)) {
            self.check_finite()?;
            return work();
        }
        work().or_else(|error| match error {
            Error::Overflow { .. } => self.check_finite().and(Err(error)),
            _ => Err(error),
        })
    }

    fn check_finite(&self) -> Result<()> {
        let count = self.streams.len();
        let values = self.streams.total_points() * self.streams.channels();
        let tasks = (values / TASK_CYCLES as usize).clamp(1, count.max(1));
        let task = |index: usize| {
            let mut own = index * count / tasks..(index + 1) * count / tasks;
            own.try_for_each(|stream| self.streams.check_stream(stream))
        };
        self.control.reduce(0..tasks, &task, &|(), ()| ())
    }

    /// In a stream without a step, nothing else would look at the only point.
    #[inline(always)]
    pub(crate) fn check_lone_point(&self, stream: usize) -> Result<()> {
        match self.streams.points(stream) {
            1 => self.streams.check_stream(stream).or(Err(Error::Overflow { stream })),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn slice(&self, slices: Slices, row: usize) -> Slice {
        match slices {
            Slices::Streams => self.streams.whole(row),
            Slices::Apart(slices) | Slices::Windows(slices) => slices[row],
        }
    }

    /// Writes one row for each slice.
    pub fn write<O: Real>(&self, slices: Slices, out: &mut [O]) -> Result<()> {
        let (width, shares) = (self.engine.width, matches!(slices, Slices::Windows(_)));
        if !self.engine.chain.earlier.is_empty() {
            return self.write_staged(slices, out);
        }
        if self.engine.needs_only_displacement() {
            return self.write_displacements(slices, out);
        }
        let (done, out) =
            if matches!(slices, Slices::Streams) { self.write_array(out)? } else { (0, out) };
        let neighbors = match slices {
            Slices::Windows(slices) => {
                slices.iter().map(|slice| slice.steps()).fold(WINDOW_NEIGHBORS, usize::max)
            }
            _ => NEIGHBORS,
        };
        self.control.for_chunks(out, neighbors * width, |start, out| {
            let mut jobs = self.jobs(slices, done + start / width, out)?;
            if shares {
                jobs.sort_unstable_by_key(|job| job.slice);
                self.write_windows(Extent::Whole, &mut jobs)
            } else {
                self.write_apart(Extent::Whole, &mut jobs)
            }
        })
    }

    /// Writes the full tiles of an array, which need no jobs or sorting.
    /// Returns the number of their rows, and the rest of `out`.
    fn write_array<'o, O: Real>(&self, out: &'o mut [O]) -> Result<(usize, &'o mut [O])> {
        let (engine, count) = (self.engine, self.streams.len() / LANES * LANES);
        let steps =
            if count > 0 && self.streams.is_array() { self.streams.points(0) - 1 } else { 0 };
        if steps == 0 || engine.route_alone(Goal::Rows, true, [steps; LANES].into_iter()).is_some()
        {
            return Ok((0, out));
        }
        let (tiled, rest) = out.split_at_mut(count * engine.width);
        let (size, per_task) =
            (LANES * engine.width, (TASK_CYCLES / engine.costs.rows.of(steps)) as usize);
        self.control.for_chunks(tiled, per_task.max(1) * size, |start, out| {
            let (mut worker, first) = (Worker::new(engine, self.control)?, start / engine.width);
            let leg = |lane| Leg::whole(self.streams.get(self.streams.whole(first + lane)));
            let mut tile = Tile::new(LANES, Extent::Whole, leg);
            for (index, out) in out.chunks_exact_mut(size).enumerate() {
                if index > 0 {
                    tile.skip(LANES * (steps + 1), self.streams.channels());
                }
                if let Some(lane) =
                    worker.write(Goal::Rows, &tile, &mut carve(out, [engine.width; LANES]))?
                {
                    return Err(Error::Overflow { stream: first + index * LANES + lane });
                }
            }
            Ok(())
        })?;
        Ok((count, rest))
    }

    /// The jobs of the rows in `out`, from row `first` on. Empty slices get their zeros here.
    pub(crate) fn jobs<'o, O: Real>(
        &self,
        slices: Slices,
        first: usize,
        out: &'o mut [O],
    ) -> Result<Vec<Job<&'o mut [O]>>> {
        let rows = out.chunks_exact_mut(self.engine.width);
        let mut jobs = Vec::with_capacity(rows.len());
        for (index, row) in (first..).zip(rows) {
            let slice = self.slice(slices, index);
            if slice.stop == slice.start {
                row.fill(O::default());
                continue;
            }
            self.check_lone_point(slice.stream)?;
            jobs.push(Job { slice, row });
        }
        Ok(jobs)
    }

    /// Writes each job's row on its own. Reorders the jobs.
    pub(crate) fn write_apart<O: Real>(
        &self,
        extent: Extent,
        jobs: &mut [Job<&mut [O]>],
    ) -> Result<()> {
        let Some(longest) = jobs.iter().map(|job| job.slice.steps()).max() else { return Ok(()) };
        let per_task = (TASK_CYCLES / self.engine.tile_cost(extent.goal()).of(longest)) as usize;
        let mut units = self.units(extent.goal(), true, jobs);
        self.control.for_chunks(&mut units, per_task.max(1), |_, units| {
            let mut worker = None;
            let mut units = units.iter_mut().peekable();
            while let Some(Unit { jobs, route }) = units.next() {
                // The feed fetches ahead in an array, but cannot know where other streams start.
                if let Some(next) = units.peek().filter(|_| !self.streams.is_array()) {
                    for Stream { values, points, .. } in
                        next.jobs.iter().map(|job| self.streams.get(job.slice))
                    {
                        prefetch_start(&values[..points * self.streams.channels()]);
                    }
                }
                if let Some(route) = *route {
                    self.write_alone(extent, route, jobs[0].slice, jobs[0].row)?;
                    continue;
                }
                let tile = self.tile(extent, jobs);
                let mut rows: [&mut [O]; LANES] = Default::default();
                rows.iter_mut().zip(jobs.iter_mut()).for_each(|(row, job)| *row = job.row);
                let worker = match &mut worker {
                    Some(worker) => worker,
                    none => none.insert(Worker::new(self.engine, self.control)?),
                };
                if let Some(lane) = worker.write(extent.goal(), &tile, &mut rows[..tile.count])? {
                    return Err(overflow(jobs[lane].slice));
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    pub(crate) fn tile<R>(&self, extent: Extent, jobs: &[Job<R>]) -> Tile<'a, T> {
        Tile::new(
            jobs.len(),
            extent,
            #[inline(always)]
            |lane| Leg::whole(self.streams.get(jobs[lane].slice)),
        )
    }

    /// Groups jobs of like length into tiles, and sets aside those that are cheaper alone.
    pub(crate) fn units<'j, R>(
        &self,
        goal: Goal,
        horner_allowed: bool,
        mut jobs: &'j mut [Job<R>],
    ) -> Few<Unit<'j, R>> {
        jobs.sort_by_key(|job| std::cmp::Reverse(job.slice.steps()));
        let mut units = Few::with_capacity(jobs.len().div_ceil(LANES));
        let mut known_good = None;
        while !jobs.is_empty() {
            let count = jobs.len().min(LANES);
            let (longest, shortest) = (jobs[0].slice.steps(), jobs[count - 1].slice.steps());
            let mut route = None;
            if known_good != Some((count, longest, shortest)) {
                let steps = jobs[..count].iter().map(|job| job.slice.steps());
                route = self.engine.route_alone(goal, horner_allowed, steps);
                known_good = route.is_none().then_some((count, longest, shortest));
            }
            let taken;
            (taken, jobs) = jobs.split_at_mut(if route.is_some() { 1 } else { count });
            units.push(Unit { jobs: taken, route });
        }
        units
    }
}

pub(crate) fn overflow(slice: Slice) -> Error {
    Error::Overflow { stream: slice.stream }
}
