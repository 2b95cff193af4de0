//! Transforms for Python.

use numpy::{
    Element, IntoPyArray, IxDyn, PyArray1, PyArrayDyn, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};

use super::arrays::{Batch, holds, with_streams};
use super::borrows::Call;
use super::embeddings::{Embedding, unwrapped};
use super::threads::run;
use super::windows::Window;
use crate::engine::gradient::{self, Cotangent};
use crate::engine::routes::{self, rows::Rows};
use crate::streams::window::Cuts;
use crate::{Basis, Moments, Real, Slice, Streams, Word};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type PyMoments<'py> = (f64, Floats<'py>, Floats<'py>);

const SMALL_RESULT: usize = 1 << 13;

pub(super) fn build(
    channels: usize,
    depth: usize,
    chain: Vec<Embedding>,
    basis: Option<Basis>,
    words: Option<Vec<Word>>,
) -> PyResult<crate::Transform> {
    let mut builder = crate::Transform::builder(channels, depth).embed(unwrapped(chain));
    if let Some(basis) = basis {
        builder = builder.log(basis);
    }
    if let Some(words) = words {
        builder = builder.words(words);
    }
    Ok(builder.build()?)
}

fn moments_to_python(py: Python, Moments { weight, mean, squares }: Moments) -> PyMoments {
    (weight, mean.into_pyarray(py), squares.into_pyarray(py))
}

#[pyclass(frozen, module = "streamsig._native")]
pub(super) struct Transform(pub crate::Transform);

impl Transform {
    fn write_gradient<T: Real + Element>(
        &self,
        call: &Call,
        (streams, cuts): (&Streams<T>, Option<&Cuts>),
        cotangent: Cotangent<T>,
        out: &Bound<PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<()> {
        let gradient = &mut *call.write(out)?;
        run(call.py, n_jobs, gradient::COST * self.0.cycles(streams, cuts), |control| {
            self.0.vjp_under(control, streams, cuts, cotangent, gradient)
        })
    }
}

#[pymethods]
impl Transform {
    #[new]
    fn new(
        channels: usize,
        depth: usize,
        chain: Vec<Embedding>,
        basis: Option<Basis>,
        words: Option<Vec<Word>>,
    ) -> PyResult<Self> {
        build(channels, depth, chain, basis, words).map(Self)
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    #[pyo3(signature = (batch, *, window, out, n_jobs))]
    fn write(
        &self,
        batch: Batch,
        window: Option<&Window>,
        out: &Bound<PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<()> {
        let call = &Call::new(out.py());
        with_streams!(batch, call, T, |streams| {
            let cuts = window.map(|window| window.cuts(call, streams)).transpose()?;
            let (cuts, rows) = (cuts.as_ref(), &mut *call.write::<T>(out)?);
            run(out.py(), n_jobs, self.0.cycles(streams, cuts), |control| {
                self.0.write_under(control, streams, cuts, rows)
            })
        })
    }

    /// Writes a row of `out` for each feature and then, under `Scale`, for each raw channel's root.
    /// For a window, it can also write the number of `points` in each slice, and one past the last.
    #[pyo3(signature = (batch, *, window, out, points, stops, n_jobs))]
    fn write_columns(
        &self,
        batch: Batch,
        window: Option<&Window>,
        out: &Bound<PyAny>,
        points: Option<&Bound<PyAny>>,
        stops: Option<&Bound<PyAny>>,
        n_jobs: Option<isize>,
    ) -> PyResult<()> {
        let (call, engine) = (&Call::new(out.py()), &*self.0.engine);
        with_streams!(batch, call, T, |streams| {
            let cuts = window.map(|window| window.cuts(call, streams)).transpose()?;
            let roots = engine.chain.scaling.map_or(0, |_| streams.channels());
            let (rows, columns) =
                (Rows { roots, ..cuts.as_ref().into() }, &mut *call.write::<T>(out)?);
            let count = rows.windows().map_or(streams.len(), <[_]>::len);
            crate::error::check_length("out", columns.len(), count * (engine.width + roots))?;
            run(out.py(), n_jobs, self.0.cycles(streams, cuts.as_ref()), |control| {
                let call = routes::Call { engine, streams: *streams, control };
                call.checked(false, || call.write_columns(rows, columns))
            })?;
            let slices = rows.windows().unwrap_or_default();
            let write = |column, pick: fn(&Slice) -> usize| {
                let values = &mut *call.write::<i64>(column)?;
                values
                    .iter_mut()
                    .zip(slices)
                    .for_each(|(value, slice)| *value = pick(slice) as i64);
                Ok(())
            };
            points.map_or(PyResult::Ok(()), |column| {
                write(column, |slice| slice.stop - slice.start)
            })?;
            stops.map_or(Ok(()), |column| write(column, |slice| slice.stop))
        })
    }

    /// The gradient for a cotangent of the rows.
    #[pyo3(signature = (batch, *, window, cotangent, out, n_jobs))]
    fn vjp(
        &self,
        batch: Batch,
        window: Option<&Window>,
        cotangent: &Bound<PyAny>,
        out: &Bound<PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<()> {
        let call = &Call::new(out.py());
        with_streams!(batch, call, T, |streams| {
            let cuts = window.map(|window| window.cuts(call, streams)).transpose()?;
            let cotangent = Cotangent::Rows(call.read::<T>(cotangent)?);
            self.write_gradient(call, (streams, cuts.as_ref()), cotangent, out, n_jobs)
        })
    }

    /// The gradient for a cotangent of the weighted mean of the rows.
    #[pyo3(signature = (batch, *, weights, cotangent, out, n_jobs))]
    fn mean_vjp(
        &self,
        batch: Batch,
        weights: Option<&Bound<PyAny>>,
        cotangent: &Bound<PyAny>,
        out: &Bound<PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<()> {
        let call = &Call::new(out.py());
        let weights = weights.map(|weights| call.read(weights)).transpose()?;
        with_streams!(batch, call, T, |streams| {
            let cotangent = Cotangent::Mean(call.read::<T>(cotangent)?, weights);
            self.write_gradient(call, (streams, None), cotangent, out, n_jobs)
        })
    }

    #[pyo3(signature = (batch, *, weights, n_jobs))]
    fn moments<'py>(
        &self,
        py: Python<'py>,
        batch: Batch,
        weights: Option<&Bound<PyAny>>,
        n_jobs: Option<isize>,
    ) -> PyResult<PyMoments<'py>> {
        let call = &Call::new(py);
        let weights = weights.map(|weights| call.read(weights)).transpose()?;
        let moments = with_streams!(batch, call, T, |streams| {
            run(py, n_jobs, self.0.cycles(streams, None), |control| {
                self.0.moments_under(control, streams, weights)
            })
        })?;
        Ok(moments_to_python(py, moments))
    }
}

/// The rows of a plain array, if they are few enough that a call's overhead would show.
/// Anything else, errors in the settings too, is left to the general way.
#[pyfunction]
fn small_call<'py>(
    x: &Bound<'py, PyAny>,
    depth: &Bound<'py, PyAny>,
    basis: &Bound<'py, PyAny>,
    n_jobs: &Bound<'py, PyAny>,
    cache: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    fn rows<'py, T: Real + Element>(
        transform: &crate::Transform,
        x: &Bound<'py, PyUntypedArray>,
        n_jobs: Option<isize>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let [leading @ .., points, channels] = x.shape() else { return Ok(None) };
        let call = Call::new(x.py());
        let (Ok(values), count) = (call.read::<T>(x), leading.iter().product::<usize>()) else {
            return Ok(None);
        };
        if count.saturating_mul(transform.width()) > SMALL_RESULT {
            return Ok(None);
        }
        let mut shape = IxDyn(&x.shape()[..=leading.len()]);
        shape[leading.len()] = transform.width();
        let out = PyArrayDyn::<T>::zeros(x.py(), shape, false).into_any();
        let streams = Streams::equal(values, *points, *channels)?;
        let rows = &mut *call.write(&out)?;
        run(x.py(), n_jobs, transform.cycles(&streams, None), |control| {
            transform.write_under(control, &streams, None, rows)
        })?;
        Ok(Some(out))
    }
    let is_int = |value: &Bound<PyAny>| value.is_exact_instance_of::<PyInt>();
    let (Ok(x), Ok(jobs)) = (x.cast_exact::<PyUntypedArray>(), n_jobs.extract()) else {
        return Ok(None);
    };
    let plain = is_int(depth) && (n_jobs.is_none() || is_int(n_jobs)) && !x.is_empty();
    let (true, [.., (2..), channels]) = (plain && (2..=32).contains(&x.ndim()), x.shape()) else {
        return Ok(None);
    };
    let Ok(transform) = cache.call1((channels, depth, PyTuple::empty(x.py()), basis, None::<()>))
    else {
        return Ok(None);
    };
    let transform = &transform.cast::<Transform>()?.get().0;
    if holds::<f64>(x) { rows::<f64>(transform, x, jobs) } else { rows::<f32>(transform, x, jobs) }
}

#[pyfunction]
fn merge_moments<'py>(
    py: Python<'py>,
    first: (f64, Bound<PyAny>, Bound<PyAny>),
    second: (f64, Bound<PyAny>, Bound<PyAny>),
) -> PyResult<PyMoments<'py>> {
    let call = Call::new(py);
    let [first, second] = [first, second].map(|(weight, mean, squares)| -> PyResult<_> {
        Ok(Moments {
            weight,
            mean: call.read(&mean)?.to_vec(),
            squares: call.read(&squares)?.to_vec(),
        })
    });
    let mut merged = first?;
    merged.merge(&second?)?;
    Ok(moments_to_python(py, merged))
}

pub(super) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Transform>()?;
    module.add_function(wrap_pyfunction!(small_call, module)?)?;
    module.add_function(wrap_pyfunction!(merge_moments, module)?)
}
