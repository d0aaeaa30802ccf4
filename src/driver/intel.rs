//! Intel's drivers: the CPU runtime, and the compute runtime for its GPUs.

use std::path::Path;

use super::compiler::{Compiler, Setting};
use super::{Driver, Support, UNKNOWN};
use crate::host::environment;

const CPU_OPTIONS: &str = "OPENCL_PROGRAM_COMPILE_OPTIONS";

pub(super) const CPU: Driver = Driver {
    name: "Intel CPU",
    reads_quoted_folders: |_| true,
    recognises: |platform| platform.name == "Intel(R) OpenCL",
    support: Support::Tested,
    signs_variable: cpu_signs,
    option_variables: &[CPU_OPTIONS],
    describe_compiler: add_cpu_settings,
    compiles_in_parallel: true,
    ..UNKNOWN
};

pub(super) const GPU: Driver = Driver {
    name: "Intel GPU",
    reads_quoted_folders: |_| true,
    recognises: |platform| platform.vendor.starts_with("Intel"),
    // The CPU runtime has had other names, under which it lands here.
    signs_variable: |name| gpu_signs(name) || cpu_signs(name),
    option_variables: &[
        CPU_OPTIONS,
        "InjectApiBuildOptions",
        "NEO_InjectApiBuildOptions",
    ],
    late_libraries: &[
        "libigc.so.1",
        "libigc.so.2",
        "libigdfcl.so.1",
        "libigdfcl.so.2",
        // The front end. Some releases open it, and its number follows LLVM's.
        "libopencl-clang*",
    ],
    describe_compiler: |compiler| {
        add_cpu_settings(compiler);
        for file in ["igdrcl.config", "neo.config"] {
            compiler.add_settings(Path::new(file), |_| true);
        }
    },
    cache_variable: Some("NEO_CACHE_DIR"),
    ..UNKNOWN
};

/// What `cl.cfg` says as it is shipped, which is also what holds without it.
const CPU_DEFAULTS: &[(&str, &str)] = &[
    ("CPU_STREAMING_ALWAYS", "False"),
    ("CPU_TARGET_ARCH", "auto"),
    ("DUMP_BIN", "False"),
    ("DUMP_DISASSEMBLY", "False"),
    ("USE_FAST_RELAXED_MATH", "False"),
    ("USE_ITT_API", "False"),
    ("USE_TRAPPING", "False"),
    ("USE_VECTORIZER", "True"),
    ("USE_VTUNE", "False"),
];

/// The file beside the CPU runtime takes the same settings as its variables.
fn add_cpu_settings(compiler: &mut Compiler) {
    let matters = |Setting { name, value, .. }: &Setting| {
        let short = name.trim_start_matches("CL_CONFIG_");
        cpu_signs(name) && !short.starts_with("TBB_") && !CPU_DEFAULTS.contains(&(short, value))
    };
    if let Some(folder) = compiler.folder() {
        compiler.add_settings(&folder.join("cl.cfg"), matters);
    }
}

fn cpu_signs(name: &str) -> bool {
    match name.strip_prefix("CL_CONFIG_") {
        // Often set for each job or rank.
        Some(setting) => !matches!(setting, "CPU_TBB_NUM_WORKERS" | "LOG_FILE" | "USER_LOGGER"),
        None => matches!(
            name,
            CPU_OPTIONS | "DISABLE_INFER_AS" | "OCLBACKEND_PLUGINS"
        ),
    }
}

fn gpu_signs(name: &str) -> bool {
    name.starts_with("IGC_")
        || (name.starts_with("NEO_") && !name.starts_with("NEO_CACHE_"))
        || matches!(name, "NEOReadDebugKeys" | "ONEAPI_PVC_SEND_WAR_WA")
        || is_debug_key(name)
        || (is_in_camel_case(name) && environment::get("NEOReadDebugKeys").is_some())
}

fn is_in_camel_case(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_ascii_uppercase())
        && name.contains(|letter: char| letter.is_ascii_lowercase())
}

/// The runtime has hundreds of keys with no prefix, such as `OverrideDefaultFP64Settings`.
/// Those that it always reads start with a verb; `NEOReadDebugKeys` makes it read the rest.
fn is_debug_key(name: &str) -> bool {
    let verbs = ["Disable", "Enable", "Force", "Inject", "Override"];
    let mut rests = verbs.iter().filter_map(|verb| name.strip_prefix(verb));
    rests.any(|rest| {
        rest.starts_with(|letter: char| letter.is_ascii_uppercase() || letter.is_ascii_digit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_that_steer_the_compiler_are_signed() {
        for name in [
            "IGC_EnableDPEmulation",
            "OverrideDefaultFP64Settings",
            "NEO_FP64_EMULATION",
        ] {
            assert!((GPU.signs_variable)(name), "{name}");
        }
        for name in [
            "NEO_CACHE_DIR",
            "ZE_AFFINITY_MASK",
            "CL_CONFIG_CPU_TBB_NUM_WORKERS",
            "Forced",
        ] {
            assert!(!(GPU.signs_variable)(name), "{name}");
        }
    }

    #[test]
    fn every_variable_that_holds_options_is_signed() {
        for driver in crate::driver::all() {
            assert!(
                driver
                    .option_variables
                    .iter()
                    .all(|name| (driver.signs_variable)(name))
            );
        }
    }
}
