//! Folders that are missing, read-only, unreadable or not to be trusted.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::*;

fn chmod(arguments: &str, path: &Path) {
    let mut chmod = Command::new("chmod");
    chmod.args(arguments.split(' ')).arg(path).run();
}

/// The app, run by a user whom modes bind: they mean nothing to root.
fn plain_users_app(lab: &Lab, args: &str) -> Command {
    const NOBODY: u32 = 65_534;
    let app = lab.app(args);
    if !rustix::process::geteuid().is_root() {
        return app;
    }
    let copy = lab.root().join("app");
    if !copy.exists() {
        Command::new("cp").arg(app.get_program()).arg(&copy).run();
        chmod("a+rx", lab.root());
        chmod("a+rx", &copy);
        chmod("-R a+rX", &lab.path(""));
    }
    let mut command = lab.command(copy);
    command.args(app.get_args()).uid(NOBODY).gid(NOBODY);
    command
}

/// Runs an app that builds three times, and checks that it warns once and uses no other folder.
#[track_caller]
fn assert_goes_without(lab: &Lab, app: &mut Command, words: &str) {
    let temporary = lab.root().join("tmp");
    fs::create_dir_all(&temporary).unwrap();
    chmod("1777", &temporary);
    let run = app.env("TMPDIR", &temporary).run().is("bypass").gives(7);
    warned_once(run, words);
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
    assert_eq!(fs::read_dir(lab.path("")).unwrap().count(), 2);
}

const THREE_BUILDS: &str = "k.cl other.cl --link";

fn lab_with_two_sources() -> Lab {
    let lab = lab_with_kernel(Runtime::Rusticl);
    lab.write("other.cl", "int other(void) { return 1; }\n");
    lab
}

#[test]
fn without_a_home_there_is_one_warning_and_no_fallback() {
    let lab = lab_with_two_sources();
    for home in [None, Some(""), Some("relative")] {
        let mut app = lab.app(THREE_BUILDS);
        app.env_remove("CLSTASH_DIR").env_remove("HOME");
        app.envs(home.map(|home| ("HOME", home)));
        assert_goes_without(&lab, &mut app, "set HOME or CLSTASH_DIR");
    }
}

#[test]
fn a_home_that_cannot_be_written_gives_one_warning() {
    let lab = lab_with_two_sources();
    let home = lab.root().join("home");
    chmod("555", &home);
    for home in [&home, &home.join("absent"), Path::new("/dev/null")] {
        let mut app = plain_users_app(&lab, THREE_BUILDS);
        app.env_remove("CLSTASH_DIR").env("HOME", home);
        assert_goes_without(&lab, &mut app, home.to_str().unwrap());
    }
}

#[test]
fn a_cache_path_that_is_a_file_gives_one_warning_and_stays() {
    let lab = lab_with_two_sources();
    fs::write(lab.cache(), "mine").unwrap();
    assert_goes_without(&lab, &mut lab.app(THREE_BUILDS), "not a folder");
    let mut app = lab.app(THREE_BUILDS);
    app.env("CLSTASH_DIR", lab.cache().join("below"));
    assert_goes_without(&lab, &mut app, "Not a directory");
    assert_eq!(fs::read(lab.cache()).unwrap(), b"mine");
}

#[test]
fn the_default_folder_is_private() {
    let lab = lab_with_kernel(Runtime::quick());
    let elsewhere = lab.root().join("xdg");
    for (variable, folder) in [
        (None, lab.root().join("home/.cache/clstash")),
        (Some(&elsewhere), elsewhere.join("clstash")),
    ] {
        let mut app = lab.app("k.cl");
        app.env("CLSTASH_DIR", "");
        app.envs(variable.map(|path| ("XDG_CACHE_HOME", path)));
        assert!(app.run().is("miss").entry().starts_with(&folder));
        app.run().is("hit").gives(7);
        let mode = folder.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o700);
    }
}

#[test]
fn a_read_only_folder_hits_quietly_and_warns_on_a_miss() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    lab.app("k.cl").run();
    chmod("-R a=rX", &lab.cache());
    let hit = plain_users_app(&lab, "k.cl").run();
    let miss = plain_users_app(&lab, "k.cl --options -DN=8").run();
    chmod("-R u+w", &lab.cache());
    assert_eq!(hit.is("hit").gives(7).stderr, "");
    warned_once(miss.is("miss").gives(8), "Permission denied");
    assert_eq!(counts(&lab), [0, 1, 0], "only the first build could write");
}

#[test]
fn an_unreadable_folder_gives_one_warning() {
    let lab = lab_with_kernel(Runtime::Rusticl);
    lab.app("k.cl").run();
    let own = lab.root().join("home");
    chmod("777", &own);
    chmod("000", &lab.cache());
    let as_local = plain_users_app(&lab, "k.cl").run();
    let mut app = plain_users_app(&lab, "k.cl");
    app.env("CLSTASH_DIR", own.join("cache"));
    let as_tier = app.env("CLSTASH_READ_DIRS", lab.cache()).run();
    chmod("700", &lab.cache());
    for run in [as_local, as_tier] {
        warned_once(run.because("Permission denied").gives(7), "cannot read");
    }
}

#[test]
fn code_that_anyone_could_have_written_is_never_loaded() {
    let lab = lab_with_kernel(Runtime::quick());
    let entry = lab.app("k.cl").run().entry();
    for place in [&lab.cache(), entry.parent().unwrap(), &entry] {
        chmod("o+w", place);
        let mut tiered = lab.app("k.cl");
        tiered.env("CLSTASH_READ_DIRS", lab.cache());
        tiered.env("CLSTASH_DIR", lab.root().join("own"));
        for mut app in [tiered, lab.app("k.cl")] {
            let run = app.watched(&lab).run().gives(7);
            assert_eq!(run.text("cause"), "untrusted");
            warned_once(run, &format!("{} is not trusted", place.display()));
        }
        assert_eq!(count_calls(&lab, "create-binary"), 0);
        fs::remove_dir_all(lab.root().join("own")).unwrap();
        chmod("o-w", place);
    }
    lab.app("k.cl").run().is("hit").gives(7);
}

#[test]
fn an_unwritable_driver_cache_is_no_worse_than_without_clstash() {
    for (runtime, is_warm) in [
        (Runtime::Rusticl, false),
        (Runtime::Pocl, false),
        (Runtime::Pocl, true),
    ] {
        let lab = lab_with_kernel(runtime);
        let app = |mode| {
            let mut app = plain_users_app(&lab, "k.cl");
            app.env("CLSTASH_MODE", mode).start().end()
        };
        lab.app("k.cl").run();
        chmod("-R a+rX", &lab.cache());
        lab.empty_driver_cache();
        if is_warm {
            lab.app("k.cl").env("CLSTASH_MODE", "off").run();
        }
        chmod("-R a=rX", &lab.driver_cache());
        let (uncached, cached) = (app("off"), app("on"));
        chmod("-R u+w", &lab.driver_cache());
        assert_eq!(cached.code, uncached.code, "{cached:?}\n{uncached:?}");
        if cached.code == Some(0) {
            cached.gives(7);
        }
        lab.app("k.cl").run().is("hit").gives(7);
    }
}
