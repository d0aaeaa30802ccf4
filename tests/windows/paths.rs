//! Drives, shares, long paths, backslashes and names that differ only in case.

use std::fs;

use tempfile::TempDir;

use crate::fake_driver::lab_with_kernel;
use crate::support::{Finish, Runtime};
use crate::{follows_edits, lab_including, misses_then_hits};

#[test]
fn every_spelling_of_a_folder_gives_one_entry() {
    let lab = lab_including(r#""deep\x.h""#);
    follows_edits(&lab, &mut lab.app(r"k.cl -I inc"), r"inc\deep\x.h");
    let full = lab.path("inc").display().to_string();
    for folder in [
        format!("{full}\\"),
        full.replace('\\', "/"),
        full.to_uppercase(),
        full[2..].to_owned(),
        format!("{}inc", &full[..2]),
        r".\INC\deep\..".to_owned(),
    ] {
        println!("{folder}");
        lab.app("K.CL -I").arg(folder).run().is("hit").gives(2);
    }
    assert_eq!(lab.entries().len(), 2);
}

#[test]
fn a_folder_with_a_space_may_end_in_a_backslash() {
    let lab = lab_including("<x.h>");
    let mut app = lab.app("k.cl --options -w -I");
    follows_edits(&lab, app.arg(r"my inc\"), r"my inc\x.h");
}

#[test]
fn headers_and_caches_may_lie_on_another_drive_or_a_share() {
    for root in [r"D:\", r"\\server\share", r"\\?\D:\"] {
        println!("{root}");
        let (lab, far) = (lab_including("<x.h>"), TempDir::new_in(root).unwrap());
        let mut app = lab.app("k.cl -I");
        app.arg(far.path());
        app.env("CLSTASH_DIR", far.path().join("cache"));
        follows_edits(&lab, &mut app, far.path().join("x.h"));
    }
}

#[test]
fn paths_may_be_longer_than_260_characters() {
    let lab = lab_including("<x.h>");
    let far = lab.path(vec!["long".repeat(15); 5].join(r"\"));
    let mut app = lab.app("k.cl -I");
    app.arg(&far).env("CLSTASH_DIR", far.join("cache"));
    follows_edits(&lab, &mut app, far.join("x.h"));
    let mut export = lab.clstash("export");
    export.env("CLSTASH_DIR", far.join("cache"));
    export.arg(far.join("all.bundle")).run();
    lab.clstash("import").arg(far.join("all.bundle")).run();
    app.env("CLSTASH_DIR", lab.cache()).run().is("hit").gives(2);
}

#[test]
fn an_entry_with_headers_on_two_drives_is_rebuilt() {
    let (lab, far) = (lab_including("<outer.h>"), TempDir::new_in(r"D:\").unwrap());
    lab.write(r"inc\outer.h", "#include <x.h>");
    lab.write(far.path().join("x.h"), "#define VALUE 4");
    let mut app = lab.app("k.cl -I");
    app.arg(lab.path("inc")).arg("-I").arg(far.path());
    app.run().is("miss");
    for _ in 0..2 {
        lab.clstash("verify --recompile").run();
        lab.clstash("rebuild").run();
    }
    app.run().is("hit").gives(4);
}

#[test]
fn a_folder_with_only_a_root_or_only_a_drive_is_rebuilt_without_its_headers() {
    let lab = lab_including("<x.h>");
    let full = lab.path("inc").display().to_string();
    for (value, folder) in [(1, full[2..].to_owned()), (2, format!("{}inc", &full[..2]))] {
        lab.write(r"inc\x.h", format!("#define VALUE {value}"));
        lab.app("k.cl -I").arg(folder).run().is("miss").gives(value);
    }
    fs::remove_dir_all(lab.path("inc")).unwrap();
    let verified = lab.clstash("verify --recompile --json").run().lines();
    let results = Vec::from_iter(verified.iter().map(|line| &line["result"]));
    assert_eq!(results, ["same-code"; 2]);
}

#[test]
fn lists_of_folders_are_split_at_semicolons() {
    let lab = lab_with_kernel(Runtime::Chosen);
    let shipped = lab.path("shipped");
    lab.app("k.cl").env("CLSTASH_DIR", &shipped).run();
    let list = format!(r"D:\absent;{}", shipped.display());
    let run = lab.app("k.cl").env("CLSTASH_READ_DIRS", list).run();
    run.is("hit").gives(7);
}

#[test]
fn a_header_named_in_another_case_follows_edits() {
    let lab = lab_including("\"X.H\"");
    follows_edits(&lab, &mut lab.app("k.cl"), "x.h");
    fs::rename(lab.path("x.h"), lab.path("X.h")).unwrap();
    lab.app("k.cl").run().is("hit").gives(2);
}

#[test]
fn an_embedded_header_named_in_another_case_is_never_stale() {
    let lab = lab_including("\"X.h\"");
    for value in [1, 2] {
        lab.write(r"held\x.h", format!("#define VALUE {value}"));
        let run = lab.app(r"k.cl --header held\x.h").run();
        run.is("bypass").because("only in case").gives(value);
    }
}

#[test]
fn embedded_headers_that_would_be_one_file_are_refused() {
    let lab = lab_including("\"x.h\"");
    lab.write(r"a\x.h", "#define VALUE 1");
    lab.write(r"b\X.h", "#define VALUE 2");
    let run = lab.app(r"k.cl --header a\x.h --header b\X.h").attempt();
    assert!(run.stderr.contains("only in case"), "{run:?}");
    misses_then_hits(&mut lab.app(r"k.cl --header a\x.h"), 1);
}
