//! Any archive in JavaCL's format, whoever wrote it.

use std::io::{BufReader, Read, Write};

use super::container::{self, Damage, Level, Reader};
use super::{NATIVE, OURS, SIGNATURE, SOURCE};
use crate::common::error::{Error, ErrorKind, Result};

/// A program's binaries, and perhaps its source, in the format of JavaCL's `CLProgram.store`.
///
/// Cache entries have the same format, so this reads them too. [`Program::store`] writes an
/// archive, and [`ProgramBuilder::load`] makes a program from one.
///
/// [`Program::store`]: crate::Program::store
/// [`ProgramBuilder::load`]: crate::ProgramBuilder::load
#[derive(Clone, Debug)]
pub struct Archive {
    members: Vec<(String, Vec<u8>)>,
}

impl Archive {
    /// One member for each distinct name among `binaries`, and nothing that JavaCL lacks.
    pub(crate) fn new(source: Option<&[u8]>, binaries: Vec<(String, Vec<u8>)>) -> Self {
        let source = source.map(|text| (SOURCE.to_owned(), text.to_vec()));
        let mut archive = Self {
            members: Vec::from_iter(source),
        };
        for (name, bytes) in binaries {
            if archive.member(&name).is_none() {
                archive.members.push((name, bytes));
            }
        }
        archive
    }

    /// Reads an archive and checks its CRCs.
    ///
    /// # Errors
    /// If it is damaged, is not in this format, or unpacks to more than 512 MiB.
    pub fn read(input: impl Read) -> Result<Self> {
        let mut reader = Reader::new(BufReader::new(input));
        let members = std::iter::from_fn(|| reader.next_member().transpose());
        let members = members.collect::<Result<_, _>>().map_err(unusable)?;
        Ok(Self { members })
    }

    pub(crate) fn write(&self, mut output: impl Write) -> Result<()> {
        let members: Vec<_> = self
            .members
            .iter()
            .map(|(n, b)| (n.as_str(), b.as_slice()))
            .collect();
        let bytes = container::pack(&members, None, Level::Transport).map_err(unusable)?;
        let written = output.write_all(&bytes).and_then(|()| output.flush());
        written.map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot write the archive: {error}"))
        })
    }

    pub(crate) fn member(&self, name: &str) -> Option<&[u8]> {
        let found = self.members.iter().find(|(own, _)| own == name);
        found.map(|(_, bytes)| bytes.as_slice())
    }

    /// The `SIGNATURE` member, which only automatic caches write.
    pub fn signature(&self) -> Option<&[u8]> {
        self.member(SIGNATURE)
    }

    /// The `SOURCE` member.
    pub fn source(&self) -> Option<&[u8]> {
        self.member(SOURCE)
    }

    /// The native code that a finished cache entry holds beside the binary called `name`.
    pub fn native_code(&self, name: &str) -> Option<&[u8]> {
        self.member(&format!("{NATIVE}{name}"))
    }

    /// Each binary with its name: `DEVICE|VENDOR|DRIVER_VERSION|PROFILE`.
    pub fn binaries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let is_binary = |name: &str| name.contains('|') && !name.starts_with(OURS);
        let binaries = self.members.iter().filter(move |(name, _)| is_binary(name));
        binaries.map(|(name, bytes)| (name.as_str(), bytes.as_slice()))
    }
}

fn unusable(damage: Damage) -> Error {
    Error::new(
        ErrorKind::Archive,
        format!("the archive is unusable: {damage}"),
    )
}
