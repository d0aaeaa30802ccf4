//! The DLLs that hold a driver and its compiler.
//!
//! Drivers for Windows load their compilers at the first build, from their own folder. So that a
//! key is the same before and after that, those are found by name and not by being in memory.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsString};
use std::io::Read;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleFileNameW,
    GetModuleHandleExW, GetProcAddress,
};

use crate::opencl::{Api, HARMLESS_LAYER_MARK, Library, Platform, calls_that_make_programs};

/// A DLL whose name holds one of these is part of a compiler: LLVM's, AMD's, Intel's, NVIDIA's
/// or Microsoft's.
const COMPILER_WORDS: [&str; 13] = [
    "llvm", "clang", "spirv", "compiler", "comgr", "amdocl", "igc", "igdfcl", "iga64", "nvvm",
    "ptxjit", "gpucomp", "dxil",
];

/// Every image starts with at least this much, which holds its headers.
const HEADERS: usize = 4096;

/// The driver's own DLL, the compiler DLLs that it imports, and those in its folder.
pub(crate) fn compiler_libraries(platform: Platform, is_icd: bool, _: &[&str]) -> Vec<Library> {
    let vendors = is_icd.then(|| Module::holding(platform.entry_point()));
    // A driver that no loader takes is installed in the loader's place.
    let driver = (vendors.flatten()).or_else(|| Module::named("OpenCL.dll".as_ref()));
    let Some(driver) = driver else {
        return Vec::new();
    };
    let own = driver.library();
    let mut compilers = BTreeMap::new();
    let mut importers = vec![driver];
    while let Some(importer) = importers.pop() {
        let names = importer.imports().into_iter().filter(|n| is_compiler(n));
        for module in names.filter_map(|name| Module::named(name.as_ref())) {
            let library = module.library();
            if compilers.insert(name_of(&library.path), library).is_none() {
                importers.push(module);
            }
        }
    }
    let neighbours = own.path.parent().and_then(|folder| folder.read_dir().ok());
    for path in neighbours.into_iter().flatten().flatten().map(|e| e.path()) {
        if is_compiler(&name_of(&path)) {
            let in_memory = Module::named(&path).map(Module::library);
            let library = || in_memory.unwrap_or_else(|| on_disk(&path));
            compilers.entry(name_of(&path)).or_insert_with(library);
        }
    }
    compilers.remove(&name_of(&own.path));
    [own].into_iter().chain(compilers.into_values()).collect()
}

/// The DLL that `user` would get if it asked for `name`.
pub(crate) fn find_library(name: &str, user: &Path) -> Option<PathBuf> {
    Some(user.with_file_name(name)).filter(|path| path.is_file())
}

pub(super) fn build_id_of(path: &Path) -> Option<String> {
    on_disk(path).build_id
}

/// A layer that our calls pass through, and that could change what is compiled.
pub(crate) fn layer_beneath(api: Api) -> Option<PathBuf> {
    let layers: Vec<Module> = match api {
        Api::Table(next) => {
            let calls = calls_that_make_programs(next).into_iter().flatten();
            calls.filter_map(Module::holding).collect()
        }
        Api::Loader(_) => {
            let named = crate::host::environment::get("OPENCL_LAYERS")?;
            std::env::split_paths(&named)
                .filter_map(|path| Module::named(&path))
                .collect()
        }
    };
    let exports = |module: &Module, symbol: &CStr| {
        // SAFETY: the module is pinned, and the name ends in a NUL.
        unsafe { GetProcAddress(module.0 as _, symbol.as_ptr().cast()) }.is_some()
    };
    let suspects = (layers.into_iter())
        .filter(|own| exports(own, c"clGetLayerInfo") && !exports(own, HARMLESS_LAYER_MARK));
    let mut paths = suspects.map(|own| own.library().path);
    paths.find(|path| !name_of(path).contains("clstash_layer"))
}

fn is_compiler(name: &str) -> bool {
    let name = name.to_lowercase();
    // Direct3D's compilers lie beside any driver that is installed in System32.
    name.ends_with(".dll")
        && !name.starts_with("d3d")
        && COMPILER_WORDS.iter().any(|word| name.contains(word))
}

/// In lower case, since a DLL's name is spelt as by whoever loaded it.
fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().to_lowercase()
}

fn on_disk(path: &Path) -> Library {
    let mut headers = [0; HEADERS];
    let _ = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut headers));
    library(path, &headers)
}

/// The time of linking, the size and the checksum identify a build. Every signed DLL has them;
/// one that lacks any is known by its content.
fn library(path: &Path, headers: &[u8]) -> Library {
    let field = |offset| header_field(headers, offset).filter(|value| *value != 0);
    let id = || {
        Some(format!(
            "{:08x}{:08x}{:08x}",
            field(8)?,
            field(80)?,
            field(88)?
        ))
    };
    Library {
        path: path.with_file_name(name_of(path)),
        build_id: id(),
    }
}

/// The number at an offset from the `PE` signature.
fn header_field(headers: &[u8], offset: usize) -> Option<u32> {
    let at = |offset: usize| Some(u32::from_le_bytes(*headers.get(offset..)?.first_chunk()?));
    at((at(0x3c)? as usize).checked_add(offset)?)
}

/// A DLL in memory, which an upgrade on disk does not change. It is pinned, so that no other
/// thread can unload it while it is read.
#[derive(Clone, Copy)]
struct Module(*const u8);

impl Module {
    fn holding(address: usize) -> Option<Self> {
        let address = std::ptr::without_provenance(std::num::NonZero::new(address)?.get());
        Self::pin(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, address)
    }

    fn named(name: &Path) -> Option<Self> {
        let name = Vec::from_iter(name.as_os_str().encode_wide().chain([0]));
        Self::pin(0, name.as_ptr())
    }

    fn pin(flags: u32, name_or_address: *const u16) -> Option<Self> {
        let (flags, mut base) = (flags | GET_MODULE_HANDLE_EX_FLAG_PIN, std::ptr::null_mut());
        // SAFETY: a name ends in a NUL, and an address is only compared.
        let found = unsafe { GetModuleHandleExW(flags, name_or_address, &mut base) };
        (found != 0).then_some(Self(base.cast()))
    }

    fn headers(self) -> &'static [u8] {
        // SAFETY: the first page of an image is mapped and read-only.
        unsafe { std::slice::from_raw_parts(self.0, HEADERS) }
    }

    fn library(self) -> Library {
        let mut path = vec![0; 32_768];
        let (base, room) = (self.0.cast_mut().cast(), path.len() as u32);
        // SAFETY: the buffer has that much room.
        let length = unsafe { GetModuleFileNameW(base, path.as_mut_ptr(), room) };
        let path = PathBuf::from(OsString::from_wide(&path[..length as usize]));
        library(&path, self.headers())
    }

    /// The names of the DLLs that were loaded with it.
    fn imports(self) -> Vec<String> {
        const IMPORT_TABLE: usize = 112 + 4 * size_of::<usize>();
        let table = header_field(self.headers(), IMPORT_TABLE).filter(|offset| *offset != 0);
        let Some(table) = table else {
            return Vec::new();
        };
        // SAFETY: the system has walked this table to load the DLL. The fourth number of each
        // row is the offset of a name, or zero in the row that ends the table.
        unsafe {
            let rows = self.0.add(table as usize).cast::<[u32; 5]>();
            let offsets = (0..).map(|row| rows.add(row).read_unaligned()[3] as usize);
            let name = |offset| CStr::from_ptr(self.0.add(offset).cast()).to_string_lossy();
            let names = offsets.take_while(|offset| *offset != 0).map(name);
            names.map(String::from).collect()
        }
    }
}
