//! Sets of words on which signatures can be multiplied: those that hold all their subwords.

use std::collections::BTreeSet;

use fearless_simd::{Fallback, Simd};

use super::tensor::{RECIPROCALS, Side, attach_segments, multiply, outer_back, segment_scratch};
use crate::simd::{Lane, SimdLevel, with_simd};
use crate::words::{Shape, Word};

#[derive(Debug)]
pub(crate) enum Space {
    All(Shape),
    Subwords(Subwords),
}

/// All the contiguous parts of some chosen words.
#[derive(Debug)]
pub(crate) struct Subwords {
    /// By length, then alphabetically.
    pub words: Vec<Word>,
    /// Word by word, the columns of the two sides of each cut, from the first cut to the last.
    cuts: Vec<[u32; 2]>,
}

impl Subwords {
    pub fn of(chosen: &[Word]) -> Self {
        let parts = chosen.iter().flat_map(|word| (1..=word.len()).flat_map(|n| word.windows(n)));
        let parts: BTreeSet<_> = parts.map(|part| (part.len(), part)).collect();
        let words = parts.into_iter().map(|(_, part)| part.to_vec()).collect();
        let mut subwords = Self { words, cuts: Vec::new() };
        let column = |part: &[usize]| subwords.index(part).expect("all parts are there") as u32;
        let sides =
            subwords.words.iter().flat_map(|word| (1..word.len()).map(|n| word.split_at(n)));
        subwords.cuts = sides.map(|(u, v)| [column(u), column(v)]).collect();
        subwords
    }

    pub fn index(&self, word: &[usize]) -> Option<usize> {
        self.words.binary_search_by(|other| (other.len(), &other[..]).cmp(&(word.len(), word))).ok()
    }

    /// Each word with its cuts.
    #[inline(always)]
    fn entries(&self) -> impl Iterator<Item = (&Word, &[[u32; 2]])> {
        let mut cuts = &self.cuts[..];
        self.words.iter().map(move |word| {
            let own;
            (own, cuts) = cuts.split_at(word.len() - 1);
            (word, own)
        })
    }
}

impl Space {
    pub fn width(&self) -> usize {
        match self {
            Self::All(shape) => shape.width(),
            Self::Subwords(subwords) => subwords.words.len(),
        }
    }

    /// The column of a one-letter word, if the space has it.
    pub fn letter(&self, channel: usize) -> Option<usize> {
        match self {
            Self::All(_) => Some(channel),
            Self::Subwords(subwords) => subwords.index(&[channel]),
        }
    }

    /// The scratch that [`Self::attach_segments`] needs.
    pub fn segment_scratch(&self, segments: usize) -> usize {
        match self {
            Self::All(shape) => segment_scratch(shape, segments),
            Self::Subwords(_) => 2 * self.width(),
        }
    }

    /// Chen's identity: the signature of one path and then another.
    pub fn product<L: Lane>(&self, level: SimdLevel, factors: (&[L], &[L]), out: &mut [L]) {
        with_simd!(level, simd => self.multiply(simd, factors, out));
    }

    #[inline(always)]
    fn multiply<S: Simd, L: Lane>(&self, simd: S, (a, b): (&[L], &[L]), out: &mut [L]) {
        match self {
            Self::All(shape) => multiply(simd, shape, a, b, out),
            Self::Subwords(subwords) => {
                for (word, (out, (_, cuts))) in out.iter_mut().zip(subwords.entries()).enumerate() {
                    *out = a[word].add(simd, b[word]);
                    for &[u, v] in cuts {
                        *out = a[u as usize].mul_add(simd, b[v as usize], *out);
                    }
                }
            }
        }
    }

    /// The adjoint of [`Self::product`]: the cotangents of its factors.
    #[inline(always)]
    pub fn product_back(
        &self,
        (a, b): (&[f64], &[f64]),
        cotangent: &[f64],
        (of_a, of_b): (&mut [f64], &mut [f64]),
    ) {
        of_a.copy_from_slice(cotangent);
        of_b.copy_from_slice(cotangent);
        match self {
            Self::All(shape) => {
                for (level, cut) in (2..=shape.depth).flat_map(|k| (1..k).map(move |cut| (k, cut)))
                {
                    let (left, right) = (shape.level(cut), shape.level(level - cut));
                    let (factors, own) =
                        ((&a[left.clone()], &b[right.clone()]), &cotangent[shape.level(level)]);
                    outer_back(Fallback::new(), own, factors, (&mut of_a[left], &mut of_b[right]));
                }
            }
            Self::Subwords(subwords) => {
                for (cotangent, (_, cuts)) in cotangent.iter().zip(subwords.entries()) {
                    for [u, v] in cuts.iter().map(|cut| cut.map(|column| column as usize)) {
                        of_a[u] += cotangent * b[v];
                        of_b[v] += cotangent * a[u];
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub fn attach_segments<S: Simd, L: Lane, const K: usize>(
        &self,
        simd: S,
        side: Side,
        signature: &mut [L],
        steps: &[L],
        scratch: &mut [L],
    ) {
        match self {
            Self::All(shape) => {
                attach_segments::<S, L, K>(simd, shape, side, signature, steps, scratch)
            }
            Self::Subwords(_) => {
                let (segment, joined) =
                    scratch[..2 * signature.len()].split_at_mut(signature.len());
                for step in steps.chunks_exact(steps.len() / K) {
                    self.monomials(simd, step, true, segment);
                    self.multiply(simd, side.order(signature, segment), joined);
                    signature.copy_from_slice(joined);
                }
            }
        }
    }

    /// For each word, the product of `letters` over it, divided by its length's factorial if asked.
    #[inline(always)]
    pub fn monomials<S: Simd, L: Lane>(
        &self,
        simd: S,
        letters: &[L],
        divided: bool,
        out: &mut [L],
    ) {
        let share = |length: usize| L::splat(if divided { RECIPROCALS[length] } else { 1.0 });
        match self {
            Self::All(shape) => {
                out[..shape.channels].copy_from_slice(letters);
                for length in 2..=shape.depth {
                    for parent in shape.level(length - 1) {
                        let stem = out[parent].mul(simd, share(length));
                        for (out, &letter) in out[shape.children(parent)].iter_mut().zip(letters) {
                            *out = stem.mul(simd, letter);
                        }
                    }
                }
            }
            Self::Subwords(subwords) => {
                for (index, (word, cuts)) in subwords.entries().enumerate() {
                    let stem = cuts.last().map_or(L::splat(1.0), |cut| out[cut[0] as usize]);
                    out[index] =
                        stem.mul(simd, share(word.len())).mul(simd, letters[word[word.len() - 1]]);
                }
            }
        }
    }
}
