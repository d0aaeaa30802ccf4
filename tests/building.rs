//! Describing a program: sources, macros, options, headers, devices, and mistakes in each.

mod support;

use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use clstash::opencl3::context::Context;
use clstash::{Cache, Cause, DeviceInfo, ErrorKind, HttpResolver, OutcomeKind, ProgramBuilder};
use support::{Finish, Runtime, fixture, in_process, probe, value_of};

/// Checks that a program misses, then hits in another `Cache`, and gives `value` both times.
#[track_caller]
fn assert_cached(
    context: &Context,
    value: i32,
    describe: impl Fn(ProgramBuilder) -> ProgramBuilder,
) {
    for expected in [OutcomeKind::Miss, OutcomeKind::Hit] {
        let program = describe(Cache::new().program(context)).build().unwrap();
        assert_eq!(program.outcome().kind(), expected, "{}", program.outcome());
        assert_eq!(value_of(&program, context), value);
    }
}

#[track_caller]
fn assert_refused(program: ProgramBuilder, kind: ErrorKind, words: &str) {
    let error = program.build().unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn strings_bytes_and_files_are_joined() {
    in_process(&Runtime::each(), |context| {
        std::fs::write(
            "first.cl",
            b"\xEF\xBB\xBF#define A 1\r\n// no line break follows",
        )
        .unwrap();
        std::fs::write("second.cl", b"\xEF\xBB\xBF#define B 20 /* caf\xE9 */").unwrap();
        assert_cached(context, 321, |program| {
            let program = program.source_file("first.cl").source_file("second.cl");
            program
                .source(b"#define C 300\n")
                .source(probe("A + B + C"))
        });
    });
}

#[test]
fn macros_are_values_and_nothing_more() {
    in_process(&Runtime::each(), |context| {
        let source = format!(
            "#if defined(GONE) || defined(X)\n#error\n#endif\n{}",
            probe("SUM(A, FLAG) + sizeof(TEXT) + __LINE__")
        );
        assert_cached(context, 20 + 1 + 11 + 4, |program| {
            let program = program
                .source(&source)
                .defines([("A", 10), ("GONE", 1), ("A", 20)])
                .undefine("GONE");
            program
                .define_flag("FLAG")
                .define("SUM(x, y)", "(x + y)")
                .define("TEXT", "\"a -DX -I b\"")
        });
    });
}

#[test]
fn options_and_switches_reach_the_compiler_in_order() {
    in_process(&[Runtime::quick()], |context| {
        let start = || {
            Cache::new()
                .program(context)
                .source(probe("N + __FAST_RELAXED_MATH__"))
                .define("N", 4)
        };
        let switched = start()
            .fast_relaxed_math()
            .no_signed_zeros()
            .mad_enable()
            .finite_math_only()
            .unsafe_math_optimizations();
        let program = switched
            .options_on(std::env::consts::OS, "-w")
            .options_on("haiku", "-wrong")
            .build()
            .unwrap();
        let expected = "-DN=4 -cl-fast-relaxed-math -cl-no-signed-zeros -cl-mad-enable -cl-finite-math-only \
                        -cl-unsafe-math-optimizations -w";
        assert_eq!(
            (program.options().as_str(), value_of(&program, context)),
            (expected, 5)
        );

        let program = start()
            .macros_in_source(true)
            .fast_relaxed_math()
            .build()
            .unwrap();
        assert!(
            program
                .source()
                .unwrap()
                .starts_with(b"#define N 4\n#line 1\n")
        );
        assert_eq!(
            (program.options().as_str(), value_of(&program, context)),
            ("-cl-fast-relaxed-math", 5)
        );
    });
}

#[test]
fn the_fp64_pragma_is_adjusted_unless_that_is_switched_off() {
    in_process(&[Runtime::Pocl], |context| {
        let source = format!(
            "#pragma OPENCL EXTENSION cl_amd_fp64 : enable\n{}",
            probe("sizeof(double)")
        );
        let start = || {
            Cache::new()
                .program(context)
                .source(&source)
                .options("-Werror")
                .cached(false)
        };
        assert_eq!(value_of(&start().build().unwrap(), context), 8);
        assert_refused(
            start().adjust_fp64_pragma(false),
            ErrorKind::Build,
            "cl_amd_fp64",
        );
    });
}

#[test]
fn embedded_headers_are_keyed_by_content_and_leave_nothing_behind() {
    static FOLDER: include_dir::Dir =
        include_dir::include_dir!("$CARGO_MANIFEST_DIR/fixtures/embedded");
    in_process(&Runtime::each(), |context| {
        let source = format!("#include \"scale.h\"\n{}", probe("SCALE(3)"));
        assert_cached(context, 12, |program| {
            program.source(&source).resolver(FOLDER.clone())
        });

        let held = |program: ProgramBuilder| {
            program
                .source(&source)
                .header("scale.h", include_str!("../fixtures/embedded/scale.h"))
        };
        let same = held(Cache::new().program(context)).header(
            "math/twice.h",
            include_str!("../fixtures/embedded/math/twice.h"),
        );
        let same = same.header("unused.h", "#error").build().unwrap();
        assert_eq!(same.outcome().kind(), OutcomeKind::Hit);
        let includes: Vec<_> = same
            .includes()
            .into_iter()
            .map(|include| (include.name, include.path))
            .collect();
        assert_eq!(
            includes,
            [("scale.h".into(), None), ("math/twice.h".into(), None)]
        );

        for (cached, factor) in [(true, 3), (false, 4), (false, 5)] {
            let edited = held(Cache::new().program(context))
                .header("math/twice.h", format!("#define TWICE(x) ({factor} * (x))"));
            assert_eq!(
                value_of(&edited.cached(cached).build().unwrap(), context),
                3 * factor * factor
            );
        }
        let left = support::files_under(Cache::new().dir().unwrap());
        assert!(
            !left
                .iter()
                .any(|file| file.extension().is_some_and(|extension| extension == "h")),
            "{left:?}"
        );
    });
}

#[test]
fn a_header_from_a_url_is_fetched_on_every_build() {
    in_process(&[Runtime::quick()], |context| {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/kernels", server.local_addr().unwrap());
        let value = Arc::new(AtomicI32::new(1));
        let served = value.clone();
        std::thread::spawn(move || {
            for mut client in server.incoming().flatten() {
                let lines = io::BufReader::new(&client).lines().map_while(Result::ok);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let status = if request[0].starts_with("GET /kernels/value.h ") {
                    200
                } else {
                    404
                };
                let value = served.load(Ordering::SeqCst);
                write!(
                    client,
                    "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n#define VALUE {value}"
                )
                .unwrap();
            }
        });
        let source = format!(
            "#ifdef OTHER\n#include \"absent.h\"\n#endif\n#include <value.h>\n{}",
            probe("VALUE")
        );
        for expected in [1, 2] {
            value.store(expected, Ordering::SeqCst);
            assert_cached(context, expected, |program| {
                program.source(&source).resolver(HttpResolver::new(&url))
            });
        }
    });
}

fn assemble_probe() -> Vec<u8> {
    std::process::Command::new("spirv-as")
        .arg(fixture("probe.spvasm"))
        .args(["--target-env", "spv1.0", "-o", "probe.spv"])
        .run();
    std::fs::read("probe.spv").unwrap()
}

#[test]
fn spirv_that_cannot_be_built_is_an_error() {
    in_process(&Runtime::each(), |context| {
        assert_refused(
            Cache::new()
                .program(context)
                .spirv("kernel void not_a_module() {}"),
            ErrorKind::InvalidInput,
            "not SPIR-V",
        );
        if !DeviceInfo::all().unwrap()[0].takes_spirv {
            assert_refused(
                Cache::new().program(context).spirv(assemble_probe()),
                ErrorKind::NoDevice,
                "does not take SPIR-V",
            );
        }
    });
}

#[test]
#[ignore = "needs a runtime that takes SPIR-V: make test-spirv"]
fn spirv_has_its_constants_in_the_key() {
    in_process(&[Runtime::Chosen], |context| {
        let module = assemble_probe();
        assert_cached(context, 100, |program| program.spirv(&module));
        for value in [5_i32, 6] {
            assert_cached(context, value, |program| {
                program.spirv(&module).specialize(7, value.to_ne_bytes())
            });
        }
    });
}

#[test]
fn the_cache_can_be_switched_off_for_one_program() {
    in_process(&[Runtime::quick()], |context| {
        let cache = Cache::new();
        let program = cache
            .program(context)
            .source(probe("2"))
            .cached(false)
            .build()
            .unwrap();
        assert_eq!(
            (
                program.outcome().cause(),
                program.key(),
                value_of(&program, context)
            ),
            (Some(Cause::Off), None, 2)
        );
        drop(program);
        assert!(!cache.dir().unwrap().exists());
    });
}

#[test]
fn mistakes_are_errors_that_name_the_cause() {
    use ErrorKind::{InvalidInput, Io};
    in_process(&Runtime::each(), |context| {
        let empty = || Cache::new().program(context);
        let start = || empty().source(probe("1"));
        assert_refused(empty(), InvalidInput, "source is empty");
        assert_refused(
            empty().source("").source(" \n").define("A", "1 + 1"),
            InvalidInput,
            "source is empty",
        );
        assert_refused(empty().source_file("absent.cl"), Io, "absent.cl");
        std::fs::write("wide.cl", b"\xFF\xFEk\0e\0").unwrap();
        assert_refused(empty().source_file("wide.cl"), Io, "UTF-16");
        assert_refused(start().options("-DA\0-DB"), InvalidInput, "NUL");
        assert_refused(
            start().define("A B", 1),
            InvalidInput,
            "not the name of a macro",
        );
        assert_refused(start().define("A", "1\n#error"), InvalidInput, "line break");
        assert_refused(start().specialize(1, [0]), InvalidInput, "SPIR-V");
        assert_refused(start().devices(&[]), ErrorKind::NoDevice, "no device");
        for name in ["../outside.h", "/tmp/outside.h", "a/../../outside.h"] {
            assert_refused(
                start().header(name, ""),
                InvalidInput,
                "not a path inside a folder",
            );
        }
        let failing = |_: &str| Err(io::Error::other("the database is down"));
        assert_refused(
            start().source("#include \"a.h\"").resolver(failing),
            Io,
            "a.h: the database is down",
        );
    });
}

#[test]
fn a_made_up_device_never_reaches_the_driver() {
    in_process(&Runtime::each(), |context| {
        let made_up = std::ptr::without_provenance_mut(8);
        let start = || Cache::new().program(context).source(probe("1"));
        assert_refused(start().devices(&[made_up]), ErrorKind::NoDevice, "device 0");
        let loaded = Cache::new()
            .program(context)
            .devices(&[made_up])
            .load_binaries(&[[0]]);
        assert_eq!(loaded.unwrap_err().kind(), ErrorKind::NoDevice);
        let kernel = start().build().unwrap().kernel("probe").unwrap();
        let refusal = kernel.get_work_group_size_multiple(made_up).unwrap_err();
        assert_eq!(refusal.0, clstash::opencl3::error_codes::CL_INVALID_DEVICE);
    });
}

#[test]
#[cfg_attr(windows, ignore = "needs two kinds of device")]
fn a_device_outside_the_context_is_an_error() {
    in_process(&[Runtime::PoclWith("pthread basic")], |both| {
        let one = Context::from_device(&DeviceInfo::all().unwrap()[0].device()).unwrap();
        let program = Cache::new()
            .program(&one)
            .source(probe("1"))
            .devices(both.devices());
        assert_refused(
            program,
            ErrorKind::NoDevice,
            "device 1 of those given is not in the context",
        );
    });
}

#[test]
fn a_build_error_has_its_name_and_every_devices_whole_log() {
    in_process(&[Runtime::PoclWith("pthread basic")], |context| {
        let warnings: String = (0..400)
            .map(|line| format!("#warning number {line} of a long log\n"))
            .collect();
        let error = Cache::new()
            .program(context)
            .source(warnings)
            .source(probe("missing"))
            .build()
            .unwrap_err();
        assert_eq!(
            (error.kind(), error.code_name()),
            (ErrorKind::Build, Some("CL_BUILD_PROGRAM_FAILURE"))
        );
        let devices: Vec<_> = DeviceInfo::all()
            .unwrap()
            .into_iter()
            .map(|device| device.name)
            .collect();
        assert!(error.logs().iter().map(|log| &log.device).eq(&devices));
        let text = error.to_string();
        for words in [
            "CL_BUILD_PROGRAM_FAILURE",
            "number 0 of",
            "number 399 of",
            "'missing'",
            devices.last().unwrap(),
        ] {
            assert!(text.contains(words), "{words} is not in {text}");
        }
    });
}
