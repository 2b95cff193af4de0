//! Bases, embeddings and windows, from the plain tuples that the Python layer makes of them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{slice, times};
use crate::{Basis, Embedding, Queries, Window};

pub(super) fn basis(name: &str) -> PyResult<Basis> {
    match name {
        "lyndon" => Ok(Basis::Lyndon),
        "words" => Ok(Basis::Words),
        "tensor" => Ok(Basis::Tensor),
        _ => Err(PyValueError::new_err(format!(
            "basis must be 'lyndon', 'words' or 'tensor', not '{name}'"
        ))),
    }
}

/// An embedding's name, and its one option if it has one.
pub(super) type Named<'py> = (String, Bound<'py, PyAny>);

pub(super) fn embeddings(chain: &[Named]) -> PyResult<Vec<Embedding>> {
    let embedding = |(name, option): &Named| match name.as_str() {
        "time" => Ok(Embedding::Time { normalize: option.extract()? }),
        "lead_lag" => Ok(Embedding::LeadLag { lag: option.extract()? }),
        "time_joined" => Ok(Embedding::TimeJoined),
        "axis" => Ok(Embedding::Axis),
        "basepoint" => Ok(Embedding::Basepoint),
        "visibility" => Ok(Embedding::Visibility),
        "cumsum" => Ok(Embedding::CumSum),
        _ => Err(PyValueError::new_err(format!("there is no embedding '{name}'"))),
    };
    chain.iter().map(embedding).collect()
}

/// A window's name and its two options.
pub(super) type WindowSpec<'py> = (String, Bound<'py, PyAny>, Bound<'py, PyAny>);

pub(super) fn with_window<R>(
    (name, first, second): &WindowSpec,
    work: impl FnOnce(Window) -> PyResult<R>,
) -> PyResult<R> {
    match name.as_str() {
        "sliding" => work(Window::Sliding { length: first.extract()?, step: second.extract()? }),
        "expanding" => work(Window::Expanding { step: first.extract()? }),
        "dyadic" => work(Window::Dyadic { levels: first.extract()? }),
        "intervals" => {
            let (starts, stops): (Vec<usize>, Vec<usize>) = (first.extract()?, second.extract()?);
            let ranges: Vec<_> = starts.into_iter().zip(stops).map(|(a, b)| a..b).collect();
            work(Window::Intervals(&ranges))
        }
        "trailing" if second.is_none() => {
            work(Window::Trailing { duration: first.extract()?, at: None })
        }
        "trailing" => {
            let (streams, clock): (Bound<PyAny>, Bound<PyAny>) = second.extract()?;
            let streams: Vec<_> =
                slice::<i64>(&streams)?.iter().map(|&i| i.try_into().ok()).collect();
            let at = Some(Queries { streams: &streams, times: times(&clock)? });
            work(Window::Trailing { duration: first.extract()?, at })
        }
        _ => Err(PyValueError::new_err(format!("there is no window '{name}'"))),
    }
}
