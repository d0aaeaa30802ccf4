//! gzip around a zip of STORED members, read from front to back as Java reads it.

use std::io::{self, BufRead, Cursor, Read, Write};

use flate2::bufread::GzDecoder;
use flate2::{Compression, GzBuilder};
use zip::read::{ZipReadOptions, read_zipfile_from_stream_with_options};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// A hashcat program, among the largest known, unpacks to about 10 MB in 20 members.
pub(crate) const MAX_UNPACKED_SIZE: u64 = 512 << 20;
pub(crate) const MAX_MEMBERS: usize = 16_384;
/// Room for the zip's directory, which follows the members.
const MAX_DIRECTORY_SIZE: u64 = 8 << 20;

/// How hard the gzip layer compresses. Any level is a valid archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// No compression: inflating would cost more than all the rest of a hit.
    Local,
    Transport,
}

/// Why bytes are not a sound archive.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Damage(pub String);

impl Damage {
    const UNREAD: &str = "it could not be read";

    fn unread(why: impl std::fmt::Display) -> Self {
        Self(format!("{}: {why}", Self::UNREAD))
    }

    /// Whether the disk or the memory failed, so that the bytes themselves may be sound.
    pub fn may_pass(&self) -> bool {
        self.0.starts_with(Self::UNREAD)
    }
}

impl From<Damage> for crate::Error {
    fn from(damage: Damage) -> Self {
        if damage.may_pass() {
            return Self::new(crate::ErrorKind::Store, damage);
        }
        Self::new(
            crate::ErrorKind::Archive,
            format!("the entry is damaged: {damage}"),
        )
    }
}

impl From<io::Error> for Damage {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self("it is cut short".into()),
            io::ErrorKind::OutOfMemory => Self::unread(error),
            _ if error.raw_os_error().is_some() => Self::unread(error),
            _ => Self(error.to_string()),
        }
    }
}

impl From<zip::result::ZipError> for Damage {
    fn from(error: zip::result::ZipError) -> Self {
        match error {
            zip::result::ZipError::Io(error) => error.into(),
            other => Self(other.to_string()),
        }
    }
}

/// Packs `members` in order. `comment` goes in the gzip header, where reading it is cheap.
/// The same input always gives the same bytes.
pub(super) fn pack(
    members: &[(&str, &[u8])],
    comment: Option<&[u8]>,
    level: Level,
) -> Result<Vec<u8>, Damage> {
    let size: usize = members.iter().map(|(_, bytes)| bytes.len()).sum();
    within_limits(members.len(), size as u64)?;
    // Over a cursor the writer puts sizes and CRCs in each header, where Java needs them.
    let mut zip = ZipWriter::new(Cursor::new(buffer(size + 4096)?));
    let stored = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
    for (name, bytes) in members {
        zip.start_file(name, stored)?;
        zip.write_all(bytes)?;
    }
    let zip = zip.finish()?.into_inner();
    let (compression, room) = match level {
        Level::Local => (Compression::none(), zip.len() + zip.len() / 256 + 4096),
        Level::Transport => (Compression::default(), zip.len() / 4),
    };
    let header = comment
        .into_iter()
        .fold(GzBuilder::new(), GzBuilder::comment);
    let mut gzip = header.write(buffer(room)?, compression);
    gzip.write_all(&zip)?;
    Ok(gzip.finish()?)
}

fn within_limits(members: usize, size: u64) -> Result<(), Damage> {
    if members > MAX_MEMBERS {
        return Err(Damage(format!(
            "it has more than the limit of {MAX_MEMBERS} members"
        )));
    }
    if size > MAX_UNPACKED_SIZE {
        let limit = MAX_UNPACKED_SIZE >> 20;
        return Err(Damage(format!(
            "it unpacks to more than the limit of {limit} MiB"
        )));
    }
    Ok(())
}

/// Reads members one at a time, refusing an oversized one before it is unpacked.
pub(super) struct Reader<R> {
    gzip: GzDecoder<R>,
    names: std::collections::BTreeSet<String>,
    size: u64,
    checks_members: bool,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R) -> Self {
        Self {
            gzip: GzDecoder::new(input),
            names: Default::default(),
            size: 0,
            checks_members: true,
        }
    }

    /// For a caller that checks members against digests. gzip's CRC still covers every byte.
    pub fn without_member_crcs(mut self) -> Self {
        self.checks_members = false;
        self
    }

    pub fn comment(&self) -> Option<&[u8]> {
        self.gzip.header()?.comment()
    }

    /// The next member. `None` says that the whole archive is sound.
    pub fn next_member(&mut self) -> Result<Option<(String, Vec<u8>)>, Damage> {
        // A zip member reads on to its end when dropped. Closing this gate first stops it.
        let open = std::cell::Cell::new(true);
        let mut gate = Gate(&mut self.gzip, &open);
        let options = ZipReadOptions::new().ignore_crc32(!self.checks_members);
        let member = read_zipfile_from_stream_with_options(&mut gate, options)?.map(|mut file| {
            let member = read_member(&mut file, &mut self.names, &mut self.size);
            open.set(false);
            member
        });
        match member {
            Some(member) => member.map(Some),
            None => self.read_to_end().map(|()| None),
        }
    }

    /// Reaching the end makes the decoder check gzip's CRC over all that it gave out.
    fn read_to_end(&mut self) -> Result<(), Damage> {
        let mut directory = self.gzip.by_ref().take(MAX_DIRECTORY_SIZE);
        io::copy(&mut directory, &mut io::sink())?;
        if directory.limit() == 0 || !self.gzip.get_mut().fill_buf()?.is_empty() {
            return Err(Damage("other data follows it".into()));
        }
        Ok(())
    }
}

fn read_member<R: Read>(
    file: &mut zip::read::ZipFile<R>,
    names: &mut std::collections::BTreeSet<String>,
    total: &mut u64,
) -> Result<(String, Vec<u8>), Damage> {
    let name = String::from_utf8_lossy(file.name_raw()).into_owned();
    if file.compression() != CompressionMethod::Stored || file.size() != file.compressed_size() {
        return Err(Damage(format!("member {name:?} is not STORED")));
    }
    if !names.insert(name.clone()) {
        return Err(Damage(format!("it has two members called {name:?}")));
    }
    let size = file.size();
    *total = total.saturating_add(size).saturating_add(name.len() as u64);
    within_limits(names.len(), *total)?;
    let mut bytes = buffer(size as usize)?;
    if file.read_to_end(&mut bytes)? as u64 != size {
        return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
    }
    Ok((name, bytes))
}

fn buffer(capacity: usize) -> Result<Vec<u8>, Damage> {
    let mut bytes = Vec::new();
    let reserved = bytes.try_reserve_exact(capacity);
    reserved.map_err(|_| Damage::unread("there is no memory for it"))?;
    crate::host::populate(bytes.spare_capacity_mut());
    Ok(bytes)
}

struct Gate<'a, R>(R, &'a std::cell::Cell<bool>);

impl<R: Read> Read for Gate<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.get() {
            self.0.read(buffer)
        } else {
            Ok(0)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpack(bytes: &[u8]) -> Result<Vec<(String, Vec<u8>)>, Damage> {
        let mut reader = Reader::new(bytes);
        std::iter::from_fn(|| reader.next_member().transpose()).collect()
    }

    fn regzip(bytes: &[u8], edit: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut zip = Vec::new();
        GzDecoder::new(bytes).read_to_end(&mut zip).unwrap();
        edit(&mut zip);
        let mut gzip = GzBuilder::new().write(Vec::new(), Compression::fast());
        gzip.write_all(&zip).unwrap();
        gzip.finish().unwrap()
    }

    #[test]
    fn names_are_never_paths() {
        let name = "../GPU/ ü |vendor|1.0\\|FULL_PROFILE";
        for level in [Level::Local, Level::Transport] {
            let bytes = pack(&[(name, b"code")], None, level).unwrap();
            assert_eq!(
                unpack(&bytes).unwrap(),
                [(name.to_owned(), b"code".to_vec())]
            );
        }
    }

    #[test]
    fn every_truncation_and_any_trailing_data_is_refused() {
        let bytes = pack(&[("a", b"one"), ("b", b"two")], Some(b"note"), Level::Local).unwrap();
        for length in 0..bytes.len() {
            assert!(unpack(&bytes[..length]).is_err(), "{length}");
        }
        assert!(unpack(&[&bytes[..], b"x"].concat()).is_err());
    }

    #[test]
    fn two_members_with_one_name_are_refused() {
        let bytes = pack(&[("first", b"1"), ("other", b"2")], None, Level::Local).unwrap();
        let twice = regzip(&bytes, |zip| {
            let at = memchr::memmem::find(zip, b"other").unwrap();
            zip[at..at + 5].copy_from_slice(b"first");
        });
        assert_eq!(
            unpack(&twice).unwrap_err().0,
            "it has two members called \"first\""
        );
    }

    #[test]
    fn an_oversized_member_is_refused_by_its_header() {
        let bytes = pack(&[("a", b"1")], None, Level::Local).unwrap();
        let huge = regzip(&bytes, |zip| {
            zip[18..26].copy_from_slice(&[0, 0, 0, 64, 0, 0, 0, 64])
        });
        assert!(unpack(&huge).unwrap_err().0.contains("limit of 512 MiB"));
    }
}
