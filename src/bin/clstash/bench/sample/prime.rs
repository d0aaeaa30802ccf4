//! Filling a primed folder, with one compile for all kinds of sample.

use std::fs;
use std::io;

use anyhow::Context;
use clstash::{Archive, Finishing, Mode, OutcomeKind};
use flate2::read::GzDecoder;

use super::{Bench, with_helper};
use crate::bench::primed::{Facts, private_cache};

pub(super) fn prime(bench: &Bench) -> anyhow::Result<()> {
    let (subject, primed) = (&bench.setup.subject, &bench.setup.primed);
    let describe = subject.describer()?;
    let cache = with_helper(private_cache(&primed.cache()), bench.helper()?);
    let predicted = describe(&cache.clone().build(), &bench.context)?.predict()?;
    let mode = match predicted.outcome.kind() {
        OutcomeKind::Hit if primed.facts().is_ok() => return Ok(()),
        // A run was cut short, and only a compile gives the plain binary.
        OutcomeKind::Hit => Mode::Refresh,
        _ => Mode::On,
    };
    let cache = cache.mode(mode).finishing(Finishing::Later).build();
    let program = describe(&cache, &bench.context)?.build()?;
    fs::write(primed.plain_binary(), program.binaries()?.remove(0))?;

    // A shape that was named has to prove itself without the help of a launch.
    let shape = bench.setup.launch.as_ref().and_then(|launch| launch.local);
    if !subject.shapes.iter().any(|&named| Some(named) == shape) {
        bench.launch(&program)?;
    }
    program.finish()?;

    let entry = program.entry_path();
    let entry = entry.with_context(|| format!("nothing was stored ({})", program.outcome()))?;
    let packed = fs::read(&entry)?;
    let archive = Archive::read(packed.as_slice())?;
    let (name, binary) = archive.binaries().next().context("the entry is empty")?;
    fs::write(
        primed.final_code(),
        archive.native_code(name).unwrap_or(binary),
    )?;
    match program.source() {
        Some(source) => fs::write(primed.input(), source)?,
        None => fs::write(primed.input(), fs::read(&subject.file)?)?,
    }
    primed.write_facts(&Facts {
        options: program.options(),
        is_module: program.source().is_none(),
        entry: entry.strip_prefix(&primed.0)?.into(),
        unpacked_entry_bytes: io::copy(&mut GzDecoder::new(packed.as_slice()), &mut io::sink())?,
    })
}
