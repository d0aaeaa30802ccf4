//! The modes, and settings that are wrong.

#[cfg(unix)]
use std::fs;

use super::*;

#[test]
fn off_reads_and_writes_nothing() {
    let lab = lab_with_kernel(Runtime::quick());
    let off = || {
        let mut app = lab.app("k.cl");
        let run = app.watched(&lab).env("CLSTASH_MODE", "off").run();
        assert_eq!(run.is("bypass").because("off").gives(7).stderr, "");
    };
    off();
    assert!(!lab.cache().exists());
    lab.app("k.cl").run();
    let before = state_of(&lab.cache());
    off();
    assert_eq!(state_of(&lab.cache()), before);
    assert_eq!(count_calls(&lab, "build-source"), 2);
    assert_eq!(count_calls(&lab, "create-binary"), 0);
    assert_eq!(count_calls(&lab, "get-binaries"), 0);
}

#[test]
fn read_only_hits_and_changes_nothing() {
    for runtime in Runtime::each() {
        let lab = lab_with_kernel(runtime);
        let app = |args| lab.app(args).env("CLSTASH_MODE", "read-only").run();
        app("k.cl").is("miss").gives(7);
        assert!(!lab.cache().exists());
        lab.app("k.cl").run();
        let before = state_of(&lab.cache());
        app("k.cl").is("hit").gives(7);
        app("k.cl --options -DN=8").is("miss").gives(8);
        assert_eq!(state_of(&lab.cache()), before);
    }
}

#[test]
#[cfg(unix)]
fn refresh_compiles_past_the_drivers_own_cache_and_replaces_the_entry() {
    for runtime in [Runtime::Pocl, Runtime::Rusticl] {
        let lab = lab_with_kernel(runtime);
        lab.app("k.cl").run();
        let salt = || {
            let entry = support::archive::Members::unpack(&fs::read(&lab.entries()[0]).unwrap());
            entry.json("clstash/metadata.json")["salt"].to_string()
        };
        let mut salts = std::collections::BTreeSet::from([salt()]);
        for _ in 0..2 {
            let drivers_files = files_under(&lab.driver_cache()).len();
            let mut app = lab.app("k.cl");
            let run = app.watched(&lab).env("CLSTASH_MODE", "refresh").run();
            run.is("miss").because("fresh compile").gives(7);
            // Each driver's cache has the options in its key, and so has never seen a new salt.
            assert!(salts.insert(salt()), "{salts:?}");
            // PoCL shows that by new files. Mesa may exit before it has written its own.
            if runtime == Runtime::Pocl {
                assert!(files_under(&lab.driver_cache()).len() > drivers_files);
            }
        }
        assert_eq!(count_calls(&lab, "build-source"), 2);
        lab.app("k.cl").run().is("hit").gives(7);
    }
}

#[test]
fn a_wrong_setting_is_one_warning_in_an_app_and_an_error_in_the_command() {
    let lab = lab_with_kernel(Runtime::quick());
    let typo = lab.write("typo.toml", "max_sise = \"1GiB\"\n");
    let broken = lab.write("broken.toml", "\nmode = \n");
    for (variable, value, words) in [
        ("CLSTASH_MODE", "of", "on, off, read-only, refresh"),
        ("CLSTASH_MAX_SIZE", "lots", "such as 500MiB"),
        ("CLSTASH_MAX_SIZE", "-1", "CLSTASH_MAX_SIZE"),
        ("CLSTASH_MAX_SIZE", "0", "ambiguous"),
        ("CLSTASH_MAX_SIZE", "5", "add a unit"),
        ("CLSTASH_JOBS", "many", "whole number"),
        ("CLSTASH_READ_DIRS", "$HOME/shipped", "not expanded"),
        ("CLSTASH_LOG", "\x1b[2J", "CLSTASH_LOG"),
        ("CLSTASH_FINISH", "soon", "on-drop, now, later"),
        ("CLSTASH_CONFIG", "absent.toml", "absent.toml"),
        ("CLSTASH_CONFIG", typo.to_str().unwrap(), "\"max_size\""),
        ("CLSTASH_CONFIG", broken.to_str().unwrap(), "broken.toml:2"),
    ] {
        let run = lab.app("k.cl").env(variable, value).run().gives(7);
        assert!(!warned_once(run, words).stderr.contains('\x1b'));
        let run = lab.clstash("build k.cl").env(variable, value).attempt();
        assert_eq!((run.code, run.stdout.as_str()), (Some(2), ""), "{value}");
        assert!(run.stderr.contains(words), "{}", run.stderr);
    }
    assert_eq!(counts(&lab), [11, 1, 0], "the default takes its place");
}

#[test]
fn settings_are_taken_as_people_type_them() {
    let lab = lab_with_kernel(Runtime::quick());
    lab.app("k.cl").run();
    let config = lab.write("c.toml", "\u{feff}mode = 'off'\r\nmax-size = '1 GB'\r\n");
    let with_gaps = std::env::join_paths(["", "absent", ""]).unwrap();
    for (variable, value, outcome) in [
        ("CLSTASH_MODE", " OFF\r", "bypass"),
        ("CLSTASH_MODE", "readonly", "hit"),
        ("CLSTASH_MODE", "", "hit"),
        ("CLSTASH_MAX_SIZE", "1.5g", "hit"),
        ("CLSTASH_DIR", "../cache/", "hit"),
        ("CLSTASH_READ_DIRS", with_gaps.to_str().unwrap(), "hit"),
        ("CLSTASH_CONFIG", config.to_str().unwrap(), "bypass"),
    ] {
        let run = lab.app("k.cl").env(variable, value).run();
        assert_eq!(run.is(outcome).gives(7).stderr, "", "{variable}={value:?}");
    }
}

#[test]
fn a_cap_that_cannot_be_read_evicts_nothing() {
    let lab = lab_with_kernel(Runtime::quick());
    lab.app("k.cl").run();
    // The default cap would not allow a file of this size, which takes no room on the disk.
    let large = lab.cache().join("v1/entries/00");
    std::fs::create_dir_all(&large).unwrap();
    let large = large.join(format!("{:064}.zip.gz", 0));
    let file = std::fs::File::create(&large).unwrap();
    file.set_len(3 << 30).unwrap();
    let typo = lab.write("typo.toml", "maxsize = '50GiB'\n");
    let broken = lab.write("broken.toml", "max_size = 50GiB\n");
    let mistakes = [
        ("CLSTASH_MAX_SIZE", "50"),
        ("CLSTASH_MAX_SIZE", "50 gigs"),
        ("CLSTASH_CONFIG", typo.to_str().unwrap()),
        ("CLSTASH_CONFIG", broken.to_str().unwrap()),
        ("CLSTASH_CONFIG", "absent.toml"),
        ("CLSTASH_CONFIG", ""),
    ];
    for (number, (variable, value)) in mistakes.into_iter().enumerate() {
        // Without this stamp, the next write measures the folder.
        std::fs::remove_file(lab.cache().join("v1/swept")).unwrap();
        let mut app = lab.app(&format!("k.cl --options -DUNUSED={number}"));
        app.env(variable, value).run().is("miss");
        assert_eq!(large.exists(), !value.is_empty(), "{variable}={value}");
    }
}

#[test]
#[cfg(unix)]
fn a_tilde_in_a_variable_is_the_home_folder() {
    let lab = lab_with_kernel(Runtime::quick());
    let app = |variable, value| {
        let mut app = lab.app("k.cl");
        let app = app.env("HOME", lab.path("ada")).env(variable, value);
        app.run().gives(7)
    };
    let entry = app("CLSTASH_DIR", "~/kernels").is("miss").entry();
    assert!(entry.starts_with(lab.path("ada/kernels")));
    app("CLSTASH_READ_DIRS", "absent:~/kernels").is("hit");
    lab.write("ada/c.toml", "mode = 'off'");
    app("CLSTASH_CONFIG", "~/c.toml").is("bypass");
    assert!(!lab.path("~").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn relative_paths_keep_their_meaning_when_an_app_under_run_changes_folder() {
    let lab = lab_with_kernel(Runtime::quick());
    let shipped = lab.path("12:30/shipped");
    lab.app("k.cl").env("CLSTASH_DIR", shipped).run().is("miss");
    lab.write("12:30/site.toml", "read_dirs = ['shipped']");
    for (variable, value) in [
        ("CLSTASH_DIR", "shipped"),
        ("CLSTASH_READ_DIRS", "absent:shipped"),
        ("CLSTASH_CONFIG", "site.toml"),
    ] {
        let mut run = lab.clstash("-q run -- env -C");
        run.arg(lab.path("")).arg(lab.app("").get_program());
        run.arg("k.cl").current_dir(lab.path("12:30"));
        run.env("CLSTASH_LAYER", support::layer());
        run.env(variable, value).run().is("hit").gives(7);
    }
}
