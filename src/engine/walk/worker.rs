//! One thread's way from a tile to its rows: feed, walk, completion, ends, readout, store.

use super::cancellation::Survey;
use super::feed::{Chunk, Feed};
use super::kernel::walk;
use super::lookahead::Lookahead;
use super::repair::walk_word;
use super::store::{FETCHED_COLUMNS, store};
use super::tile::{Extent, Tile};
use crate::control::Control;
use crate::engine::plan::guard::Lost;
use crate::engine::plan::{Plan, Walked};
use crate::engine::scratch::Scratch;
use crate::engine::{Engine, Goal};
use crate::error::{Result, reserve};
use crate::simd::{Lanes, Real, clear, with_simd};
use crate::streams::pattern::Part;

/// A worker gives up completion once that has lost as much time as so many tiles take.
const MAX_LOSS: f64 = 1.5;

/// A second look at a lost word costs far less than walking it.
const LOOKS_PER_REPAIR: usize = 12;

pub(crate) struct Worker<'a, T> {
    pub engine: &'a Engine,
    pub control: Control<'a>,
    /// Whether a few words that cancel may be walked on their own, which has no adjoint.
    pub repairs: bool,
    /// The words of the latest tile whose completion cancelled, and the scratch that settles them.
    lost: Vec<Lost>,
    spare: Vec<Lanes>,
    /// The cycles that completion has saved so far, less what its lost words have cost.
    savings: f64,
    /// The next points, and the rows that the tile writes or reads.
    input: Lookahead,
    pub output: Lookahead,
    // Dropped in the reverse order of taking, so that each buffer keeps its job and size.
    pub slots: Scratch,
    pub sums: Scratch,
    pub feed: Feed<'a, T>,
}

impl<'a, T: Real> Worker<'a, T> {
    pub fn new(engine: &'a Engine, control: Control<'a>) -> Result<Self> {
        let (feed, sums, slots) = (Feed::new(engine)?, Scratch::empty(), Scratch::empty());
        let [input, output] = [Lookahead::default(); 2];
        Ok(Self {
            engine,
            control,
            lost: Vec::new(),
            spare: Vec::new(),
            repairs: true,
            savings: 0.0,
            input,
            output,
            feed,
            sums,
            slots,
        })
    }

    /// Sets the walked slots to the signature of no steps.
    #[inline(always)]
    pub fn reset(&mut self, plan: &Plan) -> Result<()> {
        self.sums.resize(plan.schedule.sum_vectors())?;
        clear(self.feed.level, &mut self.slots.resize(plan.readout.slots)?[..plan.schedule.slots]);
        Ok(())
    }

    /// Takes the walked slots through some chunks of a tile.
    #[inline(always)]
    pub fn advance(
        &mut self,
        plan: &Plan,
        tile: &Tile<T>,
        chunks: impl Iterator<Item = Chunk>,
    ) -> Result<()> {
        for chunk in chunks {
            self.advance_chunk(plan, tile, chunk, |_| ())?;
        }
        Ok(())
    }

    /// Takes the walked slots through a chunk, and shows them to `look` before each block.
    #[inline(always)]
    pub fn advance_chunk(
        &mut self,
        plan: &Plan,
        tile: &Tile<T>,
        chunk: Chunk,
        mut look: impl FnMut(&[Lanes]),
    ) -> Result<()> {
        let Self { feed, sums, slots, input, output, .. } = self;
        self.control.check()?;
        let (level, schedule) = (feed.level, &plan.schedule);
        feed.look_past(tile, chunk, input);
        let blocks = feed.load(tile, chunk).blocks(schedule.block);
        input.spread(blocks.len() * schedule.passes.len());
        for steps in blocks {
            look(slots);
            walk(
                level,
                schedule,
                steps,
                (sums, slots),
                #[inline(always)]
                || {
                    input.advance();
                    output.advance();
                },
            );
        }
        Ok(())
    }

    fn walk(&mut self, plan: &Plan, tile: &Tile<T>) -> Result<()> {
        self.reset(plan)?;
        self.advance(plan, tile, self.feed.chunks(tile, plan))
    }

    /// Fills all slots for a tile, and returns the plan that says what they hold.
    pub fn run(&mut self, goal: Goal, tile: &Tile<T>) -> Result<&'a Plan> {
        self.run_with(goal, tile, |worker, plan| worker.walk(plan, tile))
    }

    /// [`Self::run`], where `walk` fills the walked slots.
    #[inline(always)]
    pub fn run_with(
        &mut self,
        goal: Goal,
        tile: &Tile<T>,
        mut walk: impl FnMut(&mut Self, &Plan) -> Result<()>,
    ) -> Result<&'a Plan> {
        let cost = self.engine.tile_cost(goal);
        let mut kind = cost.kind(tile.longest);
        if self.savings < -MAX_LOSS * cost.of(tile.longest) {
            kind = Walked::All;
        }
        loop {
            let plan = self.engine.plan((goal, tile.extent, kind), self.control)?;
            let blocks =
                (tile.longest * self.feed.pattern.steps(Part::Body)) >> plan.schedule.block.ilog2();
            self.output.spread(blocks.max(1) * plan.schedule.passes.len());
            walk(self, plan)?;
            if kind == Walked::All || self.complete(goal, plan, tile)? {
                self.finish(plan, tile);
                return Ok(plan);
            }
            kind = Walked::All;
        }
    }

    /// Fills the body's other words, unless so many cancel that walking them all is cheaper.
    fn complete(&mut self, goal: Goal, plan: &Plan, tile: &Tile<T>) -> Result<bool> {
        let (level, word) = (self.engine.level, self.engine.costs.repair.of(tile.longest));
        let [all, lyndon] = [Walked::All, Walked::Lyndon]
            .map(|kind| self.engine.tile_cost(goal).of_kind(kind, tile.longest));
        let most = (all / word) as usize;
        let most_looks = LOOKS_PER_REPAIR * most;
        plan.completion.run(level, &mut self.slots);
        self.lost.clear();
        with_simd!(level, simd => {
            plan.guard.search(simd, (&mut self.slots, tile.longest), (&mut self.lost, most_looks))
        });
        let looks = self.lost.len();
        let is_done = looks == 0 || looks <= most_looks && self.recover(plan, tile, most)?;
        let words = if looks == 0 { 0 } else { 1 + looks / LOOKS_PER_REPAIR + self.lost.len() };
        self.savings += if is_done { all - lyndon - words as f64 * word } else { -lyndon };
        Ok(is_done)
    }

    /// Settles the lost words, unless over `most` would have to be walked.
    #[cold]
    fn recover(&mut self, plan: &Plan, tile: &Tile<T>, most: usize) -> Result<bool> {
        let Self { engine, lost, spare, feed, slots, .. } = self;
        let mut survey = Survey { shape: engine.completed_shape(), feed, plan, tile };
        survey.drop_cancelling(lost, spare);
        if lost.is_empty() || !self.repairs {
            return Ok(lost.is_empty());
        }
        // Finding the zeros costs about as much as walking a word for each channel.
        if lost.len() > survey.shape.channels.min(most) {
            survey.drop_zeros(lost, slots);
        }
        if lost.len() > most {
            return Ok(false);
        }
        self.repair(plan, tile).map(|()| true)
    }

    /// Walks the body again for each lost word.
    fn repair(&mut self, plan: &Plan, tile: &Tile<T>) -> Result<()> {
        let Self { engine, control, lost, spare: prefixes, feed, slots, .. } = self;
        let shape = engine.completed_shape();
        prefixes.clear();
        reserve(prefixes, lost.len() * shape.depth)?;
        prefixes.resize(lost.len() * shape.depth, Lanes::ZERO);
        for chunk in feed.chunks(tile, plan).filter(|_| !lost.is_empty()) {
            control.check()?;
            let steps = feed.reload(tile, chunk);
            for (lost, own) in lost.iter().zip(prefixes.chunks_exact_mut(shape.depth)) {
                walk_word(engine.level, (shape, lost.column), steps, own);
            }
        }
        for (lost, own) in lost.iter().zip(prefixes.chunks_exact(shape.depth)) {
            slots[lost.slot as usize] = own[shape.length(lost.column) - 1];
        }
        Ok(())
    }

    /// Attaches the ends, gives each clock its exact total, and runs the readout.
    fn finish(&mut self, plan: &Plan, tile: &Tile<T>) {
        let (level, feed, slots) = (self.engine.level, &self.feed, &mut *self.slots);
        if let Some(ends) = plan.ends.as_ref().filter(|ends| !ends.moves.is_empty()) {
            with_simd!(level, simd => {
                for own in &ends.moves {
                    let increment = feed.end_increment(simd, tile, (own.part, own.step), own.channel);
                    ends.set(simd, own, increment, slots);
                }
                ends.run(simd, slots);
            });
        }
        let is_whole =
            || tile.legs.iter().all(|leg| leg.reaches(Part::Head) && leg.reaches(Part::Tail));
        if !feed.pattern.clocks.is_empty() && tile.extent == Extent::Whole && is_whole() {
            for channel in &feed.pattern.clocks {
                if let Some(&slot) = plan.letters.get(channel) {
                    slots[slot as usize] = with_simd!(level, simd => {
                        feed.pattern.clock_total(simd, *channel, tile.durations())
                    });
                }
            }
        }
        plan.readout.run(level, slots);
    }

    /// Writes a row for each leg. Returns the first lane that is not finite, if there is one.
    pub fn write<O: Real>(
        &mut self,
        goal: Goal,
        tile: &Tile<T>,
        rows: &mut [&mut [O]],
    ) -> Result<Option<usize>> {
        self.output.start(
            |lane| rows[lane.min(rows.len() - 1)].as_ptr(),
            rows[0].len().min(FETCHED_COLUMNS),
        );
        let plan = self.run(goal, tile)?;
        Ok(store(self.engine.level, &self.slots, &plan.readout.columns, rows))
    }
}
