//! Passes: loops over a block of steps, each for as many words as fit in the registers.

use crate::algebra::program::Slot;
use crate::simd::Registers;

/// The most steps in a block.
pub(crate) const BLOCK: usize = 32;

/// The most words in a pass, and the most leaves on each of them.
pub(crate) const GROUP: usize = 4;

/// The most leaves in a pass of twigs that also stores their sums.
pub(crate) const KEPT_LEAVES: usize = 2;

/// The steps at which a channel may move. Lead-lag and its kin keep each still half the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Any,
    Even,
    Odd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A word of one letter. Its second slot holds the farthest that the letter gets from its start.
    Root,
    /// Words of one height, whose sums are stored.
    Branches,
    /// Twigs with all of their leaves, whose sums never leave the registers.
    Twigs,
    /// Twigs with a few of their leaves, whose sums are stored for the rest.
    KeptTwigs,
    /// The same letters after each of some stored words: a small matrix product.
    Leaves,
}

/// Its slots are those of its words, except in [`Kind::Leaves`], and then those of its leaves,
/// letter by letter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass {
    pub kind: Kind,
    /// Of all its letters.
    pub phase: Phase,
    pub words: u8,
    pub height: u8,
    pub leaves: u8,
    pub slot: Slot,
    /// The first row of the sums that it stores, word by word.
    pub row: u32,
    /// The first row of the sums that each word reads.
    pub parents: [u32; GROUP],
    pub letters: [u32; GROUP],
    pub leaf_letters: [u32; GROUP],
}

impl Kind {
    /// The vectors that a pass holds at once.
    pub const fn vectors(self, words: usize, leaves: usize) -> usize {
        match self {
            Self::Root | Self::Branches => words + 4,
            Self::Twigs | Self::KeptTwigs => words * (leaves + 2) + 2,
            Self::Leaves => words * leaves + if words < leaves { words } else { leaves } + 1,
        }
    }

    /// About the half cycles that a step of a pass with leaves takes, if it fits in the registers.
    pub fn cost(self, registers: Registers, words: usize, leaves: usize) -> Option<usize> {
        /// Each sum waits for its value at the step before.
        const LATENCY: usize = 8;
        /// Entering a pass, spread over the steps of a block.
        const ENTRY: usize = 3;
        let vectors = self.vectors(words, leaves);
        let (products, loads) = match self {
            Self::Leaves => (words * leaves, words + leaves),
            _ => (words * (leaves + 2), 3 * words + leaves),
        };
        let busy = products.max(loads) * registers.for_lanes();
        let waiting = LATENCY * registers.rounds(vectors);
        (vectors <= registers.count).then_some(busy.max(waiting) + ENTRY)
    }
}

impl Pass {
    /// The number of slots before those of its leaves.
    pub fn word_slots(&self) -> usize {
        match self.kind {
            Kind::Root => 2,
            Kind::Leaves => 0,
            Kind::Branches | Kind::Twigs | Kind::KeptTwigs => self.words.into(),
        }
    }

    /// The rows of the sums of one of its words.
    #[inline(always)]
    pub fn rows(&self, word: usize) -> std::ops::Range<usize> {
        let first = self.row as usize + word * usize::from(self.height);
        first..first + usize::from(self.height)
    }
}
