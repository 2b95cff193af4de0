//! The state of one stream under one history, which running signatures and banks share.
//!
//! A trailing window is a *suffix*, from its first point to the *anchor*, times the summary of what
//! came after the anchor. When the window's start passes the anchor, the anchor moves to the latest
//! point. Nothing is ever divided out. Both factors can wait for the read that needs them, and take
//! the same steps whenever it comes.

use super::suffixes::{Suffixes, Tape};
use super::{History, Stamp};
use crate::algebra::tensor::Side;
use crate::engine::summaries::{Summarizer, decay};
use crate::error::{Error, Result, reserve, zeros};
use crate::simd::{prefetch, prefetch_run};
use crate::streams::window::ExactTimes;

/// Without a bound, only these points are kept: the first, the last before the latest time, and the latest.
pub(super) const KEPT: usize = 3;

/// The ticks behind a row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coverage {
    /// How many there are.
    pub points: u64,
    /// When the latest came. With no ticks, it is [`Stamp::None`].
    pub latest: Stamp,
}

impl Default for Coverage {
    fn default() -> Self {
        Self { points: 0, latest: Stamp::None }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Follower {
    /// Their logarithms are taken. Those before `oldest` have left the window.
    pub points: Vec<f64>,
    /// One for each of `points`. Without times, they hold the points' numbers as seconds.
    pub stamps: Vec<Stamp>,
    pub timed: bool,
    pub oldest: usize,
    anchor: usize,
    /// The points so far, and how many of them came at the latest time, or 0 if that is not known.
    pub count: u64,
    pub ties: u64,
    /// Two summaries since the anchor: to the latest point, and to the last before the latest time.
    pub recent: [Box<[f64]>; 2],
    /// In a trailing window, the steps that each of those has taken so far.
    taken: [usize; 2],
    /// Those that end at the anchor and, for reads of a window that has passed it, at the latest point.
    suffixes: Suffixes,
    ahead: Suffixes,
}

impl Follower {
    pub fn new(size: usize) -> Result<Self> {
        Ok(Self { recent: [zeros(size)?.into(), zeros(size)?.into()], ..Self::default() })
    }

    pub fn reset(&mut self) {
        self.points.clear();
        self.stamps.clear();
        self.recent.iter_mut().for_each(|summary| summary.fill(0.0));
        self.taken = [0; 2];
        self.suffixes.clear();
        self.ahead.clear();
        (self.oldest, self.anchor, self.count, self.ties) = (0, 0, 0, 0);
    }

    /// The number of values that it holds.
    #[cfg(feature = "python")]
    pub fn held(&self) -> usize {
        self.points.len() + 2 * self.recent[0].len()
    }

    /// A clone, or an error where [`Clone`] would abort for want of memory.
    #[cfg(feature = "python")]
    pub fn try_clone(&self) -> Result<Self> {
        fn copy<T: Copy>(values: &[T]) -> Result<Vec<T>> {
            let mut copy = crate::error::with_capacity(values.len())?;
            copy.extend(values);
            Ok(copy)
        }
        Ok(Self {
            points: copy(&self.points)?,
            stamps: copy(&self.stamps)?,
            recent: [copy(&self.recent[0])?.into(), copy(&self.recent[1])?.into()],
            suffixes: Suffixes::default(),
            ahead: Suffixes::default(),
            ..*self
        })
    }

    /// Refuses stamps that cannot come next, naming a point by its place among them.
    #[inline(always)]
    pub fn check(&self, count: usize, stamp: impl Fn(usize) -> Stamp) -> Result<()> {
        let mut latest = self.stamps.last().copied();
        let mut timed = latest.map(|_| self.timed);
        for point in 0..count {
            let stamp = stamp(point);
            let has_time = stamp != Stamp::None;
            let other_kind =
                |before| matches!(before, Stamp::Nanos(_)) != matches!(stamp, Stamp::Nanos(_));
            if *timed.get_or_insert(has_time) != has_time
                || has_time && latest.is_some_and(other_kind)
            {
                let problem = "must be given for all points or for none, and be of one kind";
                return Err(Error::argument("stamp", problem));
            }
            if has_time && !(0.0..=f64::MAX).contains(&latest.unwrap_or(stamp).until(stamp)) {
                return Err(Error::TimeOrder { stream: 0, point });
            }
            latest = Some(stamp);
        }
        Ok(())
    }

    /// Gets all the memory that `count` more points need, so that none can fail half-way.
    #[inline(always)]
    pub fn reserve(
        &mut self,
        (history, columns): (History, usize),
        count: usize,
        stamp: impl Fn(usize) -> Stamp,
    ) -> Result<()> {
        let most = if history.is_bounded() { self.stamps.len() + count } else { KEPT };
        if most <= self.stamps.capacity() && most * columns <= self.points.capacity() {
            return Ok(());
        }
        self.grow((history, columns), count, stamp)
    }

    #[inline(never)]
    fn grow(
        &mut self,
        (history, columns): (History, usize),
        count: usize,
        stamp: impl Fn(usize) -> Stamp,
    ) -> Result<()> {
        let (held, mut most_points) = (self.stamps.len(), KEPT);
        if history.is_bounded() {
            let stamp_at = |at: usize| match at.checked_sub(held) {
                None => self.stamps[at],
                Some(new) => stamp(new).numbered(self.stamps.last(), new),
            };
            // A dry run of `push`, on positions alone.
            let (mut first, mut oldest, mut anchor) = (0, self.oldest, self.anchor);
            for next in held..held + count {
                oldest = history.oldest(oldest..next, stamp_at, stamp_at(next));
                if oldest + history.skipped() > anchor {
                    (first, anchor) =
                        (oldest, next.saturating_sub(1).max(oldest + history.skipped()));
                }
                most_points = most_points.max(next + 1 - first);
            }
        }
        reserve(&mut self.points, most_points.saturating_sub(held) * columns)?;
        reserve(&mut self.stamps, most_points.saturating_sub(held))
    }

    /// Adds a point that has been checked and reserved for.
    #[inline(always)]
    pub fn push(
        &mut self,
        summarizer: &mut Summarizer,
        history: History,
        point: &[f64],
        stamp: Stamp,
    ) {
        let latest = self.stamps.last().copied();
        self.timed = stamp != Stamp::None;
        let stamp = stamp.numbered(latest.as_ref(), 0);
        let Some(latest) = latest else { return self.start(history, point, stamp) };
        let elapsed = latest.until(stamp);
        self.count += 1;
        self.ties = if elapsed > 0.0 { 1 } else { self.ties + self.ties.min(1) };
        if history.is_bounded() {
            self.slide(history, point, stamp);
        } else {
            self.accumulate(summarizer, history, (point, stamp), elapsed);
        }
    }

    #[inline(always)]
    fn slide(&mut self, history: History, point: &[f64], stamp: Stamp) {
        self.ahead.clear();
        self.oldest = history.oldest(self.oldest..self.stamps.len(), |at| self.stamps[at], stamp);
        if self.oldest + history.skipped() > self.anchor {
            self.move_anchor(point.len(), history.skipped());
        }
        self.stamps.push(stamp);
        self.points.extend_from_slice(point);
    }

    #[inline(always)]
    fn accumulate(
        &mut self,
        summarizer: &mut Summarizer,
        history: History,
        (point, stamp): (&[f64], Stamp),
        elapsed: f64,
    ) {
        let (before, latest) = self.points[point.len()..].split_at_mut(point.len());
        let [recent, earlier] = &mut self.recent;
        let from = (elapsed > 0.0).then(|| {
            std::mem::swap(recent, earlier);
            before.copy_from_slice(latest);
            self.stamps[1] = self.stamps[2];
            &**earlier
        });
        let ends = [&*latest, point];
        match history {
            History::Fading(half_life) => {
                summarizer.fading_step(decay(elapsed, half_life), (ends, elapsed), from, recent)
            }
            _ => summarizer.step(Side::Back, (ends, || elapsed), from, recent),
        }
        latest.copy_from_slice(point);
        self.stamps[2] = stamp;
    }

    #[cold]
    fn start(&mut self, history: History, point: &[f64], stamp: Stamp) {
        for _ in 0..if history.is_bounded() { 1 } else { KEPT } {
            self.points.extend_from_slice(point);
            self.stamps.push(stamp);
        }
        (self.anchor, self.count, self.ties) = (history.skipped(), 1, 1);
    }

    #[inline(never)]
    fn move_anchor(&mut self, columns: usize, skipped: usize) {
        self.points.drain(..self.oldest * columns);
        self.stamps.drain(..self.oldest);
        (self.oldest, self.anchor) = (0, self.stamps.len().saturating_sub(1).max(skipped));
        for (summary, taken) in self.recent.iter_mut().zip(&mut self.taken) {
            if std::mem::take(taken) > 0 {
                summary.fill(0.0);
            }
        }
        self.suffixes.clear();
    }

    /// Asks for the memory that the next tick will need. Among many keys, the processor cannot
    /// foresee it.
    #[inline(always)]
    pub fn expect_tick(&self, columns: usize) {
        prefetch(self.points.as_ptr_range().end.wrapping_add(columns - 1));
        prefetch(self.stamps.as_ptr_range().end);
        prefetch(self.stamps.as_ptr().wrapping_add(self.oldest + 1));
        prefetch(self.stamps.as_ptr().wrapping_add(self.oldest + 2));
    }

    /// Asks for the memory that the next read will need.
    #[inline(always)]
    pub fn expect_read(&self) {
        prefetch_run(&self.recent[0], 0, self.recent[0].len());
        if self.anchor > self.oldest {
            self.suffixes.prefetch(self.anchor - self.oldest, self.recent[0].len());
        }
    }

    /// Brings up to date the recent summary that leaves out so many ties, which are none or all.
    #[inline(always)]
    pub fn catch_up(&mut self, summarizer: &mut Summarizer, history: History, left_out: usize) {
        if !history.is_bounded() {
            return;
        }
        let (which, tape) = (left_out.min(1), Tape { points: &self.points, stamps: &self.stamps });
        for point in self.anchor + self.taken[which]..self.stamps.len() - 1 - left_out {
            tape.attach(summarizer, (Side::Back, point), None, &mut self.recent[which]);
            self.taken[which] += 1;
        }
    }

    /// Writes the finished summary at a time, from strictly earlier points, or else at the latest point.
    #[inline(always)]
    pub fn summarize(
        &mut self,
        summarizer: &mut Summarizer,
        (history, at): (History, Option<Stamp>),
        out: &mut [f64],
    ) -> Result<Coverage> {
        let Some((last, left_out, lag)) = self.last_before(history, at)? else {
            out.fill(0.0);
            return Ok(Coverage::default());
        };
        let oldest = match at {
            Some(at) if !matches!(history, History::Points(_)) => {
                history.oldest(self.oldest..last + 1, |point| self.stamps[point], at)
            }
            _ => self.oldest,
        };
        let start = (oldest + history.skipped()).min(last);
        if start <= self.anchor {
            self.catch_up(summarizer, history, left_out as usize);
        }
        let tape = Tape { points: &self.points, stamps: &self.stamps };
        let recent = &self.recent[usize::from(left_out > 0)];
        if start == last {
            out.fill(0.0);
        } else if start > self.anchor {
            out.copy_from_slice(self.ahead.get(summarizer, tape, start..last)?);
        } else if start == self.anchor {
            out.copy_from_slice(recent);
        } else {
            let suffix = self.suffixes.get(summarizer, tape, start..self.anchor)?;
            summarizer.join((suffix, recent), out);
        }

        if let History::Fading(half_life) = history {
            summarizer.fade(decay(lag, half_life), out);
        } else if summarizer.work.finishes {
            self.finish(summarizer, (history, lag), [oldest, start, last], out);
        }
        let points =
            if history.is_bounded() { (last + 1 - oldest) as u64 } else { self.count - left_out };
        Ok(Coverage { points, latest: self.stamps[last] })
    }

    /// Gives a summary its ends. It covers the points from `start`, and its window those from `oldest`.
    #[inline(never)]
    fn finish(
        &self,
        summarizer: &mut Summarizer,
        (history, lag): (History, f64),
        [oldest, start, last]: [usize; 3],
        out: &mut [f64],
    ) {
        let between = |early: usize, late: usize| self.stamps[early].until(self.stamps[late]);
        let ends = [oldest, last].map(|point| &self.points[point * summarizer.pattern.columns..]);
        let History::Exact(duration) = history else {
            return summarizer.finish(ends, between(oldest, last), out);
        };
        let times = ExactTimes::new(duration, between(oldest, start), between(start, last), lag);
        summarizer.cut_and_hold((start > oldest).then_some(ends[0]), times, out);
        summarizer.finish(ends, times.whole, out);
    }

    /// The last point that a read sees, if any, how many later ones it leaves out, and its age.
    #[inline(always)]
    fn last_before(
        &self,
        history: History,
        at: Option<Stamp>,
    ) -> Result<Option<(usize, u64, f64)>> {
        let Some(latest) = self.stamps.len().checked_sub(1) else { return Ok(None) };
        let Some(at) = at else { return Ok(Some((latest, 0, 0.0))) };
        let lag = self.stamps[latest].until(at);
        if lag > 0.0 && lag.is_finite() {
            return Ok(Some((latest, 0, lag)));
        }
        if lag != 0.0 || self.ties == 0 || matches!(history, History::Points(_)) {
            return Err(Error::Forgotten { stream: 0 });
        }
        if self.ties == self.count {
            return Ok(None);
        }
        let last = latest - if history.is_bounded() { self.ties as usize } else { 1 };
        Ok(Some((last, self.ties, self.stamps[last].until(at))))
    }
}
