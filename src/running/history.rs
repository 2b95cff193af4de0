//! When ticks came, and how many of them a running signature covers.

use crate::engine::Engine;
use crate::error::{Error, MAX_TERMS, Result, check_positive, check_size};
use crate::streams::times::{NANOS_PER_SECOND, difference};
use crate::streams::window::{Reach, check_duration, is_old};

/// How much of the past a running signature covers.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum History {
    /// Every point so far.
    All,
    /// The last so many points.
    Points(usize),
    /// From the point in force this many seconds ago, as in [`Window::Trailing`](crate::Window).
    Duration(f64),
    /// Exactly this many seconds, or all, as in [`Window::Exact`](crate::Window).
    Exact(Option<f64>),
    /// Every point so far, with this half-life, as in [`Window::Fading`](crate::Window).
    Fading(f64),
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

impl Stamp {
    /// The time to a later stamp, which is negative or NaN if they are out of order.
    #[inline(always)]
    pub(super) fn until(self, later: Self) -> f64 {
        match (self, later) {
            (Self::Nanos(a), Self::Nanos(b)) => difference(a, b) / NANOS_PER_SECOND,
            (Self::Seconds(a), Self::Seconds(b)) => b - a,
            (Self::Whole(a), Self::Whole(b)) => difference(a, b),
            (Self::Seconds(a), Self::Whole(b)) => b as f64 - a,
            (Self::Whole(a), Self::Seconds(b)) => b - a as f64,
            _ => f64::NAN,
        }
    }

    /// The stamp of a point that comes `skipped` points after the one that follows `latest`.
    /// Without times, that is its number.
    #[inline(always)]
    pub(super) fn numbered(self, latest: Option<&Self>, skipped: usize) -> Self {
        match (self, latest) {
            (Self::None, Some(Self::Seconds(number))) => {
                Self::Seconds(number + (skipped + 1) as f64)
            }
            (Self::None, _) => Self::Seconds(skipped as f64),
            _ => self,
        }
    }
}

impl History {
    /// Checks it for an engine. Without a clock channel, an exact window is its points.
    pub(super) fn settled(self, engine: &Engine) -> Result<Self> {
        if !engine.chain.earlier.is_empty() {
            let problem = "has CumSum after another embedding; a running signature needs it first";
            return Err(Error::argument("transform", problem));
        }
        match self {
            Self::All => {}
            Self::Duration(duration) => check_duration("History::Duration", duration)?,
            Self::Points(length) => {
                check_positive("History::Points", length)?;
                let size = length as f64 * engine.space().width() as f64;
                check_size(size, MAX_TERMS, "shorten it", || "the trailing window".into())?;
            }
            Self::Fading(half_life) => {
                check_duration("History::Fading", half_life)?;
                engine.chain.check_reach(Reach::Fading(half_life))?;
            }
            Self::Exact(duration) => {
                duration.map_or(Ok(()), |duration| check_duration("History::Exact", duration))?;
                engine.chain.check_reach(Reach::Exact(duration))?;
                if engine.chain.last.clocks.is_empty() {
                    return Ok(duration.map_or(Self::All, Self::Duration));
                }
            }
        }
        Ok(self)
    }

    /// Whether points ever leave it.
    #[inline(always)]
    pub(super) fn is_bounded(self) -> bool {
        matches!(self, Self::Points(_) | Self::Duration(_) | Self::Exact(Some(_)))
    }

    /// The steps at the start of a window that summaries leave out, as they may be cut short.
    #[inline(always)]
    pub(super) fn skipped(self) -> usize {
        usize::from(matches!(self, Self::Exact(Some(_))))
    }

    /// The first point that is covered once another comes at `now`, if `covered` were before.
    #[inline(always)]
    pub(super) fn oldest(
        self,
        covered: std::ops::Range<usize>,
        stamp: impl Fn(usize) -> Stamp,
        now: Stamp,
    ) -> usize {
        let duration = match self {
            Self::Points(length) => {
                return covered.start.max((covered.end + 1).saturating_sub(length));
            }
            Self::Duration(duration) | Self::Exact(Some(duration)) => Some(duration),
            _ => return covered.start,
        };
        let has_left =
            |point: usize| point + 1 < covered.end && is_old(stamp(point + 1).until(now), duration);
        // Mostly few points leave, so the search gallops before it bisects.
        let (mut oldest, mut stride) = (covered.start, 1);
        while has_left(oldest + stride - 1) {
            oldest += stride;
            stride = oldest - covered.start;
        }
        while stride > 1 {
            stride /= 2;
            oldest += if has_left(oldest + stride - 1) { stride } else { 0 };
        }
        oldest
    }
}
