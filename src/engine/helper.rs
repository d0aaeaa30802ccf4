//! Work done in a process of its own: `clstash helper`.
//!
//! A child can have the working folder and the variables that a compile needs, which a library
//! must not change for its app, and a driver that crashes in it takes nothing else down.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Engine;
use crate::archive::{Entry, EntryState};
use crate::digest::Key;
use crate::drivers;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::{Choice, Given, Settings};
use crate::shape::Shape;
use crate::store::{Kind, Wait};

/// A compiler that has not answered by then has hung.
const PATIENCE: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    Finish(Key),
    Rebuild(super::rebuild::Order),
}

#[derive(Serialize, Deserialize)]
struct Request {
    release: String,
    task: Task,
    /// Whether launch code is only to be generated, not stored.
    rehearsal: bool,
    max_size: u64,
    native_code: bool,
    broken_drivers: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Finished,
    Rebuilt(super::rebuild::Rebuilt),
    /// The recipe's inputs are no longer where, or what, they were.
    InputsGone(String),
    NoDevice(String),
    Failed(String),
}

impl Engine {
    /// Finishes the stored recipe or entry under `key`, with no program at hand, and gives the
    /// state that it reached.
    pub fn finish_stored(&self, key: Key) -> Result<EntryState> {
        let stored = [Kind::Pending, Kind::Entry]
            .into_iter()
            .find_map(|kind| self.tiers.local_entry(kind, key));
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no sound entry {key:.12}"),
            )
        };
        self.finish_in_helper(&stored.ok_or_else(missing)?, &BTreeSet::new())?;
        self.tiers.publish(key);
        Ok(self
            .tiers
            .local_entry(Kind::Entry, key)
            .ok_or_else(missing)?
            .summary
            .state)
    }

    pub(super) fn finish_in_helper(&self, entry: &Entry, shapes: &BTreeSet<Shape>) -> Result<()> {
        let (key, working_dir) = (entry.key(), PathBuf::from(entry.recipe()?.working_dir));
        let mut command = self.helper_command(entry, shapes);
        if let Some(site) = &entry.metadata.site {
            // The recipe lies in a shared folder, so it may set a driver's variables and no others.
            let of_a_driver = |name: &str| drivers::all().any(|driver| driver.reads_variable(name));
            let is_free = |name: &str| {
                of_a_driver(name)
                    && !drivers::all().any(|d| d.launches().is_some_and(|l| l.variable == name))
            };
            drivers::variables(is_free)
                .keys()
                .for_each(|name| _ = command.env_remove(name));
            command.envs(site.variables.iter().filter(|(name, _)| is_free(name)));
        }
        if working_dir.is_dir() {
            command.current_dir(working_dir);
        }
        let mut reply = self.run_helper(&mut command, Task::Finish(key));
        // A crash on native code leaves a marker, by which a second try keeps the driver's binary.
        if reply.is_err()
            && self
                .tiers
                .local_entry(Kind::Entry, key)
                .is_some_and(|e| e.summary.state == EntryState::Unfinished)
        {
            reply = self.run_helper(&mut command, Task::Finish(key));
        }
        match reply? {
            // Apps delete the headers that they unpacked. The recipe has copies.
            Reply::InputsGone(_) => {
                self.rebuild_with(entry, None, command)?;
                self.tiers.require_writable()?.remove(Kind::Pending, &key)?;
                Ok(())
            }
            reply => reply.into_result().map(drop),
        }
    }

    /// The helper, told to make code for `shapes` and for all that the entry has had.
    pub(super) fn helper_command(&self, entry: &Entry, shapes: &BTreeSet<Shape>) -> Command {
        let mut command = Command::new(
            self.settings
                .helper
                .as_deref()
                .unwrap_or(Path::new("clstash")),
        );
        command.arg("helper");
        let stored = self.tiers.local_entry(Kind::Entry, entry.key());
        let earlier = || {
            [Some(entry), stored.as_ref()]
                .into_iter()
                .flatten()
                .map(|entry| &entry.metadata)
        };
        for launches in drivers::all().filter_map(|driver| driver.launches()) {
            let named = earlier()
                .flat_map(|metadata| &metadata.named_shapes)
                .chain(shapes);
            let mut variants: BTreeSet<_> = named
                .flat_map(|shape| (launches.variants_of)(*shape))
                .collect();
            variants.extend(earlier().flat_map(|metadata| metadata.variants.keys().cloned()));
            variants.extend(
                std::env::var(launches.variable)
                    .ok()
                    .filter(|own| !own.is_empty()),
            );
            command.env(launches.variable, Vec::from_iter(variants).join(","));
        }
        command
    }

    /// Runs `task`. If its variants of launch code take several processes to make, the earlier
    /// ones only fill the driver's cache, and the last collects it all.
    pub(super) fn run_helper(&self, command: &mut Command, task: Task) -> Result<Reply> {
        let mut request = Request {
            release: env!("CARGO_PKG_VERSION").into(),
            task,
            rehearsal: true,
            max_size: self.settings.max_size,
            native_code: self.settings.native_code,
            broken_drivers: self.settings.broken_drivers,
        };
        let mut wishes = Vec::new();
        for launches in drivers::all().filter_map(|driver| driver.launches()) {
            let wish = command
                .get_envs()
                .find(|(name, _)| *name == launches.variable);
            let wish = wish
                .and_then(|(_, value)| value?.to_str())
                .unwrap_or_default()
                .to_owned();
            let mut rounds = launches.rounds(&wish);
            let last = rounds.pop().unwrap_or_default();
            command.env_remove(launches.cache_switch);
            for round in rounds {
                // A failure here comes again, and is reported, in the last round.
                let _ = self.run_helper_once(command.env(launches.variable, round), &request);
            }
            command.env(launches.variable, last);
            wishes.push((launches.variable, wish));
        }
        request.rehearsal = false;
        let reply = self.run_helper_once(command, &request);
        command.envs(wishes);
        reply
    }

    fn run_helper_once(&self, command: &mut Command, request: &Request) -> Result<Reply> {
        let store = self.tiers.require_writable()?;
        let scratch = store.temp_dir()?;
        let file = |name| scratch.path().join(name);
        let mut run = || {
            serde_json::to_writer(File::create(file("request"))?, request)?;
            command
                .env("CLSTASH_DIR", store.root())
                .env(SCRATCH_VARIABLE, scratch.path());
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(File::create(file("errors"))?);
            wait_patiently(command.spawn()?)
        };
        let status =
            run().map_err(|error| Error::io("run", Path::new(command.get_program()), error))?;
        let reply = fs::read(file("reply"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        reply.ok_or_else(|| {
            let said = fs::read(file("errors")).unwrap_or_default();
            let said =
                String::from_utf8_lossy(&said[said.len().saturating_sub(2000)..]).into_owned();
            let message = format!("the compiler's process ended with {status}\n{said}");
            Error::new(ErrorKind::Store, message.trim_end())
        })
    }
}

impl Reply {
    pub(super) fn into_result(self) -> Result<Self> {
        match self {
            Self::InputsGone(why) => Err(Error::new(ErrorKind::NotFound, why)),
            Self::NoDevice(why) => Err(Error::new(ErrorKind::NoDevice, why)),
            Self::Failed(why) => Err(Error::new(ErrorKind::Store, why)),
            done => Ok(done),
        }
    }
}

/// Names the folder of the request and the reply. Drivers print, so the streams carry neither.
const SCRATCH_VARIABLE: &str = "CLSTASH_HELPER_SCRATCH";

fn wait_patiently(mut child: Child) -> std::io::Result<ExitStatus> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(
            (started.elapsed() / 50).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    }
    child.kill()?;
    child.wait()
}

/// The helper's side: does the task that its parent left for it.
pub(crate) fn serve() -> Result<()> {
    let misused = || Error::invalid("only clstash itself, of the same release, runs this command");
    let scratch = PathBuf::from(std::env::var_os(SCRATCH_VARIABLE).ok_or_else(misused)?);
    let request = fs::read(scratch.join("request"))
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let request: Request = request
        .filter(|r: &Request| r.release == env!("CARGO_PKG_VERSION"))
        .ok_or_else(misused)?;
    let given = [
        Given::by_builder("dir", std::env::var_os("CLSTASH_DIR").ok_or_else(misused)?),
        Given::by_builder("max_size", request.max_size.to_string()),
        Given::by_builder("native_code", request.native_code.spelling()),
        Given::by_builder("broken_drivers", request.broken_drivers.spelling()),
        Given::by_builder("finish", "later"),
    ];
    let (mut settings, _) = Settings::resolve(&given, true);
    settings.rehearsal = request.rehearsal;
    let engine = Engine::new(settings);
    let reply = match request.task {
        Task::Finish(key) => finish(&engine, key).map(|()| Reply::Finished),
        Task::Rebuild(order) => engine.carry_out(&order).map(Reply::Rebuilt),
    };
    let reply = reply.unwrap_or_else(|error| match error.kind() {
        ErrorKind::NotFound => Reply::InputsGone(error.to_string()),
        ErrorKind::NoDevice | ErrorKind::NoRuntime => Reply::NoDevice(error.to_string()),
        _ => Reply::Failed(error.to_string()),
    });
    let path = scratch.join("reply");
    let written = File::create(&path).and_then(|file| Ok(serde_json::to_writer(file, &reply)?));
    written.map_err(|error| Error::io("write", &path, error))
}

fn finish(engine: &std::sync::Arc<Engine>, key: Key) -> Result<()> {
    let stored = [Kind::Pending, Kind::Entry]
        .into_iter()
        .find_map(|kind| engine.tiers.local_entry(kind, key));
    let entry =
        stored.ok_or_else(|| Error::new(ErrorKind::Store, "its recipe was removed meanwhile"))?;
    let (recipe, target) = (entry.recipe()?, engine.target_of(&entry)?);
    let job = match target.driver.launches() {
        Some(_) => engine.replay(&recipe, &entry, &target, None)?,
        // Native code comes from the stored binary, so the headers may be gone.
        None => super::Job::new(recipe.name.clone(), recipe.load(&entry)?, target),
    };
    engine.finish_here(&job, &entry, None, Wait::WhileAlive)
}
