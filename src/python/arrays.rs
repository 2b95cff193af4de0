//! NumPy arrays as slices and as [`Streams`].
//!
//! The borrow tracking of the `numpy` crate takes quadratic time on a list of views of one array,
//! so this module does that job itself.

use std::ops::Range;

use numpy::{Element, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::{Real, Streams, Times};

pub(super) fn holds<T: Element>(array: &Bound<PyAny>) -> bool {
    array.is_instance_of::<PyArrayDyn<T>>()
}

/// The values of a C-ordered array, for as long as it is held.
pub(super) fn slice<'a, T: Element>(array: &'a Bound<PyAny>) -> PyResult<&'a [T]> {
    let array = array.cast::<PyArrayDyn<T>>()?;
    // `as_slice` would take Fortran order too.
    if !array.is_c_contiguous() {
        return Err(PyValueError::new_err("the array must be in C order"));
    }
    // SAFETY: the only mutable slices in this crate come from `slice_mut`, whose callers rule out
    // overlap. As with NumPy's own functions, other threads must not write during the call.
    Ok(unsafe { array.as_slice() }?)
}

/// The values of a C-ordered array that overlaps none of the `inputs` of the call.
#[allow(clippy::mut_from_ref, reason = "Python objects are only ever shared")]
pub(super) fn slice_mut<'a, T: Element>(
    array: &'a Bound<PyAny>,
    inputs: impl IntoIterator<Item = Range<usize>>,
) -> PyResult<&'a mut [T]> {
    let own = addresses(slice::<T>(array)?);
    if inputs.into_iter().any(|input| input.start.max(own.start) < input.end.min(own.end)) {
        return Err(PyValueError::new_err("out shares memory with the input; pass another array"));
    }
    // SAFETY: the array overlaps nothing else that this call borrows. The Python layer has checked
    // that it is writable, and passes each call one output.
    Ok(unsafe { array.cast::<PyArrayDyn<T>>()?.as_slice_mut() }?)
}

pub(super) fn addresses<T>(values: &[T]) -> Range<usize> {
    let Range { start, end } = values.as_ptr_range();
    start.addr()..end.addr()
}

pub(super) fn times<'a>(clock: &'a Bound<PyAny>) -> PyResult<Times<'a>> {
    if holds::<i64>(clock) {
        slice(clock).map(Times::Nanos)
    } else {
        slice(clock).map(Times::Seconds)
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

/// What `_inputs.Batch.native` makes: values, channels, points or offsets, and the clock.
#[derive(FromPyObject)]
pub(super) struct Batch<'py>(
    Bound<'py, PyAny>,
    usize,
    Bound<'py, PyAny>,
    Option<Bound<'py, PyAny>>,
);

impl Batch<'_> {
    pub fn is_single_precision(&self) -> bool {
        match self.0.cast::<PyTuple>() {
            Ok(items) => items.iter().next().is_some_and(|first| holds::<f32>(&first)),
            Err(_) => holds::<f32>(&self.0),
        }
    }

    /// Calls `work` with the streams, and the addresses that they occupy.
    pub fn with_streams<T: Real + Element, R>(
        &self,
        work: impl FnOnce(&Streams<T>, &mut dyn Iterator<Item = Range<usize>>) -> PyResult<R>,
    ) -> PyResult<R> {
        let Self(values, channels, lengths, clock) = self;
        if let Ok(items) = values.cast::<PyTuple>() {
            let items: Vec<_> = items.iter().collect();
            let slices = items.iter().map(slice).collect::<PyResult<Vec<&[T]>>>()?;
            let streams = Streams::separate(&slices, *channels)?;
            return work(&streams, &mut slices.iter().map(|values| addresses(values)));
        }
        let values = slice(values)?;
        let mut occupied = [addresses(values), 0..0, 0..0];
        let mut streams = if lengths.is_instance_of::<PyUntypedArray>() {
            let offsets = slice(lengths)?;
            occupied[1] = addresses(offsets);
            Streams::ragged(values, offsets, *channels)?
        } else {
            Streams::equal(values, lengths.extract()?, *channels)?
        };
        if let Some(clock) = clock {
            let times = times(clock)?;
            occupied[2] = match times {
                Times::Seconds(times) => addresses(times),
                Times::Nanos(times) => addresses(times),
            };
            streams = streams.with_times(times)?;
        }
        work(&streams, &mut occupied.into_iter())
    }
}

/// Evaluates `$body` with the streams of a [`Batch`] in their own precision, `$real`.
macro_rules! with_streams {
    ($batch:expr, $real:ident, |$streams:ident, $occupied:pat_param| $body:expr) => {
        if $batch.is_single_precision() {
            type $real = f32;
            $batch.with_streams::<$real, _>(|$streams, $occupied| $body)
        } else {
            type $real = f64;
            $batch.with_streams::<$real, _>(|$streams, $occupied| $body)
        }
    };
}
pub(super) use with_streams;
