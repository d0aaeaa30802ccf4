//! The shared libraries that hold a driver and its compiler.
//!
//! A driver's version string can stay the same while its LLVM is replaced, so the libraries
//! themselves go into the signature.

mod layers;
mod object;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub(crate) use layers::layer_beneath;
use object::{Image, Object, find_loaded};

use super::{Library, Platform};
use crate::host::environment;

/// A linked library whose name holds one of these is part of the compiler.
const COMPILER_WORDS: &[&str] = &[
    "LLVM", "clang", "SPIRV", "comgr", "gallium", "compiler", "oclgrind",
];

/// Where the dynamic linker looks last.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/local/lib", "/usr/lib64", "/usr/lib", "/lib"];

/// The driver's own library, the compiler libraries that it links, those of `late`, which it
/// opens only when it compiles, and the compiler libraries that any of these link. The order is
/// part of the key. A name in `late` that ends in `*` stands for all that begin so.
pub(crate) fn compiler_libraries(platform: Platform, is_icd: bool, late: &[&str]) -> Vec<Library> {
    let entry = is_icd.then(|| platform.entry_point());
    let is_driver = |object: &Image| match entry {
        Some(entry) => object.contains(entry),
        // No loader takes such a driver, so it is installed in the loader's place.
        None => {
            let is_our_stand_in = object.path.with_file_name("").ends_with("clstash-loader");
            object.path.to_string_lossy().contains("libOpenCL.so") && !is_our_stand_in
        }
    };
    let Some(driver) = find_loaded(is_driver) else {
        return Vec::new();
    };
    let linked_by = |user: &Object| {
        let names = user.needed.iter().filter(|name| is_of_a_compiler(name));
        Vec::from_iter(names.filter_map(|name| find(name, &user.path)))
    };
    let mut found = vec![driver.clone()];
    found.extend(linked_by(&driver));
    for pattern in late {
        let mut named = Vec::new();
        let names = names_for(pattern, &driver.path);
        add_new(
            &mut named,
            names.iter().filter_map(|n| find(n, &driver.path)),
        );
        found.extend(named);
    }
    let mut next = 1;
    while let Some(linked) = found.get(next).map(linked_by) {
        add_new(&mut found, linked);
        next += 1;
    }
    let library = |Object { path, build_id, .. }| Library { path, build_id };
    found.into_iter().map(library).collect()
}

/// The library that `user` would get if it asked for `name`.
fn find(name: &OsStr, user: &Path) -> Option<Object> {
    let by_file = find_loaded(|image| image.path.file_name() == Some(name));
    let in_memory = by_file.or_else(|| find_loaded(|image| image.has_soname(name)));
    in_memory.or_else(|| folders(user).find_map(|folder| Object::read(folder.join(name))))
}

pub(crate) fn find_library(name: &str, user: &Path) -> Option<PathBuf> {
    find(name.as_ref(), user).map(|library| library.path)
}

pub(super) fn build_id_of(path: &Path) -> Option<String> {
    Object::read(path.into())?.build_id
}

fn is_of_a_compiler(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    COMPILER_WORDS.iter().any(|word| name.contains(word))
}

fn add_new(list: &mut Vec<Object>, objects: impl IntoIterator<Item = Object>) {
    for object in objects {
        if !list.iter().any(|listed| listed.is_same_as(&object)) {
            list.push(object);
        }
    }
}

/// Where a library that `user` asks for by name is looked for.
fn folders(user: &Path) -> impl Iterator<Item = PathBuf> {
    let named = environment::get("LD_LIBRARY_PATH").unwrap_or_default();
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    Vec::from_iter(std::env::split_paths(&named))
        .into_iter()
        .chain(user.parent().map(Path::to_path_buf))
        .chain([multiarch.into()])
        .chain(SYSTEM_FOLDERS.map(PathBuf::from))
}

fn names_for(pattern: &str, driver: &Path) -> BTreeSet<OsString> {
    let Some(start) = pattern.strip_suffix('*') else {
        return [pattern.into()].into();
    };
    let files = folders(driver).flat_map(std::fs::read_dir).flatten();
    let mut names = BTreeSet::from_iter(files.flatten().map(|file| file.file_name()));
    find_loaded(|image| {
        names.extend(image.path.file_name().map(Into::into));
        false
    });
    names.retain(|name| name.as_encoded_bytes().starts_with(start.as_bytes()));
    names
}
