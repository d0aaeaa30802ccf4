//! Off Linux, the layout of PoCL's cache is not known.

use std::path::{Path, PathBuf};

use super::binary;
use crate::common::error::Result;
use crate::driver::code_folder::{CodeFolder, DeviceBinary};
use crate::entry::Variants;
use crate::opencl::{DeviceIdentity, DeviceSet, Handle, Platform, PlatformIdentity};

pub(super) fn outdated_variable(_: &DeviceSet) -> Option<&'static str> {
    None
}

pub(super) fn knows_layout(_: Platform, _: &PlatformIdentity, _: &DeviceIdentity) -> bool {
    false
}

pub(super) fn code_folder(_: &DeviceBinary) -> Option<Box<dyn CodeFolder>> {
    None
}

pub(super) fn folder_at(_: &Path, _: &[u8]) -> Option<Box<dyn CodeFolder>> {
    None
}

pub(super) fn root(_: &DeviceSet) -> Option<PathBuf> {
    None
}

pub(super) fn take_bases(program: &Handle, target: &DeviceSet) -> Result<Vec<Vec<u8>>> {
    Ok(target.by_kind(binary::ask_for(program, target)?))
}

pub(super) fn generate(program: &Handle, target: &DeviceSet, _: &Variants) -> Result<()> {
    binary::ask_for(program, target).map(drop)
}
