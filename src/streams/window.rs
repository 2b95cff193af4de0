//! Windows: which slices of each stream get a row.

use std::ops::Range;

use super::times::{NANOS_PER_SECOND, difference};
use super::{Slice, Stream, Streams, Times};
use crate::error::{Error, Result, check_length, check_positive, with_capacity};
use crate::simd::Real;

const MAX_DYADIC_LEVELS: usize = 24;

/// A rule for cutting streams into slices. Rows come stream by stream, unless they answer queries.
///
/// ```
/// use streamsig::{Streams, Window};
///
/// let streams = Streams::single(&[0.0, 1.0, 2.0, 3.0, 4.0], 1)?;
/// let slices = Window::Sliding { length: 3, step: 2 }.slices(&streams)?;
/// assert_eq!(slices.iter().map(|s| s.start..s.stop).collect::<Vec<_>>(), [0..3, 2..5]);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Window<'a> {
    /// The points `i..i + length`, for `i = 0, step, ...` while they fit.
    Sliding {
        /// The points in a window.
        length: usize,
        /// The distance between the starts of windows.
        step: usize,
    },
    /// The points `0..=i`, for `i = step, 2 * step, ...`.
    Expanding {
        /// The distance between the ends of windows.
        step: usize,
    },
    /// Consecutive windows that share their end points. The last may be shorter.
    Blocks {
        /// The steps in a window, which is one fewer than its points.
        steps: usize,
    },
    /// The whole, then halves, quarters and so on. Neighbors share their end point.
    Dyadic {
        /// There are `2^levels - 1` windows.
        levels: usize,
    },
    /// These ranges of points, in every stream.
    Intervals(&'a [Range<usize>]),
    /// By the clock: from the point in force `duration` ago, up to each point or query.
    /// Streams without times count their points 0, 1, 2, ...
    Trailing {
        /// In seconds, or the unit of [`Times::Seconds`]. `None` takes all history.
        duration: Option<f64>,
        /// Asks for one row a query, in place of one a point.
        at: Option<Queries<'a>>,
    },
    /// As [`Self::Trailing`], but the path runs from exactly `duration` before the row's time to
    /// that time. It starts with the value then in force, unless the stream starts later, and ends
    /// by holding the latest value. Only a clock channel can tell the two apart.
    Exact {
        /// In seconds, or the unit of [`Times::Seconds`]. `None` takes all history.
        duration: Option<f64>,
        /// Asks for one row a query, in place of one a point.
        at: Option<Queries<'a>>,
    },
    /// All history, with each step first multiplied by `2^-(age / half_life)`, where `age` runs from
    /// the step's end to the row's time. Embeddings that need a start or an end are refused.
    Fading {
        /// In seconds, or the unit of [`Times::Seconds`].
        half_life: f64,
        /// Asks for one row a query, in place of one a point.
        at: Option<Queries<'a>>,
    },
}

/// What a row makes of its slice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reach {
    /// The path through its points.
    Points,
    /// That path, cut and held to last this long and end at the row's time.
    Exact(Option<f64>),
    /// That path, faded with this half-life.
    Fading(f64),
}

/// The rows of a window on some streams.
#[derive(Debug)]
pub(crate) struct Cuts {
    pub slices: Vec<Slice>,
    /// The time from each slice's last point to its query. Empty if that is zero, or does not matter.
    pub lags: Vec<f64>,
    pub reach: Reach,
}

/// The times of an exact window.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ExactTimes {
    /// The part of the first step that lies in the window.
    pub first: f64,
    /// How long the last value is held.
    pub hold: f64,
    pub whole: f64,
}

impl ExactTimes {
    /// From the times that the first step takes, that the later steps take, and that has passed since.
    #[inline]
    pub fn new(duration: Option<f64>, first: f64, later: f64, lag: f64) -> Self {
        let duration = duration.unwrap_or(f64::INFINITY);
        let (whole, hold) = (duration.min(first + later + lag), duration.min(lag));
        Self { first: first.min(duration - (later + lag)).max(0.0), hold, whole }
    }
}

/// Moments at which to look back. A query sees strictly earlier points; with none, its row is zero.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Queries<'a> {
    /// The stream that each query asks about, if it has one.
    pub streams: &'a [Option<usize>],
    /// When each query asks, on the same kind of clock as the streams.
    pub times: Times<'a>,
}

impl<'a> Queries<'a> {
    /// One query for each of `streams`, at the time in the same place of `times`.
    pub fn new(streams: &'a [Option<usize>], times: Times<'a>) -> Self {
        Self { streams, times }
    }
}

/// How a stream's rows grow with its points. Compilers apply it to lengths that are still symbols.
pub(crate) enum Cadence {
    Fixed(usize),
    /// One row once there are `first` points, and another for every `step` more.
    Regular {
        first: usize,
        step: usize,
    },
}

impl<'a> Window<'a> {
    /// For a window by the clock, how far back its slices go, and its queries.
    fn by_clock(&self) -> Option<(Option<f64>, Option<Queries<'a>>)> {
        match *self {
            Self::Trailing { duration, at } | Self::Exact { duration, at } => Some((duration, at)),
            Self::Fading { at, .. } => Some((None, at)),
            _ => None,
        }
    }

    pub(crate) fn reach(&self) -> Reach {
        match *self {
            Self::Exact { duration, .. } => Reach::Exact(duration),
            Self::Fading { half_life, .. } => Reach::Fading(half_life),
            _ => Reach::Points,
        }
    }

    pub(crate) fn cuts<T: Real>(&self, streams: &Streams<T>) -> Result<Cuts> {
        let (slices, mut lags) = (self.slices(streams)?, Vec::new());
        let reach = self.reach();
        if let Some((_, Some(queries))) = self.by_clock().filter(|_| reach != Reach::Points) {
            lags = with_capacity(slices.len())?;
            lags.extend(slices.iter().enumerate().map(|(query, &slice)| match slice.stop {
                0 => 0.0,
                _ => age(
                    &streams.get(streams.whole(slice.stream)),
                    slice.stop - 1,
                    queries.times,
                    query,
                ),
            }));
        }
        Ok(Cuts { slices, lags, reach })
    }

    /// The number of rows.
    ///
    /// # Errors
    /// If a setting is out of range, or intervals or queries do not fit the streams.
    pub fn count<T: Real>(&self, streams: &Streams<T>) -> Result<usize> {
        self.check(streams)?;
        if let Some((_, Some(queries))) = self.by_clock() {
            return Ok(queries.streams.len());
        }
        let counts = (0..streams.len()).map(|stream| self.count_in(streams.points(stream)));
        Ok(counts.fold(0, usize::saturating_add))
    }

    /// The slice behind each row. That of a query with no earlier points is empty.
    ///
    /// # Errors
    /// Those of [`Self::count`], or if there is no memory for the slices.
    pub fn slices<T: Real>(&self, streams: &Streams<T>) -> Result<Vec<Slice>> {
        let mut slices = with_capacity(self.count(streams)?)?;
        if let Some((duration, Some(queries))) = self.by_clock() {
            slices.extend(queries.streams.iter().enumerate().map(|(query, &stream)| {
                let Some(stream) = stream else { return Slice { stream: 0, start: 0, stop: 0 } };
                let history = streams.get(streams.whole(stream));
                let stop = count_points(&history, |i| age(&history, i, queries.times, query) > 0.0);
                let old = |i| is_old(age(&history, i, queries.times, query), duration);
                let start = duration.map_or(0, |_| count_points(&history, old).max(1) - 1);
                Slice { stream, start, stop }
            }));
            return Ok(slices);
        }
        for stream in 0..streams.len() {
            let history = streams.get(streams.whole(stream));
            let mut oldest = 0;
            slices.extend((0..self.count_in(history.points)).map(|i| {
                let Range { start, end: stop } = match *self {
                    Self::Sliding { length, step } => i * step..i * step + length,
                    Self::Expanding { step } => 0..(i + 1) * step + 1,
                    Self::Blocks { steps } => {
                        i * steps..(i * steps).saturating_add(steps).min(history.points - 1) + 1
                    }
                    Self::Dyadic { .. } => dyadic_part(history.points, i),
                    Self::Intervals(ranges) => ranges[i].clone(),
                    Self::Fading { .. } => 0..i + 1,
                    Self::Trailing { duration, .. } | Self::Exact { duration, .. } => {
                        while oldest < i && is_old(history.between(oldest + 1, i), duration) {
                            oldest += 1;
                        }
                        oldest..i + 1
                    }
                };
                Slice { stream, start, stop }
            }));
        }
        Ok(slices)
    }

    /// The number of rows for a stream of so many points.
    pub(crate) fn count_in(&self, points: usize) -> usize {
        match self.cadence() {
            Cadence::Fixed(rows) => rows,
            Cadence::Regular { first, step } => {
                points.checked_sub(first).map_or(0, |later| later / step + 1)
            }
        }
    }

    pub(crate) fn cadence(&self) -> Cadence {
        match *self {
            Self::Sliding { length, step } => Cadence::Regular { first: length, step },
            Self::Expanding { step } => Cadence::Regular { first: step.saturating_add(1), step },
            Self::Blocks { steps } => Cadence::Regular { first: 2, step: steps },
            Self::Dyadic { levels } => Cadence::Fixed((1 << levels) - 1),
            Self::Intervals(ranges) => Cadence::Fixed(ranges.len()),
            Self::Trailing { .. } | Self::Exact { .. } | Self::Fading { .. } => {
                Cadence::Regular { first: 1, step: 1 }
            }
        }
    }

    fn check<T: Real>(&self, streams: &Streams<T>) -> Result<()> {
        match *self {
            Self::Sliding { length, step } => {
                check_positive("length", length).and(check_positive("step", step))
            }
            Self::Expanding { step } => check_positive("step", step),
            Self::Blocks { steps } => check_positive("steps", steps),
            Self::Dyadic { levels: 1..=MAX_DYADIC_LEVELS } => Ok(()),
            Self::Dyadic { levels } => {
                let problem = format!("must be from 1 to {MAX_DYADIC_LEVELS}, not {levels}");
                Err(Error::argument("levels", problem))
            }
            Self::Intervals(ranges) => check_intervals(ranges, streams),
            Self::Fading { half_life, at } => {
                check_duration("half_life", half_life)?;
                at.map_or(Ok(()), |queries| check_queries(queries, streams))
            }
            Self::Trailing { duration, at } | Self::Exact { duration, at } => {
                duration.map_or(Ok(()), |duration| check_duration("duration", duration))?;
                at.map_or(Ok(()), |queries| check_queries(queries, streams))
            }
        }
    }
}

pub(crate) fn check_duration(name: &'static str, duration: f64) -> Result<()> {
    if duration > 0.0 {
        return Ok(());
    }
    Err(Error::argument(name, format!("must be positive, not {duration}")))
}

fn check_intervals<T: Real>(ranges: &[Range<usize>], streams: &Streams<T>) -> Result<()> {
    let shortest = (0..streams.len()).map(|stream| (streams.points(stream), stream)).min();
    for (i, Range { start, end }) in ranges.iter().enumerate() {
        let problem = match shortest {
            _ if start >= end => "it has no points".into(),
            Some((points, stream)) if *end > points => {
                format!("stream {stream} has only {points} points")
            }
            _ => continue,
        };
        let problem = format!("has interval {i} from {start} to {end}, but {problem}");
        return Err(Error::argument("window", problem));
    }
    Ok(())
}

fn check_queries<T: Real>(queries: Queries, streams: &Streams<T>) -> Result<()> {
    check_length("at.times", queries.times.len(), queries.streams.len())?;
    let bad = |problem: String| Err(Error::argument("at", problem));
    if let Some(stream) = queries.streams.iter().flatten().find(|&&i| i >= streams.len()) {
        return bad(format!("asks about stream {stream}, but there are {}", streams.len()));
    }
    match (queries.times, streams.times()) {
        (Times::Nanos(_), Some(Times::Nanos(_))) => Ok(()),
        (Times::Seconds(times), None | Some(Times::Seconds(_))) => {
            let fault = times.iter().position(|time| !time.is_finite());
            fault.map_or(Ok(()), |i| bad(format!("has the time {} at query {i}", times[i])))
        }
        _ => bad("must have the same kind of times as the streams".into()),
    }
}

fn dyadic_part(points: usize, index: usize) -> Range<usize> {
    let level = (index + 1).ilog2();
    let part = index + 1 - (1 << level);
    let bound = |part: usize| ((part as u128 * (points - 1) as u128) >> level) as usize;
    bound(part)..bound(part + 1) + 1
}

/// Whether a point of this age was already there when a trailing window opens.
pub(crate) fn is_old(age: f64, duration: Option<f64>) -> bool {
    duration.is_some_and(|duration| age >= duration)
}

/// How long before a query a point came.
fn age<T>(stream: &Stream<T>, point: usize, queries: Times, query: usize) -> f64 {
    match (queries, stream.times) {
        (Times::Nanos(asked), Some(Times::Nanos(times))) => {
            difference(times[point], asked[query]) / NANOS_PER_SECOND
        }
        (Times::Seconds(asked), Some(Times::Seconds(times))) => asked[query] - times[point],
        (Times::Seconds(asked), None) => asked[query] - point as f64,
        _ => unreachable!("the kinds of clock were checked"),
    }
}

/// The number of leading points that pass `test`, by bisection.
fn count_points<T>(stream: &Stream<T>, test: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, stream.points);
    while low < high {
        let middle = low.midpoint(high);
        if test(middle) { low = middle + 1 } else { high = middle }
    }
    low
}
