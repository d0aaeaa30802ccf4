//! Reading a shared library's id and names, from memory or from its file.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::endian::NativeEndian;
use elf::file::Class;
use elf::note::{Note, NoteIterator};

fn build_id(mut notes: NoteIterator<NativeEndian>) -> Option<String> {
    notes.find_map(|note| match note {
        Note::GnuBuildId(id) => Some(hex::encode(id.0)),
        _ => None,
    })
}

#[cfg(target_pointer_width = "64")]
type Segment = libc::Elf64_Phdr;
#[cfg(target_pointer_width = "32")]
type Segment = libc::Elf32_Phdr;

/// What was read from a library. One in memory is read there: an upgrade on disk leaves it as it is.
#[derive(Clone)]
pub(super) struct Object {
    pub path: PathBuf,
    pub build_id: Option<String>,
    pub needed: Vec<OsString>,
}

impl Object {
    /// The library in a file, which is not loaded for it.
    pub fn read(path: PathBuf) -> Option<Self> {
        let mut elf = ElfStream::<NativeEndian, _>::open_stream(File::open(&path).ok()?).ok()?;
        let segments = elf.segments().clone();
        let mut notes = segments.iter().filter(|s| s.p_type == libc::PT_NOTE);
        Some(Self {
            build_id: notes.find_map(|s| build_id(elf.segment_data_as_notes(s).ok()?)),
            needed: needed_by(&mut elf).unwrap_or_default(),
            path,
        })
    }

    /// Whether the two are one library, under whatever names.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let place = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        self.build_id == other.build_id
            && (self.build_id.is_some() || place(&self.path) == place(&other.path))
    }
}

fn needed_by(elf: &mut ElfStream<NativeEndian, File>) -> Option<Vec<OsString>> {
    let entries = elf.dynamic().ok()??.into_iter();
    let needed = entries.filter(|entry| entry.d_tag == elf::abi::DT_NEEDED);
    let offsets = Vec::from_iter(needed.map(|entry| entry.d_val() as usize));
    let section = *elf.section_header_by_name(".dynstr").ok()??;
    let strings = elf.section_data_as_strtab(&section).ok()?;
    let name = |offset| Some(OsStr::from_bytes(strings.get_raw(offset).ok()?).into());
    offsets.into_iter().map(name).collect()
}

/// The first library in memory that `is_wanted`. Another thread may close any library at any
/// time, but not while it is being visited, so all that is needed of it is copied then.
pub(super) fn find_loaded(mut is_wanted: impl FnMut(&Image) -> bool) -> Option<Object> {
    let mut found = None;
    crate::host::each_library(&mut |info| {
        if info.dlpi_name.is_null() || info.dlpi_phdr.is_null() {
            return false;
        }
        // SAFETY: the name and the segments are valid while the library is visited.
        let image = unsafe {
            Image {
                path: OsStr::from_bytes(CStr::from_ptr(info.dlpi_name).to_bytes()).as_ref(),
                base: info.dlpi_addr as usize,
                segments: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            }
        };
        found = is_wanted(&image).then(|| image.copy());
        found.is_some()
    });
    found
}

/// A library that stays mapped for `'a`. Only its path can be had without touching its pages.
pub(super) struct Image<'a> {
    pub path: &'a Path,
    base: usize,
    segments: &'a [Segment],
}

impl<'a> Image<'a> {
    pub fn contains(&self, address: usize) -> bool {
        self.readable().any(|range| range.contains(&address))
    }

    pub fn has_soname(&self, name: &OsStr) -> bool {
        self.names(elf::abi::DT_SONAME) == [name]
    }

    /// Whether it defines `symbol`. Unlike `dlsym`, this takes no lock that a constructor may hold.
    pub fn exports(&self, symbol: &str) -> bool {
        match self.table(elf::abi::DT_GNU_HASH, 16) {
            Some(table) => self.has_hash_of(table.as_ptr().addr(), symbol) == Some(true),
            None => {
                let name = format!("{symbol}\0");
                memchr::memmem::find(self.strings().unwrap_or_default(), name.as_bytes()).is_some()
            }
        }
    }

    /// Searches a GNU hash table: a header, a filter, buckets, and a hash for each defined symbol.
    fn has_hash_of(&self, table: usize, symbol: &str) -> Option<bool> {
        let number = |start: usize, index: usize| {
            let at = start.checked_add(index.checked_mul(4)?)?;
            Some(u32::from_ne_bytes(*self.bytes(at..at.checked_add(4)?)?.first_chunk()?) as usize)
        };
        let step = |hash: u32, byte: u8| hash.wrapping_mul(33).wrapping_add(byte.into());
        let hash = symbol.bytes().fold(5381, step) as usize;
        let (bucket_count, first_symbol) = (number(table, 0)?, number(table, 1)?);
        let buckets = table + 16 + number(table, 2)? * size_of::<usize>();
        let start = number(buckets, hash.checked_rem(bucket_count)?)?.checked_sub(first_symbol)?;
        let mut index = bucket_count + start;
        loop {
            // The lowest bit marks the last symbol of a bucket.
            match number(buckets, index)? {
                own if own | 1 == hash | 1 => return Some(true),
                own if own & 1 == 1 => return Some(false),
                _ => index += 1,
            }
        }
    }

    fn copy(&self) -> Object {
        let mut notes = self.contents(libc::PT_NOTE);
        Object {
            path: self.path.into(),
            build_id: notes.find_map(|(bytes, segment)| {
                let align = segment.p_align as usize;
                build_id(NoteIterator::new(NativeEndian, Class::ELF64, align, bytes))
            }),
            needed: self.names(elf::abi::DT_NEEDED),
        }
    }

    fn extents(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, &'a Segment)> {
        let of_kind = self.segments.iter().filter(move |s| s.p_type == kind);
        of_kind.map(|segment| {
            let start = self.base.wrapping_add(segment.p_vaddr as usize);
            let end = start.saturating_add(segment.p_memsz as usize);
            (start..end, segment)
        })
    }

    fn readable(&self) -> impl Iterator<Item = Range<usize>> {
        let loaded = self.extents(libc::PT_LOAD);
        loaded
            .filter_map(|(range, segment)| (segment.p_flags & elf::abi::PF_R != 0).then_some(range))
    }

    /// `None` unless all of `range` lies in one readable segment.
    fn bytes(&self, range: Range<usize>) -> Option<&'a [u8]> {
        self.readable()
            .find(|whole| whole.contains(&range.start) && range.end <= whole.end)?;
        // SAFETY: the range is mapped for `'a`, and only tables that nobody writes are asked for.
        Some(unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) })
    }

    fn contents(&self, kind: u32) -> impl Iterator<Item = (&'a [u8], &'a Segment)> {
        let extents = self.extents(kind);
        extents.filter_map(|(range, segment)| Some((self.bytes(range)?, segment)))
    }

    /// The numbers that the dynamic section files under `tag`.
    fn values(&self, tag: i64) -> impl Iterator<Item = usize> {
        let section = self.contents(libc::PT_DYNAMIC).next();
        let (words, _) = section.map_or(&[][..], |(bytes, _)| bytes).as_chunks();
        let (entries, _) = words.as_chunks::<2>();
        let entries = entries.iter().map(|pair| pair.map(usize::from_ne_bytes));
        let used = entries.take_while(|[own, _]| *own != 0);
        used.filter_map(move |[own, value]| (own as i64 == tag).then_some(value))
    }

    /// The first `size` bytes of the table that it files under `tag`.
    fn table(&self, tag: i64, size: usize) -> Option<&'a [u8]> {
        // glibc relocates this address in place; musl leaves it as an offset.
        self.values(tag)
            .flat_map(|at| [at, self.base.wrapping_add(at)])
            .find_map(|start| self.bytes(start..start.saturating_add(size)))
    }

    fn strings(&self) -> Option<&'a [u8]> {
        self.table(elf::abi::DT_STRTAB, self.values(elf::abi::DT_STRSZ).next()?)
    }

    /// The strings that it files under `tag`.
    fn names(&self, tag: i64) -> Vec<OsString> {
        let strings = self.strings();
        let name_at = |offset| CStr::from_bytes_until_nul(strings?.get(offset..)?).ok();
        let names = self.values(tag).filter_map(name_at);
        names
            .map(|name| OsStr::from_bytes(name.to_bytes()).into())
            .collect()
    }
}
