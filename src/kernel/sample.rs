//! The embedded streams of a call: those of `x`, and then those of `y`.

use std::ops::Range;

use super::Kernel;
use super::paths::Paths;
use super::solver::lift::point_scale;
use crate::control::Control;
use crate::error::{Error, Result, zeros};
use crate::simd::Real;
use crate::streams::Streams;

pub(crate) struct Sample {
    /// Scaled for the bandwidth, if there is one.
    pub points: Paths,
    /// Where `y` starts.
    split: usize,
    scale: Option<f64>,
}

impl Sample {
    pub fn new<T: Real>(
        kernel: &Kernel,
        control: Control,
        x: &Streams<T>,
        y: Option<&Streams<T>>,
    ) -> Result<Self> {
        let (embedder, scale) = (&kernel.embedder, kernel.settings.bandwidth.map(point_scale));
        let sets = || [Some(x), y].into_iter().flatten();
        let counts = sets().flat_map(|set| (0..set.len()).map(|i| embedder.points(set.points(i))));
        let mut sample =
            Self { points: Paths::zeros(embedder.channels(), counts)?, split: x.len(), scale };
        for ((set, own), name) in sets().zip(sample.sets()).zip(["x", "y"]) {
            let span = sample.points.span(own);
            let written = embedder.write_under(control, set, &mut sample.points.values[span]);
            written.map_err(|error| match error {
                Error::Interrupted | Error::OutOfMemory { .. } | Error::Argument { .. } => error,
                _ if name == "x" => error,
                _ => Error::argument(name, format!("is refused: {error}")),
            })?;
        }
        if let Some(scale) = scale {
            sample.points.values.iter_mut().for_each(|value| *value *= scale);
            if !sample.points.values.iter().all(|value| value.is_finite()) {
                return Err(Error::argument("bandwidth", "is too small to divide the points by"));
            }
        } else if sample.keeps_only_ends() {
            let mut ends = Paths::new(1);
            for points in (0..sample.points.len()).map(|path| sample.points.get(path)) {
                ends.push(2)?.copy_from_slice(&[points[0], points[points.len() - 1]]);
            }
            sample.points = ends;
        }
        Ok(sample)
    }

    pub fn is_lifted(&self) -> bool {
        self.scale.is_some()
    }

    /// The signature of a path on a line is that of its total step.
    fn keeps_only_ends(&self) -> bool {
        self.points.channels == 1 && !self.is_lifted()
    }

    pub fn sets(&self) -> [Range<usize>; 2] {
        [0..self.split, self.split..self.points.len()]
    }

    /// Drops `y` if it is the same as `x`, and says whether it was.
    pub fn drop_copy(&mut self) -> bool {
        let [x, y] = self.sets().map(|paths| paths.map(|path| self.points.get(path)));
        let is_copy = x.eq(y);
        if is_copy {
            self.points.truncate(self.split);
        }
        is_copy
    }

    /// An error that says of a path that it has this problem.
    pub fn refuse(&self, path: usize, problem: &str) -> Error {
        let (name, stream) = if path < self.split { ("x", path) } else { ("y", path - self.split) };
        Error::argument(name, format!("has stream {stream}, which {problem}"))
    }

    pub fn overflow(&self, path: usize) -> Error {
        let remedy = if self.is_lifted() { "widen the bandwidth" } else { "scale the values down" };
        self.refuse(path, &format!("is so large that its kernel overflows; {remedy}, or normalize"))
    }

    pub fn too_deep(&self, path: usize) -> Error {
        self.refuse(path, "overflows; scale the values down or lower the depth")
    }

    /// The gradient of the raw streams of a set, end to end, from that of all points.
    pub fn back<T: Real>(
        &self,
        kernel: &Kernel,
        control: Control,
        (streams, paths): (&Streams<T>, Range<usize>),
        of_points: &Paths,
    ) -> Result<Vec<f64>> {
        let mut gradient = zeros(streams.total_points() * streams.channels())?;
        let mut rest = &mut gradient[..];
        for (stream, path) in paths.enumerate() {
            let mut embedded = of_points.get(path).to_vec();
            if let Some(scale) = self.scale {
                embedded.iter_mut().for_each(|value| *value *= scale);
            } else if self.keeps_only_ends() {
                let last = embedded.remove(1);
                embedded.resize(kernel.embedder.points(streams.points(stream)), 0.0);
                *embedded.last_mut().expect("a stream has a point") += last;
            }
            let raw = kernel.embedder.back(control, streams, stream, embedded)?;
            if !raw.iter().all(|value| value.is_finite()) {
                return Err(
                    self.refuse(path, "has a gradient that overflows; scale the values down")
                );
            }
            let own;
            (own, rest) = rest.split_at_mut(raw.len());
            own.copy_from_slice(&raw);
        }
        Ok(gradient)
    }
}
