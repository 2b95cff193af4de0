//! The truncated tensor algebra: products, inverses, logarithms and exponentials.

mod adjoint;
mod covariance;
pub(crate) mod exponential;
pub(crate) mod logarithm;
pub(crate) mod program;
mod series;
pub(crate) mod space;
pub(crate) mod tensor;
pub(crate) mod unrolled;

use std::slice::ChunksMut;

use once_cell::sync::OnceCell;

pub use logarithm::Basis;
use program::{Builder, Program, in_order};
use series::Series;
use space::Space;
use unrolled::Unrolled;

use crate::control::{Control, TASK_CYCLES};
use crate::error::{Error, Result, check_length, zeros};
use crate::simd::{Real, SimdLevel, with_simd};
use crate::words::Shape;

/// Operations on signatures of one channel count and depth.
///
/// Every method takes any number of rows, laid end to end, and writes as many to `out`.
///
/// ```
/// use streamsig::{Algebra, Basis};
///
/// let algebra = Algebra::new(2, 2)?;
/// let (east, north) = ([1.0, 0.0, 0.5, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0, 0.0, 0.5]);
/// let (mut both, mut log) = ([0.0; 6], [0.0; 3]);
/// algebra.product(&east, &north, &mut both)?;
/// algebra.log(&both, Basis::Lyndon, &mut log)?;
/// assert_eq!(log, [1.0, 1.0, 0.5]);
/// # Ok::<(), streamsig::Error>(())
/// ```
#[derive(Debug)]
pub struct Algebra {
    shape: Shape,
    level: SimdLevel,
    logarithms: [OnceCell<Program>; Basis::COUNT],
    expansions: [OnceCell<Program>; Basis::COUNT],
    covariance: OnceCell<Program>,
}

impl Algebra {
    /// The algebra of words in `channels` letters, up to length `depth`.
    ///
    /// # Errors
    /// If `channels` or `depth` is zero, or a signature would be past a size limit.
    pub fn new(channels: usize, depth: usize) -> Result<Self> {
        Ok(Self {
            shape: Shape::new(channels, depth)?,
            level: SimdLevel::chosen()?,
            logarithms: Default::default(),
            expansions: Default::default(),
            covariance: OnceCell::new(),
        })
    }

    /// The length of a signature.
    pub fn width(&self) -> usize {
        self.shape.width()
    }

    /// The length of a log-signature.
    pub fn log_width(&self, basis: Basis) -> usize {
        basis.width(&self.shape)
    }

    /// Chen's identity: the signature of the path of `a` followed by that of `b`.
    ///
    /// # Errors
    /// If a slice has the wrong length, an input is not finite, or a result overflows.
    pub fn product<T: Real>(&self, a: &[T], b: &[T], out: &mut [T]) -> Result<()> {
        self.apply(Operation::Product, &[("a", a), ("b", b)], out)
    }

    /// The inverse under [`Self::product`]: for a signature, that of the path run backwards.
    ///
    /// # Errors
    /// Those of [`Self::product`].
    pub fn inverse<T: Real>(&self, a: &[T], out: &mut [T]) -> Result<()> {
        self.apply(Operation::Inverse, &[("a", a)], out)
    }

    /// The log-signatures of signatures.
    ///
    /// # Errors
    /// Those of [`Self::product`], or if the basis is past a size limit.
    pub fn log<T: Real>(&self, a: &[T], basis: Basis, out: &mut [T]) -> Result<()> {
        self.apply(Operation::Log(basis), &[("a", a)], out)
    }

    /// The signatures of log-signatures.
    ///
    /// # Errors
    /// Those of [`Self::product`], or if the basis is past a size limit.
    pub fn exp<T: Real>(&self, log: &[T], basis: Basis, out: &mut [T]) -> Result<()> {
        self.apply(Operation::Exp(basis), &[("log", log)], out)
    }

    /// From expected signatures, the covariance matrices of the words up to half the depth.
    ///
    /// # Errors
    /// Those of [`Self::product`], or if the depth is 1 or the matrices are past a size limit.
    pub fn covariance<T: Real>(&self, expected: &[T], out: &mut [T]) -> Result<()> {
        self.apply(Operation::Covariance, &[("expected", expected)], out)
    }

    /// About how long an operation on so many values, in and out, takes.
    pub(crate) fn cycles(&self, values: usize) -> f64 {
        values as f64 * self.shape.depth as f64
    }

    /// What an operation may take besides, to build its program.
    #[cfg(feature = "python")]
    pub(crate) fn building_cycles(&self, operation: Operation) -> f64 {
        program::building_cycles(match operation {
            Operation::Product | Operation::Inverse => 0.0,
            Operation::Log(basis) | Operation::Exp(basis) => basis.terms(&self.shape),
            Operation::Covariance => covariance::terms(&self.shape),
        })
    }

    fn apply<T: Real>(&self, operation: Operation, inputs: Inputs<T>, out: &mut [T]) -> Result<()> {
        let control = Control::for_cycles(self.cycles(inputs[0].1.len() + out.len()));
        self.apply_under(control, operation, inputs, out)
    }

    pub(crate) fn apply_under<T: Real>(
        &self,
        control: Control,
        operation: Operation,
        inputs: Inputs<T>,
        out: &mut [T],
    ) -> Result<()> {
        let Task { program, rows, in_width, out_width, slots } =
            self.task(control, operation, inputs)?;
        check_length("out", out.len(), rows.saturating_mul(out_width))?;
        let per_task = (TASK_CYCLES / self.cycles(in_width + out_width)) as usize + 1;
        let space = Space::All(self.shape.clone());
        let unrolled = Unrolled::of(self.level, &space);
        control.for_chunks(out, per_task * out_width, |start, out| {
            let (mut slots, mut picked) = (zeros(slots)?, zeros(out_width)?);
            let (mut result, mut series) = (zeros(out_width)?, self.series(operation, control)?);
            for (row, out) in (start / out_width..).zip(out.chunks_exact_mut(out_width)) {
                widen_rows(self.level, inputs, row, slots.chunks_mut(in_width))?;
                if let Some(program) = program {
                    program.run(self.level, &mut slots);
                    let columns = program.columns.iter().map(|&slot| slots[slot as usize]);
                    picked.iter_mut().zip(columns).for_each(|(to, from)| *to = from);
                }
                match (&mut series, program) {
                    (None, None) => space.product_by(
                        (self.level, unrolled.as_ref()),
                        slots.split_at(in_width),
                        &mut result,
                    ),
                    (None, Some(_)) => std::mem::swap(&mut picked, &mut result),
                    (Some(series), None) => series.sum(&slots, &mut result)?,
                    (Some(series), Some(_)) => series.sum(&picked, &mut result)?,
                }
                if !convert(self.level, &result, out) {
                    return Err(Error::Overflow { stream: row });
                }
            }
            Ok(())
        })
    }

    /// Sizes an operation, and checks that its inputs hold as many whole rows each.
    fn task<T>(
        &self,
        control: Control,
        operation: Operation,
        inputs: Inputs<T>,
    ) -> Result<Task<'_>> {
        let (program, width) = (self.program(operation, control)?, self.width());
        let (in_width, out_width, slots) = match program {
            Some(program) => (program.inputs, program.columns.len(), program.slots),
            None => (width, width, inputs.len() * width),
        };
        let rows = inputs[0].1.len().div_ceil(in_width);
        for (name, values) in inputs {
            check_length(name, values.len(), rows * in_width)?;
        }
        Ok(Task { program, rows, in_width, out_width, slots })
    }

    /// The program that an operation starts with, if it has one.
    fn program(&self, operation: Operation, control: Control) -> Result<Option<&Program>> {
        let shape = &self.shape;
        Ok(Some(match operation {
            Operation::Product | Operation::Inverse => return Ok(None),
            Operation::Log(basis) => {
                basis.check(shape)?;
                self.logarithms[basis.number()]
                    .get_or_try_init(|| log_program(shape, basis, control))?
            }
            Operation::Exp(basis) => {
                basis.check_expansion(shape)?;
                self.expansions[basis.number()]
                    .get_or_try_init(|| logarithm::expansion(shape, basis, control))?
            }
            Operation::Covariance => {
                covariance::check(shape)?;
                self.covariance.get_or_try_init(|| covariance::program(shape, control))?
            }
        }))
    }

    /// The series that an operation ends with, if it has one.
    fn series<'a>(&self, operation: Operation, control: Control<'a>) -> Result<Option<Series<'a>>> {
        let ratio: fn(usize) -> f64 = match operation {
            Operation::Inverse => |_| -1.0,
            Operation::Exp(_) => |power| 1.0 / power as f64,
            Operation::Product | Operation::Log(_) | Operation::Covariance => return Ok(None),
        };
        Series::new(&self.shape, self.level, control, ratio).map(Some)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    Product,
    Inverse,
    Log(Basis),
    Exp(Basis),
    Covariance,
}

/// An operation on some rows.
struct Task<'a> {
    program: Option<&'a Program>,
    rows: usize,
    in_width: usize,
    out_width: usize,
    /// A row of each input, end to end, and then what the program makes of them.
    slots: usize,
}

/// The arguments of an operation, each with its name.
type Inputs<'a, T> = &'a [(&'static str, &'a [T])];

/// The program from a whole signature to its logarithm.
pub(crate) fn log_program(shape: &Shape, basis: Basis, control: Control) -> Result<Program> {
    let mut program = Builder::new(shape.width(), control);
    let columns = logarithm::logarithm(&mut program, shape, &in_order(shape.width())?, basis)?;
    program.finish(columns)
}

/// Copies one row of each input to its slots.
fn widen_rows<T: Real>(
    level: SimdLevel,
    inputs: Inputs<T>,
    row: usize,
    slots: ChunksMut<f64>,
) -> Result<()> {
    inputs.iter().zip(slots).try_for_each(|(&input, out)| widen_row(level, input, row, out))
}

fn widen_row<T: Real>(
    level: SimdLevel,
    (name, rows): (&'static str, &[T]),
    row: usize,
    out: &mut [f64],
) -> Result<()> {
    // A pass without branches vectorizes; the search runs only on failure.
    if convert(level, &rows[row * out.len()..], out) {
        return Ok(());
    }
    match out.iter().position(|value| !value.is_finite()) {
        Some(at) => Err(Error::argument(name, format!("is {} at row {row}, column {at}", out[at]))),
        None => Ok(()),
    }
}

/// [`narrow_into`] for a slice, with the level's vectors.
pub(crate) fn convert<A: Real, B: Real>(level: SimdLevel, values: &[A], out: &mut [B]) -> bool {
    with_simd!(level, _simd => narrow_into(values.iter().map(|value| value.widen()), out))
}

/// Rounds `values` into `out`, and says whether all are finite there.
#[inline(always)]
pub(crate) fn narrow_into<T: Real>(values: impl Iterator<Item = f64>, out: &mut [T]) -> bool {
    let mut fits = true;
    for (out, value) in out.iter_mut().zip(values) {
        fits &= value.abs() <= T::LARGEST;
        *out = T::narrow(value);
    }
    fits
}
