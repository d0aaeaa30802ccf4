//! Rusticl's machine code. Mesa's cache files do not tell which program they belong to, so a worker
//! compiles the kernels again in an empty cache, where every new file is this program's.
//!
//! An entry keeps each file as `FLAVOUR/FILE`, with `FLAVOUR/kernels/DIGEST` for each kernel that
//! is done. That is empty, or holds the kernel's name if its code could not be made ahead.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{cache, empty_launch, flavour};
use crate::common::digest::Digest;
use crate::common::error::{Error, ErrorKind, Result};
use crate::driver::binaries::{bases, load_binaries};
use crate::driver::code::{Code, Needs, StartUpCode, Work};
use crate::driver::code_folder::{CodeFolder, DeviceBinary};
use crate::entry::{Entry, EntryState, LaunchFile, Variants};
use crate::host::wait_for_other_threads;
use crate::opencl::{DeviceIdentity, DeviceSet, Handle, Platform, PlatformIdentity};

/// Mesa has one kind of code for a kernel, whatever the launch.
const VARIANT: &str = "machine code";

pub(super) struct ShaderCache;

impl Code for ShaderCache {
    fn describe(&self, _: Platform, _: &PlatformIdentity, _: &DeviceIdentity) -> String {
        "SPIR-V, and machine code that a worker adds".into()
    }

    fn store(&self, work: &Work, program: &Handle, entry: &mut Entry) -> Result<()> {
        self.store_binaries(work.target, program, entry)?;
        if entry.has_kernels() {
            entry.summary.state = EntryState::Unfinished;
        }
        Ok(())
    }

    fn lacking(&self, entry: &Entry, target: &DeviceSet, needs: &Needs) -> Variants {
        let mut kernels = match needs.all_kernels {
            _ if !needs.native_code => BTreeSet::new(),
            true => entry.kernel_names().into_iter().collect(),
            false => needs.created.clone(),
        };
        kernels.retain(|kernel| {
            let has_code = |(index, kind)| {
                // Most entries that lack code have none, and are spared working out the flavour.
                entry.launch_files(index).next().is_some()
                    && entry.has_launch_file(index, &marker(&flavour::of(kind), kernel))
            };
            !target.kinds.iter().enumerate().all(has_code)
        });
        Variants::from_iter((!kernels.is_empty()).then(|| (VARIANT.into(), kernels)))
    }

    fn generate(&self, work: &Work, entry: &mut Entry, lacking: &Variants) -> Result<()> {
        let flavours = Vec::from_iter(work.target.kinds.iter().map(flavour::of));
        let folders = flavours.iter().map(|own| cache::in_use(own));
        let unknown = || Error::new(ErrorKind::OpenCl, "Mesa's cache has an unknown layout");
        let folders = folders.collect::<Option<Vec<_>>>().ok_or_else(unknown)?;
        // Mesa writes from threads of its own.
        wait_for_other_threads();
        let before = Vec::from_iter(folders.iter().map(|own| own.list()));

        let program = load_binaries(work.recipe, work.target, &bases(entry, work.target)?, None)?;
        let mut files = Vec::new();
        for kernel in lacking.values().flatten() {
            let is_made = empty_launch::compile(&program, work.target, kernel)?;
            let left_out = if is_made { "" } else { kernel };
            let done = |(device, flavour): (usize, &String)| LaunchFile {
                device,
                name: marker(flavour, kernel),
                bytes: left_out.as_bytes().to_vec().into(),
                launch: None,
            };
            files.extend(flavours.iter().enumerate().map(done));
        }
        wait_for_other_threads();
        let mut code = Vec::new();
        for (device, (folder, before)) in folders.iter().zip(before).enumerate() {
            let mut names = folder.list();
            names.retain(|name| !before.contains(name));
            code.extend(folder.read(device, names));
        }
        // The worker's next program may have an identical kernel, whose file must be new again.
        for file in &code {
            let _ = std::fs::remove_file(folders[file.device].path_of(&file.name));
        }
        code.extend(files);
        entry.add_launch_files(&code);
        Ok(())
    }

    fn remark(&self, entry: &Entry, target: &DeviceSet, native_code: bool) -> Option<String> {
        let has_code = |(index, kind)| {
            let mut names = entry.launch_files(index).map(|(name, _)| name).peekable();
            let start = names.peek().map(|_| markers(&flavour::of(kind)));
            start.is_some_and(|start| names.any(|name| name.starts_with(&start)))
        };
        let why = match target.kinds.iter().enumerate().all(has_code) {
            true => match cache::why_not_restorable() {
                Some(why) => why,
                None => return left_out(entry),
            },
            false if !entry.has_kernels() => return None,
            false if !native_code => "native code is switched off",
            false => "the entry has no machine code for this machine yet",
        };
        Some(format!("the driver may compile, because {why}"))
    }

    fn folder(&self, binary: &DeviceBinary) -> Option<Box<dyn CodeFolder>> {
        cache::in_use(&flavour::of(binary.device))
    }

    fn is_collectable(&self) -> bool {
        false
    }

    fn prepare_worker(&self, worker: &mut Command) {
        cache::prepare_worker(worker);
    }

    fn prepare_app(&self, app: &mut Command) -> Option<PathBuf> {
        cache::prepare_app(app)
    }

    fn start_up_code(&self, cache: &Path) -> Option<StartUpCode> {
        Some(StartUpCode {
            name: cache::FOLDER,
            folder: cache::inside(cache, "start-up"),
            is_written_late: true,
        })
    }
}

/// Names the kernels that a worker could not launch.
fn left_out(entry: &Entry) -> Option<String> {
    let files = (0..entry.summary.devices.len()).flat_map(|index| entry.launch_files(index));
    let markers = files.filter(|(name, bytes)| name.contains("/kernels/") && !bytes.is_empty());
    let names = BTreeSet::from_iter(markers.map(|(_, name)| String::from_utf8_lossy(name)));
    let others = match names.len() {
        0 | 1 => String::new(),
        count => format!(" and {} more", count - 1),
    };
    Some(format!(
        "the driver may compile {}{others}, whose code depends on the images of each launch",
        names.first()?
    ))
}

fn markers(flavour: &str) -> String {
    format!("{flavour}/kernels/")
}

fn marker(flavour: &str, kernel: &str) -> String {
    format!("{}{:.16}", markers(flavour), Digest::of(kernel))
}
