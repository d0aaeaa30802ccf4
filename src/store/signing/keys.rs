//! Ed25519 keys, as text and as files. A key file holds [`SECRET_PREFIX`] and the seed's 64 hex digits.

use std::fmt;
#[cfg(feature = "signing")]
use std::io;
use std::path::Path;
use std::str::FromStr;

use crate::common::error::{Error, ErrorKind, Result};
#[cfg(feature = "signing")]
use std::{fs::File, io::Read, io::Write};

const PUBLIC_PREFIX: &str = "ed25519:";
const SECRET_PREFIX: &str = "clstash-secret-ed25519:";

/// The public half of a [`SigningKey`], written as `ed25519:` and 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicKey(pub(super) [u8; 32]);

impl PublicKey {
    /// Whether this key signed `message`; `None` in a build that cannot tell.
    #[cfg(feature = "signing")]
    pub(super) fn signed(&self, message: &[u8], signature: &[u8; 64]) -> Option<bool> {
        let verdict = ed25519_dalek::VerifyingKey::from_bytes(&self.0)
            .and_then(|key| key.verify_strict(message, &signature.into()));
        Some(verdict.is_ok())
    }

    #[cfg(not(feature = "signing"))]
    pub(super) fn signed(&self, _message: &[u8], _signature: &[u8; 64]) -> Option<bool> {
        None
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC_PREFIX}{}", hex::encode(self.0))
    }
}

impl serde::Serialize for PublicKey {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    /// The error never repeats the text, which may be a secret.
    fn from_str(text: &str) -> Result<Self> {
        if is_secret(text) {
            return Err(Error::invalid(
                "that is a secret key; `clstash keygen --show FILE` prints its public key",
            ));
        }
        key_bytes(text.trim(), PUBLIC_PREFIX)
            .map(Self)
            .ok_or_else(|| {
                Error::invalid(
                    "a public key is `ed25519:` and 64 hex digits, as `clstash keygen` prints it",
                )
            })
    }
}

/// Whether `text` holds a secret key, and so must not be shown.
pub(crate) fn is_secret(text: &str) -> bool {
    text.contains(SECRET_PREFIX)
}

fn key_bytes(text: &str, prefix: &str) -> Option<[u8; 32]> {
    hex::FromHex::from_hex(text.strip_prefix(prefix)?).ok()
}

/// The secret key that signs bundles and remote entries. Making one takes the `signing` feature.
pub struct SigningKey(Secret);

#[cfg(feature = "signing")]
type Secret = ed25519_dalek::SigningKey;
#[cfg(not(feature = "signing"))]
type Secret = std::convert::Infallible;

#[cfg(not(feature = "signing"))]
impl SigningKey {
    pub(crate) fn public_key(&self) -> PublicKey {
        match self.0 {}
    }
}

#[cfg(feature = "signing")]
impl SigningKey {
    /// Makes a new key and saves it in a new file that only its owner can read.
    ///
    /// # Errors
    ///
    /// Fails if the file exists or cannot be written, or if the system has no random numbers.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|error| Error::new(ErrorKind::Io, error))?;
        let key = Self::from_seed(seed);
        key.save(path).map_err(|error| about(path, error))?;
        Ok(key)
    }

    /// Reads a file that [`create`](Self::create) or `clstash keygen` wrote.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read or holds no key. The message never shows its content.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if is_secret(&path.to_string_lossy()) {
            return Err(Error::invalid(
                "the signing key must be the path of a key's file, not the key itself",
            ));
        }
        Self::read(path).map_err(|error| about(path, error))
    }

    /// The key that readers list in `CLSTASH_TRUST`.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub(crate) fn from_seed(seed: [u8; 32]) -> Self {
        Self(Secret::from_bytes(&seed))
    }

    pub(super) fn sign(&self, message: &[u8]) -> (PublicKey, [u8; 64]) {
        let signature = ed25519_dalek::Signer::sign(&self.0, message);
        (self.public_key(), signature.to_bytes())
    }

    fn save(&self, path: &Path) -> io::Result<()> {
        // A temporary file is private from its creation, and appears whole or not at all.
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        writeln!(file, "# Keep secret. Public key: {}", self.public_key())?;
        writeln!(file, "{SECRET_PREFIX}{}", hex::encode(self.0.as_bytes()))?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        Ok(())
    }

    fn read(path: &Path) -> io::Result<Self> {
        let mut text = String::new();
        File::open(path)?.take(4096).read_to_string(&mut text)?;
        text.trim_start_matches('\u{feff}')
            .split_whitespace()
            .find_map(|word| key_bytes(word, SECRET_PREFIX))
            .map(Self::from_seed)
            .ok_or_else(|| {
                let problem = "holds no secret key; `clstash keygen` makes one";
                io::Error::new(io::ErrorKind::InvalidData, problem)
            })
    }
}

#[cfg(not(feature = "signing"))]
impl SigningKey {
    pub(crate) fn open(_path: impl AsRef<Path>) -> Result<Self> {
        Err(Error::new(
            ErrorKind::Setting,
            "cannot sign: clstash was built without its `signing` feature",
        ))
    }

    pub(super) fn sign(&self, _message: &[u8]) -> (PublicKey, [u8; 64]) {
        match self.0 {}
    }
}

#[cfg(feature = "signing")]
fn about(path: &Path, error: io::Error) -> Error {
    let message = format!("signing key {}: {error}", path.display());
    Error::new(ErrorKind::Io, message).caused_by(&error)
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigningKey").finish_non_exhaustive()
    }
}

#[cfg(all(test, feature = "signing"))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_key_file_is_private_and_never_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key");
        let public = SigningKey::create(&path).unwrap().public_key();
        let again = SigningKey::create(&path).unwrap_err();
        assert_eq!(again.io_kind(), Some(io::ErrorKind::AlreadyExists));
        assert_eq!(SigningKey::open(&path).unwrap().public_key(), public);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = fs::metadata(&path).unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o600);
        }
    }

    #[test]
    fn a_key_file_survives_editors_and_secret_stores() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key");
        let public = SigningKey::create(&path).unwrap().public_key();
        let text = fs::read_to_string(&path).unwrap();
        for saved in [
            text.replace('\n', "\r\n"),
            text.replace('\n', " "),
            format!("\u{feff}{}", text.lines().last().unwrap()),
        ] {
            fs::write(&path, saved).unwrap();
            assert_eq!(SigningKey::open(&path).unwrap().public_key(), public);
        }
    }

    #[test]
    fn a_secret_in_the_wrong_place_is_not_repeated() {
        let secret = format!("{SECRET_PREFIX}{}", "ab".repeat(32));
        for message in [
            SigningKey::open(&secret).unwrap_err().to_string(),
            secret.parse::<PublicKey>().unwrap_err().to_string(),
            format!("{:?}", SigningKey::from_seed([0xab; 32])),
        ] {
            assert!(!message.contains("abab"), "{message}");
        }
    }
}
