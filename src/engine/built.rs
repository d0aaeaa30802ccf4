//! A program that the engine built or loaded. It answers the same either way.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use super::compile::compile;
use super::finisher::Finisher;
use super::key_maker::KeyMaker;
use super::request::{Keyed, Part, Request};
use crate::common::digest::nonce;
use crate::common::error::{BuildLog, Error, ErrorKind, Result};
use crate::common::outcome::Outcome;
use crate::entry::Entry;
use crate::host::mutex::lock;
use crate::launch_code::collector::WatchHandle;
use crate::launch_code::load;
use crate::launch_code::plan::{Action, Event};
use crate::opencl::Handle;
use crate::recipe::kernel_info::KernelInfo;
use crate::store::folder::{Kind, Wait};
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
    /// One for each kind of device.
    pub(super) logs: Vec<String>,
    /// Set if there is an entry to add to.
    pub(super) watch_handle: Option<WatchHandle>,
    /// The entry or pending recipe as of the build or the last finishing, and its file.
    stored: Mutex<Option<(Arc<Entry>, Option<PathBuf>)>>,
    unstored: Option<Arc<Entry>>,
    kernels: OnceLock<Vec<KernelInfo>>,
    /// The kernels that the app has created, on a driver whose code is generated for those alone.
    created: Mutex<BTreeSet<String>>,
    /// The id of the process that left generating for the drop, or 0. It is an id and not a flag,
    /// so that the child of a `fork` does not do that work again.
    owed_by: AtomicU32,
    key_maker: KeyMaker,
    finisher: Finisher,
}

impl BuiltProgram {
    pub(super) fn new(
        key_maker: &KeyMaker,
        finisher: &Finisher,
        request: &Arc<Request>,
        handle: Option<Handle>,
    ) -> Self {
        Self {
            handle: handle.map_or_else(OnceLock::new, OnceLock::from),
            request: request.clone(),
            keyed: None,
            is_hit: false,
            logs: Vec::new(),
            watch_handle: None,
            stored: Mutex::default(),
            unstored: None,
            kernels: OnceLock::new(),
            created: Mutex::default(),
            owed_by: AtomicU32::new(0),
            key_maker: key_maker.clone(),
            finisher: finisher.clone(),
        }
    }

    pub fn entry(&self) -> Option<Arc<Entry>> {
        Some(lock(&self.stored).as_ref()?.0.clone())
    }

    pub fn entry_path(&self) -> Option<PathBuf> {
        lock(&self.stored).as_ref()?.1.clone()
    }

    pub(super) fn set_entry(&self, entry: Entry, path: Option<PathBuf>) {
        *lock(&self.stored) = Some((Arc::new(entry), path));
    }

    /// Keeps an entry that could not be stored, to answer for a program that was loaded from it.
    pub(super) fn keep_unstored(&mut self, entry: Entry) {
        self.unstored = Some(Arc::new(entry));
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
        let tiers = &self.finisher.tiers;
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

    /// The kernels as the source build described them. An object or library has none.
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

    /// A binary for each device that works without clstash, with all launch code so far. If it is
    /// to be `whole`, it also gets the generic code of every kernel, which may take a compile.
    pub fn binaries(&self, whole: bool) -> Result<Vec<Vec<u8>>> {
        let (target, entry) = (&self.request.target, self.source_of_answers());
        let bases = entry
            .as_ref()
            .and_then(|own| load::placed_bases(own, target).ok());
        let (Some(entry), Some(bases)) = (&entry, bases) else {
            return self.handle()?.binaries(&target.devices);
        };
        let mut binaries = Vec::from_iter(bases.iter().map(|base| base.to_vec()));
        let launches = target
            .known_launches()
            .filter(|_| self.request.recipe.is_executable());
        if let Some((launches, watch_handle)) = launches.zip(self.watch_handle.as_ref()) {
            let files = |index: usize| load::files(entry, target, index, &bases[index]);
            if whole || !(launches.named_variants)().is_empty() {
                watch_handle.with(|watch| watch.restore_all(files));
                // The answer is the binary that was loaded, but the driver compiles for it.
                self.handle()?.binaries(&target.devices)?;
            }
            watch_handle.with(|watch| watch.pack(&mut binaries, files));
        }
        Ok(target
            .by_device(&binaries)
            .map(|(_, own)| own.clone())
            .collect())
    }

    /// Does what the plan says at `event`, and gives that action.
    pub(super) fn settle(&self, event: Event) -> Result<Action> {
        let Some(entry) = self.entry() else {
            return Ok(Action::Nothing);
        };
        let created = lock(&self.created).clone();
        let action =
            (self.finisher).settle(&self.request, &entry, self.loaded(), &created, event)?;
        match action {
            Action::Leave => self.owed_by.store(std::process::id(), Ordering::Relaxed),
            Action::Generate => {
                self.reread_entry();
                remote_queue::entry_grew(&self.finisher.tiers, entry.key());
            }
            _ => {}
        }
        Ok(action)
    }

    /// Notes that the app has created these kernels, whose code the entry may lack.
    pub fn note_created<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        if self.request.target.driver.shaders().is_none() {
            return;
        }
        let mut created = lock(&self.created);
        let known = created.len();
        created.extend(names.into_iter().map(String::from));
        let has_new = created.len() > known;
        drop(created);
        if has_new && let Err(error) = self.settle(Event::Created) {
            self.finisher.warn_unfinished(&self.request, &error);
        }
    }

    /// Collects what the driver has compiled so far.
    pub(super) fn collect(&self) -> Result<()> {
        let collect = |own: &WatchHandle| own.with(|watch| watch.collect(Wait::WhileAlive));
        self.watch_handle.as_ref().and_then(collect).transpose()?;
        self.reread_entry();
        Ok(())
    }

    /// Collects, generates what the entry still lacks, and offers it to the remote.
    pub fn finish(&self) -> Result<()> {
        if self.entry().is_none() {
            return Ok(());
        }
        self.owed_by.store(0, Ordering::Relaxed);
        self.collect()?;
        self.settle(Event::Asked)?;
        remote_queue::send_waiting(&self.finisher.tiers);
        Ok(())
    }

    /// Offers the remote what it lacks of the entry.
    pub(super) fn deliver(&self) {
        remote_queue::send_waiting(&self.finisher.tiers);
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
        let (request, settings) = (&self.request, &self.finisher.settings);
        let load =
            |entry: Arc<Entry>| load::load(&entry, &request.recipe, &request.target, settings).ok();
        let loaded = self.entry().and_then(load);
        let handle = loaded.map_or_else(|| self.compile_again(), |loaded| Ok(loaded.handle))?;
        Ok(self.handle.get_or_init(|| handle))
    }

    fn compile_again(&self) -> Result<Handle> {
        let (request, key_maker) = (&self.request, &self.key_maker);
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
        if *self.owed_by.get_mut() == std::process::id()
            && !std::thread::panicking()
            && let Err(error) = self.collect().and_then(|()| self.settle(Event::Dropped))
        {
            self.finisher.warn_unfinished(&self.request, &error);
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
