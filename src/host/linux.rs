//! What only Linux offers. `not_linux.rs` does without.

use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::path::Path;

/// An app that uses the library starts the loader before it calls us.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        super::environment::take_note();
        // Set up first, so that `fork` takes it after every other lock of ours.
        super::libraries::guard_fork();
    }
    note
};

/// Gives this thread a table of descriptors of its own, with only standard error. A copy of
/// the output would keep its reader waiting after the app has closed it.
pub(super) fn leave_descriptors() {
    leave_descriptors_but_for(true);
}

/// Gives this thread, for the rest of its life, a table of descriptors with none of the app's.
/// False if the system cannot, and the app may then close or inherit what the thread leaves open.
#[cfg(feature = "http")]
pub(crate) fn leave_all_descriptors() -> bool {
    leave_descriptors_but_for(false)
}

fn leave_descriptors_but_for(standard_error: bool) -> bool {
    // SAFETY: this thread gets its table first, and has no use for what is closed.
    unsafe {
        let apart = libc::CLOSE_RANGE_UNSHARE;
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, apart) != 0 {
            return false;
        }
        libc::syscall(libc::SYS_close_range, 0, 2 - u32::from(standard_error), 0);
    }
    // A file of ours that took a stream's number would be written to as that stream.
    let nothing = || {
        File::options()
            .read(true)
            .write(true)
            .open("/dev/null")
            .ok()
    };
    let fillers = std::iter::from_fn(nothing).take_while(|file| file.as_raw_fd() < 3);
    fillers.for_each(std::mem::forget);
    true
}

/// A path for the open `folder` that holds only a descriptor's number: `wanted`, or the next free.
pub fn name_by_number(folder: File, wanted: i32) -> Option<(File, String)> {
    let folder = rustix::io::fcntl_dupfd_cloexec(&folder, wanted).map_or(folder, Into::into);
    let path = format!("/proc/self/fd/{}", folder.as_raw_fd());
    Path::new(&path).is_dir().then_some((folder, path))
}

/// Maps a new buffer's pages in one call. Faulting them in one by one takes twice as long, and is
/// the largest cost of a hit. Only the start is mapped, since the size may be a lie.
pub(crate) fn populate(buffer: &mut [MaybeUninit<u8>]) {
    // SAFETY: it only answers a question.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let skipped = buffer.as_ptr().align_offset(page);
    let length = buffer.len().saturating_sub(skipped).min(16 << 20) / page * page;
    if length >= 4 * page {
        let start = buffer[skipped..].as_mut_ptr().cast();
        // SAFETY: the range lies within the buffer, and this advice changes none of its bytes.
        let _ =
            unsafe { rustix::mm::madvise(start, length, rustix::mm::Advice::LinuxPopulateWrite) };
    }
}
