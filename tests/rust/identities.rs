//! The identities of signatures, and the algebra that expresses them.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use streamsig::{Algebra, Basis, SimdLevel, Streams, Transform, lyndon_words, shuffle, words};

use crate::cases::{BASES, assert_close, path, seeded};
use crate::reference::{self, Path};

const TOLERANCE: f64 = 1e-11;

fn path_and_depth() -> impl Strategy<Value = (Path, usize)> {
    ((1..=4usize).prop_flat_map(|channels| path(channels, 1..30)), 1..=5usize)
}

fn signature(path: &[Vec<f64>], depth: usize) -> Vec<f64> {
    let (channels, values) = (path[0].len(), path.concat());
    let streams = Streams::single(&values, channels).unwrap();
    Transform::signature(channels, depth).unwrap().compute(&streams).unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn chen((path, depth) in path_and_depth(), cut: Index) {
        let (algebra, cut) = (Algebra::new(path[0].len(), depth).unwrap(), cut.index(path.len()));
        let (early, late) = (signature(&path[..=cut], depth), signature(&path[cut..], depth));
        let mut joined = vec![f64::NAN; algebra.width()];
        algebra.product(&early, &late, &mut joined).unwrap();
        assert_close(&joined, &reference::signature(&path, depth), TOLERANCE);
    }

    #[test]
    fn reversal((path, depth) in path_and_depth()) {
        let algebra = Algebra::new(path[0].len(), depth).unwrap();
        let backwards: Path = path.iter().rev().cloned().collect();
        let mut inverse = vec![f64::NAN; algebra.width()];
        algebra.inverse(&signature(&path, depth), &mut inverse).unwrap();
        assert_close(&inverse, &signature(&backwards, depth), TOLERANCE);
    }

    #[test]
    fn shuffles((path, _) in path_and_depth(), u: Index, v: Index) {
        let (channels, row) = (path[0].len(), signature(&path, 5));
        let [all, short, long] = [5, 2, 3].map(|depth| words(channels, depth).unwrap());
        let term = |word: &Vec<usize>| row[all.iter().position(|other| other == word).unwrap()];
        let (u, v) = (u.get(&short), v.get(&long));
        let sum = shuffle(u, v).unwrap().iter().map(|(word, &n)| n as f64 * term(word)).sum();
        assert_close(&[sum], &[term(u) * term(v)], TOLERANCE);
    }

    #[test]
    fn log_and_exp((path, depth) in path_and_depth(), basis in select(BASES)) {
        let (algebra, row) = (Algebra::new(path[0].len(), depth).unwrap(), signature(&path, depth));
        let (mut log, mut back) = (vec![f64::NAN; algebra.log_width(basis)], vec![0.0; row.len()]);
        algebra.log(&row, basis, &mut log).unwrap();
        assert_close(&log, &reference::logsignature(&path, depth, basis), TOLERANCE);
        algebra.exp(&log, basis, &mut back).unwrap();
        assert_close(&back, &row, TOLERANCE);
    }

    #[test]
    fn the_covariance_of_two_streams(a in path(2, 1..9), b in path(2, 1..9)) {
        let sum = reference::add(&signature(&a, 4), 1.0, &signature(&b, 4));
        let expected: Vec<_> = sum.iter().map(|sum| sum / 2.0).collect();
        let gap = reference::add(&signature(&a, 2), -1.0, &signature(&b, 2));
        let want: Vec<_> = gap.iter().flat_map(|u| gap.iter().map(move |v| u * v / 4.0)).collect();
        let mut got = vec![f64::NAN; want.len()];
        Algebra::new(2, 4).unwrap().covariance(&expected, &mut got).unwrap();
        assert_close(&got, &want, TOLERANCE);
    }

    #[test]
    fn words_come_in_column_order(channels in 1..5usize, depth in 1..6usize) {
        assert_eq!(words(channels, depth).unwrap(), reference::words(channels, depth));
        assert_eq!(lyndon_words(channels, depth).unwrap(), reference::lyndon_words(channels, depth));
    }
}

#[test]
fn a_call_large_enough_for_threads_gives_the_same_bits_on_any_number() {
    let values: Vec<_> = (0..120_000).map(|i| f64::from(i).sqrt().sin()).collect();
    for (level, points) in SimdLevel::available().into_iter().flat_map(|l| [(l, 20), (l, 40_000)]) {
        let transform = Transform::builder(3, 4).simd(level).build().unwrap();
        let streams = Streams::equal(&values, points, 3).unwrap();
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| transform.compute(&streams).unwrap())
        });
        assert_eq!(one, three);
        let first = values[..3 * points].chunks(3).map(Vec::from).collect();
        assert_close(&one[..transform.width()], &reference::signature(&first, 4), TOLERANCE);
    }
}

#[test]
fn the_adjoints_of_the_algebra_match_differences() {
    type Forward<'a> = &'a dyn Fn(&[f64], &mut [f64]) -> streamsig::Result<()>;
    type Back<'a> = &'a dyn Fn(&[f64], &[f64], &mut [f64]) -> streamsig::Result<()>;
    let values = |count: usize, seed: f64| -> Vec<f64> {
        (0..count).map(|i| (seed * (i + 1) as f64).sin() / 2.0).collect()
    };
    // Enough rows for several tasks.
    for (channels, depth, rows) in [(1, 5, 3), (3, 1, 3), (2, 5, 400), (4, 3, 2)] {
        let algebra = Algebra::new(channels, depth).unwrap();
        let check = |inputs: usize, outputs: usize, forward: Forward, back: Back| {
            let (x, direction) = (values(rows * inputs, 1.7), values(rows * inputs, 2.9));
            let (cotangent, mut gradient) = (values(rows * outputs, 0.7), vec![9.0; x.len()]);
            let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
            let loss = |step: f64| {
                let moved: Vec<_> = x.iter().zip(&direction).map(|(x, d)| x + step * d).collect();
                let mut out = vec![0.0; cotangent.len()];
                forward(&moved, &mut out).unwrap();
                dot(&out, &cotangent)
            };
            back(&x, &cotangent, &mut gradient).unwrap();
            let (got, want) = (dot(&gradient, &direction), (loss(1e-5) - loss(-1e-5)) / 2e-5);
            assert!((got - want).abs() < 1e-6 * (1.0 + want.abs()), "{got} is not {want}");
        };
        let (width, half) = (algebra.width(), rows * algebra.width());
        check(
            2 * width,
            width,
            &|x, out| algebra.product(&x[..half], &x[half..], out),
            &|x, c, g| algebra.product_vjp(&x[..half], &x[half..], c, g.split_at_mut(half).into()),
        );
        check(width, width, &|x, out| algebra.inverse(x, out), &|x, c, g| {
            algebra.inverse_vjp(x, c, g)
        });
        for basis in [Basis::Lyndon, Basis::Words, Basis::Tensor] {
            let narrow = algebra.log_width(basis);
            check(width, narrow, &|x, out| algebra.log(x, basis, out), &|x, c, g| {
                algebra.log_vjp(x, basis, c, g)
            });
            check(narrow, width, &|x, out| algebra.exp(x, basis, out), &|x, c, g| {
                algebra.exp_vjp(x, basis, c, g)
            });
        }
    }
}
