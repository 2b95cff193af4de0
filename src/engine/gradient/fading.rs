//! Gradients of fading windows: back through the dilations and products that join the segments, and
//! then through the walk of each.
//!
//! Under `Scale`, the factors that keep a summary scaled count as constants, since they cancel in
//! every row. The roots of each row are then accounted for as in `scale`.

use super::Cotangent;
use super::scale::ScaledLetters;
use crate::engine::routes::Call;
use crate::engine::routes::fading::{Weighted, in_segments, segments};
use crate::engine::summaries::{Workspace, decay};
use crate::error::{Result, zeros};
use crate::streams::Slice;

impl Call<'_, f64> {
    /// Adds the gradient of sorted rows that all have points.
    pub(super) fn fading_gradient(
        &self,
        (slices, lags): (&[Slice], &[f64]),
        half_life: f64,
        cotangent: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        let segments = segments(&self.streams, half_life, slices.iter().copied());
        let mut workspace = Workspace::new(self.engine)?;
        let weighted =
            Weighted::new(self, half_life, &segments, &mut vec![0.0; workspace.squares])?;
        let rows = slices.iter().zip(lags).zip(cotangent.chunks_exact(self.engine.width));
        let rows =
            rows.map(|((&slice, &lag), cotangent)| (slice, decay(lag, half_life), cotangent));
        let (of_tensors, pulls) =
            self.back_through_joins(&mut workspace, (&segments, &weighted), rows)?;

        let mut of_steps = zeros(weighted.steps.len())?;
        let walked =
            weighted.call(self).gradient(None, Cotangent::Rows(&of_tensors), &mut of_steps);
        walked.map_err(|error| in_segments(&segments, error))?;
        let (columns, starts) = (self.streams.channels(), self.starts());
        for (index, segment) in segments.iter().enumerate() {
            for step in 0..segment.steps() {
                let point = weighted.offsets[index] + step + 1;
                let position = starts[segment.stream] + (segment.start + step) * columns;
                for column in 0..columns {
                    let (at, own) = (point * columns + column, index * columns + column);
                    let of_weighted = match weighted.roots.get(own) {
                        None => of_steps[at],
                        Some(0.0) => 0.0,
                        Some(root) => (of_steps[at] - pulls[own] * weighted.steps[at]) / root,
                    };
                    self.engine.chain.last.add_step(
                        gradient,
                        position + column,
                        weighted.weights[point] * of_weighted,
                    );
                }
            }
        }
        Ok(())
    }

    /// The cotangent of each segment's tensor and, under `Scale`, the pulls of all later rows on its
    /// squared steps. Each row comes with its decay since its last point, and its cotangent.
    fn back_through_joins<'c>(
        &self,
        workspace: &mut Workspace,
        (segments, weighted): (&[Slice], &Weighted),
        rows: impl DoubleEndedIterator<Item = (Slice, f64, &'c [f64])>,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (engine, columns) = (self.engine, self.streams.channels());
        let (size, width, roots) = (workspace.size, workspace.width, workspace.squares);
        let mut summarizer = workspace.on(engine);
        // The summary before each segment, once dilated, and the one after it.
        let mut summaries: Vec<f64> = zeros((segments.len() + 1) * size)?;
        let mut reached: Vec<f64> = zeros(segments.len() * size)?;
        for index in 0..segments.len() {
            self.control.check()?;
            let (before, after) = summaries[index * size..][..2 * size].split_at_mut(size);
            weighted.advance(&mut summarizer, index, (before, after));
            reached[index * size..][..size].copy_from_slice(after);
        }

        let (readout, letters) = (engine.readout(self.control)?, ScaledLetters::new(engine));
        let (mut of_tensors, mut all_pulls) =
            (zeros(segments.len() * width)?, zeros(segments.len() * roots)?);
        let (mut slots, mut of_slots) =
            (zeros(readout.slots.max(size))?, zeros(readout.slots.max(size))?);
        let (mut of_summary, mut of_before) = (zeros::<f64>(width)?, zeros(width)?);
        let (mut pulls, mut rows) = (vec![0.0; roots], rows.rev().peekable());
        for (index, segment) in segments.iter().enumerate().rev() {
            self.control.check()?;
            while let Some((_, decay, cotangent)) =
                rows.next_if(|row| row.0 == Slice { start: 0, ..*segment })
            {
                slots[..size].copy_from_slice(&reached[index * size..][..size]);
                summarizer.fade(decay, &mut slots);
                engine.read_back(readout, &mut slots, cotangent, &mut of_slots);
                letters.add_pulls(
                    cotangent,
                    readout.columns.iter().map(|&slot| slots[slot as usize]),
                    &mut pulls,
                );
                summarizer.fade(decay, &mut of_slots);
                of_summary.iter_mut().zip(&of_slots).for_each(|(sum, own)| *sum += own);
            }
            let (own, factors) = (
                index * width..(index + 1) * width,
                &weighted.factors[index * (columns + 1)..][..=columns],
            );
            let joined = (&summaries[index * size..][..width], &weighted.tensors[own.clone()]);
            engine.product_back(joined, &of_summary, (&mut of_before, &mut of_tensors[own]));
            summarizer.dilate(factors, &mut of_before);
            std::mem::swap(&mut of_summary, &mut of_before);
            all_pulls[index * roots..][..roots].copy_from_slice(&pulls);
            pulls.iter_mut().zip(factors).for_each(|(pull, factor)| *pull *= factor * factor);
            if segment.stop == 1 {
                of_summary.fill(0.0);
                pulls.fill(0.0);
            }
        }
        Ok((of_tensors, all_pulls))
    }
}
