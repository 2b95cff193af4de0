//! Words and the tensor algebra for Python.

use numpy::Element;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::arrays::holds;
use super::borrows::Call;
use super::errors::InvalidValue;
use super::threads::run;
use crate::algebra::Operation;
use crate::words::{Shape, for_each_lyndon_word};
use crate::{Basis, Real, Word};

impl FromPyObject<'_, '_> for Basis {
    type Error = PyErr;

    fn extract(name: Borrowed<PyAny>) -> PyResult<Self> {
        match name.extract()? {
            "lyndon" => Ok(Self::Lyndon),
            "words" => Ok(Self::Words),
            "tensor" => Ok(Self::Tensor),
            other => Err(InvalidValue::new_err(format!("there is no basis '{other}'"))),
        }
    }
}

/// An array, and the name of its argument.
type Input<'a, 'py> = (&'static str, &'a Bound<'py, PyAny>);

#[pyclass(frozen, module = "streamsig._native")]
pub(super) struct Algebra(pub crate::Algebra);

impl Algebra {
    fn apply(&self, operation: Operation, arrays: &[Input], out: &Bound<PyAny>) -> PyResult<()> {
        if holds::<f32>(out) {
            self.apply_to::<f32>(operation, arrays, out)
        } else {
            self.apply_to::<f64>(operation, arrays, out)
        }
    }

    fn apply_to<T: Real + Element>(
        &self,
        operation: Operation,
        arrays: &[Input],
        out: &Bound<PyAny>,
    ) -> PyResult<()> {
        let call = Call::new(out.py());
        let named = arrays.iter().map(|&(name, array)| Ok((name, call.read::<T>(array)?)));
        let inputs = named.collect::<PyResult<Vec<_>>>()?;
        let rows = &mut *call.write(out)?;
        run(
            out.py(),
            None,
            self.0.cycles(inputs[0].1.len() + rows.len()) + self.0.building_cycles(operation),
            |control| self.0.apply_under(control, operation, &inputs, rows),
        )
    }
}

#[pymethods]
impl Algebra {
    #[new]
    fn new(channels: usize, depth: usize) -> PyResult<Self> {
        Ok(Self(crate::Algebra::new(channels, depth)?))
    }

    /// The length of a signature or, with a basis, of a log-signature.
    fn width(&self, basis: Option<Basis>) -> usize {
        self.0.log_width(basis.unwrap_or(Basis::Tensor))
    }

    #[pyo3(signature = (a, b, *, out))]
    fn product(&self, a: &Bound<PyAny>, b: &Bound<PyAny>, out: &Bound<PyAny>) -> PyResult<()> {
        self.apply(Operation::Product, &[("a", a), ("b", b)], out)
    }

    #[pyo3(signature = (a, *, out))]
    fn inverse(&self, a: &Bound<PyAny>, out: &Bound<PyAny>) -> PyResult<()> {
        self.apply(Operation::Inverse, &[("a", a)], out)
    }

    #[pyo3(signature = (a, *, basis, out))]
    fn log(&self, a: &Bound<PyAny>, basis: Basis, out: &Bound<PyAny>) -> PyResult<()> {
        self.apply(Operation::Log(basis), &[("a", a)], out)
    }

    #[pyo3(signature = (a, *, basis, out))]
    fn exp(&self, a: &Bound<PyAny>, basis: Basis, out: &Bound<PyAny>) -> PyResult<()> {
        self.apply(Operation::Exp(basis), &[("l", a)], out)
    }

    #[pyo3(signature = (expected, *, out))]
    fn covariance(&self, expected: &Bound<PyAny>, out: &Bound<PyAny>) -> PyResult<()> {
        self.apply(Operation::Covariance, &[("expected", expected)], out)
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
