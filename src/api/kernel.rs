//! Kernels of a cached program.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use opencl3::memory::ClMem;
use opencl3::types::{cl_device_id, cl_kernel, cl_mem};

use super::Program;
use crate::common::error::{Error, ErrorKind, Result};
use crate::engine::Part;
use crate::opencl::Device;
use crate::recipe::kernel_info::KernelInfo;

/// A kernel. It dereferences to opencl3's, and keeps its [`Program`] alive.
pub struct Kernel {
    // Declared first, so that it is released before the program is finished.
    kernel: opencl3::kernel::Kernel,
    name: String,
    program: Program,
}

/// A value for [`Kernel::bind`].
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    size: usize,
    value: Value,
    lent: PhantomData<&'a ()>,
}

#[derive(Clone, Copy, Debug)]
enum Value {
    At(*const c_void),
    Memory(cl_mem),
}

impl<'a> Argument<'a> {
    /// A scalar, vector, struct or sampler handle, passed by value.
    pub fn value<T: Copy>(value: &'a T) -> Self {
        Self::new(size_of::<T>(), Value::At(std::ptr::from_ref(value).cast()))
    }

    /// A buffer or an image.
    pub fn memory(memory: &'a impl ClMem) -> Self {
        Self::new(size_of::<cl_mem>(), Value::Memory(memory.get()))
    }

    /// So many bytes of local memory.
    pub fn local(bytes: usize) -> Self {
        Self::new(bytes, Value::At(std::ptr::null()))
    }

    fn new(size: usize, value: Value) -> Self {
        Self {
            size,
            value,
            lent: PhantomData,
        }
    }
}

impl Program {
    /// A new kernel object for the kernel called `name`. It keeps the program alive.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`], listing the kernels that there are, or the driver's error.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        match self.built.handle()?.create_kernel(name) {
            Ok(raw) => {
                self.built.note_created([name]);
                Ok(Kernel::new(raw, name, self.clone()))
            }
            Err(error) => Err(match self.kernel_names() {
                Ok(names) if !names.contains(&name) => {
                    let names = if names.is_empty() {
                        "none".into()
                    } else {
                        names.join(", ")
                    };
                    let message = format!(
                        "{} has no kernel {name:?}; its kernels: {names}",
                        self.name()
                    );
                    error.reworded(ErrorKind::NotFound, message)
                }
                _ => error,
            }),
        }
    }

    /// A new kernel object for each kernel.
    ///
    /// # Errors
    /// If the driver cannot create one.
    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        let names = self.kernel_names()?;
        self.built.note_created(names.iter().copied());
        names.into_iter().map(|name| self.kernel(name)).collect()
    }
}

impl Kernel {
    fn new(raw: cl_kernel, name: &str, program: Program) -> Self {
        Self {
            kernel: opencl3::kernel::Kernel::new(raw),
            name: name.to_owned(),
            program,
        }
    }

    /// As opencl3's, but right after a hit on PoCL 7, which forgets it for a binary's kernel with
    /// local memory.
    ///
    /// # Errors
    /// If the device is not one of the program's.
    pub fn get_work_group_size_multiple(&self, device: cl_device_id) -> opencl3::Result<usize> {
        let context = &self.program.built.request.target.context;
        if !device.is_null() && !context.can_ask_about(Device::from_raw(device)) {
            return Err(opencl_sys::CL_INVALID_DEVICE.into());
        }
        // A null device stands for the program's only one.
        let device = if device.is_null() {
            self.program.devices()[0]
        } else {
            device
        };
        match self.kernel.get_work_group_size_multiple(device)? {
            0 => opencl3::device::Device::new(device).preferred_work_group_size_multiple(),
            multiple => Ok(multiple),
        }
    }

    /// Sets all of its arguments: `program.kernel("scale")?.bind(&[Argument::memory(&buffer)])`.
    ///
    /// # Errors
    /// If their number is wrong, or the driver refuses one.
    ///
    /// # Safety
    /// Each argument has the type that the kernel declares, and each memory object stays alive
    /// until the launches that use it have ended.
    pub unsafe fn bind(self, arguments: &[Argument]) -> Result<Self> {
        let (name, wanted, given) = (&self.name, self.num_args()? as usize, arguments.len());
        if given != wanted {
            return Err(Error::invalid(format!(
                "{name} takes {wanted} arguments, and {given} were given"
            )));
        }
        for (index, argument) in (0..).zip(arguments) {
            let value = match &argument.value {
                Value::At(address) => *address,
                Value::Memory(memory) => std::ptr::from_ref(memory).cast(),
            };
            // SAFETY: `value` is null or leads to `size` live bytes; the caller vouches for the type.
            let set =
                unsafe { cl3::kernel::set_kernel_arg(self.get(), index, argument.size, value) };
            set.map_err(|code| {
                Error::opencl(&format!("setting argument {index} of {name}"), code)
            })?;
        }
        Ok(self)
    }

    /// Its attributes and arguments as the source build gave them. Ask this rather than the
    /// driver, which forgets some of them in a binary.
    ///
    /// # Errors
    /// As [`Program::kernel_info`].
    pub fn info(&self) -> Result<&KernelInfo> {
        let found = self
            .program
            .kernel_info()?
            .iter()
            .find(|kernel| kernel.name == self.name);
        found.ok_or_else(|| {
            Error::invalid(format!("the driver does not list the kernel {}", self.name))
        })
    }
}

impl Deref for Kernel {
    type Target = opencl3::kernel::Kernel;

    fn deref(&self) -> &Self::Target {
        &self.kernel
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
