//! Qualcomm's driver for Adreno GPUs. Its version text can stay the same from build to build.

use super::description::{Driver, Toolchain, Variables};

pub(super) const ADRENO: Driver = Driver {
    name: "Adreno",
    recognises: |platform| platform.name.starts_with("QUALCOMM"),
    variables: Variables::UNLISTED,
    toolchain: Toolchain {
        // The library that an app opens only passes calls on to these.
        late_libraries: &["libCB.so*", "libllvm-qcom.so*"],
        ..Toolchain::DEFAULT
    },
    ..Driver::DEFAULT
};
