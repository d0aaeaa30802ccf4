//! NVIDIA. Its binary is PTX, which the driver compiles again on every load that its own cache
//! misses. It also loads a cubin, though no document says so.

mod cuda;

use super::{Driver, FinalCode, Jit, JitInput, JitRefusal, Support, UNKNOWN};
use crate::opencl::DeviceIdentity;
use crate::options::BuildOption;
use cuda::JitOption;

pub(super) const NVIDIA: Driver = Driver {
    name: "NVIDIA",
    recognises: |platform| platform.name == "NVIDIA CUDA",
    support: Support::Tested,
    signs_variable: |name| {
        matches!(
            name,
            "CUDA_FORCE_C_COMPILE" | "CUDA_PREFER_FAMILY_CONDITIONAL_BINARY"
        )
    },
    variable_prefixes: &["CUDA_CACHE_", "CUDA_VISIBLE_DEVICES"],
    late_libraries: &["libnvidia-nvvm.so.4", "libnvidia-ptxjitcompiler.so.1"],
    cache_variable: Some("CUDA_CACHE_PATH"),
    compiles_in_parallel: true,
    final_code: FinalCode::FromJit(Jit { compile, objection }),
    ..UNKNOWN
};

/// The driver branches on which the GPU tests have passed.
const CHECKED_BRANCHES: &[&str] = &["580"];

fn objection(device: &DeviceIdentity) -> Option<String> {
    let branch = device.driver_version.split('.').next().unwrap_or_default();
    if !CHECKED_BRANCHES.contains(&branch) || cfg!(not(target_os = "linux")) {
        return Some(format!(
            "native code is unchecked on driver branch {branch} on this system"
        ));
    }
    let forced = std::env::var_os("CUDA_FORCE_PTX_JIT").is_some_and(|value| value != "0");
    forced.then(|| "CUDA_FORCE_PTX_JIT is set".into())
}

fn compile(input: &JitInput) -> Result<Vec<u8>, JitRefusal> {
    let options = jit_options(input.options).map_err(JitRefusal::Always)?;
    let uuid = input.device_uuid;
    let uuid = uuid.ok_or_else(|| JitRefusal::Always("the device has no UUID".into()))?;
    cuda::compile(uuid, input.binary, &options)
}

/// Options that act before the PTX is written, and so need nothing from the JIT.
const FRONT_END_OPTIONS: &[&str] = &[
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-nv-verbose",
    "-cl-single-precision-constant",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-cl-unsafe-math-optimizations",
    "-w",
];

/// The JIT options that match the build's, or why they cannot be matched.
fn jit_options(options: &[BuildOption]) -> Result<Vec<JitOption>, String> {
    let mut jit = Vec::new();
    for option in options {
        let BuildOption::Other(word) = option else {
            continue;
        };
        let number = |prefix| word.strip_prefix(prefix)?.parse().ok();
        if let Some(count) = number("-cl-nv-maxrregcount=") {
            jit.push(JitOption::MaxRegisters(count));
        } else if let Some(level) = number("-cl-nv-opt-level=") {
            jit.push(JitOption::OptimizationLevel(level));
        } else if !FRONT_END_OPTIONS.contains(&word.as_str())
            && !word.starts_with("-cl-std=")
            && !word.starts_with("-W")
        {
            return Err(format!("the effect of {word} on the JIT is unchecked"));
        }
    }
    Ok(jit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::parse;

    #[test]
    fn options_of_the_jit_are_passed_on() {
        let options = parse("-DN=4 -cl-mad-enable -cl-nv-maxrregcount=32 -cl-nv-opt-level=1");
        let expected = [JitOption::MaxRegisters(32), JitOption::OptimizationLevel(1)];
        assert_eq!(jit_options(&options).unwrap(), expected);
    }

    #[test]
    fn an_unchecked_option_keeps_the_ptx() {
        let refusal = jit_options(&parse("-cl-nv-arch sm_70")).unwrap_err();
        assert!(refusal.contains("-cl-nv-arch"), "{refusal}");
    }
}
