//! The hidden program that serves an app's program, from its build to its release.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use opencl_sys::*;

use crate::engine::{BuiltProgram, Part, Target};
use crate::opencl::{Device, Handle};
use crate::recipe::Step;
use crate::recipe::kernel_info::KernelInfo;

pub(super) struct HiddenProgram {
    /// Other programs of the app's that have the same key may share this.
    built: Arc<BuiltProgram>,
    /// The options as the app gave them. PoCL treats a null pointer differently from empty text.
    pub options: Option<CString>,
    /// The binaries are kept, so that they match the sizes that the app was told.
    binaries: OnceLock<Vec<Vec<u8>>>,
    /// A real compile or link of the same inputs. It is made only for the few calls that a program
    /// from a binary would answer differently.
    recompiled: OnceLock<Handle>,
    /// Whether the app has built a linked program again, so that the driver answers for it.
    pub is_rebuilt: AtomicBool,
    /// Whether a kernel or an extension's function has had the chance to change its variables.
    pub is_used: AtomicBool,
}

impl HiddenProgram {
    pub fn new(built: Arc<BuiltProgram>, options: Option<&CStr>) -> Arc<Self> {
        Arc::new(Self {
            built,
            options: options.map(CStr::to_owned),
            binaries: OnceLock::new(),
            recompiled: OnceLock::new(),
            is_rebuilt: AtomicBool::new(false),
            is_used: AtomicBool::new(false),
        })
    }

    pub fn built(&self) -> &Arc<BuiltProgram> {
        &self.built
    }

    pub fn target(&self) -> &Target {
        &self.built().request.target
    }

    /// The driver's program, which for an object may have to be loaded first.
    pub fn raw(&self) -> Option<cl_program> {
        let loaded = || self.built().handle().ok();
        self.rebuilt().or_else(loaded).map(Handle::raw)
    }

    /// The program to give to a link that the cache does not serve.
    pub fn for_linking(&self) -> Option<cl_program> {
        let is_lossy = self.built.is_hit() && self.target().driver.binaries.objects_lose_arguments;
        let compiled = is_lossy.then(|| self.compiled()).flatten();
        compiled.map(Handle::raw).or_else(|| self.raw())
    }

    /// The program to ask for kernels. An object has none by the standard, nor when it is loaded,
    /// but PoCL gives those of one that it has compiled.
    pub fn kernel_source(&self) -> Option<&Handle> {
        let built = self.built();
        let is_fit = built.request.recipe.is_executable() || !built.is_hit();
        match is_fit && self.rebuilt().is_none() {
            true => built.handle().ok(),
            false => self.compiled(),
        }
    }

    pub fn rebuilt(&self) -> Option<&Handle> {
        self.is_rebuilt
            .load(Ordering::Relaxed)
            .then(|| self.compiled())?
    }

    /// A program that the driver made from source or parts, and not from a binary.
    pub fn compiled(&self) -> Option<&Handle> {
        let built = self.built();
        if built.keyed.is_none() {
            return built.handle().ok();
        }
        if self.recompiled.get().is_none() {
            let _ = self.recompiled.set(built.compile_again().ok()?);
        }
        self.recompiled.get()
    }

    /// The program that its kernels came from, if it has any.
    pub fn kernel_holder(&self) -> Option<&Handle> {
        let has_own = !self.built.request.recipe.is_executable() && self.built.is_hit();
        let recompiled = self.rebuilt().or(self.recompiled().filter(|_| has_own));
        recompiled.or(self.built.loaded())
    }

    pub fn recompiled(&self) -> Option<&Handle> {
        self.recompiled.get()
    }

    /// Where `device` is among those that it was built for.
    pub fn index_of(&self, device: cl_device_id) -> Option<usize> {
        let (context, devices) = (&self.target().context, &self.target().devices);
        let place = |device| devices.iter().position(|&own| own == device);
        let device = Device::from_raw(device);
        place(device).or_else(|| place(context.member(&context.devices().ok()?, device)?))
    }

    /// The place of `device` in the context, on a driver that keeps one status, one set of options
    /// and one binary type for all the devices of a context.
    pub fn place_in_shared_state(&self, device: cl_device_id) -> Option<usize> {
        let (context, driver) = (&self.target().context, self.target().driver);
        let listed = driver
            .quirks
            .has_one_build_state
            .then(|| context.devices().ok())??;
        let member = context.member(&listed, Device::from_raw(device))?;
        listed.iter().position(|&own| own == member)
    }

    /// Whether the driver calls it built for `device`.
    pub fn counts_as_built_for(&self, device: cl_device_id) -> bool {
        let handle = self.built.handle().ok();
        let is_built = handle.and_then(|own| own.is_built(Device::from_raw(device)));
        // A loaded object counts as unbuilt. The app's own would count as built for every device.
        is_built.is_some_and(|is_built| is_built || self.target().driver.quirks.has_one_build_state)
    }

    /// The options as a source build would give them back.
    pub fn options_as_reported(&self) -> Vec<u8> {
        let (target, given) = (self.target(), self.options.as_deref().unwrap_or_default());
        // Rusticl forgets the options of a link. On any other driver, the hidden program has
        // options whenever the app gave some.
        let forgets = |own: &Handle| {
            own.options(target.devices[0])
                .is_ok_and(|own| own.is_empty())
        };
        if self.built.request.recipe.step == Step::Link && self.built.handle().is_ok_and(forgets) {
            return Vec::new();
        }
        let report = target.driver.quirks.options_as_reported;
        match report.zip(given.to_str().ok()) {
            Some((report, text)) => report(&target.platform_identity, text).into_bytes(),
            None => given.to_bytes().into(),
        }
    }

    /// The binary of each device that it was built for.
    pub fn binaries(&self) -> Result<&[Vec<u8>], cl_int> {
        if let Some(binaries) = self.binaries.get() {
            return Ok(binaries);
        }
        let binaries = self.built().binaries();
        let binaries = binaries.map_err(|error| error.code().unwrap_or(CL_OUT_OF_RESOURCES))?;
        crate::engine::own_binaries::note_handed_out(&super::ENGINE, self.built(), &binaries);
        Ok(self.binaries.get_or_init(|| binaries))
    }

    pub fn binary_type(&self) -> cl_program_binary_type {
        let recipe = &self.built().request.recipe;
        match recipe.step {
            Step::Compile => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            _ if recipe.is_executable() => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
            _ => CL_PROGRAM_BINARY_TYPE_LIBRARY,
        }
    }

    /// The kernels in the source build's order; empty for an object.
    pub fn kernels(&self) -> &[KernelInfo] {
        self.built().kernels().unwrap_or_default()
    }

    /// Whether the driver would have withheld argument info, given the app's own options.
    pub fn hides_arguments(&self) -> bool {
        let driver = self.target().driver;
        let added = driver
            .variables
            .with_options
            .iter()
            .filter_map(crate::host::environment::get);
        let mut texts: Vec<_> = added.map(|text| text.into_encoded_bytes()).collect();
        texts.extend(self.options.clone().map(CString::into_bytes));
        let asks = |text: &Vec<u8>| memchr::memmem::find(text, b"-cl-kernel-arg-info").is_some();
        driver.quirks.options_hide_arguments && !texts.is_empty() && !texts.iter().any(asks)
    }
}
