//! Ctrl-C and Ctrl-Break, as `unix.rs` has signals.
//!
//! The C runtime's `signal` would miss Ctrl-Break, and Wine's lacks what signal-hook asks of it.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::core::BOOL;

const SIGINT: u8 = 2;

static HAS_COME: AtomicBool = AtomicBool::new(false);

pub fn note() -> io::Result<()> {
    handle(handler::<true>)
}

pub fn note_first() -> io::Result<()> {
    handle(handler::<false>)
}

pub fn noted() -> Option<u8> {
    HAS_COME.load(Ordering::Relaxed).then_some(SIGINT)
}

/// What it does not take goes to the system's handler, which ends the process.
extern "system" fn handler<const TAKES_ALL: bool>(_: u32) -> BOOL {
    (!HAS_COME.swap(true, Ordering::Relaxed) || TAKES_ALL).into()
}

fn handle(handler: unsafe extern "system" fn(u32) -> BOOL) -> io::Result<()> {
    // SAFETY: the handler only sets a flag.
    match unsafe { SetConsoleCtrlHandler(Some(handler), true.into()) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
