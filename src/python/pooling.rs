//! The classifier's pooled features for Python.

use numpy::{PyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::borrows::Call;
use super::threads::run;
use crate::Transform;
use crate::engine::pooling::{DEPTH, LETTERS, View, pool};

/// About the cycles for each point of each view of one stream.
const POINT_CYCLES: f64 = 100.0;

/// Each view has two rows of `weights`, one of `words` and `thresholds`, and one of `shapes`: its
/// delay, block, differences, steps, start, stop, and whether it is scaled.
#[pyfunction]
#[pyo3(signature = (values, *, weights, shapes, words, thresholds, out, n_jobs))]
pub(super) fn pool_views(
    values: &Bound<PyArray3<f64>>,
    weights: &Bound<PyAny>,
    shapes: &Bound<PyAny>,
    words: &Bound<PyAny>,
    thresholds: &Bound<PyAny>,
    out: &Bound<PyAny>,
    n_jobs: Option<isize>,
) -> PyResult<()> {
    let [count, points, channels] = [0, 1, 2].map(|axis| values.shape()[axis]);
    let call = Call::new(out.py());
    let (values, weights) = (call.read::<f64>(values)?, call.read::<f64>(weights)?);
    let (shapes, rows) = (call.read::<i64>(shapes)?, &mut *call.write(out)?);
    let (words, thresholds) = (call.read::<i64>(words)?, call.read::<f64>(thresholds)?);
    let shapes = shapes.as_chunks().0;
    let each = (words.len() / shapes.len().max(1)).max(1);
    let pooled = words.chunks(each).zip(thresholds.chunks(each));
    let view = |((weights, shape), (words, thresholds)): ((_, &[i64; 7]), _)| {
        let [delay, block, differences, steps, start, stop, scaled] = shape.map(|n| n as usize);
        let (span, scaled) = (start..stop, scaled != 0);
        View { weights, words, thresholds, span, scaled, delay, block, differences, steps }
    };
    let views: Vec<_> =
        weights.chunks(2 * channels.max(1)).zip(shapes).zip(pooled).map(view).collect();
    let seen: usize = views.iter().map(|view| view.span.len().min(points)).sum();
    let transform = Transform::signature(LETTERS, DEPTH)?;
    run(out.py(), n_jobs, POINT_CYCLES * (count * seen) as f64, |control| {
        pool(&transform.engine, control, (values, points, channels), &views, rows)
    })
}
