//! Carrying out the [plan](crate::launch_code::plan): here, on a thread of our own, or in the helper.

mod stored;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::helper::process;
use super::request::Request;
use super::{account, kernel_code};
use crate::common::digest::Key;
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::Target;
use crate::driver::{self, FinalCode, Launches};
use crate::entry::{BuildEnvironment, Entry, EntryState};
use crate::launch_code::plan::{Action, Event, Status, plan};
use crate::launch_code::{collector, grow, kernels, native};
use crate::opencl::Handle;
use crate::store::folder::{Kind, Lock, Purpose, Wait};
use crate::store::remote_queue;
use crate::store::settings::{Finishing, Settings};
use crate::store::tiers::Tiers;

#[derive(Clone)]
pub(crate) struct Finisher {
    pub(super) settings: Arc<Settings>,
    pub(super) tiers: Arc<Tiers>,
}

impl Finisher {
    /// Does what the plan says of `entry` at `event`, and gives that action. `program` is the one
    /// that the app launches, and `created` names the kernels that it has made of it.
    pub(super) fn settle(
        &self,
        request: &Arc<Request>,
        entry: &Arc<Entry>,
        program: Option<&Handle>,
        created: &BTreeSet<String>,
        event: Event,
    ) -> Result<Action> {
        let status = Status::of(entry, &request.target, &self.settings);
        let action = plan(status, event, self.settings.finishing);
        if action == Action::Nothing || self.tiers.writable().is_none() {
            return Ok(Action::Nothing);
        }
        if status == Status::LacksKernels {
            return self.settle_kernels(request, entry, created, action);
        }
        if status != Status::RecipeOnly {
            self.tiers.put(entry)?;
        }
        self.mark_pending(request, entry)?;
        let has_helper = self.settings.helper.is_some();
        match (action, status) {
            (Action::GenerateBehind, _) => self.generate_behind(request.clone(), entry.clone()),
            (Action::Generate, Status::LacksShapes) => self.generate_shapes(request, entry)?,
            // The driver may crash on a kernel that the app never launched. A drop must not do that
            // to the app, so it uses the helper.
            (Action::Generate, _) if has_helper || event == Event::Dropped => {
                self.finish_in_helper(entry.key())?;
            }
            (Action::Generate, Status::RecipeOnly | Status::Gatherable) => {
                self.store_plain(entry, &request.target, || {
                    let no_program = || Error::invalid("there is no program to ask");
                    program
                        .ok_or_else(no_program)?
                        .binaries(&request.target.devices)
                })?;
            }
            (Action::Generate, _) => self.generate_final(request, entry, Wait::WhileAlive)?,
            // A plain binary should hold every launch of the app, so it is made only at the end.
            (_, Status::RecipeOnly) => {}
            _ => account::due(entry.key()),
        }
        Ok(action)
    }

    /// Settles an entry that lacks machine code for some kernels. Only the `created` ones get code,
    /// or all if the app has created none yet. Without the command nothing can be done, and the
    /// entry keeps just its binary, with no warning.
    fn settle_kernels(
        &self,
        request: &Request,
        entry: &Entry,
        created: &BTreeSet<String>,
        action: Action,
    ) -> Result<Action> {
        let (key, target, has_command) = (entry.key(), &request.target, self.has_command());
        let lacking = target
            .driver
            .shaders()
            .map(|own| kernels::lacking(entry, target, own));
        let mut wanted = lacking.unwrap_or_default();
        wanted.retain(|kernel| created.is_empty() || created.contains(kernel));
        if wanted.is_empty() || !(has_command || self.settings.finishing == Finishing::Later) {
            return Ok(Action::Nothing);
        }
        self.tiers.put(entry)?;
        wanted.extend(kernel_code::awaited(&self.tiers, key));
        let mut pending = entry.clone();
        pending.metadata.wanted = [(kernels::WANTED.into(), wanted)].into();
        self.mark_pending(request, &pending)?;
        if action == Action::Generate && has_command {
            return self.finish_in_helper(key).map(|()| action);
        }
        account::due(key);
        Ok(Action::Leave)
    }

    pub(super) fn warn_unfinished(&self, request: &Request, error: &Error) {
        let warning = format_args!("{} was not finished: {error}", request.name);
        self.tiers.reporter.warn(&error.to_string(), warning);
    }

    /// Records that `entry` waits to be finished, and that this process has it in use.
    pub(super) fn mark_pending(&self, request: &Request, entry: &Entry) -> Result<()> {
        let mut pending = entry.to_pending();
        pending.metadata.site = Some(BuildEnvironment {
            variables: driver::variables(|name| request.target.driver.reads_variable(name)),
            owner: self
                .tiers
                .require_writable()?
                .presence()
                .unwrap_or_default(),
        });
        self.tiers.write(Kind::Pending, &pending)
    }

    fn unmark(&self, key: Key) -> Result<()> {
        self.tiers.require_writable()?.remove(Kind::Pending, &key)?;
        Ok(())
    }

    /// Whether the process that wrote a pending recipe has ended.
    pub fn is_abandoned(&self, pending: &Entry) -> bool {
        let owner = self.tiers.local().zip(pending.metadata.site.as_ref());
        !owner.is_some_and(|(store, site)| store.is_present(&site.owner))
    }

    pub(super) fn has_command(&self) -> bool {
        process::find(&self.settings).is_some()
    }

    fn generate_shapes(&self, request: &Request, entry: &Entry) -> Result<()> {
        let lacking = |launches| grow::lacking_shape(entry, launches, &request.shapes);
        match request.target.driver.launches().and_then(lacking) {
            _ if self.has_command() => self.finish_in_helper(entry.key()),
            Some(shape) => {
                let why = format!(
                    "it has no code for shape {shape}, and {}",
                    process::NO_COMMAND
                );
                Err(Error::new(ErrorKind::Store, why))
            }
            // No named shape is lacking, only those from before a refresh. Their old code serves
            // until the command is run.
            None => Ok(()),
        }
    }

    fn generate_behind(&self, request: Arc<Request>, entry: Arc<Entry>) {
        let finisher = self.clone();
        collector::generate_behind(move || {
            match finisher.generate_final(&request, &entry, Wait::No) {
                Ok(()) => remote_queue::entry_grew(&finisher.tiers, entry.key()),
                Err(error) => finisher.warn_unfinished(&request, &error),
            }
        });
    }

    /// Has a driver whose binary is intermediate make its final code, in this process.
    pub(super) fn generate_final(
        &self,
        request: &Request,
        entry: &Entry,
        wait: Wait,
    ) -> Result<()> {
        let (store, key) = (self.tiers.require_writable()?, entry.key());
        let lock = store.lock(&key, Purpose::Finish, wait);
        if matches!(lock, Lock::Busy) {
            return Ok(());
        }
        let stored = self.tiers.local_entry(Kind::Entry, key);
        let mut entry = stored.unwrap_or_else(|| entry.clone());
        if let Some(work) = self.native_job(request)?
            && Status::of(&entry, &request.target, &self.settings) != Status::Whole
        {
            work.generate(&mut entry)?;
            self.tiers.put(&entry)?;
        }
        self.unmark(key)
    }

    /// `None` unless the driver's binary is intermediate code that it can compile ahead.
    pub(super) fn native_job<'a>(
        &'a self,
        request: &'a Request,
    ) -> Result<Option<native::NativeJob<'a>>> {
        let FinalCode::FromJit(jit) = &request.target.driver.final_code else {
            return Ok(None);
        };
        Ok(Some(native::NativeJob {
            recipe: &request.recipe,
            target: &request.target,
            jit,
            store: self.tiers.require_writable()?,
            settings: &self.settings,
        }))
    }

    /// Stores `entry` with the driver's plain binaries, one for each device. They hold generic
    /// code for every kernel, and whatever has been launched.
    pub(super) fn store_plain(
        &self,
        entry: &Entry,
        target: &Target,
        binaries: impl FnOnce() -> Result<Vec<Vec<u8>>>,
    ) -> Result<()> {
        let mut entry = entry.to_pending();
        (entry.metadata.site, entry.summary.state) = (None, EntryState::Finished);
        (entry.metadata.variants, entry.summary.shapes) = Default::default();
        let binaries = target.by_kind(binaries()?).into_iter();
        for (index, (name, binary)) in target.archive_names().iter().zip(binaries).enumerate() {
            if let Some(launches) = target.driver.launches() {
                list_variants(&mut entry, launches, index, &binary);
            }
            entry.set_binary(name, binary);
        }
        entry.metadata.wanted.clear();
        self.tiers.put(&entry)?;
        self.unmark(entry.key())
    }
}

/// Lists in `entry` the launch code inside `binary`, which lies as `KERNEL/VARIANT/FILE`.
fn list_variants(entry: &mut Entry, launches: &Launches, index: usize, binary: &[u8]) {
    let files = (launches.files_in)(binary);
    for (name, _) in &files {
        if let [kernel, variant, _] = name.split('/').collect::<Vec<_>>()[..] {
            grow::add_variant(entry, launches, index, kernel, variant);
        }
    }
    if !files.is_empty() {
        grow::update_summary(entry, launches);
    }
}
