//! The running signature for Python. `update` is native, since a Python frame would cost more
//! than the tick itself.

use numpy::{PyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyList};

use super::borrows::Call;
use super::embeddings::Embedding;
use super::errors::InvalidValue;
use super::threads::run;
use super::transform::build;
use super::windows::Window;
use crate::error::check_length;
use crate::running::state::State;
use crate::{RunningSignature, Stamp};

/// What a pickle holds beside the settings. Release 0.1 stored lists, and `sums` in place of `counts`.
#[derive(FromPyObject, IntoPyObject)]
pub(super) struct Stored<Stamps> {
    #[pyo3(item)]
    points: Py<PyAny>,
    #[pyo3(item)]
    timed: bool,
    #[pyo3(item)]
    stamps: Stamps,
    #[pyo3(item)]
    signature: Py<PyAny>,
    #[pyo3(item, default)]
    counts: (u64, u64),
    #[pyo3(item, default)]
    sums: Vec<f64>,
}

impl<Stamps> Stored<Stamps> {
    pub fn of(py: Python, state: State, convert: impl FnOnce(Vec<Stamp>) -> Stamps) -> Self {
        let State { points, stamps, timed, recent, counts, sums } = state;
        let [points, signature] =
            [points, recent].map(|values| PyArray1::from_vec(py, values).into_any().unbind());
        Self { points, timed, stamps: convert(stamps), signature, counts, sums }
    }

    pub fn into_state(
        self,
        py: Python,
        convert: impl FnOnce(Stamps) -> Vec<Stamp>,
    ) -> PyResult<State> {
        let Self { points, timed, stamps, signature, counts, sums } = self;
        let (points, recent) = (points.extract(py)?, signature.extract(py)?);
        Ok(State { points, stamps: convert(stamps), timed, recent, counts, sums })
    }
}

/// The times of some ticks.
#[derive(Clone, Copy)]
pub(super) enum Clock<'a> {
    Untimed,
    Seconds(&'a [f64]),
    Whole(&'a [i64]),
    Nanos(&'a [i64]),
}

impl<'a> Clock<'a> {
    /// So many times as numbers, which are of this kind of NumPy's, or `-` if there are none.
    pub fn read(
        call: &'a Call,
        (kind, times): (char, &'a Bound<PyAny>),
        count: usize,
    ) -> PyResult<Self> {
        let clock = match kind {
            '-' => return Ok(Self::Untimed),
            'f' => Self::Seconds(call.read(times)?),
            'i' => Self::Whole(call.read(times)?),
            _ => Self::Nanos(call.read(times)?),
        };
        check_length("times", times.len()?, count)?;
        Ok(clock)
    }

    /// The time of a read, if it is not that of the latest tick.
    #[inline(always)]
    pub fn query(self, row: usize) -> Option<Stamp> {
        Some(self.stamp(row)).filter(|&stamp| stamp != Stamp::None)
    }

    #[inline(always)]
    pub fn stamp(self, tick: usize) -> Stamp {
        match self {
            Self::Untimed => Stamp::None,
            Self::Seconds(times) => Stamp::Seconds(times[tick]),
            Self::Whole(times) => Stamp::Whole(times[tick]),
            Self::Nanos(times) => Stamp::Nanos(times[tick]),
        }
    }
}

/// One of: a float, a whole number, or nanoseconds.
type StoredStamp = (Option<f64>, Option<i64>, Option<i64>);

#[pyclass(subclass, module = "streamsig._native")]
pub(super) struct Running {
    inner: Option<RunningSignature>,
    needs_stamps: bool,
    /// Whether the time stamps so far were written with a zone, if that is known.
    #[pyo3(get, set, name = "_zoned")]
    zoned: Option<bool>,
    /// Counts the changes, so that a long update can tell if another thread made one meanwhile.
    changes: u64,
}

impl Running {
    fn changed(&mut self) -> PyResult<&mut RunningSignature> {
        self.changes += 1;
        self.inner()
    }

    /// A long update works on a clone without the GIL. Other threads can still read the old
    /// value, and Ctrl-C changes nothing.
    fn extend(
        slf: &Bound<Self>,
        points: &[f64],
        stamp: impl Fn(usize) -> Stamp + Sync,
    ) -> PyResult<()> {
        let mut own = slf.try_borrow_mut()?;
        let (changes, inner) = (own.changes, own.inner()?);
        if let Some(cycles) = inner.long_cycles(points.len() / inner.channels()) {
            let mut clone = inner.try_clone()?;
            drop(own);
            run(slf.py(), Some(1), cycles, |control| clone.extend_under(control, points, &stamp))?;
            own = slf.try_borrow_mut()?;
            if own.changes == changes {
                *own.changed()? = clone;
                return Ok(());
            }
        }
        Ok(own.changed()?.extend(points, stamp)?)
    }

    fn inner(&mut self) -> PyResult<&mut RunningSignature> {
        self.inner.as_mut().ok_or_else(|| InvalidValue::new_err("__init__ has not been called"))
    }

    /// Takes one point in a common form, and says whether it was in one.
    fn try_tick(&mut self, point: &Bound<PyAny>, time: Option<&Bound<PyAny>>) -> PyResult<bool> {
        let stamp = match time.map(|time| time.cast::<PyFloat>()) {
            None if !self.needs_stamps => Stamp::None,
            Some(Ok(time)) if !self.needs_stamps => Stamp::Seconds(time.value()),
            _ => return Ok(false),
        };
        let call = Call::new(point.py());
        let (inner, listed): (_, Option<Vec<_>>);
        inner = self.changed()?;
        let values = if let Ok(array) = point.cast_exact::<PyUntypedArray>() {
            let is_point = matches!(array.shape(), [_] | [1, _]);
            if is_point { call.read(point).ok() } else { None }
        } else if let Ok(list) = point.cast_exact::<PyList>() {
            listed = list.iter().map(|item| Some(item.cast::<PyFloat>().ok()?.value())).collect();
            listed.as_deref()
        } else {
            None
        };
        match values {
            Some(values) if values.len() == inner.channels() => {
                Ok(inner.push(values, stamp).map(|()| true)?)
            }
            _ => Ok(false),
        }
    }
}

#[pymethods]
impl Running {
    #[new]
    #[pyo3(signature = (*args, **_kwargs))]
    fn new(args: &Bound<PyAny>, _kwargs: Option<&Bound<PyAny>>) -> Self {
        // The first use of NumPy's interface releases the GIL, which must not happen in a borrow.
        PyArray1::<f64>::zeros(args.py(), 0, false);
        Self { inner: None, needs_stamps: false, zoned: None, changes: 0 }
    }

    #[pyo3(signature = (*, channels, depth, chain, window, needs_stamps))]
    fn _start(
        &mut self,
        channels: usize,
        depth: usize,
        chain: Vec<Embedding>,
        window: &Window,
        needs_stamps: bool,
    ) -> PyResult<()> {
        let transform = build(channels, depth, chain, None, None)?;
        let inner = RunningSignature::new(transform, window.history()?)?;
        *self = Self { inner: Some(inner), needs_stamps, zoned: None, changes: self.changes + 1 };
        Ok(())
    }

    /// Add one point `(channels,)` or several `(points, channels)`, with a time for each if the
    /// stream has times. If any is refused, none is added.
    #[pyo3(signature = (points, times = None))]
    fn update(
        slf: &Bound<Self>,
        points: &Bound<PyAny>,
        times: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        if slf.try_borrow_mut()?.try_tick(points, times)? {
            return Ok(());
        }
        let (points, kind, clock, zoned): (Bound<PyAny>, char, Bound<PyAny>, Option<bool>) =
            slf.call_method1("_read", (points, times))?.extract()?;
        let call = Call::new(slf.py());
        let points = call.read(&points)?;
        let channels = slf.try_borrow_mut()?.inner()?.channels();
        let clock = Clock::read(&call, (kind, &clock), points.len() / channels)?;
        Self::extend(slf, points, |tick| clock.stamp(tick))?;
        let mut own = slf.try_borrow_mut()?;
        own.zoned = own.zoned.or(zoned);
        Ok(())
    }

    fn _value_at<'py>(
        &mut self,
        kind: char,
        time: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let stamp = Clock::read(&Call::new(time.py()), (kind, time), 1)?.stamp(0);
        Ok(PyArray1::from_slice(time.py(), self.inner()?.value_at(stamp)?))
    }

    /// The signature of the points covered now, as a new float64 array.
    #[getter]
    fn value<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_slice(py, self.inner()?.value()?))
    }

    /// Forget every point.
    fn reset(&mut self) -> PyResult<()> {
        self.zoned = None;
        self.changed().map(RunningSignature::reset)
    }

    fn _history(&mut self, py: Python) -> PyResult<Stored<Vec<StoredStamp>>> {
        let stored = |stamp| match stamp {
            Stamp::Seconds(time) => (Some(time), None, None),
            Stamp::Whole(time) => (None, Some(time), None),
            Stamp::Nanos(time) => (None, None, Some(time)),
            Stamp::None => (None, None, None),
        };
        Ok(Stored::of(py, self.inner()?.state(), |stamps| stamps.into_iter().map(stored).collect()))
    }

    fn _resume(&mut self, py: Python, history: Stored<Vec<StoredStamp>>) -> PyResult<()> {
        let stamp = |(seconds, whole, nanos): StoredStamp| {
            let stamp = seconds.map(Stamp::Seconds).or(whole.map(Stamp::Whole));
            stamp.or(nanos.map(Stamp::Nanos)).unwrap_or(Stamp::None)
        };
        let state = history.into_state(py, |stamps| stamps.into_iter().map(stamp).collect())?;
        Ok(self.changed()?.restore(state)?)
    }
}
