//! One thread's way from a tile to its rows: feed, walk, completion, ends, readout, store.

use super::feed::{Chunk, Feed};
use super::kernel::walk;
use super::lookahead::Lookahead;
use super::store::{FETCHED_COLUMNS, store};
use super::tile::{Extent, Tile};
use crate::control::Control;
use crate::engine::plan::guard::Lost;
use crate::engine::plan::{Plan, Walked};
use crate::engine::scratch::Scratch;
use crate::engine::{Engine, Goal};
use crate::error::Result;
use crate::simd::{Lanes, Real, clear, with_simd};
use crate::streams::pattern::Part;

/// After completion has failed in so many tiles in a row, a worker no longer tries it.
const MAX_FAILURES: usize = 2;

pub(crate) struct Worker<'a, T> {
    pub engine: &'a Engine,
    pub control: Control<'a>,
    /// The words of the latest tile that were walked again, since their completion cancelled.
    pub lost: Vec<Lost>,
    /// The plan that has those as its columns.
    pub repair: Option<Plan>,
    failures: usize,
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
            repair: None,
            failures: 0,
            input,
            output,
            feed,
            sums,
            slots,
        })
    }

    /// Sets the walked slots to the signature of no steps.
    pub fn reset(&mut self, plan: &Plan) -> Result<()> {
        self.sums.resize(plan.schedule.sum_vectors())?;
        clear(self.feed.level, &mut self.slots.resize(plan.readout.slots)?[..plan.schedule.slots]);
        Ok(())
    }

    /// Takes the walked slots through some chunks of a tile.
    pub fn advance(
        &mut self,
        plan: &Plan,
        tile: &Tile<T>,
        mut chunks: impl Iterator<Item = Chunk>,
    ) -> Result<()> {
        chunks.try_for_each(|chunk| self.advance_chunk(plan, tile, chunk, |_| ()))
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
            walk(level, schedule, steps, (sums, slots), || {
                input.advance();
                output.advance();
            });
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
        let mut kind = self.engine.tile_cost(goal).kind(tile.longest);
        if self.failures == MAX_FAILURES {
            kind = Walked::All;
        }
        loop {
            let plan = self.engine.plan((goal, tile.extent, kind), self.control)?;
            let blocks =
                (tile.longest * self.feed.pattern.steps(Part::Body)) >> plan.schedule.block.ilog2();
            self.output.spread(blocks.max(1) * plan.schedule.passes.len());
            walk(self, plan)?;
            self.repair = None;
            if kind == Walked::All || self.complete(goal, plan, tile)? {
                self.finish(plan, tile);
                return Ok(plan);
            }
            kind = Walked::All;
        }
    }

    /// Fills the body's other words, unless so many cancel that walking them all is cheaper.
    fn complete(&mut self, goal: Goal, plan: &Plan, tile: &Tile<T>) -> Result<bool> {
        let (level, most) = (self.engine.level, self.engine.most_repairs(goal, tile.longest));
        plan.completion.run(level, &mut self.slots);
        self.lost.clear();
        with_simd!(level, simd => {
            plan.guard.search(simd, (&mut self.slots, tile.longest), (&mut self.lost, most))
        });
        if self.lost.len() > most {
            self.failures += 1;
            return Ok(false);
        }
        self.failures = 0;
        if !self.lost.is_empty() {
            let repair = self.engine.repair_plan(&self.lost, self.control)?;
            let mut other = Self::new(self.engine, self.control)?;
            other.walk(&repair, tile)?;
            for (lost, &slot) in self.lost.iter().zip(&repair.readout.columns) {
                self.slots[lost.slot as usize] = other.slots[slot as usize];
            }
            self.repair = Some(repair);
        }
        Ok(true)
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
