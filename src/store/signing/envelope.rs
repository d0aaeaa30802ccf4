//! An entry on its way between machines, bound to its key and its signer.
//!
//! ```text
//! envelope = "clstash entry" 00 00 version:u8 key:32 sha256(archive):32 seal:97 archive
//! ```
//!
//! The seal signs the 80 bytes before it. A remote stores an envelope as the object `v1-KEY`, with
//! the key in lower-case hex, and `v1-index` lists those names, one a line.

use super::{PublicKey, Rejection, SEAL_SIZE, SigningKey, Trust, check_seal, seal};
use crate::Key;
use crate::common::digest::Digest;

const MAGIC: &[u8; 15] = b"clstash entry\0\0";
const VERSION: u8 = 1;
const SIGNED_SIZE: usize = 80;
pub(crate) const HEADER_SIZE: usize = SIGNED_SIZE + SEAL_SIZE;

/// The largest envelope that is written or read: forty times hashcat's binaries, uncompressed.
pub(crate) const MAX_SIZE: u64 = 256 << 20;

/// The content of an envelope that passed every check.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Opened {
    pub archive: Vec<u8>,
    pub signer: Option<PublicKey>,
}

pub(crate) fn wrap(
    key: &Key,
    archive: &[u8],
    signer: Option<&SigningKey>,
) -> Result<Vec<u8>, Rejection> {
    if (HEADER_SIZE + archive.len()) as u64 > MAX_SIZE {
        return Err(Rejection::Oversized(MAX_SIZE));
    }
    let signed = [&MAGIC[..], &[VERSION], &key.0.0, &Digest::of(archive).0].concat();
    Ok([&signed[..], &seal(&signed, signer), archive].concat())
}

pub(crate) fn open(key: &Key, mut envelope: Vec<u8>, trust: &Trust) -> Result<Opened, Rejection> {
    if !envelope.starts_with(MAGIC) {
        // The likeliest mistake is a bare archive that was copied from a cache folder.
        let is_gzip = envelope.starts_with(&[0x1f, 0x8b]);
        return Err(if is_gzip {
            Rejection::Unsigned
        } else {
            Rejection::Foreign
        });
    }
    let (signed, rest) = envelope
        .split_first_chunk::<SIGNED_SIZE>()
        .ok_or(Rejection::Truncated)?;
    let (seal, archive) = rest.split_first_chunk().ok_or(Rejection::Truncated)?;
    if signed[15] != VERSION {
        return Err(Rejection::UnknownVersion);
    }
    let signer = check_seal(signed, seal, trust)?;
    let named = Key(Digest(std::array::from_fn(|i| signed[16 + i])));
    if named != *key {
        return Err(Rejection::Swapped(named));
    }
    if Digest::of(archive).0 != signed[48..] {
        return Err(Rejection::Altered);
    }
    envelope.drain(..HEADER_SIZE);
    Ok(Opened {
        archive: envelope,
        signer,
    })
}

#[cfg(all(test, feature = "signing"))]
mod tests {
    use super::*;

    fn signer(seed: u8) -> SigningKey {
        SigningKey::from_seed([seed; 32])
    }

    #[test]
    fn only_trusted_signers_pass() {
        let key = Key::of("a");
        let trust = Trust::keys([signer(1).public_key(), signer(2).public_key()]);
        let verdict = |signer: Option<&SigningKey>, trust| {
            open(&key, wrap(&key, b"code", signer).unwrap(), trust).map(|opened| opened.archive)
        };
        assert_eq!(verdict(Some(&signer(1)), &trust).unwrap(), b"code");
        assert_eq!(verdict(Some(&signer(2)), &trust).unwrap(), b"code");
        assert_eq!(
            verdict(Some(&signer(3)), &trust),
            Err(Rejection::UnknownSigner(signer(3).public_key()))
        );
        assert_eq!(verdict(None, &trust), Err(Rejection::Unsigned));
        let any = Trust::any();
        assert_eq!(verdict(None, &any).unwrap(), b"code");
        assert_eq!(verdict(Some(&signer(3)), &any).unwrap(), b"code");
    }

    #[test]
    fn an_envelope_serves_one_key() {
        let (a, b) = (Key::of("a"), Key::of("b"));
        let trust = Trust::keys([signer(1).public_key()]);
        let mut envelope = wrap(&a, b"code", Some(&signer(1))).unwrap();
        assert_eq!(
            open(&b, envelope.clone(), &trust),
            Err(Rejection::Swapped(a))
        );
        envelope[16..48].copy_from_slice(&b.0.0);
        assert_eq!(open(&b, envelope, &trust), Err(Rejection::BadSignature));
    }

    #[test]
    fn every_flipped_byte_and_every_cut_is_noticed() {
        let key = Key::of("a");
        for signer in [None, Some(&signer(1))] {
            let envelope = wrap(&key, b"code", signer).unwrap();
            for at in 0..envelope.len() {
                let mut flipped = envelope.clone();
                flipped[at] ^= 1;
                assert!(open(&key, flipped, &Trust::any()).is_err(), "flip at {at}");
                let cut = envelope[..at].to_vec();
                assert!(open(&key, cut, &Trust::any()).is_err(), "cut at {at}");
            }
        }
    }
}

#[cfg(all(test, not(feature = "signing")))]
mod tests {
    use super::*;

    #[test]
    fn a_signature_that_cannot_be_checked_is_refused() {
        let key = Key::of("a");
        let mut envelope = wrap(&key, b"code", None).unwrap();
        envelope[SIGNED_SIZE] = 1;
        let trust = Trust::keys([PublicKey([0; 32])]);
        assert_eq!(open(&key, envelope, &trust), Err(Rejection::CannotCheck));
    }
}
