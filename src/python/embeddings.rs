//! Embeddings for Python. Each has a constructor under the name that the Python class declares.

use pyo3::prelude::*;

use super::arrays::{Batch, with_streams};
use super::borrows::Call;
use super::threads::run;

#[pyclass(frozen, eq, hash, from_py_object, module = "streamsig._native")]
#[derive(Clone, PartialEq, Hash)]
pub(super) struct Embedding(crate::Embedding);

pub(super) fn unwrapped(chain: Vec<Embedding>) -> Vec<crate::Embedding> {
    chain.into_iter().map(|embedding| embedding.0).collect()
}

#[pymethods]
impl Embedding {
    #[staticmethod]
    #[pyo3(signature = (*, normalize))]
    fn time(normalize: bool) -> Self {
        Self(crate::Embedding::Time { normalize })
    }

    #[staticmethod]
    #[pyo3(signature = (*, lag))]
    fn lead_lag(lag: Option<Vec<usize>>) -> Self {
        Self(crate::Embedding::LeadLag { lag })
    }

    #[staticmethod]
    fn time_joined() -> Self {
        Self(crate::Embedding::TimeJoined)
    }

    #[staticmethod]
    fn axis() -> Self {
        Self(crate::Embedding::Axis)
    }

    #[staticmethod]
    fn basepoint() -> Self {
        Self(crate::Embedding::Basepoint)
    }

    #[staticmethod]
    fn visibility() -> Self {
        Self(crate::Embedding::Visibility)
    }

    #[staticmethod]
    fn cumsum() -> Self {
        Self(crate::Embedding::CumSum)
    }

    #[staticmethod]
    #[pyo3(signature = (*, channels))]
    fn log(channels: Option<Vec<usize>>) -> Self {
        Self(crate::Embedding::Log { channels })
    }

    #[staticmethod]
    fn scale() -> Self {
        Self(crate::Embedding::Scale)
    }
}

#[pyclass(frozen, module = "streamsig._native")]
pub(super) struct Embedder(crate::Embedder);

#[pymethods]
impl Embedder {
    #[new]
    fn new(channels: usize, chain: Vec<Embedding>) -> PyResult<Self> {
        Ok(Self(crate::Embedder::new(channels, &unwrapped(chain))?))
    }

    fn points(&self, points: usize) -> usize {
        self.0.points(points)
    }

    #[pyo3(signature = (batch, *, out))]
    fn write(&self, batch: Batch, out: &Bound<PyAny>) -> PyResult<()> {
        let call = &Call::new(out.py());
        with_streams!(batch, call, T, |streams| {
            let points = &mut *call.write::<T>(out)?;
            let cycles = 20.0 * points.len() as f64;
            run(out.py(), Some(1), cycles, |control| self.0.write_under(control, streams, points))
        })
    }
}
