//! The summaries of the last so many steps before one point, worked out as they are needed.
//!
//! Only one in each block is kept, and those of the block in use. So a long window takes about as
//! much memory as its points, and a moving one attaches each step less than twice.

use std::ops::Range;

use super::Stamp;
use crate::algebra::tensor::Side;
use crate::engine::summaries::Summarizer;
use crate::error::{Result, reserve};
use crate::simd::prefetch_run;

/// Longer blocks would need less memory, but those in use for many keys would leave the cache.
const BLOCK: usize = 8;

/// Some points and their stamps.
#[derive(Clone, Copy)]
pub(super) struct Tape<'a> {
    pub points: &'a [f64],
    pub stamps: &'a [Stamp],
}

impl Tape<'_> {
    /// [`Summarizer::step`], for the step that follows a point.
    #[inline(always)]
    pub fn attach(
        self,
        summarizer: &mut Summarizer,
        (side, point): (Side, usize),
        from: Option<&[f64]>,
        summary: &mut [f64],
    ) {
        let ends = summarizer.pattern.step_ends(&self.points[point * summarizer.pattern.columns..]);
        let elapsed = || self.stamps[point].until(self.stamps[point + 1]);
        summarizer.step(side, (ends, elapsed), from, summary);
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Suffixes {
    /// The summaries of no steps, of one block, of two, and so on.
    marks: Vec<f64>,
    /// Those that are one step longer than mark `base`, two steps longer, and so on.
    block: Vec<f64>,
    base: usize,
    /// How many of those are worked out.
    filled: usize,
}

impl Suffixes {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.marks.clear();
        self.filled = 0;
    }

    /// Where the summary of so many steps lies, once it is worked out.
    #[inline(always)]
    fn place(&self, steps: usize, size: usize) -> (&[f64], usize) {
        match steps % BLOCK {
            0 => (&self.marks, steps / BLOCK * size),
            within => (&self.block, (within - 1) * size),
        }
    }

    /// Asks for the memory of the summary of so many steps.
    #[inline(always)]
    pub fn prefetch(&self, steps: usize, size: usize) {
        let (summaries, start) = self.place(steps, size);
        prefetch_run(summaries, start, size);
    }

    /// The summary of some steps. Until [`Self::clear`], they must end at the same point.
    #[inline(always)]
    pub fn get(
        &mut self,
        summarizer: &mut Summarizer,
        tape: Tape,
        steps: Range<usize>,
    ) -> Result<&[f64]> {
        let (size, base, within) = (summarizer.work.size, steps.len() / BLOCK, steps.len() % BLOCK);
        if self.marks.len() <= base * size {
            self.add_marks(summarizer, tape, steps.end, base)?;
        }
        if within > 0 && (self.base != base || self.filled < within) {
            self.fill_block(summarizer, tape, steps.clone())?;
        }
        let (summaries, start) = self.place(steps.len(), size);
        Ok(&summaries[start..][..size])
    }

    #[inline(never)]
    fn add_marks(
        &mut self,
        summarizer: &mut Summarizer,
        tape: Tape,
        end: usize,
        last_mark: usize,
    ) -> Result<()> {
        let (size, columns) = (summarizer.work.size, summarizer.pattern.columns);
        let known = self.marks.len() / size;
        pad(&mut self.marks, (last_mark + 1) * size)?;
        for mark in known.max(1)..=last_mark {
            let start = end - mark * BLOCK;
            prefetch_run(tape.points, start.saturating_sub(2 * BLOCK) * columns, BLOCK * columns);
            let (shorter, summary) = self.marks[(mark - 1) * size..][..2 * size].split_at_mut(size);
            let mut from = Some(&*shorter);
            for point in (start..start + BLOCK).rev() {
                tape.attach(summarizer, (Side::Front, point), from.take(), summary);
            }
        }
        Ok(())
    }

    /// Works out the block that holds these steps, as far as them.
    #[inline(never)]
    fn fill_block(
        &mut self,
        summarizer: &mut Summarizer,
        tape: Tape,
        steps: Range<usize>,
    ) -> Result<()> {
        let (size, columns) = (summarizer.work.size, summarizer.pattern.columns);
        let (base, count) = (steps.len() / BLOCK, steps.len() % BLOCK);
        let (filled, end) = (if self.base == base { self.filled } else { 0 }, steps.start + count);
        pad(&mut self.block, count * size)?;
        let (done, mut rest) = self.block.split_at_mut(filled * size);
        let mut shorter = match filled {
            0 => &self.marks[base * size..][..size],
            _ => &done[(filled - 1) * size..],
        };
        for point in (steps.start..end - filled).rev() {
            let summary;
            (summary, rest) = rest.split_at_mut(size);
            tape.attach(summarizer, (Side::Front, point), Some(shorter), summary);
            shorter = summary;
        }
        (self.base, self.filled) = (base, count);
        // As the window moves on, it needs the block before.
        prefetch_run(tape.points, end * columns, (BLOCK + 1) * columns);
        prefetch_run(&self.marks, base.saturating_sub(1) * size, size);
        Ok(())
    }
}

/// Adds zeros, if there are fewer values than `length`.
fn pad(values: &mut Vec<f64>, length: usize) -> Result<()> {
    let more = length.saturating_sub(values.len());
    reserve(values, more).map(|()| values.resize(values.len() + more, 0.0))
}
