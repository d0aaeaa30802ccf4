//! What is known of a driver. Each part has a `DEFAULT`, so a driver's file names only what differs.

use super::code::{Code, InBinary};
use super::compiler::Compiler;
use crate::opencl::{DeviceSet, Platform, PlatformIdentity};
use crate::recipe::Recipe;
use crate::recipe::options::BuildOption;

pub(crate) struct Driver {
    /// The short name that `devices` shows and selectors match.
    pub name: &'static str,
    pub recognises: fn(&PlatformIdentity) -> bool,
    pub support: Support,
    pub variables: Variables,
    pub toolchain: Toolchain,
    pub cache: OwnCache,
    pub binaries: Binaries,
    pub quirks: Quirks,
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

/// The environment variables that a driver reads.
pub(crate) struct Variables {
    /// Whether a variable can change the compiler's output, and so belongs in the signature.
    pub is_signed: fn(&str) -> bool,
    /// Whether a signed variable is a setting that we know, and so no secret.
    pub is_known: fn(&str) -> bool,
    /// Those that hold further build options, which may name headers.
    pub with_options: &'static [&'static str],
    /// Those that it looks for at every build until it finds them, so that an app may set them late.
    pub read_late: &'static [&'static str],
    /// Asks the driver for one of which it has kept an earlier value. That finds a change which the
    /// app made and undid between two calls to the library.
    pub outdated: fn(&DeviceSet) -> Option<&'static str>,
    /// Prefixes of the others that a worker needs in order to repeat a compile.
    pub prefixes: &'static [&'static str],
    /// Whether nobody has listed them, so that they must be looked for in its libraries.
    pub are_unlisted: bool,
}

/// Where a driver's compiler and the compiler's inputs lie.
pub(crate) struct Toolchain {
    /// Compiler libraries that the driver opens only once it has something to compile.
    pub late_libraries: &'static [&'static str],
    /// Adds what else the compiler reads: configuration files, programs and built-ins.
    pub add_files: fn(&mut Compiler),
    /// Folders that the compiler searches for headers unasked, after those of `-I`.
    pub system_folders: fn() -> Vec<String>,
}

/// The cache that a driver keeps for itself.
pub(crate) struct OwnCache {
    /// The variable that moves it, if there is one.
    pub variable: Option<&'static str>,
    /// Whether its key covers the content of headers.
    pub sees_headers: bool,
}

/// How a program that is loaded from its binary differs from one that was compiled.
pub(crate) struct Binaries {
    /// Whether they are known to hold the values of specialization constants.
    pub keep_constants: bool,
    /// Whether a program has no argument info if it is linked from objects that were loaded.
    pub objects_lose_arguments: bool,
    /// Whether they tell all that a source build does of its kernels. It is set where asking would
    /// compile each kernel, so that an app's miss stores only their names.
    pub describe_kernels: fn(&DeviceSet) -> bool,
    /// What else a binary would not tell of a program with this recipe.
    pub lose: fn(&Recipe) -> Option<&'static str>,
    /// A binary with no code, if the first one that a process loads is slow whatever it holds.
    pub for_warm_up: Option<&'static [u8]>,
}

/// Where a driver's calls behave in a way of their own, which a hit must imitate.
#[cfg_attr(not(feature = "layer"), allow(dead_code))]
pub(crate) struct Quirks {
    /// Whether argument info is there with no options at all, and withheld with any options
    /// but `-cl-kernel-arg-info`. We always add options, so we add that one too.
    pub options_hide_arguments: bool,
    /// Whether a program has one status, one set of options and one type for its whole context.
    pub has_one_build_state: bool,
    /// Whether its list of binaries has no place for the devices that were not built for.
    pub skips_unbuilt_devices: fn(&PlatformIdentity) -> bool,
    /// Whether `-I "a b"` names the folder `a b`.
    pub reads_quoted_folders: fn(&PlatformIdentity) -> bool,
    /// The options that a program gives back, if they are not always those that it was built with.
    pub options_as_reported: Option<fn(&PlatformIdentity, &str) -> String>,
    /// Whether builds on several threads of one process take less time than one after another.
    pub compiles_in_parallel: bool,
    /// Whether loading binaries on several threads has been found safe.
    pub loads_in_parallel: bool,
    /// How many times a binary's size a load allocates under the driver's lock. It is 0 where
    /// loads take no lock.
    pub heap_under_lock: usize,
}

impl Driver {
    pub(super) const DEFAULT: Self = Self {
        name: "unknown",
        recognises: |_| true,
        support: Support::Untested,
        variables: Variables::DEFAULT,
        toolchain: Toolchain::DEFAULT,
        cache: OwnCache {
            variable: None,
            sees_headers: false,
        },
        binaries: Binaries::DEFAULT,
        quirks: Quirks::DEFAULT,
        code: &InBinary,
    };

    /// Its compiler, as this process would find it now.
    pub fn compiler(&self, platform: Platform, identity: &PlatformIdentity) -> Compiler {
        let (is_icd, late) = (
            identity.extensions.contains("cl_khr_icd"),
            self.toolchain.late_libraries,
        );
        let libraries = crate::opencl::compiler_libraries(platform, is_icd, late);
        let mut compiler = Compiler::new(libraries, late);
        (self.toolchain.add_files)(&mut compiler);
        if self.name == Self::DEFAULT.name {
            compiler
                .doubt
                .get_or_insert("the driver is unknown, and so are its variables");
        }
        compiler
    }

    /// The option that goes with any of ours.
    pub fn fixed_option(&self) -> Option<BuildOption> {
        let option = || BuildOption::Other("-cl-kernel-arg-info".into());
        self.quirks.options_hide_arguments.then(option)
    }
}

impl Variables {
    pub(super) const DEFAULT: Self = Self {
        is_signed: |_| false,
        is_known: |_| false,
        with_options: &[],
        read_late: &[],
        outdated: |_| None,
        prefixes: &[],
        are_unlisted: false,
    };
    pub(super) const UNLISTED: Self = Self {
        are_unlisted: true,
        ..Self::DEFAULT
    };
}

impl Toolchain {
    pub(super) const DEFAULT: Self = Self {
        late_libraries: &[],
        add_files: |_| (),
        system_folders: clang_system_folders,
    };
}

impl OwnCache {
    /// A cache that `variable` moves, and that may miss an edit to a header.
    pub(super) const fn at(variable: &'static str) -> Self {
        Self {
            variable: Some(variable),
            sees_headers: false,
        }
    }
}

impl Binaries {
    pub(super) const DEFAULT: Self = Self {
        keep_constants: false,
        objects_lose_arguments: false,
        describe_kernels: |_| false,
        lose: |_| None,
        for_warm_up: None,
    };
}

impl Quirks {
    pub(super) const DEFAULT: Self = Self {
        options_hide_arguments: false,
        has_one_build_state: false,
        skips_unbuilt_devices: |_| false,
        reads_quoted_folders: |_| false,
        options_as_reported: None,
        compiles_in_parallel: false,
        loads_in_parallel: false,
        heap_under_lock: 0,
    };
}

/// Where clang looks when it compiles for a device, unless the driver tells it not to.
pub(crate) fn clang_system_folders() -> Vec<String> {
    vec!["/usr/local/include".into(), "/usr/include".into()]
}
