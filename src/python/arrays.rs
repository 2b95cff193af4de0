//! NumPy arrays as [`Streams`].

use numpy::{Element, PyArrayDyn, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::borrows::Call;
use crate::{Real, Streams, Times};

pub(super) fn holds<T: Element>(array: &Bound<PyAny>) -> bool {
    array.is_instance_of::<PyArrayDyn<T>>()
}

pub(super) fn times<'a>(call: &'a Call, clock: &'a Bound<PyAny>) -> PyResult<Times<'a>> {
    if holds::<i64>(clock) {
        call.read(clock).map(Times::Nanos)
    } else {
        call.read(clock).map(Times::Seconds)
    }
}

/// Whether all items are plain C-ordered 2-D arrays of the first one's float type and width.
#[pyfunction]
pub(super) fn are_alike(items: &Bound<PyTuple>) -> bool {
    let describe = |item: &Bound<PyAny>| {
        let array = item.cast_exact::<PyUntypedArray>().ok()?;
        let double = holds::<f64>(item);
        let usable =
            array.is_c_contiguous() && array.is_aligned() && (double || holds::<f32>(item));
        (usable && array.ndim() == 2).then(|| (double, array.shape()[1]))
    };
    let first = items.iter().next().and_then(|item| describe(&item));
    first.is_some() && items.iter().all(|item| describe(&item) == first)
}

/// The fields of Python's `Batch` that say where the streams are.
#[derive(FromPyObject)]
pub(super) struct Batch<'py> {
    /// One array, or a tuple with one for each stream.
    values: Bound<'py, PyAny>,
    channels: usize,
    points: Option<usize>,
    offsets: Option<Bound<'py, PyAny>>,
    clock: Option<Bound<'py, PyAny>>,
}

impl Batch<'_> {
    pub fn is_single_precision(&self) -> bool {
        match self.values.cast::<PyTuple>() {
            Ok(items) => items.iter().next().is_some_and(|first| holds::<f32>(&first)),
            Err(_) => holds::<f32>(&self.values),
        }
    }

    pub fn with_streams<T: Real + Element, R>(
        &self,
        call: &Call,
        work: impl FnOnce(&Streams<T>) -> PyResult<R>,
    ) -> PyResult<R> {
        if let Ok(items) = self.values.cast::<PyTuple>() {
            let items: Vec<_> = items.iter().collect();
            let slices = items.iter().map(|item| call.read(item)).collect::<PyResult<Vec<_>>>()?;
            return work(&Streams::separate(&slices, self.channels)?);
        }
        let values = call.read(&self.values)?;
        let mut streams = match &self.offsets {
            Some(offsets) => Streams::ragged(values, call.read(offsets)?, self.channels)?,
            // A batch of no streams may have no points.
            None => Streams::equal(values, self.points.unwrap_or(0).max(1), self.channels)?,
        };
        if let Some(clock) = &self.clock {
            streams = streams.with_times(times(call, clock)?)?;
        }
        work(&streams)
    }
}

/// Evaluates `$body` with the streams of a [`Batch`] in their own precision, `$real`.
macro_rules! with_streams {
    ($batch:expr, $call:expr, $real:ident, |$streams:ident| $body:expr) => {
        if $batch.is_single_precision() {
            type $real = f32;
            $batch.with_streams::<$real, _>($call, |$streams| $body)
        } else {
            type $real = f64;
            $batch.with_streams::<$real, _>($call, |$streams| $body)
        }
    };
}
pub(super) use with_streams;
