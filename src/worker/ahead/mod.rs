//! Compiling ahead, in the runner: a pool of workers replays an app's record while the app starts.
//!
//! A worker only ever stores a program under its true key, so a wrong prediction costs time and
//! nothing else. The app and the workers meet at the entries' locks.

mod apps;
mod plan;
mod pool;
mod progress;
mod room;
mod slot;

pub(super) use pool::replay;
