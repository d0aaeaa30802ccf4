//! In place of `remote_queue`, in a build without the `http` feature.

#![allow(dead_code, reason = "it has the same face, whatever is used of it")]

use std::sync::Arc;

use crate::common::digest::Key;
use crate::entry::Entry;
use crate::store::tiers::Tiers;

pub(crate) fn entry_grew(_: &Arc<Tiers>, _: Key) {}

pub(crate) fn entry_used(_: &Arc<Tiers>, _: Key, _: Option<&Entry>) {}

pub(crate) fn send_waiting(_: &Arc<Tiers>) {}

pub(crate) fn fetch_all(_: &Arc<Tiers>, _: &[Key]) {}

pub(crate) fn install_hooks() {}

pub(crate) extern "C" fn flush_at_exit() {}

pub(crate) fn times_gained(_: Key) -> u64 {
    0
}
