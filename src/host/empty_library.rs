//! Writing an ELF shared library that has no code, so that no compiler or linker is needed.

use std::path::Path;

use elf::abi::*;

/// The size of an ELF file's header.
pub const HEADER_SIZE: usize = 40 + 3 * WORD;

const WORD: usize = size_of::<usize>();
const SEGMENT_SIZE: usize = 8 + 6 * WORD;
const SYMBOL_SIZE: usize = 8 + 2 * WORD;
/// The largest size of a page on any processor.
const PAGE: usize = 1 << 16;

/// What the dynamic linker is to find in the library.
#[derive(Default)]
pub struct EmptyLibrary<'a> {
    /// The name that others link it by.
    pub soname: Option<&'a str>,
    /// The libraries that it links, in the order in which they are searched.
    pub needed: &'a [&'a Path],
    /// A function that can be looked up, and must never be called.
    pub symbol: Option<&'a str>,
    /// The symbol versions that it defines. The first names the library itself.
    pub versions: &'a [String],
    /// Whether it stays in memory after `dlclose`.
    pub stays_loaded: bool,
}

impl EmptyLibrary<'_> {
    /// The file, for the same processor and conventions as the library whose header is `like`.
    pub fn bytes(&self, like: &[u8; HEADER_SIZE]) -> Vec<u8> {
        const BODY: usize = HEADER_SIZE + 3 * SEGMENT_SIZE;
        let mut strings = vec![0];
        let mut intern = |text: &[u8]| {
            strings.extend([text, b"\0"].concat());
            strings.len() - text.len() - 1
        };
        let mut dynamic =
            Vec::from_iter(self.soname.map(|own| (DT_SONAME, intern(own.as_bytes()))));
        let paths = self
            .needed
            .iter()
            .map(|path| path.as_os_str().as_encoded_bytes());
        dynamic.extend(paths.map(|path| (DT_NEEDED, intern(path))));
        let definitions = version_definitions(self.versions, &mut intern);
        // Every table of symbols starts with an empty one.
        let mut symbols = vec![0; SYMBOL_SIZE];
        symbols.extend(
            self.symbol
                .map_or(Vec::new(), |own| function(intern(own.as_bytes()))),
        );
        let count = (symbols.len() / SYMBOL_SIZE) as u32;

        let mut file = vec![0; BODY];
        let mut place = |bytes: &[u8]| {
            let start = file.len();
            file.extend(bytes);
            file.resize(file.len().next_multiple_of(8), 0);
            start
        };
        dynamic.extend([
            (DT_SYMTAB, place(&symbols)),
            (DT_SYMENT, SYMBOL_SIZE),
            // The hash table has one bucket, which leads to the last symbol.
            (DT_HASH, place(&ints([1, count, count - 1, 0, 0]))),
            (DT_STRTAB, place(&strings)),
            (DT_STRSZ, strings.len()),
        ]);
        if !definitions.is_empty() {
            dynamic.extend([
                (DT_VERSYM, place(&halves([VER_NDX_LOCAL, VER_NDX_GLOBAL]))),
                (DT_VERDEF, place(&definitions)),
                (DT_VERDEFNUM, self.versions.len()),
            ]);
        }
        dynamic.extend(
            self.stays_loaded
                .then_some((DT_FLAGS_1, DF_1_NODELETE as usize)),
        );
        dynamic.push((DT_NULL, 0));
        let dynamic = words(
            dynamic
                .iter()
                .flat_map(|&(tag, value)| [tag as usize, value]),
        );
        let dynamic_start = place(&dynamic);

        let headers = [
            header(like),
            segment(PT_LOAD, 0, file.len(), PAGE),
            segment(PT_DYNAMIC, dynamic_start, dynamic.len(), WORD),
            // Without this one, the app's stacks would be made executable.
            segment(PT_GNU_STACK, 0, 0, 16),
        ];
        file[..BODY].copy_from_slice(&headers.concat());
        file
    }
}

/// A header with no entry point and three segments. It claims a section that is not there, so
/// that `ld`, which also searches `LD_LIBRARY_PATH`, passes over the file.
fn header(like: &[u8; HEADER_SIZE]) -> Vec<u8> {
    let (identity, flags) = (&like[..24], &like[24 + 3 * WORD..][..4]);
    let sizes = halves([HEADER_SIZE as u16, SEGMENT_SIZE as u16, 3, 0, 1, 0]);
    [identity, &words([0, HEADER_SIZE, 0]), flags, &sizes].concat()
}

/// A segment that is writable and never executable, and whose address is its place in the file.
fn segment(kind: u32, start: usize, size: usize, alignment: usize) -> Vec<u8> {
    let (kind, flags) = (ints([kind]), ints([PF_R | PF_W]));
    let (extent, alignment) = (words([start, start, start, size, size]), words([alignment]));
    match WORD {
        8 => [kind, flags, extent, alignment].concat(),
        _ => [kind, extent, flags, alignment].concat(),
    }
}

/// The symbol of a function whose name lies at `name` among the strings. Its address is any but
/// zero, which would mean that it is not defined.
fn function(name: usize) -> Vec<u8> {
    let (name, extent) = (ints([name as u32]), words([HEADER_SIZE, 0]));
    let (kind, section) = (vec![STB_GLOBAL << 4 | STT_FUNC, STV_DEFAULT], halves([1]));
    match WORD {
        8 => [name, kind, section, extent].concat(),
        _ => [name, extent, kind, section].concat(),
    }
}

/// For each version, a `Verdef` and its one `Verdaux`.
fn version_definitions(versions: &[String], mut intern: impl FnMut(&[u8]) -> usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, name) in (1..).zip(versions.iter().map(String::as_bytes)) {
        let flags = if index == 1 { VER_FLG_BASE } else { 0 };
        let is_last = usize::from(index) == versions.len();
        let (hash, next) = (elf::hash::sysv_hash(name), if is_last { 0 } else { 28 });
        bytes.extend(halves([VER_DEF_CURRENT, flags, index, 1]));
        bytes.extend(ints([hash, 20, next, intern(name) as u32, 0]));
    }
    bytes
}

fn halves(values: impl IntoIterator<Item = u16>) -> Vec<u8> {
    values.into_iter().flat_map(u16::to_ne_bytes).collect()
}

fn ints(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_ne_bytes).collect()
}

fn words(values: impl IntoIterator<Item = usize>) -> Vec<u8> {
    values.into_iter().flat_map(usize::to_ne_bytes).collect()
}
