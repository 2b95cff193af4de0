//! Overlapping windows, at a cost that barely grows with their length.
//!
//! Neighboring windows form a group around a *core* that all of them hold. Each is a suffix that
//! ends with the core, times a prefix that starts after it, and both grow one window at a time.
//! The cores are fewer windows, found in the same way. Nothing is ever divided out: that would
//! lose all accuracy far into a drifting stream.

use std::ops::Range;

use super::{Call, Job, overflow};
use crate::algebra::program::{Slot, in_order};
use crate::algebra::tensor::Side;
use crate::control::TASK_CYCLES;
use crate::engine::Goal;
use crate::engine::scratch::{Scratch, carve};
use crate::engine::tensors::assembler::Assembler;
use crate::engine::walk::store::{gather, store};
use crate::engine::walk::tile::{Extent, Leg, Tile};
use crate::engine::walk::worker::Worker;
use crate::error::{Result, zeros};
use crate::simd::{LANES, Lanes, Real, with_simd};
use crate::streams::pattern::Part;
use crate::streams::{Slice, Stream};

/// A group's suffixes should fit in the second cache.
const SUFFIX_VECTORS: usize = 1 << 12;
const GROUP_SIZES: (usize, usize) = (8, 64);

/// Windows that all start together have no suffixes to store.
const EXPANDING_GROUP_SIZE: usize = 512;

struct Group<'j, 'o, O> {
    jobs: &'j mut [Job<&'o mut [O]>],
    core: &'j [f64],
}

/// How many of the leading jobs make one group.
pub(crate) fn group_size<R>(jobs: &[Job<R>], most: usize) -> usize {
    let first = jobs[0].slice;
    let follows = |pair: &&[Job<R>]| {
        let (before, next) = (pair[0].slice, pair[1].slice);
        next.stream == first.stream && next.start < first.stop && next.stop >= before.stop
    };
    1 + jobs.windows(2).take(most - 1).take_while(follows).count()
}

/// The points that all windows of a group hold.
pub(crate) fn core<R>(jobs: &[Job<R>]) -> Slice {
    Slice { start: jobs[jobs.len() - 1].slice.start, ..jobs[0].slice }
}

fn starts_move<O>(groups: &[Group<O>]) -> bool {
    groups.iter().any(|group| group.jobs[0].slice.start < core(group.jobs).start)
}

impl<T: Real> Call<'_, T> {
    /// Writes the rows of jobs that are sorted by slice.
    pub(crate) fn write_windows<O: Real>(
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
            groups.push(Group { jobs, core: &[] });
        }
        let mut cores = zeros(groups.len() * width)?;
        let rows = groups.iter().zip(cores.chunks_exact_mut(width));
        let mut core_jobs: Vec<_> = rows.map(|(g, row)| Job { slice: core(g.jobs), row }).collect();
        self.write_windows(Extent::Body, &mut core_jobs)?;
        groups.iter_mut().zip(cores.chunks_exact(width)).for_each(|(group, row)| group.core = row);

        groups.sort_by_key(|group| std::cmp::Reverse(group.jobs.len()));
        let tiles_per_task = (groups.len() as f64 * TASK_CYCLES / cycles) as usize / LANES + 1;
        self.control.for_chunks(&mut groups, tiles_per_task * LANES, |_, groups| {
            let suffixes = if starts_move(groups) { groups[0].jobs.len() } else { 0 };
            let mut joiner = Joiner::new(self, extent, suffixes)?;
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
        let most = match jobs.iter().all(|job| job.slice.start == jobs[0].slice.start) {
            true => EXPANDING_GROUP_SIZE,
            false => fitting.clamp(GROUP_SIZES.0, GROUP_SIZES.1),
        };
        let most = most.min(jobs.len().div_ceil(LANES));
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
    scratch: Scratch,
    extender: Extender<'a, T>,
    extent: Extent,
    identity: Vec<Slot>,
    lengths: [usize; 5],
}

impl<'a, T: Real> Joiner<'a, T> {
    fn new(call: &'a Call<'a, T>, extent: Extent, suffixes: usize) -> Result<Self> {
        let assembler = call.engine.assembler();
        let (width, ends) = (assembler.space.width(), assembler.pattern.columns + 1);
        let readout = call.engine.readout(call.control)?;
        let (identity, slots) =
            (in_order(width)?, if extent == Extent::Whole { readout.slots } else { width });
        let worker = Worker::new(call.engine, call.control)?;
        let scratch = Scratch::new((ends + assembler.scratch()).max(2 * width))?;
        let lengths = [suffixes * width, width, slots, ends, ends];
        let extender = Extender { scratch, worker, call, assembler };
        let scratch = Scratch::new(lengths.iter().sum())?;
        Ok(Self { scratch, extender, extent, identity, lengths })
    }

    /// The groups come largest first, so those still at work are always the first lanes.
    fn write<O: Real>(&mut self, groups: &mut [Group<O>]) -> Result<()> {
        let Extender { call, assembler, .. } = self.extender;
        let (engine, level, pattern) = (call.engine, call.engine.level, assembler.pattern);
        let (width, count) = (assembler.space.width(), groups[0].jobs.len());
        let [suffixes, prefix, slots, first, last] = carve(&mut self.scratch, self.lengths);
        let slice = |group: &Group<O>, at: usize| group.jobs[at.min(group.jobs.len() - 1)].slice;

        let whole = |group: &Group<O>| call.streams.get(call.streams.whole(slice(group, 0).stream));
        let streams: Vec<_> = groups.iter().map(whole).collect();
        let starts_move = starts_move(groups);
        prefix.fill(Lanes::ZERO);
        let seed = if starts_move { &mut suffixes[(count - 1) * width..] } else { &mut *prefix };
        let cores: Vec<_> = groups.iter().map(|group| group.core).collect();
        seed[..width].fill(Lanes::ZERO);
        gather(level, &cores, &self.identity, seed);
        for at in (0..count - 1).rev().filter(|_| starts_move) {
            let [suffix, shorter] = carve(&mut suffixes[at * width..], [width; 2]);
            suffix.copy_from_slice(shorter);
            let steps = |lane| slice(&groups[lane], at).start..slice(&groups[lane], at + 1).start;
            self.extender.extend(Side::Front, suffix, &streams, steps)?;
        }

        let (mut active, readout) = (groups.len(), engine.readout(call.control)?);
        let only_stores =
            self.extent == Extent::Body || !assembler.finishes() && readout.slots == width;
        let columns = if self.extent == Extent::Body { &self.identity } else { &readout.columns };
        for at in 0..count {
            while groups[active - 1].jobs.len() <= at {
                active -= 1;
            }
            let groups = &mut groups[..active];
            let last_point = |lane: usize, at: usize| groups[lane].jobs[at].slice.stop - 1;
            let steps = |lane| last_point(lane, at.max(1) - 1)..last_point(lane, at);
            self.extender.extend(Side::Back, prefix, &streams[..active], steps)?;
            let tensor = &mut slots[..width];
            if starts_move {
                assembler.space.product(level, (&suffixes[at * width..][..width], prefix), tensor);
            } else if !only_stores {
                tensor.copy_from_slice(prefix);
            }
            if !only_stores {
                if assembler.finishes() {
                    let tile = Tile::new(
                        active,
                        Extent::Whole,
                        #[inline(always)]
                        |lane| Leg::whole(call.streams.get(groups[lane].jobs[at].slice)),
                    );
                    for (part, end) in [(Part::Head, &mut *first), (Part::Tail, &mut *last)] {
                        let unread = if pattern.steps(part) > 0 { 0 } else { pattern.columns };
                        for (column, value) in end.iter_mut().enumerate().skip(unread) {
                            *value =
                                tile.gather(|leg| pattern.end_value(&leg.stream, part, column));
                        }
                    }
                    let scratch = &mut *self.extender.scratch;
                    with_simd!(level, simd => assembler.finish(simd, [first, last], tensor, scratch));
                }
                readout.run(level, slots);
            }
            let slots = if only_stores && !starts_move { &*prefix } else { &*slots };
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
    scratch: Scratch,
    worker: Worker<'a, T>,
    call: &'a Call<'a, T>,
    assembler: Assembler<'a>,
}

impl<T: Real> Extender<'_, T> {
    /// Attaches the steps `steps(lane)` of `streams[lane]`.
    #[inline(always)]
    fn extend(
        &mut self,
        side: Side,
        tensor: &mut [Lanes],
        streams: &[Stream<T>],
        steps: impl Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        let mut ranges: [Range<usize>; LANES] = Default::default();
        (0..streams.len()).for_each(|lane| ranges[lane] = steps(lane));
        let longest = ranges.iter().map(Range::len).max().unwrap_or(0);
        self.call.control.check()?;
        if longest <= 1 || self.call.extension_cost(longest).0 {
            (0..longest).for_each(|_| self.take_step(side, tensor, streams, &mut ranges));
            return Ok(());
        }
        let tile = Tile::new(streams.len(), Extent::Body, |lane| Leg {
            stream: streams[lane],
            first: ranges[lane].start,
            steps: ranges[lane].len(),
        });
        let plan = self.worker.run(Goal::Tensors, &tile)?;
        let [attached, joined] = carve(&mut self.scratch, [tensor.len(); 2]);
        for (value, &slot) in attached.iter_mut().zip(&plan.readout.columns) {
            *value = self.worker.slots[slot as usize];
        }
        self.assembler.space.product(self.call.engine.level, side.order(tensor, attached), joined);
        tensor.copy_from_slice(joined);
        Ok(())
    }

    /// Takes the next step of each range that has one.
    fn take_step(
        &mut self,
        side: Side,
        tensor: &mut [Lanes],
        streams: &[Stream<T>],
        ranges: &mut [Range<usize>],
    ) {
        let (assembler, pattern) = (self.assembler, self.assembler.pattern);
        let (columns, scratch) = self.scratch.split_at_mut(pattern.columns + 1);
        with_simd!(self.call.engine.level, simd => {
            columns.fill(Lanes::ZERO);
            for (lane, (stream, range)) in streams.iter().zip(ranges).enumerate().take(LANES) {
                if let Some(step) = side.next(range) {
                    pattern.increments_at(stream, step, |column, value| columns[column].0[lane] = value);
                }
            }
            assembler.attach(simd, (side, Part::Body), columns, tensor, scratch);
        });
    }
}
