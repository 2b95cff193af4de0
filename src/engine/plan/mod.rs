//! Plans: which words to walk, and how they become columns.
//!
//! A plan's slots are filled in order: by the `schedule` of the walk, by `completion`, which the
//! `guard` checks, by the `ends` of the path, and by the `readout`, such as a logarithm.

mod completion;
pub(crate) mod cost;
pub(crate) mod ends;
pub(crate) mod guard;
pub(crate) mod pass;
pub(crate) mod schedule;
mod trie;

use std::collections::BTreeMap;

use completion::{Completion, mark_with_prefixes};
use ends::Ends;
use guard::Guard;
use schedule::{Schedule, Target};
use trie::{Entry, Trie};

use crate::algebra::Basis;
use crate::algebra::logarithm::logarithm;
use crate::algebra::program::{Builder, Program, Slot};
use crate::error::{Result, with_capacity, zeros};
use crate::streams::pattern::Pattern;
use crate::words::{Shape, Word, try_each_lyndon_word};

/// Which words of a signature are walked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Walked {
    /// Every word that is needed: the way for very short streams, and where completion cancels.
    All,
    /// The Lyndon words and their prefixes, with completion for the rest.
    Lyndon,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub schedule: Schedule,
    pub completion: Program,
    pub guard: Guard,
    /// `None` if heads and tails are walked like the body.
    pub ends: Option<Ends>,
    pub readout: Program,
    /// The slot from which the readout takes each channel's one-letter word, if it has one.
    pub letters: BTreeMap<usize, Slot>,
}

impl Plan {
    /// The plan for a signature or, with a `basis`, a log-signature. With [`Walked::Lyndon`] it
    /// covers only the body, unless it gets the pattern whose `ends` to attach.
    pub fn full(
        (shape, basis): (&Shape, Option<Basis>),
        (kind, ends): (Walked, Option<&Pattern>),
        target: Target,
    ) -> Result<Self> {
        let control = target.control;
        let (mut walked, mut needed_depth) = (zeros(shape.width())?, shape.depth);
        if basis.is_some_and(Basis::is_compact) {
            try_each_lyndon_word(shape, |word| {
                mark_with_prefixes(shape, &mut walked, shape.index(word));
                control.check()
            })?;
            needed_depth = (shape.depth - 1).max(1);
        }
        if kind == Walked::All {
            walked[..shape.level(needed_depth).end].fill(true);
            needed_depth = 0;
        }
        let equations = Completion::new(shape, needed_depth, &mut walked, control)?;
        let (schedule, mut columns) = schedule_columns(shape, &walked, target)?;

        let mut completion = Builder::new(schedule.slots, control);
        equations.append(shape, &mut completion, &mut columns)?;
        let mut completion = completion.finish(columns)?;
        let mut columns = std::mem::take(&mut completion.columns);
        let guard = equations.guard(shape, &columns, completion.slots, control)?;

        let mut slots = guard.slots();
        let ends = match (kind, ends) {
            (Walked::All, _) => None,
            (Walked::Lyndon, None) => Some(Ends::default()),
            (Walked::Lyndon, Some(pattern)) => {
                Some(Ends::new((shape, pattern), &mut columns, &mut slots, control)?)
            }
        };
        let letters = columns[shape.level(1)].iter().copied().enumerate().collect();
        let mut readout = Builder::new(slots, control);
        if let Some(basis) = basis {
            columns = logarithm(&mut readout, shape, &columns, basis)?;
        }
        Ok(Self { schedule, completion, guard, ends, readout: readout.finish(columns)?, letters })
    }

    /// The plan for just these words.
    pub fn chosen(words: &[Word], target: Target) -> Result<Self> {
        let prefixes = words.iter().flat_map(|word| (1..=word.len()).map(|end| (&word[..end], 0)));
        let mut slots: BTreeMap<&[usize], Slot> = prefixes.collect();
        let entry = |word: &&[usize]| Entry {
            level: word.len() as u32,
            letter: word[word.len() - 1] as u32,
        };
        let trie = Trie::new(&slots.keys().map(entry).collect::<Vec<_>>())?;
        let (schedule, entry_slots) = Schedule::new(&trie, target)?;
        slots.values_mut().zip(entry_slots).for_each(|(slot, placed)| *slot = placed);
        let columns = words.iter().map(|word| slots[&word[..]]).collect();
        Ok(Self {
            completion: Program::pick(schedule.slots, Vec::new()),
            guard: Guard::default(),
            ends: None,
            readout: Program::pick(schedule.slots, columns),
            letters: words.iter().map(|word| (word[0], slots[&word[..1]])).collect(),
            schedule,
        })
    }
}

/// The schedule for the `walked` columns, and the slot of each of those.
fn schedule_columns(
    shape: &Shape,
    walked: &[bool],
    target: Target,
) -> Result<(Schedule, Vec<Slot>)> {
    let count = walked.iter().filter(|&&walked| walked).count();
    let (mut entries, mut columns) = (with_capacity(count)?, with_capacity(count)?);
    let mut pending: Vec<_> = shape.level(1).rev().map(|column| (1, column)).collect();
    while let Some((level, column)) = pending.pop() {
        entries.push(Entry { level, letter: (column % shape.channels) as u32 });
        columns.push(column as u32);
        if (level as usize) < shape.depth {
            let children = shape.children(column).rev().filter(|&child| walked[child]);
            pending.extend(children.map(|child| (level + 1, child)));
        }
    }
    let (schedule, entry_slots) = Schedule::new(&Trie::new(&entries)?, target)?;
    let mut slots = with_capacity(shape.width())?;
    slots.resize(shape.width(), Slot::MAX);
    columns.iter().zip(entry_slots).for_each(|(&column, slot)| slots[column as usize] = slot);
    Ok((schedule, slots))
}
