//! The tensor logarithm and the Lyndon bases, spelled out as programs.

use std::collections::HashMap;
use std::rc::Rc;

use super::program::{Builder, Program, Rule, Slot};
use crate::error::{MAX_TERMS, Result, check_size};
use crate::words::{Shape, for_each_lyndon_word, lyndon_count, standard_cut};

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

    /// Refuses a logarithm whose program would be too long to build.
    pub(crate) fn check(self, shape: &Shape) -> Result<()> {
        let series = (1..=shape.depth).map(|length| {
            let tails = (shape.depth - length) * shape.level(length).len();
            (length * (self.count(shape, length) + tails)) as f64
        });
        check_size(series.sum(), MAX_TERMS, "lower the depth", || {
            describe("the logarithm", shape)
        })?;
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

fn check_brackets(shape: &Shape) -> Result<()> {
    let terms = (1..=shape.depth)
        .map(|length| lyndon_count(shape.channels, length) as f64 * (length as f64 - 1.0).exp2());
    let remedy = "lower the depth, or use the words basis";
    check_size(terms.sum(), MAX_TERMS, remedy, || describe("the Lyndon basis", shape))
}

/// Appends the logarithm of the signature in slots `signature`, and returns its columns.
/// The Lyndon bases read the top level at Lyndon words only.
pub(crate) fn logarithm(
    program: &mut Builder,
    shape: &Shape,
    signature: &[Slot],
    basis: Basis,
) -> Vec<Slot> {
    let tails = (1..shape.depth).map(|order| vec![None; shape.level(shape.depth - order).end]);
    let mut series = Series { program, shape, signature, tails: tails.collect() };
    let mut columns = Vec::new();
    match basis {
        Basis::Tensor => columns.extend((0..shape.width()).map(|i| series.tail(0, &shape.word(i)))),
        Basis::Words => for_each_lyndon_word(shape, |word| columns.push(series.tail(0, word))),
        Basis::Lyndon => {
            for_each_lyndon_word(shape, |word| columns.push(series.tail(0, word)));
            words_to_lyndon(program, shape, &mut columns);
        }
    }
    columns
}

/// Horner's form of `log(1 + X)`: it is `Q[0]`, where `Q[j] = X / (j + 1) - X Q[j + 1]`.
struct Series<'a> {
    program: &'a mut Builder,
    shape: &'a Shape,
    signature: &'a [Slot],
    /// The coefficients of `Q[1]`, `Q[2]`, ... that have been needed so far.
    tails: Vec<Vec<Option<Slot>>>,
}

impl Series<'_> {
    fn tail(&mut self, order: usize, word: &[usize]) -> Slot {
        let index = self.shape.index(word);
        if order == 0 && word.len() == 1 {
            return self.signature[index];
        }
        if order > 0
            && let Some(slot) = self.tails[order - 1][index]
        {
            return slot;
        }
        let products: Vec<_> = (1..word.len())
            .map(|cut| word.split_at(cut))
            .map(|(u, v)| [self.signature[self.shape.index(u)], self.tail(order + 1, v)])
            .collect();
        let terms = &[(self.signature[index], 1.0 / (order + 1) as f64)];
        let slot =
            self.program.push(Rule { scale: -1.0, products: &products, terms, snaps: false });
        if order > 0 {
            self.tails[order - 1][index] = Some(slot);
        }
        slot
    }
}

/// A bracketing is its own word plus later anagrams, so its coordinates follow by substitution.
fn words_to_lyndon(program: &mut Builder, shape: &Shape, columns: &mut [Slot]) {
    let mut column_of = vec![None; shape.width()];
    let mut numbers = 0u32..;
    for_each_lyndon_word(shape, |word| column_of[shape.index(word)] = numbers.next());
    let mut terms: Vec<_> = columns.iter().map(|&slot| vec![(slot, 1.0)]).collect();
    for_each_bracketing(shape, |column, expansion| {
        let own = std::mem::take(&mut terms[column]);
        if own.len() > 1 {
            columns[column] = program.push(Rule::linear(&own));
        }
        for (index, coefficient) in expansion.skip(1) {
            if let Some(later) = column_of[index] {
                terms[later as usize].push((columns[column], -coefficient));
            }
        }
    });
}

/// The program from a log-signature's coordinates to the whole tensor logarithm.
pub(crate) fn expansion(shape: &Shape, basis: Basis) -> Program {
    let inputs = basis.width(shape);
    let mut columns: Vec<_> = (0..inputs as Slot).collect();
    let mut program = Builder::new(inputs);
    match basis {
        Basis::Tensor => return program.finish(columns),
        Basis::Words => words_to_lyndon(&mut program, shape, &mut columns),
        Basis::Lyndon => {}
    }
    let mut terms = vec![Vec::new(); shape.width()];
    for_each_bracketing(shape, |column, expansion| {
        expansion
            .for_each(|(index, coefficient)| terms[index].push((columns[column], coefficient)));
    });
    let columns = terms.iter().map(|terms| program.push(Rule::linear(terms))).collect();
    program.finish(columns)
}

/// Visits each Lyndon word's column number and its bracketing, multiplied out into
/// (signature column, coefficient) pairs in rising order.
fn for_each_bracketing(
    shape: &Shape,
    mut visit: impl FnMut(usize, &mut dyn Iterator<Item = (usize, f64)>),
) {
    // Polynomials name a word by its rank within its level.
    let mut known: HashMap<usize, Rc<[(usize, f64)]>> = HashMap::new();
    let mut column = 0;
    for_each_lyndon_word(shape, |word| {
        let polynomial = match standard_cut(word) {
            None => vec![(word[0], 1.0)],
            Some(cut) => {
                let [u, v] = [&word[..cut], &word[cut..]]
                    .map(|part| (&*known[&shape.index(part)], shape.level(part.len()).len()));
                commutator(u, v)
            }
        };
        let first = shape.level(word.len()).start;
        visit(column, &mut polynomial.iter().map(|&(rank, value)| (first + rank, value)));
        if word.len() < shape.depth {
            known.insert(shape.index(word), polynomial.into());
        }
        column += 1;
    });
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
