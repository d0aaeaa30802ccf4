//! How the remote is reached, and whether it can be read and written.

use std::time::{Duration, Instant};

use super::super::Findings;
use crate::store::remote::{
    Backend, Extent, FailureKind, MayReplace, PROBE, TimeLimit, connect, object_name,
};
use crate::store::signing::Trust;
use crate::store::tiers::remote::RemoteTier;
use crate::{Cache, Key};

/// Longer than a build's, so that a slow remote is told from one that is down.
const WAIT: Duration = Duration::from_secs(10);

pub(super) fn check(cache: &Cache, findings: &mut Findings) {
    let Some(remote) = cache.engine.tiers.remote() else {
        return;
    };
    match connect(&remote.address) {
        Ok(backend) => check_server(remote, &*backend, findings),
        Err(failure) => findings.error(
            format_args!("{}: {failure}", remote.address),
            "correct that setting; until then every miss compiles",
        ),
    }
    if let waiting @ 1.. = cache.unsent_entries() {
        findings.warning(
            format_args!("entries that wait to be uploaded: {waiting}"),
            "the next app with the signing key sends them, and so does `clstash push`",
        );
    }
    if remote.trust.is_none() {
        findings.error(
            "no signer is trusted, so nothing is read from the remote",
            "set CLSTASH_TRUST to the public keys to accept",
        );
    }
}

fn check_server(remote: &RemoteTier, backend: &dyn Backend, findings: &mut Findings) {
    let deadline = remote.wait_budget.allowance();
    let (address, time_limit) = (&remote.address, || TimeLimit::within(WAIT.max(deadline)));
    let started = Instant::now();
    let read = backend.get(
        &object_name(&Key::of("no signature is this text")),
        Extent::Whole,
        time_limit(),
    );
    let took = started.elapsed();
    // After the request, which may have found the bucket's region. It has also met any failure.
    for fact in backend.describe().unwrap_or_default() {
        findings.ok(fact);
    }
    match read {
        Ok(_) if took > deadline && remote.timeout.is_none() => findings.warning(
            format_args!("{address} answers in {took:.1?}, and a build gives up after {deadline:?} of silence"),
            "if builds miss for that reason, set CLSTASH_REMOTE_TIMEOUT or run `clstash pull` before the app",
        ),
        Ok(_) if took > deadline => findings.error(
            format_args!("{address} answers in {took:.1?}, but a build waits only {deadline:?}"),
            "raise CLSTASH_REMOTE_TIMEOUT, or run `clstash pull` before the app",
        ),
        Ok(_) => findings.ok(format_args!("{address} answers, and can be read")),
        // Stores also say this of an absent object, to a reader who may not list.
        Err(failure) if failure.kind == FailureKind::Forbidden => findings.warning(
            format_args!("{address}: {failure}"),
            "check the credentials, and allow them to list as well as read",
        ),
        Err(failure) => {
            return findings.error(
                format_args!("{address} cannot be read: {failure}"),
                "check CLSTASH_REMOTE, its credentials and the proxy",
            );
        }
    }
    let signs = remote.signing_key.is_some();
    if !signs && remote.trust != Some(Trust::any()) {
        return findings.ok("nothing is written from here, as no signing key is set");
    }
    match backend.put(PROBE, b"written by clstash doctor\n", &MayReplace::Anything, time_limit()) {
        Ok(_) => findings.ok(format_args!("{address} can be written")),
        Err(failure) if signs => findings.error(
            format_args!("{address} cannot be written: {failure}"),
            "let these credentials write and the server store, or unset CLSTASH_SIGNING_KEY on a node that only reads",
        ),
        Err(failure) => findings.ok(format_args!("{address} cannot be written, which only `push` needs: {failure}")),
    }
}
