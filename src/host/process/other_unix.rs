//! Processes on macOS, Android and the BSDs, where a child cannot be hidden from its parent.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
pub(crate) use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Starts `command`, and waits only until it has called [`leave_app`].
pub(crate) fn start_detached(mut command: Command) -> io::Result<()> {
    command.process_group(0).stdin(Stdio::null());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().map(|mut child| drop(child.wait()))
}

/// Goes on in a process that is no child of the app, and holds none of its descriptors.
pub(crate) fn leave_app() {
    // SAFETY: this process has one thread, and has opened no file yet.
    unsafe {
        if libc::fork() > 0 {
            libc::_exit(0);
        }
        (3..1024).for_each(|number| _ = libc::close(number));
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
}

/// Keeps the lock on `file` until this process ends.
pub(crate) fn hold_until_exit(file: File) -> io::Result<()> {
    std::mem::forget(file);
    Ok(())
}

/// Equal for processes of one user on one machine.
pub(crate) fn confinement() -> String {
    let (host, user) = (rustix::system::uname(), rustix::process::geteuid());
    format!("{:?} {user:?}", host.nodename())
}

/// Empty, which stands for all that a child inherits.
pub(crate) fn allowed_cpus() -> Vec<usize> {
    Vec::new()
}

pub(crate) fn keep_to_cpus(_: &[usize]) {}

/// Makes this process the last to get a CPU, if it `yields_cpu`.
pub(crate) fn give_way(yields_cpu: bool) {
    if yields_cpu {
        let _ = rustix::process::setpriority_process(None, 19);
    }
}

/// There is no layer here, so the command is looked for on the `PATH` alone.
pub(crate) fn library_at(_: usize) -> Option<PathBuf> {
    None
}
