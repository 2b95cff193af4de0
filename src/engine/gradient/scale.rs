//! Gradients through `Scale`. Each column is an unscaled one over a product of roots, one for each
//! letter of its word, so the gradient is that of the unscaled rows plus that of the roots.

use std::ops::Range;

use super::Cotangent;
use crate::engine::Engine;
use crate::engine::routes::finished::anchored;
use crate::engine::routes::rows::Rows;
use crate::engine::routes::{Call, Job};
use crate::error::{Result, zeros};
use crate::streams::Scaling;

/// For each column of a row, the raw channel of each letter that `Scale` divides.
pub(super) struct ScaledLetters(Vec<Vec<usize>>);

impl ScaledLetters {
    pub fn new(engine: &Engine) -> Self {
        let pattern = &engine.chain.last;
        let mut words =
            if engine.chain.scaling.is_some() { engine.column_words() } else { Vec::new() };
        for word in &mut words {
            word.iter_mut().for_each(|letter| *letter = pattern.tracks[*letter].column);
            word.retain(|&column| column < pattern.columns);
        }
        Self(words)
    }

    /// Adds, for each raw channel, how fast `cotangent · row` falls with the logarithm of its root.
    pub fn add_pulls(&self, cotangent: &[f64], row: impl Iterator<Item = f64>, pulls: &mut [f64]) {
        for ((letters, cotangent), value) in self.0.iter().zip(cotangent).zip(row) {
            letters.iter().for_each(|&column| pulls[column] += cotangent * value);
        }
    }
}

impl Call<'_, f64> {
    /// Writes the gradient of sorted windows that all have points.
    pub(super) fn scaled_gradient(
        &self,
        rows: Rows,
        cotangent: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        let (width, columns) = (self.engine.width, self.streams.channels());
        let (slices, letters) =
            (rows.windows().unwrap_or_default(), ScaledLetters::new(self.engine));
        let mut scaled = zeros(slices.len() * (width + columns))?;
        self.write_finished(Rows { roots: columns, ..rows }, &mut scaled)?;

        // Twice the gradient of each row's summed squares, and the cotangent of its unscaled row.
        let mut of_squares: Vec<f64> = zeros(slices.len() * columns)?;
        let mut unscaled: Vec<f64> = zeros(cotangent.len())?;
        for (index, row) in scaled.chunks_exact_mut(width + columns).enumerate() {
            let ((row, factors), own) =
                (row.split_at_mut(width), index * width..(index + 1) * width);
            let pulls = &mut of_squares[index * columns..][..columns];
            letters.add_pulls(&cotangent[own.clone()], row.iter().copied(), pulls);
            for (pull, factor) in pulls.iter_mut().zip(&mut *factors) {
                let moves = *factor > 0.0;
                *factor = Scaling::factor(*factor);
                *pull = if moves { -*pull * *factor * *factor } else { 0.0 };
            }
            for ((out, cotangent), letters) in
                unscaled[own.clone()].iter_mut().zip(&cotangent[own]).zip(&letters.0)
            {
                *out =
                    letters.iter().fold(*cotangent, |product, &column| product * factors[column]);
            }
        }
        self.gradient(Some(slices), Cotangent::Rows(&unscaled), gradient)?;

        let jobs = slices.iter().zip(of_squares.chunks_exact(columns));
        let mut jobs: Vec<_> = jobs.map(|(&slice, row)| Job { slice, row }).collect();
        let starts = self.starts();
        for (scaling, job) in self.engine.chain.scaling.into_iter().cycle().zip(&jobs) {
            let own = &mut gradient[starts[job.slice.stream] + job.slice.start * columns..];
            scaling.add_squared_ends(
                &self.engine.chain.last,
                &self.streams.get(job.slice),
                job.row,
                own,
            );
        }
        anchored(&mut jobs, |anchor, group| {
            self.add_squared_steps(anchor, group, &mut gradient[starts[group[0].slice.stream]..]);
        });
        Ok(())
    }

    /// Each step gets the sum over the windows that hold it, gathered from the outside in.
    fn add_squared_steps(&self, anchor: usize, group: &[Job<&[f64]>], gradient: &mut [f64]) {
        let (pattern, columns) = (&self.engine.chain.last, self.streams.channels());
        let stream = self.streams.get(self.streams.whole(group[0].slice.stream));
        let mut add = |sums: &mut [f64], job: &Job<&[f64]>, steps: Range<usize>| {
            sums.iter_mut().zip(job.row).for_each(|(sum, own)| *sum += own);
            pattern.add_squared_steps(&stream, steps, sums, gradient);
        };
        let [mut early, mut late] = [(); 2].map(|()| vec![0.0; columns]);
        for (index, job) in group.iter().enumerate() {
            let next = group.get(index + 1).map_or(anchor, |next| next.slice.start);
            add(&mut early, job, job.slice.start..next);
        }
        for pair in group.windows(2).rev() {
            add(&mut late, &pair[1], pair[0].slice.stop - 1..pair[1].slice.stop - 1);
        }
    }
}
