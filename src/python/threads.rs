//! Threads for Python's calls: safe across forks, and stopped by Ctrl-C.
//!
//! Each large call starts its own threads. A standing pool would hang in a forked child, and Linux
//! in a virtual machine often wakes its workers onto one core, while it spreads new threads out.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadBuilder, ThreadPoolBuilder};

use super::errors::InvalidValue;
use crate::control::Control;

/// Shorter calls keep the GIL, since getting it back could take longer than they do.
const RELEASE_CYCLES: f64 = 50_000.0;
/// So much work repays starting a thread.
const THREAD_CYCLES: f64 = 7e5;
/// Shorter calls need not watch for signals.
const WATCH_CYCLES: f64 = 2e8;
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

fn check_jobs(n_jobs: Option<isize>) -> PyResult<()> {
    if n_jobs != Some(0) {
        return Ok(());
    }
    Err(InvalidValue::new_err("n_jobs cannot be 0; pass None for all cores, or 1 for no threads"))
}

/// The number of threads that `n_jobs` asks for, at most one a core.
#[pyfunction]
pub(super) fn thread_count(n_jobs: Option<isize>) -> PyResult<usize> {
    check_jobs(n_jobs)?;
    if n_jobs == Some(1) {
        return Ok(1);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Ok(match n_jobs {
        Some(count @ 1..) => cores.min(count.unsigned_abs()),
        Some(spared) => (cores + 1).saturating_add_signed(spared).max(1),
        None => ["RAYON_NUM_THREADS", "OMP_NUM_THREADS"]
            .iter()
            .filter_map(|name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok())
            .filter(|&count| count > 0)
            .fold(cores, usize::min),
    })
}

fn threads_for(n_jobs: Option<isize>, cycles: f64) -> PyResult<usize> {
    let repaid = (cycles / THREAD_CYCLES) as usize;
    Ok(if repaid < 2 { 1 } else { thread_count(n_jobs)?.min(repaid) })
}

/// [`run`] for a thread that does not have the GIL, and so cannot watch for signals.
pub(super) fn run_unattached<R: Send>(
    n_jobs: Option<isize>,
    cycles: f64,
    work: impl FnOnce(Control) -> crate::Result<R> + Send,
) -> PyResult<R> {
    check_jobs(n_jobs)?;
    let threads = threads_for(n_jobs, cycles)?;
    let control = Control { parallel: threads > 1, stop: None };
    if threads == 1 {
        return Ok(work(control)?);
    }
    let outcome = ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_scoped(ThreadBuilder::run, |pool| pool.install(|| work(control)));
    Ok(outcome.map_err(|error| PyOSError::new_err(error.to_string()))??)
}

/// Runs `work`, which takes about so many `cycles`, in the cheapest way that `n_jobs` allows.
pub(super) fn run<R: Send>(
    py: Python,
    n_jobs: Option<isize>,
    cycles: f64,
    work: impl FnOnce(Control) -> crate::Result<R> + Send,
) -> PyResult<R> {
    run_watched(py, n_jobs, cycles, &|_| Ok(()), work)
}

/// As [`run`], and calls `tick` now and then while long work goes on. Its error stops the work.
pub(super) fn run_watched<R: Send>(
    py: Python,
    n_jobs: Option<isize>,
    cycles: f64,
    tick: &(dyn Fn(Python) -> PyResult<()> + Sync),
    work: impl FnOnce(Control) -> crate::Result<R> + Send,
) -> PyResult<R> {
    check_jobs(n_jobs)?;
    let inline = Control { parallel: false, stop: None };
    if cycles < RELEASE_CYCLES {
        return Ok(work(inline)?);
    }
    let threads = threads_for(n_jobs, cycles)?;
    if threads == 1 && cycles < WATCH_CYCLES {
        return Ok(py.detach(|| work(inline))?);
    }
    py.detach(|| {
        let (stop, (sender, receiver)) = (&AtomicBool::new(false), channel());
        let control = Control { parallel: threads > 1, stop: Some(stop) };
        let watch = || loop {
            match receiver.recv_timeout(WATCH_INTERVAL) {
                Ok(result) => return crate::Result::map_err(result, PyErr::from),
                // The job panicked, and the scope is about to pass that on.
                Err(RecvTimeoutError::Disconnected) => return Err(crate::Error::Interrupted.into()),
                Err(RecvTimeoutError::Timeout) => {
                    Python::attach(|py| py.check_signals().and_then(|()| tick(py)))
                        .inspect_err(|_| stop.store(true, Ordering::Relaxed))?
                }
            }
        };
        let outcome = ThreadPoolBuilder::new().num_threads(threads).build_scoped(
            ThreadBuilder::run,
            |pool| {
                pool.in_place_scope(|scope| {
                    scope.spawn(move |_| drop(sender.send(work(control))));
                    watch()
                })
            },
        );
        outcome.map_err(|error| PyOSError::new_err(error.to_string()))?
    })
}
