//! The summaries of the last so many steps before one point, worked out as they are needed.
//!
//! Only one in each block is kept, and those of the block in use. So a long window takes about as
//! much memory as its points, and a moving one attaches each step twice.

use super::Stamp;
use crate::algebra::tensor::Side;
use crate::engine::summaries::Summarizer;
use crate::error::{Result, reserve};
use crate::simd::prefetch;

const BLOCK: usize = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Suffixes {
    /// The summaries of no steps, of one block, of two, and so on.
    marks: Vec<f64>,
    /// Those that are one step longer than mark `base`, two steps longer, and so on.
    block: Vec<f64>,
    base: usize,
}

impl Suffixes {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.marks.clear();
        self.block.clear();
    }

    /// Asks for the memory of the summary of so many steps.
    #[inline(always)]
    pub fn prefetch(&self, steps: usize, size: usize) {
        let start = self.block.as_ptr().wrapping_add(steps.wrapping_sub(1) % BLOCK * size);
        (0..size.min(128) + 7).step_by(8).for_each(|line| prefetch(start.wrapping_add(line)));
    }

    /// The summary of the last so many steps, at least one, of these points. Until [`Self::clear`],
    /// they must be the same points.
    #[inline(always)]
    pub fn get(
        &mut self,
        summarizer: &mut Summarizer,
        tape: (&[f64], &[Stamp]),
        steps: usize,
    ) -> Result<&[f64]> {
        let (size, base, within) = (summarizer.work.size, (steps - 1) / BLOCK, (steps - 1) % BLOCK);
        if self.base != base || self.block.len() <= within * size {
            self.fill(summarizer, tape, base, within + 1)?;
        }
        Ok(&self.block[within * size..][..size])
    }

    #[inline(never)]
    fn fill(
        &mut self,
        summarizer: &mut Summarizer,
        (points, stamps): (&[f64], &[Stamp]),
        base: usize,
        count: usize,
    ) -> Result<()> {
        let (size, columns) = (summarizer.work.size, summarizer.pattern.columns);
        let mut lengthen = |steps: usize, summary: &mut [f64]| {
            let start = stamps.len() - 2 - steps;
            let elapsed = stamps[start].until(stamps[start + 1]);
            summarizer.step(Side::Front, &points[start * columns..], elapsed, summary);
        };
        if self.base != base {
            self.block.clear();
        }
        self.base = base;
        let more = ((base + 1) * size).saturating_sub(self.marks.len());
        reserve(&mut self.marks, more)?;
        let more = count * size - self.block.len();
        reserve(&mut self.block, more)?;
        self.marks.resize(self.marks.len().max(size), 0.0);
        for mark in self.marks.len() / size..=base {
            self.marks.extend_from_within((mark - 1) * size..);
            for steps in (mark - 1) * BLOCK..mark * BLOCK {
                lengthen(steps, &mut self.marks[mark * size..]);
            }
        }
        for index in self.block.len() / size..count {
            match index {
                0 => self.block.extend_from_slice(&self.marks[base * size..][..size]),
                _ => self.block.extend_from_within((index - 1) * size..),
            }
            lengthen(base * BLOCK + index, &mut self.block[index * size..]);
        }
        Ok(())
    }
}
