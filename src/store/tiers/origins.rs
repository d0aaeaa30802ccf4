//! Whose code an entry holds, so that this machine signs only what it trusts.
//!
//! An entry notes the signer of each object or bundle that added to it. The notes stay here: what
//! is sent has only its sender's signature.

use crate::Key;
use crate::entry::{Damage, Entry, EntryState, Level, Origin};
use crate::store::signing::envelope::Opened;
use crate::store::signing::{PublicKey, Trust};

/// Verifies an archive from a bundle or a remote, and refuses one that has no binaries.
/// `is_from_anyone` says that whoever can write to the remote could have made it.
pub(crate) fn unpack(opened: &Opened, key: Key, is_from_anyone: bool) -> Result<Entry, Damage> {
    let mut entry = Entry::read(opened.archive.as_slice(), key)?;
    let signer = opened.signer.map(|signer| signer.to_string());
    entry.metadata.origins = [Origin {
        signer,
        is_from_anyone,
    }]
    .into();
    match entry.summary.state {
        EntryState::Pending if !entry.signature.is_record() => {
            Err(Damage("it holds no binaries".into()))
        }
        _ => Ok(entry),
    }
}

/// Packs an entry for another machine, without the notes of where its code came from.
pub(crate) fn repack(mut entry: Entry, level: Level) -> Result<Vec<u8>, Damage> {
    entry.metadata.origins.clear();
    entry.to_bytes(level)
}

/// Why `signer` must not sign `entry`, given whom this machine trusts now.
///
/// Where the trust lists keys, those count. Where it lists none, so does whatever the user chose
/// at the time: a bundle, or a key that was listed then. `any` vouches for nothing on a remote.
pub(crate) fn objection(entry: &Entry, signer: PublicKey, trust: Option<&Trust>) -> Option<String> {
    let listed = trust.and_then(Trust::signers);
    let trusted = listed.into_iter().flatten().chain([&signer]);
    let trusted = Vec::from_iter(trusted.map(|key| Some(key.to_string())));
    let is_trusted = |origin: &&Origin| {
        trusted.contains(&origin.signer) || (listed.is_none() && !origin.is_from_anyone)
    };
    let stranger = entry
        .metadata
        .origins
        .iter()
        .find(|origin| !is_trusted(origin))?;
    let (code, remedy) = match &stranger.signer {
        Some(key) => (
            format!("code signed by {key}"),
            "list that key in CLSTASH_TRUST, or ",
        ),
        None => ("code that arrived unsigned".into(), ""),
    };
    Some(format!(
        "it holds {code}, which this machine will not sign: {remedy}remove the entry and build it from source"
    ))
}
