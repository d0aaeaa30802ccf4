//! Working in PoCL's cache, on the releases whose layout is known.
//!
//! Asking for a binary has PoCL compile every kernel whose file is not there yet. So a
//! placeholder is put under each name that is not wanted, and removed after the call. PoCL
//! remembers having loaded it, so a program that was asked in this way must never be launched.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::binary::{self, Binary};
use super::folder::ProgramFolder;
use super::internals::Internals;
use super::placeholder;
use super::variables::{self, GENERIC, keeps_its_cache, named_variants};
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::code_folder::{CodeFolder, DeviceBinary};
use crate::entry::Variants;
use crate::opencl::{DeviceIdentity, DeviceSet, Handle, Platform, PlatformIdentity};

/// The releases whose exports and folders are as this module takes them to be.
const KNOWN_RELEASES: std::ops::RangeInclusive<u32> = 3..=7;

fn release(platform: &PlatformIdentity) -> Option<u32> {
    let (_, rest) = platform.version.split_once("PoCL ")?;
    rest.split('.').next()?.parse().ok()
}

fn internals(
    platform: Platform,
    identity: &PlatformIdentity,
    device: &DeviceIdentity,
) -> Option<Arc<Internals>> {
    let driver = device.name.split('-').next();
    let is_known = release(identity).is_some_and(|release| KNOWN_RELEASES.contains(&release))
        && device.is_cpu()
        && matches!(driver, Some("pthread" | "basic" | "cpu"));
    is_known.then(|| Internals::of(platform))?
}

/// Names the variable of extra flags if PoCL has kept another value than the one that it has now.
pub(super) fn outdated_variable(target: &DeviceSet) -> Option<&'static str> {
    const FLAGS: &std::ffi::CStr = c"POCL_EXTRA_BUILD_FLAGS";
    let pocl = internals(target.platform, &target.platform_identity, &target.kinds[0])?;
    let name = FLAGS.to_str().ok()?;
    let now = crate::host::environment::get(name).unwrap_or_default();
    (pocl.value_of(FLAGS)? != now.as_encoded_bytes()).then_some(name)
}

pub(super) fn knows_layout(
    platform: Platform,
    identity: &PlatformIdentity,
    device: &DeviceIdentity,
) -> bool {
    internals(platform, identity, device).is_some()
}

pub(super) fn code_folder(binary: &DeviceBinary) -> Option<Box<dyn CodeFolder>> {
    let internals = match binary::is_tried(binary.bytes) {
        true => Internals::of(binary.platform),
        false => internals(binary.platform, binary.platform_identity, binary.device),
    }?;
    let binary = Binary::parse(binary.bytes)?;
    let (cache, root) = (&internals.cache, internals.cache.join(binary.folder));
    Some(Box::new(ProgramFolder::new(
        cache,
        root,
        &binary,
        !keeps_its_cache(),
    )))
}

pub(super) fn folder_at(root: &Path, base: &[u8]) -> Option<Box<dyn CodeFolder>> {
    Some(Box::new(ProgramFolder::new(
        root,
        root.into(),
        &Binary::parse(base)?,
        false,
    )))
}

/// The root of PoCL's cache in this process.
pub(super) fn root(target: &DeviceSet) -> Option<PathBuf> {
    let internals = internals(target.platform, &target.platform_identity, &target.kinds[0])?;
    Some(internals.cache.clone())
}

/// A binary without launch code for each kind of device, at no compile.
pub(super) fn take_bases(program: &Handle, target: &DeviceSet) -> Result<Vec<Vec<u8>>> {
    let (binaries, folders) =
        get_binaries_compiling_only(program, target, &named_variants(), &Variants::new())?;
    folders.iter().for_each(|own| _ = fs::remove_dir_all(own));
    let thin = |bytes: &Vec<u8>| Some(Binary::parse(bytes)?.with_files(&Vec::new()));
    let base = |bytes| Some(binary::with_new_folder(thin(bytes)?, true));
    let bases = binaries.iter().map(base).collect::<Option<_>>();
    bases.ok_or_else(|| Error::new(ErrorKind::OpenCl, "PoCL's binary has an unknown layout"))
}

/// Has PoCL write the `wanted` code to the program's folder. Only a worker may call this.
///
/// PoCL takes variants only from a variable, whose first value it keeps for good. So each list of
/// them is made in a copy of this process, which also contains a crash on one kernel.
pub(super) fn generate(program: &Handle, target: &DeviceSet, wanted: &Variants) -> Result<()> {
    let mut rounds = variables::rounds(wanted.keys()).into_iter();
    rounds.try_for_each(|mut round| {
        let mut wanted = wanted.clone();
        wanted.retain(|variant, _| round.contains(variant));
        round.retain(|variant| variant != GENERIC);
        let list = Some(round.join(",")).filter(|list| !list.is_empty());
        let variable = list.as_deref().map(|list| (variables::VARIANTS, list));
        let made = crate::host::in_forked_copy(variable, || {
            let asked = get_binaries_compiling_only(program, target, &round, &wanted);
            asked.inspect_err(|error| eprintln!("{error}")).is_ok()
        });
        made.map_err(|why| Error::new(ErrorKind::Store, format!("PoCL's compiler {why}")))
    })
}

/// Placeholders, which go when this is dropped.
#[derive(Default)]
struct Placeholders(Vec<PathBuf>);

impl Drop for Placeholders {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| _ = fs::remove_file(path));
    }
}

/// Asks for the binary of each kind of device, and has only the `wanted` code compiled for that.
/// `named` are the variants in PoCL's variable. It gives the program's folders too, which must be
/// its alone.
fn get_binaries_compiling_only(
    program: &Handle,
    target: &DeviceSet,
    named: &[String],
    wanted: &Variants,
) -> Result<(Vec<Vec<u8>>, BTreeSet<PathBuf>)> {
    let unknown = || Error::new(ErrorKind::OpenCl, "PoCL's cache has an unknown layout");
    let internals = internals(target.platform, &target.platform_identity, &target.kinds[0]);
    let internals = internals.ok_or_else(unknown)?;
    let variants = Vec::from_iter(named.iter().map(String::as_str).chain([GENERIC]));
    let (mut planted, mut folders) = (Placeholders::default(), BTreeSet::new());
    let device_count = target.root_count();
    program.for_each_kernel(|name, kernel| {
        let symbol = format!("_pocl_kernel_{name}_workgroup");
        let library = placeholder::library(&internals.header, &symbol);
        for index in 0..device_count {
            // SAFETY: PoCL builds once for each root device, and the kernel is this program's.
            let folder = unsafe { internals.kernel_folder(program, index, kernel) };
            let folder = folder.ok_or_else(unknown)?;
            let file = file_in(&folder);
            let is_wanted =
                |variant: &str| wanted.get(variant).is_some_and(|own| own.contains(name));
            for variant in variants.iter().filter(|variant| !is_wanted(variant)) {
                let path = folder.join(variant).join(&file);
                if !path.exists() {
                    let is_first = planted.0.is_empty();
                    planted.0.push(path.clone());
                    plant(&path, &library, is_first.then_some(&symbol))?;
                }
            }
            folders.extend(folder.parent().map(PathBuf::from));
        }
        Ok(())
    })?;
    let binaries = target.by_kind(binary::ask_for(program, target)?);
    Ok((binaries, folders))
}

/// The name of a kernel's code. PoCL 6 cuts a long name shorter here than in the folder's.
fn file_in(kernel_folder: &Path) -> String {
    let name = kernel_folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    match name.rsplit_once('.') {
        Some((start, hash)) => format!("{start:.18}.{hash}.so"),
        None => format!("{name}.so"),
    }
}

/// PoCL aborts on a file that it cannot load, so the first is tried here, with its `symbol`.
fn plant(path: &Path, library: &[u8], symbol: Option<&String>) -> Result<()> {
    let write =
        || fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, library));
    crate::host::quietly(write).map_err(|error| Error::io("write", path, error))?;
    let Some(symbol) = symbol else {
        return Ok(());
    };
    // SAFETY: the library has no code, and the symbol is not used.
    let loaded = unsafe {
        libloading::Library::new(path).and_then(|own| own.get::<*const u8>(symbol).map(drop))
    };
    loaded.map_err(|error| {
        Error::new(
            ErrorKind::Io,
            format!("cannot load {}: {error}", path.display()),
        )
    })
}
