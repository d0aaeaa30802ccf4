//! In place of `remote_queue`, in a build without the `http` feature.

#![allow(dead_code, reason = "it has the same face, whatever is used of it")]

use std::sync::Arc;

use crate::common::digest::{Digest, Key};
use crate::entry::Entry;
use crate::key::signature::Signature;
use crate::store::tiers::Tiers;

pub(crate) fn entry_grew(_: &Arc<Tiers>, _: Key) {}

pub(crate) fn entry_used(_: &Arc<Tiers>, _: Key, _: Option<&Entry>) {}

pub(crate) fn send_waiting(_: &Arc<Tiers>) {}

pub(crate) fn record_grew(_: &Arc<Tiers>, _: Key, _: Digest) {}

#[derive(Default)]
pub(crate) struct RecordRequests {}

impl RecordRequests {
    pub fn ask(&self, _: &Arc<Tiers>, _: Digest, _: &Signature) {}

    pub fn wait(&self) {}
}

pub(crate) fn install_hooks() {}

pub(crate) extern "C" fn flush_at_exit() {}

pub(crate) fn times_gained(_: Key) -> u64 {
    0
}
