//! PoCL. It generates a kernel's code at each first launch with a new work-group shape, and
//! keeps it as a file in the program's folder.

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod binary;
mod built_ins;
#[cfg_attr(not(target_os = "linux"), path = "no_cache.rs")]
mod cache;
#[cfg(target_os = "linux")]
mod folder;
#[cfg(target_os = "linux")]
mod internals;
#[cfg(target_os = "linux")]
mod placeholder;
mod variables;

use std::borrow::Cow;

use self::binary::Binary;
use super::{Driver, FinalCode, Launches, Pieces, Support, UNKNOWN};

pub(super) const POCL: Driver = Driver {
    name: "PoCL",
    recognises: |platform| platform.vendor == "The pocl project",
    support: Support::Tested,
    signs_variable: variables::signs_variable,
    option_variables: &["POCL_EXTRA_BUILD_FLAGS"],
    late_variables: &["POCL_EXTRA_BUILD_FLAGS"],
    knows_variable: variables::knows_variable,
    keeps_constants: true,
    describe_compiler: built_ins::add,
    system_folders: Vec::new,
    variable_prefixes: &["POCL_"],
    cache_variable: Some("POCL_CACHE_DIR"),
    cache_sees_headers: true,
    options_hide_arguments: true,
    has_one_build_state: true,
    skips_unbuilt_devices: |platform| platform.version.contains("PoCL 3"),
    // PoCL 3 takes the quotes for part of the name. Those between it and 7 were not tried.
    reads_quoted_folders: |platform| platform.version.contains("PoCL 7"),
    may_rewrite_options: |text| {
        let is_kept = |word: &str| {
            !(word.is_empty()
                || word.starts_with("-g")
                || word.starts_with("-cl-")
                || word.contains("-lib")
                || word.contains("-link"))
        };
        !text.is_empty() && !text.split(' ').all(is_kept)
    },
    before_load,
    repeatable_code,
    code_folder: cache::code_folder,
    final_code: FinalCode::AfterLaunches(Launches {
        knows_layout: cache::knows_layout,
        take_bases: cache::take_bases,
        generate: cache::generate,
        folder_at: cache::folder_at,
        files_in: |bytes| Binary::parse(bytes).map_or(Vec::new(), Binary::files),
        with_files: |bytes, files| Some(Binary::parse(bytes)?.with_files(files)),
        with_own_folder: |bytes| with_own_folder(bytes).into_owned(),
        with_side_folder: binary::with_side_folder,
        variants_of: variables::variants_of,
        shape_of: variables::shape_of,
        variable: variables::VARIANTS,
        named_variants: variables::named_variants,
        cache_switch: variables::CACHE_SWITCH,
        usual_cache: variables::usual_cache,
        linker: "ld",
    }),
    ..UNKNOWN
};

/// With its cache off, PoCL deletes a binary's folder on release, under the feet of other
/// processes that loaded the same binary. So each load gets a folder of its own.
fn before_load(bytes: &[u8]) -> Cow<'_, [u8]> {
    match variables::keeps_its_cache() {
        true => Cow::Borrowed(bytes),
        false => with_own_folder(bytes),
    }
}

fn with_own_folder(bytes: &[u8]) -> Cow<'_, [u8]> {
    match binary::folder_in(bytes) {
        Some(_) => Cow::Owned(binary::with_new_folder(bytes.to_vec(), false)),
        None => Cow::Borrowed(bytes),
    }
}

/// The machine code of each kernel and variant. The rest of a binary differs in every compile,
/// since the bitcode names a temporary file.
fn repeatable_code(bytes: &[u8]) -> Pieces<'_> {
    let files = Binary::parse(bytes).map_or(Vec::new(), Binary::files);
    let code = |(name, code): (&str, _)| Some((name.rsplit_once('/')?.0.to_owned(), code));
    files.into_iter().filter_map(code).collect()
}
