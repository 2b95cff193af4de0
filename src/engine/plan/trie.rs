//! The trie of walked words, flattened in the order in which the walk meets them.
//!
//! A word's *height* is how many letters its longest descendant adds. Leaves have height 0, twigs
//! height 1, and branches more. Each word's slot is its place in this order: a branch, its leaves,
//! then each of its twigs followed by that twig's leaves, and then the branches under it.

use crate::algebra::program::Slot;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Branch {
    pub level: u32,
    pub height: u32,
    pub leaves: u32,
    pub twigs: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Trie {
    /// Depth first. The first is the empty word, which has no slot.
    pub branches: Vec<Branch>,
    /// The number of leaves on each twig.
    pub twigs: Vec<u32>,
    /// The last letter of the word in each slot.
    pub letters: Vec<u32>,
    /// The slots of the branches and twigs, in order.
    pub inner: Vec<Slot>,
    pub depth: usize,
}

/// A word, given by its length and last letter, in a list that is in dictionary order and holds
/// every prefix of its words.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub level: u32,
    pub letter: u32,
}

impl Trie {
    /// The trie, and the slot of each entry.
    pub fn new(entries: &[Entry]) -> (Self, Vec<Slot>) {
        let mut subtrees = vec![Subtree::default(); entries.len()];
        for (at, entry) in entries.iter().enumerate().rev() {
            subtrees[at] = measure(entries, &subtrees, at + 1, entry.level);
        }
        let root = measure(entries, &subtrees, 0, 0);
        let trie = Self { depth: root.height as usize, ..Self::default() };
        let mut builder = Builder { entries, subtrees, trie, slots: vec![0; entries.len()] };
        builder.add_branch(0, 0, root);
        (builder.trie, builder.slots)
    }

    /// The number of walked words.
    pub fn len(&self) -> usize {
        self.letters.len()
    }
}

#[derive(Clone, Copy, Default)]
struct Subtree {
    end: usize,
    height: u32,
}

fn measure(entries: &[Entry], subtrees: &[Subtree], first_child: usize, level: u32) -> Subtree {
    let mut own = Subtree { end: first_child, height: 0 };
    while entries.get(own.end).is_some_and(|entry| entry.level > level) {
        let child = subtrees[own.end];
        own = Subtree { end: child.end, height: own.height.max(child.height + 1) };
    }
    own
}

struct Builder<'a> {
    entries: &'a [Entry],
    subtrees: Vec<Subtree>,
    trie: Trie,
    slots: Vec<Slot>,
}

impl Builder<'_> {
    fn place(&mut self, entry: usize) {
        self.slots[entry] = self.trie.len() as Slot;
        if self.subtrees[entry].height > 0 {
            self.trie.inner.push(self.slots[entry]);
        }
        self.trie.letters.push(self.entries[entry].letter);
    }

    fn add_branch(&mut self, level: u32, first_child: usize, subtree: Subtree) {
        let mut by_height: [Vec<usize>; 3] = Default::default();
        let mut child = first_child;
        while child < subtree.end {
            by_height[self.subtrees[child].height.min(2) as usize].push(child);
            child = self.subtrees[child].end;
        }
        let [leaves, twigs, branches] = by_height;
        let (leaf_count, twig_count) = (leaves.len() as u32, twigs.len() as u32);
        let branch =
            Branch { level, height: subtree.height, leaves: leaf_count, twigs: twig_count };
        self.trie.branches.push(branch);
        leaves.into_iter().for_each(|leaf| self.place(leaf));
        for twig in twigs {
            let end = self.subtrees[twig].end;
            self.trie.twigs.push((end - twig - 1) as u32);
            (twig..end).for_each(|entry| self.place(entry));
        }
        for branch in branches {
            self.place(branch);
            self.add_branch(level + 1, branch + 1, self.subtrees[branch]);
        }
    }
}
