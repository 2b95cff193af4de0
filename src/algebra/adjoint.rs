//! Vector-Jacobian products of the algebra's operations.

use super::program::Program;
use super::series::Series;
use super::space::Space;
use super::{Algebra, Basis, Inputs, Operation, Task, convert, widen_row, widen_rows};
use crate::control::{Control, TASK_CYCLES};
use crate::error::{Error, Result, check_length, zeros};
use crate::simd::{Real, with_simd};

/// An adjoint costs about this many forward passes.
const COST: f64 = 3.0;

impl Algebra {
    /// The gradients of `cotangent · product(a, b)` with respect to `a` and `b`.
    ///
    /// ```
    /// // With one channel, the product of (a, 0) and (b, 0) is (a + b, a b).
    /// let (mut of_a, mut of_b) = ([0.0; 2], [0.0; 2]);
    /// let algebra = streamsig::Algebra::new(1, 2)?;
    /// algebra.product_vjp(&[2.0, 0.0], &[5.0, 0.0], &[0.0, 1.0], [&mut of_a, &mut of_b])?;
    /// assert_eq!((of_a, of_b), ([5.0, 1.0], [2.0, 1.0]));
    /// # Ok::<(), streamsig::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Self::product`].
    pub fn product_vjp<T: Real>(
        &self,
        a: &[T],
        b: &[T],
        cotangent: &[T],
        mut gradients: [&mut [T]; 2],
    ) -> Result<()> {
        self.vjp(Operation::Product, &[("a", a), ("b", b)], cotangent, &mut gradients)
    }

    /// The gradient of `cotangent · inverse(a)`.
    ///
    /// # Errors
    /// Those of [`Self::inverse`].
    pub fn inverse_vjp<T: Real>(&self, a: &[T], cotangent: &[T], gradient: &mut [T]) -> Result<()> {
        self.vjp(Operation::Inverse, &[("a", a)], cotangent, &mut [gradient])
    }

    /// The gradient of `cotangent · log(a)`.
    ///
    /// # Errors
    /// Those of [`Self::log`].
    pub fn log_vjp<T: Real>(
        &self,
        a: &[T],
        basis: Basis,
        cotangent: &[T],
        gradient: &mut [T],
    ) -> Result<()> {
        self.vjp(Operation::Log(basis), &[("a", a)], cotangent, &mut [gradient])
    }

    /// The gradient of `cotangent · exp(log)`.
    ///
    /// # Errors
    /// Those of [`Self::exp`].
    pub fn exp_vjp<T: Real>(
        &self,
        log: &[T],
        basis: Basis,
        cotangent: &[T],
        gradient: &mut [T],
    ) -> Result<()> {
        self.vjp(Operation::Exp(basis), &[("log", log)], cotangent, &mut [gradient])
    }

    /// About how long the adjoint of an operation on so many values, in and out, takes.
    pub(crate) fn vjp_cycles(&self, values: usize) -> f64 {
        COST * self.cycles(values)
    }

    fn vjp<T: Real>(
        &self,
        operation: Operation,
        inputs: Inputs<T>,
        cotangent: &[T],
        gradients: &mut [&mut [T]],
    ) -> Result<()> {
        let control = Control::for_cycles(self.vjp_cycles(inputs[0].1.len() + cotangent.len()));
        self.vjp_under(control, operation, inputs, cotangent, gradients)
    }

    pub(crate) fn vjp_under<T: Real>(
        &self,
        control: Control,
        operation: Operation,
        inputs: Inputs<T>,
        cotangent: &[T],
        gradients: &mut [&mut [T]],
    ) -> Result<()> {
        let Task { program, rows, in_width, out_width, slots } =
            self.task(control, operation, inputs)?;
        check_length("gradients", gradients.len(), inputs.len())?;
        for gradient in &*gradients {
            check_length("gradient", gradient.len(), rows * in_width)?;
        }
        check_length("cotangent", cotangent.len(), rows.saturating_mul(out_width))?;

        let per_task = (TASK_CYCLES / self.vjp_cycles(in_width + out_width)) as usize + 1;
        let mut tasks: Vec<_> = (0..rows.div_ceil(per_task)).map(|_| Vec::new()).collect();
        for gradient in gradients {
            let parts = gradient.chunks_mut(per_task * in_width);
            tasks.iter_mut().zip(parts).for_each(|(task, part)| task.push(part));
        }
        let width = self.width();
        control.for_chunks(&mut tasks, 1, |task, parts| {
            let mut row = Row {
                slots: zeros(slots)?,
                of_slots: zeros(slots)?,
                seed: zeros(out_width)?,
                series: self.series(operation, control)?,
                scratch: Default::default(),
            };
            if row.series.is_some() {
                row.scratch = [zeros(width)?, zeros(width)?, zeros(width)?, zeros(width)?];
            }
            for (own, index) in (task * per_task..rows).take(per_task).enumerate() {
                widen_rows(self.level, inputs, index, row.slots.chunks_mut(in_width))?;
                widen_row(self.level, ("cotangent", cotangent), index, &mut row.seed)?;
                self.row_back(program, &mut row)?;
                for (part, found) in parts[0].iter_mut().zip(row.of_slots.chunks(in_width)) {
                    let out = &mut part[own * in_width..][..in_width];
                    if !convert(self.level, found, out) {
                        return Err(Error::Overflow { stream: index });
                    }
                }
            }
            Ok(())
        })
    }

    /// An operation is a program, a series, the one and then the other, or else the product.
    fn row_back(&self, program: Option<&Program>, row: &mut Row) -> Result<()> {
        let Row { slots, of_slots, seed, series, scratch: [picked, of_picked, first, second] } =
            row;
        let Some(program) = program else {
            let Some(series) = series else {
                let (space, width) = (Space::All(self.shape.clone()), self.width());
                with_simd!(self.level, _simd => {
                    space.product_back(slots.split_at(width), seed, of_slots.split_at_mut(width))
                });
                return Ok(());
            };
            series.sum(slots, first)?;
            return series.sum_back(slots, seed, of_slots, [first, second]);
        };
        program.run(self.level, slots);
        let mut of_columns = &seed[..];
        if let Some(series) = series {
            picked.iter_mut().zip(&program.columns).for_each(|(to, &at)| *to = slots[at as usize]);
            series.sum(picked, first)?;
            series.sum_back(picked, seed, of_picked, [first, second])?;
            of_columns = of_picked;
        }
        of_slots.fill(0.0);
        for (&slot, cotangent) in program.columns.iter().zip(of_columns) {
            of_slots[slot as usize] += cotangent;
        }
        program.run_back(self.level, slots, of_slots);
        Ok(())
    }
}

/// The buffers for one row.
struct Row<'a> {
    /// The inputs, end to end, and then what the program makes of them.
    slots: Vec<f64>,
    of_slots: Vec<f64>,
    /// The cotangent of the result.
    seed: Vec<f64>,
    series: Option<Series<'a>>,
    /// Only a series needs it.
    scratch: [Vec<f64>; 4],
}
