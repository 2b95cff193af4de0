//! Scheduling gradients. Each task owns the gradient of a run of streams.

mod factors;
mod fading;
mod horner;
mod kernel;
mod legs;
mod overlap;
mod prefixes;
mod reverse;
mod rows;
mod scale;
mod scatter;
mod stepper;

use crate::algebra::convert;
use crate::control::TASK_CYCLES;
use crate::engine::Goal;
use crate::engine::routes::alone::Route;
use crate::engine::routes::mean::check_weights;
use crate::engine::routes::overlap::group_size;
use crate::engine::routes::pieces::pieces;
use crate::engine::routes::staged::{Staged, embed_back};
use crate::engine::routes::{Call, Job, Unit};
use crate::engine::walk::tile::Extent;
use crate::error::{Error, Few, Result, check_length, reserve, with_capacity, zeros};
use crate::simd::{LANES, Real};
use crate::streams::Slice;
use reverse::Reverser;
use scatter::Patch;

/// A gradient costs about this many forward passes.
pub(crate) const COST: f64 = 4.0;

/// A batch of long windows may hold a few tensors for each, of this many values in all.
const SHARED_VALUES: usize = 1 << 21;

/// Two tensors are kept for each piece of a long stream.
const MAX_TILES: usize = 8;
const MAX_TASK_ROWS: usize = 512;

/// A row's cotangent, and the position of its slice in the gradient.
pub(crate) type Seed<'c, C> = (&'c [C], usize);

/// What a gradient is taken of.
#[derive(Clone, Copy)]
pub(crate) enum Cotangent<'c, T> {
    /// One for each row.
    Rows(&'c [T]),
    /// One for the mean of the rows, which may have weights.
    Mean(&'c [T], Option<&'c [f64]>),
}

impl<'c, T: Real> Cotangent<'c, T> {
    /// The values, the distance between rows in them, and the total weight of the rows.
    fn layout(self, rows: usize, width: usize) -> Result<(&'c [T], usize, f64)> {
        let (values, stride, total) = match self {
            Self::Rows(values) => (values, width, 1.0),
            Self::Mean(values, None) => (values, 0, rows as f64),
            Self::Mean(values, Some(weights)) => {
                check_weights(weights, rows)?;
                (values, 0, weights.iter().sum())
            }
        };
        check_length(
            "cotangent",
            values.len(),
            if stride == 0 { width } else { rows.saturating_mul(width) },
        )?;
        if total == 0.0 {
            return Err(Error::argument(
                "streams",
                "has no streams with any weight, so it has no mean",
            ));
        }
        Ok((values, stride, total))
    }
}

impl<T: Real> Call<'_, T> {
    /// Writes the gradient of `cotangent · rows` for all points, stream after stream.
    pub fn gradient(
        &self,
        windows: Option<&[Slice]>,
        seeds: Cotangent<T>,
        mut out: &mut [T],
    ) -> Result<()> {
        let (streams, width, columns) = (&self.streams, self.engine.width, self.streams.channels());
        let slice = |row: usize| windows.map_or_else(|| streams.whole(row), |slices| slices[row]);
        let (cotangent, stride, total) =
            seeds.layout(windows.map_or(streams.len(), <[_]>::len), width)?;
        let mut order = Vec::new();
        if let Some(slices) = windows {
            reserve(&mut order, slices.len())?;
            order.extend((0..slices.len()).filter(|&row| slices[row].stop > slices[row].start));
            order.sort_unstable_by_key(|&row| (slices[row], row));
        }

        let each = (self.engine.cycles(streams.len(), streams.total_points())
            - self.engine.costs.planning)
            / streams.len().max(1) as f64;
        let enough = ((TASK_CYCLES / each) as usize).max(if streams.is_array() {
            0
        } else {
            (streams.len() / 16).min(8 * LANES)
        });
        let per_task = enough.clamp(1, MAX_TASK_ROWS).next_multiple_of(LANES);
        let mut tasks = Few::new();
        for first in (0..streams.len()).step_by(per_task) {
            let own = first..streams.len().min(first + per_task);
            let (size, gradient): (usize, _);
            size = own.clone().map(|stream| streams.points(stream) * columns).sum();
            (gradient, out) = out.split_at_mut(size);
            tasks.push((own, gradient));
        }

        self.control.for_chunks(&mut tasks, 1, |_, task| {
            let (own, gradient) = &mut task[0];
            let mut starts = Few::with_capacity(own.len() + 1);
            starts.push(0);
            own.clone()
                .for_each(|i| starts.push(starts[i - own.start] + streams.points(i) * columns));
            let bound = |stream| order.partition_point(|&row| slice(row).stream < stream);
            let rows =
                if windows.is_some() { bound(own.start)..bound(own.end) } else { own.clone() };
            let mut jobs = with_capacity(rows.len())?;
            jobs.extend(rows.map(|at| {
                let row = if windows.is_some() { order[at] } else { at };
                let slice = slice(row);
                let position = starts[slice.stream - own.start] + slice.start * columns;
                Job { slice, row: (&cotangent[row * stride..][..width], position) }
            }));
            own.clone().try_for_each(|stream| self.check_lone_point(stream))?;
            if windows.is_some() {
                gradient.fill(T::default());
            }
            if jobs.is_empty() {
                return Ok(());
            }
            let Patch { start, mut values } = self.patch(&jobs)?;
            if let Cotangent::Mean(_, weights) = seeds {
                for (stream, bounds) in own.clone().zip(starts.windows(2)) {
                    let share = weights.map_or(1.0, |weights| weights[stream]) / total;
                    values[bounds[0]..bounds[1]].iter_mut().for_each(|value| *value *= share);
                }
            }
            if convert(self.engine.level, &values, &mut gradient[start..]) {
                return Ok(());
            }
            // A cotangent that is not finite reaches the gradient, so it is only sought now.
            rows::check_cotangent(cotangent, width)?;
            let at = gradient.iter().position(|value| !value.widen().is_finite()).unwrap_or(0);
            Err(Error::Overflow { stream: own.start + starts.partition_point(|&s| s <= at) - 1 })
        })
    }

    /// The sum of so many patches, each of which starts no earlier than the one before.
    fn sum_patches(
        &self,
        count: usize,
        patch: impl Fn(usize) -> Result<Patch> + Sync,
    ) -> Result<Patch> {
        let merged = |early: Result<Patch>, late: Result<Patch>| early?.merged(late?);
        self.control.reduce(0..count, &|index| patch(index).map(Ok), &merged)?
    }

    /// The gradient of jobs that are sorted by position.
    fn patch(&self, jobs: &[Job<Seed<T>>]) -> Result<Patch> {
        if let Some(patch) = self.prefix_patch(jobs) {
            return patch;
        }
        let longest = jobs.iter().map(|job| job.slice.steps()).max().unwrap_or(0);
        let mut size = MAX_TASK_ROWS;
        if jobs.len() > size {
            // Each batch reverses its first window afresh, so long windows go in large ones.
            size = size.max(longest.min(SHARED_VALUES / self.engine.space().width()));
        }
        let batch = |index: usize| &jobs[index * size..jobs.len().min((index + 1) * size)];
        self.sum_patches(jobs.len().div_ceil(size), |index| self.staged_patch(batch(index)))
    }

    fn zero_patch<C>(&self, jobs: &[Job<Seed<C>>]) -> Result<Patch> {
        let end =
            |job: &Job<Seed<C>>| job.row.1 + (job.slice.steps() + 1) * self.streams.channels();
        Patch::zeros(jobs[0].row.1..jobs.iter().map(end).max().unwrap_or(0))
    }

    /// The gradient of jobs that are sorted by position, through the whole chain.
    fn staged_patch(&self, jobs: &[Job<Seed<T>>]) -> Result<Patch> {
        let earlier = &self.engine.chain.earlier;
        let mut patch = self.zero_patch(jobs)?;
        if earlier.is_empty() {
            let is_whole = |job: &Job<_>| job.slice == self.streams.whole(job.slice.stream);
            let most = match jobs.iter().all(is_whole) {
                true => 1,
                false => (SHARED_VALUES / self.engine.space().width()).max(LANES),
            };
            let (mut apart, mut rest) = (Few::with_capacity(jobs.len()), jobs);
            while !rest.is_empty() {
                let group;
                (group, rest) = rest.split_at(group_size(rest, most));
                if group.len() > 1 && self.shares_gradient(group) {
                    self.add_shared(group, &mut patch)?;
                } else {
                    apart.extend_from_slice(group);
                }
            }
            self.add_apart(&mut apart, &mut patch)?;
            return Ok(patch);
        }
        for jobs in jobs.chunks(Staged::SLICES_AT_ONCE) {
            Staged::new(self, jobs.iter().map(|job| job.slice))?.run(self, |call| {
                let (mut inner, mut starts) = (Vec::new(), vec![0]);
                for (stream, job) in jobs.iter().enumerate() {
                    inner.push(Job {
                        slice: call.streams.whole(stream),
                        row: (job.row.0, starts[stream]),
                    });
                    starts.push(
                        starts[stream] + call.streams.points(stream) * call.streams.channels(),
                    );
                }
                let mut embedded = call.zero_patch(&inner)?;
                call.add_apart(&mut inner, &mut embedded)?;
                for (job, own) in jobs.iter().zip(starts.windows(2)) {
                    let of_embedded = embedded.values[own[0]..own[1]].to_vec();
                    let gradient = embed_back(earlier, job.slice.steps() + 1, of_embedded);
                    patch.add(job.row.1, 1.0, &gradient);
                }
                Ok(())
            })?;
        }
        Ok(patch)
    }

    /// Adds each job's gradient on its own, through the fused pattern. Reorders the jobs.
    fn add_apart<C: Real>(&self, jobs: &mut [Job<Seed<C>>], patch: &mut Patch) -> Result<()> {
        let mut reverser = None;
        for Unit { jobs, route } in self.units(Goal::Rows, self.has_whole_tensors(), jobs) {
            if let Some(Route::Horner) = route {
                self.add_by_horner::<f64, C>(&[jobs], patch)?;
                continue;
            }
            if let Some(Route::Pieces(tiles)) = route {
                let own = self.patch_in_pieces(&jobs[0], tiles.min(MAX_TILES))?;
                patch.add(own.start, 1.0, &own.values);
                continue;
            }
            let (tile, seed) =
                (self.tile(Extent::Whole, jobs), |lane: usize| jobs[lane.min(jobs.len() - 1)].row);
            let cotangents: [_; LANES] = std::array::from_fn(|lane| seed(lane).0);
            let positions: [_; LANES] = std::array::from_fn(|lane| seed(lane).1);
            let reverser = match &mut reverser {
                Some(reverser) => reverser,
                none => none.insert(Reverser::new(self.engine, self.control)?),
            };
            reverser.run(
                (Goal::Rows, &tile),
                &cotangents[..tile.count],
                (&positions[..tile.count], patch),
            )?;
        }
        Ok(())
    }

    /// Goes back through the readout and the products, which gives each piece its own cotangent.
    fn patch_in_pieces<C: Real>(&self, job: &Job<Seed<C>>, tiles: usize) -> Result<Patch> {
        let (engine, stream, (cotangent, position)) =
            (self.engine, self.streams.get(job.slice), job.row);
        let (readout, width) = (engine.readout(self.control)?, engine.space().width());
        let tile = |index| pieces(stream, Extent::Whole, (index, tiles));
        let mut tensors = zeros(tiles * LANES * width)?;
        self.control.for_chunks(&mut tensors, LANES * width, |start, out| {
            self.tensors(&tile(start / (LANES * width)), out)
        })?;
        // Prefix `i` is the product of the pieces before piece `i`.
        let mut prefixes = zeros(tensors.len() + readout.slots)?;
        for (i, piece) in tensors.chunks_exact(width).enumerate() {
            self.control.check()?;
            let (before, next) = prefixes[i * width..].split_at_mut(width);
            engine.product((before, piece), &mut next[..width]);
        }
        let (prefixes, slots) = prefixes.split_at_mut(tensors.len());
        let mut outer = zeros(readout.slots)?;
        engine.read_back(readout, slots, cotangent, &mut outer);
        outer.truncate(width);
        let (mut of_prefix, mut of_piece) = (zeros(width)?, zeros(width)?);
        for (piece, prefix) in
            tensors.chunks_exact_mut(width).zip(prefixes.chunks_exact(width)).rev()
        {
            self.control.check()?;
            engine.product_back((prefix, piece), &outer, (&mut of_prefix, &mut of_piece));
            piece.copy_from_slice(&of_piece);
            std::mem::swap(&mut outer, &mut of_prefix);
        }

        let (pattern, columns) = (&engine.chain.last, self.streams.channels());
        let patch = |index: usize| {
            let tile = tile(index);
            let (first, last) = (&tile.legs[0], &tile.legs[LANES - 1]);
            // The tail of a running sum reaches back to every point.
            let start = if pattern.summed { 0 } else { first.first };
            let end = last.first + last.steps + 1;
            let mut patch = Patch::zeros(position + start * columns..position + end * columns)?;
            let cotangents: Vec<_> =
                tensors.chunks_exact(width).skip(index * LANES).take(LANES).collect();
            let mut reverser = Reverser::new(engine, self.control)?;
            reverser.run((Goal::Tensors, &tile), &cotangents, (&[position; LANES], &mut patch))?;
            Ok(patch)
        };
        self.sum_patches(tiles, patch)
    }
}
