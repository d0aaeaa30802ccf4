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

/// Has the C library hand the pages that it holds free back to the system. Only glibc keeps many.
pub(crate) fn give_back_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}
