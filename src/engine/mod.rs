//! The engine, by stage: `plan` says which words to compute and at what cost, `walk` computes
//! them for eight streams, `tensors` works on whole signatures, `routes` hands each row to the
//! cheapest of those, and `gradient` goes back through them.

pub(crate) mod gradient;
mod plan;
#[cfg(feature = "python")]
pub(crate) mod pooling;
pub(crate) mod routes;
pub(crate) mod scratch;
pub(crate) mod summaries;
pub(crate) mod tensors;
mod walk;

use once_cell::sync::OnceCell;
use plan::cost::{Costs, TileCost};
use plan::schedule::Target;
use plan::{Plan, Walked};
use walk::feed::Layout;
use walk::tile::Extent;

use crate::algebra::program::{Program, Slot, in_order};
use crate::algebra::space::{Space, Subwords};
use crate::algebra::{Basis, log_program};
use crate::control::Control;
use crate::error::Result;
use crate::simd::SimdLevel;
use crate::streams::Chain;
use crate::streams::pattern::Part;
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
    layout: OnceCell<Layout>,
    /// By goal: all words, the Lyndon words of a body, and those with the ends attached.
    plans: [[OnceCell<Plan>; 3]; 2],
    space: OnceCell<Space>,
    readout: OnceCell<Program>,
    of_steps: OnceCell<Box<Engine>>,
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
            costs: Costs::new(&chain.last, &output, level.registers()),
            chain,
            output,
            width,
            layout: OnceCell::new(),
            plans: Default::default(),
            space: OnceCell::new(),
            readout: OnceCell::new(),
            of_steps: OnceCell::new(),
        }
    }

    fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| Layout::new(&self.chain.last))
    }

    fn tile_cost(&self, goal: Goal) -> &TileCost {
        if goal == Goal::Rows { &self.costs.rows } else { &self.costs.tensors }
    }

    fn target<'a>(&'a self, control: Control<'a>) -> Target<'a> {
        Target { registers: self.level.registers(), phases: &self.layout().phases, control }
    }

    /// A plan, which is built first if need be. After a failure, the next call starts afresh.
    #[inline]
    fn plan(
        &self,
        (goal, extent, kind): (Goal, Extent, Walked),
        control: Control,
    ) -> Result<&Plan> {
        let goal = if matches!(self.output, Output::Signature(_)) { Goal::Rows } else { goal };
        let pattern = &self.chain.last;
        let attaches = kind == Walked::Lyndon
            && extent == Extent::Whole
            && pattern.steps(Part::Head) + pattern.steps(Part::Tail) > 0;
        self.plans[goal as usize][kind as usize + usize::from(attaches)].get_or_try_init(|| {
            let (way, target) = ((kind, attaches.then_some(pattern)), self.target(control));
            match (&self.output, goal) {
                (Output::Log(shape, basis), Goal::Rows) => {
                    Plan::full((shape, Some(*basis)), way, target)
                }
                (Output::Words(words), Goal::Rows) => Plan::chosen(words, target),
                _ => match self.space() {
                    Space::All(shape) => Plan::full((shape, None), way, target),
                    Space::Subwords(subwords) => Plan::chosen(&subwords.words, target),
                },
            }
        })
    }

    /// The shape of a transform whose plans have completion.
    fn completed_shape(&self) -> &Shape {
        match &self.output {
            Output::Signature(shape) | Output::Log(shape, _) => shape,
            Output::Words(_) => unreachable!("chosen words are never completed"),
        }
    }

    pub fn space(&self) -> &Space {
        self.space.get_or_init(|| match &self.output {
            Output::Signature(shape) | Output::Log(shape, _) => Space::All(shape.clone()),
            Output::Words(words) => Space::Subwords(Subwords::of(words)),
        })
    }

    /// The program from a tensor to a row, which is built first if need be.
    pub fn readout(&self, control: Control) -> Result<&Program> {
        self.readout.get_or_try_init(|| match (&self.output, self.space()) {
            (Output::Log(shape, basis), _) => log_program(shape, *basis, control),
            (Output::Words(words), Space::Subwords(subwords)) => {
                let column = |word| subwords.index(word).expect("a word is its own part") as Slot;
                Ok(Program::pick(subwords.words.len(), words.iter().map(|w| column(w)).collect()))
            }
            _ => Ok(Program::pick(self.width, in_order(self.width)?)),
        })
    }

    pub fn column_words(&self) -> Vec<Word> {
        match &self.output {
            Output::Words(chosen) => chosen.clone(),
            Output::Log(shape, basis) if basis.is_compact() => shape.lyndon_words(),
            Output::Signature(shape) | Output::Log(shape, _) => shape.words(),
        }
    }

    /// About how long `rows` rows with `steps` raw steps between them take.
    pub fn cycles(&self, rows: usize, steps: usize) -> f64 {
        if self.needs_only_displacement() {
            return (steps * self.chain.last.columns + rows * (self.width + 20)) as f64;
        }
        let each = steps / rows.max(1);
        let tiles = self.costs.rows.of(each) * (rows as f64 / crate::simd::LANES as f64);
        tiles
            + self.costs.planning
            + self.costs.rows.of(each.min(64)).min(self.costs.horner.of(each))
    }
}
