//! Changes to the headers and bitcode that a driver reads unasked, in a copy of PoCL's installation.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::misses_then_hits;
use crate::support::{Finish, Lab, Runtime, files_under, probe, set_time};

const HEADER: &str = "usr/share/pocl/include/_kernel.h";
const CHANGED: &str = "the driver's own headers or bitcode changed";

fn define_in_header(lab: &Lab, value: i32) {
    let shipped = fs::read_to_string(Path::new("/").join(HEADER)).unwrap();
    lab.write(HEADER, format!("{shipped}\n#define VALUE {value}\n"));
}

/// The app, on a PoCL whose headers are copies and whose other files are links.
fn app_on_copy(lab: &Lab) -> Command {
    let name = fs::read_to_string(Runtime::Pocl.vendor_file()).unwrap();
    let mut cc = Command::new("cc");
    let found = cc.arg(format!("-print-file-name={}", name.trim())).run();
    let library = PathBuf::from(found.stdout.trim()).canonicalize().unwrap();
    let copy_of = |path: &Path| lab.path(path.strip_prefix("/").unwrap());
    let devices = files_under(&library.with_file_name("pocl"));
    for path in [
        files_under("/usr/share/pocl".as_ref()),
        devices,
        vec![library.clone()],
    ]
    .concat()
    {
        fs::create_dir_all(copy_of(&path).parent().unwrap()).unwrap();
        match path.extension().is_some_and(|end| end == "h") {
            true => drop(fs::copy(&path, copy_of(&path)).unwrap()),
            false => symlink(&path, copy_of(&path)).unwrap(),
        }
    }
    lab.write("k.cl", probe("VALUE"));
    let mut app = lab.app("k.cl");
    app.env("LD_LIBRARY_PATH", copy_of(&library).parent().unwrap());
    app
}

#[test]
fn an_edit_to_the_drivers_own_header_misses_and_a_new_time_does_not() {
    let lab = Lab::new(Runtime::Pocl);
    let mut app = app_on_copy(&lab);
    define_in_header(&lab, 1);
    misses_then_hits(&mut app, 1);

    let time = SystemTime::now() + Duration::from_secs(60);
    set_time(lab.path(HEADER), time);
    app.run().is("hit").gives(1);

    // The edit keeps the size and the time, and comes after the installation has ended.
    std::thread::sleep(Duration::from_secs(1));
    define_in_header(&lab, 2);
    set_time(lab.path(HEADER), time);
    misses_then_hits(&mut app, 2).because(CHANGED);
    assert_eq!(lab.entries().len(), 1);
}
