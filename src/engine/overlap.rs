//! Overlapping windows, at a cost that barely grows with their length.
//!
//! Neighboring windows form a group around a *core* that all of them hold. Each is a suffix that
//! ends with the core, times a prefix that starts after it, and both grow one window at a time.
//! The cores are fewer windows, found in the same way. Nothing is ever divided out: that would
//! lose all accuracy far into a drifting stream.

use super::Goal;
use super::finish::Assembler;
use super::rows::{Call, Job, overflow};
use super::scratch::{Scratch, carve};
use super::store::{gather, store};
use super::tile::{Extent, Leg, Tile};
use super::worker::Worker;
use crate::algebra::program::Slot;
use crate::algebra::tensor::Side;
use crate::control::TASK_CYCLES;
use crate::error::Result;
use crate::simd::{LANES, Lanes, Real, with_simd};
use crate::streams::Slice;
use crate::streams::pattern::Part;

/// A group's suffixes should fit in the second cache.
const SUFFIX_VECTORS: usize = 1 << 12;
const GROUP_SIZES: (usize, usize) = (8, 64);

struct Group<'j, 'o, O> {
    jobs: &'j mut [Job<&'o mut [O]>],
    core: Vec<f64>,
}

/// How many of the leading jobs make one group.
fn group_size<R>(jobs: &[Job<R>], most: usize) -> usize {
    let first = jobs[0].slice;
    let follows = |pair: &&[Job<R>]| {
        let (before, next) = (pair[0].slice, pair[1].slice);
        next.stream == first.stream && next.start < first.stop && next.stop >= before.stop
    };
    1 + jobs.windows(2).take(most - 1).take_while(follows).count()
}

fn core<R>(jobs: &[Job<R>]) -> Slice {
    Slice { start: jobs[jobs.len() - 1].slice.start, ..jobs[0].slice }
}

impl<T: Real> Call<'_, T> {
    /// Writes the rows of jobs that are sorted by slice.
    pub(super) fn write_windows<O: Real>(
        &self,
        extent: Extent,
        jobs: &mut [Job<&mut [O]>],
    ) -> Result<()> {
        let Some((most, cycles)) = self.sharing(extent, jobs) else {
            return self.write_apart(extent, jobs);
        };
        let (width, mut rest) = (self.engine.space().width(), jobs);
        let mut groups = Vec::new();
        while !rest.is_empty() {
            let jobs;
            (jobs, rest) = rest.split_at_mut(group_size(rest, most));
            groups.push(Group { jobs, core: vec![0.0; width] });
        }
        let cores = groups.iter_mut().map(|g| Job { slice: core(g.jobs), row: &mut g.core[..] });
        self.write_windows(Extent::Body, &mut cores.collect::<Vec<_>>())?;

        groups.sort_by_key(|group| std::cmp::Reverse(group.jobs.len()));
        let tiles_per_task = (groups.len() as f64 * TASK_CYCLES / cycles) as usize / LANES + 1;
        self.control.for_chunks(&mut groups, tiles_per_task * LANES, |_, groups| {
            let mut joiner = Joiner::new(self, extent, groups[0].jobs.len());
            groups.chunks_mut(LANES).try_for_each(|groups| joiner.write(groups))
        })
    }

    /// The size of groups and their cost, if sharing is cheaper than taking each window apart.
    fn sharing<R>(&self, extent: Extent, jobs: &[Job<R>]) -> Option<(usize, f64)> {
        let (costs, walk) = (&self.engine.costs, self.engine.tile_cost(extent.goal()));
        let apart: f64 = jobs.iter().map(|job| walk.of(job.slice.steps())).sum();
        let each = 3.0 * costs.lane_product.min(costs.lane_step) + walk.of(0);
        if !costs.lanes_fit || apart <= each * jobs.len() as f64 {
            return None;
        }
        let fitting = SUFFIX_VECTORS / self.engine.space().width();
        let most = fitting.clamp(GROUP_SIZES.0, GROUP_SIZES.1).min(jobs.len().div_ceil(LANES));
        let (mut shared, mut rest) = (0.0, jobs);
        while !rest.is_empty() {
            let group;
            (group, rest) = rest.split_at(group_size(rest, most));
            let (first, last) = (group[0].slice, group[group.len() - 1].slice);
            let gap = |span: usize| self.extension_cost(span.div_ceil(group.len())).1;
            let gaps = gap(last.start - first.start) + gap(last.stop - first.stop);
            shared += group.len() as f64 * (gaps + costs.lane_product + walk.of(0));
            shared += costs.tensors.of(core(group).steps());
        }
        (shared < apart).then_some((most, shared / LANES as f64))
    }

    /// Whether to extend eight tensors step by step, and not by a walk and a product; and the cost.
    fn extension_cost(&self, steps: usize) -> (bool, f64) {
        let costs = &self.engine.costs;
        let stepwise = steps as f64 * costs.lane_step;
        let walked = costs.tensors.of(steps) + costs.lane_product;
        (stepwise <= walked, stepwise.min(walked))
    }
}

/// Works through eight groups side by side.
struct Joiner<'a, T> {
    room: Scratch,
    extender: Extender<'a, T>,
    extent: Extent,
    identity: Vec<Slot>,
    lengths: [usize; 5],
}

impl<'a, T: Real> Joiner<'a, T> {
    fn new(call: &'a Call<'a, T>, extent: Extent, most: usize) -> Self {
        let assembler = call.engine.assembler();
        let (width, ends) = (assembler.space.width(), assembler.pattern.columns + 1);
        let (identity, slots) = match extent {
            Extent::Whole => (Vec::new(), call.engine.readout().slots),
            Extent::Body => ((0..width as Slot).collect(), width),
        };
        let worker = Worker::new(call.engine, call.control);
        let room = Scratch::new(assembler.scratch().max(2 * width));
        let lengths = [most * width, width, slots, ends, ends];
        let extender = Extender { room, worker, call, assembler };
        Self { room: Scratch::new(lengths.iter().sum()), extender, extent, identity, lengths }
    }

    /// The groups come largest first, so those still at work are always the first lanes.
    fn write<O: Real>(&mut self, groups: &mut [Group<O>]) -> Result<()> {
        let Extender { call, assembler, .. } = self.extender;
        let (engine, level, pattern) = (call.engine, call.engine.level, assembler.pattern);
        let (width, count) = (assembler.space.width(), groups[0].jobs.len());
        let [suffixes, prefix, slots, first, last] = carve(&mut self.room, self.lengths);
        let slice = |group: &Group<O>, at: usize| group.jobs[at.min(group.jobs.len() - 1)].slice;

        let starts_move = groups.iter().any(|g| slice(g, 0).start < slice(g, count).start);
        prefix.fill(Lanes::ZERO);
        let seed = if starts_move { &mut suffixes[(count - 1) * width..] } else { &mut *prefix };
        let cores: Vec<_> = groups.iter().map(|group| &group.core[..]).collect();
        with_simd!(level, simd => gather(simd, &cores, |column, lanes| seed[column] = lanes));
        for at in (0..count - 1).rev().filter(|_| starts_move) {
            let [suffix, shorter] = carve(&mut suffixes[at * width..], [width; 2]);
            suffix.copy_from_slice(shorter);
            self.extender.extend(Side::Front, suffix, groups.len(), |lane| {
                let (own, next) = (slice(&groups[lane], at), slice(&groups[lane], at + 1));
                Slice { stop: next.start + 1, ..own }
            })?;
        }

        for at in 0..count {
            let active = groups.partition_point(|group| group.jobs.len() > at);
            let groups = &mut groups[..active];
            self.extender.extend(Side::Back, prefix, active, |lane| {
                let (before, own) = (slice(&groups[lane], at.max(1) - 1), slice(&groups[lane], at));
                Slice { start: before.stop - 1, ..own }
            })?;
            let tensor = &mut slots[..width];
            if starts_move {
                assembler.space.product(level, (&suffixes[at * width..][..width], prefix), tensor);
            } else {
                tensor.copy_from_slice(prefix);
            }
            let mut columns = &self.identity;
            if self.extent == Extent::Whole {
                if assembler.finishes() {
                    let leg = |lane: usize| Leg::whole(call.streams.get(slice(&groups[lane], at)));
                    let tile = Tile::new(active, Extent::Whole, leg);
                    for (part, end) in [(Part::Head, &mut *first), (Part::Tail, &mut *last)] {
                        let unread = if pattern.steps(part) > 0 { 0 } else { pattern.columns };
                        for (column, value) in end.iter_mut().enumerate().skip(unread) {
                            *value =
                                tile.gather(|leg| pattern.end_value(&leg.stream, part, column));
                        }
                    }
                    let room = &mut *self.extender.room;
                    with_simd!(level, simd => assembler.finish(simd, [first, last], tensor, room));
                }
                engine.readout().run(level, slots);
                columns = &engine.readout().columns;
            }
            let mut rows: [&mut [O]; LANES] = Default::default();
            rows.iter_mut().zip(&mut *groups).for_each(|(row, group)| *row = group.jobs[at].row);
            if let Some(lane) = store(level, slots, columns, &mut rows[..active]) {
                return Err(overflow(slice(&groups[lane], at)));
            }
        }
        Ok(())
    }
}

/// Attaches the bodies of slices to eight tensors.
struct Extender<'a, T> {
    room: Scratch,
    worker: Worker<'a, T>,
    call: &'a Call<'a, T>,
    assembler: Assembler<'a>,
}

impl<T: Real> Extender<'_, T> {
    fn extend(
        &mut self,
        side: Side,
        tensor: &mut [Lanes],
        count: usize,
        slice: impl Fn(usize) -> Slice,
    ) -> Result<()> {
        let (call, Assembler { pattern, space }) = (self.call, self.assembler);
        let tile = Tile::new(count, Extent::Body, |lane| Leg::whole(call.streams.get(slice(lane))));
        call.control.check()?;
        if !call.extension_cost(tile.longest).0 {
            let plan = self.worker.run(Goal::Tensors, &tile)?;
            let [attached, joined] = carve(&mut self.room, [tensor.len(); 2]);
            for (value, &slot) in attached.iter_mut().zip(&plan.program.columns) {
                *value = self.worker.slots[slot as usize];
            }
            space.product(call.engine.level, side.order(tensor, attached), joined);
            tensor.copy_from_slice(joined);
            return Ok(());
        }
        let (step, room) = self.room.split_at_mut(pattern.channels());
        let mut chunks = self.worker.feed.chunks(&tile);
        while let Some(chunk) = side.next(&mut chunks) {
            let steps = self.worker.feed.load(&tile, chunk);
            let mut indices = 0..steps.count;
            with_simd!(call.engine.level, simd => {
                while let Some(index) = side.next(&mut indices) {
                    for (channel, value) in step.iter_mut().enumerate() {
                        *value = steps.rows[channel * steps.stride + index];
                    }
                    space.attach_segment(simd, side, tensor, step, room);
                }
            });
        }
        Ok(())
    }
}
