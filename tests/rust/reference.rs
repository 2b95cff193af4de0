//! Slow, obviously right signatures and embeddings, written from their definitions.

use std::collections::HashMap;

use streamsig::{Basis, Embedding, Word};

pub type Path = Vec<Vec<f64>>;

/// A flat array for each level, from level 0.
type Tensor = Vec<Vec<f64>>;

pub fn words(channels: usize, depth: usize) -> Vec<Word> {
    let (mut all, mut level) = (Vec::new(), vec![Word::new()]);
    for _ in 0..depth {
        let longer = |word: &Word| (0..channels).map(|c| [&word[..], &[c]].concat()).collect();
        level = level.iter().flat_map(|word| -> Vec<Word> { longer(word) }).collect();
        all.extend(level.clone());
    }
    all
}

pub fn lyndon_words(channels: usize, depth: usize) -> Vec<Word> {
    let is_lyndon = |w: &Word| (1..w.len()).all(|i| *w < [&w[i..], &w[..i]].concat());
    words(channels, depth).into_iter().filter(is_lyndon).collect()
}

fn outer(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().flat_map(|a| b.iter().map(move |b| a * b)).collect()
}

pub fn add(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

fn multiply(a: &Tensor, b: &Tensor) -> Tensor {
    let level = |k| (0..=k).map(|i| outer(&a[i], &b[k - i])).reduce(|x, y| add(&x, 1.0, &y));
    (0..a.len()).filter_map(level).collect()
}

fn levels(path: &Path, depth: usize) -> Tensor {
    let segment = |from: &[f64], to: &[f64]| {
        let mut levels = vec![vec![1.0]];
        for k in 1..=depth {
            let step: Vec<_> = add(to, -1.0, from).iter().map(|step| step / k as f64).collect();
            levels.push(outer(&levels[k - 1], &step));
        }
        levels
    };
    let unit = segment(&path[0], &path[0]);
    path.windows(2).fold(unit, |total, ends| multiply(&total, &segment(&ends[0], &ends[1])))
}

pub fn signature(path: &Path, depth: usize) -> Vec<f64> {
    levels(path, depth)[1..].concat()
}

fn bracketing(word: &[usize]) -> Vec<(Word, f64)> {
    let Some(cut) = (1..word.len()).min_by_key(|&cut| &word[cut..]) else {
        return vec![(word.to_vec(), 1.0)];
    };
    let mut terms = Vec::new();
    for (u, a) in bracketing(&word[..cut]) {
        for (v, b) in bracketing(&word[cut..]) {
            terms.extend([([&u[..], &v].concat(), a * b), ([&v[..], &u].concat(), -a * b)]);
        }
    }
    terms
}

pub fn logsignature(path: &Path, depth: usize, basis: Basis) -> Vec<f64> {
    let (channels, mut base) = (path[0].len(), levels(path, depth));
    base[0][0] = 0.0;
    let (mut power, mut total) = (base.clone(), base[1..].concat());
    for k in 2..=depth as i32 {
        power = multiply(&power, &base);
        total = add(&total, -(-1f64).powi(k) / f64::from(k), &power[1..].concat());
    }
    if basis == Basis::Tensor {
        return total;
    }
    let mut rest: HashMap<_, _> = words(channels, depth).into_iter().zip(total).collect();
    let coordinate = |word: Word| {
        let value = rest[&word];
        if basis == Basis::Lyndon {
            for (other, count) in bracketing(&word) {
                *rest.get_mut(&other).unwrap() -= count * value;
            }
        }
        value
    };
    lyndon_words(channels, depth).into_iter().map(coordinate).collect()
}

/// `times` serve the first embedding only; later clocks count points.
pub fn embed(path: &Path, chain: &[Embedding], times: Option<&[f64]>) -> Path {
    let Some((embedding, later)) = chain.split_first() else { return path.clone() };
    let (count, width) = (path.len(), path[0].len());
    let clock = |i: usize| times.map_or(i as f64, |times| times[i] - times[0]);
    let with = |first: f64, rest: &[f64]| [&[first], rest].concat();
    let zero = vec![0.0; width];
    let embedded: Path = match embedding {
        Embedding::Time { normalize } => {
            let unit = Some(clock(count - 1)).filter(|&total| *normalize && total > 0.0);
            (0..count).map(|i| with(clock(i) / unit.unwrap_or(1.0), &path[i])).collect()
        }
        Embedding::LeadLag { lag } => {
            let lagged = lag.clone().unwrap_or((0..width).collect());
            let late = |i: usize| lagged.iter().map(|&c| path[i / 2][c]).collect();
            (0..2 * count - 1).map(|i| [path[i.div_ceil(2)].clone(), late(i)].concat()).collect()
        }
        Embedding::TimeJoined => {
            let value = |i: usize| if i == 0 { &zero } else { &path[(i - 1) / 2] };
            (0..2 * count).map(|i| with(clock(i / 2), value(i))).collect()
        }
        Embedding::Axis => {
            let corner = |i: usize, c: usize| [&path[i][..c], &path[i - 1][c..]].concat();
            let corners = (1..count).flat_map(|i| (1..=width).map(move |c| corner(i, c)));
            [path[0].clone()].into_iter().chain(corners).collect()
        }
        Embedding::Basepoint => [&[zero], &path[..]].concat(),
        Embedding::Visibility => {
            let end = [with(0.0, &path[count - 1]), with(0.0, &zero)];
            path.iter().map(|point| with(1.0, point)).chain(end).collect()
        }
        Embedding::CumSum => {
            let sum = |i| path[..=i].iter().fold(zero.clone(), |sum, point| add(&sum, 1.0, point));
            (0..count).map(sum).collect()
        }
        other => unimplemented!("{other:?} has no reference"),
    };
    embed(&embedded, later, None)
}
