//! Eight numbers at a time, and the run-time choice of the instructions that move them.
//!
//! Every level uses eight lanes, so buffers and scheduling are the same everywhere; a narrower
//! machine spends two or four registers on them. Code that runs inside [`with_simd!`] must be
//! `#[inline(always)]`, closures too, or it is compiled without the level's instructions.

use std::sync::OnceLock;

use fearless_simd::{Fallback, Level, f32x8, f64x8, prelude::*};

use crate::error::{Error, Result};

pub(crate) const LANES: usize = 8;

/// One number for each of eight streams.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn of<S: Simd>(vector: f64x8<S>) -> Self {
        Self(vector.to_array())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Token {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    Portable(Fallback),
}

/// A set of vector instructions that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    pub(crate) token: Token,
    name: &'static str,
}

impl SimdLevel {
    /// The levels of this machine, fastest first. The last is always `"portable"`.
    pub fn available() -> Vec<Self> {
        #[allow(unused_variables, reason = "other machines have only the portable level")]
        let level = Level::new();
        let levels = [
            #[cfg(target_arch = "x86_64")]
            level.as_avx512().map(|simd| (Token::Avx512(simd), "avx512")),
            #[cfg(target_arch = "x86_64")]
            level.as_avx2().map(|simd| (Token::Avx2(simd), "avx2")),
            #[cfg(target_arch = "aarch64")]
            level.as_neon().map(|simd| (Token::Neon(simd), "neon")),
            Some((Token::Portable(Fallback::new()), "portable")),
        ];
        levels.into_iter().flatten().map(|(token, name)| Self { token, name }).collect()
    }

    /// The level named by the environment variable `STREAMSIG_SIMD`, or else the fastest.
    ///
    /// # Errors
    /// If the variable names a level that this machine lacks.
    pub fn chosen() -> Result<Self> {
        static CHOSEN: OnceLock<Result<SimdLevel>> = OnceLock::new();
        let choose = || {
            let (levels, wanted) = (Self::available(), std::env::var("STREAMSIG_SIMD"));
            let wanted = wanted.unwrap_or_default();
            let found = levels.iter().find(|level| wanted.is_empty() || level.name == wanted);
            found.copied().ok_or_else(|| {
                let names: Vec<_> = levels.iter().map(|level| level.name).collect();
                let problem = format!("is {wanted:?}, but this machine has only {names:?}");
                Error::argument("STREAMSIG_SIMD", problem)
            })
        };
        CHOSEN.get_or_init(choose).clone()
    }

    /// `"avx512"`, `"avx2"`, `"neon"` or `"portable"`.
    pub fn name(self) -> &'static str {
        self.name
    }
}

/// Compiles `$body` once for each level, and runs the version for `$level`.
macro_rules! with_simd {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level.token {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx512($simd) => with_simd!(@run $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx2($simd) => with_simd!(@run $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Token::Neon($simd) => with_simd!(@run $simd, $body),
            $crate::simd::Token::Portable($simd) => with_simd!(@run $simd, $body),
        }
    };
    (@run $simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
    };
}
pub(crate) use with_simd;

/// Turns eight rows into eight columns, in registers.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(mut rows: [f64x8<S>; LANES]) -> [f64x8<S>; LANES] {
    for _ in 0..3 {
        let before = rows;
        for i in 0..LANES / 2 {
            (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + LANES / 2]);
        }
    }
    rows
}

/// Asks for the memory at `address` to be brought near. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch is only a hint: it reads nothing and never faults. All x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    let _ = address;
}

/// Arithmetic on one stream (`f64`) or on eight ([`Lanes`]), so that a formula is written once.
pub(crate) trait Lane: Copy + Default + Send + Sync {
    fn splat(value: f64) -> Self;
    fn add<S: Simd>(self, simd: S, other: Self) -> Self;
    fn mul<S: Simd>(self, simd: S, other: Self) -> Self;
    /// `self * factor + addend`
    fn mul_add<S: Simd>(self, simd: S, factor: Self, addend: Self) -> Self;
    /// `self / divisor`, or zero where the divisor is zero.
    fn ratio<S: Simd>(self, simd: S, divisor: Self) -> Self;
    /// The larger of `self` and the magnitude of `other`.
    fn max_abs<S: Simd>(self, simd: S, other: Self) -> Self;
    /// Zero where the magnitude is under `floor`.
    fn zero_below<S: Simd>(self, simd: S, floor: Self) -> Self;
}

impl Lane for f64 {
    #[inline(always)]
    fn splat(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn add<S: Simd>(self, _: S, other: Self) -> Self {
        self + other
    }
    #[inline(always)]
    fn mul<S: Simd>(self, _: S, other: Self) -> Self {
        self * other
    }
    #[inline(always)]
    fn mul_add<S: Simd>(self, _: S, factor: Self, addend: Self) -> Self {
        // Not fused: without the instruction, that would be a slow library call.
        self * factor + addend
    }
    #[inline(always)]
    fn ratio<S: Simd>(self, _: S, divisor: Self) -> Self {
        if divisor == 0.0 { 0.0 } else { self / divisor }
    }
    #[inline(always)]
    fn max_abs<S: Simd>(self, _: S, other: Self) -> Self {
        self.max(other.abs())
    }
    #[inline(always)]
    fn zero_below<S: Simd>(self, _: S, floor: Self) -> Self {
        if self.abs() < floor { 0.0 } else { self }
    }
}

impl Lane for Lanes {
    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([value; LANES])
    }
    #[inline(always)]
    fn add<S: Simd>(self, simd: S, other: Self) -> Self {
        Self::of(self.load(simd) + other.load(simd))
    }
    #[inline(always)]
    fn mul<S: Simd>(self, simd: S, other: Self) -> Self {
        Self::of(self.load(simd) * other.load(simd))
    }
    #[inline(always)]
    fn mul_add<S: Simd>(self, simd: S, factor: Self, addend: Self) -> Self {
        Self::of(self.load(simd).mul_add(factor.load(simd), addend.load(simd)))
    }
    #[inline(always)]
    fn ratio<S: Simd>(self, simd: S, divisor: Self) -> Self {
        let (divisor, zero) = (divisor.load(simd), f64x8::splat(simd, 0.0));
        Self::of(divisor.simd_eq(zero).select(zero, self.load(simd) / divisor))
    }
    #[inline(always)]
    fn max_abs<S: Simd>(self, simd: S, other: Self) -> Self {
        Self::of(self.load(simd).max(other.load(simd).abs()))
    }
    #[inline(always)]
    fn zero_below<S: Simd>(self, simd: S, floor: Self) -> Self {
        let value = self.load(simd);
        Self::of(value.abs().simd_lt(floor.load(simd)).select(f64x8::splat(simd, 0.0), value))
    }
}

/// The types that streams and results come in: `f32` and `f64`. All arithmetic is in `f64`.
pub trait Real: sealed::Convert {}
impl Real for f32 {}
impl Real for f64 {}

pub(crate) mod sealed {
    use super::*;

    pub trait Convert: Copy + Default + Send + Sync + 'static {
        const LARGEST: f64;
        fn widen(self) -> f64;
        fn narrow(value: f64) -> Self;
        fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> f64x8<S>;
        fn store<S: Simd>(vector: f64x8<S>, values: &mut [Self; LANES]);
    }

    impl Convert for f64 {
        const LARGEST: f64 = f64::MAX;
        #[inline(always)]
        fn widen(self) -> f64 {
            self
        }
        #[inline(always)]
        fn narrow(value: f64) -> Self {
            value
        }
        #[inline(always)]
        fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> f64x8<S> {
            f64x8::load_array_ref(simd, values)
        }
        #[inline(always)]
        fn store<S: Simd>(vector: f64x8<S>, values: &mut [Self; LANES]) {
            vector.store_array(values);
        }
    }

    impl Convert for f32 {
        const LARGEST: f64 = f32::MAX as f64;
        #[inline(always)]
        fn widen(self) -> f64 {
            self.into()
        }
        #[inline(always)]
        fn narrow(value: f64) -> Self {
            value as f32
        }
        #[inline(always)]
        fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> f64x8<S> {
            let (low, high) = f32x8::load_array_ref(simd, values).widen();
            low.combine(high)
        }
        #[inline(always)]
        fn store<S: Simd>(vector: f64x8<S>, values: &mut [Self; LANES]) {
            let (low, high) = vector.split();
            low.narrow(high).store_array(values);
        }
    }
}
