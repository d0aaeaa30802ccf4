//! PoCL's variables, and its names for the variants of a kernel's code.

use std::path::{Path, PathBuf};

use crate::host::environment;
use crate::recipe::shape::Shape;

pub(super) const CACHE_SWITCH: &str = "POCL_KERNEL_CACHE";
/// Names variants to compile with each binary, separated by commas.
pub(super) const VARIANTS: &str = "POCL_BINARY_SPECIALIZE_WG";

/// The variant that serves any launch. PoCL uses it only if told not to specialise.
pub(super) const GENERIC: &str = "0-0-0";

/// Variables that leave the generated code alone. Any other, a future one too, is signed.
const HARMLESS: &[&str] = &[
    "AFFINITY",
    "BINARY_SPECIALIZE_WG",
    "CACHE_DIR",
    "CPU_MAX_CU_COUNT",
    "DEBUG",
    "DEVICES",
    "ENABLE_UNINIT",
    "KERNEL_CACHE",
    "LEAVE_KERNEL_COMPILER_TEMP_FILES",
    "MAX_COMPUTE_UNITS",
    "MAX_PTHREAD_COUNT",
    "MEMORY_LIMIT",
    "PTHREAD_MIN_THREADS",
    "SIGFPE_HANDLER",
    "SIGUSR2_HANDLER",
    "STARTUP_DELAY",
    "TRACING",
    "TRACING_FILTER",
    "TRACING_OPT",
];

pub(super) fn signs_variable(name: &str) -> bool {
    name.strip_prefix("POCL_")
        .is_some_and(|rest| !HARMLESS.contains(&rest))
}

/// Whether it is one of PoCL's own settings that can have a long value.
pub(super) fn knows_variable(name: &str) -> bool {
    let known = [
        "BITCODE_FINALIZER",
        "DRIVER_VERSION_OVERRIDE",
        "KERNELLIB_NAME",
        "LLVM_CPU_NAME",
        "WORK_GROUP_METHOD",
        "CPU_LOCAL_MEM_SIZE",
        "CPU_VENDOR_ID_OVERRIDE",
        "CUDA_GPU_ARCH",
        "PLATFORM_NAME_OVERRIDE",
        "ARGS_CLANG",
        "PATH_CLANG",
        "PATH_LLVM_LINK",
        "PATH_LLVM_LLC",
        "PATH_LLVM_OPT",
        "PATH_LLVM_SPIRV",
        "PATH_SPIRV_LINK",
    ];
    known.contains(&name.trim_start_matches("POCL_")) || name.ends_with("0_PARAMETERS")
}

pub(super) fn keeps_its_cache() -> bool {
    environment::get(CACHE_SWITCH).is_none_or(|value| value.as_encoded_bytes().starts_with(b"1"))
}

pub(super) fn usual_cache() -> PathBuf {
    let named = |name| environment::get(name).filter(|path| !path.is_empty());
    let in_home = || Some(Path::new(&named("HOME")?).join(".cache"));
    let base = named("XDG_CACHE_HOME").map(PathBuf::from).or_else(in_home);
    base.unwrap_or_else(|| "/tmp".into()).join("pocl/kcache")
}

pub(super) fn named_variants() -> Vec<String> {
    let named = environment::get(VARIANTS).unwrap_or_default();
    let named = named.to_string_lossy();
    let variants = named
        .split_terminator(',')
        .filter(|word| is_for_a_shape(word));
    variants.map(Into::into).collect()
}

/// Whether `word` is a variant's name, spelt just as PoCL does.
pub(super) fn is_for_a_shape(word: &str) -> bool {
    let rest = word.strip_suffix("-smallgrid").unwrap_or(word);
    let sizes = rest.strip_suffix("-goffs0").unwrap_or(rest);
    shape_of(word).is_some_and(|shape| shape.to_string().replace('x', "-") == sizes)
}

/// PoCL has separate code for grids under and over 65,535 items a dimension. Launches with a
/// global offset have variants too, which are rare enough to leave to a real launch.
pub(super) fn variants_of(shape: Shape) -> Vec<String> {
    let [x, y, z] = shape.sizes();
    vec![
        format!("{x}-{y}-{z}-goffs0-smallgrid"),
        format!("{x}-{y}-{z}-goffs0"),
    ]
}

/// Splits `variants` into lists that one process can make. In one process PoCL makes only the first
/// variant of a shape, and takes it for the others.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) fn rounds<'a>(variants: impl Iterator<Item = &'a String>) -> Vec<Vec<String>> {
    let (mut rounds, mut seen) = (Vec::<Vec<String>>::new(), Vec::new());
    for variant in variants {
        let shape = shape_of(variant);
        let round = seen.iter().filter(|earlier| **earlier == shape).count();
        rounds.resize(rounds.len().max(round + 1), Vec::new());
        rounds[round].push(variant.clone());
        seen.push(shape);
    }
    rounds
}

/// `None` for the generic code, which is filed under `0-0-0`.
pub(super) fn shape_of(variant: &str) -> Option<Shape> {
    let sizes: Vec<_> = variant.split('-').take(3).collect();
    sizes.join("x").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_variables_are_signed() {
        assert!(signs_variable("POCL_SOME_FUTURE_PASS"));
        assert!(!signs_variable("POCL_CACHE_DIR"));
        assert!(!signs_variable("HOSTNAME"));
    }
}
