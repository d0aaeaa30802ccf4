//! NVIDIA's own cache: `H/H/HASH`, one file for each compile of any program.
//!
//! ```text
//! file = tag:u32 size of key:u64 size of value:u64 checksum:u64 key value
//! key  = the driver's date and the machine, the PTX, the JIT's options
//! ```
//!
//! A file is a program's if its key holds that program's PTX. The driver compares the whole key
//! before it uses one, so a file from another driver or GPU is only passed over.

use std::fs::{self, DirEntry};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::common::system::NVIDIA_CACHE;
use crate::driver::code_folder::{CodeFolder, DeviceBinary};

/// The variable that can switch the cache off.
pub(super) const SWITCH: &str = "CUDA_CACHE_DISABLE";
const HEADER_SIZE: usize = 28;
/// More than the rest of any key, beside its PTX.
const KEY_MARGIN: usize = 1024;
/// A cache can hold 4 GiB. The files of one PTX differ in their options, and few are of use.
const MOST_LISTED: usize = 256;
const MOST_KEPT: usize = 4;

pub(super) struct CacheFile<'a> {
    key: &'a [u8],
    pub cubin: &'a [u8],
}

fn sizes(file: &[u8]) -> Option<(usize, usize)> {
    let size = |at: usize| {
        u64::from_le_bytes(*file.get(at..)?.first_chunk()?)
            .try_into()
            .ok()
    };
    size(4).zip(size(12))
}

fn without_end(ptx: &[u8]) -> &[u8] {
    &ptx[..memchr::memchr(0, ptx).unwrap_or(ptx.len())]
}

impl<'a> CacheFile<'a> {
    /// `None` unless the file is whole, and holds machine code.
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let (key_size, value_size) = sizes(file)?;
        let (key, cubin) = file.get(HEADER_SIZE..)?.split_at_checked(key_size)?;
        (cubin.len() == value_size && cubin.starts_with(b"\x7fELF")).then_some(Self { key, cubin })
    }

    /// What its key says before and after `ptx`, if that is what was compiled.
    pub fn around(&self, ptx: &[u8]) -> Option<(std::borrow::Cow<'a, str>, &'a str)> {
        let ptx = without_end(ptx);
        let margin = self.key.len().checked_sub(ptx.len())?;
        let ends_ptx = |&at: &usize| self.key.get(at + ptx.len()) == Some(&0);
        let mut starts = (0..=margin.min(KEY_MARGIN)).filter(ends_ptx);
        let at = starts.find(|&at| self.key[at..].starts_with(ptx))?;
        let options = str::from_utf8(&self.key[at + ptx.len()..]).ok()?;
        Some((String::from_utf8_lossy(&self.key[..at]), options))
    }
}

struct Cache {
    root: PathBuf,
    ptx: Vec<u8>,
}

pub(super) fn code_folder(binary: &DeviceBinary) -> Option<Box<dyn CodeFolder>> {
    let ptx = without_end(binary.bytes);
    if ptx.is_empty() || binary.bytes.starts_with(b"\x7fELF") {
        return None;
    }
    let (root, ptx) = (root_in_use()?, ptx.to_vec());
    Some(Box::new(Cache { root, ptx }))
}

/// `None` if the cache is off.
pub(super) fn root_in_use() -> Option<PathBuf> {
    let named = |name| crate::host::environment::get(name).filter(|value| !value.is_empty());
    let (home, folder) = NVIDIA_CACHE;
    let usual = || Some(Path::new(&named(home)?).join(folder));
    let root = named("CUDA_CACHE_PATH").map(PathBuf::from).or_else(usual);
    root.filter(|_| named(SWITCH).is_none_or(|value| value == "0"))
}

/// Whatever lies two folders below `root`, by name.
pub(super) fn files(root: &Path) -> impl Iterator<Item = (String, DirEntry)> {
    let inside = move |start: String| {
        let children = fs::read_dir(root.join(&start)).into_iter().flatten();
        children.flatten().filter_map(move |child| {
            Some((format!("{start}{}", child.file_name().to_str()?), child))
        })
    };
    let below = move |(name, _): (String, DirEntry)| inside(name + "/");
    inside(String::new()).flat_map(below).flat_map(below)
}

pub(super) fn is_name(name: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.split('/').map(is_hex).eq([true; 3])
}

impl Cache {
    /// Whether the file's key is as long as one with this PTX would be.
    fn may_hold_ptx(&self, name: &str) -> bool {
        let mut header = [0; HEADER_SIZE];
        let read = fs::File::open(self.root.join(name)).and_then(|mut f| f.read_exact(&mut header));
        let key_size = read
            .ok()
            .and_then(|()| sizes(&header))
            .unwrap_or_default()
            .0;
        (self.ptx.len()..self.ptx.len() + KEY_MARGIN).contains(&key_size)
    }
}

impl CodeFolder for Cache {
    fn root(&self) -> &Path {
        &self.root
    }

    fn list(&self) -> Vec<String> {
        let dated = |(name, file): (String, DirEntry)| {
            let file = file.metadata().ok().filter(|file| file.is_file())?;
            (file.len() > self.ptx.len() as u64).then_some((file.modified().ok()?, name))
        };
        let mut files: Vec<_> = files(&self.root).filter_map(dated).collect();
        files.sort_unstable_by(|a, b| b.cmp(a));
        let newest = files.into_iter().take(MOST_LISTED).map(|(_, name)| name);
        let is_ours = |name: &String| {
            let whole = || fs::read(self.root.join(name));
            self.may_hold_ptx(name) && whole().is_ok_and(|file| self.is_sound(name, &file))
        };
        newest.filter(is_ours).take(MOST_KEPT).collect()
    }

    /// A link leaves a file too, which a load of the linked PTX does not use.
    fn is_sound(&self, name: &str, bytes: &[u8]) -> bool {
        let key = CacheFile::parse(bytes).and_then(|compiled| compiled.around(&self.ptx));
        is_name(name) && key.is_some_and(|(_, options)| options.contains("-pic=false"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(ptx: &str, options: &str) -> Vec<u8> {
        let (key, cubin) = (
            format!("Jan  1 2026HOST64sm_90{ptx}\0{options}"),
            b"\x7fELF code",
        );
        let sizes = [key.len() as u64, cubin.len() as u64, 0].map(u64::to_le_bytes);
        [b"A\0\0\0", &sizes.concat()[..], key.as_bytes(), cubin].concat()
    }

    #[test]
    fn only_whole_files_of_this_ptx_are_listed() {
        let root = tempfile::tempdir().unwrap();
        let ours = file(".entry blur", "-pic=false");
        for (name, bytes) in [
            ("a/b/01", &ours[..]),
            ("a/b/02", &ours[..ours.len() - 1]),
            ("a/c/03", &file(".entry blur2", "-pic=false")),
            ("a/c/04", &file(".entry blur", "--reserve-null-pointer")),
            ("index", &ours),
        ] {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        let (root, ptx) = (root.path().into(), b".entry blur".to_vec());
        assert_eq!(Cache { root, ptx }.list(), ["a/b/01"]);
    }
}
