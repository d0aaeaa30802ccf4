//! Using built programs: kernels, links, archives, raw handles, threads and counters.

mod support;

use std::process::Command;
use std::sync::Mutex;

use clstash::opencl3::context::Context;
use clstash::{
    Archive, Argument, Cache, Cause, DeviceInfo, ErrorKind, Object, OutcomeKind, Program,
};
use support::{Finish, Runtime, fixture, in_process, probe, value_of};

fn build(context: &Context, source: &str) -> Program {
    Cache::new()
        .program(context)
        .source(source)
        .build()
        .unwrap()
}

#[test]
fn kernels_are_had_by_name_and_a_wrong_name_lists_the_right_ones() {
    in_process(&[Runtime::quick()], |context| {
        std::fs::write(
            "probe.cl",
            probe("1") + "kernel void other(int a, int b) {}",
        )
        .unwrap();
        for _ in ["miss", "hit"] {
            let program = Cache::new()
                .program(context)
                .source_file("probe.cl")
                .build()
                .unwrap();
            let mut names: Vec<_> = program
                .kernels()
                .unwrap()
                .iter()
                .map(|k| k.function_name().unwrap())
                .collect();
            names.sort();
            assert_eq!(names, ["other", "probe"]);
            let error = program.kernel("prob").unwrap_err();
            assert_eq!(
                (error.kind(), error.code_name()),
                (ErrorKind::NotFound, Some("CL_INVALID_KERNEL_NAME"))
            );
            assert!(
                error.to_string().contains("other") && error.to_string().contains("probe"),
                "{error}"
            );
            assert_eq!(
                program.kernel("nul\0").unwrap_err().kind(),
                ErrorKind::NotFound
            );

            // SAFETY: nothing is launched.
            let error = unsafe {
                program
                    .kernel("other")
                    .unwrap()
                    .bind(&[Argument::value(&1_i32)])
            }
            .unwrap_err();
            assert_eq!(
                error.to_string(),
                "other takes 2 arguments, and 1 were given"
            );
        }
        let kernel = Cache::new().kernel_from_file(context, "probe.cl").unwrap();
        assert_eq!(
            (
                kernel.info().unwrap().name.as_str(),
                kernel.num_args().unwrap()
            ),
            ("probe", 1)
        );
    });
}

#[test]
fn a_program_is_stored_while_it_is_in_use() {
    in_process(&[Runtime::Pocl], |context| {
        let _kernel = build(context, &probe("1")).kernel("probe").unwrap();
        let next = Cache::new().program(context).source(probe("1")).predict();
        assert_eq!(next.unwrap().outcome.kind(), OutcomeKind::Hit);
    });
}

#[test]
fn objects_and_libraries_are_linked_through_the_cache() {
    // Rusticl 22 cannot link a library to an object, cached or not.
    in_process(&[Runtime::Chosen], |context| {
        for expected in [OutcomeKind::Miss, OutcomeKind::Hit] {
            let cache = Cache::new();
            let start = || cache.program(context);
            let six = start()
                .source("int six(void) { return 6; }")
                .compile()
                .unwrap();
            let seven = start()
                .source("int seven(void) { return N; }")
                .define("N", 7)
                .compile()
                .unwrap();
            let library = start().link_library(&[&six, &seven]).unwrap();
            let main = start()
                .source("#include \"lib/all.h\"\n")
                .source(probe("six() * seven()"));
            let main = main
                .header("lib/all.h", "int six(void); int seven(void);")
                .compile()
                .unwrap();
            let program = start().link(&[&main, &library]).unwrap();
            let outcomes = [
                six.outcome(),
                library.outcome(),
                main.outcome(),
                program.outcome(),
            ];
            assert_eq!(outcomes.map(|outcome| outcome.kind()), [expected; 4]);
            assert_eq!(value_of(&program, context), 42);

            let other = start()
                .source("int seven(void);")
                .source(probe(&format!("seven() + {}", expected as i32)));
            let relinked = start()
                .link(&[&other.compile().unwrap(), &library])
                .unwrap();
            assert_eq!(value_of(&relinked, context), 7 + expected as i32);
            assert_eq!(
                start().link(&[]).unwrap_err().kind(),
                ErrorKind::InvalidInput
            );
        }
    });
}

/// Rusticl 22 takes an object's binary and then cannot link it, so the object is compiled again.
#[test]
fn an_object_that_hit_links_as_one_that_was_compiled() {
    in_process(&[Runtime::Rusticl], |context| {
        let cache = Cache::new();
        let start = || cache.program(context);
        let write = |value| std::fs::write("n.h", format!("#define N {value}\n")).unwrap();
        let part = || {
            let source = "#include \"n.h\"\nint part(void) { return N; }";
            start().source(source).include_dir(".").compile().unwrap()
        };
        let link = |part: &Object, sum: &str| {
            let main = start().source("int part(void);").source(probe(sum));
            start().link(&[&main.compile().unwrap(), part])
        };
        write(7);
        drop(part());
        let part = part();
        assert_eq!(part.outcome().kind(), OutcomeKind::Hit);

        let beside_a_bypass = link(&part, "part() + 0 * sizeof(__TIME__)").unwrap();
        assert_eq!(beside_a_bypass.outcome().kind(), OutcomeKind::Bypass);
        assert_eq!(value_of(&beside_a_bypass, context), 7);

        // Apps unpack their headers anew for each object. A signed sum would make an object of a
        // newer SPIR-V version, which this driver links with no other.
        write(7);
        assert_eq!(value_of(&link(&part, "part() + 1u").unwrap(), context), 8);

        write(100);
        match link(&part, "part() + 2u") {
            Ok(program) => assert_eq!(value_of(&program, context), 9),
            Err(error) => assert!(error.to_string().contains("changed"), "{error}"),
        }
    });
}

fn java(args: &[&str]) -> String {
    Command::new("java")
        .arg(fixture("../tests/java/JavaArchive.java"))
        .args(args)
        .run()
        .stdout
}

#[test]
#[cfg_attr(windows, ignore = "needs Java")]
fn archives_pass_both_ways_between_java_and_us() {
    in_process(&[Runtime::quick()], |context| {
        let source = format!("// é\n{}", probe("13"));
        let program = build(context, &source);
        program
            .store(std::fs::File::create("ours.zip.gz").unwrap())
            .unwrap();
        let device = DeviceInfo::all().unwrap()[0].device();
        let name = [
            device.name(),
            device.vendor(),
            device.driver_version(),
            device.profile(),
        ]
        .map(Result::unwrap)
        .join("|");
        let binary_size = program.binaries().unwrap()[0].len();

        // Java reads ours, lists it, and writes it anew with its own streams.
        let listing = java(&["ours.zip.gz", "javas.zip.gz"]);
        assert_eq!(
            listing,
            format!("SOURCE {}\n{name} {binary_size}\n", source.len())
        );
        let archive = Archive::read(std::fs::File::open("javas.zip.gz").unwrap()).unwrap();
        let loaded = Cache::new().program(context).load(&archive).unwrap();
        assert_eq!(
            (loaded.source(), value_of(&loaded, context)),
            (Some(source.as_bytes()), 13)
        );

        // A cache entry is such an archive too, and still hits once Java has rewritten it.
        program.finish().unwrap();
        let entry = program
            .entry_path()
            .unwrap()
            .into_os_string()
            .into_string()
            .unwrap();
        let listing = java(&[&entry, "entry.zip.gz"]);
        let names: Vec<_> = listing
            .lines()
            .map(|line| line.rsplit_once(' ').unwrap().0)
            .collect();
        assert_eq!(names[..3], ["SIGNATURE", "SOURCE", &name]);
        std::fs::copy("entry.zip.gz", entry).unwrap();
        assert_eq!(build(context, &source).outcome().kind(), OutcomeKind::Hit);
    });
}

#[test]
#[cfg_attr(windows, ignore = "needs two kinds of device")]
fn an_archive_for_another_device_is_an_error_unless_its_source_may_be_built() {
    in_process(&[Runtime::PoclWith("pthread basic")], |context| {
        let on = |index: usize| {
            Cache::new()
                .program(context)
                .devices(&context.devices()[index..=index])
                .cached(false)
        };
        let mut bytes = Vec::new();
        on(1)
            .source(probe("N"))
            .define("N", 3)
            .build()
            .unwrap()
            .store(&mut bytes)
            .unwrap();
        let archive = Archive::read(bytes.as_slice()).unwrap();

        let error = on(0).load(&archive).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NoDevice);
        for device in DeviceInfo::all().unwrap() {
            assert!(error.to_string().contains(&device.name), "{error}");
        }
        assert_eq!(
            value_of(
                &on(0).define("N", 4).load_or_build(&archive).unwrap(),
                context
            ),
            4
        );
        assert_eq!(
            value_of(
                &on(1).define("N", 4).load_or_build(&archive).unwrap(),
                context
            ),
            3
        );
        assert_eq!(
            Archive::read(&bytes[..bytes.len() - 9]).unwrap_err().kind(),
            ErrorKind::Archive
        );
    });
}

#[test]
fn given_binaries_are_used_as_they_are() {
    let two_devices = if Runtime::each().len() > 1 {
        Runtime::PoclWith("pthread basic")
    } else {
        Runtime::Chosen
    };
    in_process(&[two_devices], |context| {
        let binaries = build(context, &probe("21")).binaries().unwrap();
        let program = Cache::new()
            .program(context)
            .load_binaries(&binaries)
            .unwrap();
        assert_eq!(
            (program.outcome().cause(), value_of(&program, context)),
            (Some(Cause::OwnBinaries), 21)
        );
        assert_eq!(
            (program.source(), program.kernel_names().unwrap()),
            (None, vec!["probe"])
        );
        let error = Cache::new()
            .program(context)
            .load_binaries(&binaries[1..])
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    });
}

#[test]
fn another_binding_can_lend_its_context_and_take_the_program() {
    in_process(&[Runtime::quick()], |context| {
        let raw = cl3::context::create_context(
            context.devices(),
            std::ptr::null(),
            None,
            std::ptr::null_mut(),
        )
        .unwrap();
        // SAFETY: `raw` is live, and this releases the one reference that we own.
        let program = unsafe {
            let program = Cache::new().program_from_raw(raw).source(probe("17"));
            cl3::context::release_context(raw).unwrap();
            program.build().unwrap()
        };
        assert_eq!(
            (program.context(), program.devices().as_slice()),
            (raw, context.devices())
        );
        assert_eq!(program.reference_count().unwrap(), 1);
        let kernel = cl3::kernel::create_kernel(program.as_raw(), c"probe").unwrap();
        assert_eq!(
            clstash::opencl3::kernel::Kernel::new(kernel)
                .num_args()
                .unwrap(),
            1
        );
        assert_eq!(
            value_of(
                &program,
                &std::mem::ManuallyDrop::new(Context::new(raw, context.devices()))
            ),
            17
        );
    });
}

#[test]
fn many_programs_are_built_at_once_and_asking_again_compiles_nothing() {
    fn shareable<T: Send + Sync + Clone>(value: T) -> T {
        value
    }
    in_process(&Runtime::each(), |context| {
        let cache = shareable(Cache::new());
        let results = clstash::ProgramBuilder::build_all(
            ["1", "oops", "3"].map(|value| cache.program(context).source(probe(value))),
        );
        let values: Vec<_> = results
            .iter()
            .map(|result| result.as_ref().ok().map(|p| value_of(p, context)))
            .collect();
        assert_eq!(values, [Some(1), None, Some(3)]);

        let ask = || {
            shareable(
                cache
                    .clone()
                    .program(context)
                    .source(probe("4"))
                    .build()
                    .unwrap(),
            )
        };
        let programs = std::thread::scope(|scope| {
            [(); 4]
                .map(|()| scope.spawn(ask))
                .map(|thread| thread.join().unwrap())
        });
        assert!(
            programs
                .iter()
                .all(|program| program.as_raw() == programs[0].as_raw())
        );
        assert_eq!(value_of(&programs[3], context), 4);
        let counters = cache.counters();
        assert_eq!(
            (counters.hits, counters.misses, counters.bypasses),
            (3, 4, 0)
        );
    });
}

#[test]
fn programs_with_variables_of_their_own_are_not_shared() {
    in_process(&[Runtime::Chosen], |context| {
        let cache = Cache::new();
        let ask = || {
            cache
                .program(context)
                .source(probe("1"))
                .options("-cl-std=CL3.0")
                .build()
                .unwrap()
        };

        let (first, second) = (ask(), ask());
        assert_ne!(first.as_raw(), second.as_raw());
    });
}

#[test]
fn each_build_is_a_tracing_event() {
    use tracing::{Event, Metadata, Subscriber, span};

    static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
    struct Collector;
    impl Subscriber for Collector {
        fn enabled(&self, metadata: &Metadata) -> bool {
            metadata.target() == "clstash" && *metadata.level() == tracing::Level::INFO
        }
        fn event(&self, event: &Event) {
            event.record(
                &mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                    if ["program", "outcome", "cause"].contains(&field.name()) {
                        SEEN.lock().unwrap().push(format!("{field}={value:?}"));
                    }
                },
            );
        }
        fn new_span(&self, _: &span::Attributes) -> span::Id {
            span::Id::from_u64(1)
        }
        fn record(&self, _: &span::Id, _: &span::Record) {}
        fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
        fn enter(&self, _: &span::Id) {}
        fn exit(&self, _: &span::Id) {}
    }
    in_process(&[Runtime::quick()], |context| {
        tracing::subscriber::with_default(Collector, || {
            (0..2).for_each(|_| drop(build(context, &probe("1"))))
        });
        let expected = r#"program="probe" outcome=miss cause="new" program="probe" outcome=hit"#;
        assert_eq!(SEEN.lock().unwrap().join(" "), expected);
    });
}

#[test]
fn programs_can_be_used_inside_catch_unwind() {
    fn is_unwind_safe<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    is_unwind_safe::<(clstash::Program, clstash::Object, clstash::Kernel)>();
    in_process(&[Runtime::quick()], |context| {
        let program = build(context, &probe("1"));
        let names = std::panic::catch_unwind(|| program.kernel_names().unwrap());
        assert_eq!(names.unwrap(), ["probe"]);
    });
}
