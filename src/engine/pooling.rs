//! The classifier's features: signatures of sliding windows, pooled as soon as they are walked.
//!
//! Streams of one length go eight at a time. A view turns them into increments once, and each
//! window is then only an offset into those.

use std::ops::Range;

use fearless_simd::{Simd, f32x8, i32x8, prelude::*};

use crate::control::Control;
use crate::engine::plan::Plan;
use crate::engine::walk::feed::Steps;
use crate::engine::walk::kernel::walk;
use crate::engine::walk::tile::Extent;
use crate::engine::{Engine, Goal};
use crate::error::{Error, Result, check_length};
use crate::simd::{LANES, Lane, Lanes, SimdLevel, with_simd};

/// A view has time and two mixtures of the channels.
pub(crate) const LETTERS: usize = 3;
pub(crate) const DEPTH: usize = 4;
/// Where each level's columns start, and where the last ends.
const LEVELS: [usize; DEPTH + 1] = [0, 3, 12, 39, 120];
/// The greatest, the least, the mean, the mean of the early windows less that of the late, the
/// share of the windows over a threshold, and the place of the greatest.
const POOLS: usize = 6;

/// Streams are standardized, so a smaller value is rounding, which a root would blow up.
const ROUNDING: f32 = 1e-13;
/// Added to a window's squared size, so that scaling leaves a nearly still window nearly still.
const STILL: f64 = 1e-4;

/// One way to look at a stream: two mixtures of its channels, at one resolution.
pub(crate) struct View<'a> {
    /// A weight for each channel, in the first mixture and then in the second.
    pub weights: &'a [f64],
    /// The words to pool, as columns of the signature.
    pub words: &'a [i64],
    /// One for each word.
    pub thresholds: &'a [f64],
    /// The points that it looks at.
    pub span: Range<usize>,
    /// Whether each window is brought to one size, so that only its shape counts.
    pub scaled: bool,
    /// How many points the second mixture lags the first.
    pub delay: usize,
    /// How many points are averaged into one.
    pub block: usize,
    /// How often the averages are differenced to give the increments: 0 walks their running sums.
    pub differences: usize,
    /// The increments in a window.
    pub steps: usize,
}

impl View<'_> {
    fn blocks(&self) -> usize {
        self.span.len().saturating_sub(self.delay).checked_div(self.block).unwrap_or(0)
    }

    fn windows(&self) -> usize {
        (self.blocks() + 1).saturating_sub(self.differences.saturating_add(self.steps))
    }

    fn fits(&self, points: usize, channels: usize) -> bool {
        self.weights.len() == 2 * channels
            && self.thresholds.len() == self.words.len()
            && self.words.iter().all(|word| (0..LEVELS[DEPTH] as i64).contains(word))
            && self.span.end <= points
            && self.steps > 0
            && self.windows() > 0
    }

    /// Writes a row of increments for each letter, from `points` laid out channel by channel.
    #[inline(always)]
    fn increments<S: Simd>(&self, simd: S, points: &[Lanes], rows: &mut [Lanes]) {
        let length = rows.len() / LETTERS;
        let (time, mixtures) = rows.split_at_mut(length);
        time[..self.blocks()].fill(Lanes::splat(1.0 / self.steps as f64));
        let weights = self.weights.chunks_exact(self.weights.len() / 2);
        for ((row, weights), first) in
            mixtures.chunks_exact_mut(length).zip(weights).zip([self.delay, 0])
        {
            let (row, first) = (&mut row[..self.blocks()], self.span.start + first);
            row.fill(Lanes::ZERO);
            for (channel, &weight) in points.chunks_exact(length).zip(weights) {
                if weight == 0.0 {
                    continue;
                }
                let weight = Lanes::splat(weight / self.block as f64);
                for (average, block) in
                    row.iter_mut().zip(channel[first..].chunks_exact(self.block))
                {
                    for point in block {
                        *average = point.mul_add(simd, weight, *average);
                    }
                }
            }
            for _ in 0..self.differences {
                for t in 1..row.len() {
                    row[t - 1] = row[t - 1].mul_add(simd, Lanes::splat(-1.0), row[t]);
                }
            }
        }
    }

    /// What a word of each degree in the mixtures is multiplied by, in the window that starts `rows`.
    #[inline(always)]
    fn factors<S: Simd>(&self, simd: S, rows: &[Lanes], stride: usize) -> [Lanes; DEPTH + 1] {
        let mut factors = [Lanes::splat(1.0); DEPTH + 1];
        if self.scaled {
            let mut squares = Lanes::splat(STILL);
            for letter in 1..LETTERS {
                for &step in &rows[letter * stride..][..self.steps] {
                    squares = step.mul_add(simd, step, squares);
                }
            }
            let factor = Lanes::of(factors[0].load(simd) / squares.load(simd).sqrt());
            for degree in 1..=DEPTH {
                factors[degree] = factors[degree - 1].mul(simd, factor);
            }
        }
        factors
    }
}

/// What the windows so far amount to, for one word in eight streams.
struct Pool {
    /// The root that undoes the word's length.
    power: f32,
    /// How many of its letters are not time.
    degree: usize,
    threshold: f32,
    greatest: [f32; LANES],
    least: [f32; LANES],
    /// Of the early windows, and of the late.
    sums: [[f32; LANES]; 2],
    over_threshold: [f32; LANES],
    greatest_window: [f32; LANES],
}

impl Pool {
    fn new(word: usize, threshold: f64) -> Self {
        let length = LEVELS.partition_point(|&start| start <= word);
        let letter = |place| (word - LEVELS[length - 1]) / LETTERS.pow(place) % LETTERS;
        Self {
            power: 1.0 / length as f32,
            degree: (0..length as u32).filter(|&place| letter(place) > 0).count(),
            threshold: threshold as f32,
            greatest: [f32::MIN; LANES],
            least: [f32::MAX; LANES],
            sums: [[0.0; LANES]; 2],
            over_threshold: [0.0; LANES],
            greatest_window: [0.0; LANES],
        }
    }

    #[inline(always)]
    fn absorb<S: Simd>(&mut self, simd: S, values: &Lanes, window: usize, late: bool) {
        let roots = signed_power(simd, values, self.power);
        let sum = &mut self.sums[usize::from(late)];
        (roots + f32x8::load_array_ref(simd, sum)).store_array(sum);
        let count = f32x8::load_array_ref(simd, &self.over_threshold);
        let over = roots.simd_gt(self.threshold);
        over.select(count + 1.0, count).store_array(&mut self.over_threshold);
        let greatest = f32x8::load_array_ref(simd, &self.greatest);
        let (here, before) =
            (f32x8::splat(simd, window as f32), f32x8::load_array_ref(simd, &self.greatest_window));
        roots.simd_gt(greatest).select(here, before).store_array(&mut self.greatest_window);
        roots.max(greatest).store_array(&mut self.greatest);
        roots.min(f32x8::load_array_ref(simd, &self.least)).store_array(&mut self.least);
    }

    fn finish(&self, lane: usize, windows: usize) -> [f32; POOLS] {
        let [early, late, over, place] =
            [self.sums[0], self.sums[1], self.over_threshold, self.greatest_window]
                .map(|total| total[lane] / windows as f32);
        [self.greatest[lane], self.least[lane], early + late, early - late, over, place]
    }
}

/// Signed powers, to within 7%: a float's bits are nearly its logarithm.
/// They rise steadily with the value, which is all that a feature needs, and cost next to nothing.
#[inline(always)]
fn signed_power<S: Simd>(simd: S, values: &Lanes, power: f32) -> f32x8<S> {
    const ONE: f32 = 1f32.to_bits() as f32;
    let (low, high) = values.load(simd).split();
    let values = low.narrow(high);
    let sizes = (values.abs() - ROUNDING).max(0.0);
    let logarithms: f32x8<S> = sizes.bitcast::<i32x8<S>>().to_float();
    let bits: i32x8<S> = (logarithms * power + ONE * (1.0 - power)).to_int();
    bits.bitcast::<f32x8<S>>().copysign(values)
}

/// Writes each pool of each word of each view, for each stream. `values` has the shape (streams,
/// `points`, `channels`), and the engine is that of the plain signature of a view.
pub(crate) fn pool(
    engine: &Engine,
    control: Control,
    (values, points, channels): (&[f64], usize, usize),
    views: &[View],
    out: &mut [f32],
) -> Result<()> {
    let width = POOLS * views.iter().map(|view| view.words.len()).sum::<usize>();
    if channels == 0 || width == 0 || !views.iter().all(|view| view.fits(points, channels)) {
        return Err(Error::argument("views", "do not fit these streams"));
    }
    let size = points * channels;
    check_length("out", out.len(), values.len() / size * width)?;
    control.for_chunks(out, LANES * width, |first, rows| {
        let mut tile = vec![Lanes::ZERO; size];
        let streams = values[first / width * size..].chunks_exact(size);
        for (lane, stream) in streams.take(LANES).enumerate() {
            for (t, point) in stream.chunks_exact(channels).enumerate() {
                for (channel, &value) in point.iter().enumerate() {
                    tile[channel * points + t].0[lane] = value;
                }
            }
        }
        let mut increments = vec![Lanes::ZERO; LETTERS * points];
        let mut column = 0;
        for view in views {
            control.check()?;
            with_simd!(engine.level, simd => view.increments(simd, &tile, &mut increments));
            let kind = engine.tile_cost(Goal::Rows).kind(view.steps);
            let plan = engine.plan((Goal::Rows, Extent::Body, kind), control)?;
            let pools = pool_windows(engine.level, plan, view, &increments);
            for (lane, row) in rows.chunks_exact_mut(width).enumerate() {
                let columns = row[column..].as_chunks_mut().0;
                for (columns, pool) in columns.iter_mut().zip(&pools) {
                    *columns = pool.finish(lane, view.windows());
                }
            }
            column += POOLS * pools.len();
        }
        Ok(())
    })
}

/// Completion needs no guard here, since what it can lose is under [`ROUNDING`].
fn pool_windows(level: SimdLevel, plan: &Plan, view: &View, increments: &[Lanes]) -> Vec<Pool> {
    let stride = increments.len() / LETTERS;
    let windows = view.windows();
    let mut sums = vec![Lanes::ZERO; plan.schedule.sum_vectors()];
    let mut slots = vec![Lanes::ZERO; plan.readout.slots];
    let words = view.words.iter().map(|&word| word as usize);
    let mut pools: Vec<_> = words.zip(view.thresholds).map(|(w, &t)| Pool::new(w, t)).collect();
    for window in 0..windows {
        slots[..plan.schedule.slots].fill(Lanes::ZERO);
        let steps = Steps {
            increments: &increments[window..],
            stride: stride as u32,
            count: view.steps,
            phased: false,
        };
        walk(level, &plan.schedule, steps, (&mut sums, &mut slots), || ());
        plan.completion.run(level, &mut slots);
        let late = 2 * window >= windows;
        with_simd!(level, simd => {
            let factors = view.factors(simd, &increments[window..], stride);
            for (pool, &word) in pools.iter_mut().zip(view.words) {
                let value = slots[plan.readout.columns[word as usize] as usize];
                pool.absorb(simd, &value.mul(simd, factors[pool.degree]), window, late);
            }
        });
    }
    pools
}
