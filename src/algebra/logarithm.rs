//! The tensor logarithm and the Lyndon bases, spelled out as programs.

use std::collections::HashMap;
use std::ops::Range;

use super::program::{Builder, Program, Rule, Slot, in_order};
use crate::control::Control;
use crate::error::{MAX_TERMS, Result, check_size, push, reserve, with_capacity, zeros};
use crate::words::{Shape, for_each_lyndon_word, lyndon_count, standard_cut, try_each_lyndon_word};

/// The coordinates in which a log-signature is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Basis {
    /// Coefficients of the standard bracketings of the Lyndon words, as in iisignature.
    #[default]
    Lyndon,
    /// Coefficients of the Lyndon words in the tensor logarithm, as in signatory.
    Words,
    /// The whole tensor logarithm.
    Tensor,
}

impl Basis {
    /// The number of bases, which [`Self::number`] counts.
    pub(crate) const COUNT: usize = 3;

    pub(crate) fn number(self) -> usize {
        match self {
            Self::Lyndon => 0,
            Self::Words => 1,
            Self::Tensor => 2,
        }
    }

    /// Whether there is a column for each Lyndon word, and not for every word.
    pub(crate) fn is_compact(self) -> bool {
        match self {
            Self::Lyndon | Self::Words => true,
            Self::Tensor => false,
        }
    }

    fn count(self, shape: &Shape, length: usize) -> usize {
        match self.is_compact() {
            true => lyndon_count(shape.channels, length),
            false => shape.level(length).len(),
        }
    }

    pub(crate) fn width(self, shape: &Shape) -> usize {
        (1..=shape.depth).map(|length| self.count(shape, length)).sum()
    }

    fn series_terms(self, shape: &Shape) -> f64 {
        let terms = |length: usize| {
            let tails = (shape.depth - length) * shape.level(length).len();
            (length * (self.count(shape, length) + tails)) as f64
        };
        (1..=shape.depth).map(terms).sum()
    }

    /// At most how many terms are spelled out for a logarithm or an [`expansion`].
    pub(crate) fn terms(self, shape: &Shape) -> f64 {
        self.series_terms(shape) + if self.is_compact() { bracket_terms(shape) } else { 0.0 }
    }

    /// Refuses a logarithm whose program would be too long to build.
    pub(crate) fn check(self, shape: &Shape) -> Result<()> {
        let what = || describe("the logarithm", shape);
        check_size(self.series_terms(shape), MAX_TERMS, "lower the depth", what)?;
        match self {
            Self::Lyndon => check_brackets(shape),
            Self::Words | Self::Tensor => Ok(()),
        }
    }

    /// Refuses an [`expansion`] whose program would be too long to build.
    pub(crate) fn check_expansion(self, shape: &Shape) -> Result<()> {
        match self {
            Self::Lyndon | Self::Words => check_brackets(shape),
            Self::Tensor => Ok(()),
        }
    }
}

fn describe(what: &str, shape: &Shape) -> String {
    format!("{what} of {} channels at depth {}", shape.channels, shape.depth)
}

fn bracket_terms(shape: &Shape) -> f64 {
    let terms = |length| lyndon_count(shape.channels, length) as f64 * (length as f64 - 1.0).exp2();
    (1..=shape.depth).map(terms).sum()
}

fn check_brackets(shape: &Shape) -> Result<()> {
    let remedy = "lower the depth, or use the words basis";
    check_size(bracket_terms(shape), MAX_TERMS, remedy, || describe("the Lyndon basis", shape))
}

/// Appends the logarithm of the signature in slots `signature`, and returns its columns.
/// The Lyndon bases read the top level at Lyndon words only.
pub(crate) fn logarithm(
    program: &mut Builder,
    shape: &Shape,
    signature: &[Slot],
    basis: Basis,
) -> Result<Vec<Slot>> {
    let tails = (1..shape.depth).map(|order| zeros(shape.level(shape.depth - order).end));
    let mut series = Series { program, shape, signature, tails: tails.collect::<Result<_>>()? };
    let mut columns = with_capacity(basis.width(shape))?;
    let mut add = |word: &[usize]| series.tail(0, word).map(|slot| columns.push(slot));
    match basis {
        Basis::Tensor => (0..shape.width()).try_for_each(|index| add(&shape.word(index)))?,
        Basis::Words => try_each_lyndon_word(shape, add)?,
        Basis::Lyndon => {
            try_each_lyndon_word(shape, add)?;
            words_to_lyndon(program, shape, &mut columns)?;
        }
    }
    Ok(columns)
}

/// Horner's form of `log(1 + X)`: it is `Q[0]`, where `Q[j] = X / (j + 1) - X Q[j + 1]`.
struct Series<'a, 'c> {
    program: &'a mut Builder<'c>,
    shape: &'a Shape,
    signature: &'a [Slot],
    /// The coefficients of `Q[1]`, `Q[2]`, ... that have been needed so far.
    tails: Vec<Vec<Option<Slot>>>,
}

impl Series<'_, '_> {
    fn tail(&mut self, order: usize, word: &[usize]) -> Result<Slot> {
        let index = self.shape.index(word);
        if order == 0 && word.len() == 1 {
            return Ok(self.signature[index]);
        }
        if order > 0
            && let Some(slot) = self.tails[order - 1][index]
        {
            return Ok(slot);
        }
        let mut products = Vec::with_capacity(word.len());
        for (u, v) in (1..word.len()).map(|cut| word.split_at(cut)) {
            products.push([self.signature[self.shape.index(u)], self.tail(order + 1, v)?]);
        }
        let terms = &[(self.signature[index], 1.0 / (order + 1) as f64)];
        let slot = self.program.push(Rule { scale: -1.0, products: &products, terms })?;
        if order > 0 {
            self.tails[order - 1][index] = Some(slot);
        }
        Ok(slot)
    }
}

/// A bracketing is its own word plus later anagrams, so its coordinates follow by substitution.
fn words_to_lyndon(program: &mut Builder, shape: &Shape, columns: &mut [Slot]) -> Result<()> {
    let mut column_of: Vec<Option<u32>> = zeros(shape.width())?;
    let mut numbers = 0u32..;
    for_each_lyndon_word(shape, |word| column_of[shape.index(word)] = numbers.next());
    let mut terms: Vec<Vec<_>> = zeros(columns.len())?;
    for_each_bracketing(shape, program.control, |column, expansion| {
        let mut own = std::mem::take(&mut terms[column]);
        if !own.is_empty() {
            own.insert(0, (columns[column], 1.0));
            columns[column] = program.push(Rule::linear(&own))?;
        }
        for (index, coefficient) in expansion.skip(1) {
            if let Some(later) = column_of[index] {
                push(&mut terms[later as usize], (columns[column], -coefficient))?;
            }
        }
        Ok(())
    })
}

/// The program from a log-signature's coordinates to the whole tensor logarithm.
pub(crate) fn expansion(shape: &Shape, basis: Basis, control: Control) -> Result<Program> {
    let inputs = basis.width(shape);
    let (mut columns, mut program) = (in_order(inputs)?, Builder::new(inputs, control));
    match basis {
        Basis::Tensor => return program.finish(columns),
        Basis::Words => words_to_lyndon(&mut program, shape, &mut columns)?,
        Basis::Lyndon => {}
    }
    let mut terms: Vec<Vec<_>> = zeros(shape.width())?;
    for_each_bracketing(shape, control, |column, expansion| {
        for (index, coefficient) in expansion {
            push(&mut terms[index], (columns[column], coefficient))?;
        }
        Ok(())
    })?;
    let mut columns = with_capacity(terms.len())?;
    for terms in terms {
        columns.push(program.push(Rule::linear(&terms))?);
    }
    program.finish(columns)
}

/// Visits each Lyndon word's column number and its bracketing, multiplied out into
/// (signature column, coefficient) pairs in rising order.
fn for_each_bracketing(
    shape: &Shape,
    control: Control,
    mut visit: impl FnMut(usize, &mut dyn Iterator<Item = (usize, f64)>) -> Result<()>,
) -> Result<()> {
    // Polynomials name a word by its rank within its level. Those that are needed again lie end
    // to end.
    let (mut kept, mut places) = (Vec::new(), HashMap::<usize, Range<usize>>::new());
    let mut column = 0;
    try_each_lyndon_word(shape, |word| {
        control.check()?;
        let known = |part: &[usize]| {
            (&kept[places[&shape.index(part)].clone()], shape.level(part.len()).len())
        };
        let polynomial = match standard_cut(word) {
            None => vec![(word[0], 1.0)],
            Some(cut) => commutator(known(&word[..cut]), known(&word[cut..])),
        };
        let first = shape.level(word.len()).start;
        visit(column, &mut polynomial.iter().map(|&(rank, value)| (first + rank, value)))?;
        if word.len() < shape.depth {
            reserve(&mut kept, polynomial.len())?;
            places.insert(shape.index(word), kept.len()..kept.len() + polynomial.len());
            kept.extend(polynomial);
        }
        column += 1;
        Ok(())
    })
}

/// A polynomial of one degree, and how many words have that degree.
type Homogeneous<'a> = (&'a [(usize, f64)], usize);

fn commutator(u: Homogeneous, v: Homogeneous) -> Vec<(usize, f64)> {
    let mut terms = Vec::with_capacity(2 * u.0.len() * v.0.len());
    for (left, right, sign) in [(u, v, 1.0), (v, u, -1.0)] {
        for (i, a) in left.0 {
            terms.extend(right.0.iter().map(|(j, b)| (i * right.1 + j, sign * a * b)));
        }
    }
    collect_terms(&mut terms);
    terms
}

/// Sorts terms, adds up those of one key, and drops zeros.
pub(crate) fn collect_terms<K: Ord + Copy>(terms: &mut Vec<(K, f64)>) {
    terms.sort_by_key(|term| term.0);
    terms.dedup_by(|next, kept| {
        let same = next.0 == kept.0;
        if same {
            kept.1 += next.1;
        }
        same
    });
    terms.retain(|term| term.1 != 0.0);
}
