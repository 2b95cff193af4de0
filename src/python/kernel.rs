//! Signature kernels for Python.

use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::arrays::{Batch, with_streams};
use super::borrows::Call;
use super::embeddings::{Embedding, unwrapped};
use super::errors::InvalidValue;
use super::threads::{run, run_watched};
use crate::engine::gradient;
use crate::kernel::request::Request;
use crate::{Real, Statistic, Streams};

/// About the cycles that it takes to embed one value.
const VALUE_CYCLES: f64 = 20.0;

/// The fields of Python's `Task`: what a call is to compute.
#[derive(FromPyObject)]
struct Task<'py> {
    statistic: String,
    x: Batch<'py>,
    /// In the precision of `x`.
    y: Option<Batch<'py>>,
    /// Called now and then with the pairs that are done, and their total.
    progress: Py<PyAny>,
    n_jobs: Option<isize>,
}

impl Task<'_> {
    fn with_y<T: Real + Element, R>(
        &self,
        call: &Call,
        work: impl FnOnce(Option<&Streams<T>>) -> PyResult<R>,
    ) -> PyResult<R> {
        match &self.y {
            Some(y) => y.with_streams(call, |y| work(Some(y))),
            None => work(None),
        }
    }

    fn request<'k, T: Real>(
        &self,
        (py, kernel): (Python, &'k crate::Kernel),
        x: &Streams<T>,
        y: Option<&Streams<T>>,
    ) -> PyResult<Request<'k>> {
        let statistic = match self.statistic.as_str() {
            "gram" => Statistic::Gram,
            "paired" => Statistic::Paired,
            "mmd" => Statistic::Mmd,
            "score" => Statistic::Score,
            other => return Err(InvalidValue::new_err(format!("there is no statistic {other:?}"))),
        };
        let values = (x.total_points() + y.map_or(0, Streams::total_points)) * x.channels();
        run(py, Some(1), VALUE_CYCLES * values as f64, |control| {
            Request::new(kernel, control, statistic, x, y)
        })
    }

    fn tick(&self, request: &Request) -> impl Fn(Python) -> PyResult<()> + Sync {
        let progress = &self.progress;
        move |py| progress.call1(py, request.progress()).map(drop)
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

    fn write(&self, task: Task, out: &Bound<PyAny>) -> PyResult<()> {
        let call = &Call::new(out.py());
        with_streams!(task.x, call, T, |x| task.with_y::<T, _>(call, |y| {
            let (mut request, out) =
                (task.request((call.py, &self.0), x, y)?, &mut *call.write::<T>(out)?);
            request.use_symmetry();
            run_watched(call.py, task.n_jobs, request.cycles(), &task.tick(&request), |control| {
                request.write(control, out)
            })
        }))
    }

    /// The gradients of `x` and `y`, each with its values end to end.
    fn vjp<'py>(
        &self,
        task: Task,
        cotangent: &Bound<'py, PyAny>,
    ) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let call = &Call::new(cotangent.py());
        let seeds = call.read(cotangent)?;
        let gradients = with_streams!(task.x, call, T, |x| task.with_y::<T, _>(call, |y| {
            let request = task.request((call.py, &self.0), x, y)?;
            let cycles = gradient::COST * request.cycles();
            run_watched(call.py, task.n_jobs, cycles, &task.tick(&request), |control| {
                request.gradients(control, (x, y), seeds)
            })
        }))?;
        Ok(gradients.map(|gradient| gradient.into_pyarray(call.py)))
    }
}
