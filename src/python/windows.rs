//! Windows for Python. Each has a constructor under the name that the Python class declares.

use std::ops::Range;

use numpy::PyArray1;
use pyo3::prelude::*;

use super::arrays::{Batch, times, with_streams};
use super::borrows::Call;
use super::errors::InvalidValue;
use crate::Window::{Exact, Fading, Sliding, Trailing};
use crate::streams::window::{Cadence, Cuts};
use crate::{History, Queries, Real, Slice, Streams};

pub(super) type Integers<'py> = Bound<'py, PyArray1<i64>>;

/// Owns what a [`crate::Window`] borrows.
enum Rule {
    Plain(crate::Window<'static>),
    Intervals(Vec<Range<usize>>),
    /// A window by the clock, and the queries that it is asked at.
    Queries {
        window: crate::Window<'static>,
        streams: Vec<Option<usize>>,
        times: Py<PyAny>,
    },
}

#[pyclass(frozen, module = "streamsig._native")]
pub(super) struct Window(Rule);

impl Window {
    fn with<R>(&self, call: &Call, work: impl FnOnce(crate::Window) -> R) -> PyResult<R> {
        Ok(match &self.0 {
            Rule::Plain(window) => work(*window),
            Rule::Intervals(ranges) => work(crate::Window::Intervals(ranges)),
            Rule::Queries { window, streams, times: clock } => {
                let mut window = *window;
                if let Trailing { at, .. } | Exact { at, .. } | Fading { at, .. } = &mut window {
                    *at = Some(Queries::new(streams, times(call, clock.bind(call.py))?));
                }
                work(window)
            }
        })
    }

    /// The window, unless it asks about times, which tensors do not have.
    pub fn timeless(&self) -> PyResult<crate::Window<'_>> {
        match &self.0 {
            Rule::Plain(window) => Ok(*window),
            Rule::Intervals(ranges) => Ok(crate::Window::Intervals(ranges)),
            _ => Err(InvalidValue::new_err("tensors have no times, so a window cannot have `at`")),
        }
    }

    pub fn cuts<T: Real>(&self, call: &Call, streams: &Streams<T>) -> PyResult<Cuts> {
        Ok(self.with(call, |window| window.cuts(streams))??)
    }

    /// What a running signature covers, if its value is this window's latest row.
    pub fn history(&self) -> PyResult<History> {
        match self.0 {
            Rule::Plain(Sliding { length, step: 1 }) => Ok(History::Points(length)),
            Rule::Plain(Trailing { duration, .. }) => {
                Ok(duration.map_or(History::All, History::Duration))
            }
            Rule::Plain(Exact { duration, .. }) => Ok(History::Exact(duration)),
            Rule::Plain(Fading { half_life, .. }) => Ok(History::Fading(half_life)),
            _ => Err(InvalidValue::new_err("this window cannot follow a stream tick by tick")),
        }
    }
}

#[pymethods]
impl Window {
    #[staticmethod]
    #[pyo3(signature = (*, length, step))]
    fn sliding(length: usize, step: usize) -> Self {
        Self(Rule::Plain(Sliding { length, step }))
    }

    #[staticmethod]
    #[pyo3(signature = (*, step))]
    fn expanding(step: usize) -> Self {
        Self(Rule::Plain(crate::Window::Expanding { step }))
    }

    #[staticmethod]
    #[pyo3(signature = (*, steps))]
    fn blocks(steps: usize) -> Self {
        Self(Rule::Plain(crate::Window::Blocks { steps }))
    }

    #[staticmethod]
    #[pyo3(signature = (*, levels))]
    fn dyadic(levels: usize) -> Self {
        Self(Rule::Plain(crate::Window::Dyadic { levels }))
    }

    #[staticmethod]
    #[pyo3(signature = (*, starts, stops))]
    fn intervals(starts: Vec<usize>, stops: Vec<usize>) -> Self {
        Self(Rule::Intervals(starts.into_iter().zip(stops).map(|(a, b)| a..b).collect()))
    }

    #[staticmethod]
    #[pyo3(signature = (*, duration, exact))]
    fn trailing(duration: Option<f64>, exact: bool) -> Self {
        Self(Rule::Plain(if exact {
            Exact { duration, at: None }
        } else {
            Trailing { duration, at: None }
        }))
    }

    #[staticmethod]
    #[pyo3(signature = (*, half_life))]
    fn fading(half_life: f64) -> Self {
        Self(Rule::Plain(Fading { half_life, at: None }))
    }

    /// This trailing or fading window at each of `times`, in `streams`, of which -1 stands for none.
    #[pyo3(signature = (*, streams, times))]
    fn at(&self, streams: &Bound<PyAny>, times: Py<PyAny>) -> PyResult<Self> {
        let Rule::Plain(window @ (Trailing { .. } | Exact { .. } | Fading { .. })) = self.0 else {
            return Err(InvalidValue::new_err("this window takes no queries"));
        };
        let call = Call::new(streams.py());
        let streams = call.read::<i64>(streams)?.iter().map(|&i| i.try_into().ok()).collect();
        Ok(Self(Rule::Queries { window, streams, times }))
    }

    /// The number of rows.
    fn count(&self, py: Python, batch: Batch) -> PyResult<usize> {
        let call = &Call::new(py);
        with_streams!(batch, call, T, |streams| Ok(
            self.with(call, |window| window.count(streams))??
        ))
    }

    /// The number of rows for one stream of so many points, once `count` has checked the window.
    fn count_in(&self, py: Python, points: usize) -> PyResult<usize> {
        self.with(&Call::new(py), |window| window.count_in(points))
    }

    /// The points that the first row needs, and those for each later row, unless rows are fixed.
    fn cadence(&self) -> PyResult<Option<(usize, usize)>> {
        Ok(match self.timeless()?.cadence() {
            Cadence::Fixed(_) => None,
            Cadence::Regular { first, step } => Some((first, step)),
        })
    }

    /// Each row's stream (-1 if it has no points), first point, and one past its last.
    fn bounds<'py>(
        &self,
        py: Python<'py>,
        batch: Batch,
    ) -> PyResult<(Integers<'py>, Integers<'py>, Integers<'py>)> {
        let call = &Call::new(py);
        let slices = with_streams!(batch, call, T, |streams| self.cuts(call, streams))?.slices;
        let column = |pick: fn(&Slice) -> i64| PyArray1::from_iter(py, slices.iter().map(pick));
        Ok((
            column(|slice| if slice.stop > slice.start { slice.stream as i64 } else { -1 }),
            column(|slice| slice.start as i64),
            column(|slice| slice.stop as i64),
        ))
    }
}
