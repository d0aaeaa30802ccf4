//! A signature as it is stored: `01`, an Ed25519 public key (32 bytes) and its signature (64;
//! RFC 8032, verified strictly). An unsigned seal is all zeros.
//!
//! Every sealed message starts with its format's name and version, so a signature made for one
//! format is worthless in another.

use super::{PublicKey, SigningKey, Trust};
use crate::Key;
use crate::common::outcome::Cause;

pub(crate) const SEAL_SIZE: usize = 1 + 32 + 64;
const UNSIGNED: [u8; SEAL_SIZE] = [0; SEAL_SIZE];
const ED25519: u8 = 1;

/// Why bytes from elsewhere were not accepted. Each message follows a noun: "the entry …".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Rejection {
    #[error("is not in clstash's format")]
    Foreign,
    #[error("is in a format that this release of clstash does not know")]
    UnknownVersion,
    #[error("is cut short")]
    Truncated,
    #[error("was altered or damaged")]
    Altered,
    #[error("was swapped: it belongs to key {0:.12}")]
    Swapped(Key),
    #[error("is larger than the limit of {}", bytesize::ByteSize(*.0))]
    Oversized(u64),
    #[error("is unsigned")]
    Unsigned,
    #[error("is signed by {0}, which is not trusted")]
    UnknownSigner(PublicKey),
    #[error("was altered: its signature does not match")]
    BadSignature,
    #[error("cannot be checked: clstash was built without its `signing` feature")]
    CannotCheck,
}

impl Rejection {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Foreign
            | Self::UnknownVersion
            | Self::Truncated
            | Self::Altered
            | Self::Swapped(_) => Cause::Damaged,
            Self::Oversized(_) => Cause::Limit,
            Self::Unsigned | Self::UnknownSigner(_) | Self::BadSignature | Self::CannotCheck => {
                Cause::Untrusted
            }
        }
    }
}

pub(crate) fn seal(message: &[u8], signer: Option<&SigningKey>) -> [u8; SEAL_SIZE] {
    let mut seal = UNSIGNED;
    if let Some(signer) = signer {
        let (public, signature) = signer.sign(message);
        seal[0] = ED25519;
        seal[1..33].copy_from_slice(&public.0);
        seal[33..].copy_from_slice(&signature);
    }
    seal
}

/// Returns the signer, if there is one and this build could confirm it.
///
/// A signature that is present must hold even where none is needed: a broken one is damage.
pub(crate) fn check_seal(
    message: &[u8],
    seal: &[u8; SEAL_SIZE],
    trust: &Trust,
) -> Result<Option<PublicKey>, Rejection> {
    if *seal == UNSIGNED {
        return trust
            .signers()
            .map_or(Ok(None), |_| Err(Rejection::Unsigned));
    }
    if seal[0] != ED25519 {
        return Err(Rejection::BadSignature);
    }
    let signer = PublicKey(std::array::from_fn(|i| seal[1 + i]));
    let signature = std::array::from_fn(|i| seal[33 + i]);
    match (signer.signed(message, &signature), trust.signers()) {
        (Some(false), _) => Err(Rejection::BadSignature),
        (Some(true), Some(keys)) if !keys.contains(&signer) => {
            Err(Rejection::UnknownSigner(signer))
        }
        (Some(true), _) => Ok(Some(signer)),
        (None, Some(_)) => Err(Rejection::CannotCheck),
        (None, None) => Ok(None),
    }
}
