//! Feeding the walk: the points of a tile become embedded increments in lanes, a chunk at a time.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::kernel::BLOCK;
use super::tile::{Extent, Tile};
use crate::engine::Engine;
use crate::engine::scratch::Scratch;
use crate::simd::{LANES, Lane, Lanes, Real, SimdLevel, prefetch, transpose, with_simd};
use crate::streams::pattern::{Part, Pattern};

/// The vectors in a chunk should leave most of the first cache to the walk.
const CHUNK_VECTORS: usize = 128;
const MAX_CHUNK_STEPS: usize = 64;

/// The steps at which a channel may move. Lead-lag and its kin keep each still half the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Any,
    Even,
    Odd,
}

/// Embedded increments: channel `c` at step `t` is `rows[c * stride + t]`.
pub(crate) struct Steps<'a> {
    pub rows: &'a [Lanes],
    pub stride: usize,
    pub count: usize,
    /// Empty unless the count is even and some channel has a phase.
    pub phases: &'a [Phase],
}

/// A run of a tile's steps that is loaded at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk {
    pub part: Part,
    /// In the body: the first raw step, and how many there are.
    pub first: usize,
    pub raw_steps: usize,
}

/// Where a pattern's increments go.
#[derive(Debug)]
pub(crate) struct Layout {
    /// Raw steps in a full chunk.
    pub chunk_steps: usize,
    pub stride: usize,
    /// For each raw increment of a chunk, in memory order: its place and its raw step.
    pub places: Vec<(u32, f32)>,
    /// The first place of each move that repeats a raw increment or clock, and of its source.
    pub copies: Vec<(usize, usize)>,
    /// The first place of each move that is zero.
    stills: Vec<usize>,
    /// The first place and the channel of each move of a clock.
    ticks: Vec<(usize, usize)>,
    phases: Vec<Phase>,
    /// The vectors that a chunk needs.
    pub vectors: usize,
}

impl Layout {
    pub fn new(pattern: &Pattern) -> Self {
        let (period, channels) = (pattern.steps(Part::Body), pattern.channels());
        let fitting = (CHUNK_VECTORS / (period * channels)).min(MAX_CHUNK_STEPS);
        let chunk_steps = (fitting / BLOCK * BLOCK).max(BLOCK.div_ceil(period));
        let ends = pattern.steps(Part::Head).max(pattern.steps(Part::Tail));
        let stride = ends.max(chunk_steps * period);

        let mut homes = vec![None; pattern.columns];
        let (mut copies, mut stills, mut ticks) = (Vec::new(), Vec::new(), Vec::new());
        let mut moves_at = vec![[false; 2]; channels];
        for step in 0..period {
            for (channel, form) in pattern.moves(Part::Body, step).iter().enumerate() {
                let place = channel * stride + step;
                moves_at[channel][step % 2] |= form.here != 0.0;
                match homes.get_mut(pattern.tracks[channel].column) {
                    _ if form.here == 0.0 => stills.push(place),
                    None => ticks.push((place, channel)),
                    Some(Some(home)) => copies.push((place, *home)),
                    Some(home) => *home = Some(place),
                }
            }
        }
        let phase = |moves: &[bool; 2]| match moves {
            [true, true] => Phase::Any,
            [true, false] => Phase::Even,
            [false, _] => Phase::Odd,
        };
        let phases = moves_at.iter().map(phase).filter(|_| period.is_multiple_of(2)).collect();

        let spare = channels * stride;
        let mut places = Vec::new();
        for step in 0..chunk_steps {
            let homes = homes.iter().map(|home| home.expect("every raw channel moves"));
            places.extend(homes.map(|home| ((home + step * period) as u32, step as f32)));
        }
        places.resize(places.len().next_multiple_of(LANES), (spare as u32, 0.0));
        Self { chunk_steps, stride, places, copies, stills, ticks, phases, vectors: spare + 1 }
    }
}

/// Reads tiles for one pattern.
pub(crate) struct Feed<'a, T> {
    pub level: SimdLevel,
    pub pattern: &'a Pattern,
    pub layout: &'a Layout,
    rows: Scratch,
    /// Padded copies of legs whose buffers end too soon for whole vector loads.
    padded: Vec<T>,
}

impl<'a, T: Real> Feed<'a, T> {
    pub fn new(engine: &'a Engine) -> Self {
        let (level, pattern, layout) = (engine.level, &engine.chain.last, engine.layout());
        Self { level, pattern, layout, rows: Scratch::new(layout.vectors), padded: Vec::new() }
    }

    /// The chunks of a tile, in order.
    #[inline]
    pub fn chunks(&self, tile: &Tile<T>) -> impl DoubleEndedIterator<Item = Chunk> + use<T> {
        let end = |part| {
            let wanted = tile.extent == Extent::Whole && self.pattern.steps(part) > 0;
            wanted.then_some(Chunk { part, first: 0, raw_steps: 0 })
        };
        let (size, longest) = (self.layout.chunk_steps, tile.longest);
        let body = (0..longest).step_by(size).map(move |first| Chunk {
            part: Part::Body,
            first,
            raw_steps: size.min(longest - first),
        });
        end(Part::Head).into_iter().chain(body).chain(end(Part::Tail))
    }

    pub fn load(&mut self, tile: &Tile<T>, chunk: Chunk) -> Steps<'_> {
        let (mut count, mut phases) = (self.pattern.steps(chunk.part), &[][..]);
        if chunk.part == Part::Body {
            with_simd!(self.level, simd => {
                self.load_raw(simd, tile, chunk);
                self.derive(simd, tile, chunk);
            });
            (count, phases) = (count * chunk.raw_steps, &self.layout.phases);
        } else {
            with_simd!(self.level, simd => self.load_end(simd, tile, chunk.part));
        }
        Steps { rows: &self.rows, stride: self.layout.stride, count, phases }
    }

    /// Subtracts each point from the next, eight values of each leg at a time, and transposes.
    #[inline(always)]
    fn load_raw<S: Simd>(&mut self, simd: S, tile: &Tile<T>, chunk: Chunk) {
        let columns = self.pattern.columns;
        let count = (chunk.raw_steps * columns).next_multiple_of(LANES);
        let needed = count + columns;
        let mut sources = [&[][..]; LANES];
        let mut all_fit = true;
        for (source, leg) in sources.iter_mut().zip(&tile.legs) {
            // A leg that has ended is masked, so any of its points will do.
            let first = leg.first + if chunk.first < leg.steps { chunk.first } else { 0 };
            *source = &leg.stream.values[first * columns..];
            all_fit &= source.len() >= needed;
        }
        if !all_fit {
            self.padded.resize(LANES * needed, T::default());
            for (source, padded) in sources.iter_mut().zip(self.padded.chunks_exact_mut(needed)) {
                if source.len() < needed {
                    padded[..source.len()].copy_from_slice(source);
                    *source = padded;
                }
            }
        }
        let sources = sources.map(|source| &source[..needed]);
        let ragged = tile.shortest < chunk.first + chunk.raw_steps;
        let zero = f64x8::splat(simd, 0.0);
        let mut remaining = zero;
        if ragged {
            remaining = tile.gather(|leg| leg.steps as f64).load(simd) - chunk.first as f64;
        }
        let sign = f64x8::splat(simd, if self.pattern.summed { 0.0 } else { -1.0 });
        // The next chunk of a long leg, or else the same place in the next tile of an array.
        let ahead = if chunk.first + chunk.raw_steps < tile.longest {
            count
        } else {
            (LANES * (tile.longest + 1) - chunk.first) * columns
        };
        let rows = &mut *self.rows;
        for (group, places) in self.layout.places[..count].as_chunks::<LANES>().0.iter().enumerate()
        {
            let at = group * LANES;
            let mut increments = [zero; LANES];
            for (increment, source) in increments.iter_mut().zip(sources) {
                let (Some(before), Some(here)) =
                    (source[at..].first_chunk(), source[at + columns..].first_chunk())
                else {
                    unreachable!("every source has the needed length")
                };
                prefetch(source.as_ptr().wrapping_add(at + columns + ahead));
                *increment = T::load(simd, before).mul_add(sign, T::load(simd, here));
            }
            for (mut increment, &(place, step)) in transpose(increments).into_iter().zip(places) {
                if ragged {
                    increment = remaining.simd_gt(f64::from(step)).select(increment, zero);
                }
                rows[place as usize] = Lanes::of(increment);
            }
        }
    }

    /// Fills the moves that are not raw increments themselves.
    #[inline(always)]
    fn derive<S: Simd>(&mut self, simd: S, tile: &Tile<T>, chunk: Chunk) {
        let (layout, period) = (self.layout, self.pattern.steps(Part::Body));
        let rows = &mut *self.rows;
        for &(place, source) in &layout.copies {
            for step in 0..chunk.raw_steps {
                rows[place + step * period] = rows[source + step * period];
            }
        }
        for &place in &layout.stills {
            for step in 0..chunk.raw_steps {
                rows[place + step * period] = Lanes::ZERO;
            }
        }
        for &(place, channel) in &layout.ticks {
            let mut scale = Lanes::splat(1.0);
            if tile.extent == Extent::Whole {
                scale = self.pattern.scaled(simd, channel, scale, tile.durations());
            }
            let counted = tile.legs[0].stream.times.is_none();
            for step in 0..chunk.raw_steps {
                let at = chunk.first + step;
                rows[place + step * period] = if counted && at < tile.shortest {
                    scale
                } else {
                    let elapsed = tile.gather(|leg| match at < leg.steps {
                        true => leg.stream.between(leg.first + at, leg.first + at + 1),
                        false => 0.0,
                    });
                    elapsed.mul(simd, scale)
                };
            }
        }
    }

    #[inline(always)]
    fn load_end<S: Simd>(&mut self, simd: S, tile: &Tile<T>, part: Part) {
        let pattern = self.pattern;
        let reaches = tile.gather(|leg| f64::from(leg.reaches(part)));
        let durations = tile.durations();
        for (channel, track) in pattern.tracks.iter().enumerate() {
            let here = tile.gather(|leg| match leg.reaches(part) {
                true => pattern.end_value(&leg.stream, part, track.column),
                false => 0.0,
            });
            for step in 0..pattern.steps(part) {
                let moved = pattern.moves(part, step)[channel].at(simd, here).mul(simd, reaches);
                self.rows[channel * self.layout.stride + step] =
                    pattern.scaled(simd, channel, moved, durations);
            }
        }
    }
}
