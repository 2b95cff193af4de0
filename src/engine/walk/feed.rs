//! Feeding the walk: the points of a tile become embedded increments in lanes, a chunk at a time.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::lookahead::Lookahead;
use super::tile::{Extent, Tile};
use crate::algebra::program::read_ahead;
use crate::engine::Engine;
use crate::engine::plan::Plan;
use crate::engine::plan::pass::{BLOCK, Phase};
use crate::engine::scratch::Scratch;
use crate::error::Result;
use crate::simd::{LANES, Lane, Lanes, Real, SimdLevel, Vector, transpose_square, with_simd};
use crate::streams::pattern::{Form, Part, Pattern};

/// About the most raw increments in a chunk, which leaves the first cache to the walk.
const CHUNK_VECTORS: usize = 384;

/// Embedded increments: channel `c` at step `t` is `increments[c * stride + t]`.
#[derive(Clone, Copy)]
pub(crate) struct Steps<'a> {
    pub increments: &'a [Lanes],
    /// Narrow, so that the compiler sees that indices cannot overflow.
    pub stride: u32,
    pub count: usize,
    /// Whether the channels keep to their phases, from an even step.
    pub phased: bool,
}

impl<'a> Steps<'a> {
    /// The steps of each block of this length, which is a power of two.
    #[inline(always)]
    pub fn blocks(
        self,
        length: usize,
    ) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        (0..(self.count + length - 1) >> length.ilog2()).map(move |index| Self {
            increments: &self.increments[index * length..],
            count: length.min(self.count - index * length),
            ..self
        })
    }

    /// The count of a block, which the compiler can then see to be short.
    #[inline(always)]
    pub fn count(self) -> usize {
        assert!(self.count <= BLOCK);
        self.count
    }

    /// Where the increments of a letter are, in a block.
    #[inline(always)]
    pub fn place(self, letter: u32) -> Range<usize> {
        let start = letter as usize * self.stride as usize;
        start..start + self.count()
    }

    /// The increments of a channel, in a chunk.
    #[inline(always)]
    pub fn channel(self, channel: usize) -> &'a [Lanes] {
        &self.increments[channel * self.stride as usize..][..self.count]
    }

    /// The increments of the first `N` of these letters, in a block.
    #[inline(always)]
    pub fn rows<const N: usize>(self, letters: &[u32]) -> [&'a [Lanes]; N] {
        let mut rows = [self.increments; N];
        for (row, &letter) in rows.iter_mut().zip(letters) {
            *row = &self.increments[self.place(letter)];
        }
        rows
    }

    /// The first step at which a phase moves, and the distance to each next.
    #[inline(always)]
    pub fn moving(self, phase: Phase) -> (usize, usize) {
        let skips = self.phased && phase != Phase::Any;
        (usize::from(skips && phase == Phase::Odd), 1 + usize::from(skips))
    }
}

/// A run of a tile's steps that is loaded at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk {
    pub part: Part,
    /// In the body: the first raw step, and how many there are.
    pub first: usize,
    pub raw_steps: usize,
}

/// The chunks of a tile that are still to come. A chain of adaptors would cost a short tile dearly.
pub(crate) struct Chunks {
    head: bool,
    body: Range<usize>,
    tail: bool,
    size: usize,
}

impl Iterator for Chunks {
    type Item = Chunk;

    #[inline(always)]
    fn next(&mut self) -> Option<Chunk> {
        let end = |part| Chunk { part, first: 0, raw_steps: 0 };
        if std::mem::take(&mut self.head) {
            return Some(end(Part::Head));
        }
        let (first, raw_steps) = (self.body.start, self.size.min(self.body.len()));
        self.body.start += raw_steps;
        match raw_steps {
            0 => std::mem::take(&mut self.tail).then_some(end(Part::Tail)),
            _ => Some(Chunk { part: Part::Body, first, raw_steps }),
        }
    }
}

/// Where a pattern's increments go.
#[derive(Debug)]
pub(crate) struct Layout {
    /// Raw steps in a full chunk.
    pub chunk_steps: usize,
    /// The most embedded steps in any chunk.
    pub longest_chunk: usize,
    pub stride: usize,
    /// For each raw increment of a chunk, in memory order: its place.
    pub places: Vec<u32>,
    /// The first place of each move that repeats a raw increment or clock, and of its source.
    pub copies: Vec<(usize, usize)>,
    /// The first place of each move that is zero.
    stills: Vec<usize>,
    /// The first place and the channel of each move of a clock.
    ticks: Vec<(usize, usize)>,
    /// Of each channel, or empty if a raw step has an odd number of moves.
    pub phases: Vec<Phase>,
    /// The vectors that a chunk needs.
    pub vectors: usize,
}

impl Layout {
    pub fn new(pattern: &Pattern) -> Self {
        let (period, channels) = (pattern.steps(Part::Body), pattern.channels());
        let fitting = (CHUNK_VECTORS / pattern.columns * period).clamp(BLOCK / 4, BLOCK);
        let chunk_steps = ((1 << fitting.ilog2()) / period).max(1);
        let ends = pattern.steps(Part::Head).max(pattern.steps(Part::Tail));
        let longest_chunk = ends.max(chunk_steps * period);
        // An odd stride that is far from a power of two spreads the channels over the cache.
        let stride = (longest_chunk + longest_chunk / 8) | 1;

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
            places.extend(homes.map(|home| (home + step * period) as u32));
        }
        places.resize(places.len().next_multiple_of(LANES), spare as u32);
        Self {
            chunk_steps,
            longest_chunk,
            stride,
            places,
            copies,
            stills,
            ticks,
            phases,
            vectors: spare + 1,
        }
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
    pub fn new(engine: &'a Engine) -> Result<Self> {
        let (level, pattern, layout) = (engine.level, &engine.chain.last, engine.layout());
        Ok(Self { level, pattern, layout, rows: Scratch::new(layout.vectors)?, padded: Vec::new() })
    }

    /// The chunks of a tile that a plan walks, in order.
    #[inline(always)]
    pub fn chunks(&self, tile: &Tile<T>, plan: &Plan) -> Chunks {
        let walks_ends = tile.extent == Extent::Whole && plan.ends.is_none();
        let [head, tail] =
            [Part::Head, Part::Tail].map(|end| walks_ends && self.pattern.steps(end) > 0);
        Chunks { head, body: 0..tile.longest, tail, size: self.layout.chunk_steps }
    }

    #[inline(always)]
    pub fn load(&mut self, tile: &Tile<T>, chunk: Chunk) -> Steps<'_> {
        if chunk.part == Part::Body {
            self.load_body(tile, chunk.first, chunk.raw_steps);
        } else {
            self.load_end(tile, chunk.part);
        }
        self.loaded(chunk)
    }

    /// [`Self::load`] for a tile whose body has just been walked, and may still be there.
    pub fn reload(&mut self, tile: &Tile<T>, chunk: Chunk) -> Steps<'_> {
        if chunk.raw_steps == tile.longest { self.loaded(chunk) } else { self.load(tile, chunk) }
    }

    #[inline(always)]
    fn loaded(&self, chunk: Chunk) -> Steps<'_> {
        let phased = chunk.part == Part::Body;
        let count = self.pattern.steps(chunk.part) * if phased { chunk.raw_steps } else { 1 };
        Steps { increments: &self.rows, stride: self.layout.stride as u32, count, phased }
    }

    fn load_body(&mut self, tile: &Tile<T>, first: usize, raw_steps: usize) {
        with_simd!(self.level, simd => {
            let chunk = Chunk { part: Part::Body, first, raw_steps };
            self.load_raw(simd, tile, chunk);
            self.derive(simd, tile, chunk);
        });
    }

    /// Aims at the next chunk of a long leg, or else at the start of the next tile of an array.
    #[inline(always)]
    pub fn look_past(&self, tile: &Tile<T>, chunk: Chunk, lookahead: &mut Lookahead) {
        let (done, most) = (chunk.first + chunk.raw_steps, self.layout.chunk_steps);
        let (first, points) = match tile.longest - done {
            0 => (LANES * (tile.longest + 1), most.min(tile.longest) + 1),
            left => (done + 1, most.min(left)),
        };
        let columns = self.pattern.columns;
        let address = |lane: usize| {
            let leg = &tile.legs[lane];
            leg.stream.values.as_ptr().wrapping_add((leg.first + first) * columns)
        };
        lookahead.start(address, points * columns);
    }

    /// Subtracts each point from the next, a square of values and lanes at a time, and transposes.
    #[inline(always)]
    fn load_raw<S: Simd>(&mut self, simd: S, tile: &Tile<T>, chunk: Chunk) {
        let (columns, width) = (self.pattern.columns, S::f64s::LEN);
        let count = (chunk.raw_steps * columns).next_multiple_of(width);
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
        let sign = S::f64s::splat(simd, if self.pattern.summed { 0.0 } else { -1.0 });
        let (rows, places) = (&mut *self.rows, &self.layout.places[..count]);
        for first_lane in (0..LANES / width).map(|round| round * width) {
            // Runs of one length show the compiler that no load is out of bounds.
            let (mut before, mut here) = (sources, sources);
            for lane in 0..width {
                let source = sources[first_lane + lane];
                (before[lane], here[lane]) = (&source[..count], &source[columns..][..count]);
            }
            let mut first = 0;
            while first + width <= count {
                let (own, mut increments) = (first..first + width, [sign; LANES]);
                let places = read_ahead(&places[own.clone()], rows);
                for lane in 0..width {
                    let here = T::read(simd, &here[lane][own.clone()]);
                    increments[lane] =
                        T::read(simd, &before[lane][own.clone()]).mul_add(sign, here);
                }
                let increments = transpose_square(simd, increments);
                for at in 0..width {
                    increments[at].write(&mut rows[places[at] as usize], first_lane);
                }
                first += width;
            }
        }
        if tile.shortest < chunk.first + chunk.raw_steps {
            self.mask_ended(simd, tile, chunk);
        }
    }

    /// Stills the legs that have ended.
    #[inline(always)]
    fn mask_ended<S: Simd>(&mut self, simd: S, tile: &Tile<T>, chunk: Chunk) {
        let (rows, columns) = (&mut *self.rows, self.pattern.columns);
        let (lengths, zero) =
            (tile.gather(|leg| leg.steps as f64).load(simd), Lanes::ZERO.load(simd));
        for step in tile.shortest.saturating_sub(chunk.first)..chunk.raw_steps {
            let moves = lengths.simd_gt((chunk.first + step) as f64);
            for &place in &self.layout.places[step * columns..][..columns] {
                let increment = &mut rows[place as usize];
                *increment = Lanes::of(moves.select(increment.load(simd), zero));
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

    fn load_end(&mut self, tile: &Tile<T>, part: Part) {
        with_simd!(self.level, simd => for channel in 0..self.pattern.channels() {
            for step in 0..self.pattern.steps(part) {
                self.rows[channel * self.layout.stride + step] =
                    self.end_increment(simd, tile, (part, step), channel);
            }
        });
    }

    /// How far a channel moves at a step of the head or tail, in the legs that reach that end.
    #[inline(always)]
    pub fn end_increment<S: Simd>(
        &self,
        simd: S,
        tile: &Tile<T>,
        (part, step): (Part, usize),
        channel: usize,
    ) -> Lanes {
        let (pattern, form) = (self.pattern, self.pattern.moves(part, step)[channel]);
        let column = pattern.tracks[channel].column;
        if form == Form::ZERO {
            return Lanes::ZERO;
        }
        let moved = tile.gather(|leg| match leg.reaches(part) {
            true => form.at(simd, pattern.end_value(&leg.stream, part, column)),
            false => 0.0,
        });
        match column == pattern.columns {
            true => pattern.scaled(simd, channel, moved, tile.durations()),
            false => moved,
        }
    }
}
