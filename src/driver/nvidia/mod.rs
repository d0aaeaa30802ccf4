//! NVIDIA. Its binary is PTX, which the driver compiles again on every load that its own cache
//! misses. A source build leaves the result in that cache, from where it is collected. The driver
//! also loads the bare cubin, which is quicker, though no document says so.

mod cache;
mod ptx_compiler;

use std::collections::BTreeMap;

use opencl_sys::{CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV};

use super::{Driver, FinalCode, Jit, JitInput, JitRefusal, Support, UNKNOWN};
use crate::common::system::NATIVE_CODE_IS_CHECKED;
use crate::opencl::DeviceIdentity;
use crate::recipe::options::BuildOption;

pub(super) const NVIDIA: Driver = Driver {
    name: "NVIDIA",
    reads_quoted_folders: |_| true,
    recognises: |platform| platform.name == "NVIDIA CUDA",
    support: Support::Tested,
    signs_variable: |name| {
        matches!(
            name,
            "CUDA_FORCE_C_COMPILE" | "CUDA_PREFER_FAMILY_CONDITIONAL_BINARY"
        )
    },
    variable_prefixes: &["CUDA_CACHE_", "CUDA_VISIBLE_DEVICES"],
    late_libraries: &["libnvidia-nvvm.so.4", ptx_compiler::LIBRARY],
    // It opens NVVM for any binary, which takes longer than all the rest of a hit.
    wakes_for: Some(b".version 6.0\n.target sm_30\n.address_size 64\n\0"),
    cache_variable: Some("CUDA_CACHE_PATH"),
    compiles_in_parallel: true,
    code_folder: cache::code_folder,
    final_code: FinalCode::FromJit(Jit {
        compile,
        native_in,
        objection,
    }),
    ..UNKNOWN
};

/// The driver branches on which the GPU tests have passed.
const CHECKED_BRANCHES: &[&str] = &["580"];

fn objection(device: &DeviceIdentity) -> Option<String> {
    let branch = device.driver_version.split('.').next().unwrap_or_default();
    if !CHECKED_BRANCHES.contains(&branch) || !NATIVE_CODE_IS_CHECKED {
        return Some(format!(
            "native code is unchecked on driver branch {branch} on this system"
        ));
    }
    let forced =
        crate::host::environment::get("CUDA_FORCE_PTX_JIT").is_some_and(|value| value != "0");
    forced.then(|| "CUDA_FORCE_PTX_JIT is set".into())
}

/// Gives the cubin that the driver itself makes of this PTX, byte for byte.
fn compile(input: &JitInput) -> Result<Vec<u8>, JitRefusal> {
    let mut options = driver_options(input)?;
    let (major, minor) = capability(input)?;
    let specific = if major >= 9 { "a" } else { "" };
    options.push(format!("-arch=sm_{major}{minor}{specific}"));
    ptx_compiler::compile(input.binary, &options)
}

fn native_in<'a>(input: &JitInput, file: &'a [u8]) -> Option<&'a [u8]> {
    let (compiled, (major, minor)) = (cache::CacheFile::parse(file)?, capability(input).ok()?);
    let (machine, options) = compiled.around(input.binary)?;
    let words = |text: &str| {
        Vec::from_iter(
            text.split([' ', '=', '\0'])
                .filter(|w| !w.is_empty())
                .map(String::from),
        )
    };
    let is_alike = machine.contains(&format!("sm_{major}{minor}"))
        && words(options) == words(&driver_options(input).ok()?.join(" "));
    is_alike.then_some(compiled.cubin)
}

/// What the driver gives its JIT for this program, as the keys in its own cache show.
fn driver_options(input: &JitInput) -> Result<Vec<String>, JitRefusal> {
    let mut options = jit_options(input.options).map_err(JitRefusal::Always)?;
    if input.is_linked && !options.is_empty() {
        return Err(JitRefusal::Always(
            "the effect of JIT options on a link is unchecked".into(),
        ));
    }
    options.extend(["--reserve-null-pointer".into(), "-pic=false".into()]);
    Ok(options)
}

fn capability(input: &JitInput) -> Result<(u64, u64), JitRefusal> {
    let number = |name| {
        let number = input.device.number(input.api, name);
        number.map_err(|error| JitRefusal::ForNow(error.to_string()))
    };
    Ok((
        number(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)?,
        number(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)?,
    ))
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
    "-cl-std",
    "-cl-strict-aliasing",
    "-cl-unsafe-math-optimizations",
    "-w",
];

/// The JIT options that match the build's, or why they cannot be matched.
fn jit_options(options: &[BuildOption]) -> Result<Vec<String>, String> {
    let mut jit = BTreeMap::new();
    for option in options {
        let BuildOption::Other(word) = option else {
            continue;
        };
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let (jit_name, number) = match (name, value.parse::<u32>()) {
            ("-cl-nv-maxrregcount", Ok(count)) => ("--maxrregcount", count),
            ("-cl-nv-opt-level", Ok(level)) => ("--opt-level", level),
            ("-cl-opt-disable", _) => ("--opt-level", 0),
            _ if FRONT_END_OPTIONS.contains(&name) || name.starts_with("-W") => continue,
            _ => return Err(format!("the effect of {word} on the JIT is unchecked")),
        };
        if jit
            .insert(jit_name, number)
            .is_some_and(|earlier| earlier != number)
        {
            return Err(format!("{word} contradicts an earlier option"));
        }
    }
    Ok(jit
        .iter()
        .map(|(name, number)| format!("{name}={number}"))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::options::parse;

    #[test]
    fn options_of_the_jit_are_passed_on() {
        let options = parse("-DN=4 -cl-std=CL2.0 -cl-nv-maxrregcount=32 -cl-opt-disable");
        assert_eq!(
            jit_options(&options).unwrap(),
            ["--maxrregcount=32", "--opt-level=0"]
        );
    }

    #[test]
    fn an_unchecked_option_keeps_the_ptx() {
        let refusal = jit_options(&parse("-cl-nv-arch sm_70")).unwrap_err();
        assert!(refusal.contains("-cl-nv-arch"), "{refusal}");
    }
}
