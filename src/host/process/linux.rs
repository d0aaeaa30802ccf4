//! Processes on Linux.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
pub(crate) use std::os::unix::process::parent_id;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::ptr::null_mut;

use rustix::mm::{Advice, MapFlags, ProtFlags};
use rustix::thread::CpuSet;

use crate::host::system::without_signals;
use crate::host::{each_library, spawn};

/// Starts `command` as no child of this process, so that the app gets no `SIGCHLD` for it and
/// cannot reap it. The new process must call [`leave_app`] first of all.
pub(crate) fn start_detached(mut command: Command) -> io::Result<()> {
    command.process_group(0).stdin(Stdio::null());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    // A container's first process inherits orphans, so there the go-between has to stay alive.
    let adopts_orphans = std::process::id() == 1
        || rustix::process::child_subreaper().is_ok_and(|reaper| reaper.is_some());
    match adopts_orphans {
        true => spawn(std::thread::Builder::new(), || go_between(command, true)).map(drop),
        false => go_between(command, false),
    }
}

/// Starts `command` from a child that raises no signal when it ends, and that `wait` passes over.
fn go_between(command: Command, stays: bool) -> io::Result<()> {
    extern "C" fn start(errand: *mut c_void) -> c_int {
        // SAFETY: this is the pair below, whose thread sleeps until this function returns.
        let (command, stays) = unsafe { &mut *errand.cast::<(Command, bool)>() };
        match command.spawn() {
            Ok(mut child) if *stays => {
                // SAFETY: these are this process's own copies of the app's descriptors.
                unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) };
                child.wait().map_or(libc::ECHILD, |_| 0)
            }
            Ok(_) => 0,
            Err(error) => error.raw_os_error().unwrap_or(libc::EINVAL),
        }
    }
    let (mut errand, mut status) = ((command, stays), 0);
    let mut stack = Vec::<u128>::with_capacity(16 << 10);
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    // SAFETY: the child has a stack of its own, and borrows this thread's state while it sleeps.
    let ended = without_signals(|| unsafe {
        let flags = libc::CLONE_VM | libc::CLONE_VFORK;
        let child = libc::clone(start, top.cast(), flags, (&raw mut errand).cast());
        child > 0 && libc::waitpid(child, &mut status, libc::__WCLONE) == child
    });
    match ExitStatus::from_raw(status).code() {
        _ if !ended => Err(io::Error::last_os_error()),
        Some(0) => Ok(()),
        code => Err(io::Error::from_raw_os_error(code.unwrap_or(libc::EINTR))),
    }
}

/// Lets go of the descriptors and signal settings that this process inherited from an app.
pub(crate) fn leave_app() {
    let listed = std::fs::read_dir("/proc/self/fd").into_iter().flatten();
    let numbers = listed.filter_map(|own| own.ok()?.file_name().to_str()?.parse().ok());
    // SAFETY: nothing in this process has opened a file or set a handler yet.
    unsafe {
        for number in Vec::from_iter(numbers.filter(|number: &c_int| *number > 2)) {
            libc::close(number);
        }
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::signal(libc::SIGTERM, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), null_mut());
    }
}

/// Does `work` in a forked copy of this process that has `variable` set, and waits for it. Only a
/// worker may call this. The error completes a sentence about the work.
pub(crate) fn in_forked_copy(
    variable: Option<(&str, &str)>,
    work: impl FnOnce() -> bool,
) -> Result<(), String> {
    let text = |text: &str| CString::new(text).map_err(|error| error.to_string());
    let variable = variable.map(|(name, value)| Ok::<_, String>((text(name)?, text(value)?)));
    let (variable, mut status) = (variable.transpose()?, 0);
    // SAFETY: a worker's other threads are idle, and the copy ends without running exit handlers.
    unsafe {
        let copy = libc::fork();
        if copy == 0 {
            variable.inspect(|(name, value)| _ = libc::setenv(name.as_ptr(), value.as_ptr(), 1));
            let is_done = catch_unwind(AssertUnwindSafe(work)).unwrap_or(false);
            libc::_exit(c_int::from(!is_done));
        }
        if copy < 0 || libc::waitpid(copy, &mut status, 0) != copy {
            return Err(format!("could not start: {}", io::Error::last_os_error()));
        }
    }
    match ExitStatus::from_raw(status) {
        status if status.success() => Ok(()),
        status => Err(format!("ended with {status}")),
    }
}

/// Keeps the lock on `file` until this process ends. A mapping holds it, so the app sees no
/// descriptor, and a forked child does not inherit it.
pub(crate) fn hold_until_exit(file: File) -> io::Result<()> {
    let (no_access, flags) = (ProtFlags::empty(), MapFlags::PRIVATE);
    // SAFETY: the new mapping is never read, written or removed.
    unsafe {
        let page = rustix::mm::mmap(null_mut(), 1, no_access, flags, &file, 0)?;
        Ok(rustix::mm::madvise(page, 1, Advice::LinuxDontFork)?)
    }
}

/// Equal for processes that see the same files, as the same user, and share their limits.
pub(crate) fn confinement() -> String {
    let mounts = std::fs::read_link("/proc/self/ns/mnt").unwrap_or_default();
    let limits = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let (host, user) = (rustix::system::uname(), rustix::process::geteuid());
    format!("{:?} {user:?} {mounts:?} {limits}", host.nodename())
}

/// The CPUs that this process may run on.
pub(crate) fn allowed_cpus() -> Vec<usize> {
    let set = rustix::thread::sched_getaffinity(Some(rustix::process::getpid()));
    let is_allowed = |cpu: &usize| set.as_ref().is_ok_and(|set| set.is_set(*cpu));
    (0..CpuSet::MAX_CPU).filter(is_allowed).collect()
}

/// Keeps this thread, and those that it starts, to `cpus`.
pub(crate) fn keep_to_cpus(cpus: &[usize]) {
    let mut set = CpuSet::new();
    let known = cpus.iter().filter(|cpu| **cpu < CpuSet::MAX_CPU);
    known.for_each(|cpu| set.set(*cpu));
    let _ = rustix::thread::sched_setaffinity(None, &set);
}

/// Makes this process the first to be killed when memory runs out and, if it `yields_cpu`, the
/// last to get a CPU.
pub(crate) fn give_way(yields_cpu: bool) {
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    if yields_cpu {
        let _ = rustix::process::setpriority_process(None, 19);
    }
}

/// The files of all libraries in this process.
pub(crate) fn library_paths() -> Vec<PathBuf> {
    let mut paths = Vec::new();
    each_library(&mut |library| {
        paths.extend(path_of(library));
        false
    });
    paths
}

/// The file of the shared library that holds `address`.
pub(crate) fn library_at(address: usize) -> Option<PathBuf> {
    let mut found = None;
    each_library(&mut |library| {
        // SAFETY: the C library gives so many headers.
        let segments =
            unsafe { std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
        let holds = segments.iter().any(|own| {
            let start = (library.dlpi_addr as usize).wrapping_add(own.p_vaddr as usize);
            own.p_type == libc::PT_LOAD && address.wrapping_sub(start) < own.p_memsz as usize
        });
        found = path_of(library).filter(|_| holds);
        holds
    });
    found
}

/// The program itself has no name in this list.
fn path_of(library: &libc::dl_phdr_info) -> Option<PathBuf> {
    // SAFETY: a listed library's name is null or ends in a NUL.
    let name = (!library.dlpi_name.is_null()).then(|| unsafe { CStr::from_ptr(library.dlpi_name) });
    let name = name.filter(|name| !name.is_empty())?;
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
