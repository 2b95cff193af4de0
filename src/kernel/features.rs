//! The route through signatures themselves, for linear kernels of few channels.
//!
//! A Gram matrix is then a matrix product, and a sum over pairs is a product of sums, so the MMD and
//! the score take time in proportion to the number of streams. Rows are made a chunk at a time.

use std::ops::Range;

use super::accuracy::Cutting;
use super::matrix::add_product;
use super::paths::{Paths, add_scaled};
use super::request::{Job, Seeds, Sink};
use super::solver::lanes;
use super::statistic::Place;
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

    /// Signatures that are deep enough for the whole kernel, if they take well under so many cycles.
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
        let affordable = |depth| Self::truncated(kernel, job, depth, cycles / 3.0);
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
        let overflow =
            |path| sample.refuse(path, "overflows; scale the values down or lower the depth");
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

    /// Gives the results to `sink`, and with `seeds`, returns the gradient of the sample's points.
    pub fn evaluate(self, sink: Option<Sink>, seeds: Option<Seeds>) -> Result<Option<Paths>> {
        let (layout, cotangent) = (self.job.layout, seeds.as_ref().map(|seeds| seeds.cotangent));
        let sums = match (layout.statistic, sink) {
            (Statistic::Mmd | Statistic::Score, sink) => Some(self.sums(sink, cotangent)?),
            (Statistic::Gram, Some(sink)) => self.gram(sink).map(|()| None)?,
            (Statistic::Paired, Some(sink)) => self.paired(sink).map(|()| None)?,
            (_, None) => None,
        };
        let Some(Seeds { cotangent, paths }) = seeds else { return Ok(None) };
        let mut gradient = self.job.sample.points.zeros_like()?;
        let sets = self.job.sample.sets().into_iter().filter(|set| paths.contains(&set.start));
        for chunk in sets.flat_map(|set| self.chunks(set)) {
            let (rows, mut of_rows) =
                (self.rows(chunk.clone())?, zeros(chunk.len() * self.width())?);
            match &sums {
                Some(sums) => self.sums_back(sums, &rows, cotangent, &mut of_rows),
                None if layout.statistic == Statistic::Gram => {
                    self.gram_back(chunk, cotangent, &mut of_rows)?
                }
                None => self.paired_back(chunk, cotangent, &mut of_rows)?,
            }
            self.rows_back(&rows, of_rows, &mut gradient)?;
        }
        Ok(Some(gradient))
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

    fn gram(self, sink: Sink) -> Result<()> {
        let (job, layout, width) = (self.job, self.job.layout, self.width());
        for x in self.chunks(layout.x.clone()) {
            let x = self.rows(x)?;
            for y in self.chunks(layout.y.start.max(x.paths.start)..layout.y.end) {
                let other = (y != x.paths).then(|| self.rows(y)).transpose()?;
                let y = other.as_ref().unwrap_or(&x);
                let mut block = zeros(x.paths.len() * y.paths.len())?;
                let (left, right) = ((&x.values[..], width), (&y.values[..], [1, width]));
                add_product(
                    (self.kernel.level, job.control),
                    left,
                    right,
                    (&mut block, y.paths.len()),
                )?;
                for (i, line) in x.paths.clone().zip(block.chunks_exact(y.paths.len())) {
                    for (j, &value) in y.paths.clone().zip(line).filter(|&(j, _)| j >= i) {
                        let value = if job.normalize && i == j { 1.0 } else { value };
                        let place = layout.place([i, j]);
                        if let Place::One(at) | Place::Two(at, _) = place {
                            job.put(sink, at, value)?;
                        }
                        if let Place::Two(_, mirrored) = place {
                            job.put(sink, mirrored, value)?;
                        }
                    }
                    job.count(y.paths.end - i.max(y.paths.start));
                }
            }
        }
        Ok(())
    }

    fn gram_back(self, own: Range<usize>, cotangent: &[f64], of_rows: &mut [f64]) -> Result<()> {
        let (layout, width) = (self.job.layout, self.width());
        let weight = |i, j| match layout.place([i, j]) {
            Place::One(at) if i == j => 2.0 * cotangent[at],
            Place::One(at) => cotangent[at],
            Place::Two(at, mirrored) => cotangent[at] + cotangent[mirrored],
            Place::All => 0.0,
        };
        let is_first = layout.x.contains(&own.start);
        for others in self.chunks(if is_first { layout.y.clone() } else { layout.x.clone() }) {
            let weights: Vec<_> =
                own.clone().flat_map(|i| others.clone().map(move |j| weight(i, j))).collect();
            let others = self.rows(others)?;
            let (left, right) =
                ((&weights[..], others.paths.len()), (&others.values[..], [width, 1]));
            add_product((self.kernel.level, self.job.control), left, right, (of_rows, width))?;
            self.job.count(weights.len() / 2);
        }
        Ok(())
    }

    /// The paths that these are paired with.
    fn partners(self, own: &Range<usize>) -> Range<usize> {
        let count = self.job.layout.x.len();
        if own.start < count {
            own.start + count..own.end + count
        } else {
            own.start - count..own.end - count
        }
    }

    fn paired(self, sink: Sink) -> Result<()> {
        for x in self.chunks(self.job.layout.x.clone()) {
            let (y, x) = (self.rows(self.partners(&x))?, self.rows(x)?);
            x.iter()
                .zip(y.iter())
                .try_for_each(|((at, x), (_, y))| self.job.put(sink, at, dot(x, y)))?;
            self.job.count(x.paths.len());
        }
        Ok(())
    }

    fn paired_back(self, own: Range<usize>, cotangent: &[f64], of_rows: &mut [f64]) -> Result<()> {
        let partners = self.rows(self.partners(&own))?;
        for (of_row, (partner, row)) in of_rows.chunks_exact_mut(self.width()).zip(partners.iter())
        {
            add_scaled(of_row, cotangent[partner % cotangent.len()], row);
        }
        Ok(())
    }

    /// The sum of the rows of each set. Those of `y` are weighted by the cotangent of their scores.
    fn sums(self, mut sink: Option<Sink>, cotangent: Option<&[f64]>) -> Result<[Vec<f64>; 2]> {
        let (job, layout) = (self.job, self.job.layout);
        let (n, m) = (layout.x.len() as f64, layout.y.len() as f64);
        let [mut of_x, mut of_y] = [zeros(self.width())?, zeros(self.width())?];
        // Each row meets the sum of those before it, so that no square is added and taken away.
        let mut within = [0.0; 2];
        for chunk in self.chunks(layout.x.clone()) {
            for (path, row) in self.rows(chunk)?.iter() {
                within[0] += dot(row, &of_x) * 2.0 / (n * (n - 1.0));
                add_scaled(&mut of_x, 1.0, row);
                job.count(path);
            }
        }
        for chunk in self.chunks(layout.y.clone()) {
            for (path, row) in self.rows(chunk)?.iter() {
                let at = path - layout.y.start;
                if layout.statistic == Statistic::Mmd {
                    within[1] += dot(row, &of_y) * 2.0 / (m * (m - 1.0));
                    add_scaled(&mut of_y, 1.0, row);
                    job.count(path);
                    continue;
                }
                add_scaled(&mut of_y, cotangent.map_or(0.0, |weights| weights[at]), row);
                if let Some(sink) = &mut sink {
                    job.put(*sink, at, within[0] - 2.0 * dot(row, &of_x) / n)?;
                }
                job.count(layout.x.len());
            }
        }
        if let (Statistic::Mmd, Some(sink)) = (layout.statistic, sink) {
            job.put(sink, 0, within[0] + within[1] - 2.0 * dot(&of_x, &of_y) / (n * m))?;
        }
        Ok([of_x, of_y])
    }

    fn sums_back(self, sums: &[Vec<f64>; 2], rows: &Rows, cotangent: &[f64], of_rows: &mut [f64]) {
        let (layout, total) = (self.job.layout, cotangent.iter().sum::<f64>());
        let counts = [layout.x.len() as f64, layout.y.len() as f64];
        for ((path, row), of_row) in rows.iter().zip(of_rows.chunks_exact_mut(self.width())) {
            let set = usize::from(layout.y.contains(&path));
            let mean_within = 2.0 * total / (counts[set] * (counts[set] - 1.0));
            let (within, across) = match (layout.statistic, set) {
                (Statistic::Mmd, _) => (mean_within, total / counts[1]),
                (_, 0) => (mean_within, 1.0),
                _ => (0.0, cotangent[path - layout.y.start]),
            };
            add_scaled(of_row, within, &sums[set]);
            add_scaled(of_row, -within, row);
            add_scaled(of_row, -2.0 * across / counts[0], &sums[1 - set]);
        }
    }
}
