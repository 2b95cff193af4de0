//! Threads for Python's calls: safe across forks, and stopped by Ctrl-C.
//!
//! Rayon's global pool hangs in a forked child, so the binding never uses it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::control::Control;

/// Shorter calls keep the GIL, since getting it back could take longer than they do.
const RELEASE_CYCLES: f64 = 50_000.0;
/// Shorter calls do not repay waking a pool.
const POOL_CYCLES: f64 = 1e6;
/// Shorter calls need not watch for signals.
const WATCH_CYCLES: f64 = 2e8;
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

fn check_jobs(n_jobs: Option<isize>) -> PyResult<()> {
    if n_jobs != Some(0) {
        return Ok(());
    }
    Err(PyValueError::new_err("n_jobs cannot be 0; pass None for all cores, or 1 for no threads"))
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

/// This process's pool of so many threads. Holding the GIL keeps a fork from catching the lock.
fn pool(_: Python, threads: usize) -> PyResult<Arc<ThreadPool>> {
    // A parent's pools stay listed: dropping one would wait on threads that the child lacks.
    static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    let mut own = pools.iter().filter(|pool| pool.0 == process).map(|pool| &pool.1);
    if let Some(pool) = own.find(|pool| pool.current_num_threads() == threads) {
        return Ok(pool.clone());
    }
    let builder = ThreadPoolBuilder::new().num_threads(threads);
    let built = builder.thread_name(|index| format!("streamsig-{index}")).build();
    let pool = Arc::new(built.map_err(|error| PyOSError::new_err(error.to_string()))?);
    pools.push((process, pool.clone()));
    Ok(pool)
}

/// Runs `work`, which takes about so many `cycles`, in the cheapest way that `n_jobs` allows.
pub(super) fn run<R: Send>(
    py: Python,
    n_jobs: Option<isize>,
    cycles: f64,
    work: impl FnOnce(Control) -> crate::Result<R> + Send,
) -> PyResult<R> {
    check_jobs(n_jobs)?;
    let inline = Control { parallel: false, stop: None };
    if cycles < RELEASE_CYCLES {
        return Ok(work(inline)?);
    }
    let threads = if cycles < POOL_CYCLES { 1 } else { thread_count(n_jobs)? };
    if threads == 1 && cycles < WATCH_CYCLES {
        return Ok(py.detach(|| work(inline))?);
    }
    let pool = (threads > 1).then(|| pool(py, threads)).transpose()?;
    py.detach(|| {
        let (stop, (sender, receiver)) = (&AtomicBool::new(false), channel());
        let control = Control { parallel: pool.is_some(), stop: Some(stop) };
        let job = move || drop(sender.send(work(control)));
        let watch = || loop {
            match receiver.recv_timeout(WATCH_INTERVAL) {
                Ok(result) => return Ok(result?),
                // The job panicked, and the scope is about to pass that on.
                Err(RecvTimeoutError::Disconnected) => return Err(crate::Error::Interrupted.into()),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                    .inspect_err(|_| stop.store(true, Ordering::Relaxed))?,
            }
        };
        match &pool {
            Some(pool) => pool.in_place_scope(|scope| {
                scope.spawn(|_| job());
                watch()
            }),
            // Its own thread, so that callers on several Python threads do not queue.
            None => std::thread::scope(|scope| {
                std::thread::Builder::new().spawn_scoped(scope, job)?;
                watch()
            }),
        }
    })
}
