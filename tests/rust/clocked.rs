//! `Log`, `Scale`, and exact and fading windows agree with their definitions: in batches, in
//! gradients, and tick by tick.

use proptest::prelude::*;
use proptest::sample::select;
use streamsig::{
    Embedder, Embedding, Error, History, LiveBank, Queries, RunningSignature, Slice, Stamp,
    Streams, Times, Transform, Window,
};

use crate::cases::{Case, assert_close, case, seeded, window};
use crate::reference::{self, Path, add};

/// Cases with positive values, of which some repeat, that may take logarithms and be scaled.
fn adjusted(streams: usize, points: usize) -> impl Strategy<Value = Case> {
    (case(streams, points), 0..3usize, 0..5usize).prop_map(|(mut case, logs, scale_at)| {
        for at in 0..case.values.len() {
            let rests = at >= case.channels && at % 7 < 2;
            case.values[at] =
                if rests { case.values[at - case.channels] } else { case.values[at] + 1.0 };
        }
        let late_sum = case.chain.iter().skip(1).any(|later| *later == Embedding::CumSum);
        if !late_sum && scale_at < 4 {
            let first = usize::from(case.chain.first() == Some(&Embedding::CumSum));
            case.chain.insert(scale_at.clamp(first, case.chain.len()), Embedding::Scale);
        }
        if logs > 0 {
            case.chain.insert(0, Embedding::Log { channels: (logs == 1).then(|| vec![0]) });
        }
        case
    })
}

fn history() -> impl Strategy<Value = History> {
    use History::{All, Duration, Exact, Fading};
    let exact = [Exact(Some(0.3)), Exact(Some(1.5)), Exact(Some(4.0)), Exact(None)];
    select([&exact[..], &[All, Duration(0.2), Duration(1.5), Fading(0.6), Fading(5.0)]].concat())
}

fn window_of(history: History, at: Option<Queries>) -> Window {
    match history {
        History::Duration(duration) => Window::Trailing { duration: Some(duration), at },
        History::Exact(duration) => Window::Exact { duration, at },
        History::Fading(half_life) => Window::Fading { half_life, at },
        _ => Window::Trailing { duration: None, at },
    }
}

impl Case {
    fn time(&self, stream: usize, point: usize) -> f64 {
        self.times.as_ref().map_or(point as f64, |times| times[self.offsets[stream] + point])
    }

    /// The points of a slice with their logarithms taken, their times, and the other embeddings.
    fn logged(&self, Slice { stream, start, stop }: Slice) -> (Path, Vec<f64>, &[Embedding]) {
        let points = self.values.chunks(self.channels).skip(self.offsets[stream]);
        let mut path: Path = points.take(stop).skip(start).map(Vec::from).collect();
        let times = (start..stop).map(|point| self.time(stream, point)).collect();
        let [Embedding::Log { channels }, chain @ ..] = &self.chain[..] else {
            return (path, times, &self.chain);
        };
        for channel in channels.clone().unwrap_or((0..self.channels).collect()) {
            path.iter_mut().for_each(|point| point[channel] = point[channel].ln());
        }
        (path, times, chain)
    }

    /// The embedded path of a slice's row at the time `now`.
    fn path_at(&self, slice: Slice, history: History, now: f64) -> Path {
        let (mut path, mut times, chain) = self.logged(slice);
        match history {
            History::Exact(duration) => {
                times[0] = times[0].max(now - duration.unwrap_or(f64::INFINITY));
                times.push(now);
                path.push(path[path.len() - 1].clone());
            }
            History::Fading(half_life) => {
                let (raw, clock) = (path.clone(), times.clone());
                for at in 1..path.len() {
                    let weight = ((clock[at] - now) / half_life).exp2();
                    times[at] = times[at - 1] + weight * (clock[at] - clock[at - 1]);
                    path[at] = match chain.first() {
                        Some(Embedding::CumSum) => add(&vec![0.0; self.channels], weight, &raw[at]),
                        _ => add(&path[at - 1], weight, &add(&raw[at], -1.0, &raw[at - 1])),
                    };
                }
            }
            _ => {}
        }
        scaled(&path, chain, &times)
    }

    fn row_at(&self, slice: Slice, history: History, now: f64, width: usize) -> Vec<f64> {
        if slice.stop == 0 {
            vec![0.0; width]
        } else {
            self.row_of(&self.path_at(slice, history, now))
        }
    }

    /// The rows of a window, at each point or at the given times.
    fn rows_at(&self, window: &Window, history: History, at: &[f64], width: usize) -> Vec<f64> {
        let row = |(index, slice): (usize, Slice)| {
            let now =
                at.get(index).copied().unwrap_or_else(|| self.time(slice.stream, slice.stop - 1));
            self.row_at(slice, history, now, width)
        };
        self.slices(Some(window)).into_iter().enumerate().flat_map(row).collect()
    }

    /// Whether the history takes these embeddings, with a clock that the reference can follow.
    fn suits(&self, history: History) -> bool {
        let chain =
            self.chain.iter().filter(|e| !matches!(e, Embedding::Log { .. } | Embedding::Scale));
        let late_clock =
            chain.skip(1).any(|e| matches!(e, Embedding::Time { .. } | Embedding::TimeJoined));
        !late_clock && RunningSignature::new(self.transforms().next().unwrap(), history).is_ok()
    }

    /// Queries at ticks, between them, before the first and after the last, in no order.
    fn queries(&self) -> (Vec<Option<usize>>, Vec<f64>) {
        let ask = |query: usize| {
            let stream = query * 5 % (self.offsets.len() - 1);
            let point = query * 7 % (self.offsets[stream + 1] - self.offsets[stream]);
            ((query != 3).then_some(stream), self.time(stream, point) + [0.0, 0.1, 2.0][query % 3])
        };
        (0..14).map(ask).unzip()
    }
}

/// Embeds a path. The channels that `Scale` leaves alone are those that a path of zeros also has.
fn scaled(path: &Path, chain: &[Embedding], times: &[f64]) -> Path {
    let Some(at) = chain.iter().position(|embedding| *embedding == Embedding::Scale) else {
        return reference::embed(path, chain, Some(times));
    };
    let zeros = vec![vec![0.0; path[0].len()]; path.len()];
    let [mut path, clocks] =
        [path, &zeros].map(|path| reference::embed(path, &chain[..at], Some(times)));
    for channel in (0..path[0].len()).filter(|&c| clocks.iter().all(|point| point[c] == 0.0)) {
        let squares: f64 =
            path.windows(2).map(|ends| (ends[1][channel] - ends[0][channel]).powi(2)).sum();
        path.iter_mut()
            .for_each(|point| point[channel] /= if squares > 0.0 { squares.sqrt() } else { 1.0 });
    }
    reference::embed(&path, &chain[at + 1..], (at == 0).then_some(times))
}

fn assert_rows(got: &[f64], want: &[f64], width: usize) {
    assert_eq!(got.len(), want.len());
    got.chunks(width).zip(want.chunks(width)).for_each(|(got, want)| assert_close(got, want, 1e-8));
}

/// Compares a gradient with differences of the transform's own rows, away from still channels.
fn check_gradient(case: &Case, window: &Window) {
    let scattered =
        |count: usize| -> Vec<f64> { (1..=count).map(|i| ((i * i) as f64).sin()).collect() };
    let direction = scattered(case.values.len());
    let values = add(&case.values, 0.1, &scattered(2 * case.values.len())[case.values.len()..]);
    let transform = case.transforms().next().unwrap();
    let rows = |step: f64| {
        transform.compute_windows(&case.streams(&add(&values, step, &direction)), window).unwrap()
    };
    let (cotangent, mut gradient) = (scattered(rows(0.0).len()), vec![f64::NAN; values.len()]);
    transform.vjp_windows(&case.streams(&values), window, &cotangent, &mut gradient).unwrap();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let slope = |step: f64| dot(&add(&rows(step), -1.0, &rows(-step)), &cotangent) / (2.0 * step);
    assert_close(&[dot(&gradient, &direction)], &[(4.0 * slope(5e-7) - slope(1e-6)) / 3.0], 1e-5);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn whole_streams_and_their_mean(case in adjusted(20, 12)) {
        let paths: Vec<_> = case.slices(None).into_iter().map(|s| case.path_at(s, History::All, 0.0)).collect();
        let (streams, mut points) = (case.streams(&case.values), paths.concat().concat());
        points.fill(f64::NAN);
        Embedder::new(case.channels, &case.chain).unwrap().write(&streams, &mut points).unwrap();
        assert_close(&points, &paths.concat().concat(), 1e-11);
        let want: Vec<_> = paths.iter().map(|path| case.row_of(path)).collect();
        for transform in case.transforms() {
            assert_rows(&transform.compute(&streams).unwrap(), &want.concat(), transform.width());
            let share = |mean: Vec<f64>, row: &Vec<f64>| add(&mean, 1.0 / want.len() as f64, row);
            let mean = want.iter().fold(vec![0.0; transform.width()], share);
            assert_close(&transform.moments(&streams, None).unwrap().mean, &mean, 1e-8);
        }
    }

    #[test]
    fn any_window(case in adjusted(3, 24), window in window()) {
        let transform = case.transforms().next().unwrap();
        let got = transform.compute_windows(&case.streams(&case.values), &window).unwrap();
        assert_rows(&got, &case.rows_at(&window, History::All, &[], transform.width()), transform.width());
        check_gradient(&case, &window);
    }

    #[test]
    fn windows_by_the_clock(case in adjusted(3, 24), history in history(), asks in any::<bool>()) {
        prop_assume!(case.suits(history));
        let (streams, times) = if asks { case.queries() } else { Default::default() };
        let window = window_of(history, asks.then(|| Queries::new(&streams, Times::Seconds(&times))));
        let width = case.transforms().next().unwrap().width();
        let want = case.rows_at(&window, history, &times, width);
        for transform in case.transforms() {
            assert_rows(&transform.compute_windows(&case.streams(&case.values), &window).unwrap(), &want, width);
        }
        check_gradient(&case, &window);
    }

    #[test]
    fn a_running_signature_answers_queries(case in adjusted(1, 30), history in history()) {
        prop_assume!(case.suits(history));
        let transform = case.transforms().next().unwrap();
        let mut running = RunningSignature::new(transform.clone(), history).unwrap();
        let mut unread = running.clone();
        let each = case.rows_at(&window_of(history, None), history, &[], transform.width());
        for (index, point) in case.values.chunks(case.channels).enumerate() {
            let stamp = case.times.as_ref().map_or(Stamp::None, |times| Stamp::Seconds(times[index]));
            running.push(point, stamp).unwrap();
            unread.push(point, stamp).unwrap();
            let so_far = Case { offsets: vec![0, index + 1], ..case.clone() };
            for lag in [1.2, 0.0, 0.1, 3.0] {
                let now = [case.time(0, index) + lag];
                let window = window_of(history, Some(Queries::new(&[Some(0)], Times::Seconds(&now))));
                let want = so_far.rows_at(&window, history, &now, transform.width());
                assert_close(running.value_at(Stamp::Seconds(now[0])).unwrap(), &want, 1e-8);
            }
            let passed = running.value_at(Stamp::Seconds(case.time(0, index) - 0.01));
            assert_eq!(passed, Err(Error::Forgotten { stream: 0 }));
            assert_close(running.value().unwrap(), &each[index * transform.width()..][..transform.width()], 1e-8);
            assert_eq!(running.value(), unread.value());
        }
    }

    #[test]
    fn a_bank_is_its_running_signatures(case in adjusted(5, 20), histories in [history(), history()], batch in 1..12usize) {
        prop_assume!(histories.iter().all(|&history| case.suits(history)));
        let (transform, keys) = (case.transforms().next().unwrap(), Vec::from_iter(0..case.offsets.len()));
        let mut bank = LiveBank::new(transform.clone(), &histories).unwrap();
        let alone = histories.map(|history| RunningSignature::new(transform.clone(), history).unwrap());
        let mut alone = vec![alone; keys.len()];
        let ticks = case.slices(None).into_iter().flat_map(|s| (0..s.stop).map(move |point| (point, s.stream)));
        let mut ticks: Vec<_> = ticks.collect();
        ticks.sort_unstable();
        for ticks in ticks.chunks(batch) {
            let point = |&(point, key): &(usize, usize)| &case.values[(case.offsets[key] + point) * case.channels..][..case.channels];
            let stamp = |tick: usize| Stamp::Seconds(case.time(ticks[tick].1, ticks[tick].0));
            let (own, points): (Vec<_>, Vec<_>) = ticks.iter().map(|tick| (tick.1, point(tick))).unzip();
            let (known, spoiled) = (bank.keys().len(), [&own[..], &own[..1]].concat());
            let late = |tick: usize| if tick < ticks.len() { stamp(tick) } else { Stamp::Seconds(-1.0) };
            let refused = bank.update(&spoiled, &[&points[..], &points[..1]].concat().concat(), late);
            assert_eq!((refused, bank.keys().len()), (Err(Error::TimeOrder { stream: 0, point: ticks.len() }), known));
            bank.update(&own, &points.concat(), stamp).unwrap();
            for (tick, &key) in own.iter().enumerate() {
                alone[key].iter_mut().for_each(|running| running.push(points[tick], stamp(tick)).unwrap());
            }
            let (mut rows, mut coverage) = (vec![f64::NAN; keys.len() * bank.width()], vec![Default::default(); 2 * keys.len()]);
            bank.read(&keys, |_| None, &mut rows, &mut coverage).unwrap();
            for (row, running) in rows.chunks(bank.width() / 2).zip(alone.iter_mut().flatten()) {
                assert_close(&row[..transform.width()], running.value().unwrap(), 1e-12);
            }
        }
    }
}

/// One channel moves and then rests for 1,000 half-lives, while the other goes on.
#[test]
fn a_scaled_channel_keeps_its_shape_across_a_gap() {
    let (values, times) = ([0.0, 0.0, 3.0, 1.0, 7.0, 1.0, 7.0, 3.0], [0.0, 1.0, 1.0, 1001.0]);
    let streams = Streams::single(&values, 2).unwrap().with_times(Times::Seconds(&times)).unwrap();
    let transform = Transform::builder(2, 4).embed([Embedding::Scale]).build().unwrap();
    let want = reference::signature(&vec![vec![0.0, 0.0], vec![1.4, 0.0], vec![1.4, 1.0]], 4);
    let at = Some(Queries::new(&[Some(0)], Times::Seconds(&[5000.0])));
    for at in [None, at] {
        let rows =
            transform.compute_windows(&streams, &Window::Fading { half_life: 1.0, at }).unwrap();
        assert_close(&rows[rows.len() - want.len()..], &want, 1e-14);
    }
}

#[test]
fn what_has_no_meaning_is_refused() {
    let build = |chain: &[Embedding]| Transform::builder(1, 2).embed(chain.to_vec()).build();
    let log = Embedding::Log { channels: None };
    assert!(build(&[Embedding::Scale, log.clone()]).is_err());
    assert!(build(&[Embedding::Scale, Embedding::CumSum]).is_err());
    let streams = Streams::single(&[1.0, 0.0], 1).unwrap();
    let refused = build(&[log]).unwrap().compute(&streams);
    assert_eq!(refused, Err(Error::NotPositive { stream: 0, point: 1, channel: 0, value: 0.0 }));
    let fading = Window::Fading { half_life: 1.0, at: None };
    for embedding in
        [Embedding::Basepoint, Embedding::Visibility, Embedding::Time { normalize: true }]
    {
        assert!(build(&[embedding]).unwrap().compute_windows(&streams, &fading).is_err());
    }
    let exact = Window::Exact { duration: Some(1.0), at: None };
    assert!(build(&[Embedding::CumSum]).unwrap().compute_windows(&streams, &exact).is_err());
}
