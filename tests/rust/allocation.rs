//! A warm running signature never allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use proptest::prelude::*;
use proptest::sample::select;
use streamsig::{Embedding, History, RunningSignature, Stamp};

use crate::cases::{case, seeded};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged. The provided `realloc` and
// `alloc_zeroed` call `alloc`, so they are counted too.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

#[test]
fn the_counter_sees_an_allocation() {
    assert_eq!(allocations(|| drop(black_box(vec![1]))), 1);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_warm_push_or_read_does_not_allocate(
        case in case(1, 9),
        history in select(&[History::All, History::Points(7), History::Duration(5.5)]),
    ) {
        prop_assume!(!case.chain.iter().skip(1).any(|later| *later == Embedding::CumSum));
        for transform in case.transforms() {
            let mut running = RunningSignature::new(transform, history).unwrap();
            let mut ticks = case.values.chunks(case.channels).cycle().zip(0..);
            let mut feed = |count| {
                for (point, second) in ticks.by_ref().take(count) {
                    let stamp = case.times.as_ref().map(|_| Stamp::Nanos(second * 1_000_000_000));
                    running.push(point, stamp.unwrap_or(Stamp::None)).unwrap();
                    black_box(running.value().unwrap());
                }
            };
            feed(20);
            assert_eq!(allocations(|| feed(60)), 0);
        }
    }
}
