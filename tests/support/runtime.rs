//! The real OpenCL runtimes that tests run on.

use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// PoCL with one device.
    Pocl,
    /// PoCL with these `POCL_DEVICES`, such as `pthread basic`.
    PoclWith(&'static str),
    /// Mesa's Rusticl on the CPU. It builds in 10 ms, so most tests use it.
    Rusticl,
    /// The vendor file that `TEST_ICD` names, or else PoCL. Tests that hold on any driver use
    /// this, and `make test-on` runs them on another one.
    Chosen,
}

impl Runtime {
    /// The vendor file that selects this runtime.
    pub fn vendor_file(self) -> PathBuf {
        let (file, package) = match (self, std::env::var_os("TEST_ICD")) {
            (Self::Chosen, Some(file)) => return file.into(),
            (Self::Rusticl, _) => ("rusticl.icd", "mesa-opencl-icd"),
            _ => ("pocl.icd", "pocl-opencl-icd"),
        };
        let path = Path::new("/etc/OpenCL/vendors").join(file);
        assert!(
            path.exists(),
            "this test needs {path:?}: install {package}, as `make test` does"
        );
        path
    }

    /// What a test that holds on any driver runs on: PoCL and Rusticl, or the chosen one alone.
    pub fn each() -> Vec<Self> {
        match std::env::var_os("TEST_ICD") {
            Some(_) => vec![Self::Chosen],
            None => vec![Self::Pocl, Self::Rusticl],
        }
    }

    /// Rusticl for its speed, unless another runtime is chosen.
    pub fn quick() -> Self {
        *Self::each().last().unwrap()
    }

    pub fn is_rusticl(self) -> bool {
        self.vendor_file().ends_with("rusticl.icd")
    }

    pub(super) fn select(self, command: &mut Command) {
        command.env("OCL_ICD_VENDORS", self.vendor_file());
        command.env("RUSTICL_ENABLE", "llvmpipe").env("LP_CL", "1");
        if self == Self::Rusticl {
            // Adding Mesa's machine code takes a child for each program. Its own tests turn it on.
            command.env("CLSTASH_NATIVE_CODE", "off");
        }
        if self == Self::Chosen && self.is_rusticl() {
            // Other runtimes have doubles without being asked.
            command.env("RUSTICL_FEATURES", "fp64");
        }
        if let Self::PoclWith(devices) = self {
            command.env("POCL_DEVICES", devices);
        }
    }
}
