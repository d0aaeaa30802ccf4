//! The app's side of compiling ahead. It tells what it misses, and at its first miss it has the
//! runner replay its record.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use opencl_sys::{CL_DEVICE_GLOBAL_MEM_SIZE, CL_DEVICE_HOST_UNIFIED_MEMORY};

use super::attempt::Attempt;
use super::built::BuiltProgram;
use super::device_memory;
use super::missing_code::job_for;
use super::presence::Presence;
use crate::common::digest::Key;
use crate::driver::{Needs, Target};
use crate::entry::EntryState;
use crate::event::{self, Event, Kind};
use crate::host::resources::memory_of;
use crate::host::{self, mutex::lock};
use crate::key::includes::Place;
use crate::queue::running::{AppFile, Asked, Line};
use crate::queue::{Ahead, Devices, Gpu, Job, JobFile, Surroundings, Task};
use crate::recipe::options::BuildOption;
use crate::record::Manner;
use crate::store::folder;
use crate::store::settings::{Finishing, Mode};

/// Workers that are told to end take far less than this.
const TIME_TO_STOP: Duration = Duration::from_secs(30);

/// Tells that this machine has no entry for the program, before the wait for its lock.
pub(super) fn tell_of_miss(attempt: &Attempt) -> Option<()> {
    let (recipe, includes) = (&attempt.request.recipe, &attempt.keyed.includes);
    let searched = recipe.options.iter().filter_map(|option| match option {
        BuildOption::IncludeDir(folder) => Some(Path::new(folder)),
        _ => None,
    });
    let read = includes
        .headers()
        .iter()
        .filter_map(|own| match &own.place {
            Place::File(path) => path.parent(),
            Place::Embedded(_) => None,
        });
    let folders = searched.chain(read).filter(|folder| folder.is_absolute());
    let working_dir = std::env::current_dir().unwrap_or_default();
    attempt.presence.as_ref()?.append(&Line::Asks(Asked {
        program: attempt.program_id()?,
        key: attempt.key(),
        manner: Manner {
            options: recipe.options.clone(),
            typed: recipe.typed.clone(),
            quoted: recipe.quoted.clone(),
            working_dir: working_dir.to_string_lossy().into_owned(),
        },
        folders: folders
            .filter_map(|own| Some(own.to_str()?.into()))
            .collect(),
    }));
    Some(())
}

/// Has the app's record fetched from the remote, and then its entries, while this build asks for
/// its own.
pub(super) fn fetch(attempt: &Attempt) -> Option<()> {
    let (engine, source) = (&attempt.engine, attempt.program_id()?.source);
    let is_on = engine.settings.mode == Mode::On;
    let presence = (attempt.presence.as_ref()).filter(|own| is_on && own.is_app)?;
    let sources = presence.seen(|own| own.first_sources.clone());
    for own in (sources.iter()).filter(|own| [sources[0], source].contains(own)) {
        (presence.record_requests).ask(&engine.tiers, *own, &attempt.keyed.signature);
    }
    Some(())
}

/// Whether the entry has come from another machine, so that nobody here is compiling.
pub(super) fn has_arrived(attempt: &Attempt) -> bool {
    let entry = (attempt.engine.tiers).local_entry(folder::Kind::Entry, attempt.key());
    entry.is_some_and(|own| !own.metadata.origins.is_empty())
}

/// Has the app's record replayed, if it has one and that has not been done. It is called as the
/// app is about to compile. Gives the job if the app must wait for it after this build.
pub(super) fn start(attempt: &Attempt) -> Option<JobFile> {
    let (engine, presence) = (&attempt.engine, allowed(attempt)?);
    presence.record_requests.wait();
    let record = find_record(attempt, presence)?;
    if presence.is_following.swap(true, Ordering::Relaxed) || !engine.queue.has_command() {
        return None;
    }
    let target = &attempt.request.target;
    let gpus = gpus_of(target);
    let must_wait = !gpus.is_empty() && !device_memory::sees_allocations();
    let share = gpus.iter().map(Gpu::apps_share).min();
    let mut surroundings = Surroundings::here(Some(target.driver));
    surroundings.yields_cpu = !must_wait;
    let cpus = surroundings.cpus.clone();
    let job = Job {
        name: host::app_name().into(),
        task: Task::Ahead(Ahead {
            record,
            devices: Devices::of(target),
            machine: attempt.keyed.signature.machine_digest(),
            has_launch_code: target.compiles_for_each_shape(),
            gpus,
            app_waits: must_wait,
        }),
        needs: Needs {
            native_code: engine.settings.native_code,
            ..Needs::default()
        },
        surroundings,
    };
    let file = engine.queue.file_for(record, &job)?;
    if let Some(share) = share {
        let (engine, presence, file) = (engine.clone(), presence.clone(), file.clone());
        let stop = move || {
            presence.append(&Line::NeedsDevice);
            engine.queue.wait_for(&file, TIME_TO_STOP);
        };
        device_memory::guard(share, Arc::new(stop)).then_some(())?;
    }
    presence.append(&Line::Follows {
        job: file.name(),
        process: std::process::id(),
        cpus,
    });
    presence.queue(engine, record, job, false).ok()?;
    must_wait.then_some(file)
}

/// Has a worker start its driver during the app's first compile, if only a worker can make the
/// code that the entry will lack.
pub(super) fn prepare_worker(attempt: &Attempt) -> Option<()> {
    let (engine, target) = (&attempt.engine, &attempt.request.target);
    let presence = allowed(attempt).filter(|own| !own.has_runner())?;
    let is_of_use = !target.code().is_collectable()
        && engine.settings.native_code
        && target.kinds.iter().all(|kind| kind.is_cpu())
        && std::thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1)
        && engine.queue.has_command();
    let job = is_of_use.then(|| Job {
        name: attempt.request.name.clone(),
        task: Task::Prepare(
            Devices::of(target),
            attempt.keyed.signature.machine_digest(),
        ),
        needs: Needs::default(),
        surroundings: Surroundings::here(Some(target.driver)),
    })?;
    presence.queue(engine, attempt.key(), job, false).ok()
}

/// Does `compile`, and tells of it and of the memory that it took.
pub(super) fn measure<T>(attempt: &Attempt, compile: impl FnOnce() -> T) -> T {
    let Some((presence, id)) = attempt.presence.as_ref().zip(attempt.program_id()) else {
        return compile();
    };
    let before = memory_of(std::process::id());
    let result = compile();
    let after = memory_of(std::process::id());
    let grown = after.peak.saturating_sub(before.peak);
    let grown = grown.max(after.resident.saturating_sub(before.resident));
    presence.append(&Line::Compiled(id));
    presence.append(&Line::Memory {
        compiles: presence.seen(|own| own.compile_memory) + grown,
        peak: after.peak,
    });
    result
}

/// Waits until the workers have ended, for an app whose allocations on a GPU cannot be seen.
pub(super) fn wait_for_workers(attempt: &Attempt, job: &JobFile) {
    let started = Instant::now();
    attempt.engine.queue.wait_for(job, Duration::MAX);
    note_wait(attempt, started);
}

/// Reports that the app has waited since `started`, if workers were at work for it.
pub(super) fn note_wait(attempt: &Attempt, started: Instant) {
    if (attempt.presence.iter()).any(|own| own.is_following.load(Ordering::Relaxed)) {
        let waited = Event::new(Kind::Waited).of(&attempt.request.name, attempt.key());
        event::record(&attempt.engine.tiers, waited.began(started));
    }
}

/// Gets `built` the launch code that workers have made or are about to make.
pub(super) fn before_launches(attempt: &Attempt, built: &BuiltProgram) -> Option<()> {
    let presence = allowed(attempt).filter(|_| attempt.request.target.compiles_for_each_shape())?;
    // A worker hands its code only to the apps that had told of the program by then.
    if wait_with_ranks(attempt, presence, built).is_some()
        || presence.is_following.load(Ordering::Relaxed)
    {
        built.restore_new_code();
    }
    Some(())
}

/// Ranks that start together would each compile the same launches. So they have a worker make
/// those that the record expects, and wait for it.
fn wait_with_ranks(attempt: &Attempt, presence: &Presence, built: &BuiltProgram) -> Option<()> {
    let (engine, target, entry) = (&attempt.engine, &attempt.request.target, built.entry()?);
    let (first_sources, has_compiled) =
        presence.seen(|own| (own.first_sources.clone(), own.has_compiled));
    let is_cold =
        has_compiled || (presence.has_company && entry.summary.state == EntryState::GenericOnly);
    let first = *first_sources.first().filter(|_| is_cold)?;
    let is_cold_rank = |app: AppFile| {
        let lines = app.lines();
        let theirs = lines.iter().find_map(Line::program);
        theirs.is_some_and(|own| own.source == first)
            && (has_compiled || lines.iter().any(|line| matches!(line, Line::Asks(_))))
            && app.is_alive()
    };
    let others = AppFile::all(engine.tiers.writable()?).into_iter();
    others
        .filter(|app| !presence.is(app))
        .any(is_cold_rank)
        .then_some(())?;

    let record = engine.tiers.local_record(find_record(attempt, presence)?)?;
    let run = record.best_run(host::app_name(), &BTreeSet::from_iter(first_sources))?;
    let mut needs = Needs::default();
    for launch in run.early_launches(attempt.program_id()?.whole) {
        let kernels = needs.variants.entry(launch.variant.clone()).or_default();
        kernels.insert(launch.kernel.clone());
    }
    (target.has_work_for(&entry, &needs) && engine.queue.has_command()).then_some(())?;
    let (started, job) = (Instant::now(), job_for(target.driver, &entry, needs));
    let _ = (engine.queue).run(attempt.key(), job, || presence.note_served(engine));
    let waited = Event::new(Kind::Waited).of(&attempt.request.name, attempt.key());
    event::record(&engine.tiers, waited.began(started));
    Some(())
}

/// This process's presence, if its settings let workers compile ahead.
fn allowed(attempt: &Attempt) -> Option<&Arc<Presence>> {
    let settings = &attempt.engine.settings;
    let is_on = settings.mode == Mode::On
        && settings.jobs != Some(0)
        && settings.finishing != Finishing::Later;
    (attempt.presence.as_ref()).filter(|own| is_on && own.has_file() && own.is_app)
}

/// The key of the app's record. Read-only tiers are searched only once for each of its first
/// sources, while the remote's record may arrive at any time.
fn find_record(attempt: &Attempt, presence: &Presence) -> Option<Key> {
    let (tiers, sources) = (
        &attempt.engine.tiers,
        presence.seen(|own| own.first_sources.clone()),
    );
    let mut search = lock(&presence.record_search);
    let (tried, found) = &mut *search;
    if found.is_none() {
        let new = sources.get(*tried..).unwrap_or_default();
        *tried += new.len();
        new.iter().for_each(|own| tiers.take_shipped_records(*own));
        *found = tiers.find_record(&sources);
    }
    *found
}

/// The devices of `target` that have memory of their own.
fn gpus_of(target: &Target) -> Vec<Gpu> {
    let api = target.context.api();
    let describe = |(device, kind): (crate::opencl::Device, &crate::opencl::DeviceIdentity)| {
        let is_shared = device
            .number(api, CL_DEVICE_HOST_UNIFIED_MEMORY)
            .is_ok_and(|own| own != 0);
        (!kind.is_cpu() && !is_shared).then(|| Gpu {
            driver: target.driver.name.into(),
            uuid: device.uuid(api),
            memory: device.number(api, CL_DEVICE_GLOBAL_MEM_SIZE).unwrap_or(0),
        })
    };
    let kinds = target.by_kind(target.each()).into_iter();
    kinds.filter_map(describe).collect()
}
