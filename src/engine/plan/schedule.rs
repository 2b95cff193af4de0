//! From a trie to the passes that walk it, and to those that go back.
//!
//! The trie is taken depth first, a batch of cousins at a time, so that few rows of sums are in
//! use at once and yet there are enough words alike to fill the registers.

use super::pass::{BLOCK, FUSED_LEAVES, GROUP, KEPT_LEAVES, Kind, PHASED_LEAVES, Pass, Phase};
use super::trie::Trie;
use crate::algebra::program::Slot;
use crate::control::Control;
use crate::error::{Result, push, reserve, zeros};
use crate::simd::{LANES, Registers};

/// A batch of words grows until it has so many twigs below it.
const BATCH_TWIGS: u32 = 4;

/// What a schedule is fitted to.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub registers: Registers,
    /// Of each letter, or empty if none has one.
    pub phases: &'a [Phase],
    pub control: Control<'a>,
}

impl Target<'_> {
    fn phase(&self, letter: u32) -> Phase {
        self.phases.get(letter as usize).copied().unwrap_or(Phase::Any)
    }

    /// The most steps for which so many rows stay about within the first cache. Entering a pass
    /// costs more, beside its loop, where it skips steps, and a miss less on narrow registers.
    pub fn block(&self, rows: usize) -> usize {
        const CACHE_VECTORS: usize = 640;
        let is_lenient = !self.phases.is_empty() || self.registers.width < LANES;
        let fitting = CACHE_VECTORS * (1 + usize::from(is_lenient)) / rows;
        1 << fitting.clamp(BLOCK / 4, BLOCK).ilog2()
    }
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
        builder.schedule.block = target.block(builder.schedule.rows + roots.len().min(8));
        Ok((builder.schedule, builder.node_slots))
    }
}

impl Builder<'_> {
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
            let form =
                |word: &Word| (nodes[word.node].height, self.target.phase(nodes[word.node].letter));
            batch.sort_by_key(form);
            let forms: Vec<_> = batch.chunk_by(|a, b| form(a) == form(b)).map(<[_]>::len).collect();

            let (mut passes, mut row) = (Vec::new(), free);
            let mut rest = &mut batch[..];
            let alike = forms.into_iter().flat_map(|size| rest.split_off_mut(..size));
            let at_once = if kind == Kind::Root { GROUP } else { 2 };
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
        let phase = |word: &Word| self.target.phase(trie.nodes[word.node].letter);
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
        let own = self.target.phase(self.trie.nodes[group[0].node].letter);
        letters
            .sort_by_key(|&letter| (self.target.phase(letter) != own, self.target.phase(letter)));
        let cost = |kind: Kind, leaves| kind.cost(self.target.registers, group.len(), leaves);
        cuts.clear();
        let mut done = 0;
        if kind == Kind::Twigs {
            let alike =
                letters.iter().take_while(|&&letter| self.target.phase(letter) == own).count();
            let all_fit = letters.len() <= FUSED_LEAVES
                && letters.iter().all(|&letter| {
                    (self.target.phase(letter) == Phase::Any) == (own == Phase::Any)
                })
                && (own == Phase::Any || alike.max(letters.len() - alike) <= PHASED_LEAVES);
            done = if all_fit { letters.len() } else { alike.min(KEPT_LEAVES) };
            cuts.push((if all_fit { Kind::Twigs } else { Kind::KeptTwigs }, 0..done));
        }
        let widest = (1..=GROUP).rfind(|&leaves| cost(Kind::Leaves, leaves).is_some())?;
        for alike in letters[done..].chunk_by(|&a, &b| self.target.phase(a) == self.target.phase(b))
        {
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
        let phase = self.target.phase(if kind == Kind::Leaves { leaves[0] } else { first.letter });
        let mut pass = Pass {
            kind,
            outline: 0,
            phase,
            words: group.len() as u8,
            height: first.height as u8,
            leaves: leaves.len() as u8,
            opposite: leaves.iter().filter(|&&letter| self.target.phase(letter) != phase).count()
                as u8,
            slot: self.schedule.slots as Slot,
            row,
            parents: padded(group.iter().map(|word| word.row)),
            letters: padded(group.iter().map(|word| nodes[word.node].letter)),
            leaf_letters: padded(leaves.iter().copied()),
        };
        let schedule = &mut self.schedule;
        push(&mut schedule.passes, pass.outlined())?;
        reserve(&mut schedule.back, 1 + leaves.len())?;
        let first_leaf = pass.slot + pass.word_slots() as Slot;
        schedule.slots = first_leaf as usize + group.len() * leaves.len();

        if kind != Kind::Leaves {
            for (index, word) in group.iter_mut().enumerate() {
                self.node_slots[word.node] =
                    pass.slot + (index * pass.word_slots() / usize::from(pass.words)) as Slot;
                word.row = pass.rows(index).start as u32;
            }
            schedule.rows = schedule.rows.max(pass.rows(group.len()).start);
            let kind = if kind == Kind::Twigs { Kind::KeptTwigs } else { kind };
            pass = Pass { kind, leaves: 0, opposite: 0, ..pass }.outlined();
            schedule.back.push(Back::Redo(Pass { slot: schedule.inner.len() as Slot, ..pass }));
            reserve(&mut schedule.inner, pass.word_slots())?;
            schedule.inner.extend(pass.slot..first_leaf);
        }
        self.place_leaves(group, leaves, Pass { kind: Kind::Leaves, slot: first_leaf, ..pass });
        Ok(pass)
    }

    /// Gives leaves the slots from that of `pass` on, and undoes them as passes of their own.
    fn place_leaves(&mut self, group: &[Word], letters: &[u32], mut pass: Pass) {
        let (trie, target) = (self.trie, self.target);
        for (index, word) in group.iter().enumerate().filter(|_| !letters.is_empty()) {
            for leaf in trie.leaves(word.node) {
                if let Some(at) = letters.iter().position(|&l| l == trie.nodes[leaf].letter) {
                    self.node_slots[leaf] = pass.slot + (at * group.len() + index) as Slot;
                }
            }
        }
        pass.parents = padded(group.iter().map(|word| word.row));
        let fits =
            |leaves: &usize| Kind::Leaves.cost(target.registers, group.len(), *leaves).is_some();
        let widest = (1..=GROUP).rfind(fits).unwrap_or(1);
        for alike in letters.chunk_by(|&a, &b| target.phase(a) == target.phase(b)) {
            for own in alike.chunks(alike.len().div_ceil(alike.len().div_ceil(widest))) {
                (pass.phase, pass.leaves) = (target.phase(own[0]), own.len() as u8);
                pass.leaf_letters = padded(own.iter().copied());
                self.schedule.back.push(Back::Undo(pass.outlined()));
                pass.slot += (own.len() * group.len()) as Slot;
            }
        }
    }
}

fn padded<const N: usize>(mut values: impl Iterator<Item = u32>) -> [u32; N] {
    std::array::from_fn(|_| values.next().unwrap_or(0))
}
