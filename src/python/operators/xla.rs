//! XLA's calls. A native operator runs without the GIL; Python gets whatever that cannot do.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use numpy::{Element, PyArray1};
use pyo3::prelude::*;

use super::xla_ffi::{Argument, Output, Values, Work, handler_address};
use super::{Buffers, Call, Caller, Operator};
use crate::Real;
use crate::error::{Few, check_length};

/// What a compiled program calls by its key.
struct Target {
    native: Option<Py<Operator>>,
    /// Whether the last argument is a cotangent.
    backward: bool,
    n_jobs: Option<isize>,
    /// Takes the arguments as NumPy arrays, and returns a list of the results.
    callback: Py<PyAny>,
}

/// A compiled program may run at any later time, so no target is ever dropped.
static TARGETS: RwLock<BTreeMap<Vec<u8>, &Target>> = RwLock::new(BTreeMap::new());

/// Each callback holds this for reading, so that the interpreter's exit can wait for them.
static CALLBACKS: RwLock<()> = RwLock::new(());
static EXITING: AtomicBool = AtomicBool::new(false);

struct Dispatch;

impl Work for Dispatch {
    fn run(key: &[u8], arguments: &[Argument], outputs: &mut [Output]) -> Result<(), String> {
        let target = TARGETS.read().unwrap_or_else(PoisonError::into_inner).get(key).copied();
        let target = target.ok_or("a program that calls streamsig must be traced where it runs")?;
        let done = match outputs.first() {
            Some(Output::F32(_)) => target.run_natively::<f32>(arguments, outputs),
            _ => target.run_natively::<f64>(arguments, outputs),
        };
        if done.is_some() {
            return Ok(());
        }
        let _running = CALLBACKS.read().unwrap_or_else(PoisonError::into_inner);
        if EXITING.load(Ordering::SeqCst) {
            return Err("Python is exiting".into());
        }
        Python::attach(|py| target.call_back(py, arguments, outputs).map_err(|e| e.to_string()))
    }
}

impl Target {
    /// Gives up at any error: Python lets values that are not finite through, and words the rest.
    fn run_natively<T: Typed>(&self, arguments: &[Argument], outputs: &mut [Output]) -> Option<()> {
        let operator = self.native.as_ref()?.get();
        let mut inputs: Few<_> = arguments.iter().filter_map(|x| T::input(&x.values)).collect();
        let cotangent = if self.backward { Some(inputs.pop()?) } else { None };
        let lengths: Option<Vec<i64>> = arguments.iter().find_map(|x| match x.values {
            Values::I32(lengths) => Some(lengths.iter().map(|&length| length.into()).collect()),
            Values::I64(lengths) => Some(lengths.to_vec()),
            Values::F32(_) | Values::F64(_) => None,
        });
        let outs = &mut outputs.iter_mut().map(T::output).collect::<Option<Few<_>>>()?;
        let points = arguments.first()?.shape.iter().nth_back(1).map_or(0, |&n| n as usize);
        let buffers =
            Buffers { inputs: &inputs, points, lengths: lengths.as_deref(), cotangent, outs };
        operator.apply(Caller { py: None, n_jobs: self.n_jobs }, buffers).ok()
    }

    /// Python gets copies, since it could keep a view for longer than XLA keeps its buffers.
    fn call_back(
        &self,
        py: Python,
        arguments: &[Argument],
        outputs: &mut [Output],
    ) -> PyResult<()> {
        let copy = |Argument { shape, values }: &Argument| match values {
            Values::I32(values) => to_numpy(py, shape, values),
            Values::I64(values) => to_numpy(py, shape, values),
            Values::F32(values) => to_numpy(py, shape, values),
            Values::F64(values) => to_numpy(py, shape, values),
        };
        let arrays = arguments.iter().map(copy).collect::<PyResult<Vec<_>>>()?;
        let results: Vec<Bound<PyAny>> = self.callback.bind(py).call1((arrays,))?.extract()?;
        check_length("the results", results.len(), outputs.len())?;
        outputs.iter_mut().zip(&results).try_for_each(|(output, result)| match output {
            Output::F32(out) => from_numpy(result, out),
            Output::F64(out) => from_numpy(result, out),
        })
    }
}

fn to_numpy<'py, T: Element>(
    py: Python<'py>,
    shape: &[i64],
    values: &[T],
) -> PyResult<Bound<'py, PyAny>> {
    PyArray1::from_slice(py, values).call_method1("reshape", (shape,))
}

fn from_numpy<T: Element + Copy>(result: &Bound<PyAny>, out: &mut [T]) -> PyResult<()> {
    let call = Call::new(result.py());
    let values = call.read(result)?;
    check_length("a result", values.len(), out.len())?;
    out.copy_from_slice(values);
    Ok(())
}

/// A precision that XLA's buffers may have.
trait Typed: Real {
    fn input<'a>(values: &Values<'a>) -> Option<&'a [Self]>;
    fn output<'a>(output: &'a mut Output) -> Option<&'a mut [Self]>;
}

macro_rules! typed {
    ($real:ty, $variant:ident) => {
        impl Typed for $real {
            fn input<'a>(values: &Values<'a>) -> Option<&'a [Self]> {
                if let Values::$variant(values) = values { Some(values) } else { None }
            }
            fn output<'a>(output: &'a mut Output) -> Option<&'a mut [Self]> {
                if let Output::$variant(values) = output { Some(values) } else { None }
            }
        }
    };
}
typed!(f32, F32);
typed!(f64, F64);

/// The address of the one function that XLA calls.
#[pyfunction]
fn xla_handler() -> usize {
    handler_address::<Dispatch>()
}

/// Says what calls with this `key` do. The first to register a key decides.
#[pyfunction]
#[pyo3(signature = (key, *, native, backward, n_jobs, callback))]
fn xla_register(
    key: String,
    native: Option<Py<Operator>>,
    backward: bool,
    n_jobs: Option<isize>,
    callback: Py<PyAny>,
) {
    // Dropped after the lock is, since dropping a Python object can run any code.
    let mut target = Some(Box::new(Target { native, backward, n_jobs, callback }));
    let mut targets = TARGETS.write().unwrap_or_else(PoisonError::into_inner);
    targets
        .entry(key.into_bytes())
        .or_insert_with(|| Box::leak(target.take().expect("it was just made")));
}

/// Waits for the callbacks in flight and refuses later ones, which could never get the GIL.
#[pyfunction]
fn xla_close(py: Python) {
    EXITING.store(true, Ordering::SeqCst);
    py.detach(|| drop(CALLBACKS.write()));
}

pub(super) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(xla_handler, module)?)?;
    module.add_function(wrap_pyfunction!(xla_register, module)?)?;
    module.add_function(wrap_pyfunction!(xla_close, module)?)
}
