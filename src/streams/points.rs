//! The points of a pattern, spelled out.

use std::ops::Range;

use super::Stream;
use super::pattern::{Form, Pattern, Track};
use crate::control::Control;
use crate::error::{Result, with_capacity, zeros};
use crate::simd::Real;

/// How to fill the points of a pattern's body. Most of their values only repeat a raw one.
#[derive(Clone, Debug)]
pub(super) struct Filling {
    /// For each value, its place in the raw point before and the raw point here, end to end.
    sources: Vec<u32>,
    /// The places and channels of the values that are no such copy.
    computed: Vec<(usize, usize)>,
}

impl Filling {
    pub fn new(columns: usize, tracks: &[Track], body: &[Form]) -> Self {
        let (mut sources, mut computed) = (vec![0; body.len()], Vec::new());
        for (at, (form, (channel, track))) in
            body.iter().zip(tracks.iter().enumerate().cycle()).enumerate()
        {
            match [Form::HERE.one_step_ago(), Form::HERE].iter().position(|copy| copy == form) {
                Some(point) if track.column < columns => {
                    sources[at] = (point * columns + track.column) as u32;
                }
                _ => computed.push((at, channel)),
            }
        }
        Self { sources, computed }
    }
}

impl Pattern {
    /// Each form that the points of a stream take, with the raw points at which it is taken, its
    /// first place among the embedded values, and the distance to its next.
    fn placements(
        &self,
        points: usize,
        channel: usize,
    ) -> impl Iterator<Item = (Form, Range<usize>, usize, usize)> {
        let [head, body, _] = self.positions.each_ref().map(Vec::len);
        let parts =
            [(0..1, 0), (1..points, head), (points - 1..points, head + (points - 1) * body)];
        self.positions.iter().zip(parts).flat_map(move |(forms, (raw, start))| {
            let own = (channel..forms.len()).step_by(self.channels());
            own.map(move |at| (forms[at], raw.clone(), start + at, forms.len()))
        })
    }

    /// The embedded points of a stream. Any that overflow are not finite.
    pub fn embed<T: Real>(&self, control: Control, stream: &Stream<T>) -> Result<Vec<f64>> {
        let mut points = zeros(self.points(stream.points).saturating_mul(self.channels()))?;
        self.write_points(control, stream, &mut points).map(|_| points)
    }

    /// Writes the embedded points of a finite stream, and says whether all fit in `O`.
    pub fn write_points<T: Real, O: Real>(
        &self,
        control: Control,
        stream: &Stream<T>,
        out: &mut [O],
    ) -> Result<bool> {
        let all_fit = |out: &[O]| out.iter().fold(true, |fit, x| fit & x.widen().is_finite());
        if !self.summed {
            let fits = self.fill(control, stream, out)?;
            return Ok(fits && (O::LARGEST >= T::LARGEST || all_fit(out)));
        }
        let values = &stream.values[..stream.points * self.columns];
        let mut sums = with_capacity(values.len())?;
        sums.extend(values.iter().map(|value| value.widen()));
        (self.columns..sums.len()).for_each(|at| sums[at] += sums[at - self.columns]);
        let sums = Stream { values: &sums, times: stream.times, points: stream.points };
        Ok(self.fill(control, &sums, out)? && all_fit(out))
    }

    /// Says whether the values that are more than copies fit in `O`.
    fn fill<T: Real, O: Real>(
        &self,
        control: Control,
        stream: &Stream<T>,
        out: &mut [O],
    ) -> Result<bool> {
        let (simd, duration) = (fearless_simd::Fallback::new(), stream.duration());
        let ([head, body, tail], columns, mut fits) = (&self.positions, self.columns, true);
        let mut compute = |form: &Form, channel: usize, point: usize| {
            let at = |point: usize| match self.tracks[channel].column {
                column if column < columns => stream.values[point * columns + column].widen(),
                _ => stream.between(0, point),
            };
            let before = if form.before == 0.0 { 0.0 } else { form.before * at(point - 1) };
            let value = self.scaled(simd, channel, before + form.at(simd, at(point)), duration);
            fits &= value.abs() <= O::LARGEST;
            O::narrow(value)
        };
        let (first, rest) = out.split_at_mut(head.len());
        let (middle, last) = rest.split_at_mut((stream.points - 1) * body.len());
        for (forms, out, point) in [(head, first, 0), (tail, last, stream.points - 1)] {
            for ((form, out), channel) in forms.iter().zip(out).zip((0..self.channels()).cycle()) {
                *out = compute(form, channel, point);
            }
        }
        for (step, out) in middle.chunks_exact_mut(body.len()).enumerate() {
            control.check()?;
            let raw = &stream.values[step * columns..][..2 * columns];
            for (out, &source) in out.iter_mut().zip(&self.filling.sources) {
                *out = O::narrow(raw[source as usize].widen());
            }
            for &(at, channel) in &self.filling.computed {
                out[at] = compute(&body[at], channel, step + 1);
            }
        }
        Ok(fits)
    }

    /// The adjoint of [`Self::embed`]: the gradient of the raw points from that of the embedded.
    pub fn embed_back(&self, points: usize, embedded: &[f64]) -> Vec<f64> {
        let mut raw = vec![0.0; points * self.columns];
        for (channel, track) in self.tracks.iter().enumerate().filter(|t| t.1.column < self.columns)
        {
            for (form, own, first, stride) in self.placements(points, channel) {
                for (index, point) in own.enumerate() {
                    let cotangent = embedded[first + index * stride];
                    raw[point * self.columns + track.column] += form.here * cotangent;
                    raw[(point.max(1) - 1) * self.columns + track.column] +=
                        form.before * cotangent;
                }
            }
        }
        if self.summed {
            (self.columns..raw.len()).rev().for_each(|i| raw[i - self.columns] += raw[i]);
        }
        raw
    }
}
