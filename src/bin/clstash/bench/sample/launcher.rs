//! Launching the user's kernel, and hashing what it wrote.

use std::ptr::{from_ref, null};

use anyhow::{Context as _, ensure};
use clstash::opencl3::command_queue::CommandQueue;
use clstash::opencl3::context::Context;
use clstash::opencl3::kernel::Kernel;
use clstash::opencl3::memory::{self, Buffer, ClMem, Image};
use clstash::opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};
use sha2::{Digest, Sha256};

use super::raw::failure;
use crate::bench::launch::{Argument, Launch, PIXEL_BYTES};

const FILLED: u64 = memory::CL_MEM_READ_WRITE | memory::CL_MEM_COPY_HOST_PTR;

pub struct Launcher {
    launch: Launch,
    queue: CommandQueue,
    arguments: Vec<Ready>,
}

enum Ready {
    Buffer(Buffer<u8>, usize),
    Image(Image, [usize; 3]),
    Local(usize),
    Value(Vec<u8>),
}

impl Launcher {
    pub fn new(context: &Context, launch: Launch) -> anyhow::Result<Self> {
        let ready = |argument: &Argument| match *argument {
            Argument::Buffer(size) => buffer(context, vec![0; size]),
            Argument::File(ref path) => buffer(context, std::fs::read(path)?),
            Argument::Image { width, height } => image(context, width, height),
            Argument::Local(size) => Ok(Ready::Local(size)),
            Argument::Value(ref bytes) => Ok(Ready::Value(bytes.clone())),
        };
        let arguments: anyhow::Result<_> = launch.arguments.iter().map(ready).collect();
        Ok(Self {
            arguments: arguments.context("cannot make the kernel's arguments")?,
            queue: CommandQueue::create_default(context, 0)?,
            launch,
        })
    }

    pub fn kernel_name(&self) -> &str {
        &self.launch.kernel
    }

    /// Returns when the kernel has run.
    pub fn launch(&self, kernel: &Kernel) -> anyhow::Result<()> {
        self.bind(kernel)?;
        let (name, sizes) = (self.kernel_name(), &self.launch.global);
        let global = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        let local = self.launch.local.map(|shape| shape.sizes());
        let local_axes = local.and_then(|local| local.iter().rposition(|&size| size > 1));
        let axes = sizes.len().max(local_axes.unwrap_or(0) + 1) as u32;
        let (global, local) = (
            global.as_ptr(),
            local.as_ref().map_or(null(), |l| l.as_ptr()),
        );
        // SAFETY: both arrays have three sizes and all arguments are set. A kernel that overruns
        // its buffers harms only this process, whose end the parent reports.
        let event = unsafe {
            (self.queue).enqueue_nd_range_kernel(kernel.get(), axes, null(), global, local, &[])
        };
        let done = event.and_then(|event| event.wait());
        done.with_context(|| format!("the launch of {name} failed"))
    }

    fn bind(&self, kernel: &Kernel) -> anyhow::Result<()> {
        let (name, given) = (self.kernel_name(), self.arguments.len());
        let wanted = kernel.num_args()? as usize;
        ensure!(
            given == wanted,
            "{name} takes {wanted} arguments, and --arg gave {given}"
        );
        for (index, argument) in (0..).zip(&self.arguments) {
            let handle = match argument {
                Ready::Buffer(buffer, _) => buffer.get(),
                Ready::Image(image, _) => image.get(),
                _ => std::ptr::null_mut(),
            };
            let (size, value) = match argument {
                Ready::Local(size) => (*size, null()),
                Ready::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
                _ => (size_of_val(&handle), from_ref(&handle).cast()),
            };
            // SAFETY: `value` is null or leads to `size` live bytes.
            let set = unsafe { cl3::kernel::set_kernel_arg(kernel.get(), index, size, value) };
            set.map_err(|code| failure(format!("setting --arg {} of {name}", index + 1))(code))?;
        }
        Ok(())
    }

    /// The SHA-256 of all buffers and images, one after another.
    pub fn digest(&self) -> anyhow::Result<String> {
        let (mut hasher, queue) = (Sha256::new(), &self.queue);
        for argument in &self.arguments {
            match argument {
                Ready::Buffer(buffer, size) => {
                    let mut bytes = vec![0; *size];
                    // SAFETY: the read blocks, and `bytes` has the buffer's size.
                    unsafe { queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut bytes, &[]) }?;
                    hasher.update(bytes);
                }
                Ready::Image(image, region) => {
                    let mut bytes = vec![0_u8; region[0] * region[1] * PIXEL_BYTES];
                    let (origin, to) = ([0; 3], bytes.as_mut_ptr().cast());
                    let (origin, region) = (origin.as_ptr(), region.as_ptr());
                    // SAFETY: the read blocks, and `bytes` has the region's size.
                    unsafe {
                        queue.enqueue_read_image(image, CL_BLOCKING, origin, region, 0, 0, to, &[])
                    }?;
                    hasher.update(bytes);
                }
                Ready::Local(_) | Ready::Value(_) => {}
            }
        }
        Ok(hex::encode(hasher.finalize()))
    }
}

fn buffer(context: &Context, mut bytes: Vec<u8>) -> anyhow::Result<Ready> {
    // SAFETY: the driver copies `bytes`, whose length it is given, before it returns.
    let buffer = unsafe { Buffer::create(context, FILLED, bytes.len(), bytes.as_mut_ptr().cast()) };
    Ok(Ready::Buffer(buffer?, bytes.len()))
}

fn image(context: &Context, width: usize, height: usize) -> anyhow::Result<Ready> {
    let format = cl_image_format {
        image_channel_order: memory::CL_RGBA,
        image_channel_data_type: memory::CL_FLOAT,
    };
    let description = cl_image_desc {
        image_type: memory::CL_MEM_OBJECT_IMAGE2D,
        image_width: width,
        image_height: height,
        // SAFETY: its fields are numbers and one pointer, which may be null.
        ..unsafe { std::mem::zeroed() }
    };
    let mut zeros = vec![0_u8; width * height * PIXEL_BYTES];
    let zeros = zeros.as_mut_ptr().cast();
    // SAFETY: the driver copies the zeros, which have the image's size, before it returns.
    let image = unsafe { Image::create(context, FILLED, &format, &description, zeros) };
    Ok(Ready::Image(image?, [width, height, 1]))
}
