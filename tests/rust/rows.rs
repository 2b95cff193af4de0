//! Every way to get rows, means and gradients agrees with the reference, at every SIMD level.

use proptest::prelude::*;
use streamsig::{
    Embedder, Embedding, History, Queries, Real, RunningSignature, Slice, Stamp, Streams, Times,
    Transform, Window,
};

use crate::cases::{Case, assert_close, case, seeded, window};
use crate::reference::add;

// Relative to the largest entry, which in a log-signature is far below the terms that cancel.
const DOUBLE: f64 = 1e-9;
const SINGLE: f64 = 1e-7;

fn narrow(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Numbers with no pattern, which are exact in `f32`.
fn scattered(count: usize) -> Vec<f64> {
    (1..=count).map(|i| f64::from(((i * i) as f32).sin())).collect()
}

fn vjp<T: Real>(
    transform: &Transform,
    streams: &Streams<T>,
    window: Option<&Window>,
    cotangent: &[T],
    gradient: &mut [T],
) {
    match window {
        Some(window) => transform.vjp_windows(streams, window, cotangent, gradient).unwrap(),
        None => transform.vjp(streams, cotangent, gradient).unwrap(),
    }
}

fn check_rows(case: &Case, window: Option<&Window>) {
    let (want, singles) = (case.rows(window), narrow(&case.values));
    let (doubles, singles) = (case.streams(&case.values), case.streams(&singles));
    for transform in case.transforms() {
        let (mut wide, mut short) = (vec![f64::NAN; want.len()], vec![f32::NAN; want.len()]);
        if let Some(window) = window {
            transform.write_windows(&doubles, window, &mut wide).unwrap();
            transform.write_windows(&singles, window, &mut short).unwrap();
        } else {
            transform.write(&doubles, &mut wide).unwrap();
            transform.write(&singles, &mut short).unwrap();
        }
        for (row, want) in want.chunks(transform.width()).enumerate() {
            assert_close(&wide[row * want.len()..][..want.len()], want, DOUBLE);
            assert_close(&widen(&short[row * want.len()..][..want.len()]), want, SINGLE);
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn batches(case in case(20, 12)) {
        check_rows(&case, None);
    }

    #[test]
    fn a_few_long_streams(case in case(2, 150)) {
        check_rows(&case, None);
    }

    #[test]
    fn windows(case in case(3, 24), window in window()) {
        check_rows(&case, Some(&window));
    }

    #[test]
    fn every_layout_gives_the_same_rows(case in case(20, 12), points in 1..6usize) {
        let values = case.values.chunks_exact(points * case.channels).collect::<Vec<_>>();
        let offsets = (0..=values.len()).map(|i| i * points).collect();
        let case = Case { values: values.concat(), offsets, times: None, ..case.clone() };
        let equal = Streams::equal(&case.values, points, case.channels).unwrap();
        let (separate, want) = (Streams::separate(&values, case.channels).unwrap(), case.rows(None));
        for transform in case.transforms() {
            assert_close(&transform.compute(&equal).unwrap(), &want, DOUBLE);
            assert_close(&transform.compute(&separate).unwrap(), &want, DOUBLE);
        }
    }

    #[test]
    fn embedded_points(case in case(3, 12)) {
        let want = case.slices(None).into_iter().flat_map(|slice| case.embedded(slice).concat());
        let want: Vec<_> = want.collect();
        let mut got = vec![f64::NAN; want.len()];
        let embedder = Embedder::new(case.channels, &case.chain).unwrap();
        embedder.write(&case.streams(&case.values), &mut got).unwrap();
        assert_close(&got, &want, 1e-13);
    }

    #[test]
    fn weighted_moments(case in case(40, 6)) {
        let rows: Vec<_> = case.slices(None).into_iter().map(|slice| case.row(slice)).collect();
        let weights: Vec<_> = (1..=rows.len()).map(|i| (i % 4) as f64).collect();
        let total: f64 = weights.iter().sum();
        let columns = (0..rows[0].len()).map(|c| rows.iter().map(|row| row[c]).collect::<Vec<_>>());
        let (mean, squares): (Vec<_>, Vec<_>) = columns.map(|column| {
            let mean = dot(&column, &weights) / total;
            (mean, dot(&column.iter().map(|x| (x - mean).powi(2)).collect::<Vec<_>>(), &weights))
        }).unzip();
        for transform in case.transforms() {
            let moments = transform.moments(&case.streams(&case.values), Some(&weights)).unwrap();
            assert_eq!(moments.weight, total);
            assert_close(&moments.mean, &mean, DOUBLE);
            assert_close(&moments.squares, &squares, DOUBLE);
        }
    }

    #[test]
    fn gradients(case in case(10, 8), window in proptest::option::of(window())) {
        let (window, size) = (window.as_ref(), case.values.len());
        let (cotangent, direction) = (scattered(case.rows(window).len()), scattered(size));
        let loss = |step: f64| {
            let moved = Case { values: add(&case.values, step, &direction), ..case.clone() };
            dot(&moved.rows(window), &cotangent)
        };
        // A row is a polynomial of degree 6 at most, for which this difference is exact.
        let stencil = [(1.0, 45.0), (2.0, -9.0), (3.0, 1.0)];
        let slope = stencil.map(|(k, w)| w * (loss(k / 32.0) - loss(-k / 32.0)) * 32.0 / 60.0);
        for transform in case.transforms() {
            let (mut wide, mut short) = (vec![f64::NAN; size], vec![f32::NAN; size]);
            vjp(&transform, &case.streams(&case.values), window, &cotangent, &mut wide);
            assert_close(&[dot(&wide, &direction)], &[slope.iter().sum()], 1e-8);
            let singles = narrow(&case.values);
            vjp(&transform, &case.streams(&singles), window, &narrow(&cotangent), &mut short);
            assert_close(&widen(&short), &wide, 1e-6);
        }
    }

    #[test]
    fn the_gradient_of_a_mean_is_that_of_its_rows(case in case(20, 8)) {
        let streams = case.streams(&case.values);
        for transform in case.transforms() {
            let cotangent = scattered(transform.width());
            let shared: Vec<_> = cotangent.iter().map(|c| c / streams.len() as f64).collect();
            let (mut got, mut want) = (case.values.clone(), case.values.clone());
            transform.mean_vjp(&streams, None, &cotangent, &mut got).unwrap();
            transform.vjp(&streams, &shared.repeat(streams.len()), &mut want).unwrap();
            assert_close(&got, &want, DOUBLE);
        }
    }

    #[test]
    fn running_signatures(mut case in case(1, 24), kind in 0..3, length in 1..8usize) {
        case.chain.iter_mut().skip(1).filter(|e| **e == Embedding::CumSum).for_each(|later| {
            *later = Embedding::Basepoint;
        });
        let duration = length as f64 / 2.0;
        let time = |i: usize| case.times.as_ref().map_or(i as f64, |times| times[i]);
        let history = [History::All, History::Points(length), History::Duration(duration)];
        let oldest = |i: usize| match history[kind as usize] {
            History::All => 0,
            History::Points(_) => (i + 1).saturating_sub(length),
            _ => (0..i).rfind(|&j| time(i) - time(j) >= duration).unwrap_or(0),
        };
        for transform in case.transforms() {
            let mut running = RunningSignature::new(transform, history[kind as usize]).unwrap();
            for (i, point) in case.values.chunks(case.channels).enumerate() {
                let stamp = case.times.as_ref().map_or(Stamp::None, |t| Stamp::Seconds(t[i]));
                running.push(point, stamp).unwrap();
                assert!(running.push(&vec![f64::NAN; case.channels], stamp).is_err());
                let want = case.row(Slice { stream: 0, start: oldest(i), stop: i + 1 });
                assert_close(running.value().unwrap(), &want, DOUBLE);
            }
        }
    }
}

#[test]
fn windows_cut_where_they_say() {
    let times = Times::Seconds(&[0.0, 1.0, 1.0, 4.0, 5.0]);
    let streams = Streams::single(&[0.0; 5], 1).unwrap().with_times(times).unwrap();
    let cuts = |window: Window| -> Vec<_> {
        window.slices(&streams).unwrap().iter().map(|slice| slice.start..slice.stop).collect()
    };
    assert_eq!(cuts(Window::Sliding { length: 2, step: 3 }), [0..2, 3..5]);
    assert_eq!(cuts(Window::Expanding { step: 2 }), [0..3, 0..5]);
    assert_eq!(cuts(Window::Blocks { steps: 3 }), [0..4, 3..5]);
    assert_eq!(cuts(Window::Dyadic { levels: 2 }), [0..5, 0..3, 2..5]);
    assert_eq!(cuts(Window::Intervals(&[3..5, 1..2])), [3..5, 1..2]);
    let duration = Some(3.0);
    assert_eq!(cuts(Window::Trailing { duration, at: None }), [0..1, 0..2, 0..3, 2..4, 2..5]);
    let (streams, times) = (&[Some(0), Some(0), None], Times::Seconds(&[5.0, 0.0, 9.0]));
    let at = Some(Queries::new(streams, times));
    assert_eq!(cuts(Window::Trailing { duration, at }), [2..4, 0..0, 0..0]);
}
