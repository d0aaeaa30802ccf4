//! Checking an entry against a fresh compile of its recipe.
//!
//! Rusticl gives the same bytes each time, and PoCL the same machine code. But no driver is taken
//! at its word: code counts as different only if two fresh compiles, in different folders, agree
//! with each other. Both are made in one process, because Intel's CPU runtime numbers a process's
//! compiles in its binaries: two first compiles would agree, and condemn an app's second program.

use std::collections::BTreeMap;
use std::time::Instant;

use super::recipes::Repeat;
use super::state::Worker;
use crate::common::digest::{Digest, nonce};
use crate::common::error::Result;
use crate::common::outcome::Cause;
use crate::driver::{Needs, Target, bases};
use crate::engine::{fresh_entry, refresh_time, risk, suspects};
use crate::entry::Entry;
use crate::event::{self, Event, Kind};
use crate::launch_code::load::load;
use crate::queue::{Compared, Headers};
use crate::store::remote_queue;

/// Compares all the code of `entry`, and the generic code that its base gives for every kernel.
pub(super) fn in_full(
    worker: &Worker,
    entry: &Entry,
    target: &Target,
    needs: &Needs,
) -> Result<Compared> {
    let needs = needs_of(entry, target, needs, entry.kernel_names());
    let fresh = compile(worker, entry, target, &needs, Headers::Same)?;
    let remade = remake(worker, entry, target, &needs)?;
    compare(worker, [entry, &remade], fresh, target, &needs).map(|(compared, _)| compared)
}

/// Replaces `entry` if it differs from a fresh compile, or if the driver crashes on it.
pub(super) fn check_suspect(
    worker: &Worker,
    entry: &Entry,
    target: &Target,
    needs: &Needs,
) -> Result<()> {
    let (tiers, key, started) = (&worker.engine.tiers, entry.key(), Instant::now());
    if suspects::is_cleared(tiers, entry) {
        return Ok(());
    }
    // One kernel's code is enough to show a damaged base, and all of them could take minutes.
    let sample = entry
        .kernel_names()
        .into_iter()
        .take(usize::from(entry.launches().is_empty()));
    let needs = needs_of(entry, target, needs, sample.collect());
    let mut fresh = compile(worker, entry, target, &needs, Headers::Same)?;
    let mut remade = None;
    risk::attempt(tiers, &format!("checking {key}"), &mut || {
        remade = remake(worker, entry, target, &needs).ok();
    });
    let mut difference = Some("the driver fails on it".into());
    if let Some(remade) = remade {
        let compared;
        (compared, fresh) = compare(worker, [entry, &remade], fresh, target, &needs)?;
        difference = compared.difference;
    }
    if let Some(why) = difference {
        fresh.metadata.refreshed = refresh_time(Some(entry), Cause::Damaged);
        tiers.put(&fresh)?;
        let replaced = Event::new(Kind::Replaced { why }).of(&entry.summary.name, key);
        event::record(tiers, replaced.began(started));
        remote_queue::entry_grew(tiers, key);
    }
    suspects::clear(tiers, key);
    Ok(())
}

/// All the code that `entry` has, and generic code for these `kernels`.
fn needs_of(entry: &Entry, target: &Target, needs: &Needs, kernels: Vec<String>) -> Needs {
    let mut variants = entry.launches();
    if let Some(generic) = target.code().generic_variant() {
        variants.entry(generic.into()).or_default().extend(kernels);
    }
    let all_kernels = entry.launch_files(0).next().is_some();
    Needs {
        variants,
        all_kernels,
        ..needs.clone()
    }
}

/// What the recipe of `entry` compiles to now. An app's own binary is its own source.
fn compile(
    worker: &Worker,
    entry: &Entry,
    target: &Target,
    needs: &Needs,
    headers: Headers,
) -> Result<Entry> {
    let (recipe, salt) = (&entry.recipe()?, nonce());
    let mut fresh = entry.bases_only();
    if !recipe.is_apps_binary() {
        let repeat = Repeat {
            recipe,
            files: entry,
            target,
            headers: &headers,
            salt: Some(&salt),
        };
        fresh = repeat.with_request(worker, |own| fresh_entry(&worker.engine, &own, &salt))?;
    }
    worker.generate(&mut fresh, target, needs).map(|_| fresh)
}

/// The entry's own base, with the code that the driver makes of it now.
fn remake(worker: &Worker, entry: &Entry, target: &Target, needs: &Needs) -> Result<Entry> {
    let mut remade = entry.bases_only();
    if bases(entry, target).is_ok() {
        load(
            entry,
            &entry.recipe()?.load(entry)?,
            target,
            &worker.engine.settings,
        )?;
        worker.generate(&mut remade, target, needs)?;
    }
    Ok(remade)
}

/// Compares the `stored` entry and its remade twin with `fresh`, which it gives back.
fn compare(
    worker: &Worker,
    stored: [&Entry; 2],
    fresh: Entry,
    target: &Target,
    needs: &Needs,
) -> Result<(Compared, Entry)> {
    let (old, mut new) = (
        stored.map(|own| code_in(own, target)),
        code_in(&fresh, target),
    );
    new.retain(|name, _| old.iter().any(|old| old.contains_key(name)));
    let differing = |new: &BTreeMap<String, Digest>| {
        let differs = |name, code| {
            old.iter()
                .any(|old| old.get(name).is_some_and(|own| own != code))
        };
        new.iter()
            .find(|(name, code)| differs(*name, *code))
            .map(|(name, _)| name.clone())
    };
    if differing(&new).is_some() {
        let again = |headers| compile(worker, stored[0], target, needs, headers);
        let second = code_in(
            &again(Headers::Copies).or_else(|_| again(Headers::Same))?,
            target,
        );
        new.retain(|name, code| second.get(name) == Some(code));
    }
    let has_same_kernels = match target.describes_loaded_kernels() {
        true => fresh.kernel_names() == stored[0].kernel_names(),
        false => fresh.kernels()? == stored[0].kernels()?,
    };
    let difference = match has_same_kernels {
        true => differing(&new).map(|name| format!("a fresh compile gives other code for {name}")),
        false => Some("a fresh compile has other kernels or arguments".into()),
    };
    let has_compared_code = !new.is_empty() && !fresh.recipe()?.is_apps_binary();
    Ok((
        Compared {
            difference,
            has_compared_code,
        },
        fresh,
    ))
}

/// The digest of each piece of code that every compile should give alike, by its name.
fn code_in(entry: &Entry, target: &Target) -> BTreeMap<String, Digest> {
    let mut code = BTreeMap::new();
    for (index, device) in entry.summary.devices.iter().enumerate() {
        let inside = entry
            .binary(device)
            .map(|base| target.code().repeatable_code(base));
        let native = entry.native(device).map(|bytes| ("the native code", bytes));
        let pieces = inside
            .into_iter()
            .flatten()
            .chain(native)
            .chain(entry.launch_files(index));
        code.extend(
            pieces.map(|(name, bytes)| (format!("{name} of device {index}"), Digest::of(bytes))),
        );
    }
    code
}
