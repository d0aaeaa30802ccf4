//! Looking for a program: among those alive in this process, then in the tiers.

use std::sync::Arc;
use std::time::SystemTime;

use super::built::{BuildResult, BuiltProgram};
use super::engine::{Engine, LiveKey};
use super::helper::process::NO_COMMAND;
use super::job::{Job, Keyed, Part};
use crate::cl::Handle;
use crate::finish::collector::{self, WatchHandle};
use crate::finish::load::{Loaded, load};
use crate::finish::plan::objection;
use crate::finish::remote_sync;
use crate::finish::watch::Watch;
use crate::finish::{grow, kernels};
use crate::host::mutex::lock;
use crate::model::digest::Key;
use crate::model::options::BuildOption;
use crate::model::outcome::{Cause, Outcome, Reason};
use crate::model::shape::Shape;
use crate::storage::archive::{Entry, EntryState};
use crate::storage::folder::{Kind, Wait};
use crate::storage::settings::Mode;
use crate::storage::tiers::{Found, Reach, Updated};

pub(super) enum Lookup {
    /// A hit, or a miss that has only named shapes to add.
    Found(BuildResult),
    /// With what was wrong in each place that should have had an entry.
    Miss(Vec<Reason>),
    Bypass(Reason),
}

/// What becomes of an entry that lacks a shape which the job names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shapes {
    Required,
    ToBeAdded,
}

impl Engine {
    pub(super) fn look_up(
        &self,
        job: &Arc<Job>,
        keyed: &Arc<Keyed>,
        reach: Reach,
        shapes: Shapes,
        began: SystemTime,
    ) -> Lookup {
        if self.settings.mode == Mode::Refresh {
            return Lookup::Miss(vec![refresh()]);
        }
        let alive = lock(&self.live)
            .get(&live_key(job, keyed.key()))
            .and_then(|built| built.upgrade());
        if let Some(built) = alive.filter(|built| built.job.shapes.is_superset(&job.shapes)) {
            let build =
                BuildResult::new(built, Outcome::hit("already built in this process"), began);
            return Lookup::Found(BuildResult {
                job: job.clone(),
                ..build
            });
        }
        let mut hopeless = None;
        let found =
            self.tiers.find(keyed.key(), reach, |found| {
                let lack = match self.check_shapes(job, &found.entry) {
                    Err(lack) if shapes == Shapes::Required => return Err(lack),
                    checked => checked.err(),
                };
                // An object is loaded only if a link needs it, which a link that hits does not.
                let load = || load(&found.entry, &job.recipe, &job.target, &self.settings);
                let loaded = job.recipe.is_executable().then(load).transpose().map_err(
                    |error| {
                        let refusal =
                            format!("the driver refused the entry in {}: {error}", found.place);
                        if found.entry.metadata.follows_refusal {
                            let text = format!(
                                "{refusal}; it had refused the one before, so no other is stored"
                            );
                            hopeless = Some(Reason::new(Cause::Refused, text));
                        }
                        Reason::new(Cause::Refused, refusal)
                    },
                )?;
                Ok(self.serve(job, keyed, found, loaded, lack, began))
            });
        match (found, hopeless) {
            (Ok(build), _) => Lookup::Found(build),
            (Err(_), Some(reason)) => Lookup::Bypass(reason),
            (Err(troubles), None) => Lookup::Miss(troubles),
        }
    }

    /// Makes a program of what was found, and watches for what the driver compiles all the same.
    fn serve(
        &self,
        job: &Arc<Job>,
        keyed: &Arc<Keyed>,
        mut found: Found,
        loaded: Option<Loaded>,
        lack: Option<Reason>,
        began: SystemTime,
    ) -> BuildResult {
        let (handle, places) = loaded.map(|own| (own.handle, own.places)).unzip();
        let (driver, places) = (job.target.driver, places.unwrap_or_default());
        let mut watch = Watch::new(self.tiers.clone(), &found.entry, driver, places, began);
        let outcome = match lack {
            Some(lack) => {
                self.add_wanted(job, &mut found.entry);
                Outcome::miss(lack)
            }
            None => {
                watch.listener = Some(self.ledger.listener(&job.name, keyed.key(), began));
                self.hit(job, &found)
            }
        };
        remote_sync::visit_if_due(&self.tiers, keyed.key(), Some(&found.entry));
        let looks_now = watch.awaits_one_look();
        let mut built = self.program(job, handle);
        (built.keyed, built.is_hit) = (Some(keyed.clone()), true);
        built.logs = found.entry.metadata.logs.clone();
        built.watch_handle = (!watch.places.is_empty()).then(|| self.watch(watch));
        built.set_entry(found.entry, found.path);
        if looks_now && let Err(error) = built.collect() {
            self.finisher.warn_unfinished(job, &error);
        }
        BuildResult::new(self.share(built), outcome, began)
    }

    fn add_wanted(&self, job: &Job, entry: &mut Entry) {
        if let Some(launches) = job.target.known_launches() {
            let want = |entry: &mut Entry| grow::want_shapes(entry, launches, &job.shapes);
            match self.tiers.update(entry.key(), Wait::WhileAlive, want) {
                Ok(Updated::Stored(updated)) => *entry = *updated,
                _ => want(entry),
            }
        }
    }

    pub(super) fn program(&self, job: &Arc<Job>, handle: Option<Handle>) -> BuiltProgram {
        BuiltProgram::new(&self.key_maker, &self.finisher, job, handle)
    }

    pub(super) fn watch(&self, watch: Watch) -> WatchHandle {
        super::account::watching(&watch);
        collector::watch(watch)
    }

    /// What a build would do, going by this machine's tiers alone. Nothing is compiled or loaded.
    pub fn predict(&self, job: &Job) -> (Outcome, Option<Key>, Option<Found>) {
        let keyed = match self.key_maker.make_key(job) {
            Ok(keyed) => keyed,
            Err(reason) => return (Outcome::bypass(reason), None, None),
        };
        let accept = |found: Found| self.check_shapes(job, &found.entry).map(|()| found);
        let found = match self.settings.mode {
            Mode::Refresh => Err(vec![refresh()]),
            _ => self.tiers.find(keyed.key(), Reach::ThisMachine, accept),
        };
        match found {
            Ok(found) => (self.hit(job, &found), Some(keyed.key()), Some(found)),
            Err(troubles) => {
                let pending = self.tiers.local_entry(Kind::Pending, keyed.key());
                let reason = self.reason_for_miss(job, &keyed, troubles, pending.is_some());
                (Outcome::miss(reason), Some(keyed.key()), None)
            }
        }
    }

    pub(super) fn reason_for_miss(
        &self,
        job: &Job,
        keyed: &Keyed,
        troubles: Vec<Reason>,
        is_pending: bool,
    ) -> Reason {
        // If an entry was found and was unfit, that is the reason. Trouble with a whole tier, such
        // as an unreadable folder, is only added as a remark.
        let (mut reasons, remarks): (Vec<_>, Vec<_>) = troubles
            .into_iter()
            .partition(|t| t.cause != Cause::NoFolder);
        if reasons.is_empty() {
            reasons.push(match is_pending {
                true => Reason::new(
                    Cause::Unfinished,
                    "an earlier build has not been finished yet; `clstash finish` does that",
                ),
                false => self.tiers.explain_miss(&job.name, &keyed.signature),
            });
        }
        let texts: Vec<_> = reasons
            .iter()
            .chain(&remarks)
            .map(|reason| reason.text.as_str())
            .collect();
        Reason::new(reasons[0].cause, texts.join("; "))
    }

    /// A hit, with what it still leaves to compile.
    fn hit(&self, job: &Job, found: &Found) -> Outcome {
        let outcome = Outcome::hit(format!("found in {}", found.place));
        let summary = &found.entry.summary;
        if let Some(shape) = lacking_shape(job, &found.entry) {
            let remark = format!("the entry lacks code for shape {shape}");
            return match self.tiers.writable() {
                Some(_) => {
                    let warning = format_args!("{}: {remark}, and {NO_COMMAND}", job.name);
                    self.reporter.warn(NO_COMMAND, warning);
                    outcome.and(format_args!("{remark}, and {NO_COMMAND}"))
                }
                None => outcome.and(remark),
            };
        }
        if found.entry.has_earlier_code() {
            return outcome
                .and("it has code from before a refresh, which `clstash finish` replaces");
        }
        let outcome = match self.settings.native_code {
            true => kernels::remark(outcome, &found.entry, &job.target),
            false => outcome,
        };
        match (
            objection(&job.target, &self.settings),
            &summary.note,
            summary.state,
        ) {
            (Some(objection), ..) => {
                outcome.and(format_args!("the PTX is used, because {objection}"))
            }
            (_, Some(note), _) => outcome.and(note),
            (.., EntryState::Finished) => outcome,
            (.., state) => outcome.and(format_args!("the entry is {state}")),
        }
    }

    /// Fails if `entry` lacks a shape that the job names. Only the command can generate one, so
    /// without the command no shape is required.
    fn check_shapes(&self, job: &Job, entry: &Entry) -> Result<(), Reason> {
        let can_add = |_: &Shape| self.tiers.writable().is_some() && self.finisher.has_command();
        match lacking_shape(job, entry).filter(can_add) {
            Some(shape) => {
                let text = format!("the entry lacks code for shape {shape}");
                Err(Reason::new(Cause::Unfinished, text))
            }
            None => Ok(()),
        }
    }

    /// Lets later requests share `built`, unless it has variables that each program must own.
    pub(super) fn share(&self, built: BuiltProgram) -> Arc<BuiltProgram> {
        let built = Arc::new(built);
        let (job, Some(key)) = (&built.job, built.key()) else {
            return built;
        };
        let may_have_globals = |option: &BuildOption| matches!(option, BuildOption::Other(word) if word.starts_with("-cl-std=") && !word.starts_with("-cl-std=CL1"));
        let size = built
            .loaded()
            .and_then(|handle| handle.global_variable_size(job.target.devices[0]));
        if size.unwrap_or(0) == 0
            && job.recipe.source().is_some()
            && !job.recipe.options.iter().any(may_have_globals)
        {
            let mut live = lock(&self.live);
            if live.len() == live.capacity() {
                live.retain(|_, built| built.strong_count() > 0);
            }
            live.insert(live_key(job, key), Arc::downgrade(&built));
        }
        built
    }
}

fn lacking_shape(job: &Job, entry: &Entry) -> Option<Shape> {
    let launches = job
        .shapes
        .first()
        .and_then(|_| job.target.known_launches())?;
    grow::lacking_shape(entry, launches, &job.shapes)
}

pub(super) fn refresh() -> Reason {
    Reason::new(Cause::Refresh, "a fresh compile was asked for")
}

fn live_key(job: &Job, key: Key) -> LiveKey {
    (
        job.target.context.raw().addr(),
        job.target.devices.clone(),
        key,
    )
}
