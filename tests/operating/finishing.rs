//! `clstash finish`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::*;

#[test]
#[cfg_attr(windows, ignore = "needs PoCL")]
fn it_waits_for_the_app_to_end_and_then_needs_no_sources() {
    let lab = project(Runtime::Pocl);
    let (vendor_file, elsewhere) = (lab.root().join("pocl.icd"), lab.root().join("elsewhere"));
    fs::copy(Runtime::Pocl.vendor_file(), &vendor_file).unwrap();
    let mut holder = app(&lab, 4);
    holder.env("OCL_ICD_VENDORS", &vendor_file);
    holder
        .args(["--hold", "--local=0", "--shape=8"])
        .env("CLSTASH_FINISH", "later");
    let holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut holder = holder.spawn().unwrap();
    let mut launched = BufReader::new(holder.stdout.as_mut().unwrap());
    launched.read_line(&mut String::new()).unwrap();
    let finish = || lab.clstash("finish --json");
    let fields = ["result", "state", "reason"];
    let early = rows(&finish().run(), &fields);
    assert_eq!(early, ["skipped generic-only its app still runs"]);
    assert!(holder.wait().unwrap().success());

    let doctor = lab.clstash("doctor").run().stdout;
    assert_has(&doctor, &["1 entry left unfinished", "`clstash finish`"]);
    // A machine that shares the folder, and lacks the app's driver, leaves the job alone.
    fs::rename(&vendor_file, &elsewhere).unwrap();
    let without = finish().on(Runtime::Rusticl).run();
    assert_eq!(rows(&without, &fields[..2]), ["skipped generic-only"]);
    fs::rename(&elsewhere, &vendor_file).unwrap();

    // The job tells which driver the app had.
    delete_sources(&lab);
    let finished = finish().on(Runtime::Rusticl).run();
    assert_eq!(rows(&finished, &fields), ["finished finished null"]);
    assert_eq!(finish().run().stdout, "");
    assert_has(&lab.clstash("ls").run().stdout, &["finished 8x1x1"]);
    write_project(&lab);
    assert_hits_with_nothing_to_compile(&lab, &mut app(&lab, 4), 44);
}
