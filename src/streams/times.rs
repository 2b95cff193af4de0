//! The clocks of streams.

pub(crate) const NANOS_PER_SECOND: f64 = 1e9;

/// `later - earlier`, subtracted before it is rounded.
#[inline(always)]
pub(crate) fn difference(earlier: i64, later: i64) -> f64 {
    later.checked_sub(earlier).map_or_else(|| later as f64 - earlier as f64, |gap| gap as f64)
}

/// One time for each point.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Times<'a> {
    /// Seconds, or any unit that is used throughout.
    Seconds(&'a [f64]),
    /// Nanosecond stamps. They are subtracted as integers, and only then become seconds.
    Nanos(&'a [i64]),
}

impl Times<'_> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Seconds(times) => times.len(),
            Self::Nanos(times) => times.len(),
        }
    }

    #[inline]
    pub(crate) fn skip(self, count: usize) -> Self {
        match self {
            Self::Seconds(times) => Self::Seconds(&times[count..]),
            Self::Nanos(times) => Self::Nanos(&times[count..]),
        }
    }

    /// The time from one point to a later one.
    #[inline(always)]
    pub(crate) fn between(self, earlier: usize, later: usize) -> f64 {
        match self {
            Self::Seconds(times) => times[later] - times[earlier],
            Self::Nanos(times) => difference(times[earlier], times[later]) / NANOS_PER_SECOND,
        }
    }

    /// The first of `points` whose time is not finite, or goes back.
    pub(crate) fn first_fault(self, points: usize) -> Option<usize> {
        match self {
            Self::Seconds(times) => {
                (0..points).find(|&i| !times[i].is_finite() || times[i] < times[i.max(1) - 1])
            }
            Self::Nanos(times) => (1..points).find(|&i| times[i] < times[i - 1]),
        }
    }
}
