//! The points of a pattern, spelled out.

use std::ops::Range;

use super::Stream;
use super::pattern::{Form, Pattern};
use crate::control::Control;
use crate::error::{Result, with_capacity, zeros};
use crate::simd::Real;

/// Channels are written one at a time, so only this many raw points' rows must stay in the cache.
const BLOCK: usize = 256;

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
        if !self.summed {
            return self.place(control, stream, O::LARGEST >= T::LARGEST, out);
        }
        let values = &stream.values[..stream.points * self.columns];
        let mut sums = with_capacity(values.len())?;
        sums.extend(values.iter().map(|value| value.widen()));
        (self.columns..sums.len()).for_each(|at| sums[at] += sums[at - self.columns]);
        let sums = Stream { values: &sums, times: stream.times, points: stream.points };
        self.place(control, &sums, false, out)
    }

    /// `values_fit` says that a copy of a value needs no check.
    fn place<T: Real, O: Real>(
        &self,
        control: Control,
        stream: &Stream<T>,
        values_fit: bool,
        out: &mut [O],
    ) -> Result<bool> {
        let (simd, duration) = (fearless_simd::Fallback::new(), stream.duration());
        let (columns, mut fits) = (self.columns, true);
        for start in (0..stream.points).step_by(BLOCK) {
            control.check()?;
            for (channel, track) in self.tracks.iter().enumerate() {
                let is_raw = track.column < columns;
                let at = |point: usize| match is_raw {
                    true => stream.values[point * columns + track.column].widen(),
                    false => stream.between(0, point),
                };
                for (form, raw, first, stride) in self.placements(stream.points, channel) {
                    let own = raw.start.max(start)..raw.end.min(start + BLOCK);
                    if own.is_empty() {
                        continue;
                    }
                    let out = &mut out[first + (own.start - raw.start) * stride..];
                    let lag =
                        [Form::HERE, Form::HERE.one_step_ago()].iter().position(|f| *f == form);
                    if let Some(lag) = lag.filter(|&lag| is_raw && values_fit && lag <= own.start) {
                        let values = &stream.values[(own.start - lag) * columns + track.column..];
                        for index in 0..own.len() {
                            out[index * stride] = O::narrow(values[index * columns].widen());
                        }
                        continue;
                    }
                    let mut before = own.start.checked_sub(1).map_or(0.0, at);
                    for (index, here) in own.map(at).enumerate() {
                        let value = form.before * before + form.at(simd, here);
                        let value = self.scaled(simd, channel, value, duration);
                        fits &= value.abs() <= O::LARGEST;
                        (out[index * stride], before) = (O::narrow(value), here);
                    }
                }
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
