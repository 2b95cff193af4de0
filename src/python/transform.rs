//! Transforms, embedders and windows for Python.

use numpy::{
    Element, IntoPyArray, IxDyn, PyArray1, PyArrayDyn, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};

use super::arrays::{Batch, addresses, holds, slice, slice_mut, with_streams};
use super::settings::{self, Named, WindowSpec, with_window};
use super::threads::run;
use crate::engine::gradient::{self, Cotangent};
use crate::{Moments, Real, Slice, Streams, Word};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Integers<'py> = Bound<'py, PyArray1<i64>>;
type PyMoments<'py> = (f64, Floats<'py>, Floats<'py>);

const SMALL_RESULT: usize = 1 << 13;

pub(super) fn build(
    channels: usize,
    depth: usize,
    chain: &[Named],
    basis: Option<&str>,
    words: Option<Vec<Word>>,
) -> PyResult<crate::Transform> {
    let mut builder =
        crate::Transform::builder(channels, depth).embed(settings::embeddings(chain)?);
    if let Some(basis) = basis {
        builder = builder.log(settings::basis(basis)?);
    }
    if let Some(words) = words {
        builder = builder.words(words);
    }
    Ok(builder.build()?)
}

fn slices<T: Real>(
    streams: &Streams<T>,
    window: Option<&WindowSpec>,
) -> PyResult<Option<Vec<Slice>>> {
    window.map(|spec| with_window(spec, |window| Ok(window.slices(streams)?))).transpose()
}

fn moments_to_python(py: Python, Moments { weight, mean, squares }: Moments) -> PyMoments {
    (weight, mean.into_pyarray(py), squares.into_pyarray(py))
}

#[pyclass(frozen, module = "streamsig._native")]
pub(super) struct Transform(pub crate::Transform);

#[pymethods]
impl Transform {
    #[new]
    fn new(
        channels: usize,
        depth: usize,
        chain: Vec<Named>,
        basis: Option<&str>,
        words: Option<Vec<Word>>,
    ) -> PyResult<Self> {
        build(channels, depth, &chain, basis, words).map(Self)
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    fn write(
        &self,
        batch: Batch,
        window: Option<WindowSpec>,
        out: &Bound<PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<()> {
        with_streams!(batch, T, |streams, occupied| {
            let slices = slices(streams, window.as_ref())?;
            let (slices, rows) = (slices.as_deref(), slice_mut::<T>(out, occupied)?);
            run(out.py(), n_jobs, self.0.cycles(streams, slices), |control| {
                self.0.write_under(control, streams, slices, rows)
            })
        })
    }

    /// The gradient for a cotangent of the rows or, with `mean`, of their weighted mean.
    fn vjp(
        &self,
        batch: Batch,
        window: Option<WindowSpec>,
        mean: Option<(Option<Bound<PyAny>>,)>,
        cotangent: &Bound<PyAny>,
        out: &Bound<PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<()> {
        with_streams!(batch, T, |streams, occupied| {
            let (slices, values) = (slices(streams, window.as_ref())?, slice::<T>(cotangent)?);
            let cotangent = match &mean {
                Some((weights,)) => {
                    Cotangent::Mean(values, weights.as_ref().map(slice).transpose()?)
                }
                None => Cotangent::Rows(values),
            };
            let (slices, gradient) =
                (slices.as_deref(), slice_mut(out, occupied.chain([addresses(values)]))?);
            run(out.py(), n_jobs, gradient::COST * self.0.cycles(streams, slices), |control| {
                self.0.vjp_under(control, streams, slices, cotangent, gradient)
            })
        })
    }

    fn moments<'py>(
        &self,
        py: Python<'py>,
        batch: Batch,
        weights: Option<&Bound<PyAny>>,
        n_jobs: Option<isize>,
    ) -> PyResult<PyMoments<'py>> {
        let weights = weights.map(slice).transpose()?;
        let moments = with_streams!(batch, T, |streams, _| {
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
        let (Ok(values), count) = (slice::<T>(x), leading.iter().product::<usize>()) else {
            return Ok(None);
        };
        if count.saturating_mul(transform.width()) > SMALL_RESULT {
            return Ok(None);
        }
        let mut shape = IxDyn(&x.shape()[..=leading.len()]);
        shape[leading.len()] = transform.width();
        let out = PyArrayDyn::<T>::zeros(x.py(), shape, false).into_any();
        let (streams, rows) = (Streams::equal(values, *points, *channels)?, slice_mut(&out, [])?);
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
    let (true, [.., _, channels]) = (plain && (2..=32).contains(&x.ndim()), x.shape()) else {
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
    let [first, second] = [first, second].map(|(weight, mean, squares)| -> PyResult<_> {
        Ok(Moments { weight, mean: slice(&mean)?.to_vec(), squares: slice(&squares)?.to_vec() })
    });
    let mut merged = first?;
    merged.merge(&second?)?;
    Ok(moments_to_python(py, merged))
}

#[pyclass(frozen, module = "streamsig._native")]
struct Embedder(crate::Embedder);

#[pymethods]
impl Embedder {
    #[new]
    fn new(channels: usize, chain: Vec<Named>) -> PyResult<Self> {
        Ok(Self(crate::Embedder::new(channels, &settings::embeddings(&chain)?)?))
    }

    #[getter]
    fn channels(&self) -> usize {
        self.0.channels()
    }

    fn points(&self, points: usize) -> usize {
        self.0.points(points)
    }

    fn write(&self, batch: Batch, out: &Bound<PyAny>) -> PyResult<()> {
        with_streams!(batch, T, |streams, occupied| {
            let points = slice_mut::<T>(out, occupied)?;
            let cycles = 20.0 * points.len() as f64;
            run(out.py(), Some(1), cycles, |control| self.0.write_under(control, streams, points))
        })
    }
}

/// The number of rows that a window gives, and the number for one stream of `points`.
#[pyfunction]
fn window_count(batch: Batch, window: WindowSpec, points: usize) -> PyResult<(usize, usize)> {
    with_streams!(batch, T, |streams, _| {
        with_window(&window, |window| Ok((window.count(streams)?, window.count_in(points))))
    })
}

/// Each row's stream (-1 if it has no points), first point, and one past its last.
#[pyfunction]
fn window_bounds<'py>(
    py: Python<'py>,
    batch: Batch,
    window: WindowSpec,
) -> PyResult<(Integers<'py>, Integers<'py>, Integers<'py>)> {
    let slices = with_streams!(batch, T, |streams, _| slices(streams, Some(&window)))?;
    let column =
        |pick: fn(&Slice) -> i64| PyArray1::from_iter(py, slices.iter().flatten().map(pick));
    Ok((
        column(|slice| if slice.stop > slice.start { slice.stream as i64 } else { -1 }),
        column(|slice| slice.start as i64),
        column(|slice| slice.stop as i64),
    ))
}

pub(super) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Transform>()?;
    module.add_class::<Embedder>()?;
    module.add_function(wrap_pyfunction!(small_call, module)?)?;
    module.add_function(wrap_pyfunction!(merge_moments, module)?)?;
    module.add_function(wrap_pyfunction!(window_count, module)?)?;
    module.add_function(wrap_pyfunction!(window_bounds, module)?)
}
