//! The forwarding `libOpenCL`: a shared library with no code, which only names those that it links.
//!
//! The dynamic linker searches them in order, for an app that links it as for `dlsym`. So the
//! layer's library answers the calls that it exports, and the real one answers all others, its
//! vendor's own included, at no cost. It is written for each run, because it holds their paths.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use clstash::plumbing::empty_library::{EmptyLibrary, HEADER_SIZE};
use elf::ElfStream;
use elf::abi::*;
use elf::endian::NativeEndian;
use elf::gnu_symver::VerDefIterator;
use elf::string_table::StringTable;

/// What a forwarder has in common with the real library.
pub struct Original {
    /// It names the processor and its conventions.
    header: [u8; HEADER_SIZE],
    pub soname: Option<String>,
    /// Such as `OPENCL_1.2`. An app asks for them of the library that it links.
    versions: Vec<String>,
}

impl Original {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let (mut file, mut header) = (File::open(path)?, [0; HEADER_SIZE]);
        file.read_exact(&mut header)?;
        let mut elf = ElfStream::<NativeEndian, _>::open_stream(file)?;
        let (class, sections) = (elf.ehdr.class, elf.section_headers().clone());
        let section = |kind| sections.iter().find(|own| own.sh_type == kind);
        let strings = section(SHT_DYNAMIC).and_then(|own| sections.get(own.sh_link as usize));
        let strings = strings.context("it has no table of sections")?;
        let strings = elf.section_data(strings)?.0.to_vec();
        let text = |at: usize| Some(StringTable::new(&strings).get(at).ok()?.to_owned());

        let mut entries = elf.dynamic()?.into_iter().flatten();
        let soname = entries.find(|entry| entry.d_tag == DT_SONAME);
        let soname = soname.and_then(|entry| text(entry.d_val() as usize));
        let mut versions = Vec::new();
        if let Some(defined) = section(SHT_GNU_VERDEF) {
            let (count, bytes) = (defined.sh_info.into(), elf.section_data(defined)?.0);
            for (_, mut names) in VerDefIterator::new(NativeEndian, class, count, 0, bytes) {
                versions.extend(names.next().and_then(|name| text(name.vda_name as usize)));
            }
            ensure!(follows_moved_symbols(), "that needs glibc 2.30 or later");
        }
        Ok(Self {
            header,
            soname,
            versions,
        })
    }

    /// The bytes of a library called `soname` that links `needed`.
    pub fn forwarder(&self, soname: &str, needed: &[&Path]) -> Vec<u8> {
        let library = EmptyLibrary {
            soname: Some(soname),
            needed,
            symbol: None,
            versions: &self.versions,
            // If it were closed while the real one stays, its name would then lead to the real one.
            stays_loaded: true,
        };
        library.bytes(&self.header)
    }
}

/// Before 2.30, glibc wanted a versioned symbol to be defined in the very library that an app links.
#[cfg(target_env = "gnu")]
fn follows_moved_symbols() -> bool {
    // SAFETY: the function gives a string that is never freed.
    let release = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) };
    let numbers = release.to_str().unwrap_or_default().split('.');
    numbers
        .map_while(|number| number.parse::<u32>().ok())
        .ge([2, 30])
}

#[cfg(not(target_env = "gnu"))]
fn follows_moved_symbols() -> bool {
    true
}
