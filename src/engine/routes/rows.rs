//! The way in for every call that wants rows. It takes logarithms, and sets aside the rows that are
//! more than the signature of a slice.

use std::ops::Range;

use super::{Call, Slices};
use crate::error::Result;
use crate::simd::{LANES, Real};
use crate::streams::copies::Copies;
use crate::streams::window::{Cuts, Reach};
use crate::streams::{Slice, Streams};

/// Logarithms of whole streams are taken for about this many values at a time.
const LOGGED_VALUES: usize = 1 << 16;

/// The rows that a call asks for.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub slices: Slices<'a>,
    /// See [`Cuts`].
    pub lags: &'a [f64],
    pub reach: Reach,
    /// The values after each row's features: none, or the root that scales each raw channel.
    pub roots: usize,
}

impl<'a> From<Slices<'a>> for Rows<'a> {
    fn from(slices: Slices<'a>) -> Self {
        Self { slices, lags: &[], reach: Reach::Points, roots: 0 }
    }
}

impl<'a> From<Option<&'a Cuts>> for Rows<'a> {
    fn from(cuts: Option<&'a Cuts>) -> Self {
        cuts.map_or(Slices::Streams.into(), |Cuts { slices, lags, reach }| Self {
            slices: Slices::Windows(slices),
            lags,
            reach: *reach,
            roots: 0,
        })
    }
}

impl<'a> Rows<'a> {
    pub fn windows(self) -> Option<&'a [Slice]> {
        match self.slices {
            Slices::Windows(slices) => Some(slices),
            _ => None,
        }
    }

    #[inline]
    pub fn lag(self, row: usize) -> f64 {
        self.lags.get(row).copied().unwrap_or(0.0)
    }

    /// Some of the rows of these windows.
    #[cfg(feature = "python")]
    pub fn part(self, slices: &'a [Slice], rows: Range<usize>) -> Self {
        let lags = self.lags.get(rows.clone()).unwrap_or_default();
        Self { slices: Slices::Windows(&slices[rows]), lags, ..self }
    }
}

impl<T: Real> Call<'_, T> {
    /// Checks what the rows make of their slices. Without a clock, an exact window is its points.
    pub(crate) fn settled<'r>(&self, rows: Rows<'r>) -> Result<Rows<'r>> {
        self.engine.chain.check_reach(rows.reach)?;
        Ok(match rows.reach {
            Reach::Exact(_) if self.engine.chain.last.clocks.is_empty() => {
                Rows { reach: Reach::Points, lags: &[], ..rows }
            }
            _ => rows,
        })
    }

    /// Runs `work` on copies of these slices, with their logarithms taken.
    pub(crate) fn on_copies(
        &self,
        slices: impl Iterator<Item = Slice> + Clone,
        work: impl FnOnce(Call<f64>, &[f64]) -> Result<()>,
    ) -> Result<()> {
        let copies = Copies::new(self.control, &self.engine.chain, &self.streams, slices)?;
        work(self.on(copies.streams()), copies.values()).map_err(|error| copies.original(error))
    }

    /// This call on other streams.
    pub(crate) fn on<'b>(&'b self, streams: Streams<'b, f64>) -> Call<'b, f64> {
        Call { engine: self.engine, streams, control: self.control }
    }

    pub(crate) fn whole_streams(
        &self,
        streams: Range<usize>,
    ) -> impl Iterator<Item = Slice> + Clone {
        streams.map(|stream| self.streams.whole(stream))
    }

    pub fn write_rows<O: Real>(&self, rows: Rows, out: &mut [O]) -> Result<()> {
        let rows = self.settled(rows)?;
        if self.engine.chain.logged.is_empty() {
            return self.write_logged(rows, out);
        }
        if rows.windows().is_some() {
            let streams = self.whole_streams(0..self.streams.len());
            return self.on_copies(streams, |call, _| call.write_logged(rows, out));
        }
        let values = self.streams.total_points() * self.streams.channels();
        let per_task = (LOGGED_VALUES * self.streams.len()).div_ceil(values.max(1));
        let (stride, per_task) =
            (self.engine.width + rows.roots, per_task.max(1).next_multiple_of(LANES));
        self.control.for_chunks(out, per_task * stride, |start, out| {
            let own = (start / stride..(start + out.len()) / stride)
                .map(|row| self.slice(rows.slices, row));
            self.on_copies(own, |call, _| {
                call.write_logged(Rows { slices: Slices::Streams, ..rows }, out)
            })
        })
    }

    /// Writes settled rows of streams whose logarithms, if any, are taken.
    pub(crate) fn write_logged<O: Real>(&self, rows: Rows, out: &mut [O]) -> Result<()> {
        match rows.reach {
            Reach::Fading(half_life) => self.write_fading(rows, half_life, out),
            Reach::Points if self.engine.chain.scaling.is_none() => self.write(rows.slices, out),
            _ => self.write_finished(rows, out),
        }
    }
}
