//! Gradients by Horner's rule on whole tensors, a step at a time: for a short stream alone, and
//! for windows that start together, whose cotangents join in as the way back passes their ends.
//!
//! No step reads the top level, and a readout is linear in it, so only the levels below are found.

use std::ops::Range;

use super::Seed;
use super::legs::Legs;
use super::scatter::Patch;
use super::stepper::{Stepper, Streamwise};
use crate::algebra::program::Program;
use crate::algebra::space::Space;
use crate::algebra::tensor::Side;
use crate::engine::routes::{Call, Job};
use crate::engine::scratch::carve;
use crate::engine::walk::store::prefetch_start;
use crate::error::{Few, Result, zeros};
use crate::simd::{LANES, Real, with_simd};
use crate::streams::Stream;
use crate::streams::pattern::Part;

/// States of more bytes than this are kept for one stretch at a time, and found again.
const STATE_BYTES: usize = 1 << 19;

/// Jobs that start at the same point, from the shortest to the longest.
pub(super) type Prefixes<'j, 'c, C> = &'j [Job<Seed<'c, C>>];

/// The way from rows back to the tensors that they finish.
struct Finisher<'a, L> {
    readout: &'a Program,
    /// The steps of the tail, unless they are taken with the others.
    tail: usize,
    buffer: Vec<L>,
}

pub(super) struct Unwinder<'a, T, L> {
    call: &'a Call<'a, T>,
    side: Side,
    stepper: Stepper<'a, L>,
    legs: Legs<'a, T, L>,
    finisher: Finisher<'a, L>,
    /// Of the tensor at the step that the way back has reached.
    pub cotangent: Vec<L>,
}

impl<'a, T: Real> Call<'a, T> {
    /// Whether [`Self::add_by_horner`] can serve this call.
    pub(super) fn has_whole_tensors(&self) -> bool {
        matches!(self.engine.space(), Space::All(_))
    }

    /// Adds the gradient of one group of jobs for each lane of `L`, or of fewer.
    pub(super) fn add_by_horner<L: Streamwise, C: Real>(
        &self,
        groups: &[Prefixes<C>],
        patch: &mut Patch,
    ) -> Result<()> {
        // The front is the fast side for one stream, but only the back passes other windows' ends.
        let side = if matches!(groups, [[_]]) { Side::Front } else { Side::Back };
        let longest = |group: &Prefixes<C>| self.leg(&group[group.len() - 1]);
        let mut unwinder = Unwinder::<T, L>::new(self, side, groups.iter().map(longest).collect())?;
        unwinder.run(0..unwinder.steps(), &[], groups, patch)
    }

    pub(super) fn leg<C>(&self, job: &Job<Seed<C>>) -> (Stream<'a, T>, usize) {
        (self.streams.get(job.slice), job.row.1)
    }
}

impl<'a, T: Real, L: Streamwise> Unwinder<'a, T, L> {
    /// `streams` has each lane's points, and where those start in the gradient.
    pub fn new(
        call: &'a Call<'a, T>,
        side: Side,
        streams: Few<(Stream<'a, T>, usize)>,
    ) -> Result<Self> {
        let (engine, pattern) = (call.engine, &call.engine.chain.last);
        let Space::All(shape) = engine.space() else { unreachable!("the space was checked") };
        let tail = if side == Side::Back { pattern.steps(Part::Tail) } else { 0 };
        Ok(Self {
            call,
            side,
            stepper: Stepper::new(engine.level, shape, side)?,
            legs: Legs { pattern, streams, columns: zeros(pattern.columns + 1)? },
            finisher: Finisher { readout: engine.readout(call.control)?, tail, buffer: Vec::new() },
            cotangent: zeros(shape.width())?,
        })
    }

    /// The embedded steps of the longest lane, but for those that finish each row on its own.
    pub fn steps(&self) -> usize {
        let longest = self.legs.streams.iter().map(|leg| leg.0.points).max().unwrap_or(1);
        self.legs.pattern.points(longest) - 1 - self.finisher.tail
    }

    /// Goes back through a `span` of the steps, before which the tensor is `start`, or the identity
    /// if that is empty. Each lane takes in the rows of its group.
    pub fn run<C: Real>(
        &mut self,
        span: Range<usize>,
        start: &[L],
        groups: &[Prefixes<C>],
        patch: &mut Patch,
    ) -> Result<()> {
        let (pattern, width, control) =
            (self.legs.pattern, self.stepper.width(), self.call.control);
        let (head, period) = (pattern.steps(Part::Head), pattern.steps(Part::Body));
        let (side, total, channels) = (self.side, self.steps(), pattern.channels());
        let body_end = total + self.finisher.tail - pattern.steps(Part::Tail);
        let place =
            |number: usize| match if side == Side::Back { number } else { total - 1 - number } {
                at if at < head => (Part::Head, 0, at),
                at if at < body_end && period == 1 => (Part::Body, at - head, 0),
                at if at < body_end => (Part::Body, (at - head) / period, (at - head) % period),
                at => (Part::Tail, 0, at - body_end),
            };
        // A lane may start later than its windows do, but ends with the longest.
        let mut waiting = [(&[][..], 0); LANES];
        for ((own, &group), leg) in waiting.iter_mut().zip(groups).zip(&self.legs.streams) {
            *own = (group, group[group.len() - 1].slice.steps() + 1 - leg.0.points);
        }
        let end_of = |job: &Job<_>, skipped: usize| match side {
            Side::Back => head + period * (job.slice.steps() - skipped),
            Side::Front => total,
        };

        let fitting = STATE_BYTES / size_of::<L>() / (width + channels);
        let stretch = fitting.max(span.len().isqrt()).min(span.len()).max(1);
        let stretches = span.len().div_ceil(stretch).max(1);
        let lengths = [stretches * width, (stretch + 1) * width, stretch * channels];
        let mut buffer: Vec<L> = zeros(lengths.iter().sum())?;
        let [starts, states, steps] = carve(&mut buffer, lengths);
        starts[..width].iter_mut().zip(start).for_each(|(own, value)| *own = *value);
        let nothing = zeros(if groups.len() > 1 { self.call.engine.width } else { 0 })?;

        // Up to the last stretch for the states at the starts, and then back from the last.
        for (visit, index) in (0..stretches - 1).chain((0..stretches).rev()).enumerate() {
            let first = span.start + index * stretch;
            let numbers = first..span.end.min(first + stretch);
            states[..width].copy_from_slice(&starts[index * width..][..width]);
            for (at, number) in numbers.clone().enumerate() {
                let step = &mut steps[at * channels..][..channels];
                self.legs.load(fearless_simd::Fallback::new(), place(number), step);
            }
            // Apart from their loads, whose single values a vector could not yet read back.
            for (at, step) in steps.chunks_exact(channels).take(numbers.len()).enumerate() {
                control.check()?;
                self.stepper.forward(side, step, &mut states[at * width..]);
            }
            if visit + 1 < stretches {
                starts[(index + 1) * width..][..width].copy_from_slice(&states[stretch * width..]);
                continue;
            }
            for at in (0..=numbers.len()).rev() {
                control.check()?;
                let (number, state) = (numbers.start + at, &states[at * width..][..width]);
                if at < numbers.len() {
                    let step = &mut steps[at * channels..][..channels];
                    self.stepper.back(side, state, step, &mut self.cotangent);
                    self.legs.scatter(place(number), step, patch);
                }
                if side == Side::Front && number < total {
                    continue;
                }
                loop {
                    let mut jobs = [None; LANES];
                    for (job, (group, skipped)) in jobs.iter_mut().zip(&mut waiting[..groups.len()])
                    {
                        if group.last().is_some_and(|last| end_of(last, *skipped) == number) {
                            *job = group.split_off_last();
                            // Nothing else would foresee rows that are read from the last on.
                            if let Some(soon) = group.iter().nth_back(1) {
                                prefetch_start(soon.row.0);
                            }
                        }
                    }
                    if jobs.iter().all(Option::is_none) {
                        break;
                    }
                    self.add_rows(&jobs[..groups.len()], &nothing, state, patch)?;
                }
            }
        }
        Ok(())
    }

    /// Adds what the rows that end at `state` contribute to its cotangent.
    fn add_rows<C: Real>(
        &mut self,
        jobs: &[Option<&Job<Seed<C>>>],
        nothing: &[C],
        state: &[L],
        patch: &mut Patch,
    ) -> Result<()> {
        let Self {
            call,
            stepper,
            legs,
            finisher: Finisher { readout, tail, buffer },
            cotangent,
            ..
        } = self;
        let (level, pattern, assembler) = (stepper.level, legs.pattern, call.engine.assembler());
        let mut rows = [nothing; LANES];
        for (row, job) in rows.iter_mut().zip(jobs) {
            *row = job.map_or(nothing, |job| job.row.0);
        }
        let rows = &rows[..jobs.len()];
        if *tail == 0 && !pattern.normalizes() && readout.slots == readout.inputs {
            L::gather(level, rows, readout, cotangent);
            return Ok(());
        }

        let (width, channels, whole) = (state.len(), pattern.channels(), cotangent.len());
        let lengths =
            [(*tail + 1) * width, *tail * channels, readout.slots, readout.slots, channels, whole];
        if buffer.is_empty() {
            *buffer = zeros(lengths.iter().sum())?;
        }
        let [states, steps, slots, of_slots, scales, factors] = carve(buffer, lengths);
        // The legs stand for these windows while their tails are at work.
        let (mut longest, mut durations) = ([legs.streams[0]; LANES], L::default());
        for (lane, (leg, job)) in legs.streams.iter_mut().zip(jobs).enumerate() {
            longest[lane] = std::mem::replace(leg, job.map_or(*leg, |job| call.leg(job)));
            *durations.lane(lane) = leg.0.duration();
        }
        for (index, step) in steps.chunks_exact_mut(channels).enumerate() {
            legs.load(fearless_simd::Fallback::new(), (Part::Tail, 0, index), step);
        }
        states[..width].copy_from_slice(state);
        stepper.forward(Side::Back, steps, states);
        slots[..width].copy_from_slice(&states[*tail * width..]);
        of_slots.fill(L::default());
        L::gather(level, rows, readout, of_slots);

        let scale = |tensor: &mut [L], factors: &[L]| {
            if pattern.normalizes() {
                with_simd!(level, simd => for (value, &factor) in tensor.iter_mut().zip(factors) {
                    *value = value.mul(simd, factor);
                });
            }
        };
        if pattern.normalizes() {
            with_simd!(level, simd => assembler.clock_factors(simd, durations, scales, factors));
        }
        scale(&mut slots[..width], factors);
        readout.run(level, slots);
        readout.run_back(level, slots, of_slots);
        scale(of_slots, factors);
        for (index, step) in steps.chunks_exact_mut(channels).enumerate().rev() {
            stepper.back(
                Side::Back,
                &states[index * width..][..width],
                step,
                &mut of_slots[..whole],
            );
            legs.scatter((Part::Tail, 0, index), step, patch);
        }
        legs.streams.copy_from_slice(&longest[..jobs.len()]);
        with_simd!(level, simd => for (sum, &more) in cotangent.iter_mut().zip(&*of_slots) {
            *sum = sum.add(simd, more);
        });
        Ok(())
    }
}
