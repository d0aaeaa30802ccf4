//! Showing one loader the drivers that another would have found, in the same order.
//!
//! The Khronos loader, and NVIDIA's build of it, takes those in `OCL_ICD_FILENAMES` and then those
//! of the vendor folder. ocl-icd knows only the folder, and sorts platforms unless told not to.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::loader::Loader;
use super::search::{Search, paths_in};

const FILENAMES: &str = "OCL_ICD_FILENAMES";
const VENDORS: &str = "OCL_ICD_VENDORS";
const SORT: &str = "OCL_ICD_PLATFORM_SORT";

pub fn carry_over(
    app: &mut Command,
    (old, new): (&Loader, &Loader),
    search: &Search,
    keep_order: bool,
    scratch: &Path,
) -> io::Result<()> {
    if keep_order && !old.reads(SORT) {
        app.env(SORT, "none");
    }
    let mut drivers = paths_in(FILENAMES);
    if drivers.is_empty() || !old.reads(FILENAMES) || new.reads(FILENAMES) {
        return Ok(());
    }
    let folder = std::env::var_os(VENDORS).unwrap_or("/etc/OpenCL/vendors".into());
    drivers.extend(drivers_in(Path::new(&folder)));
    // The old loader takes a library once, even under two names, and the new one would not.
    let file_of = |driver: &PathBuf| {
        let found = search.find(&driver.to_string_lossy()).into_iter().next();
        let found = found.and_then(|path| path.canonicalize().ok());
        found.unwrap_or_else(|| driver.clone())
    };
    let mut seen = HashSet::new();
    drivers.retain(|driver| !driver.as_os_str().is_empty() && seen.insert(file_of(driver)));

    let folder = scratch.join("vendors");
    fs::create_dir(&folder)?;
    for number in 0..drivers.len() {
        fs::write(folder.join(format!("{number}.icd")), "")?;
    }
    // A loader takes the files as the folder lists them, whatever their names.
    let files = fs::read_dir(&folder)?.collect::<io::Result<Vec<_>>>()?;
    for (file, driver) in files.iter().zip(drivers) {
        fs::write(file.path(), [driver.as_os_str().as_bytes(), b"\n"].concat())?;
    }
    app.env(VENDORS, folder);
    Ok(())
}

fn drivers_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = files.map(|file| file.path());
    files
        .filter(|path| path.extension().is_some_and(|own| own == "icd") && path.is_file())
        .filter_map(|path| Some(OsStr::from_bytes(fs::read(path).ok()?.trim_ascii()).into()))
}
