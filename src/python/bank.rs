//! The live bank for Python, whose keys are numbers that the package gives out.

use std::collections::HashSet;

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::borrows::Call;
use super::running::{Clock, Stored};
use super::transform::Transform;
use super::windows::{Integers, Window};
use crate::error::{check_length, zeros};
use crate::{Coverage, Error, LiveBank, Stamp};

/// Fewer ticks keep the GIL, since getting it back could take longer than they do.
const RELEASING_TICKS: usize = 1 << 14;

/// The package locks it, so that only one thread uses it at a time.
#[pyclass(module = "streamsig._native")]
pub(super) struct Bank(LiveBank<i64>);

/// What is wrong, and at which tick or row.
type Fault = Option<(&'static str, usize)>;

/// The errors that the package words itself, since it knows the keys and columns.
fn fault(result: crate::Result<()>) -> PyResult<Fault> {
    Ok(Some(match result {
        Ok(()) => return Ok(None),
        Err(Error::TimeOrder { point, .. }) => ("late", point),
        Err(Error::NotFinite { point, .. }) => ("not finite", point),
        Err(Error::NotPositive { point, .. }) => ("not positive", point),
        Err(Error::Forgotten { stream }) => ("forgotten", stream),
        Err(Error::Overflow { stream }) => ("overflow", stream),
        Err(other) => return Err(other.into()),
    }))
}

#[pymethods]
impl Bank {
    #[new]
    fn new(transform: &Transform, windows: Vec<PyRef<Window>>) -> PyResult<Self> {
        let histories: Vec<_> =
            windows.iter().map(|window| window.history()).collect::<PyResult<_>>()?;
        Ok(Self(LiveBank::new(transform.0.clone(), &histories)?))
    }

    fn update(
        &mut self,
        keys: &Bound<PyAny>,
        points: &Bound<PyAny>,
        kind: char,
        times: &Bound<PyAny>,
    ) -> PyResult<Fault> {
        let call = Call::new(keys.py());
        let (keys, points) = (call.read::<i64>(keys)?, call.read(points)?);
        let clock = Clock::read(&call, (kind, times), keys.len())?;
        let mut update = || self.0.update(keys, points, |tick| clock.stamp(tick));
        fault(if keys.len() < RELEASING_TICKS { update() } else { call.py.detach(update) })
    }

    /// Writes the rows, the points behind each window of each, and the bits of its latest time.
    #[pyo3(signature = (keys, kind, times, *, rows, points, latest))]
    fn read(
        &mut self,
        keys: &Bound<PyAny>,
        kind: char,
        times: &Bound<PyAny>,
        rows: &Bound<PyAny>,
        points: &Bound<PyAny>,
        latest: &Bound<PyAny>,
    ) -> PyResult<Fault> {
        let (call, windows) = (Call::new(keys.py()), self.0.histories.len());
        let keys = call.read::<i64>(keys)?;
        let clock = Clock::read(&call, (kind, times), keys.len())?;
        let at = |row| clock.query(row);
        let mut coverage: Vec<Coverage> = zeros(keys.len() * windows)?;
        let result = self.0.read(keys, at, &mut call.write(rows)?, &mut coverage);
        write_coverage(&call, &coverage, windows, [points, latest])?;
        fault(result)
    }

    /// Adds the ticks of one key, and writes a row after each number of them in `stops`.
    #[pyo3(signature = (ticks, times, *, stops, at, rows, points, latest))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn replay(
        &mut self,
        ticks: &Bound<PyAny>,
        times: (char, Bound<PyAny>),
        stops: Vec<usize>,
        at: (char, Bound<PyAny>),
        rows: &Bound<PyAny>,
        points: &Bound<PyAny>,
        latest: &Bound<PyAny>,
    ) -> PyResult<Fault> {
        let (call, bank) = (Call::new(ticks.py()), &mut self.0);
        let (ticks, columns) = (call.read::<f64>(ticks)?, bank.transform.channels());
        let (keys, windows, width) =
            (vec![0; ticks.len() / columns], bank.histories.len(), bank.width());
        let clock = Clock::read(&call, (times.0, &times.1), keys.len())?;
        let (asked, rows) =
            (Clock::read(&call, (at.0, &at.1), stops.len())?, &mut *call.write::<f64>(rows)?);
        check_length("rows", rows.len(), stops.len() * width)?;
        let mut coverage: Vec<Coverage> = zeros(stops.len() * windows)?;
        let mut outputs = rows.chunks_exact_mut(width).zip(coverage.chunks_exact_mut(windows));
        let result = call.py.detach(|| {
            bank.transform.engine.chain.check_logs(0, ticks)?;
            let mut taken = 0;
            for (row, stop) in stops.into_iter().chain([keys.len()]).enumerate() {
                let new = taken..stop.clamp(taken, keys.len());
                let values = &ticks[new.start * columns..new.end * columns];
                bank.update(&keys[new.clone()], values, |tick| clock.stamp(taken + tick))?;
                taken = new.end;
                if let Some((out, coverage)) = outputs.next() {
                    bank.read(&[0], |_| asked.query(row), out, coverage)?;
                }
            }
            Ok(())
        });
        write_coverage(&call, &coverage, windows, [points, latest])?;
        fault(result)
    }

    fn forget(&mut self, keys: HashSet<i64>) {
        self.0.retain(|key| !keys.contains(key));
    }

    /// Each key's states, with their stamps as an array of bits.
    fn states<'py>(&self, py: Python<'py>) -> Vec<(i64, Vec<Stored<Integers<'py>>>)> {
        let stamps =
            |stamps: Vec<Stamp>| stamps.into_iter().map(bits).collect::<Vec<_>>().into_pyarray(py);
        let stored = |states: Vec<_>| {
            states.into_iter().map(|state| Stored::of(py, state, stamps)).collect()
        };
        self.0.states().map(|(&key, states)| (key, stored(states))).collect()
    }

    fn restore(
        &mut self,
        key: i64,
        kind: char,
        states: Vec<Stored<Vec<i64>>>,
        py: Python,
    ) -> PyResult<()> {
        let stamp = |bits: i64| match kind {
            'i' => Stamp::Whole(bits),
            'M' | 'm' => Stamp::Nanos(bits),
            _ => Stamp::Seconds(f64::from_bits(bits as u64)),
        };
        let states = states
            .into_iter()
            .map(|state| state.into_state(py, |all| all.into_iter().map(stamp).collect()));
        Ok(self.0.restore(key, states.collect::<PyResult<_>>()?)?)
    }
}

/// Writes the points behind each window of each row, and the bits of each row's latest time.
fn write_coverage(
    call: &Call,
    coverage: &[Coverage],
    windows: usize,
    [points, latest]: [&Bound<PyAny>; 2],
) -> PyResult<()> {
    for (points, coverage) in call.write::<i64>(points)?.iter_mut().zip(coverage) {
        *points = coverage.points as i64;
    }
    for (latest, coverage) in call.write::<i64>(latest)?.iter_mut().zip(coverage.chunks(windows)) {
        *latest = bits(coverage[0].latest);
    }
    Ok(())
}

fn bits(stamp: Stamp) -> i64 {
    match stamp {
        Stamp::Seconds(time) => time.to_bits() as i64,
        Stamp::Whole(time) | Stamp::Nanos(time) => time,
        Stamp::None => 0,
    }
}
