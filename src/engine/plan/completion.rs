//! Completion: the words that follow from the Lyndon words and need not be walked.
//!
//! Cut a word `w` between two of its Lyndon factors into `u v`. Then `S(u) S(v)` is a multiple of
//! `S(w)` plus alphabetically earlier anagrams, which gives `S(w)`. Such rules amplify rounding
//! (by ten digits at 2 channels and depth 12), so a word whose rule amplifies too much is walked.

use std::ops::Range;

use crate::algebra::logarithm::collect_terms;
use crate::algebra::program::{Builder, Rule, Slot};
use crate::words::{Shape, binomial, for_each_shuffle, lyndon_cuts};

/// The most that a rule may amplify one rounding error in each anagram, as a root sum of squares.
const MAX_AMPLIFICATION: f32 = 24.0;

/// A word whose rule has more shuffles than this is cheaper to walk.
const MAX_SHUFFLES: f64 = 256.0;

/// A word's error under this many draws of unit errors with random signs. Exact bookkeeping would
/// take the square of the number of anagrams; the draws estimate it to about 9%.
type Errors = [f32; 64];

/// `S(word) = scale S(u) S(v) + weighted anagrams`, in signature columns.
struct Equation {
    word: u32,
    factors: [u32; 2],
    scale: f64,
    terms: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Completion {
    /// The equations of each level, longest words first.
    levels: Vec<Vec<Equation>>,
    terms: Vec<(u32, f64)>,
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
    pub fn new(shape: &Shape, depth: usize, walked: &mut [bool]) -> Self {
        let mut completion = Self::default();
        // Longest first, so that a prefix which must be walked anyway is known to be exact.
        for length in (1..=depth).rev() {
            let mut level = Level { shape, walked, equations: Vec::new(), anagrams: Vec::new() };
            let mut letters = vec![0; length];
            loop {
                level.add_anagrams(&mut letters, &mut completion.terms);
                let Some(at) = letters.iter().rposition(|&l| l + 1 < shape.channels) else { break };
                let raised = letters[at] + 1;
                letters[at..].fill(raised);
            }
            completion.levels.push(level.equations);
        }
        completion
    }

    /// Appends the rules to a program, and notes the slot of each completed column.
    pub fn append(&self, program: &mut Builder, slots: &mut [Slot]) {
        let mut terms = Vec::new();
        for equation in self.levels.iter().rev().flatten() {
            terms.clear();
            let own = &self.terms[equation.terms.clone()];
            terms.extend(own.iter().map(|&(column, weight)| (slots[column as usize], weight)));
            let products = &[equation.factors.map(|column| slots[column as usize])];
            let rule = Rule { scale: equation.scale, products, terms: &terms, snaps: true };
            slots[equation.word as usize] = program.push(rule);
        }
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
    fn add_anagrams(&mut self, word: &mut [usize], all_terms: &mut Vec<(u32, f64)>) {
        self.anagrams.clear();
        let mut terms = Vec::new();
        loop {
            let column = self.shape.index(word);
            let mut errors = draws(column);
            match self.solve(word, &mut terms, &mut errors) {
                Some((factors, scale)) => {
                    let own = all_terms.len()..all_terms.len() + terms.len();
                    all_terms.extend(&terms);
                    self.equations.push(Equation {
                        word: column as u32,
                        factors,
                        scale,
                        terms: own,
                    });
                }
                None => mark_with_prefixes(self.shape, self.walked, column),
            }
            self.anagrams.push((column as u32, errors));
            if !next_anagram(word) {
                return;
            }
        }
    }

    /// The factors and scale of a word's equation, if it has a good one. Then `terms` holds its
    /// terms, and `errors` has what it carries.
    fn solve(
        &self,
        word: &[usize],
        terms: &mut Vec<(u32, f64)>,
        errors: &mut Errors,
    ) -> Option<([u32; 2], f64)> {
        if self.walked[self.shape.index(word)] {
            return None;
        }
        let mut cuts: Vec<_> = lyndon_cuts(word).collect();
        cuts.sort_by_key(|&cut| cut.min(word.len() - cut));
        let mut short = cuts.into_iter().filter(|&cut| binomial(word.len(), cut) <= MAX_SHUFFLES);
        short.find_map(|cut| self.solve_at(word, cut, terms, errors))
    }

    fn solve_at(
        &self,
        word: &[usize],
        cut: usize,
        terms: &mut Vec<(u32, f64)>,
        errors: &mut Errors,
    ) -> Option<([u32; 2], f64)> {
        let (u, v) = word.split_at(cut);
        terms.clear();
        for_each_shuffle(u, v, &mut |other| terms.push((self.shape.index(other) as u32, 1.0)));
        collect_terms(terms);
        let scale = 1.0 / terms.pop()?.1;
        // The product brings two errors of its own.
        let mut carried = errors.map(|error| error * std::f32::consts::SQRT_2 * scale as f32);
        for (column, weight) in terms.iter_mut() {
            *weight *= -scale;
            let earlier = &self.anagrams[self.anagrams.partition_point(|a| a.0 < *column)].1;
            carried.iter_mut().zip(earlier).for_each(|(sum, error)| *sum += *weight as f32 * error);
        }
        let mean_square = carried.iter().map(|e| e * e).sum::<f32>() / carried.len() as f32;
        (mean_square.sqrt() <= MAX_AMPLIFICATION).then(|| {
            *errors = carried;
            ([u, v].map(|part| self.shape.index(part) as u32), scale)
        })
    }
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
