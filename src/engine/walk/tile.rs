//! Tiles: eight runs of steps that are walked side by side.

use crate::simd::{LANES, Lanes};
use crate::streams::Stream;
use crate::streams::pattern::Part;

/// Some steps of a stream. Step `i` goes from point `i` to point `i + 1`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leg<'a, T> {
    pub stream: Stream<'a, T>,
    pub first: usize,
    pub steps: usize,
}

impl<'a, T> Leg<'a, T> {
    #[inline(always)]
    pub fn whole(stream: Stream<'a, T>) -> Self {
        Self { first: 0, steps: stream.points - 1, stream }
    }

    /// Whether the leg reaches the end of the stream that carries the head or the tail.
    #[inline(always)]
    pub fn reaches(&self, part: Part) -> bool {
        match part {
            Part::Tail => self.first + self.steps + 1 == self.stream.points,
            _ => self.first == 0,
        }
    }
}

/// How much of an embedded path is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// The head, body and tail, with clocks normalized.
    Whole,
    /// Only the body, with clocks unscaled: what overlapping windows can share.
    Body,
}

#[derive(Debug)]
pub(crate) struct Tile<'a, T> {
    /// Spare lanes repeat the last leg.
    pub legs: [Leg<'a, T>; LANES],
    pub count: usize,
    pub extent: Extent,
    pub shortest: usize,
    pub longest: usize,
}

impl<'a, T: Copy> Tile<'a, T> {
    #[inline(always)]
    pub fn new(count: usize, extent: Extent, leg: impl Fn(usize) -> Leg<'a, T>) -> Self {
        let last = count - 1;
        // Spelled out, so that the legs are built in place.
        macro_rules! legs { ($($lane:literal)*) => { [leg(0), $(leg(last.min($lane))),*] }; }
        let mut tile =
            Self { legs: legs!(1 2 3 4 5 6 7), count, extent, shortest: usize::MAX, longest: 0 };
        for lane in 0..LANES {
            let steps = tile.legs[lane].steps;
            (tile.shortest, tile.longest) = (tile.shortest.min(steps), tile.longest.max(steps));
        }
        tile
    }

    /// Moves each leg on to the stream that starts so many points later in its buffer.
    #[inline(always)]
    pub fn skip(&mut self, points: usize, channels: usize) {
        for Leg { stream, .. } in &mut self.legs {
            stream.values = &stream.values[points * channels..];
            if let Some(times) = &mut stream.times {
                *times = times.skip(points);
            }
        }
    }

    /// One number from each leg.
    #[inline(always)]
    pub fn gather(&self, value: impl Fn(&Leg<'a, T>) -> f64) -> Lanes {
        let mut lanes = Lanes::ZERO;
        for (lane, leg) in lanes.0.iter_mut().zip(&self.legs) {
            *lane = value(leg);
        }
        lanes
    }

    #[inline(always)]
    pub fn durations(&self) -> Lanes {
        self.gather(|leg| leg.stream.duration())
    }
}
