//! PoCL's launch code. An entry's base holds only bitcode, and each launch's code lies beside it.
//!
//! Where the layout of PoCL's cache is unknown, asking for a binary compiles every kernel. A miss
//! then stores only the recipe, and a worker stores the binary later. Launch code is then
//! collected only if that has passed the worker's [trial](super::trial).

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::binary::{self, Binary};
use super::variables::{self, GENERIC};
use super::{cache, linker, trial};
use crate::common::error::Result;
use crate::driver::binaries::{bases, load_binaries};
use crate::driver::code::{Code, Needs, Work};
use crate::driver::code_folder::{CodeFolder, DeviceBinary, Files};
use crate::entry::{Entry, EntryState, Launch, Variants};
use crate::opencl::{DeviceIdentity, DeviceSet, Handle, Platform, PlatformIdentity};

/// With `.so`, the longest name that a file can have. Later releases shorten long names.
const LONGEST_NAME_IN_3: usize = 252;

pub(super) struct LaunchCode;

impl Code for LaunchCode {
    fn describe(&self, id: Platform, platform: &PlatformIdentity, kind: &DeviceIdentity) -> String {
        match cache::knows_layout(id, platform, kind) {
            true => "final code for each launch shape".into(),
            false => "binaries from a worker, which tries out its cache's unknown layout".into(),
        }
    }

    /// Our programs go past what PoCL's cache holds, so PoCL would have to link again.
    fn why_unsafe(&self, target: &DeviceSet) -> Option<String> {
        let has_own = || {
            let library = crate::host::library_at(target.platform.raw().addr());
            library.is_some_and(|own| linker::is_bundled_with(&own))
        };
        let has_code = || cache::root(target).is_some_and(|own| linker::has_foreign_code(&own));
        let why = "there is no linker, so PoCL can run only the code in its own cache";
        (linker::is_missing() && has_code() && !has_own()).then(|| why.into())
    }

    fn spoils_programs(&self, target: &DeviceSet) -> bool {
        can_take_bases(target)
    }

    fn why_unstorable(&self, target: &DeviceSet, kernels: &[String]) -> Option<String> {
        let is_3 = target.platform_identity.version.contains("PoCL 3");
        let name = kernels
            .iter()
            .find(|name| is_3 && name.len() > LONGEST_NAME_IN_3)?;
        Some(format!(
            "PoCL 3 has no file name for the kernel {name:.40}…"
        ))
    }

    fn store(&self, work: &Work, program: &Handle, entry: &mut Entry) -> Result<()> {
        let (target, names) = (work.target, work.target.archive_names());
        if can_take_bases(target) {
            for (name, base) in names.iter().zip(cache::take_bases(program, target)?) {
                entry.set_binary(name, base);
            }
            entry.summary.state = state_without_shapes(entry);
        } else if work.has_time {
            self.store_binaries(target, program, entry)?;
            entry.summary.state = state_without_shapes(entry);
            let base = entry.binary(&names[0]).filter(|_| work.is_worker);
            let tried = base.and_then(binary::as_tried);
            if let Some(base) = tried.filter(|_| !knows_layout(target) && trial::passes(work)) {
                entry.set_binary(&names[0], base);
            }
            for (device, name) in names.iter().enumerate() {
                let launches = launches_in(entry.binary(name).unwrap_or_default());
                launches
                    .iter()
                    .for_each(|own| entry.list_launch(device, own));
            }
        }
        Ok(())
    }

    fn binaries(&self, target: &DeviceSet, program: &Handle) -> Result<Vec<Vec<u8>>> {
        binary::ask_for(program, target)
    }

    fn lacking(&self, entry: &Entry, target: &DeviceSet, needs: &Needs) -> Variants {
        let named = needs
            .shapes
            .iter()
            .copied()
            .flat_map(variables::variants_of);
        let for_all = Vec::from_iter(named.chain(variables::named_variants()));
        let for_some = || entry.metadata.wanted.iter().chain(&needs.variants);
        // Most builds want nothing, and are spared parsing the list of kernels.
        if (for_all.is_empty() && for_some().next().is_none()) || !knows_layout(target) {
            return Variants::new();
        }
        let (kernels, mut lacking) = (entry.kernel_names(), Variants::new());
        let mut want = |variant: &str, kernel: &String| {
            let is_known = variant == GENERIC || variables::is_for_a_shape(variant);
            if is_known && kernels.contains(kernel) && !entry.has_variant(variant, kernel) {
                let own = lacking.entry(variant.into()).or_default();
                own.insert(kernel.clone());
            }
        };
        for variant in &for_all {
            kernels.iter().for_each(|kernel| want(variant, kernel));
        }
        for (variant, some) in for_some() {
            some.iter().for_each(|kernel| want(variant, kernel));
        }
        lacking
    }

    fn generate(&self, work: &Work, entry: &mut Entry, lacking: &Variants) -> Result<()> {
        let bare = |base: &[u8]| {
            let bare = self.with_files(base, &Files::new());
            with_own_folder(bare.as_deref().unwrap_or(base)).into_owned()
        };
        let bases = Vec::from_iter(bases(entry, work.target)?.into_iter().map(bare));
        let program = load_binaries(work.recipe, work.target, &bases, None)?;
        let generated = cache::generate(&program, work.target, lacking);
        for (device, base) in bases.iter().enumerate() {
            if let Some(folder) = self.folder(&DeviceBinary::new(work.target, device, base)) {
                let inside = self.files_in(base);
                let mut names = folder.list();
                names.retain(|name| inside.iter().all(|(own, _)| own != name));
                entry.add_launch_files(&folder.read(device, names));
                let _ = std::fs::remove_dir_all(folder.root());
            }
        }
        generated
    }

    fn remark(&self, entry: &Entry, target: &DeviceSet, _: bool) -> Option<String> {
        let is_kept = knows_layout(target) || binary::is_tried(bases(entry, target).ok()?[0]);
        let remark = "launches may compile, since their code cannot be collected from this PoCL";
        (!is_kept && entry.summary.state != EntryState::Finished).then(|| remark.into())
    }

    fn with_folder_named(&self, base: &[u8], name: &str) -> Option<Vec<u8>> {
        binary::folder_in(base)?;
        Some(binary::with_folder(base.to_vec(), name, true))
    }

    /// With its cache off, PoCL deletes a binary's folder on release, under the feet of other
    /// processes that loaded the same binary. So each load gets a folder of its own.
    fn before_load<'a>(&self, binary: &'a [u8]) -> Cow<'a, [u8]> {
        match variables::keeps_its_cache() {
            true => binary.into(),
            false => with_own_folder(binary),
        }
    }

    fn folder(&self, binary: &DeviceBinary) -> Option<Box<dyn CodeFolder>> {
        cache::code_folder(binary)
    }

    fn folder_at(&self, root: &Path, binary: &[u8]) -> Option<Box<dyn CodeFolder>> {
        cache::folder_at(root, binary)
    }

    fn files_in<'a>(&self, binary: &'a [u8]) -> Files<'a> {
        Binary::parse(binary).map_or(Files::new(), Binary::files)
    }

    fn with_files(&self, binary: &[u8], files: &Files) -> Option<Vec<u8>> {
        Some(Binary::parse(binary)?.with_files(files))
    }

    /// PoCL's own binary has every kernel's generic code, and so runs on a host with no linker.
    fn is_partial(&self, binary: &[u8]) -> bool {
        let launches = launches_in(binary);
        let count = |variant: &str| launches.iter().filter(|own| own.variant == variant).count();
        let mut variants = variables::named_variants()
            .into_iter()
            .chain([GENERIC.into()]);
        let parsed = Binary::parse(binary);
        parsed.is_some_and(|own| variants.any(|variant| count(&variant) < own.kernels.len()))
    }

    fn generic_variant(&self) -> Option<&'static str> {
        Some(GENERIC)
    }

    /// The bitcode names a temporary file, and so differs in every compile.
    fn repeatable_code<'a>(&self, binary: &'a [u8]) -> Files<'a> {
        let mut files = self.files_in(binary);
        files.retain(|(name, _)| name.contains('/'));
        files
    }

    fn prepare_worker(&self, worker: &mut Command) {
        worker.env_remove(variables::CACHE_SWITCH);
        worker.env_remove(variables::VARIANTS);
    }

    fn required_cache(&self) -> Option<PathBuf> {
        Some(variables::usual_cache())
    }

    fn missing_tool(&self) -> Option<&'static str> {
        linker::is_missing().then_some(linker::NAME)
    }
}

fn state_without_shapes(entry: &Entry) -> EntryState {
    match entry.has_kernels() {
        true => EntryState::GenericOnly,
        false => EntryState::Finished,
    }
}

/// To give a binary, PoCL loads libraries under a lock of its own. Inside `dlopen`, that lock's
/// holder may be waiting for us, so there the binary is left to a worker.
fn can_take_bases(target: &DeviceSet) -> bool {
    knows_layout(target) && !crate::host::holds_linker_lock()
}

fn knows_layout(target: &DeviceSet) -> bool {
    let knows = |kind| cache::knows_layout(target.platform, &target.platform_identity, kind);
    target.kinds.iter().all(knows)
}

fn with_own_folder(bytes: &[u8]) -> Cow<'_, [u8]> {
    match binary::folder_in(bytes) {
        Some(_) => binary::with_new_folder(bytes.to_vec(), false).into(),
        None => bytes.into(),
    }
}

/// The launches whose code lies inside `binary`, as `KERNEL/VARIANT/FILE`.
fn launches_in(binary: &[u8]) -> Vec<Launch> {
    let kernels = Binary::parse(binary).map_or(Vec::new(), |own| own.kernels);
    let launch = |(name, _): (&str, _)| match name.split('/').collect::<Vec<_>>()[..] {
        [kernel, variant, _] => Some(Launch {
            kernel: kernel.into(),
            variant: variant.into(),
            shape: variables::shape_of(variant),
        }),
        _ => None,
    };
    let files = kernels.into_iter().flat_map(|kernel| kernel.files);
    files.filter_map(launch).collect()
}
