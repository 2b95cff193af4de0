//! One call: its streams, the choice of a route, and what it asks of that route.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::accuracy::{Cutting, LONGEST_STEP};
use super::features::Features;
use super::paths::{Paths, squared_distance};
use super::sample::Sample;
use super::solver::cell::Series;
use super::solver::cell_cycles;
use super::statistic::Layout;
use super::{Kernel, Statistic, pairwise};
use crate::control::Control;
use crate::error::{Error, Result, check_length};
use crate::simd::Real;
use crate::streams::Streams;

/// The order that most calls end up with, for estimates before it is known.
const USUAL_ORDER: usize = 7;

/// Takes a result and its place. It says whether the result was finite in the caller's type.
pub(crate) type Sink<'a> = &'a mut (dyn FnMut(usize, f64) -> bool + Send);

pub(crate) fn sink<T: Real>(out: &mut [T]) -> impl FnMut(usize, f64) -> bool + Send {
    |place, value| {
        out[place] = T::narrow(value);
        value.abs() <= T::LARGEST
    }
}

/// The gradient that is wanted: that of `cotangent · results`, for some paths.
#[derive(Clone)]
pub(crate) struct Seeds<'a> {
    pub cotangent: &'a [f64],
    pub paths: Range<usize>,
}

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
}

pub(crate) struct Request<'a> {
    kernel: &'a Kernel,
    sample: Sample,
    pub layout: Layout,
    /// How many pairs are finished.
    pub done: AtomicU64,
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

    /// Notices a Gram matrix of a set with a copy of itself. Only its values are then to be had.
    pub fn use_symmetry(&mut self) {
        if self.layout.statistic == Statistic::Gram && self.sample.drop_copy() {
            self.layout.y = self.layout.x.clone();
        }
    }

    /// About how long the equation takes for the values.
    pub fn cycles(&self) -> f64 {
        let (points, depth) = (&self.sample.points, self.kernel.settings.depth);
        let is_cut = depth.is_none() && !self.sample.is_lifted();
        let pieces = |(from, to)| match squared_distance(from, to) {
            squared if is_cut && squared > 1.0 => (squared.sqrt() * 4.0 / LONGEST_STEP).min(1e6),
            _ => 1.0,
        };
        let steps: Vec<_> = (0..points.len())
            .map(|path| 2.0 + points.steps(path).map(pieces).sum::<f64>())
            .collect();
        let probes: f64 = steps.iter().map(|steps| steps * steps).sum();
        let series = Series { order: depth.unwrap_or(USUAL_ORDER), graded: depth.is_some() };
        (self.layout.total(|path| steps[path]) + probes)
            * cell_cycles(self.kernel.level, series, points.channels)
    }

    /// Checks a cotangent, for the gradients of `x`, of `y` or of both.
    pub fn seeds<'c>(&self, cotangent: &'c [f64], [of_x, of_y]: [bool; 2]) -> Result<Seeds<'c>> {
        check_length("cotangent", cotangent.len(), self.layout.results())?;
        if let Some(at) = cotangent.iter().position(|value| !value.is_finite()) {
            return Err(Error::argument("cotangent", format!("is not finite at entry {at}")));
        }
        let [x, y] = self.sample.sets();
        let paths = if of_x { x.start } else { y.start }..if of_y { y.end } else { x.end };
        Ok(Seeds { cotangent, paths })
    }

    /// Gives the results to `sink`, and with `seeds`, returns the gradient of the sample's points.
    pub fn evaluate(
        &self,
        control: Control,
        sink: Option<Sink>,
        seeds: Option<Seeds>,
    ) -> Result<Option<Paths>> {
        let (kernel, sample, settings) = (self.kernel, &self.sample, &self.kernel.settings);
        let job = Job {
            control,
            sample,
            layout: &self.layout,
            normalize: settings.normalize,
            done: &self.done,
        };
        if let Some(features) =
            settings.depth.and_then(|depth| Features::truncated(kernel, job, depth, self.cycles()))
        {
            return features.evaluate(sink, seeds);
        }
        let mut cutting = Cutting::new(sample, kernel.level);
        let equation = if let Some(depth) = settings.depth {
            cutting.truncated(depth)?
        } else {
            cutting.probe(control, settings.tolerance, settings.normalize)?;
            if let Some(features) = Features::deep_enough(kernel, job, &mut cutting, self.cycles())?
            {
                return features.evaluate(sink, seeds);
            }
            cutting.within(settings.tolerance)?
        };
        let wanted = seeds.as_ref().map_or(0..0, |seeds| seeds.paths.clone());
        let of_nodes = pairwise::evaluate(job, &equation, sink, seeds)?;
        of_nodes.map(|of_nodes| cutting.back(of_nodes, wanted)).transpose()
    }

    /// The gradient of the streams of `x` (set 0) or `y` (set 1), from what `evaluate` returned.
    pub fn back<T: Real>(
        &self,
        control: Control,
        set: usize,
        streams: &Streams<T>,
        of_points: &Paths,
    ) -> Result<Vec<f64>> {
        self.sample.back(
            self.kernel,
            control,
            (streams, self.sample.sets()[set].clone()),
            of_points,
        )
    }
}
