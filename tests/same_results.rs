//! Stored code computes the same bits as a source build.
//!
//! The ignored tests are for a GPU: `make test-gpu`.

#[cfg(target_os = "linux")]
#[path = "layer/runs.rs"]
#[allow(dead_code, reason = "the layer's own tests use the rest")]
mod runs;
#[cfg(target_os = "linux")]
#[path = "same_results/state.rs"]
mod state;
mod support;

use clstash::opencl3::command_queue::CommandQueue;
use clstash::opencl3::context::Context;
use clstash::opencl3::memory::*;
use clstash::{Archive, Argument, Cache, EntryState, OutcomeKind, Program, ProgramBuilder};
use support::{Finish, Lab, Runtime, fixture, in_process};

const KERNELS: [&str; 6] = [
    "images",
    "memories",
    "atomics",
    "doubles",
    "floats",
    "uncontracted",
];

/// What each kernel of `features.cl` writes to its buffer and its image.
fn results(program: &Program, context: &Context) -> clstash::Result<Vec<(Vec<u32>, Vec<u32>)>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut input: Vec<f32> = (0..1024).map(|_| random.f32() * 8.0 - 4.0).collect();
    let format = cl_image_format {
        image_channel_order: CL_RGBA,
        image_channel_data_type: CL_FLOAT,
    };
    let mut results = Vec::new();
    // SAFETY: the arguments are those that `ARGUMENTS` declares, in the sizes that the file gives.
    unsafe {
        let queue = CommandQueue::create_with_properties(context, context.default_device(), 0, 0)?;
        let shape = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: 16,
            image_height: 16,
            ..std::mem::zeroed()
        };
        let from = input.as_mut_ptr().cast();
        let numbers = Buffer::<f32>::create(context, CL_MEM_COPY_HOST_PTR, 1024, from)?;
        let picture = Image::create(
            context,
            CL_MEM_COPY_HOST_PTR | CL_MEM_READ_ONLY,
            &format,
            &shape,
            from,
        )?;
        let sampler =
            cl3::sampler::create_sampler(context.get(), 1, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR)
                .unwrap();
        for name in KERNELS {
            let (mut words, mut pixels) = (vec![0_u32; 2048], vec![0_u32; 1024]);
            let out = Buffer::<u32>::create(
                context,
                CL_MEM_COPY_HOST_PTR,
                2048,
                words.as_mut_ptr().cast(),
            )?;
            let canvas = Image::create(
                context,
                CL_MEM_COPY_HOST_PTR,
                &format,
                &shape,
                pixels.as_mut_ptr().cast(),
            )?;
            let [out_argument, numbers] = [Argument::memory(&out), Argument::memory(&numbers)];
            let images = [
                Argument::memory(&picture),
                Argument::memory(&canvas),
                Argument::value(&sampler),
            ];
            let arguments = [
                &[out_argument, numbers, numbers, Argument::local(256)][..],
                &images,
            ]
            .concat();
            let kernel = program.kernel(name)?.bind(&arguments)?;
            queue.enqueue_nd_range_kernel(kernel.get(), 1, &64, &256, &64, &[])?;
            queue.enqueue_read_buffer(&out, 1, 0, &mut words, &[])?;
            let (origin, region) = ([0; 3], [16, 16, 1]);
            queue.enqueue_read_image(
                &canvas,
                1,
                origin.as_ptr(),
                region.as_ptr(),
                0,
                0,
                pixels.as_mut_ptr().cast(),
                &[],
            )?;
            assert!(words.iter().any(|&word| word != 0), "{name} wrote nothing");
            results.push((words, pixels));
        }
    }
    Ok(results)
}

/// Every kernel's name and work-group info, as the driver itself gives them.
fn work_group_info(program: &Program) -> Vec<String> {
    let device = program.devices()[0];
    let names =
        cl3::program::get_program_info(program.as_raw(), cl3::program::CL_PROGRAM_KERNEL_NAMES);
    let describe = |name: &str| {
        let kernel = program.kernel(name).unwrap();
        let sizes = (
            kernel.get_work_group_size(device),
            kernel.get_work_group_size_multiple(device),
        );
        let memory = (
            kernel.get_local_mem_size(device),
            kernel.get_private_mem_size(device),
        );
        format!(
            "{name} {sizes:?} {memory:?} {:?}",
            kernel.get_compile_work_group_size(device)
        )
    };
    let mut info: Vec<_> = names
        .unwrap()
        .to_string()
        .split([';', '\0'])
        .filter(|name| !name.is_empty())
        .map(describe)
        .collect();
    info.sort();
    info
}

/// A source build, and a hit on a finished entry.
fn source_and_hit(
    context: &Context,
    describe: impl Fn(ProgramBuilder) -> ProgramBuilder,
    launch: impl Fn(&Program),
) -> (Program, Program) {
    let build = |cached| {
        describe(Cache::new().program(context))
            .cached(cached)
            .build()
            .unwrap()
    };
    let miss = build(true);
    launch(&miss);
    miss.finish().unwrap();
    drop(miss);
    let hit = build(true);
    assert_eq!(hit.outcome().kind(), OutcomeKind::Hit);
    println!("{:<24} {:<56} {}", hit.name(), hit.options(), hit.outcome());
    let source = build(false);
    let archive = Archive::read(std::fs::File::open(hit.entry_path().unwrap()).unwrap()).unwrap();
    if let Some(cubin) = archive
        .binaries()
        .find_map(|(name, _)| archive.native_code(name))
    {
        let own = support::files_under(std::env::var("CUDA_CACHE_PATH").unwrap().as_ref());
        let is_the_drivers = own
            .iter()
            .any(|file| std::fs::read(file).unwrap().ends_with(cubin));
        assert!(
            is_the_drivers,
            "{hit:?} holds other code than the driver made for itself"
        );
    }
    (source, hit)
}

/// Compares all results under `options`, and says whether the hit has native code.
fn compare_features(context: &Context, options: &str) -> bool {
    let describe =
        |program: ProgramBuilder| program.source_file(fixture("features.cl")).options(options);
    let (source, hit) = source_and_hit(context, describe, |miss| {
        drop(results(miss, context).unwrap())
    });
    let both = results(&source, context)
        .unwrap()
        .into_iter()
        .zip(results(&hit, context).unwrap());
    for (name, (expected, found)) in KERNELS.iter().zip(both) {
        assert!(expected == found, "{name} differs with {options:?}");
    }
    assert_eq!(work_group_info(&hit), work_group_info(&source), "{options}");
    // Rusticl's machine code takes a worker, and this process has no command to start.
    let state = match Runtime::Chosen.is_rusticl() {
        true => EntryState::Unfinished,
        false => EntryState::Finished,
    };
    assert_eq!(hit.entry_state(), Some(state), "{options}");
    !hit.outcome().reason().contains("PTX")
}

#[test]
fn every_feature_gives_the_same_bits() {
    in_process(&[Runtime::Chosen], |context| {
        compare_features(context, "");
    });
}

#[test]
fn printf_prints_the_same() {
    let lab = Lab::new(Runtime::Chosen);
    lab.write("k.cl", r#"kernel void probe(global int *out) { if (get_global_id(0) == 3) printf("said %s %d %.2f\n", "it", *out, 1.5f); }"#);
    for outcome in ["miss", "hit"] {
        lab.empty_driver_cache();
        let printed = lab.app("k.cl").run().stdout;
        assert!(
            printed
                .lines()
                .any(|line| line.ends_with("said it -1 1.50")),
            "{printed}"
        );
        assert!(
            printed.contains(&format!("\"outcome\":\"{outcome}\"")),
            "{printed}"
        );
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn native_code_gives_the_same_bits_under_every_option() {
    in_process(&[Runtime::Chosen], |context| {
        let native = [
            "-cl-fast-relaxed-math",
            "-cl-mad-enable",
            "-cl-no-signed-zeros",
            "-cl-finite-math-only",
            "-cl-unsafe-math-optimizations",
            "-cl-denorms-are-zero",
            "-cl-single-precision-constant",
            "-cl-fp32-correctly-rounded-divide-sqrt",
            "-cl-std=CL1.2 -cl-kernel-arg-info -w",
            "-cl-std=CL2.0",
            "-cl-std=CL3.0",
            "-cl-opt-disable",
            "-cl-strict-aliasing -cl-nv-verbose",
            "-cl-nv-maxrregcount=32",
            "-cl-nv-opt-level=0",
            "-cl-nv-opt-level=1",
            "-cl-nv-opt-level=3",
        ];
        for options in native {
            assert!(compare_features(context, options), "{options}");
        }
        for options in ["-cl-opt-disable -cl-nv-opt-level=3", "-cl-nv-arch sm_80"] {
            assert!(!compare_features(context, options), "{options}");
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_drivers_own_file_gives_the_same_bits() {
    in_process(&[Runtime::Chosen], |context| {
        let cache = Cache::builder().native_code(false).build();
        let build = || {
            cache
                .program(context)
                .source_file(fixture("features.cl"))
                .build()
                .unwrap()
        };
        let expected = results(&build(), context).unwrap();
        std::fs::remove_dir_all(std::env::var("CUDA_CACHE_PATH").unwrap()).unwrap();
        let hit = build();
        assert_eq!(hit.outcome().kind(), OutcomeKind::Hit);
        assert!(results(&hit, context).unwrap() == expected);
        assert_eq!(cache.counters().hits_that_compiled, 0);
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn native_code_has_the_same_kernels_for_all_of_darktable() {
    let fetch = || {
        std::process::Command::new(fixture("../scripts/fetch"))
            .arg("darktable")
            .run()
            .stdout
    };
    let folder = std::env::var("TEST_DARKTABLE").unwrap_or_else(|_| fetch().trim().into());
    in_process(&[Runtime::Chosen], |context| {
        let mut files = support::files_under(folder.as_ref());
        files.retain(|file| file.extension().is_some_and(|extension| extension == "cl"));
        assert_eq!(files.len(), 36);
        for file in files {
            let (source, hit) =
                source_and_hit(context, |program| program.source_file(&file), |_| {});
            assert_eq!(hit.entry_state(), Some(EntryState::Finished), "{file:?}");
            assert_eq!(work_group_info(&hit), work_group_info(&source), "{file:?}");
        }
    });
}
