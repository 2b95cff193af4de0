//! NumPy's buffers as slices, with Rust's rule on aliasing checked at run time across threads.
//!
//! The tracking of the `numpy` crate takes quadratic time on a list of views of one array, and
//! misses two arrays that were made over one buffer, so this module compares addresses itself.

use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::{Element, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::errors::InvalidValue;

/// Some addresses, and the call that has borrowed them.
type Borrow = (u64, Range<usize>);

struct Ledger {
    reads: Vec<Borrow>,
    writes: Vec<Borrow>,
}

/// Locked only by a thread that holds the GIL, and so never across a fork.
fn ledger() -> MutexGuard<'static, Ledger> {
    static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { reads: Vec::new(), writes: Vec::new() });
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a forked child, which has none of its parent's other threads.
#[pyfunction]
pub(super) fn forget_borrows() {
    *ledger() = Ledger { reads: Vec::new(), writes: Vec::new() };
}

/// The arrays that one call has borrowed. They are given back when it is dropped.
pub(super) struct Call<'py> {
    number: u64,
    pub py: Python<'py>,
}

impl<'py> Call<'py> {
    pub fn new(py: Python<'py>) -> Self {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        Self { number: CALLS.fetch_add(1, Ordering::Relaxed), py }
    }

    /// The values of a C-ordered array that no call is writing to.
    pub fn read<'a, T: Element>(&'a self, array: &'a Bound<PyAny>) -> PyResult<&'a [T]> {
        let (array, addresses) = locate::<T>(array)?;
        let mut ledger = ledger();
        self.refuse_overlap(&ledger.writes, &addresses)?;
        ledger.reads.push((self.number, addresses));
        // SAFETY: by the ledger, this crate has no mutable slice of these values, and makes none
        // while `self` lives. As with NumPy's own functions, Python code must not write meanwhile.
        Ok(unsafe { array.as_slice() }?)
    }

    /// The values of a writable C-ordered array that no call is using.
    pub fn write<'a, T: Element>(&'a self, array: &'a Bound<PyAny>) -> PyResult<Output<'a, T>> {
        let (array, addresses) = locate::<T>(array)?;
        // SAFETY: the pointer is that of a live array, and the GIL is held.
        if unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags } & NPY_ARRAY_WRITEABLE
            == 0
        {
            return Err(InvalidValue::new_err("out is read-only"));
        }
        let mut ledger = ledger();
        self.refuse_overlap(&ledger.reads, &addresses)?;
        self.refuse_overlap(&ledger.writes, &addresses)?;
        ledger.writes.push((self.number, addresses));
        // SAFETY: by the ledger, this crate has no other slice of these values, and makes none
        // while `self` lives.
        Ok(Output(unsafe { array.as_slice_mut() }?))
    }

    fn refuse_overlap(&self, borrows: &[Borrow], own: &Range<usize>) -> PyResult<()> {
        let overlaps = |(_, other): &&Borrow| other.start.max(own.start) < other.end.min(own.end);
        match borrows.iter().find(overlaps) {
            None => Ok(()),
            Some((call, _)) => Err(InvalidValue::new_err(if *call == self.number {
                "out shares memory with the input; pass another array"
            } else {
                "one thread's out shares memory with an array that another thread's call is using; \
                 give each call its own array, or its own part of one"
            })),
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let Ledger { reads, writes } = &mut *ledger();
        for borrows in [reads, writes] {
            borrows.retain(|(call, _)| *call != self.number);
            // A long list of streams would otherwise keep its entries' memory for ever.
            borrows.shrink_to(borrows.len().max(64));
        }
    }
}

/// The one mutable borrow of an array.
pub(super) struct Output<'a, T>(&'a mut [T]);

impl<T> Deref for Output<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> DerefMut for Output<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0
    }
}

fn locate<'a, 'py, T: Element>(
    array: &'a Bound<'py, PyAny>,
) -> PyResult<(&'a Bound<'py, PyArrayDyn<T>>, Range<usize>)> {
    let array = array.cast::<PyArrayDyn<T>>()?;
    // `as_slice` would take Fortran order too.
    if !array.is_c_contiguous() {
        return Err(InvalidValue::new_err("the array must be in C order"));
    }
    let start = array.data().addr();
    Ok((array, start..start + array.len() * size_of::<T>()))
}
