//! NVIDIA's final code. A compile or a load leaves it in the driver's cache, and the entry keeps
//! either the bare cubin from that file or, where that is in doubt, the file itself.

use std::path::Path;
use std::time::SystemTime;

use super::{cache, context_code, jit, memory};
use crate::common::error::{Error, Result};
use crate::common::system::NATIVE_CODE_IS_CHECKED;
use crate::driver::binaries::{bases, load_binaries};
use crate::driver::code::{Code, FreeMemory, Needs, StartUpCode, Work};
use crate::driver::code_folder::{CodeFolder, DeviceBinary};
use crate::entry::{Entry, EntryState, LaunchFile, Variants};
use crate::opencl::{DeviceIdentity, DeviceSet, Handle, Platform, PlatformIdentity, is_shortage};

/// The driver branches on which the GPU tests have passed.
const CHECKED_BRANCHES: &[&str] = &["580"];

pub(super) struct Cubins;

impl Code for Cubins {
    fn describe(&self, _: Platform, _: &PlatformIdentity, device: &DeviceIdentity) -> String {
        match why_cubin_disabled(device) {
            Some(why) => format!("PTX and the driver's own cache file: {why}"),
            None => "native code".into(),
        }
    }

    fn store(&self, work: &Work, program: &Handle, entry: &mut Entry) -> Result<()> {
        let target = work.target;
        self.store_binaries(target, program, entry)?;
        let devices = target.by_kind(target.devices.iter().copied()).into_iter();
        let limits = devices.map(|device| program.kernel_limits(device));
        entry.set_limits(&limits.collect::<Result<Vec<_>>>()?);
        entry.summary.state = EntryState::Unfinished;
        collect(work, entry, work.began)
    }

    fn lacking(&self, entry: &Entry, target: &DeviceSet, needs: &Needs) -> Variants {
        let devices = &entry.summary.devices;
        let has_files = (0..devices.len()).all(|index| entry.launch_files(index).next().is_some());
        let has_cubins = devices.iter().all(|own| entry.native(own).is_some());
        // Only an executable that was compiled here has limits, and anything to finish.
        let lacks = entry.has_limits()
            && match may_use_cubins(entry, target, needs.native_code) {
                // The file serves nearly as well, so a cubin is made only on request.
                true => !has_cubins && (!has_files || needs.all_kernels),
                false => !has_files,
            };
        Variants::from_iter(lacks.then(|| ("final code".into(), Default::default())))
    }

    fn generate(&self, work: &Work, entry: &mut Entry, _: &Variants) -> Result<()> {
        load_binaries(work.recipe, work.target, &bases(entry, work.target)?, None)?;
        collect(work, entry, SystemTime::UNIX_EPOCH)
    }

    fn remark(&self, entry: &Entry, target: &DeviceSet, native_code: bool) -> Option<String> {
        let why = match native_code {
            _ if !entry.has_limits() => return None,
            true => self.why_no_native_code(target)?,
            false => "native code is switched off".into(),
        };
        Some(format!("the PTX is used, because {why}"))
    }

    fn why_no_native_code(&self, target: &DeviceSet) -> Option<String> {
        target.kinds.iter().find_map(why_cubin_disabled)
    }

    fn folder(&self, binary: &DeviceBinary) -> Option<Box<dyn CodeFolder>> {
        cache::code_folder(binary)
    }

    fn start_up_code(&self, cache: &Path) -> Option<StartUpCode> {
        Some(context_code::inside(cache.into()))
    }

    #[cfg(target_os = "linux")]
    fn context_code(&self) -> Option<StartUpCode> {
        context_code::in_use()
    }

    fn free_memory(&self, uuid: [u8; 16]) -> Option<FreeMemory> {
        memory::free_memory(uuid)
    }

    fn prepare_worker(&self, worker: &mut std::process::Command) {
        worker.env_remove(cache::SWITCH);
    }
}

fn why_cubin_disabled(device: &DeviceIdentity) -> Option<String> {
    let branch = device.driver_version.split('.').next().unwrap_or_default();
    if !CHECKED_BRANCHES.contains(&branch) || !NATIVE_CODE_IS_CHECKED {
        return Some(format!(
            "native code is unchecked on driver branch {branch} on this system"
        ));
    }
    let forced =
        crate::host::environment::get("CUDA_FORCE_PTX_JIT").is_some_and(|value| value != "0");
    forced.then(|| "CUDA_FORCE_PTX_JIT is set".into())
}

fn may_use_cubins(entry: &Entry, target: &DeviceSet, is_allowed: bool) -> bool {
    is_allowed && entry.summary.note.is_none() && Cubins.why_no_native_code(target).is_none()
}

/// Adds what the driver has put in its cache since `began`. An older file may be damaged, or an
/// older driver's. Nothing is compiled.
fn collect(work: &Work, entry: &mut Entry, began: SystemTime) -> Result<()> {
    let mut files = Vec::new();
    for (index, base) in bases(entry, work.target)?.into_iter().enumerate() {
        if let Some(folder) = cache::code_folder(&DeviceBinary::new(work.target, index, base)) {
            let written = |name: &String| folder.path_of(name).metadata()?.modified();
            let mut names = folder.list();
            names.retain(|name| written(name).is_ok_and(|time| time >= began));
            files.extend(folder.read(index, names));
        }
    }
    if may_use_cubins(entry, work.target, work.native_code) {
        match checked_cubins(work, entry, &files) {
            Ok(Some(cubins)) => {
                for (name, cubin) in work.target.archive_names().iter().zip(cubins) {
                    entry.set_native(name, cubin);
                }
                entry.summary.state = EntryState::Finished;
                return Ok(());
            }
            Ok(None) => {}
            Err(why) => {
                entry.summary.state = entry.summary.state.max(EntryState::Intermediate);
                entry.summary.note = Some(format!("the PTX is kept, because {why}"));
            }
        }
    }
    entry.add_launch_files(&files);
    Ok(())
}

/// The cubin for each kind of device, after a trial. `None` if another try may give them, and an
/// error if this program can never have any.
fn checked_cubins(
    work: &Work,
    entry: &Entry,
    files: &[LaunchFile],
) -> Result<Option<Vec<Vec<u8>>>, String> {
    let options = jit::options(work.recipe, &entry.recipe().map_err(|damage| damage.0)?)?;
    let kinds = work.target.by_kind(work.target.each()).into_iter();
    let cubins = kinds.enumerate().map(|(index, (device, kind))| {
        let ptx = entry.binary(&kind.archive_name())?;
        let machine = jit::machine(work.target.context.api(), device)?;
        let mut own = files.iter().filter(|file| file.device == index);
        own.find_map(|file| jit::cubin_in(&file.bytes, ptx, &machine, &options))
    });
    let Some(cubins) = cubins.collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let mut trial = Ok(None);
    if !(work.risk)(&mut || trial = difference_from_source(work, entry, &cubins)) {
        return Err("a process died while trying its native code".into());
    }
    match trial {
        Ok(None) => Ok(Some(cubins.into_iter().map(<[u8]>::to_vec).collect())),
        Ok(Some(difference)) => Err(difference),
        Err(error) if is_shortage(&error) => Ok(None),
        Err(error) => Err(format!("the driver refused its native code: {error}")),
    }
}

/// Loads the cubins, and compares their kernels with those of the source build.
fn difference_from_source(work: &Work, entry: &Entry, cubins: &[&[u8]]) -> Result<Option<String>> {
    let (target, expected) = (work.target, entry.limits().map_err(Error::from)?);
    let program = load_binaries(work.recipe, target, cubins, None)?;
    let mut names = program.kernel_names()?;
    names.sort();
    for (device, expected) in target.by_kind(&target.devices).into_iter().zip(expected) {
        if !names.iter().eq(expected.iter().map(|own| &own.kernel)) {
            return Ok(Some("its native code lists other kernels".into()));
        }
        let mut both = program.kernel_limits(*device)?.into_iter().zip(expected);
        if let Some((found, _)) = both.find(|(found, expected)| found != expected) {
            let kernel = found.kernel;
            return Ok(Some(format!(
                "the native code of {kernel} has other work-group info"
            )));
        }
    }
    Ok(None)
}
