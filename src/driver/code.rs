//! How one driver's machine code gets into an entry, and back out of it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::code_folder::{CodeFolder, DeviceBinary, Files};
use crate::common::error::Result;
use crate::entry::{Entry, EntryState, Variants};
use crate::opencl::{DeviceIdentity, DeviceSet, Handle, Platform, PlatformIdentity};
use crate::recipe::Recipe;
use crate::recipe::shape::Shape;

/// The code that a caller wants an entry to hold, beside what the entry itself lists as wanted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Needs {
    /// Work-group shapes that every kernel should have code for.
    pub shapes: BTreeSet<Shape>,
    /// Single kernels, under the driver's name for the kind of code.
    pub variants: Variants,
    /// Kernels that the app has created.
    pub created: BTreeSet<String>,
    /// Whether every kernel counts as created.
    pub all_kernels: bool,
    /// Whether the user allows native code to be made and loaded.
    pub native_code: bool,
}

impl Needs {
    pub fn add(&mut self, other: Self) {
        self.shapes.extend(other.shapes);
        self.created.extend(other.created);
        for (variant, kernels) in other.variants {
            self.variants.entry(variant).or_default().extend(kernels);
        }
        self.all_kernels |= other.all_kernels;
        self.native_code |= other.native_code;
    }
}

/// A program that a driver is asked to work on.
pub(crate) struct Work<'a> {
    pub recipe: &'a Recipe,
    pub target: &'a DeviceSet,
    pub native_code: bool,
    /// Whether the driver may be kept compiling, which an app's build cannot afford.
    pub has_time: bool,
    /// Whether the process is a worker, whose crash would harm no app.
    pub is_worker: bool,
    /// A file in the driver's cache from before this time is not of this work.
    pub began: SystemTime,
    /// Does something that may crash the driver. It gives false, and does nothing, if a process
    /// has died doing that for this entry.
    pub risk: &'a dyn Fn(&mut dyn FnMut()) -> bool,
}

/// Where a driver keeps the code that it compiles for itself.
pub(crate) struct StartUpCode {
    /// It names the note that keeps the code.
    pub name: &'static str,
    pub folder: Box<dyn CodeFolder>,
    /// Whether threads of the driver may still be writing it when the context has been made.
    pub is_written_late: bool,
}

/// Tells how many bytes of a device's memory are free now.
pub(crate) type FreeMemory = Box<dyn Fn() -> Option<u64>>;

/// The defaults suit a driver whose binary is final as soon as the build returns.
pub(crate) trait Code: Sync + RefUnwindSafe {
    /// What an entry for this device holds, for a person to read.
    fn describe(&self, _: Platform, _: &PlatformIdentity, _: &DeviceIdentity) -> String {
        "final code".into()
    }

    /// Why the cache could break an app that works on this machine without it.
    fn why_unsafe(&self, _: &DeviceSet) -> Option<String> {
        None
    }

    /// Whether [`store`](Self::store) leaves an executable unfit for launches. Such a program is
    /// compiled with a salt of its own, and the app gets one that is loaded from the entry.
    fn spoils_programs(&self, _: &DeviceSet) -> bool {
        false
    }

    /// Why a program with these kernels can never be stored.
    fn why_unstorable(&self, _: &DeviceSet, _kernels: &[String]) -> Option<String> {
        None
    }

    /// Puts the binaries of an executable that has just been compiled in `entry`, and sets its
    /// state.
    fn store(&self, work: &Work, program: &Handle, entry: &mut Entry) -> Result<()> {
        self.store_binaries(work.target, program, entry)
    }

    /// Asks the driver for each device's binary.
    fn binaries(&self, target: &DeviceSet, program: &Handle) -> Result<Vec<Vec<u8>>> {
        program.binaries(&target.devices)
    }

    /// Puts the binaries in `entry` just as the driver gives them.
    fn store_binaries(
        &self,
        target: &DeviceSet,
        program: &Handle,
        entry: &mut Entry,
    ) -> Result<()> {
        let binaries = target.by_kind(self.binaries(target, program)?);
        for (name, binary) in target.archive_names().iter().zip(binaries) {
            entry.set_binary(name, binary);
        }
        entry.summary.state = EntryState::Finished;
        Ok(())
    }

    /// The code that `entry` lacks for `needs`. This is the only test of whether it needs work.
    fn lacking(&self, _: &Entry, _: &DeviceSet, _: &Needs) -> Variants {
        Variants::new()
    }

    /// Makes the `lacking` code and adds it to `entry`. Only a worker calls this, so the driver's
    /// cache holds no other program's files, and a crash harms no app.
    fn generate(&self, _: &Work, _: &mut Entry, _lacking: &Variants) -> Result<()> {
        Ok(())
    }

    /// Why a hit on `entry` may still compile, if the entry's state does not tell.
    fn remark(&self, _: &Entry, _: &DeviceSet, _native_code: bool) -> Option<String> {
        None
    }

    /// Why the entry's native code must not be loaded in this process.
    fn why_no_native_code(&self, _: &DeviceSet) -> Option<String> {
        None
    }

    /// A new base with its code in a folder that is named for the hex digits `name`. `None` if the
    /// driver's bases have no folders of their own.
    fn with_folder_named(&self, _base: &[u8], _name: &str) -> Option<Vec<u8>> {
        None
    }

    /// Adapts a verified binary to this process.
    fn before_load<'a>(&self, binary: &'a [u8]) -> Cow<'a, [u8]> {
        binary.into()
    }

    /// Where the driver keeps the code that it makes of a binary. `None` if that is not known.
    fn folder(&self, _: &DeviceBinary) -> Option<Box<dyn CodeFolder>> {
        None
    }

    /// The folder of `binary` at a path that another process has told of. It needs no driver.
    fn folder_at(&self, _: &Path, _binary: &[u8]) -> Option<Box<dyn CodeFolder>> {
        None
    }

    /// Whether an app's process can tell this program's files from others in the driver's cache.
    fn is_collectable(&self) -> bool {
        true
    }

    /// The files that a load unpacks from a binary.
    fn files_in<'a>(&self, _binary: &'a [u8]) -> Files<'a> {
        Files::new()
    }

    /// `binary` with these files inside, if the driver's binaries carry launch code.
    fn with_files(&self, _binary: &[u8], _: &Files) -> Option<Vec<u8>> {
        None
    }

    /// Whether the driver would have put more code in `binary`, had an app asked for it.
    fn is_partial(&self, _binary: &[u8]) -> bool {
        false
    }

    /// The variant whose code serves any launch, if the driver compiles for each kind of launch.
    fn generic_variant(&self) -> Option<&'static str> {
        None
    }

    /// The pieces of a binary that every compile of one program should give alike.
    fn repeatable_code<'a>(&self, binary: &'a [u8]) -> Files<'a> {
        vec![("the binary", binary)]
    }

    /// Sets what else a worker needs in order to keep all its code in the driver's cache.
    fn prepare_worker(&self, _: &mut Command) {}

    /// Has an app use a cache that code can be restored to, and gives that cache's folder.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    fn prepare_app(&self, _: &mut Command) -> Option<PathBuf> {
        None
    }

    /// The code that the driver compiles for itself when it starts, in a cache at this path.
    fn start_up_code(&self, _: &Path) -> Option<StartUpCode> {
        None
    }

    /// The same in this process's cache, if the driver is loaded and compiles it for each context.
    #[cfg_attr(not(feature = "layer"), allow(dead_code))]
    fn context_code(&self) -> Option<StartUpCode> {
        None
    }

    /// Where the driver's cache lies unless its variable moves it, if a load fails without one.
    fn required_cache(&self) -> Option<PathBuf> {
        None
    }

    /// A way to measure the device with this UUID, in a process that has not loaded the driver.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    fn free_memory(&self, _uuid: [u8; 16]) -> Option<FreeMemory> {
        None
    }

    /// A program that the driver runs in order to make code, if it is not installed.
    fn missing_tool(&self) -> Option<&'static str> {
        None
    }
}

pub(super) struct InBinary;

impl Code for InBinary {}
