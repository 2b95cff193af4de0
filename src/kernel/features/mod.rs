//! The route through signatures themselves, for linear kernels of few channels.
//!
//! A Gram matrix is then a matrix product, and a sum over pairs is a product of sums, so the MMD and
//! the score take time in proportion to the number of streams. Rows are made a chunk at a time.

mod matrix;
mod statistics;

use std::ops::Range;

use super::accuracy::Cutting;
use super::paths::{Paths, add_scaled};
use super::request::Job;
use super::solver::lanes;
use super::{Kernel, Statistic};
use crate::engine::gradient::Cotangent;
use crate::error::{Error, Result, zeros};
use crate::simd::LANES;
use crate::transform::Transform;

/// A chunk has at most so many rows, and so many values.
const CHUNK_ROWS: usize = 1024;
const CHUNK_VALUES: usize = 1 << 21;

/// About the cycles, for each term of a signature, that it takes to plan the transform.
const PLAN_CYCLES: f64 = 2000.0;

#[derive(Clone, Copy)]
pub(crate) struct Features<'a> {
    job: Job<'a>,
    kernel: &'a Kernel,
    transform: &'a Transform,
}

/// Signatures with level 0 last, and the norms that they were divided by.
struct Rows {
    paths: Range<usize>,
    values: Vec<f64>,
    norms: Vec<f64>,
}

impl Rows {
    fn width(&self) -> usize {
        self.values.len() / self.paths.len()
    }

    fn iter(&self) -> impl Iterator<Item = (usize, &[f64])> {
        self.paths.clone().zip(self.values.chunks_exact(self.width()))
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.chunks(LANES).zip(b.chunks(LANES)) {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
    }
    sums.iter().sum()
}

impl<'a> Features<'a> {
    /// The signatures to `depth`, if they take less than so many cycles.
    pub fn truncated(kernel: &'a Kernel, job: Job<'a>, depth: usize, cycles: f64) -> Option<Self> {
        let terms = (job.sample.points.channels as f64).powi(depth as i32);
        if job.sample.is_lifted() || terms > (CHUNK_VALUES / LANES / 2) as f64 {
            return None;
        }
        let features = Self { job, kernel, transform: kernel.transform(depth)? };
        (features.cycles() < cycles).then_some(features)
    }

    /// Signatures that are deep enough for the whole kernel, if they take less than so many cycles.
    ///
    /// The error of a pair is at most the product of the norms of the levels left out, and each of
    /// those is what a signature's norm lacks of the norm that the equation gives.
    pub fn deep_enough(
        kernel: &'a Kernel,
        job: Job<'a>,
        cutting: &mut Cutting,
        cycles: f64,
    ) -> Result<Option<Self>> {
        let (tolerance, count) = (kernel.settings.tolerance, job.sample.points.len());
        let affordable = |depth| Self::truncated(kernel, job, depth, cycles);
        let first = cutting.least_depth(tolerance);
        if affordable(first).is_none() {
            return Ok(None);
        }
        let squares = cutting.within(tolerance / 6.0)?.squared_norms(job.control)?;
        let mut pending: Vec<_> = (0..count).collect();
        // The largest signatures are the likeliest to need more levels than there is time for.
        pending.sort_by(|&a, &b| squares[b].value().total_cmp(&squares[a].value()));
        let mut depths = (first..).map_while(affordable);
        let mut features = depths.next();
        for group in pending.chunks(LANES) {
            let mut points = Paths::new(job.sample.points.channels);
            for &path in group {
                points
                    .push(job.sample.points.nodes(path))?
                    .copy_from_slice(job.sample.points.get(path));
            }
            loop {
                let Some(Self { transform, .. }) = features else { return Ok(None) };
                let mut rows = zeros(group.len() * transform.width())?;
                match transform.write_under(
                    job.control,
                    &points.streams(0..group.len())?,
                    None,
                    &mut rows,
                ) {
                    Err(Error::Overflow { .. }) => return Ok(None),
                    other => other?,
                }
                let mut shares = rows.chunks_exact(transform.width()).zip(group);
                if shares.all(|(row, &path)| {
                    (1.0 + dot(row, row)) / squares[path].value() >= 1.0 - tolerance / 3.0
                }) {
                    break;
                }
                features = depths.next();
            }
        }
        Ok(features)
    }

    fn width(self) -> usize {
        self.transform.width() + 1
    }

    fn chunks(self, paths: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let rows = (CHUNK_VALUES / self.width() / LANES * LANES).min(CHUNK_ROWS);
        paths.clone().step_by(rows).map(move |first| first..paths.end.min(first + rows))
    }

    fn cycles(self) -> f64 {
        let (layout, width) = (self.job.layout, self.width() as f64);
        let pass = |paths: &Range<usize>| {
            let streams = self.job.sample.points.streams(paths.clone());
            let walks = streams.map_or(0.0, |streams| self.transform.cycles(&streams, None));
            walks * (LANES / lanes(self.kernel.level)) as f64 + 4.0 * width * paths.len() as f64
        };
        let (mut passes, mut products) = (1.0, 0.0);
        if layout.statistic == Statistic::Gram {
            passes = self.chunks(layout.x.clone()).count() as f64
                / if layout.is_symmetric() { 2.0 } else { 1.0 };
            products = layout.total(|_| 1.0) * width / lanes(self.kernel.level) as f64;
        }
        pass(&layout.x) + passes * pass(&layout.y) + products + PLAN_CYCLES * width
    }

    fn rows(self, paths: Range<usize>) -> Result<Rows> {
        let (sample, width) = (self.job.sample, self.width());
        let overflow = |path| sample.too_deep(path);
        let mut values = zeros(paths.len() * width)?;
        let (streams, packed) = (sample.points.streams(paths.clone())?, paths.len() * (width - 1));
        let written =
            self.transform.write_under(self.job.control, &streams, None, &mut values[..packed]);
        written.map_err(|error| match error {
            Error::Overflow { stream } => overflow(paths.start + stream),
            other => other,
        })?;
        let mut norms = vec![1.0; paths.len()];
        for (index, norm) in norms.iter_mut().enumerate().rev() {
            values.copy_within(index * (width - 1)..(index + 1) * (width - 1), index * width);
            let row = &mut values[index * width..][..width];
            row[width - 1] = 1.0;
            if self.job.normalize {
                *norm = Some(dot(row, row).sqrt())
                    .filter(|norm| norm.is_finite())
                    .ok_or_else(|| overflow(paths.start + index))?;
                let factor = norm.recip();
                row.iter_mut().for_each(|value| *value *= factor);
            }
        }
        Ok(Rows { paths, values, norms })
    }

    fn rows_back(self, rows: &Rows, mut of_rows: Vec<f64>, gradient: &mut Paths) -> Result<()> {
        let width = self.width();
        for (index, ((_, row), norm)) in rows.iter().zip(&rows.norms).enumerate() {
            let own = &mut of_rows[index * width..][..width];
            if self.job.normalize {
                add_scaled(own, -dot(own, row), row);
                own.iter_mut().for_each(|value| *value /= norm);
            }
            of_rows.copy_within(index * width..(index + 1) * width - 1, index * (width - 1));
        }
        let (streams, span) = (
            self.job.sample.points.streams(rows.paths.clone())?,
            gradient.span(rows.paths.clone()),
        );
        let cotangent = Cotangent::Rows(&of_rows[..rows.paths.len() * (width - 1)]);
        self.transform.vjp_under(
            self.job.control,
            &streams,
            None,
            cotangent,
            &mut gradient.values[span],
        )
    }
}
