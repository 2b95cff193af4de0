//! Passes: loops over a block of steps, each for as many words as fit in the registers.

use crate::algebra::program::Slot;
use crate::simd::Registers;

/// The most steps in a block.
pub(crate) const BLOCK: usize = 64;

/// The most words in a pass, and the most leaves on each of them in a pass of leaves.
pub(crate) const GROUP: usize = 4;

/// The most leaves in a pass of twigs, and the most of those that are of one phase if it has one.
pub(crate) const FUSED_LEAVES: usize = 5;
pub(crate) const PHASED_LEAVES: usize = 3;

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
    /// Words of one letter. Each has a second slot, for the farthest that it gets from its start.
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
    /// The number of its [`Outline`].
    pub outline: u16,
    /// Of all its letters, but for the last `opposite` leaves of twigs, which have the other.
    pub phase: Phase,
    pub words: u8,
    pub height: u8,
    pub leaves: u8,
    pub opposite: u8,
    pub slot: Slot,
    /// The first row of the sums that it stores, word by word.
    pub row: u32,
    /// The first row of the sums that each word reads.
    pub parents: [u32; GROUP],
    pub letters: [u32; GROUP],
    pub leaf_letters: [u32; FUSED_LEAVES],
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

/// What of a pass is fixed when its loop is compiled. Each has a number, so that one look in a
/// table finds the loop: the processor guesses each further branch badly after a long loop.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    pub kind: Kind,
    pub phased: bool,
    pub words: usize,
    /// The number of leaves, or else the height up to [`Self::MAX_SIZE`].
    pub size: usize,
    pub opposite: usize,
}

impl Outline {
    const KINDS: [Kind; 5] =
        [Kind::Root, Kind::Branches, Kind::Twigs, Kind::KeptTwigs, Kind::Leaves];
    pub const MAX_SIZE: usize = 7;
    /// How many values each field can have.
    const RADICES: [usize; 5] =
        [Self::KINDS.len(), 2, GROUP, Self::MAX_SIZE + 1, PHASED_LEAVES + 1];
    pub const COUNT: usize =
        Self::KINDS.len() * 2 * GROUP * (Self::MAX_SIZE + 1) * (PHASED_LEAVES + 1);

    pub const fn numbered(mut number: usize) -> Self {
        let (mut digits, mut at) = ([0; 5], 5);
        while at > 0 {
            at -= 1;
            (digits[at], number) = (number % Self::RADICES[at], number / Self::RADICES[at]);
        }
        let [kind, phased, words, size, opposite] = digits;
        Self { kind: Self::KINDS[kind], phased: phased == 1, words: words + 1, size, opposite }
    }
}

impl Pass {
    /// Gives the pass the number of its outline.
    pub fn outlined(self) -> Self {
        let size = match self.kind {
            Kind::Root | Kind::Branches => usize::from(self.height).min(Outline::MAX_SIZE),
            Kind::Twigs | Kind::KeptTwigs | Kind::Leaves => self.leaves.into(),
        };
        let phased = usize::from(self.phase != Phase::Any);
        let digits =
            [self.kind as usize, phased, usize::from(self.words) - 1, size, self.opposite.into()];
        let fields = digits.into_iter().zip(Outline::RADICES);
        Self {
            outline: fields.fold(0, |number, (digit, radix)| number * radix + digit) as u16,
            ..self
        }
    }

    /// The number of slots before those of its leaves.
    pub fn word_slots(&self) -> usize {
        match self.kind {
            Kind::Root => 2 * usize::from(self.words),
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
