//! Words and the tensor algebra for Python.

use numpy::Element;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::arrays::{addresses, holds, slice, slice_mut};
use super::settings;
use super::threads::run;
use crate::algebra::Operation;
use crate::words::{Shape, for_each_lyndon_word};
use crate::{Real, Word};

#[pyclass(frozen, module = "streamsig._native")]
struct Algebra(crate::Algebra);

impl Algebra {
    fn apply_to<T: Real + Element>(
        &self,
        (operation, names): (Operation, &[&'static str]),
        arrays: &[Bound<PyAny>],
        out: &Bound<PyAny>,
    ) -> PyResult<()> {
        crate::error::check_length("the arguments", arrays.len(), names.len())?;
        let named = names.iter().zip(arrays).map(|(&name, array)| Ok((name, slice::<T>(array)?)));
        let inputs = named.collect::<PyResult<Vec<_>>>()?;
        let rows = slice_mut(out, inputs.iter().map(|input| addresses(input.1)))?;
        run(out.py(), None, self.0.cycles(inputs[0].1.len() + rows.len()), |control| {
            self.0.apply_under(control, operation, &inputs, rows)
        })
    }
}

#[pymethods]
impl Algebra {
    #[new]
    fn new(channels: usize, depth: usize) -> PyResult<Self> {
        Ok(Self(crate::Algebra::new(channels, depth)?))
    }

    /// The length of a signature or, with a basis, of a log-signature.
    fn width(&self, basis: Option<&str>) -> PyResult<usize> {
        Ok(self.0.log_width(settings::basis(basis.unwrap_or("tensor"))?))
    }

    fn apply(
        &self,
        name: &str,
        basis: &str,
        arrays: Vec<Bound<PyAny>>,
        out: &Bound<PyAny>,
    ) -> PyResult<()> {
        let operation: (_, &[_]) = match name {
            "product" => (Operation::Product, &["a", "b"]),
            "inverse" => (Operation::Inverse, &["a"]),
            "log" => (Operation::Log(settings::basis(basis)?), &["a"]),
            "exp" => (Operation::Exp(settings::basis(basis)?), &["l"]),
            "covariance" => (Operation::Covariance, &["expected"]),
            _ => return Err(PyValueError::new_err(format!("there is no operation '{name}'"))),
        };
        if holds::<f32>(out) {
            self.apply_to::<f32>(operation, &arrays, out)
        } else {
            self.apply_to::<f64>(operation, &arrays, out)
        }
    }
}

#[pyfunction]
fn words(py: Python<'_>, channels: usize, depth: usize) -> PyResult<Vec<Bound<'_, PyTuple>>> {
    let shape = Shape::new(channels, depth)?;
    let word = |index| py.check_signals().and_then(|()| PyTuple::new(py, shape.word(index)));
    (0..shape.width()).map(word).collect()
}

#[pyfunction]
fn lyndon_words(
    py: Python<'_>,
    channels: usize,
    depth: usize,
) -> PyResult<Vec<Bound<'_, PyTuple>>> {
    let (mut words, mut outcome) = (Vec::new(), Ok(()));
    for_each_lyndon_word(&Shape::new(channels, depth)?, |word| {
        if outcome.is_ok() {
            let tuple = py.check_signals().and_then(|()| PyTuple::new(py, word));
            outcome = tuple.map(|tuple| words.push(tuple));
        }
    });
    outcome.map(|()| words)
}

#[pyfunction]
fn standard_cut(word: Word) -> Option<usize> {
    crate::standard_cut(&word)
}

#[pyfunction]
fn shuffle(py: Python<'_>, u: Word, v: Word) -> PyResult<Bound<'_, PyDict>> {
    let counts = PyDict::new(py);
    for (word, count) in crate::shuffle(&u, &v)? {
        counts.set_item(PyTuple::new(py, word)?, count)?;
    }
    Ok(counts)
}

pub(super) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Algebra>()?;
    module.add_function(wrap_pyfunction!(words, module)?)?;
    module.add_function(wrap_pyfunction!(lyndon_words, module)?)?;
    module.add_function(wrap_pyfunction!(standard_cut, module)?)?;
    module.add_function(wrap_pyfunction!(shuffle, module)?)
}
