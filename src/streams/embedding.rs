//! Embeddings, and how a sequence of them becomes [`Pattern`]s.

use super::pattern::{Form, Pattern, Track};
use crate::error::{Error, MAX_FEATURES, Result, check_positive, check_size};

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
}

/// The most values that one raw step or end may become.
const MAX_PATTERN: usize = MAX_FEATURES / 16;

/// A sequence of embeddings, ready for use.
///
/// Only a leading running sum fits in a pattern, so each later one starts another, which reads
/// the points of the one before.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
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
            }
            let is_clock = matches!(embedding, Embedding::Time { .. } | Embedding::TimeJoined);
            late_clock |= is_clock && added_points;
            added_points |= draft.points().count() > 2;
        }
        Ok(Self { earlier, last: draft.finish(), late_clock })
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
        let width = self.tracks.len();
        let lag = lag.map_or_else(|| (0..width).collect(), <[usize]>::to_vec);
        let mut seen = vec![false; width];
        for &channel in &lag {
            let problem = match seen.get_mut(channel).map(|seen| std::mem::replace(seen, true)) {
                Some(false) => continue,
                Some(true) => format!("names channel {channel} twice"),
                None => format!("names channel {channel}, but the last is {}", width - 1),
            };
            return Err(Error::argument("lag", problem));
        }
        check_positive("the length of lag", lag.len())?;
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

    fn finish(self) -> Pattern {
        let moves = self.parts().map(|(start, points)| -> Vec<Form> {
            let starts = start.iter().chain(points.iter().flatten());
            starts.zip(points.iter().flatten()).map(|(from, to)| to.minus(*from)).collect()
        });
        let positions = [self.head, self.body, self.tail].map(|points| points.concat());
        Pattern::new(self.columns, self.summed, self.tracks, positions, moves)
    }
}
