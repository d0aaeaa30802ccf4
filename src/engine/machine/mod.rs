//! The machine's part of a signature: who compiles, and with which files and variables.

mod built_ins;
mod file_ids;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use self::built_ins::Listing;
use self::file_ids::{library_id, mentions};
use super::request::Request;
use crate::common::digest::Digest;
use crate::common::outcome::{Cause, Reason};
use crate::driver::{self, PossibleVariables, Target};
use crate::entry::{BuiltIns, Entry};
use crate::host::mutex::lock;
use crate::key::signature::{Field, machine_fields};
use crate::opencl::{Library, Platform, layer_beneath};
use crate::recipe::{Input, spirv};
use crate::store::tiers::Tiers;

/// A driver's compiler. Its libraries and settings are fixed once it is loaded.
struct Identified {
    /// Each library's name and id.
    libraries: Vec<(String, String)>,
    library_paths: Vec<PathBuf>,
    settings: Vec<(String, String)>,
    built_in_paths: Vec<PathBuf>,
    built_ins: Listing,
    /// Only for a driver that we do not know.
    possible_variables: Option<PossibleVariables>,
    layer_beneath: Option<PathBuf>,
}

/// The fields of a signature that describe `target` as this process has it, with `variables`.
pub(super) fn machine(
    tiers: &Tiers,
    target: &Target,
    variables: &BTreeMap<String, String>,
) -> Result<Vec<Field>, Reason> {
    let compiler = identify(tiers, target)?;
    if let Some(layer) = &compiler.layer_beneath {
        return Err(unsettled(format!(
            "the layer {} lies between clstash and the driver, and could change any build; \
             list it after clstash's layer in OPENCL_LAYERS",
            layer.display()
        )));
    }
    let mut variables = variables.clone();
    let mut changed = target.driver.changed_variable();
    if let Some(possible) = &compiler.possible_variables {
        variables.extend(possible_values(possible)?);
        changed = changed.or_else(|| driver::changed_variable(|name| possible.includes(name), &[]));
    }
    if let Some(name) = changed {
        return Err(was_changed(&name));
    }
    let (shown, private): (BTreeMap<_, _>, _) = (variables.into_iter())
        .partition(|(name, value)| target.driver.may_show_variable(name, value));
    let mut fields = machine_fields(
        &target.platform_identity,
        &target.kinds,
        &compiler.libraries,
        &compiler.settings,
        &shown,
    );
    fields.extend(private.into_iter().map(|(name, value)| {
        let digest = Digest::of(format!("{name}={value}"));
        Field::new("private", name, digest.to_string())
    }));
    Ok(fields)
}

/// Call before a compile that will be stored. Fails if the driver would use an earlier value.
pub(super) fn check_kept_variables(target: &Target) -> Result<(), Reason> {
    let outdated = (target.driver.variables.outdated)(target);
    outdated.map_or(Ok(()), |name| Err(was_changed(name)))
}

fn was_changed(variable: &str) -> Reason {
    unsettled(format!(
        "the app changed {variable} while it ran, and the driver may have kept an earlier value"
    ))
}

/// Fails if one of them could make the driver read a header, since it is not known how it would.
fn possible_values(possible: &PossibleVariables) -> Result<BTreeMap<String, String>, Reason> {
    let variables = driver::variables(|name| possible.includes(name));
    let names_headers = |value: &str| {
        let starts = [
            "-I",
            "-include",
            "-imacros",
            "-isystem",
            "-iquote",
            "-idirafter",
        ];
        (value.split_whitespace()).any(|word| starts.iter().any(|start| word.starts_with(start)))
    };
    match variables.iter().find(|(_, value)| names_headers(value)) {
        Some((name, _)) => Err(unsettled(format!(
            "this driver is unknown, and {name} may tell it where to find headers"
        ))),
        None => Ok(variables),
    }
}

/// The fields that tell how the request's program is kept whole in its binary. Fails if it cannot be.
pub(super) fn binary_fields(request: &Request) -> Result<Vec<Field>, Reason> {
    let (driver, recipe) = (request.target.driver, &request.recipe);
    if let Some(loss) = (driver.binaries.lose)(recipe) {
        return Err(unsettled(format!(
            "on this driver, the program's binary does not tell {loss}"
        )));
    }
    let has_new_defaults = !driver.binaries.keep_constants
        && matches!(&recipe.input, Input::Il { module, constants } if spirv::with_defaults(module, constants).is_some());
    let field = || Field::new("binary", "constants", "written into the module");
    Ok(Vec::from_iter(has_new_defaults.then(field)))
}

/// What an entry that is compiled now records of the driver's own headers and bitcode.
pub(super) fn built_ins(tiers: &Tiers, target: &Target) -> Option<BuiltIns> {
    Listing::of(&identify(tiers, target).ok()?.built_in_paths).record(tiers)
}

/// Fails if `entry` was compiled with other headers or bitcode than the driver has now.
pub(super) fn check_built_ins(tiers: &Tiers, target: &Target, entry: &Entry) -> Result<(), Reason> {
    let (compiler, recorded) = (identify(tiers, target)?, entry.metadata.built_ins.as_ref());
    let matches = |files: &Listing| files.matches(tiers, recorded, &compiler.library_paths);
    // The second look is for files that have changed since this process took its first.
    if matches(&compiler.built_ins) || matches(&Listing::of(&compiler.built_in_paths)) {
        return Ok(());
    }
    let text = "the driver's own headers or bitcode changed";
    Err(Reason::new(Cause::DriverChanged, text))
}

/// This is done once for each platform.
fn identify(tiers: &Tiers, target: &Target) -> Result<Arc<Identified>, Reason> {
    static KNOWN: LazyLock<Mutex<HashMap<Platform, Arc<Identified>>>> =
        LazyLock::new(Mutex::default);
    if let Some(known) = lock(&KNOWN).get(&target.platform) {
        return Ok(known.clone());
    }
    let (driver, platform) = (target.driver, &target.platform_identity);
    let mut compiler = driver.compiler(target.platform, platform);
    let needs_search = driver.variables.are_unlisted || compiler.doubt.is_some();
    let possible =
        needs_search.then(|| driver::search(&mut compiler, platform, |file| mentions(tiers, file)));
    let libraries = compiler.files.iter().map(|file| name_and_id(tiers, file));
    let found = Arc::new(Identified {
        libraries: libraries.collect::<Result<_, _>>()?,
        library_paths: compiler.files.into_iter().map(|file| file.path).collect(),
        settings: compiler.settings,
        built_ins: Listing::of(&compiler.built_ins),
        built_in_paths: compiler.built_ins,
        possible_variables: possible.filter(|_| driver.variables.are_unlisted),
        layer_beneath: layer_beneath(target.context.api()),
    });
    lock(&KNOWN).insert(target.platform, found.clone());
    Ok(found)
}

/// The name is without the version, which depends on how the library was opened.
fn name_and_id(tiers: &Tiers, library: &Library) -> Result<(String, String), Reason> {
    let file_name = library
        .path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let name = file_name.split(".so").next().unwrap_or_default().to_owned();
    let id = library_id(tiers, library).map_err(|error| {
        let path = library.path.display();
        unsettled(format!(
            "cannot identify the compiler library {path}: {error}"
        ))
    })?;
    Ok((name, id))
}

fn unsettled(text: String) -> Reason {
    Reason::new(Cause::Unsettled, text)
}
