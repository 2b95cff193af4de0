//! Covariances from an expected signature: `Cov(S(u), S(v)) = E(u shuffle v) - E(u) E(v)`.

use super::logarithm::collect_terms;
use super::program::{Builder, Program, Rule, Slot};
use crate::control::Control;
use crate::error::{Error, MAX_TERMS, Result, check_size, zeros};
use crate::words::{Shape, binomial, for_each_shuffle};

pub(super) fn terms(shape: &Shape) -> f64 {
    let half = shape.depth / 2;
    let lengths = (1..=half).flat_map(|i| (1..=half).map(move |j| (i, j)));
    lengths.map(|(i, j)| shape.level(i + j).len() as f64 * binomial(i + j, i)).sum()
}

pub(super) fn check(shape: &Shape) -> Result<()> {
    let half = shape.depth / 2;
    if half == 0 {
        return Err(Error::argument("expected", "must have a depth of at least 2"));
    }
    check_size(terms(shape), MAX_TERMS, "lower the depth", || {
        format!("the covariance of {} channels at depth {half}", shape.channels)
    })
}

pub(super) fn program(shape: &Shape, control: Control) -> Result<Program> {
    let count = shape.level(shape.depth / 2).end;
    let words: Vec<_> = (0..count).map(|index| shape.word(index)).collect();
    let mut program = Builder::new(shape.width(), control);
    let (mut columns, mut terms) = (zeros(count * count)?, Vec::new());
    for (i, u) in words.iter().enumerate() {
        for (j, v) in words[..=i].iter().enumerate() {
            terms.clear();
            for_each_shuffle(u, v, &mut |word| terms.push((shape.index(word) as Slot, 1.0)));
            collect_terms(&mut terms);
            let products = &[[i as Slot, j as Slot]];
            let slot = program.push(Rule { scale: -1.0, products, terms: &terms })?;
            (columns[i * count + j], columns[j * count + i]) = (slot, slot);
        }
    }
    program.finish(columns)
}
