//! The recurrence on the cell of one step of `x` and one of `y`, and its adjoint.
//!
//! With `P` and `Q` the signatures before the steps `dx` and `dy`, a cell's row edge holds
//! `<P dx^n, Q>` and its column edge `<P, Q dy^n>`, for `n` up to an order. These are the
//! derivatives of the kernel along the edges. Entry 0 is the kernel at the corner, which only the
//! row edge keeps up. The far edges follow from the near ones and `rho = <dx, dy>`.
//!
//! The result is the exact inner product of the two signatures with each `exp(step)` cut off at the
//! order. So a Gram matrix is positive semi-definite, and the error belongs to each stream alone.

use fearless_simd::prelude::*;

use super::Vector;
use crate::algebra::exponential::INVERSE_FACTORIALS;
use crate::error::MAX_DEPTH;
use crate::simd::Registers;

/// The highest order and the greatest depth with unrolled code. Each one costs build time.
const UNROLLED: usize = 12;
const UNROLLED_DEPTH: usize = 5;
const UNROLLED_ENTRIES: usize = (UNROLLED_DEPTH + 1) * (UNROLLED_DEPTH + 2) / 2;

/// The orders worth choosing from.
pub(crate) const ORDERS: [usize; 11] = [3, 4, 5, 6, 7, 8, 10, UNROLLED, 16, 20, 24];

/// `RATIOS[n][k]` is `n! / (n + k)!`.
const RATIOS: &[[f64; MAX_DEPTH + 1]; MAX_DEPTH + 1] = &{
    let (mut table, mut n) = ([[1.0; MAX_DEPTH + 1]; MAX_DEPTH + 1], 0);
    while n <= MAX_DEPTH {
        let mut k = 1;
        while k <= MAX_DEPTH {
            table[n][k] = table[n][k - 1] / (n + k) as f64;
            k += 1;
        }
        n += 1;
    }
    table
};

/// What an edge holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Series {
    pub order: usize,
    /// Whether each level of `P` is a strand of its own, so that the levels past `order` can be left
    /// out. That gives the truncated kernel exactly.
    pub graded: bool,
}

impl Series {
    #[inline(always)]
    fn strands(self) -> usize {
        if self.graded { self.order + 1 } else { 1 }
    }

    /// The place of entry `n` of a strand, which has the entries up to `order - strand`.
    #[inline(always)]
    fn at(self, strand: usize, n: usize) -> usize {
        strand * (2 * self.order + 3 - strand) / 2 + n
    }

    #[inline(always)]
    pub fn entries(self) -> usize {
        self.at(self.strands(), 0)
    }

    /// How many entries of the other edge reach entry `n` of a strand.
    #[inline(always)]
    fn reach(self, strand: usize, n: usize) -> usize {
        if self.graded { strand } else { self.order - n }
    }

    /// The place of the `k`th of those.
    #[inline(always)]
    fn reaching(self, strand: usize, k: usize) -> usize {
        if self.graded { self.at(strand - k, k) } else { k }
    }

    /// The weight of each entry of an edge in the kernel at its far end.
    pub fn readout(self) -> impl Iterator<Item = f64> {
        (0..self.strands())
            .flat_map(move |strand| INVERSE_FACTORIALS[..=self.order - strand].iter().copied())
    }

    /// About how many vector operations a cell costs, with its share of `channels`.
    pub fn operations(self, channels: usize) -> f64 {
        let order = self.order as f64;
        let (unrolled, most) = match self.graded {
            true => (order * (order + 1.0) * (order + 3.0), UNROLLED_DEPTH),
            false => (order * (2.0 * order + 3.0), UNROLLED),
        };
        let cell = if self.order <= most { unrolled } else { 3.0 * unrolled };
        cell + 6.0 + channels as f64
    }
}

/// A block of cells: its near edges, which become its far ones, and its `rho`s row by row.
pub(super) struct Block<'a, S: Simd> {
    pub rows: &'a mut [Vector<S>],
    pub columns: &'a mut [Vector<S>],
    pub rhos: &'a mut [Vector<S>],
    pub stride: usize,
    /// For each cell, the slopes of its two far edges in `rho`.
    pub tape: &'a mut [Vector<S>],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    /// Leaves the kernel at each cell's first corner in place of its `rho`.
    Forward,
    /// Fills the tape, and leaves each `rho`.
    Taped,
    /// Takes the adjoints of the far edges to those of the near ones, and of each `rho`.
    Backward,
}

pub(super) fn sweep<S: Simd>(simd: S, series: Series, pass: Pass, block: Block<S>) {
    let mut run: fn(_, _, _, Block<S>) =
        if series.graded { Cell::<S, 0, true>::sweep } else { Cell::<S, 0, false>::sweep };
    // With few and narrow registers, unrolling gains less than it costs to build.
    if const { Registers::of::<S>().count * Registers::of::<S>().width > 32 } {
        run = match (series.graded, series.order) {
            (true, 2) => Cell::<S, 2, true>::sweep,
            (true, 3) => Cell::<S, 3, true>::sweep,
            (true, 4) => Cell::<S, 4, true>::sweep,
            (true, UNROLLED_DEPTH) => Cell::<S, UNROLLED_DEPTH, true>::sweep,
            (false, 3) => Cell::<S, 3, false>::sweep,
            (false, 4) => Cell::<S, 4, false>::sweep,
            (false, 5) => Cell::<S, 5, false>::sweep,
            (false, 6) => Cell::<S, 6, false>::sweep,
            (false, 7) => Cell::<S, 7, false>::sweep,
            (false, 8) => Cell::<S, 8, false>::sweep,
            (false, 10) => Cell::<S, 10, false>::sweep,
            (false, UNROLLED) => Cell::<S, UNROLLED, false>::sweep,
            _ => run,
        };
    }
    run(simd, series.order, pass, block);
}

/// The recurrence at `ORDER`, or if that is 0, at one known only when it runs.
#[derive(Clone, Copy)]
struct Cell<S, const ORDER: usize, const GRADED: bool> {
    simd: S,
    order: usize,
}

/// Declares scratch edges: in registers if the order is known, and else on the heap.
macro_rules! edges {
    ($cell:ident: $($name:ident),+) => {$(
        let zero = Vector::<S>::splat($cell.simd, 0.0);
        let (mut few, mut many) = ([zero; UNROLLED_ENTRIES], Vec::new());
        let $name = if ORDER > 0 {
            &mut few[..$cell.series().entries()]
        } else {
            many.resize($cell.series().entries(), zero);
            &mut many[..]
        };
    )+};
}

/// Runs `$body` for each `$n` from 1 to `$last`, or for each strand. The compiler gives up on
/// unrolling nested loops of this size, so the outer ones are spelled out.
macro_rules! each {
    (entry $n:ident, $last:expr, $body:block) => {
        each!($n, 1, $last, ORDER, $body, 1 2 3 4 5 6 7 8 9 10 11 12)
    };
    (strand $n:ident, $series:ident, $body:block) => {
        each!($n, 0, if GRADED { $series.order } else { 0 }, if GRADED { ORDER } else { 0 }, $body, 0 1 2 3 4 5)
    };
    ($n:ident, $first:literal, $last:expr, $most:expr, $body:block, $($value:literal)+) => {
        if const { ORDER == 0 } {
            for $n in $first..$last + 1 $body
        } else {
            $(if const { $value < 1 + $most } {
                let $n: usize = $value;
                if $n <= $last $body
            })+
        }
    };
}

impl<S: Simd, const ORDER: usize, const GRADED: bool> Cell<S, ORDER, GRADED> {
    fn sweep(simd: S, order: usize, pass: Pass, block: Block<S>) {
        let cell = Self { simd, order };
        match pass {
            Pass::Forward => vectorized!(simd, cell.forward::<false>(block)),
            Pass::Taped => vectorized!(simd, cell.forward::<true>(block)),
            Pass::Backward => vectorized!(simd, cell.backward(block)),
        }
    }

    #[inline(always)]
    fn series(self) -> Series {
        Series { order: if ORDER > 0 { ORDER } else { self.order }, graded: GRADED }
    }

    #[inline(always)]
    fn forward<const TAPED: bool>(self, block: Block<S>) {
        let (series, size) = (self.series(), self.series().entries());
        let mut tape = block.tape.chunks_exact_mut(2 * size);
        edges!(self: powers, row, next, column);
        let lines = block.rows.chunks_exact_mut(size).zip(block.rhos.chunks_mut(block.stride));
        for (kept, rhos) in lines {
            row.copy_from_slice(kept);
            for (far_column, rho) in block.columns.chunks_exact_mut(size).zip(rhos) {
                self.fill_powers(*rho, powers);
                column.copy_from_slice(far_column);
                let slopes = if TAPED { tape.next() } else { None };
                let (row_slopes, column_slopes) =
                    slopes.unwrap_or_default().split_at_mut(if TAPED { size } else { 0 });
                each!(strand strand, series, {
                    self.far_edge::<TAPED>(strand, [row, column, row, powers], next, row_slopes);
                    self.far_edge::<TAPED>(strand, [column, row, row, powers], far_column, column_slopes);
                    next[series.at(strand, 0)] = self.across(column, row, strand, 0);
                });
                if !TAPED {
                    *rho = row[0];
                }
                row.copy_from_slice(next);
            }
            kept.copy_from_slice(row);
        }
    }

    /// `powers[n]` is `rho^n / n!`.
    #[inline(always)]
    fn fill_powers(self, rho: Vector<S>, powers: &mut [Vector<S>]) {
        powers[1] = rho;
        for n in 2..self.series().order + 1 {
            powers[n] = powers[n - 1] * (rho * RATIOS[n - 1][1]);
        }
    }

    /// What the corner and the other edge, `side`, give to entry `n` of a strand, over `powers[n]`.
    #[inline(always)]
    fn across(self, side: &[Vector<S>], row: &[Vector<S>], strand: usize, n: usize) -> Vector<S> {
        let series = self.series();
        let mut sum = row[series.at(strand, 0)];
        for k in 1..series.reach(strand, n) + 1 {
            sum = side[series.reaching(strand, k)].mul_add(RATIOS[n][k], sum);
        }
        sum
    }

    /// One strand of the edge opposite `near`.
    #[inline(always)]
    fn far_edge<const TAPED: bool>(
        self,
        strand: usize,
        [near, side, row, powers]: [&[Vector<S>]; 4],
        far: &mut [Vector<S>],
        slopes: &mut [Vector<S>],
    ) {
        let (first, mut before) = (self.series().at(strand, 0), [powers[1]; 2]);
        each!(entry n, self.series().order - strand, {
            let across = self.across(side, row, strand, n);
            let mut sum = powers[n].mul_add(across, near[first + n]);
            for k in 1..n {
                sum = near[first + k].mul_add(powers[n - k], sum);
            }
            far[first + n] = sum;
            let [last_across, last_sum] = std::mem::replace(&mut before, [across, sum]);
            if TAPED {
                slopes[first + n] = match n {
                    1 => across,
                    _ => powers[n - 1].mul_add(across - last_across, last_sum),
                };
            }
        });
    }

    #[inline(always)]
    fn backward(self, block: Block<S>) {
        let (series, size) = (self.series(), self.series().entries());
        let cells = block.rows.len() / size * (block.columns.len() / size);
        let mut tape = block.tape[..cells * 2 * size].chunks_exact(2 * size).rev();
        edges!(self: powers, far_row, far_column, row, column);
        let lines = block.rows.chunks_exact_mut(size).zip(block.rhos.chunks_mut(block.stride));
        for (kept, rhos) in lines.rev() {
            far_row.copy_from_slice(kept);
            let line = block.columns.chunks_exact_mut(size).zip(rhos).rev();
            for ((kept_column, rho), slopes) in line.zip(&mut tape) {
                self.fill_powers(*rho, powers);
                far_column.copy_from_slice(kept_column);
                let (row_slopes, column_slopes) = slopes.split_at(size);
                let mut of_rho = [Vector::<S>::splat(self.simd, 0.0); 2];
                each!(strand strand, series, {
                    self.near_edge(strand, [far_row, row_slopes, powers], row, &mut of_rho[0]);
                    self.near_edge(strand, [far_column, column_slopes, powers], column, &mut of_rho[1]);
                    // A strand reaches only across to those before it, which are set by now.
                    self.sides_back(strand, [far_row, far_column, powers], [row, column]);
                });
                *rho = of_rho[0] + of_rho[1];
                kept_column[1..].copy_from_slice(&column[1..]);
                far_row.copy_from_slice(row);
            }
            kept.copy_from_slice(far_row);
        }
    }

    /// Sets the adjoint of a strand of a near edge from that of its far edge, and adds to `rho`'s.
    #[inline(always)]
    fn near_edge(
        self,
        strand: usize,
        [far, slopes, powers]: [&[Vector<S>]; 3],
        near: &mut [Vector<S>],
        of_rho: &mut Vector<S>,
    ) {
        let (first, last) = (self.series().at(strand, 0), self.series().order - strand);
        each!(entry k, last, {
            let mut sum = far[first + k];
            *of_rho = sum.mul_add(slopes[first + k], *of_rho);
            for n in k + 1..last + 1 {
                sum = far[first + n].mul_add(powers[n - k], sum);
            }
            near[first + k] = sum;
        });
    }

    /// Adds the adjoints of all that a strand of the far edges took from [`Self::across`].
    #[inline(always)]
    fn sides_back(
        self,
        strand: usize,
        [far_row, far_column, powers]: [&[Vector<S>]; 3],
        [row, column]: [&mut [Vector<S>]; 2],
    ) {
        let first = self.series().at(strand, 0);
        let mut corner = far_row[first];
        self.across_back(corner, column, strand, 0);
        each!(entry n, self.series().order - strand, {
            let shares = [far_row[first + n], far_column[first + n]];
            corner = (shares[0] + shares[1]).mul_add(powers[n], corner);
            self.across_back(shares[0] * powers[n], column, strand, n);
            self.across_back(shares[1] * powers[n], row, strand, n);
        });
        row[first] = corner;
    }

    #[inline(always)]
    fn across_back(self, share: Vector<S>, side: &mut [Vector<S>], strand: usize, n: usize) {
        let series = self.series();
        for k in 1..series.reach(strand, n) + 1 {
            let entry = &mut side[series.reaching(strand, k)];
            *entry = share.mul_add(RATIOS[n][k], *entry);
        }
    }
}
