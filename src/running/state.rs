//! What has to be stored of a stream to carry on later.
#![cfg(any(feature = "python", feature = "serde"))]

use super::follower::{Follower, KEPT};
use super::{History, Stamp};
use crate::engine::summaries::Summarizer;
use crate::error::{Error, Result, check_length};

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct State {
    /// The points that are kept, with their logarithms taken.
    pub points: Vec<f64>,
    /// One for each of `points`. Without times, they hold the points' numbers as seconds.
    pub stamps: Vec<Stamp>,
    pub timed: bool,
    /// For an unbounded history: the summary of all points, and that of those before the latest time.
    pub recent: Vec<f64>,
    /// The points so far, and those at the latest time.
    #[cfg_attr(feature = "serde", serde(default))]
    pub counts: (u64, u64),
    /// Only in what release 0.1 stored: the sum of each channel.
    #[cfg_attr(feature = "serde", serde(default))]
    pub sums: Vec<f64>,
}

impl Follower {
    pub fn state(&self, history: History, columns: usize) -> State {
        State {
            points: self.points[self.oldest * columns..].to_vec(),
            stamps: self.stamps[self.oldest..].to_vec(),
            timed: self.timed,
            recent: if history.is_bounded() { Vec::new() } else { self.recent.concat() },
            counts: (self.count, self.ties),
            sums: Vec::new(),
        }
    }

    /// Carries on from a stored state. A trailing window is worked out again from its points.
    pub fn restored(
        summarizer: &mut Summarizer,
        history: History,
        mut state: State,
    ) -> Result<Self> {
        let (size, columns, held) =
            (summarizer.work.size, summarizer.pattern.columns, state.stamps.len());
        check_length("points", state.points.len(), held * columns)?;
        let mut follower = Self::new(size)?;
        follower.check(held, |point| state.stamps[point])?;
        if history.is_bounded() {
            follower.reserve((history, columns), held, |point| state.stamps[point])?;
            for (point, &stamp) in state.points.chunks_exact(columns).zip(&state.stamps) {
                follower.push(summarizer, history, point, stamp);
            }
        } else if held > 0 {
            if !state.sums.is_empty() {
                state.upgrade(summarizer.work.width, size)?;
            }
            check_length("stamps", state.stamps.len(), KEPT)?;
            check_length("signature", state.recent.len(), 2 * size)?;
            if state.counts.0 < state.counts.1.max(1) {
                return Err(Error::argument("counts", "do not fit the stored points"));
            }
            (follower.points, follower.stamps) = (state.points, state.stamps);
            (follower.count, follower.ties) = state.counts;
            for (own, stored) in follower.recent.iter_mut().zip(state.recent.chunks(size)) {
                own.copy_from_slice(stored);
            }
        }
        follower.timed = state.timed;
        Ok(follower)
    }
}

impl State {
    /// From release 0.1, which kept the first and the latest point, and one tensor.
    fn upgrade(&mut self, width: usize, size: usize) -> Result<()> {
        let (held, columns) = (self.stamps.len(), self.points.len() / self.stamps.len());
        check_length("signature", self.recent.len(), width)?;
        check_length("sums", self.sums.len(), columns)?;
        let steps = self.sums.iter().zip(&self.points).map(|(sum, first)| sum - first);
        self.recent.extend(steps.take(size - width));
        self.recent.resize(2 * size, 0.0);
        for _ in held..KEPT {
            self.points.extend_from_within(self.points.len() - columns..);
            self.stamps.push(self.stamps[held - 1]);
        }
        self.counts = (held as u64, 0);
        Ok(())
    }
}
