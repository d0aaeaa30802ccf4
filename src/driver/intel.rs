//! Intel's drivers: the CPU runtime, and the compute runtime for its GPUs.

use std::path::Path;

use super::compiler::{Compiler, Setting};
use super::description::{Binaries, Driver, OwnCache, Quirks, Support, Toolchain, Variables};
use super::{Code, bases};
use crate::entry::Entry;
use crate::host::environment;
use crate::opencl::DeviceSet;
use crate::recipe::{Recipe, Step};

const CPU_OPTIONS: &str = "OPENCL_PROGRAM_COMPILE_OPTIONS";

pub(super) const CPU: Driver = Driver {
    name: "Intel CPU",
    recognises: |platform| platform.name == "Intel(R) OpenCL",
    support: Support::Tested,
    variables: Variables {
        is_signed: cpu_signs,
        with_options: &[CPU_OPTIONS],
        is_known: knows_variable,
        ..Variables::DEFAULT
    },
    toolchain: Toolchain {
        add_files: describe_cpu_compiler,
        ..Toolchain::DEFAULT
    },
    binaries: Binaries {
        keep_constants: true,
        objects_lose_arguments: true,
        ..Binaries::DEFAULT
    },
    quirks: Quirks {
        reads_quoted_folders: |_| true,
        compiles_in_parallel: true,
        loads_in_parallel: true,
        heap_under_lock: 6,
        ..Quirks::DEFAULT
    },
    ..Driver::DEFAULT
};

pub(super) const GPU: Driver = Driver {
    name: "Intel GPU",
    recognises: |platform| platform.vendor.starts_with("Intel"),
    variables: Variables {
        // The CPU runtime has had other names, under which it lands here.
        is_signed: |name| gpu_signs(name) || cpu_signs(name),
        with_options: &[
            CPU_OPTIONS,
            "InjectApiBuildOptions",
            "NEO_InjectApiBuildOptions",
        ],
        is_known: knows_variable,
        ..Variables::DEFAULT
    },
    toolchain: Toolchain {
        late_libraries: &[
            "libigc.so.1",
            "libigc.so.2",
            "libigdfcl.so.1",
            "libigdfcl.so.2",
            // The front end. Some releases open it, and its number follows LLVM's.
            "libopencl-clang*",
        ],
        add_files: |compiler| {
            describe_cpu_compiler(compiler);
            for file in ["igdrcl.config", "neo.config"] {
                compiler.add_settings(Path::new(file), |_| true);
            }
        },
        ..Toolchain::DEFAULT
    },
    cache: OwnCache::at("NEO_CACHE_DIR"),
    binaries: Binaries {
        lose: loses_uneven_groups,
        ..Binaries::DEFAULT
    },
    quirks: Quirks {
        reads_quoted_folders: |_| true,
        ..Quirks::DEFAULT
    },
    code: &GpuCode,
    ..Driver::DEFAULT
};

struct GpuCode;

impl Code for GpuCode {
    fn remark(&self, entry: &Entry, target: &DeviceSet, _: bool) -> Option<String> {
        let remark = "the driver compiles a bindless kernel again from its SPIR-V at every load";
        bases(entry, target)
            .ok()?
            .iter()
            .any(|binary| has_bindless_kernel(binary))
            .then(|| remark.into())
    }
}

/// A binary describes its kernels in text. The runtime sets a bindless one's machine code aside.
fn has_bindless_kernel(binary: &[u8]) -> bool {
    const LABEL: &[u8] = b"addrmode:";
    let mut modes = memchr::memmem::find_iter(binary, LABEL).map(|at| &binary[at + LABEL.len()..]);
    modes.any(|mode| mode.trim_ascii_start().starts_with(b"bindless"))
}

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

/// Beside the CPU runtime lie its built-ins, and a file that takes the same settings as its variables.
fn describe_cpu_compiler(compiler: &mut Compiler) {
    let matters = |Setting { name, value, .. }: &Setting| {
        let short = name.trim_start_matches("CL_CONFIG_");
        cpu_signs(name) && !short.starts_with("TBB_") && !CPU_DEFAULTS.contains(&(short, value))
    };
    if let Some(folder) = compiler.folder() {
        compiler.add_settings(&folder.join("cl.cfg"), matters);
        let is_built_in = |name: &str| name.ends_with(".rtl") || name.starts_with("cllibrary");
        compiler.add_built_ins(&folder, is_built_in);
    }
}

/// Whether it is one of the runtimes' own settings that can have a long value.
fn knows_variable(name: &str) -> bool {
    let cpu = [
        "CPU_FORCE_GLOBAL_MEM_SIZE",
        "CPU_FORCE_LOCAL_MEM_SIZE",
        "CPU_FORCE_MAX_MEM_ALLOC_SIZE",
        "CPU_FORCE_PRIVATE_MEM_SIZE",
        "CPU_FORCE_WORK_GROUP_SIZE",
        "STACK_DEFAULT_SIZE",
        "STACK_EXTRA_SIZE",
        "CPU_TARGET_ARCH",
        "DEVICES",
        "DUMP_FILE_NAME_PREFIX",
        "LLVM_OPTIONS",
        "TBB_DLL_PATH",
    ];
    cpu.contains(&name.trim_start_matches("CL_CONFIG_"))
        || name.ends_with("InjectInternalBuildOptions")
}

/// A linked program may have work-groups of uneven size only if all its objects were compiled for
/// that. The GPU runtime keeps this in memory alone: neither their binaries nor its own tell it.
fn loses_uneven_groups(recipe: &Recipe) -> Option<&'static str> {
    let text = recipe.options_after(&[]);
    let is_for_2_or_later = text
        .split_once("-cl-std=CL")
        .is_some_and(|(_, rest)| rest.starts_with(['2', '3']));
    (recipe.step == Step::Compile
        && is_for_2_or_later
        && !text.contains("-cl-uniform-work-group-size"))
    .then_some("that it allows non-uniform work-groups")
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
            assert!((GPU.variables.is_signed)(name), "{name}");
        }
        for name in [
            "NEO_CACHE_DIR",
            "ZE_AFFINITY_MASK",
            "CL_CONFIG_CPU_TBB_NUM_WORKERS",
            "Forced",
        ] {
            assert!(!(GPU.variables.is_signed)(name), "{name}");
        }
    }

    #[test]
    fn a_bindless_kernel_is_told_by_its_addressing_mode() {
        assert!(has_bindless_kernel(
            b"addrmode: stateless\n addrmode:    bindless\n"
        ));
        assert!(!has_bindless_kernel(
            b"name: bindless\n addrmode: stateful\n addrmode:"
        ));
    }

    #[test]
    fn every_variable_that_holds_options_is_signed() {
        for driver in crate::driver::all() {
            assert!(
                driver
                    .variables
                    .with_options
                    .iter()
                    .all(|name| (driver.variables.is_signed)(name))
            );
        }
    }
}
