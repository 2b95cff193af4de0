//! Fetching memory a little at a time during the walk, which would otherwise leave the bus idle.

use crate::simd::{LANES, prefetch};

const LINE_BYTES: usize = 64;

/// A run of memory for each lane, all of one length.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lookahead {
    addresses: [usize; LANES],
    done: usize,
    bytes: usize,
    /// The bytes of each run that are fetched at a time.
    pace: usize,
}

impl Lookahead {
    /// Any addresses will do, since nothing is read from them.
    #[inline(always)]
    pub fn start<T>(&mut self, address: impl Fn(usize) -> *const T, values: usize) {
        for lane in 0..LANES {
            self.addresses[lane] = address(lane).addr();
        }
        (self.done, self.bytes) = (0, values * size_of::<T>() + LINE_BYTES / 2);
    }

    /// Spreads what is left over so many calls of [`Self::advance`].
    #[inline(always)]
    pub fn spread(&mut self, calls: usize) {
        self.pace = (self.bytes as u32 / (calls as u32).max(1)) as usize + 1;
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        let until = self.bytes.min(self.done + self.pace);
        while self.done < until {
            for address in self.addresses {
                prefetch(std::ptr::without_provenance::<u8>(address.wrapping_add(self.done)));
            }
            self.done += LINE_BYTES;
        }
    }
}
