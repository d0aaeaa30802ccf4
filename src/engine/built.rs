//! A program that the engine built or loaded. It answers the same either way.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use super::compile::compile;
use super::first_entry::add_binaries;
use super::missing_code::{self, Progress, Waits};
use super::parts::Engine;
use super::read_ahead::Batch;
use super::request::{Keyed, Part, Request};
use crate::common::digest::nonce;
use crate::common::error::{BuildLog, Error, ErrorKind, Result};
use crate::common::outcome::Outcome;
use crate::driver::bases;
use crate::entry::{Entry, EntryState};
use crate::host::mutex::lock;
use crate::launch_code::collector::WatchHandle;
use crate::launch_code::load;
use crate::launch_code::watch::Look;
use crate::opencl::Handle;
use crate::recipe::kernel_info::KernelInfo;
use crate::store::folder::Kind;
use crate::store::remote_queue;

/// The answer to one [`Request`]: the program, and how this request came by it.
pub(crate) struct BuildResult {
    /// Perhaps shared with an earlier request for the same program.
    pub built: Arc<BuiltProgram>,
    pub request: Arc<Request>,
    pub outcome: Outcome,
    pub began: SystemTime,
    pub build_time: Duration,
    /// Time spent finishing before the build returned, which `build_time` leaves out.
    pub finish_time: Duration,
}

/// The driver's program with its entry. All requests for the same program share one while it lives.
pub(crate) struct BuiltProgram {
    /// Empty for an object that hit, until something needs it.
    pub(super) handle: OnceLock<Handle>,
    pub request: Arc<Request>,
    /// `None` for a bypass.
    pub keyed: Option<Arc<Keyed>>,
    pub(super) is_hit: bool,
    /// Keeps the programs that were loaded with this one until the app asks for them.
    pub(super) batch: Option<Arc<Batch>>,
    /// One for each kind of device.
    pub(super) logs: Vec<String>,
    /// Set if there is an entry to add to.
    pub(super) watch_handle: Option<WatchHandle>,
    /// The entry or pending recipe as of the build or the last finishing, and its file.
    stored: Mutex<Option<(Arc<Entry>, Option<PathBuf>)>>,
    unstored: Option<Arc<Entry>>,
    kernels: OnceLock<Vec<KernelInfo>>,
    described: OnceLock<Vec<KernelInfo>>,
    /// The kernels that the app has created, on a driver whose code is generated for those alone.
    created: Mutex<BTreeSet<String>>,
    /// The id of the process that waits for a worker when it drops this, or 0. It is an id and not
    /// a flag, so that the child of a `fork` does not wait too.
    awaited_by: AtomicU32,
    /// When the driver began to work on it, or earlier.
    pub(super) began: SystemTime,
    engine: Arc<Engine>,
}

impl BuiltProgram {
    pub(super) fn new(
        engine: &Arc<Engine>,
        request: &Arc<Request>,
        handle: Option<Handle>,
        began: SystemTime,
    ) -> Self {
        Self {
            handle: handle.map_or_else(OnceLock::new, OnceLock::from),
            request: request.clone(),
            keyed: None,
            is_hit: false,
            batch: None,
            logs: Vec::new(),
            watch_handle: None,
            stored: Mutex::default(),
            unstored: None,
            kernels: OnceLock::new(),
            described: OnceLock::new(),
            created: Mutex::default(),
            awaited_by: AtomicU32::new(0),
            began,
            engine: engine.clone(),
        }
    }

    pub fn entry(&self) -> Option<Arc<Entry>> {
        Some(lock(&self.stored).as_ref()?.0.clone())
    }

    pub fn entry_path(&self) -> Option<PathBuf> {
        lock(&self.stored).as_ref()?.1.clone()
    }

    pub(super) fn set_entry(&self, entry: Entry, path: Option<PathBuf>) -> Arc<Entry> {
        lock(&self.stored).insert((Arc::new(entry), path)).0.clone()
    }

    /// Keeps an entry that could not be stored, to answer for a program that was loaded from it.
    pub(super) fn keep_unstored(&mut self, entry: Entry) -> Arc<Entry> {
        self.unstored.insert(Arc::new(entry)).clone()
    }

    /// The entry that it answers from, stored or not.
    fn source_of_answers(&self) -> Option<Arc<Entry>> {
        self.unstored.clone().or_else(|| self.entry())
    }

    /// Takes the app's own program, which the app has released and its kernels may still hold.
    #[cfg(feature = "layer")]
    pub fn take_over(&self, program: Handle) {
        let _ = self.handle.set(program);
    }

    /// Reads the local entry again, to see what has been added to it.
    pub(super) fn reread_entry(&self) {
        let tiers = &self.engine.tiers;
        if let Some((key, store)) = self.key().zip(tiers.writable())
            && let Some(entry) = tiers.local_entry(Kind::Entry, key)
        {
            self.set_entry(entry, Some(store.path(Kind::Entry, &key)));
        }
    }

    /// The source build's log for each device.
    pub fn logs(&self) -> Vec<BuildLog> {
        self.request.target.logs(&self.logs)
    }

    /// The kernels as the source build described them, even if the driver must be asked for that.
    pub fn described_kernels(&self) -> Result<&[KernelInfo]> {
        let listed = self.kernels()?;
        if listed.is_empty() || !self.request.target.describes_loaded_kernels() {
            return Ok(listed);
        }
        if let Some(described) = self.described.get() {
            return Ok(described);
        }
        let mut all = self.handle()?.describe_kernels()?;
        all.sort_by_cached_key(|kernel| listed.iter().position(|own| own.name == kernel.name));
        Ok(self.described.get_or_init(|| all))
    }

    /// The kernels as the entry lists them, perhaps by name alone. An object or library has none.
    pub fn kernels(&self) -> Result<&[KernelInfo]> {
        if let Some(kernels) = self.kernels.get() {
            return Ok(kernels);
        }
        let kernels = match self.source_of_answers() {
            _ if !self.request.recipe.is_executable() => Vec::new(),
            Some(entry) => entry
                .kernels()
                .map_err(|damage| Error::new(ErrorKind::Archive, damage))?,
            None => self.handle()?.describe_kernels()?,
        };
        Ok(self.kernels.get_or_init(|| kernels))
    }

    /// A binary for each device, with all that the driver would put in it and all launch code so
    /// far. The driver compiles for it only what the entry lacks.
    pub fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        let (target, entry) = (&self.request.target, self.source_of_answers());
        let bases = entry.as_ref().and_then(|own| bases(own, target).ok());
        let (Some(entry), Some(bases)) = (&entry, bases) else {
            return target.code().binaries(target, self.handle()?);
        };
        let (code, watch) = (target.code(), self.watch_handle.as_ref());
        let files = |index: usize| load::files(entry, code, index, bases[index]);
        let pack = || {
            let packed = watch.and_then(|own| own.with(|own| own.pack(&bases, files)));
            packed.unwrap_or_else(|| bases.iter().map(|base| base.to_vec()).collect())
        };
        let mut binaries = pack();
        if self.request.recipe.is_executable() && binaries.iter().any(|own| code.is_partial(own)) {
            watch.and_then(|own| own.with(|watch| watch.restore_all(files)));
            // The answer is the binary that was loaded, but the driver compiles for it.
            code.binaries(target, self.handle()?)?;
            binaries = pack();
        }
        let by_device = target.by_device(&binaries);
        Ok(by_device.map(|(_, own)| own.clone()).collect())
    }

    /// Has a worker make what the entry lacks for the named shapes and for the `created` kernels.
    pub(super) fn add_missing_code(
        &self,
        created: BTreeSet<String>,
        waits: Waits,
    ) -> Result<Progress> {
        let Some(entry) = self.entry() else {
            return Ok(Progress::NothingToDo);
        };
        let progress = missing_code::add(&self.engine, &self.request, &entry, created, waits)?;
        match progress {
            Progress::AwaitedAtDrop => self.awaited_by.store(std::process::id(), Ordering::Relaxed),
            Progress::Made => self.reread_entry(),
            _ => {}
        }
        Ok(progress)
    }

    /// Notes that the app has created these kernels, whose code the entry may lack.
    pub fn note_created<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        if self.request.target.code().is_collectable() {
            return;
        }
        let mut created = lock(&self.created);
        let new = names.into_iter().map(String::from);
        let new = BTreeSet::from_iter(new.filter(|name| created.insert(name.clone())));
        drop(created);
        if !new.is_empty()
            && let Err(error) = self.add_missing_code(new, Waits::No)
        {
            self.warn_unfinished(&error);
        }
    }

    pub(super) fn warn_unfinished(&self, error: &Error) {
        let warning = format_args!("{} was not finished: {error}", self.request.name);
        self.engine.reporter.warn(&error.to_string(), warning);
    }

    /// Hands the driver the launch code that the entry has gained since the load.
    pub(super) fn restore_new_code(&self) {
        (self.watch_handle.iter()).for_each(|own| _ = own.with(|watch| watch.restore_new_code()));
    }

    /// Collects what the driver has compiled so far.
    pub(super) fn collect(&self) -> Result<()> {
        let collect = |own: &WatchHandle| own.with(|watch| watch.collect(Look::Thorough));
        self.watch_handle.as_ref().and_then(collect).transpose()?;
        self.reread_entry();
        Ok(())
    }

    /// Collects, and waits until a worker has made what the entry still lacks.
    fn complete(&self) -> Result<()> {
        self.collect()?;
        let created = lock(&self.created).clone();
        self.add_missing_code(created, Waits::Yes).map(drop)
    }

    /// Completes the entry, and offers it to the remote.
    pub fn finish(&self) -> Result<()> {
        self.awaited_by.store(0, Ordering::Relaxed);
        let recipe_only = self
            .entry()
            .filter(|own| own.summary.state == EntryState::Pending);
        // With no worker to be had, the app's own program is the only source of a binary.
        if let Some(entry) = recipe_only.filter(|_| !self.engine.queue.has_command()) {
            let mut entry = Entry::clone(&entry);
            add_binaries(
                &self.engine,
                &self.request,
                self.handle()?,
                &mut entry,
                self.began,
                true,
            )?;
            self.engine.tiers.adopt(&entry)?;
            remote_queue::entry_grew(&self.engine.tiers, entry.key());
        }
        self.complete()?;
        remote_queue::send_waiting(&self.engine.tiers);
        Ok(())
    }
}

impl Part for BuiltProgram {
    fn request(&self) -> &Request {
        &self.request
    }

    fn keyed(&self) -> Option<&Keyed> {
        self.keyed.as_deref()
    }

    fn is_hit(&self) -> bool {
        self.is_hit
    }

    fn loaded(&self) -> Option<&Handle> {
        self.handle.get()
    }

    fn handle(&self) -> Result<&Handle> {
        if let Some(handle) = self.loaded() {
            return Ok(handle);
        }
        let (request, settings) = (&self.request, &self.engine.settings);
        let load =
            |entry: Arc<Entry>| load::load(&entry, &request.recipe, &request.target, settings).ok();
        let loaded = self.entry().and_then(load);
        let handle = loaded.map_or_else(|| self.compile_again(), |loaded| Ok(loaded.handle))?;
        Ok(self.handle.get_or_init(|| handle))
    }

    fn compile_again(&self) -> Result<Handle> {
        let (request, key_maker) = (&self.request, &self.engine.key_maker);
        let changed = || {
            let why = format!(
                "the headers of {} changed before it was linked",
                request.name
            );
            Error::invalid(why)
        };
        // A header that was written again since the build, with the same text, does no harm.
        let now = key_maker.make_key(request).ok();
        let now = now.filter(|now| Some(now.key()) == self.key());
        let now = now.ok_or_else(changed)?;
        let handle = compile(&key_maker.tiers, request, Some(&nonce()))?.handle;
        let has_held_still = key_maker.has_same_key(request, &now);
        has_held_still.then_some(handle).ok_or_else(changed)
    }
}

impl Drop for BuiltProgram {
    fn drop(&mut self) {
        if *self.awaited_by.get_mut() == std::process::id()
            && !std::thread::panicking()
            && let Err(error) = self.complete()
        {
            self.warn_unfinished(&error);
        }
        if let Some(watch_handle) = &self.watch_handle {
            let program = self.handle.take();
            let in_use = |own: &Handle| matches!(own.reference_count(), Ok(2..));
            // An executable with no handle is a program that the app made from its own binaries. We
            // cannot see its references, and so take it to be in use.
            let in_use = program
                .as_ref()
                .map_or(self.request.recipe.is_executable(), in_use);
            watch_handle.end(program, in_use);
        }
    }
}

impl BuildResult {
    pub(super) fn new(built: Arc<BuiltProgram>, outcome: Outcome, began: SystemTime) -> Self {
        Self {
            request: built.request.clone(),
            built,
            outcome,
            began,
            build_time: Duration::ZERO,
            finish_time: Duration::ZERO,
        }
    }
}
