//! One thread's way from a tile to its rows: feed, walk, program, store.

use super::feed::{Chunk, Feed};
use super::kernel::{Stack, walk};
use super::store::{prefetch_start, store};
use super::tile::{Extent, Tile};
use crate::control::Control;
use crate::engine::plan::Plan;
use crate::engine::scratch::Scratch;
use crate::engine::{Engine, Goal};
use crate::error::Result;
use crate::simd::{Lanes, Real, with_simd};
use crate::streams::pattern::Part;

pub(crate) struct Worker<'a, T> {
    pub engine: &'a Engine,
    pub control: Control<'a>,
    // Dropped in the reverse order of taking, so that each buffer keeps its job and size.
    pub slots: Scratch,
    pub stack: Scratch,
    pub feed: Feed<'a, T>,
}

impl<'a, T: Real> Worker<'a, T> {
    pub fn new(engine: &'a Engine, control: Control<'a>) -> Self {
        let (feed, stack) = (Feed::new(engine), Scratch::new(0));
        Self { engine, control, feed, stack, slots: Scratch::new(0) }
    }

    /// Sets the walked slots to the signature of no steps.
    pub fn reset(&mut self, plan: &Plan) {
        let walked = &mut self.slots.resize(plan.program.slots)[..plan.trie.len()];
        walked.fill(Lanes::ZERO);
    }

    /// Takes the walked slots through some chunks of a tile.
    pub fn advance(
        &mut self,
        plan: &Plan,
        tile: &Tile<T>,
        chunks: impl Iterator<Item = Chunk>,
    ) -> Result<()> {
        let depth = plan.trie.depth;
        let mut stack = Stack::new(depth, self.stack.resize(Stack::vectors(depth)));
        for chunk in chunks {
            self.control.check()?;
            let steps = self.feed.load(tile, chunk);
            walk(self.engine.level, &plan.trie, &steps, &mut stack, &mut self.slots);
        }
        Ok(())
    }

    /// Fills the slots that follow from the walked ones.
    pub fn complete(&mut self, plan: &Plan, tile: &Tile<T>) {
        let (level, pattern) = (self.engine.level, self.feed.pattern);
        let is_whole =
            || tile.legs.iter().all(|leg| leg.reaches(Part::Head) && leg.reaches(Part::Tail));
        if !pattern.clocks.is_empty() && tile.extent == Extent::Whole && is_whole() {
            for channel in &pattern.clocks {
                if let Some(&slot) = plan.letters.get(channel) {
                    self.slots[slot as usize] = with_simd!(level, simd => pattern.clock_total(simd, *channel, tile.durations()));
                }
            }
        }
        plan.program.run(level, &mut self.slots);
    }

    /// Fills all slots for a tile, and returns the plan that says what they hold.
    pub fn run(&mut self, goal: Goal, tile: &Tile<T>) -> Result<&'a Plan> {
        let plan = self.engine.plan(goal, tile.longest);
        self.reset(plan);
        self.advance(plan, tile, self.feed.chunks(tile))?;
        self.complete(plan, tile);
        Ok(plan)
    }

    /// Writes a row for each leg. Returns the first lane that is not finite, if there is one.
    pub fn write<O: Real>(
        &mut self,
        goal: Goal,
        tile: &Tile<T>,
        rows: &mut [&mut [O]],
    ) -> Result<Option<usize>> {
        // Fetched during the walk, the starts of the rows are at hand when it ends.
        for row in &*rows {
            prefetch_start(row);
        }
        let plan = self.run(goal, tile)?;
        Ok(store(self.engine.level, &self.slots, &plan.program.columns, rows))
    }
}
