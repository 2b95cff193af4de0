//! Signature kernels for Python.

use std::sync::atomic::Ordering;

use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::arrays::{Batch, with_streams};
use super::borrows::Call;
use super::embeddings::{Embedding, unwrapped};
use super::errors::InvalidValue;
use super::threads::{run, run_watched};
use crate::engine::gradient;
use crate::kernel::request::{Request, Sink, sink};
use crate::{Real, Statistic, Streams};

/// About the cycles that it takes to embed one value.
const VALUE_CYCLES: f64 = 20.0;

type Gradients<'py> = Vec<Option<Bound<'py, PyArray1<f64>>>>;

/// The fields of Python's `Task`: what a call is to compute.
#[derive(FromPyObject)]
struct Task<'py> {
    statistic: String,
    /// For the results, if they are wanted.
    out: Option<Bound<'py, PyAny>>,
    cotangent: Option<Bound<'py, PyAny>>,
    /// Whether the gradients of `x` and of `y` are wanted.
    wanted: [bool; 2],
    /// Called now and then with the pairs that are done, and their total.
    progress: Py<PyAny>,
    n_jobs: Option<isize>,
}

impl Task<'_> {
    fn statistic(&self) -> PyResult<Statistic> {
        match self.statistic.as_str() {
            "gram" => Ok(Statistic::Gram),
            "paired" => Ok(Statistic::Paired),
            "mmd" => Ok(Statistic::Mmd),
            "score" => Ok(Statistic::Score),
            other => Err(InvalidValue::new_err(format!("there is no statistic {other:?}"))),
        }
    }
}

#[pyclass(frozen, module = "streamsig._native")]
pub(super) struct Kernel(crate::Kernel);

#[pymethods]
impl Kernel {
    #[new]
    fn new(
        channels: usize,
        chain: Vec<Embedding>,
        bandwidth: Option<f64>,
        depth: Option<usize>,
        normalize: bool,
        tolerance: f64,
    ) -> PyResult<Self> {
        let mut builder = crate::Kernel::builder(channels).embed(unwrapped(chain));
        if let Some(bandwidth) = bandwidth {
            builder = builder.bandwidth(bandwidth);
        }
        if let Some(depth) = depth {
            builder = builder.depth(depth);
        }
        Ok(Self(builder.normalize(normalize).tolerance(tolerance).build()?))
    }

    /// Does the task, and returns the gradients that it wants. `x` and `y` have one precision.
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        x: Batch,
        y: Option<Batch>,
        task: Task,
    ) -> PyResult<Gradients<'py>> {
        let call = &Call::new(py);
        let gradients = with_streams!(x, call, T, |x| match &y {
            Some(y) => y.with_streams::<T, _>(call, |y| self.perform(call, x, Some(y), &task)),
            None => self.perform(call, x, None, &task),
        })?;
        Ok(gradients.into_iter().map(|gradient| Some(gradient?.into_pyarray(py))).collect())
    }
}

impl Kernel {
    fn perform<T: Real + Element>(
        &self,
        call: &Call,
        x: &Streams<T>,
        y: Option<&Streams<T>>,
        task: &Task,
    ) -> PyResult<[Option<Vec<f64>>; 2]> {
        let (statistic, wanted, progress) = (task.statistic()?, task.wanted, &task.progress);
        let values = (x.total_points() + y.map_or(0, Streams::total_points)) * x.channels();
        let mut request = run(call.py, Some(1), VALUE_CYCLES * values as f64, |control| {
            Request::new(&self.0, control, statistic, x, y)
        })?;
        let cotangent = task.cotangent.as_ref().map(|array| call.read(array)).transpose()?;
        let seeds = cotangent.map(|cotangent| request.seeds(cotangent, wanted)).transpose()?;
        if seeds.is_none() {
            request.use_symmetry();
        }
        let mut out = task.out.as_ref().map(|out| call.write::<T>(out)).transpose()?;
        if let Some(out) = &out {
            crate::error::check_length("out", out.len(), request.layout.results())?;
        }
        let mut sink = out.as_deref_mut().map(sink);
        let cycles = request.cycles() * if seeds.is_some() { gradient::COST } else { 1.0 };
        let tick = |py: Python| {
            let (done, total) =
                (request.done.load(Ordering::Relaxed), request.layout.total(|_| 1.0) as u64);
            progress.call1(py, (done.min(total), total)).map(drop)
        };
        run_watched(call.py, task.n_jobs, cycles, &tick, |control| {
            let of_points =
                request.evaluate(control, sink.as_mut().map(|sink| sink as Sink), seeds)?;
            let back = |set: usize, streams: Option<&Streams<T>>| {
                let both = streams.filter(|_| wanted[set]).zip(of_points.as_ref());
                both.map(|(streams, of_points)| request.back(control, set, streams, of_points))
                    .transpose()
            };
            Ok([back(0, Some(x))?, back(1, y)?])
        })
    }
}
