//! One start of the contenders that are written in Rust. `contender.rs` describes the arguments.

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::ptr::null_mut;
use std::time::Instant;

use anyhow::Context as _;
use clstash::opencl3::command_queue::CommandQueue;
use clstash::opencl3::context::Context;
use clstash::opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use clstash::opencl3::kernel::Kernel;
use clstash::opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use clstash::opencl3::program::Program;
use clstash::opencl3::types::CL_BLOCKING;
use clstash::{Cache, DeviceInfo, OutcomeKind};

use crate::rig::stem;

/// The first argument that makes the benchmark's own program one of these.
pub const COMMAND: &str = "start";
/// Names the folder in which the plain binaries are kept.
pub const PLAIN_FOLDER: &str = "PLAIN_BINARIES";

struct Launch<'a> {
    kernel: &'a str,
    items: usize,
    group: usize,
    output: &'a Path,
    queue: CommandQueue,
    buffer: Buffer<u8>,
}

/// `way` is `source`, `plain` or `clstash`; or `describe`, which prints the driver and the device.
pub fn start(way: &str, arguments: &[String]) -> anyhow::Result<()> {
    let [files, folder, launch @ ..] = arguments else {
        let device = DeviceInfo::all()?.into_iter().next().context("no device")?;
        println!(
            "{} {} on {}",
            device.driver, device.driver_version, device.name
        );
        return Ok(());
    };
    // Not through clstash, which would learn about the driver before the clock runs.
    let device = get_all_devices(CL_DEVICE_TYPE_ALL)?.first().copied();
    let context = Context::from_device(&Device::new(device.context("no device")?))?;
    let launch = Launch::new(&context, launch)?;
    let saved = std::env::var_os(PLAIN_FOLDER).filter(|_| way == "plain");

    let started = Instant::now();
    let report = |compiled: bool| {
        let how = if compiled { "compiled" } else { "loaded" };
        println!("{} {how}", started.elapsed().as_secs_f64() * 1e3);
        launch.iter().try_for_each(Launch::write_output)
    };
    if way == "clstash" {
        let cache = Cache::new();
        let build = |file| cache.program(&context).source_file(file).build();
        let programs = files.split(':').map(build).collect::<Result<Vec<_>, _>>()?;
        let _kernel = launch
            .as_ref()
            .map(|launch| launch.run(programs[0].kernel(launch.kernel)?))
            .transpose()?;
        return report((programs.iter()).any(|own| own.outcome().kind() != OutcomeKind::Hit));
    }
    let (options, mut programs, mut compiled) = (format!("-I {folder}"), Vec::new(), false);
    for file in files.split(':') {
        let saved = (saved.as_ref()).map(|folder| Path::new(folder).join(stem(file.as_ref())));
        if let Some(binary) = saved.as_ref().and_then(|path| fs::read(path).ok()) {
            let program = Program::create_and_build_from_binary(&context, &[&binary], &options);
            programs.push(program?);
            continue;
        }
        let source = fs::read_to_string(file)?;
        let program = Program::create_and_build_from_source(&context, &source, &options);
        let program = program.map_err(anyhow::Error::msg)?;
        if let Some(path) = saved {
            fs::write(path, &program.get_binaries()?[0])?;
        }
        programs.push(program);
        compiled = true;
    }
    let _kernel = launch
        .as_ref()
        .map(|launch| launch.run(Box::new(Kernel::create(&programs[0], launch.kernel)?)))
        .transpose()?;
    report(compiled)
}

impl<'a> Launch<'a> {
    fn new(context: &Context, arguments: &'a [String]) -> anyhow::Result<Option<Self>> {
        let [kernel, items, group, output] = arguments else {
            return Ok(None);
        };
        let items = items.parse()?;
        let mut zeros = vec![0_u8; items * size_of::<u32>()];
        let (size, zeros) = (zeros.len(), zeros.as_mut_ptr().cast());
        Ok(Some(Self {
            kernel,
            items,
            group: group.parse()?,
            output: output.as_ref(),
            queue: CommandQueue::create_default(context, 0)?,
            // SAFETY: the driver copies the zeros, whose size it is given, before it returns.
            buffer: unsafe { Buffer::create(context, CL_MEM_COPY_HOST_PTR, size, zeros) }?,
        }))
    }

    /// Gives the kernel back, so that releasing it is not timed.
    fn run<K: Deref<Target = Kernel>>(&self, kernel: K) -> anyhow::Result<K> {
        let (sizes, group, no_offset) = (&self.items, &self.group, null_mut());
        // SAFETY: the kernel takes one buffer, and writes a `uint` for each item.
        let event = unsafe {
            kernel.set_arg(0, &self.buffer)?;
            (self.queue).enqueue_nd_range_kernel(kernel.get(), 1, no_offset, sizes, group, &[])
        };
        event?.wait()?;
        Ok(kernel)
    }

    fn write_output(&self) -> anyhow::Result<()> {
        let mut bytes = vec![0; self.items * size_of::<u32>()];
        // SAFETY: the read blocks, and `bytes` has the buffer's size.
        unsafe { (self.queue).enqueue_read_buffer(&self.buffer, CL_BLOCKING, 0, &mut bytes, &[]) }?;
        Ok(fs::write(self.output, bytes)?)
    }
}
