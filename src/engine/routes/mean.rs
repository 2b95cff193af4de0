//! Means of rows, a cache-sized batch at a time, so that all rows are never held.

use super::{Call, Slices};
use crate::error::{Error, Result, check_length, zeros};
use crate::simd::{LANES, Real, with_simd};

const BATCH_VALUES: usize = 1 << 15;
const MAX_TASK_ROWS: usize = 1 << 14;

/// The weighted mean and spread of some rows. Two merge into those of all their rows.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Moments {
    /// The sum of the weights: without weights, the number of rows.
    pub weight: f64,
    /// The weighted mean of each column.
    pub mean: Vec<f64>,
    /// The weighted sum of squared deviations from the mean, for each column.
    pub squares: Vec<f64>,
}

impl Moments {
    /// The moments of no rows.
    pub fn new(width: usize) -> Self {
        Self { weight: 0.0, mean: vec![0.0; width], squares: vec![0.0; width] }
    }

    /// Takes in the rows behind `other`.
    ///
    /// # Errors
    /// If `other` has another width.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        check_length("other.mean", other.mean.len(), self.mean.len())?;
        check_length("other.squares", other.squares.len(), self.squares.len())?;
        self.absorb(other.weight, &other.mean);
        self.squares.iter_mut().zip(&other.squares).for_each(|(sum, more)| *sum += more);
        Ok(())
    }

    /// Takes in a mass at one point. Unlike sums of squares, this never cancels.
    #[inline(always)]
    fn absorb(&mut self, weight: f64, point: &[f64]) {
        if weight == 0.0 {
            return;
        }
        let share = weight / (self.weight + weight);
        let spread = self.weight * share;
        self.weight += weight;
        for ((mean, squares), value) in self.mean.iter_mut().zip(&mut self.squares).zip(point) {
            let gap = value - *mean;
            *mean += gap * share;
            *squares += spread * gap * gap;
        }
    }
}

impl<T: Real> Call<'_, T> {
    pub fn moments(&self, weights: Option<&[f64]>) -> Result<Moments> {
        let (count, width) = (self.streams.len(), self.engine.width);
        weights.map_or(Ok(()), |weights| check_weights(weights, count))?;
        let batch = (BATCH_VALUES / width).clamp(1, 512).next_multiple_of(LANES);
        let per_task =
            (count / 32).clamp(batch.max(4 * LANES), MAX_TASK_ROWS).next_multiple_of(batch);
        let task = |index: usize| {
            let streams = index * per_task..count.min((index + 1) * per_task);
            let mut slices: Vec<_> = streams.map(|stream| self.streams.whole(stream)).collect();
            slices.sort_by_key(|slice| std::cmp::Reverse(slice.stop));
            let mut moments = Moments { weight: 0.0, mean: zeros(width)?, squares: zeros(width)? };
            let mut rows = zeros(batch.min(slices.len()) * width)?;
            for slices in slices.chunks(batch) {
                let rows = &mut rows[..slices.len() * width];
                self.write_rows(Slices::Apart(slices).into(), rows)?;
                with_simd!(self.engine.level, _simd => {
                    for (slice, row) in slices.iter().zip(rows.chunks_exact(width)) {
                        moments.absorb(weights.map_or(1.0, |weights| weights[slice.stream]), row);
                    }
                });
            }
            Ok(moments)
        };
        let merge = |mut early: Moments, late: Moments| {
            early.merge(&late).expect("the widths are equal");
            early
        };
        let moments = self.control.reduce(0..count.div_ceil(per_task).max(1), &task, &merge)?;
        if moments.mean.iter().all(|mean| mean.is_finite()) {
            return Ok(moments);
        }
        Err(Error::argument(
            "streams",
            "has a mean signature that overflows; scale the values down",
        ))
    }
}

pub(crate) fn check_weights(weights: &[f64], count: usize) -> Result<()> {
    check_length("weights", weights.len(), count)?;
    if let Some(stream) = weights.iter().position(|weight| !(0.0..=f64::MAX).contains(weight)) {
        let problem = format!(
            "must be finite and not negative, but is {} at stream {stream}",
            weights[stream]
        );
        return Err(Error::argument("weights", problem));
    }
    if weights.iter().sum::<f64>().is_finite() {
        return Ok(());
    }
    Err(Error::argument("weights", "overflow when they are added up; scale them down"))
}
