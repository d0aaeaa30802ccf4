//! Looking for a program: among those alive in this process, then in the tiers.

use std::sync::Arc;
use std::time::SystemTime;

use super::built::{BuildResult, BuiltProgram};
use super::engine::{Engine, LiveKey};
use super::helper::process::NO_COMMAND;
use super::request::{Keyed, Part, Request};
use crate::common::digest::Key;
use crate::common::outcome::{Cause, Outcome, Reason};
use crate::entry::{Entry, EntryState};
use crate::host::mutex::lock;
use crate::launch_code::collector::{self, WatchHandle};
use crate::launch_code::load::{Loaded, load};
use crate::launch_code::plan::objection;
use crate::launch_code::watch::Watch;
use crate::launch_code::{grow, kernels};
use crate::opencl::Handle;
use crate::recipe::options::BuildOption;
use crate::recipe::shape::Shape;
use crate::store::folder::{Kind, Wait};
use crate::store::remote_queue;
use crate::store::settings::Mode;
use crate::store::tiers::{Found, Reach, Updated};

pub(super) enum Lookup {
    /// A hit, or a miss that has only named shapes to add.
    Found(BuildResult),
    /// With what was wrong in each place that should have had an entry.
    Miss(Vec<Reason>),
    Bypass(Reason),
}

/// What becomes of an entry that lacks a shape which the request names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shapes {
    Required,
    ToBeAdded,
}

impl Engine {
    pub(super) fn look_up(
        &self,
        request: &Arc<Request>,
        keyed: &Arc<Keyed>,
        reach: Reach,
        shapes: Shapes,
        began: SystemTime,
    ) -> Lookup {
        if self.settings.mode == Mode::Refresh {
            return Lookup::Miss(vec![refresh()]);
        }
        let alive = lock(&self.live)
            .get(&live_key(request, keyed.key()))
            .and_then(|built| built.upgrade());
        if let Some(built) = alive.filter(|built| built.request.shapes.is_superset(&request.shapes))
        {
            let build =
                BuildResult::new(built, Outcome::hit("already built in this process"), began);
            return Lookup::Found(BuildResult {
                request: request.clone(),
                ..build
            });
        }
        let mut hopeless = None;
        let found = self.tiers.find(keyed.key(), reach, |found| {
            let lack = match self.check_shapes(request, &found.entry) {
                Err(lack) if shapes == Shapes::Required => return Err(lack),
                checked => checked.err(),
            };
            // An object is loaded only if a link needs it, which a link that hits does not.
            let load = || {
                load(
                    &found.entry,
                    &request.recipe,
                    &request.target,
                    &self.settings,
                )
            };
            let loaded = request
                .recipe
                .is_executable()
                .then(load)
                .transpose()
                .map_err(|error| {
                    let refusal =
                        format!("the driver refused the entry in {}: {error}", found.place);
                    if found.entry.metadata.follows_refusal {
                        let text = format!(
                            "{refusal}; it had refused the one before, so no other is stored"
                        );
                        hopeless = Some(Reason::new(Cause::Refused, text));
                    }
                    Reason::new(Cause::Refused, refusal)
                })?;
            Ok(self.serve(request, keyed, found, loaded, lack, began))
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
        request: &Arc<Request>,
        keyed: &Arc<Keyed>,
        mut found: Found,
        loaded: Option<Loaded>,
        lack: Option<Reason>,
        began: SystemTime,
    ) -> BuildResult {
        let (handle, places) = loaded.map(|own| (own.handle, own.places)).unzip();
        let (driver, places) = (request.target.driver, places.unwrap_or_default());
        let mut watch = Watch::new(self.tiers.clone(), &found.entry, driver, places, began);
        let outcome = match lack {
            Some(lack) => {
                self.add_wanted(request, &mut found.entry);
                Outcome::miss(lack)
            }
            None => {
                watch.listener = Some(self.ledger.listener(&request.name, keyed.key(), began));
                self.hit(request, &found)
            }
        };
        remote_queue::entry_used(&self.tiers, keyed.key(), Some(&found.entry));
        let looks_now = watch.awaits_one_look();
        let mut built = self.program(request, handle);
        (built.keyed, built.is_hit) = (Some(keyed.clone()), true);
        built.logs = found.entry.metadata.logs.clone();
        built.watch_handle = (!watch.places.is_empty()).then(|| self.watch(watch));
        built.set_entry(found.entry, found.path);
        if looks_now && let Err(error) = built.collect() {
            self.finisher.warn_unfinished(request, &error);
        }
        BuildResult::new(self.share(built), outcome, began)
    }

    fn add_wanted(&self, request: &Request, entry: &mut Entry) {
        if let Some(launches) = request.target.known_launches() {
            let want = |entry: &mut Entry| grow::want_shapes(entry, launches, &request.shapes);
            match self.tiers.update(entry.key(), Wait::WhileAlive, want) {
                Ok(Updated::Stored(updated)) => *entry = *updated,
                _ => want(entry),
            }
        }
    }

    pub(super) fn program(&self, request: &Arc<Request>, handle: Option<Handle>) -> BuiltProgram {
        BuiltProgram::new(&self.key_maker, &self.finisher, request, handle)
    }

    pub(super) fn watch(&self, watch: Watch) -> WatchHandle {
        super::account::watching(&watch);
        collector::watch(watch)
    }

    /// What a build would do, going by this machine's tiers alone. Nothing is compiled or loaded.
    pub fn predict(&self, request: &Request) -> (Outcome, Option<Key>, Option<Found>) {
        let keyed = match self.key_maker.make_key(request) {
            Ok(keyed) => keyed,
            Err(reason) => return (Outcome::bypass(reason), None, None),
        };
        let accept = |found: Found| self.check_shapes(request, &found.entry).map(|()| found);
        let found = match self.settings.mode {
            Mode::Refresh => Err(vec![refresh()]),
            _ => self.tiers.find(keyed.key(), Reach::ThisMachine, accept),
        };
        match found {
            Ok(found) => (self.hit(request, &found), Some(keyed.key()), Some(found)),
            Err(troubles) => {
                let pending = self.tiers.local_entry(Kind::Pending, keyed.key());
                let reason = self.reason_for_miss(request, &keyed, troubles, pending.is_some());
                (Outcome::miss(reason), Some(keyed.key()), None)
            }
        }
    }

    pub(super) fn reason_for_miss(
        &self,
        request: &Request,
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
                false => self.tiers.explain_miss(&request.name, &keyed.signature),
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
    fn hit(&self, request: &Request, found: &Found) -> Outcome {
        let outcome = Outcome::hit(format!("found in {}", found.place));
        let summary = &found.entry.summary;
        if let Some(shape) = lacking_shape(request, &found.entry) {
            let remark = format!("the entry lacks code for shape {shape}");
            return match self.tiers.writable() {
                Some(_) => {
                    let warning = format_args!("{}: {remark}, and {NO_COMMAND}", request.name);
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
            true => kernels::remark(outcome, &found.entry, &request.target),
            false => outcome,
        };
        match (
            objection(&request.target, &self.settings),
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

    /// Fails if `entry` lacks a shape that the request names. Only the command can generate one, so
    /// without the command no shape is required.
    fn check_shapes(&self, request: &Request, entry: &Entry) -> Result<(), Reason> {
        let can_add = |_: &Shape| self.tiers.writable().is_some() && self.finisher.has_command();
        match lacking_shape(request, entry).filter(can_add) {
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
        let (request, Some(key)) = (&built.request, built.key()) else {
            return built;
        };
        let may_have_globals = |option: &BuildOption| matches!(option, BuildOption::Other(word) if word.starts_with("-cl-std=") && !word.starts_with("-cl-std=CL1"));
        let size = built
            .loaded()
            .and_then(|handle| handle.global_variable_size(request.target.devices[0]));
        if size.unwrap_or(0) == 0
            && request.recipe.source().is_some()
            && !request.recipe.options.iter().any(may_have_globals)
        {
            let mut live = lock(&self.live);
            if live.len() == live.capacity() {
                live.retain(|_, built| built.strong_count() > 0);
            }
            live.insert(live_key(request, key), Arc::downgrade(&built));
        }
        built
    }
}

fn lacking_shape(request: &Request, entry: &Entry) -> Option<Shape> {
    let launches = request
        .shapes
        .first()
        .and_then(|_| request.target.known_launches())?;
    grow::lacking_shape(entry, launches, &request.shapes)
}

pub(super) fn refresh() -> Reason {
    Reason::new(Cause::Refresh, "a fresh compile was asked for")
}

fn live_key(request: &Request, key: Key) -> LiveKey {
    (
        request.target.context.raw().addr(),
        request.target.devices.clone(),
        key,
    )
}
