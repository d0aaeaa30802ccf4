//! All that is particular to a driver, one file for each. To add one, describe it in a
//! [`Driver`] and list it in [`KNOWN`].

mod adreno;
mod amd;
mod clvk;
mod code_folder;
mod compiler;
mod intel;
mod mesa;
mod nvidia;
mod oclgrind;
mod pocl;
mod shaders;
mod target;
mod unknown;
mod variables;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub(crate) use code_folder::{CodeFolder, DeviceBinary, Files};
pub(crate) use compiler::Compiler;
pub(crate) use shaders::Shaders;
pub(crate) use target::Target;
pub(crate) use unknown::{Suspects, mentions_in, search};
pub(crate) use variables::{changed_variable, variables};

use crate::common::error::Result;
use crate::opencl::{Api, Device, DeviceIdentity, DeviceSet, Handle, Platform, PlatformIdentity};
use crate::recipe::options::BuildOption;
use crate::recipe::shape::Shape;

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
    /// Whether a program may give back other options than these, which it was built with.
    #[cfg_attr(not(feature = "layer"), allow(dead_code))]
    pub may_rewrite_options: fn(&str) -> bool,
    /// Whether builds on several threads of one process take less time than one after another.
    pub compiles_in_parallel: bool,
    /// Adapts a verified binary to this process.
    pub before_load: fn(&[u8]) -> Cow<'_, [u8]>,
    /// The pieces of a binary that every compile of one program should give alike, by name.
    pub repeatable_code: fn(&[u8]) -> Pieces<'_>,
    /// Where the driver keeps the code that it makes of a binary. `None` if that is not known.
    pub code_folder: fn(&DeviceBinary) -> Found,
    pub final_code: FinalCode,
}

type Found = Option<Box<dyn CodeFolder>>;

pub(crate) type Pieces<'a> = Vec<(String, &'a [u8])>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Support {
    Tested,
    Untested,
    /// Not cached unless the user insists; the text says why.
    Broken(&'static str),
}

/// How a driver's final code is had.
pub(crate) enum FinalCode {
    /// The binary from straight after the build is final, as far as anyone knows.
    InBinary,
    /// The binary is intermediate code, and the driver keeps each kernel's code in its own cache.
    InShaderCache(Shaders),
    /// Code is generated for each launch shape, and a binary is a pack of those files.
    AfterLaunches(Launches),
    /// The binary is intermediate code, which the driver's own JIT can compile ahead.
    FromJit(Jit),
}

/// Whether a kernel's code is wanted in a variant: the driver's name for one kind of launch.
pub(crate) type Wanted<'a> = &'a dyn Fn(&str, &str) -> bool;

pub(crate) struct Launches {
    /// Whether the next two work for this device. If not, a binary costs a compile of every kernel.
    pub knows_layout: fn(Platform, &PlatformIdentity, &DeviceIdentity) -> bool,
    /// A binary without launch code for each kind of device, at no compile. The program was
    /// built with a salt of its own, and is unfit for launches afterwards.
    pub take_bases: fn(Handle, &DeviceSet) -> Result<Vec<Vec<u8>>>,
    /// Compiles what is wanted of the variants that `variable` names. The program has a folder
    /// of its own, and is unfit for launches afterwards.
    pub generate: fn(&Handle, &DeviceSet, Wanted) -> Result<()>,
    /// The folder of `base` at a path that another process has told of. It needs no driver.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub folder_at: fn(&Path, base: &[u8]) -> Found,
    /// The files that a load unpacks from a binary.
    pub files_in: fn(&[u8]) -> Files<'_>,
    /// A binary with these files for its launch code.
    pub with_files: fn(&[u8], &Files) -> Option<Vec<u8>>,
    /// A binary that unpacks where no other does.
    pub with_own_folder: fn(&[u8]) -> Vec<u8>,
    /// A binary that unpacks apart from this one, and to the same place each time.
    pub with_side_folder: fn(&[u8]) -> Vec<u8>,
    /// The variants that launches with this shape use.
    pub variants_of: fn(Shape) -> Vec<String>,
    pub shape_of: fn(&str) -> Option<Shape>,
    /// The variable that names variants ahead, separated by commas.
    pub variable: &'static str,
    /// Those that it names in this process.
    pub named_variants: fn() -> Vec<String>,
    /// The variable that can switch the driver's cache off.
    pub cache_switch: &'static str,
    /// Where the driver's cache lies unless its variable moves it.
    pub usual_cache: fn() -> PathBuf,
    /// The program that the driver runs whenever it generates code.
    pub linker: &'static str,
}

impl Launches {
    /// A value of the variable for each process that these variants take. In one process
    /// PoCL makes only the first variant of a shape, and takes it for the others.
    pub fn rounds<'a>(&self, variants: impl Iterator<Item = &'a String>) -> Vec<String> {
        let (mut rounds, mut seen) = (Vec::<Vec<&str>>::new(), Vec::new());
        for variant in variants {
            let shape = (self.shape_of)(variant);
            let round = seen.iter().filter(|earlier| **earlier == shape).count();
            rounds.resize(rounds.len().max(round + 1), Vec::new());
            rounds[round].push(variant);
            seen.push(shape);
        }
        rounds.iter().map(|round| round.join(",")).collect()
    }
}

pub(crate) struct Jit {
    /// Compiles a binary to native code, or says why the binary is better kept as it is.
    pub compile: fn(&JitInput) -> Result<Vec<u8>, JitRefusal>,
    /// The native code in a file of the driver's cache, if it was made as `compile` would.
    pub native_in: for<'a> fn(&JitInput, &'a [u8]) -> Option<&'a [u8]>,
    /// Why native code must not be used with this device now, if so.
    pub objection: fn(&DeviceIdentity) -> Option<String>,
}

pub(crate) struct JitInput<'a> {
    pub binary: &'a [u8],
    /// For a link, its objects' options too.
    pub options: &'a [BuildOption],
    pub is_linked: bool,
    pub api: Api,
    pub device: Device,
}

pub(crate) enum JitRefusal {
    /// This program would get the same answer every time.
    Always(String),
    /// Another try may work: memory was short, say.
    ForNow(String),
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
    may_rewrite_options: |_| false,
    compiles_in_parallel: false,
    before_load: |binary| Cow::Borrowed(binary),
    repeatable_code: |binary| vec![("the binary".into(), binary)],
    code_folder: |_| None,
    final_code: FinalCode::InBinary,
};

/// Where clang looks when it compiles for a device, unless the driver tells it not to.
fn clang_system_folders() -> Vec<String> {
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

    pub fn launches(&self) -> Option<&Launches> {
        match &self.final_code {
            FinalCode::AfterLaunches(launches) => Some(launches),
            _ => None,
        }
    }

    pub fn shaders(&self) -> Option<&Shaders> {
        match &self.final_code {
            FinalCode::InShaderCache(shaders) => Some(shaders),
            _ => None,
        }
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
