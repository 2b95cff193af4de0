//! Numbers past the range of `f64`. The kernel of a straight line of length 360 is one.

use std::ops::Mul;

/// `mantissa * 2^exponent`. The exponent is 0 unless the paths are large.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scaled {
    pub mantissa: f64,
    pub exponent: f64,
}

impl Scaled {
    pub const ONE: Self = Self { mantissa: 1.0, exponent: 0.0 };

    /// The number itself, which may be infinite.
    #[inline]
    pub fn value(self) -> f64 {
        if self.exponent == 0.0 {
            return self.mantissa;
        }
        let half = (self.exponent / 2.0).floor();
        self.mantissa * half.exp2() * (self.exponent - half).exp2()
    }

    /// The norm of a signature whose square this is. Level 0 alone makes that 1, whatever rounding
    /// has done.
    pub fn norm(self) -> Self {
        if self.value() < 1.0 {
            return Self::ONE;
        }
        Self { mantissa: self.mantissa.sqrt(), exponent: self.exponent / 2.0 }
    }

    pub fn inverse(self) -> Self {
        Self { mantissa: self.mantissa.recip(), exponent: -self.exponent }
    }
}

impl Mul for Scaled {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self { mantissa: self.mantissa * other.mantissa, exponent: self.exponent + other.exponent }
    }
}
