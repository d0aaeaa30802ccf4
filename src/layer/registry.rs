//! The app's programs that the cache may serve, and the kernels that came from their hidden programs.
//!
//! A handle is listed only while the app holds a reference to it, so a listed address is never
//! another object's. The lock is never held across a call to the driver or the app: what is
//! removed is handed back, to be dropped after it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use opencl_sys::{cl_context, cl_kernel, cl_program};

use super::failure::Failure;
use super::hidden::HiddenProgram;
use crate::engine::BuiltProgram;
use crate::opencl::Device;
use crate::recipe::Input;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    programs: BTreeMap::new(),
    kernels: BTreeMap::new(),
    own_binaries: BTreeMap::new(),
    own_retains: BTreeMap::new(),
});

pub(super) struct Registry {
    programs: BTreeMap<usize, Program>,
    kernels: BTreeMap<usize, Kernel>,
    pub own_binaries: BTreeMap<usize, OwnBinaries>,
    /// How many further references the app has taken to each program of `own_binaries`.
    own_retains: BTreeMap<usize, u32>,
}

/// A program that the app made from binaries.
pub(super) enum OwnBinaries {
    Created(Vec<(Device, Vec<u8>)>),
    Built(Arc<BuiltProgram>),
}

#[derive(Clone)]
pub(super) struct Program {
    context: usize,
    /// What it was made from. For a link this is [`Input::Parts`].
    pub input: Input,
    /// The app's references, and one for each kernel.
    pub references: u32,
    pub kernels: u32,
    pub hidden: Option<Arc<HiddenProgram>>,
    /// What the compiler said, if the last build failed and the driver did not repeat it.
    pub failure: Option<Arc<Failure>>,
    /// Whether the driver has built the app's own program, which then stays the driver's.
    pub is_direct: bool,
    /// It is locked for the length of a build, so that two builds of one program take turns.
    pub turn: Arc<Mutex<()>>,
}

#[derive(Clone)]
pub(super) struct Kernel {
    program: usize,
    references: u32,
    pub hidden: Arc<HiddenProgram>,
}

pub(super) fn lock() -> MutexGuard<'static, Registry> {
    crate::host::mutex::lock(&REGISTRY)
}

/// A program as it is now.
pub(super) fn program(handle: cl_program) -> Option<Program> {
    lock().programs.get(&handle.addr()).cloned()
}

pub(super) fn hidden(handle: cl_program) -> Option<Arc<HiddenProgram>> {
    lock().programs.get(&handle.addr())?.hidden.clone()
}

pub(super) fn kernel(handle: cl_kernel) -> Option<Kernel> {
    lock().kernels.get(&handle.addr()).cloned()
}

/// Changes a program under the lock.
pub(super) fn update<T>(handle: cl_program, change: impl FnOnce(&mut Program) -> T) -> Option<T> {
    lock().programs.get_mut(&handle.addr()).map(change)
}

impl Registry {
    pub fn add_program(&mut self, handle: cl_program, program: Program) {
        self.programs.insert(handle.expose_provenance(), program);
    }

    /// Gives the program if that was the last reference.
    #[must_use]
    pub fn release_program(&mut self, handle: cl_program) -> Option<Program> {
        let program = self.programs.get_mut(&handle.addr())?;
        program.references -= 1;
        (program.references == 0).then(|| self.programs.remove(&handle.addr()))?
    }

    /// The caller gives the kernel its reference to `program`.
    pub fn add_kernel(
        &mut self,
        handle: cl_kernel,
        program: cl_program,
        hidden: Arc<HiddenProgram>,
    ) {
        let program = program.expose_provenance();
        if let Some(program) = self.programs.get_mut(&program) {
            program.kernels += 1;
        }
        let kernel = Kernel {
            program,
            references: 1,
            hidden,
        };
        self.kernels.insert(handle.addr(), kernel);
    }

    pub fn retain_kernel(&mut self, handle: cl_kernel) {
        if let Some(kernel) = self.kernels.get_mut(&handle.addr()) {
            kernel.references += 1;
        }
    }

    /// Gives the kernel if that was the last reference, and says whether its program is still
    /// there: an app that releases too often may have taken the kernel's reference.
    #[must_use]
    pub fn release_kernel(&mut self, handle: cl_kernel) -> Option<(Kernel, bool)> {
        let kernel = self.kernels.get_mut(&handle.addr())?;
        kernel.references -= 1;
        let kernel = (kernel.references == 0).then(|| self.kernels.remove(&handle.addr()))??;
        let program = self.programs.get_mut(&kernel.program);
        let program = program.filter(|program| program.kernels > 0);
        Some((
            kernel,
            program.map(|program| program.kernels -= 1).is_some(),
        ))
    }

    pub fn retain_own(&mut self, handle: cl_program) {
        if self.own_binaries.contains_key(&handle.addr()) {
            *self.own_retains.entry(handle.addr()).or_default() += 1;
        }
    }

    /// Gives the program if that was the last reference.
    #[must_use]
    pub fn release_own(&mut self, handle: cl_program) -> Option<OwnBinaries> {
        match self.own_retains.remove(&handle.addr()) {
            None => return self.own_binaries.remove(&handle.addr()),
            Some(count @ 2..) => _ = self.own_retains.insert(handle.addr(), count - 1),
            Some(_) => {}
        }
        None
    }

    /// The builds that collect launch code for the app's own binaries in `context`.
    pub fn own_builds(&self, context: cl_context) -> Vec<Arc<BuiltProgram>> {
        let inside = |own: &OwnBinaries| match own {
            OwnBinaries::Built(built) if built.request.target.context.raw() == context => {
                Some(built.clone())
            }
            _ => None,
        };
        self.own_binaries.values().filter_map(inside).collect()
    }

    pub fn program_handles(&self) -> Vec<cl_program> {
        let addresses = self.programs.keys().copied();
        addresses
            .map(std::ptr::with_exposed_provenance_mut)
            .collect()
    }

    pub fn hidden_programs(&self, context: cl_context) -> Vec<Arc<HiddenProgram>> {
        let programs = self.programs.values();
        let inside = programs.filter(|program| program.context == context.addr());
        inside.filter_map(|p| p.hidden.clone()).collect()
    }

    pub fn failures(&self, context: cl_context) -> Vec<Arc<Failure>> {
        let programs = self.programs.values();
        let inside = programs.filter(|program| program.context == context.addr());
        inside.filter_map(|p| p.failure.clone()).collect()
    }
}

impl Program {
    pub fn new(context: cl_context, input: Input, hidden: Option<Arc<HiddenProgram>>) -> Self {
        Self {
            context: context.expose_provenance(),
            input,
            references: 1,
            kernels: 0,
            hidden,
            failure: None,
            is_direct: false,
            turn: Arc::default(),
        }
    }

    pub fn context(&self) -> cl_context {
        std::ptr::with_exposed_provenance_mut(self.context)
    }

    /// Whether it came from a link, so that the app's handle is only a placeholder.
    pub fn is_linked(&self) -> bool {
        matches!(self.input, Input::Parts)
    }
}

impl Kernel {
    /// The app's program.
    pub fn program(&self) -> cl_program {
        std::ptr::with_exposed_provenance_mut(self.program)
    }
}
