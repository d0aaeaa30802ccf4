//! Taking a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `shared`, even if a thread panicked while it held it. The cache must never fail a build,
/// so one panic may not spread to every later call.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
