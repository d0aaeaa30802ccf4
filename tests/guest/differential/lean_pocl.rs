//! PoCL's own code, with only the built-in functions that the sequences call.
//!
//! As installed, it takes 2 s to load the others for each context that compiles, and most of each
//! compile to read their declarations. It finds both by a path from its library, so a copy of
//! that can be given short ones. The copy is kept for later runs.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Finish, files_under};

const DECLARATIONS: &str = "\
    size_t __attribute__((overloadable, const)) get_global_id(uint);\n\
    size_t __attribute__((overloadable, const)) get_local_id(uint);\n\
    void __attribute__((overloadable, convergent)) barrier(cl_mem_fence_flags);\n";

/// Most of a link goes to reading the C library, which these kernels do not call.
const LINKER: &str = r#"#!/bin/sh
for word; do shift; case $word in -l*) ;; *) set -- "$@" "$word" ;; esac; done
exec ld "$@"
"#;

/// The variables that select such a copy, if `installed` is PoCL's vendor file.
pub fn variables(installed: &Path) -> Option<[(&'static str, OsString); 2]> {
    let named = fs::read_to_string(installed).ok()?;
    let name = Path::new(named.trim()).file_name()?.to_str()?;
    let version = name.strip_prefix("libpocl.so.")?;
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("lean-pocl-{version}"));
    let vendor_file = root.join("pocl.icd");
    if !vendor_file.exists() {
        let mut find = Command::new("cc");
        let found = find.arg(format!("-print-file-name={}", named.trim())).run();
        let copy = copy(&fs::canonicalize(found.stdout.trim()).unwrap(), &root);
        fs::write(&vendor_file, copy.to_str().unwrap()).unwrap();
    }
    Some([
        ("OCL_ICD_VENDORS", vendor_file.into()),
        ("COMPILER_PATH", root.into()),
    ])
}

fn copy(library: &Path, root: &Path) -> PathBuf {
    let (libraries, data) = (root.join("lib/all"), root.join("share/pocl"));
    let _ = fs::remove_dir_all(root);
    fs::create_dir_all(&libraries).unwrap();
    fs::create_dir_all(data.join("include")).unwrap();
    // Debian's library lies a level deeper than conda-forge's.
    symlink("../share", root.join("lib/share")).unwrap();
    fs::write(root.join("ld"), LINKER).unwrap();
    fs::set_permissions(root.join("ld"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut places = library.ancestors().map(|up| up.join("share/pocl"));
    let installed_data = places.find(|place| place.is_dir()).unwrap();

    let copy = libraries.join(library.file_name().unwrap());
    fs::copy(library, &copy).unwrap();
    for other in fs::read_dir(library.parent().unwrap()).unwrap().flatten() {
        let _ = symlink(other.path(), libraries.join(other.file_name()));
    }
    let trim = crate::compile("guest/differential/trim.c");
    for from in files_under(&installed_data) {
        let to = data.join(from.strip_prefix(&installed_data).unwrap());
        match from.file_name().unwrap().to_str().unwrap() {
            "opencl-c.h" => fs::write(to, DECLARATIONS).unwrap(),
            "_clang_opencl.h" | "_builtin_renames.h" => fs::write(to, "").unwrap(),
            name if name.ends_with(".bc") => {
                _ = Command::new(&trim).args([library, &from, &to]).run()
            }
            _ => _ = fs::copy(from, to).unwrap(),
        }
    }
    copy
}
