//! Where the dynamic linker would find a library for the app.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_RPATH, DT_RUNPATH, SHT_DYNAMIC};
use elf::endian::AnyEndian;

const LINKER_CACHE: &str = "/etc/ld.so.cache";

pub struct Search {
    /// Folders in the app's `DT_RPATH`, which not even `LD_LIBRARY_PATH` outranks.
    fixed: Vec<PathBuf>,
    /// Then `LD_LIBRARY_PATH`, and the app's `DT_RUNPATH`.
    folders: Vec<PathBuf>,
    cache: Vec<u8>,
}

impl Search {
    pub fn new(app: &OsStr) -> Self {
        let (fixed, own) = locate(app)
            .and_then(|app| folders_in(&app))
            .unwrap_or_default();
        Self {
            fixed,
            folders: [paths_in("LD_LIBRARY_PATH"), own].concat(),
            ..Self::of_system()
        }
    }

    /// As for any user, whatever this process's variables say.
    pub fn of_system() -> Self {
        Self {
            fixed: Vec::new(),
            folders: Vec::new(),
            cache: std::fs::read(LINKER_CACHE).unwrap_or_default(),
        }
    }

    /// Whether the app finds `library` whatever `LD_LIBRARY_PATH` says.
    pub fn is_fixed(&self, library: &Path) -> bool {
        self.fixed.iter().any(|own| library.parent() == Some(own))
    }

    /// The first library called `name` that is for this kind of machine.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let system = [multiarch.as_str(), "/usr/lib64", "/usr/lib"].map(Path::new);
        let early = self.fixed.iter().chain(&self.folders);
        let cached = cached(&self.cache).filter(|path| path.file_name() == Some(name.as_ref()));
        let mut paths = early
            .map(|folder| folder.join(name))
            .chain(cached.map(Path::to_path_buf))
            .chain(system.map(|folder| folder.join(name)));
        let own = machine_of(Path::new("/proc/self/exe"));
        let fits = |its| own.is_none_or(|own| own == its);
        std::path::absolute(paths.find(|path| machine_of(path).is_some_and(fits))?).ok()
    }
}

/// The items of a list like `PATH`.
pub fn paths_in(variable: &str) -> Vec<PathBuf> {
    let list = std::env::var_os(variable).filter(|list| !list.is_empty());
    list.iter().flat_map(std::env::split_paths).collect()
}

fn locate(app: &OsStr) -> Option<PathBuf> {
    let mut on_path = paths_in("PATH").into_iter().map(|folder| folder.join(app));
    let path = match app.as_bytes().contains(&b'/') {
        true => app.into(),
        false => on_path.find(|path| path.is_file())?,
    };
    path.canonicalize().ok().filter(|path| path.is_file())
}

/// An executable's `DT_RPATH` and `DT_RUNPATH`. The second cancels the first.
fn folders_in(app: &Path) -> Option<(Vec<PathBuf>, Vec<PathBuf>)> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(File::open(app).ok()?).ok()?;
    let mut entries = elf.dynamic().ok()??.iter().collect::<Vec<_>>();
    entries.retain(|entry| matches!(entry.d_tag, DT_RPATH | DT_RUNPATH));
    let entry = entries.into_iter().max_by_key(|entry| entry.d_tag)?;
    let sections = elf.section_headers();
    let dynamic = sections.iter().find(|own| own.sh_type == SHT_DYNAMIC)?;
    let strings = *sections.get(dynamic.sh_link as usize)?;
    let list = elf.section_data_as_strtab(&strings).ok()?;
    let origin = app.parent()?.to_str()?;
    let expand = |item: &str| {
        item.replace("${ORIGIN}", origin)
            .replace("$ORIGIN", origin)
            .into()
    };
    let folders = list
        .get(entry.d_val() as usize)
        .ok()?
        .split(':')
        .map(expand)
        .collect();
    Some(match entry.d_tag {
        DT_RPATH => (folders, Vec::new()),
        _ => (Vec::new(), folders),
    })
}

/// The paths in glibc's cache, in order. Asking `ldconfig` would cost more than a hit does.
fn cached(cache: &[u8]) -> impl Iterator<Item = &Path> {
    const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
    const HEADER: usize = 48;
    const ENTRY: usize = 24;
    const PATH_FIELD: usize = 8;
    let table = &cache[memchr::memmem::find(cache, MAGIC).unwrap_or(cache.len())..];
    let number = |at: usize| Some(u32::from_ne_bytes(*table.get(at..)?.first_chunk()?) as usize);
    (0..number(MAGIC.len()).unwrap_or(0)).map_while(move |index| {
        let path = table.get(number(HEADER + index * ENTRY + PATH_FIELD)?..)?;
        let path = CStr::from_bytes_until_nul(path).ok()?.to_bytes();
        Some(Path::new(OsStr::from_bytes(path)))
    })
}

/// An ELF file's word size and processor.
fn machine_of(path: &Path) -> Option<[u8; 3]> {
    let mut header = [0; 20];
    path.is_file()
        .then(|| File::open(path))?
        .ok()?
        .read_exact(&mut header)
        .ok()?;
    Some([header[4], header[18], header[19]])
}
