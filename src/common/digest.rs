//! SHA-256 digests, and the key that names an entry.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The SHA-256 of some bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(#[serde(with = "hex")] pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The name of a cache entry: the SHA-256 of its signature, written as 64 hex digits.
///
/// A precision shortens it: `format!("{key:.12}")`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub(crate) Digest);

impl Key {
    pub(crate) fn of(text: impl AsRef<[u8]>) -> Self {
        Self(Digest::of(text))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Key {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| crate::Error::invalid("a key is 64 hex digits"))?;
        Ok(Self(Digest(bytes)))
    }
}

/// Sixteen hex digits that no other call, in any process, is likely to return.
pub(crate) fn nonce() -> String {
    let unique = (
        getrandom::u64(),
        std::process::id(),
        std::time::SystemTime::now(),
    );
    format!("{:.16}", Digest::of(format!("{unique:?}")))
}
