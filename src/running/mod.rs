//! Signatures that follow streams tick by tick.

mod bank;
mod follower;
mod history;
pub(crate) mod state;
mod suffixes;

pub use bank::LiveBank;
pub use follower::Coverage;
use follower::Follower;
pub use history::{History, Stamp};

use crate::control::Control;
use crate::engine::summaries::Workspace;
use crate::error::{Error, Result, check_length, zeros};
use crate::streams::{Chain, Streams};
use crate::transform::Transform;

/// The features of a stream that is still arriving.
///
/// It suits a tick handler. It never locks or uses threads, and allocates only while a trailing
/// window grows to a new largest size. A refused tick changes nothing. A tick costs the same on
/// average whatever the window's length; once in each pass through the window, one read takes time
/// in proportion to that length.
///
/// ```
/// use streamsig::{History, RunningSignature, Stamp, Transform};
///
/// let mut running = RunningSignature::new(Transform::signature(1, 2)?, History::Points(2))?;
/// for price in [10.0, 11.0, 14.0] {
///     running.push(&[price], Stamp::None)?;
/// }
/// assert!(running.push(&[f64::NAN], Stamp::None).is_err());
/// assert_eq!(running.value()?, [3.0, 4.5]);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RunningSignature {
    pub(crate) transform: Transform,
    pub(crate) history: History,
    follower: Follower,
    workspace: Workspace,
    /// The point that is being added, with its logarithms taken.
    point: Vec<f64>,
    slots: Vec<f64>,
    row: Vec<f64>,
}

/// Without a branch or a comparison, so that the loop fills the vectors.
#[inline(always)]
fn all_finite(values: &[f64]) -> bool {
    // One more than the largest exponent carries into the sign.
    let mut carries = 0;
    for value in values {
        carries |= value.abs().to_bits() + (1 << 52);
    }
    carries >> 63 == 0
}

/// Refuses values that no stream can take, as those of stream 0.
fn check_points(chain: &Chain, points: &[f64], has_times: bool) -> Result<()> {
    let columns = chain.raw_channels();
    if !points.len().is_multiple_of(columns) {
        return check_length("point", points.len() % columns, columns);
    }
    chain.check(columns, has_times)?;
    if !all_finite(points) {
        Streams::single(points, columns)?.check_finite()?;
    }
    if chain.logged.is_empty() { Ok(()) } else { chain.check_logs(0, points) }
}

impl RunningSignature {
    /// Follows a new stream. Any running sum must be the transform's first embedding.
    ///
    /// # Errors
    /// If `history` is not positive, is past a size limit or does not suit the embeddings, or
    /// `CumSum` follows another embedding.
    pub fn new(transform: Transform, history: History) -> Result<Self> {
        let engine = &transform.engine;
        let (history, workspace) = (history.settled(engine)?, Workspace::new(engine)?);
        Ok(Self {
            follower: Follower::new(workspace.size)?,
            point: vec![0.0; transform.channels()],
            slots: zeros(engine.readout(Control::INLINE)?.slots.max(workspace.size))?,
            row: zeros(engine.width)?,
            transform,
            history,
            workspace,
        })
    }

    /// The number of values in a point.
    pub fn channels(&self) -> usize {
        self.point.len()
    }

    /// Forgets every point.
    pub fn reset(&mut self) {
        self.follower.reset();
    }

    /// Adds a point.
    ///
    /// # Errors
    /// If the point has the wrong length, is not finite or lacks a logarithm, its stamp goes back or
    /// is of another kind than those before, or there is no memory for a longer window.
    pub fn push(&mut self, point: &[f64], stamp: Stamp) -> Result<()> {
        check_length("point", point.len(), self.channels())?;
        self.extend(point, |_| stamp)
    }

    /// Adds several points, end to end, with the stamp of each: all of them, or none.
    ///
    /// # Errors
    /// Those of [`Self::push`].
    pub fn extend(&mut self, points: &[f64], stamp: impl Fn(usize) -> Stamp) -> Result<()> {
        self.extend_under(Control::INLINE, points, stamp)
    }

    /// As [`Self::extend`], but an interrupted call keeps the points that it has added.
    pub(crate) fn extend_under(
        &mut self,
        control: Control,
        points: &[f64],
        stamp: impl Fn(usize) -> Stamp,
    ) -> Result<()> {
        let (engine, columns) = (&*self.transform.engine, self.point.len());
        let count = points.len() / columns;
        check_points(&engine.chain, points, count > 0 && stamp(0) != Stamp::None)?;
        self.follower.check(count, &stamp)?;
        self.follower.reserve((self.history, columns), count, &stamp)?;
        let mut summarizer = self.workspace.on(engine);
        for (index, mut point) in points.chunks_exact(columns).enumerate() {
            control.check()?;
            if !engine.chain.logged.is_empty() {
                self.point.copy_from_slice(point);
                engine.chain.take_logs(&mut self.point);
                point = &self.point;
            }
            self.follower.push(&mut summarizer, self.history, point, stamp(index));
            // A long update can be stopped, and the read after it cannot.
            self.follower.catch_up(&mut summarizer, self.history, 0);
        }
        Ok(())
    }

    /// The row of the points covered at the latest one. Before the first point it is zero.
    ///
    /// # Errors
    /// If the row overflows, or there is no memory for a longer window.
    pub fn value(&mut self) -> Result<&[f64]> {
        self.read(None)
    }

    /// The row at a time, from strictly earlier points, as a query of a [`Window`](crate::Window)
    /// gives it. Reading changes no later value.
    ///
    /// ```
    /// use streamsig::{History, RunningSignature, Stamp, Transform};
    ///
    /// let mut running = RunningSignature::new(Transform::signature(1, 1)?, History::Fading(10.0))?;
    /// running.extend(&[5.0, 9.0], |point| Stamp::Seconds(point as f64))?;
    /// assert_eq!(running.value_at(Stamp::Seconds(21.0))?, [1.0]);
    /// assert_eq!(running.value()?, [4.0]);
    /// # Ok::<(), streamsig::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `time` is before the latest point, or is its time under [`History::Points`], or is of
    /// another kind than the stamps; or if the row overflows.
    pub fn value_at(&mut self, time: Stamp) -> Result<&[f64]> {
        self.read(Some(time))
    }

    fn read(&mut self, at: Option<Stamp>) -> Result<&[f64]> {
        let (engine, Workspace { size, width, squares, .. }) =
            (&*self.transform.engine, &self.workspace);
        let (summary, roots) = (0..*size, *width..width + squares);
        let mut summarizer = self.workspace.on(engine);
        self.follower.summarize(&mut summarizer, (self.history, at), &mut self.slots[summary])?;
        if self.slots[roots].iter().all(|root| root.is_finite())
            && engine.read(engine.readout(Control::INLINE)?, &mut self.slots, &mut self.row)
        {
            return Ok(&self.row);
        }
        Err(Error::Overflow { stream: 0 })
    }
}

#[cfg(any(feature = "python", feature = "serde"))]
impl RunningSignature {
    pub(crate) fn state(&self) -> state::State {
        self.follower.state(self.history, self.channels())
    }

    pub(crate) fn restore(&mut self, state: state::State) -> Result<()> {
        let mut summarizer = self.workspace.on(&self.transform.engine);
        self.follower = Follower::restored(&mut summarizer, self.history, state)?;
        Ok(())
    }
}

#[cfg(feature = "python")]
impl RunningSignature {
    /// About how long so many more points take, if that is far longer than [`Self::try_clone`].
    pub(crate) fn long_cycles(&self, points: usize) -> Option<f64> {
        const LONG_CYCLES: f64 = 4e6;
        let cycles = points as f64 * (2 * self.workspace.size + 200) as f64;
        let held = self.follower.held() + self.slots.len();
        (cycles > LONG_CYCLES.max(8.0 * held as f64)).then_some(cycles)
    }

    /// A clone, or an error where [`Clone`] would abort for want of memory.
    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            follower: self.follower.try_clone()?,
            ..Self::new(self.transform.clone(), self.history)?
        })
    }
}
