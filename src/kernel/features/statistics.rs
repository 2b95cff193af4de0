//! Each statistic from rows of signatures, and the cotangent of those rows.

use std::ops::Range;

use super::matrix::add_product;
use super::{Features, Rows, dot};
use crate::error::{Result, zeros};
use crate::kernel::Statistic;
use crate::kernel::paths::{Paths, add_scaled};
use crate::kernel::request::Sink;

impl Features<'_> {
    pub fn write(self, sink: Sink) -> Result<()> {
        match self.job.layout.statistic {
            Statistic::Gram => self.gram(sink),
            Statistic::Paired => self.paired(sink),
            Statistic::Mmd | Statistic::Score => self.sums(sink, &[]).map(drop),
        }
    }

    /// The gradient of the sample's points.
    pub fn gradient(self, cotangent: &[f64]) -> Result<Paths> {
        let layout = self.job.layout;
        let sums =
            layout.is_summed().then(|| self.sums(&mut |_, _| true, cotangent)).transpose()?;
        let mut gradient = self.job.sample.points.zeros_like()?;
        for chunk in self.job.sample.sets().into_iter().flat_map(|set| self.chunks(set)) {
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
        Ok(gradient)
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
                        job.put_pair(sink, [i, j], value)?;
                    }
                    job.count(y.paths.end - i.max(y.paths.start));
                }
            }
        }
        Ok(())
    }

    fn gram_back(self, own: Range<usize>, cotangent: &[f64], of_rows: &mut [f64]) -> Result<()> {
        let (layout, width) = (self.job.layout, self.width());
        // A path is on both sides of its kernel with itself.
        let weight = |i, j| layout.weight([i, j], cotangent, 0.0) * if i == j { 2.0 } else { 1.0 };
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
    fn sums(self, sink: Sink, cotangent: &[f64]) -> Result<[Vec<f64>; 2]> {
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
                add_scaled(&mut of_y, *cotangent.get(at).unwrap_or(&0.0), row);
                job.put(sink, at, within[0] - 2.0 * dot(row, &of_x) / n)?;
                job.count(layout.x.len());
            }
        }
        if layout.statistic == Statistic::Mmd {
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
