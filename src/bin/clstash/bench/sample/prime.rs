//! Filling a primed folder.

use std::fs;
use std::io;

use anyhow::Context;
use clstash::{Finishing, OutcomeKind};
use flate2::read::GzDecoder;

use super::raw::{self, Input};
use super::{Bench, with_helper};
use crate::bench::primed::{Facts, private_cache};

pub(super) fn prime(bench: &Bench) -> anyhow::Result<()> {
    let (subject, primed) = (&bench.setup.subject, &bench.setup.primed);
    let describe = subject.describer()?;
    let cache = with_helper(private_cache(&primed.cache()), bench.helper()?);
    let predicted = describe(&cache.clone().build(), &bench.context)?.predict()?;
    if predicted.outcome.kind() == OutcomeKind::Hit && primed.facts().is_ok() {
        return Ok(());
    }
    let cache = cache.finishing(Finishing::Later).build();
    let program = describe(&cache, &bench.context)?.build()?;

    // A shape that was named has to prove itself without the help of a launch.
    let shape = bench.setup.launch.as_ref().and_then(|launch| launch.local);
    if !subject.shapes.iter().any(|&named| Some(named) == shape) {
        bench.launch(&program)?;
    }
    program.finish()?;

    let entry = program.entry_path();
    let entry = entry.with_context(|| format!("nothing was stored ({})", program.outcome()))?;
    let packed = fs::read(&entry)?;
    let code = describe(&cache, &bench.context)?.code_in(&packed)?;
    fs::write(primed.final_code(), code)?;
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

/// This takes a build of its own. Asking PoCL for a binary has it compile every kernel, and an
/// entry would collect that code, which no app's entry has.
pub(super) fn save_plain_binary(bench: &Bench) -> anyhow::Result<()> {
    let (primed, facts) = (&bench.setup.primed, bench.setup.primed.facts()?);
    let options = raw::Options::new(&facts.options, facts.input(), &bench.device()?)?;
    let program = raw::build(
        &bench.context,
        facts.input(),
        &fs::read(primed.input())?,
        &options,
    )?;
    let binaries = cl3::program::get_program_info(program, cl3::program::CL_PROGRAM_BINARIES);
    let binaries = binaries
        .map_err(raw::failure("getting the binary"))?
        .to_vec_vec_uchar();
    let whole = tempfile::NamedTempFile::new_in(&primed.0)?.into_temp_path();
    fs::write(
        &whole,
        binaries.first().context("the driver gave no binary")?,
    )?;
    Ok(whole.persist(primed.plain_binary())?)
}

impl Facts {
    pub(super) fn input(&self) -> Input {
        if self.is_module {
            Input::Module
        } else {
            Input::Source
        }
    }
}
