//! All that is particular to a driver, one file for each. To add one, describe it in a
//! [`Driver`] and list it in [`KNOWN`].

mod adreno;
mod amd;
mod binaries;
mod clvk;
mod code;
mod code_folder;
mod compiler;
mod intel;
mod mesa;
mod nvidia;
mod oclgrind;
mod pocl;
mod target;
mod unknown;
mod variables;

pub(crate) use binaries::{bases, load_binaries, load_options};
pub(crate) use code::{Code, Needs, Work, store_binaries};
pub(crate) use code_folder::{CodeFolder, DeviceBinary, Files};
pub(crate) use compiler::Compiler;
pub(crate) use target::Target;
pub(crate) use unknown::{Suspects, mentions_in, search};
pub(crate) use variables::{changed_variable, variables};

use crate::opencl::{Platform, PlatformIdentity};
use crate::recipe::options::BuildOption;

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

pub(crate) struct Driver {
    /// The short name that `devices` shows and selectors match.
    pub name: &'static str,
    pub recognises: fn(&PlatformIdentity) -> bool,
    pub support: Support,
    /// Whether a variable can change the compiler's output, and so belongs in the signature.
    pub signs_variable: fn(&str) -> bool,
    /// Variables that hold further build options, which may name headers.
    pub option_variables: &'static [&'static str],
    /// Those that it looks for at every build until it finds them, so that an app may set them late.
    pub late_variables: &'static [&'static str],
    /// Whether a signed variable is a setting that we know, and so no secret.
    pub knows_variable: fn(&str) -> bool,
    /// Whether the variables to sign must be looked for in its libraries.
    pub has_unknown_variables: bool,
    /// Whether its binaries are known to hold the values of specialization constants.
    pub keeps_constants: bool,
    /// What a program of this recipe would lose if it were loaded from its binary.
    pub binary_loses: fn(&crate::recipe::Recipe) -> Option<&'static str>,
    /// Folders that the compiler searches for headers unasked, after those of `-I`.
    pub system_folders: fn() -> Vec<String>,
    /// Prefixes of the variables that a later process needs in order to repeat a compile.
    pub variable_prefixes: &'static [&'static str],
    /// Compiler libraries that the driver opens only once it has something to compile.
    pub late_libraries: &'static [&'static str],
    /// A binary with no code, if the first one that a process creates is slow whatever it holds.
    pub wakes_for: Option<&'static [u8]>,
    /// Adds what else the compiler reads: configuration files, programs and built-ins.
    pub describe_compiler: fn(&mut Compiler),
    /// The variable that moves the driver's own cache, if it has one.
    pub cache_variable: Option<&'static str>,
    /// Whether the key of the driver's own cache covers the content of headers.
    pub cache_sees_headers: bool,
    /// Whether argument info is there with no options at all, and withheld with any options
    /// but `-cl-kernel-arg-info`. We always add options, so we add that one too.
    pub options_hide_arguments: bool,
    /// Whether a program has one status, one set of options and one type for its whole context.
    #[cfg_attr(not(feature = "layer"), allow(dead_code))]
    pub has_one_build_state: bool,
    /// Whether its list of binaries has no place for the devices that were not built for.
    #[cfg_attr(not(feature = "layer"), allow(dead_code))]
    pub skips_unbuilt_devices: fn(&PlatformIdentity) -> bool,
    /// Whether `-I "a b"` names the folder `a b`.
    #[cfg_attr(not(feature = "layer"), allow(dead_code))]
    pub reads_quoted_folders: fn(&PlatformIdentity) -> bool,
    /// The options that a program gives back, if they are not always those that it was built with.
    #[cfg_attr(not(feature = "layer"), allow(dead_code))]
    pub options_as_reported: Option<fn(&PlatformIdentity, &str) -> String>,
    /// Whether a program has no argument info if it is linked from objects that were loaded.
    pub loaded_objects_lose_arguments: bool,
    /// Whether builds on several threads of one process take less time than one after another.
    pub compiles_in_parallel: bool,
    /// How its machine code is had, stored and handed back.
    pub code: &'static dyn Code,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Support {
    Tested,
    Untested,
    /// Not cached unless the user insists; the text says why.
    Broken(&'static str),
}

/// What is assumed of a driver that nobody has described.
const UNKNOWN: Driver = Driver {
    name: "unknown",
    recognises: |_| true,
    support: Support::Untested,
    signs_variable: |_| false,
    option_variables: &[],
    late_variables: &[],
    knows_variable: |_| false,
    has_unknown_variables: false,
    keeps_constants: false,
    binary_loses: |_| None,
    system_folders: clang_system_folders,
    variable_prefixes: &[],
    late_libraries: &[],
    wakes_for: None,
    describe_compiler: |_| (),
    cache_variable: None,
    cache_sees_headers: false,
    options_hide_arguments: false,
    has_one_build_state: false,
    skips_unbuilt_devices: |_| false,
    reads_quoted_folders: |_| false,
    options_as_reported: None,
    loaded_objects_lose_arguments: false,
    compiles_in_parallel: false,
    code: &code::InBinary,
};

/// Where clang looks when it compiles for a device, unless the driver tells it not to.
pub(crate) fn clang_system_folders() -> Vec<String> {
    vec!["/usr/local/include".into(), "/usr/include".into()]
}

pub(crate) fn of(platform: &PlatformIdentity) -> &'static Driver {
    let known = KNOWN.iter().find(|driver| (driver.recognises)(platform));
    known.copied().unwrap_or(&Driver {
        has_unknown_variables: true,
        ..UNKNOWN
    })
}

pub(crate) fn all() -> impl Iterator<Item = &'static Driver> {
    KNOWN.iter().copied()
}

impl Driver {
    /// Its compiler, as this process would find it now.
    pub fn compiler(&self, platform: Platform, identity: &PlatformIdentity) -> Compiler {
        let (is_icd, late) = (
            identity.extensions.contains("cl_khr_icd"),
            self.late_libraries,
        );
        let libraries = crate::opencl::compiler_libraries(platform, is_icd, late);
        let mut compiler = Compiler::new(libraries, late);
        (self.describe_compiler)(&mut compiler);
        if self.name == UNKNOWN.name {
            let doubt = "the driver is unknown, so its variables and files are taken from the names in its libraries";
            compiler.doubt.get_or_insert(doubt);
        }
        compiler
    }

    /// The option that goes with any of ours.
    pub fn fixed_option(&self) -> Option<BuildOption> {
        let option = || BuildOption::Other("-cl-kernel-arg-info".into());
        self.options_hide_arguments.then(option)
    }

    /// Whether a later process needs this variable in order to repeat a compile.
    pub fn reads_variable(&self, name: &str) -> bool {
        (self.signs_variable)(name) || self.variable_prefixes.iter().any(|p| name.starts_with(p))
    }
}
