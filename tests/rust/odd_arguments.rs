//! Whatever the arguments, a call gives finite numbers or an error: it never panics or aborts.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use streamsig::{
    Algebra, Embedder, Embedding, Error, History, Moments, Queries, Result, RunningSignature,
    Stamp, Streams, Times, Transform, Window, lyndon_words, shuffle, standard_cut, words,
};

use crate::cases::{BASES, embedding, seeded};

/// Outputs past this length are passed too short, which must be refused.
const LONGEST: usize = 1 << 16;

fn config() -> ProptestConfig {
    ProptestConfig { cases: 16 * seeded().cases, ..seeded() }
}

fn count() -> impl Strategy<Value = usize> + Clone {
    let odd = select(&[0, 0, 65, 1 << 25, 1 << 32, 1 << 63, usize::MAX - 1, usize::MAX]);
    prop_oneof![8 => 1..4usize, 1 => odd]
}

fn number() -> impl Strategy<Value = f64> {
    let odd = select(&[0.0, f64::NAN, f64::INFINITY, f64::MIN, f64::MAX, 1e100, 5e-324]);
    prop_oneof![20 => -2.0..9.0, 1 => odd]
}

fn nanos() -> impl Strategy<Value = i64> {
    prop_oneof![-9..9i64, select(&[i64::MIN, i64::MAX])]
}

fn chain() -> impl Strategy<Value = Vec<Embedding>> {
    let lag = vec(count().prop_map(|c| c.wrapping_sub(1)), 0..3);
    let lead_lag = lag.prop_map(|lag| Embedding::LeadLag { lag: Some(lag) });
    vec(prop_oneof![8 => embedding(), 1 => lead_lag], 0..3)
}

prop_compose! {
    fn transform()(
        (channels, depth, chain) in (count(), count(), chain()),
        basis in option::weighted(0.3, select(BASES)),
        words in option::weighted(0.2, vec(vec(count(), 0..3), 0..3)),
    ) -> Result<Transform> {
        // Wide streams at depth 4 are within the limits, but slow.
        let depth = if channels == 65 { 0 } else { depth };
        let mut builder = Transform::builder(channels, depth).embed(chain);
        if let Some(basis) = basis {
            builder = builder.log(basis);
        }
        if let Some(words) = words {
            builder = builder.words(words);
        }
        builder.build()
    }
}

/// Runs a call on an output of `length`, and checks that it is filled or the error says something.
#[track_caller]
fn check(length: usize, call: impl FnOnce(&mut [f64]) -> Result<()>) {
    let mut out = vec![f64::NAN; length.min(LONGEST)];
    match call(&mut out) {
        Ok(()) => {
            assert!(length <= LONGEST && out.iter().all(|value| value.is_finite()), "{out:?}")
        }
        Err(error) => assert!(error.to_string().len() > 15),
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn layouts(length in 0..13usize, points in count(), channels in count(), mut offsets in vec(count(), 0..4)) {
        let values = vec![1.0; length];
        let parts = [&values[..], &values[length / 2..]];
        offsets.sort();
        let layouts = [
            Streams::single(&values, channels),
            Streams::equal(&values, points, channels),
            Streams::ragged(&values, &offsets, channels),
            Streams::separate(&parts, channels),
        ];
        for streams in layouts.into_iter().flatten() {
            assert_eq!((0..streams.len()).map(|i| streams.points(i)).sum::<usize>(), streams.total_points());
            let _ = streams.with_times(Times::Seconds(&values));
            if let Ok(transform) = Transform::signature(channels, 2) {
                assert_eq!(transform.compute(&streams).unwrap(), vec![0.0; streams.len() * transform.width()]);
            }
        }
    }

    #[test]
    fn transforms(
        transform in transform(),
        (values, mut seconds, mut stamps) in (vec(number(), 12), vec(number(), 12), vec(nanos(), 12)),
        (kind, clock, a, b) in (0..7usize, 0..3usize, count(), count()),
        (duration, weights, cotangent) in (option::of(number()), vec(number(), 2), number()),
    ) {
        let Ok(transform) = transform else { return Ok(()) };
        seconds.sort_by(f64::total_cmp);
        stamps.sort();
        for channels in 1..4 {
            let streams = Streams::equal(&values, 6 / channels, channels).unwrap();
            let times = [Times::Seconds(&seconds[..12 / channels]), Times::Nanos(&stamps[..12 / channels])];
            let Ok(streams) = times.get(clock).map_or(Ok(streams), |&t| streams.with_times(t)) else {
                continue;
            };
            let (ranges, asked) = ([a..b, 0..a], [Some(a.wrapping_sub(1)), None].repeat(6));
            let at = Some(Queries::new(&asked[..12 / channels], times[clock % 2]));
            let window = &[
                Window::Sliding { length: a, step: b },
                Window::Expanding { step: a },
                Window::Blocks { steps: a },
                Window::Dyadic { levels: a },
                Window::Intervals(&ranges),
                Window::Trailing { duration, at: None },
                Window::Trailing { duration, at },
            ][kind];
            let width = transform.width();
            let size = window.count(&streams).unwrap_or(1) * width;
            check(2 * width, |out| transform.write(&streams, out));
            check(a, |out| transform.write(&streams, out));
            check(size, |out| transform.write_windows(&streams, window, out));
            check(width, |out| transform.moments(&streams, Some(&weights)).map(|m| out.copy_from_slice(&m.mean)));
            check(12, |out| transform.vjp_windows(&streams, window, &vec![cotangent; size], out));
            check(12, |out| transform.vjp(&streams, &vec![cotangent; 2 * width], out));
            check(12, |out| transform.mean_vjp(&streams, Some(&weights), &vec![cotangent; width], out));
        }
    }

    #[test]
    fn embedders(channels in count(), chain in chain(), values in vec(number(), 6), points in count()) {
        let Ok(embedder) = Embedder::new(channels, &chain) else { return Ok(()) };
        assert!(embedder.points(points) >= points);
        if let Ok(streams) = Streams::single(&values, channels) {
            check(embedder.points(6 / channels) * embedder.channels(), |out| embedder.write(&streams, out));
        }
    }

    #[test]
    fn running(
        transform in transform(),
        history in prop_oneof![Just(History::All), count().prop_map(History::Points), number().prop_map(History::Duration)],
        ticks in vec((vec(number(), 0..7), 0..4usize, number(), nanos()), 0..12),
    ) {
        let Ok(mut running) = transform.and_then(|t| RunningSignature::new(t, history)) else {
            return Ok(());
        };
        for (points, kind, time, whole) in ticks {
            let stamp = [Stamp::None, Stamp::Seconds(time), Stamp::Whole(whole), Stamp::Nanos(whole)][kind];
            let before = running.value().map(Vec::from);
            if running.extend(&points, |_| stamp).is_err() {
                assert_eq!(running.value().map(Vec::from), before);
            }
            assert!(running.value().unwrap_or_default().iter().all(|value| value.is_finite()));
        }
    }

    #[test]
    fn algebra(channels in count(), depth in count(), basis in select(BASES), fill in vec(number(), 1..5), spare in 0..2usize) {
        let Ok(algebra) = Algebra::new(channels, depth) else { return Ok(()) };
        let (width, log_width) = (algebra.width(), algebra.log_width(basis));
        prop_assume!(width < 5000);
        let row = |length| fill.iter().copied().cycle().take(length + spare).collect::<Vec<_>>();
        check(width, |out| algebra.product(&row(width), &row(width), out));
        check(width, |out| algebra.inverse(&row(width), out));
        check(log_width, |out| algebra.log(&row(width), basis, out));
        check(width, |out| algebra.exp(&row(log_width), basis, out));
        check(channels * channels, |out| algebra.covariance(&row(width), out));
    }

    #[test]
    fn word_lists(channels in count(), depth in count(), u in vec(count(), 0..5), v in vec(count(), 0..5)) {
        assert!(standard_cut(&u).is_none_or(|cut| cut < u.len()));
        assert!(shuffle(&u, &v).unwrap().keys().all(|word| word.len() == u.len() + v.len()));
        if channels != 65 {
            assert_eq!(words(channels, depth).is_ok(), lyndon_words(channels, depth).is_ok());
        }
    }
}

#[test]
fn requests_past_the_limits_are_refused() {
    let too_large = |error| matches!(error, Some(Error::TooLarge { .. }));
    assert!(too_large(Transform::signature(2, 24).err()));
    assert!(too_large(Transform::logsignature(2, 23, BASES[0]).err()));
    assert!(too_large(Embedder::new(1, &vec![Embedding::LeadLag { lag: None }; 99]).err()));
    assert!(too_large(shuffle(&[0; 32], &[1; 32]).err()));
    assert!(too_large(shuffle(&[0; 65], &[]).err()));
    let transform = Transform::signature(2, 2).unwrap();
    assert!(too_large(RunningSignature::new(transform, History::Points(usize::MAX)).err()));
    assert!(Moments::new(2).merge(&Moments::new(3)).is_err());
}
