//! The classifier's pooled features for Python.

use numpy::{PyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::borrows::Call;
use super::threads::run;
use crate::Transform;
use crate::engine::pooling::{DEPTH, LETTERS, View, pool};

/// About the cycles for each point of each view of one stream.
const POINT_CYCLES: f64 = 100.0;

/// `weights` has two rows for each view, and `shapes` its delay, block, differences and steps.
#[pyfunction]
#[pyo3(signature = (values, *, weights, shapes, out, n_jobs))]
pub(super) fn pool_views(
    values: &Bound<PyArray3<f64>>,
    weights: &Bound<PyAny>,
    shapes: &Bound<PyAny>,
    out: &Bound<PyAny>,
    n_jobs: Option<isize>,
) -> PyResult<()> {
    let [count, points, channels] = [0, 1, 2].map(|axis| values.shape()[axis]);
    let call = Call::new(out.py());
    let (values, weights) = (call.read::<f64>(values)?, call.read::<f64>(weights)?);
    let (shapes, rows) = (call.read::<i64>(shapes)?, &mut *call.write(out)?);
    let view = |(weights, shape): (_, &[i64; 4])| {
        let [delay, block, differences, steps] = shape.map(|size| size as usize);
        View { weights, delay, block, differences, steps }
    };
    let views: Vec<_> =
        weights.chunks(2 * channels.max(1)).zip(shapes.as_chunks().0).map(view).collect();
    let transform = Transform::signature(LETTERS, DEPTH)?;
    run(out.py(), n_jobs, POINT_CYCLES * (count * points * views.len()) as f64, |control| {
        pool(&transform.engine, control, (values, points, channels), &views, rows)
    })
}
