//! The kernel through the crate's own interface, on one thread: `cargo bench`.

use divan::{Bencher, counter::ItemsCount};
use streamsig::{History, LiveBank, RunningSignature, SimdLevel, Stamp, Streams, Transform};

/// Streams, points, channels and depth.
const SHAPES: [[usize; 4]; 5] =
    [[1, 100, 3, 4], [4096, 10, 2, 4], [512, 128, 4, 5], [256, 100, 20, 3], [64, 256, 2, 10]];

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    divan::main();
}

fn values(count: usize) -> Vec<f64> {
    (0..count).map(|i| ((i * i) as f64).sin()).collect()
}

fn time(bencher: Bencher, [count, points, channels, depth]: [usize; 4], level: SimdLevel) {
    let transform = Transform::builder(channels, depth).simd(level).build().unwrap();
    let values = values(count * points * channels);
    let streams = Streams::equal(&values, points, channels).unwrap();
    let mut rows = transform.compute(&streams).unwrap();
    bencher.counter(ItemsCount::new(count)).bench_local(|| transform.write(&streams, &mut rows));
}

#[divan::bench(args = SHAPES)]
fn signature(bencher: Bencher, shape: [usize; 4]) {
    time(bencher, shape, SimdLevel::chosen().unwrap());
}

#[divan::bench(args = SimdLevel::available().into_iter().map(SimdLevel::name))]
fn simd_level(bencher: Bencher, name: &str) {
    let level = SimdLevel::available().into_iter().find(|level| level.name() == name);
    time(bencher, SHAPES[2], level.unwrap());
}

#[divan::bench(args = [History::All, History::Points(1000)])]
fn tick(bencher: Bencher, history: History) {
    let mut running = RunningSignature::new(Transform::signature(3, 4).unwrap(), history).unwrap();
    let values = values(3000);
    let mut points = values.chunks(3).cycle();
    bencher.bench_local(|| running.push(points.next().unwrap(), Stamp::None));
}

const KEYS: usize = 500;

/// Times batches that come a second apart, each with a read of all rows, at 3 channels and depth 3.
fn time_bank(bencher: Bencher, history: History, batches: &[Vec<usize>]) {
    let mut bank = LiveBank::new(Transform::signature(3, 3).unwrap(), &[history]).unwrap();
    let (all, values) = (Vec::from_iter(0..KEYS), values(97 * 3 * KEYS));
    let (mut rows, mut coverage) = (vec![0.0; KEYS * bank.width()], vec![Default::default(); KEYS]);
    let mut batches = batches.iter().cycle().zip(values.chunks(3 * KEYS).cycle()).zip(0..);
    let mut tick = || {
        let ((keys, points), second) = batches.next().unwrap();
        let stamp = |_| Stamp::Nanos(second * 1_000_000_000);
        bank.update(keys, &points[..3 * keys.len()], stamp).unwrap();
        bank.read(&all, |_| None, &mut rows, &mut coverage).unwrap();
    };
    (0..7000).for_each(|_| tick());
    bencher.bench_local(tick);
}

/// A tick for each of 500 keys.
#[divan::bench(args = [History::Duration(299.0), History::Duration(2999.0), History::Fading(300.0)], sample_count = 10, sample_size = 3000)]
fn bank(bencher: Bencher, history: History) {
    time_bank(bencher, history, &[Vec::from_iter(0..KEYS)]);
}

/// So many ticks, for keys that come in no order and may repeat.
#[divan::bench(args = [20, KEYS], sample_count = 10, sample_size = 3000)]
fn bank_scattered(bencher: Bencher, ticks: usize) {
    let keys: Vec<_> =
        values(1009 * ticks).iter().map(|value| (value.abs() * 1e9) as usize % KEYS).collect();
    time_bank(
        bencher,
        History::Duration(299.0),
        &Vec::from_iter(keys.chunks(ticks).map(Vec::from)),
    );
}

/// What the bank saves: the signatures of 500 windows of 300 points.
#[divan::bench]
fn bank_recomputed(bencher: Bencher) {
    time(bencher, [KEYS, 300, 3, 3], SimdLevel::chosen().unwrap());
}
