//! All that is particular to a driver, one file for each. To add one, describe it in a
//! [`Driver`] and list it in [`KNOWN`].

mod adreno;
mod amd;
mod binaries;
mod clvk;
mod code;
mod code_folder;
mod compiler;
mod description;
mod intel;
mod mesa;
mod nvidia;
mod oclgrind;
mod pocl;
mod target;
mod unknown;
mod variables;

pub(crate) use binaries::{bases, load_binaries, load_options};
pub(crate) use code::{Code, FreeMemory, Needs, StartUpCode, Work};
pub(crate) use code_folder::{CodeFolder, DeviceBinary, Files};
pub(crate) use compiler::Compiler;
pub(crate) use description::{Driver, Support, clang_system_folders};
pub(crate) use target::Target;
pub(crate) use unknown::{PossibleVariables, mentions_in, search};
pub(crate) use variables::{changed_variable, variables};

use crate::opencl::PlatformIdentity;

static KNOWN: &[&Driver] = &[
    &pocl::POCL,
    &nvidia::NVIDIA,
    &intel::CPU,
    &intel::GPU,
    &amd::ATI_STREAM,
    &amd::AMD,
    &mesa::RUSTICL,
    &mesa::CLOVER,
    &oclgrind::OCLGRIND,
    &clvk::CLVK,
    &adreno::ADRENO,
];

/// What is assumed of a driver that nobody has described.
static UNKNOWN: Driver = Driver {
    variables: description::Variables::UNLISTED,
    ..Driver::DEFAULT
};

pub(crate) fn of(platform: &PlatformIdentity) -> &'static Driver {
    let known = KNOWN.iter().find(|driver| (driver.recognises)(platform));
    known.copied().unwrap_or(&UNKNOWN)
}

pub(crate) fn all() -> impl Iterator<Item = &'static Driver> {
    KNOWN.iter().copied()
}
