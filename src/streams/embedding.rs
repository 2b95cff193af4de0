//! Embeddings, and how a sequence of them becomes [`Pattern`]s.

use super::pattern::{Form, Part, Pattern, Track};
use super::scaling::Scaling;
use super::window::Reach;
use crate::error::{Error, MAX_FEATURES, Result, check_positive, check_size};
use crate::simd::Real;

/// A change of a stream's points that comes before its signature.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Embedding {
    /// A first channel of the stream's times since its first point, or else 0, 1, 2, ...
    Time {
        /// Whether it is scaled to run from 0 to 1. If no time passes, it stays 0.
        normalize: bool,
    },
    /// All channels as leads, then lagged copies, in `2n - 1` points. The leads move first.
    LeadLag {
        /// The channels to lag. `None` lags all.
        lag: Option<Vec<usize>>,
    },
    /// Unscaled time first, moving in turn with the values: `(t0, 0), (t0, r0), (t1, r0), (t1, r1), ...`
    TimeJoined,
    /// Each step moves one channel at a time, in channel order.
    Axis,
    /// A zero point in front.
    Basepoint,
    /// A first channel of ones; after the last point, that channel and then the rest go to zero.
    Visibility,
    /// Running sums.
    CumSum,
    /// Natural logarithms. It comes before any other embedding, and refuses what is not positive.
    Log {
        /// The channels to take them of. `None` takes all.
        channels: Option<Vec<usize>>,
    },
    /// Each channel but time, over the root of its summed squared steps in that stream or window.
    /// A channel that never moves is left as it is.
    Scale,
}

/// The most values that one raw step or end may become.
const MAX_PATTERN: usize = MAX_FEATURES / 16;

/// A sequence of embeddings, ready for use.
///
/// Only a leading running sum fits in a pattern, so each later one starts another, which reads
/// the points of the one before. Logarithms come before all patterns. Scaling comes after them,
/// since every pattern is linear in each raw channel.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    /// The raw channels of which logarithms are taken.
    pub logged: Vec<usize>,
    pub scaling: Option<Scaling>,
    pub earlier: Vec<Pattern>,
    pub last: Pattern,
    /// Whether a clock comes after points were added, which real times cannot serve.
    late_clock: bool,
}

impl Chain {
    pub fn new(channels: usize, embeddings: &[Embedding]) -> Result<Self> {
        check_positive("channels", channels)?;
        check_pattern(channels as f64, MAX_FEATURES)?;
        let (mut earlier, mut draft) = (Vec::new(), Draft::plain(channels, false));
        let (mut added_points, mut late_clock) = (false, false);
        let (logged, embeddings) = match embeddings {
            [Embedding::Log { channels: chosen }, rest @ ..] => {
                (chosen_channels("channels", chosen.as_deref(), channels)?, rest)
            }
            _ => (Vec::new(), embeddings),
        };
        let mut scaling = None;
        for (position, embedding) in embeddings.iter().enumerate() {
            let (width, points) = (draft.tracks.len(), draft.points().count());
            let growth = if *embedding == Embedding::Axis { width } else { 4 };
            check_pattern(width as f64 * points as f64 * growth as f64, MAX_PATTERN)?;
            match embedding {
                Embedding::Time { normalize } => draft.add_clock(*normalize),
                Embedding::LeadLag { lag } => draft.lead_lag(lag.as_deref())?,
                Embedding::TimeJoined => draft.time_joined(),
                Embedding::Axis => draft.axis(),
                Embedding::Basepoint => draft.head.insert(0, vec![Form::ZERO; width]),
                Embedding::Visibility => draft.visibility(),
                Embedding::CumSum if position == 0 => draft.summed = true,
                Embedding::CumSum => {
                    earlier.push(std::mem::replace(&mut draft, Draft::plain(width, true)).finish());
                }
                Embedding::Log { .. } => {
                    let problem = "has Log after another embedding; put it first";
                    return Err(Error::argument("embeddings", problem));
                }
                Embedding::Scale => scaling = Some(draft.scaling()),
            }
            let is_clock = matches!(embedding, Embedding::Time { .. } | Embedding::TimeJoined);
            late_clock |= is_clock && added_points;
            added_points |= draft.points().count() > 2;
        }
        if scaling.is_some() && !earlier.is_empty() {
            let problem = "has Scale, so CumSum can follow no embedding but Log; put it first";
            return Err(Error::argument("embeddings", problem));
        }
        Ok(Self { logged, scaling, earlier, last: draft.finish(), late_clock })
    }

    /// The last pattern alone, for streams whose points are its raw steps.
    pub fn of_steps(&self) -> Self {
        let mut last = self.last.clone();
        last.summed = true;
        Self { logged: Vec::new(), scaling: None, earlier: Vec::new(), last, late_clock: false }
    }

    /// Refuses embeddings that have no meaning in such a window.
    pub fn check_reach(&self, reach: Reach) -> Result<()> {
        let pattern = &self.last;
        let has_ends = pattern.steps(Part::Head) + pattern.steps(Part::Tail) > 0;
        let problem = match reach {
            Reach::Fading(_) if pattern.normalizes() => {
                "scales time to run from a start to an end, and a fading window has no start; \
                 use Time without normalize"
            }
            Reach::Fading(_) if has_ends || !self.earlier.is_empty() => {
                "needs a start or an end, and a fading window has neither; leave out Basepoint, \
                 Visibility, TimeJoined, and CumSum after another embedding"
            }
            Reach::Exact(_) if pattern.summed || !self.earlier.is_empty() => {
                "has CumSum, which would count again the value that an exact window holds; \
                 sum the values beforehand"
            }
            Reach::Exact(_) => return self.check(pattern.columns, true),
            _ => return Ok(()),
        };
        Err(Error::argument("embeddings", problem))
    }

    /// Takes the logarithms of whole points in place, and says whether each is finite.
    #[inline]
    pub fn take_logs(&self, points: &mut [f64]) -> bool {
        let mut finite = true;
        for point in points.chunks_exact_mut(self.raw_channels()) {
            for &channel in &self.logged {
                point[channel] = point[channel].ln();
                finite &= point[channel].is_finite();
            }
        }
        finite
    }

    /// Turns the gradient of logged points into that of these points.
    pub fn back_through_logs<T: Real>(&self, points: &[T], gradient: &mut [f64]) {
        let columns = self.raw_channels();
        for (slopes, point) in gradient.chunks_exact_mut(columns).zip(points.chunks_exact(columns))
        {
            self.logged.iter().for_each(|&channel| slopes[channel] /= point[channel].widen());
        }
    }

    /// Finds the first value of a stream's points that has no logarithm.
    pub fn check_logs<T: Real>(&self, stream: usize, points: &[T]) -> Result<()> {
        for (point, values) in points.chunks_exact(self.raw_channels()).enumerate() {
            if let Some(&channel) = self.logged.iter().find(|&&c| values[c].widen() <= 0.0) {
                let value = values[channel].widen();
                return Err(Error::NotPositive { stream, point, channel, value });
            }
        }
        Ok(())
    }

    pub fn patterns(&self) -> impl DoubleEndedIterator<Item = &Pattern> {
        self.earlier.iter().chain([&self.last])
    }

    pub fn raw_channels(&self) -> usize {
        self.earlier.first().unwrap_or(&self.last).columns
    }

    /// How many points a stream of `points` becomes.
    pub fn points(&self, points: usize) -> usize {
        self.patterns().fold(points, |points, pattern| pattern.points(points))
    }

    pub fn check(&self, channels: usize, has_times: bool) -> Result<()> {
        if channels != self.raw_channels() {
            return Err(Error::Channels { expected: self.raw_channels(), found: channels });
        }
        if has_times && self.late_clock {
            let problem = "has Time or TimeJoined after an embedding that adds points, \
                           and those points have no times; put it first";
            return Err(Error::argument("embeddings", problem));
        }
        Ok(())
    }
}

fn check_pattern(size: f64, limit: usize) -> Result<()> {
    check_size(size, limit, "use fewer channels or embeddings", || "one embedded step".into())
}

/// Some of `width` channels, each once. `None` chooses all.
fn chosen_channels(
    name: &'static str,
    chosen: Option<&[usize]>,
    width: usize,
) -> Result<Vec<usize>> {
    let chosen = chosen.map_or_else(|| (0..width).collect(), <[usize]>::to_vec);
    let mut seen = vec![false; width];
    for &channel in &chosen {
        let problem = match seen.get_mut(channel).map(|seen| std::mem::replace(seen, true)) {
            Some(false) => continue,
            Some(true) => format!("names channel {channel} twice"),
            None => format!("names channel {channel}, but the last is {}", width - 1),
        };
        return Err(Error::argument(name, problem));
    }
    if chosen.is_empty() {
        return Err(Error::argument(name, "must name at least 1 channel"));
    }
    Ok(chosen)
}

type Point = Vec<Form>;

/// An embedded stream in symbols: the points that its first raw point becomes, those that each
/// later one becomes, and those after the last.
struct Draft {
    columns: usize,
    summed: bool,
    tracks: Vec<Track>,
    head: Vec<Point>,
    body: Vec<Point>,
    tail: Vec<Point>,
}

impl Draft {
    fn plain(columns: usize, summed: bool) -> Self {
        let tracks = (0..columns).map(|column| Track { column, total: None }).collect();
        let point = vec![Form::HERE; columns];
        Self { columns, summed, tracks, head: vec![point.clone()], body: vec![point], tail: vec![] }
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.head.iter().chain(&self.body).chain(&self.tail)
    }

    fn points_mut(&mut self) -> impl Iterator<Item = &mut Point> {
        self.head.iter_mut().chain(&mut self.body).chain(&mut self.tail)
    }

    /// The head, body and tail, each as the point before its first step and the points after.
    fn parts(&self) -> [(Point, &[Point]); 3] {
        let resting = self.body[self.body.len() - 1].clone();
        let before_step = resting.iter().map(|form| form.one_step_ago()).collect();
        [(self.head[0].clone(), &self.head[1..]), (before_step, &self.body), (resting, &self.tail)]
    }

    /// Replaces the first point, and each step by the points that `split` makes of its two ends.
    fn split_steps(&mut self, first: Vec<Point>, split: impl Fn(&Point, &Point) -> Vec<Point>) {
        let [head, body, tail] = self.parts().map(|(start, points)| -> Vec<Point> {
            let starts = [&start].into_iter().chain(points);
            starts.zip(points).flat_map(|(from, to)| split(from, to)).collect()
        });
        (self.head, self.body, self.tail) = ([first, head].concat(), body, tail);
    }

    /// Numbers the points. While none were added, that is the clock itself, real or not.
    fn add_clock(&mut self, normalize: bool) {
        let (first, period) = (self.head.len() as f64 - 1.0, self.body.len() as f64);
        let head = (0..self.head.len()).map(|k| Form::constant(k as f64));
        let body = (1..=self.body.len()).map(|k| Form {
            before: period - k as f64,
            here: k as f64,
            constant: first,
        });
        let ending = |k: usize| Form { before: 0.0, here: period, constant: first + k as f64 };
        let forms = head.chain(body).chain((1..=self.tail.len()).map(ending));
        let total = normalize.then(|| ending(self.tail.len()));
        self.tracks.insert(0, Track { column: self.columns, total });
        self.points_mut().zip(forms).for_each(|(point, form)| point.insert(0, form));
    }

    fn lead_lag(&mut self, lag: Option<&[usize]>) -> Result<()> {
        let lag = chosen_channels("lag", lag, self.tracks.len())?;
        let pair = |lead: &Point, late: &Point| -> Point {
            lead.iter().copied().chain(lag.iter().map(|&channel| late[channel])).collect()
        };
        let first = vec![pair(&self.head[0], &self.head[0])];
        self.split_steps(first, |from, to| vec![pair(to, from), pair(to, to)]);
        lag.iter().for_each(|&channel| self.tracks.push(self.tracks[channel]));
        Ok(())
    }

    fn time_joined(&mut self) {
        self.add_clock(false);
        let first = vec![vec![Form::ZERO; self.tracks.len()], self.head[0].clone()];
        self.split_steps(first, |from, to| vec![[&to[..1], &from[1..]].concat(), to.clone()]);
    }

    fn axis(&mut self) {
        self.split_steps(vec![self.head[0].clone()], |from, to| {
            (1..=to.len()).map(|moved| [&to[..moved], &from[moved..]].concat()).collect()
        });
    }

    fn visibility(&mut self) {
        let last = self.points().last().expect("there is a head").clone();
        self.tracks.insert(0, Track { column: self.columns, total: None });
        self.points_mut().for_each(|point| point.insert(0, Form::constant(1.0)));
        self.tail.push([&[Form::ZERO], &last[..]].concat());
        self.tail.push(vec![Form::ZERO; self.tracks.len()]);
    }

    fn scaling(&self) -> Scaling {
        let raw = self.tracks.iter().position(|track| track.column < self.columns);
        let from_zero = self.head[0][raw.expect("no embedding drops a channel")] == Form::ZERO;
        Scaling { from_zero, to_zero: !self.tail.is_empty() }
    }

    fn finish(self) -> Pattern {
        let moves = self.parts().map(|(start, points)| -> Vec<Form> {
            let starts = start.iter().chain(points.iter().flatten());
            starts.zip(points.iter().flatten()).map(|(from, to)| to.minus(*from)).collect()
        });
        let positions = [self.head, self.body, self.tail].map(|points| points.concat());
        Pattern::new(self.columns, self.summed, self.tracks, positions, moves)
    }
}
