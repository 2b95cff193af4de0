//! Signatures that follow a stream tick by tick.

use std::collections::VecDeque;

use crate::algebra::tensor::Side;
use crate::control::Control;
use crate::engine::scratch::carve;
use crate::error::{
    Error, MAX_TERMS, Result, check_length, check_positive, check_size, reserve, reserve_queue,
    zeros,
};
use crate::streams::pattern::Part;
use crate::streams::times::{NANOS_PER_SECOND, difference};
use crate::streams::window::{check_duration, is_old};
use crate::transform::Transform;

/// How much of the past a [`RunningSignature`] covers.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum History {
    /// Every point so far.
    All,
    /// The last so many points.
    Points(usize),
    /// From the point in force this many seconds before the latest.
    Duration(f64),
}

/// When a tick came. A stream's ticks all have no time, all a number, or all a nanosecond stamp.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Stamp {
    /// No time: points count 0, 1, 2, ...
    None,
    /// Seconds, or any unit that is used throughout.
    Seconds(f64),
    /// The same, as an integer that `f64` might round.
    Whole(i64),
    /// A nanosecond stamp.
    Nanos(i64),
}

/// The features of a stream that is still arriving.
///
/// It suits a tick handler. It never locks or uses threads, and allocates only while a trailing
/// window grows to a new largest size. A refused tick changes nothing. A tick costs the same on
/// average whatever the window's length; once in each pass through the window, one tick takes time
/// in proportion to that length.
///
/// ```
/// use streamsig::{History, RunningSignature, Stamp, Transform};
///
/// let mut running = RunningSignature::new(Transform::signature(1, 2)?, History::Points(2))?;
/// for price in [10.0, 11.0, 14.0] {
///     running.push(&[price], Stamp::None)?;
/// }
/// assert!(running.push(&[f64::NAN], Stamp::None).is_err());
/// assert_eq!(running.value()?, [3.0, 4.5]);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RunningSignature {
    pub(crate) transform: Transform,
    pub(crate) history: History,
    pub(crate) state: State,
    /// For each of the oldest points, the signature from there to where `state.recent` starts.
    /// The oldest is last. Dropping a point pops it, so nothing is ever divided out.
    suffixes: Vec<f64>,
    scratch: Vec<f64>,
    slots: Vec<f64>,
    row: Vec<f64>,
}

/// All that has to be stored to carry on later.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct State {
    /// The points of a trailing window; for all history, the first and the latest.
    pub points: VecDeque<f64>,
    /// One for each of `points`. Without times, they hold the points' numbers as seconds.
    pub stamps: VecDeque<Stamp>,
    pub timed: bool,
    /// The signature of the body since the end of the suffixes.
    pub recent: Vec<f64>,
    /// The sum of each channel over all history.
    pub sums: Vec<f64>,
}

/// The time from one stamp to another, which is negative or NaN if they are out of order.
fn between(earlier: Stamp, later: Stamp) -> f64 {
    match (earlier, later) {
        (Stamp::Seconds(a), Stamp::Seconds(b)) => b - a,
        (Stamp::Seconds(a), Stamp::Whole(b)) => b as f64 - a,
        (Stamp::Whole(a), Stamp::Seconds(b)) => b - a as f64,
        (Stamp::Whole(a), Stamp::Whole(b)) => difference(a, b),
        (Stamp::Nanos(a), Stamp::Nanos(b)) => difference(a, b) / NANOS_PER_SECOND,
        _ => f64::NAN,
    }
}

/// The stamp of a point that comes `skipped` points after the one that follows `latest`.
/// Without times, that is its number.
fn numbered(stamp: Stamp, latest: Option<&Stamp>, skipped: usize) -> Stamp {
    match (stamp, latest) {
        (Stamp::None, Some(Stamp::Seconds(number))) => {
            Stamp::Seconds(number + (skipped + 1) as f64)
        }
        (Stamp::None, _) => Stamp::Seconds(skipped as f64),
        _ => stamp,
    }
}

impl History {
    /// Whether the first of so many points, with these stamps, has left the window.
    fn drops_oldest(self, points: usize, stamp: impl Fn(usize) -> Stamp) -> bool {
        match self {
            Self::All => false,
            Self::Points(length) => points > length,
            Self::Duration(duration) => {
                points > 1 && is_old(between(stamp(1), stamp(points - 1)), Some(duration))
            }
        }
    }
}

impl RunningSignature {
    /// Follows a new stream. Any running sum must be the transform's first embedding.
    ///
    /// # Errors
    /// If `history` is not positive or is past a size limit, or `CumSum` follows another embedding.
    pub fn new(transform: Transform, history: History) -> Result<Self> {
        let engine = &transform.engine;
        if !engine.chain.earlier.is_empty() {
            let problem = "has CumSum after another embedding; a running signature needs it first";
            return Err(Error::argument("transform", problem));
        }
        let (columns, width) = (engine.chain.last.columns, engine.space().width());
        match history {
            History::All => {}
            History::Duration(duration) => check_duration("History::Duration", duration)?,
            History::Points(length) => {
                check_positive("History::Points", length)?;
                let size = length as f64 * width as f64;
                check_size(size, MAX_TERMS, "shorten it", || "the trailing window".into())?;
            }
        }
        let state = State {
            points: VecDeque::with_capacity(3 * columns),
            stamps: VecDeque::with_capacity(3),
            timed: false,
            recent: zeros(width)?,
            sums: vec![0.0; columns],
        };
        let scratch = zeros(3 * (columns + 1) + engine.assembler().scratch())?;
        let (slots, row) = (zeros(engine.readout(Control::INLINE)?.slots)?, zeros(engine.width)?);
        Ok(Self { transform, history, state, suffixes: Vec::new(), scratch, slots, row })
    }

    /// The number of values in a point.
    pub fn channels(&self) -> usize {
        self.state.sums.len()
    }

    /// Forgets every point.
    pub fn reset(&mut self) {
        self.state.points.clear();
        self.state.stamps.clear();
        self.state.recent.fill(0.0);
        self.state.sums.fill(0.0);
        self.suffixes.clear();
    }

    /// Adds a point.
    ///
    /// # Errors
    /// If the point has the wrong length or is not finite, its stamp goes back or is of another
    /// kind than those before, or there is no memory for a longer window.
    pub fn push(&mut self, point: &[f64], stamp: Stamp) -> Result<()> {
        check_length("point", point.len(), self.channels())?;
        self.extend(point, |_| stamp)
    }

    /// Adds several points, end to end, with the stamp of each: all of them, or none.
    ///
    /// # Errors
    /// Those of [`Self::push`].
    pub fn extend(&mut self, points: &[f64], stamp: impl Fn(usize) -> Stamp) -> Result<()> {
        self.extend_under(Control::INLINE, points, stamp)
    }

    /// As [`Self::extend`], but an interrupted call keeps the points that it has added.
    pub(crate) fn extend_under(
        &mut self,
        control: Control,
        points: &[f64],
        stamp: impl Fn(usize) -> Stamp,
    ) -> Result<()> {
        let timed = self.check(points, &stamp)?;
        self.reserve(points.len() / self.channels(), &stamp)?;
        self.state.timed = timed;
        for (i, point) in points.chunks(self.channels()).enumerate() {
            control.check()?;
            self.accept(point, stamp(i));
        }
        Ok(())
    }

    /// About how long so many more points take, if that is far longer than [`Self::try_clone`].
    #[cfg(feature = "python")]
    pub(crate) fn long_cycles(&self, points: usize) -> Option<f64> {
        const LONG_CYCLES: f64 = 4e6;
        let cycles = points as f64 * (2 * self.state.recent.len() + 200) as f64;
        let held = self.suffixes.len() + self.state.points.len() + self.slots.len();
        (cycles > LONG_CYCLES.max(8.0 * held as f64)).then_some(cycles)
    }

    /// A clone, or an error where [`Clone`] would abort for want of memory.
    #[cfg(feature = "python")]
    pub(crate) fn try_clone(&self) -> Result<Self> {
        let mut clone = Self::new(self.transform.clone(), self.history)?;
        reserve(&mut clone.suffixes, self.suffixes.len())?;
        reserve_queue(&mut clone.state.points, self.state.points.len())?;
        reserve_queue(&mut clone.state.stamps, self.state.stamps.len())?;
        clone.suffixes.extend(&self.suffixes);
        clone.state.points.extend(&self.state.points);
        clone.state.stamps.extend(&self.state.stamps);
        clone.state.recent.copy_from_slice(&self.state.recent);
        clone.state.sums.copy_from_slice(&self.state.sums);
        clone.state.timed = self.state.timed;
        Ok(clone)
    }

    /// Gets all the memory that `count` more points need, so that none can fail half-way.
    fn reserve(&mut self, count: usize, stamp: impl Fn(usize) -> Stamp) -> Result<()> {
        if self.history == History::All {
            return Ok(());
        }
        let (stamps, width) = (&self.state.stamps, self.state.recent.len());
        let held = stamps.len();
        let stamp_at = |at: usize| match at.checked_sub(held) {
            None => stamps[at],
            Some(new) => numbered(stamp(new), stamps.back(), new),
        };
        // A dry run of `accept`, on positions alone.
        let (mut oldest, mut suffix_values) = (0, self.suffixes.len());
        let (mut most_points, mut most_values) = (held, suffix_values);
        for latest in held..held + count {
            most_points = most_points.max(latest + 1 - oldest);
            while self.history.drops_oldest(latest + 1 - oldest, |at| stamp_at(oldest + at)) {
                if suffix_values == 0 {
                    suffix_values = (latest - oldest).saturating_mul(width);
                    most_values = most_values.max(suffix_values);
                }
                (oldest, suffix_values) = (oldest + 1, suffix_values - width);
            }
        }
        let (more_points, more_values) = (most_points - held, most_values - self.suffixes.len());
        reserve(&mut self.suffixes, more_values)?;
        reserve_queue(&mut self.state.points, more_points * self.state.sums.len())?;
        reserve_queue(&mut self.state.stamps, more_points)
    }

    /// Refuses points that cannot come next, or says whether the stream then has times.
    fn check(&self, points: &[f64], stamp: impl Fn(usize) -> Stamp) -> Result<bool> {
        let columns = self.channels();
        let mut latest = self.state.stamps.back().copied();
        let mut timed = latest.map(|_| self.state.timed);
        for (point, values) in points.chunks(columns).enumerate() {
            check_length("point", values.len(), columns)?;
            if let Some(channel) = values.iter().position(|value| !value.is_finite()) {
                return Err(Error::NotFinite { stream: 0, point, channel, value: values[channel] });
            }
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
            if has_time {
                self.transform.engine.chain.check(columns, true)?;
                if !(0.0..=f64::MAX).contains(&between(latest.unwrap_or(stamp), stamp)) {
                    return Err(Error::TimeOrder { stream: 0, point });
                }
                latest = Some(stamp);
            }
        }
        Ok(timed.unwrap_or(false))
    }

    fn accept(&mut self, point: &[f64], stamp: Stamp) {
        let state = &mut self.state;
        let stamp = numbered(stamp, state.stamps.back(), 0);
        state.points.extend(point);
        state.stamps.push_back(stamp);
        state.sums.iter_mut().zip(point).for_each(|(sum, value)| *sum += value);
        let count = state.stamps.len();
        if count > 1 {
            self.attach_step(Side::Back, count - 2);
        }
        if self.history == History::All && count == 3 {
            self.state.points.drain(point.len()..2 * point.len());
            self.state.stamps.remove(1);
        }
        while self.history.drops_oldest(self.state.stamps.len(), |at| self.state.stamps[at]) {
            self.drop_oldest();
        }
    }

    /// Attaches the step after point `index`: at the back of `recent`, or the front of a suffix.
    fn attach_step(&mut self, side: Side, index: usize) {
        let (engine, state) = (&self.transform.engine, &mut self.state);
        let (columns, width) = (state.sums.len(), state.recent.len());
        let (ends, scratch) = self.scratch.split_at_mut(3 * (columns + 1));
        let [pair, increments] = carve(ends, [2 * columns, columns + 1]);
        pair.iter_mut()
            .zip(state.points.range(index * columns..))
            .for_each(|(to, from)| *to = *from);
        let elapsed = between(state.stamps[index], state.stamps[index + 1]);
        engine.chain.last.increments(pair, elapsed, |column, value| increments[column] = value);
        let top = self.suffixes.len().saturating_sub(width);
        let tensor = if side == Side::Back { &mut state.recent } else { &mut self.suffixes[top..] };
        engine.attach((side, Part::Body), increments, tensor, scratch);
    }

    fn drop_oldest(&mut self) {
        let width = self.state.recent.len();
        if self.suffixes.is_empty() {
            self.suffixes.resize(width, 0.0);
            for index in (0..self.state.stamps.len() - 1).rev() {
                self.attach_step(Side::Front, index);
                if index > 0 {
                    self.suffixes.extend_from_within(self.suffixes.len() - width..);
                }
            }
            self.state.recent.fill(0.0);
        }
        self.suffixes.truncate(self.suffixes.len() - width);
        self.state.points.drain(..self.state.sums.len());
        self.state.stamps.pop_front();
    }

    /// The row of the points covered now. Before the first point it is zero.
    ///
    /// # Errors
    /// If the row overflows.
    pub fn value(&mut self) -> Result<&[f64]> {
        let (engine, state) = (&self.transform.engine, &self.state);
        let (Some(&oldest), Some(&latest)) = (state.stamps.front(), state.stamps.back()) else {
            self.row.fill(0.0);
            return Ok(&self.row);
        };
        let (columns, width) = (state.sums.len(), state.recent.len());
        let tensor = &mut self.slots[..width];
        match self.suffixes.rchunks_exact(width).next() {
            Some(suffix) => engine.product((suffix, &state.recent), tensor),
            None => tensor.copy_from_slice(&state.recent),
        }
        if engine.assembler().finishes() {
            let (ends, scratch) = self.scratch.split_at_mut(3 * (columns + 1));
            let [first, last] = carve(ends, [columns + 1; 2]);
            let pattern = &engine.chain.last;
            for column in 0..columns {
                let mut values = state.points.range(column..).step_by(columns);
                first[column] = state.points[column];
                last[column] = match self.history {
                    _ if !pattern.summed || pattern.steps(Part::Tail) == 0 => {
                        values.next_back().copied().unwrap_or(0.0)
                    }
                    History::All => state.sums[column],
                    _ => values.sum(),
                };
            }
            (first[columns], last[columns]) = (0.0, between(oldest, latest));
            engine.finish([first, last], tensor, scratch);
        }
        if engine.read(engine.readout(Control::INLINE)?, &mut self.slots, &mut self.row) {
            return Ok(&self.row);
        }
        Err(Error::Overflow { stream: 0 })
    }

    /// Carries on from a stored state. A trailing window is worked out again from its points.
    #[cfg(any(feature = "python", feature = "serde"))]
    pub(crate) fn restore(&mut self, mut state: State) -> Result<()> {
        check_length("points", state.points.len(), state.stamps.len() * self.channels())?;
        check_length("sums", state.sums.len(), self.channels())?;
        check_length("signature", state.recent.len(), self.state.recent.len())?;
        self.reset();
        if self.history == History::All {
            check_length("stamps", state.stamps.len(), state.stamps.len().min(2))?;
            self.state = state;
            return Ok(());
        }
        let stamps = state.stamps;
        let stamp = |point: usize| if state.timed { stamps[point] } else { Stamp::None };
        self.extend(state.points.make_contiguous(), stamp)
    }
}
