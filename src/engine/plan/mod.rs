//! Plans: which words to walk, and the program that turns them into columns.

mod completion;
pub(crate) mod cost;
pub(crate) mod trie;

use std::collections::BTreeMap;

use crate::algebra::Basis;
use crate::algebra::logarithm::logarithm;
use crate::algebra::program::{Builder, Program, Slot};
use crate::words::{Shape, Word, for_each_lyndon_word};
use completion::{Completion, mark_with_prefixes};
use trie::{Entry, Trie};

/// Which words of a signature are walked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Walked {
    /// Every word that is needed: the cheaper way for very short streams.
    All,
    /// The Lyndon words and their prefixes, with completion for the rest.
    Lyndon,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub trie: Trie,
    /// Its inputs are the trie's slots.
    pub program: Program,
    /// The slot of each channel's one-letter word, if that is walked.
    pub letters: BTreeMap<usize, Slot>,
}

impl Plan {
    /// The plan for a signature or, with a `basis`, a log-signature.
    pub fn full(shape: &Shape, basis: Option<Basis>, kind: Walked) -> Self {
        let mut walked = vec![false; shape.width()];
        let mut needed_depth = shape.depth;
        if basis.is_some_and(Basis::is_compact) {
            let mut mark =
                |word: &[usize]| mark_with_prefixes(shape, &mut walked, shape.index(word));
            for_each_lyndon_word(shape, &mut mark);
            needed_depth = (shape.depth - 1).max(1);
        }
        if kind == Walked::All {
            walked[..shape.level(needed_depth).end].fill(true);
            needed_depth = 0;
        }
        let completion = Completion::new(shape, needed_depth, &mut walked);

        let (mut entries, mut columns) = (Vec::new(), Vec::new());
        let mut pending: Vec<_> = shape.level(1).rev().map(|column| (1, column)).collect();
        while let Some((level, column)) = pending.pop() {
            entries.push(Entry { level, letter: (column % shape.channels) as u32 });
            columns.push(column);
            if (level as usize) < shape.depth {
                let children = shape.children(column).rev().filter(|&child| walked[child]);
                pending.extend(children.map(|child| (level + 1, child)));
            }
        }
        let (trie, entry_slots) = Trie::new(&entries);
        let mut slots = vec![Slot::MAX; shape.width()];
        columns.iter().zip(entry_slots).for_each(|(&column, slot)| slots[column] = slot);
        let letters = slots[shape.level(1)].iter().copied().enumerate().collect();

        let mut program = Builder::new(trie.len());
        completion.append(&mut program, &mut slots);
        if let Some(basis) = basis {
            slots = logarithm(&mut program, shape, &slots, basis);
        }
        Self { trie, program: program.finish(slots), letters }
    }

    /// The plan for just these words.
    pub fn chosen(words: &[Word]) -> Self {
        let prefixes = words.iter().flat_map(|word| (1..=word.len()).map(|end| (&word[..end], 0)));
        let mut slots: BTreeMap<&[usize], Slot> = prefixes.collect();
        let entry = |word: &&[usize]| Entry {
            level: word.len() as u32,
            letter: word[word.len() - 1] as u32,
        };
        let (trie, entry_slots) = Trie::new(&slots.keys().map(entry).collect::<Vec<_>>());
        slots.values_mut().zip(entry_slots).for_each(|(slot, placed)| *slot = placed);
        let letters = words.iter().map(|word| (word[0], slots[&word[..1]])).collect();
        let columns = words.iter().map(|word| slots[&word[..]]).collect();
        Self { program: Program::pick(trie.len(), columns), trie, letters }
    }
}
