//! One start: build each program, launch it, and check what it computed.

use std::fs;
use std::path::Path;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use clstash::opencl3::command_queue::CommandQueue;
use clstash::opencl3::context::Context;
use clstash::opencl3::kernel::{ExecuteKernel, Kernel};
use clstash::opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use clstash::opencl3::program::Program;
use clstash::opencl3::types::CL_BLOCKING;
use clstash::{Cache, DeviceInfo};

use crate::Result;

const SOURCE: &str = include_str!("../../fixtures/heavy.cl");
const ITEMS: usize = 256;
const GROUP: usize = 64;

/// The time from asking for the first program to having the last one's result. One program has
/// all 16 stages of the kernel, and each of several has four.
pub fn run(way: &str, programs: u32, kept: &Path, device: &DeviceInfo) -> Result<Duration> {
    let stages = if programs == 1 { 16 } else { 4 };
    let context = Context::from_device(&device.device())?;
    let queue = CommandQueue::create_default(&context, 0)?;
    // SAFETY: no memory of the host is given.
    let buffer = unsafe { Buffer::<u32>::create(&context, CL_MEM_WRITE_ONLY, ITEMS, null_mut()) }?;

    let (expected, started) = (on_the_host(stages), Instant::now());
    let launch = |kernel: &Kernel| {
        let mut values = vec![0; ITEMS];
        // SAFETY: the kernel takes one buffer, and writes a `uint` for each item. The read blocks.
        unsafe {
            ExecuteKernel::new(kernel)
                .set_arg(&buffer)
                .set_global_work_size(ITEMS)
                .set_local_work_size(GROUP)
                .enqueue_nd_range(&queue)?;
            queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut values, &[])?;
        }
        match values == expected {
            true => Result::Ok(()),
            false => Err("the kernel's result is wrong".into()),
        }
    };
    let (cache, saved) = (cache_in(kept)?, kept.join("binary"));
    for number in 0..programs {
        let body = SOURCE.replace("STAGES_16(0)", &format!("STAGES_{stages}(0)"));
        // PoCL would compile only once for sources that differ in a comment.
        let source = format!("constant uint program = {number};\n{body}");
        if way == "clstash" {
            let program = cache.program(&context).source(source).build()?;
            launch(&*program.kernel("heavy")?)?;
            continue;
        }
        let program = if way == "plain" && saved.exists() {
            Program::create_and_build_from_binary(&context, &[&fs::read(&saved)?], "")?
        } else {
            let program = Program::create_and_build_from_source(&context, &source, "")?;
            if way == "plain" {
                fs::write(&saved, &program.get_binaries()?[0])?;
            }
            program
        };
        launch(&Kernel::create(&program, "heavy")?)?;
    }
    Ok(started.elapsed())
}

/// Its workers are the `clstash` command that was built beside the demo.
pub fn cache_in(kept: &Path) -> Result<Cache> {
    let command = format!("clstash{}", std::env::consts::EXE_SUFFIX);
    let command = std::env::current_exe()?.with_file_name(command);
    let cache = Cache::builder().isolated().dir(kept.join("cache"));
    Ok(cache.helper(command).build())
}

/// What the kernel computes.
fn on_the_host(stages: u32) -> Vec<u32> {
    let mut items = Vec::from_iter((0..ITEMS as u32).map(|id| [id, 1, 2, 3]));
    for group in items.chunks_mut(GROUP) {
        for stage in 0..stages {
            for item in group.iter_mut() {
                *item = (16 * stage..16 * (stage + 1)).fold(*item, round);
            }
            for id in 0..GROUP {
                let [shared, ..] = group[(id + stage as usize + 1) % GROUP];
                group[id][1] = group[id][1].wrapping_add(shared);
            }
        }
    }
    items.iter().map(|[a, b, c, d]| a ^ b ^ c ^ d).collect()
}

fn round([a, b, c, d]: [u32; 4], n: u32) -> [u32; 4] {
    let mixed = (b ^ n.wrapping_mul(0x9e37_79b9)).rotate_left(5);
    let a = a.wrapping_add(mixed).wrapping_add(c);
    let b = b ^ c.wrapping_add(n).rotate_left(13).wrapping_mul(d | 1);
    let c = c.wrapping_add((a & b) | (!a & d));
    [a, b, c, d.wrapping_add(a).rotate_left(n % 31 + 1) ^ b]
}
