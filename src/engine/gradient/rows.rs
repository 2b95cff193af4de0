//! The way in for every gradient. Through logarithms, `Scale`, and exact or fading windows, it works
//! on copies of a few streams at a time.

use std::ops::Range;

use super::Cotangent;
use crate::algebra::convert;
use crate::engine::routes::rows::Rows;
use crate::engine::routes::{Call, Slices};
use crate::error::{Error, Result, with_capacity, zeros};
use crate::simd::{LANES, Real};
use crate::streams::Slice;
use crate::streams::copies::Copies;
use crate::streams::window::Reach;

/// A task takes streams until they have about this many values, with those of their rows.
const TASK_VALUES: usize = 1 << 16;

impl<T: Real> Call<'_, T> {
    /// Writes the gradient of `cotangent · rows` for all points, stream after stream.
    pub fn rows_gradient(&self, rows: Rows, seeds: Cotangent<T>, mut out: &mut [T]) -> Result<()> {
        let (rows, chain, width) = (self.settled(rows)?, &self.engine.chain, self.engine.width);
        if rows.reach == Reach::Points && chain.logged.is_empty() && chain.scaling.is_none() {
            return self.gradient(rows.windows(), seeds, out);
        }
        let count = rows.windows().map_or(self.streams.len(), <[_]>::len);
        let (cotangent, stride, total) = seeds.layout(count, width)?;
        check_cotangent(cotangent, width)?;
        let slice =
            |row: usize| rows.windows().map_or_else(|| self.streams.whole(row), |all| all[row]);
        let mut order: Vec<_> =
            (0..count).filter(|&row| slice(row).stop > slice(row).start).collect();
        order.sort_by_key(|&row| slice(row));

        let mut tasks = Vec::new();
        for streams in self.runs(count * width / self.streams.len().max(1)) {
            let points: usize = streams.clone().map(|stream| self.streams.points(stream)).sum();
            tasks.extend(
                out.split_off_mut(..points * self.streams.channels()).map(|own| (streams, own)),
            );
        }
        self.control.for_chunks(&mut tasks, 1, |_, task| {
            let (streams, out) = &mut task[0];
            let bound = |stream| order.partition_point(|&row| slice(row).stream < stream);
            let own = &order[bound(streams.start)..bound(streams.end)];
            let mut weighted = with_capacity(own.len() * width)?;
            for &row in own {
                let share = match seeds {
                    Cotangent::Mean(_, Some(weights)) => weights[row] / total,
                    _ => total.recip(),
                };
                weighted
                    .extend(cotangent[row * stride..][..width].iter().map(|c| share * c.widen()));
            }
            let local =
                |&row: &usize| Slice { stream: slice(row).stream - streams.start, ..slice(row) };
            let slices: Vec<_> = own.iter().map(local).collect();
            let lags: Vec<_> = own.iter().map(|&row| rows.lag(row)).collect();
            self.on_copies(self.whole_streams(streams.clone()), |call, _| {
                let mut gradient = zeros(out.len())?;
                call.logged_gradient((&slices, &lags), rows.reach, &weighted, &mut gradient)?;
                self.through_logs(streams.clone(), &mut gradient, out)
            })
        })
    }

    /// Cuts the streams into tasks, given how many values the rows of each have.
    fn runs(&self, row_values: usize) -> Vec<Range<usize>> {
        let (mut runs, mut start, mut values) = (Vec::new(), 0, 0);
        for stream in 0..self.streams.len() {
            values += self.streams.points(stream) * self.streams.channels() + row_values;
            let fills_lanes =
                (stream + 1 - start).is_multiple_of(LANES) || values >= LANES * TASK_VALUES;
            if values >= TASK_VALUES && fills_lanes || stream + 1 == self.streams.len() {
                runs.push(start..stream + 1);
                (start, values) = (stream + 1, 0);
            }
        }
        runs
    }

    /// Writes the gradient of some streams from that of their logarithms. An error numbers them from 0.
    fn through_logs(
        &self,
        streams: Range<usize>,
        mut gradient: &mut [f64],
        mut out: &mut [T],
    ) -> Result<()> {
        let columns = self.streams.channels();
        for (stream, slice) in self.whole_streams(streams).enumerate() {
            let (values, own, own_out): (_, &mut [f64], &mut [T]);
            values = &self.streams.get(slice).values[..slice.stop * columns];
            (own, gradient) = gradient.split_at_mut(values.len());
            (own_out, out) = out.split_at_mut(values.len());
            self.engine.chain.back_through_logs(values, own);
            if !convert(self.engine.level, own, own_out) {
                return Err(Error::Overflow { stream });
            }
        }
        Ok(())
    }
}

impl Call<'_, f64> {
    /// Fills `gradient`, which holds zeros, for sorted rows that all have points.
    fn logged_gradient(
        &self,
        (slices, lags): (&[Slice], &[f64]),
        reach: Reach,
        cotangent: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        match reach {
            Reach::Fading(half_life) => {
                self.fading_gradient((slices, lags), half_life, cotangent, gradient)
            }
            Reach::Exact(duration) => {
                self.exact_gradient((slices, lags), duration, cotangent, gradient)
            }
            Reach::Points if self.engine.chain.scaling.is_some() => {
                self.scaled_gradient(Slices::Windows(slices).into(), cotangent, gradient)
            }
            Reach::Points => self.gradient(Some(slices), Cotangent::Rows(cotangent), gradient),
        }
    }

    /// Spells out the path of each window, a batch at a time.
    fn exact_gradient(
        &self,
        (slices, lags): (&[Slice], &[f64]),
        duration: Option<f64>,
        cotangent: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        let (columns, starts) = (self.streams.channels(), self.starts());
        let longest = slices.iter().map(|slice| slice.steps() + 2).max().unwrap_or(1);
        let size = (LANES * TASK_VALUES / (longest * columns + self.engine.width)).max(1);
        let cotangents = cotangent.chunks(size * self.engine.width);
        for ((slices, lags), cotangent) in
            slices.chunks(size).zip(lags.chunks(size)).zip(cotangents)
        {
            let windows = slices.iter().copied().zip(lags.iter().copied());
            let paths = Copies::exact(&self.streams, duration, windows)?;
            let (call, mut of_paths) = (self.on(paths.streams()), zeros(paths.values().len())?);
            let whole: Vec<_> = call.whole_streams(0..slices.len()).collect();
            let result =
                call.logged_gradient((&whole, &[]), Reach::Points, cotangent, &mut of_paths);
            result.map_err(|error| paths.original(error))?;
            let mut of_paths = of_paths.chunks_exact(columns);
            for slice in slices {
                // The point that holds the last value is that value again.
                for (point, own) in
                    (slice.start..slice.stop).chain([slice.stop - 1]).zip(of_paths.by_ref())
                {
                    let sums = &mut gradient[starts[slice.stream] + point * columns..];
                    sums.iter_mut().zip(own).for_each(|(sum, value)| *sum += value);
                }
            }
        }
        Ok(())
    }

    /// The position of each stream in the gradient.
    pub(super) fn starts(&self) -> Vec<usize> {
        let sizes =
            (0..self.streams.len()).map(|i| self.streams.points(i) * self.streams.channels());
        sizes.scan(0, |start, size| Some(std::mem::replace(start, *start + size))).collect()
    }
}

pub(super) fn check_cotangent<T: Real>(cotangent: &[T], width: usize) -> Result<()> {
    let Some(at) = cotangent.iter().position(|value| !value.widen().is_finite()) else {
        return Ok(());
    };
    let place = format!("row {}, column {}", at / width, at % width);
    Err(Error::argument("cotangent", format!("is not finite at {place}")))
}
