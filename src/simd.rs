//! Eight numbers at a time, and the run-time choice of the instructions that move them.
//!
//! Every level uses eight lanes, so buffers and scheduling are the same everywhere; a narrower
//! machine spends two or four registers on them. Code that runs inside [`with_simd!`] must be
//! `#[inline(always)]`, closures too, or it is compiled without the level's instructions.

use std::sync::OnceLock;

#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, f64x4};
use fearless_simd::{Fallback, Level, f32x8, f64x8, prelude::*};

use crate::error::{Error, Result};

pub(crate) const LANES: usize = 8;

/// One number for each of eight streams.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);
    pub const ONE: Self = Self([1.0; LANES]);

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

/// Sets lanes to zero, with the level's widest stores.
pub(crate) fn clear(level: SimdLevel, lanes: &mut [Lanes]) {
    with_simd!(level, _simd => lanes.fill(Lanes::ZERO));
}

/// The vector registers of a level.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Registers {
    pub count: usize,
    /// The numbers in each.
    pub width: usize,
}

impl Registers {
    pub const fn of<S: Simd>() -> Self {
        let width = <S::f64s as SimdBase<S>>::LEN;
        Self { count: if width == LANES || cfg!(target_arch = "aarch64") { 32 } else { 16 }, width }
    }

    /// How many it takes to hold [`Lanes`].
    pub const fn for_lanes(self) -> usize {
        LANES / self.width
    }

    /// In how many rounds a loop must take the lanes, to hold so many vectors at once.
    pub const fn rounds(self, vectors: usize) -> usize {
        // NEON's multiply-add takes no operand from memory, so a loop that fills its registers spills.
        let usable = self.count - if cfg!(target_arch = "aarch64") { 4 } else { 0 };
        let mut rounds = 1;
        while rounds < self.for_lanes() && vectors * self.for_lanes() > usable * rounds {
            rounds *= 2;
        }
        rounds
    }
}

impl SimdLevel {
    pub(crate) fn registers(self) -> Registers {
        fn of<S: Simd>(_: S) -> Registers {
            Registers::of::<S>()
        }
        with_simd!(self, simd => of(simd))
    }
}

/// Some of the [`Lanes`], from lane `at` on.
pub(crate) trait Vector<S: Simd>: SimdFloat<S, Element = f64> {
    #[inline(always)]
    fn read(simd: S, lanes: &Lanes, at: usize) -> Self {
        Self::from_slice(simd, &lanes.0[at..at + Self::LEN])
    }

    #[inline(always)]
    fn write(self, lanes: &mut Lanes, at: usize) {
        self.store_slice(&mut lanes.0[at..at + Self::LEN]);
    }
}

impl<S: Simd, V: SimdFloat<S, Element = f64>> Vector<S> for V {}

/// Runs `$body` on the lanes from each `$at` on, with the widest [`Vector`] type `$vector` of which
/// the registers of `$simd` hold `$vectors`.
macro_rules! in_rounds {
    ($simd:ident, $vectors:expr, $vector:ident, $at:ident => $body:expr) => {
        if const { $vectors > $crate::simd::Registers::of::<$simd>().count } {
            unreachable!("no plan asks for more registers than there are")
        } else if const { $crate::simd::Registers::of::<$simd>().rounds($vectors) == 1 } {
            in_rounds!(@run f64x8, 8, $simd, $vector, $at, $body)
        } else if const { $crate::simd::Registers::of::<$simd>().rounds($vectors) == 2 } {
            in_rounds!(@run f64x4, 4, $simd, $vector, $at, $body)
        } else {
            in_rounds!(@run f64x2, 2, $simd, $vector, $at, $body)
        }
    };
    (@run $type:ident, $width:literal, $simd:ident, $vector:ident, $at:ident, $body:expr) => {{
        use fearless_simd::$type as $vector;
        for round in 0..$crate::simd::LANES / $width {
            let $at = round * $width;
            $body;
        }
    }};
}
pub(crate) use in_rounds;

/// Turns as many rows as a register holds numbers into columns. The others are left alone.
#[inline(always)]
pub(crate) fn transpose_square<S: Simd>(simd: S, mut rows: [S::f64s; LANES]) -> [S::f64s; LANES] {
    let width = const { Registers::of::<S>().width };
    // AVX2 moves numbers between the halves of a register slowly, so it does that only once.
    #[cfg(target_arch = "x86_64")]
    if let (4, Some(avx2)) = (width, simd.level().as_avx2()) {
        let mut square = [f64x4::splat(avx2, 0.0); 4];
        for (own, row) in square.iter_mut().zip(&rows) {
            *own = f64x4::from_slice(avx2, row.as_slice());
        }
        for (row, own) in rows.iter_mut().zip(transpose_avx2(avx2, square)) {
            *row = S::f64s::from_slice(simd, own.as_slice());
        }
        return rows;
    }
    let _ = simd;
    for _ in 0..width.ilog2() {
        let before = rows;
        for i in 0..width / 2 {
            (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + width / 2]);
        }
    }
    rows
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn transpose_avx2(avx2: Avx2, rows: [f64x4<Avx2>; 4]) -> [f64x4<Avx2>; 4] {
        use std::arch::x86_64::{_mm256_permute2f128_pd, _mm256_unpackhi_pd, _mm256_unpacklo_pd};
        let [a, b, c, d] = [rows[0].into(), rows[1].into(), rows[2].into(), rows[3].into()];
        let low = [_mm256_permute2f128_pd::<0x20>(a, c), _mm256_permute2f128_pd::<0x20>(b, d)];
        let high = [_mm256_permute2f128_pd::<0x31>(a, c), _mm256_permute2f128_pd::<0x31>(b, d)];
        [
            _mm256_unpacklo_pd(low[0], low[1]).simd_into(avx2),
            _mm256_unpackhi_pd(low[0], low[1]).simd_into(avx2),
            _mm256_unpacklo_pd(high[0], high[1]).simd_into(avx2),
            _mm256_unpackhi_pd(high[0], high[1]).simd_into(avx2),
        ]
    }
);

/// Asks for the memory at `address` to be brought near. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch is only a hint: it reads nothing and never faults. All x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    let _ = address;
}

/// Asks for the first of so many values. The processor fetches the rest of a long run by itself.
#[inline(always)]
pub(crate) fn prefetch_run(values: &[f64], start: usize, count: usize) {
    const LINES: usize = 6;
    for group in 0..count.min(128).div_ceil(LINES * LANES) {
        for line in group * LINES..(group + 1) * LINES {
            prefetch(values.as_ptr().wrapping_add(start + line * LANES));
        }
    }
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
        /// The values themselves, if they need no widening.
        #[inline(always)]
        fn as_wide(_: &[Self]) -> Option<&[f64]> {
            None
        }
        fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> f64x8<S>;
        /// One register of values.
        fn read<S: Simd>(simd: S, values: &[Self]) -> S::f64s;
        fn write<S: Simd>(vector: S::f64s, values: &mut [Self]);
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
        fn as_wide(values: &[f64]) -> Option<&[f64]> {
            Some(values)
        }
        #[inline(always)]
        fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> f64x8<S> {
            f64x8::load_array_ref(simd, values)
        }
        #[inline(always)]
        fn read<S: Simd>(simd: S, values: &[Self]) -> S::f64s {
            S::f64s::from_slice(simd, values)
        }
        #[inline(always)]
        fn write<S: Simd>(vector: S::f64s, values: &mut [Self]) {
            vector.store_slice(values);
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
        fn read<S: Simd>(simd: S, values: &[Self]) -> S::f64s {
            let mut padded = S::f32s::splat(simd, 0.0);
            padded.as_mut_slice()[..S::f64s::LEN].copy_from_slice(values);
            padded.widen().0
        }
        #[inline(always)]
        fn write<S: Simd>(vector: S::f64s, values: &mut [Self]) {
            values.copy_from_slice(&vector.narrow(vector).as_slice()[..S::f64s::LEN]);
        }
    }
}
