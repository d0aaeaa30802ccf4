//! A run from start to end: set the app up, run it, wait for its jobs, and sum up.

mod expectation;
mod layer;
mod summary;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod trace;

use std::path::Path;
use std::process::{Command, ExitCode};

use clap::ValueEnum;
use clstash::Mode;
use clstash::plumbing::event::run_folder;

use super::Args;
use crate::args::Global;
use crate::output;
pub use layer::install as install_layer;
use summary::Summary;
pub use system::attach;
#[cfg(target_os = "linux")]
pub use system::{always_on, serve_as_witness};
use trace::Trace;

pub fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let cache = global.cache()?;
    let is_off = cache.mode() == Mode::Off;
    let name = Path::new(&args.command[0]);
    let mut app = Command::new(name);
    app.args(&args.command[1..]);
    pass_settings(&mut app, global, &cache);
    if args.no_finish {
        app.env("CLSTASH_FINISH", "later");
    }
    if let Some(cores) = args.cores {
        // The variable has had several names, and none of them goes into keys.
        let names = ["POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"];
        app.envs(names.map(|name| (name, cores.to_string())));
    }

    let scratch = system::scratch_folder(&cache, args.expect_hits)?;
    let folder = summary::make_run_folder(&mut app, scratch.path())?;
    if args.expect_hits {
        // A driver's own cache would hide the code that the entries lack.
        let caches = folder.join("drivers");
        std::fs::create_dir(&caches)?;
        system::let_anyone_write(scratch.path(), &caches)?;
        clstash::plumbing::move_driver_caches(&mut app, &caches);
    }
    let trace = args.trace.as_deref().map(Trace::start).transpose()?;
    let mut loader_is_fit = true;
    if !is_off {
        clstash::plumbing::prepare_app(&cache, &mut app);
        let layer = layer::find()?;
        layer::add(&mut app, &layer)?;
        if let Err(error) = system::reach(&mut app, &layer, scratch.path()) {
            output::warning(format_args!("nothing can be cached: {error:#}"));
            loader_is_fit = false;
        }
    }
    let (status, was_stopped) = match system::run(&mut app) {
        Ok(end) => end,
        Err(error) => return Ok(not_started(name, &error)),
    };
    let run_end = cache.end_run(&folder, system::has_crashed(status));
    // Whoever stopped the app is not kept waiting. The runner goes on by itself.
    if !was_stopped && !args.no_finish {
        run_end.wait_for_jobs(|count| output::progress(count, "Finishing"));
        run_end.upload();
    }
    let reported = run_folder::read(&folder);
    let mut summary = Summary::of(&reported);
    summary.pending = run_end.pending(&summary.keys);
    drop(scratch);

    if !is_off && loader_is_fit {
        summary.warn_of_gaps(name);
    }
    if let Some(trace) = trace {
        trace.write(&reported.events);
    }
    summary.print(global, is_off);
    let objections = args.expect_hits.then(|| expectation::objections(&reported));
    let objections = objections.unwrap_or_default();
    for objection in &objections {
        output::error(format_args!("not warm: {objection}"));
    }
    Ok(match status.success() && !objections.is_empty() {
        true => ExitCode::FAILURE,
        false => system::end_as(status),
    })
}

/// Says why, and gives the status that a shell would.
fn not_started(app: &Path, error: &std::io::Error) -> ExitCode {
    output::error(format_args!("cannot run {}: {error}", app.display()));
    match error.kind() {
        std::io::ErrorKind::NotFound => ExitCode::from(127),
        _ => ExitCode::from(126),
    }
}

/// The layer's file, and how an app here would reach it.
pub fn check_layer() -> anyhow::Result<String> {
    let (layer, way) = (layer::find()?, system::describe_way());
    #[cfg(target_os = "linux")]
    let way = format!("{way}; {}", always_on::describe());
    Ok(format!("{}, {way}", layer.display()))
}

/// Paths are passed in full, because the app may change its working folder.
fn pass_settings(app: &mut Command, global: &Global, cache: &clstash::Cache) {
    app.envs(clstash::plumbing::absolute_path_variables());
    if let (Some(_), Some(dir)) = (&global.dir, cache.dir()) {
        app.env("CLSTASH_DIR", dir);
    }
    if let Some(mode) = global.mode.and_then(|mode| mode.to_possible_value()) {
        app.env("CLSTASH_MODE", mode.get_name());
    }
}
