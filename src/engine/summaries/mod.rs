//! Summaries of stretches of one stream: how they grow, join, fade and become rows. Running
//! signatures, fading and exact windows and `Scale` are all made of these steps.
//!
//! A summary is the tensor of the stretch's body, and then its *tallies*: under `Scale`, each raw
//! channel's summed squared steps, and where a tail needs them, its summed steps. Tallies add up
//! when stretches join.
//!
//! A fading summary under `Scale` is kept already scaled, with roots in place of squares. Otherwise
//! a channel that rests for a few hundred half-lives would underflow and lose its shape.

pub(crate) mod writer;

use fearless_simd::Fallback;

use crate::algebra::tensor::Side;
use crate::algebra::unrolled::{ORIGIN, Unrolled};
use crate::engine::Engine;
use crate::error::{Result, zeros};
use crate::simd::{Real, with_simd};
use crate::streams::Scaling;
use crate::streams::pattern::{Part, Pattern};
use crate::streams::window::ExactTimes;

/// What is left of a weight after `age`.
#[inline]
pub(crate) fn decay(age: f64, half_life: f64) -> f64 {
    if age == 0.0 { 1.0 } else { (-age / half_life).exp2() }
}

/// Fades a scaled channel's `root`, and adds new `squares` to it. Returns what the channel's earlier
/// steps are multiplied by.
#[inline]
pub(crate) fn fade_root(root: &mut f64, decay: f64, squares: f64) -> f64 {
    let faded = decay * *root;
    if squares == 0.0 {
        *root = faded;
        return 1.0;
    }
    *root = (faded * faded + squares).sqrt();
    faded / *root
}

/// The sizes and working memory for the summaries of one engine.
#[derive(Clone, Debug)]
pub(crate) struct Workspace {
    /// The length of a summary.
    pub size: usize,
    /// The length of its tensor, and the number of its squares.
    pub width: usize,
    pub squares: usize,
    unrolled: Option<Unrolled>,
    /// Whether each raw step is its own embedded step.
    is_plain: bool,
    /// Whether a raw step goes straight to the unrolled formula, and is all that a summary takes.
    direct: Option<Unrolled>,
    /// Whether [`Summarizer::finish`] has anything to do.
    pub finishes: bool,
    /// A value for each raw channel and the clock: the moves of a step, and factors.
    moves: Vec<f64>,
    factors: Vec<f64>,
    /// A value for each embedded channel.
    letters: Vec<f64>,
    scratch: Vec<f64>,
}

impl Workspace {
    pub fn new(engine: &Engine) -> Result<Self> {
        let (pattern, space) = (&engine.chain.last, engine.space());
        let (columns, width) = (pattern.columns, space.width());
        let squares = if engine.chain.scaling.is_some() { columns } else { 0 };
        let sums = if pattern.summed && pattern.steps(Part::Tail) > 0 { columns } else { 0 };
        let unrolled = Unrolled::of(engine.level, space);
        let is_plain = pattern.is_plain();
        Ok(Self {
            size: width + squares + sums,
            width,
            squares,
            unrolled,
            is_plain,
            direct: unrolled.filter(|_| is_plain && !pattern.summed),
            finishes: squares > 0 || engine.assembler().finishes(),
            moves: vec![0.0; columns + 1],
            factors: vec![1.0; columns + 1],
            letters: vec![0.0; pattern.channels()],
            scratch: zeros(engine.assembler().scratch().max(width))?,
        })
    }

    #[inline]
    pub fn on<'a>(&'a mut self, engine: &'a Engine) -> Summarizer<'a> {
        Summarizer { engine, pattern: &engine.chain.last, work: self }
    }
}

/// A [`Workspace`] with its engine.
pub(crate) struct Summarizer<'a> {
    pub engine: &'a Engine,
    pub pattern: &'a Pattern,
    pub work: &'a mut Workspace,
}

impl Summarizer<'_> {
    /// Adds the step between two points to some tallies.
    #[inline(always)]
    pub fn tally<T: Real>(&self, ends: [&[T]; 2], tallies: &mut [f64]) {
        let (squares, sums) = tallies.split_at_mut(self.work.squares);
        self.pattern.increments_between(ends, 0.0, |column, moved| {
            squares.get_mut(column).into_iter().for_each(|sum| *sum += moved * moved);
            sums.get_mut(column).into_iter().for_each(|sum| *sum += moved);
        });
    }

    /// Attaches the step between two points to a summary or, in its place, to a copy of `from`.
    #[inline(always)]
    pub fn step<T: Real>(
        &mut self,
        side: Side,
        (ends, elapsed): ([&[T]; 2], impl FnOnce() -> f64),
        from: Option<&[f64]>,
        summary: &mut [f64],
    ) {
        match (&self.work.direct, ends.map(T::as_wide)) {
            (Some(direct), [Some(start), Some(end)]) => {
                direct.attach[side as usize](start, end, from, summary);
            }
            _ => self.embedded_step(side, (ends, elapsed()), from, summary),
        }
        let width = self.work.width;
        if self.work.size > width {
            let tallies = &mut summary[width..];
            from.inspect(|from| tallies.copy_from_slice(&from[width..]));
            self.tally(ends, tallies);
        }
    }

    #[inline(never)]
    fn embedded_step<T: Real>(
        &mut self,
        side: Side,
        (ends, elapsed): ([&[T]; 2], f64),
        from: Option<&[f64]>,
        summary: &mut [f64],
    ) {
        self.read_step(ends, elapsed);
        self.attach((side, Part::Body), from, &mut summary[..self.work.width]);
    }

    /// As [`Self::step`] at the back, but the summary first fades by `decay`.
    #[inline]
    pub fn fading_step<T: Real>(
        &mut self,
        decay: f64,
        (ends, elapsed): ([&[T]; 2], f64),
        from: Option<&[f64]>,
        summary: &mut [f64],
    ) {
        let (tensor, roots) = summary.split_at_mut(self.work.width);
        if roots.is_empty() {
            self.dilate_evenly(decay, from, tensor);
            return self.step(Side::Back, (ends, || elapsed), None, tensor);
        }
        self.read_step(ends, elapsed);
        from.inspect(|from| roots.copy_from_slice(&from[tensor.len()..]));
        let Workspace { moves, factors, .. } = &mut *self.work;
        factors[roots.len()] = decay;
        for ((root, moved), factor) in roots.iter_mut().zip(moves).zip(factors) {
            *factor = fade_root(root, decay, *moved * *moved);
            *moved = if *root == 0.0 { 0.0 } else { *moved / *root };
        }
        self.apply_factors(from, tensor);
        self.attach((Side::Back, Part::Body), None, tensor);
    }

    /// Fades a summary by `decay`, with no new step.
    #[inline]
    pub fn fade(&mut self, decay: f64, summary: &mut [f64]) {
        if decay == 1.0 {
            return;
        }
        let Workspace { width, squares, factors, .. } = &mut *self.work;
        let (tensor, roots) = summary[..*width + *squares].split_at_mut(*width);
        factors.fill(decay);
        for (root, factor) in roots.iter_mut().zip(factors) {
            *factor = fade_root(root, decay, 0.0);
        }
        self.apply_factors(None, tensor);
    }

    /// The summary of one stretch and then another.
    #[inline(always)]
    pub fn join(&self, (a, b): (&[f64], &[f64]), out: &mut [f64]) {
        let width = self.work.width;
        self.product((a, b), out);
        for tally in width..self.work.size {
            out[tally] = a[tally] + b[tally];
        }
    }

    /// The product of the tensors that these summaries start with.
    #[inline(always)]
    pub fn product(&self, factors: (&[f64], &[f64]), out: &mut [f64]) {
        let formulas = (self.engine.level, self.work.unrolled.as_ref());
        self.engine.space().product_by(formulas, factors, out);
    }

    /// Multiplies each raw channel of a tensor's path, and then its clock, by one of `factors`.
    #[inline]
    pub fn dilate(&mut self, factors: &[f64], tensor: &mut [f64]) {
        self.work.factors.copy_from_slice(factors);
        self.apply_factors(None, tensor);
    }

    /// Gives an exact window its own ends in time. `first_step` holds the two points of its first
    /// step, if the summary leaves that out.
    #[inline]
    pub fn cut_and_hold<T: Real>(
        &mut self,
        first_step: Option<&[T]>,
        times: ExactTimes,
        summary: &mut [f64],
    ) {
        if let Some(points) = first_step {
            self.step(Side::Front, (self.pattern.step_ends(points), || times.first), None, summary);
        }
        if times.hold > 0.0 {
            self.work.moves.fill(0.0);
            self.work.moves[self.pattern.columns] = times.hold;
            self.attach((Side::Back, Part::Body), None, &mut summary[..self.work.width]);
        }
    }

    /// Turns the summary of a body into the tensor of the whole embedded path, followed by the root
    /// that `Scale` divides each raw channel by. `first` and `last` start at the path's end points.
    #[inline]
    pub fn finish<T: Real>(
        &mut self,
        [first, last]: [&[T]; 2],
        duration: f64,
        summary: &mut [f64],
    ) {
        let (pattern, scaling) = (self.pattern, self.engine.chain.scaling);
        let (columns, simd) = (pattern.columns, Fallback::new());
        let (tensor, tallies) = summary.split_at_mut(self.work.width);
        let (squares, sums) = tallies.split_at_mut(self.work.squares);
        let first = |column: usize| first[column].widen();
        let last = |column: usize| {
            sums.get(column).map_or(last[column].widen(), |sum| sum + first(column))
        };
        if pattern.steps(Part::Head) > 0 {
            (0..columns).for_each(|column| self.work.moves[column] = first(column));
            self.work.moves[columns] = 0.0;
            self.attach((Side::Front, Part::Head), None, tensor);
        }
        if pattern.steps(Part::Tail) > 0 {
            (0..columns).for_each(|column| self.work.moves[column] = last(column));
            self.work.moves[columns] = duration;
            self.attach((Side::Back, Part::Tail), None, tensor);
        }
        if scaling.is_some() || pattern.normalizes() {
            self.work.factors.fill(1.0);
            for (column, squares) in squares.iter_mut().enumerate() {
                *squares = scaling.map_or(0.0, |s| s.root(*squares, first(column), last(column)));
                self.work.factors[column] = Scaling::factor(*squares);
            }
            for (channel, letter) in self.work.letters.iter_mut().enumerate() {
                let factor = self.work.factors[pattern.tracks[channel].column];
                *letter = pattern.scaled(simd, channel, factor, duration);
            }
            self.apply_letters(None, tensor);
        }
        self.engine.assembler().settle_clocks(simd, duration, tensor);
    }

    #[inline(always)]
    fn read_step<T: Real>(&mut self, ends: [&[T]; 2], elapsed: f64) {
        let moves = &mut self.work.moves[..];
        self.pattern.increments_between(ends, elapsed, |column, moved| moves[column] = moved);
    }

    /// Attaches what a part of the pattern, which has some steps, makes of the workspace's `moves`.
    #[inline(always)]
    fn attach(&mut self, (side, part): (Side, Part), mut from: Option<&[f64]>, tensor: &mut [f64]) {
        let Workspace { unrolled, is_plain, moves, letters, scratch, .. } = &mut *self.work;
        let Some(unrolled) = unrolled else {
            from.inspect(|from| tensor.copy_from_slice(&from[..tensor.len()]));
            return self.engine.attach((side, part), moves, tensor, scratch);
        };
        let attach = unrolled.attach[side as usize];
        if *is_plain && part == Part::Body {
            return attach(ORIGIN, moves, from, tensor);
        }
        let mut steps = 0..self.pattern.steps(part);
        while let Some(step) = side.next(&mut steps) {
            self.pattern.step(Fallback::new(), (part, step), moves, letters);
            attach(ORIGIN, letters, from.take(), tensor);
        }
    }

    #[inline(always)]
    fn dilate_evenly(&mut self, factor: f64, from: Option<&[f64]>, tensor: &mut [f64]) {
        if let Some(unrolled) = &self.work.unrolled {
            return (unrolled.dilate)(&[factor; ORIGIN.len()], from, tensor);
        }
        self.work.letters.fill(factor);
        self.apply_letters(from, tensor);
    }

    #[inline]
    fn apply_factors(&mut self, from: Option<&[f64]>, tensor: &mut [f64]) {
        let Workspace { factors, letters, .. } = &mut *self.work;
        for (letter, track) in letters.iter_mut().zip(&self.pattern.tracks) {
            *letter = factors[track.column];
        }
        self.apply_letters(from, tensor);
    }

    #[inline]
    fn apply_letters(&mut self, from: Option<&[f64]>, tensor: &mut [f64]) {
        let Workspace { unrolled, letters, scratch, .. } = &mut *self.work;
        let Some(unrolled) = unrolled else {
            from.inspect(|from| tensor.copy_from_slice(&from[..tensor.len()]));
            return self.engine.dilate(letters, tensor, scratch);
        };
        (unrolled.dilate)(letters, from, tensor);
    }
}

impl Engine {
    /// Multiplies each embedded channel of a tensor's path by one of `letters`.
    fn dilate(&self, letters: &[f64], tensor: &mut [f64], scratch: &mut [f64]) {
        let words = &mut scratch[..tensor.len()];
        with_simd!(self.level, simd => {
            self.space().monomials(simd, letters, false, words);
            for (value, factor) in tensor.iter_mut().zip(&*words) {
                *value *= factor;
            }
        });
    }
}
