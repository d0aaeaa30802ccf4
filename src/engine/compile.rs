//! Handing a recipe to the driver's compiler.

use std::sync::Arc;
use std::time::Duration;

use super::clock;
use super::request::{Part, Request};
use super::staging::Staging;
use crate::common::digest::{Digest, nonce};
use crate::common::error::{Error, Result};
use crate::opencl::Handle;
use crate::recipe::options::{self, salt_option};
use crate::recipe::{Embedded, Input, Step, spirv};
use crate::store::tiers::Tiers;

/// What the driver's compiler gave.
pub(super) struct CompilerOutput {
    pub handle: Handle,
    /// One for each kind of device.
    pub logs: Vec<String>,
    pub time: Duration,
}

/// Compiles `request`. With one `salt`, the driver is given the same text every time.
pub(super) fn compile(
    tiers: &Tiers,
    request: &Request,
    salt: Option<&str>,
) -> Result<CompilerOutput> {
    let (compiled, time) = clock::timed(|| {
        let mut staging = Staging::new(tiers.writable().filter(|_| request.cached));
        let compiled = compile_staged(request, salt, &mut staging);
        if staging.is_intact() {
            return compiled;
        }
        // The cache was deleted under the compiler, which may then have read other headers.
        compile_staged(request, Some(&nonce()), &mut Staging::new(None))
    });
    compiled.map(|(handle, logs)| CompilerOutput { handle, logs, time })
}

fn compile_staged(
    request: &Request,
    salt: Option<&str>,
    staging: &mut Staging,
) -> Result<(Handle, Vec<String>)> {
    let (target, recipe) = (&request.target, &request.recipe);
    let (context, devices) = (&target.context, &target.devices);
    let (handle, result) = match &recipe.input {
        Input::Source { text, embedded } => {
            let options = source_options(request, embedded, salt, staging)?;
            let handle = Handle::from_source(context, text)?;
            // PoCL asks the dynamic linker under its compiler's lock, so it deadlocks with a
            // constructor that builds. One that began during our look-up must finish first.
            if salt.is_some() {
                crate::host::wait_for_plugins();
            }
            let result = run_step(request, &handle, &options, embedded);
            (Some(handle), result)
        }
        Input::Il { module, constants } => {
            let needs_defaults = salt.is_some() && !target.driver.binaries.keep_constants;
            let changed = needs_defaults.then(|| spirv::with_defaults(module, constants));
            let handle = Handle::from_il(context, changed.flatten().as_deref().unwrap_or(module))?;
            constants
                .iter()
                .try_for_each(|(id, value)| handle.specialize(*id, value))?;
            let mut options = Vec::from_iter(salt.map(salt_option));
            options.extend(target.driver.fixed_option());
            let options = recipe.options_after(&options);
            let result = run_step(request, &handle, &options, &Embedded::new());
            (Some(handle), result)
        }
        Input::Binaries(_) => return Err(Error::invalid("binaries have no source to compile")),
        Input::Parts => match link(request, salt)? {
            Ok(handle) => (Some(handle), Ok(())),
            Err((error, handle)) => (handle, Err(error)),
        },
    };
    let log =
        |&device| staging.restore_paths(handle.as_ref().map(|h| h.log(device)).unwrap_or_default());
    let logs = target.by_kind(devices.iter().map(log));
    result.map_err(|error| error.with_logs(target.logs(&logs)))?;
    let handle = handle.ok_or_else(|| Error::invalid("the driver gave no program"))?;
    Ok((handle, logs))
}

fn source_options(
    request: &Request,
    embedded: &Embedded,
    salt: Option<&str>,
    staging: &mut Staging,
) -> Result<String> {
    let recipe = &request.recipe;
    let seed = salt.map_or_else(|| unsalted_seed(request, embedded), str::to_owned);
    let mut options = Vec::from_iter(request.target.driver.fixed_option());
    // `clCompileProgram` takes headers as programs. `clBuildProgram` needs them on disk.
    if recipe.step == Step::Build && !embedded.is_empty() {
        options.push(staging.write_headers(embedded, &seed)?);
    }
    for option in recipe.options.iter().filter(|_| recipe.typed.is_none()) {
        options.push(staging.make_passable(option, &seed)?);
    }
    // An uncached build is left as it is, unless we hid a difference from the driver.
    if salt.is_some() || !embedded.is_empty() || staging.has_aliases() {
        options.insert(0, salt_option(&seed));
    }
    Ok(match recipe.typed {
        Some(_) => recipe.options_after(&options),
        None => options::join(&options),
    })
}

/// A link's program, or its error with the program that holds the log, if the driver made one.
type Linked = Result<Handle, (Error, Option<Handle>)>;

fn link(request: &Request, salt: Option<&str>) -> Result<Linked> {
    let target = &request.target;
    // Not every driver takes a macro here. Taking a base needs one, for a folder of its own.
    let salt =
        salt.filter(|_| request.recipe.is_executable() && target.code().spoils_programs(target));
    let ours = salt.map(|salt| [Some(salt_option(salt)), target.driver.fixed_option()]);
    let options = request
        .recipe
        .options_after(&Vec::from_iter(ours.into_iter().flatten().flatten()));
    let link = |parts: &[&Handle]| Handle::link(&target.context, &target.devices, &options, parts);
    let parts = request.parts.iter().map(|part| part.handle());
    let parts = parts.collect::<Result<Vec<_>>>()?;
    // Those that the driver has compiled stay.
    let link_anew = || {
        let again = |part: &Arc<dyn Part>| part.is_hit().then(|| part.compile_again()).transpose();
        let fresh = request
            .parts
            .iter()
            .map(again)
            .collect::<Result<Vec<_>>>()?;
        let both = fresh.iter().zip(&parts);
        Ok(link(&Vec::from_iter(
            both.map(|(new, old)| new.as_ref().unwrap_or(old)),
        )))
    };
    if target.driver.binaries.objects_lose_arguments {
        return link_anew().or_else(|_: Error| Ok(link(&parts)));
    }
    let (error, failed) = match link(&parts) {
        Err(failure) if request.parts.iter().any(|part| part.is_hit()) => failure,
        linked => return Ok(linked),
    };
    // A driver may take an object's binary, and refuse it only now.
    link_anew().or_else(|why| {
        let (kind, message) = (error.kind(), format!("{error}, and {why}"));
        Ok(Err((error.reworded(kind, message), failed)))
    })
}

fn run_step(request: &Request, handle: &Handle, options: &str, embedded: &Embedded) -> Result<()> {
    let target = &request.target;
    if request.recipe.step == Step::Build {
        return handle.build(&target.devices, options);
    }
    let header = |(name, text): (&'_ String, &Arc<[u8]>)| {
        Handle::from_source(&target.context, text).map(|header| (name.clone(), header))
    };
    let headers = embedded.iter().map(header).collect::<Result<Vec<_>>>()?;
    handle.compile(&target.devices, options, &headers)
}

/// Stands for what staging keeps from the driver's cache: folders' paths and embedded headers.
fn unsalted_seed(request: &Request, embedded: &Embedded) -> String {
    let headers: Vec<_> = embedded
        .iter()
        .map(|(name, text)| (name, Digest::of(text)))
        .collect();
    format!(
        "{:.16}",
        Digest::of(format!("{:?} {headers:?}", request.recipe.options))
    )
}
