//! The forwarding `libOpenCL`: a shared library with no code, which only names those that it links.
//!
//! The dynamic linker searches them in order, for an app that links it as for `dlsym`. So the
//! layer's library answers the calls that it exports, and the real one answers all others, its
//! vendor's own included, at no cost. It is written for each run, because it holds their paths.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use elf::ElfStream;
use elf::abi::*;
use elf::endian::NativeEndian;
use elf::gnu_symver::VerDefIterator;
use elf::string_table::StringTable;

const WORD: usize = size_of::<usize>();
const HEADER_SIZE: usize = 40 + 3 * WORD;
const SEGMENT_SIZE: usize = 8 + 6 * WORD;
const SYMBOL_SIZE: usize = 8 + 2 * WORD;
/// The largest size of a page on any processor.
const PAGE: usize = 1 << 16;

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
        const BODY: usize = HEADER_SIZE + 3 * SEGMENT_SIZE;
        let mut strings = vec![0];
        let mut intern = |text: &[u8]| {
            strings.extend([text, b"\0"].concat());
            strings.len() - text.len() - 1
        };
        let mut dynamic = vec![(DT_SONAME, intern(soname.as_bytes()))];
        let paths = needed
            .iter()
            .map(|path| path.as_os_str().as_encoded_bytes());
        dynamic.extend(paths.map(|path| (DT_NEEDED, intern(path))));
        let definitions = self.version_definitions(&mut intern);

        let mut file = vec![0; BODY];
        let mut place = |bytes: &[u8]| {
            let start = file.len();
            file.extend(bytes);
            file.resize(file.len().next_multiple_of(8), 0);
            start
        };
        // One symbol, the null one, and a hash table of one empty bucket.
        dynamic.extend([
            (DT_SYMTAB, place(&[0; SYMBOL_SIZE])),
            (DT_SYMENT, SYMBOL_SIZE),
            (DT_HASH, place(&[1, 1, 0, 0].map(u32::to_ne_bytes).concat())),
            (DT_STRTAB, place(&strings)),
            (DT_STRSZ, strings.len()),
        ]);
        if !definitions.is_empty() {
            dynamic.extend([
                (DT_VERSYM, place(&[0; 2])),
                (DT_VERDEF, place(&definitions)),
                (DT_VERDEFNUM, self.versions.len()),
            ]);
        }
        // Were it closed while the real one stays, its name would lead to that from then on.
        dynamic.extend([(DT_FLAGS_1, DF_1_NODELETE as usize), (DT_NULL, 0)]);
        let dynamic = dynamic
            .iter()
            .flat_map(|&(tag, value)| [tag as usize, value]);
        let dynamic = words(dynamic);
        let dynamic_start = place(&dynamic);

        let headers = [
            self.header(),
            segment(PT_LOAD, 0, file.len(), PAGE),
            segment(PT_DYNAMIC, dynamic_start, dynamic.len(), WORD),
            // Without this one, the app's stacks would be made executable.
            segment(PT_GNU_STACK, 0, 0, 16),
        ];
        file[..BODY].copy_from_slice(&headers.concat());
        file
    }

    /// The real one's, with no entry point and three segments. It claims a section that is not
    /// there, so that `ld`, which also searches `LD_LIBRARY_PATH`, passes on to the real one.
    fn header(&self) -> Vec<u8> {
        let (identity, flags) = (&self.header[..24], &self.header[24 + 3 * WORD..][..4]);
        let sizes = [HEADER_SIZE as u16, SEGMENT_SIZE as u16, 3, 0, 1, 0].map(u16::to_ne_bytes);
        [
            identity,
            &words([0, HEADER_SIZE, 0]),
            flags,
            &sizes.concat(),
        ]
        .concat()
    }

    /// For each version a `Verdef` and its one `Verdaux`. The first names the library itself.
    fn version_definitions(&self, mut intern: impl FnMut(&[u8]) -> usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (index, name) in (1..).zip(self.versions.iter().map(String::as_bytes)) {
            let flags = if index == 1 { VER_FLG_BASE } else { 0 };
            let is_last = usize::from(index) == self.versions.len();
            let (hash, next) = (elf::hash::sysv_hash(name), if is_last { 0 } else { 28 });
            bytes.extend(
                [VER_DEF_CURRENT, flags, index, 1]
                    .map(u16::to_ne_bytes)
                    .concat(),
            );
            bytes.extend(
                [hash, 20, next, intern(name) as u32, 0]
                    .map(u32::to_ne_bytes)
                    .concat(),
            );
        }
        bytes
    }
}

fn words(values: impl IntoIterator<Item = usize>) -> Vec<u8> {
    values.into_iter().flat_map(usize::to_ne_bytes).collect()
}

/// A writable segment, whose address is its place in the file.
fn segment(kind: u32, start: usize, size: usize, alignment: usize) -> Vec<u8> {
    let (kind, flags) = (kind.to_ne_bytes(), (PF_R | PF_W).to_ne_bytes());
    let (extent, alignment) = (words([start, start, start, size, size]), words([alignment]));
    match WORD {
        8 => [&kind[..], &flags, &extent, &alignment].concat(),
        _ => [&kind[..], &extent, &flags, &alignment].concat(),
    }
}

/// Older releases refuse a versioned symbol that the library which an app links only leads to.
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
