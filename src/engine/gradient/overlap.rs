//! Gradients of long overlapping windows, at a cost that barely grows with their length.
//!
//! As in `overlap`, a group's windows are products of the legs between their ends. Going back
//! through those products gives each leg one cotangent, so each step is reversed once a group.

use super::Seed;
use super::factors::Factors;
use super::scatter::Patch;
use crate::algebra::program::Program;
use crate::engine::routes::overlap::core;
use crate::engine::routes::{Call, Job};
use crate::engine::walk::tile::{Extent, Leg};
use crate::error::{Result, zeros};
use crate::simd::{LANES, Real, with_simd};
use crate::streams::Slice;
use crate::streams::pattern::Part;

impl<'a, T: Real> Call<'a, T> {
    /// Whether a group is cheaper together than window by window.
    pub(crate) fn shares_gradient<R>(&self, group: &[Job<R>]) -> bool {
        let costs = &self.engine.costs;
        let walk = |steps: usize| super::COST * costs.rows.of(steps) / LANES as f64;
        let apart: f64 = group.iter().map(|job| walk(job.slice.steps())).sum();
        let span = group[group.len() - 1].slice.stop - group[0].slice.start;
        let products = if self.engine.assembler().finishes() { 8.0 } else { 5.0 };
        let together = group.len() as f64 * (products * costs.product + 4.0 * walk(0));
        // A window of one point would have its head and its tail in one leg.
        group.iter().all(|job| job.slice.steps() > 0) && together + 2.0 * walk(span) < apart
    }

    /// Adds the gradient of a group of windows to `patch`.
    pub(crate) fn add_shared(&self, group: &[Job<Seed<T>>], patch: &mut Patch) -> Result<()> {
        let (engine, pattern, count) = (self.engine, &self.engine.chain.last, group.len());
        let (width, core) = (engine.space().width(), core(group));
        let stream = self.streams.get(self.streams.whole(core.stream));
        let origin = group[0].row.1 - group[0].slice.start * pattern.columns;

        // The legs in order: between the starts, the core in eight, and between the stops.
        let starts = group.iter().map(|job| job.slice.start);
        let within = (1..LANES).map(|part| core.start + part * core.steps() / LANES);
        let cuts: Vec<_> = starts
            .chain(within)
            .chain(group.iter().map(|j| j.slice.steps() + j.slice.start))
            .collect();
        let leg =
            |pair: &[usize]| (Leg { stream, first: pair[0], steps: pair[1] - pair[0] }, origin);
        let (anchor, right) = (count - 1 + LANES, count - 1 + LANES..cuts.len() - 1);
        let mut bodies = Factors::new(self, Extent::Body, cuts.windows(2).map(leg).collect())?;

        // `partials[i]` is the signature between cut `i` and the anchor, where the core ends.
        let mut partials: Vec<f64> = zeros(cuts.len() * width)?;
        for i in (0..anchor).rev() {
            let (own, shorter) = partials[i * width..].split_at_mut(width);
            engine.product((&bodies.tensors[i * width..][..width], &shorter[..width]), own);
        }
        for i in right.clone() {
            let (shorter, own) = partials[i * width..].split_at_mut(width);
            engine.product((shorter, &bodies.tensors[i * width..][..width]), &mut own[..width]);
        }

        // A leg of no steps at either end of a window is just its head or its tail.
        let has_ends = pattern.steps(Part::Head) + pattern.steps(Part::Tail) > 0;
        let ends = group.iter().filter(|_| has_ends).flat_map(|job| {
            let stream = self.streams.get(job.slice);
            [0, job.slice.steps()].map(|first| (Leg { stream, first, steps: 0 }, job.row.1))
        });
        let mut ends = Factors::new(self, Extent::Whole, ends.collect())?;
        let mut cotangents: Vec<f64> = zeros(partials.len())?;
        let mut way = WayBack::new(self)?;
        for (i, job) in group.iter().enumerate() {
            self.control.check()?;
            let [suffix, prefix] = [i, anchor + i].map(|cut| cut * width..(cut + 1) * width);
            let own_ends = ends.tensors.get_mut(2 * i * width..2 * (i + 1) * width);
            way.through_window(
                (job.slice, job.row.0),
                (&partials[suffix.clone()], &partials[prefix.clone()]),
                own_ends,
            );
            cotangents[suffix].copy_from_slice(&way.of_factors[0]);
            cotangents[prefix].copy_from_slice(&way.of_factors[1]);
        }

        for i in (0..anchor).chain(right.rev()) {
            let (longer, shorter) = if i < anchor { (i, i + 1) } else { (i + 1, i) };
            let (tensor, partial) =
                (&mut bodies.tensors[i * width..][..width], &partials[shorter * width..][..width]);
            let factors = if i < anchor { (&*tensor, partial) } else { (partial, &*tensor) };
            let [of_left, of_right] = &mut way.of_factors;
            engine.product_back(
                factors,
                &cotangents[longer * width..][..width],
                (of_left, of_right),
            );
            let (of_leg, of_partial) =
                if i < anchor { (of_left, of_right) } else { (of_right, of_left) };
            tensor.copy_from_slice(of_leg);
            cotangents[shorter * width..]
                .iter_mut()
                .zip(&*of_partial)
                .for_each(|(sum, c)| *sum += c);
        }
        bodies.reverse(self, patch).and_then(|()| ends.reverse(self, patch))
    }
}

/// The way from one window's row back to its factors.
struct WayBack<'c, 'a, T> {
    call: &'c Call<'a, T>,
    readout: &'a Program,
    /// The cotangents of the two factors of the latest product.
    of_factors: [Vec<f64>; 2],
    tensors: [Vec<f64>; 4],
    slots: [Vec<f64>; 2],
    scales: Vec<f64>,
}

impl<'c, 'a, T: Real> WayBack<'c, 'a, T> {
    fn new(call: &'c Call<'a, T>) -> Result<Self> {
        let readout = call.engine.readout(call.control)?;
        let tensor = || zeros(call.engine.space().width());
        Ok(Self {
            call,
            readout,
            of_factors: [tensor()?, tensor()?],
            tensors: [tensor()?, tensor()?, tensor()?, tensor()?],
            slots: [zeros(readout.slots)?, zeros(readout.slots)?],
            scales: vec![0.0; call.engine.chain.last.channels()],
        })
    }

    /// `ends` holds the window's head and tail if it has any, and gets their cotangents.
    fn through_window(
        &mut self,
        (slice, cotangent): (Slice, &[T]),
        halves: (&[f64], &[f64]),
        ends: Option<&mut [f64]>,
    ) {
        let (engine, pattern) = (self.call.engine, &self.call.engine.chain.last);
        let ([body, headed, factors, of_body], [slots, outer]) =
            (&mut self.tensors, &mut self.slots);
        let ([of_left, of_right], width) = (&mut self.of_factors, body.len());
        let rescale = |tensor: &mut [f64], factors: &[f64]| {
            if pattern.normalizes() {
                tensor.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
            }
        };
        if pattern.normalizes() {
            let duration = self.call.streams.get(slice).duration();
            with_simd!(engine.level, simd => engine.assembler().clock_factors(simd, duration, &mut self.scales, factors));
        }
        engine.product(halves, body);
        rescale(body, factors);
        if let Some(ends) = ends {
            let (head, tail) = ends.split_at_mut(width);
            engine.product((head, body), headed);
            engine.product((headed, tail), &mut slots[..width]);
            engine.read_back(self.readout, slots, cotangent, outer);
            engine.product_back((headed, tail), &outer[..width], (of_left, of_right));
            tail.copy_from_slice(of_right);
            engine.product_back((head, body), of_left, (of_right, of_body));
            head.copy_from_slice(of_right);
        } else {
            slots[..width].copy_from_slice(body);
            engine.read_back(self.readout, slots, cotangent, outer);
            of_body.copy_from_slice(&outer[..width]);
        }
        rescale(of_body, factors);
        engine.product_back(halves, of_body, (of_left, of_right));
    }
}
