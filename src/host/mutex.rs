//! Taking a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

/// Locks `shared`, even if a thread panicked while it held it. The cache must never fail a build,
/// so one panic may not spread to every later call.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks `shared` as [`lock`] does. It is for a lock whose holder may start a thread or call the
/// driver, and so gives `None` where waiting for that holder could be a deadlock.
pub fn lock_unless_in_dlopen<T>(shared: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match shared.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::WouldBlock) if super::holds_linker_lock() => None,
        Err(TryLockError::WouldBlock) => Some(lock(shared)),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
    }
}
