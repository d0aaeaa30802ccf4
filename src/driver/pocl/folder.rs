//! A program's folder in PoCL's cache: `program.bc`, and `KERNEL/VARIANT/FILE` for each launch.

use std::path::{Path, PathBuf};

use elf::ElfBytes;
use elf::endian::AnyEndian;

use super::binary::Binary;
use super::variables::{GENERIC, shape_of};
use crate::driver::code_folder::CodeFolder;
use crate::entry::Launch;

const BITCODE: &str = "program.bc";
/// The kernel that PoCL adds to set program-scope variables.
const INITIALISER: &str = "pocl.gvar.init";

pub(super) struct ProgramFolder {
    cache: PathBuf,
    root: PathBuf,
    kernels: Vec<String>,
    bitcode_size: Option<usize>,
    is_transient: bool,
    specialises: bool,
}

impl ProgramFolder {
    pub fn new(cache: &Path, root: PathBuf, binary: &Binary, is_transient: bool) -> Self {
        let kernels = binary.kernels.iter().map(|kernel| kernel.name);
        let bitcode = binary.root_files.iter().find(|(name, _)| *name == BITCODE);
        let switch = crate::host::environment::get("POCL_WORK_GROUP_SPECIALIZATION");
        Self {
            cache: cache.into(),
            root,
            kernels: kernels.chain([INITIALISER]).map(Into::into).collect(),
            bitcode_size: bitcode.map(|(_, bytes)| bytes.len()),
            is_transient,
            specialises: switch.is_none_or(|value| value.as_encoded_bytes().starts_with(b"1")),
        }
    }

    /// The kernel whose code `bytes` is, if that is complete and lies in the kernel's folder.
    /// Without the bytes, it goes by the name alone.
    fn kernel_in(&self, name: &str, bytes: Option<&[u8]>) -> Option<&str> {
        let (folder, _) = kernel_and_variant(name)?;
        // A file that is about to be renamed has another stem, or this ending.
        let stem = name.rsplit('/').next()?.split('.').next();
        let stem = stem.filter(|_| !name.ends_with(".temp"))?;
        // From release 4 a long name is cut short, and ends in a dot and a hash.
        let start = folder.rsplit_once('.').map(|(start, _)| start);
        // The section table ends the file, so one that is cut short does not parse.
        if let Some(bytes) = bytes {
            let file = ElfBytes::<AnyEndian>::minimal_parse(bytes).ok()?;
            file.section_headers()?;
        }
        let is_here = |kernel: &&String| {
            let symbol = || format!("_pocl_kernel_{kernel}_workgroup\0");
            (*kernel == folder || start.is_some_and(|start| kernel.starts_with(start)))
                && kernel.starts_with(stem)
                && bytes.is_none_or(|own| memchr::memmem::find(own, symbol().as_bytes()).is_some())
        };
        self.kernels.iter().find(is_here).map(String::as_str)
    }
}

fn kernel_and_variant(name: &str) -> Option<(&str, &str)> {
    match name.split('/').collect::<Vec<_>>()[..] {
        [kernel, variant, _] => Some((kernel, variant)),
        _ => None,
    }
}

impl CodeFolder for ProgramFolder {
    fn root(&self) -> &Path {
        &self.root
    }

    fn list(&self) -> Vec<String> {
        let inside = |start: String, folders: bool| {
            let listing = std::fs::read_dir(self.root.join(&start));
            let children = listing.into_iter().flatten().flatten();
            children.filter_map(move |child| {
                let name = child.file_name().into_string().ok()?;
                let end = if folders { "/" } else { "" };
                (child.file_type().ok()?.is_dir() == folders).then(|| format!("{start}{name}{end}"))
            })
        };
        let kernels = inside(String::new(), true);
        let variants = kernels.flat_map(|kernel| inside(kernel, true));
        let files = variants.flat_map(|variant| inside(variant, false));
        files.collect()
    }

    /// PoCL opens each file as a library, and keeps it open after the launch.
    fn list_loaded(&self) -> Vec<String> {
        let paths = crate::host::library_paths();
        let name = |path: &PathBuf| Some(path.strip_prefix(&self.root).ok()?.to_str()?.into());
        paths.iter().filter_map(name).collect()
    }

    fn is_sound(&self, name: &str, bytes: &[u8]) -> bool {
        match name {
            BITCODE => self.bitcode_size == Some(bytes.len()),
            _ => self.kernel_in(name, Some(bytes)).is_some(),
        }
    }

    /// For each compile PoCL makes temporary files at the root of its cache, and then removes them.
    fn changes_with(&self) -> Option<&Path> {
        Some(&self.cache)
    }

    fn launch_of(&self, name: &str, bytes: Option<&[u8]>) -> Option<Launch> {
        let (kernel, (_, variant)) = (self.kernel_in(name, bytes)?, kernel_and_variant(name)?);
        (kernel != INITIALISER).then(|| Launch {
            kernel: kernel.into(),
            variant: variant.into(),
            shape: shape_of(variant),
        })
    }

    fn is_needed(&self, name: &str) -> bool {
        !self.specialises || kernel_and_variant(name).is_none_or(|(_, variant)| variant != GENERIC)
    }

    fn is_transient(&self) -> bool {
        self.is_transient
    }
}
