//! The descriptors that `run` was started with, which are meant for the app.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};

/// Lets go of them all but standard error. Whoever is at the other end of a pipe, or waits for
/// a lock, then notices when the app closes its copy.
pub fn let_go() {
    let (Ok(listing), Ok(nothing)) = (
        fs::read_dir("/proc/self/fd"),
        File::options().read(true).write(true).open("/dev/null"),
    ) else {
        return;
    };
    let numbers = listing.filter_map(|file| file.ok()?.file_name().to_str()?.parse::<RawFd>().ok());
    for number in numbers.filter(|&number| number != libc::STDERR_FILENO) {
        // SAFETY: every file of our own is closed on `exec`, so none of those is replaced.
        unsafe {
            if libc::fcntl(number, libc::F_GETFD) == 0 {
                libc::dup2(nothing.as_raw_fd(), number);
            }
        }
    }
}
