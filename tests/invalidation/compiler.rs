//! Changes to the driver, its compiler libraries and its variables. Other builds of a driver are
//! made by patching a copy of the real one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use memchr::memmem;

use crate::support::{Finish, Lab, Runtime, probe};
use crate::{define, follows_edits, kernel, misses_then_hits};

pub fn rusticl_library() -> PathBuf {
    let name = fs::read_to_string(Runtime::Rusticl.vendor_file()).unwrap();
    let found = Command::new("cc")
        .arg(format!("-print-file-name={}", name.trim()))
        .run();
    found.stdout.trim().into()
}

/// The app, with a patched copy of `library` found before the real one.
fn app_with(lab: &Lab, library: &Path, patch: impl FnOnce(&mut [u8])) -> Command {
    let mut bytes = fs::read(library).unwrap();
    patch(&mut bytes);
    lab.write(Path::new("lib").join(library.file_name().unwrap()), bytes);
    let mut app = lab.app("k.cl");
    app.env("LD_LIBRARY_PATH", lab.path("lib"));
    app
}

fn change_build_id(library: &mut [u8]) {
    let note = b"\x03\0\0\0GNU\0";
    library[memmem::find(library, note).unwrap() + note.len()] ^= 1;
}

fn lab_with_an_entry() -> Lab {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("k.cl", probe("1"));
    lab.app("k.cl").run().is("miss").gives(1);
    lab
}

#[test]
fn another_version_of_the_driver_misses() {
    let lab = lab_with_an_entry();
    let old = lab.clstash("devices --json").run().text("driver_version");
    let new = format!("9{}", &old[1..]);
    let mut app = app_with(&lab, &rusticl_library(), |library| {
        for start in Vec::from_iter(memmem::find_iter(library, &old)) {
            library[start] = b'9';
        }
    });
    misses_then_hits(&mut app, 1).because(&format!("driver {old} → {new}"));
    lab.app("k.cl").run().is("hit").gives(1);
}

#[test]
fn another_build_of_the_driver_or_of_only_its_compiler_misses() {
    let driver = rusticl_library();
    let linked = Command::new("ldd").arg(&driver).run().stdout;
    let translator = linked
        .split_whitespace()
        .find(|word| word.contains("/libLLVMSPIRVLib"));
    for (library, name) in [
        (&*driver, "Rusticl"),
        (translator.unwrap().as_ref(), "SPIRV"),
    ] {
        let lab = lab_with_an_entry();
        app_with(&lab, library, |_| ()).run().is("hit").gives(1);
        let miss = misses_then_hits(&mut app_with(&lab, library, change_build_id), 1);
        miss.because("compiler library").because(name);
    }
}

#[test]
fn a_drivers_variable_misses_until_it_is_changed_back() {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("k.cl", kernel(""));
    let run = |flags: &str| lab.app("k.cl").env("POCL_EXTRA_BUILD_FLAGS", flags).run();
    run("-DVALUE=1").is("miss").gives(1);
    run("-DVALUE=2")
        .is("miss")
        .because("POCL_EXTRA_BUILD_FLAGS")
        .gives(2);
    run("-DVALUE=1").is("hit").gives(1);
}

#[test]
fn a_folder_that_a_drivers_variable_names_follows_edits() {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("k.cl", kernel("#include <x.h>"));
    let mut app = lab.app("k.cl");
    follows_edits(&lab, app.env("POCL_EXTRA_BUILD_FLAGS", "-I far"), "far/x.h");
}

#[test]
fn a_variable_that_changes_the_language_misses() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("k.cl", kernel("#include \"x.h\""));
    lab.write("x.h", define(1));
    misses_then_hits(&mut lab.app("k.cl"), 1);
    let mut app = lab.app("k.cl");
    misses_then_hits(app.env("RUSTICL_CL_VERSION", "1.2"), 1).because("RUSTICL_CL_VERSION");
}

/// Intel's runtime and Mesa's drivers find the system's headers; PoCL does not.
#[test]
fn the_systems_headers_count_on_a_driver_that_finds_them() {
    for runtime in Runtime::each() {
        let lab = Lab::new(runtime);
        let choice = format!(
            "#if __has_include(<linux/version.h>)\n{}#else\n{}#endif",
            define(1),
            define(0)
        );
        lab.write("k.cl", kernel(&choice));
        let run = lab.app("k.cl").run().is("miss");
        let archive = clstash::Archive::read(fs::File::open(&lab.entries()[0]).unwrap()).unwrap();
        let signature = String::from_utf8_lossy(archive.signature().unwrap());
        run.gives(i32::from(
            !signature.contains("angled in the source: absent"),
        ));
    }
}

#[test]
fn an_unknown_variable_of_a_driver_counts_but_is_not_stored_as_text() {
    let lab = Lab::new(Runtime::Pocl);
    lab.write("k.cl", probe("1"));
    let mut app = lab.app("k.cl");
    app.env("POCL_WORK_GROUP_METHOD", "loopvec");
    misses_then_hits(app.env("POCL_SERVER_LOGIN", "first secret"), 1);
    let miss = app.env("POCL_SERVER_LOGIN", "second secret").run();
    miss.is("miss").because("POCL_SERVER_LOGIN changed");
    assert!(crate::stores(&lab, "POCL_WORK_GROUP_METHOD = loopvec"));
    assert!(!crate::stores(&lab, " secret"));
}
