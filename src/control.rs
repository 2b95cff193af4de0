//! How a call may use threads, and how it is stopped.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use crate::error::{Error, Result};

/// Work of about this many cycles is worth handing to another thread.
pub(crate) const TASK_CYCLES: f64 = 200_000.0;

/// Work is always cut by the data, so results do not depend on the threads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Control<'a> {
    /// Whether to use the current Rayon pool. A serial call never touches Rayon.
    pub parallel: bool,
    pub stop: Option<&'a AtomicBool>,
}

impl Control<'_> {
    /// On the caller's thread, to the end.
    pub const INLINE: Self = Self { parallel: false, stop: None };

    /// Parallel if work of so many cycles repays it.
    pub fn for_cycles(cycles: f64) -> Self {
        Self { parallel: cycles > 2.0 * TASK_CYCLES, stop: None }
    }

    #[inline]
    pub fn check(self) -> Result<()> {
        let stopped = self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed));
        if stopped { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Runs `task` on each run of `size` items, with the position of its first.
    pub fn for_chunks<I: Send>(
        self,
        items: &mut [I],
        size: usize,
        task: impl Fn(usize, &mut [I]) -> Result<()> + Sync,
    ) -> Result<()> {
        let run = |(index, chunk)| self.check().and_then(|()| task(index * size, chunk));
        if self.parallel && items.len() > size {
            items.par_chunks_mut(size).with_max_len(1).enumerate().try_for_each(run)
        } else {
            items.chunks_mut(size).enumerate().try_for_each(run)
        }
    }

    /// Merges the results of `count` tasks, at least one, in a fixed tree and in order.
    pub fn reduce<R: Send>(
        self,
        tasks: std::ops::Range<usize>,
        task: &(impl Fn(usize) -> Result<R> + Sync),
        merge: &(impl Fn(R, R) -> R + Sync),
    ) -> Result<R> {
        self.check()?;
        if tasks.len() == 1 {
            return task(tasks.start);
        }
        let middle = tasks.start.midpoint(tasks.end);
        let early = || self.reduce(tasks.start..middle, task, merge);
        let late = || self.reduce(middle..tasks.end, task, merge);
        let (early, late) =
            if self.parallel { rayon::join(early, late) } else { (Ok(early()?), late()) };
        Ok(merge(early?, late?))
    }
}
