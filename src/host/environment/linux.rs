//! Copying the environment while other threads change it.
//!
//! The C library lets no reader take its lock. So the kernel reads our own memory for us, and gives
//! an error where a direct read would crash. A copy counts once a second read has found the same.

use std::collections::BTreeMap;
use std::ffi::{OsStr, c_char};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use super::{UserFolders, non_empty};

const WORD: usize = size_of::<usize>();
/// No system has smaller pages, so a block is readable as a whole or not at all.
const BLOCK: usize = 4096;
/// The most ranges that the kernel reads in one call.
const MOST_RANGES: usize = 1024;
/// After so many, the list is odd by itself or never at rest, and the last copy has to do.
const TRIES: usize = 200;

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// The environment at one moment.
#[derive(Default)]
pub(super) struct Snapshot {
    /// The memory that it was read from, and what that held.
    ranges: Vec<Range<usize>>,
    bytes: Vec<u8>,
    /// Each `NAME=value`: its address, and its place in `bytes`.
    texts: Vec<(usize, Range<usize>)>,
    /// Whether the list held something that is no variable, as one that was just freed does.
    has_junk: bool,
}

impl Snapshot {
    pub fn take() -> Self {
        let mut last_read = Self::default();
        for _ in 0..TRIES {
            match Self::read() {
                Ok(snapshot) if !snapshot.has_junk && snapshot.is_current() => return snapshot,
                Ok(snapshot) => last_read = snapshot,
                Err(error) if is_fault(&error) => {}
                Err(_) => return Self::read_directly(),
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        last_read
    }

    fn read() -> io::Result<Self> {
        let (mut snapshot, mut memory) = (Self::default(), Memory::default());
        let list = snapshot.copy_word(&mut memory, (&raw const environ).addr())?;
        let mut addresses = Vec::new();
        while list != 0
            && let address @ 1.. = snapshot.copy_word(&mut memory, list + addresses.len() * WORD)?
        {
            addresses.push(address);
        }
        for address in addresses {
            let text = memory.text_at(address)?;
            let start = snapshot.bytes.len();
            snapshot.add(address, &text);
            match text.contains(&b'=') {
                true => snapshot
                    .texts
                    .push((address, start..start + text.len() - 1)),
                false => snapshot.has_junk = true,
            }
        }
        Ok(snapshot)
    }

    /// For a sandbox or an emulator that refuses the kernel's way.
    fn read_directly() -> Self {
        let mut snapshot = Self::default();
        for (name, value) in std::env::vars_os() {
            let start = snapshot.bytes.len();
            let terminated = [name.as_bytes(), b"\0"].concat();
            // SAFETY: the name ends in a NUL, and the answer is never read through.
            let address = unsafe { libc::getenv(terminated.as_ptr().cast()) }.addr();
            (snapshot.bytes).extend([name.as_bytes(), b"=", value.as_bytes()].concat());
            snapshot.texts.push((address, start..snapshot.bytes.len()));
        }
        snapshot
    }

    fn copy_word(&mut self, memory: &mut Memory, address: usize) -> io::Result<usize> {
        let word = *memory
            .rest_of_block(address)?
            .first_chunk()
            .ok_or_else(fault)?;
        self.add(address, &word);
        Ok(usize::from_ne_bytes(word))
    }

    fn add(&mut self, address: usize, bytes: &[u8]) {
        self.bytes.extend(bytes);
        match self.ranges.last_mut() {
            Some(last) if last.end == address => last.end += bytes.len(),
            _ => self.ranges.push(address..address + bytes.len()),
        }
    }

    /// Whether the memory still holds the same. That takes one system call.
    pub fn is_current(&self) -> bool {
        !self.ranges.is_empty() && read_memory(&self.ranges).is_ok_and(|now| now == self.bytes)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.texts.iter().filter_map(|(_, place)| {
            let text = &self.bytes[place.clone()];
            let end = memchr::memchr(b'=', text).filter(|end| *end > 0)?;
            Some((
                OsStr::from_bytes(&text[..end]),
                OsStr::from_bytes(&text[end + 1..]),
            ))
        })
    }

    pub fn get(&self, name: &OsStr) -> Option<&OsStr> {
        self.find(name).map(|(_, value)| value)
    }

    /// Whether a variable lies at the same address in both.
    pub fn has_in_same_place(&self, other: &Self, name: &OsStr) -> bool {
        let both = self.find(name).zip(other.find(name));
        both.is_some_and(|((one, _), (another, _))| one == another)
    }

    /// The address and the value of the first variable of that name.
    fn find(&self, name: &OsStr) -> Option<(usize, &OsStr)> {
        self.texts.iter().find_map(|(address, place)| {
            let rest = self.bytes[place.clone()].strip_prefix(name.as_bytes())?;
            Some((*address, OsStr::from_bytes(rest.strip_prefix(b"=")?)))
        })
    }
}

/// The blocks of this process's memory that have been read so far, by address.
#[derive(Default)]
struct Memory(BTreeMap<usize, Vec<u8>>);

impl Memory {
    /// The bytes from `address` to the end of its block.
    fn rest_of_block(&mut self, address: usize) -> io::Result<&[u8]> {
        let start = address - address % BLOCK;
        let whole = start..start.checked_add(BLOCK).ok_or_else(fault)?;
        let block = self.0.entry(start).or_default();
        if block.is_empty() {
            *block = read_memory(&[whole])?;
        }
        Ok(&block[address - start..])
    }

    /// A C string, with its NUL.
    fn text_at(&mut self, address: usize) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.last() != Some(&0) {
            let rest = self.rest_of_block(address + text.len())?;
            text.extend(memchr::memchr(0, rest).map_or(rest, |end| &rest[..=end]));
        }
        Ok(text)
    }
}

fn read_memory(ranges: &[Range<usize>]) -> io::Result<Vec<u8>> {
    let (mut bytes, mut start) = (vec![0_u8; ranges.iter().map(Range::len).sum()], 0);
    for ranges in ranges.chunks(MOST_RANGES) {
        let from = Vec::from_iter(ranges.iter().map(|range| libc::iovec {
            iov_base: std::ptr::without_provenance_mut(range.start),
            iov_len: range.len(),
        }));
        let length = ranges.iter().map(Range::len).sum();
        let to = libc::iovec {
            iov_base: bytes[start..].as_mut_ptr().cast(),
            iov_len: length,
        };
        // SAFETY: the kernel checks what it reads, and writes only `length` bytes, which are there.
        let count = unsafe {
            // A thread is named, since the process's first one may have ended.
            let thread = libc::syscall(libc::SYS_gettid) as libc::pid_t;
            libc::process_vm_readv(thread, &to, 1, from.as_ptr(), from.len() as _, 0)
        };
        match usize::try_from(count) {
            Err(_) => return Err(io::Error::last_os_error()),
            Ok(count) if count < length => return Err(fault()),
            Ok(_) => start += length,
        }
    }
    Ok(bytes)
}

fn fault() -> io::Error {
    io::Error::from_raw_os_error(libc::EFAULT)
}

fn is_fault(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EFAULT)
}

/// The folder for temporary files. Give it to `tempfile`, which would otherwise look it up.
pub(crate) fn temp_dir() -> PathBuf {
    non_empty("TMPDIR").map_or_else(|| "/tmp".into(), Into::into)
}

/// Only without `HOME` is the password file asked.
pub(crate) fn home_dir() -> Option<PathBuf> {
    non_empty("HOME")
        .map(Into::into)
        .or_else(std::env::home_dir)
}

/// By the XDG rules, which ignore a relative path. A service whose `HOME` was unset on purpose has
/// none, whatever home the password file names.
pub(crate) fn user_folders() -> UserFolders {
    let absolute = |name| {
        non_empty(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let folder = |variable, in_home| {
        let base = absolute(variable).or_else(|| Some(absolute("HOME")?.join(in_home)))?;
        Some(base.join("clstash"))
    };
    UserFolders {
        cache: folder("XDG_CACHE_HOME", ".cache"),
        config: folder("XDG_CONFIG_HOME", ".config"),
    }
}
