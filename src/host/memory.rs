//! The app's memory may be limited, as by `ulimit -v`, and an allocation that fails would end it.

use std::io;

/// Fails unless this many bytes could be allocated now.
pub(crate) fn check_room(bytes: usize) -> io::Result<()> {
    let mut room = Vec::<u8>::new();
    // The pages are never touched, so this takes addresses and no memory.
    room.try_reserve_exact(bytes)?;
    std::hint::black_box(&room);
    Ok(())
}

/// Has about this many bytes of the calling thread's heap mapped, so that its next allocations cost
/// no page faults. They stay mapped while the result, which lies behind them, is alive.
pub(crate) fn populate_heap(bytes: usize) -> Option<Vec<u8>> {
    // The C library gives a larger block a mapping of its own, and unmaps that when it is freed.
    const BLOCK: usize = 120 << 10;
    let block = |_| {
        let mut block = Vec::new();
        block.try_reserve_exact(BLOCK).ok()?;
        super::populate(block.spare_capacity_mut());
        Some(block)
    };
    Vec::from_iter((0..bytes / BLOCK).map_while(block)).pop()
}

/// Takes up the heap's gaps of `size` bytes. While the result lives, the next block of that size
/// therefore comes from the system, and costs memory only where it is touched.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) fn fill_heap_gaps(size: usize) -> Vec<Vec<u8>> {
    const MOST_GAPS: usize = 64;
    let taken_from_system = || {
        // SAFETY: it only reads the allocator's counts.
        let counts = unsafe { libc::mallinfo() };
        (counts.arena, counts.hblkhd)
    };
    let before = taken_from_system();
    let fill_one = || {
        let mut block = Vec::new();
        block.try_reserve_exact(size).ok()?;
        let block = std::hint::black_box(block);
        (taken_from_system() == before).then_some(block)
    };
    let filled = std::iter::from_fn(fill_one).take(MOST_GAPS).collect();
    // The next block starts at the end of the heap, where the compiler has touched pages too.
    let mut next = Vec::<u8>::new();
    if next.try_reserve_exact(size).is_ok() {
        let page = rustix::param::page_size();
        let skipped = next.as_ptr().align_offset(page);
        // SAFETY: these pages lie inside the block, which holds nothing.
        unsafe {
            let first = next.as_mut_ptr().add(skipped).cast();
            libc::madvise(first, (size - skipped) / page * page, libc::MADV_DONTNEED);
        }
    }
    filled
}

/// Only glibc keeps large gaps.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn fill_heap_gaps(_: usize) -> Vec<Vec<u8>> {
    Vec::new()
}
