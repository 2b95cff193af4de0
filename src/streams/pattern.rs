//! An embedded stream as a head, a body that repeats for each raw step, and a tail.
//!
//! No embedding mixes channels, so each embedded channel follows one *column*: a raw channel, or
//! the clock, which comes after them. Points, increments, windows and gradients all read this table.

use fearless_simd::Simd;

use super::Stream;
use super::points::Filling;
use crate::simd::{Lane, Real};

/// A value as a combination of its column at the raw point before, and at the raw point here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Form {
    pub before: f64,
    pub here: f64,
    pub constant: f64,
}

impl Form {
    pub const ZERO: Self = Self::constant(0.0);
    pub const HERE: Self = Self { here: 1.0, ..Self::ZERO };

    pub const fn constant(constant: f64) -> Self {
        Self { before: 0.0, here: 0.0, constant }
    }

    pub fn one_step_ago(self) -> Self {
        Self { before: self.here, here: 0.0, ..self }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            before: self.before - other.before,
            here: self.here - other.here,
            constant: self.constant - other.constant,
        }
    }

    /// The value of a form that reads only the point here, as those of heads and tails do.
    #[inline(always)]
    pub fn at<S: Simd, L: Lane>(self, simd: S, here: L) -> L {
        here.mul_add(simd, L::splat(self.here), L::splat(self.constant))
    }
}

/// One embedded channel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Track {
    pub column: usize,
    /// For a normalized clock, its divisor, as a form of the stream's duration.
    pub total: Option<Form>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Head,
    Body,
    Tail,
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// The number of raw channels, which is also the clock's column.
    pub columns: usize,
    /// Whether the raw channels are replaced by their running sums.
    pub summed: bool,
    pub tracks: Vec<Track>,
    /// The embedded channels that follow the clock.
    pub clocks: Vec<usize>,
    /// By part, then point by point. The head's first point is where the path starts.
    pub(super) positions: [Vec<Form>; 3],
    /// By part, then step by step. In the body, `here` weighs the raw increment, and is 0 or 1.
    moves: [Vec<Form>; 3],
    steps: [usize; 3],
    pub(super) filling: Filling,
}

impl Pattern {
    pub fn new(
        columns: usize,
        summed: bool,
        tracks: Vec<Track>,
        positions: [Vec<Form>; 3],
        moves: [Vec<Form>; 3],
    ) -> Self {
        let clocks = (0..tracks.len()).filter(|&c| tracks[c].column == columns).collect();
        let steps = moves.each_ref().map(|moves| moves.len() / tracks.len());
        let filling = Filling::new(columns, &tracks, &positions[Part::Body as usize]);
        Self { columns, summed, tracks, clocks, positions, moves, steps, filling }
    }

    #[inline(always)]
    pub fn channels(&self) -> usize {
        self.tracks.len()
    }

    /// The number of embedded steps in a part.
    #[inline(always)]
    pub fn steps(&self, part: Part) -> usize {
        self.steps[part as usize]
    }

    #[inline(always)]
    pub fn moves(&self, part: Part, step: usize) -> &[Form] {
        &self.moves[part as usize][step * self.channels()..][..self.channels()]
    }

    /// How many points a stream of `points` becomes.
    pub fn points(&self, points: usize) -> usize {
        let body = (points - 1).saturating_mul(self.steps(Part::Body));
        body.saturating_add(1 + self.steps(Part::Head) + self.steps(Part::Tail))
    }

    /// Whether each step of the body is a raw step as it stands.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.channels() == self.columns && self.steps(Part::Body) == 1
    }

    pub fn normalizes(&self) -> bool {
        self.clocks.iter().any(|&channel| self.tracks[channel].total.is_some())
    }

    /// The columns at the first or last point of a stream. The clock starts at zero.
    #[inline(always)]
    pub fn end_value<T: Real>(&self, stream: &Stream<T>, part: Part, column: usize) -> f64 {
        let value = |point: usize| stream.values[point * self.columns + column].widen();
        match (part, column == self.columns) {
            (Part::Tail, true) => stream.duration(),
            (Part::Tail, false) if self.summed => (0..stream.points).map(value).sum(),
            (Part::Tail, false) => value(stream.points - 1),
            (_, true) => 0.0,
            (_, false) => value(0),
        }
    }

    /// The increment of each column from the first of `points` to the second.
    #[inline(always)]
    pub fn increments<T: Real>(&self, points: &[T], elapsed: f64, take: impl FnMut(usize, f64)) {
        self.increments_between(self.step_ends(points), elapsed, take);
    }

    /// The first two of `points`.
    #[inline(always)]
    pub fn step_ends<'a, T>(&self, points: &'a [T]) -> [&'a [T]; 2] {
        points[..2 * self.columns].split_at(self.columns).into()
    }

    /// [`Self::increments`] for two points that lie apart.
    #[inline(always)]
    pub fn increments_between<T: Real>(
        &self,
        [before, here]: [&[T]; 2],
        elapsed: f64,
        mut take: impl FnMut(usize, f64),
    ) {
        for (column, (before, here)) in before.iter().zip(here).enumerate() {
            take(column, if self.summed { here.widen() } else { here.widen() - before.widen() });
        }
        take(self.columns, elapsed);
    }

    /// [`Self::increments`] for one step of a stream.
    #[inline(always)]
    pub fn increments_at<T: Real>(
        &self,
        stream: &Stream<T>,
        step: usize,
        take: impl FnMut(usize, f64),
    ) {
        self.increments(
            &stream.values[step * self.columns..],
            stream.between(step, step + 1),
            take,
        );
    }

    /// One embedded step, with clocks unscaled. `columns` holds the raw increments for the body,
    /// and the values at that end for the head or tail.
    #[inline(always)]
    pub fn step<S: Simd, L: Lane>(
        &self,
        simd: S,
        (part, step): (Part, usize),
        columns: &[L],
        out: &mut [L],
    ) {
        for ((out, form), track) in out.iter_mut().zip(self.moves(part, step)).zip(&self.tracks) {
            *out = form.at(simd, columns[track.column]);
        }
    }

    /// `value` in the units of a channel, in a stream of this duration.
    #[inline(always)]
    pub fn scaled<S: Simd, L: Lane>(&self, simd: S, channel: usize, value: L, duration: L) -> L {
        match self.tracks[channel].total {
            Some(total) => value.ratio(simd, total.at(simd, duration)),
            None => value,
        }
    }

    /// How far a clock channel moves in all. A sum of its steps would be off by rounding.
    #[inline(always)]
    pub fn clock_total<S: Simd, L: Lane>(&self, simd: S, channel: usize, duration: L) -> L {
        let [head, body, tail] = &self.positions;
        let ending = if tail.is_empty() { body } else { tail };
        let last = ending[ending.len() - self.channels() + channel];
        let whole = Form { constant: last.constant - head[channel].constant, ..last };
        self.scaled(simd, channel, whole.at(simd, duration), duration)
    }
}
