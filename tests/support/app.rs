//! The app that the tests run. It builds one program with the library, launches its kernel
//! `probe(global int *out)` on each device, and prints what it saw as JSON.

mod launch;

use std::path::PathBuf;
use std::ptr::null_mut;

use clap::Parser;
use clstash::opencl3::context::Context;
use clstash::opencl3::kernel::Kernel;
use clstash::opencl3::types::cl_device_id;
use clstash::{Cache, DeviceInfo, Program, ProgramBuilder};

#[derive(Clone, Parser)]
struct Args {
    files: Vec<PathBuf>,
    /// Pass the files as text, so that their folders are not searched for headers.
    #[arg(long)]
    as_text: bool,
    /// Build each file as a program of its own, and print a line for each.
    #[arg(long)]
    each: bool,
    /// Compile each file on its own, then link them.
    #[arg(long)]
    link: bool,
    #[arg(short = 'I')]
    include: Vec<PathBuf>,
    #[arg(long, allow_hyphen_values = true, default_value = "")]
    options: String,
    /// Embed this file as a header, under its file name.
    #[arg(long)]
    header: Vec<PathBuf>,
    /// The indexes of the context's devices; by default all.
    #[arg(long, value_delimiter = ',')]
    context: Vec<usize>,
    /// The indexes of the devices to build for; by default the context's.
    #[arg(long, value_delimiter = ',')]
    devices: Vec<usize>,
    /// The work-group size; several launch several shapes, and 0 launches nothing.
    #[arg(long, value_delimiter = ',', default_value = "8")]
    local: Vec<usize>,
    /// Launch through a raw handle that outlives the library's program.
    #[arg(long)]
    raw: bool,
    /// Name a shape ahead.
    #[arg(long)]
    shape: Vec<clstash::Shape>,
    /// Call `finish` after the launches.
    #[arg(long)]
    finish: bool,
    /// Write the first device's binary to this file.
    #[arg(long)]
    binary: Option<PathBuf>,
    /// End without dropping the program.
    #[arg(long)]
    never_drop: bool,
    /// After printing, keep the program until standard input closes.
    #[arg(long)]
    hold: bool,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let all = DeviceInfo::all()?;
    let ids = |indexes: &[usize]| Vec::from_iter(indexes.iter().map(|&i| all[i].device().id()));
    let mut in_context = ids(&args.context);
    if in_context.is_empty() {
        in_context = all.iter().map(|device| device.device().id()).collect();
    }
    let context = Context::from_devices(&in_context, &[], None, null_mut())?;
    let devices = if args.devices.is_empty() {
        in_context
    } else {
        ids(&args.devices)
    };

    let cache = Cache::new();
    if !args.each {
        return run(&args, &cache, &context, &devices);
    }
    args.files.chunks(1).try_for_each(|files| {
        let args = Args {
            files: files.into(),
            ..args.clone()
        };
        run(&args, &cache, &context, &devices)
    })
}

fn run(
    args: &Args,
    cache: &Cache,
    context: &Context,
    devices: &[cl_device_id],
) -> anyhow::Result<()> {
    let program = build(args, cache, context, devices)?;
    let mut values = Vec::new();
    for &device in devices {
        for &local in args.local.iter().filter(|&&local| local > 0 && !args.raw) {
            values.push(launch::launch(&program, context, device, local)?);
        }
    }
    if args.finish {
        program.finish()?;
    }
    if let Some(path) = &args.binary {
        std::fs::write(path, &program.binaries()?[0])?;
    }
    let mut report = serde_json::json!({
        "outcome": program.outcome().kind(),
        "cause": program.outcome().cause().map(|cause| cause.name()),
        "reason": program.outcome().reason(),
        "key": program.key(),
        "entry": program.entry_path(),
        "state": program.entry_state(),
        "values": values,
        "logs": program.logs(),
        "options": program.options(),
        "source": program.source().map(String::from_utf8_lossy),
        "kernels": program.kernel_info()?,
        "build_ms": program.build_time().as_secs_f64() * 1e3,
    });
    let program = match args.raw {
        true => {
            let raw = cl3::kernel::create_kernel(program.as_raw(), c"probe");
            let kernel = Kernel::new(raw.map_err(|code| anyhow::anyhow!("error {code}"))?);
            drop(program);
            let launch = |&local| launch::launch_kernel(&kernel, context, devices[0], local);
            report["values"] = args.local.iter().map(launch).collect::<Result<_, _>>()?;
            None
        }
        false => Some(program),
    };
    println!("{report}");
    if args.hold {
        std::io::read_to_string(std::io::stdin())?;
    }
    if args.never_drop {
        std::mem::forget(program);
    }
    Ok(())
}

fn build(
    args: &Args,
    cache: &Cache,
    context: &Context,
    devices: &[cl_device_id],
) -> anyhow::Result<Program> {
    let describe = |files: &[PathBuf]| -> anyhow::Result<ProgramBuilder> {
        let mut program = cache.program(context).devices(devices);
        program = args
            .shape
            .iter()
            .copied()
            .fold(program, ProgramBuilder::shape);
        for file in files {
            program = match args.as_text {
                _ if file.extension().is_some_and(|own| own == "spv") => {
                    program.spirv(std::fs::read(file)?)
                }
                true => program.source(std::fs::read(file)?),
                false => program.source_file(file),
            };
        }
        for header in &args.header {
            let name = header.file_name().unwrap_or_default().to_string_lossy();
            program = program.header(name, std::fs::read(header)?);
        }
        Ok(args
            .include
            .iter()
            .fold(program, ProgramBuilder::include_dir)
            .options(&args.options))
    };
    if !args.link {
        return Ok(describe(&args.files)?.build()?);
    }
    let objects = args
        .files
        .chunks(1)
        .map(|file| Ok(describe(file)?.compile()?));
    let objects = objects.collect::<anyhow::Result<Vec<_>>>()?;
    Ok(cache
        .program(context)
        .devices(devices)
        .link(&Vec::from_iter(&objects))?)
}
