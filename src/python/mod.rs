//! The Python extension module: it converts, releases the GIL, calls the crate and maps errors.

mod algebra;
mod arrays;
mod bank;
mod borrows;
mod embeddings;
mod errors;
mod kernel;
mod operators;
mod pooling;
mod running;
mod threads;
mod transform;
mod windows;

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::SimdLevel;

/// The names of this machine's instruction sets, and of the one in use.
#[pyfunction]
fn simd_levels() -> PyResult<(Vec<&'static str>, &'static str)> {
    let names = SimdLevel::available().into_iter().map(SimdLevel::name).collect();
    Ok((names, SimdLevel::chosen()?.name()))
}

/// The bytes of memory that the container or else the machine has, where that is worth checking.
#[pyfunction]
fn memory_limit() -> Option<u64> {
    crate::memory::total_and_free().map(|(total, _)| total)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(memory_limit, module)?)?;
    module.add_function(wrap_pyfunction!(simd_levels, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::are_alike, module)?)?;
    module.add_function(wrap_pyfunction!(pooling::pool_views, module)?)?;
    module.add_function(wrap_pyfunction!(threads::thread_count, module)?)?;
    module.add_class::<embeddings::Embedder>()?;
    module.add_class::<embeddings::Embedding>()?;
    module.add_class::<kernel::Kernel>()?;
    module.add_class::<running::Running>()?;
    module.add_class::<bank::Bank>()?;
    module.add_class::<windows::Window>()?;
    if cfg!(unix) {
        let py = module.py();
        let hook = [("after_in_child", wrap_pyfunction!(borrows::forget_borrows, py)?)];
        py.import("os")?.call_method("register_at_fork", (), Some(&hook.into_py_dict(py)?))?;
    }
    algebra::register(module)?;
    operators::register(module)?;
    transform::register(module)
}
