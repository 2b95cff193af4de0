//! One thread's reverse pass: from the cotangents of a tile's rows to the gradient of its points.
//!
//! Undoing steps by their inverses would lose accuracy along a long path, so the pass stores
//! checkpoints. Past a budget it keeps them for one stretch at a time, and walks that stretch again.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::kernel::Adjoint;
use crate::control::Control;
use crate::engine::plan::Plan;
use crate::engine::scratch::{Scratch, carve};
use crate::engine::walk::feed::{Chunk, Feed};
use crate::engine::walk::kernel::{BLOCK, Stack, blocks, walk_block};
use crate::engine::walk::store::{gather, prefetch_start};
use crate::engine::walk::tile::Tile;
use crate::engine::walk::worker::Worker;
use crate::engine::{Engine, Goal};
use crate::error::Result;
use crate::simd::{LANES, Lane, Lanes, Real, transpose, with_simd};
use crate::streams::pattern::Part;

/// Checkpoints of so many vectors still fit in the second cache.
const CHECKPOINT_VECTORS: usize = 1 << 13;

/// A run of a gradient. Positions count values from some origin that the caller chooses.
pub(crate) struct Patch {
    pub start: usize,
    pub values: Vec<f64>,
}

impl Patch {
    pub fn zeros(range: std::ops::Range<usize>) -> Self {
        Self { start: range.start, values: vec![0.0; range.len()] }
    }

    #[inline(always)]
    pub fn add(&mut self, position: usize, sign: f64, values: &[f64]) {
        let own = &mut self.values[position - self.start..][..values.len()];
        own.iter_mut().zip(values).for_each(|(sum, value)| *sum += sign * value);
    }

    /// The sum with a patch that starts no earlier.
    pub fn merged(mut self, later: Self) -> Self {
        let length = self.values.len().max(later.start + later.values.len() - self.start);
        self.values.resize(length, 0.0);
        self.add(later.start, 1.0, &later.values);
        self
    }
}

pub(crate) struct Reverser<'a, T> {
    /// The state before each block of the current stretch, and before each earlier stretch.
    fine: Scratch,
    coarse: Scratch,
    scratch: Scratch,
    worker: Worker<'a, T>,
    chunks: Vec<Chunk>,
    flat: Vec<[f64; LANES]>,
}

impl<'a, T: Real> Reverser<'a, T> {
    pub fn new(engine: &'a Engine, control: Control<'a>) -> Self {
        let worker = Worker::new(engine, control);
        let [scratch, coarse, fine] = [0; 3].map(Scratch::new);
        Self { fine, coarse, scratch, worker, chunks: Vec::new(), flat: Vec::new() }
    }

    /// Adds each leg's gradient to `patch`, where its stream starts at `positions[lane]`.
    pub fn run<C: Real>(
        &mut self,
        (goal, tile): (Goal, &Tile<T>),
        cotangents: &[&[C]],
        (positions, patch): (&[usize], &mut Patch),
    ) -> Result<()> {
        let Self { fine, coarse, scratch, worker, chunks, flat } = self;
        let (level, layout) = (worker.engine.level, worker.feed.layout);
        let plan = worker.engine.plan(goal, tile.longest);
        let (trie, program, inner) = (&plan.trie, &plan.program, plan.trie.inner.len());
        chunks.clear();
        chunks.extend(worker.feed.chunks(tile));
        let per_chunk = layout.stride.div_ceil(BLOCK / 2);
        let fitting = CHECKPOINT_VECTORS / (per_chunk * inner.max(1));
        let stretch = fitting.max((chunks.len() / per_chunk).isqrt()).clamp(1, chunks.len().max(1));
        let stretches = chunks.len().div_ceil(stretch);
        // Short streams fill only part of a chunk, and the last stretch needs no coarse checkpoint.
        let pattern = worker.feed.pattern;
        let steps = pattern.points(tile.longest + 1);
        let most_blocks = steps / (BLOCK / 2) + chunks.len();
        let fine = fine.try_resize((stretch * per_chunk).min(most_blocks) * inner)?;
        let coarse = coarse.try_resize(stretches.saturating_sub(1) * inner)?;

        cotangents.iter().for_each(|row| prefetch_start(row));
        worker.reset(plan);
        let mut saved = 0;
        for (index, chunks) in chunks.chunks(stretch).enumerate() {
            if index + 1 < stretches {
                save(plan, &worker.slots, &mut coarse[index * inner..]);
                worker.advance(plan, tile, chunks.iter().copied())?;
            } else {
                saved = record(worker, plan, tile, chunks, fine)?;
            }
        }
        worker.complete(plan, tile);

        let stack_size = Stack::vectors(trie.depth);
        let lengths = [program.slots, layout.vectors, stack_size, stack_size];
        let [slots, step_cotangents, sums, more] =
            carve(scratch.try_resize(lengths.iter().sum())?, lengths);
        slots.fill(Lanes::ZERO);
        with_simd!(level, simd => {
            gather(simd, cotangents, #[inline(always)] |column, lanes| {
                let slot = &mut slots[program.columns[column] as usize];
                *slot = slot.add(simd, lanes);
            });
            program.run_back(simd, &worker.slots, slots);
        });
        let (sums, sum_cotangents) = (Stack::new(trie.depth, sums), Stack::new(trie.depth, more));
        let mut adjoint =
            Adjoint { trie, sums, sum_cotangents, cotangents: slots, step_cotangents };

        for (index, chunks) in chunks.chunks(stretch).enumerate().rev() {
            if index + 1 < stretches {
                for (&slot, &value) in trie.inner.iter().zip(&coarse[index * inner..]) {
                    worker.slots[slot as usize] = value;
                }
                saved = record(worker, plan, tile, chunks, fine)?;
            }
            for &chunk in chunks.iter().rev() {
                worker.control.check()?;
                let steps = worker.feed.load(tile, chunk);
                adjoint.step_cotangents.fill(Lanes::ZERO);
                for block in blocks(level, &steps).rev() {
                    saved -= 1;
                    adjoint.walk(level, &steps, block, &fine[saved * inner..]);
                }
                let rows = &mut *adjoint.step_cotangents;
                match chunk.part {
                    Part::Body => {
                        scatter_body(&worker.feed, (tile, chunk), rows, flat, positions, patch)
                    }
                    part => scatter_end(&worker.feed, (tile, part), rows, positions, patch),
                }
            }
        }
        Ok(())
    }
}

/// Leaves need no checkpoint, since no step reads them.
fn save(plan: &Plan, slots: &[Lanes], checkpoint: &mut [Lanes]) {
    for (saved, &slot) in checkpoint.iter_mut().zip(&plan.trie.inner) {
        *saved = slots[slot as usize];
    }
}

/// Walks some chunks with a checkpoint before each block, and returns how many there are.
fn record<T: Real>(
    worker: &mut Worker<T>,
    plan: &Plan,
    tile: &Tile<T>,
    chunks: &[Chunk],
    checkpoints: &mut [Lanes],
) -> Result<usize> {
    let (level, trie, mut saved) = (worker.engine.level, &plan.trie, 0);
    let mut stack = Stack::new(trie.depth, worker.stack.resize(Stack::vectors(trie.depth)));
    for &chunk in chunks {
        worker.control.check()?;
        let steps = worker.feed.load(tile, chunk);
        for block in blocks(level, &steps) {
            let checkpoint = &mut checkpoints[saved * trie.inner.len()..];
            with_simd!(level, _simd => save(plan, &worker.slots, checkpoint));
            walk_block(level, trie, (&steps, block), &mut stack, &mut worker.slots);
            saved += 1;
        }
    }
    Ok(saved)
}

/// The adjoint of loading a chunk of the body. Clocks have no gradient.
fn scatter_body<T: Real>(
    feed: &Feed<T>,
    (tile, chunk): (&Tile<T>, Chunk),
    rows: &mut [Lanes],
    flat: &mut Vec<[f64; LANES]>,
    positions: &[usize],
    patch: &mut Patch,
) {
    let (layout, pattern, columns) = (feed.layout, feed.pattern, feed.pattern.columns);
    let (period, groups) = (pattern.steps(Part::Body), (chunk.raw_steps * columns).div_ceil(LANES));
    flat.resize(flat.len().max(LANES * groups), [0.0; LANES]);
    with_simd!(feed.level, simd => {
        for &(place, source) in &layout.copies {
            for at in (0..chunk.raw_steps).map(|step| step * period) {
                rows[source + at] = rows[source + at].add(simd, rows[place + at]);
            }
        }
        for (group, places) in layout.places.as_chunks::<LANES>().0[..groups].iter().enumerate() {
            let mut vectors = [f64x8::splat(simd, 0.0); LANES];
            for (vector, place) in vectors.iter_mut().zip(places) {
                *vector = rows[place.0 as usize].load(simd);
            }
            for (lane, vector) in transpose(vectors).into_iter().enumerate() {
                flat[lane * groups + group] = vector.to_array();
            }
        }
        for (lane, (leg, position)) in tile.legs.iter().zip(positions).enumerate() {
            let Some(steps) = leg.steps.checked_sub(chunk.first) else { continue };
            let own = &flat[lane * groups..].as_flattened()[..steps.min(chunk.raw_steps) * columns];
            let first = position + (leg.first + chunk.first) * columns;
            patch.add(first + columns, 1.0, own);
            if !pattern.summed {
                patch.add(first, -1.0, own);
            }
        }
    });
}

/// The adjoint of loading the head or the tail.
fn scatter_end<T: Real>(
    feed: &Feed<T>,
    (tile, part): (&Tile<T>, Part),
    rows: &[Lanes],
    positions: &[usize],
    patch: &mut Patch,
) {
    let pattern = feed.pattern;
    for (lane, (leg, position)) in tile.legs.iter().zip(positions).enumerate() {
        if !leg.reaches(part) {
            continue;
        }
        let points = match part {
            Part::Tail if pattern.summed => 0..leg.stream.points,
            Part::Tail => leg.stream.points - 1..leg.stream.points,
            _ => 0..1,
        };
        let raw =
            pattern.tracks.iter().enumerate().filter(|track| track.1.column < pattern.columns);
        for (channel, track) in raw {
            let row = &rows[channel * feed.layout.stride..];
            let term = |step: usize| pattern.moves(part, step)[channel].here * row[step].0[lane];
            let total = (0..pattern.steps(part)).map(term).sum();
            for point in points.clone() {
                patch.add(position + point * pattern.columns + track.column, 1.0, &[total]);
            }
        }
    }
}
