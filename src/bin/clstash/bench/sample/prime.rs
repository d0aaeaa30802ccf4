//! Filling a primed folder.

use std::fs;
use std::io;

use anyhow::Context;
use clstash::{Finishing, OutcomeKind};
use flate2::read::GzDecoder;

use super::raw::{self, Input};
use super::{
    Bench, CACHE, FACTS, FINAL_CODE, Facts, INPUT, PLAIN_BINARY, private_cache, with_helper,
};

pub(super) fn prime(bench: &Bench) -> anyhow::Result<()> {
    let (subject, primed) = (&bench.order.subject, &bench.order.primed);
    let describe = subject.describer()?;
    let cache = with_helper(private_cache(&primed.join(CACHE)), bench.helper()?);
    let predicted = describe(&cache.clone().build(), &bench.context)?.predict()?;
    if predicted.outcome.kind() == OutcomeKind::Hit && bench.order.facts().is_ok() {
        return Ok(());
    }
    let cache = cache.finishing(Finishing::Later).build();
    let program = describe(&cache, &bench.context)?.build()?;

    // A shape that was named has to prove itself without the help of a launch.
    let shape = bench.order.launch.as_ref().and_then(|launch| launch.local);
    if !subject.shapes.iter().any(|&named| Some(named) == shape) {
        bench.launch(&program)?;
    }
    program.finish()?;

    let entry = program.entry_path();
    let entry = entry.with_context(|| format!("nothing was stored ({})", program.outcome()))?;
    let packed = fs::read(&entry)?;
    let code = describe(&cache, &bench.context)?.code_in(&packed)?;
    fs::write(primed.join(FINAL_CODE), code)?;
    let (input, bytes) = match program.source() {
        Some(source) => (Input::Source, Vec::from(source)),
        None => (Input::Module, fs::read(&subject.file)?),
    };
    fs::write(primed.join(INPUT), bytes)?;
    let facts = Facts {
        options: program.options(),
        input,
        entry: entry.strip_prefix(primed)?.into(),
        unpacked_entry_bytes: io::copy(&mut GzDecoder::new(packed.as_slice()), &mut io::sink())?,
    };
    Ok(fs::write(primed.join(FACTS), serde_json::to_vec(&facts)?)?)
}

/// This takes a build of its own. Asking PoCL for a binary has it compile every kernel, and an
/// entry would collect that code, which no app's entry has.
pub(super) fn save_plain_binary(bench: &Bench) -> anyhow::Result<()> {
    let (primed, facts) = (&bench.order.primed, bench.order.facts()?);
    let options = raw::Options::new(&facts.options, facts.input, &bench.device()?)?;
    let input = fs::read(primed.join(INPUT))?;
    let program = raw::build(&bench.context, facts.input, &input, &options)?;
    let binaries = cl3::program::get_program_info(program, cl3::program::CL_PROGRAM_BINARIES);
    let binaries = binaries
        .map_err(raw::failure("getting the binary"))?
        .to_vec_vec_uchar();
    let whole = tempfile::NamedTempFile::new_in(primed)?.into_temp_path();
    let binary = binaries.first().context("the driver gave no binary")?;
    fs::write(&whole, binary)?;
    Ok(whole.persist(primed.join(PLAIN_BINARY))?)
}
