//! What reaches a program by a way that its text does not spell out is never served stale.

use std::process::Command;

use crate::support::{Finish, Lab, Runtime, probe};

const CAT: &str = "#define CAT(a, b) a##b\n";

#[test]
fn a_pasted_test_for_a_header_sees_the_header_appear() {
    let lab = Lab::new(Runtime::Pocl);
    let test = "#if CAT(__has_, include)(<x.h>)\n#define V 2\n#else\n#define V 1\n#endif\n";
    lab.write("k.cl", [CAT, test, &probe("V")].concat());
    let mut app = lab.app("k.cl -I inc");
    app.run()
        .is("bypass")
        .because("paste __has_include")
        .gives(1);
    lab.write("inc/x.h", "");
    app.run().is("bypass").gives(2);
}

#[test]
fn a_pasted_path_is_that_of_this_build() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", format!("#include <x.h>\n{}", probe("V")));
    for folder in ["a", "longer"] {
        let header = format!("{CAT}enum {{ V = sizeof CAT(__FI, LE__) }};\n");
        let size = lab.write(format!("{folder}/x.h"), header).as_os_str().len() + 1;
        let mut app = lab.app("k.cl -I");
        app.arg(lab.path(folder))
            .run()
            .is("miss")
            .gives(size as i32);
        app.run().is("hit").gives(size as i32);
    }
}

#[test]
fn a_computed_include_is_bypassed_exactly_where_the_driver_defines_its_word() {
    let directives = "#define S(x) #x\n#define X(x) S(x)\n#include X(WORD.h)\n";
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        for value in [1, 2] {
            for name in ["8.h", "CHAR_BIT.h", "plain.h"] {
                lab.write(name, format!("#define V {value}\n"));
            }
            // The comment gets past Rusticl's own cache, which would miss the edit.
            lab.write("k.cl", format!("{directives}{}// {value}", probe("V")));
            let run = lab.app("k.cl --options -DWORD=CHAR_BIT").run();
            run.is("bypass")
                .because("CHAR_BIT, which the driver defines")
                .gives(value);
        }
        let mut app = lab.app("k.cl --options -DWORD=plain");
        app.run().is("miss").gives(2);
        app.run().is("hit").gives(2);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_file_that_the_assembler_includes_follows_edits() {
    let lab = Lab::new(Runtime::Pocl);
    let file = lab.path("v.s").display().to_string();
    let assembly = format!(r#"int v; __asm__ volatile(".inc" "lude \"{file}\"" : "=a"(v));"#);
    lab.write(
        "k.cl",
        format!("int f(void) {{ {assembly} return v; }}\n{}", probe("f()")),
    );
    for value in [1, 2] {
        lab.write("v.s", format!("movl ${value}, %eax\n"));
        lab.empty_driver_cache();
        lab.app("k.cl")
            .run()
            .is("bypass")
            .because(".include")
            .gives(value);
    }
}

#[test]
fn a_header_behind_a_header_map_follows_edits() {
    let lab = Lab::new(Runtime::Pocl);
    // One bucket of two is in use. It maps the name at offset 1 to the folder at 5 and that name.
    let mut buckets = [[0; 3]; 2];
    buckets[b"v.h"
        .iter()
        .map(|&byte| usize::from(byte) * 13)
        .sum::<usize>()
        % 2] = [1, 5, 1];
    let numbers = [0x686d_6170, 1, 48, 1, 2, 200]
        .into_iter()
        .chain(buckets.concat());
    let mut map = Vec::from_iter(numbers.flat_map(u32::to_le_bytes));
    map.extend(format!("\0v.h\0{}/\0", lab.path("real").display()).bytes());
    lab.write("x.hmap", map);
    lab.write("k.cl", format!("#include \"v.h\"\n{}", probe("V")));
    for value in [1, 2] {
        lab.write("real/v.h", format!("#define V {value}\n"));
        let run = lab.app("k.cl -I x.hmap").run();
        run.is("bypass").because("header map").gives(value);
    }
}

/// The app, with shell commands run just before and after the driver's first build.
fn meddled(lab: &Lab, before: &str, after: &str) -> Command {
    lab.write("k.cl", format!("#include <x.h>\n{}", probe("V")));
    lab.write("first/other.h", "");
    lab.write("second/x.h", "#define V 1\n");
    let layer = lab.compile_c("invalidation/meddle.c", &["-shared", "-fPIC"]);
    let mut app = lab.app("k.cl -I first -I second");
    app.env("OPENCL_LAYERS", layer).env("MEDDLE_IN", "1");
    app.env("MEDDLE_BEFORE", before).env("MEDDLE_AFTER", after);
    app
}

#[test]
fn a_header_that_exists_only_during_the_compile_affects_that_run_alone() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        let mut app = meddled(&lab, "echo '#define V 2' > first/x.h", "rm first/x.h");
        app.run()
            .is("bypass")
            .because("during the compile")
            .gives(2);
        app.env("MEDDLE_IN", "0").run().is("miss").gives(1);
        app.run().is("hit").gives(1);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn other_files_that_come_and_go_cost_no_entry() {
    let lab = Lab::new(Runtime::quick());
    let mut app = meddled(&lab, "touch app.log first/y.h", "rm first/y.h");
    app.run().is("miss").gives(1);
    app.env("MEDDLE_IN", "0").run().is("hit").gives(1);
}
