//! The engine, by stage: `plan` says which words to compute and at what cost, `walk` computes
//! them for eight streams, `tensors` works on whole signatures, `routes` hands each row to the
//! cheapest of those, and `gradient` goes back through them.

pub(crate) mod gradient;
mod plan;
#[cfg(feature = "python")]
pub(crate) mod pooling;
pub(crate) mod routes;
pub(crate) mod scratch;
pub(crate) mod tensors;
mod walk;

use std::sync::OnceLock;

use plan::cost::{Costs, TileCost};
use plan::{Plan, Walked};
use walk::feed::Layout;

use crate::algebra::program::{Program, Slot};
use crate::algebra::space::{Space, Subwords};
use crate::algebra::{Basis, log_program};
use crate::simd::SimdLevel;
use crate::streams::Chain;
use crate::words::{Shape, Word};

/// What the columns of a row are.
#[derive(Debug)]
pub(crate) enum Output {
    Signature(Shape),
    Log(Shape, Basis),
    Words(Vec<Word>),
}

/// What a tile is walked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    /// The columns of the output.
    Rows,
    /// Signatures on the whole [`Space`], which can be multiplied.
    Tensors,
}

/// Everything that depends only on a transform's settings. The costly parts are built on first use.
#[derive(Debug)]
pub(crate) struct Engine {
    pub level: SimdLevel,
    pub chain: Chain,
    pub output: Output,
    pub width: usize,
    pub costs: Costs,
    layout: OnceLock<Layout>,
    plans: [[OnceLock<Plan>; 2]; 2],
    space: OnceLock<Space>,
    readout: OnceLock<Program>,
}

impl Engine {
    pub fn new(level: SimdLevel, chain: Chain, output: Output) -> Self {
        let width = match &output {
            Output::Signature(shape) => shape.width(),
            Output::Log(shape, basis) => basis.width(shape),
            Output::Words(words) => words.len(),
        };
        Self {
            level,
            costs: Costs::new(&chain.last, &output),
            chain,
            output,
            width,
            layout: OnceLock::new(),
            plans: Default::default(),
            space: OnceLock::new(),
            readout: OnceLock::new(),
        }
    }

    fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| Layout::new(&self.chain.last))
    }

    fn tile_cost(&self, goal: Goal) -> &TileCost {
        if goal == Goal::Rows { &self.costs.rows } else { &self.costs.tensors }
    }

    /// The cheaper plan for legs of so many steps.
    fn plan(&self, goal: Goal, steps: usize) -> &Plan {
        let goal = if matches!(self.output, Output::Signature(_)) { Goal::Rows } else { goal };
        let kind: Walked = self.tile_cost(goal).kind(steps);
        self.plans[goal as usize][kind as usize].get_or_init(|| match (&self.output, goal) {
            (Output::Log(shape, basis), Goal::Rows) => Plan::full(shape, Some(*basis), kind),
            (Output::Words(words), Goal::Rows) => Plan::chosen(words),
            _ => match self.space() {
                Space::All(shape) => Plan::full(shape, None, kind),
                Space::Subwords(subwords) => Plan::chosen(&subwords.words),
            },
        })
    }

    pub fn space(&self) -> &Space {
        self.space.get_or_init(|| match &self.output {
            Output::Signature(shape) | Output::Log(shape, _) => Space::All(shape.clone()),
            Output::Words(words) => Space::Subwords(Subwords::of(words)),
        })
    }

    /// The program from a tensor to a row.
    pub fn readout(&self) -> &Program {
        self.readout.get_or_init(|| match (&self.output, self.space()) {
            (Output::Log(shape, basis), _) => log_program(shape, *basis),
            (Output::Words(words), Space::Subwords(subwords)) => {
                let column = |word| subwords.index(word).expect("a word is its own part") as Slot;
                Program::pick(subwords.words.len(), words.iter().map(|w| column(w)).collect())
            }
            _ => Program::pick(self.width, (0..self.width as Slot).collect()),
        })
    }

    /// About how long `rows` rows with `steps` raw steps between them take.
    pub fn cycles(&self, rows: usize, steps: usize) -> f64 {
        let each = steps / rows.max(1);
        let tiles = self.costs.rows.of(each) * (rows as f64 / crate::simd::LANES as f64);
        tiles + self.costs.rows.of(each.min(64)).min(self.costs.horner.of(each))
    }
}
