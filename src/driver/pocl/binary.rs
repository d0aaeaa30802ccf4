//! PoCL's binary: a pack of one program's folder. Numbers are little-endian.
//!
//! ```text
//! binary = "poclbin\0" device:u64 version:u32 kernels:u32 flags:u64 roots:u32 folder:41 bytes
//!          [variables:u64, if flags & 2] root* kernel*
//! root   = size:u64 file*
//! kernel = size:u64 size of files:u64 _:u32 name:text ... file*
//! file   = "/path":text content:text
//! text   = length:u32 bytes
//! ```
//!
//! Version 8, which PoCL 3.0 writes, has no `roots`, and one bare `file` in place of `root*`.

use std::ops::Range;

use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::code_folder::Files;
use crate::opencl::{DeviceSet, Handle};

const FOLDER_SIZE: usize = 41;
/// No hex digits start like this, nor do the capitals that PoCL names its folders with.
const TRIED: &str = "ok";
const HAS_VARIABLES: u64 = 2;
/// Where a kernel's name starts in its record.
const NAME_AT: usize = 20;

pub(super) struct Binary<'a> {
    /// All that comes before the kernels.
    head: &'a [u8],
    pub folder: &'a str,
    /// The bitcode, and the code that sets program-scope variables.
    pub root_files: Files<'a>,
    pub kernels: Vec<Kernel<'a>>,
}

pub(super) struct Kernel<'a> {
    pub name: &'a str,
    /// Its record, less the two sizes and the files.
    description: &'a [u8],
    pub files: Files<'a>,
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn short(&mut self) -> Option<usize> {
        Some(u32::from_le_bytes(self.take(4)?.try_into().ok()?) as usize)
    }

    fn long(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.take(8)?.try_into().ok()?))
    }

    fn size(&mut self) -> Option<usize> {
        self.long()?.try_into().ok()
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        self.short().and_then(|length| self.take(length))
    }

    fn file(&mut self) -> Option<(&'a str, &'a [u8])> {
        let name = str::from_utf8(self.text()?).ok()?.strip_prefix('/')?;
        Some((name, self.text()?))
    }

    fn files(mut self) -> Option<Files<'a>> {
        let mut files = Vec::new();
        while !self.0.is_empty() {
            files.push(self.file()?);
        }
        Some(files)
    }

    fn kernel(&mut self) -> Option<Kernel<'a>> {
        let record = self.take(Cursor(self.0).size()?)?;
        let files_size = Cursor(record.get(8..)?).size()?;
        let (start, files) = record.split_at(record.len().checked_sub(files_size)?);
        Some(Kernel {
            name: str::from_utf8(Cursor(start.get(NAME_AT..)?).text()?).ok()?,
            description: &start[16..],
            files: Cursor(files).files()?,
        })
    }
}

impl<'a> Binary<'a> {
    /// `None` unless every byte is accounted for.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let folder = folder_in(bytes)?;
        let mut rest = Cursor(&bytes[20..]);
        let (kernel_count, flags) = (rest.short()?, rest.long()?);
        let mut root_files = Vec::new();
        if is_version_8(bytes) {
            rest.take(FOLDER_SIZE)?;
            root_files.push(rest.file()?);
        } else {
            let root_count = rest.short()?;
            rest.take(FOLDER_SIZE + if flags & HAS_VARIABLES == 0 { 0 } else { 8 })?;
            for _ in 0..root_count {
                let size = rest.size()?;
                root_files.extend(Cursor(rest.take(size)?).files()?);
            }
        }
        let head = &bytes[..bytes.len() - rest.0.len()];
        let kernels = (0..kernel_count).map(|_| rest.kernel());
        let kernels = kernels.collect::<Option<_>>()?;
        rest.0.is_empty().then_some(Self {
            head,
            folder,
            root_files,
            kernels,
        })
    }

    pub fn files(self) -> Files<'a> {
        let of_kernels = self.kernels.into_iter().flat_map(|kernel| kernel.files);
        self.root_files.into_iter().chain(of_kernels).collect()
    }

    /// This binary with `files` in place of its kernels' own.
    pub fn with_files(&self, files: &Files) -> Vec<u8> {
        let mut packs = vec![Vec::new(); self.kernels.len()];
        let is_root = |name: &str| self.root_files.iter().any(|(root, _)| *root == name);
        for (name, content) in files.iter().filter(|(name, _)| !is_root(name)) {
            // PoCL unpacks each file by its path, so any record serves for a shortened name.
            let folder = name.split('/').next();
            let owner = self.kernels.iter().position(|k| Some(k.name) == folder);
            if let Some(pack) = packs.get_mut(owner.unwrap_or(0)) {
                for text in [format!("/{name}").as_bytes(), content] {
                    pack.extend((text.len() as u32).to_le_bytes());
                    pack.extend(text);
                }
            }
        }
        let mut bytes = self.head.to_vec();
        for (kernel, pack) in self.kernels.iter().zip(packs) {
            let size = 16 + kernel.description.len() + pack.len();
            bytes.extend((size as u64).to_le_bytes());
            bytes.extend((pack.len() as u64).to_le_bytes());
            bytes.extend(kernel.description);
            bytes.extend(pack);
        }
        bytes
    }
}

fn is_version_8(binary: &[u8]) -> bool {
    binary.get(16..20) == Some(&8_u32.to_le_bytes())
}

fn folder_field(binary: &[u8]) -> Range<usize> {
    let start = if is_version_8(binary) { 32 } else { 36 };
    start..start + FOLDER_SIZE
}

/// The folder that PoCL unpacks `binary` into, from the root of its cache.
pub(super) fn folder_in(binary: &[u8]) -> Option<&str> {
    let field = binary
        .get(folder_field(binary))
        .filter(|_| binary.starts_with(b"poclbin\0"))?;
    let folder = str::from_utf8(field).ok()?.trim_end_matches('\0');
    let is_plain = |part: &str| {
        !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
    };
    folder.split('/').all(is_plain).then_some(folder)
}

/// `binary`, which names a folder, with one that no other binary has.
pub(super) fn with_new_folder(binary: Vec<u8>, is_kept: bool) -> Vec<u8> {
    with_folder(binary, &crate::common::digest::nonce(), is_kept)
}

/// `binary` with no launch code, and with a new folder whose name marks it as [tried](super::trial).
pub(super) fn as_tried(binary: &[u8]) -> Option<Vec<u8>> {
    let thin = Binary::parse(binary)?.with_files(&Files::new());
    let name = format!("{TRIED}{}", crate::common::digest::nonce());
    Some(with_folder(thin, &name, true))
}

pub(super) fn is_tried(binary: &[u8]) -> bool {
    folder_in(binary).is_some_and(|folder| folder.starts_with(TRIED))
}

/// `binary`, which names a folder, with one that is named for the hex digits `unique`.
pub(super) fn with_folder(mut binary: Vec<u8>, unique: &str, is_kept: bool) -> Vec<u8> {
    let folder = match is_kept {
        true => format!("{}/{unique}", &unique[..2]),
        false => format!("_UNCACHED_{unique}"),
    };
    let field = folder_field(&binary);
    binary[field].copy_from_slice(format!("{folder:\0<FOLDER_SIZE$}").as_bytes());
    binary
}

/// PoCL allocates 256 MiB to measure a binary, and crashes if it cannot. The rest is a margin.
const ROOM_FOR_BINARIES: usize = 272 << 20;

/// Asks PoCL for each device's binary, if it has the room to answer.
pub(super) fn ask_for(program: &Handle, target: &DeviceSet) -> Result<Vec<Vec<u8>>> {
    crate::host::check_room(ROOM_FOR_BINARIES).map_err(|_| {
        let why = "PoCL needs 256 MiB of addresses to give a binary, and too few are left";
        Error::new(ErrorKind::OpenCl, why)
    })?;
    program.binaries(&target.devices)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thin() -> Vec<u8> {
        let text = |text: &[u8]| [&(text.len() as u32).to_le_bytes(), text].concat();
        let root = [text(b"/program.bc"), text(b"bitcode")].concat();
        let kernel = [&[0; 4][..], &text(b"blur"), b"arguments"].concat();
        let sizes = [16 + kernel.len() as u64, 0].map(u64::to_le_bytes).concat();
        [
            &b"poclbin\0device..\x09\0\0\0\x01\0\0\0\0\0\0\0\0\0\0\0\x01\0\0\0"[..],
            format!("{:\0<41}", "AB/CDEF").as_bytes(),
            &(root.len() as u64).to_le_bytes(),
            &root,
            &sizes,
            &kernel,
        ]
        .concat()
    }

    #[test]
    fn files_go_in_and_come_out() {
        let (thin, code) = (thin(), ("blur/8-1-1/blur.so", &b"code"[..]));
        let fat = Binary::parse(&thin).unwrap().with_files(&vec![code]);
        let parse = || Binary::parse(&fat).unwrap();
        assert_eq!(parse().folder, "AB/CDEF");
        assert_eq!(parse().files(), [("program.bc", &b"bitcode"[..]), code]);
        assert_eq!(parse().with_files(&Vec::new()), thin);
    }

    #[test]
    fn version_8_has_one_bare_file_at_its_root() {
        let new = thin();
        let mut old = [&new[..32], &new[36..77], &new[85..]].concat();
        old[16] = 8;
        let moved = with_new_folder(old, true);
        let files = Binary::parse(&moved).unwrap().files();
        assert_eq!(files, [("program.bc", &b"bitcode"[..])]);
    }

    #[test]
    fn a_binary_of_another_length_is_not_read() {
        let thin = thin();
        assert!((0..thin.len()).all(|end| Binary::parse(&thin[..end]).is_none()));
        assert!(Binary::parse(&[&thin[..], b"!"].concat()).is_none());
    }

    #[test]
    fn no_folder_lies_outside_the_cache() {
        for folder in ["../x", "/etc", "a//b", ""] {
            let mut binary = thin();
            binary[36..77].copy_from_slice(format!("{folder:\0<41}").as_bytes());
            assert_eq!(folder_in(&binary), None, "{folder}");
        }
    }
}
