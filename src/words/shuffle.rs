//! Shuffles: the ways to interleave two words, keeping the order of each.

use std::collections::BTreeMap;

use super::Word;
use crate::error::{MAX_DEPTH, MAX_FEATURES, Result, check_size};

/// The shuffles of two words, each with the number of ways to get it.
/// The product `S(u) S(v)` is the sum of the signature `S` over them.
///
/// ```
/// let shuffles = streamsig::shuffle(&[0], &[0, 1])?;
/// assert_eq!(shuffles, [(vec![0, 0, 1], 2), (vec![0, 1, 0], 1)].into());
/// # Ok::<(), streamsig::Error>(())
/// ```
///
/// # Errors
/// If the words are too long together, or have too many shuffles.
pub fn shuffle(u: &[usize], v: &[usize]) -> Result<BTreeMap<Word, usize>> {
    let length = u.len() + v.len();
    let remedy = "use shorter words";
    check_size(length as f64, MAX_DEPTH, remedy, || "each shuffled word".into())?;
    check_size(binomial(length, u.len()), MAX_FEATURES / 16, remedy, || "the shuffle".into())?;
    let mut counts = BTreeMap::new();
    for_each_shuffle(u, v, &mut |word| *counts.entry(word.to_vec()).or_default() += 1);
    Ok(counts)
}

/// Visits every interleaving, so a word comes as many times as there are ways to get it.
pub(crate) fn for_each_shuffle(u: &[usize], v: &[usize], visit: &mut impl FnMut(&[usize])) {
    fn fill(word: &mut [usize], u: &[usize], v: &[usize], visit: &mut impl FnMut(&[usize])) {
        let next = word.len() - u.len() - v.len();
        if u.is_empty() || v.is_empty() {
            word[next..].copy_from_slice(if u.is_empty() { v } else { u });
            return visit(word);
        }
        word[next] = u[0];
        fill(word, &u[1..], v, visit);
        word[next] = v[0];
        fill(word, u, &v[1..], visit);
    }
    fill(&mut [0; MAX_DEPTH][..u.len() + v.len()], u, v, visit);
}

pub(crate) fn binomial(n: usize, k: usize) -> f64 {
    (0..k.min(n - k)).fold(1.0, |product, i| product * (n - i) as f64 / (i + 1) as f64)
}
