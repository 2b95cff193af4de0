//! One thread's reverse pass: from the cotangents of a tile's rows to the gradient of its points.
//!
//! Undoing steps by their inverses would lose accuracy along a long path, so the pass stores
//! checkpoints. Past a budget it keeps them for one stretch at a time, and walks that stretch again.

use super::kernel::Adjoint;
use super::scatter::{Destination, scatter_body, scatter_end};
use crate::control::Control;
use crate::engine::plan::Plan;
use crate::engine::scratch::{Scratch, carve};
use crate::engine::walk::feed::Chunk;
use crate::engine::walk::kernel::{Block, ROW};
use crate::engine::walk::store::{FETCHED_COLUMNS, gather};
use crate::engine::walk::tile::Tile;
use crate::engine::walk::worker::Worker;
use crate::engine::{Engine, Goal};
use crate::error::{Result, reserve};
use crate::simd::{Lanes, Real, SimdLevel, clear, with_simd};
use crate::streams::pattern::Part;

/// Checkpoints of so many vectors still fit in the second cache.
const CHECKPOINT_VECTORS: usize = 1 << 13;

/// So many checkpoints take about as much memory as the other slots, whatever the plan.
const FEW_BLOCKS: usize = 16;

/// The states from which the reverse pass finds its sums again.
struct Checkpoints {
    /// Before each block of the current stretch.
    fine: Scratch,
    /// Before each earlier stretch.
    coarse: Scratch,
    chunks: Vec<Chunk>,
    /// The chunks in a stretch.
    stretch: usize,
    /// How many of `fine` are in use.
    saved: usize,
}

impl Checkpoints {
    /// Walks a tile, and keeps the start of each stretch and every block of the last.
    fn walk<T: Real>(&mut self, worker: &mut Worker<T>, plan: &Plan, tile: &Tile<T>) -> Result<()> {
        let (layout, inner) = (worker.feed.layout, plan.schedule.inner.len());
        self.chunks.clear();
        reserve(&mut self.chunks, tile.longest / layout.chunk_steps + 3)?;
        self.chunks.extend(worker.feed.chunks(tile, plan));
        let (count, per_chunk) =
            (self.chunks.len(), layout.longest_chunk.div_ceil(plan.schedule.block));
        let fitting = CHECKPOINT_VECTORS / (per_chunk * inner);
        self.stretch = fitting
            .max(FEW_BLOCKS / per_chunk)
            .max((count / per_chunk).isqrt())
            .clamp(1, count.max(1));
        let earlier = count.div_ceil(self.stretch).saturating_sub(1);
        self.fine.resize(self.stretch * per_chunk * inner)?;
        self.coarse.resize(earlier * inner)?;
        worker.reset(plan)?;
        for (index, chunks) in self.chunks.chunks(self.stretch).take(earlier).enumerate() {
            save(plan, &worker.slots, &mut self.coarse[index * inner..]);
            worker.advance(plan, tile, chunks.iter().copied())?;
        }
        self.record(worker, plan, tile, earlier)
    }

    /// Walks a stretch with a checkpoint before each block.
    fn record<T: Real>(
        &mut self,
        worker: &mut Worker<T>,
        plan: &Plan,
        tile: &Tile<T>,
        stretch: usize,
    ) -> Result<()> {
        let (level, inner) = (worker.engine.level, plan.schedule.inner.len());
        self.saved = 0;
        for &chunk in self.chunks.iter().skip(stretch * self.stretch).take(self.stretch) {
            worker.advance_chunk(plan, tile, chunk, |slots| {
                with_simd!(level, _simd => save(plan, slots, &mut self.fine[self.saved * inner..]));
                self.saved += 1;
            })?;
        }
        Ok(())
    }
}

#[inline(always)]
fn save(plan: &Plan, slots: &[Lanes], checkpoint: &mut [Lanes]) {
    for (saved, &slot) in checkpoint.iter_mut().zip(&plan.schedule.inner) {
        *saved = slots[slot as usize];
    }
}

/// Sets the first `count` vectors of each row to zero.
fn clear_rows(level: SimdLevel, mut rows: &mut [Lanes], stride: usize, count: usize) {
    with_simd!(level, _simd => while let Some(row) = rows.split_off_mut(..stride) {
        row[..count].fill(Lanes::ZERO);
    });
}

pub(crate) struct Reverser<'a, T> {
    checkpoints: Checkpoints,
    /// Of each slot.
    cotangents: Scratch,
    scratch: Scratch,
    worker: Worker<'a, T>,
    flat: Vec<f64>,
}

impl<'a, T: Real> Reverser<'a, T> {
    pub fn new(engine: &'a Engine, control: Control<'a>) -> Result<Self> {
        let mut worker = Worker::new(engine, control)?;
        worker.repairs = false;
        let [scratch, cotangents, coarse, fine] = [(); 4].map(|()| Scratch::empty());
        let checkpoints = Checkpoints { fine, coarse, chunks: Vec::new(), stretch: 1, saved: 0 };
        Ok(Self { checkpoints, cotangents, scratch, worker, flat: Vec::new() })
    }

    /// Adds each leg's gradient to `patch`, where its stream starts at `positions[lane]`.
    pub fn run<C: Real>(
        &mut self,
        (goal, tile): (Goal, &Tile<T>),
        rows: &[&[C]],
        (positions, patch): Destination,
    ) -> Result<()> {
        let Self { checkpoints, worker, .. } = self;
        worker.output.start(
            |lane| rows[lane.min(rows.len() - 1)].as_ptr(),
            rows[0].len().min(FETCHED_COLUMNS),
        );
        let plan =
            worker.run_with(goal, tile, |worker, plan| checkpoints.walk(worker, plan, tile))?;
        let level = worker.engine.level;
        let cotangents = self.cotangents.resize(plan.readout.slots)?;
        clear(level, cotangents);
        gather(level, rows, &plan.readout.columns, cotangents);
        plan.readout.run_back(level, &worker.slots, cotangents);
        if let Some(ends) = plan.ends.as_ref().filter(|ends| !ends.moves.is_empty()) {
            with_simd!(level, simd => {
                ends.run_back(simd, &worker.slots, cotangents);
                for own in &ends.moves {
                    let cotangent = ends.cotangent(simd, own, cotangents);
                    let at = (own.part, own.step, own.channel);
                    scatter_end(&worker.feed, tile, at, &cotangent, (positions, patch));
                }
            });
        }
        plan.completion.run_back(level, &worker.slots, cotangents);
        self.walk_back(plan, tile, (positions, patch))
    }

    /// From the cotangents of the walked slots to the gradient, a stretch at a time.
    fn walk_back(
        &mut self,
        plan: &Plan,
        tile: &Tile<T>,
        (positions, patch): Destination,
    ) -> Result<()> {
        let Self { checkpoints, cotangents, scratch, worker, flat } = self;
        let (schedule, layout, pattern) = (&plan.schedule, worker.feed.layout, worker.feed.pattern);
        let level = worker.engine.level;
        let (lengths, inner) = ([layout.vectors, schedule.sum_vectors()], schedule.inner.len());
        let [step_cotangents, sum_cotangents] =
            carve(scratch.resize(lengths.iter().sum())?, lengths);
        clear_rows(
            level,
            sum_cotangents,
            ROW,
            schedule.block.min(pattern.points(tile.longest + 1)),
        );
        for index in (0..checkpoints.chunks.len()).rev() {
            if checkpoints.saved == 0 {
                let stretch = index / checkpoints.stretch;
                for (&slot, &value) in
                    schedule.inner.iter().zip(&checkpoints.coarse[stretch * inner..])
                {
                    worker.slots[slot as usize] = value;
                }
                checkpoints.record(worker, plan, tile, stretch)?;
            }
            worker.control.check()?;
            let chunk = checkpoints.chunks[index];
            let steps = worker.feed.load(tile, chunk);
            clear_rows(level, step_cotangents, layout.stride, steps.count);
            for (number, own) in steps.blocks(schedule.block).enumerate().rev() {
                checkpoints.saved -= 1;
                let state = &mut checkpoints.fine[checkpoints.saved * inner..];
                let sums = worker.sums.as_chunks_mut().0;
                let mut adjoint = Adjoint {
                    block: Block { level, steps: own, sums, state },
                    sum_cotangents: sum_cotangents.as_chunks_mut().0,
                    cotangents,
                    step_cotangents: &mut step_cotangents[number * schedule.block..],
                };
                adjoint.walk(schedule);
            }
            if chunk.part == Part::Body {
                scatter_body(
                    &worker.feed,
                    (tile, chunk),
                    step_cotangents,
                    flat,
                    (positions, patch),
                );
                continue;
            }
            for (channel, row) in step_cotangents.chunks_exact(layout.stride).enumerate() {
                for (step, cotangent) in row[..pattern.steps(chunk.part)].iter().enumerate() {
                    let at = (chunk.part, step, channel);
                    scatter_end(&worker.feed, tile, at, cotangent, (positions, patch));
                }
            }
        }
        Ok(())
    }
}
