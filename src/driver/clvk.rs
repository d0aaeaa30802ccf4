//! clvk, which runs OpenCL on Vulkan. Its compiler, clspv, is built in or is a program of its own.

use std::path::PathBuf;

use super::compiler::{Compiler, settings_in};
use super::description::{Driver, OwnCache, Toolchain, Variables};
use crate::host::environment;
use crate::recipe::options::{self, BuildOption};

pub(super) const CLVK: Driver = Driver {
    name: "clvk",
    recognises: |platform| platform.name == "clvk",
    variables: Variables {
        is_signed: |name| name.strip_prefix("CLVK_").is_some_and(matters),
        with_options: &["CLVK_CLSPV_OPTIONS"],
        is_known: |name| {
            let known = [
                "CLSPV_NATIVE_BUILTINS",
                "CLSPV_PATH",
                "LLVMSPIRV_BIN",
                "SPIRV_ARCH",
            ];
            known.contains(&name.trim_start_matches("CLVK_"))
        },
        prefixes: &["CLVK_", "VK_"],
        ..Variables::DEFAULT
    },
    toolchain: Toolchain {
        system_folders,
        add_files: describe_compiler,
        ..Toolchain::DEFAULT
    },
    cache: OwnCache::at("CLVK_CACHE_DIR"),
    ..Driver::DEFAULT
};

/// How the names of settings begin that leave the generated code alone. Any other is signed.
const HARMLESS: &[&str] = &[
    "CACHE_DIR",
    "COMPILER_TEMP_DIR",
    "CONFIG_FILE",
    "KEEP_TEMPORARIES",
    "LOG",
    "MAX_CMD_",
    "MAX_FIRST_CMD_",
    "PERFETTO_",
    "VALIDATION_LAYERS",
];

fn matters(setting: &str) -> bool {
    let name = setting.to_ascii_uppercase();
    !HARMLESS.iter().any(|start| name.starts_with(start))
}

/// Every file that some release reads. It passes `~` to the system as it stands.
fn config_files() -> impl Iterator<Item = PathBuf> {
    let folders = [
        "/etc",
        "/system/etc",
        "/vendor/etc",
        "/usr/local/etc",
        "~/.config",
        ".",
    ];
    let usual = folders.map(|folder| PathBuf::from(folder).join("clvk.conf"));
    let named = environment::get("CLVK_CONFIG_FILE").map(PathBuf::from);
    usual.into_iter().chain(named)
}

/// Each value that a file gives a setting. Releases differ on which of them wins.
fn configured(name: &str) -> impl Iterator<Item = String> {
    let settings = config_files().flat_map(|file| settings_in(&file));
    settings.filter_map(move |setting| (setting.name == name).then_some(setting.value))
}

fn system_folders() -> Vec<String> {
    let options = configured("clspv_options").flat_map(|text| options::parse(&text));
    let named = options.filter_map(|option| match option {
        BuildOption::IncludeDir(folder) => Some(folder),
        _ => None,
    });
    named.chain(super::clang_system_folders()).collect()
}

fn describe_compiler(compiler: &mut Compiler) {
    config_files().for_each(|file| compiler.add_settings(&file, |setting| matters(&setting.name)));
    add_program(compiler, "llvmspirv_bin");
    if !add_program(compiler, "clspv_path") {
        let doubt = "clspv is known only if it is built into clvk, or CLVK_CLSPV_PATH names it";
        compiler.doubt.get_or_insert(doubt);
    }
}

/// Adds the programs that a setting names, and says whether any was found.
fn add_program(compiler: &mut Compiler, setting: &str) -> bool {
    let variable = environment::get(format!("CLVK_{}", setting.to_ascii_uppercase()));
    let named = configured(setting).map(PathBuf::from);
    let search = environment::get("PATH").unwrap_or_default();
    let mut found = false;
    for program in named.chain(variable.map(PathBuf::from)) {
        // A shell starts it.
        found |= match program.components().count() {
            1 => std::env::split_paths(&search).any(|at| compiler.add_file(at.join(&program))),
            _ => compiler.add_file(program),
        };
    }
    found
}
