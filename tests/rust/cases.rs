//! Random settings and streams, and the comparison of results.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use streamsig::{Basis, Embedding, SimdLevel, Slice, Streams, Times, Transform, Window, Word};

use crate::reference::{self, Path};

pub const BASES: &[Basis] = &[Basis::Lyndon, Basis::Words, Basis::Tensor];

/// The same cases on every run. `PROPTEST_CASES` sets their number.
pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() }
}

#[track_caller]
pub fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    let allowed = tolerance * want.iter().fold(1.0, |most, value| value.abs().max(most));
    for (column, (got, want)) in got.iter().zip(want).enumerate() {
        assert!((got - want).abs() <= allowed, "column {column} is {got}, not {want}");
    }
}

/// The values are exact in `f32` too.
pub fn path(channels: usize, points: Range<usize>) -> impl Strategy<Value = Path> {
    vec(vec((-500..=500).prop_map(|value| f64::from(value) / 1024.0), channels), points)
}

pub fn embedding() -> impl Strategy<Value = Embedding> {
    select(vec![
        Embedding::Time { normalize: true },
        Embedding::Time { normalize: false },
        Embedding::LeadLag { lag: None },
        Embedding::LeadLag { lag: Some(vec![0]) },
        Embedding::TimeJoined,
        Embedding::Axis,
        Embedding::Basepoint,
        Embedding::Visibility,
        Embedding::CumSum,
    ])
}

pub fn window() -> impl Strategy<Value = Window<'static>> {
    prop_oneof![
        (1..20usize, 1..4usize).prop_map(|(length, step)| Window::Sliding { length, step }),
        (1..4usize).prop_map(|step| Window::Expanding { step }),
        (1..9usize).prop_map(|steps| Window::Blocks { steps }),
        (1..5usize).prop_map(|levels| Window::Dyadic { levels }),
        Just(Window::Intervals(&[0..1, 0..1])),
        proptest::option::of(0.1..9.0).prop_map(|duration| Window::Trailing { duration, at: None }),
    ]
}

#[derive(Clone, Debug)]
pub enum Columns {
    Signature,
    Log(Basis),
    Words(Vec<Word>),
}

#[derive(Clone, Debug)]
pub struct Case {
    pub channels: usize,
    pub depth: usize,
    pub chain: Vec<Embedding>,
    pub columns: Columns,
    pub values: Vec<f64>,
    pub offsets: Vec<usize>,
    pub times: Option<Vec<f64>>,
}

/// Up to so many streams and points, at a depth that the reference can afford.
pub fn case(streams: usize, points: usize) -> impl Strategy<Value = Case> {
    let batch = (1..=5usize).prop_flat_map(move |c| vec(path(c, 1..points + 1), 1..=streams));
    let columns = (0..6usize, vec(any::<Index>(), 1..6));
    (batch, vec(embedding(), 0..3), 1..=6usize, columns, any::<bool>()).prop_map(
        |(paths, chain, depth, (kind, picks), timed)| {
            let letters = reference::embed(&paths[0], &chain, None)[0].len();
            let depth = depth.min(400usize.ilog(letters.max(2)) as usize);
            let words = reference::words(letters, depth);
            let columns = match kind {
                0..3 => Columns::Log(BASES[kind]),
                3 => Columns::Words(picks.iter().map(|pick| pick.get(&words).clone()).collect()),
                _ => Columns::Signature,
            };
            let offsets: Vec<_> = (0..=paths.len()).map(|i| paths[..i].concat().len()).collect();
            let is_clock = |e: &_| matches!(e, Embedding::Time { .. } | Embedding::TimeJoined);
            // Uneven, and with ties.
            let times = (0..offsets[paths.len()]).map(|i| (i - i % 5 % 2) as f64 / 4.0);
            let times = (timed && !chain.iter().skip(1).any(is_clock)).then(|| times.collect());
            let (channels, values) = (paths[0][0].len(), paths.concat().concat());
            Case { channels, depth, chain, columns, values, offsets, times }
        },
    )
}

impl Case {
    /// One for each level of instructions that this machine has.
    pub fn transforms(&self) -> impl Iterator<Item = Transform> {
        SimdLevel::available().into_iter().map(|level| {
            let builder = Transform::builder(self.channels, self.depth).embed(self.chain.clone());
            let builder = match &self.columns {
                Columns::Signature => builder,
                Columns::Log(basis) => builder.log(*basis),
                Columns::Words(words) => builder.words(words.clone()),
            };
            builder.simd(level).build().unwrap()
        })
    }

    pub fn streams<'a, T: streamsig::Real>(&'a self, values: &'a [T]) -> Streams<'a, T> {
        let streams = Streams::ragged(values, &self.offsets, self.channels).unwrap();
        self.times.as_ref().map_or(streams, |t| streams.with_times(Times::Seconds(t)).unwrap())
    }

    /// The slices of a window or, without one, the whole streams.
    pub fn slices(&self, window: Option<&Window>) -> Vec<Slice> {
        let streams = self.streams(&self.values);
        let whole = |stream| Slice { stream, start: 0, stop: streams.points(stream) };
        window.map_or((0..streams.len()).map(whole).collect(), |w| w.slices(&streams).unwrap())
    }

    pub fn embedded(&self, Slice { stream, start, stop }: Slice) -> Path {
        let points = self.offsets[stream] + start..self.offsets[stream] + stop;
        let path = self.values.chunks(self.channels).take(points.end).skip(points.start);
        let times = self.times.as_ref().map(|times| &times[points]);
        reference::embed(&path.map(Vec::from).collect(), &self.chain, times)
    }

    /// The reference row of a slice.
    pub fn row(&self, slice: Slice) -> Vec<f64> {
        self.row_of(&self.embedded(slice))
    }

    /// The reference row of an embedded path.
    pub fn row_of(&self, path: &Path) -> Vec<f64> {
        match &self.columns {
            Columns::Signature => reference::signature(path, self.depth),
            Columns::Log(basis) => reference::logsignature(path, self.depth, *basis),
            Columns::Words(chosen) => {
                let words = reference::words(path[0].len(), self.depth);
                let all = reference::signature(path, self.depth);
                let column = |word| words.iter().position(|other| other == word).unwrap();
                chosen.iter().map(|word| all[column(word)]).collect()
            }
        }
    }

    pub fn rows(&self, window: Option<&Window>) -> Vec<f64> {
        self.slices(window).into_iter().flat_map(|slice| self.row(slice)).collect()
    }
}
