//! Edits to headers, however they are named and wherever they are found.

use std::fs;

use crate::support::{Finish, Lab, Runtime, probe};
use crate::{define, follows_edits, kernel, misses_then_hits};

#[test]
fn an_edit_to_a_nested_header_that_keeps_its_size_and_time_is_noticed() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        lab.write("k.cl", kernel("#include \"outer.h\""));
        lab.write("inc/outer.h", "#include \"deep/inner.h\"");
        let header = lab.write("inc/deep/inner.h", define(1));
        let time = fs::metadata(&header).unwrap().modified().unwrap();
        let mut app = lab.app("k.cl -I inc");
        misses_then_hits(&mut app, 1);

        fs::write(&header, define(2)).unwrap();
        crate::support::set_time(&header, time);
        let miss = misses_then_hits(&mut app, 2);
        miss.because("header deep/inner.h changed, line 1: ");

        fs::write(&header, define(1)).unwrap();
        app.run().is("hit").gives(1);
    }
}

/// Rusticl's own cache answers with the old code here, so it is left warm throughout.
#[test]
fn a_drivers_stale_cache_never_reaches_ours() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", kernel("#include \"value.h\""));
    lab.write("value.h", define(1));
    let app = || lab.app("k.cl --as-text");
    app().env("CLSTASH_MODE", "off").run().is("bypass").gives(1);
    for value in [2, 3] {
        lab.write("value.h", define(value));
        app()
            .env("CLSTASH_MODE", "read-only")
            .run()
            .is("miss")
            .gives(value);
        misses_then_hits(&mut app(), value);
    }
    lab.empty_driver_cache();
    for value in [2, 3] {
        lab.write("value.h", define(value));
        app().run().is("hit").gives(value);
    }
}

#[test]
fn a_header_that_appears_earlier_in_the_search_is_noticed() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", kernel("#include <lib/outer.h>"));
    lab.write("b/lib/outer.h", "#include \"x.h\"");
    lab.write("b/x.h", define(1));
    let mut app = lab.app("k.cl --as-text -I a -I b");
    misses_then_hits(&mut app, 1);
    for (value, earlier) in [(2, "a/x.h"), (3, "b/lib/x.h")] {
        lab.write(earlier, define(value));
        misses_then_hits(&mut app, value).because("x.h");
    }
    fs::remove_file(lab.path("b/lib/x.h")).unwrap();
    app.run().is("hit").gives(2);
    lab.app("k.cl --as-text -I b -I a")
        .run()
        .is("miss")
        .gives(1);
}

#[test]
fn a_header_that_appears_in_the_working_folder_is_noticed() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", kernel("#include \"x.h\""));
    lab.write("inc/x.h", define(1));
    let mut app = lab.app("k.cl --as-text -I inc");
    misses_then_hits(&mut app, 1);
    lab.write("x.h", define(2));
    misses_then_hits(&mut app, 2);
}

#[test]
fn every_spelling_of_an_include_follows_edits() {
    for directives in [
        "#include \"x.h\" // note",
        "#include <x.h>",
        "/* a */ # /* b\n */ include /* c */ <x.h>",
        "#inc\\\nlude \"x\\\n.h\"",
        "%:include <x.h>",
        "??=include <x.h>",
        "#import <x.h>",
        "#include <../inc/x.h>",
        "#ifdef __OPENCL_VERSION__\n#include <x.h>\n#else\n#include <absent.h>\n#endif",
        "#define HEADER \"x.h\"\n#include HEADER",
        "#define HEADER <x.h>\n#include HEADER",
        "#define S(a) #a\n#define NAME(a) S(a##x.h)\n#include NAME()",
    ] {
        println!("{directives}");
        let lab = Lab::new(Runtime::quick());
        lab.write("k.cl", kernel(directives));
        follows_edits(&lab, &mut lab.app("k.cl -I inc"), "inc/x.h");
    }
}

#[test]
fn a_header_named_by_options_follows_edits() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", kernel("#include M2S(INCLUDE_PATH/x.h)"));
    let folder = lab.path("far").display().to_string().replace('\\', "/");
    let options = format!("-D XM2S(x)=#x -D M2S(x)=XM2S(x) -D INCLUDE_PATH={folder}");
    follows_edits(&lab, lab.app("k.cl --options").arg(options), "far/x.h");
}

#[test]
#[cfg_attr(windows, ignore = "needs a driver that takes -include")]
fn a_header_that_options_include_follows_edits() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("k.cl", kernel(""));
    follows_edits(
        &lab,
        lab.app("k.cl --options").args(["-I inc -include x.h"]),
        "inc/x.h",
    );
}

#[test]
fn an_embedded_header_follows_edits() {
    for link in ["", "--link"] {
        let lab = Lab::new(Runtime::quick());
        lab.write("k.cl", kernel("#include \"x.h\""));
        let mut app = lab.app(&format!("k.cl --as-text --header held/x.h {link}"));
        for value in [1, 2] {
            lab.write("held/x.h", define(value));
            misses_then_hits(&mut app, value);
        }
    }
}

#[test]
fn a_header_that_is_only_asked_about_counts() {
    let lab = Lab::new(Runtime::quick());
    let choice = format!(
        "#if __has_include(<x.h>)\n{}#else\n{}#endif",
        define(2),
        define(1)
    );
    lab.write("k.cl", kernel(&choice));
    let mut app = lab.app("k.cl -I inc");
    misses_then_hits(&mut app, 1);
    lab.write("inc/x.h", "");
    misses_then_hits(&mut app, 2).because("x.h");
}

#[test]
#[cfg(unix)]
fn include_next_and_links_follow_edits() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", kernel("#include <x.h>"));
    lab.write("a/x.h", "#include_next <x.h>");
    let mut app = lab.app("k.cl --as-text -I a -I b");
    follows_edits(&lab, &mut app, "b/x.h");

    fs::remove_file(lab.path("b/x.h")).unwrap();
    std::os::unix::fs::symlink(lab.write("other.h", define(3)), lab.path("b/x.h")).unwrap();
    misses_then_hits(&mut app, 3);
}

#[test]
fn a_program_that_reads_the_clock_is_never_stored() {
    for (expression, options) in [("sizeof __TIME__", ""), ("sizeof NOW", "-DNOW=__TIME__")] {
        let lab = Lab::new(Runtime::quick());
        lab.write("k.cl", probe(expression));
        for _ in 0..2 {
            let run = lab.app("k.cl --options").arg(options).run();
            run.is("bypass").because("__TIME__").gives(9);
        }
        assert!(lab.entries().is_empty());
    }
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", probe("1 /* not __TIME__ */"));
    misses_then_hits(&mut lab.app("k.cl"), 1);
}

#[test]
fn a_program_that_sees_its_paths_misses_when_they_change() {
    let lab = Lab::new(Runtime::quick());
    lab.write("k.cl", kernel("#include <x.h>"));
    for folder in ["short", "much-longer"] {
        let header = lab.write(format!("{folder}/x.h"), "enum { VALUE = sizeof __FILE__ };");
        let size = header.as_os_str().len() as i32 + 1;
        misses_then_hits(lab.app("k.cl -I").arg(lab.path(folder)), size);
    }
}
