//! One call: its streams, the choice of a route, and what it asks of that route.

use std::sync::atomic::{AtomicU64, Ordering};

use super::accuracy::Cutting;
use super::features::Features;
use super::pairwise::Pairwise;
use super::paths::squared_distance;
use super::sample::Sample;
use super::solver::cell::Series;
use super::solver::{Pair, cell_cycles};
use super::statistic::{Layout, Place};
use super::{Kernel, KernelBuilder, Statistic};
use crate::control::Control;
use crate::error::{Error, Result, check_length};
use crate::simd::Real;
use crate::streams::Streams;

/// The order that most calls end up with, for estimates before it is known.
const USUAL_ORDER: usize = 7;

/// Takes a result and its place. It says whether the result was finite in the caller's type.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(usize, f64) -> bool;

/// What a route is given.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub control: Control<'a>,
    pub sample: &'a Sample,
    pub layout: &'a Layout,
    pub normalize: bool,
    done: &'a AtomicU64,
}

impl Job<'_> {
    pub fn count(&self, pairs: usize) {
        self.done.fetch_add(pairs as u64, Ordering::Relaxed);
    }

    pub fn put(&self, sink: Sink, place: usize, value: f64) -> Result<()> {
        if sink(place, value) {
            return Ok(());
        }
        Err(Error::argument("x", "has a result too large for its type; scale the values down"))
    }

    /// Gives `sink` a pair's kernel, where that is a result of its own.
    #[inline]
    pub fn put_pair(&self, sink: Sink, pair: Pair, value: f64) -> Result<()> {
        let value = if self.normalize && pair[0] == pair[1] { 1.0 } else { value };
        match self.layout.place(pair) {
            Place::One(at) => self.put(sink, at, value),
            Place::Two(at, mirrored) => {
                self.put(sink, at, value).and(self.put(sink, mirrored, value))
            }
            Place::All => Ok(()),
        }
    }
}

pub(crate) struct Request<'a> {
    kernel: &'a Kernel,
    sample: Sample,
    layout: Layout,
    /// How many pairs are finished.
    done: AtomicU64,
}

impl<'a> Request<'a> {
    pub fn new<T: Real>(
        kernel: &'a Kernel,
        control: Control,
        statistic: Statistic,
        x: &Streams<T>,
        y: Option<&Streams<T>>,
    ) -> Result<Self> {
        let layout = Layout::new(statistic, x.len(), y.map(Streams::len))?;
        Ok(Self { kernel, sample: Sample::new(kernel, control, x, y)?, layout, done: 0.into() })
    }

    /// About how long the values take, at most.
    pub fn cycles(&self) -> f64 {
        let [pairs, diagonal] = self.equation_cycles();
        pairs + diagonal
    }

    /// About how long the equation takes for all pairs, and for each path with itself.
    fn equation_cycles(&self) -> [f64; 2] {
        let (points, depth) = (&self.sample.points, self.kernel.settings.depth);
        let is_cut = depth.is_none() && !self.sample.is_lifted();
        let pieces = |(from, to)| match squared_distance(from, to) {
            squared if is_cut && squared > 1.0 => squared.sqrt().min(1e6),
            _ => 1.0,
        };
        let steps: Vec<_> = (0..points.len())
            .map(|path| 2.0 + points.steps(path).map(pieces).sum::<f64>())
            .collect();
        let diagonal: f64 = steps.iter().map(|steps| steps * steps).sum();
        let series = Series { order: depth.unwrap_or(USUAL_ORDER), graded: depth.is_some() };
        let each = cell_cycles(self.kernel.level, series, points.channels);
        [self.layout.total(|path| steps[path]) * each, diagonal * each]
    }

    /// How many pairs are finished, and how many there are.
    #[cfg(feature = "python")]
    pub fn progress(&self) -> (u64, u64) {
        let total = self.layout.total(|_| 1.0) as u64;
        (self.done.load(Ordering::Relaxed).min(total), total)
    }

    /// Notices a Gram matrix of a set with a copy of itself. Only its values are then to be had.
    pub fn use_symmetry(&mut self) {
        if self.layout.statistic == Statistic::Gram && self.sample.drop_copy() {
            self.layout.y = self.layout.x.clone();
        }
    }

    pub fn results(&self) -> usize {
        self.layout.results()
    }

    pub fn write<T: Real>(&self, control: Control, out: &mut [T]) -> Result<()> {
        check_length("out", out.len(), self.results())?;
        let sink = &mut |place: usize, value: f64| {
            out[place] = T::narrow(value);
            value.abs() <= T::LARGEST
        };
        match self.route(control)? {
            Route::Features(features) => features.write(sink),
            Route::Pairwise(pairwise, _) => pairwise.write(sink),
        }
    }

    /// The gradients of `cotangent · results`, for the streams that the request was made with.
    pub fn gradients<T: Real>(
        &self,
        control: Control,
        (x, y): (&Streams<T>, Option<&Streams<T>>),
        cotangent: &[f64],
    ) -> Result<[Vec<f64>; 2]> {
        check_length("cotangent", cotangent.len(), self.results())?;
        if let Some(at) = cotangent.iter().position(|value| !value.is_finite()) {
            return Err(Error::argument("cotangent", format!("is not finite at entry {at}")));
        }
        let of_points = match self.route(control)? {
            Route::Features(features) => features.gradient(cotangent)?,
            Route::Pairwise(pairwise, cutting) => cutting.back(pairwise.gradient(cotangent)?)?,
        };
        let [of_x, of_y] = self.sample.sets();
        let back = |set| self.sample.back(self.kernel, control, set, &of_points);
        Ok([back((x, of_x))?, y.map_or(Ok(Vec::new()), |y| back((y, of_y)))?])
    }

    fn route<'r>(&'r self, control: Control<'r>) -> Result<Route<'r>> {
        let Self { kernel, sample, layout, done } = self;
        let KernelBuilder { depth, normalize, tolerance, .. } = kernel.settings;
        let job = Job { control, sample, layout, normalize, done };
        let (mut cutting, [pairs, diagonal]) = (None, self.equation_cycles());
        let features = if let Some(depth) = depth {
            Features::truncated(kernel, job, depth, pairs)
        } else {
            let cutting = cutting.insert(Cutting::new(sample, kernel.level));
            cutting.probe(control, tolerance, normalize)?;
            // The search for a depth solves the diagonal, and walks each path more than once.
            Features::deep_enough(kernel, job, cutting, (pairs - 2.0 * diagonal) / 3.0)?
        };
        if let Some(features) = features {
            return Ok(Route::Features(features));
        }
        let mut cutting = cutting.unwrap_or_else(|| Cutting::new(sample, kernel.level));
        let equation = match depth {
            Some(depth) => cutting.truncated(depth)?,
            None => cutting.within(tolerance)?,
        };
        Ok(Route::Pairwise(Pairwise::new(job, equation)?, cutting))
    }
}

enum Route<'a> {
    Features(Features<'a>),
    Pairwise(Pairwise<'a>, Cutting<'a>),
}
