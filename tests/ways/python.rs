//! The Python package. `make test-packages` runs these on the wheel, with PyPI's PyOpenCL too.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::compiles;
use crate::installed::python;
use crate::support::{Finish, Lab, Runtime, layer, probe};

const LAUNCH: &str = "import app, json; print(json.dumps(app.launch()))";

fn lab_with_probe(runtime: Runtime) -> Lab {
    let lab = Lab::new(runtime);
    lab.write("probe.cl", probe("7"));
    lab
}

fn script(lab: &Lab, text: &str) -> Command {
    let mut python = python(lab);
    python.args(["-c", text]);
    python
}

fn hits_and_misses(seen: &Value) -> [u64; 2] {
    ["hits", "misses"].map(|name| seen[name].as_u64().unwrap())
}

/// Checks that `app` misses, and then in a fresh container hits and compiles nothing.
#[track_caller]
fn assert_cached(lab: &Lab, app: &mut Command) {
    for wanted in [[0, 1], [1, 0]] {
        lab.empty_driver_cache();
        let run = app.env("POCL_DEBUG", "general").run();
        assert_eq!(run.json()["value"], 7);
        assert_eq!(hits_and_misses(&run.json()), wanted, "{}", run.stderr);
        assert!(
            wanted[0] == 0 || compiles(&run.stderr) == 0,
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_script_compiles_nothing_the_second_time_even_if_it_imports_pyopencl_first() {
    let lab = lab_with_probe(Runtime::Pocl);
    let text = format!("import pyopencl, clstash; clstash.enable(); clstash.enable(); {LAUNCH}");
    assert_cached(&lab, &mut script(&lab, &text));
}

#[test]
fn a_relative_setting_keeps_its_meaning_when_the_script_changes_folder() {
    let lab = lab_with_probe(Runtime::Rusticl);
    lab.write("data/probe.cl", probe("7"));
    let text = format!("import clstash, os; clstash.enable(); os.chdir('data'); {LAUNCH}");
    assert_cached(&lab, script(&lab, &text).env("CLSTASH_DIR", "kept"));
    assert!(lab.path("kept").exists() && !lab.path("data/kept").exists());
}

#[test]
fn workers_use_the_cache_however_they_are_started() {
    for method in ["fork", "spawn", "forkserver"] {
        let runtime = if method == "fork" {
            Runtime::Pocl
        } else {
            Runtime::Rusticl
        };
        let lab = lab_with_probe(runtime);
        assert_cached(&lab, python(&lab).args(["-m", "workers", method]));
    }
}

#[test]
fn a_loader_without_layers_is_forwarded_to_in_the_script_and_its_workers() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let (toolkit, temporary) = (lab.loader_without_layers(), lab.path("temporary"));
    std::fs::create_dir(&temporary).unwrap();
    for (arguments, wanted) in [(&["app"][..], [0, 1]), (&["workers", "spawn"], [1, 0])] {
        let run = (python(&lab).arg("-m").args(arguments))
            .env("LD_LIBRARY_PATH", &toolkit)
            .env("TMPDIR", &temporary)
            .run();
        assert_eq!(hits_and_misses(&run.json()), wanted, "{}", run.stderr);
    }
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
}

#[test]
fn the_last_miss_has_its_reason_and_the_counters_start_at_nothing() {
    let lab = Lab::new(Runtime::Rusticl);
    lab.write("probe.cl", format!("#include \"a.h\"\n{}", probe("A")));
    let text = "import clstash, app, json
assert (clstash.counters(), clstash.last_miss()) == (clstash.Counters(0, 0, 0, 0, 0), None)
clstash.enable(dir='tést cache')
for value in 1, 2, 1:
    open('a.h', 'w').write(f'#define A {value}\\n')
    seen = app.launch('-I.')
    assert seen['value'] == value
print(json.dumps(seen))";
    let seen = script(&lab, text).run().json();
    assert_eq!(hits_and_misses(&seen), [1, 2]);
    let miss = ["program", "outcome", "cause"].map(|name| seen["miss"][name].as_str().unwrap());
    assert_eq!(miss, ["probe", "miss", "header-changed"]);
    assert!(seen["miss"]["reason"].to_string().contains("a.h"), "{seen}");
    assert!(lab.path("tést cache").is_dir() && lab.entries().is_empty());
}

#[test]
fn a_late_or_wrong_call_raises_and_says_what_to_do() {
    let lab = Lab::new(Runtime::Rusticl);
    let toolkit = lab.loader_without_layers();
    let start = "import ctypes, clstash; cl = ctypes.CDLL('libOpenCL.so.1')";
    let list = "cl.clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))";
    for (rest, loader, said) in [
        (
            format!("{list}; clstash.enable()"),
            None,
            "TooLateError: OpenCL has started",
        ),
        (
            "clstash.enable()".into(),
            Some(&toolkit),
            "before the other imports",
        ),
        (
            format!("clstash.enable(); {list}; clstash.enable(dir='other')"),
            None,
            "TooLateError: the cache has started with another CLSTASH_DIR",
        ),
        (
            "clstash.enable(mode='yes')".into(),
            None,
            "ValueError: mode is 'yes'",
        ),
    ] {
        let run = script(&lab, &format!("{start}; {rest}"))
            .envs(loader.map(|folder| ("LD_LIBRARY_PATH", folder)))
            .attempt();
        assert!(run.code == Some(1) && run.stderr.contains(said), "{run:#?}");
    }
}

#[test]
fn switched_off_it_touches_nothing() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let text = format!("import clstash; clstash.enable(mode='off'); {LAUNCH}");
    let seen = script(&lab, &text).run().json();
    assert_eq!(
        (&seen["value"], hits_and_misses(&seen)),
        (&7.into(), [0, 0])
    );
    assert!(!lab.cache().exists());
}

/// `app`, under `command run`.
fn under_run(lab: &Lab, command: &Path, app: &Command) -> Command {
    let mut run = lab.command(command);
    run.args(["run", "--"]).arg(app.get_program());
    run.args(app.get_args());
    run.envs(
        app.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    run
}

#[test]
fn under_run_it_is_the_same_cache() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let command = Path::new(env!("CARGO_BIN_EXE_clstash"));
    let mut run = under_run(&lab, command, python(&lab).args(["-m", "app"]));
    let run = run.env("CLSTASH_LAYER", layer()).run();
    assert_eq!(hits_and_misses(&run.json()), [0, 1]);
    assert!(run.stderr.contains("0 hits, 1 miss"), "{run:#?}");
}

#[test]
#[ignore = "needs the wheel and packages from PyPI: make test-packages"]
fn pypi_a_notebook_compiles_nothing_the_second_time() {
    let lab = lab_with_probe(Runtime::Pocl);
    assert_cached(&lab, python(&lab).args(["-m", "notebook"]));
}

#[test]
#[ignore = "needs the wheel and packages from PyPI: make test-packages"]
fn pypi_pyvkfft_hits_beside_the_loader_in_pyopencls_wheel() {
    for has_layers in [true, false] {
        let lab = Lab::new(Runtime::Pocl);
        let system = (!has_layers).then(|| ("LD_LIBRARY_PATH", lab.loader_without_layers()));
        let fourier = |way: &str| {
            lab.empty_driver_cache();
            let mut app = python(&lab);
            app.args(["-m", "fourier", way]).envs(system.clone());
            if way == "run" {
                let installed = Path::new(app.get_program()).with_file_name("clstash");
                app = under_run(&lab, &installed, &app);
            }
            let run = app.env("POCL_DEBUG", "general").run();
            (hits_and_misses(&run.json()), compiles(&run.stderr))
        };
        let ([0, programs @ (1..)], 1..) = fourier("run") else {
            panic!("the first run did not compile through the cache");
        };
        assert_eq!(fourier("run"), ([programs, 0], 0));
        assert_eq!(fourier("enable"), ([programs, 0], 0));
    }
}

#[test]
fn a_script_is_listed_and_cleared_by_its_name() {
    let lab = lab_with_probe(Runtime::Rusticl);
    lab.write(
        "blur.py",
        format!("import clstash; clstash.enable(); {LAUNCH}"),
    );
    python(&lab).arg("blur.py").run();
    script(
        &lab,
        &format!("import clstash; clstash.enable(app='cell'); {LAUNCH}"),
    )
    .run();
    let text = "import clstash
assert sorted(app['name'] for app in clstash.apps()) == ['blur.py', 'cell']
assert clstash.stats('cell')['hits'] == 1 and clstash.why('cell') is None
assert clstash.export('-a b', 'cell')['copied'] == 1
assert not clstash.clear('cell')['removed'] and len(clstash.ls('blur.py')) == 1
clstash.gc('blur')";
    let run = script(&lab, text).attempt();
    assert!(
        run.stderr.contains("the nearest names are blur.py"),
        "{run:#?}"
    );
}
