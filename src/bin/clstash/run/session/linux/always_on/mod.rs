//! `clstash enable` and `clstash disable`.
//!
//! Loaders are told of a link to the layer, and pass over one that leads nowhere. So removing the
//! link turns the cache off at once, even in open sessions, and removing the package breaks nothing.

mod changes;
mod places;

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use clstash::plumbing::exclusion_marker;

use super::loader;
use crate::args::Global;
use crate::output::{self, Usage};
use crate::run::Scope;
use crate::run::session::layer;
use changes::{Changes, Verb, tell};
use places::Places;

pub fn enable(scope: &Scope, global: &Global) -> anyhow::Result<ExitCode> {
    let places = Places::to_change(scope.system)?;
    if let Some(app) = &scope.app {
        return set_excluded(&places, app, false, global);
    }
    let layer = layer::find()?.canonicalize()?;
    if scope.system {
        check_fit_for_all_users(&layer)?;
    }
    let files = places.files(&places.link(), loader::reads_layer_folder())?;
    let mut changes = Changes::load(&places.record());
    changes.link(&places.link(), &layer)?;
    let mut has_failed = false;
    for file in &files {
        has_failed |= changes.apply(file).map_err(report).is_err();
    }
    if let Some(library) = loader::library_without_layers() {
        output::warning(format_args!(
            "{} has no layers, so apps that load it are cached only under `clstash run`",
            library.display()
        ));
    }
    let whose = places.whose();
    match (has_failed, files.iter().any(|file| file.sets_variable())) {
        (true, _) => return Ok(ExitCode::FAILURE),
        (_, false) => output::note(format_args!("the cache is on for {whose}")),
        (_, true) => output::note(format_args!(
            "the cache is on for {whose} from the next login; to start in this shell, run: {}",
            places::shell_command(&places.link())?
        )),
    }
    let excluded = fs::read_dir(exclusion_marker(&places.config, ""));
    for app in excluded.into_iter().flatten().flatten() {
        output::note(format_args!("{} is left out", app.file_name().display()));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn disable(scope: &Scope, global: &Global) -> anyhow::Result<ExitCode> {
    let places = Places::to_change(scope.system)?;
    if let Some(app) = &scope.app {
        return set_excluded(&places, app, true, global);
    }
    // The usual files are looked at too, in case the record was lost.
    let usual = places.files(&places.link(), false).unwrap_or_default();
    let failures = Changes::load(&places.record()).undo(&places.link(), &usual);
    if failures.into_iter().map(report).count() > 0 {
        return Ok(ExitCode::FAILURE);
    }
    match scope.system || !Places::machine().link().exists() {
        true => output::note(format_args!("the cache is off for {}", places.whose())),
        false => output::warning(
            "the cache is still on for the whole machine; root can end that with \
             `clstash disable --system`, and `mode = \"off\"` in your config file does so for you",
        ),
    }
    Ok(ExitCode::SUCCESS)
}

/// For whom the cache is always on, as `doctor` says it.
pub fn describe() -> String {
    let all = [Some(Places::machine()), Places::user().ok()];
    match all.iter().flatten().find(|own| own.link().exists()) {
        Some(places) => format!("always on for {}", places.whose()),
        None => "`clstash enable` would put it under every app".into(),
    }
}

fn report(error: anyhow::Error) {
    output::error(format_args!("{error:#}"));
}

fn set_excluded(
    places: &Places,
    app: &str,
    is_excluded: bool,
    global: &Global,
) -> anyhow::Result<ExitCode> {
    if Path::new(app).file_name() != Some(app.as_ref()) {
        let help =
            format!("{app:?} is not a name as `clstash apps` shows it; leave the folder out");
        return Err(Usage(help).into());
    }
    let marker = exclusion_marker(&places.config, app);
    let folder = marker.with_file_name("");
    if is_excluded {
        let made = fs::create_dir_all(&folder).and_then(|()| fs::write(&marker, ""));
        made.with_context(|| format!("cannot write {}", marker.display()))?;
        tell(Verb::Created, &marker);
        // An app may be left out before its first run, so an unknown name is no error.
        if let Ok(Err(unknown)) = global.cache().map(|cache| cache.app(app)) {
            output::note(unknown);
        }
        return Ok(ExitCode::SUCCESS);
    }
    match fs::remove_file(&marker) {
        Ok(()) => tell(Verb::Removed, &marker),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("{app} is not left out for {}", places.whose())
        }
        Err(error) => bail!("cannot remove {}: {error}", marker.display()),
    }
    let _ = fs::remove_dir(folder).and_then(|()| fs::remove_dir(&places.config));
    Ok(ExitCode::SUCCESS)
}

/// Whoever can replace the layer would run code in every user's apps.
fn check_fit_for_all_users(layer: &Path) -> anyhow::Result<()> {
    const STICKY: u32 = 0o1000;
    // In a user namespace, root's files show another number.
    let administrators = [0, fs::metadata("/")?.uid()];
    for path in layer.ancestors() {
        let file = fs::metadata(path)?;
        let is_shared = file.mode() & 0o002 != 0 || (file.mode() & 0o020 != 0 && file.gid() != 0);
        let is_guarded = !is_shared || (file.is_dir() && file.mode() & STICKY != 0);
        let is_open = file.mode() & if file.is_dir() { 0o001 } else { 0o004 } != 0;
        ensure!(
            administrators.contains(&file.uid()) && is_guarded && is_open,
            "every user's apps would load {}, so all must be able to read {} and only root to \
             change it; install the package or the tarball, and run that `clstash`",
            layer.display(),
            path.display()
        );
    }
    Ok(())
}
