//! The kernel through the crate's own interface, on one thread: `cargo bench`.

use divan::{Bencher, counter::ItemsCount};
use streamsig::{History, RunningSignature, SimdLevel, Stamp, Streams, Transform};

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
