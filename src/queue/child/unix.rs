//! A child's process group and its input.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};

pub(super) fn lead(command: &mut std::process::Command) {
    command.process_group(0);
}

/// The child's side of [`lead`].
pub(super) fn begin() {}

pub(super) fn take_input() -> std::io::Result<std::io::Stdin> {
    Ok(std::io::stdin())
}

/// Ends the group that the process `leader` leads, if it leads one.
pub(super) fn end(leader: u32) {
    if let Some(group) = leader.try_into().ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}
