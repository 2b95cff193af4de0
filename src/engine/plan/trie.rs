//! The trie of walked words.
//!
//! A word's *height* is how many letters its longest descendant adds. Leaves have height 0, twigs
//! height 1, and branches more. The words of one letter are roots, whatever their height.

use crate::error::{Result, zeros};

/// A word, given by its length and last letter, in a list that is in dictionary order and holds
/// every prefix of its words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub level: u32,
    pub letter: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub letter: u32,
    pub height: u32,
    /// The twigs among the word and its descendants.
    pub twigs: u32,
    /// The first node that does not descend from this one.
    end: u32,
}

pub(super) struct Trie {
    /// One for each entry.
    pub nodes: Vec<Node>,
}

impl Trie {
    pub fn new(entries: &[Entry]) -> Result<Self> {
        let mut nodes: Vec<Node> = zeros(entries.len())?;
        for (at, &Entry { level, letter }) in entries.iter().enumerate().rev() {
            let mut own = Node { letter, height: 0, twigs: 0, end: at as u32 + 1 };
            while entries.get(own.end as usize).is_some_and(|entry| entry.level > level) {
                let child = nodes[own.end as usize];
                own.height = own.height.max(child.height + 1);
                (own.end, own.twigs) = (child.end, own.twigs + child.twigs);
            }
            own.twigs += u32::from(own.height == 1);
            nodes[at] = own;
        }
        Ok(Self { nodes })
    }

    pub fn roots(&self) -> impl Iterator<Item = usize> {
        self.siblings(0, self.nodes.len())
    }

    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        self.siblings(parent + 1, self.nodes[parent].end as usize)
    }

    pub fn leaves(&self, parent: usize) -> impl Iterator<Item = usize> {
        self.children(parent).filter(|&child| self.nodes[child].height == 0)
    }

    fn siblings(&self, first: usize, end: usize) -> impl Iterator<Item = usize> {
        let within = move |node: usize| (node < end).then_some(node);
        std::iter::successors(within(first), move |&node| within(self.nodes[node].end as usize))
    }
}
