//! The route that solves the equation for every pair. It keeps nothing for a pair.

use super::equation::{Equation, Pairs};
use super::paths::{Paths, add_scaled};
use super::request::{Job, Seeds, Sink};
use super::scaled::Scaled;
use super::solver::{Pair, Patches, Want};
use super::statistic::Place;
use crate::error::{Result, zeros};

/// Gives the results to `sink`, and with `seeds`, returns the gradient of the equation's nodes.
pub(crate) fn evaluate(
    job: Job,
    equation: &Equation,
    mut sink: Option<Sink>,
    seeds: Option<Seeds>,
) -> Result<Option<Paths>> {
    let (layout, factors) = (job.layout, Factors::new(job, equation)?);
    let (cotangent, wanted) =
        seeds.clone().map_or((&[][..], 0..0), |seeds| (seeds.cotangent, seeds.paths));
    let total: f64 = cotangent.iter().sum();
    let weight = |pair| match layout.place(pair) {
        Place::One(at) => cotangent[at],
        Place::Two(at, mirrored) => cotangent[at] + cotangent[mirrored],
        Place::All => total,
    };
    let mut gradient = seeds.map(|_| equation.nodes.zeros_like()).transpose()?;
    let mut sums = zeros(if layout.is_summed() { layout.results() } else { 0 })?;
    // What goes into every sum, and the weight of each path's normalized kernel with itself.
    let (mut shared, mut own_weights) = (0.0, zeros::<f64>(equation.nodes.len())?);

    for (pairs, share) in layout.terms() {
        let is_wanted = pairs.sides().iter().any(|side| wanted.contains(&side.start));
        if !is_wanted && sink.is_none() {
            job.count(pairs.total(|_| 1.0) as usize);
            continue;
        }
        let seed = |pair, exponent| {
            factors.apply(pair, Scaled { mantissa: share * weight(pair), exponent })
        };
        let want = if is_wanted { Want::Gradient(wanted.clone(), &seed) } else { Want::Value };
        equation.run(job.control, &pairs, &want, &mut |pairs, solved| {
            for (&pair, value) in pairs.iter().zip(solved.values) {
                let is_one = job.normalize && pair[0] == pair[1];
                let value = share * if is_one { 1.0 } else { factors.apply(pair, value) };
                if is_wanted && job.normalize {
                    pair.iter().for_each(|&path| own_weights[path] -= 0.5 * weight(pair) * value);
                }
                match (layout.place(pair), &mut sink) {
                    (_, None) => {}
                    (Place::All, _) => shared += value,
                    (Place::One(at), _) if layout.is_summed() => sums[at] += value,
                    (Place::One(at), Some(sink)) => job.put(*sink, at, value)?,
                    (Place::Two(at, mirrored), Some(sink)) => {
                        job.put(*sink, at, value)?;
                        job.put(*sink, mirrored, value)?;
                    }
                }
            }
            add_patches(&mut gradient, solved.patches);
            job.count(pairs.len());
            Ok(())
        })?;
    }
    if job.normalize {
        let seed = |pair: Pair, exponent| {
            factors.apply(pair, Scaled { mantissa: own_weights[pair[0]], exponent })
        };
        let want = Want::Gradient(wanted.clone(), &seed);
        equation.run(job.control, &Pairs::diagonal(wanted), &want, &mut |_, solved| {
            add_patches(&mut gradient, solved.patches);
            Ok(())
        })?;
    }
    if let Some(sink) = sink {
        sums.iter()
            .enumerate()
            .try_for_each(|(at, sum): (_, &f64)| job.put(sink, at, sum + shared))?;
    }
    Ok(gradient)
}

/// What each path's signature is multiplied by, if it is normalized.
struct Factors(Option<Vec<Scaled>>);

impl Factors {
    fn new(job: Job, equation: &Equation) -> Result<Self> {
        if !job.normalize {
            return Ok(Self(None));
        }
        let squares = equation.squared_norms(job.control)?;
        if let Some(path) = squares.iter().position(|square| !square.mantissa.is_finite()) {
            return Err(job
                .sample
                .refuse(path, "overflows; scale the values down or lower the depth"));
        }
        Ok(Self(Some(squares.into_iter().map(|square| square.norm().inverse()).collect())))
    }

    #[inline]
    fn apply(&self, [x, y]: Pair, value: Scaled) -> f64 {
        self.0.as_ref().map_or(value, |factors| value * factors[x] * factors[y]).value()
    }
}

fn add_patches(gradient: &mut Option<Paths>, patches: Patches) {
    let (Some(gradient), mut rest) = (gradient, &patches.values[..]) else { return };
    for &path in &patches.paths {
        let (own, patch) = (gradient.get_mut(path), rest);
        rest = &rest[own.len()..];
        add_scaled(own, 1.0, patch);
    }
}
