//! The gradient of windows that start together, such as those of `Expanding`.
//!
//! Several groups of them fill the lanes. One long group is cut into pieces that do, each of which
//! starts from the product of those before. What its rows owe to that goes back through the products.

use super::Seed;
use super::factors::Factors;
use super::horner::{Prefixes, Unwinder};
use super::scatter::Patch;
use crate::algebra::tensor::Side;
use crate::engine::routes::{Call, Job};
use crate::engine::walk::tile::{Extent, Leg};
use crate::error::{Result, zeros};
use crate::simd::{LANES, Lanes, Real};
use crate::streams::Slice;
use crate::streams::pattern::Part;

/// A group gets a tile of pieces, and so a task, for so many windows.
const TILE_WINDOWS: usize = 1 << 12;

/// The windows that end in one piece of a group, and the steps of that piece.
type Piece<'j, 'c, T> = (Prefixes<'j, 'c, T>, std::ops::Range<usize>);

fn pieces<'j, 'c, T>(group: Prefixes<'j, 'c, T>) -> impl Iterator<Item = Piece<'j, 'c, T>> {
    let count = LANES * (group.len() / TILE_WINDOWS).clamp(1, super::MAX_TILES);
    group.chunks(group.len().div_ceil(count)).scan(0, |first, jobs| {
        let last = jobs[jobs.len() - 1].slice.steps();
        Some((jobs, std::mem::replace(first, last)..last))
    })
}

fn longest_steps<T>(group: Prefixes<T>) -> usize {
    group[group.len() - 1].slice.steps()
}

impl<T: Real> Call<'_, T> {
    /// The gradient of jobs that are sorted by position, if Horner's rule is the way for them.
    pub(super) fn prefix_patch(&self, jobs: &[Job<Seed<T>>]) -> Option<Result<Patch>> {
        let starts_alike = |a: &Job<Seed<T>>, b: &Job<Seed<T>>| a.row.1 == b.row.1;
        jobs.windows(2).find(|pair| starts_alike(&pair[0], &pair[1]))?;
        let groups: Vec<_> = jobs.chunk_by(starts_alike).collect();
        let tiles: Vec<_> = groups.chunks(self.prefix_lanes(&groups)?).collect();
        Some(self.sum_patches(tiles.len(), |tile| {
            let groups = tiles[tile];
            let ends: Vec<_> = groups.iter().map(|group| group[group.len() - 1]).collect();
            let mut patch = self.zero_patch(&ends)?;
            if self.is_cheaper_in_pieces(groups) {
                groups.iter().try_for_each(|group| self.add_in_pieces(group, &mut patch))?;
            } else if groups.len() == 1 {
                self.add_by_horner::<f64, T>(groups, &mut patch)?;
            } else {
                self.add_by_horner::<Lanes, T>(groups, &mut patch)?;
            }
            Ok(patch)
        }))
    }

    /// How many groups of windows that start together to take at once by Horner's rule,
    /// unless their ends are so far apart that another way is cheaper.
    fn prefix_lanes(&self, groups: &[Prefixes<T>]) -> Option<usize> {
        let costs = &self.engine.costs;
        let (mut steps, mut otherwise) = (0, 0.0);
        for group in groups {
            let longest = longest_steps(group);
            let apart: f64 = group.iter().map(|job| costs.rows.of(job.slice.steps())).sum();
            let shared = group.len() as f64 * 2.0 * costs.product
                + 2.0 * costs.rows.of(longest) / LANES as f64;
            (steps, otherwise) =
                (steps + longest + 1, otherwise + shared.min(apart / LANES as f64));
        }
        let in_lanes = costs.lane_step / groups.len().min(LANES) as f64;
        let (lanes, step) =
            match costs.lanes_fit && groups.len() > 1 && in_lanes < costs.horner.step {
                true => (LANES, in_lanes),
                false => (1, costs.horner.step),
            };
        let serves = self.engine.chain.earlier.is_empty() && self.has_whole_tensors();
        (serves && steps as f64 * step < otherwise).then_some(lanes)
    }

    fn is_cheaper_in_pieces(&self, groups: &[Prefixes<T>]) -> bool {
        let costs = &self.engine.costs;
        let in_pieces = |&group: &Prefixes<T>| {
            let longest = pieces(group).map(|piece| piece.1.len()).max().unwrap_or(0);
            let tile = longest as f64 * costs.lane_step + costs.tensors.of(longest);
            pieces(group).count().div_ceil(LANES) as f64 * (tile + LANES as f64 * costs.product)
        };
        let step = if groups.len() == 1 { costs.horner.step } else { costs.lane_step };
        let whole =
            groups.iter().map(|group| longest_steps(group)).max().unwrap_or(0) as f64 * step;
        costs.lanes_fit && groups.iter().map(in_pieces).sum::<f64>() < whole
    }

    fn add_in_pieces(&self, group: Prefixes<T>, patch: &mut Patch) -> Result<()> {
        let (engine, pattern) = (self.engine, &self.engine.chain.last);
        let (width, pieces) = (engine.space().width(), pieces(group).collect::<Vec<_>>());
        let (stream, position) = self.leg(&group[group.len() - 1]);
        let leg = |(_, steps): &Piece<T>| {
            (Leg { stream, first: steps.start, steps: steps.len() }, position)
        };
        let mut bodies = Factors::new(self, Extent::Body, pieces.iter().map(leg).collect())?;

        // Before each piece come the head and the earlier pieces.
        let (mut starts, mut scratch) =
            (zeros(pieces.len() * width)?, zeros(engine.assembler().scratch())?);
        let first: Vec<_> =
            (0..=pattern.columns).map(|c| pattern.end_value(&stream, Part::Head, c)).collect();
        engine.attach((Side::Front, Part::Head), &first, &mut starts[..width], &mut scratch);
        for (i, body) in bodies.tensors.chunks_exact(width).take(pieces.len() - 1).enumerate() {
            let (before, next) = starts[i * width..].split_at_mut(width);
            engine.product((before, body), &mut next[..width]);
        }

        let mut of_starts = zeros(starts.len())?;
        let tiles = pieces.chunks(LANES).zip(starts.chunks(LANES * width));
        let mut tasks: Vec<_> =
            tiles.zip(of_starts.chunks_mut(LANES * width)).map(|task| (task, None)).collect();
        self.control.for_chunks(&mut tasks, 1, |_, tasks| {
            let (((pieces, starts), of_starts), patch) = &mut tasks[0];
            self.unwind_pieces(pieces, starts, of_starts).map(|own| *patch = Some(own))
        })?;
        for own in tasks.into_iter().filter_map(|task| task.1) {
            patch.add(own.start, 1.0, &own.values);
        }

        let [mut outer, mut of_before, mut of_body] = [zeros(width)?, zeros(width)?, zeros(width)?];
        let befores = starts.chunks_exact(width).zip(of_starts.chunks_exact(width));
        for (body, (before, of_start)) in bodies.tensors.chunks_exact_mut(width).zip(befores).rev()
        {
            engine.product_back((before, body), &outer, (&mut of_before, &mut of_body));
            body.copy_from_slice(&of_body);
            for ((outer, later), own) in outer.iter_mut().zip(&of_before).zip(of_start) {
                *outer = later + own;
            }
        }
        bodies.reverse(self, patch)?;
        let mut unwinder =
            Unwinder::new(self, Side::Back, [(stream, position)].into_iter().collect())?;
        unwinder.cotangent = outer;
        unwinder.run::<T>(0..pattern.steps(Part::Head), &[], &[], patch)
    }

    /// The gradient of the rows within some pieces, given the tensors at their `starts`, whose
    /// cotangents it writes.
    fn unwind_pieces(
        &self,
        pieces: &[Piece<T>],
        starts: &[f64],
        of_starts: &mut [f64],
    ) -> Result<Patch> {
        let (pattern, width) = (&self.engine.chain.last, self.engine.space().width());
        let leg = |(jobs, steps): &Piece<T>| {
            let Job { slice, row: (_, position) } = jobs[jobs.len() - 1];
            let own = Slice { start: slice.start + steps.start, ..slice };
            (self.streams.get(own), position + steps.start * pattern.columns)
        };
        let legs: Vec<_> = pieces.iter().map(leg).collect();
        let groups: Vec<_> = pieces.iter().map(|piece| piece.0).collect();
        let (last, position) = legs[legs.len() - 1];
        // The tail of a running sum reaches back to every point.
        let first = if pattern.summed { groups[0][0].row.1 } else { legs[0].1 };
        let mut patch = Patch::zeros(first..position + last.points * pattern.columns)?;

        let mut start: Vec<Lanes> = zeros(width)?;
        for (lane, tensor) in starts.chunks_exact(width).enumerate() {
            start.iter_mut().zip(tensor).for_each(|(lanes, &value)| lanes.0[lane] = value);
        }
        let mut unwinder = Unwinder::new(self, Side::Back, legs.into())?;
        unwinder.run(pattern.steps(Part::Head)..unwinder.steps(), &start, &groups, &mut patch)?;
        for (lane, tensor) in of_starts.chunks_exact_mut(width).enumerate() {
            tensor
                .iter_mut()
                .zip(&unwinder.cotangent)
                .for_each(|(value, lanes)| *value = lanes.0[lane]);
        }
        Ok(patch)
    }
}
