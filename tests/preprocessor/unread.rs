//! Headers that the driver does not read are in the key, and neither in the entry nor in memory.

use std::fs;
use std::io::Read;

use crate::support::{Finish, Lab, Runtime, probe, switch_driver};

/// Each of these files has the text `NAME_TEXT`, and the first five are read.
const HEADERS: [&str; 12] = [
    "shared",
    "version",
    "option",
    "chosen",
    "tested",
    "host",
    "nested",
    "cplusplus",
    "old",
    "other",
    "shadowed",
    "shim",
];

fn write_project(lab: &Lab) {
    let source = r#"
        #include <shared.h>
        #if __OPENCL_VERSION__ >= 110
        #include <version.h>
        #else
        #include <old.h>
        #endif
        #ifdef OPTION
        #include <option.h>
        #define PICK "chosen.h"
        #else
        #define PICK <other.h>
        #endif
        #include PICK
        #if __has_include(<tested.h>) && !__has_include(<absent.h>)
        #include <tested.h>
        #endif
    "#;
    lab.write(
        "k.cl",
        format!(
            "{source}\n{}",
            probe("shared + version + option + chosen + tested")
        ),
    );
    for name in HEADERS {
        let directives = match name {
            "shared" => {
                "#ifndef __OPENCL_VERSION__\n#include \"host.h\"\n#endif\n\
                 #if defined(__cplusplus) || 0\n#include \"cplusplus.h\"\n#endif\n\
                 #ifndef CHAR_BIT\n#define CHAR_BIT 8\n#include \"shim.h\"\n#endif\n"
            }
            "host" => "#include \"nested.h\"\n",
            _ => "",
        };
        let file = if name == "shadowed" {
            "later/shared.h".into()
        } else {
            format!("inc/{name}.h")
        };
        lab.write(
            file,
            format!("{directives}#define TEXT_OF_{name} 1\nenum {{ {name} = 1 }};\n"),
        );
    }
}

fn stored_headers(lab: &Lab) -> Vec<&'static str> {
    let mut bytes = Vec::new();
    for entry in lab.entries() {
        let mut unpacked = flate2::read::GzDecoder::new(fs::File::open(entry).unwrap());
        unpacked.read_to_end(&mut bytes).unwrap();
    }
    let text = String::from_utf8_lossy(&bytes);
    let is_stored = |name: &&str| text.contains(&format!("TEXT_OF_{name}"));
    HEADERS.into_iter().filter(is_stored).collect()
}

#[test]
fn only_what_the_driver_reads_is_stored_and_that_is_enough_to_rebuild() {
    let lab = Lab::new(Runtime::Pocl);
    write_project(&lab);
    let mut app = lab.app("k.cl --as-text -I inc -I later --options -DOPTION");
    let miss = app.run().is("miss").gives(5);
    assert_eq!(miss.stderr, "");
    assert_eq!(stored_headers(&lab), HEADERS[..5]);

    for folder in ["inc", "later"] {
        fs::remove_dir_all(lab.path(folder)).unwrap();
    }
    switch_driver(&mut lab.clstash("rebuild --device 0"), Runtime::Rusticl).run();
    assert_eq!(lab.entries().len(), 2);
    assert_eq!(stored_headers(&lab), HEADERS[..5]);
    write_project(&lab);
    switch_driver(&mut app, Runtime::Rusticl)
        .run()
        .is("hit")
        .gives(5);
    lab.write("inc/nested.h", "edited");
    app.run().is("miss").because("nested.h changed").gives(5);
}

#[test]
fn the_entry_of_a_link_holds_no_more_than_those_of_its_objects() {
    let lab = Lab::new(Runtime::Pocl);
    write_project(&lab);
    let mut app = lab.app("k.cl --link --as-text -I inc -I later --options -DOPTION");
    app.run().is("miss").gives(5);
    assert_eq!(stored_headers(&lab), HEADERS[..5]);
}

#[test]
#[cfg(target_os = "linux")]
fn large_unread_headers_fit_wherever_the_app_does() {
    let lab = Lab::new(Runtime::Pocl);
    let mut source = "#ifndef __OPENCL_VERSION__\n".to_owned();
    for number in 0..3 {
        let file = fs::File::create(lab.path(format!("{number}.h"))).unwrap();
        file.set_len((30 << 20) + number).unwrap();
        source += &format!("#include \"{number}.h\"\n");
    }
    lab.write("k.cl", format!("{source}#endif\n{}", probe("1")));
    let under = |limit: &str| {
        lab.empty_driver_cache();
        let mut shell = lab.command("sh");
        shell.args(["-c", &format!("ulimit -v {limit}; exec \"$0\" k.cl \"$@\"")]);
        // Each thread would otherwise take 64 MiB of addresses for a heap, if it can get them.
        shell
            .arg(lab.app("").get_program())
            .env("MALLOC_ARENA_MAX", "1");
        shell
    };
    let needed = peak_kibibytes(under("unlimited").env("CLSTASH_MODE", "off"));
    let with_spare = |mebibytes: u64| under(&(needed + (mebibytes << 10)).to_string()).run();
    with_spare(30).gives(1);
    with_spare(200).because("PoCL needs 256 MiB").gives(1);
    with_spare(300).is("miss").gives(1);
    with_spare(200).is("hit").gives(1);
    assert!(fs::metadata(&lab.entries()[0]).unwrap().len() < 1 << 20);
}

/// The most address space that the app takes.
#[cfg(target_os = "linux")]
fn peak_kibibytes(app: &mut std::process::Command) -> u64 {
    let pipe = std::process::Stdio::piped;
    let mut app = app
        .arg("--hold")
        .stdin(pipe())
        .stdout(pipe())
        .spawn()
        .unwrap();
    app.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", app.id())).unwrap();
    app.wait().unwrap();
    let mut words = status
        .split_whitespace()
        .skip_while(|word| *word != "VmPeak:");
    words.nth(1).unwrap().parse().unwrap()
}
