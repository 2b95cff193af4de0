//! From a trie to the passes that walk it, and to those that go back.
//!
//! The trie is taken depth first, a batch of cousins at a time, so that few rows of sums are in
//! use at once and yet there are enough words alike to fill the registers.

use super::pass::{BLOCK, GROUP, KEPT_LEAVES, Kind, Pass, Phase};
use super::trie::Trie;
use crate::algebra::program::Slot;
use crate::control::Control;
use crate::error::{Result, push, reserve, zeros};
use crate::simd::Registers;

/// A batch of words grows until it has so many twigs below it.
const BATCH_TWIGS: u32 = 12;

/// More rows of sums than this fit in the first cache only if the blocks are shorter.
const FEW_ROWS: usize = 20;

/// What a schedule is fitted to.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub registers: Registers,
    /// Of each letter, or empty if none has one.
    pub phases: &'a [Phase],
    pub control: Control<'a>,
}

/// One move of the adjoint through a block.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Back {
    /// Finds the sums of a pass's words again. Its slot is a place in the checkpoint.
    Redo(Pass),
    /// Hands the cotangents of a pass's words, or of its leaves, to what they read.
    Undo(Pass),
}

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub passes: Vec<Pass>,
    pub back: Vec<Back>,
    /// The slots that a checkpoint holds. Leaves need none, since no step reads them.
    pub inner: Vec<Slot>,
    /// The walked words, and a few that only fill out a pass.
    pub slots: usize,
    /// The rows of sums that are in use at once.
    pub rows: usize,
    /// The most steps that are taken at once.
    pub block: usize,
}

/// A word, and the first row of some sums: its own once they are stored, and before, its parent's.
#[derive(Clone, Copy)]
struct Word {
    node: usize,
    row: u32,
}

struct Builder<'a> {
    trie: &'a Trie,
    target: Target<'a>,
    schedule: Schedule,
    node_slots: Vec<Slot>,
}

impl Schedule {
    /// The schedule, and the slot of each node.
    pub(super) fn new(trie: &Trie, target: Target) -> Result<(Self, Vec<Slot>)> {
        let node_slots = zeros(trie.nodes.len())?;
        let mut builder = Builder { trie, target, schedule: Self::default(), node_slots };
        let roots: Vec<_> = trie.roots().map(|node| Word { node, row: 0 }).collect();
        builder.add_batches(Kind::Root, &roots, 0)?;
        builder.schedule.block = if builder.schedule.rows > FEW_ROWS { BLOCK / 2 } else { BLOCK };
        Ok((builder.schedule, builder.node_slots))
    }
}

impl Builder<'_> {
    fn phase(&self, letter: u32) -> Phase {
        self.target.phases.get(letter as usize).copied().unwrap_or(Phase::Any)
    }

    /// Adds roots or branches and all below them, with their sums in the rows from `free` on.
    fn add_batches(&mut self, kind: Kind, mut words: &[Word], free: u32) -> Result<()> {
        let nodes = &self.trie.nodes;
        while !words.is_empty() {
            self.target.control.check()?;
            let mut twigs = 0;
            let is_enough = |word: &Word| {
                twigs += nodes[word.node].twigs;
                twigs >= BATCH_TWIGS
            };
            let count = words.iter().position(is_enough).map_or(words.len(), |last| last + 1);
            let mut batch = words.split_off(..count).unwrap_or_default().to_vec();
            batch.sort_by_key(|word| nodes[word.node].height);

            let (mut passes, mut row) = (Vec::new(), free);
            let alike = batch.chunk_by_mut(|a, b| nodes[a.node].height == nodes[b.node].height);
            let at_once = if kind == Kind::Root { 1 } else { 2 };
            for group in alike.flat_map(|alike| alike.chunks_mut(at_once)) {
                let pass = self.add_pass(kind, group, &[], row)?;
                row = pass.rows(group.len()).start as u32;
                passes.push(pass);
            }
            self.add_descendants(&batch, row)?;
            reserve(&mut self.schedule.back, passes.len())?;
            self.schedule.back.extend(passes.into_iter().map(Back::Undo));
        }
        Ok(())
    }

    fn add_descendants(&mut self, parents: &[Word], free: u32) -> Result<()> {
        let trie = self.trie;
        let has_leaves = |parent: &Word| trie.leaves(parent.node).next().is_some();
        let mut stems: Vec<_> = parents.iter().copied().filter(has_leaves).collect();
        self.add_groups(Kind::Leaves, &mut stems, free)?;

        let children = parents.iter().flat_map(|&Word { node, row }| {
            let inner = trie.children(node).filter(|&child| trie.nodes[child].height > 0);
            inner.map(move |node| Word { node, row })
        });
        let (mut twigs, branches): (Vec<_>, Vec<_>) =
            children.partition(|word| trie.nodes[word.node].height == 1);
        let phase = |word: &Word| self.phase(trie.nodes[word.node].letter);
        twigs.sort_by_key(phase);
        let sizes: Vec<_> = twigs.chunk_by(|a, b| phase(a) == phase(b)).map(<[_]>::len).collect();
        let mut rest = &mut twigs[..];
        for size in sizes {
            self.add_groups(Kind::Twigs, rest.split_off_mut(..size).unwrap_or_default(), free)?;
        }
        self.add_batches(Kind::Branches, &branches, free)
    }

    /// Adds twigs of one phase with their leaves, or just the leaves of stored words. Neighbors
    /// share a pass where that is cheaper, even if it walks a leaf that only one of them needs.
    fn add_groups(&mut self, kind: Kind, words: &mut [Word], free: u32) -> Result<()> {
        let trie = self.trie;
        let letters = |word: &Word| trie.leaves(word.node).map(|leaf| trie.nodes[leaf].letter);
        words.sort_by(|a, b| letters(a).cmp(letters(b)));
        let (mut union, mut cuts) = (Vec::new(), Vec::new());

        // The least cost of the words from each on, and the size of the group that starts there.
        let mut best = vec![(usize::MAX, 0); words.len()];
        best.push((0, 0));
        for first in (0..words.len()).rev() {
            union.clear();
            for size in 1..=GROUP.min(words.len() - first) {
                let group = &words[first..first + size];
                self.add_letters(&group[size - 1..], &mut union);
                if let Some(cost) = self.cut(kind, group, &mut union, &mut cuts) {
                    best[first] = best[first].min((cost + best[first + size].0, size));
                }
            }
        }

        let mut first = 0;
        while first < words.len() {
            let group = &mut words[first..first + best[first].1];
            first += group.len();
            union.clear();
            self.add_letters(group, &mut union);
            self.cut(kind, group, &mut union, &mut cuts);
            let mut twigs = None;
            for &(kind, ref letters) in &cuts {
                let pass = self.add_pass(kind, group, &union[letters.clone()], free)?;
                twigs = twigs.or((kind != Kind::Leaves).then_some(pass));
            }
            twigs.map_or(Ok(()), |pass| push(&mut self.schedule.back, Back::Undo(pass)))?;
        }
        Ok(())
    }

    fn add_letters(&self, words: &[Word], union: &mut Vec<u32>) {
        let leaves = words.iter().flat_map(|word| self.trie.leaves(word.node));
        union.extend(leaves.map(|leaf| self.trie.nodes[leaf].letter));
        union.sort();
        union.dedup();
    }

    /// Sorts the letters of a group's leaves, and cuts them into passes.
    /// Returns their cost, unless one does not fit in the registers.
    fn cut(
        &self,
        kind: Kind,
        group: &[Word],
        letters: &mut [u32],
        cuts: &mut Vec<(Kind, std::ops::Range<usize>)>,
    ) -> Option<usize> {
        let own = self.phase(self.trie.nodes[group[0].node].letter);
        letters.sort_by_key(|&letter| (self.phase(letter) != own, self.phase(letter)));
        let cost = |kind: Kind, leaves| kind.cost(self.target.registers, group.len(), leaves);
        cuts.clear();
        let mut done = 0;
        if kind == Kind::Twigs {
            let alike = letters.iter().take_while(|&&letter| self.phase(letter) == own).count();
            let all_fit = own == Phase::Any && letters.len() <= alike.min(GROUP);
            done = if all_fit { alike } else { alike.min(KEPT_LEAVES) };
            cuts.push((if all_fit { Kind::Twigs } else { Kind::KeptTwigs }, 0..done));
        }
        let widest = (1..=GROUP).rfind(|&leaves| cost(Kind::Leaves, leaves).is_some())?;
        for alike in letters[done..].chunk_by(|&a, &b| self.phase(a) == self.phase(b)) {
            let parts = alike.len().div_ceil(widest);
            let bound = |part| done + part * alike.len() / parts;
            cuts.extend((0..parts).map(|part| (Kind::Leaves, bound(part)..bound(part + 1))));
            done += alike.len();
        }
        cuts.iter().map(|(kind, letters)| cost(*kind, letters.len())).sum()
    }

    /// Adds a pass with its part in the way back, all but the undoing of its words. Those get
    /// slots, and the rows from `row` on.
    fn add_pass(
        &mut self,
        kind: Kind,
        group: &mut [Word],
        leaves: &[u32],
        row: u32,
    ) -> Result<Pass> {
        let nodes = &self.trie.nodes;
        let first = nodes[group[0].node];
        let mut pass = Pass {
            kind,
            phase: self.phase(if kind == Kind::Leaves { leaves[0] } else { first.letter }),
            words: group.len() as u8,
            height: first.height as u8,
            leaves: leaves.len() as u8,
            slot: self.schedule.slots as Slot,
            row,
            parents: padded(group.iter().map(|word| word.row)),
            letters: padded(group.iter().map(|word| nodes[word.node].letter)),
            leaf_letters: padded(leaves.iter().copied()),
        };
        let schedule = &mut self.schedule;
        push(&mut schedule.passes, pass)?;
        reserve(&mut schedule.back, 2)?;
        let first_leaf = pass.slot + pass.word_slots() as Slot;
        schedule.slots = first_leaf as usize + group.len() * leaves.len();

        if kind != Kind::Leaves {
            for (index, word) in group.iter_mut().enumerate() {
                self.node_slots[word.node] = pass.slot + index as Slot;
                word.row = pass.rows(index).start as u32;
            }
            schedule.rows = schedule.rows.max(pass.rows(group.len()).start);
            let kind = if kind == Kind::Twigs { Kind::KeptTwigs } else { kind };
            pass = Pass { kind, leaves: 0, ..pass };
            schedule.back.push(Back::Redo(Pass { slot: schedule.inner.len() as Slot, ..pass }));
            reserve(&mut schedule.inner, GROUP)?;
            schedule.inner.extend(pass.slot..first_leaf);
        }
        if !leaves.is_empty() {
            for (index, word) in group.iter().enumerate() {
                for leaf in self.trie.leaves(word.node) {
                    if let Some(at) = leaves.iter().position(|&l| l == nodes[leaf].letter) {
                        self.node_slots[leaf] = first_leaf + (at * group.len() + index) as Slot;
                    }
                }
            }
            let (parents, leaves) = (padded(group.iter().map(|word| word.row)), leaves.len() as u8);
            let own = Pass { kind: Kind::Leaves, slot: first_leaf, parents, leaves, ..pass };
            schedule.back.push(Back::Undo(own));
        }
        Ok(pass)
    }
}

fn padded(mut values: impl Iterator<Item = u32>) -> [u32; GROUP] {
    std::array::from_fn(|_| values.next().unwrap_or(0))
}
