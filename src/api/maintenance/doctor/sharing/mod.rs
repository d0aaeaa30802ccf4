//! The remote, the signers that are trusted, and the signing key.

#[cfg(feature = "http")]
mod remote;

use std::path::Path;

use super::Findings;
#[cfg(feature = "signing")]
use crate::store::folder::platform;
use crate::{Cache, Setting};

pub(super) fn check(cache: &Cache, findings: &mut Findings) {
    #[cfg(feature = "http")]
    remote::check(cache, findings.about("remote"));
    findings.about("signing");
    let settings = &cache.engine.settings;
    if settings
        .trust
        .as_ref()
        .is_some_and(|trust| trust.signers().is_none())
    {
        findings.warning(
            "any entry is trusted, so whoever can write to the remote can run code here",
            "make a key with `clstash keygen`, and list its public key in CLSTASH_TRUST",
        );
    }
    #[cfg(feature = "signing")]
    if let Some(path) = &settings.signing_key {
        check_signing_key(cache, path, findings);
    }
}

#[cfg(feature = "signing")]
fn check_signing_key(cache: &Cache, path: &Path, findings: &mut Findings) {
    let fix = "set CLSTASH_SIGNING_KEY to the path of a file that `clstash keygen` wrote";
    if !path.exists() {
        return findings.error("the signing key's file does not exist", fix);
    }
    let public = match crate::SigningKey::open(path) {
        Ok(key) => key.public_key(),
        Err(error) => return findings.error(error, fix),
    };
    let trusted = cache
        .engine
        .settings
        .trust
        .as_ref()
        .and_then(|trust| trust.signers());
    match trusted.is_some_and(|keys| !keys.contains(&public)) {
        true => findings.warning(
            "what this machine signs, it does not trust",
            format_args!("add {public} to CLSTASH_TRUST"),
        ),
        false => findings.ok(format_args!("this machine signs as {public}")),
    }
    if path
        .metadata()
        .is_ok_and(|file| platform::anyone_has_access(&file))
    {
        let path = path.display();
        findings.warning(
            format_args!("every user has access to the signing key {path}"),
            "run `chmod 600` on it",
        );
    }
}

/// A signing key that names no file may be the key itself.
pub(super) fn hide_pasted_key(settings: &mut [Setting]) {
    for Setting { name, value, .. } in settings {
        if *name == "signing_key" && !value.is_empty() && !Path::new(value).exists() {
            *value = "(no such file)".into();
        }
    }
}
