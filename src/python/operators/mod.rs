//! The frameworks' operators that run without Python, on NumPy's buffers or on XLA's.

mod padded;
mod xla;
mod xla_ffi;

use numpy::{Element, PyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::algebra::Algebra;
use super::arrays::holds;
use super::borrows::Call;
use super::errors::InvalidValue;
use super::threads::{run, run_unattached};
use super::transform::Transform;
use super::windows::Window;
use crate::algebra::Operation;
use crate::control::Control;
use crate::engine::gradient::{self, Cotangent};
use crate::{Basis, Real};
use padded::Padded;

/// The buffers of one call. Every operator checks their lengths.
struct Buffers<'a, 'b, T> {
    inputs: &'b [&'a [T]],
    /// The length of the first input's last axis but one.
    points: usize,
    lengths: Option<&'b [i64]>,
    /// With one, `outs` are the inputs' gradients. Without, there is one: the result.
    cotangent: Option<&'a [T]>,
    outs: &'b mut [&'a mut [T]],
}

/// Who is waiting for a call, and the threads that it may use.
#[derive(Clone, Copy)]
struct Caller<'py> {
    py: Option<Python<'py>>,
    n_jobs: Option<isize>,
}

impl Caller<'_> {
    fn run(
        self,
        cycles: f64,
        work: impl FnOnce(Control) -> crate::Result<()> + Send,
    ) -> PyResult<()> {
        match self.py {
            Some(py) => run(py, self.n_jobs, cycles, work),
            None => run_unattached(self.n_jobs, cycles, work),
        }
    }
}

enum Work {
    Rows(crate::Transform, Option<Py<Window>>),
    Algebra(Py<Algebra>, Operation),
}

#[pyclass(frozen, module = "streamsig._native")]
struct Operator(Work);

impl Operator {
    fn apply<T: Real>(&self, caller: Caller, buffers: Buffers<T>) -> PyResult<()> {
        let arity = if matches!(self.0, Work::Algebra(_, Operation::Product)) { 2 } else { 1 };
        let results = if buffers.cotangent.is_some() { arity } else { 1 };
        if (buffers.inputs.len(), buffers.outs.len()) != (arity, results) {
            return Err(InvalidValue::new_err("the operator has the wrong number of arrays"));
        }
        match &self.0 {
            Work::Rows(transform, window) => {
                let window = window.as_ref().map(|window| window.get().timeless()).transpose()?;
                apply_transform(transform, window, caller, buffers)
            }
            Work::Algebra(algebra, operation) => {
                apply_algebra(&algebra.get().0, *operation, caller, buffers)
            }
        }
    }

    fn apply_to_arrays<T: Real + Element>(
        &self,
        inputs: &[Bound<PyUntypedArray>],
        (lengths, cotangent): (Option<&Bound<PyAny>>, Option<&Bound<PyAny>>),
        outs: &[Bound<PyAny>],
        (py, n_jobs): (Python, Option<isize>),
    ) -> PyResult<()> {
        let call = &Call::new(py);
        let values: Vec<_> = inputs.iter().map(|x| call.read::<T>(x)).collect::<PyResult<_>>()?;
        let lengths = lengths.map(|lengths| call.read(lengths)).transpose()?;
        let cotangent = cotangent.map(|cotangent| call.read(cotangent)).transpose()?;
        let mut outs: Vec<_> = outs.iter().map(|out| call.write(out)).collect::<PyResult<_>>()?;
        let outs = &mut outs.iter_mut().map(|out| &mut **out).collect::<Vec<_>>();
        let points = inputs.first().and_then(|x| x.shape().iter().nth_back(1)).map_or(0, |&n| n);
        let buffers = Buffers { inputs: &values, points, lengths, cotangent, outs };
        self.apply(Caller { py: Some(py), n_jobs }, buffers)
    }
}

fn apply_transform<T: Real>(
    transform: &crate::Transform,
    window: Option<crate::Window>,
    caller: Caller,
    Buffers { inputs, points, lengths, cotangent, outs }: Buffers<T>,
) -> PyResult<()> {
    let padded = Padded::new(inputs[0], (points, transform.channels()), lengths)?;
    let cuts = window.map(|window| padded.cuts(&window)).transpose()?;
    let (streams, cuts, out) = (&padded.streams()?, cuts.as_ref(), &mut *outs[0]);
    let cycles = transform.cycles(streams, cuts);
    match cotangent {
        None => caller.run(cycles, |control| transform.write_under(control, streams, cuts, out)),
        Some(seeds) => caller.run(gradient::COST * cycles, |control| {
            padded.write_gradient(out, |out| {
                transform.vjp_under(control, streams, cuts, Cotangent::Rows(seeds), out)
            })
        }),
    }
}

fn apply_algebra<T: Real>(
    algebra: &crate::Algebra,
    operation: Operation,
    caller: Caller,
    Buffers { inputs, cotangent, outs, .. }: Buffers<T>,
) -> PyResult<()> {
    let named: Vec<_> = ["a", "b"].into_iter().zip(inputs.iter().copied()).collect();
    let building = algebra.building_cycles(operation);
    match cotangent {
        None => caller.run(building + algebra.cycles(inputs[0].len() + outs[0].len()), |control| {
            algebra.apply_under(control, operation, &named, outs[0])
        }),
        Some(seeds) => caller
            .run(building + algebra.vjp_cycles(inputs[0].len() + seeds.len()), |control| {
                algebra.vjp_under(control, operation, &named, seeds, outs)
            }),
    }
}

type Integers<'py> = Bound<'py, PyArray1<i64>>;

#[pymethods]
impl Operator {
    #[staticmethod]
    fn rows(transform: &Transform, window: Option<Py<Window>>) -> Self {
        Self(Work::Rows(transform.0.clone(), window))
    }

    #[staticmethod]
    fn product(algebra: Py<Algebra>) -> Self {
        Self(Work::Algebra(algebra, Operation::Product))
    }

    #[staticmethod]
    fn inverse(algebra: Py<Algebra>) -> Self {
        Self(Work::Algebra(algebra, Operation::Inverse))
    }

    #[staticmethod]
    fn log(algebra: Py<Algebra>, basis: Basis) -> Self {
        Self(Work::Algebra(algebra, Operation::Log(basis)))
    }

    #[staticmethod]
    fn exp(algebra: Py<Algebra>, basis: Basis) -> Self {
        Self(Work::Algebra(algebra, Operation::Exp(basis)))
    }

    /// Writes the result to the one array of `outs` or, given a cotangent, each input's gradient.
    fn write(
        &self,
        py: Python,
        inputs: Vec<Bound<PyUntypedArray>>,
        lengths: Option<&Bound<PyAny>>,
        cotangent: Option<&Bound<PyAny>>,
        outs: Vec<Bound<PyAny>>,
        n_jobs: Option<isize>,
    ) -> PyResult<()> {
        if outs.first().is_some_and(holds::<f32>) {
            self.apply_to_arrays::<f32>(&inputs, (lengths, cotangent), &outs, (py, n_jobs))
        } else {
            self.apply_to_arrays::<f64>(&inputs, (lengths, cotangent), &outs, (py, n_jobs))
        }
    }
}

/// Where each row of a padded batch starts and stops, among all points and padding.
#[pyfunction]
fn padded_bounds<'py>(
    window: &Window,
    points: usize,
    lengths: &Bound<'py, PyAny>,
) -> PyResult<(Integers<'py>, Integers<'py>)> {
    let call = Call::new(lengths.py());
    let lengths = call.read::<i64>(lengths)?;
    let values = crate::error::zeros::<f32>(lengths.len().saturating_mul(points))?;
    let slices = Padded::new(&values, (points, 1), Some(lengths))?.slices(&window.timeless()?)?;
    Ok((
        PyArray1::from_iter(
            call.py,
            slices.iter().map(|slice| (slice.stream * points + slice.start) as i64),
        ),
        PyArray1::from_iter(
            call.py,
            slices.iter().map(|slice| (slice.stream * points + slice.stop) as i64),
        ),
    ))
}

pub(super) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Operator>()?;
    module.add_function(wrap_pyfunction!(padded_bounds, module)?)?;
    xla::register(module)
}
