//! Working memory that a thread keeps between tasks, so that small calls do not allocate.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use crate::error::{Result, zeros};
use crate::simd::Lanes;

/// A thread keeps at most this many buffers, each of at most this many vectors (16 MB).
const KEPT_BUFFERS: usize = 8;
const KEPT_VECTORS: usize = 1 << 18;

thread_local! {
    static SPARE: RefCell<Vec<Vec<Lanes>>> = const { RefCell::new(Vec::new()) };
}

/// A buffer of vectors whose contents are arbitrary.
pub(crate) struct Scratch {
    vectors: Vec<Lanes>,
    len: usize,
}

impl Scratch {
    pub fn empty() -> Self {
        Self { vectors: SPARE.with_borrow_mut(Vec::pop).unwrap_or_default(), len: 0 }
    }

    pub fn new(len: usize) -> Result<Self> {
        let mut scratch = Self::empty();
        scratch.resize(len)?;
        Ok(scratch)
    }

    #[inline]
    pub fn resize(&mut self, len: usize) -> Result<&mut [Lanes]> {
        if self.vectors.len() < len {
            (self.vectors, self.len) = (Vec::new(), 0);
            self.vectors = zeros(len)?;
        }
        self.len = len;
        Ok(self)
    }
}

impl Deref for Scratch {
    type Target = [Lanes];

    #[inline(always)]
    fn deref(&self) -> &[Lanes] {
        &self.vectors[..self.len]
    }
}

impl DerefMut for Scratch {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lanes] {
        &mut self.vectors[..self.len]
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        SPARE.with_borrow_mut(|spare| {
            if spare.len() < KEPT_BUFFERS && self.vectors.len() <= KEPT_VECTORS {
                spare.push(std::mem::take(&mut self.vectors));
            }
        });
    }
}

/// Cuts consecutive runs of these lengths from `scratch`.
#[inline(always)]
pub(crate) fn carve<T, const N: usize>(
    mut scratch: &mut [T],
    lengths: [usize; N],
) -> [&mut [T]; N] {
    let mut runs = std::array::from_fn(|_| <&mut [T]>::default());
    for (run, length) in runs.iter_mut().zip(lengths) {
        (*run, scratch) = scratch.split_at_mut(length);
    }
    runs
}
