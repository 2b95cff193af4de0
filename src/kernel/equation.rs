//! Paths as the solver reads them, and the sharing of their pairs among lanes and threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::paths::Paths;
use super::scaled::Scaled;
use super::solver::cell::Series;
use super::solver::{Pair, Solved, Want, cell_cycles, lanes, solver};
use crate::control::{Control, TASK_CYCLES};
use crate::error::Result;
use crate::simd::SimdLevel;

/// No kernel on the way overflows if the two paths' lengths add up to less. It is under `e^sum`.
const SAFE_LENGTH: f64 = 300.0;

/// Tasks are made and finished so many for each thread at a time, which bounds their memory.
const WAVE: usize = 16;

/// A set of pairs of paths.
#[derive(Clone, Debug)]
pub(crate) enum Pairs {
    /// Each of the first with each of the second.
    Across([Range<usize>; 2]),
    /// Each two of these once, and perhaps each with itself.
    Within { paths: Range<usize>, diagonal: bool },
    /// The first of each, the second of each, and so on.
    Matched([Range<usize>; 2]),
}

impl Pairs {
    pub fn diagonal(paths: Range<usize>) -> Self {
        Self::Matched([paths.clone(), paths])
    }

    pub fn sides(&self) -> [Range<usize>; 2] {
        match self {
            Self::Across(sides) | Self::Matched(sides) => sides.clone(),
            Self::Within { paths, .. } => [paths.clone(), paths.clone()],
        }
    }

    /// The sum over the pairs of the product of their paths' sizes.
    pub fn total(&self, size: impl Fn(usize) -> f64) -> f64 {
        let [x, y] = self.sides().map(|paths| paths.map(&size));
        let matched = || x.clone().zip(y.clone()).map(|(x, y)| x * y).sum::<f64>();
        let across = || x.clone().sum::<f64>() * y.clone().sum::<f64>();
        match self {
            Self::Across(_) => across(),
            Self::Within { diagonal: true, .. } => (across() + matched()) / 2.0,
            Self::Within { diagonal: false, .. } => (across() - matched()) / 2.0,
            Self::Matched(_) => matched(),
        }
    }
}

/// The kernel's equation for any two of some paths.
pub(crate) struct Equation {
    pub level: SimdLevel,
    pub series: Series,
    pub lifted: bool,
    pub nodes: Paths,
    /// The total length of each path.
    pub lengths: Vec<f64>,
}

type Line<'a> = Box<dyn Iterator<Item = Pair> + 'a>;

impl Equation {
    pub fn steps(&self, path: usize) -> usize {
        self.nodes.nodes(path) - usize::from(self.lifted)
    }

    pub fn may_overflow(&self, [x, y]: Pair) -> bool {
        self.lengths[x] + self.lengths[y] > SAFE_LENGTH
    }

    /// Solves all pairs, and shows each task's pairs and results to `visit`, in an order that the
    /// data fixes. The two paths of a pair may come in either order.
    pub fn run(
        &self,
        control: Control,
        pairs: &Pairs,
        want: Want,
        visit: &mut dyn FnMut(&[Pair], Solved) -> Result<()>,
    ) -> Result<()> {
        let (lanes, idle) = (lanes(self.level), Mutex::new(Vec::new()));
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        let sorted = self.sorted(pairs);
        let mut tasks = lines(pairs, &sorted, lanes).flat_map(|line| self.tasks(line, lanes));
        let wave = if control.parallel { WAVE * rayon::current_num_threads() } else { 1 };
        loop {
            let mut wave: Vec<_> =
                (&mut tasks).take(wave).map(|own| (own, Solved::default())).collect();
            if wave.is_empty() {
                return Ok(());
            }
            control.for_chunks(&mut wave, 1, |_, task| {
                let (pairs, solved) = &mut task[0];
                let spare = idle().pop();
                let mut solver = spare.unwrap_or_else(|| solver(self));
                *solved = solver.solve(control, self, pairs, want)?;
                idle().push(solver);
                Ok(())
            })?;
            wave.into_iter().try_for_each(|(pairs, solved)| visit(&pairs, solved))?;
        }
    }

    /// The kernel of each path with itself.
    pub fn squared_norms(&self, control: Control) -> Result<Vec<Scaled>> {
        let mut norms = vec![Scaled::ONE; self.nodes.len()];
        self.run(control, &Pairs::diagonal(0..norms.len()), Want::Value, &mut |pairs, solved| {
            pairs.iter().zip(solved.values).for_each(|(pair, value)| norms[pair[0]] = value);
            Ok(())
        })?;
        Ok(norms)
    }

    /// The paths of each side, longest first, so that those which share a vector need little padding.
    fn sorted(&self, pairs: &Pairs) -> [Vec<usize>; 2] {
        let longest_first = |&path: &usize| std::cmp::Reverse(self.steps(path));
        let [x, y] = pairs.sides();
        if let Pairs::Matched(_) = pairs {
            let mut matched: Vec<_> = x.zip(y).collect();
            for pair in &mut matched {
                if self.steps(pair.0) < self.steps(pair.1) {
                    *pair = (pair.1, pair.0);
                }
            }
            // Both lengths must be alike: sort in bands of the longer, and by the shorter in each.
            matched.sort_by_key(|pair| longest_first(&pair.0));
            let band = (2 * matched.len()).isqrt().next_multiple_of(16).max(1);
            matched
                .chunks_mut(band)
                .for_each(|band| band.sort_by_key(|pair| longest_first(&pair.1)));
            return <(Vec<_>, Vec<_>)>::from_iter(matched).into();
        }
        // The larger set goes across the lanes.
        let mut sides: [Vec<_>; 2] =
            if x.len() > y.len() { [y, x] } else { [x, y] }.map(Vec::from_iter);
        sides.iter_mut().for_each(|paths| paths.sort_by_key(longest_first));
        sides
    }

    /// Cuts a line into runs of whole vectors that are each worth a task.
    fn tasks<'a>(&'a self, mut line: Line<'a>, lanes: usize) -> impl Iterator<Item = Vec<Pair>> {
        let each_cell = cell_cycles(self.level, self.series, self.nodes.channels);
        std::iter::from_fn(move || {
            let (mut task, mut cycles) = (Vec::new(), 0.0);
            for [x, y] in &mut line {
                task.push([x, y]);
                cycles += each_cell * ((self.steps(x) + 2) * (self.steps(y) + 2)) as f64;
                if task.len() % lanes == 0 && cycles > 4.0 * TASK_CYCLES {
                    break;
                }
            }
            Some(task).filter(|task| !task.is_empty())
        })
    }
}

/// All pairs, in lines along which the second paths in the lanes mostly stay the same.
fn lines<'a>(
    pairs: &'a Pairs,
    [x, y]: &'a [Vec<usize>; 2],
    lanes: usize,
) -> Box<dyn Iterator<Item = Line<'a>> + 'a> {
    let against = |x: &'a [usize], tile: &'a [usize]| {
        x.iter().flat_map(move |&x| tile.iter().map(move |&y| [x, y]))
    };
    match *pairs {
        Pairs::Matched(_) => {
            Box::new(std::iter::once(Box::new(x.iter().zip(y).map(|(&x, &y)| [x, y])) as Line))
        }
        Pairs::Across(_) => {
            Box::new(y.chunks(lanes).map(move |tile| Box::new(against(x, tile)) as Line))
        }
        Pairs::Within { diagonal, .. } => {
            Box::new(y.chunks(lanes).enumerate().map(move |(index, tile)| {
                let own = (0..tile.len())
                    .flat_map(move |i| against(&tile[i..=i], &tile[i + usize::from(!diagonal)..]));
                Box::new(against(&x[index * lanes + tile.len()..], tile).chain(own)) as Line
            }))
        }
    }
}
