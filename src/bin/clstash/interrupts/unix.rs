//! Ctrl-C and SIGTERM, for commands that tidy up before they end.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on an interrupt is only noted, for [`noted`] to tell.
pub fn note() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
    }
    Ok(())
}

/// As [`note`], but a second one ends the command at once.
pub fn note_first() -> io::Result<()> {
    let has_come = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, has_come.clone())?;
        flag::register(signal, has_come.clone())?;
    }
    note()
}

/// The number of the signal that has come.
pub fn noted() -> Option<u8> {
    Some(SIGNAL.load(Ordering::Relaxed) as u8).filter(|&signal| signal != 0)
}
