//! Rough costs in processor cycles, by which the engine picks a route. They depend on shapes
//! alone, never on timings or threads, so a call always takes the same route.

use super::Walked;
use crate::algebra::program::building_cycles;
use crate::algebra::unrolled::Unrolled;
use crate::engine::Output;
use crate::simd::Registers;
use crate::streams::pattern::{Part, Pattern};
use crate::words::Shape;

/// Past this width the lanes' state would outgrow the result, so streams go one at a time.
const MAX_LANE_WIDTH: usize = 1 << 22;

/// Past this width the lanes' state leaves the second cache.
const CACHED_WIDTH: usize = 1 << 14;

/// A cost for each raw step, and one to finish.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Linear {
    pub step: f64,
    pub fixed: f64,
}

impl Linear {
    const NEVER: Self = Self { step: 0.0, fixed: f64::INFINITY };

    #[inline]
    pub fn of(self, steps: usize) -> f64 {
        self.step * steps as f64 + self.fixed
    }
}

/// The cost of one tile, by [`Walked`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct TileCost([Linear; 2]);

impl TileCost {
    #[inline]
    pub fn kind(&self, steps: usize) -> Walked {
        if self.0[0].of(steps) <= self.0[1].of(steps) { Walked::All } else { Walked::Lyndon }
    }

    #[inline]
    pub fn of(&self, steps: usize) -> f64 {
        self.of_kind(self.kind(steps), steps)
    }

    #[inline]
    pub fn of_kind(&self, kind: Walked, steps: usize) -> f64 {
        self.0[kind as usize].of(steps)
    }
}

#[derive(Debug)]
pub(crate) struct Costs {
    /// A tile of finished rows.
    pub rows: TileCost,
    /// A tile of whole tensors, which can be multiplied.
    pub tensors: TileCost,
    /// Walking one more word of a tile, on its own.
    pub repair: Linear,
    /// One stream by Horner's rule on its whole tensor.
    pub horner: Linear,
    /// One raw step on eight whole tensors.
    pub lane_step: f64,
    /// A product of tensors: in one stream, and in eight.
    pub product: f64,
    pub lane_product: f64,
    /// Building the plans, if that takes long.
    pub planning: f64,
    /// Whether lanes may be used when there is a choice.
    pub lanes_fit: bool,
}

impl Costs {
    pub fn new(pattern: &Pattern, output: &Output, registers: Registers) -> Self {
        // Arithmetic in lanes takes longer on narrow registers, and so does half of the rest.
        let narrow = registers.for_lanes().min(2) as f64;
        let (period, channels) = (pattern.steps(Part::Body) as f64, pattern.channels() as f64);
        let ends = (pattern.steps(Part::Head) + pattern.steps(Part::Tail)) as f64;
        let tile = |operations: f64, finishing: f64| {
            let (step, finishing) = (
                narrow * (0.65 * operations + 4.0 * channels + 2.0),
                finishing * narrow.midpoint(1.0),
            );
            Linear { step: period * step, fixed: (2.0 * ends + 1.0) * step + finishing + 400.0 }
        };
        let (shape, basis) = match output {
            Output::Signature(shape) => (shape, None),
            Output::Log(shape, basis) => (shape, Some(*basis)),
            Output::Words(words) => {
                let sum = |power| words.iter().map(|w| (w.len() as f64).powi(power)).sum::<f64>();
                let (subwords, cuts) = (sum(2) / 2.0, sum(3) / 4.0);
                return Self {
                    rows: TileCost([tile(sum(2) / 2.0, 4.0 * sum(0)), Linear::NEVER]),
                    tensors: TileCost([tile(cuts, 4.0 * subwords), Linear::NEVER]),
                    repair: Linear::NEVER,
                    horner: Linear::NEVER,
                    lane_step: period * 3.0 * cuts,
                    product: 2.0 * cuts + 50.0,
                    lane_product: 2.0 * cuts + 50.0,
                    planning: 0.0,
                    lanes_fit: true,
                };
            }
        };
        let (depth, width) = (shape.depth as f64, shape.width() as f64);
        let top = shape.level(shape.depth).len() as f64;
        let all = horner_operations(shape, |_| 1.0);
        let prefix_share = |length: f64| (1.1 + 1.6 / channels) / length;
        let lyndon =
            horner_operations(shape, |k| if k == depth { 1.0 / k } else { prefix_share(k) });
        // Deep plans also walk the words whose completion would amplify rounding.
        let lyndon = (lyndon * (1.0 + 0.25 * (depth - 7.0).max(0.0))).min(0.8 * all);
        let store = if shape.width() > CACHED_WIDTH { 11.0 } else { 7.5 };
        let complete = depth + 1.0;
        let tensors =
            TileCost([tile(all, store * width), tile(lyndon, (store + complete) * width + 150.0)]);
        let (mut rows, mut logarithm) = (tensors, 0.0);
        if let Some(basis) = basis {
            let columns = basis.width(shape) as f64;
            logarithm = 1.5 * depth * (columns + width - top);
            if basis.is_compact() {
                let finishing = store * columns + logarithm;
                rows = TileCost([
                    tile(all - top + top / depth, finishing),
                    tile(lyndon, finishing + complete * (width - top)),
                ]);
            }
        }
        let (horner_step, horner_start) = match Unrolled::suits_streams(shape) {
            true => (0.55 * all + 7.0 * channels + 12.0, 50.0),
            false => (0.23 * all + 9.0 * depth * depth + 2.0 * channels + 10.0, 300.0),
        };
        Self {
            rows,
            tensors,
            repair: Linear {
                step: narrow * period * (0.5 * depth * depth).max(4.0),
                fixed: 50.0 * depth,
            },
            horner: Linear {
                step: period * horner_step,
                fixed: ends * horner_step + width + logarithm + horner_start,
            },
            lane_step: narrow.midpoint(1.0) * period * 1.5 * all,
            product: width * (0.3 * depth + 10.0 / channels) + 500.0,
            lane_product: narrow.midpoint(1.0) * 1.2 * depth * width,
            planning: building_cycles(
                depth * width + basis.map_or(0.0, |basis| basis.terms(shape)),
            ),
            lanes_fit: shape.width() <= MAX_LANE_WIDTH,
        }
    }
}

/// The multiply-adds of one step, if `share(length)` of the words of each length are walked.
fn horner_operations(shape: &Shape, share: impl Fn(f64) -> f64) -> f64 {
    let level = |length: usize| {
        let words = shape.level(length).len() as f64 * share(length as f64).min(1.0);
        words * (2 * (shape.depth - length)).max(1) as f64
    };
    (1..=shape.depth).map(level).sum()
}
