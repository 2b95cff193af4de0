//! The power series behind inverses and exponentials, and their adjoint.

use super::space::Space;
use super::tensor::add_product;
use crate::control::Control;
use crate::error::{Result, zeros};
use crate::simd::{SimdLevel, with_simd};
use crate::words::Shape;

/// `r(1) (x + r(2) (x² + r(3) (x³ + ...)))` by Horner's rule, for one row at a time.
pub(super) struct Series<'a> {
    level: SimdLevel,
    control: Control<'a>,
    /// From the innermost bracket out. Each is needed one level deeper than the one before.
    brackets: Vec<Bracket>,
}

/// `ratio (x + x inner)`
struct Bracket {
    shape: Shape,
    ratio: f64,
    inner: Vec<f64>,
}

impl<'a> Series<'a> {
    pub fn new(
        shape: &Shape,
        level: SimdLevel,
        control: Control<'a>,
        ratio: fn(usize) -> f64,
    ) -> Result<Self> {
        let bracket = |depth| {
            let own = Shape::new(shape.channels, depth)?;
            Ok(Bracket {
                inner: zeros(own.width())?,
                ratio: ratio(shape.depth + 1 - depth),
                shape: own,
            })
        };
        let brackets = (1..=shape.depth).map(bracket).collect::<Result<_>>()?;
        Ok(Self { level, control, brackets })
    }

    pub fn sum(&mut self, x: &[f64], out: &mut [f64]) -> Result<()> {
        let mut rest = &mut self.brackets[..];
        while let Some((Bracket { shape, ratio, inner }, outer)) = rest.split_first_mut() {
            self.control.check()?;
            let sum = outer.first_mut().map_or(&mut *out, |next| &mut next.inner);
            let sum = &mut sum[..shape.width()];
            sum.copy_from_slice(&x[..shape.width()]);
            with_simd!(self.level, simd => add_product(simd, shape, x, inner, sum));
            sum.iter_mut().for_each(|value| *value *= *ratio);
            rest = outer;
        }
        Ok(())
    }

    /// Carries `cotangent`, which it uses up, back to the `x` of the latest [`Self::sum`].
    pub fn sum_back(
        &self,
        x: &[f64],
        cotangent: &mut [f64],
        of_x: &mut [f64],
        [of_factor, of_inner]: [&mut [f64]; 2],
    ) -> Result<()> {
        of_x.fill(0.0);
        for Bracket { shape, ratio, inner } in self.brackets.iter().rev() {
            self.control.check()?;
            let (width, space) = (shape.width(), Space::All(shape.clone()));
            let (of_factor, of_inner) = (&mut of_factor[..width], &mut of_inner[..width]);
            let cotangent = &mut cotangent[..width];
            cotangent.iter_mut().for_each(|value| *value *= ratio);
            with_simd!(self.level, _simd => {
                space.product_back((&x[..width], inner), cotangent, (&mut *of_factor, &mut *of_inner))
            });
            of_x.iter_mut().zip(&*of_factor).for_each(|(sum, part)| *sum += part);
            // Chen's product is `x + inner + x inner`, of which a bracket lacks the middle term.
            cotangent.iter_mut().zip(&*of_inner).for_each(|(own, whole)| *own = whole - *own);
        }
        Ok(())
    }
}
