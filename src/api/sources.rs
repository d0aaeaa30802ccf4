//! From an app's strings and files to the one text that the compiler gets.

use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::common::error::{Error, Result};
use crate::opencl::DeviceIdentity;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Far past what the cache signs, so a source that is only large is still built, uncached.
/// This stops `/dev/zero`.
const MAX_FILE_SIZE: u64 = 256 << 20;

pub(super) enum Source {
    Text(Vec<u8>),
    File(PathBuf),
}

/// `defines`, then the sources in order.
pub(super) fn assemble(defines: &str, sources: Vec<Source>) -> Result<Vec<u8>> {
    let mut text = match defines {
        "" => Vec::new(),
        lines => format!("{lines}#line 1\n").into_bytes(),
    };
    let (count, mut is_blank) = (sources.len(), true);
    for (index, source) in sources.into_iter().enumerate() {
        let mut piece = match source {
            Source::Text(piece) => piece,
            Source::File(path) => {
                let mut piece = read(&path)?;
                // Its last line may be a directive or a comment, which must not run on.
                if index + 1 < count && !piece.ends_with(b"\n") {
                    piece.push(b'\n');
                }
                piece
            }
        };
        let unmarked = piece.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&piece);
        is_blank &= unmarked.trim_ascii().is_empty();
        if text.is_empty() {
            text = std::mem::take(&mut piece);
        } else {
            // Compilers skip a byte order mark only at the very start.
            text.extend_from_slice(unmarked);
        }
    }
    match is_blank {
        true => Err(Error::invalid("the program's source is empty")),
        false => Ok(text),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len();
        let mut bytes = Vec::with_capacity(size.min(MAX_FILE_SIZE) as usize + 1);
        if size > MAX_FILE_SIZE
            || file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_SIZE
        {
            return Err(std::io::Error::other("it is past the limit of 256 MiB"));
        }
        // Drivers stop at the first NUL, and then report a baffling error, or an empty program.
        if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
            return Err(std::io::Error::other(
                "it is UTF-16, which no driver reads; save it as UTF-8",
            ));
        }
        Ok(bytes)
    };
    read().map_err(|error| Error::io("read", path, error))
}

/// Swaps the fp64 extension in pragmas if every device has only the other one.
pub(super) fn adjust_fp64_pragma(text: &mut [u8], devices: &[DeviceIdentity]) {
    let (standard, amd) = ("cl_khr_fp64", "cl_amd_fp64");
    for (lacked, had) in [(standard, amd), (amd, standard)] {
        if devices
            .iter()
            .all(|device| device.has_extension(had) && !device.has_extension(lacked))
        {
            let places: Vec<_> = memmem::find_iter(text, lacked)
                .filter(|&at| ends_in_pragma(&text[..at]))
                .collect();
            for at in places {
                text[at..at + had.len()].copy_from_slice(had.as_bytes());
            }
        }
    }
}

fn ends_in_pragma(text: &[u8]) -> bool {
    let words = ["EXTENSION", "OPENCL", "pragma", "#"];
    let before = words.iter().try_fold(text, |text, word| {
        text.trim_ascii_end().strip_suffix(word.as_bytes())
    });
    before.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adjusted(text: &str, extensions: &str) -> String {
        let device = DeviceIdentity {
            name: String::new(),
            vendor: String::new(),
            driver_version: String::new(),
            profile: String::new(),
            version: String::new(),
            extensions: extensions.into(),
            device_type: 0,
            architecture: None,
        };
        let mut text = text.as_bytes().to_vec();
        adjust_fp64_pragma(&mut text, &[device]);
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn only_pragmas_are_adjusted_and_only_when_needed() {
        let standard = "# pragma OPENCL  EXTENSION cl_khr_fp64 : enable\n#ifdef cl_khr_fp64";
        let amd = standard.replacen("khr", "amd", 1);
        assert_eq!(adjusted(standard, "cl_amd_fp64"), amd);
        assert_eq!(adjusted(&amd, "cl_khr_fp64"), standard);
        assert_eq!(adjusted(standard, "cl_amd_fp64 cl_khr_fp64"), standard);
        assert_eq!(adjusted(standard, ""), standard);
    }
}
