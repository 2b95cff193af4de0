//! Completion: the words that follow from the Lyndon words and need not be walked.
//!
//! Cut a word `w` between two of its Lyndon factors into `u v`. Then `S(u) S(v)` is a multiple of
//! `S(w)` plus alphabetically earlier anagrams, which gives `S(w)`. And since a path run backwards
//! undoes itself, `S(w)` also follows from `w` reversed. Chains of such rules amplify rounding (by
//! five digits at 2 channels and depth 10), so a word whose rules amplify too much is walked.

use std::f32::consts::SQRT_2;
use std::ops::Range;

use super::guard::{Anagrams, Guard};
use crate::algebra::logarithm::collect_terms;
use crate::algebra::program::{Builder, Rule, Slot};
use crate::control::Control;
use crate::error::{MAX_DEPTH, Result, push, reserve, zeros};
use crate::words::{Shape, binomial, for_each_shuffle, lyndon_cuts};

/// The most that a rule may amplify one rounding error in each anagram, as a root sum of squares.
const MAX_AMPLIFICATION: f32 = 200.0;

/// The cheapest rule is taken, without a look at the others, if it amplifies no more than this.
const MILD_AMPLIFICATION: f32 = 12.0;

/// A word whose rule has more shuffles than this is cheaper to walk.
const MAX_SHUFFLES: f64 = 256.0;

/// A word's error under this many draws of unit errors with random signs. Exact bookkeeping would
/// take the square of the number of anagrams; the draws estimate it to about 9%.
type Errors = [f32; 64];

struct Equation {
    word: u32,
    identity: Identity,
    /// Weighted anagrams, in signature columns.
    terms: Range<usize>,
}

/// What a word is, besides its weighted anagrams.
#[derive(Clone, Copy)]
enum Identity {
    /// `scale S(u) S(v)`
    Shuffle { factors: [u32; 2], scale: f64 },
    /// The alternating sum of `S(u reversed) S(v)` over the cuts `u v` of the word.
    Reversal,
}

/// One way to get a word.
struct Candidate {
    identity: Identity,
    terms: Vec<(u32, f64)>,
    errors: Errors,
    amplification: f32,
}

#[derive(Default)]
pub(super) struct Completion {
    /// The equations of each level, longest words first.
    levels: Vec<Vec<Equation>>,
    terms: Vec<(u32, f64)>,
    /// For each column, how much its equation amplifies rounding, or 0 if it has none.
    amplifications: Vec<f32>,
}

pub(crate) fn mark_with_prefixes(shape: &Shape, walked: &mut [bool], column: usize) {
    let mut next = Some(column);
    while let Some(column) = next.filter(|&column| !walked[column]) {
        walked[column] = true;
        next = shape.parent(column);
    }
}

impl Completion {
    /// Gives each word up to length `depth` an equation, or else marks it as walked.
    pub fn new(shape: &Shape, depth: usize, walked: &mut [bool], control: Control) -> Result<Self> {
        let width = if depth == 0 { 0 } else { shape.level(depth).end };
        let mut completion = Self { amplifications: zeros(width)?, ..Self::default() };
        // Longest first, so that a prefix which must be walked anyway is known to be exact.
        for length in (1..=depth).rev() {
            let mut level = Level { shape, walked, equations: Vec::new(), anagrams: Vec::new() };
            let mut letters = vec![0; length];
            loop {
                level.add_anagrams(&mut letters, &mut completion, control)?;
                let Some(at) = letters.iter().rposition(|&l| l + 1 < shape.channels) else { break };
                let raised = letters[at] + 1;
                letters[at..].fill(raised);
            }
            completion.levels.push(level.equations);
        }
        Ok(completion)
    }

    /// Appends the rules to a program, and notes the slot of each completed column.
    pub fn append(&self, shape: &Shape, program: &mut Builder, slots: &mut [Slot]) -> Result<()> {
        let mut terms = Vec::new();
        for equation in self.levels.iter().rev().flatten() {
            terms.clear();
            let own = &self.terms[equation.terms.clone()];
            terms.extend(own.iter().map(|&(column, weight)| (slots[column as usize], weight)));
            slots[equation.word as usize] = match equation.identity {
                Identity::Shuffle { factors, scale } => {
                    let products = &[factors.map(|column| slots[column as usize])];
                    program.push(Rule { scale, products, terms: &terms })?
                }
                Identity::Reversal => {
                    let word = shape.word(equation.word as usize);
                    let product = |cut: usize| {
                        let reversed: Vec<_> = word[..cut].iter().rev().copied().collect();
                        [&reversed, &word[cut..]].map(|part| slots[shape.index(part)])
                    };
                    let [odd, even] = [1, 2].map(|first| {
                        (first..word.len()).step_by(2).map(product).collect::<Vec<_>>()
                    });
                    let part =
                        program.push(Rule { scale: -1.0, products: &even, terms: &terms })?;
                    program.push(Rule { scale: 1.0, products: &odd, terms: &[(part, 1.0)] })?
                }
            };
        }
        Ok(())
    }

    /// The guard of these equations, given the slot of each column and the first free one.
    pub fn guard(
        self,
        shape: &Shape,
        slots: &[Slot],
        free: usize,
        control: Control,
    ) -> Result<Guard> {
        let (depth, mut guard) = (self.levels.len(), Guard::new(free));
        let (mut word, mut members) = (vec![0; depth.min(1)], Vec::new());
        // Sorted words come in dictionary order, so the latest set of each length is the shorter one.
        let mut products = [free as Slot; MAX_DEPTH + 1];
        while let Some(&highest) = word.last() {
            control.check()?;
            members.clear();
            // The power of one letter is a product, which cannot cancel.
            while word.iter().any(|&letter| letter != highest) {
                let column = shape.index(&word);
                push(&mut members, (slots[column], column as u32, self.amplifications[column]))?;
                if !next_anagram(&mut word) {
                    break;
                }
            }
            members.sort_by_key(|member| member.2 > 0.0);
            let set = Anagrams {
                shorter: products[word.len() - 1],
                reach: slots[highest] + 1,
                share: 1.0 / word.iter().filter(|&&letter| letter == highest).count() as f64,
                amplification: members.iter().map(|member| member.2).fold(1.0, f32::max).into(),
            };
            guard.watch(set, &members)?;
            if word.len() < depth {
                products[word.len()] = guard.add_stem(set)?;
                word.push(highest);
            } else {
                while word.pop_if(|last| *last + 1 == shape.channels).is_some() {}
                word.last_mut().into_iter().for_each(|last| *last += 1);
            }
        }
        Ok(guard)
    }
}

struct Level<'a> {
    shape: &'a Shape,
    walked: &'a mut [bool],
    equations: Vec<Equation>,
    /// The columns and errors of the anagrams so far, in rising order.
    anagrams: Vec<(u32, Errors)>,
}

impl Level<'_> {
    /// Handles each anagram of the sorted `word`, and leaves it sorted again.
    fn add_anagrams(
        &mut self,
        word: &mut [usize],
        all: &mut Completion,
        control: Control,
    ) -> Result<()> {
        self.anagrams.clear();
        loop {
            control.check()?;
            let column = self.shape.index(word);
            let errors = match self.solve(word) {
                Some(Candidate { identity, terms, errors, amplification }) => {
                    let own = all.terms.len()..all.terms.len() + terms.len();
                    reserve(&mut all.terms, terms.len())?;
                    all.terms.extend(terms);
                    all.amplifications[column] = amplification.max(1.0);
                    push(
                        &mut self.equations,
                        Equation { word: column as u32, identity, terms: own },
                    )?;
                    errors
                }
                None => {
                    mark_with_prefixes(self.shape, self.walked, column);
                    draws(column)
                }
            };
            push(&mut self.anagrams, (column as u32, errors))?;
            if !next_anagram(word) {
                return Ok(());
            }
        }
    }

    /// The equation of a word, if it has a good one.
    fn solve(&self, word: &[usize]) -> Option<Candidate> {
        if self.walked[self.shape.index(word)] {
            return None;
        }
        let mut cuts: Vec<_> = lyndon_cuts(word).collect();
        cuts.retain(|&cut| binomial(word.len(), cut) <= MAX_SHUFFLES);
        cuts.sort_by_key(|&cut| cut.min(word.len() - cut));
        let shuffles = cuts.into_iter().map(|cut| self.by_shuffle(word, cut));
        let mut best: Option<Candidate> = None;
        for candidate in shuffles.chain(std::iter::once_with(|| self.by_reversal(word))).flatten() {
            if candidate.amplification <= MILD_AMPLIFICATION {
                return Some(candidate);
            }
            best = best
                .filter(|best| best.amplification <= candidate.amplification)
                .or(Some(candidate));
        }
        best.filter(|best| best.amplification <= MAX_AMPLIFICATION)
    }

    fn by_shuffle(&self, word: &[usize], cut: usize) -> Option<Candidate> {
        let ((u, v), mut terms) = (word.split_at(cut), Vec::new());
        for_each_shuffle(u, v, &mut |other| terms.push((self.shape.index(other) as u32, 1.0)));
        collect_terms(&mut terms);
        let scale = 1.0 / terms.pop()?.1;
        terms.iter_mut().for_each(|(_, weight)| *weight *= -scale);
        let factors = [u, v].map(|part| self.shape.index(part) as u32);
        Some(self.candidate(word, Identity::Shuffle { factors, scale }, scale, terms))
    }

    fn by_reversal(&self, word: &[usize]) -> Option<Candidate> {
        let reversed: Vec<_> = word.iter().rev().copied().collect();
        let sign = if word.len().is_multiple_of(2) { -1.0 } else { 1.0 };
        let terms = vec![(self.shape.index(&reversed) as u32, sign)];
        (reversed[..] < *word).then(|| self.candidate(word, Identity::Reversal, 1.0, terms))
    }

    /// The products, weighted by `scale`, bring two errors of their own.
    fn candidate(
        &self,
        word: &[usize],
        identity: Identity,
        scale: f64,
        terms: Vec<(u32, f64)>,
    ) -> Candidate {
        let mut errors = draws(self.shape.index(word)).map(|error| error * SQRT_2 * scale as f32);
        for &(column, weight) in &terms {
            let earlier = &self.anagrams[self.anagrams.partition_point(|a| a.0 < column)].1;
            errors.iter_mut().zip(earlier).for_each(|(sum, error)| *sum += weight as f32 * error);
        }
        Candidate { identity, terms, errors, amplification: root_mean_square(&errors) }
    }
}

fn root_mean_square(errors: &Errors) -> f32 {
    (errors.iter().map(|error| error * error).sum::<f32>() / errors.len() as f32).sqrt()
}

/// Signs that look random but depend only on the column, so that plans are reproducible.
fn draws(column: usize) -> Errors {
    let mix = |bits: u64| (bits ^ (bits >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = mix(mix(mix(column as u64 + 1)));
    std::array::from_fn(|draw| if bits >> draw & 1 == 0 { 1.0 } else { -1.0 })
}

/// Steps to the next anagram in dictionary order. After the last, sorts the word and says `false`.
fn next_anagram(word: &mut [usize]) -> bool {
    let Some(pivot) = word.windows(2).rposition(|pair| pair[0] < pair[1]) else {
        word.reverse();
        return false;
    };
    word[pivot + 1..].reverse();
    let larger = pivot + 1 + word[pivot + 1..].partition_point(|&letter| letter <= word[pivot]);
    word.swap(pivot, larger);
    true
}
